"""Segmentation nodes. Only copies are converted, renamed or written, so the user's node is never modified."""

from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.core.geometry import Array, Grid
from WarpPINNFibersLib.core.labels import Labels
from WarpPINNFibersLib.io.annotations.segment_roles import PARTS

from .coordinates import build_grid, build_ijk_to_ras, get_matrix_to_world
from .nodes import Node, add_node

LABELMAP = "Binary labelmap"
_COLOURS = ((0.85, 0.4, 0.35), (0.95, 0.85, 0.45), (0.4, 0.65, 0.9), (0.55, 0.4, 0.75))
"""RGB values, in the order of the library's `PARTS`."""


def get_segment_names(segmentation: Node) -> dict[str, str]:
    """Return the names that the library sees, by segment ID of `segmentation`. A duplicate gets a numeric suffix."""
    names: dict[str, str] = {}
    segments = segmentation.GetSegmentation()
    for segment_id in segments.GetSegmentIDs():
        base_name = name = " ".join((segments.GetSegment(segment_id).GetName() or "").split()) or "Segment"
        used_names, suffix = {other.casefold() for other in names.values()}, 1
        while name.casefold() in used_names:
            suffix += 1
            name = f"{base_name} ({suffix})"
        names[segment_id] = name
    return names


def write_segmentation(segmentation: Node, cine_grid: Grid, path: Path) -> Path:
    """Write a segmentation in world coordinates.

    Args:
        segmentation: The segmentation node.
        cine_grid: The grid on which closed surfaces are rasterised.
        path: The .seg.nrrd file to write.

    Returns:
        `path`.

    Raises:
        InputError: If the node has no segments.
    """
    if not segmentation.GetSegmentation().GetNumberOfSegments():
        message = _("{name} has no segments. Draw the myocardium in Segment Editor, or choose Automatic.")
        raise InputError(message.format(name=segmentation.GetName()))
    storage = slicer.vtkMRMLSegmentationStorageNode()
    storage.SetFileName(str(path))
    if not storage.WriteData(copy_as_labelmaps(segmentation, cine_grid)):
        raise OSError(_("Cannot write to Slicer's temporary directory. Free some disk space."))
    return path


def add_labels(labels: Labels, grid: Grid, name: str, editable_grid: Grid | None = None) -> Node:
    """Add a segmentation node with one segment for each part of the labels.

    Args:
        labels: Masks [k, j, i].
        grid: The grid of the masks.
        name: The node's name, which is made unique.
        editable_grid: The extent that the user can edit. None means `grid`.

    Returns:
        The segmentation node.
    """
    node = add_segmentation(name, editable_grid or grid)
    for (part, title), colour in zip(PARTS.items(), cycle(_COLOURS)):  # The library recognises these titles.
        if (mask := labels.masks.get(part)) is not None:
            paint_segment(node, node.GetSegmentation().AddEmptySegment("", title, colour), mask, grid)
    return node


def add_segmentation(name: str, grid: Grid) -> Node:
    """Add and return an empty segmentation node called `name`, whose reference geometry is `grid`."""
    node = add_node("vtkMRMLSegmentationNode", name)
    node.CreateDefaultDisplayNodes()
    _set_geometry(node.GetSegmentation(), grid)
    return node


def paint_segment(segmentation: Node, segment_id: str, mask: Array, grid: Grid) -> None:
    """Add voxels to a segment.

    Args:
        segmentation: The segmentation node.
        segment_id: The segment to extend.
        mask: The voxels [k, j, i] to add.
        grid: The grid of `mask`.
    """
    if mask.any():
        image = _build_empty_image(grid)
        image.GetPointData().SetScalars(numpy_to_vtk(mask.astype(np.uint8).ravel(), deep=True))
        logic = slicer.vtkSlicerSegmentationsModuleLogic
        logic.SetBinaryLabelmapToSegment(image, segmentation, segment_id, logic.MODE_MERGE_MASK)


def sample_segment(segmentation: Node, segment_id: str, points_lps: Array) -> Array:
    """Sample a segment's label map. Parent transforms are ignored.

    Args:
        segmentation: The segmentation node.
        segment_id: The segment to sample.
        points_lps: Positions [n, 3] in mm.

    Returns:
        Booleans [n], true inside the segment.
    """
    image, matrix = slicer.vtkOrientedImageData(), vtk.vtkMatrix4x4()
    if not segmentation.GetBinaryLabelmapRepresentation(segment_id, image) or image.IsEmpty():
        return np.zeros(len(points_lps), bool)
    image.GetImageToWorldMatrix(matrix)
    # Pad with one empty voxel, because sampling extrapolates the edge value.
    mask = np.pad(vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1]) > 0, 1)
    grid = build_grid(matrix, mask.shape[::-1], first_index=np.array(image.GetExtent()[::2]) - 1)
    return grid.interpolate_values(mask.astype(np.float32), points_lps) > 0.5


def copy_as_labelmaps(segmentation: Node, cine_grid: Grid) -> Node:
    """Copy a segmentation to world coordinates, with label maps as its only representation.

    Args:
        segmentation: The segmentation node.
        cine_grid: The grid on which closed surfaces are rasterised.

    Returns:
        A node outside the scene. Inside it, the Data module would log an error for each change to a hidden
        segmentation.
    """
    matrix_to_world, copy = get_matrix_to_world(segmentation), slicer.vtkMRMLSegmentationNode()
    segments = copy.GetSegmentation()
    segments.DeepCopy(segmentation.GetSegmentation())
    for segment_id, name in get_segment_names(segmentation).items():
        segments.GetSegment(segment_id).SetName(name)
    if not matrix_to_world.IsIdentity():
        copy.ApplyTransformMatrix(matrix_to_world)
    if segments.GetSourceRepresentationName() != LABELMAP:
        _set_geometry(segments, cine_grid)
        segments.CreateRepresentation(LABELMAP, True)
        segments.SetSourceRepresentationName(LABELMAP)
    segments.InvalidateNonSourceRepresentations()
    return copy


def _set_geometry(segments: Any, grid: Grid) -> None:
    """Set the reference geometry of the `vtkSegmentation` `segments` to `grid`."""
    converter = slicer.vtkSegmentationConverter
    segments.SetConversionParameter(
        converter.GetReferenceImageGeometryParameterName(), converter.SerializeImageGeometry(_build_empty_image(grid))
    )


def _build_empty_image(grid: Grid) -> Any:
    image = slicer.vtkOrientedImageData()
    image.SetImageToWorldMatrix(build_ijk_to_ras(grid))
    image.SetDimensions(grid.shape[::-1])
    return image
