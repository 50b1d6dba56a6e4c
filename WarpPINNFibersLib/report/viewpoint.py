"""The standard viewing directions of a heart, independent of how its images were stored."""

import numpy as np

from ..core.geometry import Array, normalise_vectors
from ..results.records import Geometry


def compute_apex_view_axes(geometry: Geometry, normal: Array | None = None) -> tuple[Array, Array, Array]:
    """Compute the axes of the standard view from the apex. If the image header mirrors the heart, they undo that.

    Args:
        geometry: The heart's orientation.
        normal: A slice's unit normal [3]. If given, the first two axes lie in that slice.

    Returns:
        Unit vectors [3] in LPS towards the lateral wall (right), the anterior wall (up) and the base (away).
    """
    base = geometry.long_axis if normal is None else normal * np.copysign(1, normal @ geometry.long_axis)
    lateral = -normalise_vectors(geometry.septum - (geometry.septum @ base) * base)
    return lateral, np.cross(lateral, base) * (-1 if geometry.mirrored else 1), base
