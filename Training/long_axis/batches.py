"""Random training batches, built on the training device.

Real long-axis frames exist only of the 4-chamber view. Two operations give the other views real texture: reflecting a
frame's lateral half about the long axis, and replacing a synthetic view's ventricles, beyond their base, by real ones.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from WarpPINNFibersLib.segmentation.long_axis.labels import VIEW_NAMES, Label
from WarpPINNFibersLib.segmentation.long_axis.network import build_lattice, sample_images
from WarpPINNFibersLib.segmentation.long_axis.pose import CROP_SIZE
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
from .datasets import Dataset, to_class_mask
from .drawing import CANVAS_SIZE, Tissue
from .rendering import Renderer

REAL_FRACTION, SHORT_AXIS_FRACTION = 0.42, 0.1
"""Of a batch. The remainder is synthetic."""
ALIGNED_PROBABILITY = 0.6
"""Of a crop whose apex points nearly down, as in the second pass of inference. Other crops have any rotation."""
OFF_CENTER_PROBABILITY = 0.25
"""Of an unaligned crop that lies anywhere in the image, which teaches that a stomach or a liver is background."""
REFLECTION_PROBABILITY = 0.25
COMPOSITE_PROBABILITY = 0.35
_TWO_CHAMBER = VIEW_NAMES.index("2ch")
_BACKGROUND_MASK = to_class_mask(Label.BACKGROUND)


class Batch(NamedTuple):
    """Crops [n, 1, CROP_SIZE, CROP_SIZE], their class masks of the same shape, and their view classes [n]."""

    images: Tensor
    class_masks: Tensor
    view_indices: Tensor


class BatchSampler:
    """Samples batches with torch's global generator."""

    def __init__(self, real: Dataset, synthetic: Dataset, short_axis: Dataset | None) -> None:
        self.synthetic, self.short_axis = synthetic, short_axis
        self.renderer = Renderer(real.images.device)
        self.lattice = build_lattice(device=real.images.device)
        self.set_real_frames(real)

    def set_real_frames(self, real: Dataset) -> None:
        """Replace the real 4-chamber frames by `real`, which may have pseudo-labels."""
        self.real = real
        self.pseudo_labelled = real.select_items(real.lv_bases.isfinite().flatten(1).all(1))

    def sample_batch(self, batch_size: int) -> Batch:
        """Return `batch_size` augmented, standardized crops, or 4 if that is more."""
        real_count = max(round(REAL_FRACTION * batch_size), 2)
        reflected_count = round(REFLECTION_PROBABILITY * real_count) if self.pseudo_labelled else 0
        parts = [self._sample_real(self.real, real_count - reflected_count)]
        if reflected_count:
            parts.append(self._sample_reflected(reflected_count))
        if self.short_axis:
            parts.append(self._sample_real(self.short_axis, math.ceil(SHORT_AXIS_FRACTION * batch_size)))
        parts.append(self._sample_synthetic(max(batch_size - sum(len(part.images) for part in parts), 1)))
        images, class_masks, view_indices = (torch.cat(tensors) for tensors in zip(*parts, strict=True))
        images = _simulate_acquisition(_randomize_contrast(images, class_masks))
        images = standardize_images(images) * sample_uniform(images, -0.25, 0.25).exp()
        return Batch(images + sample_uniform(images, -0.3, 0.3), class_masks, view_indices)

    def _sample_real(self, dataset: Dataset, count: int) -> Batch:
        items = _sample_items(dataset, count)
        points = _thicken_wall(items, self._sample_points(items))
        return Batch(sample_images(items.images, points), _sample_class_masks(items, points), items.view_indices)

    def _sample_reflected(self, count: int) -> Batch:
        items = _sample_items(self.pseudo_labelled, count)
        coordinates = _to_lv_coordinates(items, self._sample_points(items))
        points = _thicken_wall(items, _from_lv_coordinates(items, _reflect_lateral_half(coordinates)))
        view_indices = torch.full_like(items.view_indices, _TWO_CHAMBER)
        return Batch(sample_images(items.images, points), _sample_class_masks(items, points), view_indices)

    def _sample_synthetic(self, count: int) -> Batch:
        items = _sample_items(self.synthetic, count)
        points = self._sample_points(items)
        tissues, muscle_fractions = items.images.chunk(2, 1)
        layers = torch.cat([self.renderer.render_images(tissues, muscle_fractions), tissues != Tissue.LUNG], 1)
        images, opacity = sample_images(layers, points).chunk(2, 1)
        images = images + (1 - blur_images(opacity)) * self._sample_clutter(count)
        class_masks = _sample_class_masks(items, points)
        if self.pseudo_labelled and (composite_count := round(COMPOSITE_PROBABILITY * count)):
            part = slice(composite_count)
            images[part], class_masks[part] = self._blend_real_ventricles(
                items.select_items(part), points[part], images[part], class_masks[part]
            )
        return Batch(images, class_masks, items.view_indices)

    def _sample_clutter(self, count: int) -> Tensor:
        """Return crops of real images in which everything that may be heart is black."""
        datasets = [self.real, self.short_axis or self.real]
        crops = []
        for dataset in datasets:
            items = _sample_items(dataset, math.ceil(count / 2))
            points = self._sample_points(items, aligned_probability=0.4)
            is_background = _blur_coarsely((_sample_class_masks(items, points) == _BACKGROUND_MASK).float())
            crops.append(sample_images(items.images, points) * (2 * is_background - 1).clamp(0, 1))
        clutter = torch.stack(crops, 1).flatten(0, 1)[:count]
        return clutter * sample_uniform(clutter, 0.5, 1.2) * sample_bernoulli(clutter, 0.7)

    def _blend_real_ventricles(
        self, items: Dataset, points: Tensor, images: Tensor, class_masks: Tensor
    ) -> tuple[Tensor, Tensor]:
        donors = _sample_items(self.pseudo_labelled, len(items))
        coordinates = _to_lv_coordinates(items, points)
        is_two_chamber = (items.view_indices == _TWO_CHAMBER).view(-1, 1, 1, 1)
        donor_points = _from_lv_coordinates(
            donors, torch.where(is_two_chamber, _reflect_lateral_half(coordinates), coordinates)
        )
        donor_images, donor_masks = (
            sample_images(donors.images, donor_points),
            _sample_class_masks(donors, donor_points),
        )
        gain = _compute_cavity_mean(images, class_masks) / _compute_cavity_mean(donor_images, donor_masks)
        weights = (coordinates[:, None, ..., 1] / sample_uniform(images, 0.08, 0.25) + 0.5).clamp(0, 1)
        return images.lerp(gain * donor_images, weights), class_masks * (weights < 0.75) | donor_masks * (
            weights > 0.25
        )

    def _sample_points(self, items: Dataset, aligned_probability: float = ALIGNED_PROBABILITY) -> Tensor:
        """Return the image positions [n, CROP_SIZE, CROP_SIZE, 2] of a randomly placed and deformed crop's pixels."""
        template = self.lattice[..., 0].expand(len(items), 1, -1, -1)
        warps = sample_smooth_field(template, 5, 2) * sample_uniform(template, 0, 3.8)
        warps += sample_smooth_field(template, 11, 2) * sample_uniform(template, 0, 1.3)
        is_unaligned = 1 - sample_bernoulli(template, aligned_probability).view(-1, 1)
        normal = torch.randn(len(items), 6, device=template.device)
        angles = 0.2 * normal[:, 0] + is_unaligned[:, 0] * sample_uniform(template, 0, 2 * math.pi).flatten()
        rotations = build_rotations(angles, 2 * sample_bernoulli(template, 0.5).flatten() - 1)
        zooms = ((0.09 + 0.12 * is_unaligned) * normal[:, 1:2].clamp(-2.2, 2.2) + 0.06 * normal[:, 2:4]).exp()
        centers = items.centers + normal[:, 4:] * (5 + 12 * is_unaligned)
        is_off_center = is_unaligned * sample_bernoulli(template, OFF_CENTER_PROBABILITY).view(-1, 1)
        centers = centers.lerp(CANVAS_SIZE * (0.1 + 0.8 * torch.rand_like(centers)), is_off_center)
        matrices = rotations * zooms[:, None] @ items.crop_matrices
        return _transform_points(self.lattice + warps.permute(0, 2, 3, 1), matrices) + centers[:, None, None]


def build_rotations(angles: Tensor, mirror_signs: Tensor) -> Tensor:
    """Return the matrices [n, 2, 2] that mirror x by `mirror_signs` [n] and rotate by `angles` [n] in radians."""
    cosines, sines = angles.cos(), angles.sin()
    return torch.stack([mirror_signs * cosines, mirror_signs * sines, -sines, cosines], 1).view(-1, 2, 2)


def unpack_class_masks(class_masks: Tensor) -> Tensor:
    """Return whether each label is allowed, as bool [n, labels, rows, columns], from [n, 1, rows, columns]."""
    shifts = torch.arange(len(Label), dtype=torch.uint8, device=class_masks.device)[:, None, None]
    return (class_masks >> shifts & 1).bool()


def _sample_items(dataset: Dataset, count: int) -> Dataset:
    return dataset.select_items(torch.randint(len(dataset), (count,), device=dataset.images.device))


def _sample_class_masks(items: Dataset, points: Tensor) -> Tensor:
    return sample_images(items.class_masks.float(), points, "nearest").to(torch.uint8).clamp(min=_BACKGROUND_MASK)


def _transform_points(points: Tensor, matrices: Tensor) -> Tensor:
    """Multiply `points` [n, rows, columns, 2] by `matrices` [n, 2, 2]. On a GPU this is faster than matmul."""
    return points[..., :1] * matrices[:, None, None, 0] + points[..., 1:] * matrices[:, None, None, 1]


def _to_lv_coordinates(items: Dataset, points: Tensor) -> Tensor:
    a, b, c, d = items.lv_bases[:, 1:].flatten(1).T
    inverses = (torch.stack([d, -b, -c, a]) / (a * d - b * c)).T.reshape(-1, 2, 2)  # linalg.inv would synchronize.
    return _transform_points(points - items.lv_bases[:, None, None, 0], inverses)


def _from_lv_coordinates(items: Dataset, coordinates: Tensor) -> Tensor:
    return _transform_points(coordinates, items.lv_bases[:, 1:]) + items.lv_bases[:, None, None, 0]


def _reflect_lateral_half(coordinates: Tensor) -> Tensor:
    """Replace the septal half by the lateral one, shifted along the axis away from the LV to break the symmetry."""
    x, y = coordinates.unbind(-1)
    shifts = (-x - 1.1).clamp(min=0) * sample_uniform(x, -0.35, 0.35)[:, 0]
    return torch.stack([x.abs(), y + shifts], -1)


def _thicken_wall(items: Dataset, points: Tensor) -> Tensor:
    """Displace `points` so that the cavity shrinks and the wall thickens, as in hypertrophy, in some of the crops."""
    class_masks = items.class_masks
    cavity = class_masks == to_class_mask(Label.CAVITY)
    is_wall_possible = class_masks & to_class_mask(Label.MYOCARDIUM) > 0
    # The field is the gradient of the smoothed cavity, restricted to the vicinity of the wall so that the base stays.
    smoothed, wall = _blur_coarsely(torch.cat([cavity, is_wall_possible], 1).float()).chunk(2, 1)
    gradient = torch.cat(torch.gradient(smoothed, dim=(3, 2)), 1) * (4 * wall).clamp(max=1)
    template = points[:, None, ..., 0]
    gain = (
        sample_uniform(template, -8, 30)
        * sample_bernoulli(template, 0.4)
        * (1 + 0.4 * sample_smooth_field(template, 5))
    )
    for _ in range(2):
        points = points - (gain * sample_images(gradient, points)).permute(0, 2, 3, 1)
    return points


def _blur_coarsely(images: Tensor) -> Tensor:
    """Blur with a standard deviation of about 4.5 pixels."""
    coarse = blur_images(blur_images(functional.avg_pool2d(images, 4)))
    return functional.interpolate(coarse, scale_factor=4.0, mode="bilinear")


def _compute_cavity_mean(images: Tensor, class_masks: Tensor) -> Tensor:
    cavity = class_masks == to_class_mask(Label.CAVITY)
    return ((images * cavity).sum((2, 3), keepdim=True) + 7) / (cavity.sum((2, 3), keepdim=True) + 10)


def _randomize_contrast(images: Tensor, class_masks: Tensor) -> Tensor:
    """Simulate brighter muscle as after gadolinium, uneven blood signal, and another transfer curve."""
    wall = blur_images((class_masks == to_class_mask(Label.MYOCARDIUM)).float())
    blood = blur_images((class_masks & to_class_mask(Label.BACKGROUND, Label.MYOCARDIUM) == 0).float())
    images = images + wall * sample_uniform(images, -0.04, 0.12) * sample_bernoulli(images, 0.15)
    flow = sample_smooth_field(images, 12) * sample_uniform(images, 0, 0.3) * sample_bernoulli(images, 0.4)
    return randomize_transfer_curve(images * (flow * blood).exp() * sample_uniform(images, 0.7, 1.2))


def _simulate_acquisition(images: Tensor) -> Tensor:
    """Simulate another coil, resolution, filter and noise level, and occasional ghosts and banding artifacts."""
    images = images * (sample_smooth_field(images, 4) * sample_uniform(images, 0, 0.35)).exp()
    ghosts = images.roll(CROP_SIZE // 3, 2).lerp(images.roll(CROP_SIZE // 5, 3), sample_bernoulli(images, 0.5))
    images = images + ghosts * sample_uniform(images, -0.15, 0.2) * sample_bernoulli(images, 0.1)
    bands = sample_banding_artifacts(images)
    images = images * (1 - bands * sample_uniform(images, 0.3, 0.9) * sample_bernoulli(images, 0.08))
    images = images.lerp(
        blur_images(blur_images(images)), sample_uniform(images, 0, 1) * sample_bernoulli(images, 0.25)
    )
    noise = torch.randn_like(images)
    noise = noise.lerp(2 * blur_images(noise), sample_uniform(images, 0, 1))
    return randomize_sharpness((images + noise * sample_uniform(images, 0, 1) ** 3 * 0.07).abs())
