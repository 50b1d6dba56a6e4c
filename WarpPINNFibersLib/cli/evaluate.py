"""`warppinn-fibers evaluate`: score a result against labels or landmarks."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from statistics import mean, median
from typing import TYPE_CHECKING

from .options import parse_frame_files, parse_label_assignment

if TYPE_CHECKING:
    from ..evaluation.evaluate import Evaluation

HELP = "Score a result against labels on other frames (Dice, contour distance, |J - 1|) or against landmarks."


def add_arguments(parser: ArgumentParser) -> None:
    """Add the options of `evaluate` to `parser`."""
    add = parser.add_argument
    add("result", type=Path, metavar="RESULT", help="the output directory of an analysis")
    add("--segmentation", type=Path, metavar="FILE", help="the reference frame's labels (default: the result's)")
    add("--against", nargs=2, action="append", default=[], metavar=("FRAME", "FILE"), help="labels on another frame")
    add("--label", action="append", default=[], metavar="PART=LABEL", help="such as myocardium=2 (default: detected)")
    add("--landmarks", type=Path, metavar="FILE", help="CSV or Slicer markups, on the reference frame and on others")
    add("--json", action="store_true", help="print every number as JSON")


def execute_command(arguments: Namespace) -> int:
    """Score the result that `arguments` name, print the scores, and return the exit status."""
    from ..evaluation.evaluate import evaluate

    scores = evaluate(
        arguments.result,
        segmentation=arguments.segmentation,
        labels=parse_frame_files(arguments.against, "--against"),
        landmarks=arguments.landmarks,
        parts=dict(map(parse_label_assignment, arguments.label)),
    )
    json_data = {**asdict(scores), "landmark_median_mm": scores.landmark_median_mm}
    print(json.dumps(json_data, indent=1) if arguments.json else "\n".join(_format_scores(scores)))
    return 0


def _format_scores(scores: "Evaluation") -> Iterator[str]:
    for frame, comparison in scores.labels.items():
        yield f"{f'Myocardium, frame {frame}':24}{'Dice':>7}{'Contour distance (mm)':>24}{'|J - 1|':>10}{'RV Dice':>10}"
        for name, level in comparison.levels.items():
            contour = "lost" if level.contour_mm is None else f"{level.contour_mm:.2f}"
            rv_dice = "-" if level.right_ventricle_dice is None else f"{level.right_ventricle_dice:.3f}"
            yield f"  {name:22}{level.dice:7.3f}{contour:>24}{level.volume_change:10.3f}{rv_dice:>10}"
        yield f"  {'whole wall':53}{comparison.volume_change:10.3f}\n"
    if scores.landmark_errors_mm:
        yield f"{'Landmark error (mm)':24}{'Count':>7}{'Mean':>8}{'Median':>8}{'Largest':>9}"
        rows = {f"frame {frame}": list(errors.values()) for frame, errors in scores.landmark_errors_mm.items()}
        for name, errors in {**rows, "all frames": [error for row in rows.values() for error in row]}.items():
            yield f"  {name:22}{len(errors):7}{mean(errors):8.2f}{median(errors):8.2f}{max(errors):9.2f}"
