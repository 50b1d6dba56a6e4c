"""Intersection of a moving triangle mesh with the plane of the points x for which x · normal = plane distance."""

from dataclasses import dataclass

import numpy as np

from ..core.geometry import Array


@dataclass(frozen=True, eq=False)
class CrossedTriangles:
    """The n triangles that cross a plane, over all frames.

    An edge is a column of three indices: the frame, the vertex below the plane, and the vertex above it. So both
    triangles at an edge describe it identically, and the exit edge of one is the entry edge of the other.
    """

    vertex_indices: Array
    """[n, 3]."""
    entry_edges: Array
    """[3, n]: the edge that crosses the plane upwards, in the triangle's winding order."""
    exit_edges: Array
    """[3, n]: the edge that crosses it downwards."""

    @property
    def frame_indices(self) -> Array:
        """[n]: the frame on which each triangle crosses the plane."""
        return self.entry_edges[0]


def find_crossed_triangles(vertices: Array, triangles: Array, normal: Array, plane_distance: float) -> CrossedTriangles:
    """Find the triangles that have vertices on both sides of a plane. A vertex in the plane counts as below it.

    Args:
        vertices: Positions [frame, vertex, 3].
        triangles: Vertex indices [triangle, 3], with a consistent winding order.
        normal: The plane's unit normal.
        plane_distance: Its signed distance from the origin, in the unit of `vertices`.

    Returns:
        The crossed triangles, sorted by frame.
    """
    heights = vertices.reshape(-1, 3) @ normal.astype(vertices.dtype)
    is_above = (heights > float(plane_distance)).reshape(vertices.shape[:2])
    # Most triangles stay on one side on all frames, and discarding them first is much faster.
    a, b, c = triangles.T
    is_ever_above, is_ever_below = is_above.max(0), ~is_above.min(0)
    has_vertex_above = is_ever_above[a] | is_ever_above[b] | is_ever_above[c]
    candidates = triangles[has_vertex_above & (is_ever_below[a] | is_ever_below[b] | is_ever_below[c])]

    sides = np.take(is_above, candidates.T, 1)
    frame_indices, triangle_indices = np.nonzero((sides[:, 0] != sides[:, 1]) | (sides[:, 0] != sides[:, 2]))
    corners, sides = candidates[triangle_indices], sides[frame_indices, :, triangle_indices]
    next_corners, next_sides = corners[:, [1, 2, 0]], sides[:, [1, 2, 0]]
    is_rising, is_falling = ~sides & next_sides, sides & ~next_sides
    return CrossedTriangles(
        vertex_indices=corners,
        entry_edges=np.array([frame_indices, corners[is_rising], next_corners[is_rising]]),
        exit_edges=np.array([frame_indices, next_corners[is_falling], corners[is_falling]]),
    )


def intersect_edges(vertices: Array, edges: Array, normal: Array, plane_distance: float) -> tuple[Array, Array]:
    """Compute where edges cross a plane.

    Args:
        vertices: Positions [frame, vertex, 3].
        edges: [3, n], as in `CrossedTriangles`.
        normal: The plane's unit normal.
        plane_distance: Its signed distance from the origin, in the unit of `vertices`.

    Returns:
        The points [n, 3], and their positions [n] along the edges, from 0 at the lower vertex to 1 at the upper.
    """
    endpoints = vertices[edges[0], edges[1:]].astype(float, copy=False)
    lower_heights, upper_heights = endpoints @ normal - plane_distance
    # The sides of float32 vertices are determined in float32, so both ends may lie on one side in float64.
    fractions = (lower_heights / np.minimum(lower_heights - upper_heights, -1e-12)).clip(0, 1)
    return endpoints[0] + fractions[:, None] * (endpoints[1] - endpoints[0]), fractions
