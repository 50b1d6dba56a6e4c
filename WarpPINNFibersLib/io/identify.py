"""Assigns named masks to the structures of the heart."""

from collections.abc import Mapping

import numpy as np

from ..core.geometry import Array, Grid
from .annotations.segment_roles import find_roles
from .annotations.segments import Segment
from .images.voxel_order import VoxelLayout


def identify_masks(masks: Mapping[str, Array], grid: Grid) -> dict[str, str]:
    """Identify the myocardium, the cavity and the right ventricle among named masks.

    Args:
        masks: Masks [k, j, i] by name. Empty masks are ignored.
        grid: Their grid, in any voxel order.

    Returns:
        The name of the mask for each structure that is present: "myocardium", "cavity" and "right_ventricle".

    Raises:
        InputError: If no mask is a myocardium.
    """
    layout = VoxelLayout.from_grid(grid)
    segments = [
        Segment.from_mask(layout.to_canonical(mask != 0), np.zeros(3, int), number, name)
        for number, (name, mask) in enumerate(masks.items(), 1)
        if mask.any()
    ]
    return {structure: str(key) for structure, key in find_roles(segments, layout.grid, {}).segment_keys.items()}
