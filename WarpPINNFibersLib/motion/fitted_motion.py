"""The `Motion` of a trained network."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..core.breath_holds import BreathHolds
from ..core.geometry import Array
from ..core.tensors import to_tensor
from ..core.threads import run_in_thread_pool
from .inversion import DisplacementInverter
from .networks.network import Network
from .space import HeartSpace

CHUNK_SIZE = 2048
"""Points per chunk. More would not fit in the CPU's cache."""


@dataclass(frozen=True, eq=False)
class FittedMotion:
    """Maps points of `reference_frame`, which need not be the frame that the network starts on."""

    network: Network
    """On the CPU."""
    space: HeartSpace
    breath_holds: BreathHolds
    slice_offsets: Array
    """[k, 3] in heart space, as refined by the fit."""
    reference_frame: int
    through_plane: bool
    """If False, the network's motion across the slices only preserves the wall's volume, and is not reported."""
    device: str = "cpu"
    """The name of the device that it was trained on."""
    losses: dict[str, Array] = field(default_factory=dict)
    """[step] by term name."""

    @property
    def start_frame(self) -> int:
        """The frame that the fit started on."""
        return self.network.timing.start_frame

    @property
    def terms(self) -> tuple[str, ...]:
        """The names of the loss's terms."""
        return tuple(self.losses)

    def displacement(self, corrected_lps: Array) -> Array:
        """Return u [t, n, 3] in mm at `corrected_lps` [n, 3], in the space corrected for breath-holds."""
        return self._evaluate_in_chunks(
            corrected_lps, (3,), lambda X: self._to_lps(self._compute_displacement(X, self._frames))
        )

    def deformation_gradient(self, corrected_lps: Array) -> Array:
        """Return F = I + ∂u/∂X as [t, n, 3, 3] at `corrected_lps` [n, 3], in the space corrected for breath-holds."""
        rotation = to_tensor(np.kron(self.space.axes, self.space.axes))

        def compute_chunk(X: Tensor) -> Tensor:
            gradient_lps = self.network.compute_gradient(X, self._frames).flatten(1, 2).mT @ rotation.T
            F = gradient_lps.unflatten(-1, (3, 3)) + torch.eye(3)
            return F if self.start_frame == self.reference_frame else F @ torch.linalg.inv(F[self.reference_frame])

        return self._evaluate_in_chunks(corrected_lps, (3, 3), compute_chunk)

    def displacement_as_acquired(self, acquired_lps: Array) -> Array:
        """Return the displacement [t, n, 3] in mm at `acquired_lps` [n, 3], including the breath-hold offsets."""
        matrix, origin = self.space.compute_index_transform(self.breath_holds.grid)
        offsets = to_tensor(self.slice_offsets).T[None, :, None]

        def interpolate_offsets(z: Tensor) -> Tensor:
            """Return [f, 3, n] at the heights `z` [f, n]: linear between slices, constant beyond them."""
            normalised_k = (z * float(matrix[2, 2]) + float(origin[2])) * (2 / max(offsets.shape[-1] - 1, 1)) - 1
            grid = torch.stack([normalised_k, torch.zeros_like(normalised_k)], -1)[None]
            values = torch.nn.functional.grid_sample(offsets, grid, padding_mode="border", align_corners=True)
            return values[0].transpose(0, 1)

        def compute_chunk(X: Tensor) -> Tensor:
            u = self._compute_displacement(X, self._frames)
            return self._to_lps(u + interpolate_offsets(X[:, 2] + u[:, 2]))

        return self._evaluate_in_chunks(self.breath_holds.to_corrected(acquired_lps), (3,), compute_chunk)

    @property
    def _frames(self) -> Tensor:
        return torch.arange(self.network.timing.frame_count)

    @cached_property
    def _inverter(self) -> DisplacementInverter:
        frame = torch.tensor([self.reference_frame])
        return DisplacementInverter(
            lambda X: self._compute_displacement(X, frame)[0].T,
            lambda X: (self.network.compute_gradient(X, frame)[0] * self._axis_mask[..., None]).permute(2, 0, 1),
        )

    @property
    def _axis_mask(self) -> Tensor:
        return torch.tensor([[1.0], [1.0], [float(self.through_plane)]])

    def _compute_displacement(self, X: Tensor, frames: Tensor) -> Tensor:
        u = self.network(X, frames)
        return u if self.through_plane else u * self._axis_mask

    def _to_lps(self, vectors: Tensor) -> Tensor:
        """Convert [f, 3, n] in heart space to [f, n, 3] in LPS, relative to the reference frame."""
        return (to_tensor(self.space.scale * self.space.axes) @ (vectors - vectors[self.reference_frame])).mT

    def _evaluate_in_chunks(
        self, points_lps: Array, value_shape: tuple[int, ...], compute_chunk: Callable[[Tensor], Tensor]
    ) -> Array:
        """Map points of the reference frame to the start frame, and evaluate `compute_chunk` there."""
        points = to_tensor(self.space.from_lps(points_lps))
        values = np.empty((len(self._frames), len(points), *value_shape), np.float32)
        inverter = None if self.start_frame == self.reference_frame else self._inverter

        def fill_chunk(start_index: int) -> None:
            chunk = slice(start_index, start_index + CHUNK_SIZE)
            to_tensor(values)[:, chunk] = compute_chunk(inverter(points[chunk]) if inverter else points[chunk])

        run_in_thread_pool(fill_chunk, range(0, len(points), CHUNK_SIZE))
        return values
