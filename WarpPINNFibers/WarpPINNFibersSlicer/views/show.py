"""Shows a cine or a run in the views."""

from collections.abc import Sequence
from importlib import import_module

import numpy as np
import slicer

from WarpPINNFibersLib.core.geometry import Array, convert_lps_to_ras, normalise_vectors
from WarpPINNFibersLib.report import svg
from WarpPINNFibersLib.report.bullseye import build_segment_path, find_segment_at

from ..scene.chart import HIGHLIGHT_COLOUR
from ..scene.cine import get_cine_grid
from ..scene.highlight import highlight_segment
from ..scene.nodes import Node
from ..scene.playback import get_or_create_browser, get_proxy, get_sequence
from ..scene.run import Run
from . import layouts
from .layouts import get_view_node

FIELD_OF_VIEW_DIAMETERS = 1.3
"""The field of view of a slice view, in diameters of the ventricle."""
CAMERA_DISTANCE_DIAMETERS, CAMERA_HEIGHT_DIAMETERS = 2.1, 0.75
"""In diameters of the ventricle: far enough for the whole ventricle, and high enough to look into its base."""


def show_cine(cine: Node) -> None:
    """Show the middle slice of the node `cine` in the red view, and its browser in Slicer's sequence toolbar."""
    if sequence := get_sequence(cine):
        _show_browser(get_or_create_browser(sequence))
    grid = get_cine_grid(cine)
    centre = grid.to_lps(np.array(grid.shape[::-1]) // 2)
    right, down = convert_lps_to_ras(grid.direction.T[:2])
    span_mm = max(grid.spacing[:2] * grid.shape[:0:-1])
    _show_slice(layouts.SLICE_VIEW, get_proxy(cine), convert_lps_to_ras(centre), right, -down, span_mm)


def show_run(run: Run) -> None:
    """Switch to the results layout, and show `run` in it."""
    views_by_tag = dict(zip(layouts.LONG_AXIS_VIEWS, (view for view in run.long_axis if view.image), strict=False))
    if not layouts.switch_layout(len(views_by_tag)):
        return
    _show_browser(run.browser)
    viewpoint, span_mm = run.get_parameter("Viewpoint"), FIELD_OF_VIEW_DIAMETERS * run.get_parameter("Size")
    _show_slice(
        layouts.SLICE_VIEW,
        get_proxy(run.cine),
        viewpoint["centre"],
        viewpoint["lateral"],
        viewpoint["anterior"],
        span_mm,
    )
    for tag, view in views_by_tag.items():
        viewpoint = view.get_parameter("Viewpoint")
        _show_slice(tag, view.image, viewpoint["centre"], viewpoint["right"], viewpoint["up"], span_mm)
        get_view_node(tag, "vtkMRMLSliceNode").SetLayoutLabel(view.get_parameter("Name"))
        _show_in_slices(view.contours, tag)
    if views_by_tag:  # In a long-axis view, the stack's contour strips would appear as rows of dashes.
        _show_in_slices(run.contours, layouts.SLICE_VIEW)
    for chamber in run.chambers.values():
        _show_in_3d(chamber.wall and chamber.wall.GetDisplayNode(), layouts.WALL_VIEW, layouts.MAIN_VIEW)
    _show_in_3d(run.fibers and run.fibers.GetDisplayNode(), layouts.FIBER_VIEW)
    _show_in_3d(run.backdrop, layouts.FIBER_VIEW)
    _aim_cameras(run)
    move_legend_beside_plot()
    show_measurements(run)


def move_legend_beside_plot() -> None:
    """Draw the plot view's legend outside the axes, where it cannot cover late diastole. MRML has no such option."""
    manager, node = slicer.app.layoutManager(), get_view_node(layouts.PLOT_VIEW, "vtkMRMLPlotViewNode")
    if manager and node and (widget := manager.viewWidget(node)):
        # Until this module is imported, PythonQt wraps the chart as a base class that has no `GetLegend`.
        import_module("vtkmodules.vtkChartsCore")
        widget.plotView().chart().GetLegend().SetInline(False)


def show_measurements(run: Run | None) -> None:
    """Show the displayed chamber's curves and key values, and the bull's-eye, of `run`. None clears those views."""
    chamber = run and run.shown_chamber
    chart, table = (chamber.chart, chamber.overview or chamber.key_values) if chamber else (None, None)
    if view := get_view_node(layouts.PLOT_VIEW, "vtkMRMLPlotViewNode"):
        view.SetPlotChartNodeID(chart and chart.GetID())
    if view := get_view_node(layouts.TABLE_VIEW, "vtkMRMLTableViewNode"):
        view.SetTableNodeID(table and table.GetID())
    show_bullseye(run)


def show_bullseye(run: Run | None) -> None:
    """Show the bull's-eye of `run`, on which a click toggles a segment's highlight. None clears the view."""
    if (view := layouts.get_bullseye_view()) is None:
        return
    if run is None:
        view.set_drawing("")
        return

    def toggle_segment(x: float, y: float) -> None:
        if run.node.GetScene():
            clicked_number = find_segment_at(x, y)
            show_segment(run, None if clicked_number == run.get_parameter("Segment") else clicked_number)

    drawing, number = run.get_parameter("Bullseyes")[run.get_parameter("Component")], run.get_parameter("Segment")
    outline = svg.draw_path(build_segment_path(number), HIGHLIGHT_COLOUR, 4) if number else ""
    view.set_drawing(drawing.removesuffix("</svg>") + outline + "</svg>", toggle_segment)


def show_segment(run: Run, number: int | None) -> None:
    """Highlight the AHA segment `number` of `run`, or none, and aim the 3D views at it."""
    highlight_segment(run, number)
    _aim_cameras(run)
    show_measurements(run)


def get_slice_centre_ras() -> list[float]:
    """Return the centre of the red view, in RAS mm."""
    matrix = get_view_node(layouts.SLICE_VIEW, "vtkMRMLSliceNode").GetSliceToRAS()
    return [matrix.GetElement(row, 3) for row in range(3)]


def _show_browser(browser: Node) -> None:
    if browser and slicer.app.layoutManager():
        slicer.modules.sequences.showSequenceBrowser(browser)


def _show_slice(tag: str, volume: Node, centre: Array, right: Array, up: Array, span_mm: float) -> None:
    """Show `volume` in the slice view `tag`. `centre`, `right` and `up` are in RAS."""
    view, composite_node = (
        get_view_node(tag, class_name) for class_name in ("vtkMRMLSliceNode", "vtkMRMLSliceCompositeNode")
    )
    if not (view and composite_node):
        return
    composite_node.SetBackgroundVolumeID(volume and volume.GetID())
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([right, up, np.cross(right, up), centre])
    view.GetSliceToRAS().DeepCopy(matrix.ravel().tolist())
    width, height, _depth = view.GetDimensions()
    mm_per_pixel = span_mm / max(min(width, height), 1)
    view.SetXYZOrigin(0, 0, 0)
    view.SetFieldOfView(width * mm_per_pixel, height * mm_per_pixel, view.GetFieldOfView()[2])
    view.UpdateMatrices()


def _show_in_slices(model: Node, tag: str) -> None:
    if model:
        model.GetDisplayNode().SetViewNodeIDs(_get_view_ids([tag], "vtkMRMLSliceNode"))
        model.GetDisplayNode().SetVisibility2D(True)


def _show_in_3d(display: Node, *tags: str) -> None:
    if display:
        display.SetViewNodeIDs(_get_view_ids(tags, "vtkMRMLViewNode"))
        display.SetVisibility3D(True)


def _get_view_ids(tags: Sequence[str], class_name: str) -> list[str]:
    return [view.GetID() for tag in tags if (view := get_view_node(tag, class_name))]


def _aim_cameras(run: Run) -> None:
    """Aim at the anterior wall or the highlighted segment, from slightly above the base and with the apex down."""
    centre, view_direction, base = (
        np.array(run.get_parameter("Viewpoint")[name]) for name in ("centre", "anterior", "base")
    )
    if run.wall and (number := run.get_parameter("Segment")):
        in_segment = slicer.util.arrayFromModelPointData(run.wall, "aha_segment") == number
        if in_segment.any():
            outward_vector = slicer.util.arrayFromModelPoints(run.wall)[in_segment].mean(0) - centre
            view_direction = normalise_vectors(outward_vector - (outward_vector @ base) * base)
    position = centre + run.get_parameter("Size") * (
        CAMERA_DISTANCE_DIAMETERS * view_direction + CAMERA_HEIGHT_DIAMETERS * base
    )
    for view in filter(
        None, (get_view_node(tag, "vtkMRMLViewNode") for tag in (layouts.WALL_VIEW, layouts.FIBER_VIEW))
    ):
        with slicer.util.NodeModify(view):
            view.SetBoxVisible(False)
            view.SetAxisLabelsVisible(False)
            view.SetBackgroundColor(0.1, 0.1, 0.12)
            view.SetBackgroundColor2(0.2, 0.2, 0.24)
            view.SetLinkedControl(True)
        camera = slicer.modules.cameras.logic().GetViewActiveCameraNode(view)
        if not camera:  # A view creates its camera only when it is first rendered.
            camera = slicer.vtkMRMLCameraNode()
            camera.SetLayoutName(view.GetLayoutName())
            camera = slicer.mrmlScene.AddNode(camera)
        camera.SetFocalPoint(centre.tolist())
        camera.SetPosition(position.tolist())
        camera.SetViewUp(base.tolist())
        camera.ResetClippingRange()
