"""A cohort's subject, and the ID rules that give each subject a unique directory on every file system."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..core.errors import InputError
from ..core.inputs import FilePath, Inputs
from ..io.tables import normalise_column_name

_MAX_REPORTED_ERRORS = 10
"""Further errors would scroll the first off the screen, and are typically repetitions of it."""
_MISSING_VALUES = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null", "auto", "automatic", "unknown"}
_PORTABLE_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,46}[A-Za-z0-9])?")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


@dataclass(frozen=True)
class Subject:
    """One study to analyse, with the ID that identifies it in the tables and its report."""

    id: str
    inputs: Inputs
    columns: Mapping[str, str] = field(default_factory=dict)
    """Additional manifest columns, such as the group. They are copied to the tables."""
    failure_reason: str | None = None
    """Why the subject cannot be analysed, if that is known before any image is read."""

    @property
    def directory_name(self) -> str:
        """The ID if it is a valid directory name on every system; otherwise an ASCII slug and a hash of the ID."""
        if _PORTABLE_NAME.fullmatch(self.id) and not _WINDOWS_DEVICE.fullmatch(self.id):
            return self.id
        slug = re.sub(r"[^A-Za-z0-9]+", "-", self.id).strip("-")[:32] or "subject"
        return f"{slug}~{hashlib.sha256(self.id.encode()).hexdigest()[:12]}"


def has_value(text: str) -> bool:
    """Return whether the cell `text` is neither empty nor a missing-value marker such as NA."""
    return text.strip().lower() not in _MISSING_VALUES


def get_cell(columns: Mapping[str, str], name: str) -> str:
    """Look up one of a subject's manifest columns.

    Args:
        columns: Cell text by heading.
        name: The heading, compared without regard to letter case or word separators.

    Returns:
        The stripped text, or "" if there is no such column.
    """
    return next(
        (
            str(text).strip()
            for heading, text in columns.items()
            if normalise_column_name(heading) == normalise_column_name(name)
        ),
        "",
    )


def normalise_id(subject_id: str) -> str:
    """Return `subject_id` in a form that ignores letter case and Unicode composition."""
    return unicodedata.normalize("NFC", subject_id).casefold()


def validate_ids(ids: Sequence[str], locations: Sequence[str]) -> None:
    """Check that IDs are non-empty, and distinct as directory names on Windows and macOS.

    Args:
        ids: The subjects' IDs.
        locations: Each ID's position for the error message, such as "line 3".

    Raises:
        InputError: An ID is empty or a duplicate.
    """
    first_index_by_id: dict[str, int] = {}
    errors = []
    for index, subject_id in enumerate(ids):
        if not isinstance(subject_id, str) or not subject_id.strip():
            errors.append(f"{locations[index]} has no subject ID")
        elif (first_index := first_index_by_id.setdefault(normalise_id(subject_id), index)) != index:
            errors.append(
                f"{locations[index]} has '{subject_id}', "
                f"a duplicate of '{ids[first_index]}' in {locations[first_index]}"
            )
    raise_on_errors(errors, "Give each subject a unique ID; IDs are case-insensitive.")


def raise_on_errors(errors: Sequence[str], remedy: str) -> None:
    """Report all errors in a list of subjects together, so that they can be corrected in one pass.

    Args:
        errors: One clause per error.
        remedy: The message's last sentence.

    Raises:
        InputError: `errors` is not empty.
    """
    if errors:
        overflow = f"; and {len(errors) - _MAX_REPORTED_ERRORS} more" if len(errors) > _MAX_REPORTED_ERRORS else ""
        raise InputError(f"In the list of subjects, {'; '.join(errors[:_MAX_REPORTED_ERRORS])}{overflow}. {remedy}")


def find_failure_reason(subject: Subject) -> str | None:
    """Return why `subject` cannot be analysed, or None. No image is read."""
    # Unlike Path.exists, this does not raise for a path that is too long or inaccessible.
    missing_roles = dict.fromkeys(role for role, path in list_input_paths(subject.inputs) if not os.path.exists(path))  # noqa: PTH110
    return subject.failure_reason or " ".join(f"The {role} was not found." for role in missing_roles) or None


def make_paths_absolute(subject: Subject) -> Subject:
    """Return a copy of `subject` whose paths are absolute strings, which any worker's Python can unpickle."""

    def to_absolute_path(path: FilePath) -> str:
        return str(Path(os.path.expanduser(path)).absolute())  # noqa: PTH111 (Path's raises for an unknown user)

    inputs = subject.inputs
    absolute_inputs = replace(
        inputs,
        cine=[*map(to_absolute_path, inputs.cine_paths)],
        segmentation=None if inputs.segmentation is None else to_absolute_path(inputs.segmentation),
        long_axis=None if inputs.long_axis is None else [*map(to_absolute_path, inputs.long_axis_paths)],
        guide_segmentations={frame: to_absolute_path(path) for frame, path in inputs.guide_segmentations.items()},
        guide_landmarks=to_absolute_path(inputs.guide_landmarks) if inputs.guide_landmarks else None,
    )
    return replace(subject, inputs=absolute_inputs)


def list_input_paths(inputs: Inputs) -> list[tuple[str, Path]]:
    """Return the role and path of every file or directory that an analysis of `inputs` reads."""
    guides = inputs.guide_segmentations
    return [
        *(("cine", path) for path in inputs.cine_paths),
        *([] if inputs.segmentation is None else [("segmentation", Path(inputs.segmentation))]),
        *(("long-axis cine", path) for path in inputs.long_axis_paths),
        *((f"segmentation of frame {frame}", Path(guides[frame])) for frame in sorted(guides)),
        *([("landmark file", Path(inputs.guide_landmarks))] if inputs.guide_landmarks else []),
    ]
