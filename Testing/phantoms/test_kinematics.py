"""The synthetic motion is incompressible, invertible and smooth, and has a physiological time course."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from WarpPINNFibersLib.phantoms.cycle import CycleState
from WarpPINNFibersLib.phantoms.heart import synthetic_heart
from WarpPINNFibersLib.phantoms.kinematics import Deformation
from WarpPINNFibersLib.phantoms.variants import VARIANTS, Lesion, Variant

COARSE_OPTIONS = {"frames": 10, "pixel_mm": 5}
SAMPLE_POINTS = np.random.default_rng(0).uniform((-55, -55, -90), (55, 55, 40), (4000, 3))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.sampled_from(["akinetic", "dyskinetic", "delayed"]), st.integers(1, 16), st.floats(0, 1))
def test_inverse_round_trips_for_any_lesion_and_phase(kind, segment, phase):
    variant = Variant(lesion=Lesion(kind, segment))
    deformation = Deformation(variant, CycleState.from_phase(phase, variant.lesion))
    deformed_points = deformation.deform_points(SAMPLE_POINTS.T)
    np.testing.assert_allclose(deformation.undeform_points(deformed_points), SAMPLE_POINTS.T, atol=1e-4)
    float32_points = deformation.undeform_points(deformed_points.astype(np.float32))
    assert float32_points.dtype == np.float32
    assert np.percentile(abs(float32_points - SAMPLE_POINTS.T), 99.9) < 0.05


@pytest.mark.parametrize("variant", VARIANTS)
def test_deformation_conserves_wall_volume_and_does_not_fold(variant):
    heart = synthetic_heart(variant, reference_frame=3, **COARSE_OPTIONS)
    wall_points = heart.wall_points()[0][::5]
    np.testing.assert_allclose(np.linalg.det(heart.motion.deformation_gradient(wall_points)), 1, atol=1e-5)
    assert np.linalg.det(heart.motion.deformation_gradient(heart.motion.placement.to_lps(SAMPLE_POINTS.T))).min() > 0


@pytest.mark.parametrize("variant", VARIANTS)
def test_deformation_is_continuous_at_apex(variant):
    deformation = Deformation(VARIANTS[variant], CycleState.from_phase(0.4, VARIANTS[variant].lesion))
    angles = np.linspace(0, 2 * np.pi, 24)
    ring = np.stack([0.01 * np.cos(angles), 0.01 * np.sin(angles), np.full(24, -VARIANTS[variant].apex_depth - 4)])
    assert np.ptp(deformation.deform_points(ring), axis=1).max() < 0.05


def test_deformation_gradient_matches_finite_differences():
    heart = synthetic_heart("dyskinetic", scale=0.1, **COARSE_OPTIONS)
    points, step = heart.wall_points()[0][::50], np.array([1e-4, -2e-4, 3e-4])
    deformed_step = step + heart.motion.displacement(points + step) - heart.motion.displacement(points)
    np.testing.assert_allclose(heart.motion.deformation_gradient(points) @ step, deformed_step, atol=1e-6)


def test_trajectories_are_independent_of_start_and_reference_frame():
    baseline = synthetic_heart("akinetic", **COARSE_OPTIONS)
    phase_shifted = synthetic_heart("akinetic", end_diastole_frame=7, reference_frame=1, **COARSE_OPTIONS)
    trajectories = [
        heart.wall_points()[0] + heart.motion.displacement(heart.wall_points()[0])
        for heart in (baseline, phase_shifted)
    ]
    np.testing.assert_allclose(trajectories[1], np.roll(trajectories[0], 7, axis=0), atol=1e-6)
    np.testing.assert_allclose(trajectories[1][1], phase_shifted.wall_points()[0], atol=1e-6)
    assert (phase_shifted.study.reference_frame, phase_shifted.truth.end_systole_frame) == (1, 1)


def test_base_descends_and_apex_is_nearly_stationary():
    heart = synthetic_heart(**COARSE_OPTIONS)
    variant = heart.variant
    apex, annulus = (0, 0, -variant.apex_depth - variant.apex_wall), (variant.radius + 3, 0, variant.base_height)
    points = heart.motion.placement.to_lps(np.array([apex, annulus]).T)
    apex_displacement, annulus_displacement = heart.motion.displacement(points)[4] @ heart.long_axis
    assert abs(apex_displacement) < 1.5
    assert -14.5 < annulus_displacement < -12


@pytest.mark.parametrize("kind", ["akinetic", "dyskinetic", "delayed"])
@pytest.mark.parametrize("curve", ["narrowing", "shortening", "twist", "lesion"])
def test_activation_curves_are_periodic_and_smooth(curve, kind):
    values = np.array(
        [getattr(CycleState.from_phase(phase, Lesion(kind, 9)), curve) for phase in np.arange(-20, 1020) / 1000]
    )
    assert values[20] == 0
    assert abs(np.diff(values, 2)).max() < 1e-3


def test_filling_has_early_wave_diastasis_and_atrial_wave_after_untwisting():
    states = [CycleState.from_phase(phase, None) for phase in np.arange(100) / 100]
    filling = -np.diff([state.narrowing for state in states])
    early_wave, diastasis, atrial_wave = filling[40:70].max(), filling[72:82].max(), filling[84:].max()
    assert early_wave > atrial_wave > 5 * diastasis > 0
    assert states[50].twist < 0.5 < 0.8 < states[50].narrowing
