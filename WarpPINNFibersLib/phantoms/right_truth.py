"""Ground-truth measurements of a synthetic right ventricle, by quadrature over its analytic geometry."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import leggauss

from ..core.geometry import Array
from ..measure.peaks import find_signed_peak
from .kinematics import Deformation
from .right_ventricle import EDGE_COSINE, compute_apex_z, compute_crescent_points
from .shapes import compute_enclosed_volume
from .variants import Variant

RIGHT_REGIONS = ("global", "basal", "mid", "apical")
RIGHT_COMPONENTS = ("circumferential", "longitudinal")
FOUR_CHAMBER_DEGREES = 200.0
"""The azimuth at which the 4-chamber plane intersects the free wall."""
MIN_FREE_WALL_GAP_MM = 3.0
"""Where the cavity is narrower than this, its wall is part of an insertion and not of the free wall."""


@dataclass(frozen=True, eq=False)
class RightTruth:
    """The true measurements of the right ventricle. The first axis of each array is the frame."""

    end_diastole_frame: int
    strain: Array
    """Engineering strain in percent, [frame, RIGHT_REGIONS, RIGHT_COMPONENTS], averaged over the mid-surface.

    Circumferential is tangent to the free wall within short-axis planes, and longitudinal is perpendicular to that.
    """
    green_lagrange_strain: Array
    four_chamber_strain: Array
    """The change in the length of the free wall's line in the 4-chamber plane, in percent."""
    cavity_volume_ml: Array
    tricuspid_excursion_mm: Array
    """The apical displacement of the lateral tricuspid annulus in the 4-chamber plane. Its peak is TAPSE."""

    @property
    def ejection_fraction(self) -> float:
        """The ejection fraction in percent."""
        return float(100 * (1 - self.cavity_volume_ml.min() / self.cavity_volume_ml[self.end_diastole_frame]))

    @property
    def tapse_mm(self) -> float:
        """The tricuspid annular plane systolic excursion."""
        return float(self.tricuspid_excursion_mm.max())

    def strain_curve(self, component: str, region: str = "global") -> Array:
        """Return one strain curve.

        Args:
            component: One of `RIGHT_COMPONENTS`.
            region: One of `RIGHT_REGIONS`.

        Returns:
            Strain [frame] in percent.
        """
        return self.strain[:, RIGHT_REGIONS.index(region), RIGHT_COMPONENTS.index(component)]

    def peak_strain(self, component: str, region: str = "global") -> float:
        """Return the signed value of largest magnitude of one strain curve.

        Args:
            component: One of `RIGHT_COMPONENTS`.
            region: One of `RIGHT_REGIONS`.

        Returns:
            Strain in percent.
        """
        return float(find_signed_peak(self.strain_curve(component, region)))


def compute_right_truth(deformations: Sequence[Deformation], end_diastole_frame: int, scale: float) -> RightTruth:
    """Measure the right ventricle under each deformation.

    Args:
        deformations: The deformation of each frame.
        end_diastole_frame: The index of the frame with zero strain.
        scale: The heart's size relative to a human heart.

    Returns:
        The true measurements.
    """
    variant = deformations[0].variant
    points, directions, weights = build_free_wall_nodes(variant)
    stretch = np.stack(
        [np.linalg.norm(deformation.push_forward(points, directions), axis=0) for deformation in deformations]
    )
    line = compute_crescent_points(
        variant, np.array([FOUR_CHAMBER_DEGREES]), np.linspace(compute_apex_z(variant), variant.base_height), 1
    )
    lines = np.stack([deformation.deform_points(line) for deformation in deformations])
    lengths = np.linalg.norm(np.diff(lines), axis=1).sum(1)
    return RightTruth(
        end_diastole_frame=end_diastole_frame,
        strain=100 * np.einsum("rn,tcn->trc", weights, stretch - 1),
        green_lagrange_strain=50 * np.einsum("rn,tcn->trc", weights, stretch**2 - 1),
        four_chamber_strain=100 * (lengths / lengths[end_diastole_frame] - 1),
        cavity_volume_ml=np.array([_compute_cavity_volume(deformation) for deformation in deformations])
        * scale**3
        / 1000,
        tricuspid_excursion_mm=(variant.base_height - lines[:, 2, -1]) * scale,
    )


def build_free_wall_nodes(variant: Variant) -> tuple[Array, Array, Array]:
    """Build quadrature nodes on the free wall's mid-surface at end-diastole.

    Args:
        variant: The heart's shape.

    Returns:
        Points [3, n] in heart space, unit directions [3, RIGHT_COMPONENTS, n], and area weights [RIGHT_REGIONS, n] that
        sum to 1 in each region.
    """
    nodes, node_weights = leggauss(6)
    heights = np.concatenate([(level_index + (nodes + 1) / 2) / 3 for level_index in range(3)])
    z = variant.base_height + heights[:, None] * (compute_apex_z(variant) - variant.base_height)
    azimuth, step = _build_azimuths(96)[None], 1e-3
    inner_points = compute_crescent_points(variant, azimuth, z, 1)
    circumferential = compute_crescent_points(variant, azimuth + step, z, 1) - inner_points
    normal = np.cross(compute_crescent_points(variant, azimuth, z + step, 1) - inner_points, circumferential, axis=0)
    area = np.linalg.norm(normal, axis=0)
    circumferential, normal = circumferential / np.linalg.norm(circumferential, axis=0), normal / area
    is_free_wall = (
        np.linalg.norm(inner_points - compute_crescent_points(variant, azimuth, z, 0), axis=0) > MIN_FREE_WALL_GAP_MM
    )
    levels = np.stack([np.ones_like(heights), *((3 * heights).astype(int) == level_index for level_index in range(3))])
    weights = ((levels * np.tile(node_weights, 3))[..., None] * area)[:, is_free_wall]
    directions = np.stack([circumferential, np.cross(circumferential, normal, axis=0)], axis=1)
    midwall_points = inner_points + normal * variant.right.wall / 2
    return midwall_points[:, is_free_wall], directions[:, :, is_free_wall], weights / weights.sum(1, keepdims=True)


def _build_azimuths(count: int) -> Array:
    edge_degrees = np.degrees(np.arccos(EDGE_COSINE))
    return np.linspace(edge_degrees, 360 - edge_degrees, count)


def _compute_cavity_volume(deformation: Deformation) -> float:
    """Compute the volume in mm³ by the divergence theorem, over the septum, the base and the free wall."""
    variant = deformation.variant
    z_values = np.linspace(compute_apex_z(variant), variant.base_height, 30)
    z = np.concatenate([z_values, np.full(10, variant.base_height), z_values[::-1]])
    width_fraction = np.concatenate([np.zeros(30), np.linspace(0, 1, 12)[1:-1], np.ones(30)])
    surface = compute_crescent_points(variant, _build_azimuths(64)[None], z[:, None], width_fraction[:, None])
    return abs(compute_enclosed_volume(deformation.deform_points(surface)))
