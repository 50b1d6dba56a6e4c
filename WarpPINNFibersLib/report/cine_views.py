"""The report's cine: each slice and long-axis view as square image tiles, with the tracked contours."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..anatomy.heart import LEFT_VENTRICLE
from ..core.geometry import Array, Grid, normalise_vectors
from ..core.prepared_study import PreparedStudy
from ..results.contours import Plane, cut_wall
from ..results.result import Result
from .viewpoint import compute_apex_view_axes

TILE_SIZE, SMALL_TILE_SIZE = 144, 96
"""In pixels: about one per millimetre for the featured views, and the acquired resolution for the other slices."""
MAX_SLICES, MAX_LONG_AXIS_VIEWS = 24, 6

_LEVEL_NAMES = {"basal": "Base", "mid": "Mid", "apical": "Apex"}
_LEFT_VENTRICLE_MARGIN_FACTOR, _HEART_MARGIN_FACTOR = 1.45, 1.2
_CONTOUR_STEP = 0.025
"""The point spacing as a fraction of the tile width. The chords then deviate from the contour by under 1/3 mm."""


@dataclass(frozen=True, eq=False)
class TileContours:
    """Concatenated polylines, sorted by row. Each array has one entry per point."""

    xy: Array
    """From (0, 0) at the tile's top left to (1, 1)."""
    is_start: Array
    """Whether the point is the first of its polyline."""
    row: Array
    chamber: Array
    """The index in `Result.chambers`."""
    segment: Array
    is_epicardial: Array


@dataclass(frozen=True, eq=False)
class CineView:
    """One slice or long-axis view, with one row per displayed frame."""

    name: str
    slice_index: int | None
    """None for a long-axis view."""
    is_featured: bool
    """Whether it is visible by default and in print."""
    tiles: Array
    """[row, y, x] in 8 bits."""
    contours: TileContours


@dataclass(frozen=True, eq=False)
class _Window:
    """A square in an image's plane."""

    corner: Array
    """The top left, in LPS."""
    edges: Array
    """[2, 3]: the vectors from `corner` to the top right and to the bottom left."""


def select_frames(result: Result, max_count: int) -> list[int]:
    """Select the frames to display.

    Args:
        result: The result.
        max_count: The maximum number of evenly spaced frames.

    Returns:
        Those frames plus end-diastole and end-systole, in ascending order.
    """
    measurements, frame_count = result.measurements, result.frame_count
    sampled_frames = np.linspace(0, frame_count - 1, min(frame_count, max_count)).round().astype(int).tolist()
    return sorted({*sampled_frames, measurements.end_diastole_frame, measurements.end_systole_frame})


def build_cine_views(result: Result, study: PreparedStudy, frames: list[int]) -> list[CineView]:
    """Resample the images and intersect the walls with them.

    Args:
        result: The result.
        study: The analysed study, which provides the images.
        frames: The frames to display.

    Returns:
        The slices from base to apex, followed by the long-axis views.
    """
    return [*_build_short_axis_views(result, study, frames), *_build_long_axis_views(result, study, frames)]


def _build_short_axis_views(result: Result, study: PreparedStudy, frames: list[int]) -> list[CineView]:
    geometry, levels = result.geometry, _find_level_slices(result)
    grid = geometry.grid
    lateral, anterior, _ = compute_apex_view_axes(geometry, geometry.get_slice_plane(0).normal)
    window = _compute_window(result, lateral, -anterior)
    sampled_slices = np.linspace(0, grid.shape[0] - 1, min(grid.shape[0], MAX_SLICES)).round().astype(int).tolist()
    views: list[CineView] = []
    for k in sorted({*sampled_slices, *levels}, reverse=bool(geometry.long_axis @ grid.normal > 0)):
        plane = geometry.get_slice_plane(k)
        slice_window = _project_window(plane, window)
        tiles = _resample_tiles(
            study.stack.frames[frames, k], grid, slice_window, TILE_SIZE if k in levels else SMALL_TILE_SIZE
        )
        name = levels.get(k, f"Slice {len(views) + 1}")
        views.append(CineView(name, k, k in levels, tiles, _compute_tile_contours(result, frames, plane, slice_window)))
    return views


def _find_level_slices(result: Result) -> dict[int, str]:
    """Name the slice nearest to each level's middle at end-systole, when the base has descended furthest."""
    grid, wall, measurements = result.geometry.grid, result.wall, result.measurements
    vertex_k = grid.to_index(wall.points[measurements.end_systole_frame])[:, 2]
    candidates = []
    for level, name in _LEVEL_NAMES.items():
        if len(level_k := vertex_k[np.isin(wall.segment, measurements.regions.by_key[level].numbers)]):
            middle = (level_k.min() + level_k.max()) / 2
            k = int(np.clip(round(middle), 0, grid.shape[0] - 1))
            candidates.append((abs(middle - k), k, name))
    # If several levels have the same slice, it is named after the nearest of them.
    return {k: name for _, k, name in sorted(candidates, reverse=True)}


def _build_long_axis_views(result: Result, study: PreparedStudy, frames: list[int]) -> list[CineView]:
    """Orient each view with the base up, and select its frames by nearest cardiac phase."""
    geometry, views = result.geometry, []
    sorted_indices = sorted(range(len(geometry.views)), key=geometry.view_names.__getitem__)
    for position, view_index in enumerate(sorted_indices[:MAX_LONG_AXIS_VIEWS]):
        cine, plane = study.long_axis[view_index], geometry.get_view_plane(view_index)
        up = normalise_vectors(geometry.long_axis - (geometry.long_axis @ plane.normal) * plane.normal)
        right = np.cross(up, plane.normal)
        right *= np.copysign(1, -right @ geometry.septum)
        window = _project_window(plane, _compute_window(result, right, -up))
        tiles = _resample_tiles(
            cine.frames[study.find_nearest_view_frames(cine)[frames], 0], cine.grid, window, TILE_SIZE
        )
        contours = _compute_tile_contours(result, frames, plane, window)
        views.append(CineView(geometry.view_names[view_index], None, position < len(_LEVEL_NAMES), tiles, contours))
    return views


def _compute_window(result: Result, right: Array, down: Array) -> _Window:
    axes, frame = np.array([right, down]), result.measurements.end_diastole_frame
    left_ventricle_xy = result.wall.points[frame] @ axes.T
    heart_xy = np.concatenate([chamber.wall.points[frame] for chamber in result.chambers.values()]) @ axes.T
    width = max(
        _LEFT_VENTRICLE_MARGIN_FACTOR * np.ptp(left_ventricle_xy, axis=0).max(),
        _HEART_MARGIN_FACTOR * np.ptp(heart_xy, axis=0).max(),
    )
    centre = result.geometry.centre
    return _Window(centre + ((heart_xy.max(0) + heart_xy.min(0) - width) / 2 - axes @ centre) @ axes, width * axes)


def _project_window(plane: Plane, window: _Window) -> _Window:
    """Project the window onto a plane with its breath-hold offset, so that the heart is aligned across slices."""
    corner = window.corner + plane.offset_lps
    return _Window(corner - ((corner - plane.origin) @ plane.normal) * plane.normal, window.edges)


def _resample_tiles(images: Array, grid: Grid, window: _Window, size: int) -> Array:
    """Resample images [row, j, i] in the window, with one intensity range for all rows to avoid flicker."""
    row_count, height, width = images.shape
    y, x = (np.mgrid[:size, :size].reshape(2, -1, 1) + 0.5) / size
    corner = grid.to_index(window.corner)[:2]
    right, down = grid.to_index(window.corner + window.edges)[:, :2] - corner
    index, max_index = corner + x * right + y * down, np.array([width - 1, height - 1])
    is_inside = ((index >= -0.5) & (index <= max_index + 0.5)).all(1)
    lower_index = np.clip(index, 0, np.maximum(max_index - 1, 0)).astype(int)
    (i, j), (a, b) = lower_index.T, np.clip(index - lower_index, 0, 1).T
    pixel_indices = (j * width + i)[:, None] + [0, 1, width, width + 1]
    weights = np.stack([(1 - a) * (1 - b), a * (1 - b), (1 - a) * b, a * b], 1) * is_inside[:, None]
    pixel_indices = np.minimum(pixel_indices, height * width - 1)

    pixel_series = images.reshape(row_count, -1).T
    is_central = is_inside & (abs(x[:, 0] - 0.5) < 0.38) & (abs(y[:, 0] - 0.5) < 0.38)
    black, white = np.percentile(
        pixel_series[pixel_indices[is_central if is_central.any() else ~is_central, 0][::37]], [0.5, 99.5]
    )
    grey = (np.clip((pixel_series - black) / max(white - black, 1e-30), 0, 1).astype(np.float32) ** 0.8 * 255).copy()
    # All frames have the same resampling weights, so one sparse product resamples them all.
    row_pointers = np.arange(0, weights.size + 1, 4)
    bilinear = sparse.csr_array(
        (weights.ravel().astype(np.float32), pixel_indices.ravel(), row_pointers), (size**2, height * width)
    )
    return (bilinear @ grey).astype(np.uint8).T.reshape(row_count, size, size)


def _compute_tile_contours(result: Result, frames: list[int], plane: Plane, window: _Window) -> TileContours:
    parts = []
    for chamber_index, (name, chamber) in enumerate(result.chambers.items()):
        # Only the left ventricle's wall is thick enough for its epicardium to be distinguishable.
        cuts = cut_wall(chamber.wall, frames, plane, epicardium=name == LEFT_VENTRICLE)
        xy = np.clip((cuts.points - window.corner) @ window.edges.T / (window.edges[0] @ window.edges[0]), 0, 1)
        arc_bins = np.cumsum(np.linalg.norm(np.diff(xy, axis=0, prepend=xy[:1]), axis=1)) // _CONTOUR_STEP
        keep_mask = cuts.is_start | np.roll(cuts.is_start, -1) | (arc_bins != np.roll(arc_bins, 1))
        columns = (xy, cuts.is_start, cuts.frame, np.full(len(xy), chamber_index), cuts.segment, cuts.is_epicardial)
        parts.append([column[keep_mask] for column in columns])
    xy, is_start, row, *other_columns = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.argsort(row, kind="stable")
    return TileContours(xy[order], is_start[order], row[order], *(column[order] for column in other_columns))
