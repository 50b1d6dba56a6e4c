"""Determines whether cardiac gating or a missing image explains a slice's deviating number of phases."""

import numpy as np

from .slices import CineSlice
from .stacks import Stack

_MAX_DRIFT_STEPS = 0.15
"""Two time steps are equal if they diverge by less than this fraction of a step over a slice, as through rounding."""
_COVERAGE_TOLERANCE_STEPS = 0.5
"""Phases cover their beat if they end within this many time steps of its end."""
_MIN_EXCESS_TAIL_STEPS = 0.95
"""Prospective gating leaves the same tail of each beat unsampled, to within a step. A missing image adds one step."""


def has_stack_time_step(cine_slice: CineSlice, stack: Stack) -> bool:
    """Check whether a slice has the time step of the stack.

    Prospective gating fixes the step and acquires as many phases as the beat allows. Retrospective gating divides the
    beat into a fixed number of phases.

    Args:
        cine_slice: A slice of `stack`.
        stack: The stack.

    Returns:
        True if the step equals that of every slice in `stack.regular_slices`.
    """
    return all(_is_same_time_step(cine_slice, other) for other in stack.regular_slices)


def is_truncated(cine_slice: CineSlice, stack: Stack) -> bool:
    """Check whether a slice lacks its first or last images.

    Args:
        cine_slice: A slice of `stack` with fewer phases than `stack.frame_count`.
        stack: The stack.

    Returns:
        True if images are missing, False if the slice was acquired with that number of phases.
    """
    phase_count, step_ms = cine_slice.phase_count, cine_slice.step_ms
    if 2 * phase_count <= stack.frame_count:
        return True
    declared_count = cine_slice.first_image.declared_phase_count
    if cine_slice.trigger_times_ms is None or step_ms is None:
        return declared_count > phase_count if declared_count else phase_count == stack.frame_count - 1
    if declared_count == phase_count:
        return False
    timed_slices = [other for other in stack.regular_slices if other.step_ms]
    start_times_ms = [other.first_image.trigger_ms or 0 for other in timed_slices]
    if timed_slices and cine_slice.trigger_times_ms[0] > np.median(start_times_ms) + step_ms / 2:
        return True
    tail_steps = _compute_tail_steps(cine_slice)
    regular_tail_steps = [steps for steps in map(_compute_tail_steps, timed_slices) if steps is not None]
    if tail_steps is not None and abs(tail_steps) < _COVERAGE_TOLERANCE_STEPS:
        return False
    if declared_count > phase_count:
        return True
    if not any(_is_same_time_step(cine_slice, other) for other in timed_slices):
        return False
    if tail_steps is not None and regular_tail_steps:
        median_tail_steps = np.median(regular_tail_steps)
        if tail_steps - median_tail_steps < _MIN_EXCESS_TAIL_STEPS:
            return False
        if median_tail_steps < _COVERAGE_TOLERANCE_STEPS:  # The other slices cover their beats: retrospective gating.
            return True
    # One deviating slice indicates a missing image. Several indicate a heart rate that varies between breath-holds.
    return len(stack.slices) - len(stack.regular_slices) < 2 or not has_stack_time_step(cine_slice, stack)


def _is_same_time_step(cine_slice: CineSlice, other: CineSlice) -> bool:
    if not (cine_slice.step_ms and other.step_ms):
        return False
    return abs(other.step_ms / cine_slice.step_ms - 1) * cine_slice.phase_count < _MAX_DRIFT_STEPS


def _compute_tail_steps(cine_slice: CineSlice) -> float | None:
    """Return the unsampled end of the slice's beat, in time steps."""
    beat_ms, step_ms = cine_slice.first_image.beat_ms, cine_slice.step_ms
    return beat_ms / step_ms - cine_slice.phase_count if beat_ms and step_ms else None
