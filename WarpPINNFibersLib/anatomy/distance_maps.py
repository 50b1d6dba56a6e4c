"""The grid around a chamber, and primitives for signed distance maps on it."""

import numpy as np
from scipy import ndimage

from ..core.geometry import Array, Grid
from .slices import SlicePlane

MARGIN_MM = 30.0
"""Margin around the wall. It covers the region that the motion fit samples."""


def build_surrounding_grid(points_lps: Array, stack_grid: Grid, spacing_mm: float, scale: float) -> Grid:
    """Build an isotropic grid centred on a wall. Centring makes it invariant to the stack's axis order and flips.

    Args:
        points_lps: Wall points [n, 3] in mm.
        stack_grid: Grid of the short-axis stack, which gives the orientation.
        spacing_mm: Voxel size for a human heart.
        scale: Heart size relative to a human heart. It multiplies `spacing_mm` and `MARGIN_MM`.

    Returns:
        The grid.
    """
    normal = SlicePlane.from_grid(stack_grid).normal
    direction = np.column_stack([stack_grid.direction[:, :2], normal * np.sign(normal @ stack_grid.normal)])
    local_points = points_lps @ direction
    lower_bound, upper_bound = local_points.min(0), local_points.max(0)
    spacing = spacing_mm * scale
    size = np.ceil((upper_bound - lower_bound + 2 * MARGIN_MM * scale) / spacing).astype(int) + 1
    origin = direction @ ((lower_bound + upper_bound - (size - 1) * spacing) / 2)
    return Grid((int(size[2]), int(size[1]), int(size[0])), origin, np.full(3, spacing), direction)


def find_nearest_samples(points_lps: Array, grid: Grid) -> Array:
    """Find the nearest surface sample to each voxel, with an error of at most one voxel.

    Args:
        points_lps: Dense samples [n, 3] of a surface, in mm.
        grid: Output grid.

    Returns:
        Indices [k, j, i] into `points_lps`.
    """
    index = np.rint(grid.to_index(points_lps)).astype(int)
    # The last write to a voxel wins, so sort by decreasing distance from the voxel centre.
    order = np.argsort(-np.linalg.norm(grid.to_lps(index) - points_lps, axis=1))
    order = order[((index[order] >= 0) & (index[order] < grid.shape[::-1])).all(1)]
    sample_index = np.full(grid.shape, -1, np.int32)
    sample_index[tuple(index[order].T[::-1])] = order
    return sample_index[
        tuple(ndimage.distance_transform_edt(sample_index < 0, return_distances=False, return_indices=True))
    ]


def compute_tangent_plane_distance(points_lps: Array, directions: Array, nearest_indices: Array, grid: Grid) -> Array:
    """Compute each voxel's signed distance to the tangent plane of its nearest surface sample.

    Args:
        points_lps: Surface samples [n, 3] in mm.
        directions: Unit normals [n, 3] at the samples.
        nearest_indices: Result [k, j, i] of `find_nearest_samples`.
        grid: Output grid.

    Returns:
        Distances [k, j, i] in mm, positive along the normal.
    """
    planes = np.vstack([(directions @ grid.axes).T, np.sum(directions * (points_lps - grid.origin), 1)])
    return _evaluate_planes(grid, planes.astype(np.float32).take(nearest_indices, 1))


def compute_plane_distance(grid: Grid, normal: Array, height: float) -> Array:
    """Compute each voxel's signed distance to a plane.

    Args:
        grid: Output grid.
        normal: Unit normal [3] of the plane.
        height: Position of the plane along `normal`, in mm.

    Returns:
        Distances [k, j, i] in mm, positive along `normal`.
    """
    return _evaluate_planes(grid, np.append(normal @ grid.axes, height - normal @ grid.origin).astype(np.float32))


def _evaluate_planes(grid: Grid, planes: Array) -> Array:
    """Evaluate (a, b, c) · (i, j, k) − d, for one plane (a, b, c, d) or one plane per voxel [4, k, j, i]."""
    k, j, i = (index.astype(np.float32) for index in np.ogrid[grid.full_box])
    return planes[0] * i + planes[1] * j + planes[2] * k - planes[3]
