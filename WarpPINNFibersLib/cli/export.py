"""`warppinn-fibers export`: write a result's or a cohort's figures and tables."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..core.errors import InputError

HELP = "Write a result's figures and moving wall, or a cohort's statistics as tables and figures, to files."
_COHORT_OPTIONS = ("by", "reference_group", "test", "leave_out_warned", "values")


def add_arguments(parser: ArgumentParser) -> None:
    """Add the options of `export` to `parser`."""
    add = parser.add_argument
    add("directory", type=Path, metavar="RESULT|COHORT", help="the output directory of an analysis or of a batch")
    add("--out", type=Path, metavar="DIR", help="default: NAME-export, in the same parent directory")
    format_help = "svg, png and paraview for a result; csv, svg and png for a cohort (default: all)"
    add("--format", nargs="+", type=str.lower, metavar="FORMAT", help=format_help)
    add = parser.add_argument_group("for a cohort").add_argument
    add("--by", metavar="COLUMN", help="the manifest's column that names the groups (default: group)")
    add(
        "--reference-group",
        metavar="NAME",
        help="the group to compare the others with (default: control, or the first)",
    )
    add("--test", type=str.lower, metavar="welch|rank", help="tests of means or of ranks (default: welch)")
    add("--leave-out-warned", action="store_true", default=None, help="exclude the subjects that have warnings")
    add("--values", nargs="+", metavar="COLUMN", help="the columns of cohort.csv to report (default: the main values)")


def execute_command(arguments: Namespace) -> int:
    """Export the result or cohort that `arguments` name, and return the exit status."""
    from ..cohort import export as cohort_export
    from ..report import export as result_export

    cohort_options = {name: value for name in _COHORT_OPTIONS if (value := getattr(arguments, name)) is not None}
    is_cohort = cohort_export.is_cohort(arguments.directory)
    if cohort_options and not is_cohort:
        raise InputError(
            "This option is for a cohort, but the directory is not the output of a batch. Omit the option.",
            option=next(iter(cohort_options)),
        )
    supported_formats = cohort_export.FORMATS if is_cohort else result_export.FORMATS
    formats = arguments.format or [name for name in supported_formats if name != "png" or result_export.can_write_png()]
    if is_cohort:
        print(
            f"Exported to {cohort_export.export_cohort(arguments.directory, arguments.out, formats, **cohort_options)}"
        )
    else:
        print(f"Exported to {result_export.export_result(arguments.directory, arguments.out, formats)}")
    if not arguments.format and "png" not in formats:
        print(result_export.MISSING_PNG_PACKAGE_MESSAGE, file=sys.stderr)
    return 0
