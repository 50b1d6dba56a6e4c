"""Detects the errors that make a stack unusable: a missing slice or phase, or misaligned slices."""

import numpy as np

from ..images.file_names import find_first_gap
from .gating import is_truncated
from .slices import CineSlice
from .stacks import Stack

_MAX_SPACING_VARIATION = 0.1
"""A fraction of the smallest slice spacing: more than rounding error, and less than a missing slice."""
_MAX_SHIFT_PIXELS = 0.5
_MIN_SHORT_AXIS_COSINE = 0.9
"""A slice within about 25° of a stack's plane was also planned as a short-axis slice."""
_DUPLICATE_PHASE_RATIO = 1.9
"""A slice with this multiple of the stack's frame count was acquired twice."""
_EXPORT_REMEDY = "Export the study again, with all its images."
MIXED_GEOMETRY_MESSAGE = (
    "has slices of mixed size or orientation, which form no stack. "
    "Resample them onto one grid and give that as a 4D file, or remove the deviating slice at the stack's end."
)


def find_stack_error(stack: Stack, other_stacks: list[Stack]) -> str | None:
    """Check the geometry and the phases of a stack.

    Args:
        stack: The stack to check.
        other_stacks: The study's other stacks, which may contain slices that belong to `stack`.

    Returns:
        The first error and its remedy, as text that follows the stack's name; or None if the stack is valid.
    """
    phase_errors = (_find_phase_error(stack, k) for k in range(len(stack.slices)))
    return next(filter(None, (_find_geometry_error(stack, other_stacks), *phase_errors)), None)


def _find_geometry_error(stack: Stack, other_stacks: list[Stack]) -> str | None:
    spacings_mm = np.diff(stack.slice_positions_mm)
    is_uneven = len(spacings_mm) > 1 and np.ptp(spacings_mm) > _MAX_SPACING_VARIATION * spacings_mm.min()
    if any(_is_mismatched_slice(stack, cine_slice, is_uneven) for other in other_stacks for cine_slice in other.slices):
        return MIXED_GEOMETRY_MESSAGE
    if is_uneven:
        k = int(np.argmax(spacings_mm))
        return (
            f"is missing a slice, or is unevenly spaced: slices {k} and {k + 1} are {spacings_mm[k]:.1f} mm apart, "
            f"and others {spacings_mm.min():.1f} mm. {_EXPORT_REMEDY}"
        )
    origins_lps = np.array([cine_slice.first_image.position_lps for cine_slice in stack.slices])
    if (shift_pixels := abs(stack.grid.to_index(origins_lps)[:, :2]).max()) > _MAX_SHIFT_PIXELS:
        return (
            f"has slices that are shifted within their planes by up to {shift_pixels:.1f} pixels, which form no stack. "
            "Resample them onto one grid and give that as a 4D file."
        )
    return None


def _is_mismatched_slice(stack: Stack, cine_slice: CineSlice, is_uneven: bool) -> bool:
    """Check whether a slice of another size or tilt was planned for a position that is empty in `stack`."""
    image, reference = cine_slice.first_image, stack.first_image
    is_same_content = (image.patient_key, image.content) == (reference.patient_key, reference.content)
    if not is_same_content or abs(image.normal @ reference.normal) < _MIN_SHORT_AXIS_COSINE:
        return False
    stack_images = [stack_slice.first_image for stack_slice in stack.slices]
    for other in stack_images:
        if image.shape == other.shape and np.allclose(image.position_lps, other.position_lps, atol=image.pixel_mm[0]):
            return False  # Its position is occupied.
    if image.series_key in {other.series_key for other in stack_images}:
        return True
    centre_lps = image.position_lps + (np.array(image.shape[::-1]) * image.pixel_mm / 2) @ image.orientation
    offsets_mm = stack.slice_positions_mm - centre_lps @ reference.normal
    return (
        is_uneven
        and offsets_mm.min() < 0 < offsets_mm.max()
        and abs(offsets_mm).min() > np.diff(stack.slice_positions_mm).min() / 2
    )


def _find_phase_error(stack: Stack, k: int) -> str | None:
    cine_slice = stack.slices[k]
    trigger_times_ms, phase_count = cine_slice.trigger_times_ms, cine_slice.phase_count
    if trigger_times_ms is not None and np.diff(trigger_times_ms).min() == 0:
        return f"has several images of one phase in slice {k}. Export only the cine's magnitude images."
    if trigger_times_ms is None and phase_count >= _DUPLICATE_PHASE_RATIO * stack.frame_count:
        return (
            f"seems to hold slice {k} twice ({phase_count} images for {stack.frame_count} frames), and no attribute "
            "distinguishes the two. Remove one acquisition's files."
        )
    if _has_phase_gap(cine_slice) or (phase_count < stack.frame_count and is_truncated(cine_slice, stack)):
        return f"is missing a phase in slice {k}, which has {phase_count} image(s). {_EXPORT_REMEDY}"
    return None


def _has_phase_gap(cine_slice: CineSlice) -> bool:
    phase_values = cine_slice.trigger_times_ms
    if phase_values is None:
        phase_values = np.array([image.temporal_position or image.instance_number for image in cine_slice.images])
    return find_first_gap(phase_values) is not None
