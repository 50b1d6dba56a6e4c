"""The distribution of a mask's volume along the stack, which shows where the segmenter's chambers end."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..core.geometry import Array, Grid
from .slices import SlicePlane


@dataclass(frozen=True, eq=False)
class AreaProfile:
    """A mask's cumulative volume. Heights are in mm, and increase towards the base."""

    edges: Array
    """[k + 1]: the heights between the slices, and at both ends of the stack."""
    cumulative_fractions: Array
    """[k + 1]: the fraction of the volume below each edge."""

    @classmethod
    def from_mask(cls, mask: Array, grid: Grid, plane: SlicePlane) -> Self:
        """Compute the profile of a non-empty `mask` [k, j, i] on `grid`, along the normal of `plane`."""
        edges, areas = plane.compute_heights(grid, np.arange(len(mask) + 1) - 0.5), mask.sum((1, 2))
        ascending = slice(None, None, 1 if edges[1] > edges[0] else -1)
        return cls(edges[ascending], np.append(0, areas[ascending].cumsum()) / areas.sum())

    def describe_volume_beyond(self, height: float, end: str, max_fraction: float) -> str | None:
        """Describe the volume that lies beyond a height.

        Args:
            height: The limit in mm.
            end: The side of the limit, "base" or "apex".
            max_fraction: The fraction of the volume that is tolerated there.

        Returns:
            A clause for a message, or None if no more than `max_fraction` lies beyond.
        """
        fraction_below = float(np.interp(height, self.edges, self.cumulative_fractions))
        fraction = fraction_below if end == "apex" else 1 - fraction_below
        return f"the segmenter finds {fraction:.0%} of the cavity nearer the {end}" if fraction > max_fraction else None

    @property
    def bottom(self) -> float:
        """The height at which the mask starts."""
        return float(self.edges[self.cumulative_fractions == 0][-1])

    @property
    def top(self) -> float:
        """The height at which the mask ends."""
        return float(self.edges[self.cumulative_fractions == 1][0])
