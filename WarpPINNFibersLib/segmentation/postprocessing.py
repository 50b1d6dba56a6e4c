"""Post-processing of the network's per-slice class probabilities into the labels of one heart."""

import numpy as np
from scipy import ndimage

from ..core.geometry import Array, Grid
from ..core.labels import Labels
from .connected_components import (
    IN_PLANE_STRUCTURE,
    MIN_BASAL_AREA_RATIO,
    dilate_in_plane,
    estimate_base_direction,
    fill_holes,
    find_narrow_basal_slices,
    keep_large_components,
    label_slice_components,
    select_best_component_chain,
)

BACKGROUND, RIGHT_VENTRICLE, MYOCARDIUM, CAVITY = range(4)
MIN_WALL_FRACTION = 0.5
"""By convention, a basal slice is ventricular if myocardium surrounds at least half of its blood pool."""
MIN_AREA_MM2 = 40
"""Smaller than any manually labelled apex."""
PROXIMITY_MM = 5


def postprocess_probabilities(probabilities: Array, grid: Grid) -> Labels:
    """Convert probabilities to one left ventricle along one axis, and the right ventricle adjacent to it.

    Args:
        probabilities: Class probabilities [class, k, j, i] of one frame.
        grid: Grid of the probabilities.

    Returns:
        The labels, which are empty if no heart is detected.
    """
    lv_probability = probabilities[MYOCARDIUM] + probabilities[CAVITY]
    lv_candidates = lv_probability > np.maximum(probabilities[BACKGROUND], probabilities[RIGHT_VENTRICLE])
    ventricle = fill_holes(select_best_component_chain(lv_candidates, lv_probability**2))
    blood = ventricle & (probabilities[CAVITY] > probabilities[MYOCARDIUM])
    cavity = fill_holes(np.array([keep_large_components(plane, 1) for plane in blood]))
    slice_mask = _select_ventricular_slices(ventricle, cavity, grid)[:, None, None]
    ventricle, cavity = ventricle & slice_mask, cavity & slice_mask
    rv_mask = ~lv_candidates & ~ventricle & (probabilities[RIGHT_VENTRICLE] > probabilities[BACKGROUND])
    rv_mask = _select_adjacent_component(rv_mask, ventricle, grid)
    return Labels(myocardium=ventricle & ~cavity, cavity=cavity, right_ventricle=rv_mask if rv_mask.any() else None)


def suppress_false_positives(probabilities: Array, labels: Labels, grid: Grid) -> Array:
    """Assign to the background all voxels that are not near the heart on their own or an adjacent slice.

    Args:
        probabilities: Class probabilities [class, k, j, i] of one frame.
        labels: Post-processed labels of that frame.
        grid: Grid of both.

    Returns:
        New probabilities of the same shape.
    """
    heart_mask = dilate_in_plane(to_label_map(labels) > 0, _convert_to_pixels(PROXIMITY_MM, grid))
    result = probabilities * ndimage.maximum_filter1d(heart_mask, 3, 0)
    result[BACKGROUND] = 1 - result[BACKGROUND + 1 :].sum(0)
    return result


def suppress_beyond_base(probabilities: Array, diastolic_labels: Labels) -> Array:
    """Assign to the background all slices beyond each ventricle's end-diastolic base.

    The base only moves towards the apex from end-diastole, so detections beyond it are atrial.

    Args:
        probabilities: Class probabilities [class, k, j, i] of another frame.
        diastolic_labels: Labels at end-diastole.

    Returns:
        New probabilities of the same shape.
    """
    result, ventricle = probabilities.copy(), diastolic_labels.myocardium | diastolic_labels.cavity
    if (step := estimate_base_direction(ventricle.sum((1, 2)))) == 0:
        return result
    for mask, classes in ((ventricle, [MYOCARDIUM, CAVITY]), (diastolic_labels.right_ventricle, [RIGHT_VENTRICLE])):
        if mask is not None:
            heights = step * np.arange(len(mask))
            result[np.ix_(classes, heights > heights[mask.any((1, 2))].max())] = 0
    result[BACKGROUND] = 1 - result[BACKGROUND + 1 :].sum(0)
    return result


def has_ventricle(labels: Labels) -> bool:
    """Return whether `labels` has both myocardium and a cavity."""
    return bool(labels.myocardium.any() and labels.cavity.any())


def to_label_map(labels: Labels) -> Array:
    """Convert `labels` to a uint8 label map [k, j, i]: 1 RV cavity, 2 LV myocardium and 3 LV cavity."""
    label_values = np.zeros(labels.cavity.shape, np.uint8)
    if labels.right_ventricle is not None:
        label_values[labels.right_ventricle] = RIGHT_VENTRICLE
    label_values[labels.myocardium], label_values[labels.cavity] = MYOCARDIUM, CAVITY
    return label_values


def from_label_map(label_values: Array) -> Labels:
    """Convert `label_values` [k, j, i], encoded as by `to_label_map`, to masks."""
    rv_mask = label_values == RIGHT_VENTRICLE
    return Labels(
        myocardium=label_values == MYOCARDIUM,
        cavity=label_values == CAVITY,
        right_ventricle=rv_mask if rv_mask.any() else None,
    )


def _compute_wall_fractions(ventricle: Array, cavity: Array) -> Array:
    """Compute, per slice, the fraction of the cavity's border that is myocardium; 1 if there is no cavity."""
    border = ndimage.binary_dilation(cavity, IN_PLANE_STRUCTURE) & ~cavity
    return 1 - (border & ~ventricle).sum((1, 2)) / np.maximum(border.sum((1, 2)), 1)


def _select_ventricular_slices(ventricle: Array, cavity: Array, grid: Grid) -> Array:
    """Select the contiguous run of slices with the largest total area, excluding atrial slices and small fragments."""
    areas, wall_fractions = ventricle.sum((1, 2)) * grid.spacing[:2].prod(), _compute_wall_fractions(ventricle, cavity)
    runs, _ = ndimage.label((areas >= MIN_AREA_MM2) & (wall_fractions >= MIN_WALL_FRACTION))
    slice_mask = (runs > 0) & (runs == np.argmax(np.bincount(runs, areas * (runs > 0))))
    slice_mask[find_narrow_basal_slices(areas * slice_mask)] = False
    # With few slices the taper is unknown, but the apex is never adjacent to the widest slice.
    adjacent_to_widest = abs(np.arange(len(areas)) - np.argmax(areas * slice_mask)) == 1
    slice_mask[
        adjacent_to_widest & ~cavity.any((1, 2)) & (areas < MIN_BASAL_AREA_RATIO * (areas * slice_mask).max())
    ] = False
    return slice_mask


def _select_adjacent_component(rv_mask: Array, ventricle: Array, grid: Grid) -> Array:
    """Select the largest 3D component of `rv_mask` that touches the left ventricle, without small fragments."""
    lv_neighbourhood = dilate_in_plane(ventricle.max(0)[None], _convert_to_pixels(PROXIMITY_MM, grid))
    components = label_slice_components(rv_mask)
    is_large = np.bincount(components.ravel()) * grid.spacing[:2].prod() >= MIN_AREA_MM2 / 2
    rv_mask = rv_mask & is_large[components]
    # Dilate, so that thin crescents on adjacent slices stay connected across a breath-hold shift.
    volume_labels, _ = ndimage.label(dilate_in_plane(rv_mask, _convert_to_pixels(PROXIMITY_MM / 2, grid)))
    touching_mask = rv_mask & np.isin(volume_labels, np.unique(volume_labels[rv_mask & lv_neighbourhood]))
    return fill_holes(
        touching_mask & (volume_labels == np.argmax(np.bincount(volume_labels[touching_mask], minlength=1)))
    )


def _convert_to_pixels(length_mm: float, grid: Grid) -> int:
    return max(round(length_mm / grid.spacing[:2].mean()), 1)
