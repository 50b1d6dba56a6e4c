"""Convert the regions of a segmentation file to an `Annotation` on the grid of a cine."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...core.diagnostics import Diagnostic
from ...core.errors import InputError
from ...core.geometry import Grid
from ...core.inputs import FilePath
from ...core.labels import UNKNOWN_FRAME, Annotation, AnnotationSource, Labels
from ...core.study import STACK
from ..images.voxel_order import has_distinct_slice_axis
from ..stored_cine import StoredCine, has_patient_orientation
from .segment_cleaning import clean_segments
from .segment_roles import LabelChoices, compute_ring_score, find_roles
from .segmentation import Segmentation, read_segmentation
from .segments import Segment

_REFERENCE_DESCRIPTION = "The segmentation"
_MIN_SEGMENT_INSIDE_FRACTION = 0.7
_MIN_IN_PLANE_INSIDE_FRACTION = 0.98
_MIN_THROUGH_PLANE_INSIDE_FRACTION = 0.6
"""For a mesh or a finer label map, which may extend to the valve and to the tip of the apex."""
_MAX_PARTIAL_STACK_SLICES = 3
"""Labels may extend beyond a cine with at most this many slices."""


def orient_across_ventricle(cine: StoredCine, segmentation: Segmentation) -> StoredCine:
    """Choose the slice axis of a cine whose voxels are nearly cubic.

    Args:
        cine: The short-axis cine.
        segmentation: Its labels.

    Returns:
        The cine sliced along the axis across which the labelled myocardium forms rings.
    """
    if has_distinct_slice_axis(cine.grid):
        return cine
    candidates = [cine.to_canonical(normal) for normal in cine.grid.direction.T]
    return max(
        candidates,
        key=lambda candidate: compute_ring_score(segmentation.resample_segments(candidate.grid), candidate.grid),
    )


def to_reference_annotation(
    segmentation: Segmentation, grid: Grid, choices: LabelChoices
) -> tuple[Annotation, tuple[Diagnostic, ...]]:
    """Convert the user's main segmentation.

    Args:
        segmentation: The regions of the file.
        grid: The uncropped grid of the stack.
        choices: The user's assignment of labels to structures, as in `Inputs.labels`.

    Returns:
        The annotation, on `UNKNOWN_FRAME`, and the diagnostics of reading and cleaning it.

    Raises:
        InputError: The labels form no ventricle, or lie outside the image.
    """
    segments = [
        segment for segment in segmentation.resample_segments(grid) if segment.extract_mask(grid.full_box).any()
    ]
    if not segments:
        raise _create_outside_error(segmentation, grid, _REFERENCE_DESCRIPTION)
    try:
        roles = find_roles(segments, grid, choices)
    except InputError:
        # A ring that the image's edge cuts is not recognised as a ring, but the cause is its position.
        if all(
            segment.extract_mask(grid.full_box).sum() < _MIN_SEGMENT_INSIDE_FRACTION * segment.voxel_count
            for segment in segments
        ):
            raise _create_outside_error(segmentation, grid, _REFERENCE_DESCRIPTION) from None
        raise
    cleaned = clean_segments(roles, grid)
    _validate_inside_image(cleaned.myocardium, segmentation, grid, _REFERENCE_DESCRIPTION)
    labels = cleaned.to_labels(grid.full_box)
    if not labels.cavity.any():
        raise InputError("The myocardium surrounds no cavity on the cine's slices. Give slices above the apex.")
    annotation = Annotation.from_labels(STACK, UNKNOWN_FRAME, AnnotationSource.USER, labels)
    return replace(annotation, label_keys=roles.segment_keys), (
        *segmentation.diagnostics,
        *cleaned.diagnostics,
    )


def read_guide(path: FilePath, grid: Grid, frame: int, choices: LabelChoices) -> Annotation:
    """Read a guide segmentation, which covers only the slices on which it has labels.

    Args:
        path: A label map or a mesh.
        grid: The uncropped grid of the stack.
        frame: The frame that it labels.
        choices: The user's assignment of labels to structures, as in `Inputs.labels`.
    """
    labels = read_labels(path, grid, f"The guide segmentation of frame {frame}", frame, choices)
    return Annotation.from_labels(STACK, frame, AnnotationSource.USER, labels, is_guide=True)


def read_labels(path: FilePath, grid: Grid, description: str, frame: int, choices: LabelChoices) -> Labels:
    """Read the ventricles that a file labels on one frame.

    Args:
        path: A label map or a mesh.
        grid: The grid to resample the labels to.
        description: The file's name in error messages.
        frame: The frame to take from a 4D label map.
        choices: The user's assignment of labels to structures. Labels that the file lacks are ignored, since a file
            of one slice need not have all of them.

    Raises:
        InputError: The file is invalid, or its labels form no ventricle or lie outside the image.
    """
    segmentation = read_segmentation(Path(path), description, frame)
    segments = segmentation.resample_segments(grid)
    if not any(segment.extract_mask(grid.full_box).any() for segment in segments):
        raise _create_outside_error(segmentation, grid, description)
    file_keys = {str(key).casefold() for segment in segments for key in (segment.key, f"{segment.label_value:g}")}
    applicable = {
        structure: key for structure, key in choices.items() if key is None or str(key).casefold() in file_keys
    }
    cleaned = clean_segments(find_roles(segments, grid, applicable, description), grid)
    _validate_inside_image(cleaned.myocardium, segmentation, grid, description)
    return cleaned.to_labels(grid.full_box)


def _create_outside_error(segmentation: Segmentation, grid: Grid, description: str) -> InputError:
    """Create the error for labels outside the image, with the most likely remedy."""
    label_grid = segmentation.grid
    if label_grid is not None and has_patient_orientation(label_grid) != has_patient_orientation(grid):
        remedy = "Only one of the two headers gives the patient's orientation: save both with the same geometry."
    else:
        remedy = "Check that it belongs to this cine, and that both keep their position and voxel size."
    return InputError(f"{description} lies outside the image, wholly or in part. {remedy}")


def _validate_inside_image(myocardium: Segment, segmentation: Segmentation, grid: Grid, description: str) -> None:
    """Reject a wall that leaves the image, in plane or beyond the first or last slice."""
    _, rows, columns = myocardium.get_box()
    voxels_on_slices = myocardium.extract_mask((grid.full_box[0], rows, columns)).sum()
    voxels_inside = myocardium.extract_mask(grid.full_box).sum()
    if voxels_inside == 0 or voxels_inside < _MIN_IN_PLANE_INSIDE_FRACTION * voxels_on_slices:
        raise _create_outside_error(segmentation, grid, description)
    label_grid = segmentation.grid
    has_same_slices = label_grid is not None and np.allclose(
        abs(label_grid.axes[:, 2] @ grid.normal), grid.spacing[2], rtol=0.02
    )
    min_fraction = 1 if has_same_slices else _MIN_THROUGH_PLANE_INSIDE_FRACTION
    if grid.shape[0] > _MAX_PARTIAL_STACK_SLICES and voxels_on_slices < min_fraction * myocardium.voxel_count:
        raise InputError(
            f"{description} goes on outside the image: {1 - voxels_on_slices / myocardium.voxel_count:.0%} of its "
            "wall lies past the cine's first or last slice. The cine is missing a slice, or that slice differs in size "
            "or orientation. Give the whole stack that the labels were drawn on."
        )
