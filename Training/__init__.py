"""Training of the built-in segmenters. This package is not installed; see the model cards in docs/how-it-works/."""
