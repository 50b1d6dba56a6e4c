"""Uniform sample points for each segment of the wall."""

from itertools import pairwise

import numpy as np

from ...core.geometry import Array
from .aha import SECTOR_COUNTS, SECTOR_STARTS
from .base_and_apex import BaseAndApex
from .wall_mesh import WallMesh, sample_nodes

DEPTH_COUNT = 6
"""Two layers for each of the endocardial, midwall and epicardial thirds."""
TARGET_POINT_COUNT = 5000


def build_wall_cells(mesh: WallMesh, normal: Array, extent: BaseAndApex) -> tuple[Array, Array]:
    """Divide the wall into cells of similar size, each within one AHA segment.

    Args:
        mesh: Wall mesh.
        normal: Slice normal [3], towards the base.
        extent: Heights of the base and the apex.

    Returns:
        Mesh coordinates [n, 3] of the cell centres, and cell volumes [n] in mm³.
    """
    midwall = mesh.area_vectors[0, len(mesh.nodes) // 2]
    spacing = np.sqrt(np.linalg.norm(midwall, axis=-1).mean() * DEPTH_COUNT / TARGET_POINT_COUNT)
    cells = np.vstack(
        [_build_layer_cells(mesh, (n + 0.5) / DEPTH_COUNT, spacing, normal, extent) for n in range(DEPTH_COUNT)]
    )
    coordinates, cell_fractions = cells[:, :3], cells[:, 3] / DEPTH_COUNT
    return coordinates, cell_fractions * sample_nodes(mesh.volume_elements[..., None], coordinates)[:, 0]


def _build_layer_cells(mesh: WallMesh, depth: float, spacing: float, normal: Array, extent: BaseAndApex) -> Array:
    """Return [n, 4]: each cell's mesh coordinates, and its area in the (apicobasal, rotational) unit square."""
    layer = mesh.nodes[0] + depth * (mesh.nodes[-1] - mesh.nodes[0])
    apicobasal = np.linspace(0, 1, len(layer))
    arc_lengths = np.append(0, np.linalg.norm(np.diff(layer, axis=0), axis=-1).mean(1).cumsum())
    circumferences = np.linalg.norm(layer - np.roll(layer, 1, 1), axis=-1).sum(1)
    level_bounds = [0, *np.interp(extent.level_starts, layer[:, 0] @ normal, arc_lengths), arc_lengths[-1]]
    cells = []
    for (start, stop), sector_count, first_edge in zip(
        pairwise(level_bounds), SECTOR_COUNTS, SECTOR_STARTS, strict=True
    ):
        if stop <= start:
            continue
        row_count = max(round((stop - start) / spacing), 1)
        for lower_bound, upper_bound in pairwise(
            np.interp(np.linspace(start, stop, row_count + 1), arc_lengths, apicobasal)
        ):
            centre = (lower_bound + upper_bound) / 2
            circumference = np.interp(centre, apicobasal, circumferences)
            cell_count = sector_count * max(round(circumference / spacing / sector_count), 1)
            rotational = (first_edge + (np.arange(cell_count) + 0.5) / cell_count) % 1
            cells.append(
                np.stack(np.broadcast_arrays(depth, centre, rotational, (upper_bound - lower_bound) / cell_count), 1)
            )
    return np.vstack(cells)
