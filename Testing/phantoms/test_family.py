"""The random family violates each prior, and its ground truth, labels and motion remain consistent."""

from dataclasses import replace

import numpy as np
import pytest

from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.phantoms.cycle import CycleState
from WarpPINNFibersLib.phantoms.family import random_heart, sample_variant
from WarpPINNFibersLib.phantoms.heart import synthetic_heart
from WarpPINNFibersLib.phantoms.kinematics import Deformation
from WarpPINNFibersLib.phantoms.wall_nodes import build_wall_nodes

SAMPLE_POINTS = np.random.default_rng(0).uniform((-90, -65, -90), (55, 65, 40), (3000, 3)).T
PLAIN_PAIR_OPTIONS = {"frames": 2, "realistic": False}


def compute_volume_ratio(deformation, points):
    return np.linalg.det(deformation.push_forward(points, np.eye(3)[..., None]).transpose(2, 0, 1))


@pytest.mark.parametrize("seed", range(24))
def test_deformation_is_invertible_and_has_prescribed_volume_ratio(seed):
    variant = sample_variant(seed)
    deformation = Deformation(
        variant, CycleState.from_phase(variant.systole_fraction, variant.lesion, variant.systole_fraction)
    )
    assert deformation.state.narrowing == pytest.approx(1)
    np.testing.assert_allclose(
        deformation.undeform_points(deformation.deform_points(SAMPLE_POINTS)), SAMPLE_POINTS, atol=1e-3
    )
    assert compute_volume_ratio(deformation, SAMPLE_POINTS).min() > 0
    wall_points = build_wall_nodes(variant).points[:, ::7]
    np.testing.assert_allclose(compute_volume_ratio(deformation, wall_points), variant.wall_volume, atol=1e-5)


def test_sample_variant_covers_parameter_ranges():
    variants = [sample_variant(seed) for seed in range(200)]
    expected_ranges = {"wall_volume": (0.9, 1), "twist_degrees": (-5, 15), "apex_fraction": (0, 0.35), "wall": (6, 16)}
    for name, (low, high) in expected_ranges.items():
        values = [getattr(variant, name) for variant in variants]
        assert (min(values), max(values)) == pytest.approx((low, high), abs=(high - low) / 10)
    assert len({variant.lesion and variant.lesion.segment for variant in variants}) == 17


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_true_labels_match_true_volumes_and_include_compacted_trabeculae(seed):
    heart = random_heart(seed, thickness_mm=1.5, gap_mm=0, pixel_mm=2, breath_hold_mm=0, **PLAIN_PAIR_OPTIONS)
    truth, voxel_ml = heart.truth, heart.study.stack.grid.voxel_volume / 1000
    labels = [heart.labels_at(frame) for frame in (0, 1)]
    assert [frame_labels.cavity.sum() * voxel_ml for frame_labels in labels] == pytest.approx(
        truth.cavity_volume_ml, rel=0.025
    )
    right_volumes_ml = truth.right_ventricle.cavity_volume_ml
    assert [frame_labels.right_ventricle.sum() * voxel_ml for frame_labels in labels] == pytest.approx(
        right_volumes_ml, rel=0.03
    )
    assert labels[0].myocardium.sum() * voxel_ml * 1.05 == pytest.approx(truth.mass_g, rel=0.02)
    assert labels[1].myocardium.sum() > (heart.variant.wall_volume + 0.01) * labels[0].myocardium.sum()


def test_wall_node_centroid_matches_monte_carlo_for_offset_epicardium():
    variant = replace(sample_variant(0), radius=26, wall=8, epicardial_offset=(-2.4, 0))
    nodes = build_wall_nodes(variant)
    points = np.random.default_rng(0).uniform((-38, -38, 0), (38, 38, variant.base_height), (200_000, 3))
    inner = ((points / (26, 26, variant.apex_depth)) ** 2).sum(1)
    outer = (((points + np.array([2.4, 0, 0])) / (34, 34, variant.apex_depth + variant.apex_wall)) ** 2).sum(1)
    is_basal = nodes.segment <= 6
    mean_x = np.average(nodes.points[0, is_basal], weights=nodes.volumes[is_basal])
    assert mean_x == pytest.approx(points[(inner > 1) & (outer < 1), 0].mean(), abs=0.3)
    assert mean_x < -5


@pytest.mark.parametrize("frame", [0, 1])
def test_labelled_on_applies_drawing_error_on_any_frame(frame):
    heart = random_heart(4, drawing_error_mm=0.8, **PLAIN_PAIR_OPTIONS).labelled_on(frame)
    manual_labels, true_labels = heart.study.labels, heart.labels_at(frame)
    dice = (
        2
        * (manual_labels.myocardium & true_labels.myocardium).sum()
        / (manual_labels.myocardium.sum() + true_labels.myocardium.sum())
    )
    assert 0.8 < dice < 0.97
    assert (manual_labels.myocardium.astype(int) + manual_labels.cavity + manual_labels.right_ventricle).max() == 1
    np.testing.assert_allclose(heart.motion.displacement(heart.wall_points()[0])[frame], 0, atol=1e-6)
    direct_heart = random_heart(4, drawing_error_mm=0.8, reference_frame=frame, **PLAIN_PAIR_OPTIONS)
    np.testing.assert_array_equal(direct_heart.study.labels.cavity, manual_labels.cavity)


def test_right_truth_is_in_range_for_normal_and_dilated_variants():
    normal, dilated = (synthetic_heart(n, frames=2, pixel_mm=5).truth.right_ventricle for n in ("normal", "dilated_rv"))
    assert 50 < normal.ejection_fraction < 60
    assert -26 < normal.four_chamber_strain[1] < normal.peak_strain("longitudinal") < -19
    assert 19 < normal.tapse_mm < 24
    assert dilated.cavity_volume_ml[0] > 1.3 * normal.cavity_volume_ml[0]
    assert dilated.ejection_fraction < 35
    assert dilated.tapse_mm < 14


def test_free_wall_motion_matches_images_and_conserves_volume():
    heart = synthetic_heart(frames=2, pixel_mm=1, thickness_mm=1, noise=0)
    cine, points = heart.study.stack, heart.free_wall_points()
    deformed_points = points + heart.motion.displacement(points)[1]
    assert np.median(cine.grid.interpolate_values(cine.frames[1], deformed_points)) == pytest.approx(120, abs=10)
    assert abs(np.linalg.det(heart.motion.deformation_gradient(points)[1]) - 1).max() < 0.1


@pytest.mark.parametrize("seed", [-1, 0.5])
def test_random_heart_rejects_invalid_seed(seed):
    with pytest.raises(InputError, match="seed"):
        random_heart(seed)
