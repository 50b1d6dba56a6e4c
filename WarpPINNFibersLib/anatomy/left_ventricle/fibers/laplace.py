"""Laplace's equation in the wall, by linear finite elements on the wall mesh's tetrahedra."""

import numpy as np
from scipy.linalg import solveh_banded

from ....core.geometry import Array
from ..wall_mesh import WallMesh


def solve_wall_potentials(mesh: WallMesh) -> tuple[Array, Array]:
    """Solve for the transmural and the apicobasal potential.

    Args:
        mesh: Wall mesh.

    Returns:
        Two arrays [layers, rows, columns] from 0 to 1: from endocardium to epicardium, and from apex to base.
    """
    layer_count, row_count, column_count = shape = mesh.nodes.shape[:3]
    # Row-major numbering keeps the indices of neighbours close, which gives a narrow matrix band.
    node_index = (
        np.arange(layer_count * row_count * column_count)
        .reshape(row_count, column_count, layer_count)
        .transpose(2, 0, 1)
    )
    tetrahedra = mesh.build_tetrahedra()
    stiffness = _compute_element_stiffness(mesh.nodes.reshape(-1, 3)[tetrahedra])
    elements = node_index.ravel()[tetrahedra]
    transmural = _solve_laplace(elements, stiffness, zero_nodes=node_index[0].ravel(), one_nodes=node_index[-1].ravel())
    apicobasal = _solve_laplace(
        elements, stiffness, zero_nodes=node_index[:, 0].ravel(), one_nodes=node_index[:, -1].ravel()
    )
    return transmural[node_index].reshape(shape), apicobasal[node_index].reshape(shape)


def _compute_element_stiffness(corners: Array) -> Array:
    """Compute ∫ ∇Nᵢ · ∇Nⱼ as [n, 4, 4], for tetrahedra with `corners` [n, 4, 3]."""
    edges = corners[:, 1:] - corners[:, :1]
    faces = np.cross(edges[:, [1, 2, 0]], edges[:, [2, 0, 1]])
    products = faces[:, 0] * edges[:, 0]
    six_volumes = abs(products.sum(1))
    faces = np.concatenate([-faces.sum(1, keepdims=True), faces], 1)
    return faces @ faces.transpose(0, 2, 1) / (6 * np.maximum(six_volumes, 1e-9 * six_volumes.mean()))[:, None, None]


def _solve_laplace(elements: Array, stiffness: Array, zero_nodes: Array, one_nodes: Array) -> Array:
    """Solve with Dirichlet values 0 on `zero_nodes` and 1 on `one_nodes`, and zero flux on the remaining boundary."""
    node_count = elements.max() + 1
    solution = np.zeros(node_count)
    solution[one_nodes] = 1
    free_mask = np.ones(node_count, bool)
    free_mask[zero_nodes] = free_mask[one_nodes] = False
    load = -np.bincount(elements.ravel(), (stiffness @ solution[elements][..., None]).ravel(), node_count)

    unknown_index = np.where(free_mask, np.cumsum(free_mask) - 1, -1)[elements]
    row, column = np.broadcast_arrays(unknown_index[:, :, None], unknown_index[:, None, :])
    lower_mask = (row >= column) & (column >= 0)
    band_row, unknown_count = (row - column)[lower_mask], free_mask.sum()
    band = np.bincount(
        band_row * unknown_count + column[lower_mask], stiffness[lower_mask], (band_row.max() + 1) * unknown_count
    ).reshape(-1, unknown_count)
    solution[free_mask] = solveh_banded(band, load[free_mask], lower=True)
    return solution
