"""Detect defects of the stack that no motion can explain. A smooth fit would turn them into apparent disease."""

import numpy as np
from scipy import ndimage

from ..core.geometry import Array, compute_mask_box, normalise_vectors
from ..core.prepared_study import Artifact, ArtifactKind, LabelledStudy

MARGIN_MM = 15.0
MAX_NOISE_CORRELATION = 0.2
"""Consecutive frames of a slice that correlate no more than this are blank or noise."""
MIN_FRAMES_FOR_ORDER = 16
MIN_COMPONENT_VARIANCE_FRACTION = 0.25
"""A principal component that explains less of a slice's temporal variance may be noise."""
MIN_AUTOCORRELATION = 0.5
"""Real beats of 16 frames or more reach 0.8."""

MIN_FRAMES_FOR_SYNCHRONY, MIN_SLICES_FOR_COMPARISON = 8, 4
MIN_MEDIAN_SYNCHRONY, MIN_SYNCHRONY, MAX_SYNCHRONY_DROP = 0.8, 0.55, 0.12
"""Valid slices agree with the others by about 0.95, and those at the valves by 0.7. A delay of 1/8 beat gives 0.5."""
MIN_CAVITY_AREA_FRACTION = 0.25
"""A slice with less than this fraction of the largest cavity area is mostly partial volume, and is not assessed."""

MAX_VOID_INTENSITY = 0.35
"""A fraction of the wall's intensity. Every voxel of a valid ventricle exceeds it on some frame."""
MIN_VOID_AREA_FRACTION = 0.02
"""A fraction of the ventricle, on two slices or more. Labels that extend into the lung give up to 0.012."""
VOID_MARGIN_MM = 5.0
"""The edges of a dark band are static too, and bias the motion up to this distance."""

MIN_REORDERING_GAIN = 0.5
"""The saving of another slice order, in mean steps between slices. Poor breath-holds give up to 0.3."""


def detect_spatial_artifacts(study: LabelledStudy) -> tuple[Artifact, ...]:
    """Detect slices at the wrong position and signal voids in the stack. Neither can be repaired."""
    artifacts = (
        Artifact(ArtifactKind.MISPLACED, _detect_misplaced_slices(study)[:, None, None]),
        Artifact(ArtifactKind.SIGNAL_VOID, _detect_signal_voids(study)),
    )
    return tuple(artifact for artifact in artifacts if artifact.mask.any())


def detect_corrupt_slices(study: LabelledStudy, frames: Array) -> dict[ArtifactKind, Array]:
    """Detect the slices that do not show the beat.

    Args:
        study: The study, for its labels and grid.
        frames: Intensities [t, k, j, i] on the stack's grid.

    Returns:
        For each kind of defect, a boolean mask [k].
    """
    margins = np.ceil(MARGIN_MM * study.scale / study.stack.grid.spacing[1::-1]).astype(int)
    _, rows, columns = compute_mask_box(study.labels.myocardium)
    top, left = np.maximum(np.array([rows.start, columns.start]) - margins, 0)
    images = frames[:, :, top : rows.stop + margins[0] : 2, left : columns.stop + margins[1] : 2]
    vectors = _normalise_images(images.reshape(*images.shape[:2], -1))
    is_blank = np.asarray(_detect_uncorrelated_frames(vectors).any(0))
    is_unordered = ~is_blank & _detect_unordered_frames(vectors) & (len(frames) >= MIN_FRAMES_FOR_ORDER)
    return {
        ArtifactKind.BLANK: is_blank,
        ArtifactKind.UNORDERED_FRAMES: is_unordered,
        ArtifactKind.MISTRIGGERED: _detect_mistriggered_slices(study, frames, ~is_blank & ~is_unordered),
    }


def _normalise_images(pixels: Array) -> Array:
    """Return `pixels` [..., pixel] with zero mean and unit norm along the last axis."""
    pixels = pixels.astype(float)
    return normalise_vectors((pixels - pixels.mean(-1, keepdims=True)) / max(abs(pixels).max(), np.finfo(float).tiny))


def _find_assessable_slices(study: LabelledStudy) -> Array:
    areas = study.labels.cavity.sum((1, 2))
    return areas > MIN_CAVITY_AREA_FRACTION * areas.max()


def _detect_uncorrelated_frames(vectors: Array) -> Array:
    """Return [t, k]: whether an image correlates with neither neighbour in time."""
    is_correlated = (vectors[1:] * vectors[:-1]).sum(-1) > MAX_NOISE_CORRELATION
    return ~(np.pad(is_correlated, ((1, 0), (0, 0))) | np.pad(is_correlated, ((0, 1), (0, 0))))


def _detect_unordered_frames(vectors: Array) -> Array:
    """Return [k]: whether a slice's first temporal principal component, which is the beat, is not smooth."""
    centred = (vectors - vectors.mean(0)).swapaxes(0, 1)
    variances, components = np.linalg.eigh(centred @ centred.swapaxes(1, 2))
    beat = components[..., -1]
    is_dominant = variances[:, -1] > MIN_COMPONENT_VARIANCE_FRACTION * variances.sum(1) + 1e-6
    return is_dominant & ((beat[:, 1:] * beat[:, :-1]).sum(-1) < MIN_AUTOCORRELATION)


def _detect_mistriggered_slices(study: LabelledStudy, frames: Array, is_readable: Array) -> Array:
    """Return [k]: whether a slice is delayed or static.

    The covariance between frames has the same pattern in all slices of one beat, whatever each slice shows.
    """
    ventricle = study.labels.left_ventricle
    slices, is_mistriggered = np.flatnonzero(ventricle.any((1, 2)) & is_readable), np.zeros(len(ventricle), bool)
    if len(frames) < MIN_FRAMES_FOR_SYNCHRONY or len(slices) < MIN_SLICES_FOR_COMPARISON:
        return is_mistriggered
    patterns = np.array([_compute_covariance_pattern(frames[:, k, ventricle[k]]) for k in slices])
    synchrony = (patterns * normalise_vectors(patterns.sum(0) - patterns)).sum(-1)
    if np.median(synchrony) > MIN_MEDIAN_SYNCHRONY:
        neighbour_synchrony = np.pad(np.minimum(synchrony[:-2], synchrony[2:]), 1)
        is_outlier = (synchrony < MIN_SYNCHRONY) | (synchrony < neighbour_synchrony - MAX_SYNCHRONY_DROP)
        is_mistriggered[slices] = is_outlier & _find_assessable_slices(study)[slices]
    return is_mistriggered


def _compute_covariance_pattern(pixels: Array) -> Array:
    """Return the covariances between distinct frames of `pixels` [t, pixel] as a unit vector. It has no noise term."""
    centred = pixels - pixels.mean(0, dtype=float)
    centred /= max(abs(centred).max(), np.finfo(float).tiny)
    return normalise_vectors((centred @ centred.T)[np.triu_indices(len(centred), 1)])


def _detect_misplaced_slices(study: LabelledStudy) -> Array:
    """Return [k]: the run of labelled slices that would join the others much better if it were reversed."""
    stack = study.stack
    slices, is_misplaced = compute_mask_box(study.labels.myocardium)[0], np.zeros(stack.grid.shape[0], bool)
    if slices.stop - slices.start < MIN_SLICES_FOR_COMPARISON:
        return is_misplaced
    sigma = 3 * study.scale / stack.grid.spacing[1::-1]  # Suppresses small breath-hold shifts.
    images = ndimage.gaussian_filter(stack.frames[study.reference_frame, slices], (0, *sigma))[:, ::2, ::2]
    vectors = _normalise_images(images.reshape(len(images), -1))
    distances = np.pad(np.sqrt(np.maximum(1 - vectors @ vectors.T, 0)), 1)
    steps = np.diag(distances, 1)
    gains = np.triu(steps[:-1, None] + steps[None, 1:] - distances[:-2, 1:-1] - distances[1:-1, 2:], 1)
    first, last = np.unravel_index(gains.argmax(), gains.shape)
    is_misplaced[slices][first : last + 1] = gains.max() > MIN_REORDERING_GAIN * steps[1:-1].mean()
    return is_misplaced


def _detect_signal_voids(study: LabelledStudy) -> Array:
    """Return [k, j, i]: the surroundings of the ventricle's voxels that are far darker than muscle on every frame."""
    labels, frames = study.labels, study.stack.frames
    background = np.percentile(frames[study.reference_frame], 1)
    is_void, area_fractions = np.zeros(labels.cavity.shape, bool), []
    for k in np.flatnonzero(_find_assessable_slices(study) & labels.myocardium.any((1, 2))):
        interior = ndimage.binary_erosion(labels.cavity[k] | labels.myocardium[k])
        muscle = np.median(frames[study.reference_frame, k, labels.myocardium[k]]) - background
        is_void[k, interior] = frames[:, k, interior].max(0) - background < MAX_VOID_INTENSITY * muscle
        area_fractions.append(is_void[k].sum() / max(interior.sum(), 1))
    if not area_fractions or min(sorted(area_fractions)[-2:]) < MIN_VOID_AREA_FRACTION:
        return np.zeros_like(is_void)
    return ndimage.distance_transform_edt(~is_void, study.stack.grid.spacing[::-1]) <= VOID_MARGIN_MM * study.scale
