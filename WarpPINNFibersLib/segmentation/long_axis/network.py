"""The long-axis network's architecture and weights, and the resampling between a view and the network's crops."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from ..unet import Architecture
from .labels import VIEW_NAMES, Label
from .pose import CROP_SIZE

BUILT_IN_WEIGHTS = Path(__file__).with_name("weights.npz")
ARCHITECTURE = Architecture(1, len(Label) + len(VIEW_NAMES), widths=(32, 64, 96, 128))
"""Each pixel has a logit for every label, followed by one for every view class."""


def build_lattice(size: int = CROP_SIZE, device: torch.device | None = None) -> Tensor:
    """Return the offsets (x, y) of a square image's pixels from its center, as [size, size, 2]."""
    offsets = torch.arange(size, device=device) - (size - 1) / 2
    return torch.stack(torch.meshgrid(offsets, offsets, indexing="xy"), -1)


def sample_images(images: Tensor, points: Tensor, mode: str = "bilinear") -> Tensor:
    """Interpolate images, which are 0 outside their bounds.

    Args:
        images: [n, channels, rows, columns].
        points: [n, height, width, 2], as (column, row) in pixels.
        mode: As in `torch.nn.functional.grid_sample`.

    Returns:
        Values [n, channels, height, width].
    """
    x, y = (2 * points + 1).unbind(-1)
    grid = torch.stack([x / images.shape[-1], y / images.shape[-2]], -1) - 1
    return functional.grid_sample(images, grid, mode, align_corners=False)


def pool_view_logits(logits: Tensor, weights: Tensor) -> Tensor:
    """Average the view logits over the left ventricle.

    Args:
        logits: The network's output [n, channels, rows, columns].
        weights: The LV's mask or probabilities [n, 1, rows, columns].

    Returns:
        Logits [n, len(VIEW_NAMES)].
    """
    return (logits[:, len(Label) :] * weights).sum((2, 3)) / (weights.sum((2, 3)) + 1)
