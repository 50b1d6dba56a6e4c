"""The files of a result directory, read lazily and verified against the checksums in summary.json."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.atomic_write import PRODUCT_NAME, compute_checksum
from ..core.errors import InputError
from ..core.inputs import FilePath
from . import layout
from .format_1 import migrate_summary
from .records import Record

DAMAGED_RESULT_REMEDY = "Open or copy the result directory again, or repeat the analysis."
_NOT_A_RESULT_REMEDY = "Choose the output directory of a completed analysis."
_SUMMARY_TYPES: dict[str, Any] = {
    **dict.fromkeys(("frames", "reference_frame", "end_diastole_frame", "end_systole_frame"), int),
    **dict.fromkeys(("files", "settings", "quality", "values", "global_peak_strain", "segmenter", "timings"), dict),
    **dict.fromkeys(("fit", "right_ventricle"), dict | None),
    **dict.fromkeys(("notes", "warnings", "chambers"), list),
}


@dataclass(frozen=True, eq=False)
class DirectoryFiles(Mapping[str, bytes]):
    """File contents by name. Each read is verified, since another run may have replaced the directory meanwhile."""

    directory: Path
    checksums: Mapping[str, str]

    def __getitem__(self, name: str) -> bytes:
        expected_checksum = self.checksums[name]
        try:
            content = (self.directory / name).read_bytes()
        except OSError:
            content = None
        if content is None or compute_checksum(content) != expected_checksum:
            raise InputError(
                f"{name} in {self.directory.name} is damaged, or was replaced after the result was opened. "
                f"{DAMAGED_RESULT_REMEDY}"
            )
        return content

    def __contains__(self, name: object) -> bool:
        return name in self.checksums

    def __iter__(self) -> Iterator[str]:
        return iter(self.checksums)

    def __len__(self) -> int:
        return len(self.checksums)


def open_result_directory(path: FilePath) -> tuple[Record, DirectoryFiles]:
    """Read a result directory's summary.

    Args:
        path: The directory, or its summary.json.

    Returns:
        The summary in the current format, and the lazily read files.

    Raises:
        InputError: `path` has no readable summary, or `parse_summary` rejects it.
    """
    try:
        directory = Path(path).expanduser().resolve()
        if directory.name == layout.SUMMARY_FILE and directory.is_file():
            directory = directory.parent
        content = (directory / layout.SUMMARY_FILE).read_bytes()
    except (OSError, RuntimeError, ValueError):
        name = Path(path).name or "The directory"
        raise InputError(
            f"{name} is not a result: it has no readable {layout.SUMMARY_FILE}. {_NOT_A_RESULT_REMEDY}"
        ) from None
    summary = parse_summary(content, directory.name)
    return summary, DirectoryFiles(directory, summary["files"])


def is_intact_result(directory: FilePath) -> bool:
    """Verify every file of a result.

    Args:
        directory: The result directory.

    Returns:
        Whether it contains a result whose files all match their checksums.
    """
    try:
        return all(content is not None for content in open_result_directory(directory)[1].values())
    except InputError:
        return False


def parse_summary(content: bytes, result_name: str) -> Record:
    """Parse, migrate and validate a summary.

    Args:
        content: The content of summary.json.
        result_name: The result's name in error messages.

    Returns:
        The summary in the current format.

    Raises:
        InputError: The summary is from another program, is damaged, or has a newer format version.
    """
    try:
        summary = json.loads(content)
    except (ValueError, RecursionError):
        raise InputError(
            f"{result_name} is not a result: it has no readable {layout.SUMMARY_FILE}. {_NOT_A_RESULT_REMEDY}"
        ) from None
    version = summary.get("format_version") if isinstance(summary, dict) else None
    if isinstance(version, int) and version > layout.FORMAT_VERSION:
        raise InputError(
            f"The result {result_name} has format version {version}, and this release reads up to version "
            f"{layout.FORMAT_VERSION}. Update {PRODUCT_NAME} to open it."
        )
    if not isinstance(version, int) or summary.get("product") != PRODUCT_NAME:
        raise InputError(
            f"{result_name} is not a result: {PRODUCT_NAME} did not write its summary. {_NOT_A_RESULT_REMEDY}"
        )
    summary = migrate_summary(summary) if version == 1 else summary
    invalid_keys = [
        key for key, expected_type in _SUMMARY_TYPES.items() if not isinstance(summary.get(key), expected_type)
    ]
    if not invalid_keys and not (
        layout.MEASUREMENTS_FILE in summary["files"] and all(map(_is_safe_relative_path, summary["files"]))
    ):
        invalid_keys = ["files"]
    if invalid_keys:
        raise InputError(
            f"{layout.SUMMARY_FILE} in {result_name} is damaged: its '{invalid_keys[0]}' entry is missing or invalid. "
            f"{DAMAGED_RESULT_REMEDY}"
        )
    return summary


def serialise_summary(summary: Record) -> bytes:
    """Serialise a summary.

    Args:
        summary: A record without NaN or infinity.

    Returns:
        The content of summary.json.
    """
    return json.dumps(summary, indent=1, allow_nan=False).encode()


def _is_safe_relative_path(name: str) -> bool:
    """Return whether `name` stays inside the directory. Results are untrusted, and are rewritten under these names."""
    return not set(name) & set("\\:\0") and not {"", ".", ".."} & set(name.split("/"))
