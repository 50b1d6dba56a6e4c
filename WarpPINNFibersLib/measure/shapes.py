"""The meshes and polylines for display. Positions are LPS millimetres in the space corrected for breath-holds."""

from dataclasses import dataclass

import numpy as np

from ..core.geometry import Array


@dataclass(frozen=True, eq=False)
class MovingWall:
    """The wall's closed surface on every frame."""

    points: Array
    """[frame, vertex, 3]."""
    triangles: Array
    """Vertex indices [triangle, 3]."""
    strain: Array
    """Percent, as [frame, vertex, COMPONENTS]; NaN where unknown."""
    segment: Array
    """[vertex]: AHA segment 1 to 17, or 0 for none."""
    depth: Array
    """[vertex]: 0 on the endocardium, 1 on the epicardium."""


@dataclass(frozen=True, eq=False)
class FiberLines:
    """Streamlines of the fiber field on every frame, with the points of all lines concatenated."""

    points: Array
    """[frame, point, 3]."""
    line: Array
    """[point]: the index of its line, in ascending order from 0."""
    helix_degrees: Array
    """[point]."""
    stretch: Array
    """The fiber stretch λf relative to end-diastole, as [frame, point]; NaN where unknown."""

    @property
    def lines(self) -> list[Array]:
        """The point indices of each line, in order along it."""
        return np.split(np.arange(len(self.line)), np.flatnonzero(np.diff(self.line)) + 1) if len(self.line) else []


@dataclass(frozen=True, eq=False)
class Contours:
    """Polylines [n, 3] in LPS where an image plane intersects the wall. A closed one ends on its first point."""

    endocardium: list[Array]
    epicardium: list[Array]
