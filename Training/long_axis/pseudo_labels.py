"""Self-training: the network completes the partial labels of the real frames."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from WarpPINNFibersLib.core.geometry import Array
from WarpPINNFibersLib.core.tensors import to_array, to_tensor
from WarpPINNFibersLib.segmentation.connected_components import keep_large_components
from WarpPINNFibersLib.segmentation.long_axis.labels import Label
from WarpPINNFibersLib.segmentation.long_axis.network import build_lattice, sample_images
from WarpPINNFibersLib.segmentation.long_axis.pose import CROP_SIZE, HEART_LENGTH_PIXELS, HeartPose, estimate_pose
from WarpPINNFibersLib.segmentation.unet import UNet, standardize_images

from .batches import build_rotations, unpack_class_masks
from .datasets import Dataset, Sample, compute_lv_basis, to_class_mask
from .drawing import CANVAS_SIZE

MIN_PROBABILITY_RATIO = 0.35
"""A class stays allowed where its probability is at least this fraction of the most probable class's."""
MIN_AREA_RATIO = 0.12
"""Pseudo-labels are accepted if each chamber's area is at least this fraction of the LV cavity's."""
_CHAMBERS = (Label.RIGHT_VENTRICLE, Label.MYOCARDIUM, Label.LEFT_ATRIUM, Label.RIGHT_ATRIUM)
_TEST_TIME_TRANSFORMS = ((-0.1, 1, 1), (0.1, -1, 1.1))
"""Rotation in radians, mirror sign and zoom."""
_BATCH_SIZE = 64


def complete_labels(network: UNet, original: Dataset, current: Dataset) -> Dataset:
    """Label the unlabelled classes of real 4-chamber frames. Every given label is kept.

    Args:
        network: The teacher, in evaluation mode.
        original: The frames with their given partial labels.
        current: The same frames with the latest estimates of their poses.

    Returns:
        The frames with pseudo-labels. A frame whose prediction is implausible keeps its partial labels.
    """
    samples: list[Sample] = []
    with ThreadPoolExecutor() as executor:
        for start in range(0, len(original), _BATCH_SIZE):
            batch = slice(start, start + _BATCH_SIZE)
            frames = original.select_items(batch)
            probabilities = (_predict_probabilities(network, current.select_items(batch)) + 1e-6) * unpack_class_masks(
                frames.class_masks
            )
            is_allowed = probabilities >= MIN_PROBABILITY_RATIO * probabilities.amax(1, keepdim=True)
            class_masks = torch.stack([is_allowed[:, label].to(torch.uint8) << label for label in Label]).sum(
                0, dtype=torch.uint8
            )
            tensors = (
                frames.images,
                frames.class_masks[:, 0],
                probabilities.argmax(1).to(torch.uint8),
                class_masks,
                frames.centers,
                frames.crop_matrices,
            )
            samples += executor.map(_build_sample, *map(to_array, tensors))
    return Dataset.from_samples(samples, original.images.device)


@torch.no_grad()
def _predict_probabilities(network: UNet, frames: Dataset) -> Tensor:
    """Return the mean probabilities [n, labels, size, size] over _TEST_TIME_TRANSFORMS, on the frames' pixels."""
    device = frames.images.device
    centers = frames.centers[:, None, None]
    canvas_offsets = build_lattice(CANVAS_SIZE, device) + (CANVAS_SIZE - 1) / 2 - centers
    total = torch.zeros(len(frames), len(Label), CANVAS_SIZE, CANVAS_SIZE, device=device)
    for angle, mirror, zoom in to_tensor(_TEST_TIME_TRANSFORMS).to(device):
        matrices = (zoom * build_rotations(angle[None], mirror[None]) @ frames.crop_matrices)[:, None]
        crops = sample_images(frames.images, build_lattice(device=device) @ matrices + centers)
        probabilities = network(standardize_images(crops))[:, : len(Label)].softmax(1)
        total += sample_images(probabilities, canvas_offsets @ matrices.inverse() + (CROP_SIZE - 1) / 2)
    total[:, Label.BACKGROUND] += total.sum(1) < 0.5  # Outside every crop.
    return total / total.sum(1, keepdim=True)


def _build_sample(
    image: Array, given_mask: Array, labels: Array, class_mask: Array, center: Array, crop_matrix: Array
) -> Sample:
    """Reduce each class to one component without holes, and fall back on `given_mask` if a chamber is missing."""
    # The aortic root touches the cavity. Elsewhere the network mistook a pulmonary vein or an atrium for it.
    aorta = labels == Label.AORTA
    aortic_root = ndimage.binary_propagation(labels == Label.CAVITY, mask=aorta | (labels == Label.CAVITY))
    is_mistaken = aorta & ~aortic_root & (given_mask & 1 > 0)
    labels[is_mistaken] = Label.BACKGROUND
    class_mask[is_mistaken] = given_mask[is_mistaken] & to_class_mask(Label.BACKGROUND, *_CHAMBERS)
    for label in _CHAMBERS:
        region = labels == label
        component = keep_large_components(region, min_fraction=1)
        if label == Label.MYOCARDIUM:  # The wall may be interrupted at the apex.
            component = ndimage.binary_propagation(labels == Label.CAVITY, mask=region | (labels == Label.CAVITY))
        else:
            holes = ndimage.binary_fill_holes(component) & ~component & (given_mask >> label & 1 > 0)
            labels[holes], class_mask[holes] = label, 1 << label
        islands = region & ~component & (given_mask & 1 > 0)
        labels[islands], class_mask[islands] = Label.BACKGROUND, 1 << Label.BACKGROUND
    areas = np.bincount(labels.ravel(), minlength=len(Label))
    pose, lv_basis = estimate_pose(labels), compute_lv_basis(labels)
    if pose and np.isfinite(lv_basis).all() and areas[list(_CHAMBERS)].min() >= MIN_AREA_RATIO * areas[Label.CAVITY]:
        return Sample(image, class_mask, pose, lv_basis, "4ch")
    given_pose = HeartPose(center, crop_matrix[1] * HEART_LENGTH_PIXELS)
    return Sample(image, given_mask, given_pose, np.full((3, 2), np.nan), "4ch")
