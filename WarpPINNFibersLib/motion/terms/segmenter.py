"""The segmenter term: a point stays in the same region of the heart on every segmented frame."""

from typing import override

import torch
from torch import Tensor

from ...core.tensors import BatchCycler, make_constant
from ..networks.network import Network
from ..problem import SegmenterTermData
from ..pyramid import LEVEL_START_FRACTIONS, Pyramid
from ..samplers import SliceOffsets, build_sampler
from .term import Term


class SegmenterTerm(Term):
    """Σ (P_t(φ(t, X)) − P_0(X))² for the probability P of each region.

    Unlike intensities, the probabilities are unaffected by inflowing blood and by adjacent tissue that slides past, and
    they show which slices still cut the ventricle after the base has descended. Being quadratic, the term moves the
    wall to the correct border and leaves the sub-pixel alignment to the image term.
    """

    name = "segmenter"
    milestones = LEVEL_START_FRACTIONS

    def __init__(self, data: SegmenterTermData, offsets: SliceOffsets) -> None:
        super().__init__()
        self.pyramid, self.sampler = Pyramid(data.pyramid), build_sampler(data.sampler, offsets)
        self.frames, self.image_indices = make_constant(data.frames), make_constant(torch.arange(data.frames.shape[-1]))
        self.points, self.gradient_scales = BatchCycler(data.points), BatchCycler(data.gradient_scales)
        self.weights = make_constant(data.weights)

    @override
    def apply_milestone(self, fraction: float) -> None:
        self.pyramid.update_level(fraction)

    @override
    def forward(self, network: Network, step: Tensor) -> Tensor:
        X = self.points(step)
        x = network(X, self.frames) + X.mT
        x = torch.lerp(x.detach(), x, self.gradient_scales(step))
        P = self.sampler(self.pyramid.images, self.image_indices, x, X.mT)
        return (P[..., 1:, :] - P[..., :1, :]).square().mean(-1).flatten(-2) @ self.weights
