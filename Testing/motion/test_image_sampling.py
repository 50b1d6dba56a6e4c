from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from WarpPINNFibersLib import Settings
from WarpPINNFibersLib.core.cine import Cine
from WarpPINNFibersLib.core.geometry import Grid
from WarpPINNFibersLib.core.tensors import to_tensor
from WarpPINNFibersLib.motion.assembly.image import build_comparison_matrix
from WarpPINNFibersLib.motion.assembly.sampling import sample_indices
from WarpPINNFibersLib.motion.assembly.volumes import assemble_cine_pyramid, assemble_stack_sampler, average_thin_slices
from WarpPINNFibersLib.motion.problem import SliceOffsetData
from WarpPINNFibersLib.motion.pyramid import Pyramid
from WarpPINNFibersLib.motion.samplers import SliceOffsets, StackSampler
from WarpPINNFibersLib.motion.space import HeartSpace

RAMP_GRADIENT = np.array([0.3, -0.2, 0.1])


def build_stack_sampler(grid, frame_count, space, offsets, smoothing):
    data = assemble_stack_sampler(grid, frame_count, space, through_plane=True, smoothing=smoothing)
    return StackSampler(data, SliceOffsets(SliceOffsetData(estimate=to_tensor(offsets), is_trainable=False)))


@pytest.mark.parametrize("seed", range(5))
def test_stack_sampler_reproduces_linear_ramp_with_slice_offsets(seed):
    rng = np.random.default_rng(seed)
    direction = Rotation.random(random_state=seed).as_matrix() * [1, (-1) ** seed, 1]
    grid = Grid((6, 40, 50), rng.normal(size=3), np.array([1.2, 1.5, 8.0]), direction)
    in_plane_rotation = Rotation.from_euler("z", rng.uniform(0, 6)).as_matrix()
    space = HeartSpace(grid.to_lps(np.array([25, 20, 2.5])), direction @ in_plane_rotation, rng.uniform(0.5, 1))
    offsets = rng.uniform(-4, 4, (6, 3)) * [1, 1, 0]
    images = (
        space.from_lps(grid.compute_voxel_centres()).reshape(*grid.shape, 3) - offsets[:, None, None]
    ) @ RAMP_GRADIENT
    points = rng.uniform(-12, 12, (2, 3, 30))

    sampler = build_stack_sampler(grid, 3, space, offsets, smoothing=0.125)
    values = sampler(
        to_tensor([[images, 0 * images, images]]), torch.tensor([2, 0]), to_tensor(points), to_tensor(points[0])
    )
    np.testing.assert_allclose(values[0], RAMP_GRADIENT @ points, atol=1e-3)


@pytest.mark.parametrize("pixel_mm", [0.4, 1.5])
def test_pyramid_preserves_centroid(pixel_mm):
    size = round(120 / pixel_mm)
    grid = Grid((3, size, size), np.array([-60.0, -60, -8]), np.array([pixel_mm, pixel_mm, 8]), np.eye(3))
    blob = np.exp(-((grid.compute_voxel_centres()[:, :2] - [3.3, -5.1]) ** 2).sum(1) / 30).reshape(1, *grid.shape)
    heart_points = np.random.default_rng(0).uniform(-25, 25, (2000, 3))
    data, pyramid_grid = assemble_cine_pyramid(Cine(blob, grid), heart_points, 0, 1, Settings(shading_removal=0))
    pyramid = Pyramid(data)
    for fraction in (0, 0.5):
        pyramid.update_level(fraction)
        centroid = np.average(pyramid_grid.compute_voxel_centres(), 0, pyramid.images.flatten().numpy())
        np.testing.assert_allclose(centroid, [3.3, -5.1, 0], atol=0.02)
    assert pyramid_grid.spacing[0] >= 1.1


def test_comparisons_wrap_around_only_for_whole_cycle(heart):
    settings = Settings(reference_weight=0, lagged_weight=0)
    for whole_cycle in (True, False):
        rows = build_comparison_matrix(np.arange(10), replace(heart.study, whole_cycle=whole_cycle), settings)
        assert (rows[:, 0] * rows[:, -1]).any() == whole_cycle
        np.testing.assert_allclose(rows.sum(1), 0)


def test_sample_indices_frequencies_match_weights():
    indices = sample_indices(np.array([1.0, 0, 3]), 100, np.random.default_rng(0), 4000)
    assert np.bincount(indices.ravel()).tolist() == [1000, 0, 3000]


@pytest.mark.parametrize(("smoothing", "is_uniform"), [(0, False), (1 / 8, True)])
def test_quadratic_blend_has_uniform_blur_across_slices(smoothing, is_uniform):
    grid = Grid((9, 4, 4), np.zeros(3), np.ones(3), np.eye(3))
    sampler = build_stack_sampler(grid, 1, HeartSpace(np.zeros(3), np.eye(3), 1), np.zeros((9, 3)), smoothing)
    z = np.linspace(3, 5, 9)
    points = to_tensor(np.stack([0 * z + 1, 0 * z + 1, z]))
    parabola = to_tensor(grid.compute_voxel_centres()[:, 2].reshape(1, 1, *grid.shape) ** 2)
    variance = sampler(parabola, torch.tensor([0]), points[None], points)[0, 0].numpy() - z**2
    assert variance.max() == pytest.approx(0.25, abs=1e-3)
    assert (np.ptp(variance) < 1e-3) == is_uniform


@pytest.mark.parametrize(("spacing_mm", "scale", "is_averaged"), [(1.5, 1, True), (8, 1, False), (1, 0.1, False)])
def test_slices_are_averaged_only_if_thin_relative_to_heart(spacing_mm, scale, is_averaged):
    grid = Grid((21, 2, 2), np.zeros(3), np.array([1, 1, spacing_mm]), np.eye(3))
    impulse = np.zeros((1, 1, *grid.shape), np.float32)
    impulse[:, :, 10] = 1
    profile = average_thin_slices(impulse, Cine(impulse[0], grid), scale)[0, 0, :, 0, 0]
    cine_with_thickness = Cine(impulse[0], grid, slice_thickness_mm=spacing_mm)
    assert average_thin_slices(impulse, cine_with_thickness, scale) is impulse
    assert np.average(np.arange(21), weights=profile) == pytest.approx(10)
    assert profile.max() == pytest.approx(1 / 7 if is_averaged else 1)
