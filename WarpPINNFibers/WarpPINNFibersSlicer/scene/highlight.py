"""Highlighting one AHA segment of the left ventricle, in the curves and on the wall."""

import slicer
from slicer.i18n import tr as _

from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.anatomy.heart import LEFT_VENTRICLE
from WarpPINNFibersLib.anatomy.left_ventricle.aha import AHA_16

from .chart import HIGHLIGHT_COLOUR, parse_hex_colour, plot_segment
from .display import show_chamber
from .nodes import Node
from .run import Run

OTHER_CHAMBER_OPACITY = 0.25
"""Applied during a highlight, because an opaque right ventricle would occlude the septum."""


def highlight_segment(run: Run, number: int | None) -> None:
    """Highlight the AHA segment `number`, 1 to 16, in `run`. None clears the highlight."""
    if number not in (None, *AHA_16.numbers):
        raise InputError(_("There is no AHA segment {number}. Choose one from 1 to 16.").format(number=number))
    region = AHA_16.segments[number - 1] if number else None
    run.set_parameter("Segment", number)
    left_ventricle, *other_chambers = run.chambers.values()
    plot_segment(left_ventricle, region)
    if run.wall and (number or run.get_node("Highlight")):
        wireframe = run.get_node("Highlight") or _add_wireframe(run)
        wireframe.SetThresholdRange((number or 0) - 0.5, (number or 0) + 0.5)
        wireframe.SetVisibility3D(bool(number))
    for wall in filter(None, (chamber.wall for chamber in other_chambers)):
        wall.GetDisplayNode().SetOpacity(OTHER_CHAMBER_OPACITY if number else 1)
    show_chamber(run, LEFT_VENTRICLE if number else run.shown_chamber.name)


def _add_wireframe(run: Run) -> Node:
    """Add a display node to the wall that draws one segment's triangle edges over the strain colours."""
    table = run.add_node("vtkMRMLColorTableNode", _("Highlight color"))
    table.SetTypeToUser()
    table.SetNumberOfColors(1)
    table.SetColor(0, "highlight", *parse_hex_colour(HIGHLIGHT_COLOUR), 1.0)
    wireframe = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLModelDisplayNode")
    run.wall.AddAndObserveDisplayNodeID(wireframe.GetID())
    wireframe.SetAndObserveColorNodeID(table.GetID())
    wireframe.SetActiveScalar("aha_segment", 0)
    wireframe.SetScalarVisibility(True)  # Thresholding requires it.
    wireframe.SetThresholdEnabled(True)
    wireframe.SetRepresentation(wireframe.WireframeRepresentation)
    wireframe.SetLighting(False)
    wireframe.SetLineWidth(2)
    wireframe.SetViewNodeIDs(run.wall.GetDisplayNode().GetViewNodeIDs())
    run.set_reference("Highlight", wireframe)
    return wireframe
