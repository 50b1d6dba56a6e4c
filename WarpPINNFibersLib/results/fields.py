"""Displacement fields: the coarsest grid that approximates the motion in the wall, and the motion sampled on it."""

import itertools
from dataclasses import dataclass

import numpy as np

from ..core.geometry import Array, Grid
from ..core.progress import ProgressCallback, ignore_progress, scale_progress
from ..measure.kinematics import compute_determinant
from ..motion.motion import Motion
from .probes import Probes
from .records import Geometry
from .vector_image import VectorImage

TOLERANCE_MM = 0.1

_MAX_SPACING_MM = 6.0
"""Applies even to a smooth motion, so that the tissue around the wall, which has no probes, is resolved too."""
_TARGET_ERROR_FRACTION = 0.8
"""The target error as a fraction of the tolerance. It is below 1 because the probes are only a sample of the wall."""
_PROBE_COUNT = 600
_MIN_DET_F = 0.1
"""Other programs use different finite differences, so a field's det F needs a margin above 0."""
_FOLDING_LIMIT_FACTOR = 4
_VECTORS_PER_QUERY = 1_000_000
_CELL_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))
_BIAS_CORRECTION = 1 / 12
"""The weight of the second difference that is subtracted from the nodes. Between exact nodes, the error of linear
interpolation is 0 to h²u''/8, has a constant sign, and averages h²u''/12. Subtracting that more than halves the mean
error. It is not applied across slices, where breath-hold offsets make the gradient discontinuous.
"""


@dataclass(frozen=True, eq=False)
class FieldPlan:
    """The fields' grid, with the linear interpolation errors at the wall probes on the worst frame."""

    grid: Grid
    mean_error_mm: float
    max_error_mm: float


def compute_max_node_count(frame_count: int) -> int:
    """Compute the default limit on a field's node count. Halving the error would triple the size.

    Args:
        frame_count: The number of fields.

    Returns:
        The node count at which all fields together occupy about 40 MB.
    """
    return int(np.clip(3_300_000 // frame_count, 80_000, 250_000))


def compute_displacement_fields(
    motion: Motion,
    geometry: Geometry,
    probes: Probes,
    end_systole_frame: int,
    progress: ProgressCallback = ignore_progress,
) -> tuple[FieldPlan, Array]:
    """Sample a motion on a grid that covers every chamber.

    Next to a cavity that empties, a coarse field can fold where the motion does not. The node limit is then raised.

    Args:
        motion: The motion to sample.
        geometry: The stack's grid, the breath-hold offsets and the heart's scale.
        probes: The bounding box, and the points at which errors are measured.
        end_systole_frame: The frame that is checked for folding.
        progress: The progress callback.

    Returns:
        The grid with its errors, and the displacements [frame, k, j, i, 3] in LPS millimetres.
    """
    for limit_factor, pass_progress in ((1, progress), (_FOLDING_LIMIT_FACTOR, scale_progress(progress, 1, 1))):
        plan = _plan_fields(motion, geometry, probes, int(limit_factor * compute_max_node_count(probes.frame_count)))
        fields = _sample_fields(plan.grid, motion, probes.frame_count, pass_progress)
        field_det_f = VectorImage(plan.grid, fields[end_systole_frame]).compute_volume_ratio(probes.wall_lps)
        is_near_folding = field_det_f <= _MIN_DET_F
        if not is_near_folding.any():
            break
        corrected_lps = geometry.breath_holds.to_corrected(probes.wall_lps[is_near_folding])
        motion_det_f = compute_determinant(motion.deformation_gradient(corrected_lps)[end_systole_frame])
        # Where the motion itself folds or nearly folds, a finer field would too.
        if motion_det_f.min() <= 0 or (field_det_f[is_near_folding] > motion_det_f / 2).all():
            break
    return plan, fields


def _plan_fields(motion: Motion, geometry: Geometry, probes: Probes, max_node_count: int) -> FieldPlan:
    """Select the coarsest grid within the tolerance, or else the finest with at most `max_node_count` nodes."""
    stack_grid, tolerance_mm = geometry.grid, _TARGET_ERROR_FRACTION * TOLERANCE_MM * geometry.scale
    box_mm, probes_lps = probes.field_box_mm, probes.wall_lps[:_PROBE_COUNT]

    # The error along each axis grows as h². The initial spacings divide it equally among the three axes.
    max_spacing_mm = _MAX_SPACING_MM * geometry.scale
    trial_grid = _build_grid(stack_grid, box_mm, np.full(3, max_spacing_mm / 2))
    axis_errors = np.array(
        [
            _compute_interpolation_errors(trial_grid, motion, probes_lps[::4], axis).mean(1).max()
            for axis in np.eye(3, dtype=int)
        ]
    )
    spacing = trial_grid.spacing * np.sqrt(tolerance_mm / 4 / np.maximum(axis_errors, 1e-12))
    spacing = np.minimum(spacing, min(max_spacing_mm, 2 * spacing.min()))
    while True:
        grid, is_at_limit = _build_limited_grid(stack_grid, box_mm, spacing, max_node_count)
        errors = _compute_interpolation_errors(grid, motion, probes_lps, np.ones(3, int))
        if is_at_limit or errors.max() <= tolerance_mm:
            return FieldPlan(grid, float(errors.mean(1).max()), float(errors.max()))
        spacing = spacing * min(np.sqrt(tolerance_mm / errors.max()), 0.93)


def _sample_fields(grid: Grid, motion: Motion, frame_count: int, progress: ProgressCallback) -> Array:
    """Return the bias-corrected displacements [frame, k, j, i, 3] in float32."""
    points = grid.compute_voxel_centres()
    vectors = np.empty((frame_count, len(points), 3), np.float32)
    batch_size = _VECTORS_PER_QUERY // max(frame_count, 30)
    for start in range(0, len(points), batch_size):
        progress("Writing the result", start / len(points))
        vectors[:, start : start + batch_size] = motion.displacement_as_acquired(points[start : start + batch_size])
    fields = vectors.reshape(frame_count, *grid.shape, 3)
    for field in fields:
        for rows in (field.swapaxes(0, 1), field.swapaxes(0, 2)):
            rows[1:-1] -= _BIAS_CORRECTION * np.diff(rows, 2, axis=0)
    return fields


def _build_grid(stack_grid: Grid, box_mm: Array, spacing: Array) -> Grid:
    """Build a grid of at most `spacing` with a plane on every slice, where the breath-hold offsets have knots."""
    slice_spacing = stack_grid.spacing[2]
    spacing = np.array([*spacing[:2], slice_spacing / np.ceil(slice_spacing / spacing[2] - 1e-6)])
    first_index, last_index = np.floor(box_mm[0] / spacing), np.ceil(box_mm[1] / spacing)
    column_count, row_count, plane_count = (last_index - first_index + 1).astype(int).tolist()
    return Grid(
        (plane_count, row_count, column_count),
        stack_grid.to_lps(first_index * spacing / stack_grid.spacing),
        spacing,
        stack_grid.direction,
    )


def _build_limited_grid(stack_grid: Grid, box_mm: Array, spacing: Array, max_node_count: int) -> tuple[Grid, bool]:
    """Coarsen the grid until it has at most `max_node_count` nodes. Also return whether that was necessary."""
    for step in itertools.count():
        grid = _build_grid(stack_grid, box_mm, spacing * 1.02**step)
        if np.prod(grid.shape, dtype=float) <= max_node_count:
            break
    return grid, step > 0


def _compute_interpolation_errors(grid: Grid, motion: Motion, probes_lps: Array, axes: Array) -> Array:
    """Return the bias-corrected field's error [frame, probe] in mm, when interpolated along the `axes` that are 1."""
    index = grid.to_index(probes_lps)
    cell_fraction = (index % 1) * axes
    corners = np.unique(_CELL_CORNERS * axes, axis=0)[:, None]
    steps = np.eye(3)[:2][axes[:2] == 1, None]
    # The error is a weighted sum of the motion at the cell's corners, one node to either side, and the probe.
    stencil = np.concatenate([index - cell_fraction + corners, index + steps, index - steps, index[None]])
    weights = np.full(stencil.shape[:2], -_BIAS_CORRECTION)
    weights[: len(corners)] = np.where(corners, cell_fraction, 1 - cell_fraction).prod(-1)
    weights[-1] = 2 * len(steps) * _BIAS_CORRECTION - 1
    displacements = motion.displacement_as_acquired(grid.to_lps(stencil).reshape(-1, 3)).reshape(-1, *stencil.shape)
    return np.linalg.norm((weights[..., None] * displacements).sum(1), axis=-1)
