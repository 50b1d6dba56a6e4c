"""Initialisers, which give a network its starting parameters."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch

from ..settings import Settings
from .devices import Training
from .networks.network import Network
from .problem import Problem
from .terms.identity import IdentityTerm
from .trainer import Trainer

PRETRAINING_LEARNING_RATE = 3e-3
"""Divided by a SIREN's ω₀, which multiplies every change of its weights."""


class Initializer(Protocol):
    """Stateless, so that one instance serves every repeat and a restart on another device."""

    def initialize_network(self, network: Network, problem: Problem, device: torch.device) -> Training:
        """Set the parameters of a network in place. They are set when the returned generator is exhausted.

        Args:
            network: On the host. It may be left on `device`.
            problem: The problem that the network will be trained on.
            device: The device for any training that the initialisation needs.

        Yields:
            The completed fraction of the initialisation, at least once, and equally often for every repeat.
        """


@dataclass(frozen=True)
class RandomInitializer:
    """Starts from the random parameters of the problem's seed."""

    def initialize_network(self, network: Network, problem: Problem, device: torch.device) -> Training:
        """See `Initializer`."""
        network.load_state_dict(problem.random_network_state)
        yield 1.0


@dataclass(frozen=True)
class IdentityInitializer:
    """Pre-trains the random parameters towards zero displacement, as the papers do."""

    step_count: int

    def initialize_network(self, network: Network, problem: Problem, device: torch.device) -> Training:
        """See `Initializer`."""
        network.load_state_dict(problem.random_network_state)
        settings = network.settings
        learning_rate = PRETRAINING_LEARNING_RATE / (
            settings.siren_omega if settings.network.startswith("siren") else 1
        )
        yield from Trainer(network, [IdentityTerm(problem.identity)], self.step_count, device).run_steps(learning_rate)


@dataclass(frozen=True, eq=False)
class WarmStartInitializer:
    """Starts from a copy of the parameters of an earlier fit. Slice offsets and Adam's moments start afresh."""

    source: Network
    """It must have the new fit's architecture and timing, and should have been trained in the same heart space."""

    def initialize_network(self, network: Network, problem: Problem, device: torch.device) -> Training:
        """See `Initializer`.

        Raises:
            ValueError: If `source` differs from `network` in architecture or timing.
        """
        actual, expected = (other.architecture | vars(other.timing) for other in (self.source, network))
        for name, value in expected.items():
            if not np.array_equal(actual[name], value):
                raise ValueError(f"The source network has {name}={actual[name]}, but this fit has {name}={value}.")
        network.load_state_dict(self.source.state_dict())
        yield 1.0


def select_initializer(settings: Settings) -> Initializer:
    """Return identity pre-training if `settings.pretraining_steps` is positive, otherwise random initialisation."""
    return IdentityInitializer(settings.pretraining_steps) if settings.pretraining_steps else RandomInitializer()
