"""`warppinn-fibers run`: analyse one study."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .options import add_input_arguments, add_settings_arguments, build_inputs, build_settings
from .progress_bar import show_progress_bar
from .terminal import format_result

HELP = "Track one heart and write its transforms, fibers, strain and report."


def add_arguments(parser: ArgumentParser) -> None:
    """Add the options of `run` to `parser`."""
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="the result directory")
    parser.add_argument("--subject", metavar="NAME", help="the name on the report (default: the result directory's)")
    parser.add_argument("--no-fields", action="store_true", help="omit the displacement fields")
    add_input_arguments(parser)
    add_settings_arguments(parser)


def execute_command(arguments: Namespace) -> int:
    """Analyse the study that `arguments` name, print its warnings and key values, and return the exit status."""
    from ..pipeline import analyse

    inputs, settings, write_fields = build_inputs(arguments), build_settings(arguments), not arguments.no_fields
    with show_progress_bar() as progress:
        result = analyse(inputs, arguments.out, settings, progress, fields=write_fields, subject=arguments.subject)
    print(f"{format_result(result)}\n\nReport: {result.report_path}")
    return 0
