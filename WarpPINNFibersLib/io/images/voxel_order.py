"""Maps every permutation and reversal of a grid's axes to one canonical voxel order."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.geometry import Array, Box, Grid

# The canonical axes point along these LPS vectors. They are oblique, so that no common orientation (45°) is a tie.
_K_REFERENCE_DIRECTION = np.array([0.2113, 0.3571, 0.9099])
_I_REFERENCE_DIRECTION = np.array([0.9431, 0.2897, 0.1633])
_MIN_SLICE_ANISOTROPY = 1.2
"""The ratio of slice spacing to pixel size exceeds this, and the aspect ratio of non-square pixels does not."""


@dataclass(frozen=True, eq=False)
class VoxelLayout:
    """The mapping from a stored array to the canonical array, which is right-handed with k through-plane."""

    grid: Grid
    """The canonical grid."""
    axis_order: tuple[int, ...]
    """The stored array axis of each canonical array axis."""
    reversed_axes: tuple[int, ...]
    """The canonical array axes that are reversed relative to the stored ones."""

    @classmethod
    def from_grid(cls, stored_grid: Grid, normal: Array | None = None) -> Self:
        """Determine the layout of a stored grid.

        Args:
            stored_grid: The grid in the voxel order of the file.
            normal: The slice normal [3] in LPS; the closest axis becomes k. By default the grid determines it.

        Returns:
            The layout.
        """
        if normal is None:
            k = _find_through_plane_axis(stored_grid)
        else:
            k = int(np.argmax(abs(normal @ stored_grid.direction)))
        i_alignments = _I_REFERENCE_DIRECTION @ stored_grid.direction
        j, i = sorted({0, 1, 2} - {k}, key=lambda axis: abs(i_alignments[axis]))
        direction = stored_grid.direction[:, [i, j, k]]
        signs = np.where([i_alignments[i] < 0, False, _K_REFERENCE_DIRECTION @ direction[:, 2] < 0], -1, 1)
        signs[1] = np.sign(np.linalg.det(direction * signs))
        axis_order = (2 - k, 2 - j, 2 - i)
        shape = (stored_grid.shape[2 - k], stored_grid.shape[2 - j], stored_grid.shape[2 - i])
        permuted_grid = Grid(shape, stored_grid.origin, stored_grid.spacing[[i, j, k]], direction)
        step_i, step_j, step_k = (slice(None, None, int(sign)) for sign in signs)
        grid = _round_grid(permuted_grid.crop_to_box((step_k, step_j, step_i)))
        return cls(grid, axis_order, tuple(np.flatnonzero(signs[::-1] < 0).tolist()))

    def to_canonical(self, stored_values: Array) -> Array:
        """Reorder an array without copying it.

        Args:
            stored_values: [..., k, j, i] in the stored voxel order.

        Returns:
            A view in canonical voxel order.
        """
        permuted_values = np.moveaxis(stored_values, [axis - 3 for axis in self.axis_order], [-3, -2, -1])
        return np.flip(permuted_values, tuple(axis - 3 for axis in self.reversed_axes))

    def wrap_reader(self, read_stored_box: Callable[[Box], Array]) -> Callable[[Box], Array]:
        """Adapt a voxel reader to the canonical voxel order.

        Args:
            read_stored_box: Reads a box of the stored array.

        Returns:
            A function that reads a box of the canonical array.
        """
        return lambda box: self.to_canonical(read_stored_box(self._to_stored_box(box)))

    def _to_stored_box(self, box: Box) -> Box:
        spans = {}
        for axis, (span, size) in enumerate(zip(box, self.grid.shape, strict=True)):
            start, stop, _ = span.indices(size)
            is_reversed = axis in self.reversed_axes
            spans[self.axis_order[axis]] = slice(size - stop, size - start) if is_reversed else slice(start, stop)
        return spans[0], spans[1], spans[2]


def has_distinct_slice_axis(grid: Grid) -> bool:
    """Check whether the geometry alone identifies the through-plane axis.

    Args:
        grid: A grid in any voxel order.

    Returns:
        True if one axis has a single voxel, or a distinctly larger spacing than the others.
    """
    return min(grid.shape) == 1 or bool(grid.spacing.max() > _MIN_SLICE_ANISOTROPY * np.median(grid.spacing))


def _round_grid(grid: Grid) -> Grid:
    """Make a grid bit-identical after a round trip through a file or a scene, since a fit amplifies any difference."""
    axes = grid.axes.round(8) + 0.0
    spacing = np.linalg.norm(axes, axis=0)
    return Grid(grid.shape, grid.origin.round(6) + 0.0, spacing, axes / spacing)


def _find_through_plane_axis(grid: Grid) -> int:
    """Return the axis (0 is i) with one voxel, else the one with the largest spacing, else the shortest."""
    if min(grid.shape) > 1 and has_distinct_slice_axis(grid):
        return int(np.argmax(grid.spacing))
    return min((2, 1, 0), key=lambda axis: grid.shape[2 - axis])
