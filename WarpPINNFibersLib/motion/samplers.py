"""Differentiable image sampling at moving points, in the short-axis stack and in long-axis planes."""

from typing import override

import numpy as np
import torch
from torch import Tensor, nn

from ..core.tensors import make_constant, make_parameter
from .problem import SamplerData, SliceOffsetData

SHIFT_GAIN_MM, SCALE_GAIN = 0.6, 1.4
"""The effect of a unit change of the trained parameters: on one slice's offset, and on the scale of all offsets."""


class SliceOffsets(nn.Module):
    """Each slice's breath-hold offset in heart space: the estimate from the labels plus a trained correction.

    Labels cannot distinguish a shifted slice from a curved heart. Motion can, because a shift stays with its slice
    while tissue passes through it.
    """

    def __init__(self, data: SliceOffsetData) -> None:
        super().__init__()
        make_tensor = make_parameter if data.is_trainable else make_constant
        self.estimate = make_constant(data.estimate)
        self.in_plane_axes = make_constant(SHIFT_GAIN_MM * np.eye(2, 3))
        self.shifts = make_tensor(np.zeros((*data.estimate.shape[:-1], 2)))
        self.scale_change = make_tensor(np.zeros(1))

    def forward(self) -> Tensor:
        """Return the corrected offsets [k, 3]."""
        return self.estimate + self.compute_correction()

    def compute_correction(self) -> Tensor:
        """Return the trained part [k, 3] of the offsets."""
        return self.shifts @ self.in_plane_axes + self.estimate * (SCALE_GAIN * self.scale_change)


class PlaneSampler(nn.Module):
    """Samples one slice, on any of its frames, at points that are projected onto it.

    All frames and slices are tiled vertically in one 2D image. torch samples that three times faster than a volume,
    and selecting frames copies nothing.
    """

    def __init__(self, data: SamplerData) -> None:
        super().__init__()
        frame_count, self.slice_count, row_count, _ = data.shape
        self.matrix, self.offset = make_constant(data.matrix), make_constant(data.offset)
        last_row = frame_count * self.slice_count * row_count - 1
        self.tile_pitch, self.tile_half_height = 2 * row_count / last_row, (row_count - 1) / last_row

    def forward(self, images: Tensor, frames: Tensor, points: Tensor, start_points: Tensor) -> Tensor:
        """Interpolate images at moved points.

        Args:
            images: [channel, t, k, j, i].
            frames: [f] indices into the axis t of `images`.
            points: [f, 3, n] in heart space, on those frames.
            start_points: [3, n], the same points on the start frame.

        Returns:
            [channel, f, n].
        """
        x, y, _ = self._to_image_coordinates(points).unbind(-2)
        return self._sample_tiles(images, x, y, frames[..., None])

    def _to_image_coordinates(self, points: Tensor) -> Tensor:
        """Convert points [f, 3, n] of heart space to (x, y, slice index)."""
        return torch.baddbmm(self.offset, self.matrix.expand(points.shape[-3], 3, 3), points)

    def _sample_tiles(self, images: Tensor, x: Tensor, y: Tensor, tile_index: Tensor) -> Tensor:
        """Return [channel, ...] at (x, y) of the tiles `tile_index`, which is frame × slice count + slice."""
        tile_centres = tile_index * self.tile_pitch + (self.tile_half_height - 1)
        coordinates = torch.stack([x, torch.add(tile_centres, nn.functional.hardtanh(y), alpha=self.tile_half_height)])
        tiled_image = images.flatten(-4, -2)[None]
        grid = coordinates.flatten(1).T[None, None]
        values = nn.functional.grid_sample(tiled_image, grid, padding_mode="border", align_corners=True)
        return values.view(-1, *x.shape)


class StackSampler(PlaneSampler):
    """Samples the three slices nearest to each point, each at its breath-hold offset, and blends them.

    A linear blend is sharp on a slice and blurred midway, which biases tissue towards the slices. At a `smoothing` of
    1/8 the blend is a quadratic B-spline, whose blur is uniform. Beyond the stack its last slice is repeated. Without
    `through_plane`, a point is always sampled in the slice in which it started.
    """

    def __init__(self, data: SamplerData, offsets: SliceOffsets) -> None:
        super().__init__(data)
        self.offsets, self.through_plane = offsets, data.through_plane and self.slice_count > 1
        self.smoothing = data.smoothing if data.through_plane else 0.0
        self.slice_indices = make_constant(np.arange(self.slice_count)[:, None])
        neighbours = np.clip(np.arange(self.slice_count) + np.array([[-1], [0], [1]]), 0, self.slice_count - 1)
        self.neighbour_masks = make_constant(np.eye(self.slice_count)[neighbours])

    @override
    def forward(self, images: Tensor, frames: Tensor, points: Tensor, start_points: Tensor) -> Tensor:
        last_slice = self.slice_count - 1
        xy, k = self._to_image_coordinates(points).split([2, 1], -2)
        start_k = self._to_image_coordinates(start_points[None])[0, 2].clamp(0, last_slice)
        k = nn.functional.hardtanh(k, 0, last_slice) if self.through_plane else start_k.round().expand_as(k)
        nearest_k = k.detach().round()
        xy_matrix = self.matrix[..., :2, :]
        # The points were sampled with the estimated offsets. A correction must not move them off their tissue.
        xy_corrections = xy_matrix @ self.offsets.compute_correction().mT
        xy = xy - xy_corrections @ torch.relu(1 - (start_k - self.slice_indices).abs())
        # A product with one-hot vectors, unlike indexing, has a deterministic gradient on a GPU.
        table = self.neighbour_masks @ torch.cat([self.offsets() @ xy_matrix.mT, self.slice_indices], -1)
        table = table.movedim(-1, -3).flatten(-3, -2)
        one_hot = (nearest_k - self.slice_indices).eq_(0)
        shift_x, shift_y, slice_index = torch.bmm(table.expand(k.shape[-3], -1, -1), one_hot).split(3, -2)
        x, y = xy.split(1, -2)
        tile_index = slice_index.detach() + frames[..., None, None] * self.slice_count
        below, nearest, above = self._sample_tiles(images, x + shift_x, y + shift_y, tile_index).unbind(-2)
        k_offset = (k - nearest_k)[..., 0, :]
        k_distance = k_offset.abs()
        curvature_weight = 0.5 * k_distance + 4 * self.smoothing * (0.5 - k_distance) ** 2
        return nearest + 0.5 * k_offset * (above - below) + curvature_weight * (above + below - 2 * nearest)


def build_sampler(data: SamplerData, offsets: SliceOffsets) -> PlaneSampler:
    """Build the sampler of an image series.

    Args:
        data: The geometry of the series.
        offsets: The fit's breath-hold offsets, which all samplers of the stack share.

    Returns:
        A `StackSampler` if `data.is_stack`, otherwise a `PlaneSampler`.
    """
    return StackSampler(data, offsets) if data.is_stack else PlaneSampler(data)
