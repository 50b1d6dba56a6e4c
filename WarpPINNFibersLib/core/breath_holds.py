"""The offsets between a study's breath-holds."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .geometry import Array, Grid


@dataclass(frozen=True, eq=False)
class BreathHolds:
    """How far each breath-hold moved the heart: acquired position = corrected position + offset.

    The anatomy, the network and strain are in the corrected space; exported fields and contours in the acquired one.
    """

    grid: Grid
    slice_offsets_lps: Array
    """[k, 3] in mm, each within its slice's plane."""
    view_offsets_lps: Array
    """[long-axis view, 3] in mm."""

    @classmethod
    def create_zero(cls, grid: Grid, view_count: int = 0) -> Self:
        """Create zero offsets for the slices of `grid` and for `view_count` long-axis views."""
        return cls(grid, np.zeros((grid.shape[0], 3)), np.zeros((view_count, 3)))

    def interpolate_offsets(self, points_lps: Array) -> Array:
        """Return the stack's offsets [..., 3] at points [..., 3]: linear between slices, constant beyond them."""
        k = self.grid.to_index(points_lps)[..., 2]
        slices = np.arange(len(self.slice_offsets_lps))
        return np.stack([np.interp(k, slices, offsets) for offsets in self.slice_offsets_lps.T], -1)

    def to_acquired(self, corrected_lps: Array) -> Array:
        """Map points [..., 3] from the corrected space to the acquired one."""
        return corrected_lps + self.interpolate_offsets(corrected_lps)

    def to_corrected(self, acquired_lps: Array) -> Array:
        """Map points [..., 3] from the acquired space to the corrected one."""
        # An offset keeps a point in its slice, so the same offset applies in both spaces.
        return acquired_lps - self.interpolate_offsets(acquired_lps)
