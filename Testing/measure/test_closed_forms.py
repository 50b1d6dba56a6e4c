"""Measurements of motions that have a closed-form solution."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.known_motions import build_affine_case, build_true_case
from support.studies import mark_artifacts

from WarpPINNFibersLib import Settings
from WarpPINNFibersLib.measure.cycle import find_cycle
from WarpPINNFibersLib.measure.kinematics import compute_cofactor, compute_determinant
from WarpPINNFibersLib.measure.measurements import measure_heart
from WarpPINNFibersLib.measure.peaks import StrainCurves
from WarpPINNFibersLib.measure.regions import SegmentCoverage
from WarpPINNFibersLib.measure.values import COMPONENTS


def build_axial_stretch(axial_stretch, transverse_stretch):
    axis = build_true_case().anatomy.long_axis
    return transverse_stretch * np.eye(3) + (axial_stretch - transverse_stretch) * np.outer(axis, axis)


def get_peak_strains(measurements):
    return [measurements.key_values[f"peak_{component}_strain"].value for component in COMPONENTS]


def test_determinant_and_cofactor_match_lapack():
    matrices = np.random.default_rng(0).normal(size=(4, 5, 3, 3))
    assert compute_determinant(matrices) == pytest.approx(np.linalg.det(matrices))
    inverse = np.linalg.inv(matrices)
    assert compute_cofactor(matrices) == pytest.approx(
        np.linalg.det(matrices)[..., None, None] * inverse.swapaxes(-1, -2)
    )


@pytest.mark.parametrize("axes", ["wall", "fixed"])
def test_rigid_motion_has_zero_strain_and_twist(axes):
    rotation = Rotation.from_rotvec([5, -4, 7], degrees=True).as_matrix()
    measurements = build_affine_case([np.eye(3), rotation], [[0, 0, 0], [2, 1, -1]]).measure_chamber(strain_axes=axes)
    assert measurements.strain == pytest.approx(0, abs=1e-3)
    for key in ("ejection_fraction", "peak_twist", "thickening", "volume_change"):
        assert measurements.key_values[key].value == pytest.approx(0, abs=1e-3), key


@pytest.mark.parametrize("mirrored", [False, True])
def test_rotation_is_positive_anticlockwise_from_apex(mirrored):
    apex_direction = -build_true_case().anatomy.long_axis
    case = build_affine_case([np.eye(3), Rotation.from_rotvec(8 * apex_direction, degrees=True).as_matrix()])
    measurements = replace(case, anatomy=replace(case.anatomy, mirrored=mirrored)).measure_chamber()
    for key in ("basal_rotation", "apical_rotation"):
        assert measurements.curves[key].values == pytest.approx([0, -8 if mirrored else 8], abs=1e-3)


@pytest.mark.parametrize(("strain_measure", "expected"), [("engineering", -10), ("green-lagrange", 50 * (0.9**2 - 1))])
def test_isotropic_contraction_matches_closed_form(strain_measure, expected):
    measurements = build_affine_case([np.eye(3), 0.9 * np.eye(3)]).measure_chamber(strain_measure=strain_measure)
    assert measurements.strain[1] == pytest.approx(expected, abs=1e-3)
    assert measurements.strain_definition.lower().startswith(strain_measure)
    assert measurements.key_values["ejection_fraction"].value == pytest.approx(100 * (1 - 0.9**3), abs=1e-3)
    assert measurements.key_values["thickening"].value == pytest.approx(-10, abs=1e-3)
    for suffix in ("", "_low", "_high"):
        assert measurements.curves[f"fiber_stretch{suffix}"].values == pytest.approx([1, 0.9])
        assert measurements.curves[f"det_f{suffix}"].values == pytest.approx([1, 0.9**3])


def test_axial_stretch_gives_principal_strains_on_fixed_axes_only():
    case = build_affine_case([np.eye(3), build_axial_stretch(0.85, 1.02)])
    assert case.measure_chamber(strain_axes="fixed").strain[1, :, :, :3] - [2, 2, -15] == pytest.approx(0, abs=1e-3)
    longitudinal = case.measure_chamber().regional["peak_longitudinal_strain"]
    assert longitudinal["basal"].value == pytest.approx(-15, abs=0.5)
    assert longitudinal["apical"].value > -14


def test_strain_is_relative_to_end_diastole_for_end_systolic_reference():
    rotation = Rotation.from_rotvec([4, 3, -5], degrees=True).as_matrix()
    case = build_affine_case([rotation @ build_axial_stretch(1 / 0.85, 1 / 0.97), np.eye(3)], reference_frame=1)
    measurements = case.measure_chamber(strain_axes="fixed")
    assert (measurements.reference_frame, measurements.end_diastole_frame, measurements.end_systole_frame) == (1, 0, 1)
    assert not measurements.strain[0].any()
    assert get_peak_strains(measurements)[:3] == pytest.approx([-3, -3, -15], abs=0.01)
    volume_ratio = 1 / (0.85 * 0.97**2)
    reference_values = build_true_case().measure_chamber().key_values
    for key in ("end_diastolic_volume", "mass"):
        assert measurements.key_values[key].value == pytest.approx(volume_ratio * reference_values[key].value, rel=1e-4)


@pytest.mark.parametrize(("last_volume", "end_diastole"), [(1.015, 0), (1.03, 2)])
def test_end_diastole_is_reference_frame_within_volume_tolerance(last_volume, end_diastole):
    measurements = build_affine_case(
        [volume ** (1 / 3) * np.eye(3) for volume in (1, 0.8, last_volume)]
    ).measure_chamber()
    assert (measurements.end_diastole_frame, measurements.end_systole_frame) == (end_diastole, 1)


def test_rates_and_time_to_peak_match_cosine():
    """λ = 1 − a (1 − cos 2πt) / 2 over one second peaks at 500 ms, and its rate at ±aπ."""
    stretch = 1 - 0.1 * (1 - np.cos(2 * np.pi * np.arange(20) / 20)) / 2
    values = build_affine_case(stretch[:, None, None] * np.eye(3)).measure_chamber().key_values
    assert values["time_to_peak_fiber"].value == pytest.approx(500)
    assert values["dispersion_fiber"].value == pytest.approx(0, abs=0.01)
    assert values["systolic_fiber_rate"].value == pytest.approx(-0.1 * np.pi, rel=2e-3)
    assert values["early_diastolic_fiber_rate"].value == pytest.approx(0.1 * np.pi, rel=2e-3)
    assert "no separate wave" in values["late_diastolic_fiber_rate"].missing


def test_time_to_peak_is_interpolated_between_frames():
    stretch = 1 - 0.1 * (1 - np.cos(2 * np.pi * np.arange(11) / 11)) / 2
    values = build_affine_case(stretch[:, None, None] * np.eye(3)).measure_chamber().key_values
    assert values["time_to_peak_radial"].value == pytest.approx(5.5 * 50, abs=0.1)


def test_mitral_excursion_is_positive_towards_apex():
    measurements = build_affine_case(
        [np.eye(3)] * 2, [[0, 0, 0], -3 * build_true_case().anatomy.long_axis]
    ).measure_chamber()
    assert measurements.key_values["mitral_excursion"].value == pytest.approx(3)


def test_repeats_add_spread_and_keep_first_value():
    cases = [build_affine_case([np.eye(3), scale * np.eye(3)]) for scale in (0.90, 0.91, 0.92)]
    study, motions = mark_artifacts(cases[0].study), [case.motion for case in cases]
    measurements = measure_heart(study, cases[0].anatomy, motions, Settings(repeats=3))["left_ventricle"]
    for peak in (measurements.key_values["peak_radial_strain"], measurements.regional["peak_fiber_strain_epi"]["aha3"]):
        assert (peak.value, peak.spread) == pytest.approx((-10, 1))
        assert peak.text == "-10.0 ± 1.0"
    assert measurements.key_values["quality"].spread is None
    assert measurements.strain_spread[1] == pytest.approx(1)
    assert cases[0].measure_chamber().key_values["peak_radial_strain"].spread is None


def build_isotropic_case(scale_factors):
    return build_affine_case(np.multiply.outer(scale_factors, np.eye(3)))


def test_2d_strain_matches_transverse_and_isotropic_contraction():
    """A transverse contraction scales every ring and its thickness. An isotropic one scales the long-axis contours."""
    values = build_affine_case([np.eye(3), build_axial_stretch(1, 0.9)]).measure_chamber().key_values
    assert [values[key].value for key in ("gcs_2d_endo", "gcs_2d_wall", "grs_2d_wall")] == pytest.approx(
        [-10] * 3, abs=0.1
    )
    values = build_isotropic_case([1, 0.9]).measure_chamber().key_values
    assert [value.value for key, value in values.items() if "gls_2d" in key] == pytest.approx([-10] * 8, abs=0.1)


def test_through_plane_translation_changes_only_2d_strain():
    measurements = build_affine_case(
        [np.eye(3), 0.999 * np.eye(3)], [[0, 0, 0], -6 * build_true_case().anatomy.long_axis]
    ).measure_chamber()
    assert measurements.key_values["peak_circumferential_strain"].value == pytest.approx(-0.1, abs=0.01)
    assert measurements.key_values["gcs_2d_endo"].value > 2


def measure_strain_curve(circumferential):
    """Measure one strain curve of 12 frames, in a cycle whose cavity is smallest on frame 4."""
    case = build_true_case().select_frames([0] * 12)
    cavity = np.array([10, 9, 7, 6, 5, 6, 7, 8, 9, 9, 9.5, 9.8])
    strain = np.broadcast_to(np.array(circumferential, float)[:, None, None], (12, 20, 1))
    curves = StrainCurves(
        "circumferential", strain, ("wall",), find_cycle(case.study, cavity), SegmentCoverage(case.ventricle), None
    )
    return {key: regions["aha1"].value for key, regions in curves.extract_measurements(cavity).regional.items()}


def test_peak_strain_ignores_diastolic_lengthening():
    values = measure_strain_curve([0, -1, -2, -3, -4, -3, 0, 3, 6, 7, 4, 1])
    assert values["peak_circumferential_strain"] == -4
    assert values["time_to_peak_circumferential_share"] == pytest.approx(100 * 4 / 12, abs=1e-3)
    assert values["post_systolic_index_circumferential"] == 0
    assert values["systolic_circumferential_rate"] < 0


def test_post_systolic_shortening_gives_peak_and_index():
    values = measure_strain_curve([0, 1, -3, -7, -6, -8, -10, -8, -5, -3, -2, -1])
    assert values["peak_circumferential_strain"] == -10
    assert values["peak_systolic_circumferential_strain"] == -7
    assert values["end_systolic_circumferential_strain"] == -6
    assert values["post_systolic_index_circumferential"] == pytest.approx(40)


def test_end_systole_precedes_minimum_volume_on_plateau():
    volumes = np.array([1, 0.96, 0.9, 0.85, 0.82, 0.817, 0.815, 0.87, 0.93, 0.98])
    measurements = build_isotropic_case(volumes ** (1 / 3)).measure_chamber()
    assert measurements.end_systole_frame == 4
    assert measurements.key_values["ejection_fraction"].value == pytest.approx(18.5, abs=0.01)


def test_cycle_percentages_do_not_require_frame_times():
    case = build_isotropic_case(1 - 0.1 * np.sin(np.pi * np.arange(10) / 10) ** 2)
    for variant in (case, case.replace_stack_fields(times_ms=None)):
        measurements = variant.measure_chamber()
        assert measurements.key_values["time_to_peak_circumferential_share"].value == pytest.approx(50)
        assert measurements.cycle_percent == pytest.approx(np.arange(0, 100, 10))


def test_time_caveat_is_noted_on_every_time_and_rate():
    values = build_true_case().replace_stack_fields(time_caveat="Guessed.").measure_chamber().key_values.values()
    for value in values:
        if value.value is not None:
            assert (value.note == "Guessed.") == (value.unit in ("ms", "1/s", "ml/s")), value.label
