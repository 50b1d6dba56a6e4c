"""Estimate the displacement of the heart between breath-holds.

The slice centres are modelled as the sum of a low-order centre line, an anatomical residual and the shifts. Shifts are
either small and affect every slice, or rare and large (jumps) and affect one slice or all slices after a pause in the
acquisition. Each term is a Gaussian process. The shift terms are selected by marginal likelihood, so a stack without
shifts gets no correction at any tilt.
"""

from dataclasses import replace
from operator import itemgetter

import numpy as np

from ..core import diagnostic_codes as codes
from ..core.breath_holds import BreathHolds
from ..core.geometry import Array
from ..core.prepared_study import LabelledStudy
from .left_ventricle.base_and_apex import split_basal_rim
from .left_ventricle.contours import RAY_ANGLES, PolarContours, find_contours
from .splines import interpolate_rows
from .view_offsets import estimate_view_offset

# Standard deviations (SD) per axis, for a human heart.
CENTRE_LINE_SD_MM = np.array([100.0, 8.0, 2.5, 0.7])
"""SDs of the centre line's coefficients, for a cubic in height / `CENTRE_LINE_UNIT_MM`."""
RESIDUAL_SD_MM = 0.55
END_RESIDUAL_SD_MM = 1.5
"""Larger because the outflow tract displaces the basal ring, and the apical ring is blurred."""
SMALL_SHIFT_SDS_MM = (0.0, 0.7, 1.0, 1.4, 2.0, 2.8, 4.0)
JUMP_SD_MM = 10.0
OPEN_RING_RESIDUAL_SD_MM = 10.0
"""Multiplied by the open fraction of a ring."""
CENTRE_LINE_UNIT_MM = 40.0
MAX_JUMP_COUNT, SLICES_PER_JUMP = 4, 3
MIN_ARC_FRACTION = 0.4
"""Minimum fraction of the circumference with wall, for a circle to be fitted to it."""

MIN_SLICE_SPACING_MM = 3.0
"""Closer slices come from a 3D acquisition or from resampling, and have no separate breath-holds."""

SMALL_SHIFT_PENALTY, JUMP_PENALTY = 1.0, 4.0
"""Increase in log likelihood that is required to add each kind of shift to the model."""


def estimate_breath_holds[S: LabelledStudy](study: S) -> S:
    """Estimate the breath-hold offsets of the short-axis slices and the long-axis views.

    Args:
        study: Study with labels on its reference frame.

    Returns:
        A copy with `breath_holds` set, and with a note for each kind of image that has a non-zero offset.

    Raises:
        InputError: If the labels do not form a ventricle in a short-axis stack.
    """
    contours, _ = split_basal_rim(find_contours(study))
    slice_offsets = _estimate_slice_offsets(contours, study.stack.grid.shape[0])
    # Resampled slices between the acquired ones are blends of them, so their offsets are interpolated.
    interpolated_mask = study.labels.myocardium.any((1, 2)) & ~np.isin(np.arange(len(slice_offsets)), contours.slices)
    if interpolated_mask.any() and len(contours.slices) > 1:
        acquired_indices = np.sort(contours.slices)
        slice_offsets[interpolated_mask] = interpolate_rows(
            slice_offsets[acquired_indices], acquired_indices, np.flatnonzero(interpolated_mask)
        )
    view_offsets = np.reshape(
        [estimate_view_offset(study, contours, slice_offsets, view) for view in study.long_axis], (-1, 3)
    )
    notes = (
        note.create(max_shift_mm=float(np.linalg.norm(offsets, axis=1).max()))
        for note, offsets in ((codes.SLICES_ALIGNED, slice_offsets), (codes.VIEWS_ALIGNED, view_offsets))
        if offsets.any()
    )
    breath_holds = BreathHolds(study.stack.grid, slice_offsets, view_offsets)
    return replace(study, breath_holds=breath_holds).add_diagnostics(*notes)


def _estimate_slice_offsets(contours: PolarContours, slice_count: int) -> Array:
    """Estimate offsets [slice_count, 3] in mm, with zero mean over the labelled slices.

    Unlabelled slices take the jumps of their neighbours.
    """
    if len(contours.slices) < 3 or np.diff(contours.heights).min() < MIN_SLICE_SPACING_MM * contours.scale:
        return np.zeros((slice_count, 3))
    axes = np.stack([contours.plane.x_axis, contours.plane.y_axis])
    centres = _fit_wall_centres(contours) @ axes.T / contours.scale
    centres -= centres.mean(0)
    anatomy_covariance, labelled_index = _compute_anatomy_covariance(contours), np.ix_(contours.slices, contours.slices)

    def compute_log_likelihood(shift_covariance: Array) -> float:
        covariance = anatomy_covariance + shift_covariance[labelled_index]
        return float(-0.5 * np.sum(centres * np.linalg.solve(covariance, centres)) - np.linalg.slogdet(covariance)[1])

    def add_small_shifts(jump_covariance: Array) -> tuple[float, Array]:
        candidates = [(sd, jump_covariance + sd**2 * np.eye(slice_count)) for sd in SMALL_SHIFT_SDS_MM]
        scores = [compute_log_likelihood(covariance) - SMALL_SHIFT_PENALTY * (sd > 0) for sd, covariance in candidates]
        return max(scores), candidates[scores.index(max(scores))][1]

    jump_covariance = np.zeros((slice_count, slice_count))
    best_score, shift_covariance = add_small_shifts(jump_covariance)
    for _ in range(min(len(contours.slices) // SLICES_PER_JUMP, MAX_JUMP_COUNT)):
        trials = [
            jump_covariance + JUMP_SD_MM**2 * np.outer(jump_mask, jump_mask)
            for jump_mask in _enumerate_jumps(contours, slice_count)
        ]
        score, trial_covariance, trial = max(((*add_small_shifts(trial), trial) for trial in trials), key=itemgetter(0))
        if score < best_score + JUMP_PENALTY:
            break
        best_score, shift_covariance, jump_covariance = score, trial_covariance, trial
    total_covariance = anatomy_covariance + shift_covariance[labelled_index]
    offsets = shift_covariance[:, contours.slices] @ np.linalg.solve(total_covariance, centres)
    return (offsets - offsets[contours.slices].mean(0)) @ axes * contours.scale


def _fit_wall_centres(contours: PolarContours) -> Array:
    """Fit a circle to each slice's midwall and return the centres [n, 3], which a gap in the ring does not bias."""
    rays = contours.plane.compute_directions(RAY_ANGLES)
    centres = []
    for centre, inner, outer, wall_mask in zip(
        contours.centres, contours.endocardium, contours.epicardium, contours.has_wall, strict=True
    ):
        if wall_mask.mean() > MIN_ARC_FRACTION:
            midwall = ((inner + outer)[:, None] / 2 * rays)[wall_mask]
            design_matrix = np.column_stack([2 * midwall, np.ones(len(midwall))])
            centre = centre + np.linalg.lstsq(design_matrix, np.sum(midwall**2, 1), rcond=1e-9)[0][:3]
        centres.append(centre)
    return np.array(centres)


def _compute_anatomy_covariance(contours: PolarContours) -> Array:
    positions = (contours.heights - contours.heights.mean()) / (CENTRE_LINE_UNIT_MM * contours.scale)
    basis = np.vander(positions, 4, increasing=True) * CENTRE_LINE_SD_MM
    residual_sd = np.where(contours.has_cavity, RESIDUAL_SD_MM, END_RESIDUAL_SD_MM)
    residual_sd[[0, -1]] = END_RESIDUAL_SD_MM
    residual_sd += OPEN_RING_RESIDUAL_SD_MM * (1 - contours.has_wall.mean(1))
    return basis @ basis.T + np.diag(residual_sd**2)


def _enumerate_jumps(contours: PolarContours, slice_count: int) -> Array:
    """List the candidate jumps as masks [jumps, slice_count]: one slice alone, or it and all more basal slices."""
    base_direction = np.sign(contours.slices[-1] - contours.slices[0])
    slices_towards_base = (np.arange(slice_count) - contours.slices[1:, None]) * base_direction
    return np.vstack([slices_towards_base >= 0, slices_towards_base[:-1] == 0]).astype(float)
