"""Terms for the user's corrections: labels on other frames, and landmark pairs."""

from typing import override

import torch
from torch import Tensor

from ...core.tensors import BatchCycler, make_constant
from ..losses import compute_smooth_abs
from ..networks.network import Network
from ..problem import LabelGuideData, LandmarkGuideData
from ..samplers import SliceOffsets, build_sampler
from .term import Term

ANNOTATION_EPSILON_MM = 0.5
"""The best precision of a manual annotation."""


class LabelGuideTerm(Term):
    """Requires a point to have the same signed distance to a border of the guide as to that of the user's labels.

    A point contributes only while it lies in slices that are labelled on both frames.
    """

    name = "guide labels"

    def __init__(self, data: LabelGuideData, offsets: SliceOffsets) -> None:
        super().__init__()
        self.tolerance_mm, self.weight = data.tolerance_mm, data.weight
        self.sampler = build_sampler(data.sampler, offsets)
        self.distance_maps = make_constant(data.distance_maps)
        self.frames, self.image_indices = make_constant(data.frames), make_constant(torch.arange(2))
        self.points, self.border_masks = BatchCycler(data.points), BatchCycler(data.border_masks)

    @override
    def forward(self, network: Network, step: Tensor) -> Tensor:
        X = self.points(step)
        xy, z = (network(X, self.frames) + X.mT).split([2, 1], -2)
        # A contour locates the border within its slice only, so it gives no gradient across the slices.
        x = torch.cat([xy, z.detach()], -2)
        distances, slice_masks = self.sampler(self.distance_maps, self.image_indices, x, X.mT).tensor_split(2, -3)
        weights = self.border_masks(step) * (slice_masks[..., 0, :] * slice_masks[..., 1, :] ** 2).detach()
        errors = torch.relu((distances[..., 1, :] - distances[..., 0, :]).abs() - self.tolerance_mm)
        return self.weight * (weights * compute_smooth_abs(errors, ANNOTATION_EPSILON_MM)).sum()


class LandmarkGuideTerm(Term):
    """Penalises the distance between each tracked landmark and its target."""

    name = "guide landmarks"

    def __init__(self, data: LandmarkGuideData) -> None:
        super().__init__()
        self.weight = data.weight
        self.frames, self.target_masks = make_constant(data.frames), make_constant(data.target_masks)
        self.points, self.displacements = make_constant(data.points), make_constant(data.displacements)
        self.start_points = make_constant(data.points.clone())

    @override
    def forward(self, network: Network, step: Tensor) -> Tensor:
        u = network(self.start_points.clone(), self.frames)
        with torch.no_grad():
            # The landmarks need not lie on the start frame. A damped fixed-point iteration locates them there.
            self.start_points.lerp_(self.points - u[..., 0, :, :].mT, 0.5)
        errors = (u[..., 1:, :, :] * self.target_masks).sum(-3) - u[..., 0, :, :] - self.displacements
        return self.weight * (errors.square().sum(-2) + ANNOTATION_EPSILON_MM**2).sqrt().mean()
