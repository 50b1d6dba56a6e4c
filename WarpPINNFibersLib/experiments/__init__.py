"""The papers' experiments: the cylinder phantom, hyperparameter search and grids of settings."""
