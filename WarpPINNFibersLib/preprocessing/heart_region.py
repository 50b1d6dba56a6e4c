"""Locate the heart in the uncropped stack, so that only its surroundings are kept."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..core.cine import Cine
from ..core.geometry import Array, Box, Grid
from ..core.labels import Labels, compute_ventricle_radius
from ..segmentation.postprocessing import from_label_map, has_ventricle, postprocess_probabilities, to_label_map

if TYPE_CHECKING:
    from ..segmentation.network import Segmenter

SEARCH_SIZE_MM = 420
"""The side of the central square of the image that is searched."""
SEARCH_SLICE_STEP_MM = 18
LEFT_MARGIN_RADII = 1.25
"""About 40 mm around an adult's left ventricle."""
RIGHT_MARGIN_RADII = 0.75
"""About 25 mm around the right ventricle, which may have been detected at end-systole."""
MIN_MARGIN_FACTOR = 0.6
"""The segmenter's crop is kept if it leaves this fraction of the margins around the user's labels."""


@dataclass(frozen=True, eq=False)
class HeartRegion:
    """The heart's position in the uncropped stack."""

    box: Box
    """Every slice, and within the slices both ventricles with their margins."""
    ventricle: Array
    """An approximate mask [k, j, i] of the left ventricle on the uncropped grid."""


def detect_heart_region(segmenter: "Segmenter", cine: Cine) -> HeartRegion | None:
    """Search some slices of the stack for a heart.

    Args:
        segmenter: The network.
        cine: The uncropped stack, in any data type.

    Returns:
        The region, or None if no left ventricle is detected.
    """
    grid, search_box = cine.grid, _compute_search_box(cine.grid)
    frames, search_grid = cine.frames[:, *search_box], grid.crop_to_box(search_box)
    slice_step = int(np.clip(round(SEARCH_SLICE_STEP_MM / grid.spacing[2]), 1, max(grid.shape[0] // 4, 1)))
    slices = range((grid.shape[0] - 1) % slice_step // 2, grid.shape[0], slice_step)
    # Alternate between two opposite phases, so that the box contains the larger of the two ventricles.
    phases = (0, int(np.argmax(compute_frame_differences(frames, 0))))
    requests = [(phases[index % 2], phases[1 - index % 2], k) for index, k in enumerate(slices)]
    sparse_labels = postprocess_probabilities(
        segmenter.predict_probabilities(frames, search_grid, requests).swapaxes(0, 1), search_grid
    )
    if not has_ventricle(sparse_labels):
        return None
    nearest_slices = abs(np.subtract.outer(np.arange(grid.shape[0]), slices)).argmin(1)
    padding = [(part.start, size - part.stop) for part, size in zip(search_box, grid.shape, strict=True)]
    labels = from_label_map(np.pad(to_label_map(sparse_labels)[nearest_slices], padding))
    return HeartRegion(_compute_heart_box(labels, grid), labels.left_ventricle)


def compute_labelled_region(labels: Labels, grid: Grid, detected: HeartRegion | None) -> HeartRegion:
    """Compute the region of the user's labels.

    Args:
        labels: The user's masks on the uncropped grid.
        grid: That grid.
        detected: The segmenter's region for the same heart. Its box is kept if it contains the labels, so that the
            fit does not depend on who drew them.
    """
    if detected is None:
        return HeartRegion(_compute_heart_box(labels, grid), labels.left_ventricle)
    box = _join_boxes(detected.box, _compute_heart_box(labels, grid, MIN_MARGIN_FACTOR))
    return HeartRegion(box, labels.left_ventricle)


def compute_frame_differences(frames: Array, frame: int) -> Array:
    """Return the mean absolute difference [t] of subsampled `frames` [t, k, j, i] from the one with index `frame`."""
    subsampled = np.nan_to_num(frames[..., ::4, ::4].astype(np.float32), False, 0, 0, 0)
    return abs(subsampled - subsampled[frame]).mean((1, 2, 3))


def _compute_search_box(grid: Grid) -> Box:
    margins = np.maximum(np.array(grid.shape[1:]) - SEARCH_SIZE_MM / grid.spacing[1::-1], 0).astype(int) // 2
    rows, columns = (
        slice(int(margin), int(size - margin)) for margin, size in zip(margins, grid.shape[1:], strict=True)
    )
    return grid.full_box[0], rows, columns


def _compute_heart_box(labels: Labels, grid: Grid, margin_factor: float = 1) -> Box:
    radius_mm = margin_factor * compute_ventricle_radius(labels.left_ventricle, grid)
    margins = ((labels.left_ventricle, LEFT_MARGIN_RADII), (labels.right_ventricle, RIGHT_MARGIN_RADII))
    boxes = [
        grid.compute_bounding_box(grid.compute_voxel_centres(mask), radii * radius_mm)
        for mask, radii in margins
        if mask is not None
    ]
    return grid.full_box[0], *_join_boxes(*boxes)[1:]


def _join_boxes(*boxes: Box) -> Box:
    k, j, i = (
        slice(min(part.start for part in axis), max(part.stop for part in axis)) for axis in zip(*boxes, strict=True)
    )
    return k, j, i
