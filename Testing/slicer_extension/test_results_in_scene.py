"""A result in Slicer's MRML, compared with the library's values."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import slicer
from support.known_motions import build_true_case
from support.slicer_app import rendering
from support.slicer_app.scene import (
    LPS_TO_RAS,
    add_heart,
    add_multivolume,
    add_points,
    get_node_ids,
    open_scene,
    read_column,
    save_and_reopen_scene,
)
from support.slicer_app.subject_hierarchy import list_visible_nodes
from WarpPINNFibersSlicer.scene.cine import add_cine
from WarpPINNFibersSlicer.scene.playback import get_or_create_browser
from WarpPINNFibersSlicer.scene.run import Run
from WarpPINNFibersSlicer.scene.segmentation import sample_segment
from WarpPINNFibersSlicer.views import layouts

from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.measure.values import COMPONENTS

SYSTOLE_FRAME = 4


@pytest.fixture
def inputs(case):
    return add_heart(case.study)


@pytest.fixture
def run(logic, result, inputs):
    return logic.load(result.folder, inputs.cine)


@pytest.fixture(scope="module")
def bundle(case, result, tmp_path_factory):
    from WarpPINNFibers import WarpPINNFibersLogic

    path = tmp_path_factory.mktemp("scene") / "scene.mrb"
    WarpPINNFibersLogic().load(result.folder, add_cine(case.study.stack, "Cine"))
    assert slicer.mrmlScene.WriteToMRB(str(path))
    slicer.mrmlScene.Clear()
    return path


@pytest.fixture
def reopened_run(bundle):
    open_scene(bundle)
    (run,) = Run.find_all()
    return run


@pytest.fixture(params=["run", "reopened_run"])
def any_run(request, bundle):
    return request.getfixturevalue(request.param)


@pytest.fixture
def wall_points(case):
    return case.study.stack.grid.compute_voxel_centres(case.study.labels.myocardium)[::40]


def get_world_points(markups):
    return slicer.util.arrayFromMarkupsControlPoints(markups, world=True)


def flip_slice_order(cine):
    box = (slice(None, None, -1), slice(None), slice(None))
    return replace(cine, frames=cine.frames[:, *box], grid=cine.grid.crop_to_box(box))


def assert_points_follow(run, result, points):
    markups = add_points(points * LPS_TO_RAS)
    markups.SetAndObserveTransformNodeID(run.motion.GetID())
    assert np.linalg.norm(result.track(points, SYSTOLE_FRAME) - points, axis=1).mean() > 5
    for frame in (SYSTOLE_FRAME, 0, 9):
        get_or_create_browser(run.cine).SetSelectedItemNumber(frame)
        np.testing.assert_allclose(get_world_points(markups) * LPS_TO_RAS, result.track(points, frame), atol=1e-3)


def test_motion_transform_matches_library_tracking(any_run, result, wall_points):
    assert_points_follow(any_run, result, wall_points)


def test_motion_transform_matches_with_left_handed_cine(logic, case, result, wall_points):
    assert_points_follow(
        logic.load(result.folder, add_cine(flip_slice_order(case.study.stack), "Cine")), result, wall_points
    )
    save_and_reopen_scene()
    assert_points_follow(Run.find_all()[0], result, wall_points)


def test_wall_and_fiber_models_match_result(reopened_run, result):
    run = reopened_run
    run.browser.SetSelectedItemNumber(SYSTOLE_FRAME)
    for model, shape in ((run.wall, result.wall), (run.fibers, result.fiber_lines)):
        np.testing.assert_allclose(
            slicer.util.arrayFromModelPoints(model) * LPS_TO_RAS, shape.points[SYSTOLE_FRAME], atol=1e-3
        )
    for index, component in enumerate(COMPONENTS):
        values = slicer.util.arrayFromModelPointData(run.wall, f"{component}_strain")
        np.testing.assert_allclose(values, result.wall.strain[SYSTOLE_FRAME, :, index], atol=1e-4)
    stretch = slicer.util.arrayFromModelPointData(run.fibers, "stretch")
    np.testing.assert_allclose(stretch, result.fiber_lines.stretch[SYSTOLE_FRAME], atol=1e-5)
    assert run.fibers.GetPolyData().GetNumberOfLines() == len(result.fiber_lines.lines)


def test_fiber_volume_is_in_ras(any_run, result):
    field, volume = result.fiber_field(), any_run.fiber_field
    np.testing.assert_allclose(slicer.util.arrayFromVolume(volume) * LPS_TO_RAS, field.vectors, atol=1e-6)
    np.testing.assert_allclose(np.array(volume.GetOrigin()) * LPS_TO_RAS, field.grid.origin, atol=1e-4)


def test_contours_include_breath_hold_offsets(run, case):
    """Each slice was shifted by its own breath-hold, and so must its contours be."""
    grid, cavity = case.study.stack.grid, case.heart.labels_at(SYSTOLE_FRAME).cavity
    run.browser.SetSelectedItemNumber(SYSTOLE_FRAME)
    points = slicer.util.arrayFromModelPoints(run.contours).reshape(-1, 2, 3).mean(1) * LPS_TO_RAS
    endocardium = points[slicer.util.arrayFromModelPointData(run.contours, "layer")[::2] == 0]
    slices = np.rint(grid.to_index(endocardium)[:, 2])
    for k in np.flatnonzero(cavity.any((1, 2)))[2:-2]:
        on_slice = np.arange(grid.shape[0])[:, None, None] == k
        assert (
            np.linalg.norm(endocardium[slices == k].mean(0) - grid.compute_voxel_centres(cavity & on_slice).mean(0))
            < 1.5
        )


def test_tables_contain_every_measurement_after_saving(reopened_run, result):
    run, measurements = reopened_run, result.measurements
    labels, units, numbers = (read_column(run.key_values, name) for name in ("Measurement", "Unit", "Value"))
    table_values = dict(zip(zip(labels, units, strict=True), numbers, strict=True))
    for value in measurements.key_values.values():
        expected = np.nan if value.value is None else value.value
        assert table_values[value.label, value.unit] == pytest.approx(expected, abs=10**-value.decimals, nan_ok=True)
    assert run.regional_values.GetNumberOfRows() == len(measurements.regional) * len(measurements.regions.by_key)
    curve = measurements.strain_curve("radial", "aha9", "endo").values
    np.testing.assert_allclose(read_column(run.strain_curves, "radial aha9 endo"), curve, atol=1e-3)
    np.testing.assert_allclose(read_column(run.strain_curves, "time_ms"), measurements.times_ms, atol=1e-3)
    volume = measurements.curves["cavity_volume"]
    np.testing.assert_allclose(
        read_column(run.other_curves, f"{volume.label} ({volume.unit})"), volume.values, atol=1e-2
    )


def test_missing_values_remain_nan_and_grey_after_saving(logic, case, tmp_path):
    ventricle = replace(case.ventricle, unobservable_reasons={"longitudinal": "Too few slices."})
    anatomy = replace(case.anatomy, chambers=case.anatomy.chambers | {ventricle.name: ventricle})
    incomplete_result = replace(case, anatomy=anatomy).save_result(tmp_path / "flat")
    logic.show(run := logic.load(incomplete_result.folder))
    logic.show_component(run, "longitudinal")
    save_and_reopen_scene()
    (run,) = Run.find_all()
    row = read_column(run.key_values, "Measurement").index(
        incomplete_result.measurements.key_values["peak_longitudinal_strain"].label
    )
    assert read_column(run.shown_chamber.overview, "Value")[row] == "Not measured"
    assert np.isnan(read_column(run.key_values, "Value")[row])
    assert (
        read_column(run.key_values, "Note")[row]
        == incomplete_result.measurements.key_values["peak_longitudinal_strain"].missing
    )
    assert np.isnan(read_column(run.strain_curves, "longitudinal global wall")).all()
    with rendering.open_3d_view(layouts.WALL_VIEW, (100, 100)) as render:
        centre_pixels = render()[45:65, 42:58].astype(int)
    assert np.ptp(centre_pixels, axis=-1).max() <= 2
    assert centre_pixels.mean() > 100


def test_deleting_hierarchy_folder_removes_run_nodes(logic, result, inputs):
    initial_node_ids = get_node_ids()
    first, second = (logic.load(result.folder, inputs.cine) for _ in range(2))
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    assert first.name != second.name
    assert (first.wall.GetDisplayVisibility(), second.wall.GetDisplayVisibility()) == (False, True)
    second.remove()
    hierarchy.RemoveItem(first.folder_item_id)  # As Delete does in the Data module.
    assert all("DisplayNode" in node_id for node_id in get_node_ids() - initial_node_ids)
    names = map(hierarchy.GetItemName, slicer.util.getSubjectHierarchyItemChildren(hierarchy.GetSceneItemID()))
    assert [name for name in names if "Doe" not in name] == []


def test_archive_is_hidden_in_the_data_module_but_saved(any_run):
    """The Save dialog omits nodes that are hidden from editors."""
    assert (any_run.wall in list_visible_nodes(), any_run.archive in list_visible_nodes()) == (True, False)
    assert not any_run.archive.GetHideFromEditors()


def test_export_reproduces_files_after_saving(logic, reopened_run, result, tmp_path):
    exported = logic.export(reopened_run, tmp_path / "résultat 1")
    assert exported.summary | {"files": None} == result.summary | {"files": None}
    assert exported.summary["files"].keys() == result.summary["files"].keys()
    for frame in range(result.frame_count):  # A header's last digits may differ.
        np.testing.assert_array_equal(exported.displacement(frame).vectors, result.displacement(frame).vectors)
        np.testing.assert_allclose(exported.displacement(frame).grid.corners, result.displacement(frame).grid.corners)
    for name in (name for name in result.summary["files"] if not name.startswith("displacement/")):
        assert (exported.folder / name).read_bytes() == (result.folder / name).read_bytes(), name


def test_export_rejects_modified_run_and_unrelated_directory(logic, run, tmp_path):
    (tmp_path / "thesis.txt").write_text("Mine")
    with pytest.raises(InputError, match="other files"):
        logic.export(run, tmp_path)
    run.motion_frames.SetDataNodeAtValue(run.motion_to(1), "2")
    with pytest.raises(InputError, match="changed"):
        logic.export(run, tmp_path / "out")
    slicer.mrmlScene.RemoveNode(run.motion_frames)
    with pytest.raises(InputError, match="deleted"):
        logic.export(run, tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


def test_load_rejects_other_cine_and_plays_without_one(logic, case, result):
    cine = case.study.stack
    shifted = replace(cine, grid=replace(cine.grid, origin=cine.grid.origin + 1.1))
    other_patient_cine = replace(
        cine, frames=build_true_case("akinetic", pixel_mm=2.5, breath_hold_mm=3.0).study.stack.frames
    )
    for other in (shifted, replace(cine, frames=cine.frames[:8], times_ms=None), other_patient_cine):
        with pytest.raises(InputError, match="not computed on"):
            logic.load(result.folder, add_cine(other, "Other"))
    initial_node_ids = get_node_ids()
    run = logic.load(result.folder)
    run.browser.SetSelectedItemNumber(SYSTOLE_FRAME)
    np.testing.assert_allclose(
        slicer.util.arrayFromModelPoints(run.wall) * LPS_TO_RAS, result.wall.points[SYSTOLE_FRAME], atol=1e-3
    )
    run.remove()
    assert get_node_ids() == initial_node_ids


def test_load_copies_multivolume_to_sequence(logic, case, result):
    run = logic.load(result.folder, add_multivolume(case.study.stack))
    run.browser.SetSelectedItemNumber(SYSTOLE_FRAME)
    displayed_frame = slicer.util.arrayFromVolume(run.browser.GetProxyNode(run.cine))
    np.testing.assert_array_equal(displayed_frame, case.study.stack.frames[SYSTOLE_FRAME])


def test_load_of_damaged_result_adds_no_nodes(logic, result, inputs, tmp_path):
    directory = shutil.copytree(result.folder, tmp_path / "copy")
    (directory / "fibers.nrrd").write_bytes(b"NRRD")
    initial_node_ids = get_node_ids()
    with pytest.raises(InputError, match="damaged"):
        logic.load(directory, inputs.cine)
    assert get_node_ids() == initial_node_ids


def test_follow_tracks_markup_from_its_frame(logic, run, result, wall_points):
    markups = add_points(result.track(wall_points, SYSTOLE_FRAME) * LPS_TO_RAS)
    moving_copy = logic.follow(run, markups, drawn_on_frame=SYSTOLE_FRAME)
    run.browser.SetSelectedItemNumber(7)
    np.testing.assert_allclose(get_world_points(moving_copy) * LPS_TO_RAS, result.track(wall_points, 7), atol=0.05)
    np.testing.assert_allclose(get_world_points(markups) * LPS_TO_RAS, result.track(wall_points, SYSTOLE_FRAME))


def test_follow_tracks_segmentation_and_model(logic, run, case, inputs):
    cavity_id = inputs.segmentation.GetSegmentation().GetSegmentIdBySegmentName("LV cavity")
    moving_copy = logic.follow(run, inputs.segmentation)
    run.browser.SetSelectedItemNumber(SYSTOLE_FRAME)
    grid, inverse_transform = case.study.stack.grid, moving_copy.GetParentTransformNode().GetTransformFromParent()
    reference_points = (
        np.array(
            [inverse_transform.TransformPoint(point) for point in (grid.compute_voxel_centres() * LPS_TO_RAS).tolist()]
        )
        * LPS_TO_RAS
    )
    tracked_mask = sample_segment(moving_copy, cavity_id, reference_points).reshape(grid.shape)
    expected_mask = case.heart.labels_at(SYSTOLE_FRAME).cavity
    assert 2 * (tracked_mask & expected_mask).sum() / (tracked_mask.sum() + expected_mask.sum()) > 0.85
    assert inputs.segmentation.GetParentTransformNode() is None
    assert logic.follow(run, run.fibers).GetParentTransformNode() is run.motion
    with pytest.raises(InputError, match="Choose a model"):
        logic.follow(run, inputs.cine)


def test_load_adds_result_labels(run, case):
    segments, grid = run.segmentation.GetSegmentation(), case.study.stack.grid
    wall = sample_segment(
        run.segmentation, segments.GetSegmentIdBySegmentName("LV myocardium"), grid.compute_voxel_centres()
    )
    np.testing.assert_array_equal(wall, case.study.labels.myocardium.ravel())


def test_load_accepts_cine_with_additional_beat(logic, case, result):
    cine = add_cine(
        replace(case.study.stack, frames=np.tile(case.study.stack.frames, (2, 1, 1, 1)), times_ms=None), "Two"
    )
    assert logic.load(result.folder, cine).cine is cine
