"""Decide which labels a study uses. The user's are validated, and are never replaced by the segmenter's."""

from dataclasses import dataclass, replace

import numpy as np

from ..anatomy.left_ventricle.contours import find_contours
from ..core import diagnostic_codes as codes
from ..core.cine import Cine
from ..core.diagnostics import Diagnostic
from ..core.errors import InputError
from ..core.labels import RIGHT_VENTRICLE, UNKNOWN_FRAME, Annotation, Labels
from ..core.prepared_study import CardiacPhases, LabelledStudy, SegmenterOutput
from ..segmentation.confidence import NO_VENTRICLE
from ..segmentation.postprocessing import has_ventricle
from ..settings import Settings
from .cine_segmentation import CineSegmentation
from .edge_alignment import EdgeAlignment
from .label_agreement import (
    FrameMatch,
    compute_outline_dice,
    compute_slice_shift_gain,
    compute_wall_misfit,
    match_frame,
)
from .phases import find_phases

ACCEPTED_MISFIT, WARNING_MISFIT, ERROR_MISFIT = 0.03, 0.06, 0.07
"""Limits of `compute_wall_misfit`. Experts' labels give 0.01 to 0.04, labels that are a pixel too large up to 0.07,
and another patient's 0.075 or more."""
SHIFT_EDGE_RATIO, MISFIT_EDGE_RATIO = 0.85, 0.72
"""Labels are rejected only below these fractions of the segmenter's alignment with the image's edges."""
MIN_SLICE_SHIFT_GAIN = 1.8
"""Valid labels give up to 1.6, and most labels that are one slice off give 2 to 8."""
MIN_OUTLINE_DICE = 0.85
"""Two valid segmentations of one ventricle score above this. Below it, the user has overruled the segmenter."""


@dataclass(frozen=True, eq=False)
class LabelSelection:
    """The accepted labels, with the fields of `LabelledStudy` that follow from them."""

    reference: Annotation
    diagnostics: tuple[Diagnostic, ...]
    segmenter_annotations: tuple[Annotation, ...] = ()
    automatic: SegmenterOutput | None = None
    phases: CardiacPhases | None = None


def create_segmenter_error(reason: str = NO_VENTRICLE) -> InputError:
    """Create the error for a cine that the segmenter cannot label, with `reason` as a clause."""
    return InputError(
        f"The segmenter cannot label this cine: {reason}. It knows short-axis, bright-blood stacks of human hearts. "
        "If this is one, check the voxel size in its header. Otherwise, give a segmentation.",
        option="segmentation",
    )


def select_automatic_labels(segmentation: CineSegmentation, frame: int | None) -> LabelSelection:
    """Take the segmenter's labels as the reference.

    Args:
        segmentation: The segmenter's output on the stack.
        frame: The reference frame; None selects end-diastole.

    Raises:
        InputError: The segmenter's output is unusable.
    """
    if failure := segmentation.assessment.failure:
        raise create_segmenter_error(failure)
    frame = segmentation.extreme_frames[0] if frame is None else frame
    automatic, annotations = segmentation.collect_output(frame)
    reference = next((annotation for annotation in annotations if annotation.frame == frame), None)
    if reference is None:
        raise create_segmenter_error(f"{NO_VENTRICLE} on frame {frame}")
    phases = find_phases(segmentation.cavity_areas, frame)
    phase = {phases.end_diastole: " (end-diastole)", phases.minimum_volume: " (end-systole)"}.get(frame, "")
    diagnostics = (codes.AUTOMATIC_REFERENCE.create(frame=frame, phase=phase), *segmentation.assessment.warnings)
    return LabelSelection(reference, diagnostics, annotations, automatic, phases)


def select_user_labels(cine: Cine, annotation: Annotation, segmentation: CineSegmentation | None) -> LabelSelection:
    """Validate the user's labels, identify their frame, and keep the segmenter's output if it agrees with them.

    Args:
        cine: The cropped stack.
        annotation: The user's labels on its grid, possibly on `UNKNOWN_FRAME`.
        segmentation: The segmenter's output on the same heart, if there is any.

    Raises:
        InputError: The labels clearly belong to another frame, slice or heart.
    """
    labels, stated_frame = annotation.labels, None if annotation.frame == UNKNOWN_FRAME else annotation.frame
    if segmentation and segmentation.assessment.failure:
        segmentation = None
    match = match_frame(segmentation, labels, stated_frame) if segmentation else None
    diagnostics: tuple[Diagnostic, ...] = ()
    if segmentation and match:
        frames = match.best_frame, match.best_frame if stated_frame is None else stated_frame
        is_consistent, diagnostics = _compare_with_segmenter(segmentation, labels, *frames)
        if not is_consistent:
            segmentation = match = None
    if match is None:
        if segmentation and segmentation.assessment.warnings:
            segmentation = None
        edges = EdgeAlignment(cine.frames, labels)
        match, diagnostics = edges.detect_frame(stated_frame), edges.check_position() or diagnostics

    if stated_frame is None:
        annotation = replace(annotation, frame=match.best_frame)
        diagnostics += (codes.REFERENCE_FRAME_DETECTED.create(frame=match.best_frame),)
    diagnostics += _validate_frame(match, annotation.frame)
    if segmentation is None:
        return LabelSelection(annotation, diagnostics)

    automatic, annotations = segmentation.collect_output(annotation.frame)
    same_frame = next((other for other in annotations if other.frame == annotation.frame), None)
    if same_frame:
        annotation = _add_right_ventricle(annotation, same_frame.labels)
    if annotation.segmenter_structures:
        diagnostics += (codes.RIGHT_VENTRICLE_FROM_SEGMENTER.create().restrict_to(RIGHT_VENTRICLE),)
    # The reference frame can be end-diastole only if the segmenter has labels for it.
    phases = find_phases(segmentation.cavity_areas, annotation.frame if same_frame else 0)
    return LabelSelection(annotation, diagnostics, annotations, automatic, phases)


def select_initial_labels(study: LabelledStudy, settings: Settings) -> Annotation | None:
    """Select the segmenter's labels for the fit to start on.

    A fit is biased towards a shorter ventricle on the frames that it moves to, and a wall that is drawn thicker must
    conserve another volume. Starting in diastole on the segmenter's labels makes the motion independent of who
    drew the reference labels, and on which frame. Those still decide where the motion is measured.

    Args:
        study: The labelled study.
        settings: Its `start` and `fibers` can tie the fit to the reference frame.

    Returns:
        The segmenter's annotation of the reference frame or, if that is systolic, of end-diastole. None if the fit
        must start on the reference labels, without the segmenter's evidence.
    """
    same_frame = study.segmenter_reference
    initial = study.segmenter_end_diastole if study.phases and study.phases.is_reference_systolic else same_frame
    if initial is None or same_frame is None or settings.start == "reference":
        return None
    if settings.has_fiber_file and initial.frame != study.reference_frame:
        return None
    if compute_outline_dice(study.labels, same_frame.labels) < MIN_OUTLINE_DICE:
        return None
    try:
        find_contours(replace(study, reference=initial))
    except InputError:  # A defect of the segmenter's labels must not reject valid reference labels.
        return None
    return initial


def _add_right_ventricle(annotation: Annotation, automatic: Labels) -> Annotation:
    """Copy the segmenter's right ventricle into labels that have none."""
    labels = annotation.labels
    if labels.right_ventricle is not None or automatic.right_ventricle is None:
        return annotation
    mask = automatic.right_ventricle & ~labels.left_ventricle
    if not mask.any():
        return annotation
    completed = labels.replace_masks(right_ventricle=mask)
    return replace(annotation, labels=completed, segmenter_structures=frozenset({RIGHT_VENTRICLE}))


def _validate_frame(match: FrameMatch, frame: int) -> tuple[Diagnostic, ...]:
    if match.is_stated_frame_wrong:
        raise InputError(
            f"The segmentation does not fit frame {frame}, but it fits frame {match.best_frame}. "
            "Frames count from 0: correct the reference frame, or leave it out.",
            option="reference_frame",
        )
    if match.is_stated_frame_doubtful:
        return (codes.REFERENCE_FRAME_DOUBTFUL.create(best_frame=match.best_frame, frame=frame),)
    return ()


def _compare_with_segmenter(
    segmentation: CineSegmentation, labels: Labels, best_frame: int, stated_frame: int
) -> tuple[bool, tuple[Diagnostic, ...]]:
    """Return whether both sets of labels agree, and any warnings. Rejection needs the image's edges as evidence too."""
    automatic = segmentation.segment_frame(best_frame).labels
    image, grid = segmentation.cine.frames[[best_frame]], segmentation.cine.grid
    misfit = compute_wall_misfit(labels, automatic, grid) if has_ventricle(automatic) else np.inf
    if misfit < ACCEPTED_MISFIT:
        return True, ()
    if segmentation.assessment.warnings or np.isinf(misfit):
        return misfit < WARNING_MISFIT, ()
    edges = EdgeAlignment(image, labels)
    warnings = edges.check_position()
    edge_ratio = edges.alignments[0] / EdgeAlignment(image, automatic).alignments[0]
    gain = max(
        compute_slice_shift_gain(labels, segmentation.segment_frame(frame).labels, grid)
        for frame in {best_frame, stated_frame}
    )
    if gain > MIN_SLICE_SHIFT_GAIN and edge_ratio < SHIFT_EDGE_RATIO:
        raise InputError(
            f"The segmentation is off the heart: it fits the images when moved by one slice ({gain:.1f} times closer). "
            "Save it again with the cine's own position and slices. If it is right as it is, switch the segmenter off.",
            option="segmenter",
        )
    if misfit > ERROR_MISFIT and edge_ratio < MISFIT_EDGE_RATIO:
        raise InputError(
            "The segmentation is off the heart: on every frame, its wall lies away from the wall in the images, by "
            f"{misfit:.0%} of the ventricle's radius or more. Check that it belongs to this cine. If it does, switch "
            "the segmenter off.",
            option="segmenter",
        )
    if misfit < WARNING_MISFIT:
        return True, warnings
    return False, (codes.LABELS_DIFFER_FROM_SEGMENTER.create(misfit=misfit),)
