"""The papers' loss, term by term, on motions whose value is known."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from support.fitting import build_problem
from support.studies import mark_artifacts, modify_study

from WarpPINNFibersLib import Settings
from WarpPINNFibersLib.motion.assembly.sampling import build_frame_schedule
from WarpPINNFibersLib.motion.networks.network import Network
from WarpPINNFibersLib.motion.samplers import SliceOffsets
from WarpPINNFibersLib.motion.terms.identity import IdentityTerm
from WarpPINNFibersLib.motion.terms.image import ImageTerm
from WarpPINNFibersLib.motion.terms.mechanics import MechanicsTerm
from WarpPINNFibersLib.phantoms import cylinder

FIRST_STEP = torch.tensor([0])


class AffineNetwork(Network):
    """x = F X + shift on every frame but 0."""

    def __init__(self, F=None, shift=(0, 0, 0)):
        super().__init__(None, None)
        self.H = torch.tensor(np.zeros((3, 3)) if F is None else F - np.eye(3), dtype=torch.float32)
        self.shift = torch.tensor(shift, dtype=torch.float32)

    def forward(self, points, frames):
        return (frames > 0)[:, None, None] * (points @ self.H.T + self.shift).T

    def compute_gradient(self, points, frames):
        return (frames > 0)[:, None, None, None] * self.H[..., None].expand(3, 3, len(points))


def build_cylinder_problem(study=None, method="warppinn-fibers", **changes):
    subject = mark_artifacts(study or cylinder.build_study()), cylinder.build_anatomy()
    return build_problem(subject, Settings.named(method, **changes))


@pytest.mark.parametrize(("method", "mu"), [("warppinn", 5e-6), ("siren-am", 5e-6), ("warppinn-fibers", 1e-5)])
def test_regularizer_equals_mu_times_neo_hookean_energy(method, mu):
    F = np.array([[0.9, 0.1, 0], [0, 0.8, 0.2], [0.05, 0, 0.95]])
    J = np.linalg.det(F)
    wall, background = (np.trace(F.T @ F) - 3 - 2 * np.log(J) + bulk * (J - 1) ** 2 for bulk in (1e5, 1))
    term = MechanicsTerm(build_cylinder_problem(method=method).mechanics)
    assert term(AffineNetwork(F), FIRST_STEP).item() == pytest.approx(mu * (wall + background), 1e-4)
    soft_term = MechanicsTerm(build_cylinder_problem(method=method, wall_bulk=1).mechanics)
    assert soft_term(AffineNetwork(F), FIRST_STEP).item() == pytest.approx(2 * mu * background, 1e-4)


def test_fiber_penalty_applies_to_lengthening_in_last_30_percent():
    term = MechanicsTerm(build_cylinder_problem(elastic_weight=0, wall_points=6000).mechanics)
    F, wall = np.diag([0.6, 0.6, 2.0]), cylinder.build_anatomy().left_ventricle.wall
    squared_stretch = ((wall.fiber @ F.T) ** 2).sum(1)
    assert squared_stretch.min() < 1 < squared_stretch.max()
    assert 0.7 in term.milestones
    term.apply_milestone(0.5)
    assert term(AffineNetwork(F), FIRST_STEP).item() == 0
    term.apply_milestone(0.7)
    expected = 10 * np.average((np.maximum(1, squared_stretch) - 1) ** 2, weights=wall.volumes)
    assert term(AffineNetwork(F), FIRST_STEP).item() == pytest.approx(expected, rel=0.25)  # Its points are a sample.
    assert term(AffineNetwork(0.9 * np.eye(3)), FIRST_STEP).item() == 0


def test_image_term_equals_mean_absolute_voxel_difference_per_frame():
    study, grid, rng = cylinder.build_study(), cylinder.GRID, np.random.default_rng(0)
    frames = rng.random((3, *grid.shape), np.float32)
    frames[0], frames[2] = np.indices(grid.shape)[2] > 30, 5 * frames[2]  # The reference spans 0 to 1.
    problem = build_cylinder_problem(modify_study(study, stack=replace(study.stack, frames=frames)), full_schedule=True)
    term = ImageTerm(problem.image, SliceOffsets(problem.slice_offsets))
    network, shift = AffineNetwork(shift=(0.3, -0.4, 0.6)), np.array([0.3, -0.4, 0.6])
    term.apply_milestone(0)
    X = grid.compute_voxel_centres()
    X = X[np.hypot(*X.T[:2]) < cylinder.R_EPI + 12]
    for step, frame in enumerate([1, 2, 1]):
        expected = np.abs(
            grid.interpolate_values(frames[0], X) - grid.interpolate_values(frames[frame], X + shift)
        ).mean()
        assert term(network, torch.tensor([step])).item() == pytest.approx(expected, rel=2e-3)


def test_identity_term_equals_mean_squared_displacement():
    assert IdentityTerm(build_cylinder_problem().identity)(
        AffineNetwork(shift=(1, 2, -2)), FIRST_STEP
    ).item() == pytest.approx(9)


@pytest.mark.parametrize("batch_size", [1, 4, 9, 50])
def test_frame_schedule_uses_each_template_equally_often(case, batch_size):
    schedule = build_frame_schedule(modify_study(case.study, reference_frame=3), batch_size)
    assert np.bincount(schedule.ravel()).tolist() == [min(batch_size, 9) * (frame != 3) for frame in range(10)]
    assert all(len(set(batch)) == len(batch) for batch in schedule)
