"""Measurements of the synthetic heart's true motion match its ground truth, which uses no mesh and no image."""

from dataclasses import replace

import numpy as np
import pytest
from support.known_motions import build_true_case
from support.studies import modify_study

from WarpPINNFibersLib.measure.planes import identify_views
from WarpPINNFibersLib.measure.values import COMPONENTS

FINE_SAMPLING = {"frames": 30, "pixel_mm": 2.0}


@pytest.fixture(scope="module")
def normal_result():
    case = build_true_case(**FINE_SAMPLING)
    return case.measure_chamber(), case.heart.truth


def to_array(values):
    return np.array([value.value for value in values], float)


def test_strain_matches_truth_in_every_frame_region_and_layer(normal_result):
    measurements, truth = normal_result
    assert (measurements.end_diastole_frame, measurements.end_systole_frame) in {
        (0, truth.end_systole_frame - offset) for offset in (0, 1)
    }
    assert measurements.strain[:, 0] == pytest.approx(truth.strain[:, 0], abs=0.4, rel=0.04)
    assert measurements.strain == pytest.approx(truth.strain, abs=1.0, rel=0.05)
    for component in COMPONENTS:
        for layer, suffix in (("wall", ""), ("endo", "_endo"), ("midwall", "_midwall"), ("epi", "_epi")):
            peak = measurements.key_values[f"peak_{component}_strain{suffix}"].value
            assert peak == pytest.approx(truth.peak_strain(component, layer=layer), abs=0.8)


def test_green_lagrange_strain_matches_truth():
    case = build_true_case()
    expected = case.heart.truth.green_lagrange_strain
    assert case.measure_chamber(strain_measure="green-lagrange").strain[:, 0] == pytest.approx(
        expected[:, 0], abs=0.6, rel=0.02
    )


def test_global_values_match_truth(normal_result):
    measurements, truth = normal_result
    volumes = truth.cavity_volume_ml
    expected = {
        "end_diastolic_volume": volumes.max(),
        "end_systolic_volume": volumes.min(),
        "stroke_volume": np.ptp(volumes),
        "ejection_fraction": truth.ejection_fraction,
        "mass": truth.mass_g,
        "peak_twist": truth.twist_degrees.max(),
        "mitral_excursion": truth.mitral_excursion_mm.max(),
    }
    assert {key: measurements.key_values[key].value for key in expected} == pytest.approx(expected, rel=0.03)
    assert measurements.curves["cavity_volume"].values == pytest.approx(volumes, rel=0.02)
    assert measurements.curves["twist"].values == pytest.approx(truth.twist_degrees, abs=0.3)
    assert measurements.curves["det_f"].values == pytest.approx(1, abs=1e-3)
    assert not any(value.missing or value.note for key, value in measurements.key_values.items() if "_index" not in key)


def test_torsion_equals_twist_per_level_distance(normal_result):
    heart = build_true_case(**FINE_SAMPLING).heart
    points, segment = heart.wall_points()
    heights = points @ heart.long_axis
    distance_cm = (heights[segment <= 6].mean() - heights[segment >= 13].mean()) / 10
    torsion = normal_result[0].key_values["peak_torsion"].value
    assert torsion == pytest.approx(heart.truth.twist_degrees.max() / distance_cm, rel=0.08)


@pytest.mark.parametrize("variant", ["normal", "hypertrophic", "akinetic"])
def test_thickness_and_thickening_match_truth(variant):
    case = build_true_case(variant)
    measurements, truth = case.measure_chamber().regional, case.heart.truth
    for key, frame in (("end_diastolic_thickness", 0), ("end_systolic_thickness", truth.end_systole_frame)):
        assert to_array(measurements[key].values()) == pytest.approx(truth.thickness_mm[frame], rel=0.08)
    thickening = [truth.thickening(region) for region in measurements["thickening"]]
    assert to_array(measurements["thickening"].values()) == pytest.approx(thickening, abs=3)


@pytest.mark.parametrize("component", ["circumferential", "longitudinal", "radial"])
def test_strain_rates_match_finely_sampled_cycle(normal_result, component):
    curve = build_true_case(frames=100, pixel_mm=5).heart.truth.strain_curve(component)
    sign = np.sign(curve[40])
    rate = np.gradient(sign * curve / 100, 0.009)
    expected = sign * np.array([rate[:40].max(), rate[40:80].min(), rate[80:].min()])
    keys = (f"{phase}_{component}_rate" for phase in ("systolic", "early_diastolic", "late_diastolic"))
    assert to_array(normal_result[0].key_values[key] for key in keys) == pytest.approx(expected, rel=0.08)
    assert normal_result[0].key_values[f"time_to_peak_{component}"].value == pytest.approx(
        9 * abs(curve).argmax(), abs=15
    )


def test_dyskinetic_segment_keeps_positive_strain():
    case = build_true_case("dyskinetic")
    region = f"aha{case.heart.sick_segment}"
    measurements = case.measure_chamber().regional
    expected = case.heart.truth.peak_strain("circumferential", region)
    assert expected > 2
    assert measurements["peak_circumferential_strain"][region].value == pytest.approx(expected, abs=1.5)
    assert (
        measurements["systolic_circumferential_rate"][region].value
        > 0
        > measurements["systolic_circumferential_rate"]["mid"].value
    )


def test_delayed_septum_has_late_peak_and_dispersion():
    case = build_true_case("delayed", frames=20)
    measurements, truth = case.measure_chamber(), case.heart.truth
    expected_ms = [
        45 * abs(truth.strain_curve("circumferential", segment)).argmax() for segment in measurements.segments
    ]
    times = to_array(measurements.segment_values("time_to_peak_circumferential"))
    assert times == pytest.approx(expected_ms, abs=45)
    assert times[case.heart.sick_segment - 1] > np.median(times) + 100
    assert measurements.key_values["dispersion_circumferential"].value == pytest.approx(
        np.std(expected_ms, ddof=1), abs=12
    )


def test_end_systolic_reference_gives_equal_values():
    case = build_true_case(end_diastole_frame=7, reference_frame=1)
    measurements, truth = case.measure_chamber(), case.heart.truth
    assert (measurements.end_diastole_frame, measurements.end_systole_frame) == (7, 1)
    assert measurements.strain[:, 0, 0] == pytest.approx(truth.strain[:, 0, 0], abs=1)
    expected_values = build_true_case().measure_chamber().key_values
    for key in ("ejection_fraction", "time_to_peak_radial", "systolic_fiber_rate", "thickening", "peak_twist", "mass"):
        assert measurements.key_values[key].value == pytest.approx(expected_values[key].value, rel=0.06), key


def test_mouse_scale_preserves_strain_and_display_precision():
    mouse, human = build_true_case(scale=0.08, cycle_ms=120).measure_chamber(), build_true_case().measure_chamber()
    assert mouse.strain[:, 0] == pytest.approx(human.strain[:, 0], abs=0.3)
    assert float(mouse.key_values["mass"].text) == pytest.approx(0.08**3 * human.key_values["mass"].value, rel=0.02)
    rate = "systolic_radial_rate"
    assert mouse.key_values[rate].value == pytest.approx(900 / 120 * human.key_values[rate].value, rel=0.02)


def test_repeated_first_frame_preserves_values():
    repeated_frame_values = (
        build_true_case().select_frames([*range(10), 0], repeats_first_frame=True).measure_chamber().key_values
    )
    for key, value in build_true_case().measure_chamber().key_values.items():
        assert repeated_frame_values[key].value == pytest.approx(value.value, abs=0.05), key


@pytest.mark.parametrize("variant", ["normal", "akinetic"])
def test_2d_strain_matches_truth(variant):
    case = build_true_case(variant)
    measurements, truth = case.measure_chamber(), case.heart.truth.plane_strain
    assert set(truth) == {key for key in measurements.key_values if "_2d_" in key}
    for key, curve in truth.items():
        assert measurements.curves[key].values == pytest.approx(curve, abs=3.5 if "grs" in key else 1), key
        assert "2D" in measurements.key_values[key].label
    assert measurements.key_values["peak_longitudinal_strain"].label == "GLS (3D)"


def test_peak_flow_rates_match_truth(normal_result):
    flow = np.gradient(build_true_case(frames=100, pixel_mm=5).heart.truth.cavity_volume_ml, 0.009)
    rates = to_array(normal_result[0].key_values[f"peak_{phase}_rate"] for phase in ("ejection", "filling"))
    assert rates == pytest.approx([-flow.min(), flow.max()], rel=0.06)


def test_sizes_are_indexed_to_body_surface_area():
    case = build_true_case()
    assert "Height and weight" in case.measure_chamber().key_values["mass_index"].missing
    values = case.replace_study_fields(body_surface_m2=1.6).measure_chamber().key_values
    for key in ("end_diastolic_volume", "end_systolic_volume", "stroke_volume", "mass"):
        assert values[f"{key}_index"].value == pytest.approx(values[key].value / 1.6, rel=1e-4)
        assert values[f"{key}_index"].unit == f"{values[key].unit}/m²"


def test_model_estimates_are_labelled_and_not_in_headline(normal_result):
    measurements = normal_result[0]
    estimates = {key for key, value in measurements.key_values.items() if value.label.endswith("(model estimate)")}
    assert estimates >= {"peak_twist", "peak_torsion", "peak_fiber_strain", "peak_circumferential_strain_endo"}
    assert not estimates & set(measurements.headline)


def test_long_axis_views_are_identified_by_plane():
    case = build_true_case(frames=2, long_axis=True)
    assert identify_views(case.study, case.anatomy) == ("2-chamber", "3-chamber", "4-chamber")
    two_chamber, _, four_chamber = case.study.long_axis
    short_axis_view = replace(four_chamber, grid=replace(four_chamber.grid, direction=case.study.stack.grid.direction))
    study = modify_study(case.study, long_axis=(two_chamber, two_chamber, short_axis_view))
    assert sorted(identify_views(study, case.anatomy))[::2] == ["2-chamber", "Long axis 3"]
