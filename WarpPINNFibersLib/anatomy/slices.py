"""The plane of the short-axis slices, and in-plane sampling shared by both ventricles."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage

from ..core.geometry import Array, Grid, normalise_vectors

MIN_DUPLICATE_RUN_COUNT = 3
"""Interior runs of identical slices that indicate a resampled stack. One or two may be a user's copy and paste."""


@dataclass(frozen=True, eq=False)
class SlicePlane:
    """Right-handed axes of the slices. Angles increase from `x_axis` towards `y_axis`, heights along `normal`."""

    x_axis: Array
    normal: Array

    @classmethod
    def from_grid(cls, grid: Grid) -> Self:
        """Return the plane spanned by the first two axes of `grid`."""
        return cls(grid.direction[:, 0], normalise_vectors(np.cross(grid.direction[:, 0], grid.direction[:, 1])))

    @cached_property
    def y_axis(self) -> Array:
        """The second in-plane axis."""
        return np.cross(self.normal, self.x_axis)

    def compute_directions(self, angles: Array | float) -> Array:
        """Convert in-plane `angles` [...] in radians to unit vectors [..., 3]."""
        return np.multiply.outer(np.cos(angles), self.x_axis) + np.multiply.outer(np.sin(angles), self.y_axis)

    def compute_angles(self, vectors: Array) -> Array:
        """Convert `vectors` [..., 3] to in-plane angles [...] in radians, from −π to π."""
        return np.arctan2(vectors @ self.y_axis, vectors @ self.x_axis)

    def compute_heights(self, grid: Grid, slice_indices: Array) -> Array:
        """Compute the positions of slices along `normal`.

        Args:
            grid: Grid of the stack.
            slice_indices: Indices [n], which may be fractional.

        Returns:
            Heights [n] in mm.
        """
        offsets = np.multiply.outer(slice_indices, grid.axes[:, 2])
        origins = grid.origin + offsets
        return origins @ self.normal


def wrap_angles(angles: Array) -> Array:
    """Return `angles` in radians, wrapped to the range from −π to π."""
    return (angles + np.pi) % (2 * np.pi) - np.pi


def sample_slice(image: Array, grid: Grid, points_lps: Array, fill_value: float = 0.0) -> Array:
    """Interpolate one slice linearly at points in its plane.

    Args:
        image: Slice [j, i].
        grid: Grid of the volume that holds the slice.
        points_lps: Points [..., 3] in mm.
        fill_value: Value outside the image.

    Returns:
        Values [...].
    """
    i, j, _ = np.moveaxis(grid.to_index(points_lps), -1, 0)
    return ndimage.map_coordinates(image, [j, i], output=float, order=1, mode="grid-constant", cval=fill_value)


def sample_rays(mask: Array, grid: Grid, centre_lps: Array, directions: Array, radii: Array) -> Array:
    """Interpolate one slice's mask linearly along rays.

    Args:
        mask: Slice [j, i].
        grid: Grid of the volume that holds the slice.
        centre_lps: Origin [3] of the rays, in the slice's plane.
        directions: In-plane unit vectors [n, 3].
        radii: Sample distances [m] in mm.

    Returns:
        Values [m, n] from 0 to 1.
    """
    index = grid.to_index(np.vstack([centre_lps, centre_lps + directions]))[:, 1::-1].T
    start, steps = index[:, :1, None], (index[:, 1:] - index[:, :1])[:, None]
    return ndimage.map_coordinates(mask, start + radii[:, None] * steps, output=float, order=1, mode="grid-constant")


def find_labelled_slices(*masks: Array) -> Array:
    """Find the slices that were labelled, excluding duplicates from resampling.

    Resampling to thinner slices duplicates each labelled slice, which would give a stepped wall. Only the duplicate at
    the original position is used: the central one of each run, or the outermost where the resampled range ends there.

    Args:
        *masks: Masks [k, j, i] of equal shape.

    Returns:
        Slice indices in increasing order.
    """
    stacked_masks = np.stack(masks, 1)
    is_labelled = np.asarray(stacked_masks.any((1, 2, 3)))
    starts = np.flatnonzero(np.append(True, (stacked_masks[1:] != stacked_masks[:-1]).any((1, 2, 3))))
    stops = np.append(starts[1:], len(is_labelled))
    starts, stops = starts[is_labelled[starts]], stops[is_labelled[starts]]
    run_lengths = (stops - starts)[1:-1]
    if len(run_lengths) < MIN_DUPLICATE_RUN_COUNT or np.median(run_lengths) < 2 or np.ptp(run_lengths) > 1:
        return np.flatnonzero(is_labelled)
    run_centres = (starts + stops - 1) / 2
    run_centres[0] = max(run_centres[1] - run_lengths.mean(), starts[0])
    run_centres[-1] = min(run_centres[-2] + run_lengths.mean(), stops[-1] - 1)
    return np.clip(np.rint(run_centres).astype(int), starts, stops - 1)
