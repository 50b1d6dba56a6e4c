"""The library's worker, in Slicer's Python and on Slicer's event loop."""

import shutil
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

import qt
import slicer
from slicer.i18n import tr as _

from WarpPINNFibersLib.workers.jobs import POLL_INTERVAL_SECONDS, Job, Worker
from WarpPINNFibersLib.workers.process import WorkerProcess
from WarpPINNFibersLib.workers.protocol import Task, WorkerError

from .serialization import PortableValue, run_task


class SlicerWorker(Worker):
    """A worker that a timer polls while it has jobs. Waiting for a job keeps processing Qt events."""

    def __init__(self) -> None:
        super().__init__(_start_process, slicer.app.temporaryPath)
        self._timer = qt.QTimer()
        self._timer.setInterval(round(1000 * POLL_INTERVAL_SECONDS))
        self._timer.timeout.connect(self.poll)

    def submit(self, prepare: Callable[[Path], Task], finish: Callable[[Any], Any] = lambda value: value) -> Job:
        """Queue a job, and start the timer.

        Args:
            prepare: Writes the job's files to the given directory, and returns its task.
            finish: Converts the task's value, before the directory is removed.

        Returns:
            The job.
        """
        self._timer.start()
        return super().submit(
            lambda directory: cast(Task, PortableValue(partial(run_task, prepare(directory)))), finish
        )

    def poll(self) -> None:
        """Poll the jobs, and stop the timer after the last one has ended."""
        super().poll()
        if not self.is_busy:
            self._timer.stop()

    def wait_for_next_poll(self) -> None:
        """Sleep for one polling interval, and process Qt events."""
        super().wait_for_next_poll()
        slicer.app.processEvents()


@cache
def get_shared_worker() -> SlicerWorker:
    """Return the worker that the panel and the console share. It is closed with the scene and the application."""
    worker = SlicerWorker()
    slicer.mrmlScene.AddObserver(slicer.mrmlScene.StartCloseEvent, worker.close)
    slicer.app.aboutToQuit.connect(worker.close)
    return worker


def _start_process() -> WorkerProcess:
    python = shutil.which("PythonSlicer")
    if python is None:
        raise WorkerError(_("PythonSlicer is not on the path. Start Slicer by its launcher, not as SlicerApp-real."))
    return WorkerProcess(python, packages=[Path(__file__).parents[1]])
