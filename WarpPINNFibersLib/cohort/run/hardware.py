"""Selection of the local workers' count, interpreter and environment."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from ...core.errors import InputError
from ...core.inputs import FilePath
from ...workers.process import NO_WINDOW
from .memory import read_available_memory

_BYTES_PER_WORKER = 2**30
"""Peak memory of the analysis of a typical study."""
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
)


def find_python(python: FilePath | None) -> str:
    """Locate the workers' interpreter.

    Args:
        python: A path or command name. None selects the current interpreter, or PythonSlicer where `sys.executable` is
            the Slicer application.

    Returns:
        The executable's path.

    Raises:
        InputError: The executable does not exist.
    """
    if python is None:
        python = sys.executable if Path(sys.executable).name.lower().startswith("python") else "PythonSlicer"
    executable = shutil.which(os.fspath(python))
    if executable is None:
        raise InputError(f"The workers' interpreter '{python}' was not found. Set `python` to a Python executable.")
    return executable


def build_worker_environments(jobs: int | None, device: str, python: str) -> list[dict[str, str]]:
    """Build the environment variables of each local worker.

    Each worker gets one thread, which scales best and makes results independent of `jobs`.

    Args:
        jobs: The worker count. None selects one per GPU, or else one per core within the available memory.
        device: "auto", "cpu" or "cuda".
        python: The workers' interpreter.

    Returns:
        One mapping per worker, to add to the parent's environment.

    Raises:
        InputError: `device` is "cuda" and there is no GPU.
    """
    environment = dict.fromkeys(_THREAD_VARIABLES, "1")
    gpus = _list_gpus(device, python)
    if gpus:
        return [{**environment, "CUDA_VISIBLE_DEVICES": gpus[n % len(gpus)]} for n in range(jobs or len(gpus))]
    if device == "cuda":
        raise InputError("`device` is 'cuda', but PyTorch finds no GPU. Use 'cpu' or 'auto'.")
    return [environment] * (jobs or _count_cpu_workers())


def _list_gpus(device: str, python: str) -> list[str]:
    """List the usable GPUs by their identifiers in CUDA_VISIBLE_DEVICES.

    Only the workers' torch can determine them, and the query takes seconds.
    """
    if device == "cpu" or (device == "auto" and not shutil.which("nvidia-smi")):
        return []
    command = [python, "-c", "import torch; print(torch.cuda.device_count())"]
    process = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, creationflags=NO_WINDOW)
    gpu_count = int(process.stdout.split()[-1]) if process.returncode == 0 else 0
    visible_devices = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible_devices.split(",")[:gpu_count] if visible_devices else [str(n) for n in range(gpu_count)]


def _count_cpu_workers() -> int:
    """Count one worker per core in the process's affinity mask, limited by the available memory."""
    core_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    available_bytes = read_available_memory()
    return core_count if available_bytes is None else max(1, min(core_count, available_bytes // _BYTES_PER_WORKER))
