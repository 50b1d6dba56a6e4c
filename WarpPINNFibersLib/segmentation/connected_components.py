"""Connected components of masks, and selection of those that form one ventricle along one axis."""

from itertools import pairwise

import numpy as np
from scipy import ndimage

from ..core.geometry import Array

IN_PLANE_STRUCTURE = ndimage.generate_binary_structure(2, 1)[None]
"""Structuring element for [k, j, i] with 4-connectivity within a slice."""
_IN_PLANE_8_CONNECTED = np.pad(np.ones((1, 3, 3), bool), ((1, 1), (0, 0), (0, 0)))
MIN_TAPER_SLICE_COUNT = 4
MIN_TAPER_AREA_FRACTION = 0.3
"""Fraction of the largest slice area. Smaller slices are ignored, because atrial fragments resemble an apex."""
MIN_CENTROID_OFFSET = 0.015
"""Distance from the midpoint to the centre of mass, as a fraction of the length, that identifies the base."""
MIN_BASAL_AREA_RATIO = 0.4
"""Area relative to the preceding slice. The ventricle is wide up to its base, so a smaller region is atrial."""
MIN_OVERLAP_FRACTION = 0.3
"""Fraction of the smaller of two components on adjacent slices. A breath-hold shift of one radius leaves 0.39."""


def keep_large_components(mask: Array, min_fraction: float) -> Array:
    """Remove the small connected components of a mask.

    Args:
        mask: 2D or 3D mask.
        min_fraction: A component is kept if it exceeds this fraction of the largest one's size. The largest is always
            kept, so 1 keeps only the largest.

    Returns:
        A mask of the same shape.
    """
    components, _ = ndimage.label(mask, np.ones((3,) * mask.ndim))
    sizes = np.bincount(components.ravel())
    sizes[0] = 0
    keep_mask = sizes > min_fraction * sizes.max()
    keep_mask[np.argmax(sizes)] = sizes.any()
    return keep_mask[components]


def label_slice_components(mask: Array) -> Array:
    """Return a unique label from 1 for each component of each slice of `mask` [k, j, i], and 0 for the background."""
    return ndimage.label(mask, _IN_PLANE_8_CONNECTED)[0]


def select_best_component_chain(mask: Array, weights: Array) -> Array:
    """Select the chain of overlapping components, one per consecutive slice, with the largest total weight.

    Args:
        mask: Mask [k, j, i].
        weights: Weight [k, j, i] of each voxel.

    Returns:
        The mask [k, j, i] of the chain.
    """
    components = label_slice_components(mask)
    sizes, chain_weights = np.bincount(components.ravel()), np.bincount(components.ravel(), weights.ravel())
    component_weights, predecessors = chain_weights.copy(), np.zeros(len(sizes), int)
    for lower_slice, upper_slice in pairwise(components):
        overlap_mask = (lower_slice > 0) & (upper_slice > 0)
        pairs, overlaps = np.unique(
            lower_slice[overlap_mask].astype(np.int64) * len(sizes) + upper_slice[overlap_mask], return_counts=True
        )
        for lower_label, upper_label, overlap_size in zip(*np.divmod(pairs, len(sizes)), overlaps, strict=True):
            if (
                overlap_size >= MIN_OVERLAP_FRACTION * min(sizes[lower_label], sizes[upper_label])
                and chain_weights[lower_label] + component_weights[upper_label] > chain_weights[upper_label]
            ):
                chain_weights[upper_label], predecessors[upper_label] = (
                    chain_weights[lower_label] + component_weights[upper_label],
                    lower_label,
                )
    keep_mask, chain_weights[0] = np.zeros(len(sizes), bool), 0
    component = np.argmax(chain_weights)
    while component:
        keep_mask[component], component = True, predecessors[component]
    return keep_mask[components]


def fill_holes(mask: Array) -> Array:
    """Return `mask` [k, j, i] with the holes in each slice filled."""
    background_labels, _ = ndimage.label(
        ~np.pad(mask, ((0, 0), (1, 1), (1, 1))), np.pad(IN_PLANE_STRUCTURE, ((1, 1), (0, 0), (0, 0)))
    )
    return background_labels[:, 1:-1, 1:-1] != background_labels[:, :1, :1]


def dilate_in_plane(mask: Array, radius_pixels: int) -> Array:
    """Return `mask` [k, j, i] dilated within each slice by a square of half-width `radius_pixels`."""
    return ndimage.maximum_filter(mask, (1, 2 * radius_pixels + 1, 2 * radius_pixels + 1))


def estimate_base_direction(areas: Array) -> int:
    """Estimate the direction of the base from the ventricle's taper.

    Args:
        areas: Ventricular area [k] on each slice.

    Returns:
        1 if the area increases along k, -1 if it decreases, and 0 if the direction is ambiguous.
    """
    slice_indices = np.flatnonzero(areas > MIN_TAPER_AREA_FRACTION * areas.max())
    centroid_offset = (
        np.average(slice_indices, weights=areas[slice_indices]) - slice_indices.mean()
        if len(slice_indices) >= MIN_TAPER_SLICE_COUNT
        else 0
    )
    return int(np.sign(centroid_offset)) if abs(centroid_offset) > MIN_CENTROID_OFFSET * len(slice_indices) else 0


def find_narrow_basal_slices(areas: Array) -> list[int]:
    """Find the slices beyond the base, whose labels are much smaller than the ventricle below them.

    Args:
        areas: Ventricular area [k] on each slice.

    Returns:
        Slice indices, starting with the one nearest to the ventricle.
    """
    if (step := estimate_base_direction(areas)) == 0:
        return []
    apex_to_base = np.flatnonzero(areas)[::step]
    for n in range(int(np.argmax(areas[apex_to_base])) + 1, len(apex_to_base)):
        if areas[apex_to_base[n:]].max() < MIN_BASAL_AREA_RATIO * areas[apex_to_base[n - 1]]:
            return [int(k) for k in apex_to_base[n:]]
    return []
