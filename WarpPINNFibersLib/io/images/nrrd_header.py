"""Parses the NRRD header fields that ITK ignores or rejects: units, spaces with time, and a non-`list` time axis."""

import os
import re
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ...core.geometry import Grid
from ..limits import MAX_TEXT_BYTES
from .voxel_size import scale_grid

_LENGTH_UNITS_MM = {"m": 1000.0, "cm": 10.0, "mm": 1.0, "um": 1e-3, "µm": 1e-3, "μm": 1e-3, "micron": 1e-3}
_LENGTH_UNITS_MM |= {
    f"{prefix}{spelling}": length_mm
    for prefix, length_mm in {"": 1000.0, "centi": 10.0, "milli": 1.0, "micro": 1e-3}.items()
    for spelling in ("meter", "metre")
}
_TIME_UNITS_MS = {"s": 1000.0, "sec": 1000.0, "second": 1000.0, "ms": 1.0, "msec": 1.0, "millisecond": 1.0, "us": 1e-3}
_LPS_SIGNS_BY_TIME_SPACE = {
    "right-anterior-superior-time": (-1, -1, 1),
    "rast": (-1, -1, 1),
    "left-anterior-superior-time": (1, -1, 1),
    "last": (1, -1, 1),
}
"""The signs that convert each space to LPS. ITK applies them only to the corresponding spaces without time."""
_FIELD_ALIASES = {"datafile": "data file", "lineskip": "line skip"}


def read_header_lines(path: Path) -> list[str]:
    """Read the header of a NRRD file.

    Args:
        path: The file.

    Returns:
        The lines before the first empty line, without line endings.
    """
    with path.open("rb") as file:
        lines = iter(lambda: file.readline(MAX_TEXT_BYTES) if file.tell() < MAX_TEXT_BYTES else b"", b"")
        return [line.decode(errors="replace").rstrip() for line in takewhile(bytes.strip, lines)]


def parse_fields(lines: list[str]) -> dict[str, str]:
    """Parse the standard `name: value` fields, and skip the custom `key:=value` pairs.

    Args:
        lines: Header lines.

    Returns:
        The values by lower-case field name.
    """
    matches = filter(None, (re.fullmatch(r"([A-Za-z ]+): +(.*)", line) for line in lines))
    return {_FIELD_ALIASES.get(match[1].lower(), match[1].lower()): match[2] for match in matches}


def convert_to_lps_mm(grid: Grid, fields: dict[str, str], file_role: str) -> Grid:
    """Convert a grid from the space and the unit of length of its header.

    Args:
        grid: The grid as ITK read it.
        fields: The header's fields.
        file_role: The file's name in messages, such as "The cine".

    Returns:
        The grid in LPS mm.

    Raises:
        InputError: If the unit is unknown, or differs between the axes.
    """
    # `units` describes the axes of an array without a space. `space units` may end with a unit of time.
    unit_names = _parse_units(fields, "space units")[:3]
    units_mm = {_LENGTH_UNITS_MM.get(name) for name in unit_names if name not in ("", "???", "pixel")}
    if not unit_names and "space directions" not in fields:
        unit_names = [name for name in _parse_units(fields, "units") if name in _LENGTH_UNITS_MM]
        units_mm = {_LENGTH_UNITS_MM[name] for name in unit_names}
    if None in units_mm or len(units_mm) > 1:
        raise InputError(
            f"{file_role}'s space units are unknown, or differ between its axes: "
            f"{', '.join(repr(name[:20]) for name in unit_names)}. Save it in millimetres."
        )
    signs = np.array(_LPS_SIGNS_BY_TIME_SPACE.get(fields.get("space", "").lower().replace(" ", "-"), (1, 1, 1)))
    grid = replace(grid, origin=grid.origin * signs, direction=grid.direction * signs[:, None])
    return scale_grid(grid, next(iter(units_mm), None) or 1.0)


def get_time_unit_ms(fields: dict[str, str]) -> float | None:
    """Look up the unit of time that a header declares.

    Args:
        fields: The header's fields and custom pairs.

    Returns:
        The duration of that unit in ms, or None if none is declared.
    """
    unit_names = [*_parse_units(fields, "units"), *_parse_units(fields, "space units")[3:]]
    unit_names.append(fields.get("MultiVolume.FrameIdentifyingDICOMTagUnits", ""))
    return next((_TIME_UNITS_MS[name] for name in unit_names if name in _TIME_UNITS_MS), None)


def build_list_axis_header(path: Path) -> bytes | None:
    """Build a detached header that declares a file's time axis as a `list`, since ITK rejects the kind `time`.

    Args:
        path: The NRRD file.

    Returns:
        A header that refers to the same voxels by absolute path, or None if ITK accepts the file as it is.
    """
    lines = read_header_lines(path)
    fields = parse_fields(lines)
    directions = re.findall(r"none|\(.*?\)", fields.get("space directions", ""))
    kinds = fields.get("kinds", "").split() or ["domain"] * len(directions)
    time_flags = [direction == "none" for direction in directions] or [kind == "time" for kind in kinds]
    if len(kinds) != 4 or time_flags.count(True) != 1 or not set(kinds) <= {"domain", "space", "time", "???", "none"}:
        return None
    overrides = {"kinds": " ".join("list" if is_time else "domain" for is_time in time_flags)}
    if "data file" not in fields:
        overrides["line skip"] = str(len(lines) + 1)
    overrides["data file"] = (path.parent / fields.get("data file", path.name)).absolute().as_posix()
    unchanged_lines = [line for line in lines if not parse_fields([line]).keys() & overrides]
    return os.fsencode("\n".join([*unchanged_lines, *(f"{key}: {value}" for key, value in overrides.items()), ""]))


def _parse_units(fields: dict[str, str], field_name: str) -> list[str]:
    """Parse the quoted unit names of a field in the singular: `seconds` becomes `second`, but `ms` is unchanged."""
    names = re.findall(r'"(.*?)"', fields.get(field_name, "").lower())
    return [name.removesuffix("s") if len(name) > 2 else name for name in names]
