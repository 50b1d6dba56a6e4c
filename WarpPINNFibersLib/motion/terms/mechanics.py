"""The mechanics term: a nearly incompressible wall with contracting fibers, in a soft background."""

import math
from typing import override

import numpy as np
import torch
from torch import Tensor

from ...core.tensors import BatchCycler, make_constant
from ..losses import (
    compute_determinant,
    compute_fiber_penalty,
    compute_neo_hookean_energy,
    compute_smooth_abs,
    push_forward,
)
from ..networks.network import Network
from ..problem import COLUMN_DEPTH_COUNT, MechanicsTermData
from .term import Term

FOLD_J, FOLD_SLOPE = 0.1, 3.0
"""Below this J a linear penalty is added, because a quadratic one is too weak at the onset of a fold."""
SATURATION_START_FRACTION = 0.25
"""By this fraction of the training the fit has located the wall. Before it the fiber penalty does not saturate: a thick
wall whose cavity empties could otherwise expand to the nearest other blood pool, which is a local minimum."""
VOLUME_EPSILON, STRAIN_EPSILON = 0.01, 0.03
"""The widths of the quadratic regions for changes of J, and for differences of λ² between adjacent columns."""
INITIAL_BULK_FRACTION, STIFFENING_STAGE_COUNT = 1e-3, 40
"""A very stiff material would not start to move, so `stiffening` begins at this fraction of λ."""


class MechanicsTerm(Term):
    """The mechanical priors. Stretches are relative to end-diastole.

    All priors are local: comparing distant parts of the wall would make a diseased region resemble the rest.
    """

    name = "mechanics"

    def __init__(self, data: MechanicsTermData) -> None:
        super().__init__()
        self.data = data
        self.milestones = (data.fiber_start, SATURATION_START_FRACTION)
        if data.stiffening:
            self.milestones += tuple(np.linspace(0, data.stiffening, STIFFENING_STAGE_COUNT).tolist())
        self.wall_point_count, self.background_point_count = data.directions.shape[-1], data.min_J.shape[-1]
        self.points, self.directions = BatchCycler(data.points), BatchCycler(data.directions)
        self.frames, self.min_J = BatchCycler(data.frames), BatchCycler(data.min_J)
        self.elastic_point_weights = BatchCycler(data.elastic_point_weights)
        self.fiber_point_weights = BatchCycler(data.fiber_point_weights)
        self.final_bulk_moduli = make_constant(data.bulk_moduli)
        self.volume_weights = make_constant(data.volume_weights)
        self.swelling_discounts = make_constant(data.swelling_discounts)
        self.shear_weights = make_constant(data.shear_weights)
        self.smoothness_weights = make_constant(data.smoothness_weights)
        self.identity = make_constant(np.eye(3)[..., None])
        # Milestones update these in place.
        self.bulk_moduli = make_constant(data.bulk_moduli.clone())
        self.fiber_weight, self.fiber_saturation = make_constant(np.zeros(1)), make_constant([math.inf])

    @override
    def apply_milestone(self, fraction: float) -> None:
        data = self.data
        if data.stiffening:
            bulk_fraction = INITIAL_BULK_FRACTION ** max(1 - fraction / data.stiffening, 0)
            self.bulk_moduli.copy_(self.final_bulk_moduli * bulk_fraction)
        self.fiber_weight.fill_(data.fiber_weight if fraction >= data.fiber_start else 0)
        if fraction >= SATURATION_START_FRACTION:
            self.fiber_saturation.fill_(data.fiber_saturation or math.inf)

    @override
    def forward(self, network: Network, step: Tensor) -> Tensor:
        frames = self.frames(step)
        other_frame_count = frames.shape[-1] - 1
        F = network.compute_gradient(self.points(step), frames) + self.identity
        directions = push_forward(F[..., : self.wall_point_count], self.directions(step))
        diastolic_squares, squares = (directions * directions).sum(-2).split([1, other_frame_count], -3)
        _, tangential_squares, fiber_squares = (squares / diastolic_squares).split([1, 2, 1], -2)

        # One frame is not counted: it represents the start frame, on which volumes cannot change.
        loss = self._compute_volume_penalties(F, step).sum(-1) / other_frame_count
        if self.data.has_strain_priors:
            loss = loss + self._compute_strain_penalty(directions, tangential_squares)
        if self.data.fiber_weight:
            fiber_loss = self._compute_fiber_penalties(fiber_squares) @ self.fiber_point_weights(step)
            loss = loss + self.fiber_weight[0] * fiber_loss.mean()
        return loss

    def _compute_volume_penalties(self, F: Tensor, step: Tensor) -> Tensor:
        """Return the sum [f] of the elastic energy, the wall's volume change and the background's folding."""
        J = compute_determinant(F)
        wall_J, background_J = J.split([self.wall_point_count, self.background_point_count], -1)
        volume_change = compute_smooth_abs(wall_J - 1, VOLUME_EPSILON) - self.swelling_discounts * (wall_J - 1)
        folding = torch.relu(self.min_J(step) - background_J).square() + FOLD_SLOPE * torch.relu(FOLD_J - background_J)
        energy = compute_neo_hookean_energy(F, J, self.bulk_moduli) @ self.elastic_point_weights(step)
        return (
            self.data.elastic_weight * energy
            + volume_change @ self.volume_weights
            + self.data.fold_weight * folding.sum(-1)
        )

    def _compute_strain_penalty(self, directions: Tensor, tangential_squares: Tensor) -> Tensor:
        """Penalise transmural shear and the variation of strain along the wall, which images hardly constrain."""
        radial, tangential, _ = directions.split([1, 2, 1], -3)
        diastolic_shear, shear = (radial * tangential).sum(-2).split([1, tangential_squares.shape[-3]], -3)
        first_column, second_column = tangential_squares.tensor_split(2, -1)
        shear_loss = ((shear - diastolic_shear) ** 2).sum(-2) @ self.shear_weights
        variation = compute_smooth_abs(first_column - second_column, STRAIN_EPSILON).sum(-1)
        return (shear_loss + variation @ self.smoothness_weights).mean()

    def _compute_fiber_penalties(self, squared_stretch: Tensor) -> Tensor:
        """Penalise fiber lengthening, and the transmural variance of fiber stretch, which torsion minimises."""
        by_depth = squared_stretch.unflatten(-1, (2, COLUMN_DEPTH_COUNT, -1))
        variance = ((by_depth - by_depth.mean(-2, keepdim=True)) ** 2).view_as(squared_stretch)
        return compute_fiber_penalty(squared_stretch, self.fiber_saturation) + self.data.fiber_evenness * variance
