"""Training images with partial labels: real frames from files, and synthetic views.

A pixel's label is a bit mask of the classes that it may belong to. An exact label has one bit set.
"""

from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from PIL import Image, ImageOps
from scipy import ndimage
from torch import Tensor

from WarpPINNFibersLib.core.errors import InputError
from WarpPINNFibersLib.core.geometry import Array
from WarpPINNFibersLib.core.tensors import to_tensor
from WarpPINNFibersLib.segmentation.long_axis.labels import VIEW_NAMES, Label, find_apex, find_interface_ends
from WarpPINNFibersLib.segmentation.long_axis.pose import HeartPose, estimate_pose

from .drawing import CANVAS_SIZE
from .views import draw_view

HOLDOUT_INTERVAL = 5
"""Every fifth patient in sorted order, starting with the first, is held out."""
SEAM_LEVEL = 0.2
"""The origin of the LV's coordinate system, as a fraction of the distance from the base to the apex."""
_SHORT_AXIS_HEART_LENGTH = 96
"""In pixels of a short-axis slice: about 130 mm. It sets the scale of the crops."""
_CHUNK_SIZE = 64


class Sample(NamedTuple):
    """One item of a `Dataset`, whose fields are documented there."""

    image: Array
    class_mask: Array
    pose: HeartPose
    lv_basis: Array
    view_name: str


@dataclass(frozen=True, eq=False)
class Dataset:
    """Images of CANVAS_SIZE × CANVAS_SIZE pixels on a device. Points are (column, row)."""

    images: Tensor
    """Real: [n, 1, size, size] from 0 to about 1. Synthetic: uint8 [n, 2, size, size], tissue and muscle fraction."""
    class_masks: Tensor
    """uint8 [n, 1, size, size]: bit i is set where the pixel may have label i."""
    centers: Tensor
    """[n, 2], as in `HeartPose`."""
    crop_matrices: Tensor
    """[n, 2, 2], as in `HeartPose`."""
    lv_bases: Tensor
    """[n, 3, 2], as `compute_lv_basis` returns them; NaN until a real frame has labels for all chambers."""
    view_indices: Tensor

    @classmethod
    def from_samples(cls, samples: Sequence[Sample], device: torch.device) -> Self:
        """Stack `samples` on `device`."""
        tensors = [
            to_tensor(np.array([sample.image for sample in samples]), samples[0].image.dtype),
            to_tensor(np.array([sample.class_mask[None] for sample in samples]), np.uint8),
            to_tensor([sample.pose.center for sample in samples]),
            to_tensor([sample.pose.crop_matrix for sample in samples]),
            to_tensor([sample.lv_basis for sample in samples]),
            to_tensor([VIEW_NAMES.index(sample.view_name) for sample in samples], np.int64),
        ]
        return cls(*(tensor.to(device) for tensor in tensors))

    def select_items(self, indices: Tensor | slice) -> Self:
        """Return the items at `indices`."""
        return type(self)(*(getattr(self, field.name)[indices] for field in fields(self)))

    def __len__(self) -> int:
        return len(self.images)


def to_class_mask(*labels: int) -> int:
    """Return the bit mask that allows `labels`."""
    return sum(1 << label for label in set(labels))


def find_label_files(directory: Path) -> list[Path]:
    """Return the sorted PATIENT_FRAME_labels.png files of `directory`.

    Raises:
        InputError: If there is none.
    """
    if paths := sorted(directory.glob("*_*_labels.png")):
        return paths
    raise InputError(
        f"The directory {directory} holds no PATIENT_FRAME_labels.png. Give a directory of labelled frames."
    )


def split_by_patient(label_paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Return the training files and the held-out files among `label_paths`. See HOLDOUT_INTERVAL."""
    patients = {path: path.name.rsplit("_", 2)[0] for path in label_paths}
    held_out_patients = set(sorted(set(patients.values()))[::HOLDOUT_INTERVAL])
    return (
        [path for path in label_paths if patients[path] not in held_out_patients],
        [path for path in label_paths if patients[path] in held_out_patients],
    )


def read_frame(label_path: Path) -> tuple[Array, Array]:
    """Read a label file and the .png or .jpg image of the same name without `_labels`.

    Returns:
        The image and the labels, both [rows, columns].

    Raises:
        InputError: If a file is missing or unreadable, their sizes differ, or the labels are invalid.
    """
    image_path = label_path.with_name(label_path.name.replace("_labels.png", ".png"))
    try:
        with Image.open(image_path if image_path.exists() else image_path.with_suffix(".jpg")) as image_file:
            image = np.asarray(image_file.convert("F"))
        with Image.open(label_path) as label_file:
            labels = np.asarray(label_file)
    except OSError as error:
        raise InputError(f"Cannot read {label_path.name} or its .png or .jpg image: {error}") from error
    if labels.shape != image.shape or labels.max() > max(Label) or (labels == Label.CAVITY).sum() < 3:
        raise InputError(
            f"{label_path.name} has shape {labels.shape} and values {np.unique(labels)[:10].tolist()}. Give one "
            f"channel of its image's shape {image.shape}, with labels from 0 to {max(Label)}, including 3 (LV cavity)."
        )
    return image, labels.astype(np.uint8)


def read_real_sample(label_path: Path, view_name: str) -> Sample:
    """Read the frame of `label_path`, which shows the view `view_name`. Classes that it lacks count as unlabelled."""
    image, labels = read_frame(label_path)
    image = image - image.min()
    image = np.clip(image / (np.percentile(image, 99.5) or 1), 0, 1.3)
    image = _fit_to_canvas(image.astype(np.float32), Image.Resampling.BILINEAR)
    labels = _fit_to_canvas(labels, Image.Resampling.NEAREST)
    pose = _estimate_pose_from_cavity(labels == Label.CAVITY, view_name)
    return Sample(image[None], _build_class_mask(labels, pose), pose, np.full((3, 2), np.nan), view_name)


def generate_synthetic_samples(count: int, seed: int) -> list[Sample]:
    """Draw `count` views, the three classes in turn, on all CPU cores. `seed` determines them."""
    generate_sample = partial(_generate_synthetic_sample, seed)
    if count <= _CHUNK_SIZE:
        return list(map(generate_sample, range(count)))
    with ProcessPoolExecutor() as executor:
        return list(executor.map(generate_sample, range(count), chunksize=_CHUNK_SIZE))


def compute_lv_basis(labels: Array) -> Array:
    """Compute an affine coordinate system in which different left ventricles coincide.

    Args:
        labels: [rows, columns], with a wall, a cavity and a left atrium.

    Returns:
        [3, 2]: the midpoint of the chord at SEAM_LEVEL, the vector from it to the middle of the wall opposite the RV,
        and the vector from it to the apex. NaN if the labels lack one of those.
    """
    cavity = labels == Label.CAVITY
    hinges = find_interface_ends(cavity, np.isin(labels, (Label.LEFT_ATRIUM, Label.AORTA)))
    apex = find_apex(cavity, hinges.mean(0))
    if np.isnan(apex).any():
        return np.full((3, 2), np.nan)
    origin = hinges.mean(0) + SEAM_LEVEL * (apex - hinges.mean(0))
    direction = (hinges[1] - hinges[0]) / np.linalg.norm(hinges[1] - hinges[0])
    if (np.argwhere(labels == Label.RIGHT_VENTRICLE)[:, ::-1] - origin).sum(0) @ direction > 0:
        direction = -direction
    offsets = np.arange(-80, 80, 0.5)
    chord = ndimage.map_coordinates(labels, (origin + np.outer(offsets, direction)).T[::-1], order=0)
    walls = [offsets[(chord == Label.MYOCARDIUM) & (side * offsets > 0)] for side in (-1, 1)]
    if not all(map(len, walls)):
        return np.full((3, 2), np.nan)
    septal, lateral = (origin + wall.mean() * direction for wall in walls)
    return np.array([(septal + lateral) / 2, (lateral - septal) / 2, apex - (septal + lateral) / 2])


def _generate_synthetic_sample(seed: int, index: int) -> Sample:
    view_name = VIEW_NAMES[index % 3]
    attempt = 0
    while True:
        tissues, labels, muscle_fractions = draw_view((seed, index, attempt), view_name)
        pose, lv_basis = estimate_pose(labels), compute_lv_basis(labels)
        if pose and np.isfinite(lv_basis).all():
            return Sample(np.stack([tissues, muscle_fractions]), 1 << labels, pose, lv_basis, view_name)
        attempt += 1


def _fit_to_canvas(array: Array, resampling: Image.Resampling) -> Array:
    if max(array.shape) > CANVAS_SIZE:
        array = np.asarray(ImageOps.contain(Image.fromarray(array), (CANVAS_SIZE, CANVAS_SIZE), resampling))
    return np.pad(array, [(0, CANVAS_SIZE - size) for size in array.shape])


def _estimate_pose_from_cavity(cavity: Array, view_name: str) -> HeartPose:
    """Estimate the pose from the cavity's principal axis, taking its narrower end as the apex."""
    points = np.argwhere(cavity)[:, ::-1]
    center, direction = points.mean(0), np.linalg.eigh(np.cov(points.T))[1][:, 1]
    if view_name == "other":
        return HeartPose(center, _SHORT_AXIS_HEART_LENGTH * direction)
    positions = (points - center) @ direction
    axis = direction * np.ptp(positions) * (1 if (positions**3).mean() > 0 else -1)
    return HeartPose(center - 0.2 * axis, 1.6 * axis)


def _build_class_mask(labels: Array, pose: HeartPose) -> Array:
    """Allow the unlabelled classes on the background, as far as their distance from the cavity is plausible."""
    distances = ndimage.distance_transform_edt(labels != Label.CAVITY) / np.linalg.norm(pose.axis)
    class_mask = np.full(labels.shape, to_class_mask(Label.BACKGROUND, *set(Label) - set(np.unique(labels).tolist())))
    class_mask[distances > 0.25] &= ~to_class_mask(Label.MYOCARDIUM)
    class_mask[distances > 0.75] = to_class_mask(Label.BACKGROUND)
    if not (labels == Label.MYOCARDIUM).any():
        class_mask[distances < 0.02] = to_class_mask(Label.MYOCARDIUM, Label.LEFT_ATRIUM, Label.AORTA)
    return np.where(labels > 0, 1 << labels, class_mask).astype(np.uint8)
