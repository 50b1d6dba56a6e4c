"""The papers' activations ψ. Each maps a value and its Jacobian with respect to X to the same pair for ψ."""

from collections.abc import Callable

import torch
from torch import Tensor

type ValueAndJacobian = tuple[Tensor, Tensor | None]
"""A value [..., n, c], and its derivative with respect to X [3, ..., n, c], or None if that is not required."""
type Activation = Callable[[Tensor, Tensor | None], ValueAndJacobian]


def apply_tanh(x: Tensor, jacobian: Tensor | None) -> ValueAndJacobian:
    """Return tanh `x` and its Jacobian, given the `jacobian` of `x`."""
    value = x.tanh()
    return value, None if jacobian is None else jacobian * (1 - value * value)


def apply_sine(x: Tensor, jacobian: Tensor | None) -> ValueAndJacobian:
    """Return sin `x` and its Jacobian, given the `jacobian` of `x`."""
    return x.sin(), None if jacobian is None else jacobian * x.cos()


def build_am_activation(features: Tensor, feature_jacobian: Tensor | None) -> Activation:
    """Build the amplitude-modulated activation.

    Args:
        features: The Fourier features γ(X), [n, 2m].
        feature_jacobian: ∂γ/∂X as [3, 1, n, 2m], or None if no Jacobian is required.

    Returns:
        ψ(x) = α sin x, with α = sigmoid(E) and E = Σ (cos BX + sin BX)².
    """
    sums = torch.add(*features.tensor_split(2, -1))
    alpha = sums.square().sum(-1, keepdim=True).sigmoid()
    if feature_jacobian is not None:
        energy_jacobian = 2 * (sums * torch.add(*feature_jacobian.tensor_split(2, -1))).sum(-1, keepdim=True)
        alpha_jacobian = alpha * (1 - alpha) * energy_jacobian

    def apply_activation(x: Tensor, jacobian: Tensor | None) -> ValueAndJacobian:
        sin = x.sin()
        return alpha * sin, None if jacobian is None else torch.addcmul(
            jacobian * (alpha * x.cos()), alpha_jacobian, sin
        )

    return apply_activation


def build_psk_activation(features: Tensor, feature_jacobian: Tensor | None) -> Activation:
    """Build the phase-shifted activation.

    Args:
        features: The Fourier features γ(X), [n, 2m].
        feature_jacobian: ∂γ/∂X as [3, 1, n, 2m], or None if no Jacobian is required.

    Returns:
        ψ(x) = sin(x + φ), with φ = atan2(Σ sin BX, Σ cos BX).
    """
    cos, sin = (half.sum(-1, keepdim=True) for half in features.tensor_split(2, -1))
    phi = torch.atan2(sin, cos)
    if feature_jacobian is not None:
        cos_jacobian, sin_jacobian = (half.sum(-1, keepdim=True) for half in feature_jacobian.tensor_split(2, -1))
        phi_jacobian = (cos * sin_jacobian - sin * cos_jacobian) / (cos * cos + sin * sin).clamp(min=1e-12)
    return lambda x, jacobian: apply_sine(x + phi, None if jacobian is None else jacobian + phi_jacobian)


def build_qpsk_activation(features: Tensor, feature_jacobian: Tensor | None) -> Activation:
    """Build the quadrature phase-shifted activation.

    Args:
        features: The Fourier features γ(X), [n, 2m].
        feature_jacobian: ∂γ/∂X as [3, 1, n, 2m], or None if no Jacobian is required.

    Returns:
        ψ(x) = sin(x + φ) + cos(x + φ) = √2 sin(x + φ + π/4), with φ as in `build_psk_activation`.
    """
    apply_psk = build_psk_activation(features, feature_jacobian)

    def apply_activation(x: Tensor, jacobian: Tensor | None) -> ValueAndJacobian:
        value, jacobian = apply_psk(x + torch.pi / 4, jacobian)
        return 2**0.5 * value, None if jacobian is None else 2**0.5 * jacobian

    return apply_activation


ACTIVATION_BUILDERS = {
    "siren-am": build_am_activation,
    "siren-psk": build_psk_activation,
    "siren-qpsk": build_qpsk_activation,
}
"""The activations that the Fourier features modulate, by the setting `network`."""
