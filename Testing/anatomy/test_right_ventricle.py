"""The free wall compared with a crescent between two half ellipsoids, and its robustness to noisy labels."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation
from support import shapes
from support.shapes import compute_angle_degrees, compute_enclosed_volume, compute_rotational_degrees

from WarpPINNFibersLib.anatomy.breath_holds import estimate_breath_holds
from WarpPINNFibersLib.anatomy.build import build_heart
from WarpPINNFibersLib.settings import Settings

RADIUS_MM, LENGTH_MM = 47.0, 71.0
"""Semi-axes of the ellipsoid that forms the crescent's outer boundary."""
BASAL_SLICE = 10


def build_right_chamber(study):
    return build_heart(study, Settings()).chambers["right_ventricle"]


def compute_label_volume(study):
    return study.labels.right_ventricle.sum() * study.stack.grid.voxel_volume


def compute_voxel_points(study):
    return study.stack.grid.compute_voxel_centres().reshape(*study.stack.grid.shape, 3)


@pytest.fixture(scope="module")
def right_ventricle(ellipsoid_study):
    return build_right_chamber(ellipsoid_study)


def test_cavity_volume_matches_label(ellipsoid_study, right_ventricle):
    assert compute_enclosed_volume(right_ventricle.cavity_surface) == pytest.approx(
        compute_label_volume(ellipsoid_study), rel=0.02
    )
    assert compute_enclosed_volume(right_ventricle.wall_surface) == pytest.approx(
        right_ventricle.wall.volumes.sum(), rel=0.03
    )
    assert not (right_ventricle.missing_volume_reason or right_ventricle.volume_caveat)
    assert right_ventricle.get_cavity_mask(ellipsoid_study.labels) is ellipsoid_study.labels.right_ventricle


def test_directions_match_analytic_free_wall(right_ventricle):
    wall = right_ventricle.wall[
        (abs(compute_rotational_degrees(right_ventricle.wall.points) - 60) < 40) & (right_ventricle.wall.height > 0.25)
    ]
    normal = wall.points / np.array([RADIUS_MM, RADIUS_MM, LENGTH_MM]) ** 2
    assert np.percentile(compute_angle_degrees(wall.radial, normal), 90) < 5
    assert np.percentile(compute_angle_degrees(wall.circumferential, np.cross(wall.points, [0, 0, 1])), 90) < 5
    assert (wall.longitudinal[:, 2] > 0).all()


def test_free_wall_is_outside_cavity_and_septum(right_ventricle, ellipsoid):
    points = right_ventricle.wall.points
    assert ellipsoid.grid.interpolate_values(ellipsoid.epicardium_distance, points).min() > -0.5
    inner, outer = (
        right_ventricle.grid.interpolate_values(field, points)
        for field in (right_ventricle.endocardium_distance, right_ventricle.epicardium_distance)
    )
    assert np.percentile(abs(inner - 3 * right_ventricle.wall.depth), 90) < 0.4
    assert np.median(inner - outer) == pytest.approx(3, abs=0.01)
    septal_point = np.array([[-30.5, 0, -10]])
    for field in (right_ventricle.endocardium_distance, right_ventricle.epicardium_distance):
        assert right_ventricle.grid.interpolate_values(field, septal_point) == pytest.approx(2.2, abs=0.7)


def test_distance_map_sign_matches_label(ellipsoid_study, right_ventricle):
    label, points = ellipsoid_study.labels.right_ventricle.ravel(), ellipsoid_study.stack.grid.compute_voxel_centres()
    distance = right_ventricle.grid.interpolate_values(right_ventricle.endocardium_distance, points)
    unambiguous_mask = (abs(distance) > 2) & (
        right_ventricle.grid.interpolate_values(right_ventricle.base_distance, points) < 0
    )
    assert np.array_equal(distance[unambiguous_mask] < 0, label[unambiguous_mask])


def test_levels_are_thirds_and_rim_is_at_base(right_ventricle):
    wall, vertices = right_ventricle.wall, right_ventricle.wall_surface_anatomy
    assert [region.key for region in right_ventricle.regions.segments] == ["basal", "mid", "apical"]
    for number in right_ventricle.regions.numbers:
        assert abs(wall.height[wall.segment == number] - (3.5 - number) / 3).max() <= 1 / 6
    rim = vertices[(vertices.height == 1) & (vertices.depth == 0)]
    assert len(rim.points) > 20 and rim.points[:, 2] == pytest.approx(0, abs=1e-6)


def test_outflow_tract_adds_volume_but_no_wall(ellipsoid_study, right_ventricle):
    label = ellipsoid_study.labels.right_ventricle.copy()
    label[BASAL_SLICE + 1] = label[BASAL_SLICE] & (
        compute_rotational_degrees(compute_voxel_points(ellipsoid_study)[0]) < 40
    )
    study = shapes.replace_labels(ellipsoid_study, right_ventricle=label)
    actual = build_right_chamber(study)
    assert compute_enclosed_volume(actual.cavity_surface) == pytest.approx(compute_label_volume(study), rel=0.02)
    assert actual.wall.points == pytest.approx(right_ventricle.wall.points, abs=0.3)


@pytest.mark.parametrize("seed", range(6))
def test_noisy_fragmented_label_gives_closed_surfaces_with_label_volume(ellipsoid_study, seed):
    rng, label = np.random.default_rng(seed), ellipsoid_study.labels.right_ventricle
    noise = ndimage.gaussian_filter(rng.normal(size=label.shape), (0, 3, 3))
    label = ndimage.gaussian_filter(label * 1.0, (0, 2, 2)) + 0.12 * noise / noise.std() > 0.6
    label[rng.integers(6, 11)] &= (
        abs(compute_rotational_degrees(compute_voxel_points(ellipsoid_study)[0]) - rng.uniform(40, 80)) > 5
    )
    study = shapes.replace_labels(ellipsoid_study, right_ventricle=label)
    actual = build_right_chamber(study)
    assert shapes.is_closed(actual.cavity_surface) and shapes.is_closed(actual.wall_surface)
    assert compute_enclosed_volume(actual.cavity_surface) == pytest.approx(compute_label_volume(study), rel=0.05)
    assert (actual.wall.volumes > 0).all() and np.isfinite(actual.epicardium_distance).all()


@pytest.mark.parametrize("seed", range(5))
def test_arbitrary_label_shape_preserves_left_ventricle(ellipsoid_study, ellipsoid, seed):
    labels, rng = ellipsoid_study.labels, np.random.default_rng(seed)
    noise = ndimage.gaussian_filter(rng.normal(size=labels.cavity.shape), (0, 1 + 2 * seed, 1 + 2 * seed))
    label = (noise > (seed - 2) * noise.std()) & ~labels.cavity & ~labels.myocardium
    heart = build_heart(shapes.replace_labels(ellipsoid_study, right_ventricle=label), Settings())
    assert heart.left_ventricle.wall.volumes.sum() == pytest.approx(ellipsoid.wall.volumes.sum(), rel=0.01)
    for chamber in heart.chambers.values():
        assert np.isfinite(chamber.wall.points).all() and np.isfinite(chamber.epicardium_distance).all()


def test_wall_label_sets_thickness(ellipsoid_study):
    labels, points = ellipsoid_study.labels, compute_voxel_points(ellipsoid_study)
    semi_axes = np.array([RADIUS_MM, RADIUS_MM, LENGTH_MM])
    shell = (np.linalg.norm(points / (semi_axes + 6), axis=-1) < 1) & (np.linalg.norm(points / semi_axes, axis=-1) >= 1)
    wall_mask = shell & (compute_rotational_degrees(points) < 120) & labels.right_ventricle.any((1, 2), keepdims=True)
    actual = build_right_chamber(shapes.replace_labels(ellipsoid_study, right_ventricle_wall=wall_mask))
    wall = actual.wall[abs(compute_rotational_degrees(actual.wall.points) - 60) < 30]
    thickness = actual.grid.interpolate_values(actual.endocardium_distance - actual.epicardium_distance, wall.points)
    assert np.median(thickness) == pytest.approx(6, abs=0.4)


def test_missing_or_small_label_adds_note(ellipsoid_study):
    small_mask = np.zeros_like(ellipsoid_study.labels.cavity)
    small_mask[8, 68:73, 30:35] = True
    for label, reason in ((None, "no label"), (small_mask, "too small")):
        heart = build_heart(shapes.replace_labels(ellipsoid_study, right_ventricle=label), Settings())
        assert list(heart.chambers) == ["left_ventricle"] and reason in " ".join(heart.notes)


@pytest.mark.parametrize("use_segmenter", [True, False])
@pytest.mark.parametrize(("unlabelled_slices", "end"), [(slice(7, None), "base"), (slice(8), "apex")])
def test_partial_label_withholds_volumes(ellipsoid_study, unlabelled_slices, end, use_segmenter):
    study = shapes.add_automatic_labels(ellipsoid_study) if use_segmenter else ellipsoid_study
    label = study.labels.right_ventricle.copy()
    label[unlabelled_slices] = False
    heart = build_heart(shapes.replace_labels(study, right_ventricle=label), Settings())
    assert f"short of the {end}" in heart.chambers["right_ventricle"].missing_volume_reason
    assert not heart.left_ventricle.missing_volume_reason


def test_label_cut_by_image_boundary_withholds_volumes(ellipsoid_study):
    assert (
        "side of the images"
        in build_right_chamber(shapes.slice_study(ellipsoid_study, np.s_[:, :, 28:])).missing_volume_reason
    )


def test_single_slice_gives_mid_level_and_in_plane_strain_only():
    study = shapes.build_ellipsoid_study([-36])
    actual = build_right_chamber(
        shapes.replace_labels(study, right_ventricle_wall=ndimage.binary_dilation(study.labels.right_ventricle))
    )
    assert set(actual.wall.segment) == {2} and actual.missing_volume_reason
    assert set(actual.unobservable_reasons) == {"longitudinal", "radial", "fiber"}


def test_cavity_volume_matches_synthetic_truth_with_breath_hold_shifts(realistic_heart):
    study = estimate_breath_holds(realistic_heart.study)
    actual = build_right_chamber(study)
    assert compute_enclosed_volume(actual.cavity_surface) == pytest.approx(compute_label_volume(study), rel=0.02)
    true_ml = realistic_heart.truth.right_ventricle.cavity_volume_ml[0]
    assert compute_enclosed_volume(actual.cavity_surface) / 1000 == pytest.approx(true_ml, rel=0.1)


@pytest.mark.parametrize("signs", [(1, 1, 1), (-1, 1, 1)])
@pytest.mark.parametrize("box", [np.s_[::-1, :, :], np.s_[:, ::-1, :]])
def test_free_wall_is_equivariant_to_flips_rotation_and_reflection(realistic_heart, signs, box):
    study = shapes.remove_orientation(realistic_heart.study)
    matrix = Rotation.from_rotvec([0.4, -1, 2]).as_matrix() * signs
    actual = build_right_chamber(shapes.transform_study(shapes.slice_study(study, box), matrix))
    expected = build_right_chamber(shapes.transform_study(study, np.eye(3)))
    for name in ("points", "radial", "circumferential", "longitudinal"):
        assert getattr(actual.wall, name) == pytest.approx(getattr(expected.wall, name) @ matrix.T, abs=0.01)
    for name in ("wall_surface", "cavity_surface"):
        volume = compute_enclosed_volume(getattr(expected, name))
        assert volume > 0 and compute_enclosed_volume(getattr(actual, name)) == pytest.approx(volume, rel=1e-3)


def test_free_wall_is_equivariant_to_mouse_scale(ellipsoid_study, right_ventricle):
    mouse_ventricle = build_right_chamber(shapes.transform_study(ellipsoid_study, 0.09 * np.eye(3)))
    assert mouse_ventricle.wall.points == pytest.approx(0.09 * right_ventricle.wall.points, abs=0.02)
