"""Interpolation of values that are known only on the slices."""

import numpy as np

from ..core.geometry import Array


def evaluate_smoothing_spline(knots: Array, values: Array, positions: Array, width: float) -> Array:
    """Evaluate the natural cubic spline f that minimises Σ |f(knot) − value|² + width³ ∫ f″².

    Args:
        knots: Positions [n] of the data.
        values: Data [n, c].
        positions: Evaluation positions [m].
        width: Smoothing length, in the units of `knots`.

    Returns:
        Values [m, c].
    """
    knot_count = len(knots)
    if knot_count == 1:
        return np.repeat(values, len(positions), 0)

    def evaluate_basis(x: Array) -> Array:
        return np.column_stack(
            [abs(x[:, None] - knots) ** 3 / (12 * width**3), np.ones_like(x), (x - knots[0]) / width]
        )

    system = np.zeros((knot_count + 2, knot_count + 2))
    system[:knot_count] = evaluate_basis(knots) + np.eye(knot_count, knot_count + 2)
    system[knot_count:, :knot_count] = system[:knot_count, knot_count:].T
    return evaluate_basis(positions) @ np.linalg.solve(system, np.pad(values, ((0, 2), (0, 0))))


def interpolate_rows(rows: Array, knots: Array, positions: Array) -> Array:
    """Interpolate linearly between rows, with constant extrapolation.

    Args:
        rows: Data [n, c].
        knots: Increasing positions [n] of the rows.
        positions: Evaluation positions [m].

    Returns:
        Values [m, c].
    """
    fractional_index = np.interp(positions, knots, np.arange(len(knots)))
    lower_index = np.minimum(fractional_index.astype(int), len(knots) - 2)
    weight = (fractional_index - lower_index)[:, None]
    return rows[lower_index] * (1 - weight) + rows[lower_index + 1] * weight
