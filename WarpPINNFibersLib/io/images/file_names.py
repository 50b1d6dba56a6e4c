"""Infers the grouping, order and trigger times of single-frame files from their names."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ...core.geometry import Array
from ...core.inputs import FilePath

_TRIGGER_TIME_PATTERN = re.compile(r"(?:_t(\d+))?(?=\.nii(?:\.gz)?$)", re.IGNORECASE)
"""dcm2niix appends the trigger time in ms to each frame's name, unless it is 0."""
_OTHER_COMPONENT_PATTERN = re.compile(r"_(ph|real|imaginary|e[2-9])(_t\d+)?\.nii", re.IGNORECASE)
"""The suffixes that dcm2niix gives to images other than the magnitude of the first echo."""
_MIN_TIMED_FILE_COUNT = 5
"""Fewer files are a selection from a cine, and their numbers are as likely to be frame indices."""
_MAX_STEP_RATIO = 1.7
"""A step that exceeds the median by this factor skips a phase. Rounding and irregular gating stay below it."""


def build_natural_sort_key(path: FilePath) -> list[str | int]:
    """Build a sort key that orders numbers by value: 1, 2, ... 10.

    Args:
        path: A path or a name.

    Returns:
        Its alternating text and integer parts.
    """
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", os.fspath(path)))]


def build_name_pattern(path: FilePath) -> str:
    """Build the pattern that the files of one cine have in common.

    Args:
        path: The path of a frame.

    Returns:
        The path with `#` substituted for each number.
    """
    return re.sub(r"\d+", "#", _add_zero_trigger_time(path))


def find_first_gap(values: Array) -> int | None:
    """Find a missing element in a regular sequence.

    Args:
        values: Ascending frame numbers or times [n].

    Returns:
        The index of the value before the first gap, or None if there is no gap.
    """
    steps = np.diff(values)
    if len(steps) < 2 or not (median_step := np.percentile(steps, 50, method="lower")) > 0:
        return None
    max_step = _MAX_STEP_RATIO * median_step
    return int(np.argmax(steps > max_step)) if steps.max() > max_step else None


def select_frame_files(paths: Sequence[Path]) -> list[Path]:
    """Select the frames of a cine among the files of a directory.

    Args:
        paths: The directory's volume files.

    Returns:
        The largest group of files whose names differ only in their numbers, sorted by those numbers.

    Raises:
        InputError: If several groups are equally large.
    """
    groups = _group_by_pattern([path for path in paths if not _OTHER_COMPONENT_PATTERN.search(path.name)] or paths)
    if len(groups) > 1 and len(groups[0]) == len(groups[1]):
        raise InputError(
            f"The directory holds several sets of image files, with {len(groups[0])} file(s) each. "
            "Give the path of the cine's file or files instead."
        )
    return sorted(groups[0], key=_parse_numbers) if groups else []


def sort_frame_files(paths: Sequence[Path]) -> list[Path]:
    """Sort files numbered 1, 2, ... 10 by number, since a shell lists 10 before 2.

    An intentional order is preserved: dissimilar names, a pair of files, or a cycle that starts at another phase.

    Args:
        paths: One file per frame, as the user listed them.

    Returns:
        The files in frame order.

    Raises:
        InputError: If a number is missing, or the order is ambiguous.
    """
    input_order, group = list(paths), _group_by_pattern(paths)[0]
    if len(group) < 3 or len(set(group)) < len(group):
        return input_order
    numeric_order = sorted(group, key=_parse_numbers)
    start_index = numeric_order.index(group[0])
    shell_orders = (sorted(group, key=str), sorted(group, key=lambda path: re.sub(r"[\W_]", "", str(path))))
    if len(group) == len(input_order):
        _check_numbering(numeric_order)
        is_cyclic_shift = input_order == numeric_order[start_index:] + numeric_order[:start_index]
        return input_order if is_cyclic_shift and input_order not in shell_orders else numeric_order
    if group != numeric_order and group in shell_orders:
        raise InputError(
            f"Of the cine's files, {len(input_order) - len(group)} are named unlike the numbered ones, so their order "
            "is unknown. Give the frames' files alone, or list them all in order."
        )
    return input_order


def parse_trigger_times(paths: Sequence[Path]) -> Array | None:
    """Parse the trigger times that dcm2niix appends to file names.

    Args:
        paths: One file per frame.

    Returns:
        The times [n] in ms, or None unless every name follows that convention.
    """
    matches = [_TRIGGER_TIME_PATTERN.search(path.name) for path in paths]
    if len(paths) < _MIN_TIMED_FILE_COUNT or len(_group_by_pattern(paths)) > 1 or not all(matches):
        return None
    return np.array([float(match[1] or 0) for match in matches if match])


def _add_zero_trigger_time(path: FilePath) -> str:
    """Append `_t0` to the name of a NIfTI file that has no trigger time."""
    return _TRIGGER_TIME_PATTERN.sub(lambda match: f"_t{match[1] or 0}", os.fspath(path), count=1)


def _parse_numbers(path: Path) -> list[str | int]:
    return build_natural_sort_key(_add_zero_trigger_time(path))[1::2]


def _group_by_pattern(paths: Sequence[Path]) -> list[list[Path]]:
    """Group paths by `build_name_pattern`, the largest group first."""
    groups = defaultdict(list)
    for path in paths:
        groups[build_name_pattern(path)].append(path)
    return sorted(groups.values(), key=len, reverse=True)


def _check_numbering(sorted_paths: list[Path]) -> None:
    counters = [column for column in zip(*map(_parse_numbers, sorted_paths), strict=True) if len(set(column)) > 1]
    if len(counters) > 1 and all(len(set(counter)) < len(sorted_paths) for counter in counters):
        raise InputError(
            f"The names of the cine's {len(sorted_paths)} files differ in more than one number, as those of several "
            "series, slices or echoes do. Give one stack's files, one for each frame."
        )
    if len(counters) == 1 and len(sorted_paths) > 3:
        numbers = counters[0]
        if (gap_index := find_first_gap(np.array(numbers, float))) is not None:
            raise InputError(
                f"A phase is missing: no frame file is numbered between {numbers[gap_index]} and "
                f"{numbers[gap_index + 1]}. Add it, or renumber the files."
            )
