"""Voxel lattices and surfaces in physical space: millimetres, LPS as in ITK."""

from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

Array = NDArray[Any]
Box = tuple[slice, slice, slice]
"""An index range along each axis of an array [k, j, i]."""

GRID_TOLERANCE_VOXELS = 0.05
"""The largest offset between equal grids, which allows for rounding in file headers."""


def convert_lps_to_ras(points: Array) -> Array:
    """Convert `points` or vectors [..., 3] from LPS to RAS by negating x and y. The function is its own inverse."""
    return np.asarray(points) * np.array([-1, -1, 1], np.int8)


def compute_mask_box(mask: Array) -> Box:
    """Return the bounding box of `mask` [k, j, i], which must not be empty."""
    axis_indices = [np.flatnonzero(mask.any(axis=other_axes)) for other_axes in ((1, 2), (0, 2), (0, 1))]
    k, j, i = (slice(int(indices[0]), int(indices[-1]) + 1) for indices in axis_indices)
    return k, j, i


def normalise_vectors(vectors: Array) -> Array:
    """Scale `vectors` [..., d] to length 1. Zero vectors stay zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


@dataclass(frozen=True, eq=False)
class Grid:
    """A voxel lattice in LPS mm. Indices and spacing are ordered (i, j, k); arrays on it have the axes [k, j, i]."""

    shape: tuple[int, int, int]
    """Array shape: slices, rows, columns."""
    origin: Array
    """Centre of voxel (0, 0, 0)."""
    spacing: Array
    direction: Array
    """Its columns are the unit vectors of i, j and k. It may be left-handed."""

    @classmethod
    def from_image(cls, image: Any) -> Self:
        """Return the grid of `image`, a 3D SimpleITK image."""
        column_count, row_count, slice_count = image.GetSize()
        direction = np.reshape(image.GetDirection(), (3, 3))
        shape = (slice_count, row_count, column_count)
        return cls(shape, np.array(image.GetOrigin()), np.array(image.GetSpacing()), direction)

    @property
    def axes(self) -> Array:
        """Its columns are one voxel's step along i, j and k."""
        return self.direction * self.spacing

    @property
    def normal(self) -> Array:
        """The unit vector from one slice to the next."""
        return self.direction[:, 2]

    @property
    def voxel_volume(self) -> float:
        """In mm³."""
        return float(abs(np.linalg.det(self.axes)))

    def to_lps(self, index_ijk: Array) -> Array:
        """Convert continuous indices `index_ijk` [..., 3] to LPS mm."""
        return index_ijk @ self.axes.T + self.origin

    def to_index(self, points_lps: Array) -> Array:
        """Convert `points_lps` [..., 3] in mm to continuous (i, j, k)."""
        return (points_lps - self.origin) @ np.linalg.inv(self.axes).T

    def compute_voxel_centres(self, mask: Array | None = None) -> Array:
        """Return the centres [n, 3] in LPS mm of the voxels in `mask` [k, j, i], or of all, in array order."""
        return self.to_lps(np.argwhere(np.ones(self.shape, bool) if mask is None else mask)[:, ::-1])

    def interpolate_values(self, values: Array, points_lps: Array) -> Array:
        """Interpolate an array trilinearly. Beyond the grid the edge value is repeated.

        Args:
            values: [k, j, i, ...] on this grid.
            points_lps: [n, 3] in mm.

        Returns:
            [n, ...] as float64.
        """
        index_kji = self.to_index(points_lps).T[::-1]
        channels = np.moveaxis(values.reshape(*self.shape, -1), -1, 0)
        samples = [ndimage.map_coordinates(c, index_kji, output=float, order=1, mode="nearest") for c in channels]
        return np.stack(samples, -1).reshape(len(points_lps), *values.shape[3:])

    @property
    def full_box(self) -> Box:
        """The box that contains every voxel."""
        return slice(0, self.shape[0]), slice(0, self.shape[1]), slice(0, self.shape[2])

    @property
    def corners(self) -> Array:
        """[8, 3]: the outer corners of the voxels, in LPS mm."""
        return self.to_lps(np.array(list(product(*[(-0.5, size - 0.5) for size in self.shape[::-1]]))))

    def contains_points(self, points_lps: Array) -> Array:
        """Return whether each of `points_lps` [..., 3], in mm, lies in a voxel."""
        index = self.to_index(points_lps)
        return ((index >= -0.5) & (index <= np.array(self.shape[::-1]) - 0.5)).all(-1)

    def compute_bounding_box(self, points_lps: Array, margin_mm: float | Array = 0.0) -> Box:
        """Compute the bounding box of points along the grid's axes.

        Args:
            points_lps: [n, 3] in mm.
            margin_mm: Added on each side: one value, or one for each of (i, j, k).

        Returns:
            The voxels whose centres lie within the enlarged extent. The box may be empty.
        """
        index = self.to_index(points_lps)
        margin = margin_mm / self.spacing + 0.01  # Includes a point on a voxel centre despite rounding.
        start = np.clip(np.ceil(index.min(0) - margin), 0, self.shape[::-1]).astype(int)
        stop = np.clip(np.floor(index.max(0) + margin) + 1, start, self.shape[::-1]).astype(int)
        i, j, k = (slice(int(a), int(b)) for a, b in zip(start, stop, strict=True))
        return k, j, i

    def is_equivalent_to(self, other: "Grid") -> bool:
        """Return whether `other` has the same voxels in the same order, within `GRID_TOLERANCE_VOXELS`."""
        tolerance = GRID_TOLERANCE_VOXELS * self.spacing.min()
        return self.shape == other.shape and np.allclose(self.corners, other.corners, rtol=0, atol=tolerance)

    def crop_to_box(self, box_kji: Box) -> Self:
        """Return the grid of `array[box_kji]`. The slices of `box_kji` may have steps, including negative ones."""
        k, j, i = (range(size)[axis_slice] for size, axis_slice in zip(self.shape, box_kji, strict=True))
        origin = self.to_lps(np.array([i.start, j.start, k.start]))
        step = np.array([i.step, j.step, k.step])
        return type(self)((len(k), len(j), len(i)), origin, self.spacing * abs(step), self.direction * np.sign(step))

    def to_image(self, values: Array) -> Any:
        """Return a SimpleITK image of `values` [k, j, i], or a vector image of `values` [k, j, i, c]."""
        import SimpleITK as sitk  # Slow to import, and most users of a grid never write one.

        image = sitk.GetImageFromArray(values, isVector=values.ndim == 4)
        image.SetOrigin(self.origin.tolist())
        image.SetSpacing(self.spacing.tolist())
        image.SetDirection(self.direction.ravel().tolist())
        return image


@dataclass(frozen=True, eq=False)
class Surface:
    """A triangle mesh whose triangles run anticlockwise seen from outside."""

    points: Array
    """[n, 3] in LPS mm."""
    triangles: Array
    """[m, 3] indices into `points`."""
