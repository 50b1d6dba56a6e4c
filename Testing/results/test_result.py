"""Point tracking, contours, shapes and validation of a loaded result."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree
from support.known_motions import build_affine_case, build_true_case

from WarpPINNFibersLib import InputError, load_result
from WarpPINNFibersLib.core.geometry import normalise_vectors
from WarpPINNFibersLib.measure.values import COMPONENTS
from WarpPINNFibersLib.results.contours import cut_wall
from WarpPINNFibersLib.results.files import is_intact_result


@pytest.fixture
def copied_directory(result, tmp_path):
    return shutil.copytree(result.folder, tmp_path / "copy")


def compute_enclosed_area(polyline):
    return np.linalg.norm(np.cross(polyline[:-1] - polyline[0], polyline[1:] - polyline[0]).sum(0)) / 2


def test_track_maps_points_between_any_frames(result, shifted_case):
    reference_points = result.as_acquired(shifted_case.ventricle.wall.points[::7])
    expected_points = reference_points + shifted_case.motion.displacement_as_acquired(reference_points)
    errors = np.linalg.norm(result.track(expected_points[2], from_frame=2) - expected_points, axis=-1)
    assert errors[2].max() < 1e-3
    assert errors.mean() < 0.05
    assert errors.max() < 0.5


def test_track_preserves_input_shape(result):
    centre = result.geometry.centre
    assert result.track(centre.tolist()).shape == (5, 3)
    assert result.track(np.tile(centre, (4, 2, 1)), np.int64(3)).shape == (4, 2, 3)
    assert np.array_equal(result.track([centre], [4, 1]), result.track([centre])[[4, 1]])
    assert result.track(np.zeros((0, 3)), 1, from_frame=2).shape == (0, 3)


@pytest.mark.parametrize("from_frame", [0, 2])
def test_track_returns_nan_outside_fields(result, from_frame):
    centre = result.geometry.centre
    tracked_points = result.track([centre, centre + 300, [np.nan, 0, 0]], 1, from_frame=from_frame)
    assert np.isfinite(tracked_points).all(1).tolist() == [True, False, False]


@pytest.mark.parametrize("arguments", [{"to_frame": 5}, {"to_frame": -1}, {"to_frame": 1.5}, {"from_frame": 9}])
def test_track_rejects_invalid_frame(result, arguments):
    with pytest.raises(InputError, match="frames 0 to 4"):
        result.track([0, 0, 0], **arguments)


def test_track_requires_three_coordinates(result):
    with pytest.raises(InputError, match="3 coordinates"):
        result.track(np.zeros((3, 2)))


@pytest.mark.parametrize("frame", [0, 2])
def test_contours_enclose_true_labels_as_acquired(result, shifted_case, frame):
    grid, labels = shifted_case.study.stack.grid, shifted_case.heart.labels_at(frame)
    for k in np.flatnonzero(labels.cavity.any((1, 2)))[2:-1]:
        contours = result.contours(frame, k)
        for (line,), mask in (
            (contours.endocardium, labels.cavity),
            (contours.epicardium, labels.cavity | labels.myocardium),
        ):
            pixels = grid.compute_voxel_centres(mask & (np.arange(len(mask)) == k)[:, None, None])
            assert np.array_equal(line[0], line[-1])
            assert grid.to_index(line)[:, 2] == pytest.approx(k)
            assert compute_enclosed_area(line) == pytest.approx(len(pixels) * grid.spacing[:2].prod(), rel=0.1)
            lengths = np.linalg.norm(np.diff(line, axis=0), axis=1)
            assert np.linalg.norm(np.average(line[1:], 0, lengths) - pixels.mean(0)) < 0.7


def test_shapes_match_fields_after_breath_hold_refinement(shifted_case, tmp_path):
    breath_holds = shifted_case.study.breath_holds
    initial_estimate = replace(breath_holds, slice_offsets_lps=0.5 * breath_holds.slice_offsets_lps)
    result = replace(shifted_case, study=replace(shifted_case.study, breath_holds=initial_estimate)).save_result(
        tmp_path
    )
    for shape in (result.wall, result.fiber_lines):
        acquired_points = result.as_acquired(shape.points)
        assert acquired_points == pytest.approx(
            acquired_points[0] + shifted_case.motion.displacement_as_acquired(acquired_points[0]), abs=1e-3
        )


def test_slice_beyond_wall_has_no_contours(result):
    contours = result.contours(2, -1)
    assert contours.endocardium == contours.epicardium == []


def test_view_contours_are_open_polylines(result):
    view = result.geometry.views[1]
    (diastolic_contour,), (systolic_contour,) = (result.view_contours(frame, 1).endocardium for frame in (0, 2))
    assert view.to_index(diastolic_contour)[:, 2] == pytest.approx(0, abs=1e-6)
    assert np.linalg.norm(diastolic_contour[0] - diastolic_contour[-1]) > 30
    assert compute_enclosed_area(systolic_contour) < 0.7 * compute_enclosed_area(diastolic_contour)


def test_wall_mesh_matches_true_motion_and_strain(result, shifted_case):
    wall, vertices = result.wall, shifted_case.ventricle.wall_surface.points
    assert wall.points == pytest.approx(vertices + shifted_case.motion.displacement(vertices), abs=1e-3)
    circumferential = wall.strain[2, :, COMPONENTS.index("circumferential")]
    expected_strain = shifted_case.heart.truth.peak_strain("circumferential", "aha8")
    assert circumferential[wall.segment == 8].mean() == pytest.approx(expected_strain, abs=1.5)


def test_fiber_lines_match_true_directions_and_stretch(result, shifted_case):
    lines, wall = result.fiber_lines, shifted_case.ventricle.wall
    assert len(lines.lines) > 300
    segments = np.concatenate([np.stack([line[:-1], line[1:]], 1) for line in lines.lines])
    starts, ends = lines.points[0, segments.T]
    distances, nearest_indices = KDTree(wall.points).query((starts + ends) / 2)
    assert distances.max() < 4
    assert np.median(abs((normalise_vectors(ends - starts) * wall.fiber[nearest_indices]).sum(1))) > 0.99
    assert np.median(abs(lines.helix_degrees[segments[:, 0]] - wall.helix_degrees[nearest_indices])) < 3
    assert lines.stretch[0] == pytest.approx(1)
    assert lines.stretch[2].mean() == pytest.approx(1 + shifted_case.heart.truth.peak_strain("fiber") / 100, abs=0.015)


def test_fiber_stretch_is_relative_to_end_diastole_for_other_reference_frame(tmp_path):
    result = build_true_case(frames=2, reference_frame=1).save_result(tmp_path)
    assert result.fiber_lines.stretch[0] == pytest.approx(1)
    expected_stretch = result.measurements.curves["fiber_stretch"].values[1]
    assert result.fiber_lines.stretch[1].mean() == pytest.approx(expected_stretch, abs=0.01)


def test_load_result_rejects_newer_format(copied_directory):
    (copied_directory / "summary.json").write_text(json.dumps({"format_version": 3}))
    with pytest.raises(InputError, match=r"version 3.*Update"):
        load_result(copied_directory)


@pytest.mark.parametrize("text", [None, "", "[1]", '{"format_version": 1}', '{"name": "other"}'])
def test_load_result_rejects_unrelated_directory(tmp_path, text):
    if text is not None:
        (tmp_path / "summary.json").write_text(text)
    with pytest.raises(InputError, match="not a result"):
        load_result(tmp_path)


def test_load_result_rejects_missing_file(copied_directory):
    (copied_directory / "displacement/frame_003.nrrd").unlink()
    with pytest.raises(InputError, match="lacks displacement/frame_003"):
        load_result(copied_directory)


def test_truncated_file_is_rejected_on_read(copied_directory):
    (copied_directory / "wall.npz").write_bytes((copied_directory / "wall.npz").read_bytes()[:-9])
    with pytest.raises(InputError, match=r"wall\.npz.*damaged"):
        _ = load_result(copied_directory).wall


def test_loaded_result_rejects_files_of_replacement(copied_directory):
    loaded_result = load_result(copied_directory / "summary.json")
    build_affine_case([np.eye(3), 0.9 * np.eye(3)]).save_result(copied_directory)
    with pytest.raises(InputError, match="replaced"):
        loaded_result.track(loaded_result.geometry.centre, 1)


@pytest.mark.parametrize(
    "change",
    [
        {"frames": None},
        {"frames": 4},
        {"files": []},
        {"files": {}},
        {"settings": None},
        {"warnings": 3},
        {"compact": True},
    ],
)
def test_load_result_rejects_damaged_summary(copied_directory, result, change):
    (copied_directory / "summary.json").write_text(json.dumps(result.summary | change))
    with pytest.raises(InputError, match=r"summary\.json.*damaged"):
        load_result(copied_directory)


def test_load_result_rejects_paths_outside_directory(copied_directory, result):
    (copied_directory / "summary.json").write_text(
        json.dumps(result.summary | {"files": result.summary["files"] | {"../a.csv": ""}})
    )
    with pytest.raises(InputError, match="damaged"):
        load_result(copied_directory)


@pytest.mark.parametrize("name", ["summary.json", "strain.csv", "displacement/frame_002.nrrd"])
def test_integrity_check_detects_truncated_file(copied_directory, name):
    assert is_intact_result(copied_directory)
    (copied_directory / name).write_bytes((copied_directory / name).read_bytes()[:-9])
    assert not is_intact_result(copied_directory)


def test_cut_wall_on_several_frames_matches_single_frames_and_segments(result):
    cuts = cut_wall(result.wall, [0, 2, 4], result.geometry.get_slice_plane(6))
    for frame_index, frame in enumerate([0, 2, 4]):
        contours = result.contours(frame, 6)
        single_frame_points = np.concatenate([*contours.endocardium, *contours.epicardium])
        assert KDTree(single_frame_points).query(cuts.points[cuts.frame == frame_index])[0].max() < 1e-9
    nearest_indices = KDTree(result.as_acquired(result.wall.points[0])).query(cuts.points[cuts.frame == 0])[1]
    assert np.mean(result.wall.segment[nearest_indices] == cuts.segment[cuts.frame == 0]) > 0.9


def test_right_ventricle_has_contours_on_label_and_no_fibers(result, shifted_case):
    chamber, grid = result.chambers["right_ventricle"], result.geometry.grid
    (line,) = chamber.contours(0, 6).endocardium
    assert KDTree(grid.compute_voxel_centres(shifted_case.study.labels.right_ventricle)).query(line)[0].mean() < 2
    with pytest.raises(InputError, match="not modelled"):
        chamber.fiber_field()


def test_was_computed_on_distinguishes_cines_on_same_grid(result, shifted_case):
    cine, flip = shifted_case.study.stack, np.s_[::-1, :, ::-1]
    assert result.was_computed_on(
        replace(cine, frames=(3 * cine.frames[:, *flip] + 7).round(), grid=cine.grid.crop_to_box(flip))
    )
    for frames in (cine.frames[::-1], cine.frames[:3], np.roll(cine.frames, 1, -1), 0 * cine.frames):
        assert result.was_computed_on(replace(cine, frames=frames)) is False
