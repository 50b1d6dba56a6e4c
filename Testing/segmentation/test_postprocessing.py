"""Typical errors of automatic segmentation are removed from the network's output."""

import numpy as np
import pytest
from scipy import ndimage
from support.label_maps import BASE_SLICE_INDEX, GRID, build_corrupted_label_map, build_valid_label_map, draw_ring

from WarpPINNFibersLib.segmentation.connected_components import fill_holes
from WarpPINNFibersLib.segmentation.postprocessing import (
    from_label_map,
    postprocess_probabilities,
    suppress_beyond_base,
    suppress_false_positives,
    to_label_map,
)


def to_probabilities(label_values):
    return np.moveaxis(np.eye(4, dtype=np.float32)[label_values], -1, 0)


def clean_as_network_output(label_values):
    return postprocess_probabilities(to_probabilities(label_values), GRID)


@pytest.mark.parametrize("seed", range(6))
def test_postprocessing_keeps_one_coaxial_ventricle(seed):
    order = slice(None, None, 1 if seed % 2 else -1)
    np.testing.assert_array_equal(
        to_label_map(clean_as_network_output(build_corrupted_label_map(seed)[order])), build_valid_label_map()[order]
    )


def test_postprocessing_keeps_open_basal_ring_and_shifted_slice():
    label_values = build_valid_label_map()
    label_values[BASE_SLICE_INDEX, :30][label_values[BASE_SLICE_INDEX, :30] == 2] = 0
    label_values[4] = np.roll(label_values[4], 7, 0)
    np.testing.assert_array_equal(to_label_map(clean_as_network_output(label_values)), label_values)


def test_postprocessing_removes_blood_without_wall_or_above_diastolic_base():
    label_values = build_valid_label_map()
    draw_ring(label_values, BASE_SLICE_INDEX + 1, (40, 45), 15, wall_thickness=0)
    np.testing.assert_array_equal(to_label_map(clean_as_network_output(label_values)), build_valid_label_map())
    label_values[BASE_SLICE_INDEX + 1] = label_values[BASE_SLICE_INDEX]
    np.testing.assert_array_equal(
        suppress_beyond_base(to_probabilities(label_values), from_label_map(build_valid_label_map())).argmax(0),
        build_valid_label_map(),
    )


def test_postprocessing_removes_basal_wall_fragment_in_short_stack():
    label_values = np.zeros(GRID.shape, np.uint8)
    label_values[:3] = build_valid_label_map()[[1, 3, 6]]
    expected = label_values.copy()
    draw_ring(label_values, 3, (45, 50), 5, wall_thickness=5)
    np.testing.assert_array_equal(to_label_map(clean_as_network_output(label_values)), expected)


def test_false_positives_are_removed_from_probabilities():
    probabilities = suppress_false_positives(
        to_probabilities(build_corrupted_label_map(0)), from_label_map(build_valid_label_map()), GRID
    )
    np.testing.assert_array_equal(
        probabilities.argmax(0)[: BASE_SLICE_INDEX + 1], build_valid_label_map()[: BASE_SLICE_INDEX + 1]
    )


def test_postprocessing_returns_empty_labels_without_heart():
    assert not to_label_map(clean_as_network_output(np.zeros(GRID.shape, int))).any()


def test_fill_holes_matches_scipy():
    mask = np.random.default_rng(0).random((4, 30, 30)) < 0.6
    np.testing.assert_array_equal(fill_holes(mask), [ndimage.binary_fill_holes(plane) for plane in mask])
