"""Closed triangle meshes from rings of vertices."""

import numpy as np

from ..core.geometry import Array, Surface


def triangulate_rings(rings: Array, handedness: int) -> Array:
    """Triangulate the strips between successive rings, omitting degenerate triangles.

    Args:
        rings: Vertex indices [n, m].
        handedness: −1 for a mirrored heart, otherwise 1.

    Returns:
        Triangles [t, 3]. They face outwards if the rings are ordered from apex to base and run anticlockwise seen from
        the patient's apex.
    """
    lower, upper = rings[:-1], rings[1:]
    lower_next, upper_next = np.roll(lower, -1, 1), np.roll(upper, -1, 1)
    triangles = np.stack([lower, upper, upper_next, lower, upper_next, lower_next], -1).reshape(-1, 3)
    return triangles[(triangles != np.roll(triangles, 1, 1)).all(1), ::handedness]


def build_capped_tube(rings: Array, handedness: int) -> Surface:
    """Build a closed surface through rings of points, with a triangle fan at each end.

    Args:
        rings: Points [n, m, 3], ordered as for `triangulate_rings`.
        handedness: −1 for a mirrored heart, otherwise 1.

    Returns:
        The surface.
    """
    index = np.arange(rings[..., 0].size).reshape(rings.shape[:2])
    vertex_indices = np.vstack([np.full_like(index[0], index.size), index, np.full_like(index[0], index.size + 1)])
    return Surface(
        np.vstack([rings.reshape(-1, 3), rings[[0, -1]].mean(1)]), triangulate_rings(vertex_indices, handedness)
    )
