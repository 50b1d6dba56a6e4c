"""The user's labels are validated, and assigned to a frame, by comparison with the segmenter's."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from support.studies import load_study

from WarpPINNFibersLib import InputError, Inputs, Settings
from WarpPINNFibersLib.anatomy.build import build_heart
from WarpPINNFibersLib.core.labels import RIGHT_VENTRICLE, Labels, compute_ventricle_radius
from WarpPINNFibersLib.phantoms.heart import synthetic_heart
from WarpPINNFibersLib.preprocessing.label_agreement import compute_wall_misfit
from WarpPINNFibersLib.segmentation.connected_components import IN_PLANE_STRUCTURE
from WarpPINNFibersLib.segmentation.postprocessing import to_label_map


def build_user_label_map(heart, variant="exact"):
    label_map = to_label_map(heart.labels_at(5 if variant == "end-systole" else 2))
    if variant == "thicker":
        label_map[ndimage.binary_dilation(label_map == 2, IN_PLANE_STRUCTURE)] = 2
    elif variant == "no base":
        label_map[np.flatnonzero((label_map == 2).any((1, 2)))[-1]] = 0
    elif variant == "wall only":
        label_map[label_map != 2] = 0
    return label_map


@pytest.mark.parametrize("variant", ["end-systole", "thicker", "no base", "wall only"])
def test_valid_labels_are_preserved_and_do_not_affect_segmenter_output(
    realistic_heart, realistic_files, automatic_study, write_array, variant
):
    label_map = build_user_label_map(realistic_heart, variant)
    study = load_study(Inputs(realistic_files.cine, write_array(label_map)))
    assert study.reference_frame == (5 if variant == "end-systole" else 2)
    assert not study.warnings and not study.has_automatic_labels
    assert study.labels.myocardium.sum() == pytest.approx((label_map == 2).sum(), rel=0.005)
    assert study.stack.grid.is_equivalent_to(automatic_study.stack.grid)
    for frame, probabilities in automatic_study.automatic.probabilities.items():
        np.testing.assert_array_equal(study.automatic.probabilities[frame], probabilities)


def test_segmenter_supplies_missing_right_ventricle(realistic_heart, frame_pair, write_array):
    label_map = build_user_label_map(realistic_heart, "wall only")
    study = load_study(Inputs(write_array(frame_pair, "cine.nrrd"), write_array(label_map)))
    expected_mask = study.segmenter_reference.labels.right_ventricle & ~study.labels.left_ventricle
    np.testing.assert_array_equal(study.labels.right_ventricle, expected_mask)
    assert study.reference.segmenter_structures == {RIGHT_VENTRICLE}
    assert "the segmenter's was used" in " ".join(study.notes)
    assert RIGHT_VENTRICLE in build_heart(study, Settings()).chambers


def test_mid_systolic_labels_are_assigned_to_their_frame(realistic_heart, realistic_files, write_array):
    study = load_study(Inputs(realistic_files.cine, write_array(to_label_map(realistic_heart.labels_at(3)))))
    assert study.reference_frame == 3 and 3 in study.segmenter_annotations


def test_labels_of_other_frame_raise_input_error(realistic_heart, frame_pair, write_array):
    label_map = build_user_label_map(realistic_heart, "end-systole")
    with pytest.raises(InputError, match="does not fit frame 0, but it fits frame 1") as error_info:
        load_study(Inputs(write_array(frame_pair, "cine.nrrd"), write_array(label_map), reference_frame=0))
    assert error_info.value.option == "reference_frame"


@pytest.mark.parametrize("slice_shift", [-1, 1])
def test_labels_shifted_by_one_slice_raise_input_error(realistic_heart, frame_pair, write_array, slice_shift):
    label_map = ndimage.shift(build_user_label_map(realistic_heart), (slice_shift, 0, 0), order=0)
    with pytest.raises(InputError, match="off the heart"):
        load_study(Inputs(write_array(frame_pair, "cine.nrrd"), write_array(label_map), reference_frame=0))


def test_labels_of_other_heart_raise_input_error(realistic_heart, frame_pair, write_array):
    true_map = build_user_label_map(realistic_heart)
    dilated_map = to_label_map(synthetic_heart("dilated", frames=2, pixel_mm=2, thickness_mm=10).study.labels)
    offset = np.argwhere(dilated_map == 3).mean(0) - np.argwhere(true_map == 3).mean(0)
    label_map = ndimage.affine_transform(dilated_map, np.eye(3), offset.round(), true_map.shape, order=0)
    with pytest.raises(InputError, match="off the heart"):
        load_study(Inputs(write_array(frame_pair, "cine.nrrd"), write_array(label_map), reference_frame=0))


@pytest.mark.parametrize("image_type", ["mouse", "black blood"])
def test_edge_alignment_detects_frame_if_segmenter_fails(realistic_heart, frame_pair, write_array, image_type):
    grid = realistic_heart.study.stack.grid
    grid = replace(grid, spacing=grid.spacing * (0.08 if image_type == "mouse" else 1))
    frames = frame_pair if image_type == "mouse" else frame_pair.max() - frame_pair
    label_map = build_user_label_map(realistic_heart, "end-systole")
    study = load_study(Inputs(write_array(frames, "cine.nrrd", grid), write_array(label_map, grid=grid)))
    assert study.automatic is None and study.reference_frame == 1


@pytest.mark.parametrize(
    ("midline_radius_mm", "half_thickness_mm", "expected_mm"), [(30, 7, 0), (36, 4, 6), (30, 0, np.inf)]
)
def test_wall_misfit_is_distance_between_midlines(realistic_heart, midline_radius_mm, half_thickness_mm, expected_mm):
    grid = realistic_heart.study.stack.grid
    radius_mm = np.hypot(*(np.indices((1, 61, 61))[1:] - 30)) * grid.spacing[0]

    def build_ring(midline_mm, half_width_mm):
        return Labels(
            myocardium=abs(radius_mm - midline_mm) < half_width_mm, cavity=radius_mm <= midline_mm - half_width_mm
        )

    automatic_labels = build_ring(midline_radius_mm, half_thickness_mm)
    misfit = compute_wall_misfit(build_ring(30, 4), automatic_labels, grid)
    distance_mm = misfit * compute_ventricle_radius(automatic_labels.left_ventricle, grid)
    assert distance_mm == pytest.approx(expected_mm, abs=0.75)
