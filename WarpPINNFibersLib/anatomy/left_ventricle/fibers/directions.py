"""Definitions shared by the fiber sources. A fiber is an axial direction: its sign is irrelevant."""

from collections.abc import Callable

import numpy as np

from ....core.geometry import Array

type FiberFunction = Callable[[Array, Array], Array]
"""Maps wall positions, given as mesh coordinates [n, 3] and as LPS points [n, 3], to unit directions [n, 3]."""


def compute_helix_degrees(fiber: Array, circumferential: Array, longitudinal: Array) -> Array:
    """Compute helix angles.

    Args:
        fiber: Fiber directions [n, 3].
        circumferential: Circumferential unit vectors [n, 3].
        longitudinal: Longitudinal unit vectors [n, 3].

    Returns:
        Angles [n] in degrees from −90 to 90, positive for a right-handed helix.
    """
    angle = np.degrees(np.arctan2(-np.sum(fiber * longitudinal, -1), np.sum(fiber * circumferential, -1)))
    return np.where(abs(angle) > 90, angle - np.copysign(180, angle), angle)


def align_signs(vectors: Array, references: Array) -> Array:
    """Return `vectors` [..., 3], each negated if its dot product with its entry in `references` is negative."""
    return np.where(np.sum(vectors * references, -1, keepdims=True) < 0, -vectors, vectors)
