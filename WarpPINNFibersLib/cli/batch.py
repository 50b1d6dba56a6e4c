"""`warppinn-fibers batch`: analyse a cohort."""

import sys
from argparse import ArgumentParser, Namespace
from itertools import islice
from pathlib import Path

from .options import add_settings_arguments, build_settings
from .progress_bar import show_progress_bar

HELP = "Analyse a cohort, and write its tables and index page. Run it again to resume."
EXIT_SUBJECTS_FAILED = 1
_MAX_WARNED_SUBJECTS = 10
"""The warnings of more subjects would scroll the summary off the screen. The index page lists all of them."""


def add_arguments(parser: ArgumentParser) -> None:
    """Add the options of `batch` to `parser`."""
    add = parser.add_argument
    manifest_help = (
        "a CSV file with the columns subject, cine and, where there is one, segmentation; or an ACDC directory"
    )
    add("manifest", type=Path, metavar="MANIFEST", help=manifest_help)
    add("--out", required=True, type=Path, metavar="DIR", help="the cohort's output directory")
    add("--no-fields", action="store_true", help="omit the displacement fields; they are regenerated on demand")
    add("--jobs", type=int, metavar="N", help="parallel workers (default: one per GPU, else per core as memory allows)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster instead, such as tcp://HOST:8786")
    add_settings_arguments(parser)


def execute_command(arguments: Namespace) -> int:
    """Run the batch that `arguments` describe, print its summary, and return the exit status."""
    from ..cohort.batch import analyse_cohort

    with show_progress_bar() as progress:
        cohort = analyse_cohort(
            arguments.manifest,
            arguments.out,
            build_settings(arguments),
            fields=not arguments.no_fields,
            jobs=arguments.jobs,
            scheduler=arguments.scheduler,
            progress=progress,
            on_failure=_print_failure,
        )
    for subject, warnings in islice(cohort.warnings.items(), _MAX_WARNED_SUBJECTS):
        print(*(f"Warning for {subject!r}: {warning}" for warning in warnings), sep="\n", file=sys.stderr)
    if cohort.warnings:
        print(f"Subjects with warnings: {len(cohort.warnings):,}. The index lists them first.", file=sys.stderr)
    if cohort.quarantined_directories:
        count, quarantine_directory = len(cohort.quarantined_directories), cohort.quarantined_directories[0].parent
        print(
            f"Damaged or modified result directories: {count:,}. They were moved to {quarantine_directory}",
            file=sys.stderr,
        )
    computed_count = len(cohort.results) - len(cohort.reused_ids)
    print(f"{computed_count} computed, {len(cohort.reused_ids)} already up to date, {len(cohort.failures)} failed.")
    print(f"Table: {cohort.table}\nIndex: {cohort.index}")
    return EXIT_SUBJECTS_FAILED if cohort.failures else 0


def _print_failure(subject: str, reason: str) -> None:
    line_break = "\n" if sys.stderr.isatty() else ""
    print(f"{line_break}Subject {subject!r} failed: {reason}", file=sys.stderr, flush=True)
