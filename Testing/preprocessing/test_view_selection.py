"""Long-axis cines are selected, cropped and synchronised with the stack."""

import numpy as np
import pytest
from support.volume_files import (
    assert_same_cine,
    reorder_axes,
    shift_grid,
)


@pytest.fixture(scope="module")
def view(heart):
    return heart.study.long_axis[0]


def test_load_study_preserves_frames_and_geometry_of_views(load_study, input_files, heart):
    study = load_study(long_axis=input_files.long_axis)
    assert study.breath_holds.view_offsets_lps.shape == (3, 3)
    for view, original in zip(study.long_axis, heart.study.long_axis, strict=True):
        assert view.frames.shape[:2] == (12, 1)
        expected = original.grid.interpolate_values(original.frames[5], view.grid.compute_voxel_centres())
        np.testing.assert_allclose(view.frames[5].ravel(), expected, atol=1)


def test_load_study_crops_reordered_view_to_ventricle_and_atrium(load_study, heart, view, write_volume):
    padded_frames, grid = (
        np.pad(view.frames, [(0, 0), (0, 0), (50, 50), (50, 50)], "edge"),
        shift_grid(view.grid, (-50, -50, 0)),
    )
    grid = type(grid)(padded_frames.shape[1:], grid.origin, grid.spacing, grid.direction)
    (expected_view,) = load_study(long_axis=write_volume(padded_frames, grid)).long_axis
    (reordered_view,) = load_study(
        long_axis=[write_volume(*reorder_axes(padded_frames, grid, (2, 0, 1), (True, False, True)))]
    ).long_axis
    assert_same_cine(reordered_view, expected_view)
    base_position_mm = (heart.wall_points()[0] @ heart.long_axis).max()
    assert (
        expected_view.grid.compute_voxel_centres() @ heart.long_axis
    ).max() > base_position_mm + 40 and expected_view.frames.size < padded_frames.size / 3


def test_load_study_excludes_off_axis_and_duplicate_views(load_study, assert_rejected, input_files, view, write_volume):
    off_axis_path = write_volume(view.frames, shift_grid(view.grid, (0, 0, 3.5)))
    study = load_study(long_axis=[off_axis_path, input_files.long_axis[1], input_files.long_axis[1]])
    assert len(study.long_axis) == 1
    assert [note[:29] for note in study.notes[-3:]] == [
        "Long-axis cine 1 was left out",
        "Long-axis cine 2 was left out",
        "Long-axis cine 3 is used as a",
    ]
    assert_rejected("does not pass through", long_axis=[off_axis_path])
    assert_rejected("does not pass through", long_axis=[input_files.cine])
    assert_rejected("Long-axis cine 1 has one frame", long_axis=[write_volume(view.frames[0], view.grid)])


def test_load_study_matches_view_timing_to_stack(load_study, assert_rejected, input_files, cine, view, write_volume):
    assert len(load_study(long_axis=[write_volume(view.frames[[*range(12), 0]], view.grid)]).long_axis[0].frames) == 12
    closed_cycle_study = load_study(
        cine=write_volume(cine.frames[[*range(10), 0]]), long_axis=input_files.long_axis[:1]
    )
    np.testing.assert_allclose(
        closed_cycle_study.compute_view_times(closed_cycle_study.long_axis[0]), np.arange(11) * 12 / 10
    )
    (half_cycle_view,) = load_study(cine=write_volume(cine.frames[:6]), long_axis=input_files.long_axis[:1]).long_axis
    assert half_cycle_view.times_ms[-1] == pytest.approx(450)
    assert_rejected("another part of the cycle", long_axis=[write_volume(view.frames[:6], view.grid)])


def test_load_study_detects_whole_cycle_despite_brightness_drift(load_study, cine, view, write_volume):
    def add_brightness_drift(frames):
        return frames * np.linspace(0.6, 1.4, len(frames), dtype=np.float32)[:, None, None, None]

    stack = write_volume(add_brightness_drift(cine.frames), name="stack.nrrd")
    study = load_study(cine=stack, long_axis=[write_volume(add_brightness_drift(view.frames), view.grid)])
    assert study.whole_cycle
    assert len(study.long_axis[0].frames) == len(view.frames)
