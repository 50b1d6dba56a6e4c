"""Serialisation of a result for a Slicer scene. The scene stores the fields as transforms, so they are omitted here."""

import io
import json
import zipfile
from collections.abc import Callable

from ..core.atomic_write import compute_checksum
from ..core.errors import InputError
from . import layout
from .files import parse_summary, serialise_summary
from .records import grid_from_record, grid_to_record
from .result import Result
from .vector_image import VectorImage

_FIELDS_FILE = "fields.json"
"""Stores the fields' grid, and the checksum of each frame's vectors."""
_CORRUPT_ARCHIVE_MESSAGE = (
    "Part of this result has been deleted from the scene or changed. Run the analysis or load the result again."
)


def serialise_result(result: Result) -> bytes:
    """Serialise a result without its displacement fields.

    Args:
        result: A result on disk or in memory.

    Returns:
        The content of a zip file.
    """
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        checksums = {}
        for name, content in result.iter_stored_files(fields=False):
            archive.writestr(name, content)
            checksums[name] = compute_checksum(content)
        archive.writestr(
            layout.SUMMARY_FILE, serialise_summary(result.summary | {"subject": result.subject, "files": checksums})
        )
        if result.has_fields:
            field_checksums = [
                compute_checksum(result.displacement(frame).voxel_bytes) for frame in range(result.frame_count)
            ]
            archive.writestr(
                _FIELDS_FILE,
                json.dumps({"grid": grid_to_record(result.displacement(0).grid), "vectors": field_checksums}),
            )
    return buffer.getvalue()


def deserialise_result(archive_bytes: bytes, get_field: Callable[[int], VectorImage]) -> Result:
    """Restore a result in memory.

    Args:
        archive_bytes: The output of `serialise_result`.
        get_field: Returns the displacement field of a frame, which must equal the field at serialisation.

    Returns:
        The result, with its fields if it had any.

    Raises:
        InputError: The archive is corrupt, or a field was modified.
    """
    try:
        with zipfile.ZipFile(io.BytesIO(archive_bytes)) as archive:
            archive_files = {name: archive.read(name) for name in archive.namelist()}
        summary = parse_summary(archive_files[layout.SUMMARY_FILE], "The scene's result")
    except (zipfile.BadZipFile, KeyError, ValueError):
        raise InputError(_CORRUPT_ARCHIVE_MESSAGE) from None
    files = {name: archive_files[name] for name in summary["files"] if name in archive_files}
    record = json.loads(archive_files[_FIELDS_FILE]) if _FIELDS_FILE in archive_files else None
    for frame in range(summary["frames"]):
        name = layout.get_displacement_path(frame)
        if record:
            field = VectorImage(grid_from_record(record["grid"]), get_field(frame).vectors)
            files[name] = field.to_nrrd(displacement=True)
            is_intact = compute_checksum(field.voxel_bytes) == record["vectors"][frame]
        elif name in files:  # Format 1 scenes store each field's header.
            files[name] += get_field(frame).voxel_bytes
            is_intact = compute_checksum(files[name]) == summary["files"][name]
        else:
            break  # The result has no stored fields, and recomputes them from its network.
        if not is_intact:
            raise InputError(_CORRUPT_ARCHIVE_MESSAGE)
    return Result.from_files(summary, files)
