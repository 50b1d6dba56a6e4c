"""Tests that the child process persists between jobs, and leaves no files or processes however it terminates."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import psutil
import pytest
from support import worker_tasks as tasks
from support.cohorts import is_alive, wait_until

from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.workers.jobs import Worker
from WarpPINNFibersLib.workers.process import WorkerProcess
from WarpPINNFibersLib.workers.protocol import JobCancelledError, WorkerError

SUPPORT_DIRECTORY = Path(tasks.__file__).parent
PARENT_SCRIPT = f"""
import sys
from support import worker_tasks
from WarpPINNFibersLib.workers.jobs import Worker, WorkerProcess
job = Worker(lambda: WorkerProcess(sys.executable, packages=[sys.argv[2]]), sys.argv[1]).submit(
    lambda directory: worker_tasks.{tasks.report_progress_forever.__name__}
)
job.observers.append(lambda job: print(job.stage, flush=True))
job.wait()
"""


@pytest.fixture
def worker(tmp_path):
    environment = {"TEST_VARIABLE": "yes", "ITK_AUTOLOAD_PATH": "plug-ins", "PYTHONPATH": ""}
    worker = Worker(lambda: WorkerProcess(sys.executable, environment, [SUPPORT_DIRECTORY]), str(tmp_path))
    yield worker
    worker.close()
    assert list(tmp_path.iterdir()) == []


def submit_task(worker, task):
    return worker.submit(lambda directory: task)


def start_task(worker, task):
    job = submit_task(worker, task)
    wait_until(lambda: worker.poll() or job.stage.isdigit())
    return job, psutil.Process(int(job.stage))


def test_process_is_reused_after_successful_and_failed_jobs(worker):
    first_pid = submit_task(worker, tasks.get_process_id).wait()
    with pytest.raises(InputError, match="Unusable"):
        submit_task(worker, tasks.raise_input_error).wait()
    with pytest.raises(WorkerError, match="ZeroDivisionError") as error_info:
        submit_task(worker, tasks.divide_by_zero).wait()
    assert "worker_tasks.py" in error_info.value.__notes__[0]
    assert submit_task(worker, tasks.get_process_id).wait() == first_pid != os.getpid()
    assert not worker.is_busy


def test_child_has_environment_without_itk_autoload_path(worker):
    values = [
        submit_task(worker, partial(tasks.get_environment_variable, name)).wait()
        for name in ("TEST_VARIABLE", "ITK_AUTOLOAD_PATH")
    ]
    assert values == ["yes", None]


@pytest.mark.parametrize("task", [tasks.report_progress_forever, tasks.hold_gil])
def test_cancel_terminates_child_and_next_job_runs(worker, task):
    job, child = start_task(worker, task)
    next_job = submit_task(worker, tasks.get_process_id)
    job.cancel()
    assert isinstance(job.error, JobCancelledError)
    assert not is_alive(child)
    assert next_job.wait() != child.pid


def test_crash_is_reported_and_next_job_runs(worker):
    with pytest.raises(WorkerError, match=r"stopped unexpectedly \(exit status 9\)") as error_info:
        submit_task(worker, tasks.crash_process).wait()
    assert "last words" in error_info.value.__notes__[0]
    assert submit_task(worker, tasks.get_process_id).wait()


def test_remaining_time_is_estimated_from_progress(worker):
    job, _ = start_task(worker, tasks.report_progress_forever)
    wait_until(lambda: worker.poll() or job.remaining_seconds is not None)
    assert job.remaining_seconds > 0
    assert 0 < job.done < 1


def test_child_deletes_job_directory_if_parent_is_killed(tmp_path):
    command = [sys.executable, "-c", PARENT_SCRIPT, tmp_path, SUPPORT_DIRECTORY]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=SUPPORT_DIRECTORY.parent) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        assert list(tmp_path.iterdir())
        parent.kill()
    wait_until(lambda: not is_alive(child))
    assert list(tmp_path.iterdir()) == []
