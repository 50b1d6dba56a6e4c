"""Construction of the network that the settings select."""

import numpy as np

from ...settings import Settings
from .network import Network, Timing
from .separable import SeparableNetwork
from .space_time import SpaceTimeNetwork


def build_network(timing: Timing, settings: Settings, rng: np.random.Generator) -> Network:
    """Build an untrained network.

    Args:
        timing: The frames that it covers.
        settings: The architecture.
        rng: Draws the weights and any random frequencies.

    Returns:
        The network, on the CPU.
    """
    network_class = SeparableNetwork if settings.network == "separable" else SpaceTimeNetwork
    return network_class(timing, settings, rng)
