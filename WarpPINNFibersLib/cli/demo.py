"""`warppinn-fibers demo`: analyse a synthetic heart, and print the measurements with their ground truth."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ..phantoms.variants import VARIANTS
from .options import add_settings_arguments, build_settings
from .progress_bar import show_progress_bar

if TYPE_CHECKING:
    from ..phantoms.scoring import Comparison

HELP = "Generate a synthetic beating heart, analyse it, and print the measured and the true strain."
INPUT_DIRECTORY_NAME = "input"
"""The subdirectory of the result that holds the synthetic images."""
ADDITIONAL_KEYS = ("gls_2d_endo", "gcs_2d_endo", "grs_2d_wall", "peak_fiber_strain", "peak_twist", "sick_segment")
NO_GROUND_TRUTH_NOTE = "There is no ground truth for this strain measure or these axes."


def add_arguments(parser: ArgumentParser) -> None:
    """Add the options of `demo` to `parser`."""
    add = parser.add_argument
    add(
        "--out",
        type=Path,
        default=Path("warppinn-demo"),
        metavar="DIR",
        help="the result directory (default: %(default)s)",
    )
    add("--variant", type=str.lower, choices=VARIANTS, default="normal", help="the type of heart (default: normal)")
    add("--realistic", action="store_true", help="add the noise and artefacts of clinical cine images")
    add("--long-axis", action="store_true", help="add 2-, 3- and 4-chamber views")
    add_settings_arguments(parser)


def execute_command(arguments: Namespace) -> int:
    """Generate and analyse the heart that `arguments` describe, and return the exit status."""
    from ..phantoms.files import IMAGE_FILE_NAMES, SYNTHETIC_HEART_FILES, write_images
    from ..phantoms.heart import synthetic_heart
    from ..phantoms.scoring import compare_key_values
    from ..pipeline import analyse
    from ..results.layout import REPORT_FILE, RESULT_MANIFEST

    settings, output_directory = build_settings(arguments), arguments.out
    image_directory = SYNTHETIC_HEART_FILES.validate_directory(
        RESULT_MANIFEST.validate_directory(output_directory) / INPUT_DIRECTORY_NAME, IMAGE_FILE_NAMES
    )
    with SYNTHETIC_HEART_FILES.stage_files(image_directory) as staging_directory, show_progress_bar() as progress:
        progress("Generating the heart", 0)
        heart = synthetic_heart(arguments.variant, realistic=arguments.realistic, long_axis=arguments.long_axis)
        result = analyse(
            write_images(heart.study, staging_directory),
            output_directory,
            settings,
            progress,
            subject="Synthetic heart",
        )
    for warning in result.summary["warnings"]:
        print(f"Warning: {warning}")
    print(f"Synthetic heart: {arguments.variant}. {result.measurements.strain_definition}.")
    tables = {}
    for name, chamber in result.chambers.items():
        measurements = chamber.measurements
        comparisons = compare_key_values(heart, measurements, settings, name)
        tables[measurements.title] = [
            comparisons[key] for key in (*measurements.headline, *ADDITIONAL_KEYS) if key in comparisons
        ]
    print(*_format_tables(tables), sep="\n")
    print(f"\nImages: {output_directory / INPUT_DIRECTORY_NAME}\nReport: {output_directory / REPORT_FILE}")
    return 0


def _format_tables(tables: "Mapping[str, list[Comparison]]") -> list[str]:
    """Format one table per chamber, followed by each distinct remark and the values that it applies to."""
    rows, reasons = [], dict[str, list[str]]()
    for title, comparisons in tables.items():
        rows += [("", "", ""), (title, "Measured", "True")]
        for comparison in comparisons:
            value, true_text = comparison.measured, "-" if comparison.true is None else f"{comparison.true:z.1f}"
            rows.append((f"  {value.label}, {value.unit}", value.text or "-", true_text))
            for reason in filter(
                None, [value.missing or value.note, NO_GROUND_TRUTH_NOTE if comparison.true is None else None]
            ):
                reasons.setdefault(f"{title}: {reason}", []).append(value.label)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [f"{a:{widths[0]}}  {b:>{widths[1]}}  {c:>{widths[2]}}".rstrip() for a, b, c in rows]
    return lines + [f"\n{reason} ({'; '.join(labels)})" for reason, labels in reasons.items()]
