"""The ground truth matches closed forms and Monte Carlo estimates."""

import numpy as np
import pytest
from support.known_motions import build_true_case

from WarpPINNFibersLib import Settings
from WarpPINNFibersLib.phantoms.heart import synthetic_heart
from WarpPINNFibersLib.phantoms.scoring import compare_timing
from WarpPINNFibersLib.phantoms.variants import Variant

COARSE_OPTIONS = {"frames": 10, "pixel_mm": 5}
SEGMENTS = [f"aha{number}" for number in range(1, 17)]


def get_end_systolic_strain(truth):
    return np.array([truth.strain_curve("circumferential", segment)[truth.end_systole_frame] for segment in SEGMENTS])


def test_normal_variant_has_physiological_values():
    truth = synthetic_heart(**COARSE_OPTIONS).truth
    assert -20 < truth.peak_strain("circumferential") < -17
    assert -18 < truth.peak_strain("longitudinal") < -15
    assert 35 < truth.thickening() < 55
    assert 57 < truth.ejection_fraction < 63
    assert 12 < truth.mitral_excursion_mm.max() < 14
    assert truth.twist_degrees.max() == pytest.approx(10, abs=0.2)
    assert truth.peak_strain("circumferential", layer="endo") < truth.peak_strain("circumferential", layer="epi")
    assert truth.end_systole_frame == 4
    np.testing.assert_allclose(truth.strain[0], 0, atol=1e-5)


def test_uniform_contraction_matches_closed_form():
    thin_shell = Variant(
        radius=30,
        apex_depth=60,
        base_height=0,
        wall=1e-3,
        apex_wall=1e-3,
        narrowing=0.2,
        shortening=0.2,
        twist_degrees=0,
        lateral_excess=0,
    )
    truth = synthetic_heart(thin_shell, frames=2, pixel_mm=5).truth
    assert truth.cavity_volume_ml[0] == pytest.approx(2 / 3 * np.pi * 30**2 * 60 / 1000, rel=1e-3)
    assert truth.ejection_fraction == pytest.approx(100 * (1 - 0.8**3), abs=0.01)
    for component in ("circumferential", "longitudinal", "fiber"):
        assert truth.peak_strain(component) == pytest.approx(-20, abs=0.01)
    assert truth.peak_strain("radial") == pytest.approx(100 * (1 / 0.8**2 - 1), abs=0.05)
    assert truth.thickening() == pytest.approx(100 * (1 / 0.8**2 - 1), abs=0.05)
    np.testing.assert_allclose(truth.green_lagrange_strain[1, ..., 0], 50 * (0.8**2 - 1), atol=0.01)


def test_segment_means_and_mass_match_monte_carlo():
    heart = synthetic_heart("dyskinetic", frames=2, pixel_mm=5)
    points = np.random.default_rng(0).uniform((-34, -34, -72), (34, 34, 20), (200_000, 3))
    inner, outer = (((points / radii) ** 2).sum(1) for radii in ((26, 26, 66), (34, 34, 71.5)))
    in_wall = (inner > 1) & (outer < 1)
    assert heart.truth.mass_g == pytest.approx(1.05 * in_wall.mean() * 68 * 68 * 92 / 1000, rel=0.01)

    x, y, z = points[in_wall].T
    lps = heart.motion.placement.to_lps(points[in_wall].T)
    circumferential = np.cross(lps - heart.motion.placement.centre_lps, heart.long_axis)
    deformed_directions = np.einsum("nab,nb->na", heart.motion.deformation_gradient(lps)[1], circumferential)
    strain = 100 * (np.linalg.norm(deformed_directions, axis=1) / np.linalg.norm(circumferential, axis=1) - 1)
    level, azimuth = ((20 - z) // (86 / 3)).astype(int), np.degrees(np.arctan2(-y, x))
    segment = 1 + 6 * level + np.where(level < 2, (azimuth - 60) % 360 // 60, (azimuth - 45) % 360 // 90)
    means = [strain[segment == number].mean() for number in range(1, 17)]
    np.testing.assert_allclose(get_end_systolic_strain(heart.truth), means, atol=0.4)
    assert heart.truth.peak_strain("circumferential") == pytest.approx(strain[level < 3].mean(), abs=0.1)


def test_plane_strain_matches_closed_form():
    variant = Variant(30, 60, 0, narrowing=0.2, shortening=0.2, lateral_excess=0, apex_fraction=1, swing_mm=(0, 0))
    strain = synthetic_heart(variant, frames=2, pixel_mm=5).truth.plane_strain
    z = np.array([15, 30, 45])
    radii = 24 * np.sqrt(1 - (z / 48) ** 2) / (30 * np.sqrt(1 - (z / 60) ** 2))
    assert strain["gcs_2d_endo"][1] == pytest.approx(100 * (radii.mean() - 1), abs=0.2)
    assert strain["gls_2d_endo"][1] == pytest.approx(-20, abs=0.05)
    assert strain["gcs_2d_endo"][1] < strain["gcs_2d_wall"][1] < 0 < strain["grs_2d_wall"][1]


def test_twist_shortens_left_handed_epicardial_fibers():
    untwisted, twisted = (
        synthetic_heart(Variant(twist_degrees=degrees), frames=2, pixel_mm=5).truth for degrees in (0, 10)
    )
    assert twisted.peak_strain("fiber", layer="epi") < untwisted.peak_strain("fiber", layer="epi") - 2
    assert twisted.peak_strain("fiber", layer="endo") > untwisted.peak_strain("fiber", layer="endo") + 1


@pytest.mark.parametrize(("variant", "low", "high"), [("akinetic", -2, 1), ("dyskinetic", 6, 12), ("delayed", -7, -3)])
def test_lesion_segment_has_least_shortening(variant, low, high):
    heart = synthetic_heart(variant, frames=20, pixel_mm=5)
    strain = get_end_systolic_strain(heart.truth)
    assert low < strain[heart.sick_segment - 1] < high
    assert strain[heart.sick_segment - 1] > np.delete(strain, heart.sick_segment - 1).max() + 4


@pytest.mark.parametrize("segment", range(1, 17))
def test_sick_segment_moves_lesion_to_any_segment(segment):
    strain = get_end_systolic_strain(synthetic_heart("dyskinetic", sick_segment=segment, frames=2, pixel_mm=5).truth)
    assert strain.argmax() + 1 == segment
    assert strain.max() > 0


def test_delayed_septum_prestretches_and_peaks_late():
    truth = synthetic_heart("delayed", frames=20, pixel_mm=5).truth
    septum, lateral = (truth.strain_curve("circumferential", region) for region in ("aha9", "aha12"))
    assert septum[2] > 0 > lateral[2]
    assert septum.argmin() >= lateral.argmin() + 3


def test_scale_changes_sizes_and_not_strain():
    human, mouse = (synthetic_heart(scale=scale, **COARSE_OPTIONS).truth for scale in (1, 0.1))
    np.testing.assert_allclose(mouse.strain, human.strain)
    np.testing.assert_allclose(mouse.cavity_volume_ml, human.cavity_volume_ml / 1000)
    np.testing.assert_allclose(mouse.thickness_mm, human.thickness_mm / 10)


def test_compare_timing_agrees_with_measurements_of_true_motion():
    case = build_true_case(frames=30, pixel_mm=2.5)
    comparisons = compare_timing(case.heart, case.measure_chamber(), Settings())
    for component in ("circumferential", "longitudinal"):
        assert abs(comparisons[f"time_to_peak_{component}"].error) < 20
        for wave in ("systolic", "early_diastolic", "late_diastolic"):
            rate = comparisons[f"{wave}_{component}_rate"]
            assert rate.measured.value == pytest.approx(rate.true, rel=0.25)
    assert comparisons["systolic_circumferential_rate"].true < 0 < comparisons["peak_ejection_rate"].true
