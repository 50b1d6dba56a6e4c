"""Random training batches, augmented to resemble other hearts on other scanners."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from WarpPINNFibersLib.core.tensors import to_tensor
from WarpPINNFibersLib.segmentation.network import CHANNEL_COUNT, PIXEL_MM, compute_neighbor_offset
from WarpPINNFibersLib.segmentation.unet import standardize_images

from ..augmentation import (
    blur_images,
    randomize_sharpness,
    randomize_transfer_curve,
    sample_banding_artifacts,
    sample_bernoulli,
    sample_smooth_field,
    sample_uniform,
)
from .stacks import Stack

CROP_SIZE = 112
"""In pixels: 168 mm, which contains both ventricles."""
OFF_CENTER_PROBABILITY = 0.08
"""Of a crop that lies anywhere in the image, which teaches that a stomach or a shoulder is background."""


class CropSampler:
    """Samples batches from groups of stacks."""

    def __init__(self, groups: Sequence[tuple[Sequence[Stack], float]], seed: int) -> None:
        """Each of `groups` is a list of stacks with its fraction of the crops. `seed` seeds NumPy's generator."""
        self.stacks = [stack for stacks, _ in groups for stack in stacks]
        weights = np.array([fraction / len(stacks) for stacks, fraction in groups for _ in stacks])
        self.stack_probabilities = weights / weights.sum()
        self.rng = np.random.default_rng(seed)
        offsets_mm = (torch.arange(CROP_SIZE) - (CROP_SIZE - 1) / 2) * PIXEL_MM
        self.lattice_mm = torch.stack(torch.meshgrid(offsets_mm, offsets_mm, indexing="xy"), -1)
        self.noise_pool = torch.randn(2**21)  # Sampling noise for every batch would take a tenth of the training time.

    def sample_batch(self, batch_size: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Sample `batch_size` crops.

        Returns:
            The network's images [n, CHANNEL_COUNT, size, size] and phase codes [n], the three structures' fractions
            of each pixel [n, 3, size, size], and whether each structure is annotated [n, 3].
        """
        stacks = [self.stacks[i] for i in self.rng.choice(len(self.stacks), batch_size, p=self.stack_probabilities)]
        template = self.lattice_mm[..., 0].expand(batch_size, 1, -1, -1)
        warps_mm = sample_smooth_field(template, 5, 2) * sample_uniform(template, 0, 4.5)
        warps_mm += sample_smooth_field(template, 10, 2) * sample_uniform(template, 0, 1)
        points_mm = (self.lattice_mm + warps_mm.permute(0, 2, 3, 1)).contiguous()
        crops = [self._sample_crop(stack, points) for stack, points in zip(stacks, points_mm, strict=True)]
        images, targets, channel_mask, phase_codes, is_annotated = map(torch.stack, zip(*crops, strict=True))
        images = self._simulate_acquisition(_randomize_contrast(images, targets))
        images = standardize_images(images) * sample_uniform(images, -0.2, 0.25).exp()
        images += sample_uniform(images, -0.25, 0.25)
        return images * channel_mask[..., None, None], phase_codes, targets, is_annotated

    def _sample_crop(self, stack: Stack, points_mm: Tensor) -> tuple[Tensor, ...]:
        rng, probabilities = self.rng, stack.slice_probabilities
        phase, k = np.unravel_index(rng.choice(probabilities.size, p=probabilities.ravel()), probabilities.shape)
        angle, mirror = rng.uniform(0, 2 * np.pi), rng.choice([-1, 1])
        rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle) * mirror, np.cos(angle) * mirror]])
        zoom = np.exp(np.clip(rng.normal(0.02, 0.15), -0.3, 0.45) + rng.normal(0, 0.05, 2))
        half_extent_mm = np.array(stack.images.shape[:1:-1]) * stack.spacing_mm[:2] / 2
        if rng.random() < OFF_CENTER_PROBABILITY:
            center_mm = rng.uniform(-0.8, 0.8, 2) * half_extent_mm
        else:
            center_mm = rng.normal(stack.center_mm, 12)
        grid = points_mm @ to_tensor(zoom[:, None] * rotation / half_extent_mm) + to_tensor(center_mm / half_extent_mm)

        offset = rng.choice([-1, 1]) * compute_neighbor_offset(stack.spacing_mm[2]) * (1 if rng.random() < 0.85 else 2)
        opposite_phase = 1 - phase if rng.random() < 0.95 else phase
        source_indices = [(phase, k), (phase, k - offset), (phase, k + offset), (opposite_phase, k)]
        is_enabled = rng.random(CHANNEL_COUNT) > [0, 0.1, 0.1, 0.1]
        is_enabled[1:] &= rng.random() > 0.04
        # The neighboring slices come from other breath-holds.
        shifts_mm = rng.normal(0, rng.choice([0.5, 2, 5]), (CHANNEL_COUNT, 2)) * [[0], [1], [1], [0]]
        images, channel_mask = torch.zeros(CHANNEL_COUNT, CROP_SIZE, CROP_SIZE), torch.zeros(CHANNEL_COUNT)
        for channel, (t, z) in enumerate(source_indices):
            if is_enabled[channel] and 0 <= z < stack.images.shape[1] and stack.is_acquired[t, z]:
                shifted_grid = (
                    grid + to_tensor(shifts_mm[channel] / half_extent_mm) if shifts_mm[channel].any() else grid
                )
                images[channel] = _resample_images(stack.images[t, z][None], shifted_grid, "border")[0]
                channel_mask[channel] = 1
        one_hot = (stack.labels[phase, k] == torch.arange(1, 4, dtype=torch.uint8)[:, None, None]).float()
        phase_code = torch.tensor(float((1 - 2 * phase) * rng.choice([0, rng.random(), 1], p=[0.25, 0.1, 0.65])))
        targets = _resample_images(one_hot, grid, "zeros")
        return images, targets, channel_mask, phase_code, to_tensor(stack.is_annotated[phase, k])

    def _simulate_acquisition(self, images: Tensor) -> Tensor:
        """Simulate another coil, resolution, filter and noise level, and occasional ghosts and banding artifacts."""
        rng, batch_size = self.rng, len(images)
        images = images * (sample_smooth_field(images, 3) * sample_uniform(images, 0, 0.3)).exp()
        for i in np.flatnonzero(rng.random(batch_size) < 0.1):
            shift, axis = int(rng.integers(8, CROP_SIZE - 8)), int(rng.integers(1, 3))
            images[i] += rng.uniform(-0.15, 0.2) * images[i].roll(shift, axis)
        for i in np.flatnonzero(rng.random(batch_size) < 0.08):
            images[i] *= 1 - rng.uniform(0.3, 0.9) * sample_banding_artifacts(images[:1])[0]
        for i in np.flatnonzero(rng.random(batch_size) < 0.2):
            coarse_size = [int(size) for size in CROP_SIZE * rng.uniform(0.5, 0.95, 2)]
            coarse_image = functional.interpolate(images[i][None], coarse_size, mode="bilinear")
            images[i] = functional.interpolate(coarse_image, CROP_SIZE, mode="bilinear")[0]
        start = rng.integers(len(self.noise_pool) - images.numel())
        noise = self.noise_pool[start : start + images.numel()].view_as(images)
        return randomize_sharpness((images + noise * sample_uniform(images, 0, 1) ** 3 * 0.08).abs())


def _randomize_contrast(images: Tensor, targets: Tensor) -> Tensor:
    """Simulate brighter muscle as after gadolinium, uneven blood signal, and another transfer curve."""
    right_ventricle, myocardium, cavity = blur_images(targets).chunk(3, 1)
    modulation = 1 + 0.5 * sample_smooth_field(images, 7)
    muscle_offset = myocardium * modulation * sample_uniform(images, -0.04, 0.12) * sample_bernoulli(images, 0.2)
    blood_gain = right_ventricle * sample_uniform(images, -0.3, 0.15) + cavity * sample_uniform(images, -0.3, 0.15)
    # Only the first channel has labels, so this also teaches that the channels may differ in contrast.
    images[:, :1] = images[:, :1] * (1 + blood_gain * modulation * sample_bernoulli(images, 0.2)) + muscle_offset
    return randomize_transfer_curve(images)


def _resample_images(images: Tensor, grid: Tensor, padding_mode: str) -> Tensor:
    return functional.grid_sample(images[None], grid[None], padding_mode=padding_mode, align_corners=False)[0]
