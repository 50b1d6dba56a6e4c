"""Run every use of torch on torch 2.2, as in Slicer on macOS. .ci/run does so with NumPy 2 and with NumPy 1.26."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
import torch

from WarpPINNFibersLib import Settings, analyse
from WarpPINNFibersLib.phantoms.heart import synthetic_heart
from WarpPINNFibersLib.segmentation.long_axis.inference import LongAxisSegmenter

pytestmark = pytest.mark.skipif(torch.__version__ >= "2.3", reason="The other tests cover this version of torch.")
STRAIN_TOLERANCE_PERCENTAGE_POINTS = 3.0


@pytest.fixture(scope="module")
def heart():
    return synthetic_heart(frames=8, pixel_mm=2.0, realistic=True, long_axis=True)


@pytest.fixture(scope="module")
def inputs(heart, tmp_path_factory):
    return heart.write(tmp_path_factory.mktemp("heart"))


def assert_strain_matches_ground_truth(result, heart):
    actual = result.summary["global_peak_strain"]["circumferential"]
    assert actual == pytest.approx(heart.truth.peak_strain("circumferential"), abs=STRAIN_TOLERANCE_PERCENTAGE_POINTS)


def test_numpy_bridge_of_torch_works_only_with_numpy_1():
    with nullcontext() if np.__version__.startswith("1.") else pytest.raises(RuntimeError, match="not available"):
        assert torch.ones(1).numpy().tolist() == [1]


def test_long_axis_segmenter_labels_synthetic_view(heart):
    view = heart.study.long_axis[0]
    result = LongAxisSegmenter().segment_view(view.frames[:2, 0], float(view.grid.spacing[0]))
    assert result.labels.shape == view.frames[:2, 0].shape
    assert set(np.unique(result.labels)) >= {0, 2, 3}


def test_default_method_recovers_strain(heart, inputs, tmp_path):
    assert_strain_matches_ground_truth(analyse(inputs, tmp_path / "result"), heart)


def test_guided_fit_recovers_strain_and_landmark(heart, inputs, tmp_path):
    frame, grid = heart.truth.end_systole_frame, heart.study.stack.grid
    labels, guide_path, landmark_path = heart.labels_at(frame), tmp_path / "guide.nrrd", tmp_path / "pair.csv"
    sitk.WriteImage(grid.to_image((2 * labels.myocardium + 3 * labels.cavity).astype(np.uint8)), guide_path)
    reference_point = grid.compute_voxel_centres(heart.study.labels.myocardium)[[400]]
    target_point = reference_point + heart.motion.displacement_as_acquired(reference_point)[frame]
    rows = [f"a,{index},{x},{y},{z}" for index, ((x, y, z),) in ((0, reference_point), (frame, target_point))]
    landmark_path.write_text("\n".join(["name,frame,l,p,s", *rows]))
    guided_inputs = replace(inputs, guide_segmentations={frame: guide_path}, guide_landmarks=landmark_path)
    result = analyse(guided_inputs, tmp_path / "result", Settings(steps=120))
    assert_strain_matches_ground_truth(result, heart)
    np.testing.assert_allclose(result.track(reference_point, frame), target_point, atol=1.5)


@pytest.mark.parametrize("method", ["warppinn-fibers", "siren-ffs"])
def test_published_method_gives_finite_displacements(inputs, tmp_path, method):
    """Five steps do not converge, but they execute every operation."""
    result = analyse(inputs, tmp_path / "result", Settings.named(method, steps=5, pretraining_steps=2))
    displacements = result.displacement(3).vectors
    assert np.isfinite(displacements).all()
    assert displacements.any()


def test_automatic_segmentation_and_compact_result_track_wall(heart, inputs, tmp_path):
    result = analyse(replace(inputs, segmentation=None), tmp_path / "result", fields=False)
    assert_strain_matches_ground_truth(result, heart)
    frame = heart.truth.end_systole_frame
    points = heart.study.stack.grid.compute_voxel_centres(heart.study.labels.myocardium)[::50]
    expected = points + heart.motion.displacement_as_acquired(points)[frame]
    assert np.linalg.norm(result.track(points, frame) - expected, axis=1).mean() < 3
