"""Measures of agreement between the user's labels and the segmenter's."""

from dataclasses import dataclass

import numpy as np

from ..core.geometry import Array, Grid
from ..core.labels import Labels, compute_ventricle_radius
from .cine_segmentation import CineSegmentation

SECTOR_COUNT = 12
MIN_SHARED_SLICES = 3
MIN_SECTOR_AREA_MM2 = 5
"""A sector with less wall than this is treated as having none."""
EXTREME_FRAME_LIMIT, WARNING_FRAME_LIMIT, ERROR_FRAME_LIMIT = (1.6, 0.008), (1.6, 0.012), (2.0, 0.025)
"""Limits on the distance to a frame's wall: a factor on the best frame's distance, and an offset in ventricle radii.

Users label end-diastole or end-systole, so those are preferred within the first limit. The others apply to a frame
that the user stated.
"""


@dataclass(frozen=True)
class FrameMatch:
    """Which frame the user's labels match."""

    best_frame: int
    is_stated_frame_doubtful: bool = False
    is_stated_frame_wrong: bool = False


def match_frame(segmentation: CineSegmentation, labels: Labels, stated_frame: int | None) -> FrameMatch | None:
    """Find the frame on which the segmenter's wall is closest to the user's.

    Args:
        segmentation: The segmenter's output on the cine.
        labels: The user's masks on the cine's grid.
        stated_frame: The frame that the user stated, if any.

    Returns:
        The match, or None if no slice has both walls on every frame.
    """
    grid, user_wall = segmentation.cine.grid, labels.myocardium[segmentation.box][segmentation.slices]
    distances_mm = _compute_wall_distances(segmentation.wall_probabilities, user_wall, grid)
    is_shared = np.isfinite(distances_mm).all(0)
    if not is_shared.any():
        return None
    distances = distances_mm[:, is_shared].mean(1) / compute_ventricle_radius(labels.left_ventricle, grid)

    def exceeds_limit(frame: int, baseline_frame: int, limit: tuple[float, float]) -> bool:
        return bool(distances[frame] > limit[0] * distances[baseline_frame] + limit[1])

    extreme, closest = min(segmentation.extreme_frames, key=lambda frame: distances[frame]), int(np.argmin(distances))
    best = closest if exceeds_limit(extreme, closest, EXTREME_FRAME_LIMIT) else extreme
    stated = best if stated_frame is None else stated_frame
    return FrameMatch(
        best, exceeds_limit(stated, best, WARNING_FRAME_LIMIT), exceeds_limit(stated, best, ERROR_FRAME_LIMIT)
    )


def compute_wall_misfit(user: Labels, automatic: Labels, grid: Grid) -> float:
    """Return the median distance between both walls, in ventricle radii; infinite if they share no slice."""
    distances_mm = _compute_wall_distances(automatic.myocardium[None], user.myocardium, grid)[0]
    distances_mm = distances_mm[np.isfinite(distances_mm)]
    radius_mm = compute_ventricle_radius(automatic.left_ventricle, grid)
    return float(np.median(distances_mm)) / radius_mm if len(distances_mm) else np.inf


def compute_slice_shift_gain(user: Labels, automatic: Labels, grid: Grid) -> float:
    """Return the factor by which shifting the user's labels by one slice reduces the distance between both walls."""
    shifted_walls = np.stack([np.roll(automatic.myocardium, shift, 0) for shift in (0, -1, 1)])
    distances_mm = _compute_wall_distances(shifted_walls, user.myocardium, grid)[:, 1:-1]
    is_shared = np.isfinite(distances_mm).all(0)
    if is_shared.sum() < MIN_SHARED_SLICES:
        return 1
    unshifted, *shifted = distances_mm[:, is_shared].mean(1)
    return float(unshifted / max(min(shifted), grid.spacing[0] / 10))


def compute_outline_dice(user: Labels, automatic: Labels) -> float:
    """Return the Dice score of both left ventricles, wall and cavity together, on the slices that the user labelled."""
    is_labelled = user.left_ventricle.any((1, 2))
    first, second = user.left_ventricle[is_labelled], automatic.left_ventricle[is_labelled]
    return float(2 * (first & second).sum() / (first.sum() + second.sum()))


def _compute_wall_distances(walls: Array, user_wall: Array, grid: Grid) -> Array:
    """Return [n, k]: the mean distance in mm between the midlines of `walls` [n, k, j, i] and `user_wall` [k, j, i].

    Midlines are insensitive to how thick a wall is drawn. The distance is NaN on slices that lack either wall.
    """
    distances = np.full(walls.shape[:2], np.nan)
    pixels_mm = np.moveaxis(np.indices(user_wall.shape[1:]), 0, -1) * grid.spacing[1::-1]
    for k in np.flatnonzero(user_wall.any((1, 2))):
        y, x = (pixels_mm - pixels_mm[user_wall[k]].mean(0)).reshape(-1, 2).T
        sectors = (np.arctan2(y, x) / (2 * np.pi) * SECTOR_COUNT).round() % SECTOR_COUNT
        membership = (sectors[:, None] == np.arange(SECTOR_COUNT)).astype(np.float32)
        masks = np.concatenate([user_wall[None, k], walls[:, k]]).reshape(len(walls) + 1, -1)
        areas = masks @ membership
        radii = (masks * np.hypot(y, x)) @ membership / np.maximum(areas, 1e-6)
        has_wall = areas * grid.spacing[:2].prod() > MIN_SECTOR_AREA_MM2
        has_both = has_wall[1:] & has_wall[0]
        is_valid = has_both.sum(1) >= SECTOR_COUNT / 3
        distances[is_valid, k] = (abs(radii[1:] - radii[0]) * has_both).sum(1)[is_valid] / has_both.sum(1)[is_valid]
    return distances
