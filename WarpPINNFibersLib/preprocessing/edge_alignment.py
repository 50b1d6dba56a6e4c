"""Agreement of labels with image edges. It needs no network, so it also applies to animals and black-blood cines."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from scipy import ndimage

from ..core import diagnostic_codes as codes
from ..core.diagnostics import Diagnostic
from ..core.errors import InputError
from ..core.geometry import Array, compute_mask_box, normalise_vectors
from ..core.labels import Labels
from .label_agreement import FrameMatch
from .phases import compute_blood_fractions

MIN_ALIGNMENT, CONFIDENT_ALIGNMENT = 0.5, 1.2
"""On real cines, manual labels have an alignment of 0.9 to 1.7, and below 0.6 after a shift of 25 mm."""
MAX_SHIFT_GAIN = 1.5
"""No shift increases the match of manual labels by more than 12 %."""
MAX_REVERSAL_GAIN = 0.1
MAX_OFFSET_RADII = 0.2
WRONG_FRAME_RATIO, DOUBTFUL_FRAME_RATIO = 0.55, 0.8
"""The match of manual labels on their own frame is at least 0.87 times that on the best frame."""
EXTREME_BONUS, R_WAVE_BONUS = 0.1, 0.02
"""Labels are usually of end-diastole or end-systole, so near-ties go to the volume extremum, and then to frame 0."""
_BLUR_PIXELS = 0.7
_SHIFT_SEARCH_POINT_COUNT = 300


@dataclass(frozen=True, eq=False)
class _Contour:
    index: Array
    """Indices [3, n] (k, j, i) of the contour's pixels."""
    inward_normals: Array
    weights: Array

    @classmethod
    def from_mask(cls, mask: Array) -> Self:
        gradient = _compute_gradient(mask.astype(np.float32), 1.0)
        magnitude = np.linalg.norm(gradient, axis=-1)
        edge_mask = magnitude > 0.3 * magnitude.max()
        return cls(np.array(np.nonzero(edge_mask)), normalise_vectors(gradient[edge_mask]), magnitude[edge_mask])

    def subsample(self) -> Self:
        selection = slice(None, None, 1 + len(self.weights) // _SHIFT_SEARCH_POINT_COUNT)
        return type(self)(self.index[:, selection], self.inward_normals[selection], self.weights[selection])

    def sample_gradient(self, gradient: Array, shifts: Array) -> tuple[Array, Array]:
        """Sample the gradient's normal component and magnitude, each [m, n], for `shifts` [m, 2] along j and i."""
        k, j, i = self.index
        samples = gradient[k, (j + shifts[:, :1]) % gradient.shape[1], (i + shifts[:, 1:]) % gradient.shape[2]]
        normal_component = samples[..., 0] * self.inward_normals[:, 0] + samples[..., 1] * self.inward_normals[:, 1]
        return normal_component, np.hypot(samples[..., 0], samples[..., 1])

    def compute_weighted_mean(self, values: Array) -> Array:
        return values @ self.weights / self.weights.sum()


class EdgeAlignment:
    """Scores of one set of `labels` against the edges in each of `frames` [t, k, j, i]."""

    def __init__(self, frames: Array, labels: Labels) -> None:
        box = _compute_crop_box(labels.left_ventricle)
        self._frames, self._labels = frames[:, *box], labels.map_masks(lambda mask: mask[box])
        self._ventricle = self._labels.left_ventricle
        self._contours = _Contour.from_mask(self._labels.cavity), _Contour.from_mask(self._ventricle)
        self.alignments, self.matches = np.hstack([self._score_image(frame) for frame in self._frames])
        """Scores [t] per frame; see `_score_contours`."""
        self.best_frame = int(np.argmax(self.alignments))

    def check_position(self) -> tuple[Diagnostic, ...]:
        """Check that the labels are not shifted, flipped or in reverse slice order.

        Returns:
            A warning if the labels are shifted slightly, otherwise nothing.

        Raises:
            InputError: If the labels do not follow the edges, or fit better with the slice order reversed.
        """
        image, alignment = self._frames[self.best_frame], self.alignments[self.best_frame]
        offset_radii = _find_better_offset(image, *self._contours) / np.sqrt(self._ventricle.sum((1, 2)).max() / np.pi)
        if alignment < MIN_ALIGNMENT or offset_radii > MAX_OFFSET_RADII:
            detail = (
                f"its contours follow the image's edges on no frame (score {alignment:.2f}; minimum {MIN_ALIGNMENT})"
                if alignment < MIN_ALIGNMENT
                else f"it fits the image's edges far better when shifted by {offset_radii:.0%} of its radius"
            )
            raise InputError(
                f"The segmentation is off the heart: {detail}. "
                "Check that it belongs to this cine, and that a conversion has not moved or flipped either of them."
            )
        if self._score_image(image[::-1])[0][0] > alignment + MAX_REVERSAL_GAIN:
            raise InputError(
                "The segmentation is off the heart: it fits with its slices in reverse order. "
                "Reverse them, or save it again from the program that it was drawn in."
            )
        return (codes.LABELS_OFF_EDGES.create(),) if offset_radii else ()

    def detect_frame(self, given_frame: int | None) -> FrameMatch:
        """Detect the frame to which the labels belong.

        Args:
            given_frame: Frame that the user specified, or None.

        Returns:
            The detected frame, and whether the fit on `given_frame` is doubtful or wrong in comparison.
        """
        blood_fraction = compute_blood_fractions(self._frames, self._labels, self.best_frame)
        relative_volume = (blood_fraction - blood_fraction.min()) / max(np.ptp(blood_fraction), 1e-9)
        extremum_score = relative_volume if relative_volume[self.best_frame] > 0.5 else 1 - relative_volume
        bonus = EXTREME_BONUS * extremum_score + R_WAVE_BONUS * (np.arange(len(blood_fraction)) == 0)
        detected_frame = int(np.argmax(self.alignments / self.alignments[self.best_frame] + bonus))
        match_ratio = 1 if given_frame is None else self.matches[given_frame] / self.matches[self.best_frame]
        is_wrong = match_ratio < WRONG_FRAME_RATIO and self.alignments[self.best_frame] > CONFIDENT_ALIGNMENT
        return FrameMatch(detected_frame, bool(match_ratio < DOUBTFUL_FRAME_RATIO), bool(is_wrong))

    def _score_image(self, image: Array) -> tuple[Array, Array]:
        return _score_contours(_compute_gradient(image, _BLUR_PIXELS), *self._contours, np.zeros((1, 2), int))


def _score_contours(gradient: Array, endocardium: _Contour, epicardium: _Contour, shifts: Array) -> tuple[Array, Array]:
    """Compute, for each shift of the contours, the alignment and the match (alignment times edge strength).

    Alignment measures how perpendicular the gradient is to the contours, from 0 at chance level to 2. It identifies the
    frame better than the match, because contrast varies during the cycle. The gradient has one sign along the whole
    endocardium. Both fat and lung border the epicardium, so the sign is ignored there.
    """
    inner, inner_magnitude = endocardium.sample_gradient(gradient, shifts)
    outer, outer_magnitude = epicardium.sample_gradient(gradient, shifts)
    with np.errstate(invalid="ignore"):
        cosine = np.nan_to_num(inner / inner_magnitude)
        double_angle_cosine = np.nan_to_num(2 * (outer / outer_magnitude) ** 2 - 1)
    alignment = abs(endocardium.compute_weighted_mean(cosine)) + epicardium.compute_weighted_mean(double_angle_cosine)
    edge_strength = abs(endocardium.compute_weighted_mean(inner)) + epicardium.compute_weighted_mean(abs(outer))
    return alignment, alignment * edge_strength


def _find_better_offset(frame: Array, endocardium: _Contour, epicardium: _Contour) -> float:
    """Return the length in pixels of a shift that increases the match by more than `MAX_SHIFT_GAIN`, or 0."""
    steps = np.round(np.linspace(-1, 1, 15) * min(frame.shape[1:]) / 6).astype(int)
    shifts = np.array([(0, 0), *product(steps, steps)])
    _, matches = _score_contours(
        _compute_gradient(frame, _BLUR_PIXELS), endocardium.subsample(), epicardium.subsample(), shifts
    )
    return float(np.hypot(*shifts[np.argmax(matches)])) if matches.max() > MAX_SHIFT_GAIN * matches[0] else 0


def _compute_crop_box(ventricle: Array) -> tuple[slice, ...]:
    _, *in_plane = compute_mask_box(ventricle)
    margin = (in_plane[0].stop - in_plane[0].start) // 4
    return slice(None), *(slice(max(axis_slice.start - margin, 0), axis_slice.stop + margin) for axis_slice in in_plane)


def _compute_gradient(volume: Array, blur_pixels: float) -> Array:
    """Compute the smoothed in-plane gradient [k, j, i, 2]."""
    blurred = ndimage.gaussian_filter(volume, (0, blur_pixels, blur_pixels), truncate=3)
    return np.stack(np.gradient(blurred, axis=(1, 2)), -1)
