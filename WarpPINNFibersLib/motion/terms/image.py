"""The image term: the intensity of tissue is constant along its trajectory."""

from typing import override

import numpy as np
import torch
from torch import Tensor, nn

from ...core.tensors import BatchCycler, make_constant
from ..losses import compute_smooth_abs
from ..networks.network import Network
from ..problem import ImageTermData, ViewData
from ..pyramid import LEVEL_START_FRACTIONS, Pyramid
from ..samplers import SliceOffsets, build_sampler
from .term import Term

MIN_MISMATCH_FRACTION = 0.1
"""Of the typical mismatch. It bounds the weight of images that match perfectly."""
OFFSET_WEIGHT, OFFSET_EPSILON_MM = 3e-4, 0.3
"""The L1 weight per mm of slice offset, and the width of its quadratic region."""


class ViewSampler(nn.Module):
    """One view's pyramid and its sampler."""

    def __init__(self, data: ViewData, offsets: SliceOffsets) -> None:
        super().__init__()
        self.pyramid, self.sampler = Pyramid(data.pyramid), build_sampler(data.sampler, offsets)

    def forward(self, frames: Tensor, points: Tensor, start_points: Tensor) -> Tensor:
        """Return the intensities [f, n] on `frames` [f], at `points` [f, 3, n] that began at `start_points` [3, n]."""
        return self.sampler(self.pyramid.images, frames, points, start_points)[..., 0, :, :]


class ImageTerm(Term):
    """Σ weight × |T_s(φ(s, X)) − T_t(φ(t, X))| over the compared frames and the views, in one pass of the network."""

    name = "image"
    milestones = LEVEL_START_FRACTIONS

    def __init__(self, data: ImageTermData, offsets: SliceOffsets) -> None:
        super().__init__()
        self.views, self.offsets = nn.ModuleList(ViewSampler(view, offsets) for view in data.views), offsets
        self.point_counts = [view.points.shape[-2] for view in data.views]
        self.points = BatchCycler(torch.cat([view.points for view in data.views], -2))
        self.averaging_matrix = make_constant(np.repeat(np.diag(np.divide(1, self.point_counts)), self.point_counts, 0))
        self.view_weights = make_constant([view.weight for view in data.views])
        self.frames, self.comparisons = BatchCycler(data.frames), BatchCycler(data.comparisons)
        self.typical_mismatch = data.typical_mismatch

    @override
    def apply_milestone(self, fraction: float) -> None:
        for module in self.modules():
            if isinstance(module, Pyramid):
                module.update_level(fraction)

    @override
    def forward(self, network: Network, step: Tensor) -> Tensor:
        X, frames = self.points(step), self.frames(step)
        u = network(X, frames)
        X = X.mT.contiguous()
        views = zip(self.views, (u + X).split(self.point_counts, -1), X.split(self.point_counts, -1), strict=True)
        intensities = torch.cat([view(frames, points, start_points) for view, points, start_points in views], -1)
        mismatch = (self.comparisons(step) @ intensities).abs().sum(-2) @ self.averaging_matrix
        if self.typical_mismatch:
            # The log-likelihood of noise of unknown scale: clean images outweigh the priors, and noisy ones do not.
            min_mismatch = MIN_MISMATCH_FRACTION * self.typical_mismatch
            mismatch = self.typical_mismatch * (1 + MIN_MISMATCH_FRACTION) * torch.log1p(mismatch / min_mismatch)
        image_loss = mismatch @ self.view_weights
        return image_loss + OFFSET_WEIGHT * compute_smooth_abs(self.offsets(), OFFSET_EPSILON_MM).sum(-1).mean()
