"""The effects of the application's subject hierarchy plugins on MRML, and the errors that they log."""

import slicer
import vtk
from PySide6 import QtCore


def list_visible_nodes():
    """Return the data nodes that the Data module's tree shows, by the rules of its filter model."""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    items = slicer.util.getSubjectHierarchyItemChildren(hierarchy.GetSceneItemID(), recursive=True)
    attribute = slicer.vtkMRMLSubjectHierarchyConstants.GetSubjectHierarchyExcludeFromTreeAttributeName()
    nodes = filter(None, map(hierarchy.GetItemDataNode, items))
    return [node for node in nodes if not (node.GetHideFromEditors() or node.GetAttribute(attribute))]


def observe_scene(scene):
    scene.AddObserver(scene.NodeAddedEvent, _observe_segmentation)
    scene.AddObserver(scene.NodeAboutToBeRemovedEvent, _remove_item)


@vtk.calldata_type(vtk.VTK_OBJECT)
def _observe_segmentation(scene, _event, node):
    if node.IsA("vtkMRMLSegmentationNode"):
        for event in ("SegmentAdded", "SegmentRemoved", "SegmentModified"):
            node.AddObserver(getattr(slicer.vtkSegmentation, event), _require_item)


def _require_item(node, _event):
    """Log the plugin's error: a node that is hidden from editors has no item, which each segment change requires."""
    if node.GetScene() and not node.GetScene().IsImporting() and node.GetHideFromEditors():
        QtCore.qCritical("Failed to access subject hierarchy item for segmentation node")


@vtk.calldata_type(vtk.VTK_OBJECT)
def _remove_item(scene, _event, node):
    if not scene.IsClosing() and not node.IsA("vtkMRMLSubjectHierarchyNode"):
        hierarchy = scene.GetSubjectHierarchyNode()
        if item := hierarchy.GetItemByDataNode(node):
            hierarchy.RemoveItem(item, False, False)
