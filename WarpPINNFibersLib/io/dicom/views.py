"""Finds the cines of a DICOM study that can serve as long-axis views."""

from ...core import diagnostic_codes as codes
from ...core.diagnostics import Diagnostic
from ...core.errors import InputError
from ..stored_cine import StoredCine
from .assembly import build_cine
from .headers import ImageHeader
from .slices import group_into_slices
from .stacks import Stack, group_into_stacks, is_different_heart_rate
from .validation import find_stack_error

_MAX_VIEW_COSINE = 0.5
"""The plane of a long-axis view is at least 60° from the planes of the stack."""
_MIN_COPLANAR_COSINE, _MAX_COPLANAR_DISTANCE_MM = 0.998, 3.0


def find_intersecting_views(stack: Stack, other_stacks: list[Stack]) -> tuple[list[StoredCine], list[Diagnostic]]:
    """Find the cines of the same examination whose planes are steep relative to those of the stack.

    Args:
        stack: The short-axis stack.
        other_stacks: The other stacks of the study.

    Returns:
        The usable views, and diagnostics of those that were excluded.
    """
    reference = stack.first_image
    frames_of_reference = {cine_slice.first_image.frame_of_reference_key for cine_slice in stack.slices}
    candidates, diagnostics = [], []
    for view in _split_into_views([other for other in other_stacks if not other.non_cine_type]):
        image = view.first_image
        is_same_visit = image.patient_key == reference.patient_key and (
            image.study_key == reference.study_key or image.frame_of_reference_key in frames_of_reference - {""}
        )
        if not is_same_visit or abs(image.normal @ reference.normal) > _MAX_VIEW_COSINE:
            continue
        if _is_different_stress_level(view, stack):
            diagnostics.append(codes.VIEW_OTHER_STRESS_LEVEL.create(series=view.name))
        elif len(frames_of_reference) == 1 and image.frame_of_reference_key not in frames_of_reference:
            diagnostics.append(codes.VIEW_OTHER_FRAME_OF_REFERENCE.create(series=view.name))
        elif find_stack_error(view, []) or (_has_missing_phases(view) and not _has_missing_phases(stack)):
            diagnostics.append(codes.VIEW_INCOMPLETE.create(series=view.name))
        else:
            candidates.append(view)
    views = []
    for view in _remove_superseded_views(candidates):
        try:
            views.append(build_cine(view))
        except InputError:  # A series that the user did not request must not stop the analysis.
            diagnostics.append(codes.VIEW_TOO_LARGE.create(series=view.name))
    return views, diagnostics


def open_views(images: list[ImageHeader]) -> list[StoredCine]:
    """Open the DICOM images that the user specified as long-axis views.

    Args:
        images: Their headers.

    Returns:
        A view for each slice that has several phases.

    Raises:
        InputError: If the phases of a slice are incomplete, or its geometry is invalid.
    """
    views = _split_into_views(group_into_stacks(group_into_slices(images)))
    views = [view for view in views if not view.non_cine_type] or views
    for view in views:
        if error_message := find_stack_error(view, []):
            raise InputError(f"DICOM {view.name}, given as a long-axis view, {error_message}")
    return [build_cine(view) for view in _remove_superseded_views(views)]


def _split_into_views(stacks: list[Stack]) -> list[Stack]:
    """Return a single-slice stack for each slice that has several phases."""
    return [Stack((cine_slice,)) for stack in stacks for cine_slice in stack.slices if cine_slice.phase_count > 1]


def _remove_superseded_views(views: list[Stack]) -> list[Stack]:
    """Remove the views that are derived copies or later echoes of other views."""
    return [
        view for view in views if not any(_is_superseded_by(view.first_image, other.first_image) for other in views)
    ]


def _is_superseded_by(image: ImageHeader, other: ImageHeader) -> bool:
    if not other.has_priority_over(image) or abs(other.normal @ image.normal) < _MIN_COPLANAR_COSINE:
        return False
    return bool(abs((other.position_lps - image.position_lps) @ other.normal) < _MAX_COPLANAR_DISTANCE_MM)


def _is_different_stress_level(view: Stack, stack: Stack) -> bool:
    if view.first_image.content.is_stress != stack.first_image.content.is_stress:
        return True
    # Without an R-R interval, a stack that spans less time than the view may cover only part of a cycle.
    is_comparable = bool(stack.first_image.beat_ms or (view.beat_ms or 0) < (stack.beat_ms or 0))
    return is_comparable and is_different_heart_rate(view.beat_ms, stack.beat_ms)


def _has_missing_phases(stack: Stack) -> bool:
    return stack.frame_count < stack.first_image.declared_phase_count
