"""A tissue model with the features that make real cine difficult to track."""

import math

import numpy as np

from ..core.geometry import Array
from .chambers import Chambers, compute_trabecular_depth
from .heart_space import compute_radial_direction
from .shapes import Texture, compute_capsule_distance, compute_coverage, paint_solid
from .thorax import Thorax
from .tissues import BLOOD_INTENSITY, FAT_INTENSITY, MUSCLE_INTENSITY, paint_chambers
from .variants import Variant
from .wall_nodes import compute_wall_points

PAPILLARY_HEADS = ((25.0, 4.6), (48.0, 3.0), (282.0, 4.2), (258.0, 3.2))
"""The azimuth in degrees and the radius in mm of each head: two anterolateral, two posteromedial."""


class RealisticTissues:
    """`Tissues` with nearly uniform myocardium, trabeculae, papillary muscles, flowing blood, fat and a thorax."""

    def __init__(self, variant: Variant, rotation_degrees: float, rng: np.random.Generator) -> None:
        """Sample the textures.

        Args:
            variant: The heart's shape.
            rotation_degrees: The heart's rotation about its long axis within the thorax.
            rng: The source of the textures and of the papillary muscles' azimuths.
        """
        self._thorax = Thorax(variant, rotation_degrees, rng)
        self._muscle_texture = Texture.from_rng(rng, (6, 24))
        self._trabecular_texture = Texture.from_rng(rng, (4, 11), z_stretch=3)
        self._flow_texture = Texture.from_rng(rng, (10, 40))
        self._fat_texture = Texture.from_rng(rng, (18, 60))
        self._papillary_heads = [(azimuth + rng.uniform(-8, 8), radius) for azimuth, radius in PAPILLARY_HEADS]

    def render_background(self, points: Array, unshifted_points: Array, edge_width_mm: float) -> Array:
        """Render the thorax. See `Tissues.render_background`."""
        return self._thorax.render_intensity(points, unshifted_points, edge_width_mm)

    def paint_heart(self, background: Array, chambers: Chambers, edge_width_mm: float) -> Array:
        """Paint the heart and its epicardial fat. See `Tissues.paint_heart`."""
        image = background.copy()
        self._paint_fat(image, chambers, edge_width_mm)
        muscle = MUSCLE_INTENSITY + 0.008 * self._muscle_texture.evaluate_points(
            chambers.material, chambers.myocardium < edge_width_mm
        )
        blood = self._compute_blood_intensity(chambers, edge_width_mm)
        trabecular_texture = self._trabecular_texture.evaluate_points(
            chambers.material, chambers.ventricles < edge_width_mm
        )
        muscle_fraction = np.maximum(
            _compute_trabecular_fraction(chambers, trabecular_texture),
            compute_coverage(self._compute_papillary_distance(chambers) + 0.5 * trabecular_texture, edge_width_mm),
        )
        paint_chambers(
            image, chambers, muscle, blood, blood + muscle_fraction * (MUSCLE_INTENSITY - blood), edge_width_mm
        )
        return image

    def _paint_fat(self, image: Array, chambers: Chambers, edge_width_mm: float) -> None:
        """Paint fat that moves with the wall: thick in the grooves and at the apex, irregular elsewhere."""
        x, y = chambers.azimuth_vector
        insertion_fat = np.exp(-np.square((x + 0.4) / 0.3)) * (3.2 - 1.6 * y)
        basal_fat = 3 * np.exp(-np.square(chambers.height_above_base / 9))
        apical_fat = 2.5 * compute_coverage(chambers.material[2] + 0.85 * chambers.deformation.variant.apex_depth, 25)
        fat_texture = self._fat_texture.evaluate_points(chambers.material, np.abs(chambers.ventricles - 4) < 8)
        thickness = np.clip(0.2 + insertion_fat + basal_fat + apical_fat + fat_texture, 0, 7)
        opacity = np.minimum(thickness, 1)
        # Chemical shift cancels the signal in a pixel with both fat and water, which gives the fat a dark outline.
        paint_solid(image, chambers.ventricles - thickness - 0.8, image + opacity * (0.12 - image), edge_width_mm)
        paint_solid(image, chambers.ventricles - thickness, image + opacity * (FAT_INTENSITY - image), edge_width_mm)

    def _compute_blood_intensity(self, chambers: Chambers, edge_width_mm: float) -> Array:
        """Compute an intensity whose mean and variance rise with flow. Its texture does not move with the wall."""
        phase = chambers.deformation.state.phase
        flow = sum(
            math.exp(-(((phase - peak) / width) ** 2)) for peak, width in ((0.17, 0.1), (0.56, 0.08), (0.92, 0.04))
        )
        texture_offset = 30 * np.array([math.cos(2 * math.pi * phase), math.sin(2 * math.pi * phase), 0], np.float32)
        flow_texture = self._flow_texture.evaluate_points(
            chambers.points + texture_offset[:, None], chambers.whole_heart < edge_width_mm
        )
        basal_weight = compute_coverage(-chambers.height_above_base - 40, 70)
        return BLOOD_INTENSITY * (
            0.92 + (0.06 + 0.1 * flow) * basal_weight + (0.025 + 0.05 * flow * basal_weight) * flow_texture
        )

    def _compute_papillary_distance(self, chambers: Chambers) -> Array:
        """Compute the signed distance to muscles whose tips are free in diastole and touch the wall in systole."""
        deformation, variant = chambers.deformation, chambers.deformation.variant
        distances = []
        for azimuth, radius in self._papillary_heads:
            radial_direction = compute_radial_direction(azimuth)[:, None]
            anchors = compute_wall_points(variant, 0, np.array([-0.62, -0.08]) * variant.apex_depth, radial_direction)
            contraction = deformation.compute_contraction(anchors)
            root, tip = (
                deformation.deform_points(anchors)
                - radial_direction * np.array([1.0, radius + 3]) * (1 - 0.5 * contraction)
            ).T
            distances.append(
                compute_capsule_distance(
                    chambers.points, root.tolist(), tip.tolist(), radius * (1 + 0.15 * float(contraction[1]))
                )
            )
        return np.minimum.reduce(distances)


def _compute_trabecular_fraction(chambers: Chambers, trabecular_texture: Array) -> Array:
    """Compute the muscle fraction in the trabecular layer, which is deepest at the apex and absent at the basal septum.

    In systole the layer empties of blood and has the intensity of myocardium, so the visible border moves further than
    the endocardium.
    """
    is_left_ventricle = chambers.endocardium < 3
    variant, contraction = chambers.deformation.variant, chambers.contraction
    right_layer_depth = 0.6 * variant.trabeculae_mm * compute_coverage(chambers.height_above_base + 40, 70)
    layer_depth = (
        np.where(is_left_ventricle, compute_trabecular_depth(variant, chambers.material), right_layer_depth) + 1e-3
    )
    # The right ventricle's trabeculae do not compact, because its labels follow the myocardium.
    contraction = np.where(is_left_ventricle, contraction, 0)
    relative_depth = (
        -np.where(is_left_ventricle, chambers.endocardium, chambers.right_blood) * (1 + 1.4 * contraction) / layer_depth
    )
    return (
        compute_coverage(0.3 - 1.7 * contraction - trabecular_texture, 1)
        * compute_coverage(relative_depth - 1, 0.5)
        * np.minimum(layer_depth, 1)
    )
