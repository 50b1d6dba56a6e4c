"""Runs each method on real cases with its defaults, and prints a table of their scores.

    python Testing/Benchmarks/methods.py DIRECTORY... [--methods NAME...] [--cases NAME...] [--scores FILE] [--jobs N]

cases.py describes a case. The scores are those of `evaluate`. The time is that of the whole `run` command on the cases
with landmarks, and is omitted with --jobs.
"""

import json
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser
from pathlib import Path
from statistics import mean

from cases import find_cases, print_table, run_jobs
from speed import PRODUCT_COMMAND

from WarpPINNFibersLib import InputError, Settings, analyse, evaluate
from WarpPINNFibersLib.evaluation.overlap import LEVELS
from WarpPINNFibersLib.settings import METHODS


def run_and_score(case, method, device, is_timed):
    row = {"method": method, "case": case.name, "group": case.group}
    with tempfile.TemporaryDirectory() as temporary_directory:
        output_directory, inputs = Path(temporary_directory, "result"), case.inputs
        try:
            if is_timed and case.landmarks:
                start_time = time.perf_counter()
                files = [*inputs.cine_paths, "--segmentation", inputs.segmentation, "--out", output_directory]
                options = ["--reference-frame", str(inputs.reference_frame), "--method", method, "--device", device]
                subprocess.run([*PRODUCT_COMMAND, "run", *files, *options], check=True, stdout=subprocess.DEVNULL)
                row["seconds"] = time.perf_counter() - start_time
            else:
                analyse(inputs, output_directory, Settings.named(method, device=device))
            row["device"] = json.loads((output_directory / "summary.json").read_text(encoding="utf-8"))["device"]
            return row | score_result(output_directory, case)
        except (InputError, subprocess.CalledProcessError) as error:
            return row | {"failed": str(error)}


def score_result(result, case):
    labels, landmarks, end_systole = case.end_systolic_labels, case.landmarks, case.end_systole
    row = {}
    if labels:
        segmentation = case.inputs.segmentation
        comparison = evaluate(result, segmentation=segmentation, labels={end_systole: labels}).labels[end_systole]
        levels = comparison.levels.values()
        row |= {name: level.dice for name, level in comparison.levels.items()}
        row |= {
            "dice": mean(level.dice for level in levels),
            "volume_change": mean(level.volume_change for level in levels),
        }
        if all(level.contour_mm is not None for level in levels):
            row["contour_mm"] = mean(level.contour_mm for level in levels)
    if landmarks:
        evaluation = evaluate(result, landmarks=landmarks)
        row["landmark_es_mm"] = mean(evaluation.landmark_errors_mm[end_systole].values())
        row["landmark_median_mm"] = evaluation.landmark_median_mm
    return row


def build_table(rows):
    """Build the table's rows. Each cell is the mean over the cases that have a value."""
    groups = sorted({row["group"] for row in rows if row["group"] and "dice" in row})
    columns = {
        "Time (s)": ("seconds", None, 0),
        **{f"Dice {level}": (level, None, 3) for level in LEVELS},
        **{f"Dice {group}": ("dice", group, 3) for group in groups},
        "Contour (mm)": ("contour_mm", None, 2),
        r"\|J − 1\|": ("volume_change", None, 3),
        "Landmarks at ES (mm)": ("landmark_es_mm", None, 2),
        "Pooled median (mm)": ("landmark_median_mm", None, 2),
    }

    def format_cell(method, key, group, decimals):
        values = [row[key] for row in rows if row["method"] == method and key in row and group in (None, row["group"])]
        return f"{mean(values):.{decimals}f}" if values else ""

    lines = [["Method", "Cases", *columns]]
    for method in METHODS:
        if failure_flags := ["failed" in row for row in rows if row["method"] == method]:
            case_count = (
                f"{len(failure_flags) - sum(failure_flags)} of {len(failure_flags)}"
                if any(failure_flags)
                else str(len(failure_flags))
            )
            lines.append([f"`{method}`", case_count, *(format_cell(method, *column) for column in columns.values())])
    return lines


def main():
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directories", nargs="*", type=Path)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--cases", nargs="+", metavar="NAME", help="only the case directories with these names")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument(
        "--scores", type=Path, help="a JSON Lines file to append to; the latest row of each method and case is used"
    )
    arguments = parser.parse_args()
    cases = [
        case
        for case in find_cases(arguments.directories)
        if case.directory.name in (arguments.cases or [case.directory.name])
    ]
    jobs = [(case, method, arguments.device, arguments.jobs == 1) for case in cases for method in arguments.methods]
    json_lines = arguments.scores.read_text().splitlines() if arguments.scores and arguments.scores.exists() else []
    if not jobs and not json_lines:
        parser.error("no case.json was found")
    for row in run_jobs(run_and_score, jobs, arguments.jobs):
        json_lines.append(json.dumps(row))
        print(json_lines[-1], file=sys.stderr, flush=True)
        if arguments.scores:
            with arguments.scores.open("a") as file:
                file.write(json_lines[-1] + "\n")
    print_table(build_table(list({(row["method"], row["case"]): row for row in map(json.loads, json_lines)}.values())))


if __name__ == "__main__":
    main()
