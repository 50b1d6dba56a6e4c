"""Size limits, well above those of real data. Headers are checked against them before any voxel is read."""

import math
from collections.abc import Sequence

from ..core.errors import InputError

MAX_FRAMES = 500
MAX_SLICES = 1024
MAX_AXIS_LENGTH = 4096
MAX_VOXELS = 1_000_000_000
MAX_DICOM_FILES = 50_000
MAX_SEGMENTS = 200
MAX_MESH_BYTES = 200_000_000
MAX_TEXT_BYTES = 20_000_000


def check_image_size(file_role: str, frame_count: int, shape: Sequence[int]) -> None:
    """Check the declared size of an image against the limits.

    Args:
        file_role: The image's name in messages, such as "The cine".
        frame_count: The number of volumes.
        shape: The numbers of slices, rows and columns.

    Raises:
        InputError: If a limit is exceeded.
    """
    voxel_count = frame_count * math.prod(shape)
    if frame_count > MAX_FRAMES or shape[0] > MAX_SLICES or max(shape) > MAX_AXIS_LENGTH or voxel_count > MAX_VOXELS:
        raise InputError(
            f"{file_role} declares {' x '.join(map(str, reversed(shape)))} voxels in {frame_count} frame(s). "
            f"The limits are {MAX_AXIS_LENGTH:,} pixels a side, {MAX_SLICES:,} slices, {MAX_FRAMES} frames and "
            f"{MAX_VOXELS:,} voxels in all. If the header is correct, crop the image to the heart and to one beat."
        )
