"""The images and labels of a synthetic heart match its true motion, and its orientation is anatomical."""

import numpy as np
import pytest
from scipy import ndimage

from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.phantoms import scanner
from WarpPINNFibersLib.phantoms.heart import synthetic_heart

LEFT, POSTERIOR, SUPERIOR = np.eye(3)


@pytest.fixture(scope="module")
def realistic_heart():
    return synthetic_heart(realistic=True, long_axis=True, frames=10, seed=1)


@pytest.mark.parametrize("variant", ["normal", "dyskinetic"])
def test_wall_texture_follows_true_motion(variant):
    heart = synthetic_heart(variant, frames=2, pixel_mm=1, thickness_mm=1, noise=0)
    cine = heart.study.stack
    points = cine.grid.compute_voxel_centres(ndimage.binary_erosion(heart.study.labels.myocardium, iterations=2))
    deformed_intensities = cine.grid.interpolate_values(cine.frames[1], points + heart.motion.displacement(points)[1])
    assert np.corrcoef(cine.grid.interpolate_values(cine.frames[0], points), deformed_intensities)[0, 1] > 0.99


def test_label_volumes_match_truth_on_every_frame():
    heart = synthetic_heart("akinetic", frames=5, thickness_mm=1.5, reference_frame=2)
    voxel_ml = heart.study.stack.grid.voxel_volume / 1000
    for frame in range(5):
        labels = heart.labels_at(frame)
        assert labels.cavity.sum() * voxel_ml == pytest.approx(heart.truth.cavity_volume_ml[frame], rel=0.02)
        assert labels.myocardium.sum() * voxel_ml * 1.05 == pytest.approx(heart.truth.mass_g, rel=0.02)
        assert (labels.cavity.astype(int) + labels.myocardium + labels.right_ventricle).max() == 1
    np.testing.assert_array_equal(heart.study.labels.cavity, heart.labels_at(2).cavity)


def test_breath_holds_shift_images_labels_and_trajectories_equally():
    unshifted, shifted = (synthetic_heart(frames=2, breath_hold_mm=offset_mm, noise=0) for offset_mm in (0, 3))
    grid, offsets = unshifted.study.stack.grid, shifted.breath_holds.slice_offsets_lps
    assert not shifted.study.breath_holds.slice_offsets_lps.any()
    np.testing.assert_allclose([*offsets @ grid.normal, *offsets.mean(0)], 0, atol=1e-9)

    def compute_centroid(weights, k):
        return grid.to_lps(np.array([*ndimage.center_of_mass(weights[k])[::-1], k]))

    for k in range(3, 10):
        for get_weights in (lambda study: study.labels.cavity, lambda study: np.maximum(study.stack.frames[0] - 20, 0)):
            centroid_shift = compute_centroid(get_weights(shifted.study), k) - compute_centroid(
                get_weights(unshifted.study), k
            )
            np.testing.assert_allclose(centroid_shift, offsets[k], atol=0.4)
    points = unshifted.wall_points()[0]
    acquired_points = shifted.breath_holds.to_acquired(points)
    trajectories = acquired_points + shifted.motion.displacement_as_acquired(acquired_points)
    np.testing.assert_allclose(
        shifted.breath_holds.to_corrected(trajectories), points + unshifted.motion.displacement(points)
    )


def test_long_axis_views_match_motion_at_their_offsets():
    heart = synthetic_heart(long_axis=True, frames=10, long_axis_frames=15, end_diastole_frame=2, breath_hold_mm=4)
    points = heart.wall_points()[0]
    end_systolic_points = points + heart.motion.displacement(points)[6]
    for view, offset in zip(heart.study.long_axis, heart.breath_holds.view_offsets_lps, strict=True):
        assert view.frames.shape[:2] == (15, 1)
        in_plane_points = end_systolic_points[abs(view.grid.to_index(end_systolic_points + offset)[:, 2]) < 0.25]
        is_muscle = [
            abs(view.grid.interpolate_values(view.frames[9], in_plane_points + view_offset) - 125) < 70
            for view_offset in (offset, -offset)
        ]
        assert is_muscle[0].mean() > 0.85 > is_muscle[1].mean()


def test_heart_orientation_is_anatomical(realistic_heart):
    grid, labels = realistic_heart.study.stack.grid, realistic_heart.study.labels
    centre = grid.compute_voxel_centres(labels.cavity).mean(0)
    assert (
        realistic_heart.long_axis @ LEFT
        < 0
        < min(realistic_heart.long_axis @ POSTERIOR, realistic_heart.long_axis @ SUPERIOR)
    )
    points, segment = realistic_heart.wall_points()
    anterior, inferior, septal = (points[np.isin(segment, numbers)].mean(0) for numbers in (7, 10, (8, 9)))
    assert (anterior - inferior) @ SUPERIOR > 30
    assert (septal - centre) @ realistic_heart.septum > 20

    right_points = grid.compute_voxel_centres(labels.right_ventricle) - centre
    assert max(right_points.mean(0) @ LEFT, right_points.mean(0) @ POSTERIOR) < 0
    height, anterior_coordinate = right_points @ realistic_heart.long_axis, right_points @ (anterior - inferior)
    assert anterior_coordinate[abs(height) < 10].mean() < 0, "The mid RV must be widest on the inferior side."
    basal_extent, mid_extent = anterior_coordinate[height > 25].max(), anterior_coordinate[abs(height) < 10].max()
    assert basal_extent > 1.12 * mid_extent, "The basal RV must extend further anteriorly than the mid RV."
    insertion_distances = np.linalg.norm(right_points + centre - realistic_heart.anterior_insertion, axis=1)
    assert insertion_distances.min() < 7


def test_realistic_wall_is_uniform_and_trabeculae_compact(realistic_heart):
    k, frames = 5, realistic_heart.study.stack.frames
    wall = frames[0, k][ndimage.binary_erosion(realistic_heart.study.labels.myocardium[k])]
    assert wall.std() < 1.6 * 0.035 * scanner.BLOOD_PIXEL_VALUE
    bright_fractions = [(frames[frame, k][realistic_heart.labels_at(frame).cavity[k]] > 260).mean() for frame in (0, 4)]
    assert 0.95 > bright_fractions[0] > bright_fractions[1] + 0.1


def test_base_moves_through_plane_and_thorax_is_stationary(realistic_heart):
    slice_counts = [realistic_heart.labels_at(frame).myocardium.any((1, 2)).sum() for frame in (0, 4)]
    assert slice_counts[0] > slice_counts[1]
    chest = realistic_heart.study.stack.frames[:, 3, :30, :25]
    assert np.corrcoef(chest[0].ravel(), chest[4].ravel())[0, 1] > 0.98


@pytest.mark.parametrize("variant", ["delayed", "dyskinetic", "hypertrophic"])
def test_restricted_rendering_equals_full_rendering(variant, monkeypatch):
    options = {"realistic": True, "frames": 7, "pixel_mm": 3}
    restricted_frames = synthetic_heart(variant, **options).study.stack.frames
    monkeypatch.setattr(scanner, "MAX_FAT_DISTANCE_MM", np.inf)
    np.testing.assert_allclose(restricted_frames, synthetic_heart(variant, **options).study.stack.frames, atol=1)


def test_stack_depends_on_seed_and_not_on_views():
    baseline, with_views, other_seed = (
        synthetic_heart(realistic=True, frames=3, pixel_mm=4, **options).study.stack.frames
        for options in ({}, {"long_axis": True}, {"seed": 1})
    )
    np.testing.assert_array_equal(baseline, with_views)
    assert abs(baseline - other_seed).mean() > 10


def test_scale_changes_spacing_and_not_intensities():
    human, mouse = (
        synthetic_heart(realistic=True, frames=2, pixel_mm=4, scale=scale).study.stack for scale in (1, 0.08)
    )
    np.testing.assert_allclose(mouse.frames, human.frames, atol=1)
    np.testing.assert_allclose(mouse.grid.spacing, 0.08 * human.grid.spacing)


def test_two_frames_are_end_diastole_and_end_systole():
    heart = synthetic_heart(frames=2, pixel_mm=5, end_diastole_frame=1, gap_mm=2)
    assert not heart.study.whole_cycle
    assert (heart.study.reference_frame, heart.truth.end_systole_frame) == (1, 0)
    assert (heart.study.stack.grid.spacing[2], heart.study.stack.slice_thickness_mm) == (10, 8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variant": "healthy"}, "normal, dilated"),
        ({"frames": 1}, "frames"),
        ({"frames": 10.5}, "frames"),
        ({"reference_frame": 20}, "reference_frame"),
        ({"pixel_mm": 0.01}, "pixel_mm"),
        ({"noise": float("nan")}, "noise"),
        ({"sick_segment": 3}, "lesion"),
        ({"variant": "akinetic", "sick_segment": 17}, "1 to 16"),
        ({"frames": 100, "pixel_mm": 0.5, "thickness_mm": 1}, "voxels"),
    ],
)
def test_synthetic_heart_rejects_invalid_options(options, message):
    with pytest.raises(InputError, match=message):
        synthetic_heart(**options)
