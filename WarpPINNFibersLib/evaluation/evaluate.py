"""`evaluate`: scores a result's displacement fields against labels on other frames, or against landmarks."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..core.inputs import FilePath
from ..io.annotations.label_conversion import read_labels
from ..io.annotations.segment_roles import LabelChoices
from ..io.landmarks import pair_landmarks, read_landmarks
from ..results.layout import SEGMENTATION_FILE
from ..results.result import Result, load_result
from ..results.tracking import map_from_reference
from .landmarks import compute_landmark_errors
from .overlap import LabelComparison, compare_labels

_MIN_FRACTION_IN_WALL = 0.7
"""Applies to the given myocardium. The labels that were tracked lie almost entirely in the result's wall."""
_WALL_MASK_THRESHOLD = 0.1
"""The interpolated wall mask above which a point is in the wall. It is low, to include the border voxels."""


@dataclass(frozen=True)
class Evaluation:
    """The scores that `evaluate` returns."""

    labels: dict[int, LabelComparison]
    """By frame index."""
    landmark_errors_mm: dict[int, dict[str, float]]
    """By frame index and landmark name."""

    @property
    def landmark_median_mm(self) -> float | None:
        """The median error, pooled over all frames as in the papers; None without landmarks."""
        errors = [error for frame in self.landmark_errors_mm.values() for error in frame.values()]
        return float(np.median(errors)) if errors else None


def evaluate(
    result: Result | FilePath,
    *,
    segmentation: FilePath | None = None,
    labels: Mapping[int, FilePath] | None = None,
    landmarks: FilePath | None = None,
    parts: LabelChoices | None = None,
) -> Evaluation:
    """Score a result against labels on other frames, against landmarks, or both.

    Args:
        result: A result, or its directory.
        segmentation: The reference frame's segmentation, with which `labels` are compared. Defaults to the result's.
        labels: Segmentation files by frame index.
        landmarks: A CSV or Slicer markups file, with points on the reference frame and on other frames.
        parts: The label of each structure, as in `Inputs.labels`. It applies to every segmentation that is given.

    Returns:
        The scores of each frame.

    Raises:
        InputError: If there are neither `labels` nor `landmarks`, or they do not match the result.
    """
    if not labels and landmarks is None:
        raise InputError(
            "There is nothing to compare with: `labels` and `landmarks` are both empty. "
            "Provide labels on another frame, or landmarks."
        )
    result = result if isinstance(result, Result) else load_result(result)
    return Evaluation(
        _evaluate_labels(result, segmentation, labels, parts or {}) if labels else {},
        {} if landmarks is None else _evaluate_landmarks(result, Path(landmarks)),
    )


def _evaluate_labels(
    result: Result, segmentation: FilePath | None, labels: Mapping[int, FilePath], parts: LabelChoices
) -> dict[int, LabelComparison]:
    grid, reference_frame = result.geometry.grid, result.measurements.reference_frame
    if segmentation is None and SEGMENTATION_FILE not in result.files:
        raise InputError(
            f"The result has no {SEGMENTATION_FILE}. Provide the segmentation of reference frame {reference_frame}.",
            option="segmentation",
        )
    path, reference_parts = (result.folder / SEGMENTATION_FILE, {}) if segmentation is None else (segmentation, parts)
    reference = read_labels(path, grid, "The segmentation", reference_frame, reference_parts)
    fibers = result.fiber_field()
    in_wall = (
        fibers.grid.interpolate_values(
            fibers.vectors.any(-1).astype(float), grid.compute_voxel_centres(reference.myocardium)
        )
        > _WALL_MASK_THRESHOLD
    )
    if in_wall.mean() < _MIN_FRACTION_IN_WALL:
        raise InputError(
            f"The segmentation is not this result's wall on frame {reference_frame}: {in_wall.mean():.0%} of its "
            f"myocardium overlaps that wall, and the minimum is {_MIN_FRACTION_IN_WALL:.0%}. "
            "Provide the segmentation that was tracked."
        )
    comparisons = {}
    for frame, path in sorted(labels.items()):
        if frame == reference_frame:
            raise InputError(
                f"Frame {frame} is the reference frame, where the displacement is zero. "
                "Specify the frame on which the labels were drawn."
            )
        field, file_description = result.displacement(frame), f"The segmentation of frame {frame}"
        target = read_labels(path, grid, file_description, frame, parts)
        if not (target.cavity & (reference.cavity | reference.myocardium)).any():
            raise InputError(
                f"{file_description} has a cavity that does not overlap the left ventricle on frame {reference_frame}. "
                "Check that it belongs to this cine."
            )
        comparisons[frame] = compare_labels(
            grid, reference, target, partial(map_from_reference, field), field.compute_volume_ratio
        )
    return comparisons


def _evaluate_landmarks(result: Result, path: Path) -> dict[int, dict[str, float]]:
    reference_frame = result.measurements.reference_frame
    landmarks = read_landmarks(path, reference_frame)
    keys = [
        (frame, name) for frame in sorted(landmarks) if frame != reference_frame for name in sorted(landmarks[frame])
    ]
    distances = compute_landmark_errors(pair_landmarks(landmarks, reference_frame), result.track)
    errors: dict[int, dict[str, float]] = {}
    for (frame, name), distance in zip(keys, distances.tolist(), strict=True):
        if np.isnan(distance):
            raise InputError(
                f"Landmark {name!r} is far from the ventricle, outside the displacement field of frame {frame}. "
                "Check that it is in millimetres, and whether its coordinates are LPS or RAS."
            )
        errors.setdefault(frame, {})[name] = distance
    return errors
