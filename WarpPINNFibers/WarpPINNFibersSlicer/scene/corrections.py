"""User annotations of other frames that guide the fit: contours, and pairs of landmarks."""

from dataclasses import dataclass

import numpy as np
from slicer.i18n import tr as _

from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.core.geometry import Grid, convert_lps_to_ras

from .coordinates import convert_ras_to_lps
from .nodes import Node
from .segmentation import add_segmentation, copy_as_labelmaps, paint_segment, sample_segment


@dataclass(frozen=True)
class Correction:
    """One annotation of a frame other than the reference frame."""

    frame: int
    node: Node
    """A segmentation of some slices of `frame`, or a line from a point on the reference frame to its position there."""

    @property
    def is_contour(self) -> bool:
        """Whether it is a segmentation rather than a pair of landmarks."""
        return bool(self.node.IsA("vtkMRMLSegmentationNode"))


def add_contour_correction(segmentation: Node, grid: Grid, frame: int) -> Correction:
    """Add an empty segmentation for correcting one frame.

    Args:
        segmentation: The node whose segment names and colours are copied. The library matches segments by name.
        grid: The cine's grid.
        frame: The index of the frame to correct.

    Returns:
        The correction, with the new node.
    """
    node = add_segmentation(_("Contours on frame {frame}").format(frame=frame), grid)
    source_segments = segmentation.GetSegmentation()
    for segment_id in source_segments.GetSegmentIDs():
        source_segment = source_segments.GetSegment(segment_id)
        node.GetSegmentation().AddEmptySegment(segment_id, source_segment.GetName(), source_segment.GetColor())
    return Correction(frame, node)


def get_slice_index(grid: Grid, point_ras: list[float]) -> int:
    """Return the index of the slice that contains a point.

    Args:
        grid: The cine's grid.
        point_ras: The centre of the red view, in mm.

    Raises:
        InputError: If the point is outside the stack.
    """
    slice_index = round(grid.to_index(convert_ras_to_lps(point_ras))[2])
    if slice_index not in range(grid.shape[0]):
        message = _("The red view shows slice {index}, outside the cine's 0 to {last}. Scroll to the slice to correct.")
        raise InputError(message.format(index=slice_index, last=grid.shape[0] - 1))
    return slice_index


def initialise_slice(contours: Node, segmentation: Node, motion: Node, grid: Grid, slice_index: int) -> None:
    """Fill one slice of a correction with the tracked labels, unless that slice already has labels.

    Args:
        contours: The correction's segmentation node.
        segmentation: The labels of the reference frame.
        motion: The transform node from the reference frame to the corrected frame.
        grid: The cine's grid.
        slice_index: The slice to fill.
    """
    tracked_labelmaps, plane = (
        copy_as_labelmaps(segmentation, grid),
        grid.crop_to_box((slice(slice_index, slice_index + 1), *grid.full_box[1:])),
    )
    segment_ids = [
        segment_id
        for segment_id in tracked_labelmaps.GetSegmentation().GetSegmentIDs()
        if contours.GetSegmentation().GetSegment(segment_id)
    ]
    if any(sample_segment(contours, segment_id, plane.compute_voxel_centres()).any() for segment_id in segment_ids):
        return
    inverse_transform = motion.GetTransformFromParent()
    reference_points_lps = convert_ras_to_lps(
        [
            inverse_transform.TransformPoint(point)
            for point in convert_lps_to_ras(plane.compute_voxel_centres()).tolist()
        ]
    )
    for segment_id in segment_ids:
        mask = np.zeros(grid.shape, bool)
        mask[slice_index] = sample_segment(tracked_labelmaps, segment_id, reference_points_lps).reshape(grid.shape[1:])
        paint_segment(contours, segment_id, mask, grid)
