"""Builds one node per frame, for a sequence, from a result's motion, walls, fibers and contours."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import slicer
import vtk

from WarpPINNFibersLib.anatomy.heart import LEFT_VENTRICLE
from WarpPINNFibersLib.core.geometry import Array, convert_lps_to_ras
from WarpPINNFibersLib.report.polydata import (
    build_cell_array,
    build_fiber_polydata,
    build_point_cloud,
    build_wall_polydata,
)
from WarpPINNFibersLib.results.contours import Plane, cut_wall
from WarpPINNFibersLib.results.result import ChamberResult, Result

from .coordinates import build_grid_transform
from .nodes import Node

HELIX, STRETCH, LAYER = "helix_degrees", "stretch", "layer"
ENDOCARDIUM, EPICARDIUM, OTHER_ENDOCARDIUM = 0, 1, 2
"""The values of the contours' `LAYER`: the left ventricle's two, and any other chamber's endocardium."""


def format_strain_array_name(component: str) -> str:
    """Return the name of a wall's point data array for the strain `component`."""
    return f"{component}_strain"


def build_motion_frames(result: Result) -> Iterator[Node]:
    """Yield a transform node from the reference frame to each frame of `result`."""
    for frame in range(result.frame_count):
        node = slicer.vtkMRMLTransformNode()  # Not the grid subclass, which a saved scene does not restore.
        node.SetAndObserveTransformToParent(build_grid_transform(result.displacement(frame)))
        yield node


def build_wall_frames(chamber: ChamberResult) -> Iterator[Node]:
    """Yield a model node of the wall of `chamber` for each frame, with the strains as point data."""
    for frame, points in enumerate(chamber.wall.points):
        mesh = build_wall_polydata(
            chamber.wall,
            chamber.measurements.components,
            frame,
            convert_lps_to_ras(points),
            format_strain_array_name("{}"),
        )
        normals = vtk.vtkTriangleMeshPointNormals()
        normals.SetInputData(mesh)
        normals.Update()
        yield _build_model(normals.GetOutput())


def build_fiber_frames(result: Result) -> Iterator[Node]:
    """Yield a model node of the left ventricle's fiber lines for each frame of `result`."""
    for frame, points in enumerate(result.fiber_lines.points):
        yield _build_model(build_fiber_polydata(result.fiber_lines, frame, convert_lps_to_ras(points)))


def build_contour_frames(result: Result, planes: Sequence[Plane], slice_step_lps: Array) -> Iterator[Node]:
    """Yield a model node of the contours for each frame, as triangle strips that are one slice thick.

    A slice view intersects a strip wherever it shows that slice's image. The wall mesh is unsuitable, because each
    slice has its own breath-hold offset.

    Args:
        result: The result.
        planes: The image planes in which the walls are cut.
        slice_step_lps: The vector [3] from one slice to the next, in mm.
    """
    cut_arrays = []
    for name, chamber in result.chambers.items():
        for plane in planes:
            cuts = cut_wall(chamber.wall, range(result.frame_count), plane)
            layer = np.where(
                cuts.is_epicardial, EPICARDIUM, ENDOCARDIUM if name == LEFT_VENTRICLE else OTHER_ENDOCARDIUM
            )
            is_visible = ~cuts.is_epicardial | (name == LEFT_VENTRICLE)  # A thin wall's two contours would overlap.
            cut_arrays.append([values[is_visible] for values in (cuts.points, cuts.is_start, cuts.frame, layer)])
    points, starts, frames, layers = map(np.concatenate, zip(*cut_arrays, strict=True))
    for frame in range(result.frame_count):
        in_frame = frames == frame
        edges = (points[in_frame, None] + [-slice_step_lps / 2, slice_step_lps / 2]).reshape(-1, 3)
        strip_sizes = 2 * np.diff(np.flatnonzero(starts[in_frame]), append=in_frame.sum())
        mesh = build_point_cloud(convert_lps_to_ras(edges), {LAYER: np.repeat(layers[in_frame], 2)})
        mesh.SetStrips(build_cell_array(np.arange(len(edges)), strip_sizes))
        yield _build_model(mesh)


def _build_model(mesh: Any) -> Node:
    model = slicer.vtkMRMLModelNode()
    model.SetAndObserveMesh(mesh)
    return model
