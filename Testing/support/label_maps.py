"""Label maps of a ventricle, with and without the typical errors of automatic segmentation."""

import numpy as np

from WarpPINNFibersLib.core.geometry import Grid

GRID = Grid((12, 110, 130), np.zeros(3), np.array([2.0, 2, 10]), np.eye(3))
BASE_SLICE_INDEX = 8


def draw_ring(label_values, k, centre, radius, wall_thickness=4):
    """Draw a wall and its cavity on slice `k` of `label_values`. `centre` (j, i) and the lengths are in pixels."""
    distance = np.hypot(*(np.indices(GRID.shape[1:]) - np.reshape(centre, (2, 1, 1))))
    label_values[k][distance < radius] = 2
    label_values[k][distance < radius - wall_thickness] = 3


def build_valid_label_map():
    """Build the label map [k, j, i] of both ventricles on `GRID`."""
    label_values = np.zeros(GRID.shape, np.uint8)
    for k, radius in enumerate([8, 12, 15, 16, 17, 18, 18, 18], 1):
        label_values[k, 28:52, 18:40] = k > 1
        draw_ring(label_values, k, (40, 45), radius)
    return label_values


def build_corrupted_label_map(seed):
    """Add a false ventricle on the stomach, atrial fragments, and an island of each label."""
    rng, label_values = np.random.default_rng(seed), build_valid_label_map()
    for k in range(rng.integers(2, 5)):
        draw_ring(label_values, k, rng.integers(-2, 3, 2) + np.array([90, 110]), 14)
    for k in range(BASE_SLICE_INDEX + 1, BASE_SLICE_INDEX + rng.integers(2, 5)):
        draw_ring(label_values, k, rng.integers(-5, 6, 2) + np.array([40, 45]), rng.integers(4, 9), rng.integers(0, 3))
    for label_value in (1, 2, 3):
        k, j, i = rng.integers((0, 0, 85), (12, 60, 120))
        label_values[k, j : j + 6, i : i + 6] = label_value
    return label_values
