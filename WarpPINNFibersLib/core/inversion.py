"""Newton's method for the inverse of a displacement field."""

from collections.abc import Callable

import numpy as np

from .geometry import Array

DAMPING = 1e-3
"""Keeps a step finite where an emptied cavity makes F nearly singular."""
BACKTRACKING_FACTOR = 3


def invert_displacement(
    compute_displacement: Callable[[Array], Array],
    compute_gradient: Callable[[Array], Array],
    targets: Array,
    initial_points: Array,
    tolerance: float,
    max_iterations: int,
) -> tuple[Array, Array]:
    """Solve X + u(X) = x for X by a damped Newton method with backtracking.

    Args:
        compute_displacement: Maps X [n, 3] to u [n, 3].
        compute_gradient: Maps X [n, 3] to ∂u/∂X [n, 3, 3].
        targets: The finite points x [n, 3].
        initial_points: The initial guess [n, 3].
        tolerance: The residual at which a point has converged, in the unit of the points.
        max_iterations: The limit on Newton steps.

    Returns:
        X [n, 3] with the smallest residual found, and a mask [n] of the points that converged.
    """
    X, identity = initial_points.copy(), np.eye(3, dtype=initial_points.dtype)
    residuals, step_sizes = X + compute_displacement(X) - targets, np.ones((len(X), 1), X.dtype)
    norms = np.linalg.norm(residuals, axis=1)
    for _ in range(max_iterations):
        active = np.flatnonzero(norms > tolerance)
        if not len(active):
            break
        F = compute_gradient(X[active]) + identity
        F_transposed = F.swapaxes(1, 2)
        steps = np.linalg.solve(F_transposed @ F + DAMPING * identity, F_transposed @ residuals[active, :, None])
        candidates = X[active] - step_sizes[active] * steps[..., 0]
        new_residuals = candidates + compute_displacement(candidates) - targets[active]
        new_norms = np.linalg.norm(new_residuals, axis=1)
        is_better = new_norms < norms[active]
        improved = active[is_better]
        X[improved], residuals[improved], norms[improved] = (
            candidates[is_better],
            new_residuals[is_better],
            new_norms[is_better],
        )
        step_sizes[active] = np.where(is_better[:, None], 1, step_sizes[active] / BACKTRACKING_FACTOR)
    return X, norms <= tolerance
