"""Extent of the left ventricle along the stack, and its coverage by the labelled slices."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...core.geometry import Array
from ...core.prepared_study import LabelledStudy
from ..area_profile import AreaProfile
from ..coverage import LabelCoverage
from .contours import PolarContours, compute_equivalent_radius

# Ventricular proportions, in units of the maximum epicardial radius.
APICAL_SEMI_AXIS = 1.9
"""Distance from the widest slice to the apex."""
MIN_LENGTH, TYPICAL_LENGTH, MAX_LENGTH = 1.4, 2.35, 2.7
"""Distance from the base to the apex. Even a dilated ventricle exceeds the minimum."""

MIN_SLICE_COUNT = 4
MAX_SLICE_GAP_MM = 20.0
"""With fewer slices or wider gaps, the wall between the slices is not resolved."""
SINGLE_SLAB_RANGE_MM = (4.0, 10.0)
"""Range to which the slab thickness of a single slice is clipped."""
MAX_UNLABELLED_FRACTION = 0.07
"""Fraction of the segmenter's cavity allowed beyond one end of the labels. A basal slice holds about twice this."""
MAX_APICAL_RADIUS_FRACTION = 0.7
"""Fraction of the maximum epicardial radius. Truncation at this radius removes about 5 % of the cavity."""
MAX_RV_AREA_RATIO, RV_AREA_INTERVAL_MM = 1.25, 10.0
"""Growth of the RV area over the stack's last interval. The area grows fast at mid-level and not at the valves."""
MIN_MISSING_BASE_MM = 6.0
"""Minimum length added to labels that are known to miss the base."""
APICAL_THICKNESS_FRACTION = 0.6
"""Wall thickness at the apex, as a fraction of the median in-plane thickness."""
CAP_LENGTH_FRACTION_RANGE = (0.04, 0.12)
"""Cap length as a fraction of the ventricle's. In systole, a thick-walled cavity closes further from the apex."""
CLOSING_RANGE_SLABS = (0.35, 0.9)
"""Distance beyond its last contour at which a surface may close: before the next slice, which has no label."""


@dataclass(frozen=True)
class BaseAndApex:
    """Heights in mm along the slice normal. The apex and `anatomical_base` are estimated if no slice reaches them."""

    epicardial_apex: float
    endocardial_apex: float
    bottom: float
    top: float
    """The modelled wall extends from `bottom` to `top`."""
    anatomical_base: float
    cap_top: float
    """Boundary between the apical cap and the apical level."""
    slab_mm: float
    """Length of ventricle that one labelled slice represents."""
    coverage: LabelCoverage

    def normalise_heights(self, heights: Array) -> Array:
        """Convert `heights` in mm to fractions of the ventricle's length, clipped to 0 (apex) and 1 (base)."""
        return np.clip((heights - self.epicardial_apex) / (self.anatomical_base - self.epicardial_apex), 0, 1)

    @property
    def level_starts(self) -> Array:
        """The heights at which the apical, mid and basal levels start: thirds of the length above the cap."""
        length = self.anatomical_base - self.epicardial_apex
        min_height, max_height = self.epicardial_apex + np.multiply(CAP_LENGTH_FRACTION_RANGE, length)
        return np.linspace(np.clip(self.cap_top, min_height, max_height), self.anatomical_base, 4)[:3]

    def copy_cap_from(self, other: "BaseAndApex") -> Self:
        """Return a copy with the `cap_top` of `other`, from other labels of this heart, if those reach the apex."""
        return replace(self, cap_top=other.cap_top) if other.coverage.reaches_apex else self


def split_basal_rim(contours: PolarContours) -> tuple[PolarContours, float]:
    """Separate the basal slices that show wall but no cavity.

    Args:
        contours: Contours from apex to base.

    Returns:
        The contours up to the last one with a cavity, and the wall area beyond it in units of their largest wall area.
    """
    last_index = np.flatnonzero(contours.has_cavity)[-1]
    wall_area = np.mean(contours.epicardium**2 - contours.endocardium**2, 1)
    return contours[: last_index + 1], float(wall_area[last_index + 1 :].sum() / wall_area[: last_index + 1].max())


def find_base_and_apex(study: LabelledStudy, contours: PolarContours, rim_slice_count: float) -> BaseAndApex:
    """Locate both ends: from the labels, otherwise from the segmenter, otherwise from typical proportions.

    Args:
        study: Study that holds the labels.
        contours: Contours from `split_basal_rim`.
        rim_slice_count: Basal rim from `split_basal_rim`.

    Returns:
        The heights of both ends, and the coverage.
    """
    heights, slab_mm = contours.heights, _compute_slab_mm(study, contours)
    bottom, top = heights[0] - slab_mm / 2, heights[-1] + slab_mm * (0.5 + rim_slice_count)
    automatic = study.segmenter_reference
    cavity_profile = (
        AreaProfile.from_mask(automatic.labels.cavity, study.stack.grid, contours.plane) if automatic else None
    )
    coverage = _assess_coverage(study, contours, bottom, top, cavity_profile)

    endocardial_apex, epicardial_apex = _estimate_apex_heights(contours, slab_mm, coverage.reaches_apex)
    if not coverage.reaches_apex and cavity_profile and cavity_profile.edges[0] < cavity_profile.bottom < bottom:
        epicardial_apex = cavity_profile.bottom - (endocardial_apex - epicardial_apex)
        endocardial_apex = cavity_profile.bottom
    if coverage.reaches_base:
        anatomical_base = top
    elif cavity_profile and cavity_profile.top > top + slab_mm / 2:
        anatomical_base = cavity_profile.top
    elif len(heights) == 1:  # A single-slice study is assumed to be mid-ventricular.
        anatomical_base = 2 * heights[0] - endocardial_apex
    else:
        anatomical_base = max(
            top + MIN_MISSING_BASE_MM * contours.scale, epicardial_apex + TYPICAL_LENGTH * contours.radius
        )
    return BaseAndApex(
        epicardial_apex=float(epicardial_apex),
        endocardial_apex=float(endocardial_apex),
        bottom=float(epicardial_apex if coverage.reaches_apex else bottom),
        top=float(top),
        anatomical_base=float(anatomical_base),
        cap_top=float(endocardial_apex),
        slab_mm=slab_mm,
        coverage=coverage,
    )


def _compute_slab_mm(study: LabelledStudy, contours: PolarContours) -> float:
    if len(contours.slices) > 1:
        return float(min(np.median(np.diff(contours.heights)), MAX_SLICE_GAP_MM * contours.scale))
    thickness = study.stack.slice_thickness_mm or study.stack.grid.spacing[2]
    return float(np.clip(thickness, *np.multiply(SINGLE_SLAB_RANGE_MM, contours.scale)))


def _assess_coverage(
    study: LabelledStudy, contours: PolarContours, bottom: float, top: float, segmenter_profile: AreaProfile | None
) -> LabelCoverage:
    """Collect the evidence that an end is missing. `segmenter_profile` is the segmenter's cavity on the same frame."""
    slice_count, max_gap_mm = len(contours.slices), np.diff(contours.heights).max(initial=0) / contours.scale
    through_plane = bool(
        (slice_count >= MIN_SLICE_COUNT and max_gap_mm <= MAX_SLICE_GAP_MM) or (slice_count >= 3 and study.long_axis)
    )
    diastolic_profile = AreaProfile.from_mask(study.end_diastolic_labels.cavity, study.stack.grid, contours.plane)
    first_height, last_height = diastolic_profile.edges[:2].mean(), diastolic_profile.edges[-2:].mean()
    at_apex = min(bottom, diastolic_profile.bottom) < first_height
    at_base = max(top, diastolic_profile.top) > last_height

    base_reason = (
        segmenter_profile.describe_volume_beyond(top, "base", MAX_UNLABELLED_FRACTION) if segmenter_profile else None
    )
    apex_reason = (
        segmenter_profile.describe_volume_beyond(bottom, "apex", MAX_UNLABELLED_FRACTION) if segmenter_profile else None
    )
    has_unlabelled_slices = bool(base_reason or apex_reason)
    if slice_count < MIN_SLICE_COUNT:
        base_reason = apex_reason = f"there are fewer than {MIN_SLICE_COUNT}"
    # An aneurysm is wide up to the apex. Only the segmenter distinguishes it from an unlabelled apex.
    is_apex_wide = compute_equivalent_radius(contours.epicardium[0]) > MAX_APICAL_RADIUS_FRACTION * contours.radius
    if is_apex_wide and (segmenter_profile is None or at_apex):
        apex_reason = apex_reason or "the ventricle is still wide on the last of them"
    apex_height = _estimate_apex_heights(contours, _compute_slab_mm(study, contours), reaches_apex=not apex_reason)[1]
    if top - apex_height < MIN_LENGTH * contours.radius:
        base_reason = base_reason or "they are too short for a ventricle of this width"
    if at_base and _is_right_ventricle_widening(study, contours):
        base_reason = base_reason or "the right ventricle still widens fast where the stack ends"
    ends_at_stack_edge = tuple(end for end, at_edge in (("base", at_base), ("apex", at_apex)) if at_edge)
    return LabelCoverage(
        base_reason,
        apex_reason,
        ends_at_stack_edge,
        has_unlabelled_slices,
        through_plane,
        study.options.whole_ventricle,
    )


def _is_right_ventricle_widening(study: LabelledStudy, contours: PolarContours) -> bool:
    rv_mask, grid = study.end_diastolic_labels.right_ventricle, study.stack.grid
    if rv_mask is None:
        return False
    heights = contours.plane.compute_heights(grid, np.arange(len(rv_mask)))
    order = np.argsort(heights)
    interval = heights.max() - np.array([RV_AREA_INTERVAL_MM * contours.scale, 0])
    previous_area, last_area = np.interp(interval, heights[order], rv_mask.sum((1, 2))[order])
    return bool(0 < MAX_RV_AREA_RATIO * previous_area < last_area)


def _estimate_apex_heights(contours: PolarContours, slab_mm: float, reaches_apex: bool) -> tuple[float, float]:
    """Estimate the endocardial and epicardial apex, by extrapolating each last contour as an ellipsoid."""
    heights = contours.heights
    inner, outer = compute_equivalent_radius(contours.endocardium), compute_equivalent_radius(contours.epicardium)
    first_index = int(np.flatnonzero(contours.has_cavity)[0])
    cap_thickness = APICAL_THICKNESS_FRACTION * float(np.median((outer - inner)[contours.has_cavity]))

    def estimate_distance_to_apex(radii: Array, index: int) -> float:
        return APICAL_SEMI_AXIS * contours.radius * (1 - np.sqrt(1 - (radii[index] / radii.max()) ** 2))

    if not reaches_apex:
        # An aneurysm is wide up to the apex, so limit the extrapolated length.
        max_distance = MAX_LENGTH * contours.radius - (heights[-1] - heights[first_index] + slab_mm / 2)
        distance = min(estimate_distance_to_apex(inner, first_index), max_distance)
        endocardial = heights[first_index] - max(distance - cap_thickness, slab_mm)
        return endocardial, min(endocardial - cap_thickness, heights[0] - slab_mm)
    limits = np.multiply(CLOSING_RANGE_SLABS, slab_mm)
    endocardial = heights[first_index] - np.clip(estimate_distance_to_apex(inner, first_index), *limits)
    epicardial = heights[0] - np.clip(estimate_distance_to_apex(outer, 0), *limits)
    return endocardial, min(epicardial, endocardial - cap_thickness)
