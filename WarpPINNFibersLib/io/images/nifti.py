"""Reads NIfTI-1 and NIfTI-2 files. A valid header yields the same grid as in ITK, and therefore in Slicer.

ITK's reader pads a truncated file with zeros, converts NaN to zero, reads the voxels of an `a.nii` that lies beside
`a.nii.gz`, ignores the sform's voxel size, rejects a rounded sform, and cannot read NIfTI-2.
"""

import gzip
import math
from dataclasses import dataclass, replace
from io import BufferedIOBase
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ...core import diagnostic_codes as codes
from ...core.diagnostics import Diagnostic
from ...core.errors import InputError
from ...core.geometry import Array, Box, Grid, convert_lps_to_ras
from .volume_header import VolumeHeader
from .voxel_size import format_voxel_size, is_orthogonal, scale_grid

# Each field's type and byte offset in NIfTI-1 and in NIfTI-2.
_FIELD_LAYOUTS = {
    "magic": (("S3", 344), ("S3", 4)),
    "datatype": (("i2", 70), ("i2", 12)),
    "dim": (("8i2", 40), ("8i8", 16)),
    "pixdim": (("8f4", 76), ("8f8", 104)),
    "vox_offset": (("f4", 108), ("i8", 168)),
    "scl": (("2f4", 112), ("2f8", 176)),
    "descrip": (("S80", 148), ("S80", 240)),
    "xyzt_units": (("u1", 123), ("i4", 500)),
    "qform_code": (("i2", 252), ("i4", 344)),
    "sform_code": (("i2", 254), ("i4", 348)),
    "quatern": (("3f4", 256), ("3f8", 352)),
    "qoffset": (("3f4", 268), ("3f8", 376)),
    "srow": (("12f4", 280), ("12f8", 400)),
}
_HEADER_BYTES = (348, 540)
_DTYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}
_COLOUR_AND_COMPLEX_TYPES = (32, 128, 1792, 2048, 2304)
_SPACE_UNIT_BITS, _SPACE_UNITS_MM = 0b111, {1: 1000.0, 3: 1e-3}
_TIME_UNIT_BITS, _TIME_UNITS_MS = 0b111000, {0: None, 8: 1000.0, 16: 1.0, 24: 1e-3}
_SCANNER_SPACE_CODE = 1
"""The code of an affine that maps to scanner coordinates, rather than to those of another image or an atlas."""
_SPACING_RELATIVE_TOLERANCE = 0.01
"""The difference between a header's two voxel sizes that rounding to fewer digits explains."""


def read_nifti_header(path: Path, file_role: str) -> VolumeHeader:
    """Read the header of a .nii or .nii.gz file.

    Args:
        path: The file.
        file_role: Its name in messages, such as "The cine".

    Returns:
        The unvalidated header, in LPS mm.

    Raises:
        InputError: If the voxel type or the number of axes is unsupported, or the two voxel sizes disagree.
        ValueError, KeyError, EOFError: If the file is damaged.
    """
    with _open_file(path) as file:
        header, byte_order, header_bytes = _parse_header(file.read(max(_HEADER_BYTES)))
    if header["datatype"] in _COLOUR_AND_COMPLEX_TYPES:
        raise InputError(
            f"{file_role} has colour or complex voxels (NIfTI datatype {header['datatype']}). "
            "Give one real number for each voxel and frame."
        )
    rank, *sizes = header["dim"].tolist()
    column_count, row_count, slice_count, *extra_sizes = sizes[:rank] + [1] * (len(sizes) - rank)
    shape, volume_count = (slice_count, row_count, column_count), max(extra_sizes)
    if not 1 <= rank <= len(sizes) or min(*shape, *extra_sizes) < 1:
        raise ValueError
    if math.prod(extra_sizes) > volume_count:
        raise InputError(
            f"{file_role} has a fifth axis as well as a fourth, as for echoes or complex parts: its size is "
            f"{' x '.join(map(str, sizes[:rank]))}. Save the first echo's magnitude images as a 4D file."
        )
    slope, intercept = np.nan_to_num(header["scl"], posinf=0, neginf=0).tolist()
    reader = _VoxelReader(
        path,
        (volume_count, *shape),
        np.dtype(byte_order + _DTYPES[header["datatype"]]),
        max(int(np.nan_to_num(header["vox_offset"])), header_bytes + 4),  # Four bytes of extension flags follow.
        (slope, intercept) if slope else (1.0, 0.0),
    )
    grid, alternative_grid, diagnostics = _resolve_grids(header, shape, file_role)
    time_unit_code = header["xyzt_units"] & _TIME_UNIT_BITS
    return VolumeHeader(
        grid,
        volume_count,
        reader.read_voxels,
        float(header["pixdim"][4]) if extra_sizes[0] > 1 and time_unit_code in _TIME_UNITS_MS else None,
        time_unit_ms=_TIME_UNITS_MS.get(time_unit_code),
        step_is_repetition_time=header["descrip"].startswith(b"TE="),  # The description that dcm2niix writes.
        alternative_grid=alternative_grid,
        diagnostics=diagnostics,
    )


def _open_file(path: Path) -> BufferedIOBase:
    """Detect compression from the content, since browsers decompress a download without renaming it."""
    with path.open("rb") as file:
        is_compressed = file.read(2) == b"\x1f\x8b"
    return gzip.GzipFile(path) if is_compressed else path.open("rb")


def _parse_header(content: bytes) -> tuple[dict[str, Any], str, int]:
    """Return the fields, byte order and length. The length comes first, and determines the byte order and version."""
    byte_order: Literal["<", ">"] = "<" if int.from_bytes(content[:4], "little") in _HEADER_BYTES else ">"
    header_bytes = int(np.frombuffer(content, f"{byte_order}i4", 1)[0])
    version_index = _HEADER_BYTES.index(header_bytes)
    header = {}
    for name, layouts in _FIELD_LAYOUTS.items():
        type_code, offset = layouts[version_index]
        value = np.frombuffer(content, np.dtype(type_code).newbyteorder(byte_order), 1, offset)[0]
        header[name] = value.item() if value.ndim == 0 else value.astype(float if "f" in type_code else int)
    if not header["magic"].startswith(b"n+"):
        raise ValueError
    return header, byte_order, header_bytes


def _resolve_grids(
    header: dict[str, Any], shape: tuple[int, int, int], file_role: str
) -> tuple[Grid, Grid | None, tuple[Diagnostic, ...]]:
    """Return the grid to use, the grid of the other affine if it differs, and notes on the selection."""
    # Writers store 0 or 1 for an unknown voxel size.
    pixdim = np.nan_to_num(abs(header["pixdim"][1:4]), posinf=0)
    pixdim[pixdim == 0] = 1
    qform = _build_qform_grid(header, shape, pixdim) if header["qform_code"] > 0 else None
    sform = _build_sform_grid(header, shape) if header["sform_code"] > 0 else None
    diagnostics: tuple[Diagnostic, ...] = ()
    # ITK's rule, except that a qform is a placeholder if it lacks a voxel size that the sform has.
    only_sform_has_spacing = (
        sform is not None and ((pixdim == 1) & ~np.isclose(sform.spacing, 1, rtol=_SPACING_RELATIVE_TOLERANCE)).any()
    )
    if sform is not None and (qform is None or header["sform_code"] == _SCANNER_SPACE_CODE or only_sform_has_spacing):
        grid, alternative = replace(sform, spacing=_reconcile_spacing(sform.spacing, pixdim, file_role)), qform
        if only_sform_has_spacing:
            alternative = None
            diagnostics = (codes.VOXEL_SIZE_FROM_SFORM.create(file=file_role),)
    else:
        grid, alternative = qform or Grid(shape, np.zeros(3), pixdim, np.eye(3)), None
        if sform is not None and is_orthogonal(sform):
            alternative = replace(sform, spacing=np.where(np.isclose(sform.spacing, 1), pixdim, sform.spacing))
    if alternative is not None and alternative.is_equivalent_to(grid):
        alternative = None
    unit_mm = _SPACE_UNITS_MM.get(header["xyzt_units"] & _SPACE_UNIT_BITS, 1.0)
    return scale_grid(grid, unit_mm), alternative and scale_grid(alternative, unit_mm), diagnostics


def _build_qform_grid(header: dict[str, Any], shape: tuple[int, int, int], pixdim: Array) -> Grid | None:
    vector = header["quatern"]
    if not np.isfinite([vector, header["qoffset"]]).all():
        return None
    # For a rotation by 180° the real part is 0, and the square root would only amplify the vector's rounding error.
    real_squared = 1 - vector @ vector
    real, vector = (math.sqrt(real_squared), vector) if real_squared > 1e-7 else (0.0, vector / np.linalg.norm(vector))
    cross_matrix = np.cross(np.eye(3), vector)
    rotation = np.eye(3) + 2 * real * cross_matrix + 2 * cross_matrix @ cross_matrix
    direction_ras = rotation * [1, 1, -1 if header["pixdim"][0] < 0 else 1]
    return Grid(shape, convert_lps_to_ras(header["qoffset"]), pixdim, convert_lps_to_ras(direction_ras.T).T)


def _build_sform_grid(header: dict[str, Any], shape: tuple[int, int, int]) -> Grid | None:
    """Return None if the sform has a zero axis or is not finite."""
    *axes, origin = convert_lps_to_ras(header["srow"].reshape(3, 4).T)
    spacing = np.linalg.norm(axes, axis=1)
    is_valid = np.isfinite(header["srow"]).all() and spacing.all()
    return Grid(shape, origin, spacing, np.transpose(axes) / spacing) if is_valid else None


def _reconcile_spacing(sform_spacing: Array, pixdim: Array, file_role: str) -> Array:
    """Return the voxel size on which both agree. Along an axis where one of them is 1, the other is used."""
    is_equal = np.isclose(sform_spacing, pixdim, rtol=_SPACING_RELATIVE_TOLERANCE, atol=0)
    sform_is_one = np.isclose(sform_spacing, 1)
    if not (is_equal | sform_is_one | (pixdim == 1)).all():
        raise InputError(
            f"{file_role}'s header gives two voxel sizes: {format_voxel_size(sform_spacing)} in its sform, and "
            f"{format_voxel_size(pixdim)} in pixdim. Save it again with the true one in both."
        )
    return np.where(is_equal | sform_is_one, pixdim, sform_spacing)


@dataclass(frozen=True)
class _VoxelReader:
    path: Path
    shape: tuple[int, int, int, int]
    dtype: np.dtype
    byte_offset: int
    scaling: tuple[float, float]
    """Slope and intercept."""

    def read_voxels(self, box: Box) -> Array:
        """Read one volume at a time, so that only the voxels in `box` accumulate in memory."""
        volumes, volume_bytes = [], math.prod(self.shape[1:]) * self.dtype.itemsize
        with _open_file(self.path) as file:
            file.seek(self.byte_offset)
            for _ in range(self.shape[0]):
                volume = np.frombuffer(file.read(volume_bytes), self.dtype).reshape(self.shape[1:])
                volumes.append(volume[box].astype(self.dtype.newbyteorder("=")))
            file.read(2**20)  # gzip verifies its checksum at the end of the file.
        slope, intercept = self.scaling
        return np.stack(volumes) if self.scaling == (1, 0) else np.stack(volumes) * slope + intercept
