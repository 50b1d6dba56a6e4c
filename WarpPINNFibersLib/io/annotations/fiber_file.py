"""Reads fiber directions from a vector image or a mesh, without converting their coordinates."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ...core.geometry import Array
from ..images.volume_file import VolumeFile
from .mesh_file import MESH_READERS, read_mesh

_FIBER_ARRAY_PREFIXES = ("fib", "f0")
"""Matched case-insensitively against the names of a mesh's arrays."""


@dataclass(frozen=True, eq=False)
class StoredVectors:
    """Points [n, 3] and their vectors [n, 3], in the coordinate system of the file."""

    points: Array
    vectors: Array
    image_axes: Array | None
    """The unit vectors of i, j and k as columns; None for a mesh."""


def read_fiber_file(path: Path) -> StoredVectors:
    """Read fiber directions.

    Args:
        path: A vector image, or a mesh with a vector array on its points or cells.

    Returns:
        The points that have a finite, non-zero vector, and those vectors.

    Raises:
        InputError: If the file is missing or damaged, or has no unambiguous, non-zero vectors.
    """
    if not path.is_file():
        raise InputError('The fibers must be "rule", "ldrb" or a vector image or mesh, and there is no such file.')
    field = _read_mesh_vectors(path) if path.suffix.lower() in MESH_READERS else _read_image_vectors(path)
    is_valid = field.vectors.any(1) & np.isfinite(field.vectors).all(1) & np.isfinite(field.points).all(1)
    if not is_valid.any():
        raise InputError("The fiber file has no vector other than zero. Export it again with its directions.")
    return StoredVectors(field.points[is_valid], field.vectors[is_valid].astype(float), field.image_axes)


def _read_image_vectors(path: Path) -> StoredVectors:
    file = VolumeFile.open(path, "The fiber file")
    if file.volume_count != 3:
        raise InputError(
            f"The fiber image has {file.volume_count} value(s) in each voxel, and a direction needs 3. "
            "From diffusion MRI, give the first eigenvector."
        )
    vectors = np.moveaxis(file.read_voxels(), 0, -1)
    is_nonzero = np.asarray(vectors.any(-1))
    return StoredVectors(file.grid.compute_voxel_centres(is_nonzero), vectors[is_nonzero], file.grid.direction)


def _read_mesh_vectors(path: Path) -> StoredVectors:
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkFiltersCore import vtkCellCenters

    mesh = read_mesh(path, "The fiber mesh")
    arrays = [
        (array, is_cell_data)
        for data, is_cell_data in ((mesh.GetPointData(), False), (mesh.GetCellData(), True))
        for array in map(data.GetArray, range(data.GetNumberOfArrays()))
        if array is not None and array.GetNumberOfComponents() == 3 and array is not data.GetNormals()
    ]
    names = [array.GetName() or "" for array, _ in arrays]
    candidate_names = [name for name in names if name.lower().startswith(_FIBER_ARRAY_PREFIXES)] or names
    if len(set(candidate_names)) != 1:
        problem = f"has the vector arrays {', '.join(map(repr, names))}" if names else "has no array of vectors"
        raise InputError(f"The fiber mesh {problem}. It needs one of three components, named 'fibers'.")
    array, is_cell_data = arrays[names.index(candidate_names[0])]
    if is_cell_data:
        centre_filter = vtkCellCenters()
        centre_filter.SetInputData(mesh)
        centre_filter.Update()
        mesh = centre_filter.GetOutput()
    return StoredVectors(vtk_to_numpy(mesh.GetPoints().GetData()).astype(float), vtk_to_numpy(array).copy(), None)
