"""Reads a mesh file as a VTK data set."""

from importlib import import_module
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ..ascii_paths import stage_input_file
from ..images.volume_file import check_is_file
from ..limits import MAX_MESH_BYTES

MESH_READERS = {
    ".vtp": ("vtkIOXML", "vtkXMLPolyDataReader"),
    ".vtu": ("vtkIOXML", "vtkXMLUnstructuredGridReader"),
    ".vtk": ("vtkIOLegacy", "vtkDataSetReader"),
    ".stl": ("vtkIOGeometry", "vtkSTLReader"),
    ".obj": ("vtkIOGeometry", "vtkOBJReader"),
}
"""VTK module and class by extension. PLY is unsupported, since its reader crashes the process on a truncated file."""
_MAX_KEYWORD_LINE_TOKENS = 5
"""A longer line of a legacy file has values after its keyword."""


def read_mesh(path: Path, file_role: str) -> Any:
    """Read a mesh with all of its arrays.

    Args:
        path: A file with one of the extensions in `MESH_READERS`.
        file_role: Its name in messages, such as "The segmentation".

    Returns:
        A `vtkPointSet`.

    Raises:
        InputError: If the file is missing, too large, damaged or empty.
    """
    from vtkmodules.vtkCommonCore import vtkLogger, vtkOutputWindow, vtkStringOutputWindow  # Slow to import.

    check_is_file(path, file_role)
    if (byte_count := path.stat().st_size) > MAX_MESH_BYTES:
        raise InputError(
            f"{file_role} has {byte_count / 10**6:.0f} MB, and is larger than the limit of "
            f"{MAX_MESH_BYTES // 10**6} MB. Decimate the mesh."
        )
    module_name, class_name = MESH_READERS[path.suffix.lower()]
    reader = getattr(import_module(f"vtkmodules.{module_name}"), class_name)()
    if module_name == "vtkIOLegacy":
        reader.ReadAllVectorsOn()
        reader.ReadAllScalarsOn()
    # For a truncated file VTK only logs a warning, and leaves the rest of the array uninitialised.
    previous_window, log_window = vtkOutputWindow.GetInstance(), vtkStringOutputWindow()
    previous_verbosity = vtkLogger.GetCurrentVerbosityCutoff()
    vtkOutputWindow.SetInstance(log_window)
    vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
    try:
        with stage_input_file(path) as ascii_path:
            reader.SetFileName(str(ascii_path))
            reader.Update()
            mesh = reader.GetOutput()
    except OSError as error:
        raise InputError(f"{file_role} cannot be opened: {error.strerror}. Check the file's permissions.") from None
    finally:
        vtkOutputWindow.SetInstance(previous_window)
        vtkLogger.SetStderrVerbosity(previous_verbosity)
    has_points = mesh is not None and mesh.IsA("vtkPointSet") and mesh.GetNumberOfPoints() > 0
    if log_window.GetOutput() or not has_points or (module_name == "vtkIOLegacy" and _is_truncated_ascii(path, mesh)):
        raise InputError(f"{file_role} is truncated or damaged, or has no points. Copy or export it again.")
    return mesh


def _is_truncated_ascii(path: Path, mesh: Any) -> bool:
    """Check whether a legacy ASCII file has fewer values than `mesh`. VTK 9.7 does not even log a warning for that."""
    with path.open("rb") as file:
        _, _, encoding = (file.readline() for _ in range(3))
        if encoding.strip().upper() != b"ASCII":
            return False
        value_count = sum(len(tokens) for tokens in map(bytes.split, file) if not _is_keyword_line(tokens))
    return value_count < _count_stored_values(mesh)


def _is_keyword_line(tokens: list[bytes]) -> bool:
    if not 0 < len(tokens) <= _MAX_KEYWORD_LINE_TOKENS:
        return False
    return tokens[0][:1].isalpha() and tokens[0].lower() not in (b"nan", b"inf", b"infinity")


def _count_stored_values(mesh: Any) -> int:
    """Return a lower bound on the number of values in a legacy file from which `mesh` was read."""
    arrays = [mesh.GetPoints().GetData()]
    for data in (mesh.GetPointData(), mesh.GetCellData()):
        arrays += map(data.GetArray, range(data.GetNumberOfArrays()))
    value_count = sum(array.GetNumberOfValues() for array in arrays if array is not None)
    cell_arrays = []
    if mesh.IsA("vtkPolyData"):
        cell_arrays = [mesh.GetVerts(), mesh.GetLines(), mesh.GetPolys(), mesh.GetStrips()]
    elif mesh.IsA("vtkUnstructuredGrid") and mesh.GetNumberOfCells():
        cell_arrays = [mesh.GetCells()]
        value_count += mesh.GetNumberOfCells()  # The cell types.
    return int(
        value_count + sum(cells.GetNumberOfCells() + cells.GetNumberOfConnectivityIds() for cells in cell_arrays)
    )
