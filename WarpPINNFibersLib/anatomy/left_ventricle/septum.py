"""Position of the septum, and its anterior side, from the right ventricle's label."""

from dataclasses import dataclass

import numpy as np

from ...core.prepared_study import LabelledStudy
from ..slices import wrap_angles
from .base_and_apex import BaseAndApex
from .contours import RAY_ANGLES, PolarContours
from .surrounding_tissue import BAND_OFFSETS_MM, sample_polar_band, select_septal_slices

MAX_CONTACT_DISTANCE_MM = 6.0
"""Distance from the epicardium that counts as contact, because the two labels often have a gap between them."""
MIN_ARC_FRACTION = 30 / 360
"""Fraction of the circumference. With less contact, the slice shows only the RV apex."""
TYPICAL_OFFSET_DEGREES, TYPICAL_SLOPE_DEGREES = 10, 60
"""Typical values of the two indicators of the anterior side. The slope is per ventricular length."""
MIN_SLOPE_RANGE = 0.25
"""Fraction of the ventricle's length that is required to measure the slope."""


@dataclass(frozen=True)
class Septum:
    """The epicardial arc in contact with the right ventricle, as in-plane angles in radians."""

    centre_angle: float
    half_width: float
    anterior_evidence: float
    """Evidence that the anterior end is the one at the larger angle; about ±1 for a typical heart."""

    def compute_insertion_angle(self, handedness: int) -> float:
        """Return the angle of the arc's anterior end, for a `handedness` of 1 (normal) or −1 (mirrored)."""
        return self.centre_angle + handedness * self.half_width


def find_septum_from_labels(study: LabelledStudy, contours: PolarContours, extent: BaseAndApex) -> Septum | None:
    """Find the septum from the contact between the RV label and the epicardium.

    Args:
        study: Study that holds the labels.
        contours: Left-ventricular contours.
        extent: Heights of the base and the apex.

    Returns:
        The septum, or None if no RV label is in contact with the epicardium.
    """
    if study.labels.right_ventricle is None:
        return None
    band = sample_polar_band(study.labels.right_ventricle, study, contours, 0.0)
    contact = band[:, BAND_OFFSETS_MM < MAX_CONTACT_DISTANCE_MM].max(1)
    contact_mask = contact.mean(1) > MIN_ARC_FRACTION
    if not contact_mask.any():
        return None
    slice_mask = select_septal_slices(contours, extent, contact_mask)
    arc = contact[slice_mask].mean(0)
    centre_angle = float(np.angle(arc @ np.exp(1j * RAY_ANGLES)))
    degrees = np.degrees(wrap_angles(RAY_ANGLES - centre_angle))

    # The acute margin, the part furthest from the septum, lies on the diaphragm.
    radial_moment = BAND_OFFSETS_MM @ band[slice_mask].sum(0)
    evidence_terms = [
        (np.average(degrees, weights=arc) - np.average(degrees, weights=radial_moment)) / TYPICAL_OFFSET_DEGREES
    ]
    # Towards the base, the contact arc rotates to the RV outflow tract, which is anterior.
    heights = extent.normalise_heights(contours.heights)[contact_mask]
    if np.ptp(heights) > MIN_SLOPE_RANGE:
        lengths = contact[contact_mask].sum(1)
        slope = np.polyfit(heights, contact[contact_mask] @ degrees / lengths, 1, w=np.sqrt(lengths))[0]
        evidence_terms.append(slope / TYPICAL_SLOPE_DEGREES)
    return Septum(centre_angle, float(np.pi * arc.mean()), float(np.clip(evidence_terms, -1, 1).sum()))
