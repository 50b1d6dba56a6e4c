"""A chamber's CSV files. Missing values are empty cells."""

import csv
import io
import itertools
import math
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from ..core.diagnostics import Diagnostic
from ..core.geometry import Array
from ..measure.values import Measurements
from . import layout
from .diagnostics import find_affecting_codes

_ASCII_TRANSLATION = str.maketrans({"°": "deg", "−": "-", "–": "-", "×": "x", "±": "+/-", "’": "'", "“": "'", "”": "'"})


def build_csv_files(measurements: Measurements, diagnostics: Sequence[Diagnostic]) -> dict[str, bytes]:
    """Build the CSV files of one chamber.

    Args:
        measurements: The chamber's measurements.
        diagnostics: All diagnostics of the analysis.

    Returns:
        The content of each file, by base name.
    """
    files = {
        layout.STRAIN_FILE: _build_strain_table(measurements, measurements.strain, "strain_percent"),
        layout.REGIONS_FILE: _build_regions_table(measurements, diagnostics),
        layout.CURVES_FILE: _build_curves_table(measurements),
    }
    if measurements.strain_spread is not None:
        files[layout.STRAIN_SPREAD_FILE] = _build_strain_table(
            measurements, measurements.strain_spread, "spread_percent"
        )
    return files


def _build_strain_table(measurements: Measurements, strain: Array, column_name: str) -> bytes:
    keys = itertools.product(
        _list_frame_times(measurements), measurements.regions.by_key, measurements.layers, measurements.components
    )
    rows = (
        (*frame, region, layer, component, _format_cell(number, 4))
        for (frame, region, layer, component), number in zip(keys, strain.ravel().tolist(), strict=True)
    )
    return _encode_csv(("frame", "time_ms", "region", "layer", "component", column_name), rows)


def _build_regions_table(measurements: Measurements, diagnostics: Sequence[Diagnostic]) -> bytes:
    header = "region measurement label unit value spread missing note strain_measure strain_axes diagnostics"
    _, *regions = measurements.regions.by_key
    values = [("global", key, value) for key, value in measurements.key_values.items()]
    values += [
        (region, key, by_region[region]) for region in regions for key, by_region in measurements.regional.items()
    ]
    strain_convention = (measurements.strain_measure, measurements.strain_axes)
    rows = (
        (
            *(region, key, value.label, value.unit),
            *(_format_cell(number, value.decimals + 3) for number in (value.value, value.spread)),
            *(value.missing, value.note, *strain_convention),
            " ".join(find_affecting_codes(diagnostics, measurements.chamber, region, key, value)),
        )
        for region, key, value in values
    )
    return _encode_csv(header.split(), rows)


def _build_curves_table(measurements: Measurements) -> bytes:
    curves = measurements.curves
    column_names = [
        f"{key}_{curve.unit.replace('/', '_per_').replace('%', 'percent')}".rstrip("_") for key, curve in curves.items()
    ]
    rows = (
        (frame, time, *(_format_cell(curve.values[frame], 6) for curve in curves.values()))
        for frame, time in _list_frame_times(measurements)
    )
    return _encode_csv(("frame", "time_ms", *column_names), rows)


def _list_frame_times(measurements: Measurements) -> list[tuple[int, str]]:
    times = measurements.times_ms
    return [
        (frame, "" if times is None else _format_cell(times[frame], 3)) for frame in range(measurements.frame_count)
    ]


def _format_cell(number: float | None, decimals: int) -> str:
    return "" if number is None or math.isnan(number) else f"{number:z.{decimals}f}"


def _encode_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    """Encode as ASCII: spreadsheets misread UTF-8 without a byte-order mark, and other programs fail on the mark."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(itertools.chain([header], rows))
    return unicodedata.normalize("NFKD", text.getvalue().translate(_ASCII_TRANSLATION)).encode("ascii", "replace")
