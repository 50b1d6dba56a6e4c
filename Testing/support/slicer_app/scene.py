"""Scene helpers for tests."""

import tempfile
from pathlib import Path

import numpy as np
import slicer

LPS_TO_RAS = np.array([-1, -1, 1])


def save_and_reopen_scene():
    with tempfile.TemporaryDirectory() as directory:
        bundle = str(Path(directory) / "scene.mrb")
        assert slicer.mrmlScene.WriteToMRB(bundle)
        open_scene(bundle)


def open_scene(bundle):
    slicer.mrmlScene.Clear()
    slicer.app.processEvents()
    assert slicer.mrmlScene.ReadFromMRB(str(bundle), False)
    slicer.app.processEvents()


def get_node_ids():
    scene = slicer.mrmlScene
    scene.GetSubjectHierarchyNode()  # It is created on first use.
    return {scene.GetNthNode(index).GetID() for index in range(scene.GetNumberOfNodes())}


def list_temporary_files():
    return list(Path(slicer.app.temporaryPath).iterdir())


def add_points(points_ras, class_name="vtkMRMLMarkupsFiducialNode"):
    node = slicer.mrmlScene.AddNewNodeByClass(class_name, "Points")
    slicer.util.updateMarkupsControlPointsFromArray(node, np.reshape(points_ras, (-1, 3)))
    return node


def read_column(table_node, name):
    values = table_node.GetTable().GetColumnByName(name)
    return [values.GetValue(row) for row in range(values.GetNumberOfValues())]


def add_heart(study):
    """Add the cine, views and labels of `study` as nodes, and return them as `NodeInputs`."""
    from WarpPINNFibersSlicer.scene.cine import add_cine
    from WarpPINNFibersSlicer.scene.inputs import NodeInputs
    from WarpPINNFibersSlicer.scene.segmentation import add_labels

    views = tuple(add_cine(view, "View") for view in study.long_axis)
    segmentation = add_labels(study.labels, study.stack.grid, "Doe^Jane labels")
    return NodeInputs(add_cine(study.stack, "Doe^Jane cine"), segmentation, long_axis=views)


class MultiVolume(slicer.vtkMRMLVectorVolumeNode):
    """A stub of the node that slicer-core lacks: a volume with one component per frame."""

    def GetClassName(self):
        return "vtkMRMLMultiVolumeNode"


def add_multivolume(cine):
    from WarpPINNFibersSlicer.scene.coordinates import fill_volume

    node = slicer.mrmlScene.AddNode(MultiVolume())
    fill_volume(node, cine.grid, np.moveaxis(cine.frames, 0, -1))
    node.SetAttribute("MultiVolume.FrameLabels", ",".join(map(str, cine.times_ms)))
    node.SetAttribute("MultiVolume.FrameIdentifyingDICOMTagUnits", "ms")
    return node
