"""The long-axis segmenter with its built-in weights, on synthetic views from seeds that training does not use."""

import numpy as np
import pytest
import torch
from scipy import ndimage

from Training.long_axis.rendering import Renderer
from Training.long_axis.views import draw_view
from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.core.tensors import to_array, to_tensor
from WarpPINNFibersLib.segmentation.long_axis.inference import LongAxisSegmenter
from WarpPINNFibersLib.segmentation.long_axis.labels import Label, find_apex, find_interface_ends
from WarpPINNFibersLib.segmentation.long_axis.network import BUILT_IN_WEIGHTS
from WarpPINNFibersLib.segmentation.long_axis.postprocessing import (
    fill_holes,
    find_landmarks,
    remove_islands,
    straighten_base,
)
from WarpPINNFibersLib.segmentation.weights import BUILT_IN_WEIGHTS as SHORT_AXIS_WEIGHTS

VIEW_LABELS = {"2ch": {0, 2, 3, 4}, "3ch": {0, 1, 2, 3, 4}, "4ch": {0, 1, 2, 3, 4, 5}}


@pytest.fixture(scope="module")
def segmenter():
    return LongAxisSegmenter()


def render_view(view_name, seed=1):
    """Return an image with 1 mm pixels and its labels. The septum is on the left and the apex at the bottom."""
    rasters = draw_view(seed, view_name)
    tissues, _, muscle_fractions = to_tensor(rasters, np.uint8)[:, None, None]
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        return to_array(Renderer(torch.device("cpu")).render_images(tissues, muscle_fractions))[0, 0], rasters[1]


def compute_dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def find_sorted_hinges(labels, ventricle, neighbors):
    hinges = find_interface_ends(labels == ventricle, np.isin(labels, neighbors))
    return hinges[hinges[:, 0].argsort()]


def to_one_hot(labels):
    return (labels == np.arange(len(Label))[:, None, None]).astype(np.float32)


@pytest.mark.parametrize("view_name", VIEW_LABELS)
def test_segment_view_labels_and_classifies_each_view(segmenter, view_name):
    image, expected = render_view(view_name)
    result = segmenter.segment_view(image[None], 1)
    assert result.view_name == view_name and result.is_reliable
    assert set(np.unique(result.labels)) == VIEW_LABELS[view_name]
    for label in VIEW_LABELS[view_name]:
        assert compute_dice(result.labels[0] == label, expected == label) > 0.85
    np.testing.assert_allclose(result.probabilities.sum(1), 1, atol=1e-4)
    hinges = find_sorted_hinges(expected, Label.CAVITY, [Label.LEFT_ATRIUM, Label.AORTA])
    assert np.linalg.norm(result.mitral_hinges[0] - hinges, axis=1).max() < 3.5 or view_name == "2ch"
    assert np.linalg.norm(result.mitral_hinges[0].mean(0) - hinges.mean(0)) < 2
    assert np.linalg.norm(result.apex[0] - find_apex(expected == Label.CAVITY, hinges.mean(0))) < 4
    assert np.isfinite(result.tricuspid_hinges).all() == (view_name == "4ch")


@pytest.mark.parametrize("angle_degrees", [0, 50, 200])
@pytest.mark.parametrize("mirror_sign", [1, -1])
def test_segment_view_follows_rotation_mirroring_and_anisotropic_pixels(segmenter, angle_degrees, mirror_sign):
    image, _ = render_view("4ch")
    upright = segmenter.segment_view(image[None], 1)
    spacing_mm, shape = np.array([1.6, 0.8]), np.array([190, 350])
    cosine, sine = np.cos(np.radians(angle_degrees)), np.sin(np.radians(angle_degrees))
    matrix = np.array([[cosine, -sine * mirror_sign], [sine, cosine * mirror_sign]]) * spacing_mm
    offset = 127.5 - matrix @ (shape - 1) / 2
    frame, expected = (
        ndimage.affine_transform(array, matrix, offset, tuple(shape), order=order)
        for array, order in ((image, 1), (upright.labels[0], 0))
    )
    result = segmenter.segment_view(900 * frame[None] - 100, spacing_mm)
    assert result.view_name == "4ch" and result.is_reliable
    assert compute_dice(result.labels[0] == Label.CAVITY, expected == Label.CAVITY) > 0.93
    mitral, tricuspid = upright.mitral_hinges[0], upright.tricuspid_hinges[0]
    assert tricuspid[1, 0] < tricuspid[0, 0] < mitral[0, 0] < mitral[1, 0]  # The septal hinge of each pair is first.
    for actual, expected_hinges in ((result.mitral_hinges, mitral), (result.tricuspid_hinges, tricuspid)):
        hinges_mm = (actual[0, :, ::-1] @ matrix.T + offset)[:, ::-1]
        assert np.linalg.norm(hinges_mm - expected_hinges, axis=1).max() < 4  # Two crop pixels.


def test_segment_view_tracks_translation_between_frames(segmenter):
    image, _ = render_view("4ch")
    shifts = np.array([0, 3, 6, 9])
    result = segmenter.segment_view([np.roll(image, shift, 0) for shift in shifts], 1)
    rows = result.mitral_hinges.mean(1)[:, 1]
    np.testing.assert_allclose(rows - rows[0], shifts, atol=1)


def test_segment_view_rejects_short_axis_slice(segmenter, heart):
    cine = heart.study.stack
    result = segmenter.segment_view(cine.frames[:2, cine.grid.shape[0] // 2], cine.grid.spacing[1::-1])
    assert not result.is_reliable and result.view_name == "other"


@pytest.mark.parametrize("fill_value", [0, np.nan])
def test_segment_view_returns_background_for_blank_frames(segmenter, fill_value):
    result = segmenter.segment_view(np.full((2, 90, 70), fill_value), 2)
    assert (result.view_name, result.confidence, result.is_reliable) == ("other", 0, False)
    assert result.labels.shape == (2, 90, 70) and not result.labels.any() and np.isnan(result.mitral_hinges).all()


def test_segment_view_is_unreliable_for_noise_and_for_one_blank_frame(segmenter):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).random((1, 160, 160)), 3)
    assert not segmenter.segment_view(noise, 1.5).is_reliable
    image, _ = render_view("4ch")
    assert not segmenter.segment_view([image, image, image, 0 * image], 1).is_reliable


@pytest.mark.parametrize(
    ("shape", "spacing_mm", "parameter"),
    [
        ((64, 64), 1, "frames"),
        ((0, 64, 64), 1, "frames"),
        ((1, 64, 64), 0.0014, "pixel_spacing_mm"),
        ((1, 64, 64), np.nan, "pixel_spacing_mm"),
        ((1, 64, 64), (1, 1, 8), "pixel_spacing_mm"),
    ],
)
def test_segment_view_names_invalid_parameter(segmenter, shape, spacing_mm, parameter):
    with pytest.raises(InputError, match=f"^{parameter} must"):
        segmenter.segment_view(np.zeros(shape), spacing_mm)


def test_built_in_weights_are_small_plain_arrays():
    assert BUILT_IN_WEIGHTS.stat().st_size < 5e6
    assert all(array.dtype.kind == "f" for array in np.load(BUILT_IN_WEIGHTS, allow_pickle=False).values())


def test_segmenter_rejects_short_axis_weights():
    with pytest.raises(InputError, match="no weights for this network"):
        LongAxisSegmenter(SHORT_AXIS_WEIGHTS)


def test_find_landmarks_locates_corners_and_apex():
    rows, columns = np.indices((80, 80))
    labels = np.zeros((80, 80), int)
    labels[5:30, 40:64], labels[5:34, 10:36], labels[34:60, 10:36] = Label.LEFT_ATRIUM, Label.RIGHT_ATRIUM, 1
    labels[(rows >= 30) & (((columns - 51.5) / 12) ** 2 + ((rows - 29.5) / 40) ** 2 < 1)] = Label.CAVITY
    expected = [[39.5, 29.5], [63.5, 29.5], [9.5, 33.5], [35.5, 33.5], [51.5, 69.5]]
    np.testing.assert_allclose(find_landmarks(to_one_hot(labels)), expected, atol=0.6)


def test_straighten_base_reassigns_blood_across_hinge_line():
    labels = np.zeros((40, 40), int)
    labels[5:20, 10:30], labels[20:35, 10:30] = Label.LEFT_ATRIUM, Label.CAVITY
    expected = labels.copy()
    labels[17:20, 12:18], labels[20:23, 22:28] = Label.CAVITY, Label.LEFT_ATRIUM
    probabilities = to_one_hot(labels)
    straighten_base(probabilities, np.array([[9.5, 19.5], [29.5, 19.5]]), apex=np.array([20.0, 34]))
    np.testing.assert_array_equal(probabilities.argmax(0), expected)
    np.testing.assert_allclose(probabilities.sum(0), 1, atol=1e-6)


def test_fill_holes_assigns_enclosed_pixels_to_chamber():
    expected = np.zeros((30, 30), int)
    expected[:, 5:25], expected[8:22, 10:20] = Label.MYOCARDIUM, Label.CAVITY
    labels = expected.copy()
    labels[12:15, 12:15] = Label.MYOCARDIUM
    probabilities = to_one_hot(labels)
    fill_holes(probabilities)
    np.testing.assert_array_equal(probabilities, to_one_hot(expected))


def test_remove_islands_prefers_cavity_with_atrium_to_larger_one_without():
    expected = np.zeros((40, 40), int)
    expected[3:10, 2:10], expected[10:20, 2:10] = Label.LEFT_ATRIUM, Label.CAVITY
    labels = expected.copy()
    labels[15:38, 15:38] = Label.CAVITY
    probabilities = to_one_hot(labels)
    remove_islands(probabilities)
    np.testing.assert_array_equal(probabilities.argmax(0), expected)


def test_remove_islands_keeps_both_walls_and_largest_chambers():
    labels = np.zeros((40, 40), int)
    labels[10:30, 5:25], labels[10:30, 12:20], labels[3:10, 12:20] = Label.MYOCARDIUM, Label.CAVITY, Label.LEFT_ATRIUM
    expected = labels.copy()
    labels[35:38, 35:38], labels[2:4, 35:38], labels[20, 8] = Label.MYOCARDIUM, Label.LEFT_ATRIUM, Label.CAVITY
    probabilities = to_one_hot(labels)
    remove_islands(probabilities)
    np.testing.assert_array_equal(probabilities.argmax(0), expected)
    np.testing.assert_allclose(probabilities.sum(0), 1)
