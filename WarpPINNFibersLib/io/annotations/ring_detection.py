"""Detection of ring shapes in one slice, which identifies the myocardium and the region that it encloses."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ...core.geometry import Array
from ...segmentation.connected_components import keep_large_components

MIN_WALL_FRACTION = 0.55
"""Fraction of the circumference. A shape with less is a crescent."""
CORE_DISTANCE_FRACTION = 0.9
"""The interior's core is where the distance from the wall is at least this fraction of its maximum."""
MAX_OFFSET_RADII, MAX_OFFSET_CLEARANCES = 0.35, 0.7
"""A hole whose offset from the centre exceeds both is not a cavity, but for example an excluded papillary muscle."""
MAX_WALL_RADIUS_RATIO, MAX_INTERIOR_RADIUS_RATIO = 1.6, 1.15
"""Multiples of the median inner radius, beyond which a sector is a gap, and of the local one, where the interior ends.
"""
_SECTOR_COUNT = 24
_ANGLES = np.linspace(0, np.pi, 16, endpoint=False)
_POLYGON_NORMALS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])


@dataclass(frozen=True, eq=False)
class Ring:
    """A wall in one slice, closed or open."""

    interior: Array
    """Mask [j, i] of the enclosed pixels."""
    closure: float
    """Fraction of the circumference that has wall."""
    radius_mm: float
    """Radius of the largest inscribed circle."""


def _rasterise_bounding_polygon(mask: Array) -> Array:
    """Rasterise the smallest 32-sided polygon with fixed edge directions that contains a 2D mask."""
    polygon = np.zeros_like(mask)
    if mask.any():
        box = ndimage.find_objects(mask.view(np.uint8))[0]
        projections = np.moveaxis(np.indices(mask[box].shape), 0, -1) @ _POLYGON_NORMALS
        mask_projections = projections[mask[box]]
        polygon[box] = (
            (projections >= mask_projections.min(0) - 1e-6) & (projections <= mask_projections.max(0) + 1e-6)
        ).all(-1)
    return polygon


def find_ring(mask: Array, pixel_mm: Array) -> Ring | None:
    """Detect a ring that surrounds more than half of a central interior.

    Args:
        mask: Mask [j, i].
        pixel_mm: Pixel spacing [2] along j and i.

    Returns:
        The ring, or None if the mask forms none.
    """
    polygon = _rasterise_bounding_polygon(mask)
    gaps = polygon & ~mask
    if not gaps.any():
        return None
    clearance = ndimage.distance_transform_edt(~mask, sampling=pixel_mm) * gaps
    pixels_mm = np.moveaxis(np.indices(mask.shape), 0, -1) * pixel_mm
    core = keep_large_components(clearance >= CORE_DISTANCE_FRACTION * clearance.max(), 1)
    offsets = pixels_mm - pixels_mm[core].mean(0)
    outer_radius = np.sqrt(polygon.sum() * pixel_mm.prod() / np.pi)
    max_offset = max(MAX_OFFSET_RADII * outer_radius, MAX_OFFSET_CLEARANCES * clearance.max())
    if np.linalg.norm(offsets[polygon].mean(0)) > max_offset:
        return None

    regions, _ = ndimage.label(~np.pad(mask, 1))
    region = regions[1:-1, 1:-1][core][0]
    if region != regions[0, 0]:
        return Ring(regions[1:-1, 1:-1] == region, 1.0, clearance.max())
    return _close_open_ring(mask, polygon, offsets)


def _close_open_ring(mask: Array, polygon: Array, offsets: Array) -> Ring | None:
    """Find the interior of an open ring, by interpolating its inner radius across the gap."""
    radius, angle = np.linalg.norm(offsets, axis=-1), np.arctan2(offsets[..., 0], offsets[..., 1])
    sector = (angle / (2 * np.pi) * _SECTOR_COUNT).round().astype(int) % _SECTOR_COUNT
    inner_radii = np.full(_SECTOR_COUNT, np.inf)
    np.minimum.at(inner_radii, sector[mask], radius[mask])
    has_wall = inner_radii < MAX_WALL_RADIUS_RATIO * np.median(inner_radii[np.isfinite(inner_radii)])
    if has_wall.mean() <= MIN_WALL_FRACTION:
        return None
    boundary_radius = np.interp(
        angle, np.flatnonzero(has_wall) * 2 * np.pi / _SECTOR_COUNT, inner_radii[has_wall], period=2 * np.pi
    )
    # In sectors with wall, the wall itself is the boundary.
    bounded_by_wall = has_wall[sector] & (radius < MAX_INTERIOR_RADIUS_RATIO * boundary_radius) & polygon
    interior = ((radius < boundary_radius) | bounded_by_wall) & ~mask
    return (
        Ring(keep_large_components(interior, 1), float(has_wall.mean()), inner_radii.min()) if interior.any() else None
    )
