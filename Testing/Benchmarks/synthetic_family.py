"""Runs the product on random synthetic hearts, and prints its errors against their ground truth.

    python Testing/Benchmarks/synthetic_family.py [--first 100] [--seeds 10] [--views with|without|both]
        [--labels drawn exact systolic automatic] [--cache DIR] [--set SETTING=VALUE...] [--variants NAME...]

Seeds 0 to 99 are for tuning, so published results use seeds from 100. An error is measured minus true. The slope is
that of the regression of measured on true values: 1 is ideal, and 0 means that the measurement is uninformative.
"""

import pickle
import sys
import tempfile
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path

import numpy as np
from cases import add_common_arguments, build_settings, print_run, print_table, run_jobs, save_json

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.studies import modify_study

from WarpPINNFibersLib import InputError, analyse, phantoms
from WarpPINNFibersLib.anatomy.heart import RIGHT_VENTRICLE
from WarpPINNFibersLib.core.atomic_write import compute_checksum, stage_output_file
from WarpPINNFibersLib.phantoms.family import random_heart
from WarpPINNFibersLib.phantoms.heart import synthetic_heart
from WarpPINNFibersLib.phantoms.scoring import compare_key_values, compare_segments, compare_timing, find_worst_segment
from WarpPINNFibersLib.phantoms.variants import VARIANTS

VIEWS = {"without": [False], "with": [True], "both": [False, True]}
LABELS = ("drawn", "exact", "systolic", "automatic")
PER_HEART_ROWS = {
    "peak_circumferential_strain": "GCS",
    "peak_longitudinal_strain": "GLS",
    "peak_radial_strain": "GRS",
    "ejection_fraction": "EF",
    "mitral_excursion": "MAPSE",
    "peak_twist": "Twist",
    "rv_peak_longitudinal_strain": "RV longitudinal",
    "rv_peak_circumferential_strain": "RV circumferential",
    "rv_ejection_fraction": "RV EF",
    "rv_tricuspid_excursion": "TAPSE",
}
ROWS = {
    **PER_HEART_ROWS,
    "end_diastolic_volume": "EDV, ml",
    "mass": "Mass, g",
    "rv_end_diastolic_volume": "RV EDV, ml",
    "segments": "Segments, circumferential",
    "sick_segment": "The sick segment",
    "peak_fiber_strain": "Fiber strain",
    "layers_circumferential": "Circumferential, endo minus epi",
    "layers_longitudinal": "Longitudinal, endo minus epi",
    "gcs_2d_endo": "GCS 2D, endocardial",
    "gcs_2d_wall": "GCS 2D, wall",
    "gls_2d_endo": "GLS 2D, endocardial",
    "gls_2d_wall": "GLS 2D, wall",
    "grs_2d_wall": "GRS 2D",
    **{
        f"{wave}_{component}_rate": f"{component.capitalize()} rate, {wave.replace('_', ' ')}, 1/s"
        for component in ("circumferential", "longitudinal")
        for wave in ("systolic", "early_diastolic", "late_diastolic")
    },
    "time_to_peak_circumferential": "Time to peak circumferential, ms",
    "time_to_peak_longitudinal": "Time to peak longitudinal, ms",
    "peak_ejection_rate": "Peak ejection rate, ml/s",
    "peak_filling_rate": "Peak filling rate, ml/s",
}


def load_or_generate_heart(variant, seed, long_axis, cache_directory):
    """Return a random or a named heart. The cache key includes a checksum of the source, so entries are never stale."""
    modules = sorted(Path(phantoms.__file__).parent.glob("*.py"))
    source = b"".join(path.read_bytes() for path in modules if path.stem not in ("cylinder", "scoring"))
    path = (
        cache_directory
        and cache_directory / f"{variant or 'random'}-{seed}{'-views' * long_axis}-{compute_checksum(source)}.pickle"
    )
    if path and path.exists():
        return pickle.loads(path.read_bytes())
    if variant:
        thickness = 10 if seed % 2 else 8
        heart = synthetic_heart(
            variant, realistic=True, long_axis=long_axis, frames=25, thickness_mm=thickness, seed=seed
        )
    else:
        heart = random_heart(seed, long_axis=long_axis)
    _ = heart.truth, heart.continuous_truth  # Evaluate the cached properties, so that they are pickled too.
    if path:
        with stage_output_file(path) as temporary_path:
            temporary_path.write_bytes(pickle.dumps(heart))
    return heart


def write_inputs(heart, labels, directory):
    if labels == "exact":
        heart = replace(heart, study=modify_study(heart.study, labels=heart.labels_at(heart.study.reference_frame)))
    if labels == "systolic":
        heart = heart.labelled_on(heart.truth.end_systole_frame)
    inputs = heart.write(directory)
    return replace(inputs, segmentation=None, reference_frame=None) if labels == "automatic" else inputs


def run_heart(variant, seed, long_axis, labels, settings, cache_directory):
    """Analyse one heart. In the returned record, `pairs` has [measured, true] pairs by key, with None if withheld."""
    heart = load_or_generate_heart(variant, seed, long_axis, cache_directory)
    run = {"heart": f"{variant or 'random'} {seed}", "views": long_axis, "labels": labels, "pairs": {}}
    with tempfile.TemporaryDirectory() as directory:
        try:
            result = analyse(
                write_inputs(heart, labels, Path(directory, "input")), Path(directory, "out"), settings, fields=False
            )
        except InputError as error:
            return run | {"refused": str(error)}
    left_measurements = result.measurements
    comparisons = compare_key_values(heart, left_measurements, settings) | compare_timing(
        heart, left_measurements, settings
    )
    if RIGHT_VENTRICLE in result.chambers:
        right_comparisons = compare_key_values(
            heart, result.chambers[RIGHT_VENTRICLE].measurements, settings, RIGHT_VENTRICLE
        )
        comparisons |= {f"rv_{key}": comparison for key, comparison in right_comparisons.items()}
    pairs = {key: [[comparison.measured.value, comparison.true]] for key, comparison in comparisons.items()}
    pairs["segments"] = [
        [comparison.measured.value, comparison.true]
        for comparison in compare_segments(heart, left_measurements, settings)
    ]
    for component in ("circumferential", "longitudinal"):
        endo, epi = (np.array(pairs[f"peak_{component}_strain_{layer}"][0], float) for layer in ("endo", "epi"))
        pairs[f"layers_{component}"] = [[None if np.isnan(value) else value for value in (endo - epi).tolist()]]
    if heart.sick_segment:
        run["sick_found"] = find_worst_segment(left_measurements) == heart.sick_segment
    return run | {"pairs": pairs, "warnings": result.summary["warnings"]}


def compute_statistics(key, runs):
    """Format one row's statistics. Withheld values are counted, so that withholding cannot improve a method's row."""
    missing_pairs = [] if key == "sick_segment" else [[None, None]] * (16 if key == "segments" else 1)
    pairs = np.array([pair for run in runs for pair in run["pairs"].get(key, missing_pairs)], float).reshape(-1, 2)
    measured, true = pairs[np.isfinite(pairs).all(1)].T
    count_text = f"{len(true)} of {len(pairs)}"
    if not len(true):
        return [count_text, *[""] * 5]
    errors, decimals = measured - true, 2 if key.endswith("al_rate") else 1
    slope = f"{np.polyfit(true, measured, 1)[0]:z.2f}" if len(true) > 2 and true.std() > 0 else ""
    error_cells = (f"{error:.{decimals}f}" for error in (abs(errors).mean(), abs(errors).max()))
    return [count_text, f"{true.mean():z.{decimals}f}", f"{errors.mean():+z.{decimals}f}", *error_cells, slope]


def print_summary(runs):
    header = ["", "Given", "Mean truth", "Mean error", "Mean absolute", "Worst", "Slope"]
    print_table([header, *([name, *compute_statistics(key, runs)] for key, name in ROWS.items())])
    detections = [run["sick_found"] for run in runs if "sick_found" in run]
    print(f"\nThe sick segment comes out worst in {sum(detections)} of {len(detections)} hearts.", end=" ")
    print(f"Of {len(runs)} runs, {sum('refused' in run for run in runs)} were refused", end=" ")
    print(f"and {sum(bool(run.get('warnings')) for run in runs)} have warnings.\n", flush=True)


def format_run(run):
    pairs = {name: run["pairs"][key][0] for key, name in PER_HEART_ROWS.items() if key in run["pairs"]}
    cells = {name: "/".join("-" if value is None else f"{value:.1f}" for value in pair) for name, pair in pairs.items()}
    return cells | {key: run[key] for key in ("sick_found", "refused") if key in run}


def main():
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    add_argument = parser.add_argument
    add_argument("--first", type=int, default=100, metavar="N", help="the first heart's seed (default: 100)")
    add_argument("--seeds", type=int, default=10, metavar="N", help="the number of hearts (default: 10)")
    add_argument(
        "--variants", nargs="+", choices=VARIANTS, default=[None], help="scan these hearts instead of random ones"
    )
    add_argument("--views", choices=VIEWS, default="both", help="long-axis views (default: both)")
    add_argument(
        "--labels", nargs="+", choices=LABELS, default=LABELS[:1], help="drawn and systolic ones have drawing errors"
    )
    add_argument("--cache", type=Path, metavar="DIR", help="a trusted directory that caches the hearts as pickles")
    add_common_arguments(parser)
    arguments = parser.parse_args()
    settings, all_runs = build_settings(arguments), []
    hearts = [
        (name, arguments.first + seed_offset) for name in arguments.variants for seed_offset in range(arguments.seeds)
    ]
    for long_axis in VIEWS[arguments.views]:
        for labels in arguments.labels:
            print(f"{'With' if long_axis else 'Without'} long-axis views, {labels} labels (measured/true)\n")
            jobs, runs = [(*heart, long_axis, labels, settings, arguments.cache) for heart in hearts], []
            for run in run_jobs(run_heart, jobs, arguments.jobs):
                print_run(run["heart"], format_run(run))
                runs.append(run)
            print_summary(runs)
            all_runs += runs
            save_json(arguments.json, all_runs)


if __name__ == "__main__":
    main()
