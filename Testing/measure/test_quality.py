"""The quality checks accept a correct motion, and withhold the values of an incorrect one."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree
from support.known_motions import ScaledMotion, build_affine_case, build_true_case

from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.measure.values import MIN_QUALITY_SCORE

SEGMENTS = tuple(f"aha{number}" for number in range(1, 17))
LABEL_DERIVED_KEYS = {"end_diastolic_volume", "mass", "end_diastolic_thickness"}


def assert_all_withheld(measurements, cause=""):
    assert measurements.failed_segments == SEGMENTS
    assert np.isnan(measurements.strain).all()
    present_keys = {key for key, value in measurements.key_values.items() if value.value is not None}
    assert present_keys <= {"quality", "image_match", "volume_change", "closure_error"} | LABEL_DERIVED_KEYS
    assert all(curve.missing for curve in measurements.curves.values())
    assert measurements.key_values["quality"].value < MIN_QUALITY_SCORE
    assert any(cause in value.missing for value in measurements.segment_values("peak_radial_strain"))


def scale_segment_motion(case, segments, gain):
    """Return the case with its displacement multiplied by `gain` in and near `segments`."""
    wall = case.ventricle.wall
    tree, gains = KDTree(wall.points), np.where(np.isin(wall.segment, segments), gain, 1)
    return replace(case, motion=ScaledMotion(case.motion, lambda points: gains[tree.query(points)[1]]))


@pytest.mark.parametrize("variant", ["normal", "dilated", "akinetic", "dyskinetic"])
def test_true_motion_passes_on_realistic_images(variant):
    measurements = build_true_case(variant, realistic=True, frames=5, pixel_mm=2.5).measure_chamber()
    assert not measurements.failed_segments
    assert measurements.key_values["quality"].value > 0.7


@pytest.mark.parametrize("scale", [1e-12, 1e9])
def test_quality_is_invariant_to_intensity_scale(scale):
    case = build_true_case()
    scaled_measurements = case.replace_stack_fields(
        frames=case.study.stack.frames * np.float32(scale)
    ).measure_chamber()
    assert scaled_measurements.key_values["quality"].value == pytest.approx(
        case.measure_chamber().key_values["quality"].value, abs=1e-3
    )


@pytest.mark.parametrize("variant", ["normal", "dilated"])
@pytest.mark.parametrize("gain", [0, -1])
def test_zero_or_reversed_motion_fails(variant, gain):
    case = build_true_case(variant)
    assert_all_withheld(replace(case, motion=ScaledMotion(case.motion, gain)).measure_chamber())


def test_non_finite_motion_raises_input_error():
    with pytest.raises(InputError, match=r"diverged.*`learning_rate`"):
        replace(build_true_case(), motion=ScaledMotion(build_true_case().motion, np.nan)).measure_chamber()


def test_half_amplitude_motion_fails():
    case = build_true_case("normal", realistic=True, frames=5, pixel_mm=2.5)
    assert_all_withheld(replace(case, motion=ScaledMotion(case.motion, 0.5)).measure_chamber())


def test_shuffled_frames_fail():
    case = build_true_case()
    assert_all_withheld(
        case.replace_stack_fields(frames=case.study.stack.frames[[0, 7, 4, 9, 1, 8, 3, 5, 2, 6]]).measure_chamber()
    )


@pytest.mark.parametrize("frames", [slice(1, None), slice(4, 5)])
def test_noise_frames_fail(frames):
    images = build_true_case().study.stack.frames.copy()
    images[frames] = np.random.default_rng(0).uniform(0, images.max(), images[frames].shape)
    assert_all_withheld(build_true_case().replace_stack_fields(frames=images).measure_chamber(), "blank or unreadable")


@pytest.mark.parametrize("frames", [slice(None), slice(3, 4)])
def test_blank_slice_fails_its_level_and_global_values(frames):
    case = build_true_case()
    wall, images = case.ventricle.wall, case.study.stack.frames.copy()
    slice_index = round(case.study.stack.grid.to_index(wall.points[wall.segment == 9].mean(0))[2])
    images[frames, slice_index] = 0
    measurements = case.replace_stack_fields(frames=images).measure_chamber()
    assert set(measurements.failed_segments) >= set(SEGMENTS[6:12])
    assert "blank" in measurements.regional["peak_radial_strain"]["aha9"].missing
    assert measurements.key_values["peak_circumferential_strain"].missing
    assert measurements.key_values["ejection_fraction"].missing


def test_slice_with_shuffled_frames_fails_its_level():
    case = build_true_case(frames=20)
    wall, images = case.ventricle.wall, case.study.stack.frames.copy()
    slice_index = round(case.study.stack.grid.to_index(wall.points[wall.segment == 9].mean(0))[2])
    images[1:, slice_index] = np.random.default_rng(0).permutation(images[1:, slice_index])
    peaks = case.replace_stack_fields(frames=images).measure_chamber().regional["peak_radial_strain"]
    assert "out of order" in peaks["aha11"].missing
    assert peaks["global"].missing


def test_failed_segment_is_omitted_with_note():
    baseline, measurements = (
        build_true_case().measure_chamber(),
        scale_segment_motion(build_true_case(), [9], 0).measure_chamber(),
    )
    assert measurements.failed_segments == ("aha9",)
    assert np.isnan(measurements.strain_curve("radial", "aha9").values).all()
    assert measurements.regional["quality"]["aha9"].value < MIN_QUALITY_SCORE
    assert all(
        regions["aha9"].missing for key, regions in measurements.regional.items() if "strain" in key or "thicken" in key
    )
    assert measurements.regional["end_diastolic_thickness"] == baseline.regional["end_diastolic_thickness"]
    assert all(measurements.key_values[key] == baseline.key_values[key] for key in LABEL_DERIVED_KEYS)
    peak = measurements.key_values["peak_circumferential_strain"]
    assert peak.value == pytest.approx(baseline.key_values["peak_circumferential_strain"].value, abs=0.2)
    assert peak.note == "From 15 of 16 segments, without 9."
    assert "failed in 1" in measurements.key_values["ejection_fraction"].note


def test_region_is_missing_above_max_failed_fraction():
    measurements = scale_segment_motion(build_true_case(), [8, 9], 0).measure_chamber()
    peaks = measurements.regional["peak_circumferential_strain"]
    assert peaks["mid"].missing == "Tracking failed in 2 of its 6 imaged segments."
    assert peaks["global"].value is not None


def test_wall_volume_loss_fails_despite_image_match():
    assert_all_withheld(build_affine_case([np.eye(3), 0.8 * np.eye(3)]).measure_chamber(), "volume")


def test_closure_error_fails_whole_cycle_only():
    drift = np.arange(10)[:, None] * 0.8 * build_true_case().study.stack.grid.direction[:, 0]
    case = build_affine_case([np.eye(3)] * 10, drift)
    measurements = case.measure_chamber()
    assert measurements.key_values["closure_error"].value == pytest.approx(7.2 - 0.8)
    assert_all_withheld(measurements, "return to its start")
    assert not replace(case, study=replace(case.study, whole_cycle=False)).measure_chamber().failed_segments
