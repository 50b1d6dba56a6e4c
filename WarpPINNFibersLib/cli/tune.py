"""`warppinn-fibers tune`: search settings for one study."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from .grid_option import add_grid_argument, parse_setting_values
from .options import add_input_arguments, add_settings_arguments, build_inputs, build_settings
from .progress_bar import show_progress_bar

HELP = "Find the settings that match one study's images best under a limit on volume change, or fit a grid of them."


def add_arguments(parser: ArgumentParser) -> None:
    """Add the options of `tune` to `parser`."""
    add = parser.add_argument
    add(
        "--out",
        required=True,
        type=Path,
        metavar="DIR",
        help="the directory for trials.csv and settings.toml; give it again to resume",
    )
    add("--trials", type=int, metavar="N", help="the total number of fits, including earlier ones (default: 20)")
    add(
        "--max-volume-change",
        type=float,
        default=0.1,
        metavar="X",
        help="the limit on the mean |J - 1| (default: %(default)s)",
    )
    range_help = (
        "search this setting; repeat it for each (default: wall_bulk and elastic_weight, 1/30 to 30 times their value)"
    )
    add("--range", nargs=3, action="append", default=[], metavar=("SETTING", "LOW", "HIGH"), help=range_help)
    add_grid_argument(parser, "helix_degrees 50 60 70")
    add("--score-landmarks", type=Path, metavar="FILE", help="also report each trial's error at these landmarks")
    add_input_arguments(parser)
    add_settings_arguments(parser)


def execute_command(arguments: Namespace) -> int:
    """Run the search that `arguments` describe, print the best trial, and return the exit status."""
    from ..experiments.grid import format_changes
    from ..experiments.trials import TRIALS_FILE_NAME
    from ..experiments.tuning import tune

    with show_progress_bar() as progress:
        tuning = tune(
            build_inputs(arguments),
            arguments.out,
            build_settings(arguments),
            progress,
            trials=arguments.trials,
            ranges={name: (low, high) for name, (low, high) in parse_setting_values(arguments.range).items()},
            grid=parse_setting_values(arguments.grid),
            max_volume_change=arguments.max_volume_change,
            score_landmarks=arguments.score_landmarks,
        )
    print(f"{len(tuning.trials)} trials: {arguments.out / TRIALS_FILE_NAME}")
    if tuning.best is None:
        print(
            f"No trial kept within --max-volume-change {arguments.max_volume_change}. Raise it, or try a higher λ.",
            file=sys.stderr,
        )
        return 1
    best_trial = tuning.best
    print(
        f"Best: {format_changes(best_trial.values)} "
        f"(image match {best_trial.image_match:.3f}, |J - 1| {best_trial.volume_change:.3f})"
    )
    print(f"Use it with: run ... --settings {tuning.settings_path}")
    return 0
