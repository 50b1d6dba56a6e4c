"""Opens a cine from one 4D file, or from one 3D file per frame."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...core import diagnostic_codes as codes
from ...core.diagnostic_records import parse_diagnostic
from ...core.diagnostics import Diagnostic
from ...core.errors import InputError
from ...core.geometry import Grid
from ..limits import check_image_size
from ..sequence_file import BEAT_KEY, ORIENTED_KEY, THICKNESS_KEY, TIME_CAVEAT_KEY, WARNING_KEY
from ..stored_cine import StoredCine, has_patient_orientation
from .file_names import parse_trigger_times, sort_frame_files
from .timing import is_time_axis, read_frame_times_ms
from .volume_file import VolumeFile
from .voxel_order import VoxelLayout
from .voxel_size import validate_grid


def open_volume_cine(paths: Sequence[Path], file_role: str, label_grid: Grid | None = None) -> StoredCine:
    """Open the volume files of a cine.

    Args:
        paths: One 4D file, or one 3D file per frame.
        file_role: The cine's name in messages, such as "The cine".
        label_grid: The canonical grid of its segmentation, which selects between the two affines of a NIfTI header.

    Returns:
        The cine in canonical voxel order.

    Raises:
        InputError: If a file is unreadable, or the files are not the frames of one stack.
    """
    if len(paths) == 1:
        return _open_file(paths[0], file_role, file_role, label_grid)
    check_image_size(file_role, len(paths), (1, 1, 1))
    sorted_paths = sort_frame_files(paths)
    frames = [
        _open_file(path, f"{file_role}'s file for frame {index}", file_role, label_grid)
        for index, path in enumerate(sorted_paths)
    ]
    for index, frame in enumerate(frames):
        if frame.frame_count > 1:
            raise InputError(
                f"{file_role} is {len(frames)} files, and one holds many frames ({frame.frame_count}). Give one 4D "
                "file, or one 3D file for each frame. If a converter made a file of each slice, give the DICOM "
                "directory instead."
            )
        if not frame.grid.is_equivalent_to(frames[0].grid):
            raise InputError(
                f"{file_role}'s frame {index} differs from frame 0 in size, position or orientation. "
                "Give frames of one stack."
            )
    check_image_size(file_role, len(frames), frames[0].grid.shape)
    is_reordered = sorted_paths != list(paths)
    cine = replace(
        frames[0],
        frame_count=len(frames),
        read=lambda box: np.concatenate([frame.read(box) for frame in frames]),
        name=f"{len(frames)} files, one for each frame",
        diagnostics=frames[0].diagnostics + ((codes.FRAME_FILES_SORTED.create(),) if is_reordered else ()),
    )
    if (trigger_times_ms := parse_trigger_times(sorted_paths)) is None or not is_time_axis(trigger_times_ms):
        return cine
    caveat = "The numbers that end the files' names were taken to be trigger times in milliseconds."
    return replace(cine, times_ms=trigger_times_ms - trigger_times_ms[0], time_caveat=caveat)


def _open_file(path: Path, file_role: str, cine_role: str, label_grid: Grid | None) -> StoredCine:
    file = VolumeFile.open(path, file_role)
    fields = file.header.fields
    thickness_match, beat_match = (re.fullmatch(r"\d+\.?\d*", fields.get(key, "")) for key in (THICKNESS_KEY, BEAT_KEY))
    times_ms, caveat = read_frame_times_ms(file.header)
    grid, warnings = _select_grid(file, cine_role, label_grid)
    stored_warnings = (
        parse_diagnostic(text) for key, text in sorted(file.header.fields.items()) if key.startswith(WARNING_KEY)
    )
    cine = StoredCine(
        grid,
        file.volume_count,
        file.read_voxels,
        times_ms,
        float(thickness_match[0]) if thickness_match else None,
        beat_ms=float(beat_match[0]) if beat_match else None,
        time_caveat=None if times_ms is None else fields.get(TIME_CAVEAT_KEY, caveat),
        name="one file",
        diagnostics=(*file.header.diagnostics, *stored_warnings, *warnings),
    ).to_canonical()
    orientation_flag = fields.get(ORIENTED_KEY)
    is_oriented = orientation_flag == "yes" if orientation_flag else has_patient_orientation(cine.grid)
    return replace(cine, patient_oriented=is_oriented)


def _select_grid(file: VolumeFile, cine_role: str, label_grid: Grid | None) -> tuple[Grid, tuple[Diagnostic, ...]]:
    """Return the file's grid, and a warning if its header defines two."""
    alternative_grid = file.header.alternative_grid
    if alternative_grid is None:
        return file.grid, ()
    if label_grid is not None and VoxelLayout.from_grid(alternative_grid).grid.is_equivalent_to(label_grid):
        return validate_grid(alternative_grid, cine_role), (codes.AFFINE_FROM_SEGMENTATION.create(file=cine_role),)
    return file.grid, (codes.AFFINE_AMBIGUOUS.create(file=cine_role),)
