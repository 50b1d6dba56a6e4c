"""Values that the input does not determine are missing with a reason, and the other values remain correct."""

from dataclasses import replace

import numpy as np
import pytest
from support.known_motions import KnownMotionCase, build_true_case
from support.studies import modify_study

from WarpPINNFibersLib import Settings
from WarpPINNFibersLib.anatomy.build import build_ventricle
from WarpPINNFibersLib.core.breath_holds import BreathHolds
from WarpPINNFibersLib.measure.values import COMPONENTS

VOLUME_KEYS = {"ejection_fraction", "end_diastolic_volume", "end_systolic_volume", "stroke_volume", "mass"}
VOLUME_KEYS |= {"peak_ejection_rate", "peak_filling_rate"}
PERCENTAGE_KEYS = {f"{key}_{component}_share" for key in ("time_to_peak", "dispersion") for component in COMPONENTS}
TIME_COURSE_KEYS = PERCENTAGE_KEYS | {f"post_systolic_index_{component}" for component in COMPONENTS}
TIMING_KEYS = {"peak_ejection_rate", "peak_filling_rate"} | {
    key.format(component)
    for component in COMPONENTS
    for key in (
        "time_to_peak_{}",
        "dispersion_{}",
        "systolic_{}_rate",
        *(f"{phase}_diastolic_{{}}_rate" for phase in ("early", "late")),
    )
}


def find_missing_keys(measurements):
    """Return the missing non-indexed global keys, and assert that each value and curve has data or a reason."""
    for regions in (measurements.key_values, *measurements.regional.values()):
        assert all((value.value is None) == bool(value.missing) for value in regions.values())
    for curve in (*measurements.curves.values(), *map(measurements.strain_curve, COMPONENTS)):
        assert np.isnan(curve.values).all() if curve.missing else np.isfinite(curve.values).all()
    return {key for key, value in measurements.key_values.items() if value.missing and not key.endswith("_index")}


def build_cropped_case(select_slices):
    """Crop the stack to the `slice` that `select_slices` returns for the first and last labelled slice index."""
    case = build_true_case(frames=20)
    study = case.study
    box = (select_slices(*np.flatnonzero(study.labels.myocardium.any((1, 2)))[[0, -1]]), slice(None), slice(None))
    grid = study.stack.grid.crop_to_box(box)
    study = modify_study(
        study,
        stack=replace(study.stack, frames=study.stack.frames[:, box[0]], grid=grid),
        labels=study.labels.map_masks(lambda mask: mask[box]),
        breath_holds=BreathHolds.create_zero(grid),
    )
    return KnownMotionCase(study, build_ventricle(study, Settings()), case.motion, case.heart)


def test_rates_are_missing_without_frame_times():
    measurements = build_true_case().replace_stack_fields(times_ms=None).measure_chamber()
    assert find_missing_keys(measurements) == TIMING_KEYS
    assert "no frame times" in measurements.regional["systolic_radial_rate"]["aha5"].missing


def test_two_frames_give_peaks_and_volumes_without_time_course():
    case = build_true_case(frames=2)
    measurements = case.measure_chamber()
    assert find_missing_keys(measurements) == TIMING_KEYS | TIME_COURSE_KEYS | {"closure_error"}
    assert measurements.key_values["ejection_fraction"].value == pytest.approx(
        case.heart.truth.ejection_fraction, abs=1
    )


def test_rates_are_missing_with_five_frames():
    assert (
        find_missing_keys(build_true_case().select_frames(range(0, 10, 2)).measure_chamber())
        == TIMING_KEYS | TIME_COURSE_KEYS
    )


@pytest.mark.parametrize(("frame_count", "phases"), [(16, ["late"]), (10, ["early", "late"])])
def test_partial_cycle_omits_uncovered_filling_phases(frame_count, phases):
    whole_cycle_case = build_true_case(frames=20)
    measurements = whole_cycle_case.select_frames(range(frame_count), whole_cycle=False).measure_chamber()
    rate_keys = {f"{phase}_diastolic_{component}_rate" for phase in phases for component in COMPONENTS}
    assert find_missing_keys(measurements) == rate_keys | PERCENTAGE_KEYS | {"closure_error"} | (
        TIME_COURSE_KEYS | {"peak_filling_rate"} if "early" in phases else set()
    )
    assert "part of the cycle" in measurements.key_values["ejection_fraction"].note
    for key in ("ejection_fraction", "systolic_circumferential_rate", "time_to_peak_radial"):
        assert measurements.key_values[key].value == pytest.approx(
            whole_cycle_case.measure_chamber().key_values[key].value, rel=0.01
        )


def test_truncated_systole_gives_curves_without_peaks():
    measurements = build_true_case(frames=20).select_frames(range(5), whole_cycle=False).measure_chamber()
    assert find_missing_keys(measurements) >= {
        "ejection_fraction",
        "end_systolic_volume",
        "peak_radial_strain",
        "thickening",
    }
    assert measurements.key_values["end_diastolic_volume"].value > 100
    assert measurements.strain_curve("circumferential").values[-1] < -5


@pytest.mark.parametrize(("end", "additional_keys"), [("apex", set()), ("base", {"mitral_excursion"})])
def test_volumes_require_base_and_apex(end, additional_keys):
    case = build_true_case(frames=20)
    ventricle = replace(case.ventricle, missing_volume_reason=f"No {end}.", **{f"reaches_{end}": False})
    measurements = replace(case, anatomy=replace(case.anatomy, chambers={ventricle.name: ventricle})).measure_chamber()
    assert find_missing_keys(measurements) == VOLUME_KEYS | additional_keys
    assert end in measurements.key_values["mass"].missing
    assert end in measurements.key_values["peak_radial_strain"].note
    assert measurements.regional["peak_radial_strain"]["mid"].note is None


def test_single_slice_gives_in_plane_strain_of_its_segments():
    case = build_cropped_case(lambda first, last: slice((first + last + 1) // 2, (first + last + 1) // 2 + 1))
    measurements = case.measure_chamber()
    unobservable_keys = {
        "peak_longitudinal_strain",
        "peak_fiber_strain",
        "mitral_excursion",
        "peak_twist",
        "volume_change",
    }
    assert find_missing_keys(measurements) >= VOLUME_KEYS | unobservable_keys
    assert np.isnan(measurements.strain[..., 2:]).all()
    assert "plane" in measurements.strain_definition
    peaks = measurements.regional["peak_circumferential_strain"]
    assert peaks["global"].value == pytest.approx(case.heart.truth.peak_strain("circumferential", "mid"), abs=1.5)
    assert "6 of 16 segments" in peaks["global"].note
    assert all("outside the images" in peaks[region].missing for region in ("basal", "apical", "aha1", "aha16"))
    assert not measurements.failed_segments


def test_three_sparse_slices_give_in_plane_strain_and_twist():
    case = build_cropped_case(lambda first, last: slice(first + 2, last, 3))
    measurements = case.measure_chamber()
    assert not case.anatomy.through_plane
    assert find_missing_keys(measurements) >= VOLUME_KEYS | {"peak_longitudinal_strain", "peak_fiber_strain"}
    expected = case.heart.truth.peak_strain("circumferential")
    assert measurements.key_values["peak_circumferential_strain"].value == pytest.approx(expected, abs=1.5)
    assert measurements.key_values["peak_twist"].value > 5


def test_excluded_segments_affect_means_but_not_volumes():
    case = build_true_case("akinetic")
    segment = case.heart.sick_segment
    baseline, measurements = (
        case.measure_chamber(),
        case.replace_study_fields(excluded_segments=(segment,)).measure_chamber(),
    )
    assert (measurements.excluded_segments, measurements.failed_segments, measurements.warnings) == (
        (f"aha{segment}",),
        (),
        (),
    )
    assert all(
        "on request" in regions[f"aha{segment}"].missing
        for key, regions in measurements.regional.items()
        if "rate" not in key
    )
    for key in ("peak_circumferential_strain", "peak_radial_strain", "thickening"):
        assert abs(measurements.key_values[key].value) > abs(baseline.key_values[key].value) + 0.3
        assert measurements.key_values[key].note == f"From 15 of 16 segments, without {segment}."
    assert sum(measurements.key_values[f"gls_2d_wall_{view}ch"].value is None for view in (2, 3, 4)) == 1
    assert "crosses a segment" in measurements.key_values["gls_2d_wall"].missing
    assert all(measurements.key_values[key] == baseline.key_values[key] for key in VOLUME_KEYS)
