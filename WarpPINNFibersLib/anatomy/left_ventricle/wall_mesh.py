"""Hexahedral wall mesh with coordinates (depth, apicobasal, rotational), each from 0 to 1.

`depth` runs from endocardium to epicardium, and `apicobasal` from apex to base. `rotational` starts at the anterior
insertion of the right ventricle and crosses the septum first, so a mirrored heart has the same coordinates.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np
from scipy import ndimage

from ...core.geometry import Array, normalise_vectors
from .base_and_apex import BaseAndApex
from .rv_insertion import RvInsertion
from .surfaces import SmoothSurface

LAYER_COUNT, ROW_COUNT, COLUMN_COUNT = 5, 41, 72
APICAL_ROW_OFFSET = 0.004
"""The first row is a small ring around the apex, because directions are undefined at a single point."""


@dataclass(frozen=True, eq=False)
class WallMesh:
    """Nodes that fill the wall, uniformly spaced in mesh coordinates."""

    nodes: Array
    """LPS positions [layers, rows, columns, 3] in mm. Each row of a layer lies in a plane parallel to the slices."""
    handedness: int
    """−1 for a mirrored heart, otherwise 1."""

    def compute_derivatives(self, values: Array) -> Array:
        """Differentiate node `values` [layers, rows, columns, ...] by the three coordinates, on a new first axis."""
        layer_count, row_count, column_count = values.shape[:3]
        d_depth, d_apicobasal = np.gradient(
            values, 1 / (layer_count - 1), 1 / (row_count - 1), axis=(0, 1), edge_order=2
        )
        d_rotational = (np.roll(values, -1, 2) - np.roll(values, 1, 2)) * np.pi / np.sin(2 * np.pi / column_count)
        return np.stack([d_depth, d_apicobasal, d_rotational])

    @cached_property
    def area_vectors(self) -> Array:
        """Each coordinate's gradient times the volume element, as [3, layers, rows, columns, 3]."""
        depth, apicobasal, rotational = self.compute_derivatives(self.nodes)
        return self.handedness * np.stack(
            [np.cross(apicobasal, rotational), np.cross(rotational, depth), np.cross(depth, apicobasal)]
        )

    @property
    def volume_elements(self) -> Array:
        """Volume per unit cube of mesh coordinates at each node, in mm³."""
        return np.maximum(np.sum(self.area_vectors[0] * (self.nodes[-1] - self.nodes[0]), -1), 0)

    def compute_gradient_direction(self, values: Array) -> Array:
        """Return the unit gradient [layers, rows, columns, 3] of node `values` [layers, rows, columns]."""
        return normalise_vectors(np.sum(self.compute_derivatives(values)[..., None] * self.area_vectors, 0))

    def coarsen(self, row_step: int, column_step: int) -> "WallMesh":
        """Return the mesh with one in every `row_step` rows and one in every `column_step` columns."""
        return WallMesh(self.nodes[:, ::row_step, ::column_step], self.handedness)

    def build_tetrahedra(self) -> Array:
        """Return indices [n, 4] into the flattened nodes: six tetrahedra per cell, with conforming faces."""
        index = np.arange(self.nodes[..., 0].size).reshape(self.nodes.shape[:3])

        def get_corner_indices(axes: tuple[int, ...]) -> Array:
            return np.roll(index, [-1] * len(axes), axes)[:-1, :-1].ravel() if axes else index[:-1, :-1].ravel()

        return np.vstack(
            [np.stack([get_corner_indices(path[:n]) for n in range(4)], 1) for path in permutations(range(3))]
        )


def sample_nodes(values: Array, coordinates: Array) -> Array:
    """Interpolate node values linearly.

    Args:
        values: Node values [layers, rows, columns, c].
        coordinates: Mesh coordinates [n, 3].

    Returns:
        Values [n, c].
    """
    periodic_values = np.concatenate([values, values[:, :, :1]], 2)
    index = (coordinates * (np.array(periodic_values.shape[:3]) - 1)).T
    return np.stack(
        [ndimage.map_coordinates(c, index, order=1, mode="nearest") for c in np.moveaxis(periodic_values, -1, 0)], -1
    )


def compute_row_heights(surface: SmoothSurface, extent: BaseAndApex, apicobasal: Array) -> Array:
    """Compute the heights of a surface's mesh rows.

    Rows are denser towards a closed apex, as on an ellipsoid, so that transmural mesh lines are nearly normal to the
    wall.

    Args:
        surface: Endocardium or epicardium.
        extent: Heights of the base and the apex.
        apicobasal: Coordinates [n] from 0 to 1.

    Returns:
        Heights [n] in mm.
    """
    if not extent.coverage.reaches_apex:
        return extent.bottom + apicobasal * (extent.top - extent.bottom)
    apex = surface.heights[0]
    polar_angles = (APICAL_ROW_OFFSET + (1 - APICAL_ROW_OFFSET) * apicobasal) * np.pi / 2
    return apex + (extent.top - apex) * (1 - np.cos(polar_angles))


def build_wall_mesh(
    surfaces: tuple[SmoothSurface, SmoothSurface], extent: BaseAndApex, insertion: RvInsertion
) -> WallMesh:
    """Build the mesh by linear interpolation from the endocardium to the epicardium.

    Args:
        surfaces: Endocardium and epicardium.
        extent: Heights of the base and the apex.
        insertion: Gives the angular origin and the handedness.

    Returns:
        The mesh.
    """
    apicobasal, angles = np.linspace(0, 1, ROW_COUNT), insertion.to_angle(np.arange(COLUMN_COUNT) / COLUMN_COUNT)
    inner, outer = (
        surface.sample_points(compute_row_heights(surface, extent, apicobasal), angles) for surface in surfaces
    )
    depth = np.linspace(0, 1, LAYER_COUNT)[:, None, None, None]
    return WallMesh(inner + depth * (outer - inner), insertion.handedness)
