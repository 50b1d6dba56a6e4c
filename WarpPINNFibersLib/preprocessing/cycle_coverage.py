"""Whether a cine covers the whole cardiac cycle, from its timing and from how its last frame joins its first."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..core.cine import Cine
from ..core.geometry import Array, compute_mask_box

MAX_REPEAT_DISTANCE = 0.1
"""A last frame repeats the first if their distance is below this fraction of the smallest step between frames."""
MAX_PARTIAL_BEAT_FRACTION, WHOLE_BEAT_RANGE = 0.85, (0.97, 1.03)
"""Fractions of the header's R-R interval that decide the coverage. For any other fraction, the images decide."""
MAX_CLOSING_STEP_RATIO = 1.45
"""In a whole cycle, the step from the last frame to the first is up to 1.4 times its neighbours. With a tenth of the
cycle missing, it is about twice."""
MAX_CLOSING_DISTANCE, NEGLIGIBLE_CLOSING_DISTANCE = 0.8, 0.27
"""Fractions of the distance between end-diastole and end-systole."""


@dataclass(frozen=True)
class CycleCoverage:
    """The fields of `LabelledStudy` with the same names."""

    whole_cycle: bool
    repeats_first_frame: bool = False


def find_cycle_coverage(cine: Cine, heart_mask: Array) -> CycleCoverage:
    """Determine whether `cine` is periodic, from its voxels within `heart_mask` [k, j, i]."""
    frame_count = cine.frame_count
    if frame_count < 3:
        return CycleCoverage(False)
    distances = compute_frame_distances(cine.frames, heart_mask)
    closing, steps = distances[0, -1], np.diag(distances, 1)
    if closing <= MAX_REPEAT_DISTANCE * steps.min() or np.array_equal(cine.frames[0], cine.frames[-1]):
        return CycleCoverage(True, repeats_first_frame=True)
    if cine.beat_ms and cine.times_ms is not None:
        fraction = cine.times_ms[-1] * frame_count / (frame_count - 1) / cine.beat_ms
        if fraction < MAX_PARTIAL_BEAT_FRACTION or WHOLE_BEAT_RANGE[0] < fraction < WHOLE_BEAT_RANGE[1]:
            return CycleCoverage(bool(fraction > MAX_PARTIAL_BEAT_FRACTION))
    max_step = min(MAX_CLOSING_STEP_RATIO * max(steps[0], steps[-1]), MAX_CLOSING_DISTANCE * distances.max())
    return CycleCoverage(bool(closing < max(max_step, NEGLIGIBLE_CLOSING_DISTANCE * distances.max())))


def compute_frame_distances(frames: Array, mask: Array) -> Array:
    """Compute the Euclidean distance between each pair of smoothed, standardised frames.

    Args:
        frames: Intensities [t, k, j, i].
        mask: [k, j, i]: the voxels to compare.

    Returns:
        A symmetric matrix [t, t].
    """
    box = compute_mask_box(mask)
    values = ndimage.gaussian_filter(frames[:, *box], (0, 0, 1.5, 1.5), truncate=2)[:, mask[box]].astype(float)
    # Intensity drift during the beat would separate the last frame from the first, most of all in a weak heart.
    values -= values.mean(1, keepdims=True)
    values /= np.maximum(values.std(1, keepdims=True), np.finfo(float).tiny)
    values -= values.mean(0)
    gram = values @ values.T
    return np.sqrt(np.maximum(np.add.outer(np.diag(gram), np.diag(gram)) - 2 * gram, 0))
