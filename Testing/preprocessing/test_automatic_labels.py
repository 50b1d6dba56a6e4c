"""A study without a segmentation is labelled by the segmenter, with the built-in weights."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from support.studies import load_study
from support.volume_files import compute_dice

from WarpPINNFibersLib import InputError, Inputs, Settings
from WarpPINNFibersLib.cli.main import main
from WarpPINNFibersLib.core.geometry import Grid
from WarpPINNFibersLib.io.annotations.label_file import decode_label_file, encode_label_file
from WarpPINNFibersLib.phantoms.heart import synthetic_heart
from WarpPINNFibersLib.segmentation.postprocessing import to_label_map
from WarpPINNFibersLib.segmentation.weights import BUILT_IN_WEIGHTS, compute_weights_id

MIN_DICE = {"cavity": 0.92, "myocardium": 0.83, "right_ventricle": 0.85}


def build_non_basal_slice_mask(true_labels):
    """Exclude the basal slice, which the ground truth labels partially and annotators label fully or not at all."""
    areas = true_labels.cavity.sum((1, 2))
    return np.arange(len(areas)) != min(np.flatnonzero(areas)[[0, -1]], key=lambda k: abs(k - areas.argmax()))


def assert_labels_match(study, true_labels):
    labels, _ = decode_label_file(encode_label_file(study))
    slice_mask = build_non_basal_slice_mask(true_labels)
    for structure, min_dice in MIN_DICE.items():
        dice = compute_dice(labels.masks[structure][slice_mask], true_labels.masks[structure][slice_mask])
        assert dice > min_dice, structure


def test_segmenter_detects_heart_and_phases(realistic_heart, automatic_study):
    phases = automatic_study.phases
    assert (automatic_study.reference_frame, phases.end_diastole, phases.minimum_volume) == (2, 2, 5)
    assert automatic_study.automatic.end_systole == 5
    assert automatic_study.has_automatic_labels and automatic_study.whole_cycle and not automatic_study.warnings
    assert_labels_match(automatic_study, realistic_heart.labels_at(2))


def test_segmenter_output_records_weights_id(automatic_study):
    assert automatic_study.automatic.weights == compute_weights_id("built-in")


def test_segmenter_annotations_match_truth_and_probabilities(realistic_heart, automatic_study):
    annotations, probabilities = automatic_study.segmenter_annotations, automatic_study.automatic.probabilities
    assert len(annotations) == 5 and annotations.keys() == probabilities.keys()
    for frame, annotation in annotations.items():
        cavity, true_labels = annotation.labels.cavity, realistic_heart.labels_at(frame)
        slice_mask = build_non_basal_slice_mask(true_labels)
        assert cavity[slice_mask].sum() == pytest.approx(true_labels.cavity[slice_mask].sum(), rel=0.1)
        np.testing.assert_allclose(probabilities[frame].sum(0), 1, atol=1e-5)
        assert compute_dice(probabilities[frame].argmax(0) == 3, cavity) > 0.95


def test_segmenter_labels_requested_reference_frame(realistic_heart, frame_pair, write_array):
    study = load_study(Inputs(write_array(frame_pair), reference_frame=1))
    assert (study.reference_frame, study.phases.end_diastole) == (1, 0)
    assert_labels_match(study, realistic_heart.labels_at(5))


@pytest.mark.parametrize("variant", ["normal", "dilated_rv"])
def test_crop_contains_both_ventricles_in_wide_image(write_array, variant):
    true_study = synthetic_heart(variant, frames=2, pixel_mm=2.5, end_diastole_frame=1).study
    padded_frames = np.pad(true_study.stack.frames, [(0, 0), (0, 0), (60, 5), (10, 50)], "edge")
    study = load_study(Inputs(write_array(padded_frames, grid=true_study.stack.grid)))
    label_map = to_label_map(study.labels)
    assert label_map[:, 5:-5, 5:-5].sum() == label_map.sum()
    assert max(study.stack.grid.shape) * 2.5 < 240
    assert study.labels.right_ventricle.sum() == pytest.approx(true_study.labels.right_ventricle.sum(), rel=0.15)


def test_segmenter_handles_flipped_transposed_image_with_rescaled_intensities(realistic_heart, frame_pair, write_array):
    def flip_and_transpose(values):
        return values[..., ::-1, :, :].swapaxes(-1, -2)

    study = load_study(Inputs(write_array(flip_and_transpose(np.sqrt(frame_pair)) / 50 - 3)))
    assert_labels_match(study, realistic_heart.labels_at(2).map_masks(flip_and_transpose))


def test_end_systole_detection_ignores_corrupt_frame(realistic_heart, write_array):
    frames = realistic_heart.study.stack.frames[:, 4:7].repeat(2, 0) + np.arange(16, dtype="f4")[:, None, None, None]
    frames[1] = np.random.default_rng(0).random(frames[1].shape) * frames.max()
    assert load_study(Inputs(write_array(frames))).phases.minimum_volume in (10, 11)


def test_segmenter_labels_single_slice(realistic_heart, frame_pair, write_array):
    k = np.argmax(realistic_heart.labels_at(5).cavity.sum((1, 2))) - 1
    study = load_study(Inputs(write_array(frame_pair[:, k : k + 1], "slice.nii")))
    assert study.labels.cavity.sum() == pytest.approx(realistic_heart.labels_at(2).cavity[k].sum(), rel=0.1)


@pytest.mark.parametrize("image_type", ["noise", "blank", "black blood", "mouse", "rabbit", "long axis"])
def test_segmenter_rejects_out_of_distribution_images(realistic_heart, frame_pair, write_array, image_type):
    frames_by_type = {
        "noise": np.random.default_rng(0).random(frame_pair.shape),
        "blank": 0 * frame_pair,
        "black blood": frame_pair.max() - frame_pair,
    }
    if image_type == "long axis":
        view = synthetic_heart(realistic=True, frames=2, pixel_mm=2, long_axis=True).study.long_axis[-1]
        frames_by_type[image_type] = view.frames.repeat(5, 1)
    grid = realistic_heart.study.stack.grid
    grid = replace(grid, spacing=grid.spacing * {"mouse": 0.08, "rabbit": 0.3}.get(image_type, 1))
    with pytest.raises(InputError, match=r"cannot label this cine.*give a segmentation") as error_info:
        load_study(Inputs(write_array(frames_by_type.get(image_type, frame_pair), grid=grid)))
    assert error_info.value.option == "segmentation"


def test_segmenter_warns_before_noise_degrades_labels(realistic_heart, frame_pair, write_array):
    noise, outcomes = np.random.default_rng(0).normal(0, np.percentile(frame_pair, 99), frame_pair.shape), []
    for noise_level in (0.1, 0.3, 0.45, 0.6, 1.2):
        try:
            study = load_study(Inputs(write_array(abs(frame_pair + noise_level * noise))))
        except InputError:
            outcomes.append("error")
            continue
        has_warning = any("Check the automatic labels" in warning for warning in study.warnings)
        outcomes.append("warning" if has_warning else "accepted")
        myocardium = decode_label_file(encode_label_file(study))[0].myocardium
        assert has_warning or compute_dice(myocardium, realistic_heart.labels_at(2).myocardium) > 0.75
    assert (outcomes[0], outcomes[-1]) == ("accepted", "error")


def test_disabled_segmenter_requires_segmentation(realistic_files):
    with pytest.raises(InputError, match="switched off"):
        load_study(replace(realistic_files, segmentation=None), Settings(segmenter="none"))


def test_disabled_segmenter_does_not_import_torch(realistic_files):
    script = (
        "import sys; from WarpPINNFibersLib import Inputs; from WarpPINNFibersLib.io.read_study import read_study;"
        "from WarpPINNFibersLib.preprocessing.labelling import label_study;"
        "study = label_study(read_study(Inputs(*sys.argv[1:])), 'none');"
        "sys.exit('torch' in sys.modules or study.automatic is not None)"
    )
    command = [sys.executable, "-c", script, realistic_files.cine, realistic_files.segmentation]
    subprocess.run(command, check=True, cwd=BUILT_IN_WEIGHTS.parents[2])


@pytest.mark.parametrize("file_name", ["labels.nii.gz", "labels.nrrd"])
def test_segment_command_writes_on_file_grid_and_preserves_edits(
    realistic_heart, frame_pair, write_array, tmp_path, capsys, file_name
):
    grid = realistic_heart.study.stack.grid.crop_to_box((slice(None, None, -1), slice(None), slice(None)))
    cine_path, label_path = write_array(frame_pair[:, ::-1], grid=grid), tmp_path / file_name

    def run_segment(output_path):
        return main(["segment", str(cine_path), "--out", str(output_path)])

    assert run_segment(label_path) == run_segment(label_path) == 0 and "frame 0" in capsys.readouterr().out
    image = sitk.ReadImage(label_path)
    assert Grid.from_image(image).is_equivalent_to(grid)
    cavity = sitk.GetArrayFromImage(image)[::-1] == 3
    assert compute_dice(cavity, realistic_heart.labels_at(2).cavity) > MIN_DICE["cavity"]

    image[0, 0, 0] = 2
    sitk.WriteImage(image, label_path)
    edited_content = label_path.read_bytes()
    assert run_segment(label_path) != 0 and label_path.read_bytes() == edited_content
    assert run_segment(cine_path) != 0 and run_segment(tmp_path / "labels.png") != 0
