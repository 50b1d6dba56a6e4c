"""Score the long-axis segmenter, as its model card reports it.

    python Testing/Benchmarks/long_axis_segmenter.py [--frames DIR] [--views DIR...] [--stacks DIR...] [--weights FILE]

--frames  4-chamber frames as `python -m Training.long_axis` takes them. Only the held-out patients are scored.
--views   Directories that are searched for views.json:
          {"views": {"4ch": {"cine": DICOM_DIRECTORY, "labels": FILE, "end_diastole": 0, "end_systole": 9}}}.
          All keys but "cine" are optional.
--stacks  Directories that are searched for short-axis cines named ed.nii.gz. No slice of them should be accepted.
"""

import argparse
import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from scipy import ndimage

from WarpPINNFibersLib.segmentation.connected_components import keep_large_components
from WarpPINNFibersLib.segmentation.long_axis.inference import LongAxisSegmenter
from WarpPINNFibersLib.segmentation.long_axis.labels import Label
from WarpPINNFibersLib.segmentation.long_axis.network import BUILT_IN_WEIGHTS

sys.path.append(str(Path(__file__).parents[2]))  # Training/ is not installed.
from Training.long_axis.datasets import find_label_files, read_frame, split_by_patient

FRAME_PIXEL_MM = 1.2
"""The frames have no header. This spacing suits most of them."""


def compute_dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def find_reference_hinges(labels):
    """Return the ends [2, 2], as (column, row), of the longest part of the cavity's border that has no wall."""
    cavity = labels == Label.CAVITY
    is_open = ndimage.binary_dilation(~cavity & (labels != Label.MYOCARDIUM))
    points = np.argwhere(keep_large_components(cavity & is_open, min_fraction=1))[:, ::-1]
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    return points[list(np.unravel_index(distances.argmax(), distances.shape))]


def read_dicom_cine(directory):
    datasets = sorted(map(pydicom.dcmread, directory.iterdir()), key=lambda dataset: float(dataset.TriggerTime))
    return np.array([dataset.pixel_array for dataset in datasets]), np.array(datasets[0].PixelSpacing, float)


def score_frames(segmenter, directory):
    dice_scores, view_names, is_reliable = [], Counter(), []
    for path in split_by_patient(find_label_files(directory))[1]:
        image, labels = read_frame(path)
        result = segmenter.segment_view(image[None], FRAME_PIXEL_MM)
        dice_scores.append(compute_dice(result.labels[0] == Label.CAVITY, labels == Label.CAVITY))
        view_names[result.view_name] += 1
        is_reliable.append(result.is_reliable)
    print(
        f"{len(dice_scores)} held-out frames: cavity Dice mean {np.mean(dice_scores):.3f}, "
        f"median {np.median(dice_scores):.3f}, minimum {min(dice_scores):.3f}; views {dict(view_names)}; "
        f"{sum(is_reliable)} reliable: Dice mean {np.mean(dice_scores, where=is_reliable):.3f}, "
        f"minimum {np.min(dice_scores, where=is_reliable, initial=1):.3f}"
    )


def score_case(segmenter, path):
    case_scores = defaultdict(list)
    for view_name, view in json.loads(path.read_bytes())["views"].items():
        frames, spacing_mm = read_dicom_cine(path.parent / view["cine"])
        result = segmenter.segment_view(frames, spacing_mm)
        scores = score_view(result, view_name, view, path.parent, spacing_mm) if "labels" in view else {}
        summary = f"classified as {result.view_name}, confidence {result.confidence:.3f}"
        print(f"{path.parent.name} {view_name}: {summary}", format_scores(scores))
        for name, values in scores.items():
            case_scores[name] += values
    if case_scores:
        print(f"{path.parent.name}, all views:", format_scores(case_scores))


def score_view(result, view_name, view, case_directory, spacing_mm):
    """Return lists of scores by name, with one value for end-diastole and one for end-systole."""
    expected = sitk.GetArrayFromImage(sitk.ReadImage(case_directory / view["labels"])).reshape(result.labels.shape)
    scores = defaultdict(list)
    for frame in (view["end_diastole"], view["end_systole"]):
        for label in list(Label)[1 : Label.AORTA]:
            if (expected[frame] == label).any() and (label != Label.RIGHT_VENTRICLE or view_name == "4ch"):
                dice = compute_dice(result.labels[frame] == label, expected[frame] == label)
                scores[f"dice_{label.name.lower()}"].append(dice)
        hinges = find_reference_hinges(expected[frame])
        offsets_mm = (result.mitral_hinges[frame] - [hinges, hinges[::-1]]) * spacing_mm[::-1]
        scores["hinge_error_mm"].append(np.linalg.norm(offsets_mm, axis=2).mean(1).min())
    return scores


def format_scores(scores):
    return " ".join(f"{name}={np.mean(values):.3f}" for name, values in scores.items())


def score_stacks(segmenter, paths):
    is_accepted = []
    for path in paths:
        image = sitk.ReadImage(path)
        for pixels in sitk.GetArrayFromImage(image):
            is_accepted.append(segmenter.segment_view(pixels[None], image.GetSpacing()[1::-1]).is_reliable)
    print(f"{sum(is_accepted)} of {len(is_accepted)} short-axis slices of {len(paths)} stacks accepted as long-axis")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--frames", type=Path)
    parser.add_argument("--views", type=Path, nargs="+", default=[])
    parser.add_argument("--stacks", type=Path, nargs="+", default=[])
    parser.add_argument("--weights", type=Path, default=BUILT_IN_WEIGHTS)
    arguments = parser.parse_args()
    if not (arguments.frames or arguments.views or arguments.stacks):
        parser.error("give at least one of --frames, --views and --stacks")
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    segmenter = LongAxisSegmenter(arguments.weights)
    if arguments.frames:
        score_frames(segmenter, arguments.frames)
    for path in (path for directory in arguments.views for path in sorted(directory.rglob("views.json"))):
        score_case(segmenter, path)
    if arguments.stacks:
        score_stacks(
            segmenter, [path for directory in arguments.stacks for path in sorted(directory.rglob("ed.nii.gz"))]
        )


if __name__ == "__main__":
    main()
