"""Laplace-Dirichlet rule-based fibers (Bayer et al., 2012), with a helix angle linear in the transmural potential."""

import numpy as np

from ....core.geometry import Array, normalise_vectors
from ..wall_mesh import WallMesh, sample_nodes
from .directions import FiberFunction
from .laplace import solve_wall_potentials


def build_rule_based_fibers(mesh: WallMesh, endo_degrees: float, epi_degrees: float) -> FiberFunction:
    """Compute local axes from the Laplace potentials, and rotate the fibers in them through the wall.

    Args:
        mesh: Wall mesh.
        endo_degrees: Helix angle at the endocardium.
        epi_degrees: Helix angle at the epicardium.

    Returns:
        The fiber function.
    """
    coarse_mesh = mesh.coarsen(row_step=2, column_step=3)
    transmural, apicobasal = solve_wall_potentials(coarse_mesh)
    longitudinal = coarse_mesh.compute_gradient_direction(apicobasal)
    circumferential = mesh.handedness * normalise_vectors(
        np.cross(coarse_mesh.compute_gradient_direction(transmural), longitudinal)
    )
    node_values = np.concatenate([circumferential, longitudinal, transmural[..., None]], -1)

    def evaluate_fibers(coordinates: Array, points_lps: Array) -> Array:
        circumferential, longitudinal, potential = np.split(sample_nodes(node_values, coordinates), [3, 6], 1)
        helix = np.radians(endo_degrees + (epi_degrees - endo_degrees) * potential)
        # Followed anticlockwise as seen from the apex, a right-handed helix descends towards the apex.
        return normalise_vectors(
            np.cos(helix) * normalise_vectors(circumferential) - np.sin(helix) * normalise_vectors(longitudinal)
        )

    return evaluate_fibers
