"""A FIFO queue of jobs, run by one child process that persists between them."""

import json
import pickle
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .process import WorkerProcess
from .protocol import PROGRESS_FILE, REPLY_FILE, TASK_FILE, JobCancelledError, Task, WorkerError

POLL_INTERVAL_SECONDS = 0.01
"""Negligible relative to any job's duration, and long enough that polling costs no measurable time."""


class Job:
    """A submitted task. When it has ended, it holds a `value` or an `error`, and its directory has been deleted."""

    def __init__(self, worker: "Worker", directory: Path, finish: Callable[[Any], Any]) -> None:
        self.directory = directory
        self.stage, self.done = "Starting", 0.0
        self.remaining_seconds: float | None = None
        self.has_ended = False
        self.value: Any = None
        self.error: Exception | None = None
        self.observers: list[Callable[[Job], None]] = []
        """Called when there is progress, and at the end."""
        self._worker, self._process_value = worker, finish
        self._progress_offset = 0
        self._stage_start = (time.monotonic(), 0.0)

    def wait(self) -> Any:
        """Block until the job ends.

        Returns:
            The task's value, after the `finish` callback of `Worker.submit`.

        Raises:
            Exception: The job's `error`, if it failed or was cancelled.
        """
        try:
            while not self.has_ended:
                self._worker.poll()
                self._worker.wait_for_next_poll()
        finally:
            self.cancel()
        if self.error:
            raise self.error
        return self.value

    def cancel(self) -> None:
        """Cancel the job, unless it has ended."""
        self._worker.cancel(self)

    def read_progress(self) -> None:
        """Read the progress that the child has appended since the previous call."""
        if not (self.directory / PROGRESS_FILE).exists():
            return
        with (self.directory / PROGRESS_FILE).open("rb") as file:
            file.seek(self._progress_offset)
            *lines, partial_line = file.read().split(b"\n")
            self._progress_offset = file.tell() - len(partial_line)
        if lines:
            self._update_progress(*json.loads(lines[-1]))

    def read_reply(self) -> None:
        """End the job with the child's reply."""
        error: Exception | None = JobCancelledError()
        try:
            with (self.directory / REPLY_FILE).open("rb") as file:
                reply = pickle.load(file)
            if isinstance(reply, Exception):
                error = reply
            else:
                self.value, error = self._process_value(reply), None
        except Exception as reply_error:
            error = reply_error
        finally:
            self.finish(error)

    def finish(self, error: Exception | None) -> None:
        """End the job with `error`, or successfully if that is None. Delete its directory and notify its observers."""
        shutil.rmtree(self.directory, ignore_errors=True)
        self.has_ended, self.error = True, error
        self._notify_observers()

    def _update_progress(self, stage: str, fraction: float) -> None:
        now = time.monotonic()
        if stage != self.stage:  # Stages differ in speed, so the estimate uses only the current stage's rate.
            self._stage_start, self.remaining_seconds = (now, fraction), None
        start_time, start_fraction = self._stage_start
        if fraction > start_fraction:
            self.remaining_seconds = (now - start_time) * (1 - fraction) / (fraction - start_fraction)
        self.stage, self.done = stage, fraction
        self._notify_observers()

    def _notify_observers(self) -> None:
        for observer in self.observers:
            observer(self)


class Worker:
    """Runs jobs sequentially while its owner calls `poll`. The process starts lazily, and is restarted if it dies."""

    def __init__(self, start_process: Callable[[], WorkerProcess], temporary_directory: str | None = None) -> None:
        """Create a worker without starting its process.

        Args:
            start_process: Starts a child process.
            temporary_directory: The parent of the jobs' directories. None selects the system's temporary directory.
        """
        self._start_process, self._temporary_directory = start_process, temporary_directory
        self._process: WorkerProcess | None = None
        self._pending_jobs: list[Job] = []
        self._running_job: Job | None = None

    @property
    def is_busy(self) -> bool:
        """Whether any job is running or pending."""
        return bool(self._running_job or self._pending_jobs)

    def submit(self, prepare: Callable[[Path], Task], finish: Callable[[Any], Any] = lambda value: value) -> Job:
        """Queue a job.

        Args:
            prepare: Called immediately with the job's directory. It writes any input files there and returns the task.
            finish: Converts the task's return value to the job's value, before the directory is deleted.

        Returns:
            The pending job.
        """
        directory = Path(tempfile.mkdtemp(prefix="WarpPINNFibers-", dir=self._temporary_directory))
        try:
            (directory / TASK_FILE).write_bytes(pickle.dumps(prepare(directory)))
        except BaseException:
            shutil.rmtree(directory, ignore_errors=True)
            raise
        job = Job(self, directory, finish)
        self._pending_jobs.append(job)
        return job

    def poll(self) -> None:
        """Update the running job, or start the next one, without blocking on the task."""
        if self._running_job:
            self._poll_job(self._running_job)
        elif self._pending_jobs:
            self._start_job(self._pending_jobs.pop(0))

    def wait_for_next_poll(self) -> None:
        """Sleep between two polls of `Job.wait`. An application overrides this to process its events."""
        time.sleep(POLL_INTERVAL_SECONDS)

    def cancel_pending(self, job: Job) -> None:
        """Cancel `job` if it has not started. A running job is left to finish, which avoids restarting the process."""
        if job in self._pending_jobs:
            self._pending_jobs.remove(job)
            job.finish(JobCancelledError())

    def cancel(self, job: Job) -> None:
        """Cancel `job`, whether pending or running."""
        self.cancel_pending(job)
        if job is self._running_job:
            self.stop()

    def stop(self) -> None:
        """Terminate the process, and cancel the running job. The next job starts a new process."""
        job, self._running_job = self._running_job, None
        self._stop_process()
        if job:
            job.finish(JobCancelledError())

    def close(self, *_args: Any) -> None:
        """Cancel every job and terminate the process."""
        while self._pending_jobs:
            self.cancel_pending(self._pending_jobs[0])
        self.stop()

    def _start_job(self, job: Job) -> None:
        try:
            if not (self._process and self._process.is_alive):
                self._stop_process()
                self._process = self._start_process()
        except (WorkerError, OSError) as error:
            job.finish(error)
        else:
            self._process.send_job(job.directory)
            self._running_job = job

    def _poll_job(self, job: Job) -> None:
        assert self._process
        is_alive = (
            self._process.is_alive
        )  # Read first, so that a child that replies and then dies counts as successful.
        if (job.directory / REPLY_FILE).exists():
            self._running_job = None
            job.read_reply()
        elif is_alive:
            job.read_progress()
        else:
            self._running_job = None
            error = WorkerError(
                f"The worker stopped unexpectedly ({self._process.exit_description}), possibly out of memory. "
                "Try again."
            )
            error.add_note(self._stop_process())
            job.finish(error)

    def _stop_process(self) -> str:
        process, self._process = self._process, None
        return process.stop() if process else ""
