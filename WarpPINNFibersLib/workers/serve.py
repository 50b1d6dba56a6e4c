"""The child process: runs jobs sequentially until its standard input closes."""

import gc
import json
import os
import pickle
import shutil
import threading
import time
import traceback
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TextIO

from ..core.errors import InputError
from ..core.progress import ProgressCallback
from .protocol import PROGRESS_FILE, REPLY_FILE, TASK_FILE, WorkerError

REPORT_INTERVAL_SECONDS = 0.1
"""The redraw interval of a progress bar."""
GC_THRESHOLD = 20_000
"""With Python's default, repeated scans of torch's many objects during its import slow the first job."""


def serve_jobs() -> None:
    """Run the jobs whose directories arrive on standard input, and exit when it closes, even during a job."""
    # Slicer's launcher sets this. The plug-ins there read images from a scene, which only the application has.
    os.environ.pop("ITK_AUTOLOAD_PATH", None)
    gc.set_threshold(GC_THRESHOLD)
    # On Windows, loading a library waits for any pending read of descriptor 0, so read from a copy.
    requests = os.fdopen(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    job_directories: SimpleQueue[Path] = SimpleQueue()
    threading.Thread(target=_read_requests, args=(requests, job_directories), daemon=True).start()
    while True:
        _run_job(job_directories.get())


def _read_requests(requests: TextIO, job_directories: SimpleQueue[Path]) -> None:
    """Queue each requested directory, and exit the process at the end of the input.

    The input closes on cancellation and when the parent dies, so the child must delete the job's directory.
    """
    job_directory = None
    for line in requests:
        job_directory = Path(json.loads(line))
        job_directories.put(job_directory)
    if job_directory:
        shutil.rmtree(job_directory, ignore_errors=True)
    os._exit(0)


def _run_job(job_directory: Path) -> None:
    partial_path = job_directory / f"partial-{REPLY_FILE}"
    with partial_path.open("wb") as file:
        pickle.dump(_execute_task(job_directory), file, protocol=5)
    partial_path.rename(job_directory / REPLY_FILE)


def _execute_task(job_directory: Path) -> Any:
    try:
        with (job_directory / PROGRESS_FILE).open("a", buffering=1) as file:
            return pickle.loads((job_directory / TASK_FILE).read_bytes())(_build_progress_writer(file))
    except (InputError, WorkerError) as error:
        return error
    except Exception as error:  # Its class may be defined in torch, which the parent must not import to unpickle it.
        worker_error = WorkerError(f"The task failed with {type(error).__name__}: {error}")
        worker_error.add_note(traceback.format_exc())
        return worker_error


def _build_progress_writer(file: TextIO) -> ProgressCallback:
    last_time, last_stage = 0.0, ""

    def write_progress(stage: str, fraction: float) -> None:
        nonlocal last_time, last_stage
        if stage != last_stage or time.monotonic() - last_time > REPORT_INTERVAL_SECONDS:
            last_time, last_stage = time.monotonic(), stage
            print(json.dumps([stage, float(fraction)]), file=file)

    return write_progress
