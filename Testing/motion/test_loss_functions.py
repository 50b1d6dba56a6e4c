import math

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from WarpPINNFibersLib.motion.losses import (
    compute_determinant,
    compute_fiber_penalty,
    compute_neo_hookean_energy,
    push_forward,
)
from WarpPINNFibersLib.motion.trainer import BETA_1, DEFAULT_BETA_2, Adam


def to_points_last(matrices):
    return torch.as_tensor(np.array(matrices, float)).movedim(0, -1)


def compute_energy(F, bulk):
    return compute_neo_hookean_energy(F, compute_determinant(F), bulk)


def test_determinant_matches_numpy():
    matrices = np.random.default_rng(0).normal(size=(50, 3, 3))
    np.testing.assert_allclose(compute_determinant(to_points_last(matrices)), np.linalg.det(matrices))


def test_energy_is_zero_for_rotations():
    rotations = to_points_last(Rotation.random(20, random_state=1).as_matrix())
    np.testing.assert_allclose(compute_energy(rotations, 1e5), 0, atol=1e-9)


def test_energy_matches_closed_form_for_stretch():
    J = 1.5 * 0.8 * 0.9
    expected = 1.5**2 + 0.8**2 + 0.9**2 - 3 - 2 * math.log(J) + 100 * (J - 1) ** 2
    assert compute_energy(to_points_last([np.diag([1.5, 0.8, 0.9])]), 100).item() == pytest.approx(expected)


def test_energy_of_fold_is_finite_with_restoring_gradient():
    F = to_points_last([np.diag([-0.5, 1, 1])]).requires_grad_()
    energy = compute_energy(F, 0)
    assert energy.isfinite().all()
    assert torch.autograd.grad(energy.sum(), F)[0][0, 0] < 0


def test_push_forward_gives_squared_stretch():
    rng = np.random.default_rng(2)
    F, f = rng.normal(size=(7, 3, 3)), rng.normal(size=(7, 3))
    squared_stretch = push_forward(to_points_last(F), to_points_last(f)[None]).square().sum(-2)[0]
    np.testing.assert_allclose(squared_stretch, np.einsum("nca,ncb,na,nb->n", F, F, f, f))


def test_fiber_penalty_is_one_sided_and_saturates():
    squared_stretch = torch.tensor([0.5, 1.0, 1.2, 9.0])
    np.testing.assert_allclose(compute_fiber_penalty(squared_stretch), [0, 0, 0.04, 64], rtol=1e-5)
    np.testing.assert_allclose(compute_fiber_penalty(squared_stretch, 0.1), [0, 0, 0.008, 0.01], rtol=1e-3)


def test_adam_matches_torch_optim():
    parameters, reference_parameters = (
        [torch.nn.Parameter(torch.arange(6.0).view(shape)) for shape in ((2, 3), (6,))] for _ in range(2)
    )
    optimizer, reference_optimizer = (
        Adam(parameters),
        torch.optim.Adam(reference_parameters, 0.1, (BETA_1, DEFAULT_BETA_2)),
    )
    for step_count in range(1, 20):
        gradient = optimizer.compute_gradient(parameters[0].sin().sum() + parameters[1].square().sum())
        optimizer.update_parameters(gradient, torch.tensor([0.1]), torch.tensor([step_count]))
        reference_optimizer.zero_grad()
        (reference_parameters[0].sin().sum() + reference_parameters[1].square().sum()).backward()
        reference_optimizer.step()
    for actual, expected in zip(parameters, reference_parameters, strict=True):
        torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)
