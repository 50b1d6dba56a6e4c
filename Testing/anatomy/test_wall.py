"""The wall's shape, directions and segments compared with those of two half ellipsoids."""

import numpy as np
import pytest
from scipy.spatial import KDTree
from support import shapes
from support.shapes import (
    ENDOCARDIAL_SEMI_AXES,
    EPICARDIAL_SEMI_AXES,
    compute_angle_degrees,
    compute_enclosed_volume,
    compute_rotational_degrees,
)
from support.studies import modify_study

from WarpPINNFibersLib.anatomy.build import build_ventricle
from WarpPINNFibersLib.settings import Settings


def compute_half_ellipsoid_volume(radius, length):
    return 2 / 3 * np.pi * radius**2 * length


@pytest.mark.parametrize(("step_mm", "tolerance"), [(1, 0.02), (4, 0.02), (8, 0.03), (17.7, 0.08)])
def test_volumes_match_half_ellipsoids(step_mm, tolerance):
    heart = build_ventricle(
        shapes.build_ellipsoid_study(step_mm / 2 + step_mm * np.arange(-90 // step_mm, 1)), Settings()
    )
    cavity_volume = compute_half_ellipsoid_volume(*ENDOCARDIAL_SEMI_AXES)
    wall_volume = compute_half_ellipsoid_volume(*EPICARDIAL_SEMI_AXES) - cavity_volume
    assert compute_enclosed_volume(heart.left_ventricle.cavity_surface) == pytest.approx(cavity_volume, rel=tolerance)
    assert compute_enclosed_volume(heart.left_ventricle.wall_surface) == pytest.approx(wall_volume, rel=tolerance)
    assert heart.left_ventricle.wall.volumes.sum() == pytest.approx(wall_volume, rel=tolerance)
    assert heart.left_ventricle.reaches_apex and heart.left_ventricle.reaches_base and heart.through_plane


@pytest.mark.parametrize("heights", [range(-84, 13, 8), range(-52, -11, 8), [-30]])
def test_surfaces_are_closed_with_outward_normals(heights):
    ventricle = shapes.build_left_chamber(shapes.build_ellipsoid_study(heights))
    for surface in (ventricle.cavity_surface, ventricle.wall_surface):
        assert shapes.is_closed(surface)
        assert compute_enclosed_volume(surface) > 0


def test_landmarks_match_ellipsoid(ellipsoid_heart):
    assert ellipsoid_heart.apex == pytest.approx([0, 0, -EPICARDIAL_SEMI_AXES[1]], abs=1.5)
    assert ellipsoid_heart.long_axis == pytest.approx([0, 0, 1], abs=1e-3)
    assert compute_angle_degrees(ellipsoid_heart.septum, np.array([-1, 0, 0])) < 2
    assert ellipsoid_heart.scale == 1
    assert not ellipsoid_heart.mirrored


def test_directions_match_analytic_wall(ellipsoid):
    wall = ellipsoid.wall
    non_cap_mask = wall.segment != 17
    radius, length = (
        inner + wall.depth * (outer - inner)
        for inner, outer in zip(ENDOCARDIAL_SEMI_AXES, EPICARDIAL_SEMI_AXES, strict=True)
    )
    normal = wall.points / np.stack([radius, radius, length], 1) ** 2
    anticlockwise_from_apex = np.cross(wall.points, [0, 0, 1])
    assert np.percentile(compute_angle_degrees(wall.radial, normal)[non_cap_mask], 95) < 3
    assert np.percentile(compute_angle_degrees(wall.circumferential, anticlockwise_from_apex)[non_cap_mask], 95) < 3
    assert (wall.longitudinal[:, 2] > 0).all()
    axes = np.stack([wall.radial, wall.circumferential, wall.longitudinal], 1)
    assert np.allclose(axes @ axes.transpose(0, 2, 1), np.eye(3))


@pytest.mark.parametrize(
    ("field", "axes"), [("endocardium_distance", ENDOCARDIAL_SEMI_AXES), ("epicardium_distance", EPICARDIAL_SEMI_AXES)]
)
def test_distance_maps_match_analytic_distances(ellipsoid, field, axes):
    points = np.random.default_rng(0).uniform([-45, -45, -60], [45, 45, 28], (3000, 3))
    angle = np.linspace(0, np.pi / 2, 2000)
    profile = np.stack([axes[0] * np.sin(angle), -axes[1] * np.cos(angle)], 1)
    # Beyond the base the surface carries straight on.
    meridian = np.stack([np.linalg.norm(points[:, :2], axis=1), np.minimum(points[:, 2], 0)], 1)
    expected = KDTree(profile).query(meridian)[0] * np.sign(np.sum((meridian / axes) ** 2, 1) - 1)
    actual = ellipsoid.grid.interpolate_values(getattr(ellipsoid, field), points)
    assert abs(actual - expected)[abs(expected) < 12].max() < 0.6
    assert ellipsoid.grid.interpolate_values(ellipsoid.base_distance, points) == pytest.approx(points[:, 2], abs=1e-3)


def test_grid_extends_30_mm_beyond_wall(ellipsoid):
    index = ellipsoid.grid.to_index(ellipsoid.wall_surface.points)
    assert (index * ellipsoid.grid.spacing).min() >= 29.9
    assert ((np.array(ellipsoid.grid.shape[::-1]) - 1 - index) * ellipsoid.grid.spacing).min() >= 29.9


def test_segments_match_aha_sectors(ellipsoid):
    wall = ellipsoid.wall
    degrees = compute_rotational_degrees(wall.points)
    level_coordinate = 3 * (1 + wall.points[:, 2] / ENDOCARDIAL_SEMI_AXES[1])
    starts = {1: 300, 2: 0, 3: 60, 4: 120, 5: 180, 6: 240}
    sectors = {segment: (2, start, 60) for segment, start in starts.items()}
    sectors |= {segment + 6: (1, start, 60) for segment, start in starts.items()}
    sectors |= {13: (0, 285, 90), 14: (0, 15, 90), 15: (0, 105, 90), 16: (0, 195, 90)}
    for segment, (level, start, width) in sectors.items():
        segment_mask = wall.segment == segment
        assert ((degrees[segment_mask] - start + 1) % 360).max() < width + 2
        assert abs(level_coordinate[segment_mask] - level - 0.5).max() < 0.55
    assert level_coordinate[wall.segment == 17].max() < 0.05


def test_segments_within_level_have_equal_volumes(ellipsoid):
    volumes = np.bincount(ellipsoid.wall.segment, ellipsoid.wall.volumes)
    for level in (volumes[1:7], volumes[7:13], volumes[13:17]):
        assert level == pytest.approx(level.mean(), rel=0.02)


def test_open_ring_preserves_gap_and_volumes(ellipsoid_study):
    labels, grid = ellipsoid_study.labels, ellipsoid_study.stack.grid
    points = grid.compute_voxel_centres().reshape(*grid.shape, 3)
    myocardium = labels.myocardium & ~((points[..., 2] > -8) & (compute_rotational_degrees(points) < 100))
    ventricle = shapes.build_left_chamber(
        modify_study(ellipsoid_study, labels=labels.replace_masks(myocardium=myocardium))
    )
    assert ventricle.wall.volumes.sum() == pytest.approx(myocardium.sum() * grid.voxel_volume, rel=0.02)
    assert compute_enclosed_volume(ventricle.cavity_surface) == pytest.approx(
        compute_half_ellipsoid_volume(*ENDOCARDIAL_SEMI_AXES), rel=0.02
    )
    gap_point = np.array([[-28.0, 0, -3]])
    assert ventricle.grid.interpolate_values(ventricle.epicardium_distance, gap_point) > 1


def test_basal_rim_without_cavity_only_raises_base(ellipsoid_study, ellipsoid_heart):
    labels, grid = ellipsoid_study.labels, ellipsoid_study.stack.grid
    last_index = np.flatnonzero(labels.cavity.any((1, 2)))[-1]
    myocardium = labels.myocardium.copy()
    myocardium[last_index + 1] = myocardium[last_index] & (
        compute_rotational_degrees(grid.compute_voxel_centres().reshape(*grid.shape, 3)[last_index]) > 270
    )
    study = modify_study(ellipsoid_study, labels=labels.replace_masks(myocardium=myocardium))
    heart = build_ventricle(study, Settings())
    assert heart.left_ventricle.wall_surface.points[:, 2].max() == pytest.approx(8 / 4, abs=0.1)
    assert compute_angle_degrees(heart.long_axis, ellipsoid_heart.long_axis) < 0.1


def test_slice_without_myocardium_is_interpolated(ellipsoid_study, ellipsoid):
    myocardium = ellipsoid_study.labels.myocardium.copy()
    myocardium[6] = False
    study = modify_study(ellipsoid_study, labels=ellipsoid_study.labels.replace_masks(myocardium=myocardium))
    assert shapes.build_left_chamber(study).wall.volumes.sum() == pytest.approx(ellipsoid.wall.volumes.sum(), rel=0.01)
