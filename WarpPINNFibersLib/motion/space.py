"""Heart space, the coordinate system of the network."""

from dataclasses import dataclass

import numpy as np

from ..core.geometry import Array, Grid


@dataclass(frozen=True, eq=False)
class HeartSpace:
    """Millimetres of a human-sized heart from its centre: x to the septum, z across the slices to the base.

    It is defined by the anatomy, so a fit is invariant to how the files orient, mirror or scale the heart.
    """

    centre: Array
    """[3] in LPS mm."""
    axes: Array
    """[3, 3] whose columns are x, y and z as unit vectors in LPS."""
    scale: float
    """LPS millimetres per unit of heart space."""

    def from_lps(self, points_lps: Array) -> Array:
        """Convert `points_lps` [..., 3] in mm to heart space."""
        return (points_lps - self.centre) @ self.axes / self.scale

    def to_lps(self, points: Array) -> Array:
        """Convert `points` [..., 3] in heart space to LPS mm."""
        return self.scale * points @ self.axes.T + self.centre

    def compute_index_transform(self, grid: Grid) -> tuple[Array, Array]:
        """Compute the affine map from heart space to voxel indices.

        Args:
            grid: The voxel lattice.

        Returns:
            The matrix [3, 3] and offset [3] for which `points @ matrix + offset` is the continuous (i, j, k).
        """
        offset = grid.to_index(self.centre)
        return grid.to_index(self.to_lps(np.eye(3))) - offset, offset
