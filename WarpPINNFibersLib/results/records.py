"""Conversions between the geometry and each chamber's `Measurements` and their records in measurements.json.

Every key is a literal here, so that renaming a field elsewhere cannot change the format. Missing numbers are NaN in
arrays and null in JSON.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..anatomy.heart import Region, Regions
from ..core.breath_holds import BreathHolds
from ..core.geometry import Array, Grid
from ..measure.values import Curve, Measurements, Value
from .contours import Plane

Record = dict[str, Any]
STRAIN_AXES = ("frame", "region", "layer", "component")


@dataclass(frozen=True, eq=False)
class Geometry:
    """The image planes, and the heart's position and orientation on the reference frame. See `Heart`."""

    breath_holds: BreathHolds
    views: tuple[Grid, ...]
    view_names: tuple[str, ...]
    view_frames: tuple[Array | None, ...]
    """Per long-axis view: its grid, its name, and its frame index for each frame of the stack (None in format 1)."""
    centre: Array
    apex: Array
    long_axis: Array
    septum: Array
    mirrored: bool
    scale: float

    @property
    def grid(self) -> Grid:
        """The grid of the short-axis stack, cropped around the heart."""
        return self.breath_holds.grid

    def get_slice_plane(self, slice_index: int) -> Plane:
        """Return the plane of a short-axis slice.

        Args:
            slice_index: The index k in `grid`. Negative values count from the end.

        Returns:
            The plane as acquired, with its breath-hold offset.
        """
        origin = self.grid.to_lps(np.array([0, 0, range(self.grid.shape[0])[slice_index]]))
        return Plane(origin, np.cross(*self.grid.direction.T[:2]), self.breath_holds.slice_offsets_lps[slice_index])

    def get_view_plane(self, view_index: int) -> Plane:
        """Return the plane of a long-axis view.

        Args:
            view_index: The index in `views`.

        Returns:
            The plane as acquired, with its breath-hold offset.
        """
        return Plane(
            self.views[view_index].origin, self.views[view_index].normal, self.breath_holds.view_offsets_lps[view_index]
        )


def geometry_to_record(geometry: Geometry) -> Record:
    """Convert a geometry to a record.

    Args:
        geometry: The image planes and the heart's orientation.

    Returns:
        The "geometry" entry of measurements.json.
    """
    breath_holds = geometry.breath_holds
    views = zip(geometry.view_names, geometry.views, breath_holds.view_offsets_lps, geometry.view_frames, strict=True)
    return {
        "stack": {
            "grid": grid_to_record(geometry.grid),
            "slice_offsets_lps": to_json_list(breath_holds.slice_offsets_lps),
        },
        "long_axis_views": [
            {
                "name": name,
                "grid": grid_to_record(grid),
                "offset_lps": to_json_list(offset),
                "frames": to_json_list(frames),
            }
            for name, grid, offset, frames in views
        ],
        "centre_lps": to_json_list(geometry.centre),
        "apex_lps": to_json_list(geometry.apex),
        "towards_base_lps": to_json_list(geometry.long_axis),
        "towards_septum_lps": to_json_list(geometry.septum),
        "mirrored": bool(geometry.mirrored),
        "scale": float(geometry.scale),
    }


def geometry_from_record(record: Record) -> Geometry:
    """Convert a record to a geometry.

    Args:
        record: The "geometry" entry of measurements.json.

    Returns:
        The image planes and the heart's orientation.
    """
    stack, views = record["stack"], record["long_axis_views"]
    view_offsets = _to_array([view["offset_lps"] for view in views]).reshape(-1, 3)
    return Geometry(
        breath_holds=BreathHolds(grid_from_record(stack["grid"]), _to_array(stack["slice_offsets_lps"]), view_offsets),
        views=tuple(grid_from_record(view["grid"]) for view in views),
        view_names=tuple(view["name"] for view in views),
        view_frames=tuple(None if view["frames"] is None else np.array(view["frames"], int) for view in views),
        centre=_to_array(record["centre_lps"]),
        apex=_to_array(record["apex_lps"]),
        long_axis=_to_array(record["towards_base_lps"]),
        septum=_to_array(record["towards_septum_lps"]),
        mirrored=record["mirrored"],
        scale=record["scale"],
    )


def grid_to_record(grid: Grid) -> Record:
    """Convert a grid to a record.

    Args:
        grid: A grid, whose shape is in the order k, j, i.

    Returns:
        A record in the order i, j, k, as its keys state.
    """
    return {
        "size_ijk": [int(size) for size in grid.shape[::-1]],
        "origin_lps": to_json_list(grid.origin),
        "spacing_ijk_mm": to_json_list(grid.spacing),
        "directions_ijk_lps": to_json_list(grid.direction.T),
    }


def grid_from_record(record: Record) -> Grid:
    """Convert a record to a grid.

    Args:
        record: The output of `grid_to_record`.

    Returns:
        The grid.
    """
    column_count, row_count, slice_count = record["size_ijk"]
    origin, spacing, directions = (
        _to_array(record[key]) for key in ("origin_lps", "spacing_ijk_mm", "directions_ijk_lps")
    )
    return Grid((slice_count, row_count, column_count), origin, spacing, directions.T)


def measurements_to_record(measurements: Measurements) -> Record:
    """Convert measurements to a record.

    Args:
        measurements: One chamber's measurements.

    Returns:
        The chamber's entry in measurements.json.
    """
    return {
        "reference_frame": int(measurements.reference_frame),
        "end_diastole_frame": int(measurements.end_diastole_frame),
        "end_systole_frame": int(measurements.end_systole_frame),
        "times_ms": to_json_list(measurements.times_ms),
        "cycle_percent": to_json_list(measurements.cycle_percent),
        "regions": regions_to_record(measurements.regions),
        "failed_segments": list(measurements.failed_segments),
        "excluded_segments": list(measurements.excluded_segments),
        "warnings": list(measurements.warnings),
        "headline": list(measurements.headline),
        "values": {
            key: _build_format_record(value) | _build_number_record(value)
            for key, value in measurements.key_values.items()
        },
        "regional": {key: _build_regional_record(values) for key, values in measurements.regional.items()},
        "curves": {
            key: {
                "label": curve.label,
                "unit": curve.unit,
                "missing": curve.missing,
                "by_frame": to_json_list(curve.values),
            }
            for key, curve in measurements.curves.items()
        },
        "strain": {
            "measure": measurements.strain_measure,
            "directions": measurements.strain_axes,
            "axes": list(STRAIN_AXES),
            "region": list(measurements.regions.by_key),
            "layer": list(measurements.layers),
            "component": list(measurements.components),
            "percent": to_json_list(measurements.strain),
            "spread_percent": to_json_list(measurements.strain_spread),
        },
    }


def measurements_from_record(chamber_name: str, record: Record) -> Measurements:
    """Convert a chamber's record to its measurements.

    Args:
        chamber_name: The record's key in "chambers".
        record: The output of `measurements_to_record`.

    Returns:
        The measurements, with NaN for null array entries.
    """
    strain = record["strain"]
    return Measurements(
        chamber=chamber_name,
        reference_frame=record["reference_frame"],
        end_diastole_frame=record["end_diastole_frame"],
        end_systole_frame=record["end_systole_frame"],
        times_ms=_to_optional_array(record["times_ms"]),
        cycle_percent=_to_optional_array(record["cycle_percent"]),
        regions=Regions(*(tuple(map(_parse_region, record["regions"][kind])) for kind in ("groups", "segments"))),
        failed_segments=tuple(record["failed_segments"]),
        excluded_segments=tuple(record["excluded_segments"]),
        warnings=tuple(record["warnings"]),
        headline=tuple(record["headline"]),
        key_values={key: _parse_value(value) for key, value in record["values"].items()},
        regional={
            key: {
                region: _parse_value(common_record | region_record)
                for region, region_record in common_record["by_region"].items()
            }
            for key, common_record in record["regional"].items()
        },
        curves={
            key: Curve(curve["label"], curve["unit"], _to_array(curve["by_frame"]), curve["missing"])
            for key, curve in record["curves"].items()
        },
        strain_measure=strain["measure"],
        strain_axes=strain["directions"],
        layers=tuple(strain["layer"]),
        components=tuple(strain["component"]),
        strain=_to_array(strain["percent"]),
        strain_spread=_to_optional_array(strain["spread_percent"]),
    )


def regions_to_record(regions: Regions) -> Record:
    """Convert a wall's regions to a record.

    Args:
        regions: The groups and segments.

    Returns:
        The key, label and segment numbers of each.
    """
    return {
        kind: [
            {"key": region.key, "label": region.label, "segment_numbers": list(region.numbers)} for region in members
        ]
        for kind, members in (("groups", regions.groups), ("segments", regions.segments))
    }


def to_json_list(array: Array | None) -> Any:
    """Convert an array to JSON-compatible values.

    Args:
        array: An array of any shape, or None.

    Returns:
        Nested lists with None for each non-finite entry, or None if `array` is None.
    """
    if array is None:
        return None
    is_finite = np.isfinite(array)
    return (array if is_finite.all() else np.where(is_finite, array.astype(object), np.array(None))).tolist()


def _build_format_record(value: Value) -> Record:
    return {"label": value.label, "unit": value.unit, "decimals": value.decimals}


def _build_number_record(value: Value) -> Record:
    annotations = {"missing": value.missing, "note": value.note, "spread": value.spread}
    return {"value": value.value} | {
        key: annotation for key, annotation in annotations.items() if annotation is not None
    }


def _build_regional_record(values: dict[str, Value]) -> Record:
    """Store the label, unit and decimals once, and repeat them only for the regions in which they differ."""
    common_record = _build_format_record(next(iter(values.values())))
    by_region = {
        region: _build_number_record(value)
        | ({} if _build_format_record(value) == common_record else _build_format_record(value))
        for region, value in values.items()
    }
    return common_record | {"by_region": by_region}


def _parse_value(record: Record) -> Value:
    return Value(
        label=record["label"],
        unit=record["unit"],
        value=record["value"],
        missing=record.get("missing"),
        note=record.get("note"),
        spread=record.get("spread"),
        decimals=record["decimals"],
    )


def _parse_region(record: Record) -> Region:
    return Region(record["key"], record["label"], tuple(record["segment_numbers"]))


def _to_array(numbers: list[Any]) -> Array:
    return np.array(numbers, float)


def _to_optional_array(numbers: list[Any] | None) -> Array | None:
    return None if numbers is None else _to_array(numbers)
