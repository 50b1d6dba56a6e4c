"""Sampling of points and frames. Points are sampled in heart space, so that a rotated heart gets the same ones."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...anatomy.heart import LEFT_VENTRICLE, Chamber, Heart
from ...core.geometry import Array
from ...core.prepared_study import PreparedStudy
from ..problem import COLUMN_DEPTH_COUNT
from ..space import HeartSpace

MAX_DISTANCE_MM = 14.0
"""How far the sampled region extends beyond the epicardium and the base."""
CANDIDATE_COUNT = 90_000
"""Points drawn in the bounding box of one chamber, before rejection."""
CAVITY_WEIGHT, CAVITY_DECAY_MM = 2.0, 22.0
EXTERIOR_WEIGHT, EXTERIOR_DECAY_MM = 0.85, 7.0
"""The heart slides along the surrounding tissue, so only the border there is informative about the wall's motion."""
BEYOND_BASE_WEIGHT = 1.6
"""The passage of the valve plane through the slices is the best evidence of the base's descent."""
ENDOCARDIUM_EXTRA_WEIGHT, ENDOCARDIUM_SIGMA_MM = 0.5, 2.0
"""The border between blood and myocardium is the sharpest edge that moves with the wall."""
SECONDARY_CHAMBER_DENSITY = 0.35
"""The sampling density of other chambers relative to the primary one. Their walls are thin and their values coarser."""
COLUMN_SPACING_MM = 8.0
"""The distance over which changes of strain are penalised. It is about one slice."""
DEFAULT_POOL_SIZE = 120_000
"""The number of points in all mini-batches of a term."""


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """Points in and around the heart, with signed distances [n] to the nearest chamber's borders, in heart space."""

    points: Array
    """[n, 3]."""
    chamber_names: Array
    """[n]: the nearest chamber's key in `Heart.chambers`."""
    endocardium_distance: Array
    epicardium_distance: Array
    base_distance: Array

    @classmethod
    def from_points(cls, points: Array, heart: Heart, space: HeartSpace) -> Self:
        """Select the points within `MAX_DISTANCE_MM` of a chamber.

        Args:
            points: Candidates [n, 3] in heart space.
            heart: The chambers.
            space: The heart space.

        Returns:
            The selected points, in their original order.
        """
        points_lps = space.to_lps(points)
        distances = np.stack([_sample_distances(chamber, points_lps) for chamber in heart.chambers.values()])
        distances /= space.scale
        chamber_distances = distances[..., 1:].max(-1)
        indices = np.flatnonzero(chamber_distances.min(0) < MAX_DISTANCE_MM)
        chamber_indices = chamber_distances[:, indices].argmin(0)
        names = np.array(list(heart.chambers))[chamber_indices]
        return cls(points[indices], names, *distances[chamber_indices, indices].T)

    @classmethod
    def from_heart(cls, heart: Heart, space: HeartSpace, rng: np.random.Generator) -> Self:
        """Sample points uniformly within `MAX_DISTANCE_MM` of the chambers.

        Args:
            heart: The chambers.
            space: The heart space.
            rng: The random generator.

        Returns:
            The sampled points.
        """
        wall_points = space.from_lps(np.concatenate([chamber.wall.points for chamber in heart.chambers.values()]))
        count = round(CANDIDATE_COUNT * np.sqrt(len(heart.chambers)))
        candidates = rng.uniform(wall_points.min(0) - MAX_DISTANCE_MM, wall_points.max(0) + MAX_DISTANCE_MM, (count, 3))
        return cls.from_points(candidates, heart, space)

    @property
    def is_primary(self) -> Array:
        """[n]: whether a point belongs to the primary chamber, the left ventricle, which normalises all weights."""
        return self.chamber_names == LEFT_VENTRICLE

    @property
    def wall_distance(self) -> Array:
        """[n]: the signed distance to the wall, negative inside it."""
        return np.maximum(np.maximum(self.epicardium_distance, -self.endocardium_distance), self.base_distance)

    @property
    def densities(self) -> Array:
        """[n]: the relative sampling density of each point's chamber."""
        return np.where(self.is_primary, 1, SECONDARY_CHAMBER_DENSITY)

    @property
    def image_weights(self) -> Array:
        """[n]: how informative each point's intensity is about the motion of the walls."""
        cavity_mm = np.maximum(-self.endocardium_distance - 1, 0)
        exterior_mm = np.maximum(self.epicardium_distance - 1, 0)
        cavity_weights = CAVITY_WEIGHT * np.exp(-cavity_mm / CAVITY_DECAY_MM)
        exterior_weights = EXTERIOR_WEIGHT * np.exp(-exterior_mm / EXTERIOR_DECAY_MM)
        weights = np.select([cavity_mm > 0, exterior_mm > 0], [cavity_weights, exterior_weights], 1.0)
        weights *= 1 + ENDOCARDIUM_EXTRA_WEIGHT * compute_gaussian(self.endocardium_distance, ENDOCARDIUM_SIGMA_MM)
        return weights * np.where(self.base_distance > 0, BEYOND_BASE_WEIGHT, 1) * self.densities


def _sample_distances(chamber: Chamber, points_lps: Array) -> Array:
    """Return the mm [n, 3] to the endocardium, the epicardium and the base; infinite beyond the chamber's grid."""
    distances, is_inside = np.full(points_lps.shape, np.inf), chamber.grid.contains_points(points_lps)
    fields = np.stack([chamber.endocardium_distance, chamber.epicardium_distance, chamber.base_distance], -1)
    distances[is_inside] = chamber.grid.interpolate_values(fields, points_lps[is_inside])
    return distances


def compute_gaussian(distance: Array, sigma: float) -> Array:
    """Return exp(−½ (`distance` / `sigma`)²), for arguments in the same unit."""
    return np.exp(-0.5 * (distance / sigma) ** 2)


def sample_indices(
    weights: Array, batch_size: int, rng: np.random.Generator, pool_size: int = DEFAULT_POOL_SIZE
) -> Array:
    """Sample mini-batches of indices by systematic resampling, which follows the weights better than i.i.d. draws.

    Args:
        weights: [n], non-negative and on any scale.
        batch_size: The indices per mini-batch.
        rng: The random generator.
        pool_size: The approximate total number of indices. There are always at least two mini-batches.

    Returns:
        Shuffled indices [s, batch_size] into `weights`.
    """
    shape = (max(pool_size // batch_size, 2), batch_size)
    quantiles = (np.arange(np.prod(shape)) + rng.random()) / np.prod(shape)
    return rng.permutation(np.searchsorted(np.cumsum(weights) / weights.sum(), quantiles)).reshape(shape)


def build_frame_schedule(study: PreparedStudy, batch_size: int) -> Array:
    """Build mini-batches of evenly spaced frames, in which every frame but the reference occurs equally often.

    Args:
        study: Gives the frame count and the reference frame.
        batch_size: The frames per mini-batch. It is limited to the number available.

    Returns:
        Frame indices [frame count − 1, batch_size].
    """
    frames = np.delete(np.arange(study.frame_count), study.reference_frame)
    batch_size = min(batch_size, len(frames))
    return frames[(np.arange(len(frames))[:, None] + np.arange(batch_size) * len(frames) // batch_size) % len(frames)]


def sample_column_pairs(chamber: Chamber, scale: float, pair_count: int, rng: np.random.Generator) -> Array:
    """Sample pairs of transmural columns that lie `COLUMN_SPACING_MM` apart.

    Args:
        chamber: Its wall is sampled by volume.
        scale: The heart's size relative to a human heart.
        pair_count: The number of pairs.
        rng: The random generator.

    Returns:
        Indices [pair_count, 2, COLUMN_DEPTH_COUNT] into `chamber.wall`, from endocardium to epicardium.
    """
    wall = chamber.wall
    first_indices = sample_indices(wall.volumes, pair_count, rng, 0)[0]
    angle = rng.uniform(0, 2 * np.pi, (pair_count, 1))
    tangent = np.cos(angle) * wall.circumferential[first_indices] + np.sin(angle) * wall.longitudinal[first_indices]
    second_indices = wall.find_nearest(wall.points[first_indices] + COLUMN_SPACING_MM * scale * tangent)
    anchors = np.stack([first_indices, second_indices], 1)[..., None]
    thickness_mm = chamber.grid.interpolate_values(
        chamber.endocardium_distance - chamber.epicardium_distance, wall.points
    )
    depths = (np.arange(COLUMN_DEPTH_COUNT) + rng.random((pair_count, 1, COLUMN_DEPTH_COUNT))) / COLUMN_DEPTH_COUNT
    radial_mm = (depths - wall.depth[anchors]) * thickness_mm[anchors]
    return wall.find_nearest(wall.points[anchors] + radial_mm[..., None] * wall.radial[anchors])
