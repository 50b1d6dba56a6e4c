"""A chamber's chart of strain curves: one for each group of segments, and one for the highlighted segment."""

import numpy as np
import slicer
from slicer.i18n import tr as _
from vtk.util.numpy_support import vtk_to_numpy

from WarpPINNFibersLib.anatomy.heart import Region
from WarpPINNFibersLib.measure.values import Measurements
from WarpPINNFibersLib.report import colours

from .nodes import Node, get_referenced_nodes
from .run import ChamberNodes
from .tables import format_strain_column_name

GROUP_COLOURS = ("#000000", colours.BLUE, colours.GREEN, colours.ORANGE)
"""Global, basal, mid and apical."""
HIGHLIGHT_COLOUR = "#e6007e"
"""Magenta, which no colour scale and no other curve has."""
Y_MARGIN_FRACTION = 0.05
"""The margin above and below the curves, as a fraction of their range."""


def add_chart(chamber: ChamberNodes, measurements: Measurements) -> None:
    """Add the chart and its series to `chamber`, for `measurements`. `plot_component` selects their columns."""
    chart = chamber.add_node("vtkMRMLPlotChartNode", chamber.format_node_name(_("Strain chart")), "Chart")
    chart.SetXAxisTitle(_("Frame") if measurements.times_ms is None else _("Time (ms)"))
    chart.SetYAxisTitle(f"{measurements.strain_measure.title()} strain (%)")
    region_colours = zip(measurements.regions.by_key.values(), GROUP_COLOURS, strict=False)
    for region, colour in region_colours:
        series = _add_series(chamber, colour, 4 if region.key == "global" else 2)
        series.SetName(region.label)  # The legend shows it, so it is not made unique.
        series.SetAttribute("Region", region.key)
        chart.AddAndObservePlotSeriesNodeID(series.GetID())


def plot_component(chamber: ChamberNodes, component: str, title: str) -> None:
    """Plot a strain component, and fit the axes: the plot view keeps its ranges when a series changes its column.

    Args:
        chamber: The chamber whose chart is changed.
        component: The strain component.
        title: The chart's title.
    """
    chart = chamber.chart
    if not (chart and chamber.strain_curves):
        return
    strain_series = [
        series for series in map(chart.GetNthPlotSeriesNode, range(chart.GetNumberOfPlotSeriesNodes())) if series
    ]
    strain_series = [
        series for series in strain_series if series.GetAttribute("Region")
    ]  # The user may have added others.
    with slicer.util.NodeModify(chart):
        chart.SetTitle(title)
        for series in strain_series:
            series.SetYColumnName(format_strain_column_name(component, series.GetAttribute("Region")))
        start, end = _compute_axis_range(chamber.strain_curves, [series.GetXColumnName() for series in strain_series])
        low, high = _compute_axis_range(chamber.strain_curves, [series.GetYColumnName() for series in strain_series])
        chart.SetXAxisRangeAuto(False)
        chart.SetYAxisRangeAuto(False)
        chart.SetXAxisRange(start, end)
        chart.SetYAxisRange(low - Y_MARGIN_FRACTION * (high - low), high + Y_MARGIN_FRACTION * (high - low))


def plot_segment(chamber: ChamberNodes, region: Region | None) -> None:
    """Replace the highlighted segment's curve. Call `plot_component` afterwards.

    Args:
        chamber: The chamber whose chart is changed.
        region: The segment to plot, or None to remove the curve.
    """
    chart = chamber.chart
    if not (chart and chamber.strain_curves):
        return
    series = chamber.get_node("SegmentSeries")
    if series and series in get_referenced_nodes(chart, "plotSeries"):
        chart.RemovePlotSeriesNodeID(series.GetID())
    if region:
        series = series or _add_series(chamber, HIGHLIGHT_COLOUR, 5, "SegmentSeries")
        series.SetName(region.label)
        series.SetAttribute("Region", region.key)
        chart.AddAndObservePlotSeriesNodeID(series.GetID())


def parse_hex_colour(colour: str) -> list[float]:
    """Convert `colour` from "#rrggbb" to three values from 0 to 1."""
    return [byte / 255 for byte in bytes.fromhex(colour[1:])]


def _add_series(chamber: ChamberNodes, colour: str, width: float, role: str | None = None) -> Node:
    table = chamber.strain_curves
    series = chamber.adopt_node(slicer.mrmlScene.AddNewNodeByClass("vtkMRMLPlotSeriesNode"), role)
    series.SetAndObserveTableNodeID(table.GetID())
    series.SetXColumnName("time_ms" if table.GetTable().GetColumnByName("time_ms") else "frame")
    series.SetPlotType(series.PlotTypeScatter)
    series.SetMarkerStyle(series.MarkerStyleNone)
    series.SetLineWidth(width)
    series.SetColor(*parse_hex_colour(colour))
    return series


def _compute_axis_range(table: Node, names: list[str]) -> tuple[float, float]:
    """Return the range of the columns `names`, extended to include 0 and to a length of at least 1."""
    columns = filter(None, map(table.GetTable().GetColumnByName, names))
    values = np.concatenate([[0.0], *map(vtk_to_numpy, columns)])
    low = float(np.nanmin(values))
    return low, max(float(np.nanmax(values)), low + 1)
