"""Measures how well the anatomy matches the labels of real cases, and how often it provides volumes. No fit is run.

python Testing/Benchmarks/anatomy_survey.py DIRECTORY... [--ldrb] [--segmenter none]
"""

import sys
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path

import numpy as np
from cases import add_common_arguments, build_settings, find_cases, print_run, print_table, run_jobs, save_json

sys.path.insert(0, str(Path(__file__).parents[1]))

from support import shapes

from WarpPINNFibersLib.anatomy.breath_holds import estimate_breath_holds
from WarpPINNFibersLib.anatomy.build import build_heart, build_ventricle
from WarpPINNFibersLib.core.labels import RIGHT_VENTRICLE
from WarpPINNFibersLib.io.read_study import read_study
from WarpPINNFibersLib.preprocessing.labelling import label_study


def survey_case(case, settings, with_ldrb):
    study = estimate_breath_holds(label_study(read_study(case.inputs), settings.segmenter))
    heart, voxel_volume = build_heart(study, settings), study.stack.grid.voxel_volume
    left_ventricle = heart.left_ventricle
    row = {"Wall over its label": left_ventricle.wall.volumes.sum() / voxel_volume / study.labels.myocardium.sum()}
    for chamber in heart.chambers.values():
        row[f"{chamber.title}: volumes given"] = not chamber.missing_volume_reason
        if not study.reference.is_from_segmenter(chamber.cavity_label):
            label = chamber.get_cavity_mask(study.labels)
            volume = shapes.compute_enclosed_volume(chamber.cavity_surface)
            row[f"{chamber.title}: cavity over its label"] = volume / voxel_volume / label.sum()
    if not left_ventricle.missing_volume_reason:
        row["Basal slice blank: withheld, or within 8 %"] = is_robust_to_blank_base(study, heart, settings)
    if not study.stack.patient_oriented:
        row["Taken as mirrored"] = heart.mirrored
    if study.labels.right_ventricle is not None and not study.reference.is_from_segmenter(RIGHT_VENTRICLE):
        manual_study = replace(study, annotations=(), automatic=None, phases=None)
        from_labels = build_ventricle(manual_study, settings)
        from_images = build_ventricle(shapes.remove_right_ventricle(manual_study), settings)
        for source, septum in (("segmenter", study.automatic and heart.septum), ("images", from_images.septum)):
            if septum is not None:
                row[f"Septum from the {source}, degrees off the label's"] = shapes.compute_angle_degrees(
                    septum, from_labels.septum
                )
    if with_ldrb:
        fibers = build_ventricle(study, replace(settings, fibers="ldrb")).left_ventricle.wall.fiber
        angles = shapes.compute_angle_degrees(left_ventricle.wall.fiber, fibers, signed=False)
        row["Fibers, median degrees from ldrb's"] = np.median(angles[left_ventricle.wall.fiber_trusted])
    return {name: np.asarray(value).item() for name, value in row.items()}


def is_robust_to_blank_base(study, heart, settings):
    labelled_slices = np.flatnonzero((study.labels.cavity | study.labels.myocardium).any((1, 2)))
    remaining_slices = labelled_slices[:-1] if heart.long_axis @ study.stack.grid.normal > 0 else labelled_slices[1:]
    truncated_study = shapes.keep_labels_on_slices(study, remaining_slices)
    truncated_ventricle = build_ventricle(truncated_study, settings).left_ventricle
    volumes = [
        shapes.compute_enclosed_volume(chamber.cavity_surface)
        for chamber in (truncated_ventricle, heart.left_ventricle)
    ]
    return bool(truncated_ventricle.missing_volume_reason) or abs(volumes[0] / volumes[1] - 1) <= 0.08


def build_table_row(name, runs):
    values = np.array([run[name] for run in runs if name in run])
    if values.dtype == bool:
        return [name, str(len(values)), str(values.sum())]
    minimum, median, percentile_90, maximum = np.percentile(values, [0, 50, 90, 100])
    return [
        name,
        str(len(values)),
        f"median {median:.3g}, 90 % under {percentile_90:.3g}, from {minimum:.3g} to {maximum:.3g}",
    ]


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="+", type=Path)
    parser.add_argument("--ldrb", action="store_true", help="compare the fibers with the fenicsx-ldrb package's")
    add_common_arguments(parser)
    arguments = parser.parse_args()
    cases, settings, runs = find_cases(arguments.directories), build_settings(arguments), {}
    rows = run_jobs(survey_case, [(case, settings, arguments.ldrb) for case in cases], arguments.jobs)
    for case, row in zip(cases, rows, strict=True):
        print_run(case.name, row)
        runs[case.name] = row
    names = dict.fromkeys(name for row in runs.values() for name in row)
    print_table([["", "Cases", "Result"], *(build_table_row(name, runs.values()) for name in names)])
    save_json(arguments.json, runs)


if __name__ == "__main__":
    main()
