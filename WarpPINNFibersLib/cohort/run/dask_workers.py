"""Workers on a Dask cluster. They need this package, and the inputs and the output directory at the same paths."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any

from ...core.errors import InputError
from .task import Outcome, SubjectTask, run_task

_TASK_LOCK = threading.Lock()
_FETCH_TIMEOUT_SECONDS = 10
"""`Future.result` blocks until the task has been recomputed if the worker that holds its value has just died."""


@contextmanager
def start_dask_workers(tasks: Sequence[SubjectTask], scheduler: str) -> Iterator[Callable[[], list[Outcome]]]:
    """Submit the tasks to a Dask cluster, whose scheduler reassigns the tasks of a worker that dies.

    Args:
        tasks: One per subject.
        scheduler: The scheduler's address.

    Yields:
        A function that returns the outcomes that have arrived since its previous call.

    Raises:
        InputError: Dask is not installed, or the scheduler is unreachable.
    """
    with _connect_client(scheduler) as client:
        yield _DaskTaskQueue(client, tasks).poll


def run_task_exclusively(task: SubjectTask) -> Outcome:
    """Run `task` under a process-wide lock, because torch's random state and thread count are global."""
    with _TASK_LOCK:
        return run_task(task)


def _connect_client(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('`scheduler` requires Dask. Install it with: pip install "dask[distributed]"') from None
    try:
        return Client(scheduler, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler responds at '{scheduler}'. Give the address that it printed, as in tcp://HOST:8786."
        ) from None


class _DaskTaskQueue:
    """Converts the futures of submitted tasks to outcomes, in the caller's thread."""

    def __init__(self, client: Any, tasks: Sequence[SubjectTask]) -> None:
        self._client = client
        self._pending_tasks: dict[Any, SubjectTask] = {}
        self._completed_futures: SimpleQueue[Any] = SimpleQueue()
        self._retry_tasks: deque[SubjectTask] = deque()
        self._is_retrying = False
        self._submit_tasks(tasks)

    def poll(self) -> list[Outcome]:
        """Return the outcomes that have arrived since the previous call."""
        futures = [self._completed_futures.get() for _ in range(self._completed_futures.qsize())]
        outcomes = [outcome for future in futures if (outcome := self._collect_outcome(future))]
        if self._retry_tasks and not self._pending_tasks:
            self._is_retrying = True
            task = self._retry_tasks.popleft()
            if self._client.status == "running":
                self._submit_tasks([task])
            else:
                outcomes.append(_build_failure(task, "the scheduler is unreachable"))
        return outcomes

    def _submit_tasks(self, tasks: Sequence[SubjectTask]) -> None:
        for task, future in zip(tasks, self._client.map(run_task_exclusively, tasks, pure=False), strict=True):
            self._pending_tasks[future] = task
            # Dask runs the callbacks of all clients in one shared thread, so a callback must not block.
            future.add_done_callback(self._completed_futures.put)

    def _collect_outcome(self, future: Any) -> Outcome | None:
        """Return the outcome of a future that has completed, or None if its task must run again."""
        from distributed import KilledWorker

        task = self._pending_tasks[future]
        outcome: Outcome | None = None
        if future.cancelled():
            outcome = _build_failure(task, "the scheduler stopped or cancelled it")
        elif not future.done():  # Its value was lost with a worker, and is being recomputed.
            self._completed_futures.put(future)
            return None
        else:
            try:
                outcome = future.result(timeout=_FETCH_TIMEOUT_SECONDS)
            except KilledWorker:
                # The scheduler counts a worker's death against every task assigned to it, including tasks that had
                # not started. Only a retry in isolation shows whether this task is the cause.
                if self._is_retrying:
                    outcome = _build_failure(task, "its workers died, possibly out of memory")
                else:
                    self._retry_tasks.append(task)
            except (Exception, asyncio.CancelledError) as error:
                if isinstance(error, TimeoutError) and future.status != "error":  # Raised by the fetch, not the task.
                    self._completed_futures.put(future)
                    return None
                outcome = _build_failure(task, type(error).__name__)
        del self._pending_tasks[future]
        future.release()  # Otherwise the scheduler recomputes it whenever the worker that holds its value dies.
        return outcome


def _build_failure(task: SubjectTask, cause: str) -> Outcome:
    reason = f"The cluster returned no result for this subject ({cause}). See its logs, and run the batch again."
    return Outcome(task.directory_name, "failed", reason)
