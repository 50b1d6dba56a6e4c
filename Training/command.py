"""The command-line options, error handling and output that both training commands share."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import torch

from WarpPINNFibersLib.core.atomic_write import stage_output_file, validate_output_file
from WarpPINNFibersLib.core.errors import InputError

from .trainer import Checkpoint, Schedule


def add_common_arguments(parser: argparse.ArgumentParser, from_scratch: Schedule, fine_tuning: Schedule) -> None:
    """Add the shared options to `parser`, with the default schedules `from_scratch` and `fine_tuning`."""
    parser.set_defaults(from_scratch=from_scratch, fine_tuning=fine_tuning)
    add_argument = parser.add_argument
    add_argument("--out", type=Path, required=True, help="a new .npz file, which is rewritten at every checkpoint")
    add_argument(
        "--steps",
        type=parse_positive(int),
        help=f"default: {from_scratch.step_count}, or {fine_tuning.step_count} to fine-tune",
    )
    add_argument(
        "--rate",
        type=parse_positive(float),
        help=f"the learning rate (default: {from_scratch.learning_rate}, or {fine_tuning.learning_rate} to fine-tune)",
    )
    add_argument(
        "--time-limit",
        type=parse_positive(float),
        default=float("inf"),
        metavar="SECONDS",
        help="shorten the schedule so that the optimization ends within this time",
    )
    add_argument("--fast", action="store_true", help="compile, and use bfloat16; needs a C++ compiler and a recent CPU")
    add_argument("--seed", type=int, default=0)


def parse_positive[T: (int, float)](number_type: type[T]) -> Callable[[str], T]:
    """Return an argparse type that accepts values of `number_type` greater than 0."""

    def parse_number(text: str) -> T:
        if not (value := number_type(text)) > 0:
            raise argparse.ArgumentTypeError(f"must be greater than 0, not {text}")
        return value

    parse_number.__name__ = number_type.__name__  # argparse names the type in its error message.
    return parse_number


def build_schedule(arguments: argparse.Namespace, is_fine_tuning: bool) -> Schedule:
    """Return the schedule that the parsed `arguments` specify, with the defaults that `is_fine_tuning` selects."""
    default = arguments.fine_tuning if is_fine_tuning else arguments.from_scratch
    return Schedule(
        arguments.steps or default.step_count, arguments.rate or default.learning_rate, arguments.time_limit
    )


def run_command(
    parser: argparse.ArgumentParser, train: Callable[[argparse.Namespace], None], argv: Sequence[str] | None
) -> int:
    """Parse `argv` with `parser`, seed torch, call `train`, and return the exit status: 0, or 2 for invalid input."""
    arguments = parser.parse_args(argv)
    try:
        validate_output_file(arguments.out, is_replaceable=lambda path: False)
        torch.manual_seed(arguments.seed)
        train(arguments)
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    return 0


def save_checkpoint(checkpoint: Checkpoint, output_path: Path) -> None:
    """Replace `output_path` atomically by the averaged weights of `checkpoint`, and print the progress."""
    with stage_output_file(output_path) as temporary_path, temporary_path.open("wb") as file:
        checkpoint.averaged_network.save_weights(file)
    print(f"Step {checkpoint.step} ({checkpoint.progress:.0%}): loss {checkpoint.mean_loss:.4f}", flush=True)
