"""The layouts of results: one for each number of long-axis views.

cine and contours | wall       | fibers             cine and contours | each long-axis view
strain curves     | bull's-eye | key values         wall              | fibers | bull's-eye
                                                    strain curves     | key values
"""

from functools import cache
from typing import Any

import slicer

from ..scene.nodes import Node
from .bullseye import BullseyeView

FIRST_LAYOUT_ID = 7431
"""The ID of the layout without long-axis views. Saved scenes contain the layout IDs and the views' tags."""
SLICE_VIEW, WALL_VIEW, FIBER_VIEW = "Red", "WarpPINNWall", "WarpPINNFibers"
PLOT_VIEW, TABLE_VIEW = "PlotView1", "TableView1"
LONG_AXIS_VIEWS = ("WarpPINNLongAxis1", "WarpPINNLongAxis2", "WarpPINNLongAxis3")
MAIN_VIEW = "1"
"""The 3D view of Slicer's own layouts."""

_BULLSEYE_TAG = "warppinnbullseye"


def get_bullseye_view() -> BullseyeView | None:
    """Return the bull's-eye widget, or None without a main window. The first call registers the layouts."""
    return _register_layouts()[0] if slicer.app.layoutManager() else None


def switch_layout(long_axis_count: int) -> bool:
    """Switch to the layout with `long_axis_count` long-axis views, and return whether there is a main window."""
    if get_bullseye_view() is None:
        return False
    slicer.app.layoutManager().setLayout(FIRST_LAYOUT_ID + long_axis_count)
    return True


def get_view_node(tag: str, class_name: str) -> Node:
    """Return the singleton node with `tag` and the MRML class `class_name`, or None if no layout has created it."""
    return slicer.mrmlScene.GetSingletonNode(tag, class_name)


@cache
def _register_layouts() -> tuple[BullseyeView, Any]:
    """Register the layouts. The cache keeps the widget and its factory: PythonQt deletes unreferenced orphans."""
    manager, widget, factory = slicer.app.layoutManager(), BullseyeView(), slicer.qSlicerSingletonViewFactory()
    factory.setTagName(_BULLSEYE_TAG)
    factory.setWidget(widget)
    manager.registerViewFactory(factory)
    for long_axis_count in range(len(LONG_AXIS_VIEWS) + 1):
        manager.layoutLogic().GetLayoutNode().AddLayoutDescription(
            FIRST_LAYOUT_ID + long_axis_count, _build_layout_xml(long_axis_count)
        )
    return widget, factory


def _build_layout_xml(long_axis_count: int) -> str:
    stack = _build_view_xml("Slice", SLICE_VIEW, viewlabel="R", viewcolor="#F34A33")
    planes = [
        _build_view_xml("Slice", tag, viewlabel="L", viewcolor="#8C8C8C") for tag in LONG_AXIS_VIEWS[:long_axis_count]
    ]
    wall, fibers = _build_view_xml("View", WALL_VIEW, viewlabel="W"), _build_view_xml("View", FIBER_VIEW, viewlabel="F")
    plot, table = (
        _build_view_xml("PlotView", PLOT_VIEW, viewlabel="P"),
        _build_view_xml("TableView", TABLE_VIEW, viewlabel="T"),
    )
    bullseye = f"<{_BULLSEYE_TAG}></{_BULLSEYE_TAG}>"
    rows = [[stack, wall, fibers], [plot, bullseye, table]]
    if planes:
        rows = [[stack, *planes], [wall, fibers, bullseye], [plot, table]]
    return _build_splitter_xml("vertical", [_build_splitter_xml("horizontal", row) for row in rows])


def _build_view_xml(view_type: str, tag: str, **defaults: str) -> str:
    properties = "".join(
        f'<property name="{name}" action="default">{value}</property>' for name, value in defaults.items()
    )
    return f'<view class="vtkMRML{view_type}Node" singletontag="{tag}">{properties}</view>'


def _build_splitter_xml(direction: str, children: list[str]) -> str:
    """Arrange `children` in a resizable splitter, with equal initial sizes."""
    items = "".join(f'<item splitSize="400">{child}</item>' for child in children)
    return f'<layout type="{direction}" split="true">{items}</layout>'
