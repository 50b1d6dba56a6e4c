"""The 2D U-Net that both segmenters use, and the file format of its weights."""

import zipfile
import zlib
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ..core.tensors import to_array, to_tensor
from .weights import build_invalid_weights_error


@dataclass(frozen=True)
class Architecture:
    """The hyperparameters that determine the shapes of a U-Net's weights."""

    input_channel_count: int
    output_channel_count: int
    widths: tuple[int, ...]
    """Feature channels at each level, from half resolution downwards."""
    is_phase_conditioned: bool = False

    @property
    def stride(self) -> int:
        """The total downsampling factor. An input's height and width must be multiples of it."""
        return 2 ** len(self.widths)


class UNet(nn.Module):
    """A U-Net with additive skip connections.

    No layer operates at full resolution, where a CPU spends most time and smooth contours gain least. Each pixel of
    the last layer predicts the logits of four output pixels.

    The attribute names are the keys of the weights files.
    """

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        widths = architecture.widths
        stem = _ConvolutionBlock(architecture.input_channel_count, widths[0], kernel_size=4, stride=2)
        self.down = nn.ModuleList([nn.Sequential(stem, _ConvolutionBlock(widths[0], widths[0]))])
        for fine_width, coarse_width in pairwise(widths):
            downsampling = _ConvolutionBlock(fine_width, coarse_width, stride=2)
            self.down.append(nn.Sequential(downsampling, _ConvolutionBlock(coarse_width, coarse_width)))
        if architecture.is_phase_conditioned:
            self.full = nn.Parameter(torch.zeros(widths[-1]))  # The embedding of `phase_code`.
        self.middle = nn.Sequential(*(_ConvolutionBlock(widths[-1], widths[-1]) for _ in range(2)))
        self.narrow = nn.ModuleList(_ConvolutionBlock(coarse, fine, kernel_size=1) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(_ConvolutionBlock(width, width) for width in widths[:-1])
        self.last = nn.Sequential(
            _ConvolutionBlock(widths[0], widths[0]), nn.Conv2d(widths[0], 4 * architecture.output_channel_count, 1)
        )

    def forward(self, images: Tensor, phase_code: Tensor | None = None) -> Tensor:
        """Compute the logits.

        Args:
            images: Standardized images [n, input channels, rows, columns].
            phase_code: For a phase-conditioned network, [n]: 1 at end-diastole, -1 at end-systole and 0 if unknown.
                It helps to distinguish ventricle from atrium.

        Returns:
            Logits [n, output channels, rows, columns].
        """
        features, skips = images.contiguous(memory_format=torch.channels_last), []
        for encoder in self.down:
            features = encoder(features)
            skips.append(features)
        if phase_code is not None:
            features = features + torch.outer(phase_code, self.full).to(features.dtype)[..., None, None]
        features = skips.pop() + self.middle(features)
        for level in reversed(range(len(skips))):
            upsampled = functional.interpolate(self.narrow[level](features), scale_factor=2.0)
            features = self.up[level](skips[level] + upsampled.to(features.dtype))
        return functional.pixel_shuffle(self.last(features), 2)

    @classmethod
    def from_file(cls, path: Path, architecture: Architecture) -> Self:
        """Load a network in evaluation mode. The file holds plain arrays, so no code in it is executed.

        Args:
            path: An .npz file that `save_weights` wrote.
            architecture: The expected architecture.

        Raises:
            InputError: If the file is unreadable, or an array is missing, not finite or of another shape.
        """
        with torch.random.fork_rng([]):  # Random initialization must not advance the generator of a seeded fit.
            network = cls(architecture)
        try:
            with zipfile.ZipFile(path) as archive:
                for name, tensor in network._get_stored_tensors().items():
                    array = np.lib.format.read_array(archive.open(f"{name}.npy"))
                    if array.shape != tensor.shape or not np.isfinite(array).all():
                        raise ValueError(name)
                    tensor.copy_(to_tensor(array))
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error):
            raise build_invalid_weights_error(path) from None
        return network.eval()

    def save_weights(self, file: BinaryIO) -> None:
        """Write the weights to `file` as .npz. The convolution kernels, nearly all of the size, are float16."""
        tensors = self._get_stored_tensors()
        arrays = {name: to_array(tensor).astype("f2" if tensor.ndim == 4 else "f4") for name, tensor in tensors.items()}
        np.savez(file, **arrays)  # type: ignore[arg-type]

    def fuse_batch_norms(self) -> Self:
        """Fuse each batch norm into its convolution, in place, and return the faster, no longer trainable network."""
        for block in [module for module in self.modules() if isinstance(module, _ConvolutionBlock)]:
            block.convolution = fuse_conv_bn_eval(block.convolution, block.norm)
            block.norm = nn.Identity()  # type: ignore[assignment]
        return self.to(memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]

    def _get_stored_tensors(self) -> dict[str, Tensor]:
        return {name: tensor for name, tensor in self.state_dict().items() if tensor.is_floating_point()}


class _ConvolutionBlock(nn.Module):
    def __init__(self, input_width: int, output_width: int, kernel_size: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(input_width, output_width, kernel_size, stride, (kernel_size - 1) // 2, bias=False)
        self.norm = nn.BatchNorm2d(output_width)

    def forward(self, features: Tensor) -> Tensor:
        return self.norm(self.convolution(features)).relu_()


def standardize_images(images: Tensor) -> Tensor:
    """Return `images` [..., rows, columns], each with mean 0 and standard deviation 1. A constant image becomes 0."""
    centered = images - images.mean((-2, -1), keepdim=True)
    return centered / (centered.square().mean((-2, -1), keepdim=True).sqrt() + 1e-3)
