"""Train the short-axis segmenter, or fine-tune it on your labels: `python -m Training CASES... --out weights.npz`."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import torch

from WarpPINNFibersLib.core.errors import InputError
from WarpPINNFibersLib.segmentation.network import ARCHITECTURE
from WarpPINNFibersLib.segmentation.unet import UNet
from WarpPINNFibersLib.segmentation.weights import resolve_weights_path

from .command import add_common_arguments, build_schedule, run_command, save_checkpoint
from .short_axis.batches import CropSampler
from .short_axis.loss import build_objective
from .short_axis.stacks import Stack, build_synthetic_stack, read_case, read_slices
from .trainer import Schedule, train_network

CASE_FRACTION, SLICE_FRACTION, SYNTHETIC_FRACTION = 0.79, 0.15, 0.06
FROM_SCRATCH, FINE_TUNING = Schedule(40_000, 0.012), Schedule(3_000, 0.003)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with the arguments `argv`, and return its exit status."""
    parser = argparse.ArgumentParser("python -m Training", description=__doc__)
    add_argument = parser.add_argument
    add_argument("cases", nargs="+", type=Path, help="directories that are searched for case.json")
    add_argument("--slices", type=Path, metavar="DIRECTORY", help="the Sunnybrook contours, as PNG files")
    add_argument("--leave-out", nargs="+", default=[], metavar="NAME", help="cases and Sunnybrook patients to exclude")
    add_argument("--synthetic", type=int, default=48, metavar="N", help="the number of synthetic hearts (default: 48)")
    add_argument("--start", default="none", metavar="built-in|FILE", help="weights to fine-tune (default: none)")
    add_common_arguments(parser, FROM_SCRATCH, FINE_TUNING)
    return run_command(parser, _run_training, argv)


def _run_training(arguments: argparse.Namespace) -> None:
    start_path = resolve_weights_path(arguments.start)
    network = UNet.from_file(start_path, ARCHITECTURE) if start_path else UNet(ARCHITECTURE)
    cases = _read_cases(arguments.cases, arguments.leave_out)
    slices = read_slices(arguments.slices, arguments.leave_out) if arguments.slices else []
    synthetic = [build_synthetic_stack(index) for index in range(arguments.synthetic)]
    print(f"{len(cases)} cases, {len(slices)} patients' slices and {len(synthetic)} synthetic hearts", flush=True)
    groups = [(cases, CASE_FRACTION), (slices, SLICE_FRACTION), (synthetic, SYNTHETIC_FRACTION)]
    objective = build_objective(network, CropSampler(groups, arguments.seed), arguments.fast)
    schedule = build_schedule(arguments, is_fine_tuning=start_path is not None)
    for checkpoint in train_network(network, objective, schedule, use_bfloat16=arguments.fast):
        save_checkpoint(checkpoint, arguments.out)


def _read_cases(root_directories: Sequence[Path], excluded_names: Sequence[str]) -> list[Stack]:
    stacks = []
    for directory in (path.parent for root in root_directories for path in sorted(root.rglob("case.json"))):
        try:
            stacks += [] if directory.name in excluded_names else [read_case(directory)]
        except (ValueError, KeyError, TypeError, IndexError) as error:
            raise InputError(f"The case {directory} cannot be read. Check its case.json. ({error})") from error
    if not stacks:
        raise InputError(
            f"There is no case.json to train on in {', '.join(map(str, root_directories))}. "
            "See docs/how-it-works/segmenter.md for the layout."
        )
    return stacks


if __name__ == "__main__":
    torch.set_flush_denormal(True)  # Denormal gradients would otherwise slow a CPU many times over.
    sys.exit(main())
