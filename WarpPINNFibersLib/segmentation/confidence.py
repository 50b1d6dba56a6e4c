"""Whether the segmenter's labels can be trusted, from its own certainty and from the shape of its ventricle."""

from dataclasses import dataclass

import numpy as np

from ..core import diagnostic_codes as codes
from ..core.diagnostics import Diagnostic
from ..core.geometry import Array, Grid
from ..core.labels import Labels, compute_ventricle_radius
from .postprocessing import MYOCARDIUM, has_ventricle

FAILURE_CERTAINTY, WARNING_CERTAINTY = 0.66, 0.78
"""Valid human stacks give 0.82 or more, very noisy ones about 0.7, and most long-axis stacks under 0.6."""
MIN_RADIUS_MM = 17
"""The epicardial radius of a small child, and the smallest in the training data."""
MIN_BRIGHT_FRACTION = 0.7
"""The fraction of the cavity that must be brighter than the wall. The remainder may be papillary muscle."""
MIN_ROUNDNESS = 0.72
"""Minor over major axis of a slice. A septum that the right ventricle flattens gives 0.77."""
WALL_VOLUME_RATIO_RANGE = (0.75, 1.6)
"""End-systolic over end-diastolic wall volume. Closing trabeculae raise it by up to a third."""
MIN_SLICES_FOR_VOLUME = 5
NO_VENTRICLE = "it finds no left ventricle"


@dataclass(frozen=True, eq=False)
class FrameSegmentation:
    """The segmenter's output on one whole frame."""

    probabilities: Array
    """[4, k, j, i]: background, RV cavity, LV myocardium and LV cavity."""
    labels: Labels
    """The post-processed masks."""

    @property
    def certainty(self) -> float:
        """The Dice score that the network expects of its own wall. Components that were removed lower it."""
        wall_probability, wall = self.probabilities[MYOCARDIUM], self.labels.myocardium
        return float(2 * wall_probability[wall].sum() / (wall_probability.sum() + wall.sum()))


@dataclass(frozen=True)
class SegmentationAssessment:
    """The result of `assess_segmentation`."""

    failure: str | None = None
    """Why the labels are unusable, as a clause for an error message."""
    warnings: tuple[Diagnostic, ...] = ()


def assess_segmentation(
    image: Array, grid: Grid, end_diastole: FrameSegmentation, end_systole: FrameSegmentation
) -> SegmentationAssessment:
    """Assess the segmenter's output at both ends of the beat.

    Args:
        image: The end-diastolic frame, [k, j, i].
        grid: Its grid.
        end_diastole: The output on that frame.
        end_systole: The output on the frame with the smallest cavity.
    """
    labels = end_diastole.labels
    if not (has_ventricle(labels) and has_ventricle(end_systole.labels)):
        return SegmentationAssessment(NO_VENTRICLE)
    ventricle = labels.left_ventricle
    certainties = end_diastole.certainty, end_systole.certainty
    roundness = _compute_roundness(ventricle, grid)
    is_uncertain, is_oval = min(certainties) < WARNING_CERTAINTY, roundness < MIN_ROUNDNESS
    if (radius_mm := compute_ventricle_radius(ventricle, grid)) < MIN_RADIUS_MM:
        return SegmentationAssessment(
            f"what it finds is too small for a human ventricle ({radius_mm:.2g} mm in radius)"
        )
    if np.mean(image[labels.cavity] > np.median(image[labels.myocardium])) < MIN_BRIGHT_FRACTION:
        return SegmentationAssessment("the blood is not brighter than the muscle")
    if is_oval and is_uncertain:
        return SegmentationAssessment("the ventricle is not round in these slices, which may be long-axis views")
    if np.mean(certainties) < FAILURE_CERTAINTY:
        return SegmentationAssessment("it cannot make out the left ventricle's wall")

    warnings = []
    if is_uncertain:
        warnings.append(codes.SEGMENTER_UNCERTAIN.create(certainty=min(certainties)))
    if is_oval:
        warnings.append(codes.SEGMENTER_OVAL_VENTRICLE.create(roundness=roundness))
    volume_ratio = float(end_systole.labels.myocardium.sum() / labels.myocardium.sum())
    min_ratio, max_ratio = WALL_VOLUME_RATIO_RANGE
    if ventricle.any((1, 2)).sum() >= MIN_SLICES_FOR_VOLUME and not min_ratio < volume_ratio < max_ratio:
        warnings.append(codes.SEGMENTER_WALL_VOLUME_CHANGE.create(ratio=volume_ratio))
    return SegmentationAssessment(None, tuple(warnings))


def _compute_roundness(ventricle: Array, grid: Grid) -> float:
    """Return the median over the slices of the minor axis divided by the major axis."""
    slice_points = [np.argwhere(plane) * grid.spacing[1::-1] for plane in ventricle if plane.sum() > 1]
    variances = np.array([np.linalg.eigvalsh(np.cov(points.T)) for points in slice_points])
    return float(np.sqrt(abs(np.median(variances[:, 0] / variances[:, 1]))))
