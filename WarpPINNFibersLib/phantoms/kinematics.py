"""The deformation of a synthetic heart at one phase, and its inverse. The wall's volume ratio is exact.

A point has prolate spheroidal coordinates about the foci z = ±d of the endocardium: the spheroid through it has the
major semi-axis d + e, and m = z / (d + e) ranges from −1 at the apex to 1. The enclosed volume, per unit of m and of
azimuth, is

    W(e, m) = e d² (1 − m²) + d e² + e³ / 3.

The cycle prescribes a shorter, narrower endocardium. Every other point conserves its m and the volume between itself
and the endocardium, so the wall thickens along its normals with almost no shear. A lesion changes the prescribed radius
and maps m to m′, for which the volume is divided by ∂m′/∂m. Twist, shear, rocking and translation conserve volume, and
are applied last. The right ventricle's own motion is applied first.

The inverse needs only scalar Newton iterations on these formulas. It shares no code with the inversion of fitted
motions, which it is used to validate.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..core.geometry import Array
from .cycle import CycleState
from .heart_space import compute_aha_sector, compute_radial_direction
from .right_ventricle import FreeWallDeformation
from .shapes import remap_coordinate
from .variants import Variant

COMPRESSIBLE_CAVITY_FRACTION = 0.85
"""The inner fraction of the cavity's volume that absorbs the ejection. It ends about 2 mm from the wall."""
HEALTHY_NARROWING = 0.3
"""The narrowing at which the trabeculae are fully compacted and the papillary muscles touch the wall."""
DIFFERENCE_STEP_MM = 1e-3
"""The step size of the central differences for gradients."""
EPSILON = 1e-9


@dataclass(frozen=True)
class Deformation:
    """The map of heart space from end-diastole to `state`, and its inverse. It preserves float32."""

    variant: Variant
    state: CycleState

    def deform_points(self, material: Array) -> Array:
        """Map points from end-diastole to `state`.

        Args:
            material: End-diastolic points [3, ...] in heart space.

        Returns:
            The deformed points [3, ...].
        """
        points = FreeWallDeformation(self.variant, self.state).deform_points(material)
        e, m, cos, sin = _to_spheroidal(points, self._reference_focus)
        azimuth_weight = self._compute_lesion_azimuth_weight(cos, sin)
        deformed_m, m_derivative = self._compute_meridional_map(m, azimuth_weight)
        breakpoint_volume, deformed_breakpoint_volume = self._compute_breakpoints(
            m, deformed_m, m_derivative, cos, azimuth_weight
        )
        volume = remap_coordinate(
            _compute_volume_coordinate(e, m, self._reference_focus),
            breakpoint_volume,
            deformed_breakpoint_volume,
            self._wall_volume_ratio / m_derivative,
        )
        contracted_points = _from_spheroidal(volume, deformed_m, cos, sin, self._focus)
        deformed_points = self._apply_shear(self._apply_twist(contracted_points, 1), 1)
        return self._apply_rocking(deformed_points, 1) + self._compute_translation(deformed_points)

    def undeform_points(self, deformed_points: Array) -> Array:
        """Map points from `state` to end-diastole.

        Args:
            deformed_points: Deformed points [3, ...] in heart space.

        Returns:
            The end-diastolic points [3, ...].
        """
        unrocked_points = self._apply_rocking(deformed_points - self._compute_translation(deformed_points), -1)
        e, deformed_m, cos, sin = _to_spheroidal(
            self._apply_twist(self._apply_shear(unrocked_points, -1), -1), self._focus
        )
        azimuth_weight = self._compute_lesion_azimuth_weight(cos, sin)
        m = deformed_m
        for _ in range(_get_newton_step_count(deformed_points)):
            estimated_m, m_derivative = self._compute_meridional_map(m, azimuth_weight)
            m = m if self.variant.lesion is None else np.clip(m - (estimated_m - deformed_m) / m_derivative, -1, 1)
        breakpoint_volume, deformed_breakpoint_volume = self._compute_breakpoints(
            m, deformed_m, m_derivative, cos, azimuth_weight
        )
        volume = remap_coordinate(
            _compute_volume_coordinate(e, deformed_m, self._focus),
            deformed_breakpoint_volume,
            breakpoint_volume,
            m_derivative / self._wall_volume_ratio,
        )
        points = _from_spheroidal(volume, m, cos, sin, self._reference_focus)
        return FreeWallDeformation(self.variant, self.state).undeform_points(points)

    def push_forward(self, material: Array, directions: Array) -> Array:
        """Apply the deformation gradient to directions, by central differences.

        Args:
            material: End-diastolic points [3, n] in heart space.
            directions: v [3, c, n]: c directions at each point.

        Returns:
            F v [3, c, n].
        """
        positive_step, negative_step = (
            self.deform_points(material[:, None] + sign * DIFFERENCE_STEP_MM * directions) for sign in (1, -1)
        )
        return (positive_step - negative_step) / (2 * DIFFERENCE_STEP_MM)

    def compute_contraction(self, material: Array) -> Array:
        """Compute the contraction of the endocardium nearest to each point.

        Args:
            material: End-diastolic points [3, ...] in heart space.

        Returns:
            Values [...] from 0 at end-diastole to 1 at a healthy end-systole.
        """
        _, m, cos, sin = _to_spheroidal(material, self._reference_focus)
        narrowing = self._compute_narrowing(m, cos, self._compute_lesion_azimuth_weight(cos, sin))
        return np.clip(narrowing / HEALTHY_NARROWING, 0, 1)

    @property
    def _wall_volume_ratio(self) -> float:
        return 1 - (1 - self.variant.wall_volume) * self.state.narrowing

    @property
    def _length_stretch(self) -> float:
        return 1 - self.variant.shortening * self.state.shortening

    @property
    def _reference_focus(self) -> float:
        return math.sqrt(self.variant.apex_depth**2 - self.variant.radius**2)

    @property
    def _focus(self) -> float:
        radius = self.variant.radius * (1 - self.variant.narrowing * self.state.narrowing)
        return math.sqrt((self.variant.apex_depth * self._length_stretch) ** 2 - radius**2)

    def _compute_translation(self, template: Array) -> Array:
        """Compute `swing_mm` plus the descent that leaves the apex `apex_fraction` of the shortening."""
        descent = (1 - self.variant.apex_fraction) * self.variant.apex_depth * (1 - self._length_stretch)
        lateral_translation = [distance * self.state.twist for distance in self.variant.swing_mm]
        return np.array([*lateral_translation, -descent], template.dtype).reshape(3, *[1] * (template.ndim - 1))

    def _apply_twist(self, points: Array, sign: int) -> Array:
        """Rotate each short-axis plane rigidly: viewed from the apex, anticlockwise below the pivot, else clockwise."""
        x, y, z = points
        length = self.variant.cavity_length
        pivot = self.variant.base_height - 0.38 * length
        rate = sign * math.radians(self.variant.twist_degrees) * self.state.twist / (length * 2 / 3)
        angle = rate * (pivot - z / self._length_stretch)
        cos, sin = np.cos(angle), np.sin(angle)
        return np.stack([cos * x + sin * y, cos * y - sin * x, z])

    def _apply_shear(self, points: Array, sign: int) -> Array:
        """Rotate and axially translate each coaxial cylinder rigidly, by an amount that varies across the wall."""
        variant, (x, y, z) = self.variant, points
        if not any(variant.shear):
            return points
        midwall_radius = variant.radius * (1 - variant.narrowing * self.state.narrowing) + variant.wall / 2
        signed_depth = (
            sign
            * self.state.narrowing
            * variant.wall
            * np.tanh((np.sqrt(x * x + y * y) - midwall_radius) / variant.wall)
        )
        angle = signed_depth * (variant.shear[0] / midwall_radius)
        cos, sin = np.cos(angle), np.sin(angle)
        return np.stack([cos * x + sin * y, cos * y - sin * x, z + variant.shear[1] * signed_depth])

    def _apply_rocking(self, points: Array, sign: int) -> Array:
        """Translate each short-axis plane in proportion to its distance from the base."""
        variant, (x, y, z) = self.variant, points
        if not any(variant.rocking_mm):
            return points
        weight = (variant.base_height - z) * (sign * self.state.shortening / variant.cavity_length)
        return np.stack([x + variant.rocking_mm[0] * weight, y + variant.rocking_mm[1] * weight, z])

    def _compute_narrowing(self, m: Array, cos: Array, azimuth_weight: Array) -> Array:
        excess = self.variant.lateral_excess * cos - self.variant.apical_excess * m
        activation = self.state.narrowing * (1 + excess * (1 - m * m))
        if self.variant.lesion is not None:
            weight = azimuth_weight * self._compute_lesion_profile(m)[1] * _compute_axis_taper(m)[0]
            activation = activation + weight * (self.state.lesion - activation)
        return self.variant.narrowing * activation

    def _compute_breakpoints(
        self, m: Array, deformed_m: Array, m_derivative: Array, cos: Array, azimuth_weight: Array
    ) -> tuple[Array, Array]:
        """Compute W at the inner boundary of the incompressible layer, at end-diastole and at `state`."""
        variant = self.variant
        radius = variant.radius * (1 - self._compute_narrowing(m, cos, azimuth_weight))
        cavity = _compute_volume_coordinate(variant.apex_depth - self._reference_focus, m, self._reference_focus)
        deformed_cavity = _compute_volume_coordinate(
            np.sqrt(radius * radius + self._focus**2) - self._focus, deformed_m, self._focus
        )
        incompressible_layer = (1 - COMPRESSIBLE_CAVITY_FRACTION) * cavity
        return (
            cavity - incompressible_layer,
            deformed_cavity - incompressible_layer * self._wall_volume_ratio / m_derivative,
        )

    def _compute_lesion_azimuth_weight(self, cos: Array, sin: Array) -> Array:
        """Compute a weight that is 1 at the lesion's azimuth and decays to 0 on both sides."""
        lesion = self.variant.lesion
        if lesion is None:
            return np.zeros((), cos.dtype)
        x, y, _ = compute_radial_direction(compute_aha_sector(lesion.segment, self.variant).azimuth_degrees).tolist()
        normalised_distance = (1 - x * cos - y * sin) / (1 - math.cos(math.radians(lesion.half_angle_degrees)))
        square = 1 + normalised_distance * normalised_distance
        return 1 / (square * np.sqrt(np.sqrt(square)))

    def _compute_lesion_profile(self, m: Array) -> tuple[Array, Array]:
        """Compute the integral over m of a flat-topped meridional weight, and the weight."""
        lesion = self.variant.lesion
        assert lesion is not None
        width = lesion.half_length_mm / self.variant.apex_depth
        normalised_distance = (m - compute_aha_sector(lesion.segment, self.variant).z / self.variant.apex_depth) / width
        quartic = 1 + np.square(normalised_distance * normalised_distance)
        root = np.sqrt(np.sqrt(quartic))
        return width * normalised_distance / root, 1 / (quartic * root)

    def _compute_meridional_map(self, m: Array, azimuth_weight: Array) -> tuple[Array, Array]:
        """Compute m′ and ∂m′/∂m. A lesion shortens less, and the rest of its meridian compensates."""
        if self.variant.lesion is None:
            return m, np.ones((), m.dtype)
        apex_integral, top_integral = self._compute_lesion_profile(np.array([-1.0, 1.0]))[0].tolist()
        integral, weight = self._compute_lesion_profile(m)
        mean_weight = (top_integral - apex_integral) / 2
        excess = integral - apex_integral - mean_weight * (m + 1)
        taper, taper_slope = _compute_axis_taper(m)
        gain = azimuth_weight * (0.8 * self.variant.shortening * (self.state.narrowing - self.state.lesion))
        return m + gain * excess * taper, 1 + gain * ((weight - mean_weight) * taper + excess * taper_slope)


def _compute_axis_taper(m: Array) -> tuple[Array, Array]:
    """Compute 1 − m⁸ and its derivative. Terms that depend on azimuth must vanish on the axis, for continuity."""
    square = m * m
    m_to_the_7 = square * square * square * m
    return 1 - m_to_the_7 * m, -8 * m_to_the_7


def _compute_volume_coordinate(e: Array | float, m: Array, focus: float) -> Array:
    """Compute W(e, m)."""
    return e * (focus**2 * (1 - m * m) + e * (focus + e / 3))


def _to_spheroidal(points: Array, focus: float) -> tuple[Array, Array, Array, Array]:
    """Compute e, m, and the x and y components of the radial unit vector."""
    x, y, z = points
    square = x * x + y * y
    major_semiaxis = (np.sqrt(square + np.square(z + focus)) + np.sqrt(square + np.square(z - focus))) / 2
    radius = np.sqrt(square) + EPSILON
    return np.maximum(major_semiaxis - focus, 0), np.clip(z / major_semiaxis, -1, 1), x / radius, y / radius


def _from_spheroidal(volume: Array, m: Array, cos: Array, sin: Array, focus: float) -> Array:
    """Solve the cubic W(e, m) = `volume` for e, starting from its quadratic part's root, and return the point."""
    sin_squared = np.maximum(1 - m * m, 0)
    linear = focus**2 * sin_squared + EPSILON
    e = 2 * volume / (linear + np.sqrt(linear * linear + 4 * focus * volume))
    for _ in range(_get_newton_step_count(volume)):
        e = (volume + e * e * (focus + e * (2 / 3))) / (linear + e * (2 * focus + e))
    radius = np.sqrt(e * (e + 2 * focus) * sin_squared)
    return np.stack([radius * cos, radius * sin, (focus + e) * m])


def _get_newton_step_count(template: Array) -> int:
    """Return the step count that gives 1 µm in float32 (images) and rounding error in float64 (true motion)."""
    return 2 if template.dtype == np.float32 else 6
