"""Migration of format 1 records, which describe only the left ventricle, to the current format on reading."""

import numpy as np

from ..anatomy.heart import LEFT_VENTRICLE, RIGHT_VENTRICLE
from ..anatomy.left_ventricle.aha import AHA_16
from .records import STRAIN_AXES, Record, regions_to_record

_LAYERS = ["wall", "endo", "midwall", "epi"]
_COMPONENTS = ["circumferential", "radial", "longitudinal", "fiber"]
_HEADLINE_KEYS = [
    *(f"peak_{component}_strain" for component in ("longitudinal", "circumferential", "radial")),
    *("ejection_fraction", "end_diastolic_volume", "end_systolic_volume", "mass"),
    *("mitral_excursion", "dispersion_circumferential", "quality"),
]


def migrate_summary(summary: Record) -> Record:
    """Migrate a summary.

    Args:
        summary: The content of a format 1 summary.json.

    Returns:
        The summary with the keys of format 2 added as null, false or empty.
    """
    default_entries: Record = {
        "subject": None,
        "warnings": [],
        "chambers": [LEFT_VENTRICLE],
        RIGHT_VENTRICLE: None,
        "segmenter": {"labels": False, "right_ventricle": False, "evidence": False, "weights": None},
        "images": None,
        "guides": None,
        "excluded_segments": [],
        "fit": None,
        "compact": False,
    }
    return default_entries | summary


def migrate_measurements(record: Record) -> Record:
    """Migrate the geometry and the measurements.

    Args:
        record: The content of a format 1 measurements.json.

    Returns:
        The equivalent format 2 record.
    """
    return {
        "geometry": _migrate_geometry(record["geometry"]),
        "chambers": {LEFT_VENTRICLE: _migrate_chamber(record["measurements"])},
    }


def _migrate_geometry(record: Record) -> Record:
    breath_holds = record["breath_holds"]
    views = enumerate(zip(record["views"], breath_holds["view_offsets_lps"], strict=True), 1)
    return {
        "stack": {"grid": _migrate_grid(breath_holds["grid"]), "slice_offsets_lps": breath_holds["slice_offsets_lps"]},
        "long_axis_views": [
            {"name": f"Long axis {view_number}", "grid": _migrate_grid(grid), "offset_lps": offset, "frames": None}
            for view_number, (grid, offset) in views
        ],
        "centre_lps": record["centre"],
        "apex_lps": record["apex"],
        "towards_base_lps": record["long_axis"],
        "towards_septum_lps": record["septum"],
        "mirrored": record["mirrored"],
        "scale": record["scale"],
    }


def _migrate_grid(record: Record) -> Record:
    return {
        "size_ijk": record["shape"][::-1],
        "origin_lps": record["origin"],
        "spacing_ijk_mm": record["spacing"],
        "directions_ijk_lps": np.transpose(record["direction"]).tolist(),
    }


def _migrate_chamber(record: Record) -> Record:
    unchanged_keys = ("reference_frame", "end_diastole_frame", "end_systole_frame", "times_ms", "failed_segments")
    return {key: record[key] for key in unchanged_keys} | {
        "cycle_percent": None,
        "regions": regions_to_record(AHA_16),
        "excluded_segments": [],
        "warnings": [],
        "headline": _HEADLINE_KEYS,
        "values": record["key_values"],
        "regional": {key: {"by_region": values} for key, values in record["regional"].items()},
        "curves": {key: curve | {"by_frame": curve["values"]} for key, curve in record["curves"].items()},
        "strain": {
            "measure": record["strain_measure"],
            "directions": record["strain_axes"],
            "axes": list(STRAIN_AXES),
            "region": list(AHA_16.by_key),
            "layer": _LAYERS,
            "component": _COMPONENTS,
            "percent": record["strain"],
            "spread_percent": record["strain_spread"],
        },
    }
