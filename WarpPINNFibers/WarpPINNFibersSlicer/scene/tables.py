"""A chamber's measurements as table nodes: numeric for scripts, with NaN if missing, and as text for the layout."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
import vtk
from slicer.i18n import tr as _
from vtk.util.numpy_support import numpy_to_vtk

from WarpPINNFibersLib.core.geometry import Array
from WarpPINNFibersLib.measure.values import Measurements, Value
from WarpPINNFibersLib.results.result import Result

from .nodes import Node
from .run import ChamberNodes, Run

type Columns = Mapping[str, Array | Sequence[str]]


def format_strain_column_name(component: str, region: str = "global", layer: str = "wall") -> str:
    """Return the name of the strain curves' column for `component`, the region key `region` and the wall `layer`."""
    return f"{component} {region} {layer}"


def add_tables(chamber: ChamberNodes, measurements: Measurements) -> None:
    """Add every table of `measurements` to `chamber`."""
    key_values = [
        measurements.key_values[key] for key in dict.fromkeys([*measurements.headline, *measurements.key_values])
    ]
    regional_values = [(region, value) for values in measurements.regional.values() for region, value in values.items()]
    regions_by_key = measurements.regions.by_key
    regions: Columns = {"Region": [regions_by_key[region].label for region, _value in regional_values]}
    curves = {
        f"{curve.label} ({curve.unit})" if curve.unit else curve.label: curve.values
        for curve in measurements.curves.values()
    }
    for role, name, columns in (
        ("Overview", _("Overview"), _build_text_columns(key_values)),
        ("KeyValues", _("Key values"), _build_value_columns(key_values)),
        (
            "RegionalValues",
            _("Regional values"),
            {**regions, **_build_value_columns([value for _region, value in regional_values])},
        ),
        (
            "StrainCurves",
            _("Strain curves"),
            {**_build_time_columns(measurements), **_build_strain_columns(measurements)},
        ),
        ("OtherCurves", _("Other curves"), {**_build_time_columns(measurements), **curves}),
    ):
        if role != "OtherCurves":
            name = f"{name} ({measurements.strain_measure} strain)"
        table = chamber.add_node("vtkMRMLTableNode", chamber.format_node_name(name), role)
        table.SetDescription(measurements.strain_definition)
        _fill_table(table, columns)


def store_headlines(run: Run, result: Result) -> None:
    """Store each chamber's headline values of `result` in `run`, as rows of label, value and note, for the panel."""
    for name, chamber in run.chambers.items():
        measurements = result.chambers[name].measurements
        columns = _build_text_columns([measurements.key_values[key] for key in measurements.headline])
        chamber.set_parameter("Headline", list(zip(*columns.values(), strict=True)))


def _build_text_columns(values: Sequence[Value]) -> Columns:
    """Format the values as text, because a table view shows NaN as "nan" and does not round numbers."""
    return {
        "Measurement": [value.label for value in values],
        "Value": [f"{value.text} {value.unit}".strip() if value.text else _("Not measured") for value in values],
        "Note": [value.missing or value.note or "" for value in values],
    }


def _build_value_columns(values: Sequence[Value]) -> Columns:
    spreads = np.array([value.spread for value in values], float)
    return {
        "Measurement": [value.label for value in values],
        "Value": np.array(
            [None if value.value is None else round(value.value, value.decimals + 1) for value in values], float
        ),
        **({} if np.isnan(spreads).all() else {"SD over repeats": spreads}),
        "Unit": [value.unit for value in values],
        "Note": [value.missing or value.note or "" for value in values],
    }


def _build_time_columns(measurements: Measurements) -> Columns:
    frames = {"frame": np.arange(measurements.frame_count)}
    return frames if measurements.times_ms is None else {**frames, "time_ms": measurements.times_ms}


def _build_strain_columns(measurements: Measurements) -> Columns:
    columns = {}
    axes = [
        list(enumerate(names)) for names in (measurements.layers, measurements.regions.by_key, measurements.components)
    ]
    for suffix, strain in (("", measurements.strain), (" SD", measurements.strain_spread)):
        if strain is not None:
            for (depth, layer), (row, region), (axis, component) in product(*axes):
                columns[format_strain_column_name(component, region, layer) + suffix] = strain[:, row, depth, axis]
    return columns


def _fill_table(node: Node, columns: Columns) -> None:
    table = vtk.vtkTable()
    for name, values in columns.items():
        if isinstance(values, np.ndarray):
            column = numpy_to_vtk(np.ascontiguousarray(values, float), deep=True)
        else:
            column = vtk.vtkStringArray()
            for text in values:
                column.InsertNextValue(text)
        column.SetName(name)
        table.AddColumn(column)
    node.SetAndObserveTable(table)
    node.SetUseColumnTitleAsColumnHeader(True)
    node.SetLocked(True)
