"""Labelled training stacks: case directories, contoured single slices, and synthetic hearts."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from torch import Tensor

from WarpPINNFibersLib.core.cine import Cine
from WarpPINNFibersLib.core.geometry import Array
from WarpPINNFibersLib.core.labels import Labels
from WarpPINNFibersLib.core.tensors import to_tensor
from WarpPINNFibersLib.io.annotations.label_conversion import read_labels
from WarpPINNFibersLib.io.cine import read_cine
from WarpPINNFibersLib.phantoms.family import random_heart
from WarpPINNFibersLib.phantoms.heart import synthetic_heart
from WarpPINNFibersLib.phantoms.variants import VARIANTS
from WarpPINNFibersLib.segmentation.network import MAX_INTENSITY_PERCENTILE
from WarpPINNFibersLib.segmentation.postprocessing import CAVITY, MYOCARDIUM, RIGHT_VENTRICLE, to_label_map

SLICE_SPACING_MM = np.array([1.37, 1.37, 9])
SLICE_PHASE_COUNT = 20
"""Of the Sunnybrook images, whose files are numbered through the phases of one slice and then those of the next."""
SYSTOLIC_PHASES = range(3, 14)
FIRST_SYNTHETIC_SEED = 10_000
"""Disjoint from the seeds of the hearts that tests and benchmarks use."""


@dataclass(frozen=True, eq=False)
class Stack:
    """One heart at end-diastole and end-systole."""

    images: Tensor
    """[phase, k, j, i], from 0 to about 1."""
    labels: Tensor
    """The same shape: 1 RV cavity, 2 LV myocardium, 3 LV cavity."""
    is_acquired: Array
    """[phase, k]: whether there is an image."""
    is_annotated: Array
    """[phase, k, 3]: whether each structure is annotated, so that its absence is a label."""
    slice_probabilities: Array
    """[phase, k]: the probability of sampling each slice."""
    spacing_mm: Array
    center_mm: Array
    """Of the heart, relative to the image's center along i and j."""


def read_case(directory: Path) -> Stack:
    """Read a case `directory`: `case.json` names the cine and its end-diastolic labels; `truth/` has end-systole's."""
    case = json.loads((directory / "case.json").read_bytes())
    cine = read_cine([directory / name for name in case["cine"]])
    frame_indices = case["reference_frame"], case["end_systole"]
    paths = directory / case["segmentation"], directory / "truth" / "end_systole.nii.gz"
    labels = [
        read_labels(path, cine.grid, path.name, frame, {}) if frame == frame_indices[0] or path.exists() else None
        for path, frame in zip(paths, frame_indices, strict=True)
    ]
    return _build_cine_stack(cine, frame_indices, labels)


def read_slices(directory: Path, excluded_patients: Collection[str]) -> list[Stack]:
    """Read contoured slices, whose labels lack the RV and may lack the myocardium.

    Args:
        directory: Holds PATIENT_NUMBER.png and PATIENT_NUMBER_labels.png.
        excluded_patients: Values of PATIENT to skip.

    Returns:
        One stack for each patient.
    """
    paths_by_patient: dict[str, dict[int, Path]] = {}
    for path in sorted(directory.glob("*_labels.png")):
        patient, image_number, _ = path.name.rsplit("_", 2)
        if patient not in excluded_patients:
            paths_by_patient.setdefault(patient, {})[int(image_number) - 1] = path
    return [_read_slice_stack(label_paths) for label_paths in paths_by_patient.values()]


def build_synthetic_stack(index: int) -> Stack:
    """Build the synthetic heart `index`: first the named variants in the plain style, then mostly realistic ones."""
    seed = FIRST_SYNTHETIC_SEED + index
    if index < len(VARIANTS):
        heart = synthetic_heart(list(VARIANTS)[index], frames=2, seed=seed, pixel_mm=1.5 + index % 3 / 2)
    else:
        heart = random_heart(seed, frames=2, realistic=index % 6 > 0, long_axis=False, end_diastole_frame=0)
    return _build_cine_stack(heart.study.stack, (0, 1), [heart.labels_at(frame) for frame in (0, 1)])


def _build_cine_stack(cine: Cine, frame_indices: Sequence[int], labels: Sequence[Labels | None]) -> Stack:
    label_maps, is_annotated = np.zeros((2, *cine.grid.shape), np.uint8), np.zeros((2, cine.grid.shape[0], 3), bool)
    for phase, phase_labels in enumerate(labels):
        if phase_labels:
            label_maps[phase] = to_label_map(phase_labels)
            is_annotated[phase] = phase_labels.right_ventricle is not None, True, True
    return _build_stack(cine.frames[list(frame_indices)], label_maps, cine.grid.spacing, is_annotated)


def _read_slice_stack(label_paths: dict[int, Path]) -> Stack:
    first_slice, last_slice = min(label_paths) // SLICE_PHASE_COUNT, max(label_paths) // SLICE_PHASE_COUNT
    shape = (2, last_slice - first_slice + 1, *Image.open(label_paths[min(label_paths)]).size[::-1])
    images, labels = np.zeros(shape, np.float32), np.zeros(shape, np.uint8)
    is_annotated = np.zeros((*shape[:2], 3), bool)
    for image_index, path in label_paths.items():
        slice_index, phase_index = divmod(image_index, SLICE_PHASE_COUNT)
        index = int(phase_index in SYSTOLIC_PHASES), slice_index - first_slice
        images[index] = np.asarray(Image.open(path.with_name(path.name.replace("_labels", ""))).convert("L"))
        labels[index] = np.asarray(Image.open(path))
        is_annotated[index] = False, (labels[index] == MYOCARDIUM).any(), True
    return _build_stack(images, labels, SLICE_SPACING_MM, is_annotated)


def _build_stack(images: Array, labels: Array, spacing_mm: Array, is_annotated: Array) -> Stack:
    is_acquired = images.max((2, 3)) > images.min((2, 3))
    weights = _compute_sampling_weights(labels) * (is_acquired & is_annotated.any(-1))
    center = np.argwhere(labels)[:, :1:-1].mean(0) - (np.array(labels.shape[:1:-1]) - 1) / 2
    images = images - images.min()
    images = np.clip(images / np.percentile(images[is_acquired], MAX_INTENSITY_PERCENTILE), 0, 1.3)
    return Stack(
        to_tensor(images),
        to_tensor(labels, np.uint8),
        is_acquired,
        is_annotated,
        weights / weights.sum(),
        spacing_mm,
        center * spacing_mm[:2],
    )


def _compute_sampling_weights(labels: Array) -> Array:
    """Favor the slices where a chamber begins or ends, which are the hardest, and atrial ones, which are the rarest."""
    has_chamber = np.stack([(labels == label).any((2, 3)) for label in (RIGHT_VENTRICLE, CAVITY)], -1)
    padded = np.pad(has_chamber, ((0, 0), (1, 1), (0, 0)))
    is_boundary = ((padded[:, :-2] != has_chamber) | (padded[:, 2:] != has_chamber)).any(-1)
    areas, slice_indices = (labels == CAVITY).sum((0, 2, 3)), np.arange(labels.shape[1])
    middle_index = slice_indices[areas > 0].mean()
    is_basal = (slice_indices - middle_index) * (np.average(slice_indices, weights=areas) - middle_index) > 0
    return np.where(is_basal & ~has_chamber[..., 1], 3.0, 1.0 + is_boundary * np.where(is_basal, 0.8, 0.4))
