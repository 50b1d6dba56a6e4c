"""The part of the cardiac cycle that the cine covers: its phases, its time axis, and time derivatives."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.geometry import Array
from ..core.prepared_study import PreparedStudy
from ..preprocessing.phases import find_end_systole, resolve_phases
from .values import join_notes

_STENCIL_SIZE = 5
_MIN_FRAMES_FOR_TIMING = 10
"""For a whole cycle; a partial cycle needs half as many."""


@dataclass(frozen=True, eq=False)
class Cycle:
    """The frames and times of one beat. All chambers use the left ventricle's."""

    end_diastole: int
    end_systole: int
    minimum_volume_frame: int
    """The frame that gives the end-systolic volume: end-systole, or slightly later."""
    is_reference_systolic: bool
    """As in `CardiacPhases`."""
    times_ms: Array | None
    frames: Array
    """Frame indices in temporal order from end-diastole. A whole cycle wraps around, and has each phase once."""
    is_whole: bool
    missing_end_systole_reason: str | None
    """Why the frame of the smallest cavity is not end-systole."""
    missing_time_course_reason: str | None
    """Why the frames do not resolve the time course of the beat."""
    note: str | None
    beat_ms: float | None = None
    """The R-R interval, if the header gives it."""
    time_caveat: str | None = None

    @property
    def missing_timing_reason(self) -> str | None:
        """Why times in ms and rates are missing."""
        return self.missing_time_course_reason or ("The cine has no frame times." if self.times_ms is None else None)

    @property
    def missing_percentage_reason(self) -> str | None:
        """Why times as a percentage of the cycle are missing."""
        reason = "The cine covers part of the cycle, and the length of the whole is unknown."
        return self.missing_time_course_reason or (reason if np.isnan(self.elapsed_percent).any() else None)

    @property
    def timing_note(self) -> str | None:
        """The note of every time and rate."""
        return join_notes(self.note, self.time_caveat)

    @cached_property
    def elapsed_percent(self) -> Array:
        """The percentage of the cycle since end-diastole, for `frames`. Frames without times are evenly spaced."""
        if self.is_whole and self.times_ms is None:
            return 100 * np.arange(len(self.frames)) / len(self.frames)
        return 100 * self.elapsed_ms / (self.period_ms if self.is_whole else self.beat_ms or np.nan)

    def compute_frame_percentages(self, frame_count: int) -> Array:
        """Reorder `elapsed_percent` by frame index.

        Args:
            frame_count: The number of frames of the cine.

        Returns:
            [frame]: percentages; NaN before the end-diastole of a partial cycle.
        """
        percentages = np.full(frame_count, np.nan)
        percentages[self.frames] = self.elapsed_percent
        if self.is_whole:
            percentages[len(self.frames) :] = percentages[0]  # A repetition of the first frame.
        return percentages.round(4)

    @cached_property
    def elapsed_ms(self) -> Array:
        """The time since end-diastole, for `frames`; NaN if the cine has no times."""
        if self.times_ms is None:
            return np.full(len(self.frames), np.nan)
        elapsed_ms = self.times_ms[self.frames] - self.times_ms[self.frames[0]]
        return elapsed_ms % self.period_ms if self.is_whole else elapsed_ms

    @property
    def period_ms(self) -> float:
        """The duration of a whole cycle: from its first frame to its last, plus one mean frame interval."""
        if self.times_ms is None:
            return np.nan
        return float(self.times_ms[len(self.frames) - 1] - self.times_ms[0]) * len(self.frames) / (len(self.frames) - 1)

    @property
    def end_systole_index(self) -> int:
        """The index of end-systole in `frames`."""
        return int(np.argmax(self.frames == self.end_systole))

    @property
    def systolic_frames(self) -> Array:
        """The frames from end-diastole to end-systole; all frames if end-systole precedes end-diastole."""
        if self.end_systole in self.frames:
            return self.frames[: self.end_systole_index + 1]
        return np.arange(self.frames[-1] + 1)

    def compute_rate(self, curves: Array) -> Array:
        """Differentiate with respect to time, using the quartic through the five nearest frames.

        Central differences would underestimate the early filling peak by a seventh at 20 frames per beat.

        Args:
            curves: Values [frame, ...] in the order of the cine.

        Returns:
            The derivative per second, [index into `frames`, ...].
        """
        return np.tensordot(self._differentiation_matrix, curves[self.frames], 1)

    @cached_property
    def _differentiation_matrix(self) -> Array:
        frame_count = len(self.frames)
        matrix = np.zeros((frame_count, frame_count))
        for index in range(frame_count):
            start = index - _STENCIL_SIZE // 2
            if not self.is_whole:
                start = min(max(start, 0), frame_count - _STENCIL_SIZE)
            period_counts, stencil = np.divmod(start + np.arange(_STENCIL_SIZE), frame_count)
            offsets_s = (self.elapsed_ms[stencil] + period_counts * self.period_ms - self.elapsed_ms[index]) / 1000
            matrix[index, stencil] = np.linalg.inv(np.vander(offsets_s, increasing=True))[1]
        return matrix


def find_cycle(study: PreparedStudy, cavity_volumes: Array) -> Cycle:
    """Order a study's frames from its end-diastole, and find the end of ejection.

    Args:
        study: The study.
        cavity_volumes: [frame]: the left ventricle's tracked volume. It also gives end-diastole if the study has
            no phases.
    """
    frame_count, phases = study.distinct_frame_count, resolve_phases(study, cavity_volumes)
    is_whole, end_diastole = study.whole_cycle and frame_count > 2, phases.end_diastole
    end_systole, minimum_volume_frame = find_end_systole(cavity_volumes[:frame_count], end_diastole)
    all_frames = np.arange(frame_count)
    frames = np.roll(all_frames, -end_diastole) if is_whole else all_frames[end_diastole % frame_count :]

    missing_end_systole_reason = note = None
    if frame_count == 2:
        note = "The two frames are taken to be end-diastole and end-systole."
    elif not is_whole:
        note = "The cine covers part of the cycle; its largest and smallest cavity are taken as the two ends."
        if _is_ejection_truncated(cavity_volumes, end_systole):
            missing_end_systole_reason = (
                "The cine stops while the ventricle is still emptying, so it misses end-systole."
            )
    cine = study.stack
    return Cycle(
        end_diastole=end_diastole,
        end_systole=end_systole,
        minimum_volume_frame=minimum_volume_frame,
        is_reference_systolic=phases.is_reference_systolic,
        times_ms=cine.times_ms if cine.times_ms is not None and (np.diff(cine.times_ms) > 0).all() else None,
        frames=frames,
        is_whole=is_whole,
        missing_end_systole_reason=missing_end_systole_reason,
        missing_time_course_reason=_explain_missing_time_course(study, frames, is_whole, end_systole),
        note=note,
        beat_ms=cine.beat_ms,
        time_caveat=cine.time_caveat,
    )


def _is_ejection_truncated(cavity_volumes: Array, end_systole: int) -> bool:
    # With fewer than 5 frames, the last decrement is large even if the last frame is end-systole.
    if len(cavity_volumes) < 5 or end_systole != len(cavity_volumes) - 1:
        return False
    decrements = -np.diff(cavity_volumes)
    return bool(decrements[-1] > 0.6 * decrements.max())


def _explain_missing_time_course(study: PreparedStudy, frames: Array, is_whole: bool, end_systole: int) -> str | None:
    if study.frame_count == 2:
        return "Two frames give no course in time."
    if end_systole not in frames:
        return "The cine does not cover systole."
    if len(frames) < (_MIN_FRAMES_FOR_TIMING if is_whole else _MIN_FRAMES_FOR_TIMING // 2):
        return "The cine has too few frames to resolve times and rates."
    return None
