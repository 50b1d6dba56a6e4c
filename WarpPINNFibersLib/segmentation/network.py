"""Inference of the short-axis network: from slices of any size and scale to probabilities on the same pixels."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..core.geometry import Array, Grid
from ..core.tensors import to_tensor
from ..core.threads import run_in_thread_pool, use_cpu_threads
from .unet import Architecture, UNet, standardize_images

PIXEL_MM = 1.5
"""Every image is resampled to this spacing, so that the network can use the heart's physical size."""
CHANNEL_COUNT = 4
"""The slice, its two neighbors, and the same slice at the opposite phase. A missing channel is all zero."""
CLASS_COUNT = 4
"""Background, RV cavity, LV myocardium and LV cavity."""
ARCHITECTURE = Architecture(CHANNEL_COUNT, CLASS_COUNT, widths=(32, 64, 96, 128), is_phase_conditioned=True)
NEIGHBOR_DISTANCE_MM = 9
MAX_INTENSITY_PERCENTILE = 99.5
"""Brighter pixels are fat next to the coil, which would otherwise reduce the heart's contrast."""
_MAX_BATCH_PIXEL_COUNT = 60_000
"""Keeps a layer's activations within the CPU cache."""
_FLIP_AXES = ((), (-1,), (-2, -1), (-2,))


class Segmenter:
    """The trained short-axis U-Net, ready for inference on the CPU."""

    def __init__(self, path: Path, name: str) -> None:
        """Load the weights file `path`. `name` is the identifier that results record."""
        self.unet, self.name = UNet.from_file(path, ARCHITECTURE).fuse_batch_norms(), name

    def predict_probabilities(
        self,
        frames: Array,
        grid: Grid,
        slice_requests: Sequence[tuple[int, int, int]],
        phase_code: float = 0,
        flip_count: int = 1,
    ) -> Array:
        """Predict the class probabilities of some slices.

        Args:
            frames: The cine [t, k, j, i].
            grid: The geometry of `frames`.
            slice_requests: For each slice, the indices (frame, frame at the opposite phase, k).
            phase_code: 1 at end-diastole, -1 at end-systole and 0 if unknown.
            flip_count: The number of mirror images to average over, from 1 to 4.

        Returns:
            Probabilities [len(slice_requests), CLASS_COUNT, j, i].
        """
        size = [max(round(n * mm / PIXEL_MM), 1) for n, mm in zip(grid.shape[1:], grid.spacing[1::-1], strict=True)]
        with use_cpu_threads(1):
            images = _build_inputs(frames, slice_requests, compute_neighbor_offset(grid.spacing[2]), size)
            padding = (0, -size[1] % ARCHITECTURE.stride, 0, -size[0] % ARCHITECTURE.stride)
            images = functional.pad(images, padding, mode="replicate")
        result = np.empty((len(slice_requests), CLASS_COUNT, *grid.shape[1:]), np.float32)
        batch_size = max(_MAX_BATCH_PIXEL_COUNT // images[0, 0].numel(), 1)

        def segment_batch(start: int) -> None:
            batch = slice(start, start + batch_size)
            mean = self._average_over_flips(images[batch], phase_code, flip_count)[..., : size[0], : size[1]]
            resampled = functional.interpolate(mean, grid.shape[1:], mode="bicubic", antialias=True).clamp_(min=0)
            to_tensor(result)[batch] = resampled / resampled.sum(1, keepdim=True)

        run_in_thread_pool(segment_batch, range(0, len(slice_requests), batch_size))
        return result

    def _average_over_flips(self, images: Tensor, phase_code: float, flip_count: int) -> Tensor:
        total = torch.zeros(())
        for axes in _FLIP_AXES[:flip_count]:
            # An in-plane mirror image is also flipped along the stack, which swaps the neighbors' channels.
            inputs = images[:, [0, 2, 1, 3]] if len(axes) == 1 else images
            logits = self.unet(inputs.flip(axes), torch.full([len(images)], float(phase_code)))
            total = total + logits.contiguous().softmax(1).flip(axes)
        return total / flip_count


@lru_cache(maxsize=2)
def load_segmenter(path: Path, name: str) -> Segmenter:
    """Load the network once per process.

    Args:
        path: The weights file.
        name: Its identifier. It contains the file's checksum, so a modified file is loaded again.
    """
    return Segmenter(path, name)


def compute_neighbor_offset(slice_spacing_mm: float) -> int:
    """Return the index offset of the neighbor channels, so that slices `slice_spacing_mm` apart look typical."""
    return max(1, round(NEIGHBOR_DISTANCE_MM / slice_spacing_mm))


def _build_inputs(
    frames: Array, slice_requests: Sequence[tuple[int, int, int]], neighbor_offset: int, size: list[int]
) -> Tensor:
    """Build the network's input [n, CHANNEL_COUNT, *size]. A slice that several channels use is resampled once."""
    channel_indices = [
        index
        for t, opposite_t, k in slice_requests
        for index in ((t, k), (t, k - neighbor_offset), (t, k + neighbor_offset), (opposite_t, k))
    ]
    valid_indices = sorted({(t, k) for t, k in channel_indices if 0 <= k < frames.shape[1]})
    slices = np.nan_to_num(np.array([frames[index] for index in valid_indices], np.float32), False, 0, 0, 0)
    low, high = np.percentile(slices[:, ::3, ::3], [0, MAX_INTENSITY_PERCENTILE]).tolist()
    slices_tensor = ((to_tensor(slices) - low) / (high - low or 1)).clamp_(0, 1.1)
    images = standardize_images(functional.interpolate(slices_tensor[None], size, mode="bilinear", antialias=True)[0])
    images = torch.cat([images, torch.zeros(1, *size)])  # The last image fills the missing channels.
    positions = {index: position for position, index in enumerate(valid_indices)}
    return images[[positions.get(index, -1) for index in channel_indices]].view(-1, CHANNEL_COUNT, *size)
