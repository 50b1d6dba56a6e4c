"""Interpolation of directions given at scattered points, such as voxel or cell centres."""

import numpy as np
from scipy.spatial import KDTree

from ....core.geometry import Array, normalise_vectors
from .directions import align_signs

NEIGHBOUR_COUNT = 6


class FiberPointCloud:
    """Interpolator of `vectors` [n, 3] given at `points` [n, 3] in mm."""

    def __init__(self, points: Array, vectors: Array) -> None:
        self.vectors = normalise_vectors(vectors)
        self.tree = KDTree(points)

    def compute_distances(self, points: Array) -> Array:
        """Return the distance [m] in mm from each of `points` [m, 3] to the nearest data point."""
        return self.tree.query(points)[0]

    def interpolate_directions(self, points: Array) -> Array:
        """Return unit directions [m, 3] at `points` [m, 3]: the neighbours' mean, by inverse squared distance."""
        distances, neighbours = self.tree.query(points, np.arange(min(NEIGHBOUR_COUNT, len(self.vectors))) + 1)
        vectors = self.vectors[neighbours]
        return normalise_vectors(np.sum(align_signs(vectors, vectors[:, :1]) / (distances[..., None] ** 2 + 1e-9), 1))
