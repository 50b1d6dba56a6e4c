"""Runs the product on real cases, and scores its fields and measurements against manual annotations.

    python Testing/Benchmarks/accuracy.py DIRECTORY... [--labels given|automatic|both] [--seeds N] [--keep DIR]
        [--set SETTING=VALUE...] [--peer demons|elastix | --fields DIR]

cases.py describes a case. Dice, contour distance and landmark error use the code of `warppinn-fibers evaluate`. Descent
is the recovered fraction of the landmarks' through-plane displacement at end-systole, and shortening is the recovered
fraction of its slope along the stack. The ideal value of both is 1.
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
from peer import PEERS, read_cropped_frames
from scipy import ndimage

from WarpPINNFibersLib import InputError, analyse, load_result
from WarpPINNFibersLib.anatomy.heart import LEFT_VENTRICLE, RIGHT_VENTRICLE
from WarpPINNFibersLib.core.geometry import Grid
from WarpPINNFibersLib.evaluation.landmarks import compute_landmark_errors
from WarpPINNFibersLib.evaluation.overlap import compare_labels, compute_dice
from WarpPINNFibersLib.io.landmarks import pair_landmarks, read_landmarks
from WarpPINNFibersLib.results.vector_image import VectorImage

MIN_LANDMARK_SPAN_MM = 30
"""Landmarks that span less than this along the stack give no reliable slope."""
FREE_WALL_PIXELS = 2
METRICS = {
    "refused": ("Refused, %", 0),
    "warned": ("With warnings, %", 0),
    "dice_base": ("Dice, base", 3),
    "dice_mid": ("Dice, mid", 3),
    "dice_apex": ("Dice, apex", 3),
    "dice_cavity": ("Dice, cavity", 3),
    "dice_rv": ("Dice, RV", 3),
    "contour_mm": ("Contour distance, mm", 2),
    "volume_change": ("Wall's volume change", 3),
    "folds": ("Folded wall, worst frame, %", 3),
    "rv_folds": ("Folded RV wall, worst frame, %", 3),
    "landmark_es_mm": ("Landmarks at end-systole, mm", 2),
    "landmark_median_mm": ("Landmarks, pooled median, mm", 2),
    "descent": ("Descent", 2),
    "shortening": ("Shortening", 2),
    "segments_withheld": ("Segments withheld", 1),
    "ef_given": ("EF given, %", 0),
    "ef_bias": ("EF, mean error", 1),
    "ef_error": ("EF, absolute error", 1),
    "edv_error": ("EDV, absolute error, %", 1),
    "rv_ef_given": ("RV EF given, %", 0),
    "rv_ef_bias": ("RV EF, mean error", 1),
    "rv_ef_error": ("RV EF, absolute error", 1),
    "rv_edv_error": ("RV EDV, absolute error, %", 1),
    "end_systole_frames": ("End-systole after the labelled one, frames", 1),
    "found_cavity": ("Automatic cavity, Dice", 3),
    "found_myocardium": ("Automatic wall, Dice", 3),
    "found_right_ventricle": ("Automatic RV, Dice", 3),
    "gcs_change": ("GCS, automatic against given labels", 1),
    "gls_change": ("GLS, automatic against given labels", 1),
}
STRAINS = {"gcs": "peak_circumferential_strain", "gls": "peak_longitudinal_strain"}
CAVITIES = {"": (LEFT_VENTRICLE, "cavity"), "rv_": (RIGHT_VENTRICLE, "right_ventricle")}


def read_fields(directory):
    paths = sorted((directory / "displacement").glob("frame_*.nrrd"))
    return {int(path.stem.removeprefix("frame_")): to_vector_image(sitk.ReadImage(str(path))) for path in paths}


def to_vector_image(image):
    return VectorImage(Grid.from_image(image), sitk.GetArrayFromImage(image))


def compute_peer_fields(case, peer):
    """Register only the frames that have annotations, because a peer registers each frame independently."""
    frames = list(read_cropped_frames(map(str, case.inputs.cine_paths), str(case.inputs.segmentation)))
    target_frames = {case.end_systole, *(read_landmarks(case.landmarks) if case.landmarks else ())}
    reference_frame = case.inputs.reference_frame
    return {
        frame: to_vector_image(PEERS[peer](frames[reference_frame], frames[frame]))
        for frame in target_frames - {reference_frame}
    }


def score_fields(case, fields):
    def track_points(points, frame):
        return points + fields[frame].grid.interpolate_values(fields[frame].vectors, points)

    def compute_folded_percent(mask):
        return 100 * max(
            np.mean(field.compute_volume_ratio(grid.compute_voxel_centres(mask)) <= 0) for field in fields.values()
        )

    grid, reference_labels = read_label_map(case.inputs.segmentation)
    scores = {"folds": compute_folded_percent(reference_labels.myocardium)}
    if reference_labels.right_ventricle.any():
        dilated_rv = ndimage.binary_dilation(reference_labels.right_ventricle, np.ones((1, 3, 3)), FREE_WALL_PIXELS)
        scores["rv_folds"] = compute_folded_percent(
            dilated_rv & ~(reference_labels.right_ventricle | reference_labels.myocardium | reference_labels.cavity)
        )
    if case.end_systolic_labels:
        end_systolic_labels, frame = read_label_map(case.end_systolic_labels, grid)[1], case.end_systole
        comparison = compare_labels(
            grid,
            reference_labels,
            end_systolic_labels,
            lambda points: track_points(points, frame),
            fields[frame].compute_volume_ratio,
        )
        scores |= score_overlap(comparison, has_wall=end_systolic_labels.myocardium.any())
    if case.landmarks:
        scores |= score_landmarks(case, track_points, grid.normal)
    return scores


def score_overlap(comparison, has_wall):
    scores = {"volume_change": comparison.volume_change}
    names = {"dice_cavity": "cavity_dice", "dice_rv": "right_ventricle_dice"}
    if has_wall:
        scores |= {f"dice_{name}": level.dice for name, level in comparison.levels.items()}
        names["contour_mm"] = "contour_mm"
    for key, name in names.items():
        if available_values := [
            value for level in comparison.levels.values() if (value := getattr(level, name)) is not None
        ]:
            scores[key] = np.mean(available_values)
    return scores


def score_landmarks(case, track_points, normal):
    pairs = pair_landmarks(read_landmarks(case.landmarks), case.inputs.reference_frame)
    errors, is_end_systole = compute_landmark_errors(pairs, track_points), pairs.frames == case.end_systole
    reference_points = pairs.reference_lps[is_end_systole]
    heights = reference_points @ normal
    true_descent, tracked_descent = (
        end_systolic_points @ normal - heights
        for end_systolic_points in (pairs.target_lps[is_end_systole], track_points(reference_points, case.end_systole))
    )
    scores = {
        "landmark_es_mm": errors[is_end_systole].mean(),
        "descent": np.dot(tracked_descent, true_descent) / np.dot(true_descent, true_descent),
    }
    if not is_end_systole.all():
        scores["landmark_median_mm"] = np.median(errors)
    if np.ptp(heights) > MIN_LANDMARK_SPAN_MM:
        scores["shortening"] = np.cov(heights, tracked_descent)[0, 1] / np.cov(heights, true_descent)[0, 1]
    return scores


def score_measurements(case, result):
    measurements = result.measurements
    scores = {"refused": 0, "warned": 100 * bool(result.summary["warnings"])}
    scores["segments_withheld"] = len(measurements.failed_segments)
    if result.frame_count > 2:
        half_cycle = result.frame_count // 2
        scores["end_systole_frames"] = (
            measurements.end_systole_frame - case.end_systole + half_cycle
        ) % result.frame_count - half_cycle
    grid, reference_labels = read_label_map(case.inputs.segmentation)
    end_systolic_labels = case.end_systolic_labels and read_label_map(case.end_systolic_labels, grid)[1]
    for prefix, (chamber, part) in CAVITIES.items():
        values = result.chambers[chamber].measurements.key_values if chamber in result.chambers else {}
        values = {key: measurement.value for key, measurement in values.items() if measurement.value is not None}
        scores |= {prefix + name: values[key] for name, key in STRAINS.items() if key in values}
        if (
            end_systolic_labels
            and (end_diastolic_voxels := getattr(reference_labels, part).sum())
            and (end_systolic_voxels := getattr(end_systolic_labels, part).sum())
        ):
            scores[f"{prefix}ef_given"] = 100 * ("ejection_fraction" in values)
            if "ejection_fraction" in values:
                error = values["ejection_fraction"] - 100 * (1 - end_systolic_voxels / end_diastolic_voxels)
                volume_ratio = values["end_diastolic_volume"] / (end_diastolic_voxels * grid.voxel_volume / 1000)
                scores |= {f"{prefix}ef_bias": error, f"{prefix}ef_error": abs(error)}
                scores[f"{prefix}edv_error"] = 100 * abs(volume_ratio - 1)
    return scores


def score_automatic_labels(case, directory):
    grid, manual_labels = read_label_map(case.inputs.segmentation)
    automatic_labels = read_label_map(directory / "segmentation.nii.gz", grid)[1]
    parts = [part for part in ("cavity", "myocardium", "right_ventricle") if getattr(manual_labels, part).any()]
    return {
        f"found_{part}": compute_dice(getattr(manual_labels, part), getattr(automatic_labels, part)) for part in parts
    }


def score_directory(case, directory):
    """Score a result, or any directory with displacement fields that are named as in a result."""
    measurement_scores = (
        score_measurements(case, load_result(directory)) if (directory / "summary.json").exists() else {}
    )
    return score_fields(case, read_fields(directory)) | measurement_scores


def run_and_score(case, settings, labels, keep_directory):
    inputs = replace(case.inputs, segmentation=None) if labels == "automatic" else case.inputs
    with tempfile.TemporaryDirectory() as temporary_directory:
        output_directory = (keep_directory or Path(temporary_directory)) / f"{labels}-{settings.seed}" / case.name
        try:
            analyse(inputs, output_directory, settings)
        except InputError as error:
            print(f"{case.name}: {error}")
            return {"refused": 100}
        return score_directory(case, output_directory) | (
            score_automatic_labels(case, output_directory) if labels == "automatic" else {}
        )


def run_case(case, settings, arguments):
    """Return one record of scores for each kind of run."""
    if arguments.peer:
        runs = {arguments.peer: score_fields(case, compute_peer_fields(case, arguments.peer))}
    elif arguments.fields:
        runs = {arguments.fields.name: score_directory(case, arguments.fields / case.name)}
    else:
        kinds = ("given", "automatic") if arguments.labels == "both" else (arguments.labels,)
        runs = {kind: run_and_score(case, settings, kind, arguments.keep) for kind in kinds}
        for name in STRAINS:
            if len(kinds) == 2 and all(name in scores for scores in runs.values()):
                runs["automatic"][f"{name}_change"] = abs(runs["automatic"][name] - runs["given"][name])
    metadata = {"case": case.name, "collection": case.collection, "group": case.group, "seed": settings.seed}
    return [
        metadata | {"run": kind, "scores": {key: float(value) for key, value in scores.items()}}
        for kind, scores in runs.items()
    ]


def build_means_table(runs, metrics, get_column_title):
    columns = {}
    for run in runs:
        columns.setdefault(get_column_title(run), []).append(run["scores"])
    rows = [["Mean", *columns], ["Runs", *(str(len(column)) for column in columns.values())]]
    for key, (title, decimals) in metrics.items():
        available_values = [[scores[key] for scores in column if key in scores] for column in columns.values()]
        if any(available_values):
            rows.append([title, *(f"{np.mean(values):z.{decimals}f}" if values else "" for values in available_values)])
    return rows


def main():
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    add_argument = parser.add_argument
    add_argument("directories", nargs="+", type=Path, metavar="DIRECTORY", help="a case, or a directory of cases")
    add_argument(
        "--labels", choices=("given", "automatic", "both"), default="given", help="both also compares their strain"
    )
    add_argument("--seeds", type=int, default=1, metavar="N", help="fits per case, with seeds from --seed (default: 1)")
    add_argument("--keep", type=Path, metavar="DIR", help="keep the results, as DIR/LABELS-SEED/COLLECTION/CASE")
    add_argument(
        "--peer", choices=PEERS, help="score this registration tool instead of the product; DICOM is not supported"
    )
    add_argument("--fields", type=Path, metavar="DIR", help="score the existing fields in DIR/COLLECTION/CASE")
    add_common_arguments(parser)
    arguments = parser.parse_args()
    base_settings, cases, runs = build_settings(arguments), find_cases(arguments.directories), []
    if not cases:
        parser.error("no case.json was found")
    jobs = [
        (case, replace(base_settings, seed=base_settings.seed + seed_offset), arguments)
        for case in cases
        for seed_offset in range(arguments.seeds)
    ]
    for case_runs in run_jobs(run_case, jobs, arguments.jobs):
        for run in case_runs:
            print_run(f"{run['case']} {run['run']}", run["scores"])
        runs += case_runs
        save_json(arguments.json, runs)
    print_table(build_means_table(runs, METRICS, lambda run: f"{run['collection']}, {run['run']}"))
    strains = {
        prefix + name: (f"{prefix}{name}".upper().replace("_", " "), 1) for prefix in CAVITIES for name in STRAINS
    }
    if runs_with_strain := [run for run in runs if "gcs" in run["scores"]]:
        print_table(build_means_table(runs_with_strain, strains, lambda run: f"{run['group']}, {run['run']}"))


if __name__ == "__main__":
    main()
