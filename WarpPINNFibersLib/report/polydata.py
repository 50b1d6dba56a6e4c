"""NumPy arrays as VTK meshes, for ParaView and for Slicer's scene."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData

from ..core.geometry import Array
from ..measure.shapes import FiberLines, MovingWall


def build_wall_polydata(
    wall: MovingWall,
    components: Sequence[str],
    frame: int,
    points: Array,
    strain_name_format: str = "{}_strain",
    extra_arrays: Mapping[str, Array] | None = None,
) -> Any:
    """Build a wall's mesh on one frame.

    Args:
        wall: The wall on every frame.
        components: The names along the last axis of `wall.strain`.
        frame: The frame whose strain is attached.
        points: That frame's vertices [n, 3], in the caller's coordinate system.
        strain_name_format: The name of each strain array, with "{}" for the component.
        extra_arrays: Further point arrays [n, ...] by name.

    Returns:
        A `vtkPolyData` with the strain arrays, `aha_segment` and `depth`.
    """
    strain = {strain_name_format.format(name): wall.strain[frame, :, index] for index, name in enumerate(components)}
    mesh = build_point_cloud(
        points, {**strain, "aha_segment": wall.segment, "depth": wall.depth, **(extra_arrays or {})}
    )
    mesh.SetPolys(build_cell_array(wall.triangles.ravel(), np.full(len(wall.triangles), 3)))
    return mesh


def build_fiber_polydata(fibers: FiberLines, frame: int, points: Array) -> Any:
    """Build the fiber lines on one frame.

    Args:
        fibers: The streamlines on every frame.
        frame: The frame whose stretch is attached.
        points: That frame's points [n, 3], in the caller's coordinate system.

    Returns:
        A `vtkPolyData` with the arrays `helix_degrees` and `stretch`.
    """
    mesh = build_point_cloud(points, {"helix_degrees": fibers.helix_degrees, "stretch": fibers.stretch[frame]})
    mesh.SetLines(build_cell_array(np.arange(len(fibers.line)), np.bincount(fibers.line)))
    return mesh


def build_point_cloud(points: Array, arrays: Mapping[str, Array]) -> Any:
    """Build a mesh without cells.

    Args:
        points: Positions [n, 3].
        arrays: Point arrays [n, ...] by name.

    Returns:
        A `vtkPolyData` in float32.
    """
    mesh, positions = vtkPolyData(), vtkPoints()
    positions.SetData(_to_vtk_array(points))
    mesh.SetPoints(positions)
    for name, values in arrays.items():
        array = _to_vtk_array(values)
        array.SetName(name)
        mesh.GetPointData().AddArray(array)
    return mesh


def build_cell_array(point_indices: Array, sizes: Array) -> Any:
    """Build a cell array.

    Args:
        point_indices: The concatenated point indices of all cells.
        sizes: The number of points in each cell.

    Returns:
        A `vtkCellArray`.
    """
    offsets = np.concatenate([[0], np.cumsum(sizes)])
    array = vtkCellArray()
    array.SetData(*(numpy_to_vtkIdTypeArray(ids.astype(np.int64), deep=True) for ids in (offsets, point_indices)))
    return array


def _to_vtk_array(values: Array) -> Any:
    return numpy_to_vtk(np.ascontiguousarray(values, np.float32), deep=True)
