"""Intersection of a moving wall mesh with an image plane."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..core.geometry import Array
from ..measure.plane_intersection import find_crossed_triangles, intersect_edges
from ..measure.shapes import Contours, MovingWall


@dataclass(frozen=True, eq=False)
class Plane:
    """An image plane as acquired, with its breath-hold offset."""

    origin: Array
    normal: Array
    offset_lps: Array


@dataclass(frozen=True, eq=False)
class WallCuts:
    """The concatenated polylines of several frames. Each array has one entry per point."""

    points: Array
    """LPS, as acquired. A closed polyline ends on its first point."""
    is_start: Array
    """Whether the point is the first of its polyline."""
    frame: Array
    """The index into the `frames` argument of `cut_wall`."""
    segment: Array
    is_epicardial: Array

    def to_contours(self) -> Contours:
        """Group the polylines of a single frame by surface.

        Returns:
            The endocardial and epicardial polylines, each [n, 3].
        """
        start_indices = np.flatnonzero(self.is_start)
        lines = list(zip(np.split(self.points, start_indices)[1:], self.is_epicardial[start_indices], strict=True))
        return Contours(
            [line for line, is_epicardial in lines if not is_epicardial],
            [line for line, is_epicardial in lines if is_epicardial],
        )


def cut_wall(wall: MovingWall, frames: Sequence[int], plane: Plane, *, epicardium: bool = True) -> WallCuts:
    """Intersect a wall with a plane on several frames at once.

    Args:
        wall: The wall mesh, corrected for breath-holds.
        frames: The frames to intersect.
        plane: The image plane.
        epicardium: Whether to include the epicardium as well as the endocardium.

    Returns:
        The polylines in LPS millimetres, as acquired.
    """
    vertices, is_epicardial = wall.points[list(frames)], wall.depth >= 0.5
    plane_distance = float((plane.origin - plane.offset_lps) @ plane.normal)
    a, b, c = is_epicardial[wall.triangles.T]
    # The rim's triangles have vertices on both surfaces, and belong to neither.
    triangles = wall.triangles[(a == b) & (a == c) & (epicardium | ~a)]
    crossed_triangles = find_crossed_triangles(vertices, triangles, plane.normal, plane_distance)
    key_shape = (len(vertices), len(is_epicardial), len(is_epicardial))
    edge_keys, is_start = _join_edges(
        np.ravel_multi_index(tuple(crossed_triangles.entry_edges), key_shape),
        np.ravel_multi_index(tuple(crossed_triangles.exit_edges), key_shape),
    )
    edges = np.array(np.unravel_index(edge_keys, key_shape))
    points, edge_fractions = intersect_edges(vertices, edges, plane.normal, plane_distance)
    frame_indices, lower_vertices, upper_vertices = edges
    return WallCuts(
        points + plane.offset_lps,
        is_start,
        frame_indices,
        wall.segment[np.where(edge_fractions < 0.5, lower_vertices, upper_vertices)],
        is_epicardial[lower_vertices],
    )


def _join_edges(entry_edges: Array, exit_edges: Array) -> tuple[Array, Array]:
    """Join the links from `entry_edges` to `exit_edges` into polylines: first the open ones, and then the loops.

    Returns the edges' keys in polyline order, and a mask of the polylines' starts.
    """
    successors = dict(zip(entry_edges.tolist(), exit_edges.tolist(), strict=True))
    edges: list[int] = []
    start_indices = []
    for edge in [*sorted(successors.keys() - successors.values()), *successors]:
        if edge in successors:
            start_indices.append(len(edges))
            while edge is not None:
                edges.append(edge)
                edge = successors.pop(edge, None)
    is_start = np.zeros(len(edges), bool)
    is_start[start_indices] = True
    return np.array(edges, np.int64), is_start
