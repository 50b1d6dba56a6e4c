"""Scores the segmenter's labels against manual labels, for its model card. No fit is run.

    python Testing/Benchmarks/segmenter.py CASES... [--segmenter FILE]

The scores are not valid for patients in the training set. cases.py describes a case.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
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

from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.io.read_study import read_study
from WarpPINNFibersLib.preprocessing.labelling import label_study

PARTS = {"cavity": "LV cavity", "myocardium": "LV myocardium", "right_ventricle": "RV cavity"}
ROWS = {
    "refused": "Refused",
    "doubted": "Given with a warning",
    **{f"{part}_{phase}": f"Dice, {title}, {phase}" for phase in ("ED", "ES") for part, title in PARTS.items()},
    "cavity_ef": "LV ejection fraction of the labels, mean error in points",
    "right_ventricle_ef": "The same, RV",
    "ED_frames": "End-diastole, mean error in frames",
    "ES_frames": "End-systole, mean error in frames",
}


def score_case(case, settings):
    try:
        inputs = replace(case.inputs, segmentation=None, reference_frame=None, long_axis=[])
        study = label_study(read_study(inputs), settings.segmenter)
    except InputError:
        return {"refused": 1}
    grid, volumes = study.stack.grid, {}
    metrics = {"refused": 0, "doubted": int(any("automatic labels" in warning for warning in study.warnings))}
    for phase, frame, true_frame, path in (
        ("ED", study.phases.end_diastole, case.inputs.reference_frame, case.inputs.segmentation),
        ("ES", study.automatic.end_systole, case.end_systole, case.end_systolic_labels),
    ):
        if study.frame_count > 2:
            frame_distance = abs(frame - true_frame)
            metrics[f"{phase}_frames"] = min(frame_distance, study.frame_count - frame_distance)
        if path is None:
            continue
        (original_grid, original_labels), (_, resampled_labels) = (
            read_label_map(path),
            read_label_map(path, target_grid=grid),
        )
        for part in PARTS:
            true_volume = getattr(original_labels, part).sum() * original_grid.voxel_volume / grid.voxel_volume
            if true_volume:
                predicted_mask = getattr(study.segmenter_annotations[frame].labels, part)
                predicted_mask = np.zeros(grid.shape, bool) if predicted_mask is None else predicted_mask
                metrics[f"{part}_{phase}"] = (
                    2 * (predicted_mask & getattr(resampled_labels, part)).sum() / (predicted_mask.sum() + true_volume)
                )
                volumes[part, phase] = np.array([predicted_mask.sum(), true_volume])
    for part in ("cavity", "right_ventricle"):
        if (part, "ED") in volumes and (part, "ES") in volumes:
            metrics[f"{part}_ef"] = 100 * np.ptp(volumes[part, "ES"] / np.maximum(volumes[part, "ED"], 1))
    return metrics


def format_cell(key, runs):
    values = [run[key] for run in runs if key in run]
    if key in ("refused", "doubted"):
        return f"{sum(values)} of {len(runs)}"
    return f"{np.mean(values):.{3 if key.endswith(('ED', 'ES')) else 1}f}" if values else ""


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directories", nargs="+", type=Path)
    add_common_arguments(parser)
    arguments = parser.parse_args()
    cases, settings = find_cases(arguments.directories), build_settings(arguments)
    collections = {}
    for case, metrics in zip(
        cases, run_jobs(score_case, [(case, settings) for case in cases], arguments.jobs), strict=True
    ):
        print_run(case.name, metrics)
        collections.setdefault(case.collection, []).append(metrics)
    rows = [[title, *(format_cell(key, runs) for runs in collections.values())] for key, title in ROWS.items()]
    print_table([["", *collections], *rows])
    save_json(arguments.json, collections)


if __name__ == "__main__":
    main()
