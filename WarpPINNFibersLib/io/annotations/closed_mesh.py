"""Rasterises a closed surface or a volume mesh of the myocardium onto the grid of a cine."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkFiltersCore import vtkCleanPolyData, vtkFeatureEdges, vtkTriangleFilter
from vtkmodules.vtkFiltersGeometry import vtkDataSetSurfaceFilter
from vtkmodules.vtkImagingStencil import vtkImageStencilToImage, vtkPolyDataToImageStencil

from ...core.errors import InputError
from ...core.geometry import Array, Grid
from ..landmarks import LPS_SIGNS
from .mesh_file import read_mesh
from .segments import Segment, compute_index_range


@dataclass(frozen=True, eq=False)
class ClosedMesh:
    """A watertight triangle surface of the myocardium."""

    surface: Any
    points: Array
    """[n, 3] in mm: in LPS if the file declares its coordinate system, otherwise as stored."""
    has_declared_space: bool

    @classmethod
    def from_file(cls, path: Path, file_role: str) -> Self:
        """Read a surface mesh, or the boundary of a volume mesh.

        Args:
            path: The mesh file.
            file_role: Its name in messages, such as "The segmentation".

        Returns:
            The triangulated surface.

        Raises:
            InputError: If the file is unreadable, or the surface is open.
        """
        dataset = read_mesh(path, file_role)
        surface = _apply_filters(dataset, vtkDataSetSurfaceFilter(), vtkCleanPolyData(), vtkTriangleFilter())
        boundary_filter = vtkFeatureEdges()
        boundary_filter.ExtractAllEdgeTypesOff()
        boundary_filter.BoundaryEdgesOn()
        if not surface.GetNumberOfPolys() or _apply_filters(surface, boundary_filter).GetNumberOfCells():
            raise InputError(
                f"{file_role} is an open surface, so it encloses no volume. "
                "Give one closed surface of the myocardium: endocardium and epicardium, joined at the base."
            )
        space = _read_declared_space(path, dataset)
        return cls(surface, vtk_to_numpy(surface.GetPoints().GetData()) * LPS_SIGNS[space or "LPS"], space is not None)

    def rasterise_segments(self, grid: Grid) -> list[Segment]:
        """Rasterise the enclosed volume. An undeclared coordinate system is the one that fits `grid` better.

        Args:
            grid: The target grid.

        Returns:
            One segment, or none if the surface is far from `grid`.
        """
        points = self.points
        if not self.has_declared_space:
            candidates = (points * signs for signs in LPS_SIGNS.values())
            points = max(candidates, key=lambda points_lps: _score_containment(grid, points_lps))
        extent = compute_index_range(grid, points)
        if extent is None:
            return []
        start_kji, shape = extent
        mask = self._rasterise_mask(grid.to_index(points) - start_kji[::-1], shape)
        return [Segment.from_mask(mask, start_kji, 1)] if mask.any() else []

    def _rasterise_mask(self, points_ijk: Array, shape: Array) -> Array:
        points, surface = vtkPoints(), vtkPolyData()
        points.SetData(numpy_to_vtk(points_ijk, deep=True))
        surface.SetPoints(points)
        surface.SetPolys(self.surface.GetPolys())
        stencil_filter = vtkPolyDataToImageStencil()
        stencil_filter.SetOutputWholeExtent(0, shape[2] - 1, 0, shape[1] - 1, 0, shape[0] - 1)
        image = _apply_filters(surface, stencil_filter, vtkImageStencilToImage())
        return vtk_to_numpy(image.GetPointData().GetScalars()).reshape(shape) > 0


def _apply_filters(data: Any, *filters: Any) -> Any:
    for vtk_filter in filters:
        vtk_filter.SetInputData(data)
        vtk_filter.Update()
        data = vtk_filter.GetOutput()
    return data


def _read_declared_space(path: Path, dataset: Any) -> str | None:
    """Read the SPACE=LPS or SPACE=RAS that Slicer writes into a mesh's header or field data."""
    field = dataset.GetFieldData().GetAbstractArray("SPACE")
    if field is not None and field.GetNumberOfValues() and field.GetValue(0) in LPS_SIGNS:
        return str(field.GetValue(0))
    with path.open("rb") as file:
        match = re.search(rb"SPACE=(LPS|RAS)", file.read(1024))
    return match[1].decode() if match else None


def _score_containment(grid: Grid, points_lps: Array) -> float:
    """Return the fraction of points inside `grid` in whole quarters, so that only a clear difference overrides LPS."""
    indices = grid.to_index(points_lps)
    return round(float(((indices > -1) & (indices < grid.shape[::-1])).all(1).mean()) * 4)
