"""Training data and loss of the short-axis segmenter. See docs/how-it-works/segmenter.md."""
