"""The short-axis network's loss on partial labels."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from WarpPINNFibersLib.segmentation.unet import UNet

from .batches import CropSampler

BATCH_SIZE = 16


def build_objective(network: UNet, sampler: CropSampler, is_compiled: bool) -> Callable[[], Tensor]:
    """Return a function that computes the loss of `network` on the next batch of `sampler`.

    `is_compiled` compiles the network and computes in bfloat16, which needs a C++ compiler and a recent CPU.
    """

    def compute_batch_loss(images: Tensor, phase_codes: Tensor, targets: Tensor, is_annotated: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=is_compiled):
            logits = network(images, phase_codes)
        return compute_partial_label_loss(logits.float().contiguous(), targets, is_annotated)

    loss_function: Callable[..., Tensor] = torch.compile(compute_batch_loss) if is_compiled else compute_batch_loss
    return lambda: loss_function(*sampler.sample_batch(BATCH_SIZE))


def compute_partial_label_loss(logits: Tensor, targets: Tensor, is_annotated: Tensor) -> Tensor:
    """Sum cross-entropy and Dice losses, in which a structure that is not annotated counts as background.

    Args:
        logits: [n, 4, rows, columns].
        targets: The three structures' fractions of each pixel, [n, 3, rows, columns].
        is_annotated: [n, 3], 1 for an annotated structure and else 0.

    Returns:
        A scalar.
    """
    mask = is_annotated[..., None, None]
    probabilities = functional.softmax(logits, 1)
    foreground, targets = probabilities[:, 1:] * mask, targets * mask
    background = probabilities[:, 0] + (probabilities[:, 1:] * (1 - mask)).sum(1)
    log_likelihood = (targets * (foreground + 1e-7).log()).sum(1) + (1 - targets.sum(1)) * (background + 1e-7).log()
    overlap, size = (foreground * targets).sum((2, 3)), (foreground.square() + targets.square()).sum((2, 3))
    # Dice over the batch weights a structure by its area, and Dice per slice gives the small apex weight too.
    batch_dice = (2 * overlap.sum(0) + 1) / (size.sum(0) + 1)
    slice_dice = (2 * overlap + 50) / (size + 50)
    return -2 * log_likelihood.mean() + (1 - batch_dice.mean()) + 0.3 * (1 - slice_dice.mean())
