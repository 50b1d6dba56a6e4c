"""Code shared by the accuracy benchmarks: case directories, settings options, parallel jobs and tables.

A case is a directory with a case.json that specifies `cine` (a list of files, or of one DICOM directory),
`segmentation`, `reference_frame`, `end_systole` and, optionally, a disease `group`. Labels are 1 right ventricle, 2
myocardium and 3 cavity; a segmentation with one label is the myocardium. The directory may also contain
truth/end_systole.nii.gz, the labels of that frame, and truth/landmarks.csv. Cases are averaged by parent directory.
"""

import json
import multiprocessing
import tomllib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from WarpPINNFibersLib import Inputs, Settings
from WarpPINNFibersLib.cli.options import add_settings_arguments, collect_setting_changes
from WarpPINNFibersLib.core.geometry import Grid
from WarpPINNFibersLib.core.labels import Labels

sitk.ProcessObject.SetGlobalWarningDisplay(False)


@dataclass(frozen=True)
class Case:
    directory: Path
    inputs: Inputs
    end_systole: int
    group: str | None

    @classmethod
    def from_directory(cls, directory):
        metadata = json.loads((directory / "case.json").read_text(encoding="utf-8"))
        cine = [directory / name for name in metadata["cine"]]
        inputs = Inputs(cine, directory / metadata["segmentation"], metadata["reference_frame"])
        return cls(directory, inputs, metadata["end_systole"], metadata.get("group"))

    @property
    def collection(self):
        return self.directory.parent.name

    @property
    def name(self):
        return f"{self.collection}/{self.directory.name}"

    @property
    def end_systolic_labels(self):
        return _get_existing_path(self.directory / "truth" / "end_systole.nii.gz")

    @property
    def landmarks(self):
        return _get_existing_path(self.directory / "truth" / "landmarks.csv")


def _get_existing_path(path):
    return path if path.exists() else None


def find_cases(directories):
    """Read every case.json under the given directories.

    Args:
        directories: Paths to search recursively.

    Returns:
        The cases, sorted by path within each directory.
    """
    return [
        Case.from_directory(path.parent)
        for directory in directories
        for path in sorted(directory.resolve().rglob("case.json"))
    ]


def read_label_map(path, target_grid=None):
    """Read a label file without any post-processing.

    Args:
        path: The image file.
        target_grid: If given, the labels are resampled to it by nearest neighbour.

    Returns:
        The grid and the labels.
    """
    image = sitk.ReadImage(str(path), sitk.sitkUInt8)
    if target_grid:
        image = sitk.Resample(
            image, target_grid.to_image(np.zeros(target_grid.shape, np.uint8)), interpolator=sitk.sitkNearestNeighbor
        )
    label_map = sitk.GetArrayFromImage(image)
    label_map *= 2 if label_map.max() == 1 else 1
    return Grid.from_image(image), Labels(
        myocardium=label_map == 2, cavity=label_map == 3, right_ventricle=label_map == 1
    )


def add_common_arguments(parser):
    """Add --set, --jobs, --json and the product's settings options to `parser`."""
    add_argument = parser.add_argument
    add_argument("--set", nargs="+", default=[], metavar="SETTING=VALUE", help="change any settings, such as steps=500")
    add_argument("--jobs", type=int, default=1, metavar="N", help="the number of parallel processes (default: 1)")
    add_argument("--json", type=Path, metavar="FILE", help="also write every run's metrics to this file")
    add_settings_arguments(parser)


def build_settings(arguments):
    """Build the `Settings` from `arguments` that were parsed with `add_common_arguments`."""
    assignments = (assignment.partition("=") for assignment in arguments.set)
    return Settings.named(
        **collect_setting_changes(arguments) | {name: _parse_value(text) for name, _, text in assignments}
    )


def _parse_value(text):
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except ValueError:
        return text


def run_jobs(function, jobs, process_count):
    """Call `function(*job)` for each job.

    Args:
        function: A picklable function.
        jobs: Tuples of positional arguments.
        process_count: The number of worker processes. 1 runs the jobs in this process.

    Yields:
        The return values, in the order of `jobs`.
    """
    if process_count == 1:
        yield from (function(*job) for job in jobs)
        return
    with multiprocessing.get_context("spawn").Pool(process_count) as pool:
        yield from (async_result.get() for async_result in [pool.apply_async(function, job) for job in jobs])


def print_run(name, metrics):
    """Print `name` and the `metrics` dictionary on one line."""
    fields = (f"{key}={value:.3g}" if isinstance(value, float) else f"{key}={value}" for key, value in metrics.items())
    print(f"{name}:", *fields, flush=True)


def print_table(rows):
    """Print `rows` of strings as a Markdown table. The first row is the header."""
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    print()
    for row in (rows[0], ["-" * width for width in widths], *rows[1:]):
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)), "|")


def save_json(path, runs):
    """Write `runs` as JSON to `path`, unless `path` is None."""
    if path:
        path.write_text(json.dumps(runs, indent=1), encoding="utf-8")
