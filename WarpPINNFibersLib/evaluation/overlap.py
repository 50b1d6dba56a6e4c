"""Scores a tracked motion against labels that were drawn on another frame."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..core.geometry import Array, Grid
from ..core.labels import Labels

LEVELS = {"base": 0.25, "mid": 0.5, "apex": 0.75}
"""Fractions of the labelled ventricle's length, from the base."""
_MAX_DISTANCE_MM = 10.0
"""Labels are pulled back only within this distance of the heart, because the motion beyond it is not fitted."""

type PointFunction = Callable[[Array], Array]
"""A function of points [n, 3] on the reference frame, in acquired coordinates."""


@dataclass(frozen=True)
class LevelScore:
    """The agreement, on one slice, of the reference frame's labels with those pulled back from another frame."""

    slice_index: int
    dice: float
    contour_mm: float | None
    """The mean distance between the contours; None if the pulled-back myocardium is empty on this slice."""
    volume_change: float
    """The mean of |J − 1| in the myocardium."""
    cavity_dice: float | None
    right_ventricle_dice: float | None
    """This and `cavity_dice` are None if the reference slice, or the whole target frame, lacks the label."""


@dataclass(frozen=True)
class LabelComparison:
    """The scores of one frame."""

    levels: dict[str, LevelScore]
    volume_change: float
    """The mean of |J − 1| in the whole myocardium."""


def compare_labels(
    grid: Grid, reference: Labels, target: Labels, track_points: PointFunction, compute_volume_ratio: PointFunction
) -> LabelComparison:
    """Pull the target's labels back to the reference frame, and score them on each of `LEVELS`.

    Args:
        grid: The grid of both sets of labels.
        reference: The labels of the reference frame.
        target: The labels of the target frame.
        track_points: Returns each point's position [n, 3] on the target frame, or NaN.
        compute_volume_ratio: Returns J = det F [n] on the target frame.

    Returns:
        The scores of the target frame.
    """
    ventricle, right_mask = reference.myocardium | reference.cavity, _get_right_ventricle_mask(reference)
    is_near_heart = ndimage.distance_transform_edt(~(ventricle | right_mask), grid.spacing[::-1]) <= _MAX_DISTANCE_MM
    warped_right, warped_myocardium, warped_cavity = _pull_back_labels(grid, target, is_near_heart, track_points)
    volume_change = np.zeros(grid.shape)
    volume_change[reference.myocardium] = np.abs(
        compute_volume_ratio(grid.compute_voxel_centres(reference.myocardium)) - 1
    )
    levels = {
        name: LevelScore(
            k,
            compute_dice(reference.myocardium[k], warped_myocardium[k]),
            compute_contour_distance(reference.myocardium[k], warped_myocardium[k], grid.spacing[1::-1]),
            float(volume_change[k][reference.myocardium[k]].mean()),
            compute_dice(reference.cavity[k], warped_cavity[k]) if reference.cavity[k].any() else None,
            compute_dice(right_mask[k], warped_right[k])
            if right_mask[k].any() and _get_right_ventricle_mask(target).any()
            else None,
        )
        for name, k in find_level_slices(ventricle).items()
    }
    return LabelComparison(levels, float(volume_change[reference.myocardium].mean()))


def find_level_slices(ventricle: Array) -> dict[str, int]:
    """Find the slice of each of `LEVELS`. The end with the larger area is taken as the base.

    Args:
        ventricle: The mask [k, j, i] of the myocardium and the cavity.

    Returns:
        Slice indices by level name.
    """
    areas = ventricle.sum((1, 2))
    slice_indices = np.flatnonzero(areas)
    if areas[slice_indices[0]] < areas[slice_indices[-1]]:
        slice_indices = slice_indices[::-1]
    return {name: int(slice_indices[round(fraction * (len(slice_indices) - 1))]) for name, fraction in LEVELS.items()}


def compute_dice(first_mask: Array, second_mask: Array) -> float:
    """Compute the Dice coefficient.

    Args:
        first_mask: A boolean array.
        second_mask: A boolean array of the same shape. At least one of the two must be non-empty.

    Returns:
        Twice the size of the intersection, divided by the sum of the sizes.
    """
    return float(2 * (first_mask & second_mask).sum() / (first_mask.sum() + second_mask.sum()))


def compute_contour_distance(first_mask: Array, second_mask: Array, pixel_mm: Array) -> float | None:
    """Compute the symmetric mean distance between the borders of two masks.

    Args:
        first_mask: A boolean image [j, i].
        second_mask: A boolean image of the same shape.
        pixel_mm: The spacing along j and i.

    Returns:
        The mean of the two directed mean distances in mm, or None if either mask is empty.
    """
    borders = [mask & ~ndimage.binary_erosion(mask) for mask in (first_mask, second_mask)]
    if not all(border.any() for border in borders):
        return None
    distance_to_first, distance_to_second = (ndimage.distance_transform_edt(~border, pixel_mm) for border in borders)
    return float(distance_to_first[borders[1]].mean() + distance_to_second[borders[0]].mean()) / 2


def _get_right_ventricle_mask(labels: Labels) -> Array:
    return np.zeros_like(labels.cavity) if labels.right_ventricle is None else labels.right_ventricle


def _pull_back_labels(
    grid: Grid, target: Labels, mask: Array, track_points: PointFunction
) -> tuple[Array, Array, Array]:
    """Resample the target's RV, myocardium and cavity on the reference frame, by the largest interpolated fraction."""
    right_mask = _get_right_ventricle_mask(target)
    one_hot = np.stack(
        [~(right_mask | target.myocardium | target.cavity), right_mask, target.myocardium, target.cavity], -1
    )
    label_map = np.zeros(grid.shape, int)
    tracked_points = track_points(grid.compute_voxel_centres(mask))
    sampled_labels = grid.interpolate_values(one_hot.astype(np.float32), np.nan_to_num(tracked_points)).argmax(1)
    label_map[mask] = np.where(np.isfinite(tracked_points).all(1), sampled_labels, 0)
    return label_map == 1, label_map == 2, label_map == 3
