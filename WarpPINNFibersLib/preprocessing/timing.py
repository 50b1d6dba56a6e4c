"""Reduce a cine to one heartbeat with plausible frame times."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core import diagnostic_codes as codes
from ..core.cine import Cine
from ..core.diagnostics import Diagnostic
from ..core.errors import InputError
from ..core.geometry import Array
from ..core.labels import compute_ventricle_radius
from .cycle_coverage import compute_frame_distances, find_cycle_coverage

MS_PER_MINUTE = 60_000
MAX_BEAT_MS = 3000.0
MAX_HEART_RATE_DRIFT = 0.15
"""A resting heart rate changes by less than this fraction during one examination."""
MIN_FRAMES_PER_BEAT = 5
MAX_PERIOD_DISTANCE, MIN_PERIOD_PROMINENCE = 0.4, 0.45
"""In a cine of several beats, the distance at the period's lag is below the first fraction of the largest at any
shorter lag, and rises again by the second fraction at a longer lag. In a single beat it only rises and falls."""
MAX_HEADER_BEAT_COUNT = 1.5
"""Trigger times slightly exceed the mean R-R interval if the rhythm is irregular."""
MAX_NEARLY_CLOSED_DISTANCE = 0.6
"""A cine covers most of a beat if its last frame is within this fraction of the largest distance from its first."""

type _Step = tuple[Cine, list[Diagnostic]]


class _SizeClass(NamedTuple):
    """The plausible timing of hearts from some size upwards."""

    min_radius_mm: float
    min_beat_ms: float
    typical_bpm_range: tuple[float, float]
    max_repetition_time_ms: float
    """A shorter time step is the sequence's repetition time, unless it gives a typical heart rate."""


_SIZE_CLASSES = (_SizeClass(20, 290, (30, 140), 12), _SizeClass(10, 240, (30, 200), 8), _SizeClass(0, 60, (30, 900), 2))
"""Adults and older children, infants, and rodents."""


def extract_first_beat(
    cine: Cine, heart_mask: Array, heart_rate_bpm: float | None = None, reference_frame: int | None = None
) -> tuple[Cine, list[Diagnostic]]:
    """Truncate a cine to its first beat, and validate or replace its times. Frames keep their indices.

    Args:
        cine: The cropped cine.
        heart_mask: [k, j, i]: the ventricle and its surroundings.
        heart_rate_bpm: The user's heart rate, which overrides the header's times.
        reference_frame: A frame that must be in the first beat.

    Returns:
        The cine, and the diagnostics of what was changed.

    Raises:
        InputError: `reference_frame` is in a later beat.
    """
    cine, duplicate_diagnostics = _drop_duplicate_last_frame(cine)
    cine, beat_diagnostics = _drop_later_beats(cine, heart_mask, reference_frame)
    if heart_rate_bpm is not None:
        cine, time_diagnostics = _apply_heart_rate(cine, heart_mask, heart_rate_bpm)
    elif cine.times_ms is not None:
        cine, time_diagnostics = _validate_times(cine, heart_mask)
    else:
        cine, time_diagnostics = _apply_header_interval(cine, heart_mask)
    return cine, [*duplicate_diagnostics, *beat_diagnostics, *time_diagnostics]


def _drop_duplicate_last_frame(cine: Cine) -> _Step:
    last = cine.frame_count - 1
    if last < 2 or not np.array_equal(cine.frames[last], cine.frames[last - 1]):
        return cine, []
    return cine.truncate(last), [codes.DUPLICATE_FRAME_DROPPED.create(frame=last)]


def _drop_later_beats(cine: Cine, heart_mask: Array, reference_frame: int | None) -> _Step:
    is_long_enough = cine.frame_count > MIN_FRAMES_PER_BEAT + 1
    period = _find_period(compute_frame_distances(cine.frames, heart_mask)) if is_long_enough else None
    if period is None:
        if cine.beat_ms and cine.times_ms is not None and cine.times_ms[-1] > MAX_HEADER_BEAT_COUNT * cine.beat_ms:
            return cine, [codes.TIMES_EXCEED_BEAT.create()]
        return cine, []
    beat_count = cine.frame_count / period
    if reference_frame is not None and reference_frame >= period:
        raise InputError(
            f"The cine holds about {beat_count:.2g} beats, and only the first, frames 0 to {period - 1}, is analysed. "
            f"The reference frame is {reference_frame}. Choose one in the first beat, or cut the cine to another beat.",
            option="reference_frame",
        )
    # The header's R-R interval is the mean of all the beats, or their sum.
    first_beat = replace(cine.truncate(period), beat_ms=None)
    return first_beat, [codes.MULTIPLE_BEATS.create(beat_count=beat_count, last_frame=period - 1)]


def _find_period(distances: Array) -> int | None:
    """Return the lag in frames at which the images repeat, if they repeat and then continue."""
    lags = np.arange(1, len(distances))
    # Squared distances add, so subtracting the minimum removes the contribution of noise.
    profile = np.array([np.mean(np.diag(distances, lag) ** 2) for lag in lags.tolist()])
    profile = (profile - profile.min()) / (np.ptp(profile) or 1)
    max_before, max_after = np.maximum.accumulate(profile), np.maximum.accumulate(profile[::-1])[::-1]
    prominence = np.minimum(max_before, max_after) - profile
    is_period = (profile < MAX_PERIOD_DISTANCE * max_before) & (prominence > MIN_PERIOD_PROMINENCE * max_before)
    is_period &= (lags >= MIN_FRAMES_PER_BEAT) & (max_before > MIN_PERIOD_PROMINENCE)
    if not is_period.any():
        return None
    start = int(np.argmax(is_period))
    stop = start + int(np.argmin(is_period[start:]))
    return int(lags[start + np.argmin(profile[start:stop])])


def _compute_uniform_times(cine: Cine, heart_mask: Array, beat_ms: float) -> Array | None:
    """Return evenly spaced times over `beat_ms`, or None if the images do not show a whole cycle."""
    coverage = find_cycle_coverage(replace(cine, times_ms=None), heart_mask)
    if not coverage.whole_cycle:
        return None
    return np.arange(cine.frame_count) * beat_ms / (cine.frame_count - coverage.repeats_first_frame)


def _apply_header_interval(cine: Cine, heart_mask: Array) -> _Step:
    times_ms = _compute_uniform_times(cine, heart_mask, cine.beat_ms) if cine.beat_ms else None
    if times_ms is None:
        return cine, []
    caveat = "The header has no trigger times, so the frames were spread evenly over its R-R interval."
    return replace(cine, times_ms=times_ms, time_caveat=caveat), [codes.TIMES_ESTIMATED.create(method=caveat)]


def _apply_heart_rate(cine: Cine, heart_mask: Array, bpm: float) -> _Step:
    beat_ms, frame_count = MS_PER_MINUTE / bpm, cine.frame_count
    diagnostics = [codes.TIMES_FROM_HEART_RATE.create(bpm=float(bpm))]
    header = _validate_times(cine, heart_mask)[0] if cine.times_ms is not None else cine
    trigger_times_ms = header.times_ms if header.time_caveat is None else None
    if trigger_times_ms is not None and header.beat_ms:
        # Trigger times and an R-R interval give each frame's fraction of the beat, also in a partial cycle.
        ratio = beat_ms / header.beat_ms
        if abs(ratio - 1) > MAX_HEART_RATE_DRIFT:
            header_bpm = MS_PER_MINUTE / header.beat_ms
            diagnostics.append(codes.HEART_RATE_CONFLICT.create(header_bpm=float(header_bpm), bpm=float(bpm)))
        return replace(cine, times_ms=trigger_times_ms * ratio, beat_ms=beat_ms), diagnostics
    if (times_ms := _compute_uniform_times(cine, heart_mask, beat_ms)) is not None:
        return replace(cine, times_ms=times_ms, beat_ms=beat_ms, time_caveat=None), diagnostics
    if trigger_times_ms is not None and trigger_times_ms[-1] < beat_ms:
        return replace(header, beat_ms=beat_ms), [codes.TIMES_COVER_PARTIAL_BEAT.create(bpm=float(bpm))]
    distances = compute_frame_distances(cine.frames, heart_mask)
    if frame_count > 2 and distances[0, -1] < MAX_NEARLY_CLOSED_DISTANCE * distances.max():
        caveat = "The frames were spread over a whole beat, though the cine seems to stop short of one."
        times_ms = np.arange(frame_count) * beat_ms / frame_count
        diagnostics.append(codes.TIMES_STRETCHED.create(method=caveat))
        return replace(cine, times_ms=times_ms, beat_ms=None, time_caveat=caveat), diagnostics
    return header, [codes.HEART_RATE_UNUSED.create(bpm=float(bpm))]


def _validate_times(cine: Cine, heart_mask: Array) -> _Step:
    """Discard header times that are implausible for the heart's size. Converters often write the repetition time."""
    assert cine.times_ms is not None
    step_ms = float(cine.times_ms[-1]) / (cine.frame_count - 1)
    duration_ms, radius_mm = step_ms * cine.frame_count, compute_ventricle_radius(heart_mask, cine.grid)
    size = next(size for size in _SIZE_CLASSES if radius_mm >= size.min_radius_mm)
    min_bpm, max_bpm = size.typical_bpm_range
    untimed = replace(cine, times_ms=None, beat_ms=None, time_caveat=None)
    is_whole_cycle, bpm = find_cycle_coverage(untimed, heart_mask).whole_cycle, MS_PER_MINUTE / duration_ms

    is_repetition_time = step_ms < size.max_repetition_time_ms and bpm > max_bpm and not cine.beat_ms
    if is_repetition_time or (is_whole_cycle and duration_ms < size.min_beat_ms):
        return untimed, [codes.TIME_STEP_IGNORED.create(step_ms=step_ms, defect="short")]
    if duration_ms > MAX_BEAT_MS and not cine.beat_ms:
        return untimed, [codes.TIME_STEP_IGNORED.create(step_ms=step_ms, defect="long")]
    diagnostics = [codes.TIMES_ESTIMATED.create(method=cine.time_caveat)] if cine.time_caveat else []
    if is_whole_cycle and not cine.beat_ms and not min_bpm <= bpm <= max_bpm:
        diagnostics.append(codes.ATYPICAL_HEART_RATE.create(bpm=bpm))
    return cine, diagnostics
