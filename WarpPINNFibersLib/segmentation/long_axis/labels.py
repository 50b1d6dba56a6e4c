"""Class indices of the long-axis network, and the geometry that is derived from them. Does not import torch."""

from enum import IntEnum

import numpy as np
from scipy import ndimage

from ...core.geometry import Array


class Label(IntEnum):
    """A segmentation class. AORTA is auxiliary: it keeps the aortic root out of the atria."""

    BACKGROUND = 0
    RIGHT_VENTRICLE = 1
    MYOCARDIUM = 2
    CAVITY = 3
    LEFT_ATRIUM = 4
    RIGHT_ATRIUM = 5
    AORTA = 6


VIEW_NAMES = ("2ch", "3ch", "4ch", "other")
"""The view classes, in the order of the network's output channels."""


def find_interface_ends(first: Array, second: Array) -> Array:
    """Find both ends of the straight interface between two regions, with subpixel precision.

    Args:
        first: Mask or probabilities [rows, columns] of one region.
        second: The same for the adjacent region.

    Returns:
        Points [2, 2] as (column, row), in arbitrary order; NaN if the regions share under about 3 pixels of border.
    """
    weights = np.prod([ndimage.gaussian_filter(region.astype(np.float32), 1.0) for region in (first, second)], 0)
    rows, columns = np.nonzero(weights > 0.02)
    weights = weights[rows, columns]
    if weights.sum() < 1.5:
        return np.full((2, 2), np.nan)
    points = np.stack([columns, rows], 1)
    center = np.average(points, 0, weights)
    variances, directions = np.linalg.eigh(np.cov(points.T, aweights=weights, bias=True))
    # A uniform segment of half-length h has variance h²/3. The smoothing adds about the transverse variance to it.
    # The product of two smoothed regions falls off 1/√π standard deviations before their common end.
    half_length = np.sqrt(3 * (variances[1] - variances[0])) + 1 / np.sqrt(np.pi)
    return center + np.outer([-1, 1], half_length * directions[:, 1])


def find_apex(cavity: Array, base_center: Array) -> Array:
    """Find the endocardial apex: the part of the cavity that is farthest from the base.

    Args:
        cavity: Mask or probabilities [rows, columns].
        base_center: Midpoint of the hinge points, as (column, row).

    Returns:
        The point as (column, row); NaN if the cavity is empty or `base_center` is NaN.
    """
    rows, columns = np.nonzero(cavity > 0.5)
    if not len(rows) or np.isnan(base_center).any():
        return np.full(2, np.nan)
    offsets = np.stack([columns, rows], 1) - base_center
    distances = np.linalg.norm(offsets, axis=1)
    direction = np.average(offsets, 0, np.exp(distances - distances.max()))
    direction /= np.linalg.norm(direction)
    steps = np.arange(distances.max() - 3, distances.max() + 3, 0.1)
    profile = ndimage.map_coordinates(cavity, (base_center + np.outer(steps, direction)).T[::-1], np.float32, order=1)
    return base_center + (steps[0] + 0.1 * (profile > 0.5).sum()) * direction
