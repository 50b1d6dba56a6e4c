"""Runs each case unchanged and with modified labels or options, and prints the differences in the measurements.

    python Testing/Benchmarks/repeatability.py DIRECTORY... [--changes NAME...] [--set SETTING=VALUE...]

cases.py describes a case. Differences are absolute: in percentage points for strain and ejection fraction, and in
percent for the volume. That of the segments is the mean over their end-systolic circumferential strain.
"""

import tempfile
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from cases import (
    add_common_arguments,
    build_settings,
    find_cases,
    print_run,
    print_table,
    read_label_map,
    run_jobs,
    save_json,
)
from scipy import ndimage

from WarpPINNFibersLib import InputError, analyse

CHANGES = {
    "seed": "Another seed",
    "thicker": "Each border a pixel further from mid-wall",
    "thinner": "Each border half a pixel nearer to it",
    "no-base": "The most basal slice not labelled",
    "systolic": "Labels drawn at end-systole",
    "guide": "End-systolic labels added as a guide",
    "no-frame": "The reference frame not given",
    "automatic": "No labels",
}
WALL_GROWTH_PIXELS = {"thicker": 1.0, "thinner": -0.5}
KEYS = {
    "GCS": "peak_circumferential_strain",
    "GLS": "peak_longitudinal_strain",
    "GRS": "peak_radial_strain",
    "EF": "ejection_fraction",
    "EDV": "end_diastolic_volume",
}
COLUMNS = (*KEYS, "Segments")


def offset_mask(mask, offset_pixels):
    """Offset each slice's border outwards. Smoothing the distance map allows a sub-pixel `offset_pixels`."""
    result = mask.copy()
    for k in np.flatnonzero(mask.any((1, 2))):
        signed_distance = ndimage.distance_transform_edt(~mask[k]) - ndimage.distance_transform_edt(mask[k])
        result[k] = ndimage.gaussian_filter(signed_distance - np.sign(signed_distance) / 2, 0.7) < offset_pixels
    return result


def write_modified_labels(case, change, path):
    """Write the modified labels to `path`, and return whether the case has the cavity label that `change` needs."""
    grid, labels = read_label_map(case.inputs.segmentation)
    cavity, ventricle, right_ventricle = labels.cavity, labels.cavity | labels.myocardium, labels.right_ventricle
    if change == "no-base":
        areas = ventricle.sum((1, 2))
        first_slice, *_, last_slice = np.flatnonzero(areas)
        is_retained = (
            np.arange(len(areas)) != (first_slice if areas[first_slice] > areas[last_slice] else last_slice)
        )[:, None, None]
        cavity, ventricle, right_ventricle = (
            cavity & is_retained,
            ventricle & is_retained,
            right_ventricle & is_retained,
        )
    else:
        cavity, ventricle = (
            offset_mask(cavity, -WALL_GROWTH_PIXELS[change]),
            offset_mask(ventricle, WALL_GROWTH_PIXELS[change]),
        )
    sitk.WriteImage(
        grid.to_image(np.select([cavity, ventricle, right_ventricle], [3, 2, 1]).astype(np.uint8)), str(path)
    )
    return labels.cavity.any()


def build_modified_inputs(case, change, directory):
    """Build the inputs for `change`, or return None if the case lacks the labels that it needs."""
    inputs, end_systolic_labels = case.inputs, case.end_systolic_labels
    if change in ("no-base", *WALL_GROWTH_PIXELS):
        path = directory / "redrawn.nii.gz"
        return replace(inputs, segmentation=path) if write_modified_labels(case, change, path) else None
    if change in ("systolic", "guide") and not (
        end_systolic_labels and read_label_map(end_systolic_labels)[1].myocardium.any()
    ):
        return None
    return {
        "seed": inputs,
        "systolic": replace(inputs, segmentation=end_systolic_labels, reference_frame=case.end_systole),
        "guide": replace(inputs, guide_segmentations={case.end_systole: end_systolic_labels}),
        "no-frame": replace(inputs, reference_frame=None),
        "automatic": replace(inputs, segmentation=None, reference_frame=None),
    }[change]


def measure_case(case, inputs, settings, output_directory):
    """Analyse a case, and return an array for each of `COLUMNS`, with NaN for withheld values."""
    try:
        measurements = analyse(inputs, output_directory, settings, fields=False).measurements
    except InputError as error:
        print(f"{case.name}: {error}")
        return dict.fromkeys(COLUMNS, np.full(1, np.nan))
    values = {name: [measurements.key_values[key]] for name, key in KEYS.items()}
    values["Segments"] = measurements.segment_values("end_systolic_circumferential_strain")
    return {name: np.array([measurement.value for measurement in column], float) for name, column in values.items()}


def compute_differences(baseline, modified):
    metrics = {
        "Withheld": sum(np.isnan(modified[name]).all() and not np.isnan(baseline[name]).all() for name in COLUMNS)
    }
    for name in COLUMNS:
        difference = abs(modified[name] - baseline[name]) / (baseline[name] / 100 if name == "EDV" else 1)
        if not np.isnan(difference).all():
            metrics[name] = np.nanmean(difference)
    return {name: float(value) for name, value in metrics.items()}


def run_case(case, changes, settings):
    runs = []
    with tempfile.TemporaryDirectory() as temporary_directory:
        baseline = measure_case(case, case.inputs, settings, Path(temporary_directory, "as-given"))
        for change in changes:
            if inputs := build_modified_inputs(case, change, Path(temporary_directory)):
                run_settings = replace(settings, seed=settings.seed + (change == "seed"))
                metrics = compute_differences(
                    baseline, measure_case(case, inputs, run_settings, Path(temporary_directory, change))
                )
                print_run(f"{case.name} {change}", metrics)
                runs.append({"case": case.name, "change": change, **metrics})
    return runs


def format_cell(values, case_count):
    if not values:
        return ""
    return f"{np.mean(values):.1f} ({max(values):.1f})" + (f", {len(values)} cases" if len(values) < case_count else "")


def build_table_row(change, runs):
    cells = [format_cell([run[name] for run in runs if name in run], len(runs)) for name in COLUMNS]
    return [CHANGES[change], str(len(runs)), *cells, f"{sum(run['Withheld'] for run in runs):.0f}"]


def main():
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "directories", nargs="+", type=Path, metavar="DIRECTORY", help="a case, or a directory of cases"
    )
    parser.add_argument("--changes", nargs="+", choices=CHANGES, default=list(CHANGES), help="default: all")
    add_common_arguments(parser)
    arguments = parser.parse_args()
    settings, cases, runs = build_settings(arguments), find_cases(arguments.directories), []
    if not cases:
        parser.error("no case.json was found")
    for case_runs in run_jobs(run_case, [(case, arguments.changes, settings) for case in cases], arguments.jobs):
        runs += case_runs
        save_json(arguments.json, runs)
    rows = [build_table_row(change, [run for run in runs if run["change"] == change]) for change in arguments.changes]
    print_table([["Mean (worst) difference", "Cases", *COLUMNS, "Values withheld"], *rows])


if __name__ == "__main__":
    main()
