"""The files, task type and exceptions shared by the parent and the child process."""

from collections.abc import Callable
from typing import Any

from ..core.progress import ProgressCallback

Task = Callable[[ProgressCallback], Any]
"""A module-level function with its other arguments bound. It and its return value must be picklable."""

TASK_FILE = "task.pickle"
PROGRESS_FILE = "progress.jsonl"
"""Lines of [stage, fraction completed]. It is append-only, because Windows cannot replace a file that is open."""
REPLY_FILE = "reply.pickle"
"""The task's return value, or the exception to raise in the parent. It is created atomically, by renaming."""


class WorkerError(RuntimeError):
    """The task failed for a reason other than invalid input. The message gives the remedy."""


class JobCancelledError(Exception):
    """The job was cancelled, or its worker was closed."""
