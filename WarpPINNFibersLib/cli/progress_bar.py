"""A one-line progress bar on standard error, drawn only on a terminal."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..core.progress import ProgressCallback, ignore_progress

BAR_WIDTH = 30
REDRAW_INTERVAL_SECONDS = 0.1
STAGE_WIDTH = 32


@contextmanager
def show_progress_bar() -> Iterator[ProgressCallback]:
    """Display a progress bar, and erase it on exit.

    Yields:
        The progress callback. It draws nothing unless standard error is a terminal.
    """
    if sys.stderr is None or not sys.stderr.isatty():
        yield ignore_progress
        return
    last_draw_time, last_stage = 0.0, ""

    def draw_bar(stage: str, fraction: float) -> None:
        nonlocal last_draw_time, last_stage
        if stage != last_stage or time.monotonic() - last_draw_time > REDRAW_INTERVAL_SECONDS:
            last_draw_time, last_stage = time.monotonic(), stage
            bar = ("#" * round(fraction * BAR_WIDTH)).ljust(BAR_WIDTH, ".")
            print(f"\r[{bar}] {fraction:4.0%} {stage:{STAGE_WIDTH}.{STAGE_WIDTH}}", end="", file=sys.stderr, flush=True)

    try:
        yield draw_bar
    finally:
        print("\r" + " " * (BAR_WIDTH + STAGE_WIDTH + 8) + "\r", end="", file=sys.stderr, flush=True)
