"""Estimate a long-axis view's breath-hold offset from its lines of intersection with the corrected slices."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from ..core.cine import Cine
from ..core.geometry import Array, Grid, normalise_vectors
from ..core.prepared_study import LabelledStudy
from .left_ventricle.contours import PolarContours
from .slices import sample_slice

STEP_MM = 1.0
MAX_STEP_COUNT = 14
"""Search range in each direction, in steps of `STEP_MM`."""
MARGIN_MM = 12.0
"""Profile length beyond the labelled wall. It excludes the chest wall, which does not move with the heart."""
PHASE_COUNT = 4
PRIOR_SHIFT_SD_MM = 4.0
EFFECTIVE_SAMPLE_COUNT = 40.0
"""Number of independent samples attributed to the mean correlation, which weights it against the prior."""
MIN_CORRELATION = 0.4
MAX_NORMAL_COSINE = 0.85
"""Above this cosine between the normals, the planes' line of intersection is ill-defined."""
MAX_SLICE_THICKNESS_MM = 10.0


def estimate_view_offset(study: LabelledStudy, contours: PolarContours, slice_offsets_lps: Array, view: Cine) -> Array:
    """Estimate one view's offset by correlating its intensity profiles with those of the stack.

    Args:
        study: Study that holds the stack.
        contours: Left-ventricular contours of the reference frame.
        slice_offsets_lps: Breath-hold offsets [k, 3] of the slices, in mm.
        view: Long-axis cine.

    Returns:
        The offset [3] in mm, as in `BreathHolds`. It is zero if the view misses the ventricle or does not correlate
        with the stack.
    """
    normal, view_normal = contours.plane.normal, normalise_vectors(np.cross(*view.grid.direction.T[:2]))
    if abs(normal @ view_normal) > MAX_NORMAL_COSINE:
        return np.zeros(3)
    line_axis = normalise_vectors(np.cross(normal, view_normal))
    stack_axis, view_axis = np.cross(normal, line_axis), np.cross(line_axis, view_normal)
    step = STEP_MM * contours.scale
    axes = step * np.stack([stack_axis, view_axis / (view_axis @ normal), line_axis])

    correlations = []
    for k, centre, radii in zip(contours.slices, contours.centres, contours.epicardium, strict=True):
        offset = slice_offsets_lps[k]
        line_distance = (view.grid.origin - centre + offset) @ view_normal / (stack_axis @ view_normal)
        if abs(line_distance) < radii.max():
            intersection = centre - offset + line_distance * stack_axis
            half_length = round((radii.mean() + MARGIN_MM * contours.scale) / step)
            correlations.append(_correlate_profiles(study, view, k, intersection, offset, axes, half_length))
    if len(correlations) < 2 or (correlation := np.mean(correlations, 0)).max() < MIN_CORRELATION:
        return np.zeros(3)

    shifts = np.stack(np.meshgrid(*[np.arange(-MAX_STEP_COUNT, MAX_STEP_COUNT + 1)] * 3, indexing="ij"), -1) @ axes
    data_cost = EFFECTIVE_SAMPLE_COUNT / 2 * np.log(1.01 - np.maximum(correlation, 0) ** 2)
    cost = data_cost + 0.5 * np.sum(shifts**2, -1) / (PRIOR_SHIFT_SD_MM * contours.scale) ** 2
    return np.average(shifts.reshape(-1, 3), 0, np.exp(cost.min() - cost).ravel())


def _correlate_profiles(
    study: LabelledStudy, view: Cine, k: int, intersection: Array, offset: Array, axes: Array, half_length: int
) -> Array:
    """Correlate the two images' profiles along the intersection, for each shift [stack axis, view axis, line]."""
    stack, (stack_axis, view_axis, line_axis) = study.stack, axes
    frames = (
        study.reference_frame + np.unique(np.arange(PHASE_COUNT) * study.frame_count // PHASE_COUNT)
    ) % study.frame_count
    view_frames = study.find_nearest_view_frames(view)[frames]
    # Each image is averaged over the other's slice thickness, so that both profiles sample the same tissue.
    stack_profiles = _sample_profiles(
        stack.frames[frames, k], stack.grid, intersection + offset, -stack_axis, line_axis, half_length, view
    )
    view_profiles = _sample_profiles(
        view.frames[view_frames, 0], view.grid, intersection, view_axis, line_axis, half_length + MAX_STEP_COUNT, stack
    )
    windows = _standardise_profiles(sliding_window_view(view_profiles, 2 * half_length + 1, axis=-1))
    return np.tensordot(_standardise_profiles(stack_profiles), windows, ([0, 2], [0, 3])) / len(frames)


def _sample_profiles(
    images: Array, grid: Grid, centre: Array, cross_axis: Array, line_axis: Array, half_length: int, other_cine: Cine
) -> Array:
    """Sample parallel lines in `images` [n, j, i], as [n, 2 MAX_STEP_COUNT + 1, 2 half_length + 1]."""
    rows, columns = np.arange(-MAX_STEP_COUNT, MAX_STEP_COUNT + 1), np.arange(-half_length, half_length + 1)
    points = centre + rows[:, None, None] * cross_axis + columns[:, None] * line_axis
    lines = np.stack([sample_slice(image, grid, points, float(image.min())) for image in images])
    thickness_steps = (other_cine.slice_thickness_mm or other_cine.grid.spacing[2]) / np.linalg.norm(cross_axis)
    return ndimage.gaussian_filter1d(
        lines, min(thickness_steps, MAX_SLICE_THICKNESS_MM / STEP_MM) / np.sqrt(12), axis=1
    )


def _standardise_profiles(profiles: Array) -> Array:
    return normalise_vectors(profiles - profiles.mean(-1, keepdims=True))
