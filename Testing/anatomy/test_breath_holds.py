import re
from dataclasses import replace

import numpy as np
import pytest
from support import shapes
from support.studies import modify_study

from WarpPINNFibersLib.anatomy.breath_holds import estimate_breath_holds

HEIGHTS = np.arange(-84, 13, 8)
LABELLED_MASK = (HEIGHTS > -80) & (HEIGHTS < 0)


def estimate_slice_offsets(centres):
    return estimate_breath_holds(shapes.build_ellipsoid_study(HEIGHTS, centres)).breath_holds.slice_offsets_lps


def compute_rms(vectors):
    return np.sqrt(np.mean(np.sum(vectors**2, -1)))


@pytest.mark.parametrize(("tilt", "bend_mm"), [(0, 0), (0.35, 0), (0, 5), (0.2, 4)])
def test_slice_offsets_are_zero_for_tilted_or_curved_heart(tilt, bend_mm):
    centred_heights = HEIGHTS + 40
    assert not estimate_slice_offsets(
        np.stack([tilt * centred_heights, bend_mm * (centred_heights / 40) ** 2], 1)
    ).any()


def test_slice_offsets_are_zero_for_open_basal_ring(ellipsoid_study):
    labels, grid = ellipsoid_study.labels, ellipsoid_study.stack.grid
    points = grid.compute_voxel_centres().reshape(*grid.shape, 3)
    keep_mask = (points[..., 2] < -8) | (points[..., 0] > -8)
    study = shapes.build_study(grid, labels.myocardium & keep_mask, labels.cavity & keep_mask)
    assert not estimate_breath_holds(study).breath_holds.slice_offsets_lps.any()


@pytest.mark.parametrize("shifted_mask", [HEIGHTS == -36, HEIGHTS > -40, HEIGHTS == -4], ids=["one", "half", "last"])
def test_slice_offsets_recover_large_jump(shifted_mask):
    expected = np.outer(shifted_mask, [12.0, -7.0])
    actual = estimate_slice_offsets(expected + np.outer(HEIGHTS + 40, [0.1, 0.0]))
    assert actual[LABELLED_MASK, :2] == pytest.approx(
        expected[LABELLED_MASK] - expected[LABELLED_MASK].mean(0), abs=0.8
    )
    assert actual[-1] == pytest.approx(actual[-3]), "Unlabelled slices must take their neighbours' offset"
    assert not actual[:, 2].any()


def test_corrected_wall_matches_unshifted_wall(ellipsoid):
    centres = np.outer((HEIGHTS > -40) - 0.5, [14.0, 0.0])
    study = estimate_breath_holds(shapes.build_ellipsoid_study(HEIGHTS, centres))
    assert shapes.build_left_chamber(study).wall.points == pytest.approx(ellipsoid.wall.points, abs=0.5)
    assert float(re.search(r"up to (\S+) mm", study.notes[-1])[1]) == pytest.approx(7, abs=0.3)


def test_offsets_remove_most_random_slice_and_view_shift(realistic_heart):
    actual, expected = estimate_breath_holds(realistic_heart.study).breath_holds, realistic_heart.breath_holds
    labelled_mask = realistic_heart.study.labels.cavity.any((1, 2))
    # Only shifts relative to the mean of the labelled slices are identifiable.
    mean_offset = expected.slice_offsets_lps[labelled_mask].mean(0)
    slice_offsets = expected.slice_offsets_lps[labelled_mask] - mean_offset
    view_offsets = expected.view_offsets_lps - mean_offset
    assert compute_rms(actual.slice_offsets_lps[labelled_mask] - slice_offsets) < 0.45 * compute_rms(slice_offsets)
    assert compute_rms(actual.view_offsets_lps - view_offsets) < 0.45 * compute_rms(view_offsets)


def test_view_offset_tracks_view_translation(realistic_heart):
    shift, view = np.array([3.0, -2.0, 2.5]), realistic_heart.study.long_axis[0]
    views = (view, replace(view, grid=replace(view.grid, origin=view.grid.origin + shift)))
    original_offset, shifted_offset = estimate_breath_holds(
        modify_study(realistic_heart.study, long_axis=views)
    ).breath_holds.view_offsets_lps
    assert shifted_offset - original_offset == pytest.approx(shift, abs=0.7)


def test_view_offset_is_zero_for_distant_or_noise_view(realistic_heart):
    view = realistic_heart.study.long_axis[0]
    distant_view = replace(view, grid=replace(view.grid, origin=view.grid.origin + 90 * view.grid.normal))
    noise_view = replace(view, frames=np.random.default_rng(0).random(view.frames.shape, np.float32))
    study = estimate_breath_holds(modify_study(realistic_heart.study, long_axis=(distant_view, noise_view)))
    assert np.array_equal(study.breath_holds.view_offsets_lps, np.zeros((2, 3)))


def test_slice_offsets_are_zero_for_fewer_than_three_slices():
    for heights in ([-36], [-44, -20]):
        study = shapes.build_ellipsoid_study(heights, np.outer(range(len(heights)), [5, 0]))
        assert not estimate_breath_holds(study).breath_holds.slice_offsets_lps.any()


def test_slice_offsets_are_zero_for_3d_acquisition():
    heights = np.arange(-81, 0, 2)
    study = shapes.build_ellipsoid_study(heights, np.outer(heights > -40, [6, 0]), pixel_mm=2)
    assert not estimate_breath_holds(study).breath_holds.slice_offsets_lps.any()
