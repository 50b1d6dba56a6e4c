"""Random image operations that both trainings use. Images are batches [n, channels, size, size] on any device."""

import torch
from torch import Tensor
from torch.nn import functional


def sample_uniform(batch: Tensor, low: float, high: float) -> Tensor:
    """Return one uniform value between `low` and `high` for each item of `batch`, as [n, 1, 1, 1]."""
    return torch.empty(len(batch), 1, 1, 1, device=batch.device).uniform_(low, high)


def sample_bernoulli(batch: Tensor, probability: float) -> Tensor:
    """Return 1 with `probability`, and else 0, for each item of `batch`, as [n, 1, 1, 1]."""
    return (torch.rand(len(batch), 1, 1, 1, device=batch.device) < probability).float()


def sample_smooth_field(batch: Tensor, knot_count: int, channel_count: int = 1) -> Tensor:
    """Sample smooth random fields with a standard deviation near 1.

    Args:
        batch: Gives the batch size n, the image size and the device.
        knot_count: Independent values along each image axis.
        channel_count: Independent fields for each item.

    Returns:
        Fields [n, channel_count, size, size].
    """
    identity = torch.eye(knot_count, device=batch.device)[None, None]
    basis = functional.interpolate(identity, (batch.shape[-1], knot_count), mode="bicubic", align_corners=True)[0, 0]
    return basis @ torch.randn(len(batch), channel_count, knot_count, knot_count, device=batch.device) @ basis.T


def sample_banding_artifacts(batch: Tensor) -> Tensor:
    """Return the profiles [n, 1, size, size], from 0 to 1, of random curved off-resonance bands for `batch`."""
    return (-(sample_smooth_field(batch, 3) + 0.7).square() * 150).exp()


def blur_images(images: Tensor) -> Tensor:
    """Return `images` filtered with the 3 × 3 binomial kernel."""
    padded = functional.pad(images, (1, 1, 1, 1), mode="replicate")
    rows = padded[..., :-2, :] + padded[..., 2:, :] + 2 * padded[..., 1:-1, :]
    return (rows[..., :-2] + rows[..., 2:] + 2 * rows[..., 1:-1]) / 16


def randomize_transfer_curve(images: Tensor) -> Tensor:
    """Return `images`, from 0 to about 1, mapped through a random monotonic curve: gamma, ripple and saturation."""
    images = (images.clamp(min=1e-3).log() * sample_uniform(images, -0.5, 0.45).exp()).exp()
    amplitude = sample_uniform(images, -0.09, 0.09) * sample_bernoulli(images, 0.5)
    images = images + amplitude * (images * sample_uniform(images, 4, 9)).sin()
    return images.minimum(sample_uniform(images, 0.65, 2))


def randomize_sharpness(images: Tensor) -> Tensor:
    """Return `images`, of which 60 % are blurred or sharpened by a random amount."""
    return torch.lerp(images, blur_images(images), sample_uniform(images, -1.5, 1) * sample_bernoulli(images, 0.6))
