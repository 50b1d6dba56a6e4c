"""Tissue intensities of a synthetic heart in a balanced steady-state sequence: blood 1, myocardium about 0.3."""

from typing import Protocol

import numpy as np

from ..core.geometry import Array
from .chambers import Chambers
from .shapes import Texture, paint_solid

BLOOD_INTENSITY, MUSCLE_INTENSITY, FAT_INTENSITY, LUNG_INTENSITY = 1.0, 0.3, 1.1, 0.04
RIGHT_BLOOD_RATIO = 0.9


class Tissues(Protocol):
    """A model of the image intensity at points of heart space."""

    def render_background(self, points: Array, unshifted_points: Array, edge_width_mm: float) -> Array:
        """Render the tissues that do not move with the heart.

        Args:
            points: Points [3, n] in heart space.
            unshifted_points: The same points without the breath-hold offset.
            edge_width_mm: The pixel size.

        Returns:
            Intensities [n], relative to blood.
        """

    def paint_heart(self, background: Array, chambers: Chambers, edge_width_mm: float) -> Array:
        """Paint the heart over a copy of the background.

        Args:
            background: Intensities [n] at `chambers.points`.
            chambers: The heart at one phase.
            edge_width_mm: The pixel size.

        Returns:
            Intensities [n], relative to blood.
        """


class PlainTissues:
    """Uniform blood and textured myocardium on a uniform background, so that all of the motion is observable."""

    def __init__(self, rng: np.random.Generator) -> None:
        """Sample the myocardium's texture from `rng`."""
        self._muscle_texture = Texture.from_rng(rng, (9, 24), z_stretch=1.6)

    def render_background(self, points: Array, unshifted_points: Array, edge_width_mm: float) -> Array:
        """Render the intensity of lung everywhere. See `Tissues.render_background`."""
        return np.full(points.shape[1], LUNG_INTENSITY, np.float32)

    def paint_heart(self, background: Array, chambers: Chambers, edge_width_mm: float) -> Array:
        """Paint the four chambers and the aorta. See `Tissues.paint_heart`."""
        image = background.copy()
        texture = self._muscle_texture.evaluate_points(chambers.material, chambers.myocardium < edge_width_mm)
        paint_chambers(
            image, chambers, MUSCLE_INTENSITY + 0.06 * texture, BLOOD_INTENSITY, BLOOD_INTENSITY, edge_width_mm
        )
        return image


def paint_chambers(
    image: Array,
    chambers: Chambers,
    muscle_intensity: Array,
    blood_intensity: Array | float,
    cavity_intensity: Array | float,
    edge_width_mm: float,
) -> None:
    """Paint the four chambers and the aorta, in place.

    Each solid extends under the next, so that the background does not show at their boundary.

    Args:
        image: Intensities [n], which are modified.
        chambers: The heart at one phase.
        muscle_intensity: The intensity [n] of the left ventricle's myocardium.
        blood_intensity: The intensity in the atria and the aorta: a scalar or an array [n].
        cavity_intensity: The intensity in the ventricles, which may contain muscle as well as blood.
        edge_width_mm: The pixel size.
    """
    depth_below_base = -chambers.height_above_base
    right_atrium = np.maximum(chambers.right_atrium, depth_below_base - 3)
    right_wall = np.minimum(chambers.right_blood - chambers.deformation.variant.right.wall, right_atrium - 2)
    paint_solid(image, right_wall, MUSCLE_INTENSITY, edge_width_mm)
    paint_solid(image, right_atrium, RIGHT_BLOOD_RATIO * blood_intensity, edge_width_mm)
    paint_solid(image, chambers.right_blood, RIGHT_BLOOD_RATIO * cavity_intensity, edge_width_mm)
    left_vessels = np.minimum(chambers.left_atrium, chambers.aorta)
    paint_solid(image, np.maximum(left_vessels - 2, depth_below_base - edge_width_mm), MUSCLE_INTENSITY, edge_width_mm)
    paint_solid(image, np.maximum(left_vessels, depth_below_base - edge_width_mm), blood_intensity, edge_width_mm)
    left_ventricle = muscle_intensity.copy()
    paint_solid(left_ventricle, chambers.blood_border, cavity_intensity, edge_width_mm)
    paint_solid(image, np.maximum(chambers.epicardium, chambers.height_above_base), left_ventricle, edge_width_mm)
