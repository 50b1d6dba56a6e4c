"""The continuous wall model, which gives the anatomy at any position in the wall."""

from dataclasses import dataclass

import numpy as np

from ...core.diagnostics import Diagnostic
from ...core.geometry import Array, Grid, normalise_vectors
from ..directions import compute_wall_directions
from ..distance_maps import compute_plane_distance
from ..heart import WallPoints
from . import distance_maps
from .aha import APICAL_CAP, compute_segment_numbers
from .base_and_apex import BaseAndApex
from .contours import PolarContours
from .fibers.directions import FiberFunction, compute_helix_degrees
from .rv_insertion import RvInsertion
from .surfaces import SmoothSurface
from .wall_mesh import WallMesh, sample_nodes

UNTRUSTED_BASE_FRACTION = 0.1
"""Fraction of the ventricle's length below the base where fibers merge into the valve ring, which no rule models."""


@dataclass(frozen=True, eq=False)
class WallModel:
    """The intermediate results from the labels to the wall, with their diagnostics."""

    contours: PolarContours
    surfaces: tuple[SmoothSurface, SmoothSurface]
    extent: BaseAndApex
    insertion: RvInsertion
    mesh: WallMesh
    long_axis: Array
    fibers: FiberFunction
    diagnostics: tuple[Diagnostic, ...]

    @property
    def normal(self) -> Array:
        """The slice normal, towards the base."""
        return self.surfaces[0].plane.normal

    def sample_anatomy(self, coordinates: Array, volumes: Array) -> WallPoints:
        """Sample positions, directions, fibers and segments.

        Args:
            coordinates: Mesh coordinates [n, 3].
            volumes: Volume [n] that each point represents, in mm³.

        Returns:
            The points with their anatomy.
        """
        extent, mesh = self.extent, self.mesh
        points = sample_nodes(mesh.nodes, coordinates)
        radial = normalise_vectors(sample_nodes(normalise_vectors(mesh.area_vectors[0]), coordinates))
        circumferential, longitudinal = compute_wall_directions(radial, self.long_axis, mesh.handedness)
        fiber = self.fibers(coordinates, points)
        heights = points @ self.normal
        height = extent.normalise_heights(heights)
        segment = compute_segment_numbers(np.searchsorted(extent.level_starts, heights), coordinates[:, 2])
        return WallPoints(
            points=points,
            volumes=volumes,
            depth=coordinates[:, 0],
            height=height,
            radial=radial,
            circumferential=circumferential,
            longitudinal=longitudinal,
            fiber=fiber,
            helix_degrees=compute_helix_degrees(fiber, circumferential, longitudinal),
            segment=segment,
            fiber_trusted=(segment != APICAL_CAP) & (height < 1 - UNTRUSTED_BASE_FRACTION),
        )

    def compute_grid_fields(self, grid: Grid) -> tuple[Array, Array, Array, Array]:
        """Compute the distance maps and the fiber field.

        Args:
            grid: Output grid.

        Returns:
            Signed distances [k, j, i] in mm to the endocardium, the epicardium and the base, and fibers [k, j, i, 3]
            that are zero outside the wall.
        """
        distances, heights = np.swapaxes(
            [distance_maps.compute_signed_distance(surface, grid, self.insertion) for surface in self.surfaces], 0, 1
        )
        base = compute_plane_distance(grid, self.normal, self.extent.top)
        wall_mask = (distances[0] > 0) & (distances[1] < 0) & (base < 0) & (base > self.extent.bottom - self.extent.top)
        points = grid.compute_voxel_centres(wall_mask)
        coordinates = distance_maps.compute_mesh_coordinates(
            points, distances[:, wall_mask], heights[:, wall_mask], self.surfaces, self.extent, self.insertion
        )
        fiber_field = np.zeros((*grid.shape, 3), np.float32)
        fiber_field[wall_mask] = self.fibers(coordinates, points)
        return distances[0], distances[1], base, fiber_field
