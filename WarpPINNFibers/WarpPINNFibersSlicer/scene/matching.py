"""Matches the cines in the scene against those that a result was computed on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.core.cine import Cine
from WarpPINNFibersLib.core.geometry import Grid
from WarpPINNFibersLib.results.result import Result

from .cine import count_frames, get_cine_grid, read_cine_node
from .nodes import Node

GRID_TOLERANCE_VOXELS = 0.05
"""The maximum offset between two grids of the same cine."""


def is_result_of(result: Result, cine: Node) -> bool | None:
    """Compare a cine's grid and intensities with those that a result was computed on.

    Args:
        result: The result.
        cine: The node to compare.

    Returns:
        Whether they match. None if the result is of format 1 and the grid matches: that format stores no intensities,
        and anonymisers give many cines the same grid.
    """
    if not contains_grid(cine, result.geometry.grid):
        return False
    has_same_images = result.was_computed_on(read_cine_node(cine))  # Additional beats are ignored.
    # Format 1 dropped at most one frame: a last frame that duplicated its predecessor.
    return (
        False if has_same_images is None and count_frames(cine) - result.frame_count not in (0, 1) else has_same_images
    )


def find_view_frames(result: Result, view_index: int, candidates: Sequence[Node]) -> Cine | None:
    """Find the images of one of a result's long-axis views.

    Args:
        result: The result.
        view_index: The index in `result.geometry.views`.
        candidates: Long-axis cine nodes.

    Returns:
        The cropped view, with one image for each frame of the stack, or None if no candidate contains it.
    """
    grid, frames = result.geometry.views[view_index], result.geometry.view_frames[view_index]
    for node in reversed(candidates):  # Of two acquisitions of a view, the library fits the later.
        if frames is not None and count_frames(node) > frames.max() and contains_grid(node, grid):
            cine = read_cine_node(node)
            box = cine.grid.compute_bounding_box(grid.corners)
            return replace(cine, frames=cine.frames[:, *box][frames], grid=cine.grid.crop_to_box(box), times_ms=None)
    return None


def contains_grid(cine: Node, crop: Grid) -> bool:
    """Return whether the grid `crop` is a part of the grid of the node `cine`, in any voxel order."""
    try:
        cine_grid = get_cine_grid(cine)
    except InputError:
        return False
    corners_lps = crop.to_lps(np.vstack([np.zeros(3), np.diag(np.array(crop.shape[::-1]) - 1)]))
    index = cine_grid.to_index(corners_lps)
    is_aligned = (
        np.allclose(index, np.rint(index), atol=GRID_TOLERANCE_VOXELS) and cine_grid.contains_points(corners_lps).all()
    )
    return bool(is_aligned and np.allclose(np.sort(cine_grid.spacing), np.sort(crop.spacing), rtol=1e-3))
