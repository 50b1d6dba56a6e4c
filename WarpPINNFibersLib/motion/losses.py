"""The pointwise mechanical laws, in the papers' notation. F is the deformation gradient [..., 3, 3, n]."""

import math

import torch
from torch import Tensor

MIN_LOG_J = 0.1
"""The J below which log J is extrapolated linearly."""


def compute_determinant(F: Tensor) -> Tensor:
    """Return J = det `F` as [..., n], by a triple product because a factorisation is far slower at this size."""
    a, b, c = F.unbind(-3)
    return (torch.linalg.cross(a, b, dim=-2) * c).sum(-2)


def compute_neo_hookean_energy(F: Tensor, J: Tensor, bulk_modulus: float | Tensor) -> Tensor:
    """Compute W = tr C − 3 − 2 log J + λ (J − 1)², with C = FᵀF.

    Below `MIN_LOG_J` the logarithm follows its tangent, so that a fold has a large but finite energy.

    Args:
        F: [..., 3, 3, n].
        J: det F, [..., n].
        bulk_modulus: λ, a number or [n].

    Returns:
        W as [..., n].
    """
    log_J = J.clamp(min=MIN_LOG_J).log() - torch.relu(MIN_LOG_J - J) / MIN_LOG_J
    return (F * F).sum((-3, -2)) - 3 - 2 * log_J + bulk_modulus * (J - 1) ** 2


def push_forward(F: Tensor, directions: Tensor) -> Tensor:
    """Map material directions d to the deformed configuration.

    Args:
        F: [..., 3, 3, n].
        directions: Unit vectors [d, 3, n].

    Returns:
        F d as [..., d, 3, n]. Its squared length is the squared stretch λ² = C : d ⊗ d.
    """
    return (F.unsqueeze(-4) * directions.unsqueeze(-3)).sum(-2)


def compute_fiber_penalty(squared_stretch: Tensor, saturation: float | Tensor = math.inf) -> Tensor:
    """Compute the penalty (max(1, λf²) − 1)² on fiber lengthening.

    Args:
        squared_stretch: λf², of any shape.
        saturation: The penalty is bounded by its square, so that a dyskinetic wall can still bulge.

    Returns:
        The penalty, in the shape of `squared_stretch`.
    """
    penalty = torch.relu(squared_stretch - 1) ** 2
    return penalty / (1 + penalty / saturation**2)


def compute_smooth_abs(values: Tensor, epsilon: float) -> Tensor:
    """Compute the Charbonnier penalty √(x² + ε²). Unlike x², it tolerates the few large values that disease causes.

    Args:
        values: x, of any shape.
        epsilon: The width of the quadratic region, in the unit of `values`.

    Returns:
        The penalty, in the shape of `values`.
    """
    return (values * values + epsilon**2).sqrt()
