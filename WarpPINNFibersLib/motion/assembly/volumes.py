"""Preparation of image series for sampling: cropping, intensity normalisation, downsampling and geometry."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from ...core.cine import Cine
from ...core.geometry import Array, Box, Grid
from ...core.tensors import to_tensor
from ...settings import Settings
from ..problem import PyramidData, SamplerData
from ..space import HeartSpace

MIN_PIXEL_MM = 1.1
"""Finer images are downsampled to this spacing, so that their size does not slow the fit."""
CROP_MARGIN_MM = 10.0
"""The allowance for outward motion."""
TYPICAL_SLICE_MM = 9.0
"""Much thinner slices were often interpolated from such slices, and their non-uniform blur would bias tissue towards
the original ones. Averaging over this thickness makes the blur uniform."""


def compute_crop_box(grid: Grid, points_lps: Array, scale: float) -> Box:
    """Compute the part of an image that the fit samples.

    Args:
        grid: The image's voxels.
        points_lps: [n, 3] in and around the heart, in mm.
        scale: The heart's size relative to a human heart.

    Returns:
        All slices, and within them the points' bounding box plus `CROP_MARGIN_MM`.
    """
    return grid.full_box[0], *grid.compute_bounding_box(points_lps, CROP_MARGIN_MM * scale + grid.spacing)[1:]


def average_thin_slices(images: Array, cine: Cine, scale: float) -> Array:
    """Average images over `TYPICAL_SLICE_MM` if their slices are much closer than that.

    Args:
        images: [..., k, j, i] on the slices of `cine`.
        cine: If its header states a slice thickness, the slices were not interpolated and are not averaged.
        scale: The heart's size relative to a human heart.

    Returns:
        An array of the same shape, which is `images` itself if nothing was averaged.
    """
    slice_ratio = TYPICAL_SLICE_MM * scale / cine.grid.spacing[2]
    if slice_ratio <= 2 or cine.grid.shape[0] == 1 or cine.slice_thickness_mm:
        return images
    return ndimage.uniform_filter1d(images, 2 * round(slice_ratio / 2) + 1, -3, mode="nearest")


def assemble_pyramid(
    frames: Array, grid: Grid, scale: float, blur_range_mm: tuple[float, float], shading_removal: float = 0
) -> tuple[PyramidData, Grid]:
    """Describe the pyramid of an image series.

    Args:
        frames: [channel, t, k, j, i].
        grid: The voxels of `frames`.
        scale: The heart's size relative to a human heart.
        blur_range_mm: The Gaussian's σ at the first and the last level, in heart space.
        shading_removal: The fraction of the local mean to subtract.

    Returns:
        The pyramid's data, and the grid of its downsampled images.
    """
    pixel_mm = grid.spacing[:2] / scale
    stride = np.maximum(MIN_PIXEL_MM / pixel_mm, 1)
    column_count, row_count = np.ceil(np.array(grid.shape[:0:-1]) / stride).astype(int).tolist()
    output_grid = replace(grid, shape=(grid.shape[0], row_count, column_count), spacing=grid.spacing * [*stride, 1])
    data = PyramidData(
        frames=to_tensor(frames),
        pixel_mm=(float(pixel_mm[1]), float(pixel_mm[0])),
        stride=(float(stride[1]), float(stride[0])),
        output_shape=output_grid.shape,
        blur_range_mm=blur_range_mm,
        shading_removal=shading_removal,
    )
    return data, output_grid


def assemble_cine_pyramid(
    cine: Cine, points_lps: Array, reference_frame: int, scale: float, settings: Settings
) -> tuple[PyramidData, Grid]:
    """Crop a cine to the heart, normalise its intensities, and describe its pyramid.

    Args:
        cine: The stack or a long-axis view.
        points_lps: [n, 3] in and around the heart, in mm. Their 1st and 98th intensity percentiles map to 0 and 1.
        reference_frame: The frame on which the percentiles are taken.
        scale: The heart's size relative to a human heart.
        settings: The blurs, the slice smoothing and the shading removal.

    Returns:
        The pyramid's data, and the grid of its downsampled images.
    """
    box = compute_crop_box(cine.grid, points_lps, scale)
    low, high = np.percentile(cine.grid.interpolate_values(cine.frames[reference_frame], points_lps), [1, 98])
    frames = (cine.frames[(None, slice(None), *box)] - float(low)) / float(high - low or 1)
    if settings.slice_smoothing:
        frames = average_thin_slices(frames, cine, scale)
    blur_range_mm = settings.first_blur_mm, settings.last_blur_mm
    return assemble_pyramid(frames, cine.grid.crop_to_box(box), scale, blur_range_mm, settings.shading_removal)


def assemble_plane_sampler(grid: Grid, frame_count: int, space: HeartSpace) -> SamplerData:
    """Locate a single-slice image series in heart space.

    Args:
        grid: The voxels of the sampled images.
        frame_count: The number of images.
        space: The heart space.

    Returns:
        The sampler's data.
    """
    _, row_count, column_count = grid.shape
    matrix, offset = space.compute_index_transform(grid)
    index_scale = np.array([2 / (column_count - 1), 2 / (row_count - 1), 1])
    return SamplerData(
        matrix=to_tensor((matrix * index_scale).T),
        offset=to_tensor((offset * index_scale - [1, 1, 0])[:, None]),
        shape=(frame_count, *grid.shape),
        is_stack=False,
    )


def assemble_stack_sampler(
    grid: Grid, frame_count: int, space: HeartSpace, through_plane: bool, smoothing: float = 0.0
) -> SamplerData:
    """Locate an image series that lies on the stack's slices, and so has their breath-hold offsets.

    Args:
        grid: The voxels of the sampled images.
        frame_count: The number of images.
        space: The heart space.
        through_plane: Whether points may move between slices.
        smoothing: The weight of each adjacent slice, for a point that lies exactly on a slice.

    Returns:
        The sampler's data.
    """
    data = assemble_plane_sampler(grid, frame_count, space)
    return replace(data, is_stack=True, through_plane=through_plane, smoothing=float(smoothing))
