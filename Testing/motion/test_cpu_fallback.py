"""Any CUDA failure restarts the fit on the CPU. The failures are injected into a mock of `torch.cuda`."""

from contextlib import nullcontext
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from WarpPINNFibersLib import InputError, Settings
from WarpPINNFibersLib.motion import devices
from WarpPINNFibersLib.tracking import track_heart

CUDA = torch.device("cuda")
FALLBACK_STAGE = "GPU failure: using the CPU"
CUDA_CALLS = [
    *("get_device_name", "Stream", "stream", "CUDAGraph"),
    *("graph.capture_begin", "kernel", "graph.capture_end", "graph.replay"),
    *("side_stream.synchronize", "empty_cache"),
]


@pytest.fixture
def cuda(monkeypatch):
    """A mock whose attributes replace the functions of `torch.cuda`. `kernel` stands for the work of a step."""
    mock = Mock()
    mock.is_available.return_value = True
    mock.get_device_name.return_value = "Mock GPU"
    mock.Stream.return_value = mock.side_stream
    mock.stream.return_value = nullcontext()
    mock.CUDAGraph.return_value = mock.graph
    for name in ("is_available", "get_device_name", "Stream", "stream", "CUDAGraph", "empty_cache"):
        monkeypatch.setattr(torch.cuda, name, getattr(mock, name))
    devices._get_stream.cache_clear()
    yield mock
    devices._get_stream.cache_clear()


def inject_failure(cuda, call, error):
    cuda.configure_mock(**{f"{call}.side_effect": error})


def run_mock_training(cuda, progress):
    """Capture and replay a step as the trainer does, and return the device name that a result would record."""

    def train(device):
        run_step = devices.capture_graph(cuda.kernel) if device.type == "cuda" else cuda.cpu_step
        for fraction in (0.5, 1.0):
            run_step()
            yield fraction

    def run_task(device, device_name, task_progress):
        devices.run_interleaved([train(device), train(device)], device, task_progress)
        return device_name

    return devices.run_with_cpu_fallback(run_task, CUDA, progress)


def test_working_gpu_causes_no_fallback(cuda, caplog):
    progress = Mock()
    assert run_mock_training(cuda, progress) == "cuda (Mock GPU)"
    progress.assert_called_with("Tracking", 1.0)
    assert (cuda.graph.replay.call_count, cuda.cpu_step.call_count, caplog.messages) == (4, 0, [])


@pytest.mark.parametrize("error_type", [RuntimeError, AssertionError, OSError])
@pytest.mark.parametrize("call", CUDA_CALLS)
def test_cuda_failure_is_reported_in_result_progress_and_log(cuda, caplog, call, error_type):
    inject_failure(cuda, call, error_type("injected\nadvice on debugging"))
    progress = Mock()
    assert run_mock_training(cuda, progress) == f"cpu (the GPU failed with {error_type.__name__})"
    assert cuda.cpu_step.call_count == 4
    progress.assert_called_with(FALLBACK_STAGE, 1.0)
    assert caplog.messages == [f"{FALLBACK_STAGE}. {error_type.__name__}: injected"]


@pytest.mark.parametrize("message", ["CUDA out of memory.", "CUDA error: CUBLAS_STATUS_ALLOC_FAILED"])
def test_out_of_memory_is_reported_despite_cleanup_errors(cuda, message):
    inject_failure(cuda, "kernel", RuntimeError(message))
    for call in ("graph.capture_end", "side_stream.synchronize", "empty_cache"):
        inject_failure(cuda, call, OSError("clean-up"))
    progress = Mock()
    assert run_mock_training(cuda, progress) == "cpu (the GPU ran out of memory)"
    progress.assert_called_with("GPU out of memory: using the CPU", 1.0)
    cuda.graph.capture_end.assert_called_once()


@pytest.mark.parametrize("cleanup_error", [None, OSError("clean-up")])
@pytest.mark.parametrize("error", [RuntimeError("out of memory"), StopIteration(), KeyboardInterrupt()])
def test_cancellation_from_progress_propagates(cuda, caplog, error, cleanup_error):
    inject_failure(cuda, "side_stream.synchronize", cleanup_error)
    with pytest.raises(type(error)) as raised:
        run_mock_training(cuda, Mock(side_effect=error))
    assert (raised.value, cuda.cpu_step.call_count, caplog.messages) == (error, 0, [])


@pytest.mark.parametrize("error", [InputError("invalid"), KeyboardInterrupt()])
def test_input_error_and_interrupt_propagate_despite_cleanup_errors(cuda, error):
    inject_failure(cuda, "kernel", error)
    for call in ("graph.capture_end", "side_stream.synchronize"):
        inject_failure(cuda, call, RuntimeError("clean-up"))
    with pytest.raises(type(error)):
        run_mock_training(cuda, Mock())
    cuda.cpu_step.assert_not_called()


def test_failure_on_cpu_propagates(cuda):
    inject_failure(cuda, "kernel", RuntimeError("on the GPU"))
    inject_failure(cuda, "cpu_step", ZeroDivisionError())
    with pytest.raises(ZeroDivisionError):
        run_mock_training(cuda, Mock())


@pytest.mark.parametrize("calls", [("is_available", "get_device_name"), ("stream",)])
def test_fit_after_fallback_equals_cpu_fit(subject, cuda, calls):
    for call in calls:
        inject_failure(cuda, call, AssertionError("broken driver"))
    motion, expected = (track_heart(*subject, Settings(device=device, steps=4))[0] for device in ("auto", "cpu"))
    assert (motion.device, expected.device) == ("cpu (the GPU failed with AssertionError)", "cpu")
    points = subject[1].left_ventricle.wall.points[::50]
    np.testing.assert_array_equal(motion.displacement(points), expected.displacement(points))
