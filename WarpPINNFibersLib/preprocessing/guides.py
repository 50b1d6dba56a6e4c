"""Validate what the user adds to steer the fit: labels of other frames, landmarks and the RV insertion point."""

from dataclasses import replace

import numpy as np

from ..core.errors import InputError
from ..core.geometry import Array, Box
from ..core.labels import UNKNOWN_FRAME, Annotation, compute_ventricle_radius
from ..core.prepared_study import LabelledStudy, LandmarkPairs
from ..core.study import Landmarks, Study
from ..io.frame_index import validate_frame_index
from ..io.landmarks import pair_landmarks

MIN_GUIDE_OVERLAP = 0.3
"""The fraction of a guide's wall that must lie over the reference frame's left ventricle."""
MAX_LANDMARK_DISTANCE_RADII, MAX_INSERTION_DISTANCE_RADII = 1.2, 0.6
"""From the labelled wall. A landmark may be on the valve, beyond the last labelled slice."""
_COORDINATE_REMEDY = "Check that it is in millimetres, and whether its coordinates are LPS or RAS."


def add_guides(labelled: LabelledStudy, study: Study, box: Box) -> LabelledStudy:
    """Add a study's guide annotations and landmarks, and validate its insertion point.

    Args:
        labelled: The labelled stack.
        study: The study that it was made from.
        box: The part of the uncropped stack that `labelled` holds.

    Raises:
        InputError: A guide is on an invalid frame, or away from the heart.
    """
    guides = sorted(
        (annotation for annotation in study.annotations if annotation.is_guide), key=lambda guide: guide.frame
    )
    cropped = [_crop_guide(labelled, guide, box) for guide in guides]
    pairs = build_landmark_pairs(labelled, study.landmarks) if study.landmarks else None
    if (point := study.options.insertion_point_lps) is not None:
        _validate_insertion_point(labelled, point)
    return replace(labelled, annotations=(*labelled.annotations, *cropped), guide_landmarks=pairs)


def build_landmark_pairs(study: LabelledStudy, landmarks: Landmarks) -> LandmarkPairs:
    """Pair each landmark with its position on the reference frame.

    Args:
        study: The labelled study.
        landmarks: Points in LPS mm by frame and name. Those on `UNKNOWN_FRAME` are on the reference frame.

    Raises:
        InputError: A landmark is on an invalid frame, far from the ventricle, or has no unique reference position.
    """
    resolved: dict[int, dict[str, Array]] = {}
    for stated_frame, points in landmarks.items():
        frame = study.reference_frame if stated_frame == UNKNOWN_FRAME else stated_frame
        validate_frame_index(frame, study.frame_count, "The frame of a landmark", "guide_landmarks")
        for name, point in points.items():
            if _compute_wall_distance(study, point) > MAX_LANDMARK_DISTANCE_RADII:
                raise InputError(f"Landmark {name!r} on frame {frame} is far from the ventricle. {_COORDINATE_REMEDY}")
            if not np.array_equal(resolved.setdefault(frame, {}).setdefault(name, point), point):
                raise InputError(f"Landmark {name!r} already has a position on frame {frame}. Remove one.")
    return pair_landmarks(resolved, study.reference_frame)


def _crop_guide(study: LabelledStudy, guide: Annotation, box: Box) -> Annotation:
    frame = guide.frame
    validate_frame_index(frame, study.frame_count, "The frame of a guide segmentation", "guide_segmentations")
    if frame == study.reference_frame:
        raise InputError(f"A guide is given for frame {frame}, the reference frame. Edit the segmentation instead.")
    cropped = guide.crop(box)
    overlap = (cropped.labels.myocardium & study.labels.left_ventricle.any(0)).sum() / guide.labels.myocardium.sum()
    if overlap < MIN_GUIDE_OVERLAP:
        raise InputError(
            f"The guide segmentation of frame {frame} is off the heart: {overlap:.0%} of its wall lies over the "
            "ventricle. Check that it belongs to this cine."
        )
    return cropped


def _validate_insertion_point(study: LabelledStudy, point_lps: Array) -> None:
    if point_lps.shape != (3,) or not _compute_wall_distance(study, point_lps) < MAX_INSERTION_DISTANCE_RADII:
        raise InputError(
            f"The insertion point {point_lps.round(1).tolist()} is not on the left ventricle's wall. "
            f"{_COORDINATE_REMEDY}",
            "insertion_point_lps",
        )


def _compute_wall_distance(study: LabelledStudy, point_lps: Array) -> float:
    """Return the distance to the labelled myocardium, in ventricle radii."""
    grid, labels = study.stack.grid, study.labels
    distance_mm = np.linalg.norm(grid.compute_voxel_centres(labels.myocardium) - point_lps, axis=1).min()
    return float(distance_mm / compute_ventricle_radius(labels.left_ventricle, grid))
