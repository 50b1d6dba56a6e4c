"""Polar contours of each labelled slice: a centre, and the endocardial and epicardial radii along rays from it."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from ...core import diagnostic_codes as codes
from ...core.diagnostics import Diagnostic
from ...core.errors import InputError
from ...core.geometry import Array, Grid, normalise_vectors
from ...core.labels import Labels, compute_heart_scale, compute_ventricle_radius
from ...core.prepared_study import LabelledStudy
from ..slices import SlicePlane, find_labelled_slices, sample_rays

RAY_COUNT = 72
"""A multiple of 4, so that a flipped or transposed image is sampled by the same rays."""
RAY_ANGLES = np.arange(RAY_COUNT) * 2 * np.pi / RAY_COUNT
TYPICAL_LONG_AXIS_LPS = normalise_vectors(np.array([-0.65, 0.6, 0.45]))
"""From apex to base. In most patients the apex points left, anterior and inferior."""

# The evidence for the basal direction is the LV taper, as a fraction of its radius, plus two terms with these weights.
RV_TAPER_WEIGHT, ORIENTATION_WEIGHT = 0.5, 0.15
MIN_TAPER_EVIDENCE = 0.08

MIN_THICKNESS_FRACTION = 0.25
"""Fraction of the median wall thickness below which a ring counts as open."""
CLOSED_RING_FRACTION = 0.9
"""A ring counts as closed if more than this fraction of its rays cross the wall."""
MIN_LOCAL_RADIUS_RATIO = 0.75
"""A slice's radius divided by the largest radius on each side of it. Real ventricles exceed 0.9."""

# In a short-axis stack, the wide slices show rings that are nearly closed and nearly circular.
WIDE_SLICE_FRACTION = 0.6
MIN_CLOSURE, MIN_CLOSURE_FEW_SLICES = 0.8, 0.5
"""The limit is lower for one or two slices, which may be basal and opened by the outflow tract."""
FULL_CLOSURE = 0.95
MAX_ELONGATION, MAX_OPEN_RING_ELONGATION = 1.7, 1.3
"""Longest diameter divided by the shortest. An elongated open ring indicates a long-axis view."""


@dataclass(frozen=True, eq=False)
class PolarContours:
    """Contours of the labelled slices [n] from apex to base, without breath-hold correction."""

    plane: SlicePlane
    """The slice plane, with its normal towards the base."""
    slices: Array
    centres: Array
    endocardium: Array
    """Radii [n, RAY_COUNT] in mm; zero where a slice has no cavity."""
    epicardium: Array
    """Radii [n, RAY_COUNT] in mm; equal to `endocardium` where the ring is open."""
    right_ventricle_areas: Array
    """Areas [n] in pixels; zero if there is no RV label."""
    radius: float
    """Maximum epicardial radius in mm."""
    warnings: tuple[Diagnostic, ...] = ()

    @property
    def heights(self) -> Array:
        """Positions [n] along the normal, in mm."""
        return self.centres @ self.plane.normal

    @property
    def has_wall(self) -> Array:
        """Mask [n, RAY_COUNT] that is False where a ring is open, as at the outflow tract."""
        thickness = self.epicardium - self.endocardium
        return thickness > (MIN_THICKNESS_FRACTION * np.median(thickness[thickness > 0]) if thickness.any() else 0)

    @property
    def has_cavity(self) -> Array:
        """Mask [n] that is False where a slice shows only wall."""
        return self.endocardium.max(1) > 0

    @property
    def scale(self) -> float:
        """The heart's size relative to a human one; see `compute_heart_scale`."""
        return compute_heart_scale(self.radius)

    def __getitem__(self, index: Array | slice) -> "PolarContours":
        arrays = (self.slices, self.centres, self.endocardium, self.epicardium, self.right_ventricle_areas)
        slices, centres, endocardium, epicardium, areas = (array[index] for array in arrays)
        return PolarContours(self.plane, slices, centres, endocardium, epicardium, areas, self.radius, self.warnings)


def compute_equivalent_radius(radii: Array) -> Array:
    """Return the radius [...] of the circle with the same area as each contour in `radii` [..., RAY_COUNT]."""
    return np.sqrt(np.mean(radii**2, -1))


def find_contours(study: LabelledStudy) -> PolarContours:
    """Measure each labelled slice, and determine which end of the stack is the base.

    Args:
        study: Study with labels on its reference frame.

    Returns:
        The contours, ordered from apex to base.

    Raises:
        InputError: If the slices are not short-axis slices, or are out of order.
    """
    return _find_oriented_contours(study.labels, study.stack.grid, study.stack.patient_oriented)


@lru_cache(maxsize=3)
def _find_oriented_contours(labels: Labels, grid: Grid, patient_oriented: bool) -> PolarContours:
    """Cached, because alignment and anatomy share the contours of the reference, initial and template labels."""
    plane = SlicePlane.from_grid(grid)
    contours = _measure_contours(labels, grid, plane)
    # On an interior slice, a cavity without a wall means that the epicardium was not labelled.
    keep_mask = contours.has_wall.sum(1) > 0
    keep_mask[[0, -1]] = True
    contours = contours[keep_mask]
    _validate_short_axis(contours)
    _validate_slice_order(contours)
    evidence = _compute_normal_evidence(contours, patient_oriented)
    if abs(evidence) < MIN_TAPER_EVIDENCE and len(contours.slices) > 1:
        contours = replace(contours, warnings=(codes.APEX_END_UNCERTAIN.create(),))
    if evidence >= 0:
        return contours
    # Reverse the ray order, because the normal is reversed.
    inner, outer = (radii[:, -np.arange(RAY_COUNT)] for radii in (contours.endocardium, contours.epicardium))
    return replace(contours, plane=SlicePlane(plane.x_axis, -plane.normal), endocardium=inner, epicardium=outer)[::-1]


def _validate_short_axis(contours: PolarContours) -> None:
    """Reject long-axis slices, in which the wall is U-shaped or an elongated ellipse."""
    wide_contours = contours[
        contours.has_cavity & (compute_equivalent_radius(contours.epicardium) > WIDE_SLICE_FRACTION * contours.radius)
    ]
    detail = "no slice at the ventricle's full width has a cavity"
    if len(wide_contours.slices):
        diameters = wide_contours.epicardium + np.roll(wide_contours.epicardium, RAY_COUNT // 2, 1)
        elongation = np.median(diameters.max(1) / np.maximum(diameters.min(1), 1e-9))
        closure = np.median(wide_contours.has_wall.mean(1))
        is_closed = closure > (MIN_CLOSURE if len(wide_contours.slices) > 2 else MIN_CLOSURE_FEW_SLICES)
        if is_closed and elongation < (MAX_ELONGATION if closure > FULL_CLOSURE else MAX_OPEN_RING_ELONGATION):
            return
        detail = f"it surrounds {closure:.0%} of the cavity, and is {elongation:.1f} times as long as it is wide"
    raise InputError(
        f"The segmentation's myocardium does not form rings ({detail}), so the slices do not cross the long axis. "
        "Give the short-axis stack and its segmentation."
    )


def _validate_slice_order(contours: PolarContours) -> None:
    """Reject a narrow slice between wider ones, because a ventricle's radius has a single maximum."""
    closed_rings = contours[contours.has_wall.mean(1) > CLOSED_RING_FRACTION]
    radii = compute_equivalent_radius(closed_rings.epicardium)
    neighbour_radii = np.minimum(np.maximum.accumulate(radii), np.maximum.accumulate(radii[::-1])[::-1])
    if (too_narrow := radii < MIN_LOCAL_RADIUS_RATIO * neighbour_radii).any():
        index = too_narrow.argmax()
        raise InputError(
            f"The segmentation's epicardial radius is {radii[index]:.1f} mm on one slice, but at least "
            f"{neighbour_radii[index]:.1f} mm on both sides of it. Either the slices are out of order, as when an "
            "interleaved scan is stacked by file name, or that slice's labels are wrong. Check both."
        )


def _measure_contours(labels: Labels, grid: Grid, plane: SlicePlane) -> PolarContours:
    cavity, ventricle_mask = labels.cavity, labels.left_ventricle
    slices = find_labelled_slices(ventricle_mask, cavity)
    centres, inner, outer = [], [], []
    for k in slices:
        j, i = np.nonzero(cavity[k] if cavity[k].any() else ventricle_mask[k])
        centres.append(grid.to_lps(np.array([i.mean(), j.mean(), k])))
        inner.append(_measure_radii(cavity[k], grid, centres[-1], plane))
        outer.append(_measure_radii(ventricle_mask[k], grid, centres[-1], plane))
    rv_mask = labels.right_ventricle
    areas = np.zeros(len(slices)) if rv_mask is None else rv_mask[slices].sum((1, 2))
    radius = compute_ventricle_radius(ventricle_mask, grid)
    contours = PolarContours(plane, slices, np.array(centres), np.array(inner), np.array(outer), areas, radius)
    return contours[np.argsort(contours.heights)]


def _measure_radii(mask: Array, grid: Grid, centre: Array, plane: SlicePlane) -> Array:
    """Compute, per ray, the radius of the equal-area sector: r² = 2 ∫ mask ρ dρ. This preserves concavities' volume."""
    if not mask.any():
        return np.zeros(RAY_COUNT)
    step = grid.spacing[:2].min() / 2
    centre_index = grid.to_index(centre)[:2]
    offsets_mm = (np.argwhere(mask)[:, ::-1] - centre_index) * grid.spacing[:2]
    max_radius = np.linalg.norm(offsets_mm, axis=1).max()
    rho = np.arange(step / 2, max_radius + 1.5 * grid.spacing[:2].max(), step)
    samples = sample_rays(mask, grid, centre, plane.compute_directions(RAY_ANGLES), rho)
    return np.sqrt(2 * step * rho @ samples)


def _compute_normal_evidence(contours: PolarContours, patient_oriented: bool) -> float:
    """Compute evidence that is positive if the normal points to the base: both ventricles taper towards the apex.

    Open rings are excluded, because a basal slice through the outflow tract is also small. The right ventricle decides
    if an aneurysm widens the left one, and the patient orientation decides if there is little taper.
    """
    closed_rings = contours[contours.has_wall.mean(1) > CLOSED_RING_FRACTION]
    rv_areas = contours.right_ventricle_areas
    orientation = contours.plane.normal @ TYPICAL_LONG_AXIS_LPS if patient_oriented else 0.0
    return float(
        _compute_trend(closed_rings.heights, compute_equivalent_radius(closed_rings.epicardium))
        + RV_TAPER_WEIGHT * _compute_trend(contours.heights[rv_areas > 0], np.sqrt(rv_areas[rv_areas > 0]))
        + ORIENTATION_WEIGHT * orientation
    )


def _compute_trend(heights: Array, sizes: Array) -> float:
    """Compute the linear change in size from the first height to the last, as a fraction of the largest size."""
    if len(heights) < 2:
        return 0.0
    return np.polyfit(heights - heights[0], sizes / sizes.max(), 1)[0] * np.ptp(heights)
