"""The DICOM files of a cine that Slicer's DICOM module loaded.

That module keeps trigger times only if they are equal in every slice. Otherwise it labels frame f with
RepetitionTime × f, or with the time of day. It also drops the R-R interval. So the library reads the files again.
"""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import slicer

from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.core.cine import Cine
from WarpPINNFibersLib.core.geometry import Array

from .nodes import Node
from .playback import get_proxy, get_sequence

_FILE_LIST_ATTRIBUTE = "MultiVolume.FrameFileList"
"""Comma-separated paths. The importer keeps it on a sequence, and removes it from a MultiVolume."""
_INSTANCE_UIDS_ATTRIBUTE = "DICOM.instanceUIDs"
"""Space-separated keys of Slicer's DICOM database, on a MultiVolume or a proxy volume."""
_FRAME_SUM_RTOL = 1e-5
"""Above the rounding error of a float32 rescale."""


def has_dicom_source(cine: Node) -> bool:
    """Return whether the node `cine` refers to DICOM files, whether or not they still exist."""
    return bool(_get_attribute(cine, _FILE_LIST_ATTRIBUTE) or _get_attribute(cine, _INSTANCE_UIDS_ATTRIBUTE))


def find_dicom_files(cine: Node) -> tuple[Path, ...]:
    """Locate the files that a cine was loaded from.

    Args:
        cine: A volume sequence, its proxy volume, or a MultiVolume.

    Returns:
        The paths, or an empty tuple unless every file exists.
    """
    paths = tuple(map(Path, _get_attribute(cine, _FILE_LIST_ATTRIBUTE).split(",")))
    if all(map(Path.is_file, paths)):
        return paths
    database, uids = getattr(slicer, "dicomDatabase", None), _get_attribute(cine, _INSTANCE_UIDS_ATTRIBUTE).split()
    paths = tuple(Path(database.fileForInstance(uid)) for uid in uids) if database else ()
    return paths if all(map(Path.is_file, paths)) else ()


def add_dicom_metadata(cine: Cine, node: Node) -> Cine | None:
    """Take a cine's frame times, R-R interval, slice thickness and reading warnings from its DICOM files.

    Args:
        cine: The frames [t, k, j, i] and the grid of `node`.
        node: A volume sequence, its proxy volume, or a MultiVolume.

    Returns:
        `cine` with that metadata. None if the files are missing or invalid, or do not hold the same frames in the same
        order: a path on removable media can hold another patient's images.
    """
    if not (paths := find_dicom_files(node)):
        return None
    try:
        source = _read_frame_sums(paths, tuple(path.stat().st_mtime_ns for path in paths))
    except (InputError, OSError):
        return None
    frame_sums = _sum_frames(cine.frames)
    if source.frames.shape != frame_sums.shape or not np.allclose(source.frames, frame_sums, rtol=_FRAME_SUM_RTOL):
        return None
    return replace(source, frames=cine.frames, grid=cine.grid)


def _get_attribute(cine: Node, name: str) -> str:
    nodes = filter(None, (get_sequence(cine), get_proxy(cine)))
    return next(filter(None, (node.GetAttribute(name) for node in nodes)), "")


@lru_cache(maxsize=16)
def _read_frame_sums(paths: tuple[Path, ...], modification_times_ns: tuple[int, ...]) -> Cine:
    """Read a cine, and keep only the sum of each frame. `modification_times_ns` is only a part of the cache key."""
    from WarpPINNFibersLib.io.cine import read_cine  # Slow to import.

    cine = read_cine(paths)
    return replace(cine, frames=_sum_frames(cine.frames))


def _sum_frames(frames: Array) -> Array:
    """Return intensity sums [t, 1, 1, 1], which do not depend on the voxel order."""
    return frames.sum((1, 2, 3), np.float64, keepdims=True)
