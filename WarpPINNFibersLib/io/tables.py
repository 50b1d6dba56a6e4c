"""Reads CSV files that users type or export from a spreadsheet."""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ..core.errors import InputError
from .limits import MAX_TEXT_BYTES

_SEPARATORS = ",;\t|"
_MAX_TITLE_LINES = 50
_NUMBER_PATTERN = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")


@cache
def normalise_column_name(name: str) -> str:
    """Normalise a column name.

    Args:
        name: The name as typed, such as `Reference Frame` or `reference-frame`.

    Returns:
        The name in lower snake case, such as `reference_frame`.
    """
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


@dataclass(frozen=True)
class Row:
    """One record of a table."""

    cells: dict[str, str]
    """Stripped text by column name as typed, in the order of the file."""
    line_number: int
    """The number of its first line in the file, from 1."""
    file_role: str
    """The table's name in messages, such as "The manifest"."""
    separator: str

    def __getitem__(self, column: str) -> str:
        """Return the text in the column with this normalised name, or "" if there is no such column."""
        return next((text for name, text in self.cells.items() if normalise_column_name(name) == column), "")

    def has_column(self, column: str) -> bool:
        """Check whether the table has a column.

        Args:
            column: The normalised column name.

        Returns:
            True if it has, even if this row's cell is empty.
        """
        return column in map(normalise_column_name, self.cells)

    def parse_number(self, column: str) -> float:
        """Parse a cell as a number with a decimal point or a decimal comma.

        Args:
            column: The normalised column name.

        Returns:
            The finite value.

        Raises:
            InputError: If the text is not a finite number, or its comma is ambiguous.
        """
        text = self[column].replace("−", "-")
        if self.separator == "," and re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text):
            raise self.build_error(
                f"the comma in {column} = {text} could mark decimals or thousands. Use a decimal point."
            )
        if not _NUMBER_PATTERN.fullmatch(text) or not math.isfinite(value := float(text.replace(",", "."))):
            raise self.build_error(f"{column} is {text[:30]!r}. Write a plain number there.")
        return value

    def parse_integer(self, column: str) -> int:
        """Parse a cell as an integer, which a spreadsheet may have written as 3.0.

        Args:
            column: The normalised column name.

        Returns:
            The value.

        Raises:
            InputError: If the text is not an integer.
        """
        value = self.parse_number(column)
        if not value.is_integer():
            raise self.build_error(f"{column} is {self[column]!r}. Write a whole number there.")
        return int(value)

    def build_error(self, message: str) -> InputError:
        """Build the error for a problem in this row.

        Args:
            message: The problem and its remedy.

        Returns:
            An error whose message starts with the table's name and the line number.
        """
        return InputError(f"{self.file_role}, line {self.line_number}: {message}")


def read_text(path: Path, file_role: str) -> str:
    """Read a UTF-8 text file of at most `MAX_TEXT_BYTES`.

    Args:
        path: The file.
        file_role: Its name in messages, such as "The manifest".

    Returns:
        The text, without a byte-order mark.

    Raises:
        InputError: If the file is unreadable, too large or not UTF-8.
    """
    try:
        if (byte_count := path.stat().st_size) > MAX_TEXT_BYTES:
            raise InputError(
                f"{file_role} has {byte_count / 10**6:.0f} MB, and is larger than the limit of "
                f"{MAX_TEXT_BYTES // 10**6} MB. Check that it is the intended file."
            )
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{file_role} cannot be opened: {error.strerror}. Check its path.") from None
    except UnicodeDecodeError:
        raise InputError(f'{file_role} is not UTF-8 text. In a spreadsheet, save it as "CSV UTF-8".') from None


def read_table(path: Path, file_role: str, required_columns: Sequence[str]) -> list[Row]:
    """Read a CSV file, and detect its separator and its header line.

    Args:
        path: The file.
        file_role: Its name in messages, such as "The manifest".
        required_columns: Normalised column names. The header is the first line that has all of them.

    Returns:
        The rows below the header, except for empty rows and repeated headers.

    Raises:
        InputError: If the file is unreadable or malformed, or has no header or no rows.
    """
    lines = io.StringIO(read_text(Path(path), file_role)).readlines()
    header_index, separator = _find_header(lines, file_role, required_columns)
    (_, header), *records = _parse_records(lines, header_index, separator, file_role)
    keys = [normalise_column_name(name) for name in header]
    if duplicate_key := next((key for index, key in enumerate(keys) if key and key in keys[:index]), None):
        raise InputError(
            f"{file_role}, line {header_index + 1}: two columns are named {duplicate_key}. Rename or remove one."
        )
    column_count = max(number for number, key in enumerate(keys, 1) if key)
    rows = []
    for line_number, cells in records:
        if not any(cells) or [normalise_column_name(cell) for cell in cells] == keys:
            continue
        padded_cells = cells + [""] * (len(header) - len(cells))
        cells_by_name = {name: text for name, text in zip(header, padded_cells, strict=False) if name}
        row = Row(cells_by_name, line_number, file_role, separator)
        if any(cells[column_count:]):
            raise row.build_error(
                f"there are more cells than columns ({len(cells)} for {column_count}). "
                f"Put quotes around cells that contain {separator!r}."
            )
        rows.append(row)
    if not rows:
        raise InputError(f"{file_role} has no rows under its header. Add one line for each entry.")
    return rows


def _find_header(lines: list[str], file_role: str, required_columns: Sequence[str]) -> tuple[int, str]:
    """Return the index of the header line and its separator."""
    for index, line in enumerate(lines[:_MAX_TITLE_LINES]):
        for separator in _SEPARATORS:
            if set(required_columns) <= {
                normalise_column_name(cell.strip().strip('"')) for cell in line.split(separator)
            }:
                return index, separator
    raise InputError(
        f"{file_role} has no header line with the columns {', '.join(required_columns)}. Add or correct it."
    )


def _parse_records(
    lines: list[str], start_index: int, separator: str, file_role: str
) -> Iterator[tuple[int, list[str]]]:
    """Yield the number of each record's first line, from 1, and its cells."""
    # The sentinel becomes part of a cell only if a quote is not closed, which would merge all subsequent rows.
    reader = csv.reader([*lines[start_index:], "\0"], delimiter=separator, skipinitialspace=True)
    line_number = start_index + 1
    try:
        for cells in reader:
            if cells == ["\0"]:
                return
            if cells and cells[-1].endswith("\0"):
                break
            yield line_number, [cell.strip() for cell in cells]
            line_number = start_index + reader.line_num + 1
    except csv.Error:
        pass
    raise InputError(
        f"{file_role}, line {line_number}: a quote is not closed, or a cell is far too long. Correct that line."
    )
