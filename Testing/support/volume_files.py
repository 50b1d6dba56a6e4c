"""Writes a study as volume files in various layouts, and compares what is read back."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from WarpPINNFibersLib.core.geometry import Grid


def build_label_map(labels, right_ventricle=1, myocardium=2, cavity=3, dtype=np.int16):
    """Build a label map [k, j, i] of `dtype` from `labels`, with the given value for each structure."""
    values = np.zeros(labels.myocardium.shape, dtype)
    values[labels.right_ventricle] = right_ventricle
    values[labels.myocardium] = myocardium
    values[labels.cavity] = cavity
    return values


def reorder_axes(values, grid, order=(0, 1, 2), flips=(False, False, False)):
    """Reorder the axes of an array without moving its voxels in space.

    Args:
        values: [..., k, j, i].
        grid: Its grid.
        order: The permutation of the last three axes, which is applied after `flips`.
        flips: Whether to reverse each of those axes.

    Returns:
        The reordered array and its grid.
    """
    box = tuple(slice(None, None, -1 if flip else 1) for flip in flips)
    grid, ijk = grid.crop_to_box(box), [2 - axis for axis in order[::-1]]
    values = np.moveaxis(values[..., *box], [axis - 3 for axis in order], [-3, -2, -1])
    return values, Grid(values.shape[-3:], grid.origin, grid.spacing[ijk], grid.direction[:, ijk])


def shift_grid(grid, offset_ijk):
    """Return `grid` translated by `offset_ijk` voxels."""
    return replace(grid, origin=grid.to_lps(np.array(offset_ijk)))


def save_volume(path, values, grid, step=0.09, compress=False):
    """Write a volume file with SimpleITK.

    Args:
        path: The destination, whose extension selects the format.
        values: [k, j, i] or [t, k, j, i].
        grid: Its grid.
        step: The spacing of the fourth axis, normally in seconds.
        compress: Whether to compress the voxels.

    Returns:
        `path`.
    """
    if values.ndim == 3:
        image = grid.to_image(values)
    else:
        image = sitk.JoinSeries([grid.to_image(frame) for frame in values], 0.0, step)
    sitk.WriteImage(image, str(path), compress)
    return path


def save_nrrd(path, volumes, grid, kind="list", extra_axis_first=True, extra_lines=()):
    """Write a NRRD file of int16 in RAS, with an extra axis that has no direction.

    Args:
        path: The destination.
        volumes: [n, k, j, i].
        grid: Their grid.
        kind: The NRRD kind of the extra axis, or None to omit the `kinds` field.
        extra_axis_first: Whether the extra axis is the fastest, rather than the slowest.
        extra_lines: Lines to append to the header.

    Returns:
        `path`.
    """
    *axes, origin = ("({},{},{})".format(*vector * [-1, -1, 1]) for vector in (*grid.axes.T, grid.origin))
    data = np.moveaxis(volumes, 0, -1) if extra_axis_first else volumes

    def join_axes(extra_value, spatial_values):
        return " ".join([extra_value, *spatial_values] if extra_axis_first else [*spatial_values, extra_value])

    header = [
        "NRRD0004",
        "type: short",
        "dimension: 4",
        "space: right-anterior-superior",
        f"sizes: {' '.join(map(str, data.shape[::-1]))}",
        f"space directions: {join_axes('none', axes)}",
        *([f"kinds: {join_axes(kind, ['domain'] * 3)}"] if kind else []),
        "endian: little",
        "encoding: raw",
        f"space origin: {origin}",
        *extra_lines,
    ]
    path.write_bytes("\n".join([*header, "", ""]).encode() + data.astype("<i2").tobytes())
    return path


def save_segments(path, masks, grid):
    """Write `masks`, [k, j, i] by name on `grid`, as a Slicer segmentation with a layer each, and return `path`."""
    extra_lines = [
        line
        for index, name in enumerate(masks)
        for line in (f"Segment{index}_Name:={name}", f"Segment{index}_Layer:={index}", f"Segment{index}_LabelValue:=1")
    ]
    return save_nrrd(path, np.array(list(masks.values())), grid, extra_lines=extra_lines)


def patch_bytes(path, offset, values, dtype):
    """Overwrite the file `path` at the byte `offset` with `values`, encoded as `dtype`."""
    content, patch = bytearray(path.read_bytes()), np.array(values, dtype).tobytes()
    content[offset : offset + len(patch)] = patch
    path.write_bytes(content)


def compute_dice(mask, other_mask):
    """Compute the Dice coefficient of two boolean arrays."""
    return 2 * (mask & other_mask).sum() / (mask.sum() + other_mask.sum())


def assert_same_cine(cine, expected, has_times=True):
    """Assert equal voxels and geometry. The times must be equal if `has_times`, and otherwise absent from `cine`."""
    np.testing.assert_array_equal(cine.frames, expected.frames)
    assert cine.frames.dtype == np.float32
    np.testing.assert_allclose(cine.grid.origin, expected.grid.origin, atol=2e-3)
    np.testing.assert_allclose(cine.grid.axes, expected.grid.axes, atol=1e-4)
    assert cine.patient_oriented == expected.patient_oriented
    if has_times:
        np.testing.assert_allclose(cine.times_ms, expected.times_ms, atol=0.01)
    else:
        assert cine.times_ms is None


def assert_same_labels(labels, expected):
    """Assert that the mask of every structure is equal."""
    for structure in ("myocardium", "cavity", "right_ventricle"):
        np.testing.assert_array_equal(getattr(labels, structure), getattr(expected, structure), err_msg=structure)


def assert_same_study(study, expected, has_times=True):
    """Assert equal cines, labels, reference frames and cycle coverage. `has_times` is as in `assert_same_cine`."""
    assert_same_cine(study.stack, expected.stack, has_times)
    assert_same_labels(study.labels, expected.labels)
    for name in ("reference_frame", "whole_cycle", "repeats_first_frame"):
        assert getattr(study, name) == getattr(expected, name), name
