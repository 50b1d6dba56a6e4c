"""Training of the long-axis segmenter. See docs/how-it-works/long-axis-segmenter.md."""
