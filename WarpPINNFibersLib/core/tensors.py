"""Conversion between NumPy and torch, and containers that let a training step run without host access.

Arrays are converted through DLPack. torch's NumPy bridge fails when torch 2.2 is loaded with NumPy 2, as in Slicer on
macOS.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, DTypeLike, NDArray
from torch import Tensor, nn


def to_tensor(values: ArrayLike | Tensor, dtype: DTypeLike = np.float32) -> Tensor:
    """Convert an array to a tensor.

    Args:
        values: A tensor is returned unchanged.
        dtype: The element type of a converted array.

    Returns:
        A host tensor with at least one dimension. It shares the memory of a writable C-contiguous array of `dtype`.
    """
    if isinstance(values, Tensor):
        return values
    return torch.from_dlpack(np.require(np.atleast_1d(values), dtype, ["C", "W"]))


def to_array(tensor: Tensor) -> NDArray[Any]:
    """Return a NumPy copy of `tensor`, which may be on any device."""
    return np.from_dlpack(tensor.detach().cpu()).copy()


def make_constant(values: ArrayLike | Tensor) -> Tensor:
    """Wrap `values`, without a copy, as a frozen parameter, which moves to a device with its module."""
    return nn.Parameter(to_tensor(values), requires_grad=False)


def make_parameter(values: ArrayLike | Tensor) -> Tensor:
    """Wrap `values`, without a copy, as a trainable parameter."""
    return nn.Parameter(to_tensor(values))


class BatchCycler(nn.Module):
    """Cycles through mini-batches [s, ...] that were sampled in advance, so that every device uses the same ones."""

    def __init__(self, batches: Tensor) -> None:
        super().__init__()
        self.batches = make_constant(batches)

    def forward(self, step: Tensor) -> Tensor:
        """Return the mini-batch for the step index `step` [1], without reading the index on the host."""
        return self.batches.index_select(0, step % len(self.batches))[0]
