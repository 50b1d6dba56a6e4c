"""A content hash of everything that a result depends on, so that a moved or copied cohort is not recomputed."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

from ...core.inputs import Inputs
from ...io.limits import MAX_DICOM_FILES
from ...segmentation.weights import resolve_weights_path
from ...settings import Settings
from ...version import VERSION
from ..subject import list_input_paths

_DETACHED_HEADER_SUFFIXES = {".mhd", ".nhdr"}


def compute_file_hash(path: Path) -> str:
    """Return the hexadecimal SHA-256 of the file at `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def compute_fingerprint(inputs: Inputs, settings: Settings, output_directory: Path) -> str:
    """Hash a subject's files and options, the settings, the segmenter's weights and the version.

    Args:
        inputs: The subject's files and options.
        settings: The analysis settings.
        output_directory: Excluded from the hash if it is inside a DICOM directory.

    Returns:
        A hexadecimal SHA-256.
    """
    options = replace(
        inputs,
        cine="",
        segmentation="",
        long_axis=None if inputs.long_axis is None else (),
        guide_segmentations={},
        guide_landmarks=None,
    )
    weights = resolve_weights_path(settings.segmenter)
    setting_values = settings.to_dict() | {
        "segmenter": weights and _hash_file_cached(weights, weights.stat().st_mtime_ns)
    }
    hasher = hashlib.sha256(repr((VERSION, setting_values, options)).encode())
    for role, path in list_input_paths(inputs):
        files = list(islice(filter(Path.is_file, _iterate_files(path, output_directory)), MAX_DICOM_FILES + 1))
        # The analysis rejects a directory with more files immediately, and hashing it first could take hours.
        for file in files if len(files) <= MAX_DICOM_FILES else ():
            # File names are hashed because they determine the frame order.
            name = file.relative_to(path if path.is_dir() else path.parent).as_posix()
            hasher.update(repr((role, name, compute_file_hash(file))).encode())
    return hasher.hexdigest()


@lru_cache(maxsize=1)
def _hash_file_cached(path: Path, mtime_ns: int) -> str:
    """Hash the weights file that all subjects share. `mtime_ns` invalidates the cache."""
    return compute_file_hash(path)


def _iterate_files(path: Path, output_directory: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        yield from _find_voxel_files(path)
        return
    visited_directories = {output_directory.resolve()}
    for directory, subdirectories, names in os.walk(path, followlinks=True):
        real_directory = Path(directory).resolve()
        if real_directory in visited_directories:
            subdirectories.clear()
            continue
        visited_directories.add(real_directory)
        subdirectories.sort()
        files = (Path(directory, name) for name in sorted(names) if not name.startswith("."))
        yield from (file for file in files if os.access(file, os.R_OK))


def _find_voxel_files(path: Path) -> list[Path]:
    """Find the sibling files that complete the image at `path`, for formats with a detached header."""
    if path.suffix.lower() in _DETACHED_HEADER_SUFFIXES:
        header = path.read_text(encoding="utf-8", errors="replace")
        values = (line.replace("=", ":").partition(":")[2].strip() or line.strip() for line in header.splitlines())
        candidates = (path.parent / value for value in values if value and not Path(value).is_absolute())
        return [file for file in candidates if os.path.isfile(file)]  # noqa: PTH113 (Path.is_file raises on long text)
    return []
