"""Signed distance functions (negative inside), compositing and textures. Results have the dtype of the points."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..core.geometry import Array, normalise_vectors


def compute_ellipsoid_distance(points: Array, centre: Sequence[float], radii: Sequence[float]) -> Array:
    """Approximate the signed distance to an axis-aligned ellipsoid: exact on it, and first-order accurate near it.

    Args:
        points: Points [3, ...].
        centre: The centre's three coordinates.
        radii: The three semi-axes.

    Returns:
        Distances [...].
    """
    x, y, z = (np.square((p - c) / r) for p, c, r in zip(points, centre, radii, strict=True))
    squared_norm = x + y + z + 1e-9
    slope = np.sqrt((x / radii[0] ** 2 + y / radii[1] ** 2 + z / radii[2] ** 2 + 1e-12) / squared_norm)
    return (np.sqrt(squared_norm) - 1) / slope


def compute_capsule_distance(points: Array, start: Sequence[float], end: Sequence[float], radius: float) -> Array:
    """Compute the signed distance to a cylinder with hemispherical ends.

    Args:
        points: Points [3, ...].
        start: One end of the axis.
        end: The other end of the axis.
        radius: The cylinder's radius.

    Returns:
        Distances [...].
    """
    x, y, z = (p - s for p, s in zip(points, start, strict=True))
    a, b, c = (e - s for e, s in zip(end, start, strict=True))
    axial_fraction = np.clip((a * x + b * y + c * z) / (a * a + b * b + c * c), 0, 1)
    return (
        np.sqrt(
            np.square(x - a * axial_fraction) + np.square(y - b * axial_fraction) + np.square(z - c * axial_fraction)
        )
        - radius
    )


def compute_coverage(distance: Array, edge_width: float) -> Array:
    """Compute the fraction of each sample that lies inside a solid.

    Args:
        distance: Signed distances [...] from the samples' centres to the solid.
        edge_width: The width of a sample, in the unit of `distance`.

    Returns:
        Fractions [...] from 0 to 1.
    """
    return np.clip(0.5 - distance / edge_width, 0, 1)


def paint_solid(image: Array, distance: Array, intensity: Array | float, edge_width: float) -> None:
    """Composite a solid over an image, in place.

    Args:
        image: Intensities [...], which are modified.
        distance: Signed distances [...] to the solid.
        intensity: The solid's intensity: a scalar or an array [...].
        edge_width: The width of a sample, in the unit of `distance`.
    """
    image += compute_coverage(distance, edge_width) * (intensity - image)


def compute_enclosed_volume(surface: Array) -> float:
    """Compute the signed volume of the cones from the origin to a quadrilateral grid.

    Args:
        surface: Vertices [3, rows, columns] in mm.

    Returns:
        The volume in mm³.
    """
    a, b, c, d = surface[:, :-1, :-1], surface[:, 1:, :-1], surface[:, 1:, 1:], surface[:, :-1, 1:]
    return float(((a + b + c + d) * np.cross(c - a, d - b, axis=0)).sum() / 24)


def remap_coordinate(value: Array, source_breakpoint: Array, target_breakpoint: Array, slope: Array) -> Array:
    """Apply a monotonic map: linear above a breakpoint, and below it a smoothly joined Möbius map that fixes 0.

    Its inverse is the same function with the breakpoints swapped and the reciprocal slope.

    Args:
        value: Non-negative coordinates [...].
        source_breakpoint: The breakpoint before the map.
        target_breakpoint: The image of `source_breakpoint`.
        slope: The derivative at and above the breakpoint.

    Returns:
        The mapped coordinates [...].
    """
    fraction = np.minimum(value / source_breakpoint, 1)
    relative_slope = slope * source_breakpoint / target_breakpoint
    return target_breakpoint * fraction / (relative_slope + (1 - relative_slope) * fraction) + slope * np.maximum(
        value - source_breakpoint, 0
    )


@dataclass(frozen=True, eq=False)
class Texture:
    """A random sum of plane waves, with mean 0 and standard deviation 1."""

    wave_vectors: Array
    phases: Array

    @classmethod
    def from_rng(cls, rng: np.random.Generator, wavelengths_mm: tuple[float, float], z_stretch: float = 1) -> Self:
        """Sample a texture.

        Args:
            rng: The source of the directions and phases.
            wavelengths_mm: The minimum and maximum wavelength.
            z_stretch: The factor by which the pattern is elongated along z.

        Returns:
            The texture.
        """
        wave_count = 16
        vectors = (
            normalise_vectors(rng.normal(size=(wave_count, 3)))
            * 2
            * np.pi
            / np.geomspace(*wavelengths_mm, wave_count)[:, None]
        )
        vectors[:, 2] /= z_stretch
        return cls(vectors.astype(np.float32), rng.uniform(0, 2 * np.pi, (wave_count, 1)).astype(np.float32))

    def evaluate_points(self, points: Array, mask: Array) -> Array:
        """Evaluate the texture.

        Args:
            points: Points [3, n] in mm.
            mask: Selects the points [n] to evaluate.

        Returns:
            Values [n], which are 0 outside `mask`.
        """
        values = np.zeros(mask.shape, points.dtype)
        waves = np.sin(self.wave_vectors @ points[:, mask] + self.phases)
        values[mask] = waves.sum(0) * (2 / len(waves)) ** 0.5
        return values
