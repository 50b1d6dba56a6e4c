"""Typical errors of automatic segmentation are removed from a user's label file."""

import numpy as np
import pytest
from scipy import ndimage
from support.label_maps import BASE_SLICE_INDEX, GRID, build_corrupted_label_map, build_valid_label_map

from WarpPINNFibersLib.io.annotations.segment_cleaning import clean_segments
from WarpPINNFibersLib.io.annotations.segment_roles import find_roles
from WarpPINNFibersLib.io.annotations.segments import Segment
from WarpPINNFibersLib.segmentation.postprocessing import (
    to_label_map,
)


def clean_as_annotation(label_values, names=("",) * 4):
    segments = [
        Segment.from_mask(label_values == n, np.zeros(3, int), n, names[n - 1]) for n in np.unique(label_values)[1:]
    ]
    return clean_segments(find_roles(segments, GRID, {}), GRID).to_labels(GRID.full_box)


@pytest.mark.parametrize("seed", range(6))
def test_clean_segments_keeps_one_coaxial_ventricle(seed):
    order = slice(None, None, 1 if seed % 2 else -1)
    np.testing.assert_array_equal(
        to_label_map(clean_as_annotation(build_corrupted_label_map(seed)[order])), build_valid_label_map()[order]
    )


def test_clean_segments_keeps_open_basal_ring_and_shifted_slice():
    label_values = build_valid_label_map()
    label_values[BASE_SLICE_INDEX, :30][label_values[BASE_SLICE_INDEX, :30] == 2] = 0
    label_values[4] = np.roll(label_values[4], 7, 0)
    np.testing.assert_array_equal(to_label_map(clean_as_annotation(label_values)), label_values)


def test_clean_segments_keeps_oblique_basal_rim():
    label_values = build_valid_label_map()
    label_values[BASE_SLICE_INDEX + 1, 45:] = 2 * (label_values[BASE_SLICE_INDEX, 45:] == 2)
    np.testing.assert_array_equal(clean_as_annotation(label_values).myocardium, label_values == 2)


@pytest.mark.parametrize("name", ["RV free wall", ""])
def test_right_ventricle_wall_is_detected_by_name_or_shape(name):
    label_values = build_valid_label_map()
    band = ndimage.binary_dilation(label_values == 1, np.ones((1, 5, 5))) & (label_values == 0)
    labels = clean_as_annotation(label_values + 4 * band.astype(np.uint8), ("", "", "", name))
    np.testing.assert_array_equal(labels.right_ventricle_wall, band)
    np.testing.assert_array_equal(to_label_map(labels), label_values)
