"""Closed triangle meshes of the cavity and the wall, from the inner and outer layers of the wall mesh."""

import numpy as np

from ...core.geometry import Array, Surface
from ..triangulation import build_capped_tube, triangulate_rings
from .wall_mesh import WallMesh, sample_nodes

ROW_COUNT, COLUMN_COUNT = 27, 60


def build_cavity_surface(mesh: WallMesh) -> Surface:
    """Return the endocardium of `mesh`, closed by a triangle fan at each end."""
    return build_capped_tube(
        sample_nodes(mesh.nodes, _build_layer_coordinates(0.0)).reshape(ROW_COUNT, COLUMN_COUNT, 3), mesh.handedness
    )


def build_wall_surface(mesh: WallMesh, closed_apex: bool) -> tuple[Surface, Array]:
    """Build the closed surface of the wall.

    Args:
        mesh: Wall mesh.
        closed_apex: Whether the wall closes at the apex. Otherwise a rim joins its two layers there.

    Returns:
        The surface, and the mesh coordinates [n, 3] of its vertices: endocardial first, then epicardial.
    """
    coordinates = np.vstack([_build_layer_coordinates(0.0), _build_layer_coordinates(1.0)])
    index = np.arange(len(coordinates)).reshape(2, ROW_COUNT, COLUMN_COUNT)
    if closed_apex:  # Merge each layer's first row into one vertex.
        index[:, 0] = index[:, 0, :1]
        unique_indices, inverse_indices = np.unique(index, return_inverse=True)
        coordinates, index = coordinates[unique_indices], inverse_indices.reshape(index.shape)
    rows = np.vstack([index[1], index[0, ::-1]] + ([] if closed_apex else [index[1, :1]]))
    return Surface(sample_nodes(mesh.nodes, coordinates), triangulate_rings(rows, mesh.handedness)), coordinates


def _build_layer_coordinates(depth: float) -> Array:
    apicobasal, rotational = np.meshgrid(
        np.linspace(0, 1, ROW_COUNT), (np.arange(COLUMN_COUNT) + 0.5) / COLUMN_COUNT, indexing="ij"
    )
    return np.stack([np.full(apicobasal.size, depth), apicobasal.ravel(), rotational.ravel()], 1)
