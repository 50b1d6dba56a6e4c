"""Display properties of a run. The colour scales are the report's, and so are equal for every subject."""

from collections.abc import Sequence

import numpy as np
import slicer
from slicer.i18n import tr as _

from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.anatomy.heart import LEFT_VENTRICLE
from WarpPINNFibersLib.report import colours

from .chart import parse_hex_colour, plot_component
from .nodes import Node
from .run import Run
from .shapes import ENDOCARDIUM, HELIX, LAYER, OTHER_ENDOCARDIUM, STRETCH, format_strain_array_name

COLOUR_COUNT = 256
_MANAGED_TABLE_ATTRIBUTE = "WarpPINNFibers.Colors"
_CONTOUR_SCALE = colours.ColourScale(ENDOCARDIUM, OTHER_ENDOCARDIUM, (colours.YELLOW, colours.SKY, colours.ORANGE), 1)


def add_displays(run: Run) -> None:
    """Create the display nodes of a new `run`. Long-axis contours stay hidden until a layout has views for them."""
    wall_displays = _add_display_nodes(run, _("Wall colors"), _get_wall_models(run))
    (fiber_display,) = _add_display_nodes(run, _("Fiber colors"), [run.fibers])
    contour_displays = _add_display_nodes(run, _("Contour colors"), _get_contour_models(run))
    for display in wall_displays:
        display.SetAmbient(0.35)
        display.SetDiffuse(0.65)
        display.SetColor(parse_hex_colour(colours.MISSING))
    _add_backdrop(run)
    fiber_display.SetLineWidth(2)
    fiber_display.SetLighting(False)
    for display in contour_displays:
        display.SetVisibility3D(False)
        display.SetVisibility2D(display is contour_displays[0])
        display.SetSliceIntersectionThickness(2)
        _set_scalar_colouring(display.GetDisplayableNode(), LAYER, _CONTOUR_SCALE)
    show_component(run, run.shown_chamber.components[0])
    set_fiber_colouring(run, HELIX)


def show_component(run: Run, component: str) -> None:
    """Switch the walls' colours, their legend and the curves to a strain component.

    Args:
        run: The run to change.
        component: A component of the left ventricle. A wall that lacks it is shown in grey.
    """
    _require_option(component, run.chambers[LEFT_VENTRICLE].components)
    run.set_parameter("Component", component)
    if component not in run.shown_chamber.components:
        run.set_parameter("Chamber", LEFT_VENTRICLE)
    title = get_component_titles()[component]
    for name, chamber in run.chambers.items():
        has_component, legend_title = (
            component in chamber.components,
            f"{title} (%)" if name == LEFT_VENTRICLE else None,
        )
        if has_component:
            plot_component(chamber, component, chamber.format_node_name(title))
        if chamber.wall and has_component:
            _set_scalar_colouring(
                chamber.wall, format_strain_array_name(component), colours.STRAIN[component], legend_title
            )
        elif chamber.wall:
            chamber.wall.GetDisplayNode().SetScalarVisibility(False)


def show_chamber(run: Run, name: str) -> None:
    """Make the chamber `name` the displayed one of `run`, and switch to another component if it lacks the current."""
    _require_option(name, list(run.chambers))
    run.set_parameter("Chamber", name)
    component, components = run.get_parameter("Component"), run.shown_chamber.components
    show_component(run, component if component in components else components[0])


def set_fiber_colouring(run: Run, array_name: str) -> None:
    """Colour the fibers of `run` by the point data `array_name`, which is `HELIX` or `STRETCH`."""
    _require_option(array_name, (HELIX, STRETCH))
    run.set_parameter("FiberColouring", array_name)
    if run.fibers:
        _set_scalar_colouring(
            run.fibers,
            array_name,
            colours.HELIX if array_name == HELIX else colours.FIBER_STRETCH,
            get_fiber_colouring_titles()[array_name],
        )


def rebuild_colours(run: Run) -> None:
    """Recreate the colour tables and legends of `run`, after its views have been created.

    A view does not draw a legend that was created before it. A saved scene also loses the grey NaN colour, and VTK's
    default, dark red, would be mistaken for high positive strain.
    """
    for model in filter(None, (run.wall, run.fibers)):
        if legend := slicer.modules.colors.logic().GetColorLegendDisplayNode(model):
            slicer.mrmlScene.RemoveNode(legend)
    show_component(run, run.get_parameter("Component"))
    set_fiber_colouring(run, run.get_parameter("FiberColouring"))


def set_visible_run(visible_run: Run | None) -> None:
    """Show the models of `visible_run`, which may be None, and hide those of every other run."""
    for run in Run.find_all():
        for model in filter(None, (*_get_wall_models(run), run.fibers, *_get_contour_models(run))):
            model.SetDisplayVisibility(run == visible_run)


def get_component_titles() -> dict[str, str]:
    """Return the display name of each strain component."""
    return {
        "circumferential": _("Circumferential strain"),
        "radial": _("Radial strain"),
        "longitudinal": _("Longitudinal strain"),
        "fiber": _("Fiber strain"),
    }


def get_fiber_colouring_titles() -> dict[str, str]:
    """Return the legend's title for each point data array that can colour the fibers."""
    return {HELIX: _("Helix angle (°)"), STRETCH: _("Fiber stretch")}


def _get_wall_models(run: Run) -> list[Node]:
    return [chamber.wall for chamber in run.chambers.values()]


def _get_contour_models(run: Run) -> list[Node]:
    return [run.contours, *(view.contours for view in run.long_axis)]


def _add_display_nodes(run: Run, table_name: str, models: list[Node]) -> list[Node]:
    """Add a display node for each of `models`, with one shared colour table."""
    table = run.add_node("vtkMRMLColorTableNode", table_name)
    table.SetAttribute(_MANAGED_TABLE_ATTRIBUTE, "true")
    table.SetTypeToUser()
    table.SetNumberOfColors(COLOUR_COUNT)
    for model in models:
        model.CreateDefaultDisplayNodes()
        model.GetDisplayNode().SetAndObserveColorNodeID(table.GetID())
    return [model.GetDisplayNode() for model in models]


def _add_backdrop(run: Run) -> None:
    """Add a display of the wall's back faces, which occlude only the fibers on the far side. views/ enables it."""
    backdrop = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLModelDisplayNode")
    backdrop.SetFrontfaceCulling(True)
    backdrop.SetBackfaceCulling(False)
    backdrop.SetLighting(False)
    backdrop.SetColor(0.07, 0.07, 0.08)
    backdrop.SetBackfaceColorHSVOffset(0, 0, 0)
    backdrop.SetVisibility3D(False)
    run.wall.AddAndObserveDisplayNodeID(backdrop.GetID())


def _require_option(value: str, options: Sequence[str]) -> None:
    if value not in options:
        message = _("{value!r} is not available. Choose one of {options}.")
        raise InputError(message.format(value=value, options=", ".join(options)))


def _set_scalar_colouring(
    model: Node, array_name: str, scale: colours.ColourScale, legend_title: str | None = None
) -> None:
    display = model.GetDisplayNode()
    table = display.GetColorNode()
    if table and table.GetAttribute(_MANAGED_TABLE_ATTRIBUTE):  # The user may have selected another table.
        _fill_colour_table(table, scale)
    with slicer.util.NodeModify(display):
        display.SetActiveScalar(array_name, 0)  # 0 is point data.
        display.SetScalarRangeFlag(display.UseManualScalarRange)
        display.SetScalarRange(scale.low, scale.high)
        display.SetScalarVisibility(True)
    if legend_title:
        legend = slicer.modules.colors.logic().AddDefaultColorLegendDisplayNode(model)
        legend.SetTitleText(legend_title)
        legend.SetLabelFormat("%.3g")
        legend.SetSize(0.12, 0.5)
        legend.SetPosition(0.95, 0.7)
        for text in (legend.GetTitleTextProperty(), legend.GetLabelTextProperty()):
            text.SetFontFamilyToArial()
        legend.SetNumberOfLabels(round((scale.high - scale.low) / scale.tick_step) + 1)


def _fill_colour_table(table: Node, scale: colours.ColourScale) -> None:
    with slicer.util.NodeModify(table):
        table.SetNumberOfColors(COLOUR_COUNT)
        for index, colour in enumerate(scale.to_rgb(np.linspace(scale.low, scale.high, COLOUR_COUNT)).tolist()):
            table.SetColor(index, str(index), *colour, 1.0)
        table.GetLookupTable().SetNanColor(*scale.to_rgb(np.nan), 1.0)
