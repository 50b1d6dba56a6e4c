"""Signed distance maps of the wall's surfaces, and mesh coordinates of the voxels within the wall."""

import numpy as np

from ...core.geometry import Array, Grid, normalise_vectors
from ..distance_maps import MARGIN_MM, compute_tangent_plane_distance, find_nearest_samples
from .base_and_apex import BaseAndApex
from .rv_insertion import RvInsertion
from .surfaces import SmoothSurface
from .wall_mesh import ROW_COUNT, compute_row_heights

SPACING_MM = 2.0
SAMPLE_STEP_VOXELS = 0.7
"""Below 1, so that every voxel that a surface crosses contains a sample."""


def compute_signed_distance(surface: SmoothSurface, grid: Grid, insertion: RvInsertion) -> tuple[Array, Array]:
    """Compute the signed distance from each voxel to a surface.

    A distance transform finds a nearby surface sample. The distance to its tangent plane has sub-voxel accuracy.

    Args:
        surface: Endocardium or epicardium.
        grid: Output grid.
        insertion: Gives the angular origin and the handedness.

    Returns:
        The distance (negative inside) and the height of the nearest surface point, each [k, j, i] in mm.
    """
    points, normals = _sample_surface(surface, grid, insertion)
    nearest_indices = find_nearest_samples(points, grid)
    heights = (points @ surface.plane.normal).astype(np.float32)
    return compute_tangent_plane_distance(points, normals, nearest_indices, grid), heights[nearest_indices]


def _sample_surface(surface: SmoothSurface, grid: Grid, insertion: RvInsertion) -> tuple[Array, Array]:
    """Sample points about one voxel apart from the apex to beyond the grid, with their outward normals."""
    apex, top, step = surface.heights[0], surface.heights[-1], SAMPLE_STEP_VOXELS * grid.spacing[0]
    row_count = int(np.pi / 2 * (top - apex) / step) + 2
    curved_heights = apex + (top - apex) * (1 - np.cos(np.linspace(0.01, np.pi / 2, row_count)))
    extension_heights = top + np.arange(step, (MARGIN_MM / SPACING_MM + 2) * grid.spacing[0], step)
    column_count = int(2 * np.pi * np.sqrt(surface.squared_radii.max()) / step) + 8
    points = surface.sample_points(
        np.append(curved_heights, extension_heights), insertion.to_angle(np.arange(column_count) / column_count)
    )
    tangents = np.roll(points, -1, 1) - np.roll(points, 1, 1)
    normals = insertion.handedness * normalise_vectors(np.cross(np.gradient(points, axis=0), tangents))
    return points.reshape(-1, 3), normals.reshape(-1, 3)


def compute_mesh_coordinates(
    points: Array,
    distances: Array,
    nearest_heights: Array,
    surfaces: tuple[SmoothSurface, SmoothSurface],
    extent: BaseAndApex,
    insertion: RvInsertion,
) -> Array:
    """Compute the mesh coordinates of points in the wall.

    Args:
        points: LPS points [n, 3] in mm.
        distances: Distances [2, n] to both surfaces, from `compute_signed_distance`.
        nearest_heights: Heights [2, n] from the same calls.
        surfaces: Endocardium and epicardium.
        extent: Heights of the base and the apex.
        insertion: Gives the angular origin and the handedness.

    Returns:
        Coordinates [n, 3]: depth, apicobasal and rotational.
    """
    depth = distances[0] / (distances[0] - distances[1])
    rows = np.linspace(0, 1, ROW_COUNT)
    inner, outer = (
        np.interp(heights, compute_row_heights(surface, extent, rows), rows)
        for surface, heights in zip(surfaces, nearest_heights, strict=True)
    )
    plane = surfaces[1].plane
    rotational = insertion.to_rotational(
        plane.compute_angles(points - surfaces[1].interpolate_centres(points @ plane.normal))
    )
    return np.stack([depth, inner + depth * (outer - inner), rotational], 1)
