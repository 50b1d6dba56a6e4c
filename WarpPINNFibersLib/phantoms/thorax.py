"""The stationary tissues around a realistic heart: lung, liver, stomach, vessels and chest wall."""

import math

import numpy as np

from ..core.geometry import Array
from .heart_space import build_axial_rotation
from .shapes import Texture, compute_capsule_distance, compute_coverage, compute_ellipsoid_distance, paint_solid
from .tissues import BLOOD_INTENSITY, FAT_INTENSITY, LUNG_INTENSITY, MUSCLE_INTENSITY
from .variants import Variant

LIVER_INTENSITY = 0.33
"""Close to the intensity of the myocardium that slides along it."""


class Thorax:
    """The background anatomy. Each organ extends under the heart, so that contraction exposes no gap."""

    def __init__(self, variant: Variant, rotation_degrees: float, rng: np.random.Generator) -> None:
        """Sample the textures.

        Args:
            variant: The heart's shape.
            rotation_degrees: The heart's rotation about its long axis within the thorax.
            rng: The source of the textures.
        """
        self._variant = variant
        self._heart_to_thorax = build_axial_rotation(rotation_degrees).astype(np.float32)
        self._organ_texture = Texture.from_rng(rng, (5, 20))
        self._vessel_texture = Texture.from_rng(rng, (6, 18), z_stretch=2.5)

    def render_intensity(self, points: Array, unshifted_points: Array, edge_width_mm: float) -> Array:
        """Render the thorax.

        Args:
            points: Points [3, n] in heart space.
            unshifted_points: The same points without the breath-hold offset.
            edge_width_mm: The pixel size.

        Returns:
            Intensities [n], relative to blood.
        """
        points, unshifted_points = self._heart_to_thorax @ points, self._heart_to_thorax @ unshifted_points
        full_mask = np.ones(points.shape[1], bool)
        texture = self._organ_texture.evaluate_points(points, full_mask)
        vessels = compute_coverage(2.3 - self._vessel_texture.evaluate_points(points, full_mask), 0.7)
        image = LUNG_INTENSITY + 0.7 * vessels
        self._paint_mediastinum(image, points, texture, edge_width_mm)
        self._paint_abdomen(image, points, texture, vessels, edge_width_mm)
        # Breathing moves the organs with the diaphragm, and the chest wall hardly at all.
        self._paint_chest_wall(image, unshifted_points, edge_width_mm)
        return image

    def _paint_mediastinum(self, image: Array, points: Array, texture: Array, edge_width_mm: float) -> None:
        radius, base_z = self._variant.radius + self._variant.wall, self._variant.base_height
        mediastinum = compute_ellipsoid_distance(points, (-20, 0, base_z + 24), (radius + 22, radius + 10, 44))
        paint_solid(image, mediastinum + 1.5 * texture, 0.5 + 0.13 * texture, edge_width_mm)
        descending_aorta = compute_capsule_distance(
            points, (radius + 8, 70, base_z + 22), (radius + 22, -60, base_z + 62), 11
        )
        paint_solid(image, descending_aorta - 2, MUSCLE_INTENSITY, edge_width_mm)
        paint_solid(image, descending_aorta, BLOOD_INTENSITY, edge_width_mm)

    def _paint_abdomen(self, image: Array, points: Array, texture: Array, vessels: Array, edge_width_mm: float) -> None:
        x, y, z = points
        radius = self._variant.radius + self._variant.wall
        dome = 0.006 * np.square(np.maximum(x, 0)) + 0.25 * np.minimum(z + 10, 0)
        diaphragm_distance = radius - 9 + dome - y
        paint_solid(image, diaphragm_distance, LIVER_INTENSITY + 0.025 * texture + 0.45 * vessels, edge_width_mm)
        stomach = compute_ellipsoid_distance(points, (26, radius + 24, -35), (22, 17, 38))
        paint_solid(image, np.maximum(stomach - 6, diaphragm_distance + 3), 0.8 * FAT_INTENSITY, edge_width_mm)
        paint_solid(image, stomach - 3, MUSCLE_INTENSITY, edge_width_mm)
        paint_solid(image, stomach, 0.55 + 0.12 * texture, edge_width_mm)

    def _paint_chest_wall(self, image: Array, points: Array, edge_width_mm: float) -> None:
        variant, (x, y, z) = self._variant, points
        anterior, left, superior = (
            -0.68 * x - 0.45 * y - 0.58 * z,
            0.65 * x - 0.76 * z,
            0.34 * x - 0.89 * y + 0.29 * z,
        )
        chest_wall_offset = (
            math.hypot(0.82 * (variant.radius + variant.wall), 0.58 * (variant.apex_depth + variant.apex_wall)) + 12
        )
        depth = anterior + 0.0022 * np.square(left) - chest_wall_offset
        paint_solid(image, np.maximum(-depth - 12, -superior - 45), 0.8 * FAT_INTENSITY, edge_width_mm)
        paint_solid(image, -depth, 0.8 * MUSCLE_INTENSITY, edge_width_mm)
        paint_solid(image, np.hypot(depth - 6, 0.6 * (superior % 30 - 15)) - 4, 0.1, edge_width_mm)  # Ribs.
        paint_solid(image, 15 - depth, 1.1 * FAT_INTENSITY, edge_width_mm)
        paint_solid(image, 25 - depth, 0.0, edge_width_mm)
