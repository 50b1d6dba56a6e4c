"""Signed distances to the right ventricle's endocardium and epicardium."""

import numpy as np

from ...core.geometry import Array, Grid, normalise_vectors
from ..distance_maps import MARGIN_MM, compute_tangent_plane_distance, find_nearest_samples
from ..splines import interpolate_rows
from .free_wall import FreeWall

SPACING_MM = 2.5
SAMPLES_PER_POINT = 2
"""Upsampling factor along an outline, which brings the samples within one voxel of each other."""


def compute_signed_distances(wall: FreeWall, grid: Grid) -> tuple[Array, Array]:
    """Compute the signed distances to the endocardium and the epicardium, which coincide along the septum.

    Args:
        wall: Free wall model.
        grid: Output grid.

    Returns:
        Two maps [k, j, i] in mm, negative inside.
    """
    spacing = grid.spacing[0]
    rings = np.vstack([wall.cap, wall.rings])
    thickness = np.vstack([wall.ring_thickness[[0] * len(wall.cap)], wall.ring_thickness])
    # Extrude the surface beyond the base. Each row holds a ring and the thickness along it.
    rings = np.vstack([rings, rings[-1:] + (MARGIN_MM * wall.scale + 2 * spacing) * wall.normal])
    rows = np.dstack([rings, np.vstack([thickness, thickness[-1]])])

    arc_lengths = np.append(0, np.linalg.norm(np.diff(rings, axis=0), axis=-1).max(1).cumsum())
    dense_rows = _interpolate_arrays(
        rows, arc_lengths, np.linspace(0, arc_lengths[-1], int(arc_lengths[-1] / spacing) + 2)
    )
    periodic_columns = np.swapaxes(np.hstack([dense_rows, dense_rows[:, :1]]), 0, 1)
    column_indices = np.arange(len(periodic_columns))
    dense_rows = np.swapaxes(
        _interpolate_arrays(periodic_columns, column_indices, np.arange(0, column_indices[-1], 1 / SAMPLES_PER_POINT)),
        0,
        1,
    )
    points = dense_rows[..., :3]
    normals = normalise_vectors(np.cross(np.gradient(points, axis=0), np.roll(points, -1, 1) - np.roll(points, 1, 1)))
    points, normals = points.reshape(-1, 3), normals.reshape(-1, 3)

    # Each sample represents a disc with a radius of one voxel. An unbounded tangent plane would give wrong distances
    # beyond the sharp insertions.
    nearest_indices = find_nearest_samples(points, grid)
    normal_squared = compute_tangent_plane_distance(points, normals, nearest_indices, grid) ** 2
    voxels = np.ogrid[grid.full_box][::-1]
    indices = grid.to_index(points).T.astype(np.float32)
    distance_squared = sum(
        (index[nearest_indices] - voxel.astype(np.float32)) ** 2 for index, voxel in zip(indices, voxels, strict=True)
    )
    tangential_distance = np.sqrt(np.maximum(distance_squared * np.float32(spacing**2) - normal_squared, 0))
    distance = np.sqrt(normal_squared + np.maximum(tangential_distance - np.float32(spacing), 0) ** 2)
    endocardium = np.where(_rasterise_rings(rings, wall.normal, grid), -distance, distance)
    return endocardium, endocardium - dense_rows[..., 3].ravel().astype(np.float32)[nearest_indices]


def _interpolate_arrays(rows: Array, knots: Array, positions: Array) -> Array:
    return interpolate_rows(rows.reshape(len(rows), -1), knots, positions).reshape(len(positions), *rows.shape[1:])


def _rasterise_rings(rings: Array, normal: Array, grid: Grid) -> Array:
    """Compute the mask [k, j, i] of voxels inside the outlines `rings` [n, points, 3], by the even-odd rule."""
    slice_count, row_count, column_count = grid.shape
    ring_heights = rings[:, 0] @ normal
    heights = (grid.origin + np.outer(np.arange(slice_count), grid.axes[:, 2])) @ normal
    start = grid.to_index(_interpolate_arrays(rings, ring_heights, heights))
    step = np.roll(start, -1, 1) - start
    is_below = start[..., 1, None] < np.arange(row_count)
    k, edge, j = np.nonzero((is_below != np.roll(is_below, -1, 1)) & (heights >= ring_heights[0])[:, None, None])
    i = start[k, edge, 0] + (j - start[k, edge, 1]) * step[k, edge, 0] / step[k, edge, 1]
    crossings = np.zeros((slice_count, row_count, column_count + 1), np.uint8)
    np.add.at(crossings, (k, j, np.clip(np.ceil(i), 0, column_count).astype(int)), 1)
    return crossings.cumsum(2, np.uint8)[..., :-1] % 2 == 1
