"""Local strain directions of a wall."""

import numpy as np

from ..core.geometry import Array, normalise_vectors


def compute_wall_directions(radial: Array, long_axis: Array, handedness: int) -> tuple[Array, Array]:
    """Compute the circumferential and longitudinal directions from a wall's normals.

    Args:
        radial: Outward unit normals [n, 3].
        long_axis: Unit vector [3] from the apex to the base.
        handedness: −1 for a mirrored heart, otherwise 1.

    Returns:
        The circumferential and the longitudinal unit vectors, each [n, 3].
    """
    circumferential = handedness * normalise_vectors(np.cross(radial, long_axis))
    return circumferential, handedness * np.cross(circumferential, radial)
