"""The training command of the short-axis segmenter."""

import json

import numpy as np
import pytest
import torch
from PIL import Image
from support.studies import load_study

from Training.__main__ import main
from Training.short_axis.batches import CropSampler
from Training.short_axis.loss import build_objective, compute_partial_label_loss
from Training.short_axis.stacks import read_case, read_slices
from Training.trainer import Schedule, train_network
from WarpPINNFibersLib import Inputs, Settings
from WarpPINNFibersLib.segmentation.network import ARCHITECTURE
from WarpPINNFibersLib.segmentation.postprocessing import to_label_map
from WarpPINNFibersLib.segmentation.unet import UNet
from WarpPINNFibersLib.segmentation.weights import BUILT_IN_WEIGHTS


@pytest.fixture
def case_directory(heart, frame_pair, write_array, tmp_path):
    (tmp_path / "truth").mkdir()
    write_array(frame_pair, "cine.nii.gz")
    write_array(to_label_map(heart.labels_at(2)), "labels.nii.gz")
    write_array(to_label_map(heart.labels_at(5)), "truth/end_systole.nii.gz")
    entries = {"cine": ["cine.nii.gz"], "segmentation": "labels.nii.gz", "reference_frame": 0, "end_systole": 1}
    (tmp_path / "case.json").write_text(json.dumps(entries))
    return tmp_path


def test_fine_tuning_is_seeded_and_writes_usable_weights(case_directory, automatic_study, monkeypatch):
    monkeypatch.setattr("Training.short_axis.loss.BATCH_SIZE", 4)
    argv = [str(case_directory), "--start", "built-in", "--steps", "2", "--synthetic", "0", "--out"]
    first_path, second_path = case_directory / "first.npz", case_directory / "second.npz"
    assert main([*argv, str(first_path)]) == main([*argv, str(second_path)]) == 0
    first, second, initial = (np.load(path) for path in (first_path, second_path, BUILT_IN_WEIGHTS))
    assert all(np.array_equal(first[name], second[name]) for name in initial)
    assert not np.array_equal(first["full"], initial["full"])
    study = load_study(Inputs(case_directory / "cine.nii.gz"), Settings(segmenter=str(first_path)))
    assert study.automatic.weights.startswith("custom")
    assert study.labels.cavity.sum() == pytest.approx(automatic_study.labels.cavity.sum(), rel=0.1)
    assert main([*argv, str(first_path)]) == 2  # An existing weights file is never overwritten.


def test_training_from_scratch_reduces_loss(case_directory, monkeypatch):
    monkeypatch.setattr("Training.short_axis.loss.BATCH_SIZE", 2)
    monkeypatch.setattr("Training.trainer.CHECKPOINT_INTERVAL", 10)
    monkeypatch.setattr("Training.trainer.WARMUP_STEP_COUNT", 1)
    torch.manual_seed(0)
    network = UNet(ARCHITECTURE)
    objective = build_objective(network, CropSampler([([read_case(case_directory)], 1)], 0), is_compiled=False)
    losses = [checkpoint.mean_loss for checkpoint in train_network(network, objective, Schedule(20, 0.02))]
    assert losses[-1] < 0.8 * losses[0]


def test_trainer_stops_at_time_limit():
    network, images = UNet(ARCHITECTURE), torch.randn(2, 4, 16, 16)
    schedule = Schedule(step_count=10**6, learning_rate=0.01, time_limit_s=0.05)
    *_, last = train_network(network, lambda: network(images, torch.ones(2)).square().mean(), schedule)
    assert last.progress == 1 and last.step < 1000


def test_partial_label_loss_ignores_unannotated_structure():
    targets, logits = torch.zeros(1, 3, 4, 4), torch.zeros(1, 4, 4, 4)
    logits[:, 1] = 30
    assert compute_partial_label_loss(logits, targets, torch.tensor([[0.0, 1, 1]])) == pytest.approx(0, abs=1e-4)
    assert compute_partial_label_loss(logits, targets, torch.ones(1, 3)) > 10


def test_read_slices_assigns_slice_and_phase_indices(tmp_path):
    labels = np.pad(np.pad(np.full((4, 4), 3, np.uint8), 2, constant_values=2), 4)
    for name, has_myocardium in {"A_0040": True, "A_0048": False, "A_0060": True, "B_0020": True}.items():
        Image.fromarray(labels * 50 + 9).save(tmp_path / f"{name}.png")
        Image.fromarray(labels * (has_myocardium | (labels == 3))).save(tmp_path / f"{name}_labels.png")
    (stack,) = read_slices(tmp_path, excluded_patients=["B"])
    assert stack.is_acquired.tolist() == [[True, True], [False, True]]
    assert stack.is_annotated[:, 1].tolist() == [[False, True, True], [False, False, True]]


def test_fuse_batch_norms_preserves_logits():
    images = torch.randn(2, 4, 32, 48, generator=torch.Generator().manual_seed(0))
    phase_codes = torch.tensor([1.0, -1])
    with torch.no_grad():
        expected = UNet.from_file(BUILT_IN_WEIGHTS, ARCHITECTURE)(images, phase_codes)
        actual = UNet.from_file(BUILT_IN_WEIGHTS, ARCHITECTURE).fuse_batch_norms()(images, phase_codes)
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=1e-3)
