"""Select the long-axis views that pass through the left ventricle's axis, crop them, and time them like the stack."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from ..core import diagnostic_codes as codes
from ..core.breath_holds import BreathHolds
from ..core.cine import Cine
from ..core.diagnostics import Diagnostic
from ..core.errors import InputError
from ..core.geometry import Array, Box, Grid, normalise_vectors
from ..core.labels import compute_ventricle_radius
from ..core.prepared_study import LabelledStudy, PreparedView
from ..core.study import View
from .cycle_coverage import find_cycle_coverage
from .image_checks import replace_nonfinite_voxels
from .timing import extract_first_beat

MAX_TILT_DEGREES = 25
MAX_AXIS_DISTANCE_RADII = 0.45
MIN_HALF_LENGTH_RADII = 1.3
"""Half the length of a whole ventricle, for labels that cover only a few slices."""
ATRIUM_LENGTH_RADII = 1.5
SAME_PLANE_COSINE, SAME_PLANE_DISTANCE_RADII = 0.998, 0.1
WHOLE_CYCLE_TOLERANCE, PARTIAL_CYCLE_TOLERANCE = 0.08, 0.05
"""The fraction by which a view's duration may differ from the stack's."""


@dataclass(frozen=True, eq=False)
class _VentricleAxis:
    """The line through the centroids of the labelled slices. Either end may be the base."""

    centre: Array
    direction: Array
    half_length_mm: float
    radius_mm: float

    @classmethod
    def from_study(cls, study: LabelledStudy) -> Self:
        grid, ventricle = study.stack.grid, study.labels.left_ventricle
        k, j, i = np.nonzero(ventricle)
        end_k = np.array([k.min() - 0.5, k.max() + 0.5])
        end_ij = [np.polyval(np.polyfit(k, x, 1), end_k) if np.ptp(k) > 1 else np.full(2, x.mean()) for x in (i, j)]
        ends, radius_mm = grid.to_lps(np.column_stack([*end_ij, end_k])), compute_ventricle_radius(ventricle, grid)
        half_length_mm = max(float(np.linalg.norm(ends[1] - ends[0])) / 2, MIN_HALF_LENGTH_RADII * radius_mm)
        return cls(ends.mean(0), normalise_vectors(ends[1] - ends[0]), half_length_mm, radius_mm)


def add_long_axis_views(study: LabelledStudy, candidates: tuple[View, ...], is_required: bool) -> LabelledStudy:
    """Add the usable long-axis views to a study that has only its stack.

    Args:
        study: The labelled stack.
        candidates: The uncropped views, in order of acquisition.
        is_required: Whether it is an error if no candidate is usable.

    Returns:
        The study with those views, and a diagnostic for each candidate.
    """
    if not candidates:
        return study
    axis = _VentricleAxis.from_study(study)
    views: list[PreparedView] = []
    diagnostics: list[Diagnostic] = []
    for candidate in reversed(candidates):  # Of two acquisitions of one view, the later is kept.
        grid, box = candidate.images.grid, _find_axial_box(candidate.images.grid, axis)
        if box is None:
            outcome = codes.VIEW_OFF_AXIS
        elif any(_is_same_plane(grid.crop_to_box(box), view.cine.grid, axis.radius_mm) for view in views):
            outcome = codes.VIEW_REACQUIRED
        elif (cine := _load_synchronised(study, candidate, box, axis)) is None:
            outcome = codes.VIEW_OTHER_PHASES
        else:
            outcome = codes.VIEW_USED
            views.insert(0, PreparedView(candidate.key, cine, file_grid=candidate.file_grid or grid))
            diagnostics[:0] = cine.warnings
        diagnostics.insert(0, outcome.create(view=candidate.description))
    if is_required and not views:
        raise InputError(
            f"No long-axis view can be used. {diagnostics[-1].format_message()} "
            "Give 2-, 3- or 4-chamber cines of this study."
        )
    breath_holds = BreathHolds.create_zero(study.stack.grid, len(views))
    return replace(study, views=(*study.views, *views), breath_holds=breath_holds).add_diagnostics(*diagnostics)


def _find_axial_box(grid: Grid, axis: _VentricleAxis) -> Box | None:
    """Return the box around the ventricle and its atrium in the slice of `grid` that contains the axis, if any."""
    index = grid.to_index(axis.centre)
    k = int(np.clip(np.round(index[2]), 0, grid.shape[0] - 1))
    is_inside = (index[:2] > 0).all() and (index[:2] < grid.shape[:0:-1]).all()
    is_tilted = abs(axis.direction @ grid.normal) > np.sin(np.radians(MAX_TILT_DEGREES))
    if not is_inside or is_tilted or abs(index[2] - k) * grid.spacing[2] > MAX_AXIS_DISTANCE_RADII * axis.radius_mm:
        return None
    along = (axis.half_length_mm + ATRIUM_LENGTH_RADII * axis.radius_mm) * axis.direction
    across = 2 * axis.radius_mm * normalise_vectors(np.cross(axis.direction, grid.normal))
    corners = np.array([axis.centre + a * along + b * across for a, b in product((-1, 1), repeat=2)])
    return slice(k, k + 1), *grid.compute_bounding_box(corners)[1:]


def _is_same_plane(first: Grid, second: Grid, radius_mm: float) -> bool:
    centre = first.to_lps((np.array(first.shape[::-1]) - 1) / 2)
    distance_mm = abs((centre - second.origin) @ second.normal)
    return bool(
        abs(first.normal @ second.normal) > SAME_PLANE_COSINE and distance_mm < SAME_PLANE_DISTANCE_RADII * radius_mm
    )


def _load_synchronised(study: LabelledStudy, view: View, box: Box, axis: _VentricleAxis) -> Cine | None:
    """Load the view with the stack's time span and no repeated frame, or return None if it spans other phases."""
    cine = view.images.load(box)
    distances_mm = np.linalg.norm(cine.grid.compute_voxel_centres() - axis.centre, axis=1)
    heart_mask = (distances_mm < axis.half_length_mm).reshape(cine.grid.shape)
    cine, _ = extract_first_beat(replace_nonfinite_voxels(cine, heart_mask, view.description), heart_mask)
    times_ms, stack_times_ms = cine.times_ms, study.stack.times_ms
    if study.whole_cycle:
        coverage = find_cycle_coverage(cine, heart_mask)
        phase_count = cine.frame_count - coverage.repeats_first_frame
        has_same_count = phase_count == study.distinct_frame_count
        has_same_duration = (
            times_ms is not None
            and stack_times_ms is not None
            and abs(times_ms[-1] / stack_times_ms[-1] - 1) < WHOLE_CYCLE_TOLERANCE
        )
        return cine.truncate(phase_count) if coverage.whole_cycle or has_same_count or has_same_duration else None
    if cine.frame_count == study.frame_count:
        return cine
    if times_ms is None or stack_times_ms is None or study.frame_count == 2:
        return None
    last = int(np.argmin(abs(times_ms - stack_times_ms[-1])))
    return cine.truncate(last + 1) if abs(times_ms[last] / stack_times_ms[-1] - 1) <= PARTIAL_CYCLE_TOLERANCE else None
