"""Ground-truth measurements of a synthetic heart, by quadrature over its analytic geometry: no mesh, image or fit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..anatomy.left_ventricle.aha import AHA_16
from ..core.geometry import Array
from ..measure.peaks import find_signed_peak
from ..measure.values import COMPONENTS, LAYERS
from .chambers import compute_trabecular_depth
from .heart_space import compute_radial_direction
from .kinematics import Deformation
from .plane_truth import compute_true_plane_strain
from .right_truth import RightTruth, compute_right_truth
from .shapes import compute_enclosed_volume
from .variants import Variant
from .wall_nodes import WallNodes, build_wall_nodes, compute_wall_points

MUSCLE_G_PER_ML = 1.05
REGIONS = tuple(AHA_16.by_key)


@dataclass(frozen=True, eq=False)
class Truth:
    """The true measurements. The first axis is the frame. Regions, layers and components are as in `Measurements`."""

    end_diastole_frame: int
    strain: Array
    """Engineering strain from end-diastole in percent, [frame, REGIONS, LAYERS, COMPONENTS]. Layers are thirds."""
    green_lagrange_strain: Array
    cavity_volume_ml: Array
    """The volume of the blood pool, which excludes compacted trabeculae."""
    mass_g: float
    """The mass of the whole wall, including the apical cap."""
    thickness_mm: Array
    """The mean wall thickness [frame, REGIONS]."""
    twist_degrees: Array
    """The apical level's mean rotation minus the basal level's, anticlockwise seen from the apex."""
    mitral_excursion_mm: Array
    """The apical displacement of the mitral annulus, averaged around it."""
    plane_strain: dict[str, Array]
    """The two-dimensional strains of feature tracking, such as "gcs_2d_endo"."""
    right_ventricle: RightTruth

    @property
    def end_systole_frame(self) -> int:
        """The frame with the smallest cavity."""
        return int(self.cavity_volume_ml.argmin())

    @property
    def ejection_fraction(self) -> float:
        """The ejection fraction in percent."""
        return float(100 * (1 - self.cavity_volume_ml.min() / self.cavity_volume_ml[self.end_diastole_frame]))

    def strain_curve(self, component: str, region: str = "global", layer: str = "wall") -> Array:
        """Return one strain curve.

        Args:
            component: One of `COMPONENTS`.
            region: One of `REGIONS`.
            layer: One of `LAYERS`.

        Returns:
            Strain [frame] in percent.
        """
        return self.strain[:, REGIONS.index(region), LAYERS.index(layer), COMPONENTS.index(component)]

    def peak_strain(self, component: str, region: str = "global", layer: str = "wall") -> float:
        """Return the signed value of largest magnitude of one strain curve.

        Args:
            component: One of `COMPONENTS`.
            region: One of `REGIONS`.
            layer: One of `LAYERS`.

        Returns:
            Strain in percent.
        """
        return float(find_signed_peak(self.strain_curve(component, region, layer)))

    def thickening(self, region: str = "global") -> float:
        """Return the wall thickening from end-diastole to end-systole.

        Args:
            region: One of `REGIONS`.

        Returns:
            The relative change of thickness in percent.
        """
        thickness = self.thickness_mm[:, REGIONS.index(region)]
        return float(100 * (thickness[self.end_systole_frame] / thickness[self.end_diastole_frame] - 1))


def compute_truth(deformations: Sequence[Deformation], end_diastole_frame: int, scale: float) -> Truth:
    """Measure both ventricles under each deformation.

    Args:
        deformations: The deformation of each frame.
        end_diastole_frame: The index of the frame with zero strain.
        scale: The heart's size relative to a human heart.

    Returns:
        The true measurements.
    """
    variant = deformations[0].variant
    nodes = build_wall_nodes(variant)
    volume_weights = _compute_weights(nodes, nodes.volumes)
    area_weights = _compute_weights(nodes, nodes.areas)[:, LAYERS.index("midwall")]
    directions = np.stack([nodes.directions[component] for component in COMPONENTS], axis=1)
    tangents = np.stack([deformation.push_forward(nodes.points, directions) for deformation in deformations])
    stretch = np.linalg.norm(tangents, axis=1)
    rotation = np.stack([_compute_level_rotations(deformation, nodes, volume_weights) for deformation in deformations])
    thickness = np.stack(
        [
            _compute_thickness(deformation, nodes, frame_tangents)
            for deformation, frame_tangents in zip(deformations, tangents, strict=True)
        ]
    )
    cavity, annulus_z = np.transpose([_measure_cavity(deformation) for deformation in deformations])
    return Truth(
        end_diastole_frame=end_diastole_frame,
        strain=100 * np.einsum("rln,tcn->trlc", volume_weights, stretch - 1),
        green_lagrange_strain=50 * np.einsum("rln,tcn->trlc", volume_weights, stretch**2 - 1),
        cavity_volume_ml=cavity * scale**3 / 1000,
        mass_g=MUSCLE_G_PER_ML * _compute_wall_volume(variant) * scale**3 / 1000,
        thickness_mm=thickness @ area_weights.T * scale,
        twist_degrees=rotation[:, 1] - rotation[:, 0],
        mitral_excursion_mm=(variant.base_height - annulus_z) * scale,
        plane_strain=compute_true_plane_strain(deformations, end_diastole_frame),
        right_ventricle=compute_right_truth(deformations, end_diastole_frame, scale),
    )


def _compute_weights(nodes: WallNodes, sizes: Array) -> Array:
    """Compute weights [REGIONS, LAYERS, node] that are proportional to `sizes` and sum to 1 over the nodes."""
    regions = np.stack([np.isin(nodes.segment, region.numbers) for region in AHA_16.by_key.values()])
    layers = np.stack(
        [np.ones_like(sizes), *((3 * nodes.depth).astype(int) == layer_index for layer_index in range(3))]
    )
    weights = regions[:, None] * layers * sizes
    return weights / weights.sum(-1, keepdims=True)


def _compute_level_rotations(deformation: Deformation, nodes: WallNodes, volume_weights: Array) -> list[float]:
    """Compute the rotation in degrees of the basal and of the apical level, each about its moving centroid."""
    reference_points, deformed_points = (
        x - 1j * y for x, y, _ in (nodes.points, deformation.deform_points(nodes.points))
    )
    levels = [volume_weights[REGIONS.index(level), LAYERS.index("wall")] for level in ("basal", "apical")]
    rotations = []
    for weights in levels:
        ratios = (deformed_points - weights @ deformed_points) / (reference_points - weights @ reference_points)
        rotations.append(float(weights @ np.angle(ratios, deg=True)))
    return rotations


def _compute_thickness(deformation: Deformation, nodes: WallNodes, tangents: Array) -> Array:
    """Compute the distance between the surfaces along the deformed normal, so that shear adds no thickness."""
    longitudinal, circumferential = (
        tangents[:, COMPONENTS.index(component)] for component in ("longitudinal", "circumferential")
    )
    normal = np.cross(longitudinal, circumferential, axis=0)
    transmural = deformation.deform_points(nodes.epicardium) - deformation.deform_points(nodes.endocardium)
    return (transmural * normal).sum(0) / np.linalg.norm(normal, axis=0)


def _measure_cavity(deformation: Deformation) -> tuple[float, float]:
    """Compute the blood pool's volume in mm³, as cones from the annulus centre to its surface, and that centre's z."""
    variant = deformation.variant
    z = -variant.apex_depth * np.cos(np.linspace(0, np.arccos(-variant.base_height / variant.apex_depth), 61))
    surface = compute_wall_points(variant, 0, z[:, None], compute_radial_direction(np.arange(0.0, 361, 2))[:, None])
    normal = surface / np.array([variant.radius, variant.radius, variant.apex_depth])[:, None, None] ** 2
    compacted_depth = (
        variant.compaction * deformation.compute_contraction(surface) * compute_trabecular_depth(variant, surface)
    )
    surface = deformation.deform_points(surface - compacted_depth * normal / np.linalg.norm(normal, axis=0))
    annulus_centre = surface[:, -1, :-1].mean(1)
    return compute_enclosed_volume(surface - annulus_centre[:, None, None]), float(annulus_centre[2])


def _compute_wall_volume(variant: Variant) -> float:
    def compute_truncated_volume(radius: float, depth: float) -> float:
        base_z = variant.base_height
        return np.pi * radius**2 * (depth + base_z - (depth**3 + base_z**3) / (3 * depth**2))

    outer_volume = compute_truncated_volume(variant.radius + variant.wall, variant.apex_depth + variant.apex_wall)
    return outer_volume - compute_truncated_volume(variant.radius, variant.apex_depth)
