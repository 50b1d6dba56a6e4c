"""Train or fine-tune the long-axis segmenter: `python -m Training.long_axis FRAMES --out weights.npz`."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import Tensor

from WarpPINNFibersLib.core.errors import InputError
from WarpPINNFibersLib.segmentation.unet import UNet

from ..command import add_common_arguments, build_schedule, parse_positive, run_command, save_checkpoint
from ..trainer import Schedule, train_network
from .batches import BatchSampler
from .datasets import Dataset, find_label_files, generate_synthetic_samples, read_real_sample, split_by_patient
from .initialization import build_initial_network
from .loss import compute_loss
from .pseudo_labels import complete_labels

FROM_SCRATCH, FINE_TUNING = Schedule(12_000, 0.008), Schedule(2_000, 0.003)
RELABELLING_PROGRESS = (0.2, 0.35, 0.5, 0.7)
"""The fractions of the schedule after which the averaged network relabels the real frames."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with the arguments `argv`, and return its exit status."""
    parser = argparse.ArgumentParser("python -m Training.long_axis", description=__doc__)
    add_argument = parser.add_argument
    add_argument("frames", type=Path, help="a directory of 4-chamber frames, each with a PATIENT_FRAME_labels.png")
    add_argument("--slices", type=Path, metavar="DIRECTORY", help="short-axis slices in the same form")
    add_argument("--no-holdout", action="store_true", help="also train on every fifth patient")
    add_argument("--synthetic", type=parse_positive(int), default=12_000, metavar="N", help="default: 12000 views")
    add_argument("--batch-size", type=parse_positive(int), metavar="N", help="default: 256 on CUDA, 16 on the CPU")
    add_argument("--device", choices=("cpu", "cuda"), default="cuda" if torch.cuda.is_available() else "cpu")
    add_argument(
        "--start",
        default="short-axis",
        metavar="short-axis|none|built-in|FILE",
        help="the short-axis segmenter's weights (the default), random weights, or long-axis weights to fine-tune",
    )
    add_common_arguments(parser, FROM_SCRATCH, FINE_TUNING)
    return run_command(parser, _run_training, argv)


def _run_training(arguments: argparse.Namespace) -> None:
    device, is_cuda = torch.device(arguments.device), arguments.device == "cuda"
    if is_cuda and not torch.cuda.is_available():
        raise InputError("--device is cuda, but torch finds no CUDA device. Give --device cpu.")
    network = build_initial_network(arguments.start)
    sampler = _build_sampler(arguments, device)
    network.to(device)
    is_fine_tuning = arguments.start not in ("none", "short-axis")
    batch_size = arguments.batch_size or (256 if is_cuda else 16)
    original_frames, use_bfloat16 = sampler.real, is_cuda or arguments.fast

    def relabel_frames(teacher: UNet) -> None:
        sampler.set_real_frames(complete_labels(teacher, original_frames, sampler.real))
        print(f"Pseudo-labels accepted for {len(sampler.pseudo_labelled)} of {len(sampler.real)} frames", flush=True)

    def compute_batch_loss(images: Tensor, class_masks: Tensor, view_indices: Tensor) -> Tensor:
        with torch.autocast(device.type, torch.bfloat16, enabled=use_bfloat16):
            logits = network(images)
        return compute_loss(logits.contiguous().float(), class_masks, view_indices)

    loss_function: Callable[..., Tensor] = torch.compile(compute_batch_loss) if arguments.fast else compute_batch_loss
    if is_fine_tuning:
        relabel_frames(network)
    previous_progress = 0.0
    schedule = build_schedule(arguments, is_fine_tuning)
    for checkpoint in train_network(
        network, lambda: loss_function(*sampler.sample_batch(batch_size)), schedule, use_bfloat16
    ):
        save_checkpoint(checkpoint, arguments.out)
        if any(previous_progress < progress <= checkpoint.progress < 1 for progress in RELABELLING_PROGRESS):
            relabel_frames(checkpoint.averaged_network)
        previous_progress = checkpoint.progress


def _build_sampler(arguments: argparse.Namespace, device: torch.device) -> BatchSampler:
    label_paths = find_label_files(arguments.frames)
    training_paths = label_paths if arguments.no_holdout else split_by_patient(label_paths)[0]
    if not training_paths:
        raise InputError(f"The only patient in {arguments.frames} is held out. Add patients, or give --no-holdout.")
    real = [read_real_sample(path, "4ch") for path in training_paths]
    slice_paths = find_label_files(arguments.slices) if arguments.slices else []
    short_axis = [read_real_sample(path, "other") for path in slice_paths]
    synthetic = generate_synthetic_samples(arguments.synthetic, arguments.seed)
    print(f"{len(real)} frames, {len(short_axis)} short-axis slices and {len(synthetic)} synthetic views", flush=True)
    return BatchSampler(
        Dataset.from_samples(real, device),
        Dataset.from_samples(synthetic, device),
        Dataset.from_samples(short_axis, device) if short_axis else None,
    )


if __name__ == "__main__":
    torch.set_flush_denormal(True)  # Denormal gradients would otherwise slow a CPU many times over.
    sys.exit(main())
