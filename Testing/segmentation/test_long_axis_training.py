"""The training command of the long-axis segmenter, with synthetic views in the role of real frames."""

from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from Training.long_axis.__main__ import main
from Training.long_axis.batches import BatchSampler
from Training.long_axis.datasets import (
    Dataset,
    find_label_files,
    generate_synthetic_samples,
    read_real_sample,
    split_by_patient,
    to_class_mask,
)
from Training.long_axis.loss import compute_loss
from Training.long_axis.pseudo_labels import complete_labels
from Training.long_axis.rendering import Renderer
from Training.long_axis.views import draw_view
from WarpPINNFibersLib.core.tensors import to_array, to_tensor
from WarpPINNFibersLib.segmentation.long_axis.inference import LongAxisSegmenter
from WarpPINNFibersLib.segmentation.long_axis.labels import VIEW_NAMES, Label
from WarpPINNFibersLib.segmentation.long_axis.network import ARCHITECTURE, BUILT_IN_WEIGHTS
from WarpPINNFibersLib.segmentation.unet import UNet

CPU = torch.device("cpu")
SEEDS = (1, 2)


@pytest.fixture
def frames_directory(tmp_path):
    """Two patients' 4-chamber frames, with only the LV cavity labelled."""
    torch.manual_seed(0)
    for seed in SEEDS:
        rasters = draw_view(seed, "4ch")
        tissues, _, muscle_fractions = to_tensor(rasters, np.uint8)[:, None, None]
        image = to_array(Renderer(CPU).render_images(tissues, muscle_fractions))[0, 0]
        Image.fromarray((255 * image / image.max()).astype(np.uint8)).save(tmp_path / f"{seed}_01.jpg", quality=95)
        Image.fromarray(rasters[1] * (rasters[1] == Label.CAVITY)).save(tmp_path / f"{seed}_01_labels.png")
    return tmp_path


@pytest.fixture
def real_frames(frames_directory):
    return Dataset.from_samples([read_real_sample(path, "4ch") for path in find_label_files(frames_directory)], CPU)


@pytest.fixture
def pseudo_labelled_frames(real_frames):
    return complete_labels(UNet.from_file(BUILT_IN_WEIGHTS, ARCHITECTURE), real_frames, real_frames)


def test_fine_tuning_is_seeded_and_writes_usable_weights(frames_directory):
    argv = [str(frames_directory), "--start", "built-in", "--steps", "2", "--synthetic", "3", "--batch-size", "8"]
    argv += ["--slices", str(frames_directory), "--device", "cpu", "--out"]
    first_path, second_path = frames_directory / "first.npz", frames_directory / "second.npz"
    assert main([*argv, str(first_path)]) == main([*argv, str(second_path)]) == 0
    first, second, initial = (np.load(path) for path in (first_path, second_path, BUILT_IN_WEIGHTS))
    assert all(np.array_equal(first[name], second[name]) for name in initial)
    assert not np.array_equal(first["last.1.bias"], initial["last.1.bias"])
    image = np.asarray(Image.open(frames_directory / "1_01.jpg"))
    assert LongAxisSegmenter(first_path).segment_view(image[None], 1).view_name == "4ch"


@pytest.mark.parametrize(
    ("fault", "expected_message"),
    [
        ("no labels", "holds no PATIENT_FRAME_labels.png"),
        ("one patient", "--no-holdout"),
        ("no image", "Cannot read 2_01_labels.png"),
        ("binary labels", "values [0, 255]"),
    ],
)
def test_command_explains_invalid_frames(frames_directory, capsys, fault, expected_message):
    if fault == "binary labels":
        Image.fromarray(255 * np.eye(256, dtype=np.uint8)).save(frames_directory / "2_01_labels.png")
    else:
        for path in frames_directory.glob({"no labels": "*.png", "one patient": "2_*", "no image": "2_*.jpg"}[fault]):
            path.unlink()
    assert main([str(frames_directory), "--out", str(frames_directory / "weights.npz")]) == 2
    assert expected_message in capsys.readouterr().err


def test_split_by_patient_holds_out_all_frames_of_every_fifth_patient():
    paths = [Path(f"p_{patient:02}_{frame}_labels.png") for patient in range(11) for frame in (1, 2)]
    training, held_out = split_by_patient(paths)
    assert [path.name[:4] for path in held_out] == ["p_00", "p_00", "p_05", "p_05", "p_10", "p_10"]
    assert sorted(training + held_out) == paths


def test_complete_labels_keeps_cavity_and_adds_other_chambers(pseudo_labelled_frames):
    assert pseudo_labelled_frames.lv_bases.isfinite().all()
    for seed, class_mask in zip(SEEDS, to_array(pseudo_labelled_frames.class_masks[:, 0]), strict=True):
        expected = draw_view(seed, "4ch")[1]
        np.testing.assert_array_equal(class_mask & to_class_mask(Label.CAVITY) > 0, expected == Label.CAVITY)
        for label in (Label.RIGHT_VENTRICLE, Label.MYOCARDIUM, Label.LEFT_ATRIUM, Label.RIGHT_ATRIUM):
            assert (class_mask[expected == label] == to_class_mask(label)).mean() > 0.7


def test_complete_labels_keeps_partial_labels_if_prediction_is_implausible(real_frames):
    result = complete_labels(UNet(ARCHITECTURE).eval(), real_frames, real_frames)
    assert torch.equal(result.class_masks, real_frames.class_masks) and result.lv_bases.isnan().all()


def test_sample_batch_aligns_labels_with_images(pseudo_labelled_frames):
    synthetic = Dataset.from_samples(generate_synthetic_samples(6, seed=1), CPU)
    torch.manual_seed(0)
    images, class_masks, view_indices = BatchSampler(pseudo_labelled_frames, synthetic, None).sample_batch(24)
    assert images.isfinite().all() and class_masks.min() > 0 and set(view_indices.tolist()) == {0, 1, 2}
    is_two_chamber = view_indices == VIEW_NAMES.index("2ch")
    assert (class_masks[is_two_chamber] == to_class_mask(Label.RIGHT_VENTRICLE)).sum() == 0
    for image, class_mask in zip(images, class_masks, strict=True):
        cavity, wall = (image[class_mask == to_class_mask(label)] for label in (Label.CAVITY, Label.MYOCARDIUM))
        assert min(len(cavity), len(wall)) < 200 or cavity.median() > wall.median()


def test_compute_loss_accepts_any_allowed_class():
    logits, view_indices = torch.zeros(1, ARCHITECTURE.output_channel_count, 8, 8), torch.tensor([0])
    logits[:, Label.LEFT_ATRIUM] = 30

    def compute_uniform_loss(*allowed_labels):
        class_masks = torch.full((1, 1, 8, 8), to_class_mask(*allowed_labels), dtype=torch.uint8)
        return compute_loss(logits, class_masks, view_indices)

    assert compute_uniform_loss(Label.BACKGROUND, Label.LEFT_ATRIUM) == pytest.approx(0, abs=1e-4)
    assert compute_uniform_loss(Label.LEFT_ATRIUM) == pytest.approx(0, abs=1e-4)
    assert compute_uniform_loss(Label.BACKGROUND, Label.AORTA) > 10
