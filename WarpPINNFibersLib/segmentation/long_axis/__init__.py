"""Segmentation of 2-, 3- and 4-chamber cine views, on arrays."""
