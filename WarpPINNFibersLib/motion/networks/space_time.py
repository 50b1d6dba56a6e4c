"""The papers' networks: one MLP from (t, X) to u, with tanh or with one of the SIREN activations."""

import math
from itertools import pairwise
from typing import override

import numpy as np
import torch
from torch import Tensor, nn

from ...core.tensors import make_constant, make_parameter
from ...settings import Settings
from .activations import ACTIVATION_BUILDERS, Activation, apply_sine, apply_tanh
from .features import FourierFeatures
from .network import Network, Timing

OUTPUT_MM = 10.0
TIME_SPAN = 4.0
"""The range of the time input, which is centred on 0."""
MAX_CHUNK_ROWS = 4096
"""Points × frames per chunk. More would not fit in the CPU's cache."""


class SpaceTimeNetwork(Network):
    """The spatial input is γ(X), or X itself if there are no Fourier features or if they modulate the activation.

    With two frames there is one template, so time is not an input, as in the paper's phantom.
    """

    def __init__(self, timing: Timing, settings: Settings, rng: np.random.Generator) -> None:
        super().__init__(timing, settings)
        self.unit_mm, self.is_siren = settings.unit_mm, settings.network != "tanh"
        self.omega = settings.siren_omega if self.is_siren else 1.0
        self.build_activation = ACTIVATION_BUILDERS.get(settings.network)
        self.has_fourier_input = settings.fourier_features > 0 and self.build_activation is None
        frequencies = rng.normal(0, settings.fourier_sigma / self.unit_mm, (3, settings.fourier_features))
        self.fourier = FourierFeatures(frequencies)
        self.linear_slopes = make_constant(np.eye(3)[:, None, None] / self.unit_mm)

        self.has_time_input = timing.frame_count > 2
        phases = timing.phases - timing.phases[timing.start_frame]
        self.times = make_constant(TIME_SPAN * (np.where(timing.whole_cycle & (phases < 0), phases + 1, phases) - 0.5))
        self.output_mm = make_constant(OUTPUT_MM * (np.arange(timing.frame_count) != timing.start_frame))

        self.spatial_input_count = 2 * settings.fourier_features if self.has_fourier_input else 3
        sizes = [self.spatial_input_count + self.has_time_input] + [settings.width] * settings.depth + [3]
        self.weights = nn.ParameterList(
            make_parameter(rng.uniform(-1, 1, shape) * self._compute_initial_bound(layer_index, *shape))
            for layer_index, shape in enumerate(pairwise(sizes))
        )
        self.biases = nn.ParameterList(make_parameter(np.zeros(size)) for size in sizes[1:])

    def _compute_initial_bound(self, layer_index: int, fan_in: int, fan_out: int) -> float:
        """Return Xavier's bound for tanh, and Sitzmann's for a SIREN."""
        if not self.is_siren:
            return math.sqrt(6 / (fan_in + fan_out))
        return math.sqrt(6 / fan_in) / self.omega if layer_index else 1 / fan_in

    @override
    def forward(self, points: Tensor, frames: Tensor) -> Tensor:
        return self._evaluate_mlp(points, frames, return_jacobian=False).mT * self.output_mm[frames, None, None]

    @override
    def compute_gradient(self, points: Tensor, frames: Tensor) -> Tensor:
        jacobian = self._evaluate_mlp(points, frames, return_jacobian=True).movedim((-4, -2), (-2, -1)).contiguous()
        return jacobian * self.output_mm[frames, None, None, None]

    def _evaluate_mlp(self, points: Tensor, frames: Tensor, return_jacobian: bool) -> Tensor:
        """Return the output [f, n, 3], or its Jacobian [3, f, n, 3]. Without a time input, f is 1."""
        features = self.fourier(points)
        feature_jacobian = self.fourier.compute_jacobian(features).unsqueeze(-3) if return_jacobian else None
        activation: Activation = apply_sine if self.is_siren else apply_tanh
        if self.build_activation:
            activation = self.build_activation(features, feature_jacobian)
        inputs, input_jacobian = (
            (features, feature_jacobian) if self.has_fourier_input else (points / self.unit_mm, self.linear_slopes)
        )

        input_counts = [self.spatial_input_count, int(self.has_time_input)]
        spatial_weight, time_weight = (self.omega * self.weights[0]).split(input_counts, -2)
        x = torch.addmm(self.omega * self.biases[0], inputs, spatial_weight).unsqueeze(-3)
        jacobian = input_jacobian @ spatial_weight if return_jacobian and input_jacobian is not None else None
        if not self.has_time_input:
            return self._apply_remaining_layers(x, jacobian, activation)
        chunks = self.times[frames, None, None].split(max(MAX_CHUNK_ROWS // points.shape[-2], 4), -3)
        return torch.cat([self._apply_remaining_layers(x + t * time_weight, jacobian, activation) for t in chunks], -3)

    def _apply_remaining_layers(self, x: Tensor, jacobian: Tensor | None, activation: Activation) -> Tensor:
        """Propagate the first layer's pre-activation `x`. Return the output, or its Jacobian if `jacobian` is given."""
        for layer_index in range(1, len(self.weights)):
            weight, bias = self.weights[layer_index], self.biases[layer_index]
            if self.is_siren and layer_index < len(self.weights) - 1:
                weight, bias = self.omega * weight, self.omega * bias
            hidden, jacobian = activation(x, jacobian)
            x = nn.functional.linear(hidden, weight.mT, bias)
            jacobian = None if jacobian is None else jacobian @ weight
        return x if jacobian is None else jacobian
