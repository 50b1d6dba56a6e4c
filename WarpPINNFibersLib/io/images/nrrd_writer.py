"""Writes 4D NRRD files. ITK's writer accepts only paths, and does not detect a full disk."""

import gzip
from collections.abc import Sequence
from typing import BinaryIO, Literal

import numpy as np

from ...core.geometry import Array, Grid

_TYPE_NAMES = {"float32": "float", "float64": "double"}
"""NRRD's names of the NumPy types that it names differently."""
_GZIP_LEVEL = 6


def write_nrrd(
    file: BinaryIO,
    values: Array,
    grid: Grid,
    kind: Literal["list", "vector"],
    *,
    extra_lines: Sequence[str] = (),
    number_format: str = "",
    compress: bool = False,
) -> None:
    """Write an array with three spatial axes and one other axis as an attached, little-endian NRRD file in LPS.

    Args:
        file: The open destination.
        values: [n, k, j, i] for the kind "list", or [k, j, i, n] for the kind "vector". Its type is preserved.
        grid: The geometry of the spatial axes, in LPS mm.
        kind: The NRRD kind of the non-spatial axis.
        extra_lines: Fields and `key:=value` pairs to append to the header.
        number_format: The format specification for the origin and the axes. The default is lossless.
        compress: Whether to use gzip encoding instead of raw.
    """
    values = np.ascontiguousarray(values, values.dtype.newbyteorder("<"))
    *directions, origin = (
        f"({','.join(format(number, number_format) for number in vector)})"
        for vector in (*grid.axes.T.tolist(), grid.origin.tolist())
    )
    kinds = ["domain"] * 3
    axis_index = 0 if kind == "vector" else 3  # NRRD lists the fastest axis first.
    directions.insert(axis_index, "none")
    kinds.insert(axis_index, kind)
    header_lines = [
        "NRRD0004",
        f"type: {_TYPE_NAMES.get(values.dtype.name, values.dtype.name)}",
        "dimension: 4",
        "space: left-posterior-superior",
        f"sizes: {' '.join(map(str, values.shape[::-1]))}",
        f"space directions: {' '.join(directions)}",
        f"kinds: {' '.join(kinds)}",
        "endian: little",
        f"encoding: {'gzip' if compress else 'raw'}",
        f"space origin: {origin}",
        *extra_lines,
    ]
    voxels = values.reshape(-1).view(np.uint8).data
    file.write("\n".join([*header_lines, "\n"]).encode())
    file.write(gzip.compress(voxels, _GZIP_LEVEL, mtime=0) if compress else voxels)
