"""Nodes give the library the same study as their source files, and are not modified."""

from dataclasses import replace

import numpy as np
import pytest
import slicer
import vtk
from support.slicer_app.scene import (
    LPS_TO_RAS,
    add_heart,
    add_multivolume,
    add_points,
    get_node_ids,
    save_and_reopen_scene,
)
from support.studies import load_study, modify_study
from WarpPINNFibersSlicer.scene.cine import add_cine, read_cine_node
from WarpPINNFibersSlicer.scene.coordinates import build_grid_transform
from WarpPINNFibersSlicer.scene.corrections import Correction
from WarpPINNFibersSlicer.scene.inputs import NodeInputs, write_inputs
from WarpPINNFibersSlicer.scene.playback import add_sequence, get_or_create_browser, get_proxy
from WarpPINNFibersSlicer.scene.segmentation import add_labels, paint_segment
from WarpPINNFibersSlicer.worker import tasks

from WarpPINNFibersLib import InputError, Settings
from WarpPINNFibersLib.core import diagnostic_codes as codes
from WarpPINNFibersLib.core.progress import ignore_progress
from WarpPINNFibersLib.io.sequence_file import write_cine
from WarpPINNFibersLib.results.vector_image import VectorImage

NO_SEGMENTER = Settings(segmenter="none")


@pytest.fixture
def nodes(heart):
    return add_heart(heart.study)


@pytest.fixture
def read_nodes(tmp_path):
    return lambda nodes: load_study(write_inputs(nodes, tmp_path), NO_SEGMENTER)


@pytest.fixture(scope="module")
def expected(heart_files):
    return load_study(replace(heart_files, reference_frame=None), NO_SEGMENTER)


def assert_same_study(study, expected):
    assert study.reference_frame == expected.reference_frame == 2
    for cine, expected_cine in zip((study.stack, *study.long_axis), (expected.stack, *expected.long_axis), strict=True):
        np.testing.assert_array_equal(cine.frames, expected_cine.frames)
        np.testing.assert_allclose(cine.grid.origin, expected_cine.grid.origin, atol=1e-3)
        np.testing.assert_allclose(cine.grid.axes, expected_cine.grid.axes, atol=1e-5)
        np.testing.assert_allclose(cine.times_ms, expected_cine.times_ms, atol=1e-2)
    for part, mask in expected.labels.masks.items():
        np.testing.assert_array_equal(getattr(study.labels, part), mask)


def add_transform(transform):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    node.SetAndObserveTransformToParent(transform)
    return node


def test_sequence_proxy_and_multivolume_give_same_study(heart, nodes, read_nodes, expected):
    get_or_create_browser(nodes.cine).SetSelectedItemNumber(5)
    for cine in (nodes.cine, get_proxy(nodes.cine), add_multivolume(heart.study.stack)):
        assert_same_study(read_nodes(replace(nodes, cine=cine)), expected)


def test_nodes_loaded_by_slicer_give_same_study(heart, heart_files, nodes, read_nodes, expected, tmp_path):
    write_cine(heart.study.stack, tmp_path / "own.seq.nrrd")
    cine = slicer.modules.sequences.logic().AddSequence(str(tmp_path / "own.seq.nrrd"))
    segmentation = slicer.util.loadSegmentation(heart_files.segmentation)
    assert_same_study(read_nodes(replace(nodes, cine=cine, segmentation=segmentation)), expected)


def test_cine_metadata_persists_in_saved_scene(heart, read_nodes, expected):
    """Slicer flips a left-handed stack on loading, and `patient_oriented=False` must be preserved."""
    box = (slice(None, None, -1), slice(None), slice(None))
    cine = heart.study.stack
    add_heart(heart.study)
    add_cine(
        replace(
            cine,
            frames=cine.frames[:, *box],
            grid=cine.grid.crop_to_box(box),
            patient_oriented=False,
            warnings=(codes.STORED_WARNING.create(text="A warning."),),
        ),
        "Left",
    )
    save_and_reopen_scene()
    study = read_nodes(NodeInputs(slicer.util.getNode("Left"), slicer.util.getNode("*labels")))
    assert_same_study(study, modify_study(expected, long_axis=()))
    assert (study.stack.patient_oriented, study.stack.slice_thickness_mm) == (False, cine.slice_thickness_mm)
    assert "A warning." in study.warnings


def test_reading_warning_keeps_code_and_values_in_saved_scene(heart, nodes, read_nodes):
    warning = codes.SLICE_HEART_RATES_DIFFER.create(series="series 5", slice_count=2)
    add_cine(replace(heart.study.stack, warnings=(warning,)), "Irregular")
    save_and_reopen_scene()
    cine = slicer.util.getNode("Irregular")
    assert read_cine_node(cine).warnings == (warning,)
    assert warning in read_nodes(NodeInputs(cine, slicer.util.getNode("*labels"))).diagnostics


def test_frame_indices_are_not_read_as_seconds(heart, nodes, read_nodes):
    cine = add_cine(replace(heart.study.stack, times_ms=None), "Untimed")
    cine.SetIndexName("time")
    cine.SetIndexUnit("s")
    assert read_nodes(replace(nodes, cine=cine)).stack.times_ms is None


def test_linear_transform_is_applied_and_warp_is_rejected(nodes, read_nodes, expected):
    shift = vtk.vtkTransform()
    shift.Translate(10, 20, 30)
    transform = add_transform(shift)
    for node in (get_proxy(nodes.cine), nodes.segmentation):
        node.SetAndObserveTransformNodeID(transform.GetID())
    shifted_grid = replace(expected.stack.grid, origin=expected.stack.grid.origin + LPS_TO_RAS * [10, 20, 30])
    study = read_nodes(replace(nodes, long_axis=()))
    assert_same_study(study, modify_study(expected, stack=replace(expected.stack, grid=shifted_grid), long_axis=()))
    warp = add_transform(build_grid_transform(VectorImage(shifted_grid, np.ones((*shifted_grid.shape, 3)))))
    nodes.segmentation.SetAndObserveTransformNodeID(warp.GetID())
    with pytest.raises(InputError, match="warping transform"):
        read_nodes(nodes)


def test_surfaces_are_rasterised_without_modifying_node(nodes, read_nodes, expected):
    segments = nodes.segmentation.GetSegmentation()
    segments.SetConversionParameter("Smoothing factor", "0")
    segments.CreateRepresentation("Closed surface")
    segments.SetSourceRepresentationName("Closed surface")
    segments.RemoveRepresentation("Binary labelmap")
    input_objects = (nodes.segmentation, segments, nodes.cine, get_proxy(nodes.cine))
    initial_state = [node.GetMTime() for node in input_objects], get_node_ids()
    actual_mask, expected_mask = read_nodes(nodes).labels.myocardium, expected.labels.myocardium
    assert actual_mask.sum() == pytest.approx(expected_mask.sum(), rel=0.1)
    assert ([node.GetMTime() for node in input_objects], get_node_ids()) == initial_state
    assert not segments.ContainsRepresentation("Binary labelmap")


def test_selected_segments_override_detection_with_duplicate_names(nodes, read_nodes, expected):
    segments = nodes.segmentation.GetSegmentation()
    wall, cavity, _ = segments.GetSegmentIDs()
    for segment_id in segments.GetSegmentIDs():
        segments.GetSegment(segment_id).SetName("Cœur")
    study = read_nodes(replace(nodes, segments={"myocardium": wall, "cavity": cavity, "right_ventricle": None}))
    assert study.reference.label_keys == {"myocardium": "Cœur", "cavity": "Cœur (2)"}
    assert study.labels.right_ventricle is None
    np.testing.assert_allclose(
        *(result.stack.grid.compute_voxel_centres(result.labels.myocardium) for result in (study, expected)), atol=1e-3
    )


def test_points_and_corrections_are_written_without_patient_name(heart, nodes, read_nodes, tmp_path):
    grid = heart.study.stack.grid
    start = grid.compute_voxel_centres(heart.study.labels.myocardium)[[400]]
    end = start + heart.motion.displacement_as_acquired(start)[5]
    corrections = [
        Correction(5, add_points(np.vstack([start, end]) * LPS_TO_RAS, "vtkMRMLMarkupsLineNode")),
        Correction(4, add_labels(heart.labels_at(4), grid, "Doe^Jane guide")),
    ]
    insertion = add_points(heart.anterior_insertion * LPS_TO_RAS)
    study = read_nodes(replace(nodes, insertion_point=insertion, corrections=corrections))
    np.testing.assert_allclose(study.options.insertion_point_lps, heart.anterior_insertion)
    np.testing.assert_allclose(study.guide_landmarks.reference_lps, start)
    np.testing.assert_allclose(study.guide_landmarks.target_lps, end)
    assert study.guide_landmarks.frames.tolist() == [5]
    assert study.guides[4].labels.cavity.sum() == heart.labels_at(4).cavity.sum()
    assert not any("Doe" in path.name or b"Doe^Jane" in path.read_bytes() for path in tmp_path.iterdir())


def test_invalid_nodes_are_rejected_by_name(heart, nodes, read_nodes):
    add_node = slicer.mrmlScene.AddNewNodeByClass
    misaligned_cine = add_cine(heart.study.stack, "Scattered")
    misaligned_cine.GetNthDataNode(3).SetOrigin(0, 0, 0)
    incomplete_pair = Correction(3, add_points([0, 0, 0], "vtkMRMLMarkupsLineNode"))
    for changes, message_pattern in (
        ({"cine": add_node("vtkMRMLScalarVolumeNode", "Scout")}, "Scout is not a cine"),
        ({"cine": misaligned_cine}, "frames of Scattered differ"),
        (
            {"segmentation": add_node("vtkMRMLLabelMapVolumeNode", "Map")},
            "vtkMRMLLabelMapVolumeNode, not a segmentation node",
        ),
        ({"segmentation": add_node("vtkMRMLSegmentationNode", "New")}, "New has no segments"),
        ({"insertion_point": add_points(np.eye(3))}, "has 3 points"),
        ({"corrections": [incomplete_pair]}, "Place both points"),
        ({"corrections": [Correction(3, nodes.segmentation)] * 2}, "two corrected segmentations"),
        ({"reference_frame": 8}, "reference frame"),
    ):
        with pytest.raises(InputError, match=message_pattern):
            read_nodes(replace(nodes, **changes))


def test_segmentation_sequence_must_show_reference_frame(nodes, read_nodes):
    labels, browser = add_sequence("Labels", index_source=nodes.cine), get_or_create_browser(nodes.cine)
    labels.SetDataNodeAtValue(nodes.segmentation, "2")
    browser.AddSynchronizedSequenceNode(labels)
    nodes = replace(nodes, segmentation=browser.GetProxyNode(labels), reference_frame=2)
    with pytest.raises(InputError, match="Go to the reference frame, 2"):
        read_nodes(nodes)
    browser.SetSelectedItemNumber(2)
    assert read_nodes(nodes).reference_frame == 2


def test_study_cache_is_invalidated_by_changed_inputs(heart, nodes, tmp_path_factory):
    def get_labels(nodes):
        return tasks.segment_cine(
            write_inputs(nodes, tmp_path_factory.mktemp("job")), NO_SEGMENTER, ignore_progress
        ).labels

    first = get_labels(nodes)
    assert get_labels(nodes) is first
    assert get_labels(replace(nodes, heart_rate_bpm=60)) is not first
    first, wall = get_labels(nodes), heart.study.labels.myocardium
    dilated_mask = np.roll(wall, 1, 1) & ~heart.study.labels.cavity
    paint_segment(
        nodes.segmentation,
        nodes.segmentation.GetSegmentation().GetNthSegmentID(0),
        dilated_mask,
        heart.study.stack.grid,
    )
    assert get_labels(nodes).myocardium.sum() > first.myocardium.sum()
