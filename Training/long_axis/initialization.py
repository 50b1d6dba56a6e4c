"""Initial weights of the long-axis network."""

import torch

from WarpPINNFibersLib.segmentation import network as short_axis_network
from WarpPINNFibersLib.segmentation import weights as short_axis_weights
from WarpPINNFibersLib.segmentation.long_axis.labels import Label
from WarpPINNFibersLib.segmentation.long_axis.network import ARCHITECTURE, BUILT_IN_WEIGHTS
from WarpPINNFibersLib.segmentation.unet import UNet

_SIMILAR_LABELS = {
    Label.LEFT_ATRIUM: Label.CAVITY,
    Label.RIGHT_ATRIUM: Label.RIGHT_VENTRICLE,
    Label.AORTA: Label.CAVITY,
}
"""For each class that the short-axis network lacks, the class whose output weights it starts from."""


def build_initial_network(start: str) -> UNet:
    """Build the network that a training starts from.

    Args:
        start: "short-axis" to transfer the short-axis segmenter's weights, "none" for random weights, and "built-in"
            or a path for long-axis weights.

    Raises:
        InputError: If the file does not exist or holds no long-axis weights.
    """
    if start == "short-axis":
        return _transfer_short_axis_weights()
    path = BUILT_IN_WEIGHTS if start == "built-in" else short_axis_weights.resolve_weights_path(start)
    return UNet.from_file(path, ARCHITECTURE) if path else UNet(ARCHITECTURE)


def _transfer_short_axis_weights() -> UNet:
    """Copy all hidden layers, which have learned real images with expert labels of the wall and the RV."""
    state = UNet.from_file(short_axis_weights.BUILT_IN_WEIGHTS, short_axis_network.ARCHITECTURE).state_dict()
    del state["full"]
    # The one input image serves as the slice and as its opposite phase. The neighboring slices are absent.
    stem_key = "down.0.0.convolution.weight"
    state[stem_key] = state[stem_key][:, [0, 3]].sum(1, keepdim=True)
    for key, offset in (("last.1.weight", 0), ("last.1.bias", -1)):
        source = state[key].unflatten(0, (-1, 4))  # [class, subpixel, ...]
        target = torch.zeros(ARCHITECTURE.output_channel_count, *source.shape[1:])
        target[: len(source)] = source
        for label, similar_label in _SIMILAR_LABELS.items():
            target[label] = source[similar_label] + offset
        state[key] = target.flatten(0, 1)
    network = UNet(ARCHITECTURE)
    network.load_state_dict(state)
    return network
