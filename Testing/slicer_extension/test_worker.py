"""The library's worker under Slicer's launcher leaves no process or file, however it is stopped."""

import pickle
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pytest
import slicer
from support import worker_tasks
from support.slicer_app.scene import list_temporary_files
from WarpPINNFibersSlicer.worker import tasks
from WarpPINNFibersSlicer.worker.serialization import PortableValue
from WarpPINNFibersSlicer.worker.slicer_worker import get_shared_worker

from WarpPINNFibersLib import Settings
from WarpPINNFibersLib.workers.protocol import REPLY_FILE, JobCancelledError, WorkerError

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="It looks for processes with ps.")


@pytest.fixture
def worker():
    return get_shared_worker()


def submit_task(worker, task):
    return worker.submit(lambda directory: task)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
        slicer.app.processEvents()


def is_running(pid):
    """Return whether the process `pid` exists and is not a zombie."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


@posix_only
@pytest.mark.parametrize(
    ("stop_reason", "task"),
    [("cancel", "hold_gil"), ("close the scene", "report_progress_forever"), ("quit", "report_progress_forever")],
)
def test_stop_ends_interpreter_and_removes_files(app, worker, stop_reason, task):
    job = submit_task(worker, getattr(worker_tasks, task))
    wait_until(lambda: job.has_ended or job.stage.isdigit())
    assert is_running(job.stage)
    {"cancel": job.cancel, "close the scene": slicer.mrmlScene.Clear, "quit": app.aboutToQuit.emit}[stop_reason]()
    wait_until(lambda: not is_running(job.stage))
    assert isinstance(job.error, JobCancelledError)
    assert not list_temporary_files()


@posix_only
def test_scene_close_ends_idle_worker_and_queued_jobs(worker):
    pid = submit_task(worker, worker_tasks.get_process_id).wait()
    queued_job = submit_task(worker, worker_tasks.get_process_id)
    slicer.mrmlScene.Clear()
    wait_until(lambda: not is_running(pid))
    assert isinstance(queued_job.error, JobCancelledError)


def test_reply_does_not_reference_numpy_internals(worker, heart, heart_files):
    """NumPy's own pickles name functions of `numpy.core` or `numpy._core`, which differ between versions."""

    def read_reply(cines):
        return cines, (job.directory / REPLY_FILE).read_bytes()

    job = worker.submit(lambda directory: partial(tasks.read_cines, [heart_files.cine], None), read_reply)
    (cine,), reply = job.wait()
    assert b"numpy" not in reply
    assert cine.frames.shape == heart.study.stack.frames.shape
    np.testing.assert_allclose(cine.times_ms, heart.study.stack.times_ms, atol=1e-2)


def test_portable_value_preserves_arrays_and_scalars():
    values = [np.arange(6, dtype=np.int16).reshape(2, 3).T, np.array([True]), np.float32(1.5), np.int64(3)]
    content = pickle.dumps(PortableValue(values))
    assert b"numpy" not in content
    for actual, expected in zip(pickle.loads(content), values, strict=True):
        assert type(actual) is type(expected)
        np.testing.assert_array_equal(actual, expected, strict=True)


def test_missing_launcher_raises_worker_error(worker, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(WorkerError, match="PythonSlicer is not on the path"):
        submit_task(worker, worker_tasks.get_process_id).wait()
    assert not list_temporary_files()


def test_check_with_segmentation_needs_no_torch(worker, heart_files, monkeypatch, tmp_path):
    (tmp_path / "torch.py").write_text("raise ModuleNotFoundError('torch')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    result = submit_task(worker, partial(tasks.check_inputs, heart_files, Settings(segmenter="none"))).wait()
    assert result.reference_frame == 2


def test_torch_import_failure_raises_worker_error(worker, monkeypatch, tmp_path):
    (tmp_path / "torch.py").write_text("raise OSError('c10.dll is missing')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(WorkerError, match=r"does not work .*c10.dll.*uninstall PyTorch"):
        submit_task(worker, tasks.preload_modules).wait()
