"""The fast network: u(t, X) = Σ b_k(t) m_k(X), so that one pass over the points gives every frame."""

import math
from typing import override

import numpy as np
import torch
from torch import Tensor, nn

from ...core.geometry import Array
from ...core.tensors import make_constant, make_parameter
from ...settings import Settings
from .features import FourierFeatures, compute_quasirandom_frequencies
from .network import Network, Timing

UNIT_MM = 50.0
OUTPUT_MM = 5.0
THROUGH_PLANE_FREQUENCY_RATIO = 0.8
"""Relative to the in-plane frequencies, because thick slices resolve less detail."""
INITIAL_GAIN = 0.9
AFFINE_GAIN = 4.0
"""Each mode has an affine part that bypasses the layers and learns this much faster, because the images give only a
weak gradient for the ventricle's global shortening."""
TEMPORAL_GAIN = 2.0
"""How much faster the temporal coefficients learn than the weights."""


def build_harmonic_basis(timing: Timing, harmonic_count: int) -> Array:
    """Build smooth functions of time that are zero on the start frame, and periodic for a whole cycle.

    Args:
        timing: The frames at which they are evaluated.
        harmonic_count: The highest order.

    Returns:
        [t, 2 × harmonic_count].
    """
    order = np.arange(1, harmonic_count + 1)
    phase = timing.phases - timing.phases[timing.start_frame]
    angle = (2 if timing.whole_cycle else 1) * math.pi * phase[:, None] * order
    return (np.stack([1 - np.cos(angle), np.sin(angle)], -1) / (2 * order[:, None])).reshape(len(phase), -1)


def _apply_layer(hidden: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Return tanh(hW + b), computed as 2σ(2z) − 1 because torch's sigmoid is three times faster on some CPUs."""
    return torch.addmm(bias, hidden, weight, beta=2, alpha=2).sigmoid_().mul(2).sub_(1)


class SeparableNetwork(Network):
    """The spatial modes m_k are an MLP of Fourier features, and each b_k is a learned combination of harmonics.

    The low rank couples the poorly observed motion along the wall to the timing of the well observed motion.
    """

    def __init__(self, timing: Timing, settings: Settings, rng: np.random.Generator) -> None:
        super().__init__(timing, settings)
        frequencies = compute_quasirandom_frequencies(settings.fourier_features) * settings.fourier_sigma / UNIT_MM
        self.fourier = FourierFeatures(frequencies * [[1], [1], [THROUGH_PLANE_FREQUENCY_RATIO]])
        self.linear_slopes = make_constant(np.eye(3)[:, None] / UNIT_MM)
        sizes = [2 * settings.fourier_features + 3] + [settings.width] * (settings.depth - 1)
        self.weights = nn.ParameterList(
            make_parameter(rng.normal(0, INITIAL_GAIN / math.sqrt(size), (size, settings.width))) for size in sizes
        )
        self.biases = nn.ParameterList(make_parameter(np.zeros(settings.width)) for _ in sizes)

        basis = build_harmonic_basis(timing, settings.harmonics)[:, : timing.frame_count - 1]
        mode_count = min(settings.modes, basis.shape[1])
        self.basis = make_constant(OUTPUT_MM * TEMPORAL_GAIN * basis)
        self.mixing = make_parameter(np.eye(basis.shape[1], mode_count) / TEMPORAL_GAIN)
        # A zero output layer gives the identity map without pre-training.
        self.head = make_parameter(np.zeros((3 * mode_count, settings.width)))
        self.affine = make_parameter(np.zeros((3 * mode_count, 3)))
        self.head_bias = make_parameter(np.zeros((3 * mode_count, 1)))

    @override
    def forward(self, points: Tensor, frames: Tensor) -> Tensor:
        hidden = torch.cat([self.fourier(points), points / UNIT_MM], -1)
        for weight, bias in zip(self.weights, self.biases, strict=True):
            hidden = _apply_layer(hidden, weight, bias)
        modes = torch.addmm(self.head_bias, self.head, hidden.mT) + self._affine_matrix @ points.mT
        return self._combine_modes(modes, frames).unflatten(-1, (3, points.shape[-2]))

    @override
    def compute_gradient(self, points: Tensor, frames: Tensor) -> Tensor:
        # Forward mode costs a third of a double backward pass.
        point_count, features = points.shape[-2], self.fourier(points)
        hidden = torch.cat([features, points / UNIT_MM], -1)
        jacobian = torch.cat(
            [self.fourier.compute_jacobian(features), self.linear_slopes.expand(3, point_count, 3)], -1
        )
        for weight, bias in zip(self.weights, self.biases, strict=True):
            hidden = _apply_layer(hidden, weight, bias)
            jacobian = (jacobian @ weight) * (1 - hidden * hidden)
        modes = (self.head @ jacobian.flatten(-3, -2).mT).unflatten(-1, (3, point_count))
        modes = modes + self._affine_matrix[..., None]
        return self._combine_modes(modes, frames).unflatten(-1, (3, 3, point_count))

    @property
    def _affine_matrix(self) -> Tensor:
        return self.affine * (AFFINE_GAIN / UNIT_MM)

    def _combine_modes(self, modes: Tensor, frames: Tensor) -> Tensor:
        return (self.basis[frames] @ self.mixing) @ modes.view(self.mixing.shape[-1], -1)
