"""The apex term: the pericardium fixes the apex, so a ventricle shortens by the descent of its base."""

from typing import override

from torch import Tensor

from ...core.tensors import make_constant
from ..losses import compute_smooth_abs
from ..networks.network import Network
from ..problem import ApexTermData
from .term import Term

APEX_EPSILON_MM = 2.0
"""The typical excursion of an apex."""


class ApexTerm(Term):
    """Penalises each apex's mean displacement along the long axis, which short-axis slices hardly constrain."""

    name = "apex"

    def __init__(self, data: ApexTermData) -> None:
        super().__init__()
        self.points_per_apex, self.weight = data.points.shape[-2], data.weight
        self.points, self.frames = make_constant(data.points.flatten(-3, -2)), make_constant(data.frames)

    @override
    def forward(self, network: Network, step: Tensor) -> Tensor:
        u_z = network(self.points, self.frames)[..., 2, :].unflatten(-1, (-1, self.points_per_apex)).mean(-1)
        return self.weight * compute_smooth_abs(u_z, APEX_EPSILON_MM).sum()
