"""Conversions between the scene's RAS coordinates and the library's LPS coordinates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import ArrayLike
from slicer.i18n import tr as _
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.core.geometry import Array, Grid, convert_lps_to_ras
from WarpPINNFibersLib.results.vector_image import VectorImage

from .nodes import Node


def convert_ras_to_lps(points_ras: ArrayLike) -> Array:
    """Convert the points or vectors `points_ras` [..., 3] to LPS."""
    return convert_lps_to_ras(np.asarray(points_ras))


def get_matrix_to_world(node: Node) -> Any:
    """Return the combined parent transforms of a node, as a `vtkMatrix4x4`.

    Args:
        node: A transformable node, or None for the identity.

    Raises:
        InputError: If a parent transform is not linear.
    """
    matrix = vtk.vtkMatrix4x4()
    parent = node.GetParentTransformNode() if node else None
    if parent:
        if not parent.IsTransformToWorldLinear():
            message = _("{name} is under a warping transform. Take it out of the transform, or harden it.")
            raise InputError(message.format(name=node.GetName()))
        parent.GetMatrixTransformToWorld(matrix)
    return matrix


def get_volume_grid(volume: Node, transformed_node: Node) -> Grid:
    """Return a volume's grid in world coordinates (LPS).

    Args:
        volume: The volume node.
        transformed_node: The node whose parent transforms apply, such as the proxy of a sequence item, or None.
    """
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    vtk.vtkMatrix4x4.Multiply4x4(get_matrix_to_world(transformed_node), matrix, matrix)
    return build_grid(matrix, volume.GetImageData().GetDimensions())


def build_grid(matrix: Any, dimensions: Sequence[int], first_index: ArrayLike = (0, 0, 0)) -> Grid:
    """Build the grid of a VTK image.

    Args:
        matrix: The `vtkMatrix4x4` from IJK to RAS.
        dimensions: The size along i, j and k.
        first_index: The index (i, j, k) at which the image's extent starts.

    Returns:
        The grid, in LPS.
    """
    *axes, origin = convert_ras_to_lps(slicer.util.arrayFromVTKMatrix(matrix)[:3].T)
    spacing, (columns, rows, slices) = np.linalg.norm(axes, axis=1), dimensions
    return Grid((slices, rows, columns), origin + np.dot(first_index, axes), spacing, np.transpose(axes) / spacing)


def build_ijk_to_ras(grid: Grid) -> Any:
    """Return the `vtkMatrix4x4` from the voxel indices of `grid` to RAS."""
    return _build_ras_matrix(grid.axes, grid.origin)


def fill_volume(volume: Node, grid: Grid, values: Array) -> None:
    """Set the node `volume` to `values`, [k, j, i] or [k, j, i, components], on `grid`."""
    volume.SetIJKToRASMatrix(build_ijk_to_ras(grid))
    slicer.util.updateVolumeFromArray(volume, values)


def build_grid_transform(field: VectorImage) -> Any:
    """Return the `vtkOrientedGridTransform` p → p + u(p) in RAS, for the displacements `field` in LPS mm."""
    grid, image = field.grid, vtk.vtkImageData()
    image.SetDimensions(grid.shape[::-1])
    image.SetOrigin(convert_lps_to_ras(grid.origin))
    image.SetSpacing(grid.spacing)
    # Use one dtype for all frames: a sequence with mixed dtypes cannot be saved.
    vectors = convert_lps_to_ras(field.vectors).reshape(-1, 3).astype(np.float32, copy=False)
    image.GetPointData().SetScalars(numpy_to_vtk(vectors, deep=True))
    transform = slicer.vtkOrientedGridTransform()
    transform.SetGridDirectionMatrix(_build_ras_matrix(grid.direction, np.zeros(3)))
    transform.SetDisplacementGridData(image)
    return transform


def read_displacement_field(transform_node: Node) -> VectorImage:
    """Return the displacements of `transform_node` in LPS mm. This is the inverse of `build_grid_transform`."""
    transform = transform_node.GetTransformToParentAs("vtkOrientedGridTransform")
    image, direction = (
        transform.GetDisplacementGrid(),
        slicer.util.arrayFromVTKMatrix(transform.GetGridDirectionMatrix()),
    )
    columns, rows, planes = image.GetDimensions()
    origin, spacing = convert_ras_to_lps(image.GetOrigin()), np.array(image.GetSpacing())
    grid = Grid((planes, rows, columns), origin, spacing, convert_ras_to_lps(direction[:3, :3].T).T)
    return VectorImage(
        grid, convert_ras_to_lps(vtk_to_numpy(image.GetPointData().GetScalars())).reshape(*grid.shape, 3)
    )


def read_points_lps(markups: Node) -> Array:
    """Return the defined control points of the node `markups`, as positions [n, 3] in LPS mm."""
    get_matrix_to_world(markups)  # Under the heart's motion, positions would depend on the displayed frame.
    points_ras = [
        markups.GetNthControlPointPositionWorld(index)
        for index in range(markups.GetNumberOfControlPoints())
        if markups.GetNthControlPointPositionStatus(index) == markups.PositionDefined
    ]
    return convert_ras_to_lps(np.reshape(points_ras, (-1, 3)))


def _build_ras_matrix(columns_lps: Array, origin_lps: Array) -> Any:
    matrix = np.eye(4)
    matrix[:3] = convert_lps_to_ras(np.vstack([columns_lps.T, origin_lps])).T
    return slicer.util.vtkMatrixFromArray(matrix)
