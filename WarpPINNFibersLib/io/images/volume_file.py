"""Opens a NIfTI, NRRD or MetaImage file as volumes [t, k, j, i], with the same checks and messages for each format."""

import math
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from ...core.errors import InputError
from ...core.geometry import Array, Box, Grid
from ..limits import check_image_size
from .nifti import read_nifti_header
from .volume_header import VolumeHeader
from .voxel_order import VoxelLayout
from .voxel_size import validate_grid

_EXTENSIONS_BY_FORMAT = {"NIfTI": (".nii", ".nii.gz"), "NRRD": (".nrrd", ".nhdr"), "MetaImage": (".mha", ".mhd")}
_DETACHED_HEADER_EXTENSIONS = (".nhdr", ".mhd")
_MAX_COMPRESSION_RATIO = 1100
"""Deflate cannot exceed this ratio, so a file that would need a higher one is truncated."""


def get_volume_format(path: Path) -> str | None:
    """Look up a file's format by its extension.

    Args:
        path: The file, which need not exist.

    Returns:
        "NIfTI", "NRRD", "MetaImage", or None for any other extension.
    """
    file_name = path.name.lower()
    return next((name for name, extensions in _EXTENSIONS_BY_FORMAT.items() if file_name.endswith(extensions)), None)


def is_directory(path: Path, file_role: str) -> bool:
    """Distinguish a directory from a regular file.

    Args:
        path: The user's path.
        file_role: Its name in messages, such as "The cine".

    Returns:
        True for a directory, False for a regular file.

    Raises:
        InputError: If `path` is neither.
    """
    try:
        mode = path.stat().st_mode
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise InputError(f"{file_role} does not exist. Check its path.") from None
    except OSError as error:
        raise InputError(f"{file_role} cannot be opened: {error.strerror}. Check its path.") from None
    if not (stat.S_ISDIR(mode) or stat.S_ISREG(mode)):
        raise InputError(f"{file_role} is a pipe or a device. Save it as a file.")
    return stat.S_ISDIR(mode)


def check_is_file(path: Path, file_role: str) -> None:
    """Check that a path is a regular file.

    Args:
        path: The user's path.
        file_role: Its name in messages, such as "The segmentation".

    Raises:
        InputError: If it is not.
    """
    if is_directory(path, file_role):
        raise InputError(f"{file_role} is a directory, not a file. Check its path.")


@dataclass(frozen=True, eq=False)
class VolumeFile:
    """A file whose header is valid and within the size limits."""

    path: Path
    file_role: str
    """The file's name in messages, such as "The cine"."""
    grid: Grid
    header: VolumeHeader

    @classmethod
    def open(cls, path: Path, file_role: str) -> Self:
        """Read and validate the header of a file.

        Args:
            path: The file.
            file_role: Its name in messages.

        Returns:
            The file, whose voxels are read on demand.

        Raises:
            InputError: If the file is missing, unsupported, damaged or too large.
        """
        check_is_file(path, file_role)
        if (format_name := get_volume_format(path)) is None:
            raise InputError(f"{file_role} is not a kind of file that can be read. Save it as .nii.gz, .nrrd or .mha.")
        with _translate_read_errors(path, file_role):
            if format_name == "NIfTI":
                header = read_nifti_header(path, file_role)
            else:
                from .itk_formats import read_itk_header  # SimpleITK is slow to import.

                header = read_itk_header(path, file_role, is_nrrd=format_name == "NRRD")
            grid = validate_grid(header.grid, file_role)
            check_image_size(file_role, header.volume_count, VoxelLayout.from_grid(grid).grid.shape)
            is_attached = path.suffix.lower() not in _DETACHED_HEADER_EXTENSIONS
            if (
                is_attached
                and header.volume_count * math.prod(grid.shape) > _MAX_COMPRESSION_RATIO * path.stat().st_size
            ):
                raise EOFError
        return cls(path, file_role, grid, header)

    @property
    def volume_count(self) -> int:
        """The length of the fourth axis: frames, a segmentation's layers, or a vector's components."""
        return self.header.volume_count

    def read_voxels(self, box: Box | None = None) -> Array:
        """Read the voxels in the order of the file.

        Args:
            box: The region of the grid to read, by default all of it.

        Returns:
            The values [volume_count, k, j, i].

        Raises:
            InputError: If the file is truncated or damaged, or does not fit into memory.
        """
        with _translate_read_errors(self.path, self.file_role):
            return self.header.read_voxels(box or self.grid.full_box)


@contextmanager
def _translate_read_errors(path: Path, file_role: str) -> Iterator[None]:
    """Convert the exceptions of the format readers to `InputError`."""
    try:
        with np.errstate(all="ignore"):  # The numbers in a damaged header overflow before they are rejected.
            yield
    except InputError:
        raise
    except PermissionError:
        raise InputError(f"{file_role} may not be read by this user. Check the file's permissions.") from None
    except (MemoryError, RuntimeError, EOFError, OSError, KeyError, ValueError, OverflowError, zlib.error) as error:
        if isinstance(error, MemoryError) or "alloc" in str(error).replace(str(path), ""):
            raise InputError(f"{file_role} does not fit into this computer's memory. Crop it to the heart.") from None
        if path.suffix.lower() in _DETACHED_HEADER_EXTENSIONS:
            raise InputError(
                f"{file_role} is a header whose data file is missing, truncated or damaged. Copy both files again."
            ) from None
        raise InputError(
            f"{file_role} is truncated or damaged, or is not a {get_volume_format(path)} file as its extension "
            "indicates. Copy or export it again."
        ) from None
