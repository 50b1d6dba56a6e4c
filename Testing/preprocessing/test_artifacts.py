"""Image artifacts are repaired, or the affected values are withheld. Neither artifact nor disease is misclassified."""

from dataclasses import replace

import numpy as np
import pytest
from support.known_motions import build_true_case
from support.studies import mark_artifacts

from WarpPINNFibersLib.core.labels import Labels
from WarpPINNFibersLib.core.prepared_study import ArtifactKind
from WarpPINNFibersLib.core.study import STACK
from WarpPINNFibersLib.preprocessing.artifacts import detect_corrupt_slices, detect_spatial_artifacts
from WarpPINNFibersLib.preprocessing.slice_repair import repair_slices


@pytest.fixture(scope="module")
def case():
    return build_true_case(frames=20)


def find_mid_slice(case):
    wall = case.ventricle.wall
    return round(case.study.stack.grid.to_index(wall.points[wall.segment == 9].mean(0))[2])


def corrupt_slices(case, defect, slice_offsets=(0,), delay=4):
    """Apply `defect` to the slices at `slice_offsets` from the mid-ventricular one. `delay` is in frames."""
    images = case.study.stack.frames.copy()
    for k in np.add(slice_offsets, find_mid_slice(case)):
        noise = np.random.default_rng(0).normal(0, 0.03 * images.max(), images[:, k].shape)
        images[:, k] = {"delayed": np.roll(images[:, k], delay, 0), "static": images[0, k] + noise, "blank": 0}[defect]
    return case.replace_stack_fields(frames=images)


@pytest.mark.parametrize("variant", ["normal", "dilated", "akinetic", "dyskinetic", "delayed"])
def test_disease_is_not_detected_as_artifact(variant):
    study = build_true_case(variant).study
    assert mark_artifacts(study).artifacts == ()
    repaired_study, artifacts = repair_slices(study)
    assert repaired_study is study
    assert artifacts == ()


def test_delayed_slice_is_synchronised_with_warning(case):
    study, artifacts = repair_slices(corrupt_slices(case, "delayed").study)
    assert (study.stack.frames == case.study.stack.frames).all()
    assert "4 frames late" in study.warnings[-1]
    assert artifacts == ()


@pytest.mark.parametrize("defect", ["static", "blank"])
def test_single_corrupt_slice_is_interpolated_with_warning(case, defect):
    corrupt_case, k = corrupt_slices(case, defect), find_mid_slice(case)
    study, _ = repair_slices(corrupt_case.study)
    frames = case.study.stack.frames
    assert study.stack.frames[:, k] == pytest.approx((frames[:, k - 1] + frames[:, k + 1]) / 2, rel=1e-4)
    assert (np.delete(study.stack.frames, k, 1) == np.delete(frames, k, 1)).all()
    assert "replaced by a blend" in study.warnings[-1]
    assert not replace(corrupt_case, study=study).measure_chamber().failed_segments


@pytest.mark.parametrize(("slice_offset", "first_delay", "second_delay"), [(-1, 4, 1), (2, 8, 19)])
def test_repair_includes_slice_that_first_repair_reveals(case, slice_offset, first_delay, second_delay):
    """A slice is compared with the other slices, so a large delay in one masks a shift of one frame in another."""
    k = find_mid_slice(case)
    corrupt_case = corrupt_slices(case, "delayed", delay=first_delay)
    corrupt_study = corrupt_slices(corrupt_case, "delayed", (slice_offset,), delay=second_delay).study
    initial_defects = detect_corrupt_slices(corrupt_study, corrupt_study.stack.frames)
    assert np.flatnonzero(np.any(list(initial_defects.values()), 0)).tolist() == [k]

    study, artifacts = repair_slices(corrupt_study)
    assert (study.stack.frames == case.study.stack.frames).all()
    assert [diagnostic.values["delay"] for diagnostic in study.diagnostics] == [first_delay, second_delay]
    assert artifacts == ()


@pytest.mark.parametrize("defect", ["delayed", "blank"])
def test_repair_preserves_acquired_images(case, defect):
    corrupt_study, k = corrupt_slices(case, defect).study, find_mid_slice(case)
    acquired_frames = corrupt_study.stack.frames.copy()
    study, _ = repair_slices(corrupt_study)
    view = study.get_view(STACK)
    assert (view.acquired.frames == acquired_frames).all()
    assert study.stack is view.repaired
    assert np.flatnonzero((view.repaired.frames != acquired_frames).any((0, 2, 3))).tolist() == [k]


def test_two_adjacent_delayed_slices_withhold_all_strain(case):
    corrupt_case = corrupt_slices(case, "delayed", (0, 1))
    study, artifacts = repair_slices(corrupt_case.study)
    assert study is corrupt_case.study
    assert [artifact.kind for artifact in artifacts] == [ArtifactKind.MISTRIGGERED]
    measurements = corrupt_case.measure_chamber()
    assert np.isnan(measurements.strain).all()
    assert "does not beat in step" in measurements.warnings[0]


def test_slice_is_not_repaired_if_its_labels_follow_the_corrupt_image(case):
    labels, k = case.study.labels, find_mid_slice(case)
    cavity = labels.cavity.copy()
    cavity[k] = case.heart.labels_at(6).cavity[k]
    study = corrupt_slices(case, "delayed").replace_study_fields(labels=labels.replace_masks(cavity=cavity)).study
    assert repair_slices(study)[0] is study


def test_signal_void_withholds_strain_but_not_labelled_volume(case):
    stack = case.study.stack
    columns = np.arange(stack.grid.shape[2]) - np.argwhere(case.study.labels.cavity)[:, 2].mean()
    measurements = case.replace_stack_fields(
        frames=stack.frames * (1 - 0.95 * np.exp(-((columns / 2 - 5) ** 2)))
    ).measure_chamber()
    assert measurements.key_values["peak_circumferential_strain"].missing
    expected_ml = case.measure_chamber().key_values["end_diastolic_volume"].value
    assert measurements.key_values["end_diastolic_volume"].value == expected_ml
    assert "dark band" in measurements.warnings[0]


def test_interleaved_slice_order_is_detected(case):
    study, slice_count = case.study, case.study.stack.grid.shape[0]
    order = np.r_[0:slice_count:2, 1:slice_count:2]
    labels = Labels(myocardium=study.labels.myocardium[order], cavity=study.labels.cavity[order])
    study = case.replace_stack_fields(frames=study.stack.frames[:, order]).replace_study_fields(labels=labels).study
    masks = {artifact.kind: artifact.mask for artifact in detect_spatial_artifacts(study)}
    assert masks[ArtifactKind.MISPLACED].sum() >= slice_count // 3
