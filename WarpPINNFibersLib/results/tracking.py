"""Forward and inverse mapping of points through displacement fields."""

from functools import partial

import numpy as np

from ..core.geometry import Array, Grid
from ..core.inversion import invert_displacement
from .vector_image import VectorImage

_TOLERANCE_VOXELS = 1e-5
_MAX_NEWTON_STEPS = 40


def map_from_reference(field: VectorImage, reference_lps: Array) -> Array:
    """Map reference points X to x = X + u(X).

    Args:
        field: The displacement u in LPS millimetres.
        reference_lps: Points [n, 3] on the reference frame.

    Returns:
        Points [n, 3] on the field's frame; NaN outside the field.
    """
    deformed_lps = np.full(reference_lps.shape, np.nan)
    is_inside = _is_between_nodes(field.grid, reference_lps)
    deformed_lps[is_inside] = _displace_points(field, reference_lps[is_inside])
    return deformed_lps


def map_to_reference(field: VectorImage, deformed_lps: Array) -> Array:
    """Solve X + u(X) = x for X, by Newton's method.

    Args:
        field: The displacement u in LPS millimetres.
        deformed_lps: Points x [n, 3] on the field's frame.

    Returns:
        Points X [n, 3] on the reference frame; NaN where there is no solution inside the field.
    """
    voxel_size_mm = field.grid.spacing.min()
    difference_step_mm = 1e-3 * voxel_size_mm
    compute_displacement = partial(field.grid.interpolate_values, field.vectors)

    def compute_gradient(points_lps: Array) -> Array:
        shifted = [compute_displacement(points_lps + difference_step_mm * axis) for axis in np.eye(3)]
        return (np.stack(shifted, -1) - compute_displacement(points_lps)[..., None]) / difference_step_mm

    is_finite = np.isfinite(deformed_lps).all(1)
    targets, tolerance_mm = deformed_lps[is_finite].astype(float), _TOLERANCE_VOXELS * voxel_size_mm
    solutions, has_converged = invert_displacement(
        compute_displacement, compute_gradient, targets, targets, tolerance_mm, _MAX_NEWTON_STEPS
    )
    reference_lps = np.full(deformed_lps.shape, np.nan)
    reference_lps[is_finite] = np.where(has_converged[:, None], solutions, np.nan)
    reference_lps[~_is_between_nodes(field.grid, reference_lps)] = np.nan
    return reference_lps


def _displace_points(field: VectorImage, points_lps: Array) -> Array:
    return points_lps + field.grid.interpolate_values(field.vectors, points_lps)


def _is_between_nodes(grid: Grid, points_lps: Array) -> Array:
    """Return a mask of the points that can be interpolated. `Grid.contains_points` extends half a voxel further."""
    index = grid.to_index(points_lps)
    return ((index > -1e-3) & (index < np.array(grid.shape[::-1]) - 1 + 1e-3)).all(1)
