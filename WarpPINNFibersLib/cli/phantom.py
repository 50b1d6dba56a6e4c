"""`warppinn-fibers phantom`: track the paper's cylinder phantom."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .grid_option import add_grid_argument, parse_setting_values
from .options import collect_setting_changes
from .progress_bar import show_progress_bar

HELP = "Track the WarpPINN-fibers paper's cylinder with and without fibers, and compare with its known motion."
_HEADINGS = ("MSE (mm^2)", "Mean stretch", "Min", "Max", "Mean J")


def add_arguments(parser: ArgumentParser) -> None:
    """Add the options of `phantom` to `parser`."""
    add = parser.add_argument
    add("--out", type=Path, default=Path("warppinn-phantom"), metavar="DIR", help="default: %(default)s")
    add("--paper-weights", action="store_true", help="ramp up to the paper's penalty weights; takes minutes")
    add(
        "--full-schedule",
        action="store_true",
        default=None,
        help="use the paper's settings; prints a time estimate first",
    )
    add("--settings", type=Path, metavar="TOML", help="changes to the fits with and without fibers")
    add("--device", metavar="auto|cpu|cuda", help="default: auto, which is CUDA if available")
    add("--seed", type=int, metavar="N", help="default: 0")
    add_grid_argument(parser, "fourier_sigma 1 2 4")
    parser.set_defaults(helix=None)


def execute_command(arguments: Namespace) -> int:
    """Run the fits that `arguments` describe, print their scores, and return the exit status."""
    from ..experiments.phantom import run_phantom

    with show_progress_bar() as progress:
        grid, changes = parse_setting_values(arguments.grid), collect_setting_changes(arguments)
        fits = run_phantom(arguments.out, progress, grid=grid, paper_weights=arguments.paper_weights, **changes)
    width = max(map(len, fits))
    print(" " * width, *(f"{heading:>12}" for heading in _HEADINGS))
    for name, fit in fits.items():
        print(f"{name:{width}}", *(f"{value:12.3f}" for value in fit.scores.values()))
    print(f"\nStretch is the squared fiber stretch. Figures and settings: {arguments.out}")
    return 0
