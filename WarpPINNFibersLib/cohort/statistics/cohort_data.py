"""A cohort's values as arrays indexed by subject: the input of the tables, the index page and the export."""

import json
import sys
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...core.atomic_write import stage_output_file
from ...core.errors import InputError
from ...core.geometry import Array
from ...version import VERSION
from ..digest import format_cohort_key, format_cohort_label
from ..subject import Subject

_ENTRY_JSON_KEYS = ("id", "folder_name", "columns", "failure", "warnings", "strain_definition", "about")
"""The stored names of the fields of `SubjectEntry`, in order."""


class Quantity(NamedTuple):
    """The description of a measured quantity."""

    key: str
    label: str
    unit: str
    decimals: int


@dataclass(frozen=True, eq=False)
class QuantityArray:
    """Values [subject, quantity, position], NaN where missing.

    The positions are segments or phases. Global values have a single position.
    """

    quantities: list[Quantity]
    numbers: Array
    spreads: Array | None = None
    """The standard deviations over repeats with other seeds."""

    @cached_property
    def by_key(self) -> dict[str, Quantity]:
        """The quantities by key."""
        return {quantity.key: quantity for quantity in self.quantities}

    def __getitem__(self, key: str) -> Array:
        """Return the values [subject, position] of the quantity `key`."""
        return self.numbers[:, list(self.by_key).index(key)]


@dataclass(frozen=True)
class SubjectEntry:
    """One subject's identity, status and metadata."""

    id: str
    directory_name: str
    columns: Mapping[str, str]
    """The columns copied from the manifest."""
    failure: str = ""
    """Why the subject has no result; empty on success."""
    warnings: Sequence[str] = ()
    strain_definition: str = ""
    metadata: Mapping[str, Any] = field(default_factory=dict)
    """Cells of cohort.csv, such as the frame of end-systole."""


@dataclass(frozen=True)
class SubjectRemarks:
    """One subject's reasons for missing values, and its caveats."""

    missing: dict[str, str] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    """`missing` and `notes` are keyed by column of cohort.csv."""
    segment_remarks: dict[str, list[list[str]]] = field(default_factory=dict)
    """By chamber, the [missing, notes] texts of each segment."""


@dataclass(frozen=True, eq=False)
class CohortData:
    """All subjects of a batch in manifest order, including those that failed."""

    entries: list[SubjectEntry]
    headline: list[str]
    """The keys of `values` to show first."""
    segment_names: dict[str, list[str]]
    values: QuantityArray
    """Global values, keyed by column of cohort.csv."""
    curves: QuantityArray
    """Global curves, sampled at `PHASES_PERCENT`."""
    segments: dict[str, QuantityArray]
    """Regional values, by chamber."""

    def save(self, path: Path) -> None:
        """Write everything except the spreads to the .npz file `path`, for `load_cohort_data`."""
        arrays = [self.values, self.curves, *self.segments.values()]
        header = {
            "version": VERSION,
            "entries": [dict(zip(_ENTRY_JSON_KEYS, vars(entry).values(), strict=True)) for entry in self.entries],
            "headline": self.headline,
            "segment_names": self.segment_names,
            "quantities": [array.quantities for array in arrays],
        }
        with stage_output_file(path) as temporary_path:
            np.savez(
                temporary_path,
                np.frombuffer(json.dumps(header).encode(), np.uint8),
                *(array.numbers for array in arrays),
            )


def load_cohort_data(path: Path) -> CohortData:
    """Read a file written by `CohortData.save`.

    Args:
        path: The .npz file.

    Returns:
        The cohort, without spreads.

    Raises:
        InputError: The file is missing or corrupt.
    """
    remedy = "Run the batch again and let it finish; up-to-date results are reused."
    try:
        with np.load(path) as archive:
            header_bytes, *numbers = archive.values()
        header = json.loads(header_bytes.tobytes())
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        raise InputError(f"The cohort's batch has not finished, or is of version 0.1. {remedy}") from None
    values, curves, *segments = (
        QuantityArray([Quantity(*quantity) for quantity in quantities], array)
        for quantities, array in zip(header["quantities"], numbers, strict=True)
    )
    entries = [SubjectEntry(*(entry[key] for key in _ENTRY_JSON_KEYS)) for entry in header["entries"]]
    names = header["segment_names"]
    return CohortData(entries, header["headline"], names, values, curves, dict(zip(names, segments, strict=True)))


def aggregate_digests(
    subjects: Sequence[Subject], digests: Iterable[dict[str, Any] | str]
) -> tuple[CohortData, list[SubjectRemarks]]:
    """Aggregate the subjects' digests into arrays, with a column for each quantity that any subject has.

    Args:
        subjects: The cohort, in manifest order.
        digests: Each subject's digest, or the reason if it failed.

    Returns:
        The cohort's data, and each subject's remarks.
    """
    entries, remarks, headline, segment_names = [], [], dict[str, None](), dict[str, list[str]]()
    values, curves, segments = _QuantityArrayBuilder(), _QuantityArrayBuilder(), dict[str, _QuantityArrayBuilder]()
    for row, (subject, digest) in enumerate(zip(subjects, digests, strict=True)):
        identity = subject.id, subject.directory_name, {name: str(text) for name, text in subject.columns.items()}
        remarks.append(subject_remarks := SubjectRemarks())
        if isinstance(digest, str):
            entries.append(SubjectEntry(*identity, digest))
            continue
        entries.append(SubjectEntry(*identity, "", digest["warnings"], digest["strain_definition"], digest["about"]))
        for name, chamber in digest["chambers"].items():
            headline |= dict.fromkeys(format_cohort_key(name, key) for key in chamber["headline"])
            segment_names.setdefault(name, chamber["segment_names"])
            values.add_part(row, chamber["values"], name)
            curves.add_part(row, chamber["curves"], name)
            segments.setdefault(name, _QuantityArrayBuilder()).add_part(row, chamber["segments"])
            # Most remarks recur from subject to subject, and interning keeps one copy of each.
            for target, texts in (
                (subject_remarks.missing, chamber["missing"]),
                (subject_remarks.notes, chamber["notes"]),
            ):
                target.update(
                    {sys.intern(format_cohort_key(name, key)): sys.intern(text) for key, text in texts.items()}
                )
            subject_remarks.segment_remarks[name] = [[*map(sys.intern, pair)] for pair in chamber["segment_remarks"]]
    subject_count = len(entries)
    by_chamber = {name: builder.build_array(subject_count) for name, builder in segments.items()}
    return CohortData(
        entries,
        [*headline],
        segment_names,
        values.build_array(subject_count),
        curves.build_array(subject_count),
        by_chamber,
    ), remarks


class _QuantityArrayBuilder:
    """Accumulates the digests' values into one `QuantityArray`."""

    def __init__(self) -> None:
        self._quantities: dict[str, Quantity] = {}
        self._columns: dict[tuple[str | None, ...], Array] = {}
        """The column indices for each chamber and list of keys. There are few distinct lists."""
        self._parts: list[tuple[int, Array, Array, Array | None]] = []

    def add_part(self, row: int, part: dict[str, Any] | None, chamber: str | None = None) -> None:
        if part is None:
            return
        layout_key = (chamber, *(quantity[0] for quantity in part["quantities"]))
        if layout_key not in self._columns:
            self._columns[layout_key] = self._assign_columns(
                [Quantity(*quantity) for quantity in part["quantities"]], chamber
            )
        spreads = None if part["spreads"] is None else np.array(part["spreads"], float)
        self._parts.append((row, self._columns[layout_key], np.array(part["numbers"], float), spreads))

    def build_array(self, subject_count: int) -> QuantityArray:
        position_count = self._parts[0][2].shape[1] if self._parts else 1
        numbers = np.full((subject_count, len(self._quantities), position_count), np.nan)
        spreads = numbers.copy() if any(part[3] is not None for part in self._parts) else None
        for row, columns, part_numbers, part_spreads in self._parts:
            numbers[row, columns] = part_numbers
            if spreads is not None and part_spreads is not None:
                spreads[row, columns] = part_spreads
        return QuantityArray([*self._quantities.values()], numbers, spreads)

    def _assign_columns(self, quantities: list[Quantity], chamber: str | None) -> Array:
        if chamber:
            quantities = [
                quantity._replace(
                    key=format_cohort_key(chamber, quantity.key), label=format_cohort_label(chamber, quantity.label)
                )
                for quantity in quantities
            ]
        for quantity in quantities:
            self._quantities.setdefault(quantity.key, quantity)
        column_by_key = {key: column for column, key in enumerate(self._quantities)}
        return np.array([column_by_key[quantity.key] for quantity in quantities], int)
