"""Gauss quadrature nodes in AHA segments 1 to 16 of a synthetic wall, with the exact strain directions at each."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import leggauss

from ..core.geometry import Array
from .heart_space import compute_aha_sector, compute_radial_direction
from .variants import Variant


@dataclass(frozen=True, eq=False)
class WallNodes:
    """Quadrature nodes at end-diastole. Points and directions are [3, n] in heart space."""

    points: Array
    segment: Array
    depth: Array
    """0 at the endocardium, 1 at the epicardium."""
    volumes: Array
    areas: Array
    """Proportional to the area that each node represents on the surface of its depth."""
    directions: dict[str, Array]
    """Unit vectors by strain component."""
    endocardium: Array
    epicardium: Array
    """The intersections of the normal through each node with the two surfaces."""


def compute_wall_points(variant: Variant, depth: Array | float, z: Array, radial_direction: Array) -> Array:
    """Compute end-diastolic points on ellipsoids whose radii and centres are linear in the transmural depth.

    Args:
        variant: The heart's shape.
        depth: 0 at the endocardium, 1 at the epicardium.
        z: Heights [...] in heart space, in mm.
        radial_direction: Unit vectors [3, ...] from `compute_radial_direction`.

    Returns:
        Points [3, ...] in heart space.
    """
    radius, length = _compute_radii(variant, depth)
    x, y, _ = radial_direction * radius * np.sqrt(np.maximum(1 - (z / length) ** 2, 0))
    offset_x, offset_y = variant.epicardial_offset
    return np.stack([x + depth * offset_x, y + depth * offset_y, np.broadcast_to(z, x.shape)])


def build_wall_nodes(variant: Variant) -> WallNodes:
    """Build the quadrature nodes of a wall.

    Args:
        variant: The heart's shape.

    Returns:
        The nodes of segments 1 to 16.
    """
    segment, depth, z, azimuth, weights = np.concatenate(
        [_build_segment_nodes(variant, n) for n in range(1, 17)], axis=1
    )
    radius, length = _compute_radii(variant, depth)
    points = compute_wall_points(variant, depth, z, compute_radial_direction(azimuth))
    offset = np.array([*variant.epicardial_offset, 0])[:, None]
    centred_points = points - depth * offset
    gradient = centred_points / np.stack([radius, radius, length]) ** 2
    gradient_norm = np.linalg.norm(gradient, axis=0)
    radial, circumferential = gradient / gradient_norm, compute_radial_direction(azimuth + 90)
    longitudinal = np.cross(circumferential, radial, axis=0)
    # Towards the base, a right-handed helix runs clockwise as viewed from the apex.
    helix = np.radians(np.interp(depth, (0, 1), variant.helix_degrees))
    fiber = np.sin(helix) * longitudinal - np.cos(helix) * circumferential
    # ½ ∂r²/∂depth, where r² = radius² (1 − z²/length²).
    area_derivative = radius * variant.wall * (1 - (z / length) ** 2) + radius**2 * z**2 * variant.apex_wall / length**3
    area_derivative += (centred_points * offset).sum(0)
    return WallNodes(
        points=points,
        segment=segment.astype(int),
        depth=depth,
        volumes=weights * area_derivative,
        areas=weights * radius**2 * gradient_norm,
        directions={"circumferential": circumferential, "radial": radial, "longitudinal": longitudinal, "fiber": fiber},
        endocardium=_intersect_ellipsoid(variant, 0, points, radial),
        epicardium=_intersect_ellipsoid(variant, 1, points, radial),
    )


def _compute_radii(variant: Variant, depth: Array | float) -> tuple[Array, Array]:
    depth = np.asarray(depth)
    return variant.radius + depth * variant.wall, variant.apex_depth + depth * variant.apex_wall


def _build_segment_nodes(variant: Variant, segment: int) -> Array:
    """Build rows of segment, depth, z, azimuth and weight, with two depths in each third of the wall."""
    sector = compute_aha_sector(segment, variant)
    (depth_nodes, depth_weights), (surface_nodes, surface_weights) = leggauss(2), leggauss(6)
    depths = np.concatenate([(layer_index + (depth_nodes + 1) / 2) / 3 for layer_index in range(3)])
    azimuths = sector.azimuth_degrees + sector.half_angle_degrees * surface_nodes
    coordinates = np.meshgrid(depths, sector.z + sector.half_length * surface_nodes, azimuths, indexing="ij")
    weights = np.einsum("a,b,c->abc", np.tile(depth_weights, 3) / 6, surface_weights, surface_weights)
    weights *= sector.half_length * np.radians(sector.half_angle_degrees)
    return np.stack([np.full_like(weights, segment), *coordinates, weights]).reshape(5, -1)


def _intersect_ellipsoid(variant: Variant, depth: float, points: Array, directions: Array) -> Array:
    """Find where the rays from `points` along `directions` exit the ellipsoid at `depth`."""
    radius, length = _compute_radii(variant, depth)
    radii = np.stack([radius, radius, length])[:, None]
    p, v = (points - depth * np.array([*variant.epicardial_offset, 0])[:, None]) / radii, directions / radii
    a, b, c = (v * v).sum(0), (p * v).sum(0), (p * p).sum(0) - 1
    return points + directions * (np.sqrt(b * b - a * c) - b) / a
