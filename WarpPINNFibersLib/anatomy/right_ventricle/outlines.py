"""Closed outlines of the right ventricle's label, with point correspondence between slices."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from ...core.geometry import Array, Grid, normalise_vectors
from ...core.prepared_study import LabelledStudy
from ...segmentation.connected_components import keep_large_components
from ..left_ventricle.wall_model import WallModel
from ..slices import SlicePlane, sample_rays
from ..splines import interpolate_rows

FREE_WALL_POINT_COUNT, SEPTAL_POINT_COUNT = 49, 23
"""An outline runs along the free wall from the anterior insertion to the inferior one, and back along the septum."""
RAY_COUNT = 96
MIN_COMPONENT_FRACTION = 0.1
"""Fraction of a slice's largest connected component. Smaller ones are noise that would distort the free wall."""
MIN_POLE_DISTANCE_MM = 12.0
"""Distance from the label to the origin of the rays (the pole), so that each ray crosses the label once."""
SMOOTHING_POINTS = 1.0
"""SD of the smoothing along an outline, which removes pixel quantisation."""
WALL_SMOOTHING_POINTS = 3.0
"""Larger, because a labelled wall is only two or three pixels thick."""
MAX_WALL_DISTANCE_MM = 15.0
"""Wall pixels further than this from the cavity belong to another structure, and are ignored."""


@dataclass(frozen=True, eq=False)
class CavityOutlines:
    """Outlines of the labelled slices [n] from apex to base, corrected for breath-holds."""

    heights: Array
    points: Array
    """LPS points [n, FREE_WALL_POINT_COUNT + SEPTAL_POINT_COUNT, 3], anticlockwise seen from the apex."""
    areas: Array
    """Label areas [n] in mm²."""
    wall_widths: Array
    """In-plane widths [n, FREE_WALL_POINT_COUNT] of the labelled wall in mm; 0 where there is none."""

    def __getitem__(self, index: slice) -> Self:
        return type(self)(self.heights[index], self.points[index], self.areas[index], self.wall_widths[index])


def find_outlines(
    study: LabelledStudy, cavity: Array, wall: Array | None, slice_indices: Array, left_model: WallModel
) -> CavityOutlines:
    """Extract the cavity's outline, and the width of a labelled wall, on each slice.

    Args:
        study: Study that gives the grid and the breath-hold offsets.
        cavity: RV cavity mask [k, j, i].
        wall: RV wall mask [k, j, i], or None.
        slice_indices: Slices [n] to outline.
        left_model: Wall model of the left ventricle.

    Returns:
        The outlines, ordered from apex to base.
    """
    grid, normal, scale = study.stack.grid, left_model.normal, left_model.contours.scale
    heights = left_model.contours.plane.compute_heights(grid, slice_indices)
    slice_indices, heights = slice_indices[np.argsort(heights)], np.sort(heights)
    offsets = study.breath_holds.slice_offsets_lps[slice_indices]
    left_centres = left_model.surfaces[1].interpolate_centres(heights) + offsets
    pixel_mm2 = float(grid.spacing[:2].prod())

    masks = [keep_large_components(cavity[k], MIN_COMPONENT_FRACTION) for k in slice_indices]
    pixels = [_get_pixel_points(mask, k, grid) for mask, k in zip(masks, slice_indices, strict=True)]
    axis_offsets = np.vstack([points - centre for points, centre in zip(pixels, left_centres, strict=True)])
    rv_direction = left_model.contours.plane.compute_directions(
        left_model.contours.plane.compute_angles(axis_offsets.mean(0))
    )
    # Angles in this plane grow from the anterior wall to the inferior one.
    plane = SlicePlane(rv_direction, -left_model.insertion.handedness * normal)

    outlines, widths = [], []
    for k, mask, points, pole in zip(slice_indices, masks, pixels, left_centres, strict=True):
        # Beyond the LV apex, the RV may lie on the LV axis.
        while np.linalg.norm(points - pole, axis=1).min() < MIN_POLE_DISTANCE_MM * scale:
            pole = pole - rv_direction * scale
        outline = _resample_outline(*_trace_polar_outline(mask, points, grid, pole, plane), pole, plane)
        outlines.append(_restore_area(outline, len(points) * pixel_mm2, plane.normal))
        wall_pixels = np.zeros((0, 3)) if wall is None else _get_pixel_points(wall[k], k, grid)
        widths.append(
            _measure_wall_widths(wall_pixels, pixel_mm2, outlines[-1][:FREE_WALL_POINT_COUNT], plane.normal, scale)
        )
    areas = np.array([len(points) for points in pixels]) * pixel_mm2
    return CavityOutlines(heights, np.array(outlines) - offsets[:, None], areas, np.array(widths))


def _get_pixel_points(mask: Array, k: int, grid: Grid) -> Array:
    j, i = np.nonzero(mask)
    return grid.to_lps(np.column_stack([i, j, np.full(len(i), k)]))


def _trace_polar_outline(mask: Array, pixels: Array, grid: Grid, pole: Array, plane: SlicePlane) -> tuple[Array, Array]:
    """Trace the label's boundary as angles and radii about `pole`: along the far side, then back along the near side.

    Each ray gets one interval with the label's area and mean squared radius on that ray. This preserves the volume of
    concavities, and joins two components into one outline with zero width between them.
    """
    pixel_mm = grid.spacing[:2].max()
    angles, radii = plane.compute_angles(pixels - pole), np.linalg.norm(pixels - pole, axis=1)
    angles = np.linspace((angles - pixel_mm / radii).min(), (angles + pixel_mm / radii).max(), RAY_COUNT)
    step = grid.spacing[:2].min() / 2
    rho = np.arange(max(radii.min() - 1.5 * pixel_mm, step), radii.max() + 1.5 * pixel_mm, step)
    samples = sample_rays(mask, grid, pole, plane.compute_directions(angles), rho)
    area = step * rho @ samples
    hit_mask = area > min(step * radii.min(), area.max() / 2)  # At least half a pixel's length.
    mean_squared_radius = np.interp(angles, angles[hit_mask], (step * rho**3 @ samples)[hit_mask] / area[hit_mask])
    first_index, last_index = np.flatnonzero(hit_mask)[[0, -1]]
    angles, mean_squared_radius, area = (
        values[first_index : last_index + 1] for values in (angles, mean_squared_radius, area)
    )
    squared_radii = np.append(mean_squared_radius + area, np.maximum(mean_squared_radius - area, 0)[::-1])
    return np.append(angles, angles[::-1]), np.sqrt(squared_radii)


def _resample_outline(angles: Array, radii: Array, pole: Array, plane: SlicePlane) -> Array:
    """Resample an outline uniformly along the free wall and along the septum.

    The insertions are the corners that maximise the tangential offset minus the radius. This requires no contact
    between the LV and RV labels, which often have a gap between them.
    """
    tangential = angles * np.median(radii[len(radii) // 2 :])
    anterior, inferior = np.argmax(-tangential - radii), np.argmax(tangential - radii)
    points = pole + radii[:, None] * plane.compute_directions(angles)
    points = np.roll(points, -anterior, 0)
    points = np.vstack([points, points[:1]])
    arc_lengths = np.append(0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum())
    free_wall_length = arc_lengths[(inferior - anterior) % len(angles) or -2]
    positions = np.append(
        np.linspace(0, free_wall_length, FREE_WALL_POINT_COUNT),
        np.linspace(free_wall_length, arc_lengths[-1], SEPTAL_POINT_COUNT + 2)[1:-1],
    )
    return ndimage.gaussian_filter1d(
        interpolate_rows(points, arc_lengths, positions), SMOOTHING_POINTS, axis=0, mode="wrap"
    )


def _restore_area(outline: Array, area: float, normal: Array) -> Array:
    """Offset `outline`, which is anticlockwise about `normal`, to restore the `area` that smoothing removed."""
    edge_normals = np.cross(np.roll(outline, -1, 0) - np.roll(outline, 1, 0), normal) / 2
    enclosed_area = np.sum(edge_normals * (outline - outline.mean(0))) / 2
    return (
        outline + normalise_vectors(edge_normals) * (area - enclosed_area) / np.linalg.norm(edge_normals, axis=1).sum()
    )


def _measure_wall_widths(pixels: Array, pixel_mm2: float, free_wall: Array, normal: Array, scale: float) -> Array:
    """Compute the width at each free-wall point: the nearest labelled area divided by the point's midwall length."""
    distances = np.linalg.norm(pixels[:, None] - free_wall, axis=-1)
    nearest_indices = distances.argmin(1)[distances.min(1) < MAX_WALL_DISTANCE_MM * scale]
    areas = ndimage.gaussian_filter1d(
        np.bincount(nearest_indices, minlength=FREE_WALL_POINT_COUNT) * pixel_mm2, WALL_SMOOTHING_POINTS
    )
    steps = np.gradient(free_wall, axis=0)
    midwall = free_wall + areas[:, None] / 2 * np.cross(steps, normal) / np.sum(steps**2, 1).mean()
    lengths = np.linalg.norm(np.gradient(midwall, axis=0), axis=1)
    return areas / ndimage.gaussian_filter1d(lengths, WALL_SMOOTHING_POINTS)
