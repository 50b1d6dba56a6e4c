"""Run the segmenter through a cine: three slices on every frame, and whole frames on demand."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from ..core.cine import Cine
from ..core.geometry import Array
from ..core.labels import Annotation, AnnotationSource, compute_ventricle_radius
from ..core.prepared_study import SegmenterOutput
from ..core.study import STACK
from ..segmentation.confidence import FrameSegmentation, SegmentationAssessment, assess_segmentation
from ..segmentation.postprocessing import (
    CAVITY,
    MYOCARDIUM,
    has_ventricle,
    postprocess_probabilities,
    suppress_beyond_base,
    suppress_false_positives,
)
from .heart_region import compute_frame_differences
from .phases import find_phases

if TYPE_CHECKING:
    from ..segmentation.network import Segmenter

SAMPLED_SLICE_COUNT = 3
SAMPLED_MARGIN_RADII = 0.65
"""Enough to show the network the other side of the septum."""
EXTRA_FRAME_COUNT = 3
"""Frames that are segmented as evidence for the fit, besides the two extremes and the reference frame."""
EXTREME_FRAME_MIRROR_COUNT = 2
"""The two extremes are averaged over this many mirror images. Four would add 0.002 to their Dice."""
SPIKE_STROKE_FRACTION, MIN_FRAMES_FOR_DESPIKING = 0.35, 12
"""With that many frames, an area that differs from its neighbours' by this fraction of the stroke is an artifact."""


class CineSegmentation:
    """The segmenter's output on one cine.

    Args:
        segmenter: The network.
        cine: The stack, cropped to the heart and to one beat.
        ventricle: An approximate mask [k, j, i] of the left ventricle.

    Attributes:
        slices: The indices of the slices that are segmented on every frame.
        box: The part of the grid that is segmented on those slices.
        wall_probabilities: [t, slice, j, i] within `box`, on `slices`.
        cavity_areas: [t]: the cavity's total area on those slices, in pixels.
        extreme_frames: The frames of the largest and the smallest cavity.
    """

    def __init__(self, segmenter: "Segmenter", cine: Cine, ventricle: Array) -> None:
        self.segmenter, self.cine = segmenter, cine
        self._cache: dict[int, FrameSegmentation] = {}
        grid, occupied = cine.grid, np.flatnonzero(ventricle.any((1, 2)))
        quantile_indices = (np.arange(SAMPLED_SLICE_COUNT) + 1) * len(occupied) // (SAMPLED_SLICE_COUNT + 1)
        self.slices = np.unique(occupied[quantile_indices])
        margin_mm = SAMPLED_MARGIN_RADII * compute_ventricle_radius(ventricle, grid)
        self.box = (grid.full_box[0], *grid.compute_bounding_box(grid.compute_voxel_centres(ventricle), margin_mm)[1:])

        frames = cine.frames[:, *self.box]
        requests = [
            (t, int(opposite), int(k)) for t, opposite in enumerate(_find_opposite_frames(frames)) for k in self.slices
        ]
        probabilities = segmenter.predict_probabilities(frames, grid.crop_to_box(self.box), requests)
        probabilities = probabilities.reshape(len(frames), len(self.slices), *probabilities.shape[1:])
        footprint = ndimage.binary_dilation(
            ventricle[self.box].any(0), iterations=round(margin_mm / 3 / grid.spacing[0]) + 1
        )
        self.wall_probabilities: Array = probabilities[:, :, MYOCARDIUM] * footprint
        self.cavity_areas: Array = _remove_spikes((probabilities[:, :, CAVITY] * footprint).sum((1, 2, 3)))
        phases = find_phases(self.cavity_areas)
        self.extreme_frames = phases.end_diastole, phases.minimum_volume

    def segment_frame(self, frame: int) -> FrameSegmentation:
        """Segment every slice of `frame`. The result is cached."""
        if frame not in self._cache:
            grid, (largest, smallest) = self.cine.grid, self.extreme_frames
            fullness = float(np.interp(self.cavity_areas[frame], self.cavity_areas[[smallest, largest]], (-1, 1)))
            requests = [(frame, smallest if fullness > 0 else largest, k) for k in range(grid.shape[0])]
            mirror_count = EXTREME_FRAME_MIRROR_COUNT if frame in self.extreme_frames else 1
            probabilities = self.segmenter.predict_probabilities(
                self.cine.frames, grid, requests, fullness, mirror_count
            )
            probabilities = probabilities.swapaxes(0, 1)
            if frame != largest:
                probabilities = suppress_beyond_base(probabilities, self.segment_frame(largest).labels)
            self._cache[frame] = FrameSegmentation(probabilities, postprocess_probabilities(probabilities, grid))
        return self._cache[frame]

    @cached_property
    def assessment(self) -> SegmentationAssessment:
        """How far the labels of the two extremes can be trusted."""
        image = self.cine.frames[self.extreme_frames[0]]
        return assess_segmentation(image, self.cine.grid, *map(self.segment_frame, self.extreme_frames))

    def collect_output(self, reference_frame: int) -> tuple[SegmenterOutput, tuple[Annotation, ...]]:
        """Segment the two extremes, `reference_frame`, and `EXTRA_FRAME_COUNT` further frames.

        Returns:
            The probabilities and the annotations of those frames on which a left ventricle is detected.
        """
        frames = sorted({*_add_intermediate_frames(list(self.extreme_frames), self.cine.frame_count), reference_frame})
        results = {frame: result for frame in frames if has_ventricle((result := self.segment_frame(frame)).labels)}
        probabilities = {
            frame: suppress_false_positives(result.probabilities, result.labels, self.cine.grid)
            for frame, result in results.items()
        }
        annotations = tuple(
            Annotation.from_labels(STACK, frame, AnnotationSource.SEGMENTER, result.labels)
            for frame, result in results.items()
        )
        return SegmenterOutput(probabilities, self.extreme_frames[1], self.segmenter.name), annotations


def _find_opposite_frames(frames: Array) -> Array:
    """Return for each frame the index of a frame at the other end of the beat."""
    differences_from_first = compute_frame_differences(frames, 0)
    farthest = int(np.argmax(differences_from_first))
    return np.where(differences_from_first > compute_frame_differences(frames, farthest), 0, farthest)


def _remove_spikes(areas: Array) -> Array:
    if len(areas) < MIN_FRAMES_FOR_DESPIKING:
        return areas
    median = ndimage.median_filter(areas, 3, mode="wrap")
    return np.where(abs(areas - median) > SPIKE_STROKE_FRACTION * np.ptp(median), median, areas)


def _add_intermediate_frames(frames: list[int], frame_count: int) -> list[int]:
    """Append `EXTRA_FRAME_COUNT` frames, each in the middle of the longest remaining gap of the cycle."""
    for _ in range(EXTRA_FRAME_COUNT):
        distances = abs(np.subtract.outer(np.arange(frame_count), frames))
        frames = [*frames, int(np.minimum(distances, frame_count - distances).min(1).argmax())]
    return frames
