"""The pre-training term, which trains a randomly initialised network towards the identity map."""

from typing import override

from torch import Tensor

from ...core.tensors import BatchCycler
from ..networks.network import Network
from ..problem import IdentityTermData
from .term import Term


class IdentityTerm(Term):
    """The mean of ‖u(t, X)‖², in mm²."""

    name = "identity"

    def __init__(self, data: IdentityTermData) -> None:
        super().__init__()
        self.points, self.frames = BatchCycler(data.points), BatchCycler(data.frames)

    @override
    def forward(self, network: Network, step: Tensor) -> Tensor:
        return network(self.points(step), self.frames(step)).square().sum(-2).mean()
