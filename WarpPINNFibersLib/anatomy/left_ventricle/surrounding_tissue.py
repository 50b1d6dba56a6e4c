"""Tissue around the left ventricle, as polar maps [offset, ray] of the band outside the epicardium."""

from dataclasses import dataclass

import numpy as np

from ...core.geometry import Array
from ...core.prepared_study import LabelledStudy
from ..slices import sample_slice
from .base_and_apex import BaseAndApex
from .contours import RAY_ANGLES, PolarContours

BAND_OFFSETS_MM = np.arange(1.0, 32.0, 2.0)
"""Distances outside the epicardium, for a human heart."""
SEPTAL_RANGE_CENTRE, SEPTAL_RANGE_HALF_WIDTH = 0.675, 0.2
"""Range in which the septum is most distinct, in fractions of the ventricle's length."""
AIR_PERCENTILE = 5
BLOOD_INTENSITY, LUNG_INTENSITY = (0.95, 0.3), (0.0, 0.12)
"""Mean and SD of intensity, scaled from 0 (air) to 1 (cavity). Fat is mostly brighter than blood, liver than lung."""
LUNG_WEIGHT = 0.5
MIN_MATCH_SCORE = 0.03
"""Minimum of `compute_match_score` that counts as a detected right ventricle."""
MATCH_SCORE_PER_EVIDENCE = 0.02
"""Difference in `compute_match_score` that distinguishes a heart from its mirror image."""

# Template of a typical thorax: (start, stop, edge width) in degrees from the anterior insertion, per offset.
_OFFSET_COLUMN_MM = BAND_OFFSETS_MM[:, None]
RIGHT_VENTRICLE_SECTOR = (-10 + 1.3 * _OFFSET_COLUMN_MM, 112 - 0.4 * _OFFSET_COLUMN_MM, 7)
LUNG_SECTOR = (220, 325 + 1.3 * _OFFSET_COLUMN_MM, 11)
LUNG_START_MM = 10.0
"""Offset at which the lung has full weight: outside the epicardial fat."""


def sample_polar_band(volume: Array, study: LabelledStudy, contours: PolarContours, fill_value: float) -> Array:
    """Sample a volume in the band outside the epicardium.

    Args:
        volume: Values [k, j, i] on the cine's grid.
        study: Study that gives the grid.
        contours: Left-ventricular contours.
        fill_value: Value outside the volume.

    Returns:
        Values [contour, offset, ray].
    """
    radii = contours.epicardium[:, None] + contours.scale * BAND_OFFSETS_MM[:, None]
    points = contours.centres[:, None, None] + radii[..., None] * contours.plane.compute_directions(RAY_ANGLES)
    slices = zip(volume[contours.slices].astype(np.float32), points, strict=True)
    return np.stack([sample_slice(image, study.stack.grid, slice_points, fill_value) for image, slice_points in slices])


def select_septal_slices(contours: PolarContours, extent: BaseAndApex, candidate_mask: Array) -> Array:
    """Select the contours where the septum is most distinct: above the trabeculae and below the outflow tract.

    Args:
        contours: Left-ventricular contours [n].
        extent: Heights of the base and the apex.
        candidate_mask: Contours [n] that may be selected.

    Returns:
        A mask [n]. If no candidate is in the septal range, it selects the nearest one.
    """
    distance = np.where(candidate_mask, abs(extent.normalise_heights(contours.heights) - SEPTAL_RANGE_CENTRE), np.inf)
    return distance <= max(SEPTAL_RANGE_HALF_WIDTH, distance.min())


@dataclass(frozen=True, eq=False)
class SurroundingTissue:
    """Similarity [offset, ray] to blood and to lung, relative to the mean at the same offset."""

    blood: Array
    lung: Array

    @classmethod
    def from_study(cls, study: LabelledStudy, contours: PolarContours, extent: BaseAndApex) -> "SurroundingTissue":
        """Compute the maps on the reference frame, from the slices where the septum is most distinct.

        Args:
            study: Study that holds the images and labels.
            contours: Left-ventricular contours.
            extent: Heights of the base and the apex.

        Returns:
            The maps, which are zero if the band is outside the image.
        """
        frame, cavity = study.stack.frames[study.reference_frame], study.labels.cavity
        slice_mask = select_septal_slices(contours, extent, contours.has_cavity)
        band = sample_polar_band(frame, study, contours, np.nan)[slice_mask]
        valid_mask = np.isfinite(band)
        if not valid_mask.any():
            return cls(np.zeros(band.shape[1:]), np.zeros(band.shape[1:]))
        air_intensity = np.percentile(band[valid_mask], AIR_PERCENTILE)
        blood_intensity = np.array([np.median(frame[k][cavity[k]]) for k in contours.slices[slice_mask]])[:, None, None]
        intensity_range = np.where(blood_intensity > air_intensity, blood_intensity - air_intensity, np.inf)
        intensity = (np.where(valid_mask, band, air_intensity) - air_intensity) / intensity_range

        def compute_similarity(level: float, sd: float) -> Array:
            similarity = valid_mask * np.exp(-0.5 * ((intensity - level) / sd) ** 2)
            mean_similarity = similarity.sum((0, 2)) / np.maximum(valid_mask.sum((0, 2)), 1)
            return (similarity.sum(0) - mean_similarity[:, None] * valid_mask.sum(0)) / np.maximum(valid_mask.sum(0), 1)

        return cls(compute_similarity(*BLOOD_INTENSITY), compute_similarity(*LUNG_INTENSITY))

    def compute_match_score(self, insertion_angles: Array, handedness: int) -> Array:
        """Score the thorax template at candidate angles of the anterior insertion.

        From the insertion, the template has a sector of right-ventricular blood, then the diaphragm, then lung.

        Args:
            insertion_angles: Candidates [n] in radians.
            handedness: −1 for a mirrored template, otherwise 1.

        Returns:
            Scores [n]: 0 at chance level, and 0.09 to 0.16 for a true insertion.
        """
        degrees = np.degrees(handedness * (insertion_angles[:, None, None] - RAY_ANGLES))
        offset_mask = _OFFSET_COLUMN_MM[0] < _OFFSET_COLUMN_MM
        right_ventricle = _compute_sector_weight(degrees, *RIGHT_VENTRICLE_SECTOR) * offset_mask
        lung = _compute_sector_weight(degrees, *LUNG_SECTOR) * np.minimum(_OFFSET_COLUMN_MM / LUNG_START_MM, 1)
        return np.mean(right_ventricle * self.blood + LUNG_WEIGHT * lung * self.lung, (1, 2))

    def compute_handedness_evidence(self, normal_angles: Array, mirrored_angles: Array) -> float:
        """Compare the best scores of the normal and the mirrored template.

        Args:
            normal_angles: Candidate insertion angles [n] for a normal heart, in radians.
            mirrored_angles: The same for a mirrored heart.

        Returns:
            Evidence that is positive for a normal heart and negative for a mirrored one.
        """
        normal_score = self.compute_match_score(normal_angles, 1).max()
        mirrored_score = self.compute_match_score(mirrored_angles, -1).max()
        return float(normal_score - mirrored_score) / MATCH_SCORE_PER_EVIDENCE


def _compute_sector_weight(degrees: Array, start: Array | float, stop: Array | float, edge_width: float) -> Array:
    """Compute a weight that is 1 between `start` and `stop` and 0 elsewhere, with sigmoid edges."""
    centre_distance = abs((degrees - (start + stop) / 2 + 180) % 360 - 180)
    return 1 / (1 + np.exp((centre_distance - (stop - start) / 2) / edge_width))
