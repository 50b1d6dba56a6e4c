"""A labelled region on the cine's grid. It is stored cropped, because a whole-body model has about 100 labels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage

from ...core.geometry import Array, Box, Grid, compute_mask_box

_MARGIN_SLICE_COUNT = 3


@dataclass(frozen=True, eq=False)
class Segment:
    """One label of a segmentation, with its value in the file and its name, if any."""

    mask: Array
    start: Array
    """Grid index (k, j, i) of the mask's first voxel. It may be outside the image."""
    label_value: float = 0
    name: str = ""

    @classmethod
    def from_mask(cls, mask: Array, start: Array, label_value: float = 0, name: str = "") -> Self:
        """Create a segment cropped to the bounding box of a mask.

        Args:
            mask: Non-empty mask [k, j, i].
            start: Grid index (k, j, i) of the first voxel of `mask`.
            label_value: Label value in the file.
            name: Segment name, or "".

        Returns:
            The segment.
        """
        box = compute_mask_box(mask)
        return cls(mask[box], start + [axis_slice.start for axis_slice in box], label_value, name)

    @property
    def key(self) -> int | str:
        """The identifier shown to the user: the name, otherwise the label value."""
        return self.name or (int(self.label_value) if self.label_value % 1 == 0 else f"{self.label_value:g}")

    @cached_property
    def voxel_count(self) -> int:
        """The number of voxels in the mask."""
        return int(np.count_nonzero(self.mask))

    def get_box(self, margin: int = 0) -> Box:
        """Return the mask's box on the grid, padded in-plane by `margin` voxels.

        The bounds may be negative, so pass the box to `within` and do not index an array with it.
        """
        k, j, i = (
            slice(int(start) - padding, int(start) + size + padding)
            for start, size, padding in zip(self.start, self.mask.shape, (0, margin, margin), strict=True)
        )
        return k, j, i

    def extract_mask(self, box: Box) -> Array:
        """Return the mask cropped or zero-padded to `box`, which may be any region of the grid."""
        start, stop = np.array([(axis_slice.start, axis_slice.stop) for axis_slice in box]).T
        result = np.zeros(tuple(stop - start), bool)
        overlap_start, overlap_stop = np.maximum(start, self.start), np.minimum(stop, self.start + self.mask.shape)
        if (overlap_start < overlap_stop).all():
            source = self.mask[*map(slice, overlap_start - self.start, overlap_stop - self.start)]
            result[*map(slice, overlap_start - start, overlap_stop - start)] = source
        return result

    def count_overlap(self, other: "Segment") -> int:
        """Return the number of voxels that are also in `other`."""
        return int(np.count_nonzero(self.mask & other.extract_mask(self.get_box())))

    def replace_mask(self, mask: Array) -> Self:
        """Return a copy with `mask`, which must have the same shape and position."""
        return replace(self, mask=mask)


def compute_index_range(grid: Grid, points_lps: Array) -> tuple[Array, Array] | None:
    """Compute the range of grid indices that encloses some points.

    The range may extend a limited margin beyond the image, so that labels that extend past its edge can be
    distinguished from labels that end there.

    Args:
        grid: Grid of the cine.
        points_lps: Points [n, 3] in mm.

    Returns:
        The first index (k, j, i) and the shape, or None if the points are outside the margin.
    """
    index, shape = grid.to_index(points_lps)[:, ::-1], np.array(grid.shape)
    margin = np.array([_MARGIN_SLICE_COUNT, *(shape[1:] // 4)])
    start = np.maximum(np.floor(index.min(0)), -margin)
    stop = np.minimum(np.ceil(index.max(0)) + 1, shape + margin)
    return (start.astype(int), (stop - start).astype(int)) if (start < stop).all() else None


def resample_mask(mask: Array, source_grid: Grid, grid: Grid) -> tuple[Array, Array] | None:
    """Resample a mask at the voxel centres of another grid, by linear interpolation with a threshold of 0.5.

    The mask is unchanged if the voxel centres of both grids coincide.

    Args:
        mask: Mask [k, j, i].
        source_grid: Grid of `mask`.
        grid: Target grid.

    Returns:
        The resampled mask and the target index (k, j, i) of its first voxel, or None if it is far outside `grid`.
    """
    index_range = compute_index_range(grid, source_grid.corners)
    if index_range is None:
        return None
    start, shape = index_range
    matrix = np.linalg.solve(source_grid.axes, grid.axes)[::-1, ::-1]
    # A small offset breaks ties for centres exactly between two labels, independently of the storage order.
    offset = source_grid.to_index(grid.to_lps(start[::-1] + np.array([3e-3, 2e-3, 1e-3])))[::-1]
    is_voxel_aligned = np.allclose(matrix, matrix.round(), atol=1e-4) and np.allclose(offset, offset.round(), atol=0.05)
    occupancy = ndimage.affine_transform(
        mask.view(np.uint8),
        matrix,
        offset,
        tuple(shape),
        np.float32,
        order=0 if is_voxel_aligned else 1,
        mode="grid-constant",
    )
    return occupancy > 0.5, start
