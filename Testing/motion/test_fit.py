from dataclasses import replace

import numpy as np
import pytest
import torch
from support.fitting import compute_tracking_error, fit_subject, prepare_subject
from support.studies import modify_study

from WarpPINNFibersLib import InputError, Settings
from WarpPINNFibersLib.anatomy.build import build_heart
from WarpPINNFibersLib.core.prepared_study import LandmarkPairs
from WarpPINNFibersLib.motion.fit import fit_motions
from WarpPINNFibersLib.phantoms.heart import synthetic_heart
from WarpPINNFibersLib.tracking import track_heart

END_SYSTOLE = 4


@pytest.fixture(scope="module")
def motion(subject):
    return fit_subject(subject)


def test_fit_tracks_wall_and_preserves_volume(heart, subject, motion):
    assert compute_tracking_error(heart, subject, motion) < 1.5
    J = np.linalg.det(motion.deformation_gradient(subject[1].left_ventricle.wall.points))
    assert np.abs(J - 1).mean(1).max() < 0.08
    assert J.min() > 0.5


def test_deformation_gradient_matches_finite_differences_in_lps(subject, motion):
    points, h = subject[1].left_ventricle.wall.points[::200], 0.1
    derivatives = [
        (motion.displacement(points + step) - motion.displacement(points - step)) / h for step in np.eye(3) * h / 2
    ]
    np.testing.assert_allclose(motion.deformation_gradient(points), np.stack(derivatives, -1) + np.eye(3), atol=2e-3)


def test_repeats_are_deterministic_with_consecutive_seeds(subject):
    points = subject[1].left_ventricle.wall.points[::50]
    first, second = (m.displacement(points) for m in track_heart(*subject, Settings(steps=10, seed=5, repeats=2)))
    expected = track_heart(*subject, Settings(steps=10, seed=6))[0].displacement(points)
    np.testing.assert_array_equal(second, expected)
    assert not np.array_equal(first, second)


def test_fit_ignores_and_preserves_global_torch_state(subject):
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    with torch.no_grad():
        assert fit_subject(subject, steps=5).displacement(subject[1].left_ventricle.wall.points).any()
    assert torch.equal(state, torch.get_rng_state())
    assert torch.get_num_threads() == threads


def test_fit_depends_on_fibers_only_with_fiber_weight(subject):
    study, anatomy = subject
    other_subject = study, build_heart(study, Settings(helix_endo_degrees=20, helix_epi_degrees=-80))
    for weight, is_equal_expected in ((0, True), (1, False)):
        displacements = [
            fit_subject(s, steps=12, fiber_weight=weight).displacement(anatomy.left_ventricle.wall.points)
            for s in (subject, other_subject)
        ]
        assert np.array_equal(*displacements) == is_equal_expected


def test_fit_tracks_end_systolic_labels():
    heart = synthetic_heart(frames=10, pixel_mm=2.0, reference_frame=END_SYSTOLE)
    subject = prepare_subject(heart.study)
    assert compute_tracking_error(heart, subject, fit_subject(subject)) < 2


def test_breath_hold_correction_reduces_tracking_error():
    heart = synthetic_heart(frames=10, pixel_mm=2.0, breath_hold_mm=3)
    corrected_subject, raw_subject = (
        prepare_subject(heart.study),
        prepare_subject(heart.study, correct_breath_holds=False),
    )
    error = compute_tracking_error(heart, corrected_subject, fit_subject(corrected_subject))
    assert error < 0.5 * compute_tracking_error(
        heart, raw_subject, fit_subject(raw_subject, correct_breath_holds=False)
    )


def blank_stack_images(study):
    """Return `study` with a constant stack, so that any motion results from the other terms."""
    return modify_study(study, stack=replace(study.stack, frames=np.ones_like(study.stack.frames)))


def test_long_axis_views_alone_recover_basal_descent():
    heart = synthetic_heart(frames=10, pixel_mm=2.0, long_axis=True)
    study, anatomy = prepare_subject(heart.study)
    base_points = anatomy.left_ventricle.wall.points[anatomy.left_ventricle.wall.height > 0.85]
    actual, expected = (
        (m.displacement(base_points)[END_SYSTOLE] @ anatomy.long_axis).mean()
        for m in (fit_subject((blank_stack_images(study), anatomy)), heart.motion)
    )
    assert actual == pytest.approx(expected, rel=0.15)


def test_partial_label_guide_moves_wall_to_its_contours(heart, subject):
    study, anatomy = subject
    labels = heart.labels_at(END_SYSTOLE)
    middle_slice = round(np.argwhere(labels.cavity)[:, 0].mean())
    slice_mask = np.isin(np.arange(len(labels.cavity)), [middle_slice - 1, middle_slice + 1])[:, None, None]
    guide = labels.replace_masks(myocardium=labels.myocardium & slice_mask, cavity=labels.cavity & slice_mask)
    motion = fit_subject((modify_study(blank_stack_images(study), guide_labels={END_SYSTOLE: guide}), anatomy))

    grid, surface = (
        study.stack.grid,
        anatomy.left_ventricle.wall_surface.points[anatomy.left_ventricle.wall_surface_anatomy.depth == 0],
    )
    deformed_surface = surface + motion.displacement(surface)[END_SYSTOLE]
    for k in (middle_slice - 1, middle_slice + 1):
        ring = (
            grid.to_index(deformed_surface[np.abs(grid.to_index(deformed_surface)[:, 2] - k) < 0.3])[:, :2]
            * grid.spacing[:2]
        )
        radius = np.sqrt(labels.cavity[k].sum() * grid.spacing[:2].prod() / np.pi)
        assert np.linalg.norm(ring - ring.mean(0), axis=1).mean() == pytest.approx(radius, abs=1)


def test_landmark_guide_moves_points_to_targets(heart, subject):
    study, anatomy = subject
    points = anatomy.left_ventricle.wall.points[::700]
    frames = np.resize([3, END_SYSTOLE], len(points))
    target_indices = frames, np.arange(len(points))
    pairs = LandmarkPairs(points, points + heart.motion.displacement_as_acquired(points)[target_indices], frames)
    motion = fit_subject((replace(blank_stack_images(study), guide_landmarks=pairs), anatomy))
    np.testing.assert_allclose(
        points + motion.displacement_as_acquired(points)[target_indices], pairs.target_lps, atol=0.7
    )


@pytest.mark.parametrize("frame", [-1, 10])
def test_invalid_end_diastole_frame_raises(subject, frame):
    with pytest.raises(ValueError, match=f"end_diastole_frame must be from 0 to 9; got {frame}"):
        fit_motions(*subject, frame, Settings(device="cpu"))


def test_diverged_fit_raises_with_learning_rate(subject):
    with pytest.raises(InputError, match=r"diverged.*3 steps with learning_rate=0\.5"):
        fit_subject(subject, steps=3, learning_rate=0.5, wall_bulk=3e38, elastic_weight=3e38)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_cuda_setting_raises_without_gpu(subject):
    with pytest.raises(InputError, match="no CUDA device"):
        fit_subject(subject, device="cuda")
