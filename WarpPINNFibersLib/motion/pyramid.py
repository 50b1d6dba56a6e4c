"""Coarse-to-fine images: downsampled, shading-corrected, and blurred less as the training proceeds."""

import torch
from torch import Tensor, nn

from ..core.tensors import make_constant
from ..core.threads import run_in_thread_pool
from .problem import PyramidData

SHADING_SIGMA_MM = 6.0
"""Coil sensitivity and inflowing blood vary the intensity over longer distances, and differently in each slice."""
LEVEL_START_FRACTIONS = (0.0, 0.25, 0.5)
"""The fractions of the training at which the blur decreases."""
MIN_BLUR_WEIGHT = 1e-5
"""Smaller weights are zeroed, because denormal numbers would slow the matrix product tenfold."""


class Pyramid(nn.Module):
    """Holds `images` [channel, t, k, j, i] at the current level of blur."""

    def __init__(self, data: PyramidData) -> None:
        super().__init__()
        self.data = data
        shape = (*data.frames.shape[:-3], *data.output_shape)
        self.frames = make_constant(data.frames)
        self.images = make_constant(data.frames.new_zeros(shape))
        self.shading = make_constant(data.frames.new_zeros(shape)) if data.shading_removal else None

    def update_level(self, fraction: float) -> None:
        """Recompute `images` in place, because a CUDA graph refers to their memory.

        Args:
            fraction: The completed fraction of the training. The first call must pass 0, which computes the shading.
        """
        level = sum(fraction >= start for start in LEVEL_START_FRACTIONS) - 1
        level_fraction = level / (len(LEVEL_START_FRACTIONS) - 1)
        first_mm, last_mm = self.data.blur_range_mm
        blur_j, blur_i = self._build_blur_matrices(first_mm ** (1 - level_fraction) * last_mm**level_fraction)
        shading_j, shading_i = self._build_blur_matrices(SHADING_SIGMA_MM)

        def blur_frame(t: int) -> None:
            frame, image = self.frames.select(-4, t), self.images.select(-4, t)
            image.copy_(blur_j @ frame @ blur_i.T)
            if self.shading is not None:
                shading = self.shading.select(-4, t)
                if level == 0:
                    shading.copy_(shading_j @ frame @ shading_i.T)
                image.sub_(shading, alpha=self.data.shading_removal)

        frame_indices = range(self.frames.shape[-4])
        if self.frames.device.type == "cpu":
            run_in_thread_pool(blur_frame, frame_indices)
        else:  # Another thread would not use this fit's CUDA stream.
            for t in frame_indices:
                blur_frame(t)

    def _build_blur_matrices(self, sigma_mm: float) -> list[Tensor]:
        """Build the matrices that blur and downsample a slice along j and along i."""
        return [
            _build_gaussian_matrix(output_size, stride, input_size, sigma_mm / pixel_mm).to(self.frames.device)
            for output_size, stride, input_size, pixel_mm in zip(
                self.images.shape[-2:], self.data.stride, self.frames.shape[-2:], self.data.pixel_mm, strict=True
            )
        ]


def _build_gaussian_matrix(output_size: int, stride: float, input_size: int, sigma_pixels: float) -> Tensor:
    """Build the matrix [output_size, input_size] that blurs a row of pixels and samples it every `stride`."""
    distance = torch.arange(output_size)[:, None] * stride - torch.arange(input_size)
    weights = torch.softmax(-0.5 * (distance / max(sigma_pixels, 0.5 * (stride > 1), 0.01)) ** 2, -1)
    return weights * (weights > MIN_BLUR_WEIGHT)
