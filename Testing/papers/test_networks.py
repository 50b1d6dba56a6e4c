"""Each network is compared with a NumPy implementation of the papers' equations."""

import numpy as np
import pytest
import torch
from support.studies import modify_study

from WarpPINNFibersLib import Settings
from WarpPINNFibersLib.motion.assembly.assemble import get_timing
from WarpPINNFibersLib.motion.networks.space_time import OUTPUT_MM, TIME_SPAN, SpaceTimeNetwork
from WarpPINNFibersLib.settings import METHODS

PAPER_METHODS = [method for method in METHODS if method != "fast"]
X = np.random.default_rng(1).uniform(-40, 40, (50, 3))


def build_test_network(study, method, **changes):
    settings, rng = Settings.named(method, **changes), np.random.default_rng(0)
    network = SpaceTimeNetwork(get_timing(study), settings, rng).double()
    for bias in network.biases:
        bias.data += torch.tensor(rng.normal(0, 0.05, len(bias)))
    return settings, network


def compute_reference_displacement(settings, network, t):
    BX = X @ network.fourier.frequencies.numpy()
    alpha = 1 / (1 + np.exp(-((np.cos(BX) + np.sin(BX)) ** 2).sum(1, keepdims=True)))
    phi = np.arctan2(np.sin(BX).sum(1, keepdims=True), np.cos(BX).sum(1, keepdims=True))
    omega, gamma, scaled_X = settings.siren_omega, np.hstack([np.cos(BX), np.sin(BX)]), X / settings.unit_mm
    inputs, psi = {
        "warppinn": (scaled_X, np.tanh),
        "warppinn-ff": (gamma, np.tanh),
        "warppinn-fibers": (gamma, np.tanh),
        "siren-ffs": (gamma, lambda x: np.sin(omega * x)),
        "siren-am": (scaled_X, lambda x: alpha * np.sin(omega * x)),
        "siren-psk": (scaled_X, lambda x: np.sin(omega * x + phi)),
        "siren-qpsk": (scaled_X, lambda x: np.sin(omega * x + phi) + np.cos(omega * x + phi)),
    }[settings.method]
    hidden = inputs if t is None else np.insert(inputs, inputs.shape[1], TIME_SPAN * (t - 0.5), 1)
    layers = [(W.detach().numpy(), b.detach().numpy()) for W, b in zip(network.weights, network.biases, strict=True)]
    for W, b in layers[:-1]:
        hidden = psi(hidden @ W + b)
    return OUTPUT_MM * (hidden @ layers[-1][0] + layers[-1][1])


@pytest.mark.parametrize("method", PAPER_METHODS)
def test_displacement_matches_numpy_reference(case, pair, method):
    changes = {"fourier_features": 2} if method == "siren-am" else {}  # With more, α is nearly 1.
    settings, network = build_test_network(modify_study(case.study, reference_frame=3), method, **changes)
    u = network(torch.tensor(X), torch.tensor([7, 3, 1])).detach().mT.numpy()
    np.testing.assert_allclose(u[0], compute_reference_displacement(settings, network, 0.4), atol=1e-4)
    np.testing.assert_allclose(u[2], compute_reference_displacement(settings, network, 0.8), atol=1e-4)
    assert not u[1].any()

    settings, network = build_test_network(pair.study, method, **changes)
    u = network(torch.tensor(X), torch.tensor([0, 1])).detach().mT.numpy()
    np.testing.assert_allclose(u[1], compute_reference_displacement(settings, network, None), atol=1e-4)
    assert not u[0].any()


@pytest.mark.parametrize("method", PAPER_METHODS)
@pytest.mark.parametrize("frame_count", [2, 10])
def test_gradient_matches_finite_differences(case, pair, method, frame_count):
    changes = {"fourier_features": 2} if method == "siren-am" else {}
    _, network = build_test_network((pair if frame_count == 2 else case).study, method, **changes)
    points, frame_indices = (
        torch.tensor(np.tile(X, (20, 1))),
        torch.arange(frame_count),
    )  # Enough to be split into chunks.
    steps = 1e-5 * torch.eye(3, dtype=torch.double)
    with torch.no_grad():
        derivatives = [
            (network(points + step, frame_indices) - network(points - step, frame_indices)) / 2e-5 for step in steps
        ]
        np.testing.assert_allclose(
            network.compute_gradient(points, frame_indices), torch.stack(derivatives, 2), rtol=1e-5, atol=1e-6
        )


@pytest.mark.parametrize(("method", "input_count"), [("warppinn", 4), ("warppinn-ff", 17), ("warppinn-fibers", 65)])
def test_tanh_network_has_five_layers_with_xavier_initialization(case, method, input_count):
    network = SpaceTimeNetwork(get_timing(case.study), Settings.named(method), np.random.default_rng(0))
    assert [tuple(W.shape) for W in network.weights] == [(input_count, 64), *[(64, 64)] * 4, (64, 3)]
    for W, b in zip(network.weights, network.biases, strict=True):
        assert W.detach().std().item() == pytest.approx((2 / sum(W.shape)) ** 0.5, rel=0.1)
        assert not b.any()


def test_siren_has_sitzmann_initialization(case):
    network = SpaceTimeNetwork(
        get_timing(case.study), Settings.named("siren-ffs", siren_omega=30), np.random.default_rng(0)
    )
    max_weights = [W.detach().abs().max().item() for W in network.weights]
    assert max_weights == pytest.approx([1 / 17, *[(6 / 64) ** 0.5 / 30] * 5], rel=0.03)


def test_frequencies_are_normal_with_sigma_per_unit(case):
    _, network = build_test_network(case.study, "warppinn-ff", fourier_features=1000, fourier_sigma=2, unit_mm=40)
    assert network.fourier.frequencies.std(1).tolist() == pytest.approx([2 / 40] * 3, rel=0.08)
