"""The 2-, 3- and 4-chamber planes of a heart, and the identification of long-axis views with them."""

import numpy as np

from ..anatomy.heart import Heart
from ..core.geometry import Array
from ..core.prepared_study import PreparedStudy
from .kinematics import orthonormalise_vectors

CHAMBER_PLANE_DEGREES = {2: 90.0, 3: -30.0, 4: 30.0}
"""By the view's chamber count: the plane's angle from the middle of the septum towards the inferior wall.

Each plane then passes through the middle of the two basal segments that the AHA assigns to that view.
"""
_TYPICAL_VIEW_DEGREES = CHAMBER_PLANE_DEGREES | {3: -40.0, 4: 15.0}
"""Operators plan the 4-chamber view through the RV's widest part, which is closer to the middle of the septum."""
_MAX_ROTATION_DEGREES = 40.0
"""The largest rotation of a view about the long axis from its typical angle."""
_MAX_TILT_DEGREES = 25.0
_MAX_DISTANCE_MM = 20.0
"""A view with more tilt from the long axis, or more distance from the ventricle's centre, is not identified."""


def compute_plane_normal(degrees: float, long_axis: Array, septum: Array, is_mirrored: bool) -> Array:
    """Compute the normal of a plane that contains the long axis.

    Args:
        degrees: The plane's angle from the septum towards the inferior wall.
        long_axis: The unit vector from the apex to the base.
        septum: The direction from the long axis to the middle of the septum.
        is_mirrored: Whether the heart is a mirror image in this space.

    Returns:
        A unit vector [3].
    """
    septum = orthonormalise_vectors(septum, long_axis)
    inferior = np.cross(septum, long_axis) * (-1 if is_mirrored else 1)
    return np.cos(np.radians(degrees)) * inferior - np.sin(np.radians(degrees)) * septum


def identify_views(study: PreparedStudy, heart: Heart) -> tuple[str, ...]:
    """Identify the long-axis views by their planes. Each name is assigned only to the view that matches it best.

    Args:
        study: Its long-axis views and their breath-hold offsets are used.
        heart: Its axes define the planes.

    Returns:
        For each of `study.long_axis`: "2-chamber", "3-chamber", "4-chamber", or else "Long axis N".
    """
    names = [f"Long axis {number}" for number in range(1, len(study.long_axis) + 1)]
    candidates = []
    for index, view in enumerate(study.aligned_views[1:]):
        normal = view.cine.grid.normal
        distance_mm = abs((heart.centre + view.offsets_lps[0] - view.cine.grid.origin) @ normal) / heart.scale
        if abs(normal @ heart.long_axis) < np.sin(np.radians(_MAX_TILT_DEGREES)) and distance_mm < _MAX_DISTANCE_MM:
            for chamber_count, degrees in _TYPICAL_VIEW_DEGREES.items():
                typical_normal = compute_plane_normal(degrees, heart.long_axis, heart.septum, heart.mirrored)
                cosine = abs(typical_normal @ orthonormalise_vectors(normal, heart.long_axis))
                candidates.append((cosine, index, f"{chamber_count}-chamber"))
    for cosine, index, name in sorted(candidates, reverse=True):
        if cosine > np.cos(np.radians(_MAX_ROTATION_DEGREES)) and name not in names and names[index].startswith("Long"):
            names[index] = name
    return tuple(names)
