"""Signed distance fields of a synthetic heart's chambers and great vessels at one cardiac phase."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.geometry import Array
from .kinematics import Deformation
from .right_truth import FOUR_CHAMBER_DEGREES
from .right_ventricle import compute_crescent_points, compute_free_wall_distance
from .shapes import compute_capsule_distance, compute_coverage, compute_ellipsoid_distance
from .variants import Variant


def compute_trabecular_depth(variant: Variant, material: Array) -> Array:
    """Compute the depth of the left ventricle's trabecular layer: maximal at the lateral apex, zero at the base.

    Args:
        variant: The heart's shape.
        material: End-diastolic points [3, ...] in heart space.

    Returns:
        Depths [...] in mm.
    """
    x, y, z = material
    apical_weight, lateral_cosine = compute_coverage(z - variant.base_height + 40, 70), x / np.sqrt(x * x + y * y + 1)
    return variant.trabeculae_mm * apical_weight * (0.7 + 0.3 * lateral_cosine)


@dataclass(frozen=True, eq=False)
class Chambers:
    """Signed distances [n] in mm, negative inside, at `points` [3, n] of heart space.

    The ventricles are defined at end-diastole and evaluated at the material coordinates of `points`.
    """

    deformation: Deformation
    points: Array

    @cached_property
    def material(self) -> Array:
        """The end-diastolic position [3, n] of each point."""
        return self.deformation.undeform_points(self.points)

    @cached_property
    def height_above_base(self) -> Array:
        """The end-diastolic height above the valve plane."""
        return self.material[2] - self.deformation.variant.base_height

    @cached_property
    def endocardium(self) -> Array:
        """The inner surface of the left ventricle's compact myocardium, extended beyond the base."""
        variant = self.deformation.variant
        return compute_ellipsoid_distance(
            self.material, (0, 0, 0), (variant.radius, variant.radius, variant.apex_depth)
        )

    @cached_property
    def epicardium(self) -> Array:
        """The outer surface of the left ventricle, extended beyond the base."""
        variant = self.deformation.variant
        radius = variant.radius + variant.wall
        centre = (*variant.epicardial_offset, 0)
        return compute_ellipsoid_distance(
            self.material, centre, (radius, radius, variant.apex_depth + variant.apex_wall)
        )

    @cached_property
    def contraction(self) -> Array:
        """The contraction of the nearest endocardium: 0 at end-diastole, 1 at a healthy end-systole."""
        return self.deformation.compute_contraction(self.material)

    @cached_property
    def blood_border(self) -> Array:
        """The endocardium, offset inwards by the compacted trabeculae, which have the intensity of myocardium."""
        variant = self.deformation.variant
        if not variant.compaction:
            return self.endocardium
        return self.endocardium + variant.compaction * self.contraction * compute_trabecular_depth(
            variant, self.material
        )

    @cached_property
    def myocardium(self) -> Array:
        """The left ventricle's compact myocardium."""
        return np.maximum(np.maximum(self.epicardium, -self.endocardium), self.height_above_base)

    @cached_property
    def azimuth_vector(self) -> tuple[Array, Array]:
        """The x and y components of the end-diastolic unit vector that points away from the long axis."""
        x, y, _ = self.material
        radius = np.sqrt(x * x + y * y) + 1e-9
        return x / radius, y / radius

    @cached_property
    def right_free_wall(self) -> Array:
        """The inner surface of the free wall, which meets the epicardium at azimuths of 120° and 240°."""
        return compute_free_wall_distance(self.deformation.variant, self.material)

    @cached_property
    def right_blood(self) -> Array:
        """The right ventricle up to the tricuspid valve, and its outflow tract, anterior to the aorta."""
        variant = self.deformation.variant
        axis_distance, base_z = variant.radius + variant.wall + 0.35 * variant.right.width, variant.base_height
        start, end = (
            (-0.85 * axis_distance, -0.55 * axis_distance, base_z),
            (-0.4 * axis_distance, -1.0 * axis_distance, base_z + 30),
        )
        outflow = np.maximum(compute_capsule_distance(self.material, start, end, 11.5), -self.height_above_base - 2)
        return np.minimum(np.maximum(self.right_free_wall, self.height_above_base), outflow)

    @cached_property
    def valve_centre(self) -> tuple[float, float, float]:
        """The current centre of the mitral annulus."""
        variant = self.deformation.variant
        annulus = np.array([[variant.radius, -variant.radius], [0, 0], [variant.base_height] * 2], float)
        x, y, z = self.deformation.deform_points(annulus).mean(1).tolist()
        return x, y, z

    @cached_property
    def left_atrium(self) -> Array:
        """An ellipsoid with a stationary roof, so that it fills as the base descends."""
        variant = self.deformation.variant
        bottom_z, top_z = self.valve_centre[2] - 16, variant.base_height + 42
        radius = variant.radius * (0.82 + 0.1 * self.deformation.state.shortening)
        return compute_ellipsoid_distance(
            self.points, (4, 5, (bottom_z + top_z) / 2), (radius, radius, (top_z - bottom_z) / 2)
        )

    @cached_property
    def right_atrium(self) -> Array:
        """An ellipsoid with a stationary roof, whose floor moves with the tricuspid valve."""
        variant = self.deformation.variant
        inlet = compute_crescent_points(variant, np.array([FOUR_CHAMBER_DEGREES]), np.array([variant.base_height]), 0.4)
        x, y, z = self.deformation.deform_points(inlet)[:, 0].tolist()
        bottom_z, top_z, radius = z - 22, variant.base_height + 38, 0.55 * variant.right.width
        return compute_ellipsoid_distance(
            self.points, (x, y, (bottom_z + top_z) / 2), (radius, 26, (top_z - bottom_z) / 2)
        )

    @cached_property
    def aorta(self) -> Array:
        """A capsule that starts at the base, beside the anteroseptal wall."""
        x, y, z = self.valve_centre
        radius = self.deformation.variant.radius
        return compute_capsule_distance(
            self.points, (x - 0.45 * radius, y - 0.3 * radius, z + 3), (-radius - 8, -20, z + 50), 11
        )

    @cached_property
    def ventricles(self) -> Array:
        """The outer surface of both ventricles."""
        right = self.right_blood - self.deformation.variant.right.wall
        return np.minimum(np.maximum(self.epicardium, self.height_above_base), right)

    @cached_property
    def whole_heart(self) -> Array:
        """The outer surface of all four chambers and the aorta."""
        return np.minimum.reduce([self.ventricles, self.left_atrium, self.right_atrium, self.aorta])
