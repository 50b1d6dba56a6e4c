"""Estimating and announcing the duration of a long fit."""

import logging
import time

import torch

from ..core.progress import ProgressCallback
from .devices import Training, run_interleaved

MIN_LONG_FIT_STEPS = 10_000
TIMED_STEP_COUNT = 16


def measure_step_seconds(training: Training, device: torch.device, progress: ProgressCallback) -> float:
    """Time the second half of a short training, because the first half includes the set-up.

    Args:
        training: It is run to completion.
        device: The device that it trains on.
        progress: Called after each step, so that the caller can cancel.

    Returns:
        The mean wall-clock seconds per step.
    """
    timestamps = []

    def record_timestamp(stage: str, fraction: float) -> None:
        progress("Timing a few steps", 0)
        if device.type == "cuda":
            torch.cuda.synchronize()
        timestamps.append(time.perf_counter())

    run_interleaved([training], device, record_timestamp)
    second_half = timestamps[len(timestamps) // 2 :]
    return (second_half[-1] - second_half[0]) / (len(second_half) - 1)


def announce_duration(
    step_count: int, seconds: float, device_name: str, progress: ProgressCallback
) -> ProgressCallback:
    """Log the expected duration as a warning, which Python prints by default.

    Args:
        step_count: The steps of all repeats.
        seconds: Their expected duration.
        device_name: The device that was timed.
        progress: The callback to wrap.

    Returns:
        A progress callback that appends the duration to each stage's name.
    """
    duration = format_duration(seconds)
    logging.getLogger(__name__).warning(f"These {step_count:,} steps will take about {duration} on the {device_name}.")
    return lambda stage, fraction: progress(f"{stage} for about {duration}", fraction)


def format_duration(seconds: float) -> str:
    """Format `seconds` in the largest unit that gives a value of at least 2, such as "2.5 hours"."""
    for unit, unit_seconds in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * unit_seconds:
            return f"{seconds / unit_seconds:.{1 if seconds < 9.95 * unit_seconds else 0}f} {unit}"
    return f"{max(seconds, 2):.0f} seconds"
