"""The rules that find end-diastole and end-systole on a curve of the left ventricular cavity's size."""

import numpy as np

from ..core.geometry import Array
from ..core.labels import Labels
from ..core.prepared_study import CardiacPhases, LabelledStudy

STROKE_TOLERANCE, SIZE_TOLERANCE = 0.06, 0.02
"""A frame qualifies as end-diastole if it is within either tolerance of the largest cavity: a fraction of the stroke,
or of the cavity, which is the larger in a weak heart."""
END_SYSTOLE_TOLERANCE = 0.012
"""A fraction of the smallest cavity. A weak or dyssynchronous ventricle reaches its minimum after ejection."""
SYSTOLIC_SIZE_FRACTION = 0.9
"""A frame with less than this fraction of the end-diastolic cavity is systolic."""
SYSTOLIC_BLOOD_FRACTION = 0.8
"""The same for `compute_blood_fractions`, which inflow makes a coarser measure."""


def find_phases(cavity_sizes: Array, reference_frame: int = 0) -> CardiacPhases:
    """Find the cardiac phases.

    End-diastole is the reference frame if that qualifies, because its labels then give the end-diastolic volume
    directly; otherwise the first frame, which is at the R wave; otherwise the frame of the largest cavity.

    Args:
        cavity_sizes: [frame]: the cavity's area or volume in any unit, with each phase once.
        reference_frame: The frame of the labels. One past the end is a repetition of the first frame.
    """
    frame_count, largest = len(cavity_sizes), cavity_sizes.max()
    min_size = largest - max(STROKE_TOLERANCE * np.ptp(cavity_sizes), SIZE_TOLERANCE * largest)
    candidates = (reference_frame, 0, int(cavity_sizes.argmax()))
    end_diastole = next(frame for frame in candidates if cavity_sizes[frame % frame_count] >= min_size)

    reference_size, end_diastolic_size = cavity_sizes[np.mod([reference_frame, end_diastole], frame_count)]
    return CardiacPhases(
        end_diastole=end_diastole,
        minimum_volume=find_end_systole(cavity_sizes, end_diastole)[1],
        is_reference_systolic=bool(reference_size < SYSTOLIC_SIZE_FRACTION * end_diastolic_size),
    )


def find_end_systole(cavity_sizes: Array, end_diastole: int) -> tuple[int, int]:
    """Find the end of ejection.

    Args:
        cavity_sizes: [frame]: the cavity's area or volume in any unit, with each phase once.
        end_diastole: The frame at which ejection starts.

    Returns:
        The first later frame within `END_SYSTOLE_TOLERANCE` of the smallest cavity, and the frame of that minimum.
    """
    later_frames = np.roll(np.arange(len(cavity_sizes)), -end_diastole)[1:]
    later_sizes = cavity_sizes[later_frames]
    is_near_minimum = later_sizes <= later_sizes.min() + END_SYSTOLE_TOLERANCE * abs(later_sizes.min())
    return int(later_frames[is_near_minimum.argmax()]), int(later_frames[later_sizes.argmin()])


def resolve_phases(study: LabelledStudy, tracked_volumes: Array) -> CardiacPhases:
    """Return the study's phases or, if the segmenter did not give any, find them on the tracked volumes.

    Args:
        study: The study.
        tracked_volumes: [frame]: the volume within the left ventricle's tracked endocardium.
    """
    return study.phases or find_phases(tracked_volumes[: study.distinct_frame_count], study.reference_frame)


def estimate_end_diastole(study: LabelledStudy) -> int:
    """Return end-diastole or, without the segmenter, a first estimate from the images for the fit to start with.

    The estimate is the reference frame, unless another frame has clearly more blood within the labels' outline.
    """
    if study.phases:
        return study.phases.end_diastole
    blood_fractions = compute_blood_fractions(study.stack.frames, study.labels, study.reference_frame)
    is_systolic = blood_fractions[study.reference_frame] <= SYSTOLIC_BLOOD_FRACTION * blood_fractions.max()
    return int(blood_fractions.argmax()) if is_systolic else study.reference_frame


def compute_blood_fractions(frames: Array, labels: Labels, labelled_frame: int) -> Array:
    """Compute how much of the labelled left ventricle is closer to blood than to muscle in intensity.

    Args:
        frames: Intensities [t, k, j, i].
        labels: Masks [k, j, i], which define the intensities of blood and muscle.
        labelled_frame: The frame of the labels.

    Returns:
        [t]: fractions from 0 to 1.
    """
    ventricle, image = labels.left_ventricle, frames[labelled_frame]
    blood, muscle = np.median(image[labels.cavity]), np.median(image[ventricle & ~labels.cavity])
    return np.clip(2 * (frames[:, ventricle] - muscle) / ((blood - muscle) or 1) - 0.5, 0, 1).mean(1)
