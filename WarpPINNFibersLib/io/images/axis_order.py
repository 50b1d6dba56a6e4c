"""Detects 4D files whose axes are stored in another order than x, y, slice, time."""

import numpy as np

from ...core.errors import InputError
from ...core.geometry import Grid
from ..stored_cine import StoredCine
from .voxel_order import has_distinct_slice_axis

_MAX_SLICE_OR_PHASE_COUNT = 50
"""A longer axis is an in-plane axis."""
_MIN_AXIS_LENGTH = 3
"""The number of frames and of slices that is needed to compare their differences."""
_MIN_SLICE_TO_FRAME_DIFFERENCE_RATIO = 0.7
"""Most of the chest is static, so adjacent slices differ several times as much as adjacent frames. A lower ratio means
that the two axes are swapped."""
_IN_PLANE_SUBSAMPLING = (..., slice(None, None, 4), slice(None, None, 4))
_REMEDY = "Save it with its axes in the order x, y, slice, time."


def check_axis_order(cine: StoredCine, label_grid: Grid | None, file_role: str) -> None:
    """Check that a cine's fourth axis is time. Voxels are read only if the axis lengths suggest otherwise.

    Args:
        cine: The cine in canonical voxel order.
        label_grid: The canonical grid of its segmentation, if there is one.
        file_role: The cine's name in messages.

    Raises:
        InputError: If the frames are in fact slices, rows or columns.
    """
    frame_count, slice_count = cine.frame_count, cine.grid.shape[0]
    _, median_length, max_length = sorted(cine.grid.shape)
    if median_length <= _MAX_SLICE_OR_PHASE_COUNT < min(frame_count, max_length) and max_length > 2 * median_length:
        raise InputError(
            f"{file_role} has {frame_count} frames of {' x '.join(map(str, cine.grid.shape[::-1]))} voxels, "
            f"as when an array is saved with its axes reversed. {_REMEDY}"
        )
    label_slice_count = None if label_grid is None else label_grid.shape[0]
    labels_match_frames = label_slice_count == frame_count != slice_count
    may_be_swapped = labels_match_frames or (slice_count >= frame_count and label_slice_count != slice_count)
    if not may_be_swapped or min(frame_count, slice_count) < _MIN_AXIS_LENGTH or not has_distinct_slice_axis(cine.grid):
        return
    values = np.nan_to_num(cine.read(cine.grid.full_box)[_IN_PLANE_SUBSAMPLING].astype(float), posinf=0, neginf=0)
    frame_difference, slice_difference = (np.median(abs(np.diff(values, axis=axis)).mean((2, 3))) for axis in (0, 1))
    if 0 < slice_difference < _MIN_SLICE_TO_FRAME_DIFFERENCE_RATIO * frame_difference:
        label_remark = f" The labels have {frame_count} slices." if labels_match_frames else ""
        raise InputError(
            f"{file_role} has {slice_count} slices and {frame_count} frames, but adjacent slices differ less than "
            f"adjacent frames: those two axes are swapped.{label_remark} {_REMEDY}"
        )
