"""Device selection, concurrent trainings on one device, CUDA graph capture, and the fallback to the CPU."""

import logging
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from functools import cache

import torch

from ..core.errors import InputError
from ..core.progress import ProgressCallback

MAX_QUEUED_STEPS = 100
"""How far the host may run ahead of a GPU. It bounds the lag of the progress and the latency of a cancellation."""
OUT_OF_MEMORY_MARKERS = ("out of memory", "ALLOC_FAILED")
"""Matched in the message, because the exception type depends on which CUDA library failed to allocate."""

type Training = Generator[float, None, None]
"""Runs one optimisation step per iteration, and yields the completed fraction of the fit."""


def choose_device(name: str) -> torch.device:
    """Resolve the setting `device` on this machine.

    Args:
        name: "auto", "cpu" or "cuda".

    Returns:
        The CUDA device if one is present and `name` allows it, otherwise the CPU.

    Raises:
        InputError: If `name` is "cuda" and PyTorch finds no CUDA device.
    """
    if name != "cpu" and _is_cuda_present():
        return torch.device("cuda")
    if name == "cuda":
        raise InputError(
            "The setting device is 'cuda', but PyTorch finds no CUDA device. Use the device 'auto' or 'cpu', "
            "or install an NVIDIA driver and a CUDA build of PyTorch."
        )
    return torch.device("cpu")


def _is_cuda_present() -> bool:
    try:
        return torch.cuda.is_available()
    except Exception:
        return True  # A broken driver fails again on first use, where `run_with_cpu_fallback` reports it.


def describe_device(device: torch.device) -> str:
    """Return the name that a result records for `device`. For CUDA this initialises the driver."""
    return f"cuda ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else "cpu"


def run_with_cpu_fallback[T](
    task: Callable[[torch.device, str, ProgressCallback], T], device: torch.device, progress: ProgressCallback
) -> T:
    """Run a task on `device`, and restart it on the CPU if it fails on CUDA for any reason.

    The fallback is reported in the log, in the progress and in the device name that the task receives.

    Args:
        task: Called with the device, the name to record for it, and a progress callback. It must be restartable.
        device: The device to try first.
        progress: An exception that it raises cancels the task and is propagated, whatever its type.

    Returns:
        The task's return value.

    Raises:
        InputError: If the task raises it. Like `KeyboardInterrupt`, it causes no fallback.
    """
    if device.type != "cuda":
        return task(device, describe_device(device), progress)

    is_cancelled = False

    def report_progress(stage: str, fraction: float) -> None:
        nonlocal is_cancelled
        try:
            progress(stage, fraction)
        except BaseException:
            is_cancelled = True
            raise

    try:
        return task(device, describe_device(device), report_progress)
    except Exception as error:
        if is_cancelled or isinstance(error, InputError):
            raise
        # Only text leaves this block: the exception's traceback holds the GPU's tensors.
        error_type, message = type(error).__name__, str(error)
    with suppress(Exception):
        torch.cuda.empty_cache()

    if any(marker in message for marker in OUT_OF_MEMORY_MARKERS):
        fallback_stage, device_name = "GPU out of memory: using the CPU", "cpu (the GPU ran out of memory)"
    else:
        fallback_stage, device_name = "GPU failure: using the CPU", f"cpu (the GPU failed with {error_type})"
    logging.getLogger(__name__).warning("%s. %s: %s", fallback_stage, error_type, message.partition("\n")[0])
    return task(torch.device("cpu"), device_name, lambda stage, fraction: progress(fallback_stage, fraction))


def run_interleaved(trainings: Sequence[Training], device: torch.device, progress: ProgressCallback) -> None:
    """Run trainings to completion, one step of each in rotation.

    On CUDA each training has its own stream, so that their small kernels overlap.

    Args:
        trainings: All with the same number of steps.
        device: The device that they train on.
        progress: Called after each rotation.
    """
    streams = [_get_stream(index) for index in range(len(trainings))] if device.type == "cuda" else []
    iterators = [*map(_iterate_on_stream, trainings, streams)] or trainings
    try:
        for step_count, fractions in enumerate(zip(*iterators, strict=True), 1):
            if streams and step_count % MAX_QUEUED_STEPS == 0:
                streams[0].synchronize()
            progress("Tracking", fractions[0])
    except BaseException:
        with suppress(Exception):  # An error in the clean-up must not replace a cancellation or the first failure.
            _release_resources(trainings, streams)
        raise
    _release_resources(trainings, streams)


def _release_resources(trainings: Sequence[Training], streams: Sequence["torch.cuda.Stream"]) -> None:
    for stream in streams:
        stream.synchronize()
    for training in trainings:
        training.close()  # Destroys its graph. The garbage collector could do so during a later capture, and abort it.
    if streams:
        torch.cuda.empty_cache()  # Nothing else releases the memory pools of destroyed graphs.


@cache
def _get_stream(index: int) -> "torch.cuda.Stream":
    """Return a cached stream, because torch retains a workspace for every stream that it has used."""
    return torch.cuda.Stream()


def _iterate_on_stream(training: Training, stream: "torch.cuda.Stream") -> Iterator[float]:
    while True:
        with torch.cuda.stream(stream):
            fraction = next(training, None)
        if fraction is None:
            return
        yield fraction


def capture_graph(run_step: Callable[[], None]) -> Callable[[], None]:
    """Record a step as a CUDA graph, without executing it.

    A step's hundreds of small kernels take less time to run than to launch. A graph launches them in one call.

    Args:
        run_step: Must have run before on the current stream, which must not be the default stream.

    Returns:
        A function that replays the step on the current stream.
    """
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    try:
        run_step()
    except BaseException:
        # The stream must leave capture mode. Ending an invalidated capture raises too, which would hide the cause.
        with suppress(Exception):
            graph.capture_end()
        raise
    graph.capture_end()
    return graph.replay
