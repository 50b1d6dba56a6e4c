"""Relate diagnostics to the measurements that they affect."""

from collections.abc import Iterable, Mapping

from ..anatomy.heart import Heart
from ..core.diagnostic_records import to_record
from ..core.diagnostics import Diagnostic, MeasurementGroup
from ..core.prepared_study import PreparedStudy
from ..measure.values import Measurements, Value
from .records import Record

_VOLUME_UNITS = ("ml", "g", "ml/m²", "g/m²", "ml/s")
_TIMING_UNITS = ("ms", "% of cycle", "1/s", "ml/s")
_SIGNED_BY_HANDEDNESS = ("peak_twist", "peak_torsion")
"""Global values that depend on the assignment of regions."""


def collect_diagnostics(
    study: PreparedStudy, heart: Heart, measurements: Mapping[str, Measurements]
) -> list[Diagnostic]:
    """Return the diagnostics of `study`, `heart` and each chamber's `measurements`, without duplicates."""
    measured = (diagnostic for item in measurements.values() for diagnostic in item.diagnostics)
    return list(dict.fromkeys((*study.diagnostics, *heart.diagnostics, *measured)))


def find_affecting_codes(
    diagnostics: Iterable[Diagnostic], chamber: str, region: str, key: str, value: Value
) -> list[str]:
    """Find the diagnostics that affect one value.

    Args:
        diagnostics: All diagnostics of the analysis.
        chamber: The name of the value's chamber.
        region: The key of its region.
        key: The key of its measurement.
        value: The value, for its unit.

    Returns:
        Their codes, without duplicates.
    """
    is_volume = value.unit in _VOLUME_UNITS or key == "ejection_fraction"
    groups = {MeasurementGroup.VOLUMES if is_volume else MeasurementGroup.STRAIN}
    if value.unit in _TIMING_UNITS:
        groups.add(MeasurementGroup.TIMING)
    if region != "global" or key in _SIGNED_BY_HANDEDNESS:
        groups.add(MeasurementGroup.REGIONS)
    in_chamber = (item for item in diagnostics if item.chamber in (None, chamber))
    return list(dict.fromkeys(item.code for item in in_chamber if groups.intersection(item.type.affected_groups)))


def build_diagnostic_record(diagnostic: Diagnostic, measurements: Mapping[str, Measurements]) -> Record:
    """Return `diagnostic` for summary.json, with the keys of the global `measurements` that it affects, by chamber."""
    affected_keys = {
        chamber: [
            key
            for key, value in item.key_values.items()
            if find_affecting_codes([diagnostic], chamber, "global", key, value)
        ]
        for chamber, item in measurements.items()
    }
    return to_record(diagnostic) | {"measurements": {chamber: keys for chamber, keys in affected_keys.items() if keys}}
