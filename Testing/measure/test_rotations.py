"""The least-squares rigid rotation of a point set."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from WarpPINNFibersLib.measure.kinematics import fit_rotations

pytestmark = pytest.mark.filterwarnings("error")

OCTAHEDRON = np.vstack([np.eye(3), -np.eye(3)])


def test_fit_rotations_recovers_rotation_despite_translation_scale_and_zero_weight_outlier():
    rng = np.random.default_rng(0)
    points, weights = rng.normal(50, 10, (40, 3)), np.r_[0, rng.uniform(0.5, 2, 39)]
    expected = Rotation.from_rotvec([[0, 0, 0], [5, -4, 7], [0, 170, 0]], degrees=True).as_matrix()
    positions = 0.9 * points @ expected.swapaxes(1, 2) + [3, -2, 1]
    positions[:, 0] += 100
    assert fit_rotations(points, positions, weights) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("stretches", [(0, 0, 0), (1, 0, 0), (1, 1, 0), (1, 1, -1), (2, 1, -0.5), (-1, -1, -1)])
def test_fit_rotations_returns_optimal_proper_rotation_for_collapse_or_reflection(stretches):
    (rotation,) = fit_rotations(OCTAHEDRON, (OCTAHEDRON * stretches)[None], np.ones(6))
    assert rotation @ rotation.T == pytest.approx(np.eye(3), abs=1e-12)
    assert np.linalg.det(rotation) == pytest.approx(1)
    smallest, middle, largest = np.sort(np.abs(stretches))
    assert np.diag(rotation) @ stretches == pytest.approx(largest + middle + np.sign(np.prod(stretches)) * smallest)
