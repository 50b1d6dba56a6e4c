"""The long-axis network's loss on partial labels."""

from torch import Tensor
from torch.nn import functional

from WarpPINNFibersLib.segmentation.long_axis.labels import Label
from WarpPINNFibersLib.segmentation.long_axis.network import pool_view_logits

from .batches import unpack_class_masks
from .datasets import to_class_mask

VIEW_LOSS_WEIGHT = 0.15
MIN_CAVITY_PIXEL_COUNT = 100
"""A crop with less of the LV cavity does not contribute to the view classification loss."""


def compute_loss(logits: Tensor, class_masks: Tensor, view_indices: Tensor) -> Tensor:
    """Sum the cross-entropy of the allowed classes, the Dice loss where a class is known, and the view's cross-entropy.

    Args:
        logits: The network's output [n, channels, rows, columns].
        class_masks: Bit masks of the allowed labels, uint8 [n, 1, rows, columns].
        view_indices: [n], into VIEW_NAMES.

    Returns:
        A scalar.
    """
    is_allowed = unpack_class_masks(class_masks)
    is_exact = class_masks & (class_masks - 1) == 0
    probabilities = logits[:, : len(Label)].softmax(1)
    cross_entropy = -((probabilities * is_allowed).sum(1) + 1e-7).log().mean()
    targets = (is_allowed & is_exact)[:, 1:]
    known_probabilities = probabilities[:, 1:] * (is_exact | ~is_allowed)[:, 1:]
    overlap = (known_probabilities * targets).sum((2, 3))
    size = known_probabilities.square().sum((2, 3)) + targets.sum((2, 3))
    batch_dice, crop_dice = (2 * overlap.sum(0) + 1) / (size.sum(0) + 1), (2 * overlap + 50) / (size + 50)
    cavity = (class_masks == to_class_mask(Label.CAVITY)).float()
    view_losses = functional.cross_entropy(
        pool_view_logits(logits, cavity), view_indices, reduction="none", label_smoothing=0.02
    )
    view_loss = (view_losses * (cavity.sum((1, 2, 3)) >= MIN_CAVITY_PIXEL_COUNT)).mean()
    return 3 * cross_entropy + (1 - batch_dice.mean()) + 0.5 * (1 - crop_dice.mean()) + VIEW_LOSS_WEIGHT * view_loss
