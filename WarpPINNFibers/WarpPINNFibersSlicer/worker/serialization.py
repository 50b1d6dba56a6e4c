"""Pickles that do not depend on the NumPy version, which can differ between Slicer and its child process.

NumPy's own pickles name private functions, whose modules and signatures change between major versions.
"""

import io
import pickle
from dataclasses import dataclass
from typing import Any, override

import numpy as np

from WarpPINNFibersLib.core.progress import ProgressCallback
from WarpPINNFibersLib.workers.protocol import Task


@dataclass(frozen=True)
class PortableValue:
    """A wrapper that unpickles as `value` itself, with its NumPy arrays and scalars transferred in .npy format."""

    value: Any

    @override
    def __reduce__(self) -> tuple[Any, ...]:
        buffer = io.BytesIO()
        _PortablePickler(buffer, protocol=5).dump(self.value)
        return pickle.loads, (buffer.getvalue(),)


def run_task(task: Task, progress: ProgressCallback) -> PortableValue:
    """Run a task in the child process.

    Args:
        task: The function to call.
        progress: The callback to pass to it.

    Returns:
        The task's return value, wrapped for the transfer to Slicer.
    """
    return PortableValue(task(progress))


class _PortablePickler(pickle.Pickler):
    @override
    def reducer_override(self, value: Any, /) -> Any:
        if not isinstance(value, np.ndarray | np.generic):
            return NotImplemented
        buffer = io.BytesIO()
        np.save(buffer, value, allow_pickle=False)
        return _load_npy, (buffer.getvalue(), isinstance(value, np.generic))


def _load_npy(content: bytes, is_scalar: bool) -> Any:
    array = np.load(io.BytesIO(content))
    return array[()] if is_scalar else array
