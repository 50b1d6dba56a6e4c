"""The manifest's option columns: the `Inputs` field that each sets, and the parser of its cells."""

import difflib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...io.subject import HEIGHT_RANGE_CM
from ...io.tables import Row, normalise_column_name
from ..subject import has_value
from .path_patterns import PathResolver

_TRUE_WORDS, _FALSE_WORDS = {"yes", "y", "true", "1", "whole"}, {"no", "n", "false", "0", "cut"}
_MIN_TYPO_SIMILARITY = 0.85
"""The `difflib` ratio above which a heading counts as a misspelt option: one or two letters in twelve."""
_MIN_TYPO_LENGTH = 10
"""Shorter names are as similar to unrelated words as to their own misspellings."""
_REFERENCE_FRAME_HEADING = re.compile(r"ref(erence)?_*(frame|phase).*")
_SEGMENTATION_HEADING = re.compile(r"(seg|mask|label|contour|gt|ground_truth|roi).*")
_IMAGE_OR_MESH_FILE = re.compile(r".*\.(nii|nrrd|nhdr|mha|mhd|hdr|gz|vtk|vtp|vtu|stl|ply|obj)\W*", re.IGNORECASE)


@dataclass(frozen=True)
class Cell:
    """A non-empty cell of the manifest."""

    row: Row
    column: str
    """The normalised heading, by which `Row` is indexed."""
    resolver: PathResolver

    @property
    def text(self) -> str:
        """The cell's content."""
        return self.row[self.column]

    def replace_text(self, text: str) -> Row:
        """Return a row that contains only this cell, set to `text`, for parsing one of several numbers."""
        return replace(self.row, cells={self.column: text})

    def build_error(self, remedy: str) -> InputError:
        """Build an error with the cell's location and `remedy`. It omits the content, which may be a path."""
        return self.row.build_error(f"{self.column} cannot be read. {remedy}")


def _parse_frame(cell: Cell) -> int:
    if (frame := cell.row.parse_integer(cell.column)) < 0:
        raise cell.build_error(f"Frames are numbered from 0; got {frame}")
    return frame


def _parse_quantity(cell: Cell, unit: str) -> float:
    if (number := cell.replace_text(cell.text.lower().removesuffix(unit).strip()).parse_number(cell.column)) <= 0:
        raise cell.build_error(f"Give a positive value in {unit}, or leave it empty")
    return number


def _parse_height(cell: Cell) -> float:
    """Parse a height to centimetres. Metres are accepted too, because the plausible ranges do not overlap."""
    number = _parse_quantity(cell, "cm")
    return round(100 * number, 6) if 100 * number <= HEIGHT_RANGE_CM[1] else number


def _parse_assignments(cell: Cell, example: str) -> list[tuple[str, str]]:
    """Parse `a=1; b=2` into name-value pairs."""
    parts = filter(str.strip, re.split(r"[;|\n]|,(?=[^,=/\\]*=)", cell.text))
    pairs = [(name.strip(), value.strip()) for name, _, value in (part.partition("=") for part in parts)]
    if not all(name and value for name, value in pairs) or len(dict(pairs)) < len(pairs):
        raise cell.build_error(f"Write it as in {example}, naming each once")
    return pairs


def _parse_labels(cell: Cell) -> dict[str, int | str]:
    pairs = _parse_assignments(cell, "myocardium=2; cavity=3")
    return {normalise_column_name(part): int(label) if label.isdecimal() else label for part, label in pairs}


def _parse_guides(cell: Cell) -> dict[int, Path]:
    pairs = _parse_assignments(cell, "9=systole.nii.gz")
    return {
        _parse_frame(replace(cell, row=cell.replace_text(frame))): cell.resolver.resolve_path(file)
        for frame, file in pairs
    }


def _parse_point(cell: Cell) -> tuple[float, ...]:
    text = cell.text.strip("()[] ")
    # Commas separate the numbers only if there is no other separator, because they may be decimal marks.
    for separator in (r",?[\s;|]+", r"\s*,\s*"):
        if len(numbers := re.split(separator, text)) == 3:
            return tuple(cell.replace_text(number).parse_number(cell.column) for number in numbers)
    raise cell.build_error("Write its three coordinates in millimetres, as in 12.5 -30 8")


def _parse_segments(cell: Cell) -> tuple[int, ...]:
    tokens = re.split(r"[\s,;|]+", re.sub(r"^(\d+)[.,]0+$", r"\1", cell.text).strip("()[],; "))
    # A spreadsheet that parses 1,10 as a decimal number saves it as 1,1.
    if not all(token.isdecimal() for token in tokens) or len(set(tokens)) < len(tokens):
        raise cell.build_error("Write each AHA segment's number once, with spaces between, as in 1 2 7")
    return tuple(map(int, tokens))


def _parse_boolean(cell: Cell) -> bool:
    token = re.sub(r"[.,]0+$", "", cell.text.lower())
    if token not in _TRUE_WORDS | _FALSE_WORDS:
        raise cell.build_error("Write yes or no, or leave it empty")
    return token in _TRUE_WORDS


def _parse_long_axis(cell: Cell) -> list[Path]:
    return [] if cell.text.lower() == "none" else cell.resolver.resolve_paths(cell.text)


@dataclass(frozen=True)
class Column:
    """A column that sets a field of `Inputs`."""

    names: tuple[str, ...]
    """The documented heading, followed by its accepted alternatives."""
    parse: Callable[[Cell], Any]
    is_copied: bool = False
    """Whether the column also describes the subject, and is therefore copied to the tables."""


COLUMNS = {
    "cine": Column(("cine",), lambda cell: cell.resolver.resolve_paths(cell.text)),
    "segmentation": Column(("segmentation",), lambda cell: cell.resolver.resolve_paths(cell.text)),
    "reference_frame": Column(("reference_frame",), _parse_frame),
    "labels": Column(("segmentation_labels",), _parse_labels),
    "series": Column(("cine_series",), lambda cell: re.sub(r"[.,]0+$", "", cell.text)),
    "long_axis": Column(("long_axis_cine",), _parse_long_axis),
    "insertion_point_lps": Column(("insertion_point", "insertion_point_lps"), _parse_point),
    "guide_segmentations": Column(("guides", "guide", "guide_segmentations"), _parse_guides),
    "guide_landmarks": Column(("landmarks", "guide_landmarks"), lambda cell: cell.resolver.resolve_path(cell.text)),
    "heart_rate_bpm": Column(("heart_rate", "heart_rate_bpm"), partial(_parse_quantity, unit="bpm"), is_copied=True),
    "height_cm": Column(("height", "height_cm"), _parse_height, is_copied=True),
    "weight_kg": Column(("weight", "weight_kg"), partial(_parse_quantity, unit="kg"), is_copied=True),
    "excluded_segments": Column(("excluded_segments", "exclude_segments"), _parse_segments),
    "whole_ventricle": Column(("whole_ventricle",), _parse_boolean),
}
"""By `Inputs` field. Headings that studies commonly use for other data, such as series and labels, are not reserved."""
_FIELD_BY_NAME = {name: field for field, column in COLUMNS.items() for name in column.names}


def find_columns(rows: Sequence[Row]) -> dict[str, str]:
    """Identify the manifest's option columns.

    Args:
        rows: The manifest's rows.

    Returns:
        The original heading of each `Inputs` field that the manifest sets.

    Raises:
        InputError: Two columns set the same field, or a heading appears to be a misspelt option.
    """
    headings: dict[str, str] = {}
    for heading in rows[0].cells:
        if (field := _FIELD_BY_NAME.get(_normalise_heading(heading))) and headings.setdefault(
            field, heading
        ) != heading:
            raise InputError(
                f"The manifest's columns '{headings[field]}' and '{heading}' set the same option. Keep one."
            )
    for heading in rows[0].cells:
        # If such a column were only copied, its option would be auto-detected and its paths would reach the tables.
        if (
            heading not in headings.values()
            and (field := _guess_intended_field(heading, rows))
            and field not in headings
        ):
            raise InputError(
                f"The manifest has a column '{heading}'. Name it {COLUMNS[field].names[0]}, "
                "or give it a clearly different name if it is not meant to set that option."
            )
    return headings


def read_options(row: Row, headings: dict[str, str], resolver: PathResolver) -> dict[str, Any]:
    """Parse the option cells of one row.

    Args:
        row: The manifest row.
        headings: The result of `find_columns`.
        resolver: Resolves the paths in the cells.

    Returns:
        The values by `Inputs` field. Empty and NA cells are omitted.

    Raises:
        InputError: A cell cannot be parsed.
    """
    return {
        field: COLUMNS[field].parse(Cell(row, normalise_column_name(heading), resolver))
        for field, heading in headings.items()
        if has_value(text := row.cells[heading]) or (field, text.lower()) == ("long_axis", "none")
    }


def _normalise_heading(heading: str) -> str:
    """Convert a heading such as `Height (cm)` to `height_cm`."""
    return normalise_column_name(re.sub(r"[\W_]+", " ", heading))


def _guess_intended_field(heading: str, rows: Sequence[Row]) -> str | None:
    """Return the `Inputs` field that an unrecognised column appears intended to set, or None."""
    name = _normalise_heading(heading)
    if _REFERENCE_FRAME_HEADING.fullmatch(name):
        return "reference_frame"
    if any("myocardium=" in row.cells[heading].lower().replace(" ", "") for row in rows):
        return "labels"
    if _SEGMENTATION_HEADING.fullmatch(name) and any(_IMAGE_OR_MESH_FILE.fullmatch(row.cells[heading]) for row in rows):
        return "segmentation"
    # A longer name, such as segmentation_by, is not a typo.
    candidates = [column_name for column_name in _FIELD_BY_NAME if abs(len(column_name) - len(name)) <= 1]
    matches = (
        difflib.get_close_matches(name, candidates, 1, _MIN_TYPO_SIMILARITY) if len(name) >= _MIN_TYPO_LENGTH else []
    )
    return _FIELD_BY_NAME[matches[0]] if matches else None
