"""The fit starts on the segmenter's end-diastolic labels, so the motion is independent of the reference labels."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from scipy import ndimage
from support.fitting import compute_tracking_error, fit_subject, prepare_subject
from support.studies import add_segmenter_output, modify_study

from WarpPINNFibersLib import Settings
from WarpPINNFibersLib.anatomy.heart import LEFT_VENTRICLE
from WarpPINNFibersLib.core.labels import Labels
from WarpPINNFibersLib.core.prepared_study import LandmarkPairs
from WarpPINNFibersLib.motion.serialization import deserialise_motion, serialise_motion
from WarpPINNFibersLib.phantoms.heart import synthetic_heart
from WarpPINNFibersLib.preprocessing.prepare import prepare_study
from WarpPINNFibersLib.tracking import track_heart

END_SYSTOLE = 4


@pytest.fixture(scope="module")
def heart():
    return synthetic_heart(frames=10, pixel_mm=2.0)


@pytest.fixture(scope="module")
def systolic_heart(heart):
    """The same heart with its reference labels at end-systole."""
    return heart.labelled_on(END_SYSTOLE)


@pytest.fixture(scope="module")
def segmenter_labels(heart):
    """The true labels by frame, as the output of an error-free segmenter."""
    return {frame: heart.labels_at(frame) for frame in (0, 2, END_SYSTOLE, 7)}


@pytest.fixture(scope="module")
def diastolic_study(heart, segmenter_labels):
    return add_segmenter_output(heart.study, segmenter_labels)


@pytest.fixture(scope="module")
def systolic_study(systolic_heart, segmenter_labels):
    return add_segmenter_output(systolic_heart.study, segmenter_labels)


@pytest.fixture(scope="module")
def diastolic_subject(diastolic_study):
    return prepare_subject(diastolic_study)


@pytest.fixture(scope="module")
def systolic_subject(systolic_study):
    return prepare_subject(systolic_study)


@pytest.fixture(scope="module")
def diastolic_motion(diastolic_subject):
    return fit_subject(diastolic_subject)


@pytest.fixture(scope="module")
def systolic_motion(systolic_subject):
    return fit_subject(systolic_subject)


def test_motion_is_independent_of_labelled_wall_thickness(diastolic_study, diastolic_subject):
    labels, points = diastolic_study.labels, diastolic_subject[1].left_ventricle.wall.points
    dilated_wall = ndimage.binary_dilation(labels.myocardium, np.ones((1, 2, 2)))
    dilated_labels = Labels(myocardium=dilated_wall, cavity=labels.cavity & ~dilated_wall)
    dilated_subject = prepare_subject(modify_study(diastolic_study, labels=dilated_labels))
    np.testing.assert_array_equal(
        fit_subject(dilated_subject, steps=8).displacement(points),
        fit_subject(diastolic_subject, steps=8).displacement(points),
    )


def test_trajectories_and_gradients_are_independent_of_reference_frame(
    diastolic_subject, diastolic_motion, systolic_motion
):
    X = diastolic_subject[1].left_ventricle.wall.points[::10]
    trajectories, F = X + diastolic_motion.displacement(X), diastolic_motion.deformation_gradient(X)
    x = trajectories[END_SYSTOLE]
    assert (systolic_motion.start_frame, systolic_motion.reference_frame) == (0, END_SYSTOLE)
    assert not systolic_motion.displacement_as_acquired(x)[END_SYSTOLE].any()
    np.testing.assert_allclose(x + systolic_motion.displacement(x), trajectories, atol=0.02)
    np.testing.assert_allclose(systolic_motion.deformation_gradient(x) @ F[END_SYSTOLE], F, atol=0.005)


def test_segmenter_term_alone_recovers_radial_displacement(heart, diastolic_subject):
    study, anatomy = diastolic_subject
    blank_study = modify_study(study, stack=replace(study.stack, frames=np.ones_like(study.stack.frames)))
    wall = anatomy.left_ventricle.wall[::10]
    actual, expected = (
        np.einsum("na,na", motion.displacement(wall.points)[END_SYSTOLE], wall.radial)
        for motion in (fit_subject((blank_study, anatomy), segmenter_weight=0.5), heart.motion)
    )
    assert actual == pytest.approx(expected, rel=0.25)


def test_fit_starts_on_user_labels_that_disagree_with_segmenter(diastolic_study):
    shifted_labels = diastolic_study.labels.map_masks(lambda mask: np.roll(mask, 8, 2))
    study = prepare_study(modify_study(diastolic_study, labels=shifted_labels), Settings())
    assert study.initial.labels is shifted_labels
    assert not study.is_segmenter_trusted


def test_published_method_starts_on_reference_labels(systolic_study):
    study = prepare_study(systolic_study, Settings(method="warppinn"))
    assert study.initial is systolic_study.reference
    assert study.initial.frame == END_SYSTOLE
    assert not study.is_segmenter_trusted


def test_preliminary_fit_propagates_labels_to_end_diastole_without_segmenter(systolic_heart):
    subject = prepare_subject(systolic_heart.study)
    motion = fit_subject(subject)
    assert motion.start_frame in (0, 9)
    assert compute_tracking_error(systolic_heart, subject, motion) < 1.5


def test_user_fibers_are_propagated_with_labels(systolic_heart, systolic_motion):
    study, anatomy = prepare_subject(systolic_heart.study)
    ventricle = anatomy.left_ventricle
    ventricle = replace(ventricle, wall=replace(ventricle.wall, fiber=ventricle.wall.circumferential))
    with patch("WarpPINNFibersLib.tracking.fit_motions", return_value=[systolic_motion]) as fit_motions:
        track_heart(study, replace(anatomy, chambers={LEFT_VENTRICLE: ventricle}), Settings(fibers="dti.nrrd"))
    propagated_study, propagated_anatomy, *_ = fit_motions.call_args.args
    assert propagated_study.initial.frame in (0, 9)
    wall = propagated_anatomy.left_ventricle.wall
    assert np.median(np.einsum("na,na->n", wall.fiber, wall.circumferential)) > 0.98


def test_end_systolic_landmarks_reach_their_targets(systolic_heart, systolic_subject):
    study, anatomy = systolic_subject
    points = anatomy.left_ventricle.wall.points[::1500]
    targets = points + systolic_heart.motion.displacement(points)[0] + 1.5 * anatomy.long_axis
    pairs = LandmarkPairs(points, targets, np.zeros(len(points), int))
    motion = fit_subject((replace(study, guide_landmarks=pairs), anatomy))
    assert np.linalg.norm(points + motion.displacement_as_acquired(points)[0] - targets, axis=1).mean() < 0.6


def test_fit_records_loss_of_each_term(diastolic_motion):
    losses = diastolic_motion.losses
    assert diastolic_motion.terms == ("image", "mechanics", "segmenter", "apex")
    assert {len(curve) for curve in losses.values()} == {150}
    assert losses["segmenter"][-10:].mean() < 0.7 * losses["segmenter"][0]


@pytest.mark.parametrize("method", ["fast", "siren-am"])
def test_serialisation_preserves_displacements(systolic_study, method, tmp_path):
    subject = prepare_subject(systolic_study, method=method)
    motion = fit_subject(subject, method=method, steps=10, pretraining_steps=0)
    np.savez(tmp_path / "motion.npz", **serialise_motion(motion))
    points = subject[1].left_ventricle.wall.points[::50]
    with np.load(tmp_path / "motion.npz", allow_pickle=False) as arrays:
        loaded_motion = deserialise_motion(arrays)
    np.testing.assert_array_equal(
        loaded_motion.displacement_as_acquired(points), motion.displacement_as_acquired(points)
    )
