"""Files that Slicer's storage nodes write and read."""

import numpy as np
import pytest
import vtk
from support.volume_files import assert_same_cine, assert_same_study
from vtk.util.numpy_support import numpy_to_vtk

from WarpPINNFibersLib.io.cine import read_cine
from WarpPINNFibersLib.io.sequence_file import write_cine

slicer = pytest.importorskip("slicer")


def build_ijk_to_ras_matrix(grid):
    matrix = vtk.vtkMatrix4x4()
    affine = np.vstack([np.column_stack([grid.axes, grid.origin]) * [[-1], [-1], [1]], [0, 0, 0, 1]])
    matrix.DeepCopy(affine.ravel())
    return matrix


def fill_image(image, values):
    image.SetDimensions(values.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(values.ravel(), deep=True))
    return image


def write_node(node, storage, path):
    storage.SetFileName(str(path))
    assert storage.WriteData(node)
    return path


@pytest.mark.parametrize(("unit", "step"), [("ms", 90), ("s", 0.09), ("", 1)])
def test_load_study_accepts_slicer_volume_sequence(load_study, expected_study, cine, tmp_path, unit, step):
    sequence = slicer.vtkMRMLSequenceNode()
    sequence.SetIndexName("time" if unit else "")
    sequence.SetIndexUnit(unit)
    for t, frame in enumerate(cine.frames):
        volume = slicer.vtkMRMLScalarVolumeNode()
        volume.SetIJKToRASMatrix(build_ijk_to_ras_matrix(cine.grid))
        volume.SetAndObserveImageData(fill_image(vtk.vtkImageData(), frame))
        sequence.SetDataNodeAtValue(volume, f"{t * step:g}")
    path = write_node(sequence, slicer.vtkMRMLVolumeSequenceStorageNode(), tmp_path / "a.seq.nrrd")
    assert_same_study(load_study(cine=path), expected_study, has_times=bool(unit))


def test_write_cine_output_is_readable_by_slicer(expected_study, tmp_path):
    write_cine(expected_study.stack, tmp_path / "a.seq.nrrd")
    sequence, storage = slicer.vtkMRMLSequenceNode(), slicer.vtkMRMLVolumeSequenceStorageNode()
    storage.SetFileName(str(tmp_path / "a.seq.nrrd"))
    assert storage.ReadData(sequence)
    assert_same_cine(read_cine([write_node(sequence, storage, tmp_path / "b.seq.nrrd")]), expected_study.stack)


@pytest.mark.parametrize("is_overlapping", [False, True])
def test_load_study_accepts_slicer_segmentation(load_study, expected_study, cine, labels, tmp_path, is_overlapping):
    node = slicer.vtkMRMLSegmentationNode()
    wall = labels.myocardium | (labels.cavity & is_overlapping)
    for name, mask in {"Blut": labels.cavity, "rechts": labels.right_ventricle, "Wand ä": wall}.items():
        image = fill_image(slicer.vtkOrientedImageData(), mask.astype("uint8"))
        image.SetImageToWorldMatrix(build_ijk_to_ras_matrix(cine.grid))
        node.AddSegmentFromBinaryLabelmapRepresentation(image, name)
    node.GetSegmentation().CollapseBinaryLabelmaps(False)
    storage = slicer.vtkMRMLSegmentationStorageNode()
    storage.SetCropToMinimumExtent(True)
    study = load_study(segmentation=write_node(node, storage, tmp_path / "a.seg.nrrd"))
    assert_same_study(study, expected_study)
    assert study.reference.label_keys == {"myocardium": "Wand ä", "cavity": "Blut", "right_ventricle": "rechts"}
