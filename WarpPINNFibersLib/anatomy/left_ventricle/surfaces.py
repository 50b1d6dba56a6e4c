"""Endocardium and epicardium as smooth surfaces through the contours, in the space corrected for breath-holds."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ...core.geometry import Array
from ..slices import SlicePlane
from ..splines import evaluate_smoothing_spline, interpolate_rows
from .base_and_apex import BaseAndApex
from .contours import RAY_ANGLES, RAY_COUNT, PolarContours

SMOOTHING_MM = 2.0
"""Axial smoothing length. It removes jitter between thin slices, and nearly interpolates at 8 mm or more."""
SMOOTHING_RAYS = 1.5
"""SD of the angular smoothing, which removes pixel quantisation."""
MIN_THICKNESS_MM = 0.6
"""Thickness of the wall where a ring is open, so that the surfaces never intersect."""
HEIGHT_COUNT = 161
BASAL_AREA_RATIO_RANGE = (0.7, 1.1)
"""Range to which the area ratio of the last two contours is clipped."""
MAX_APICAL_GAP_MM = 15.0
"""Distance from the apex to the first contour. Over a longer gap, the spline alone would give a cone."""
MIN_LINEAR_AREA_FRACTION = 0.5
"""Lower bound relative to the linearly interpolated area: a spline can undershoot zero at an abrupt widening."""


@dataclass(frozen=True, eq=False)
class SmoothSurface:
    """A surface closed at the apex: a centre [n, 3] and squared radii [n, RAY_COUNT] at each of `heights` [n].

    Squared radii are stored because they are smooth at the apex, and smoothing them preserves volume.
    """

    plane: SlicePlane
    heights: Array
    centres: Array
    squared_radii: Array

    def interpolate_centres(self, heights: Array) -> Array:
        """Return centre-line points [n, 3] at `heights` [n] in mm, extruded along the normal beyond the ends."""
        centres = interpolate_rows(self.centres, self.heights, heights)
        return centres + np.outer(heights - centres @ self.plane.normal, self.plane.normal)

    def sample_points(self, heights: Array, angles: Array) -> Array:
        """Return surface points [n, m, 3] at `heights` [n] in mm and in-plane `angles` [m] in radians."""
        squared_radii = interpolate_rows(self.squared_radii, self.heights, heights)
        periodic_radii = np.append(squared_radii, squared_radii[:, :1], 1).T
        radii = np.sqrt(interpolate_rows(periodic_radii, np.append(RAY_ANGLES, 2 * np.pi), angles % (2 * np.pi))).T
        return self.interpolate_centres(heights)[:, None] + radii[..., None] * self.plane.compute_directions(angles)


def fit_surfaces(
    contours: PolarContours, offsets_lps: Array, extent: BaseAndApex
) -> tuple[SmoothSurface, SmoothSurface]:
    """Fit smooth surfaces through the contours.

    Args:
        contours: Left-ventricular contours [n].
        offsets_lps: Breath-hold offset [n, 3] of each contour, in mm.
        extent: Heights of the base and the apex.

    Returns:
        The endocardium and the epicardium.
    """
    scale = contours.scale
    centres = contours.centres - offsets_lps

    def fit_surface(radii: Array, apex: float) -> SmoothSurface:
        contour_mask = radii.any(1)
        heights = np.linspace(apex, extent.top, HEIGHT_COUNT)
        squared_radii = _interpolate_squared_radii(contours.heights[contour_mask], radii[contour_mask], heights, scale)
        return SmoothSurface(
            contours.plane,
            heights,
            evaluate_smoothing_spline(contours.heights, centres, heights, SMOOTHING_MM * scale),
            squared_radii,
        )

    inner = fit_surface(contours.endocardium, extent.endocardial_apex)
    outer = fit_surface(contours.epicardium, extent.epicardial_apex)
    min_radii = np.sqrt(interpolate_rows(inner.squared_radii, inner.heights, outer.heights)) + MIN_THICKNESS_MM * scale
    min_radii[outer.heights < extent.endocardial_apex] = 0
    return inner, SmoothSurface(
        outer.plane, outer.heights, outer.centres, np.maximum(outer.squared_radii, min_radii**2)
    )


def _interpolate_squared_radii(contour_heights: Array, radii: Array, heights: Array, scale: float) -> Array:
    """Interpolate the contours to [heights, RAY_COUNT]. `heights[0]` is the apex."""
    squared_radii = ndimage.gaussian_filter1d(radii**2, SMOOTHING_RAYS, axis=1, mode="wrap")
    apex, top = heights[0], heights[-1]
    # The last slab continues a bounded part of the taper below it; a free end would amplify an outlier.
    taper = (
        np.clip(squared_radii[-1] / np.maximum(squared_radii[-2], 1e-9), *BASAL_AREA_RATIO_RANGE) ** 0.5
        if len(contour_heights) > 1
        else 1.0
    )
    knots = np.concatenate([[apex], contour_heights, [2 * top - contour_heights[-1]]])
    values = np.vstack([np.zeros(RAY_COUNT), squared_radii, squared_radii[-1] * taper])
    # Across a long apical gap, add knots on an ellipsoid from the apex to the first contour.
    apical_gap = contour_heights[0] - apex
    if apical_gap > MAX_APICAL_GAP_MM * scale:
        fractions = np.array([0.3, 0.6, 0.85])
        knots = np.insert(knots, 1, apex + apical_gap * fractions)
        values = np.insert(values, 1, np.outer(fractions * (2 - fractions), squared_radii[0]), axis=0)
    spline_values = evaluate_smoothing_spline(knots, values, heights, SMOOTHING_MM * scale)
    spline_values -= np.outer(np.interp(heights, [apex, contour_heights[0]], [1, 0]), spline_values[0])
    return np.maximum(spline_values, MIN_LINEAR_AREA_FRACTION * interpolate_rows(values, knots, heights))
