"""Repair a corrupt slice before the fit, so that no values are withheld for it."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..core import diagnostic_codes as codes
from ..core.geometry import Array
from ..core.labels import Annotation, AnnotationSource
from ..core.prepared_study import Artifact, ArtifactKind, LabelledStudy
from ..core.study import STACK
from ..segmentation.postprocessing import from_label_map, to_label_map
from .artifacts import detect_corrupt_slices

MAX_SLICE_SPACING_MM = 12.0
"""The fit can still follow the wall across a gap of twice this."""
MAX_AREA_DEVIATION = 0.15
"""A labelled cavity that differs more from its neighbours' was drawn on the corrupt image, so its shape is wrong."""


def repair_slices(study: LabelledStudy) -> tuple[LabelledStudy, tuple[Artifact, ...]]:
    """Repair each corrupt slice that lies between two valid ones.

    Repairing one slice can reveal another, so detection is repeated until nothing more can be repaired.

    Returns:
        The study with repaired images and a warning for each repair, and the corrupt slices that remain.
    """
    repaired_slices: set[int] = set()
    while True:
        defects = detect_corrupt_slices(study, study.stack.frames)
        repairable = {
            k: kind for k, kind in _find_repairable_slices(study, defects).items() if k not in repaired_slices
        }
        if not repairable:
            return study, tuple(Artifact(kind, mask[:, None, None]) for kind, mask in defects.items() if mask.any())
        for k, kind in repairable.items():
            study = _repair_slice(study, k, kind)
        repaired_slices.update(repairable)


def _find_repairable_slices(study: LabelledStudy, defects: dict[ArtifactKind, Array]) -> dict[int, ArtifactKind]:
    if study.stack.grid.spacing[2] > MAX_SLICE_SPACING_MM * study.scale:
        return {}
    is_valid, areas = ~np.any(list(defects.values()), 0), study.labels.cavity.sum((1, 2))
    has_valid_neighbours = is_valid[:-2] & is_valid[2:] & (areas[:-2] * areas[2:] > 0)
    return {
        k: kind
        for kind, is_corrupt in defects.items()
        for k in (1 + np.flatnonzero(is_corrupt[1:-1] & has_valid_neighbours)).tolist()
        if abs(2 * areas[k] / (areas[k - 1] + areas[k + 1]) - 1) <= MAX_AREA_DEVIATION
    }


def _repair_slice(study: LabelledStudy, k: int, kind: ArtifactKind) -> LabelledStudy:
    """Shift slice `k` in time if it is only delayed. Otherwise interpolate it, as the fit does in any gap."""
    has_cavity = study.labels.cavity.any((1, 2))
    values = {
        "slice_number": int(has_cavity[: k + 1].sum()),
        "slice_count": int(has_cavity.sum()),
        "defect": kind.value,
    }
    frames = _interpolate_slice(study.stack.frames, k, study)
    diagnostic = codes.SLICE_INTERPOLATED.create(**values)
    if study.whole_cycle:
        shifted, delay = _synchronise_slice(study, k, frames[:, k])
        if not any(is_corrupt[k] for is_corrupt in detect_corrupt_slices(study, shifted).values()):
            frames, diagnostic = shifted, codes.SLICE_SYNCHRONISED.create(**values, delay=delay)
    stack = replace(study.stack, frames=frames)
    views = tuple(replace(view, repaired=stack) if view.key == STACK else view for view in study.views)
    return _interpolate_segmenter_output(replace(study, views=views), k).add_diagnostics(diagnostic)


def _synchronise_slice(study: LabelledStudy, k: int, expected_images: Array) -> tuple[Array, int]:
    """Return the frames with slice `k` shifted to match `expected_images` [t, j, i], and its delay in frames."""
    frames, period = study.stack.frames, study.distinct_frame_count
    pixels = np.stack([frames[:period, k], expected_images[:period]])[..., study.labels.cavity[k]].astype(float)
    actual, expected = pixels - pixels.mean(1, keepdims=True)
    delay = max(range(period), key=lambda shift: np.sum(np.roll(actual, -shift, 0) * expected))
    shifted = frames.copy()
    shifted[:, k] = frames[(np.arange(study.frame_count) + delay) % period, k]
    return shifted, delay


def _interpolate_slice(volumes: Array, k: int, study: LabelledStudy) -> Array:
    """Return `volumes` [n, k, j, i] with slice `k` replaced by the mean of its neighbours, moved to its breath-hold."""
    offsets_ijk = study.breath_holds.slice_offsets_lps @ np.linalg.inv(study.stack.grid.axes).T
    neighbours = [
        ndimage.shift(
            volumes[:, n].astype(np.float32), (0, *(offsets_ijk[k] - offsets_ijk[n])[1::-1]), None, 1, "nearest"
        )
        for n in (k - 1, k + 1)
    ]
    interpolated = volumes.copy()
    interpolated[:, k] = np.mean(neighbours, 0)
    return interpolated


def _interpolate_segmenter_output(study: LabelledStudy, k: int) -> LabelledStudy:
    """Replace slice `k` of the segmenter's probabilities and labels. The reference labels stay as acquired."""
    if study.automatic is None:
        return study
    probabilities = {frame: _interpolate_slice(item, k, study) for frame, item in study.automatic.probabilities.items()}

    def update_annotation(annotation: Annotation) -> Annotation:
        if annotation.source is not AnnotationSource.SEGMENTER:
            return annotation
        classes = to_label_map(annotation.labels)
        classes[k] = probabilities[annotation.frame][:, k].argmax(0)
        return replace(annotation, labels=from_label_map(classes))

    return replace(
        study,
        annotations=tuple(map(update_annotation, study.annotations)),
        automatic=replace(study.automatic, probabilities=probabilities),
    )
