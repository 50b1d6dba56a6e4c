"""Progress reporting and cancellation for long-running tasks."""

from collections.abc import Callable

ProgressCallback = Callable[[str, float], None]
"""Called with the stage's name and the completed fraction, 0 to 1. An exception that it raises cancels the task."""


def ignore_progress(stage: str, fraction: float) -> None:
    """Discard a progress report."""


def scale_progress(progress: ProgressCallback, start_fraction: float, end_fraction: float) -> ProgressCallback:
    """Map a subtask's progress to an interval of its parent task.

    Args:
        progress: The parent's callback.
        start_fraction: The parent's fraction when the subtask reports 0.
        end_fraction: The parent's fraction when the subtask reports 1.

    Returns:
        The subtask's callback.
    """
    return lambda stage, fraction: progress(stage, start_fraction + fraction * (end_fraction - start_fraction))
