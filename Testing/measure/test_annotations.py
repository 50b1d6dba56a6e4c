"""Annotations of other frames, the segmenter's or a guide's, set the volume amplitude and confirm the tracking."""

from dataclasses import replace

import numpy as np
import pytest
from support.known_motions import ScaledMotion, build_true_case
from support.studies import add_segmenter_output

from WarpPINNFibersLib.anatomy.heart import RIGHT_VENTRICLE
from WarpPINNFibersLib.core.labels import Labels
from WarpPINNFibersLib.measure.blood_volume import SEGMENTER_WEIGHT, compute_mask_volume

END_SYSTOLE = 4


def add_segmentation(case, systolic_labels_frame=END_SYSTOLE):
    """Add segmenter labels: the true ones on frame 0, and those of `systolic_labels_frame` on `END_SYSTOLE`."""
    heart = build_true_case().heart
    labels = {0: heart.labels_at(0), END_SYSTOLE: heart.labels_at(systolic_labels_frame)}
    return replace(case, study=add_segmenter_output(case.study, labels))


def compute_labelled_volume_ml(frame):
    case = build_true_case()
    return case.heart.labels_at(frame).cavity.sum() * case.study.stack.grid.voxel_volume / 1000


def scale_motion(case, gain=0.85):
    return replace(case, motion=ScaledMotion(case.motion, gain))


def measure_value(case, key):
    return case.measure_chamber().key_values[key].value


def test_reference_volume_equals_label_volume_with_skipped_slices_interpolated():
    case, expected_ml = add_segmentation(build_true_case()), compute_labelled_volume_ml(0)
    assert measure_value(case, "end_diastolic_volume") == pytest.approx(expected_ml, abs=1e-3)
    sparse_mask = case.study.labels.cavity.copy()
    sparse_mask[np.flatnonzero(sparse_mask.any((1, 2)))[2:-1:2]] = False
    assert compute_mask_volume(sparse_mask, case.study.stack.grid) == pytest.approx(1000 * expected_ml, rel=0.02)


def test_segmenter_corrects_volume_amplitude_but_not_strain():
    case = scale_motion(build_true_case())
    baseline, measurements = case.measure_chamber(), add_segmentation(case).measure_chamber()
    tracked_percent = baseline.key_values["ejection_fraction"].value
    labelled_percent = 100 * (1 - compute_labelled_volume_ml(END_SYSTOLE) / compute_labelled_volume_ml(0))
    expected = tracked_percent + SEGMENTER_WEIGHT * (labelled_percent - tracked_percent)
    assert measurements.key_values["ejection_fraction"].value == pytest.approx(expected, abs=0.01)
    assert expected > tracked_percent + 3
    assert (measurements.strain == baseline.strain).all()
    assert not measurements.warnings


def test_volumes_are_independent_of_reference_phase():
    actual = add_segmentation(build_true_case(reference_frame=END_SYSTOLE)).measure_chamber().key_values
    expected = add_segmentation(build_true_case()).measure_chamber().key_values
    assert actual["ejection_fraction"].value == pytest.approx(expected["ejection_fraction"].value, abs=0.5)
    for key in ("end_diastolic_volume", "mass"):
        assert actual[key].value == pytest.approx(expected[key].value, rel=0.02)


def test_end_systolic_label_error_is_not_amplified():
    case = add_segmentation(build_true_case(reference_frame=END_SYSTOLE))
    labels = case.study.labels
    dilated_case = case.replace_study_fields(
        labels=labels.replace_masks(cavity=labels.cavity | np.roll(labels.cavity, 2, -1))
    )
    edv_error_ml, esv_error_ml = (
        measure_value(dilated_case, key) - measure_value(case, key)
        for key in ("end_diastolic_volume", "end_systolic_volume")
    )
    assert edv_error_ml == pytest.approx(esv_error_ml, abs=0.01)
    assert esv_error_ml > 5


def test_end_diastolic_sizes_require_tracking_for_end_systolic_reference():
    case = scale_motion(add_segmentation(build_true_case(reference_frame=END_SYSTOLE)), 0)
    assert [measure_value(case, key) for key in ("end_diastolic_volume", "mass")] == [None, None]


def test_complete_guide_sets_volume_and_sparse_guide_does_not():
    case = scale_motion(build_true_case())
    guide, expected_ml = case.heart.labels_at(END_SYSTOLE), compute_labelled_volume_ml(END_SYSTOLE)
    complete_case = case.replace_study_fields(guide_labels={END_SYSTOLE: guide})
    assert measure_value(complete_case, "end_systolic_volume") == pytest.approx(expected_ml, abs=0.01)
    slice_mask = (np.arange(len(guide.cavity)) % 3 == 0)[:, None, None]
    sparse_guide = Labels(myocardium=guide.myocardium & slice_mask, cavity=guide.cavity & slice_mask)
    sparse_case = case.replace_study_fields(guide_labels={END_SYSTOLE: sparse_guide})
    assert measure_value(sparse_case, "end_systolic_volume") == measure_value(case, "end_systolic_volume")
    assert measure_value(sparse_case, "quality") >= measure_value(case, "quality")


def test_ejection_fraction_conflict_with_segmenter_gives_warning():
    (warning,) = add_segmentation(build_true_case(), systolic_labels_frame=1).measure_chamber().warnings
    assert "the segmenter sees" in warning


def test_labels_override_intensity_change_only_for_correct_motion():
    case = add_segmentation(build_true_case())
    images = case.study.stack.frames.copy()
    images[END_SYSTOLE, case.study.segmenter_annotations[END_SYSTOLE].labels.cavity] = 0
    assert build_true_case().replace_stack_fields(frames=images).measure_chamber().failed_segments
    assert not case.replace_stack_fields(frames=images).measure_chamber().failed_segments
    assert len(scale_motion(case, 0.3).measure_chamber().failed_segments) == 16


def test_right_ventricle_keeps_labelled_volumes_if_only_its_tracking_fails():
    case = add_segmentation(build_true_case()).add_right_ventricle()
    left_ventricle = case.ventricle

    def compute_gain(points):
        return 1.0 - (left_ventricle.grid.interpolate_values(left_ventricle.epicardium_distance, points) > 5)

    measurements = scale_motion(case, compute_gain).measure_chamber(RIGHT_VENTRICLE)
    assert measurements.key_values["peak_circumferential_strain"].missing
    assert measurements.curves["cavity_volume"].missing
    ejection_fraction = measurements.key_values["ejection_fraction"]
    assert ejection_fraction.value == pytest.approx(case.heart.truth.right_ventricle.ejection_fraction, abs=4)
    assert "labels of both ends" in ejection_fraction.note
