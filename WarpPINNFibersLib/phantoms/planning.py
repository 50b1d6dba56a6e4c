"""Slice planning and breath-hold offsets of a synthetic scan."""

import math

import numpy as np

from ..core.breath_holds import BreathHolds
from ..core.geometry import Array, Grid, normalise_vectors
from .heart_space import Placement, compute_radial_direction
from .scan import Scan
from .variants import Variant

LONG_AXIS_VIEWS = {"2ch": 90.0, "3ch": 150.0, "4ch": 20.0}
"""The azimuth of each view's plane, in degrees."""
PLANNING_ERROR_DEGREES = 4.0


def simulate_planning(placement: Placement, scan: Scan, rng: np.random.Generator) -> Placement:
    """Simulate the operator's planning error: in a realistic scan, a small tilt and a shift of up to half a slice.

    Args:
        placement: The heart's true placement.
        scan: The protocol.
        rng: The source of the errors.

    Returns:
        The placement to which the slices are aligned.
    """
    if not scan.realistic:
        return placement
    tilt = math.tan(math.radians(PLANNING_ERROR_DEGREES)) * compute_radial_direction(rng.uniform(0, 360))
    z = normalise_vectors(tilt + np.array([0, 0, 1]))
    y = normalise_vectors(np.cross(z, compute_radial_direction(rng.uniform(-15, 15))))
    centre = placement.to_lps(np.array([0, 0, rng.uniform(-0.5, 0.5) * (scan.thickness_mm + scan.gap_mm)]))
    return Placement(placement.rotation @ np.stack([np.cross(y, z), y, z], axis=1), centre, placement.scale)


def build_short_axis_grid(variant: Variant, planned_placement: Placement, scan: Scan) -> Grid:
    """Build the stack's grid, from the apex to one slice in the atrium.

    Args:
        variant: The heart's shape.
        planned_placement: The placement to which the slices are aligned.
        scan: The protocol.

    Returns:
        A grid that is viewed from the apex, with the anterior wall at the top.
    """
    spacing = scan.thickness_mm + scan.gap_mm
    half_width = variant.radius + variant.wall + _get_margin_mm(scan)
    slice_count = math.ceil((variant.cavity_length + variant.apex_wall) / spacing + 0.9)
    corner = np.array(
        [
            -half_width - _get_rv_padding_mm(variant),
            -half_width - 6,
            variant.base_height - (slice_count - 1.55) * spacing,
        ]
    )
    shape = (
        slice_count,
        _count_pixels(2 * half_width + 6, scan),
        _count_pixels(2 * half_width + _get_rv_padding_mm(variant), scan),
    )
    return Grid(shape, planned_placement.to_lps(corner), _build_spacing(spacing, scan), planned_placement.rotation)


def build_long_axis_grid(variant: Variant, planned_placement: Placement, scan: Scan, azimuth_degrees: float) -> Grid:
    """Build the grid of a long-axis view.

    Args:
        variant: The heart's shape.
        planned_placement: The placement to which the slice is aligned.
        scan: The protocol.
        azimuth_degrees: The azimuth of the view's plane.

    Returns:
        A single-slice grid that contains the long axis, with the atrium at the top.
    """
    horizontal, vertical = compute_radial_direction(azimuth_degrees), np.array([0.0, 0.0, -1.0])
    half_width = variant.radius + variant.wall + _get_rv_padding_mm(variant) + _get_margin_mm(scan)
    top, bottom = (
        variant.base_height + 36 + _get_margin_mm(scan),
        variant.apex_depth + variant.apex_wall + _get_margin_mm(scan),
    )
    shape = (1, _count_pixels(top + bottom, scan), _count_pixels(2 * half_width, scan))
    direction = planned_placement.rotation @ np.stack([horizontal, vertical, np.cross(horizontal, vertical)], axis=1)
    return Grid(
        shape,
        planned_placement.to_lps(-half_width * horizontal - top * vertical),
        _build_spacing(scan.thickness_mm, scan),
        direction,
    )


def sample_breath_holds(grid: Grid, view_count: int, scan: Scan, rng: np.random.Generator) -> BreathHolds:
    """Sample breath-hold offsets.

    Args:
        grid: The stack's grid.
        view_count: The number of long-axis views.
        scan: The protocol, which gives the offsets' standard deviation.
        rng: The source of the offsets.

    Returns:
        In-plane offsets with zero mean for the slices, and 3D offsets for the views.
    """
    shift_sd_mm = scan.shift_sd_mm * scan.scale
    in_plane_offsets: Array = shift_sd_mm * rng.standard_normal((grid.shape[0], 2))
    in_plane_offsets -= in_plane_offsets.mean(0)
    return BreathHolds(
        grid, in_plane_offsets @ grid.direction[:, :2].T, shift_sd_mm * rng.standard_normal((view_count, 3))
    )


def _get_rv_padding_mm(variant: Variant) -> float:
    """Return the field of view that the right ventricle needs beside the left, in addition to the margin."""
    return variant.right.width - 2


def _get_margin_mm(scan: Scan) -> float:
    return 28.0 if scan.realistic else 16.0


def _count_pixels(length_mm: float, scan: Scan) -> int:
    return round(length_mm / scan.pixel_mm) + 1


def _build_spacing(through_plane_mm: float, scan: Scan) -> Array:
    return np.array([scan.pixel_mm, scan.pixel_mm, through_plane_mm]) * scan.scale
