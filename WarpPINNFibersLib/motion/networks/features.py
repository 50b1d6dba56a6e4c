"""Fourier features, which let a small network represent fine detail."""

import math

import numpy as np
import torch
from scipy.special import chdtri
from torch import Tensor, nn

from ...core.geometry import Array
from ...core.tensors import make_constant


def compute_quasirandom_frequencies(count: int) -> Array:
    """Return a low-discrepancy sample [3, `count`] of the standard normal. A random one has seed-dependent gaps."""
    n = np.arange(count) + 0.5
    z, angle = n / max(count, 1), math.pi * (1 + math.sqrt(5)) * n  # A Fibonacci spiral on a hemisphere.
    lengths = np.sqrt(chdtri(3, (np.argsort(np.argsort(n * math.sqrt(2) % 1)) + 0.5) / max(count, 1)))
    return lengths * np.stack([np.sqrt(1 - z**2) * np.cos(angle), np.sqrt(1 - z**2) * np.sin(angle), z])


class FourierFeatures(nn.Module):
    """γ(X) = [cos BX, sin BX], for `frequencies` Bᵀ [3, m] in radians per mm."""

    def __init__(self, frequencies: Array) -> None:
        super().__init__()
        self.frequencies = make_constant(frequencies)

    def forward(self, points: Tensor) -> Tensor:
        """Return γ as [n, 2m] for `points` [n, 3] in mm."""
        angles = points @ self.frequencies
        return torch.cat([angles.cos(), angles.sin()], -1)

    def compute_jacobian(self, features: Tensor) -> Tensor:
        """Return ∂γ/∂X as [3, n, 2m] per mm, given `features` γ [n, 2m]."""
        cos, sin = features.tensor_split(2, -1)
        frequencies = self.frequencies.unsqueeze(-2)
        return torch.cat([sin * -frequencies, cos * frequencies], -1)
