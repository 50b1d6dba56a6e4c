"""The shape of a synthetic right ventricle, and the motion that it adds to the left ventricle's.

Both are defined in cylindrical coordinates about the epicardium's axis. The cavity is a crescent on the epicardium. In
systole the free wall first moves radially towards the septum, thickening so that it nearly conserves its volume, and
then slides towards the apex. Each step changes one coordinate, so the inverse is exact and the map does not fold.
Neither step moves the left ventricle's wall.
"""

from dataclasses import dataclass

import numpy as np

from ..core.geometry import Array
from .cycle import CycleState
from .heart_space import compute_radial_direction
from .shapes import remap_coordinate
from .variants import Variant

LENGTH_FRACTION = 0.88
"""The right ventricle's length, as a fraction of the left cavity's."""
EDGE_COSINE = -0.45
"""The cosine of the azimuth where the crescent's width is 0: 3° outside the insertions, where it is one pixel wide."""
ATTACHED_LAYER_MM = 2.0
"""Points within this distance of the epicardium move with the left ventricle, so that the motion is smooth there."""
HALF_SLIDING_DISTANCE_MM = 7.0
"""The distance beyond the attached layer at which the sliding reaches half of its maximum."""


def compute_apex_z(variant: Variant) -> float:
    """Compute the height of the right ventricle's apex.

    Args:
        variant: The heart's shape.

    Returns:
        The end-diastolic z in heart space, in mm.
    """
    return variant.base_height - LENGTH_FRACTION * variant.cavity_length


def _compute_epicardial_radius(variant: Variant, z: Array) -> Array:
    """Compute the left ventricle's outer radius at each `z`. It is constant from 10 mm above the base."""
    height = np.minimum(z, variant.base_height + 10) / (variant.apex_depth + variant.apex_wall)
    return (variant.radius + variant.wall) * np.sqrt(np.maximum(1 - height * height, 0))


def _compute_cavity_width(variant: Variant, cos: Array, sin: Array, z: Array) -> Array:
    """Compute the cavity's end-diastolic radial width, which is maximal at the base and limited by the diaphragm."""
    height = np.clip((z - compute_apex_z(variant)) / (LENGTH_FRACTION * variant.cavity_length), 0, 1)
    axial_profile = height * (2 - height)
    azimuthal_profile = _compute_smooth_root(_compute_crescent_coordinate(cos)) * (
        1 + (0.75 - 0.7 * height * height * (3 - 2 * height)) * sin
    )
    width = (
        variant.right.width * _compute_smooth_root(axial_profile) * (0.55 + 0.45 * axial_profile) * azimuthal_profile
    )
    inferior_component = np.maximum(sin, 0)
    diaphragm_y = variant.radius + variant.wall + 0.2 * variant.right.width
    saturation = np.square(
        width * inferior_component / (diaphragm_y - _compute_epicardial_radius(variant, z) * inferior_component)
    )
    return width / np.sqrt(np.sqrt(1 + saturation * saturation))


def compute_crescent_points(variant: Variant, azimuth_degrees: Array, z: Array, width_fraction: Array | float) -> Array:
    """Compute end-diastolic points in the cavity. The three coordinates are broadcast together.

    Args:
        variant: The heart's shape.
        azimuth_degrees: The azimuth about the epicardium's axis.
        z: The height in heart space, in mm.
        width_fraction: 0 at the septum, 1 at the free wall.

    Returns:
        Points [3, ...] in heart space.
    """
    cos, sin, _ = compute_radial_direction(azimuth_degrees)
    return _to_cartesian(variant, width_fraction * _compute_cavity_width(variant, cos, sin, z), cos, sin, z)


def compute_free_wall_distance(variant: Variant, material: Array) -> Array:
    """Compute the signed distance to the free wall's inner surface at end-diastole.

    Args:
        variant: The heart's shape.
        material: End-diastolic points [3, ...] in heart space.

    Returns:
        Distances [...] in mm, negative on the side of the septum.
    """
    distance = np.full(material.shape[1:], 30, material.dtype)
    is_septal_side = material[0] < variant.epicardial_offset[0]
    radial_offset, cos, sin, z = _to_cylindrical(variant, material[:, is_septal_side])
    width, step = _compute_cavity_width(variant, cos, sin, z), 0.03
    radius = variant.radius + variant.wall + width
    slope = (_compute_cavity_width(variant, cos - step * sin, sin + step * cos, z) - width) / (step * radius)
    edge_penalty = 40 * np.maximum(cos - EDGE_COSINE + 0.04, 0) + 3 * np.maximum(compute_apex_z(variant) + 1 - z, 0)
    distance[is_septal_side] = (radial_offset - width) / np.sqrt(1 + slope * slope) + edge_penalty
    return distance


@dataclass(frozen=True)
class FreeWallDeformation:
    """The free wall's motion from end-diastole to `state`, relative to a stationary left ventricle."""

    variant: Variant
    state: CycleState

    def deform_points(self, material: Array) -> Array:
        """Map points from end-diastole to `state`.

        Args:
            material: End-diastolic points [3, ...] in heart space.

        Returns:
            The deformed points [3, ...].
        """
        is_moving, (radial_offset, cos, sin, z) = self._select_moving_points(material)
        breakpoint_offset, deformed_breakpoint_offset, slope = self._compute_breakpoints(cos, sin, z)
        radial_offset = remap_coordinate(radial_offset, breakpoint_offset, deformed_breakpoint_offset, slope)
        z = z - self._compute_sliding_fraction(radial_offset, cos) * np.maximum(z - compute_apex_z(self.variant), 0)
        return self._replace_points(material, is_moving, radial_offset, cos, sin, z)

    def undeform_points(self, deformed_points: Array) -> Array:
        """Map points from `state` to end-diastole.

        Args:
            deformed_points: Deformed points [3, ...] in heart space.

        Returns:
            The end-diastolic points [3, ...].
        """
        is_moving, (radial_offset, cos, sin, z) = self._select_moving_points(deformed_points)
        sliding_fraction = self._compute_sliding_fraction(radial_offset, cos)
        z = z + sliding_fraction / (1 - sliding_fraction) * np.maximum(z - compute_apex_z(self.variant), 0)
        breakpoint_offset, deformed_breakpoint_offset, slope = self._compute_breakpoints(cos, sin, z)
        return self._replace_points(
            deformed_points,
            is_moving,
            remap_coordinate(radial_offset, deformed_breakpoint_offset, breakpoint_offset, 1 / slope),
            cos,
            sin,
            z,
        )

    def _select_moving_points(self, points: Array) -> tuple[Array, tuple[Array, Array, Array, Array]]:
        """Return the mask of the moving points, and their cylindrical coordinates relative to the attached layer."""
        radial_offset, cos, sin, z = _to_cylindrical(self.variant, points)
        is_moving = (radial_offset > ATTACHED_LAYER_MM) & (cos < EDGE_COSINE)
        return is_moving, (radial_offset[is_moving] - ATTACHED_LAYER_MM, cos[is_moving], sin[is_moving], z[is_moving])

    def _replace_points(
        self, points: Array, is_moving: Array, radial_offset: Array, cos: Array, sin: Array, z: Array
    ) -> Array:
        points = points.copy()
        points[:, is_moving] = _to_cartesian(self.variant, radial_offset + ATTACHED_LAYER_MM, cos, sin, z)
        return points

    def _compute_breakpoints(self, cos: Array, sin: Array, z: Array) -> tuple[Array, Array, Array]:
        """Compute the blood's outer boundary at end-diastole and at `state`, and the radial stretch beyond it."""
        width = _compute_cavity_width(self.variant, cos, sin, z)
        blood_width = width * width / (width + 4)
        deformed_width = blood_width * (1 - self.variant.right.narrowing * self.state.narrowing)
        inner_radius = _compute_epicardial_radius(self.variant, z) + ATTACHED_LAYER_MM + 1
        return (
            1 + blood_width,
            1 + deformed_width,
            (inner_radius + blood_width)
            / (inner_radius + deformed_width)
            / (1 - self._compute_sliding_fraction(deformed_width, cos)),
        )

    def _compute_sliding_fraction(self, radial_offset: Array, cos: Array) -> Array:
        """Compute the fraction by which a point's height above the right ventricle's apex decreases."""
        radial_term, azimuthal_term = (
            np.square(radial_offset / HALF_SLIDING_DISTANCE_MM),
            np.square(_compute_crescent_coordinate(cos) / 0.3),
        )
        return (
            self.variant.right.sliding
            * self.state.shortening
            * radial_term
            / (1 + radial_term)
            * azimuthal_term
            / (1 + azimuthal_term)
        )


def _compute_crescent_coordinate(cos: Array) -> Array:
    """Compute a coordinate that is 0 at the crescent's edges and 1 opposite the middle of the septum."""
    return np.maximum(EDGE_COSINE - cos, 0) / (1 + EDGE_COSINE)


def _compute_smooth_root(value: Array) -> Array:
    """Approximate the square root, which rounds the crescent's tips, with zero slope at 0 for a smooth motion."""
    root = np.sqrt(value * value + 0.01)
    return value * value / (root * np.sqrt(root))


def _to_cylindrical(variant: Variant, points: Array) -> tuple[Array, Array, Array, Array]:
    """Compute the in-plane distance beyond the epicardium, the x and y of the radial unit vector, and z."""
    x, y, z = points[0] - variant.epicardial_offset[0], points[1] - variant.epicardial_offset[1], points[2]
    radius = np.sqrt(x * x + y * y) + 1e-9
    return radius - _compute_epicardial_radius(variant, z), x / radius, y / radius, z


def _to_cartesian(variant: Variant, radial_offset: Array, cos: Array, sin: Array, z: Array) -> Array:
    radius, (x, y) = _compute_epicardial_radius(variant, z) + radial_offset, variant.epicardial_offset
    return np.stack(np.broadcast_arrays(x + radius * cos, y + radius * sin, z))
