"""The digest of a result: the values that a cohort needs, as JSON-serialisable data.

A worker builds the digest while the result is in memory, so that writing the tables opens no result.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..anatomy.heart import LEFT_VENTRICLE
from ..measure.values import Curve, Measurements, Value
from ..results.result import Result

PHASES_PERCENT = np.arange(0, 101, 2)
"""The phases at which curves are compared, in percent of the cycle since end-diastole. Finer than a typical cine."""
_CURVE_DECIMALS = 4
"""Sufficient for murine volumes in millilitres."""
_BAND_SUFFIXES = ("_low", "_high")


def build_digest(result: Result) -> dict[str, Any]:
    """Extract the digest of a result.

    Args:
        result: One subject's result.

    Returns:
        Its warnings, strain definition and metadata, and each chamber's global values, segment values and curves.
    """
    lv_measurements, summary = result.measurements, result.summary
    names = ("strain_measure", "strain_axes", "reference_frame", "end_diastole_frame", "end_systole_frame")
    metadata = {name: getattr(lv_measurements, name) for name in names} | {
        "frames": lv_measurements.frame_count,
        "segmentation": "automatic" if summary["segmenter"]["labels"] else "given",
        "failed_segments": len(lv_measurements.failed_segments),
        "excluded_segments": " ".join(
            str(lv_measurements.regions.by_key[key].numbers[0]) for key in lv_measurements.excluded_segments
        ),
        "diagnostics": " ".join(
            dict.fromkeys(item["code"] for item in summary.get("diagnostics", ()) if item["affects"])
        ),
    }
    return {
        "warnings": summary["warnings"],
        "strain_definition": lv_measurements.strain_definition,
        "about": metadata,
        "chambers": {name: _build_chamber_digest(chamber.measurements) for name, chamber in result.chambers.items()},
    }


def format_cohort_key(chamber: str, key: str) -> str:
    """Return the cohort.csv column of the value `key` of `chamber`. Left-ventricular columns have no prefix."""
    return key if chamber == LEFT_VENTRICLE else f"{chamber}_{key}"


def format_cohort_label(chamber: str, label: str) -> str:
    """Prefix `label` with the initials of `chamber`, as in "RV ejection fraction", except for the left ventricle."""
    if chamber == LEFT_VENTRICLE:
        return label
    initials = "".join(word[0] for word in chamber.split("_")).upper()
    return f"{initials} {label if label[:2].isupper() else label[0].lower() + label[1:]}"


def join_remarks(remarks: Iterable[str | None]) -> str:
    """Join the distinct non-empty `remarks` into the text of one cell."""
    return " ".join(dict.fromkeys(filter(None, remarks)))


def _build_chamber_digest(measurements: Measurements) -> dict[str, Any]:
    segments = measurements.regions.segments
    regional = {key: [regions[segment.key] for segment in segments] for key, regions in measurements.regional.items()}
    return {
        "headline": measurements.headline,
        "values": _serialise_values({key: [value] for key, value in measurements.key_values.items()}),
        "missing": {key: value.missing for key, value in measurements.key_values.items() if value.missing},
        "notes": {key: value.note for key, value in measurements.key_values.items() if value.note},
        "segments": _serialise_values(regional),
        "segment_names": [segment.label.removeprefix(f"{segment.numbers[0]} ") for segment in segments],
        "segment_remarks": [
            [join_remarks(value.missing for value in row), join_remarks(value.note for value in row)]
            for row in zip(*regional.values(), strict=True)
        ],
        "curves": _resample_curves(measurements),
    }


def _serialise_values(values: Mapping[str, Sequence[Value]]) -> dict[str, Any]:
    has_spread = any(value.spread is not None for row in values.values() for value in row)
    return {
        "quantities": [(key, row[0].label, row[0].unit, row[0].decimals) for key, row in values.items()],
        "numbers": [[value.value for value in row] for row in values.values()],
        "spreads": [[value.spread for value in row] for row in values.values()] if has_spread else None,
    }


def _resample_curves(measurements: Measurements) -> dict[str, Any] | None:
    """Resample the chamber's global curves at `PHASES_PERCENT`, or return None unless the cine covers a cycle."""
    percent = measurements.cycle_percent
    if percent is None or np.isnan(percent).all():
        return None
    curves: dict[str, Curve] = {
        **{f"{name}_strain": measurements.strain_curve(name) for name in measurements.components},
        **{key: curve for key, curve in measurements.curves.items() if not key.endswith(_BAND_SUFFIXES)},
    }
    is_valid = np.isfinite(percent)
    resampled_curves = [
        np.interp(PHASES_PERCENT, percent[is_valid], curve.values[is_valid], period=100) for curve in curves.values()
    ]
    return {
        "quantities": [(key, curve.label, curve.unit, _CURVE_DECIMALS) for key, curve in curves.items()],
        "numbers": np.round(resampled_curves, _CURVE_DECIMALS).tolist(),
        "spreads": None,
    }
