"""Validation of image content, which needs to know where the heart is."""

from dataclasses import replace

import numpy as np

from ..core.cine import Cine
from ..core.errors import InputError
from ..core.geometry import Array


def replace_nonfinite_voxels(cine: Cine, heart_mask: Array, description: str) -> Cine:
    """Set NaN and infinite voxels outside the heart to zero.

    Args:
        cine: The cropped cine.
        heart_mask: [k, j, i]: where every voxel must be finite.
        description: The cine's name in the error message.

    Raises:
        InputError: A voxel within `heart_mask` is not finite.
    """
    is_nonfinite = ~np.isfinite(cine.frames)
    if not is_nonfinite.any():
        return cine
    if len(affected_frames := np.flatnonzero(is_nonfinite[:, heart_mask].any(1))):
        raise InputError(
            f"{description} has NaN or infinite values in the heart, first on frame {affected_frames[0]}. "
            "Export it again from the original images."
        )
    return replace(cine, frames=np.where(is_nonfinite, np.float32(0), cine.frames))


def validate_frames(frames: Array, heart_mask: Array) -> None:
    """Reject the blank images that converters insert for missing ones, and copies of a single frame.

    Args:
        frames: Intensities [t, k, j, i].
        heart_mask: [k, j, i]. Only slices that it touches must not be blank.
    """
    is_constant = frames.max((2, 3)) == frames.min((2, 3))
    if len(blank_images := np.argwhere(is_constant & heart_mask.any((1, 2)))):
        raise InputError(
            f"The cine is blank on a labelled slice of frame {blank_images[0, 0]}: a slice or phase is missing, "
            "or the segmentation is off the heart. Export the cine again, with all its images."
        )
    if all(np.array_equal(frame, frames[0]) for frame in frames[1:]):
        raise InputError(
            f"The cine's {len(frames)} frames are all the same image. Give different phases of the heartbeat."
        )
