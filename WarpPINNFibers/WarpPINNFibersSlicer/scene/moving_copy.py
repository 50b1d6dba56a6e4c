"""Copies of the user's nodes that move with the heart."""

import vtk
from slicer.i18n import tr as _

from WarpPINNFibersLib import InputError

from .nodes import Node
from .run import Run

SUPPORTED_CLASSES = ("vtkMRMLModelNode", "vtkMRMLMarkupsNode", "vtkMRMLSegmentationNode")


def add_moving_copy(run: Run, node: Node, drawn_on_frame: int | None = None) -> Node:
    """Add a copy of a node under a run's motion transform. The original stays static, and so remains a valid input.

    Args:
        run: The run that owns the copy.
        node: A node of one of `SUPPORTED_CLASSES`.
        drawn_on_frame: The frame that `node` was drawn on. None means the reference frame.

    Returns:
        The copy.
    """
    if not (node and any(map(node.IsA, SUPPORTED_CLASSES))):
        message = _("Choose a model, a markup or a segmentation to follow the heart; got {class_name}.")
        raise InputError(message.format(class_name=node and node.GetClassName()))
    frame = run.summary["reference_frame"] if drawn_on_frame is None else drawn_on_frame
    motion = run.motion_to(frame)
    copy = run.add_node(node.GetClassName(), _("{name} moving").format(name=node.GetName()))
    copy.CopyContent(node)
    copy.CreateDefaultDisplayNodes()
    if node.GetDisplayNode():
        copy.GetDisplayNode().CopyContent(node.GetDisplayNode())
        copy.SetDisplayVisibility(True)
    if parent := node.GetParentTransformNode():
        to_world = vtk.vtkGeneralTransform()
        parent.GetTransformToWorld(to_world)
        copy.ApplyTransform(to_world)
    if frame != run.summary["reference_frame"]:
        copy.ApplyTransform(motion.GetTransformFromParent())
    copy.SetAndObserveTransformNodeID(run.motion.GetID())
    return copy
