"""`warppinn-fibers inspect`: show how the input files are interpreted, without fitting."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..settings import Settings
from .options import SEGMENTER_HELP, add_input_arguments, build_inputs

HELP = "Show how a cine and any segmentation are interpreted, with an overlay image, without tracking."


def add_arguments(parser: ArgumentParser) -> None:
    """Add the options of `inspect` to `parser`."""
    add_input_arguments(parser)
    parser.add_argument("--segmenter", metavar="built-in|none|FILE", help=SEGMENTER_HELP)
    parser.add_argument(
        "--picture",
        "--out",
        type=Path,
        default=Path("inspect.png"),
        metavar="PNG",
        help="the overlay image to write, or a directory for inspect.png (default: inspect.png)",
    )


def execute_command(arguments: Namespace) -> int:
    """Read the study that `arguments` name, save its overlay, print its description, and return the exit status."""
    from ..pipeline import prepare
    from .inspection.description import describe_study
    from .inspection.overlay import draw_overlay, resolve_overlay_path, save_overlay

    path = resolve_overlay_path(arguments.picture)
    study, heart = prepare(build_inputs(arguments), Settings(segmenter=arguments.segmenter or Settings.segmenter))
    save_overlay(draw_overlay(study, heart), path)
    print(f"{describe_study(study, heart)}\n\nOverlay: {path}")
    return 0
