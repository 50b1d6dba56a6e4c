"""Plausibility checks of a header's geometry: voxel size, orthogonality, and the implied size of the ventricle."""

from dataclasses import replace

import numpy as np

from ...core import diagnostic_codes as codes
from ...core.diagnostics import Diagnostic
from ...core.errors import InputError
from ...core.geometry import Array, Grid, compute_mask_box
from ...core.labels import compute_ventricle_radius

MAX_SKEW_COSINE = 0.02
"""The cosine between two axes, about 1° from orthogonal, up to which the deviation is treated as rounding error."""
_NEGLIGIBLE_SKEW_COSINE = 1e-5
"""The error of single precision or of six decimals, which every program accepts."""
_VOXEL_SIZE_RANGE_MM = (0.02, 100.0)
"""Pixels measure 0.1 mm in a mouse, and at most 0.01 in a human if the unit is in fact metres."""
_MAX_PIXEL_SIZE_MM = 10.0
"""Larger pixels cannot resolve the wall."""
_MAX_THICK_SLICE_COUNT = 32
"""No stack of thick slices has more, and so few slices of 1 mm cannot contain a ventricle."""
_VENTRICLE_WIDTH_RANGE_MM = (2.0, 180.0)
"""The epicardial diameter is 5 mm in a mouse, 30 in a newborn, 65 in an adult and 110 in extreme dilation."""
_MIN_HUMAN_WIDTH_MM = 15.0
_MAX_RODENT_BEAT_MS = 400.0
_LENGTH_TO_WIDTH_RANGE = (0.25, 4.0)
"""The ratio is 1 to 2 for a complete ventricle, and 0.3 for five thin slices of a dilated one."""
_MIN_SLICES_FOR_LENGTH_CHECK = 5
_SPACING_RELATIVE_TOLERANCE = 0.15
"""The difference between two voxel sizes that rounding or resampling explains."""
_REMEDY = "Put the true voxel size, in millimetres, into the headers of the cine and its segmentation."


def format_voxel_size(spacing: Array) -> str:
    """Format a voxel size for a message.

    Args:
        spacing: [3] in mm.

    Returns:
        Text such as `1.56 x 1.56 x 10 mm`.
    """
    return f"{' x '.join(f'{size:.4g}' for size in spacing)} mm"


def scale_grid(grid: Grid, factor: float) -> Grid:
    """Convert a grid to another unit of length.

    Args:
        grid: The grid.
        factor: The multiplier of its origin and spacing.

    Returns:
        The scaled grid.
    """
    return replace(grid, origin=grid.origin * factor, spacing=grid.spacing * factor)


def is_orthogonal(grid: Grid, tolerance: float = MAX_SKEW_COSINE) -> bool:
    """Check whether the axes of a grid are orthonormal.

    Args:
        grid: The grid.
        tolerance: The largest accepted cosine between two axes.

    Returns:
        True if they are, within `tolerance`.
    """
    return np.allclose(grid.direction.T @ grid.direction, np.eye(3), rtol=0, atol=tolerance)


def validate_grid(grid: Grid, file_role: str) -> Grid:
    """Validate the grid of a header, and remove rounding error from its direction.

    Args:
        grid: The grid in LPS mm.
        file_role: The file's name in messages, such as "The cine".

    Returns:
        The grid with orthonormal axes.

    Raises:
        InputError: If the grid is sheared or not finite, or its voxel size is impossible.
    """
    min_size_mm, max_size_mm = _VOXEL_SIZE_RANGE_MM
    if not ((grid.spacing >= min_size_mm) & (grid.spacing <= max_size_mm)).all():
        raise InputError(
            f"{file_role} has an impossible voxel size, {format_voxel_size(grid.spacing)}: its header declares the "
            f"wrong unit. {_REMEDY}"
        )
    if not (np.isfinite(grid.origin).all() and np.isfinite(grid.direction).all()):
        raise InputError(f"{file_role}'s position or orientation is not a number. Export it again.")
    if not is_orthogonal(grid):
        skew_degrees = np.degrees(np.arcsin(min(abs(np.triu(grid.direction.T @ grid.direction, 1)).max(), 1)))
        raise InputError(
            f"{file_role} has a sheared grid: its axes deviate from right angles by {skew_degrees:.1f}°. "
            "Resample it onto an orthogonal grid."
        )
    if is_orthogonal(grid, _NEGLIGIBLE_SKEW_COSINE):
        return grid
    # The axes with the smallest spacing come first, so that the slice plane is preserved.
    axis_order = np.argsort(grid.spacing, kind="stable")
    q, r = np.linalg.qr(grid.direction[:, axis_order])
    return replace(grid, direction=(q * np.sign(np.diag(r)))[:, np.argsort(axis_order)])


def check_cine_voxel_size(grid: Grid, file_role: str) -> tuple[Diagnostic, ...]:
    """Check that a cine's voxel size can resolve a heart, and is not the placeholder of 1 mm.

    Args:
        grid: The cine's grid, with k through-plane.
        file_role: The cine's name in messages.

    Returns:
        A warning if a single slice has the placeholder size, otherwise nothing.

    Raises:
        InputError: If the pixels are too large, or a stack has the placeholder size.
    """
    size_text, slice_count = format_voxel_size(grid.spacing), grid.shape[0]
    if grid.spacing[:2].max() > _MAX_PIXEL_SIZE_MM:
        raise InputError(f"{file_role}'s voxel size is {size_text}, too coarse to show the heart's wall. {_REMEDY}")
    if not np.allclose(grid.spacing, 1, rtol=0, atol=1e-6) or slice_count > _MAX_THICK_SLICE_COUNT:
        return ()
    if slice_count == 1:
        return (codes.PLACEHOLDER_VOXEL_SIZE.create(file=file_role, voxel_size=size_text),)
    raise InputError(
        f"{file_role}'s voxel size is exactly {size_text}, so its {slice_count} slices would span only "
        f"{slice_count} mm. A conversion has lost the size. {_REMEDY}"
    )


def check_same_voxel_size(cine_grid: Grid, label_grid: Grid) -> None:
    """Check that a segmentation with the shape of the cine also has its voxel size.

    Args:
        cine_grid: The canonical grid of the cine.
        label_grid: The canonical grid of the segmentation.

    Raises:
        InputError: If the shapes are equal and the voxel sizes differ, which means that one header has lost its size.
    """
    axes = slice(3 if cine_grid.shape[0] > 1 else 2)
    is_same_size = np.allclose(cine_grid.spacing[axes], label_grid.spacing[axes], rtol=_SPACING_RELATIVE_TOLERANCE)
    if cine_grid.shape == label_grid.shape and not is_same_size:
        raise InputError(
            "The segmentation has as many voxels as the cine, but a voxel size of "
            f"{format_voxel_size(label_grid.spacing)} for the cine's {format_voxel_size(cine_grid.spacing)}. {_REMEDY}"
        )


def check_ventricle_size(ventricle: Array, grid: Grid, times_ms: Array | None = None) -> tuple[Diagnostic, ...]:
    """Check that the voxel size gives the left ventricle a plausible size and shape.

    Args:
        ventricle: The mask [k, j, i] of the wall and the cavity.
        grid: Its grid, with k through-plane.
        times_ms: The frame times [t]. A short beat confirms that a small heart is a rodent's.

    Returns:
        A warning if the heart is as small as a rodent's without that confirmation, otherwise nothing.

    Raises:
        InputError: If the width, or the ratio of length to width, is impossible.
    """
    width_mm = 2 * compute_ventricle_radius(ventricle, grid)
    slice_span = compute_mask_box(ventricle)[0]
    slice_count = slice_span.stop - slice_span.start
    length_mm = slice_count * grid.spacing[2]
    min_length_mm, max_length_mm = np.multiply(_LENGTH_TO_WIDTH_RANGE, width_mm)
    has_invalid_length = slice_count >= _MIN_SLICES_FOR_LENGTH_CHECK and not min_length_mm <= length_mm <= max_length_mm
    size_text = format_voxel_size(grid.spacing)
    if has_invalid_length or not _VENTRICLE_WIDTH_RANGE_MM[0] <= width_mm <= _VENTRICLE_WIDTH_RANGE_MM[1]:
        raise InputError(
            f"With the header's voxel size, {size_text}, the ventricle would be {length_mm:.3g} mm long and "
            f"{width_mm:.3g} mm wide. {_REMEDY}"
        )
    if width_mm < _MIN_HUMAN_WIDTH_MM and (times_ms is None or times_ms[-1] > _MAX_RODENT_BEAT_MS):
        return (codes.RODENT_SIZED_VENTRICLE.create(voxel_size=size_text, width_mm=width_mm),)
    return ()
