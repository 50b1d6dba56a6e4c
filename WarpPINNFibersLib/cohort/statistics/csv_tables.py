"""Writers of cohort.csv, the segment tables and columns.csv."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, TextIO

import numpy as np

from ...anatomy.heart import LEFT_VENTRICLE
from ..digest import join_remarks
from ..directory import CohortDirectory
from .cohort_data import CohortData, QuantityArray, SubjectEntry, SubjectRemarks

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?\s*%?")
# Where the decimal mark is a comma, a spreadsheet starts a new cell at each semicolon, quotes or not.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[ "]*[=+\-@])""")
_STRAIN_METADATA_KEYS = ("strain_measure", "strain_axes")
type _Row = Sequence[object]


def write_tables(cohort: CohortData, remarks: Sequence[SubjectRemarks], directory: CohortDirectory) -> None:
    """Write a batch's CSV files, with the subjects in manifest order.

    Args:
        cohort: The aggregated values.
        remarks: One per subject.
        directory: The output directory, whose lock the caller holds.
    """
    metadata_keys = list(dict.fromkeys(name for entry in cohort.entries for name in entry.metadata))
    reserved_headings = [
        "status",
        "reason",
        *metadata_keys,
        *_list_headings(cohort.values),
        "missing",
        "notes",
        "report",
    ]
    segment_headings = {
        chamber: ["segment", "segment_name", *_STRAIN_METADATA_KEYS, *_list_headings(array), "missing", "notes"]
        for chamber, array in (cohort.segments or {LEFT_VENTRICLE: QuantityArray([], np.empty(0))}).items()
    }
    copied_headings = _assign_copied_headings(
        cohort.entries, {"subject", "warnings", *reserved_headings}.union(*segment_headings.values())
    )
    leading_headings = ["subject", "warnings", *copied_headings.values()]
    row_prefixes = [
        [entry.id, " ".join(entry.warnings), *(entry.columns.get(name, "") for name in copied_headings)]
        for entry in cohort.entries
    ]

    tables = {
        directory.table_path: (
            [*leading_headings, *reserved_headings],
            _iterate_subject_rows(cohort, remarks, row_prefixes, metadata_keys, directory),
        )
    }
    for chamber, headings in segment_headings.items():
        path = directory.segments_path if chamber == LEFT_VENTRICLE else directory.get_segments_path(chamber)
        tables[path] = [*leading_headings, *headings], _iterate_segment_rows(cohort, remarks, row_prefixes, chamber)
    tables[directory.columns_path] = (
        ["column", "label", "unit"],
        (quantity[:3] for quantity in cohort.values.quantities),
    )

    # Excel reads accents only after a byte-order mark, which some programs read as part of the first heading.
    texts = _iterate_free_text(cohort, remarks)
    encoding = "utf-8" if all(text.isascii() for text in texts) else "utf-8-sig"
    for path, (headings, rows) in tables.items():
        with directory.open_output(path, "utf-8-sig" if path == directory.columns_path else encoding) as file:
            write_rows(file, [headings])
            write_rows(file, rows)
    for path in set(directory.output_paths) - {*tables, directory.index_path}:
        directory.remove_output(path)


def write_rows(file: TextIO, rows: Iterable[_Row]) -> None:
    """Write `rows` to `file` as CSV, with formulas escaped, and NaN and None as empty cells."""
    csv.writer(file).writerows(
        [escape_formula(cell) if type(cell) is str else cell if cell == cell else None for cell in row] for row in rows
    )


@lru_cache(maxsize=1024)
def escape_formula(cell: str) -> str:
    """Insert an apostrophe wherever a spreadsheet would interpret part of `cell` as a formula."""
    return cell if _NUMBER.fullmatch(cell) else _FORMULA.sub(r"\1'", cell)


def _iterate_subject_rows(
    cohort: CohortData,
    remarks: Sequence[SubjectRemarks],
    row_prefixes: Sequence[_Row],
    metadata_keys: Sequence[str],
    directory: CohortDirectory,
) -> Iterator[_Row]:
    for row, (entry, subject_remarks, row_prefix) in enumerate(zip(cohort.entries, remarks, row_prefixes, strict=True)):
        yield [
            *row_prefix,
            *(("failed", entry.failure) if entry.failure else ("ok", "")),
            *map(entry.metadata.get, metadata_keys),
            *_list_cells(cohort.values, row)[0],
            *(join_remarks(texts.values()) for texts in (subject_remarks.missing, subject_remarks.notes)),
            "" if entry.failure else directory.get_report_link(entry.directory_name),
        ]


def _iterate_segment_rows(
    cohort: CohortData, remarks: Sequence[SubjectRemarks], row_prefixes: Sequence[_Row], chamber: str
) -> Iterator[_Row]:
    for row, (entry, subject_remarks, row_prefix) in enumerate(zip(cohort.entries, remarks, row_prefixes, strict=True)):
        if chamber in subject_remarks.segment_remarks:
            strain_metadata = [entry.metadata[name] for name in _STRAIN_METADATA_KEYS]
            parts = (
                cohort.segment_names[chamber],
                _list_cells(cohort.segments[chamber], row),
                subject_remarks.segment_remarks[chamber],
            )
            for number, (name, cells, texts) in enumerate(zip(*parts, strict=True), 1):
                yield [*row_prefix, number, name, *strain_metadata, *cells, *texts]


def _list_headings(array: QuantityArray) -> list[str]:
    suffixes = [""] if array.spreads is None else ["", "_sd"]
    return [quantity.key + suffix for quantity in array.quantities for suffix in suffixes]


def _list_cells(array: QuantityArray, row: int) -> Any:
    """Return one subject's values in the order of `_list_headings`, as one list per position."""
    numbers = array.numbers[row].T
    return (
        (numbers if array.spreads is None else np.dstack([numbers, array.spreads[row].T]))
        .reshape(len(numbers), -1)
        .tolist()
    )


def _iterate_free_text(cohort: CohortData, remarks: Sequence[SubjectRemarks]) -> Iterator[str]:
    """Yield all free text in the subject and segment tables."""
    for entry, subject_remarks in zip(cohort.entries, remarks, strict=True):
        yield from (entry.id, entry.failure, *entry.warnings, *entry.columns, *entry.columns.values())
        yield from (*subject_remarks.missing.values(), *subject_remarks.notes.values())
        yield from (text for segments in subject_remarks.segment_remarks.values() for pair in segments for text in pair)


def _assign_copied_headings(entries: Sequence[SubjectEntry], reserved_headings: set[str]) -> dict[str, str]:
    """Map each manifest column to its output heading, prefixed if it collides with a reserved one."""
    names = dict.fromkeys(name for entry in entries for name in entry.columns)
    used_headings, headings = reserved_headings | {name.lower() for name in names}, {}
    for name in names:
        heading = name
        while heading.lower() in (reserved_headings if heading == name else used_headings):
            heading = f"manifest_{heading}"
        headings[name] = heading
    return headings
