"""The long axis of the left ventricle, which may deviate from the slice normal."""

import numpy as np

from ...core import diagnostic_codes as codes
from ...core.diagnostics import Diagnostic
from ...core.errors import InputError
from ...core.geometry import Array, normalise_vectors
from .base_and_apex import BaseAndApex
from .wall_mesh import WallMesh

NOTE_TILT_DEGREES, MAX_TILT_DEGREES = 12, 24
"""The centres of oblique slices of a rounded ventricle show only about 60 % of the true tilt."""
MIN_LENGTH_RADII = 1.5
"""Minimum length of the centre line, in epicardial radii, that defines a direction."""
MIN_TILT_UNIFORMITY = 0.6
"""Median lateral step divided by the mean step: 1 for a uniform tilt, and 0 for a single jump."""


def find_long_axis(mesh: WallMesh, normal: Array, extent: BaseAndApex) -> tuple[Array, tuple[Diagnostic, ...]]:
    """Fit a line through the wall's centres.

    With too few slices, the line would reflect only breath-hold shifts, so the slice normal is used instead.

    Args:
        mesh: Wall mesh.
        normal: Slice normal [3], towards the base.
        extent: Heights of the base and the apex, and the coverage.

    Returns:
        A unit vector [3] from apex to base, and a note if its tilt exceeds `NOTE_TILT_DEGREES`.

    Raises:
        InputError: If the tilt is uniform and exceeds `MAX_TILT_DEGREES`.
    """
    rows = mesh.nodes[-1]
    centres = rows.mean(1)
    heights = centres @ normal - extent.top
    radii = np.linalg.norm(rows - centres[:, None], axis=-1).mean(1)
    if not extent.coverage.through_plane or np.ptp(heights) < MIN_LENGTH_RADII * radii.max():
        return normal, ()
    axis = normalise_vectors(np.polyfit(heights, centres, 1, w=radii)[0])
    tilt_degrees = np.degrees(np.arccos(min(float(axis @ normal), 1.0)))
    if tilt_degrees > MAX_TILT_DEGREES and _is_tilt_uniform(heights, centres @ (axis - (axis @ normal) * normal)):
        raise InputError(
            f"The ventricle leans {tilt_degrees:.0f}° or more from the slices' normal; "
            f"the limit is {MAX_TILT_DEGREES}°. Give a short-axis stack and its segmentation."
        )
    is_oblique = tilt_degrees > NOTE_TILT_DEGREES
    return axis, (codes.OBLIQUE_SLICES.create(tilt_degrees=float(tilt_degrees)),) if is_oblique else ()


def _is_tilt_uniform(heights: Array, lateral_offsets: Array) -> bool:
    """Distinguish a true tilt from an uncorrected breath-hold shift, which displaces the centres in one step."""
    steps = np.diff(np.interp(np.linspace(heights[0], heights[-1], 21), heights, lateral_offsets))
    return bool(np.median(steps) > MIN_TILT_UNIFORMITY * steps.mean())
