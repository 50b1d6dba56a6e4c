from dataclasses import replace

import numpy as np
import pytest
import torch
from support.studies import modify_study

from WarpPINNFibersLib import Settings
from WarpPINNFibersLib.motion.assembly.assemble import get_timing
from WarpPINNFibersLib.motion.networks.separable import SeparableNetwork, build_harmonic_basis

FRAMES = torch.arange(10)


@pytest.fixture
def points():
    return torch.as_tensor(np.random.default_rng(1).uniform(-50, 50, (9, 3)))


def build_perturbed_network(study):
    network = SeparableNetwork(get_timing(study), Settings(), np.random.default_rng(0)).double()
    generator = torch.Generator().manual_seed(0)
    for parameter in network.parameters():
        if parameter.requires_grad:
            parameter.data += 0.1 * torch.randn(parameter.shape, generator=generator)
    return network


def test_gradient_matches_autograd(heart, points):
    network = build_perturbed_network(heart.study)
    expected = torch.autograd.functional.jacobian(lambda X: network(X, FRAMES).sum(-1), points)
    assert expected.abs().max() > 0.01
    torch.testing.assert_close(network.compute_gradient(points, FRAMES), expected.mT)


def test_initial_displacement_is_zero(heart, points):
    network = SeparableNetwork(get_timing(heart.study), Settings(), np.random.default_rng(0))
    assert not network(points.float(), FRAMES).any()


@pytest.mark.parametrize("whole_cycle", [True, False])
def test_displacement_is_zero_on_start_frame(heart, points, whole_cycle):
    u = build_perturbed_network(modify_study(heart.study, reference_frame=3, whole_cycle=whole_cycle))(points, FRAMES)
    assert u.abs().amax((1, 2)).eq(0).tolist() == [frame == 3 for frame in range(10)]


def test_basis_is_periodic_only_for_whole_cycle(heart):
    np.testing.assert_allclose(
        build_harmonic_basis(get_timing(replace(heart.study, repeats_first_frame=True)), 5)[-1], 0, atol=1e-12
    )
    assert build_harmonic_basis(get_timing(replace(heart.study, whole_cycle=False)), 5)[-1, 0] == pytest.approx(1)
