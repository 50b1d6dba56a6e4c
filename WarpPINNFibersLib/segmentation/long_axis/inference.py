"""Segmentation of one long-axis cine on the CPU.

A first pass over the whole image locates the heart. Every frame is then segmented on the same crop, in which the heart
has a fixed size and its apex points down, as the mean of two mirror images.
Positions in mm are (x, y) from the outer corner of the first pixel.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional

from ...core.errors import InputError
from ...core.geometry import Array
from ...core.tensors import to_array, to_tensor
from ...core.threads import run_in_thread_pool, use_cpu_threads
from ..unet import UNet, standardize_images
from .labels import VIEW_NAMES, Label
from .network import ARCHITECTURE, BUILT_IN_WEIGHTS, build_lattice, pool_view_logits, sample_images
from .pose import CROP_SIZE, HEART_LENGTH_PIXELS, HeartPose, estimate_pose
from .postprocessing import fill_holes, find_landmarks, remove_islands, straighten_base

MIN_CONFIDENCE = 0.85
"""Labels of a lower confidence must not be used unreviewed."""
SEARCH_PIXEL_SIZES_MM = (1.7, 2.4, 1.1)
"""The first pass tries them in turn until one gives a confident result. The later ones suit large and small hearts."""
HEART_LENGTH_RANGE_MM = (50, 270)
PIXEL_SPACING_RANGE_MM = (0.2, 5)
_MAX_SEARCH_SIZE = 384
_MIN_SOURCE_PIXEL_MM = 1.0
"""Finer images are downsampled to this, so that sampling a crop does not alias."""
_PROBE_FRAME_COUNT = 3
_LEFT_HEART = [Label.MYOCARDIUM, Label.CAVITY, Label.LEFT_ATRIUM]
_ABSENT_LABELS = {"2ch": [Label.RIGHT_VENTRICLE, Label.RIGHT_ATRIUM, Label.AORTA], "3ch": [Label.RIGHT_ATRIUM]}
_CROP_CENTER = (CROP_SIZE - 1) / 2


@dataclass(frozen=True, eq=False)
class ViewSegmentation:
    """The result for one view. Points are (column, row) in its pixels, and NaN where they were not detected."""

    probabilities: Array
    """float32 [t, len(Label), rows, columns]."""
    labels: Array
    """uint8 [t, rows, columns]: `Label` values from 0 to 5. The aorta is background."""
    mitral_hinges: Array
    """[t, 2, 2]: the ends of the cavity's straight base, the septal one first; in a 2-chamber view, in either order,
    but the same on all frames. In a 3-chamber view the septal one is the anterior hinge of the aortic valve."""
    tricuspid_hinges: Array
    """[t, 2, 2]: the septal one first. Only in a 4-chamber view."""
    apex: Array
    """[t, 2]: of the endocardium."""
    view_probabilities: dict[str, float]
    """For each of VIEW_NAMES."""
    confidence: float
    """From 0 to 1: the left heart's Dice score between two differently posed passes, times the probability that the
    view is a long-axis one."""

    @property
    def view_name(self) -> str:
        """The most probable view class: "2ch", "3ch", "4ch" or "other"."""
        return max(VIEW_NAMES, key=self.view_probabilities.__getitem__)

    @property
    def is_reliable(self) -> bool:
        """Whether the confidence reaches MIN_CONFIDENCE and every frame has a base and an apex."""
        return self.confidence >= MIN_CONFIDENCE and bool(np.isfinite(self.apex).all())


@dataclass(frozen=True, eq=False)
class _Source:
    """Normalized frames [t, 1, rows, columns], and the size (x, y) of their field of view."""

    frames: Tensor
    extent_mm: Array

    def sample_crops(self, frame_indices: list[int], pose: HeartPose, size: int = CROP_SIZE) -> Tensor:
        pixel_mm = self.extent_mm / self.frames.shape[:1:-1]
        points = build_lattice(size) @ to_tensor(pose.crop_matrix / pixel_mm) + to_tensor(pose.center / pixel_mm - 0.5)
        return sample_images(self.frames[frame_indices], points.expand(len(frame_indices), -1, -1, -1))

    def get_probe_indices(self, count: int) -> list[int]:
        """Return up to `count` frame indices, evenly spaced over the cycle."""
        return sorted({index * len(self.frames) // count for index in range(count)})


@dataclass(frozen=True, eq=False)
class _Detection:
    pose: HeartPose
    view_probabilities: Array
    confidence: float


class LongAxisSegmenter:
    """The trained network, ready for inference."""

    def __init__(self, weights_path: Path = BUILT_IN_WEIGHTS) -> None:
        """Load the weights from `weights_path`, or raise `InputError` if it holds none for this network."""
        self.unet = UNet.from_file(weights_path, ARCHITECTURE).fuse_batch_norms()

    def segment_view(self, frames: ArrayLike, pixel_spacing_mm: ArrayLike) -> ViewSegmentation:
        """Segment a bright-blood cine of one plane, at any rotation, mirror image and intensity scale.

        Args:
            frames: [t, rows, columns], in any order. Values that are not finite count as 0.
            pixel_spacing_mm: The distance between rows and that between columns, or one value for both.

        Returns:
            The segmentation; check its `is_reliable`. If no heart is detected, it is all background, with the view
            "other" and a confidence of 0.

        Raises:
            InputError: If `frames` or `pixel_spacing_mm` has an invalid shape or value.
        """
        frames, spacing_mm = _validate_inputs(frames, pixel_spacing_mm)
        probabilities = np.zeros((len(frames), len(Label), *frames.shape[1:]), np.float32)
        probabilities[:, Label.BACKGROUND] = 1
        labels, landmarks = np.zeros(frames.shape, np.uint8), np.full((len(frames), 5, 2), np.nan)
        with use_cpu_threads(1):
            source = _build_source(frames, spacing_mm)
            detection = self._detect_heart(source)
            if detection:
                self._segment_frames(source, detection, spacing_mm, probabilities, labels, landmarks)
        view_probabilities = detection.view_probabilities.tolist() if detection else [0.0, 0.0, 0.0, 1.0]
        return ViewSegmentation(
            probabilities,
            labels,
            mitral_hinges=landmarks[:, :2],
            tricuspid_hinges=landmarks[:, 2:4],
            apex=landmarks[:, 4],
            view_probabilities=dict(zip(VIEW_NAMES, view_probabilities, strict=True)),
            confidence=detection.confidence if detection else 0.0,
        )

    def _detect_heart(self, source: _Source) -> _Detection | None:
        best: _Detection | None = None
        for pixel_mm in SEARCH_PIXEL_SIZES_MM:
            pose = self._search_image(source, pixel_mm)
            pose = pose and self._refine_pose(source, pose)
            if pose:
                detection = self._assess_pose(source, pose)
                best = best if best and best.confidence >= detection.confidence else detection
            if best and best.confidence >= MIN_CONFIDENCE:
                break
        return best

    def _search_image(self, source: _Source, pixel_mm: float) -> HeartPose | None:
        """Estimate the pose from the whole first frame, as the mean of two opposite rotations."""
        stride = ARCHITECTURE.stride
        size = int(np.clip(stride * np.ceil(source.extent_mm.max() / pixel_mm / stride), CROP_SIZE, _MAX_SEARCH_SIZE))
        pose = HeartPose(source.extent_mm / 2, np.array([0, pixel_mm * HEART_LENGTH_PIXELS]))
        image = source.sample_crops([0], pose, size)
        # The network is trained on the intensity statistics of a chest, without the air around it.
        margin = (size - CROP_SIZE) // 2
        middle = image[..., margin : size - margin, margin : size - margin]
        image = (image - middle.mean()) / (middle.std() + 1e-3)
        upright, inverted = self._predict_probabilities(torch.cat([image, image.flip(2, 3)]))[0]
        return _estimate_view_pose((upright + inverted[:, ::-1, ::-1]) / 2, pose)

    def _refine_pose(self, source: _Source, pose: HeartPose) -> HeartPose | None:
        """Average the poses on crops of several frames."""
        crops = standardize_images(source.sample_crops(source.get_probe_indices(_PROBE_FRAME_COUNT), pose))
        estimates = [_estimate_view_pose(frame, pose) for frame in self._predict_probabilities(crops)[0]]
        if not (poses := [estimate for estimate in estimates if estimate]):
            return None
        return HeartPose(np.mean([item.center for item in poses], 0), np.mean([item.axis for item in poses], 0))

    def _assess_pose(self, source: _Source, pose: HeartPose) -> _Detection:
        """Classify the view, and compare the labels with those of the transposed crops."""
        crops = standardize_images(source.sample_crops(source.get_probe_indices(_PROBE_FRAME_COUNT), pose))
        probabilities, view_probabilities = self._predict_probabilities(torch.cat([crops, crops.transpose(2, 3)]))
        first, second = np.split(probabilities[:, _LEFT_HEART] > 0.5, 2)
        second = second.swapaxes(2, 3)
        dice = 2 * (first & second).sum((2, 3)) / (first.sum((2, 3)) + second.sum((2, 3)) + 1)
        view_probabilities = view_probabilities.mean(0)
        return _Detection(pose, view_probabilities, float(dice.mean() * (1 - view_probabilities[-1])))

    def _predict_probabilities(self, images: Tensor) -> tuple[Array, Array]:
        """Return the label probabilities [n, labels, rows, columns] and the view probabilities [n, views]."""
        probabilities = np.empty((len(images), len(Label), *images.shape[2:]), np.float32)
        view_probabilities = np.empty((len(images), len(VIEW_NAMES)))

        def predict_image(index: int) -> None:
            logits = self.unet(images[index, None]).contiguous()
            label_probabilities = logits[:, : len(Label)].softmax(1)
            probabilities[index] = to_array(label_probabilities[0])
            view_logits = pool_view_logits(logits, label_probabilities[:, Label.CAVITY, None])
            view_probabilities[index] = to_array(view_logits[0].softmax(0))

        run_in_thread_pool(predict_image, range(len(images)))
        return probabilities, view_probabilities

    def _segment_frames(
        self,
        source: _Source,
        detection: _Detection,
        spacing_mm: Array,
        probabilities: Array,
        labels: Array,
        landmarks: Array,
    ) -> None:
        """Fill the output arrays `probabilities`, `labels` and `landmarks`."""
        pose, view_name = detection.pose, VIEW_NAMES[detection.view_probabilities.argmax()]
        absent_labels = _ABSENT_LABELS.get(view_name, [])
        window, crop_points = _find_crop_window(pose, spacing_mm, labels.shape[1:])
        right_heart_offsets = np.zeros(len(labels))

        def segment_frame(index: int) -> None:
            image = standardize_images(source.sample_crops([index], pose))
            direct, mirrored = self.unet(torch.cat([image, image.flip(3)]))[:, : len(Label)].contiguous()
            logits = (direct + mirrored.flip(2)) / 2
            logits[absent_labels] = -torch.inf
            crop = to_array(logits.softmax(0))
            remove_islands(crop)
            fill_holes(crop)
            points = find_landmarks(crop)
            straighten_base(crop, points[:2], points[4])
            landmarks[index] = ((points - _CROP_CENTER) @ pose.crop_matrix + pose.center) / spacing_mm - 0.5
            right_heart_offsets[index] = crop[Label.RIGHT_VENTRICLE].sum(0) @ (np.arange(CROP_SIZE) - points[4, 0])
            restored = sample_images(to_tensor(crop)[None], crop_points)[0]
            restored[Label.BACKGROUND] = (1 - restored[1:].sum(0)).clamp(min=0)
            probabilities[index, :, *window] = to_array(restored)
            labels[index, *window] = to_array(restored.max(0).indices)

        run_in_thread_pool(segment_frame, range(len(labels)))
        labels[labels == Label.AORTA] = Label.BACKGROUND
        # Each pair runs from left to right in the crop. Reverse the one whose septal point is on the right.
        pair = slice(0, 2) if np.nansum(right_heart_offsets) > 0 else slice(2, 4)
        landmarks[:, pair] = landmarks[:, pair][:, ::-1].copy()


def _validate_inputs(frames: ArrayLike, pixel_spacing_mm: ArrayLike) -> tuple[Array, Array]:
    """Return finite float32 frames and the spacing as (x, y)."""
    frames, spacing_mm = np.asarray(frames, np.float32), np.asarray(pixel_spacing_mm, float)
    if frames.ndim != 3 or not len(frames) or min(frames.shape[1:]) < 2:
        raise InputError(f"frames must have the shape [frames, rows, columns], but has {list(frames.shape)}.")
    low, high = PIXEL_SPACING_RANGE_MM
    if spacing_mm.shape not in ((), (2,)) or not np.all((low <= spacing_mm) & (spacing_mm <= high)):
        raise InputError(
            f"pixel_spacing_mm must be one or two values from {low} to {high} mm, but is {spacing_mm.tolist()}. "
            "Check the unit in the view's header."
        )
    return np.nan_to_num(frames, nan=0, posinf=0, neginf=0), np.broadcast_to(spacing_mm, 2)[::-1]


def _build_source(frames: Array, spacing_mm: Array) -> _Source:
    low, high = np.percentile(frames[:: max(len(frames) // 4, 1)], [0, 99.5]).tolist()
    normalized = ((to_tensor(frames)[:, None] - low) / (high - low or 1)).clamp_(0, 1.2)
    extent_mm = spacing_mm * frames.shape[:0:-1]
    if spacing_mm.min() < _MIN_SOURCE_PIXEL_MM:
        size = np.ceil(extent_mm / np.maximum(spacing_mm, _MIN_SOURCE_PIXEL_MM)).astype(int)[::-1].tolist()
        normalized = functional.interpolate(normalized, size, mode="bilinear", antialias=True)
    return _Source(normalized, extent_mm)


def _estimate_view_pose(probabilities: Array, crop_pose: HeartPose) -> HeartPose | None:
    """Return the pose in mm of the heart in `probabilities`, a square crop at `crop_pose`; None if implausible."""
    remove_islands(probabilities)
    pose = estimate_pose(probabilities.argmax(0))
    if pose is None:
        return None
    axis = pose.axis @ crop_pose.crop_matrix
    if not HEART_LENGTH_RANGE_MM[0] <= np.linalg.norm(axis) <= HEART_LENGTH_RANGE_MM[1]:
        return None
    return HeartPose((pose.center - (probabilities.shape[-1] - 1) / 2) @ crop_pose.crop_matrix + crop_pose.center, axis)


def _find_crop_window(pose: HeartPose, spacing_mm: Array, shape: tuple[int, ...]) -> tuple[tuple[slice, slice], Tensor]:
    """Return the rows and columns of a view that the crop covers, and their positions [1, rows, columns, 2] in it."""
    half_extent_mm = abs(pose.crop_matrix).sum(0) * CROP_SIZE / 2
    size = np.array(shape[::-1])
    start = np.clip((pose.center - half_extent_mm) // spacing_mm, 0, size - 1).astype(int)
    stop = np.clip((pose.center + half_extent_mm) // spacing_mm + 1, start + 1, size).astype(int)
    positions_mm = (np.stack(np.meshgrid(*map(np.arange, start, stop)), -1) + 0.5) * spacing_mm
    crop_points = (positions_mm - pose.center) @ np.linalg.inv(pose.crop_matrix) + _CROP_CENTER
    return (slice(start[1], stop[1]), slice(start[0], stop[0])), to_tensor(crop_points)[None]
