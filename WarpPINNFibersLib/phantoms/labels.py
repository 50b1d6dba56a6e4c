"""The true labels of a synthetic heart, and simulated manual labels with contouring errors."""

import numpy as np

from ..core.geometry import Array
from ..core.labels import Labels
from .chambers import Chambers
from .shapes import Texture
from .true_motion import TrueMotion

ERROR_WAVELENGTHS_MM = (20.0, 90.0)
"""A manual contour's error varies slowly along the contour."""
BIAS_FRACTION = 0.6
"""The standard deviation of each border's constant bias, as a fraction of that of the spatially varying error."""
MIN_WALL_THICKNESS_MM = 2.5
"""An annotator keeps the endocardial and epicardial contours at least this far apart."""
MIN_RV_WIDTH_MM, MAX_RV_ERROR_MM = 0.5, 2.0
"""The right ventricle is labelled only where it exceeds this width, and at most this far beyond its free wall."""


def compute_true_labels(motion: TrueMotion, frame: int) -> Labels:
    """Classify the centre of each voxel. All three labels end at the base.

    Args:
        motion: The heart's motion, whose breath-holds give the grid.
        frame: The frame index.

    Returns:
        Labels on the acquired grid.
    """
    chambers = _build_chambers(motion, frame)
    return _threshold_distances(motion, chambers, chambers.blood_border, chambers.epicardium, chambers.right_free_wall)


def simulate_manual_labels(motion: TrueMotion, frame: int, error_mm: float, seed: int) -> Labels:
    """Displace each true border by a smooth error that is independent between slices and between frames.

    Args:
        motion: The heart's motion, whose breath-holds give the grid.
        frame: The frame index.
        error_mm: The standard deviation of the error. 0 gives the true labels.
        seed: Seeds the errors and the biases.

    Returns:
        Labels on the acquired grid.
    """
    if not error_mm:
        return compute_true_labels(motion, frame)
    chambers, grid = _build_chambers(motion, frame), motion.breath_holds.grid
    # The biases model the annotator, so they are equal on every frame.
    biases = BIAS_FRACTION * np.random.default_rng([seed, *b"bias"]).standard_normal(3)
    rng = np.random.default_rng([seed, frame, *b"wobble"])
    slice_offsets = np.repeat(100 * rng.standard_normal((3, grid.shape[0])), grid.shape[1] * grid.shape[2], axis=1)

    def perturb_border(border: Array, bias: float) -> Array:
        local_error = Texture.from_rng(rng, ERROR_WAVELENGTHS_MM).evaluate_points(
            chambers.points + slice_offsets, abs(border) < 10
        )
        return border + error_mm * (bias + local_error)

    borders = (chambers.blood_border, chambers.epicardium, chambers.right_free_wall)
    inner_distance, outer_distance, right_distance = (
        perturb_border(border, bias) for border, bias in zip(borders, biases, strict=True)
    )
    return _threshold_distances(
        motion,
        chambers,
        inner_distance,
        np.minimum(outer_distance, inner_distance - MIN_WALL_THICKNESS_MM),
        right_distance,
    )


def _build_chambers(motion: TrueMotion, frame: int) -> Chambers:
    centres = motion.breath_holds.to_corrected(motion.breath_holds.grid.compute_voxel_centres())
    return Chambers(motion.deformations[frame], motion.placement.to_heart(centres).astype(np.float32))


def _threshold_distances(
    motion: TrueMotion, chambers: Chambers, inner_distance: Array, outer_distance: Array, right_distance: Array
) -> Labels:
    """Build labels from the signed distances to the left ventricle's two borders and to the RV free wall."""
    cavity, left_ventricle = inner_distance < 0, outer_distance < 0
    # An error must not create thin RV regions along the epicardium, beyond the insertions.
    in_crescent = chambers.right_free_wall < np.minimum(chambers.epicardium - MIN_RV_WIDTH_MM, MAX_RV_ERROR_MM)
    masks = (left_ventricle & ~cavity, cavity, (right_distance < 0) & in_crescent & ~left_ventricle)
    myocardium, cavity, right_ventricle = (
        (mask & (chambers.height_above_base < 0)).reshape(motion.breath_holds.grid.shape) for mask in masks
    )
    return Labels(myocardium=myocardium, cavity=cavity, right_ventricle=right_ventricle)
