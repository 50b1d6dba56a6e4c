"""Ground truth for 2D feature tracking: the wall's contours in stationary planes.

Each surface is a grid of circles and meridians that moves with the myocardium. Its contour in a short-axis plane joins
the intersections of the meridians with that plane, and in a long-axis plane those of the circles. This shares no code
with the mesh cutting of the measurements, which it is used to validate.
"""

from collections.abc import Sequence

import numpy as np

from ..core.geometry import Array
from .heart_space import compute_radial_direction
from .kinematics import Deformation
from .wall_nodes import compute_wall_points

PLANE_AZIMUTHS_DEGREES = {"2ch": 90.0, "3ch": 150.0, "4ch": 30.0}
"""Each plane passes through the centres of two opposite AHA segments."""
SHORT_AXIS_LEVELS = (0.25, 0.5, 0.75)
"""Fractions of the end-diastolic cavity's length, from the base."""


def compute_true_plane_strain(deformations: Sequence[Deformation], end_diastole_frame: int) -> dict[str, Array]:
    """Compute the 2D strains of feature tracking.

    Args:
        deformations: The deformation of each frame.
        end_diastole_frame: The index of the frame with zero strain.

    Returns:
        Engineering strain [frame] in percent, by the keys of `Measurements.curves`, such as "gcs_2d_endo".
    """
    sizes = [_measure_contours(deformation) for deformation in deformations]
    reference_sizes = sizes[end_diastole_frame]
    strain = {
        key: 100 * np.array([np.mean(frame_sizes[key] / reference_sizes[key]) - 1 for frame_sizes in sizes])
        for key in reference_sizes
    }
    for layer in ("endo", "wall"):
        strain[f"gls_2d_{layer}"] = np.mean(
            [strain[f"gls_2d_{layer}_{view}"] for view in PLANE_AZIMUTHS_DEGREES], axis=0
        )
    return strain


def _measure_contours(deformation: Deformation) -> dict[str, Array]:
    """Measure, by strain key, the contour length or mean wall thickness in mm in each plane."""
    variant = deformation.variant
    surfaces = [_build_surface_grid(deformation, depth) for depth in (0, 1)]
    heights = variant.base_height - variant.cavity_length * np.array(SHORT_AXIS_LEVELS)
    contours = [
        [_find_plane_crossings(surface.swapaxes(1, 2), z - surface[2].T) for z in heights] for surface in surfaces
    ]
    (inner_length, outer_length), (cavity_area, epicardial_area) = (
        np.array([list(map(measure, surface_contours)) for surface_contours in contours])
        for measure in (_compute_length, _compute_area)
    )
    midwall_length = (inner_length + outer_length) / 2
    sizes = {
        "gcs_2d_endo": inner_length,
        "gcs_2d_wall": midwall_length,
        "grs_2d_wall": (epicardial_area - cavity_area) / midwall_length,
    }
    for view, azimuth in PLANE_AZIMUTHS_DEGREES.items():
        inner_length, outer_length = np.array(
            [[_compute_length(_extract_long_axis_contour(surface, azimuth))] for surface in surfaces]
        )
        sizes |= {f"gls_2d_endo_{view}": inner_length, f"gls_2d_wall_{view}": (inner_length + outer_length) / 2}
    return sizes


def _build_surface_grid(deformation: Deformation, depth: int) -> Array:
    """Build a deformed surface as [3, circle from apex to base, azimuth]. Each circle repeats its first point."""
    variant = deformation.variant
    major_semiaxis = variant.apex_depth + depth * variant.apex_wall
    z = -major_semiaxis * np.cos(np.linspace(0, np.arccos(-variant.base_height / major_semiaxis), 48))
    return deformation.deform_points(
        compute_wall_points(variant, depth, z[:, None], compute_radial_direction(np.arange(0.0, 361, 6))[:, None])
    )


def _extract_long_axis_contour(surface: Array, azimuth_degrees: float) -> Array:
    """Extract the contour [3, n] from the base on one side, through the apex, to the base on the other side."""
    height = np.tensordot(compute_radial_direction(azimuth_degrees + 90), surface, 1)
    return np.concatenate(
        [_find_plane_crossings(surface, height)[:, ::-1], _find_plane_crossings(surface, -height)], axis=1
    )


def _find_plane_crossings(lines: Array, height: Array) -> Array:
    """Find the points [3, n] where `height` first becomes non-positive along `lines` [3, line, point], if it does."""
    is_crossing = (height[:, :-1] > 0) & (height[:, 1:] <= 0)
    line_index = np.flatnonzero(is_crossing.any(1))
    point_index = is_crossing[line_index].argmax(1)
    fraction = height[line_index, point_index] / (height[line_index, point_index] - height[line_index, point_index + 1])
    return lines[:, line_index, point_index] * (1 - fraction) + lines[:, line_index, point_index + 1] * fraction


def _compute_length(contour: Array) -> float:
    return float(np.linalg.norm(np.diff(contour), axis=0).sum())


def _compute_area(contour: Array) -> float:
    x, y, _ = contour
    return float(abs(x[:-1] @ y[1:] - y[:-1] @ x[1:]) / 2)
