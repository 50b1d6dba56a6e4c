"""Reads NRRD and MetaImage files with ITK."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ...core.errors import InputError
from ...core.geometry import Array, Box, Grid
from ..ascii_paths import create_ascii_directory, stage_input_file
from .itk_io import suppress_itk_warnings
from .nrrd_header import build_list_axis_header, convert_to_lps_mm, get_time_unit_ms, parse_fields, read_header_lines
from .volume_header import VolumeHeader


def read_itk_header(path: Path, file_role: str, is_nrrd: bool) -> VolumeHeader:
    """Read the header of a NRRD or MetaImage file, with its non-spatial axis at any position.

    Args:
        path: The file.
        file_role: Its name in messages, such as "The cine".
        is_nrrd: True for NRRD, False for MetaImage.

    Returns:
        The unvalidated header, in LPS mm.

    Raises:
        InputError: If the voxel type, the number of axes or the unit of length is unsupported.
        RuntimeError: If the file is damaged.
    """
    with _open_reader(path, is_nrrd) as reader:
        reader.ReadImageInformation()
    fields = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys() if _is_valid_unicode(key)}
    if is_nrrd:
        fields |= parse_fields(read_header_lines(path))
    rank, component_count = reader.GetDimension(), reader.GetNumberOfComponents()
    voxel_type = sitk.GetPixelIDValueAsString(reader.GetPixelID())
    if "RGB" in fields.get("kinds", "") or "complex" in voxel_type:
        raise InputError(
            f"{file_role} has colour or complex voxels ({voxel_type}). Give one real number for each voxel and frame."
        )
    if rank > 4 or (rank == 4 and component_count > 1):
        raise InputError(
            f"{file_role} has a fifth axis as well as a fourth: its size is {' x '.join(map(str, reader.GetSize()))}, "
            f"with {component_count} value(s) in each voxel. Give one real number for each voxel and frame."
        )
    size, spacing, origin, direction = np.ones(4, int), np.ones(4), np.zeros(4), np.eye(4)
    size[:rank], spacing[:rank], origin[:rank] = reader.GetSize(), reader.GetSpacing(), reader.GetOrigin()
    direction[:rank, :rank] = np.reshape(reader.GetDirection(), (rank, rank))
    fourth_axis = int(np.argmax(abs(direction[3])))
    spatial_axes = [axis for axis in range(4) if axis != fourth_axis]
    column_count, row_count, slice_count = size[spatial_axes].tolist()
    grid = Grid((slice_count, row_count, column_count), origin[:3], spacing[spatial_axes], direction[:3, spatial_axes])
    return VolumeHeader(
        convert_to_lps_mm(grid, fields, file_role) if is_nrrd else grid,
        int(size[fourth_axis]) if rank == 4 else component_count,
        partial(_read_voxels, path, is_nrrd, grid.shape, fourth_axis if rank == 4 else None),
        float(spacing[fourth_axis]) if rank == 4 else None,
        time_unit_ms=get_time_unit_ms(fields),
        fields=fields,
    )


def _read_voxels(path: Path, is_nrrd: bool, shape: tuple[int, ...], fourth_axis: int | None, box: Box) -> Array:
    """Read `box`. `fourth_axis` counts from the fastest axis, and is None if the volumes are vector components."""
    with _open_reader(path, is_nrrd) as reader:
        image = reader.Execute()
    array = sitk.GetArrayViewFromImage(image)
    if fourth_axis is None:
        return np.moveaxis(array.reshape(*shape, -1), -1, 0)[:, *box].copy()
    return np.moveaxis(array, 3 - fourth_axis, 0)[:, *box].copy()


@contextmanager
def _open_reader(path: Path, is_nrrd: bool) -> Iterator[sitk.ImageFileReader]:
    path.open("rb").close()  # ITK would report a permission error as a damaged file.
    reader = sitk.ImageFileReader()
    reader.SetImageIO("NrrdImageIO" if is_nrrd else "MetaImageIO")
    with suppress_itk_warnings(), stage_input_file(path) as ascii_path, ExitStack() as cleanup:
        if is_nrrd and (header := build_list_axis_header(ascii_path)):
            ascii_path = cleanup.enter_context(create_ascii_directory()) / "header.nhdr"
            ascii_path.write_bytes(header)
        reader.SetFileName(str(ascii_path))
        yield reader


def _is_valid_unicode(text: str) -> bool:
    """Return False if `text` has surrogate escapes of undecodable bytes, on which SimpleITK terminates the process."""
    return text.encode(errors="ignore").decode() == text
