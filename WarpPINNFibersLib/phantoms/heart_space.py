"""The coordinate system of a synthetic heart, and its transform to patient coordinates.

Heart space is right-handed, in millimetres at human scale: x points to the lateral wall, y to the inferior wall, and z
from apex to base. Its points are arrays [3, ...], so that each coordinate is contiguous. Azimuth increases
anticlockwise as viewed from the apex: 0° lateral, 90° anterior, 180° septal.
"""

from dataclasses import dataclass

import numpy as np

from ..core.geometry import Array, normalise_vectors
from .variants import Variant

ANTERIOR_INSERTION_DEGREES = 120.0


def compute_radial_direction(azimuth_degrees: float | Array) -> Array:
    """Compute directions that point away from the long axis.

    Args:
        azimuth_degrees: A scalar or an array [...].

    Returns:
        Unit vectors [3, ...] in heart space.
    """
    azimuth = np.radians(azimuth_degrees)
    return np.stack([np.cos(azimuth), -np.sin(azimuth), np.zeros_like(azimuth)])


@dataclass(frozen=True)
class Sector:
    """The centre and half-extents of an AHA segment at end-diastole. Lengths are in mm."""

    azimuth_degrees: float
    half_angle_degrees: float
    z: float
    half_length: float


def compute_aha_sector(segment: int, variant: Variant) -> Sector:
    """Compute the extent of an AHA segment. The levels are equal thirds of the cavity's length.

    Args:
        segment: The segment number, from 1 to 16.
        variant: The heart's shape.

    Returns:
        The segment's centre and half-extents.
    """
    level, index_in_level = divmod(segment - 1, 6)
    angle = 90.0 if level == 2 else 60.0
    level_length = variant.cavity_length / 3
    return Sector(
        90 + angle * index_in_level, angle / 2, variant.base_height - (level + 0.5) * level_length, level_length / 2
    )


@dataclass(frozen=True, eq=False)
class Placement:
    """The similarity transform from heart space to LPS: lps = centre + scale · rotation · heart."""

    rotation: Array
    centre_lps: Array
    scale: float

    def to_lps(self, heart_points: Array) -> Array:
        """Transform points from heart space to LPS.

        Args:
            heart_points: Points [3, ...] in heart space.

        Returns:
            Points [..., 3] in LPS, in mm.
        """
        return np.moveaxis(heart_points, 0, -1) @ self.rotation.T * self.scale + self.centre_lps

    def to_heart(self, points_lps: Array) -> Array:
        """Transform points from LPS to heart space.

        Args:
            points_lps: Points [..., 3] in mm.

        Returns:
            Contiguous points [3, ...] in heart space.
        """
        return np.ascontiguousarray(np.moveaxis((points_lps - self.centre_lps) @ self.rotation / self.scale, -1, 0))


def build_axial_rotation(degrees: float) -> Array:
    """Build a rotation about the long axis.

    Args:
        degrees: The angle that is added to every azimuth.

    Returns:
        The rotation matrix [3, 3].
    """
    return np.stack(
        [compute_radial_direction(degrees), compute_radial_direction(degrees - 90), np.array([0.0, 0.0, 1.0])], axis=1
    )


def build_chest_placement(scale: float, rotation_degrees: float) -> Placement:
    """Build the typical double-oblique placement, with the apex pointing left, anterior and inferior.

    Args:
        scale: The heart's size relative to a human heart.
        rotation_degrees: An additional rotation about the long axis. The axis is also tilted by half of this angle.

    Returns:
        The transform from heart space to LPS.
    """
    to_base = normalise_vectors(np.array([-0.65, 0.6, 0.45]))
    inferior = normalise_vectors(np.cross(to_base, [0.6, 0.7, 0.3]))
    default_rotation = np.stack([np.cross(inferior, to_base), inferior, to_base], axis=1)
    tilt = np.roll(build_axial_rotation(rotation_degrees / 2), 1, axis=(0, 1))
    return Placement(
        default_rotation @ tilt @ build_axial_rotation(rotation_degrees), np.array([35.0, -25.0, 10.0]) * scale, scale
    )
