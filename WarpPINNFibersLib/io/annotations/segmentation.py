"""Reads a segmentation file as labelled regions, without assigning them to anatomical structures."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from ...core import diagnostic_codes as codes
from ...core.diagnostics import Diagnostic
from ...core.errors import InputError
from ...core.geometry import Array, Grid
from ..images.volume_file import VolumeFile, check_is_file, get_volume_format
from ..images.voxel_order import VoxelLayout
from ..limits import MAX_SEGMENTS
from .mesh_file import MESH_READERS
from .segments import Segment, resample_mask

_MAX_SAMPLE_POINTS = 2000


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The content of a user's segmentation file."""

    resample_segments: Callable[[Grid], list[Segment]]
    """Resamples the regions that lie in or near a grid onto that grid."""
    points_lps: Array
    """A sample [n, 3] of the labelled points, in mm."""
    grid: Grid | None = None
    """The grid of the label map in canonical voxel order; None for a mesh."""
    frame: int | None = None
    """For a 4D label map, the index of the frame that was selected among `frame_count`."""
    frame_count: int = 1
    diagnostics: tuple[Diagnostic, ...] = ()


def read_segmentation(path: Path, file_role: str = "The segmentation", frame: int | None = None) -> Segmentation:
    """Read a segmentation.

    Args:
        path: A label map, a Slicer .seg.nrrd file or a closed mesh.
        file_role: Its name in messages.
        frame: The frame to read from a 4D label map. The default is the frame with the most labelled voxels.

    Returns:
        The labelled regions.

    Raises:
        InputError: If the file is unreadable, is not a label map, or has no labels on the frame.
    """
    if path.suffix.lower() in MESH_READERS:
        from .closed_mesh import ClosedMesh  # VTK is slow to import.

        mesh = ClosedMesh.from_file(path, file_role)
        return Segmentation(mesh.rasterise_segments, _subsample_points(mesh.points))
    check_is_file(path, file_role)
    if get_volume_format(path) is None:
        raise InputError(
            f"{file_role} is not a kind of file that can be read. Save it as a label map "
            f"(.nii.gz, .nrrd, .seg.nrrd, .mha) or as a closed mesh ({', '.join(MESH_READERS)})."
        )
    file = VolumeFile.open(path, file_role)
    layout = VoxelLayout.from_grid(file.grid)
    volumes = layout.to_canonical(file.read_voxels())
    if volumes.dtype.kind == "f":
        volumes = np.nan_to_num(volumes, posinf=0, neginf=0).round(3)
    names = _parse_segment_names(file.header.fields)
    diagnostics: tuple[Diagnostic, ...] = ()
    if names or file.volume_count == 1:
        frame = None
    else:
        frame, diagnostics = _select_labelled_frame(volumes, frame, file_role)
        volumes = volumes[frame : frame + 1]
    segments = [
        Segment(mask, start, label_value, names.get((layer, label_value), ""))
        for layer, volume in enumerate(volumes)
        for mask, start, label_value in _extract_regions(volume, file_role)
    ]
    if not segments:
        raise InputError(f"{file_role} is empty. Draw the left ventricle's myocardium on one frame, and save it again.")
    points_kji = np.concatenate([_subsample_points(np.argwhere(segment.mask)) + segment.start for segment in segments])
    return Segmentation(
        lambda grid: list(_resample_segments(segments, layout.grid, grid)),
        layout.grid.to_lps(_subsample_points(points_kji)[:, ::-1]),
        layout.grid,
        frame,
        1 if frame is None else file.volume_count,
        diagnostics,
    )


def _parse_segment_names(fields: dict[str, str]) -> dict[tuple[int, float], str]:
    """Return the names in a .seg.nrrd by layer and label value. Old files omit both, and have a layer per segment."""
    names: dict[tuple[int, float], str] = {}
    for index in sorted(int(match[1]) for key in fields if (match := re.fullmatch(r"Segment(\d+)_Name", key))):
        layer = fields.get(f"Segment{index}_Layer", str(index))
        label_value = fields.get(f"Segment{index}_LabelValue", "1")
        name = fields[f"Segment{index}_Name"].strip()
        if layer.isdecimal() and label_value.isdecimal():
            names[int(layer), int(label_value)] = f"{name} ({index + 1})" if name in names.values() else name
    return names


def _select_labelled_frame(volumes: Array, frame: int | None, file_role: str) -> tuple[int, tuple[Diagnostic, ...]]:
    """Return the frame to use, and a note if other frames have labels too."""
    voxel_counts = np.count_nonzero(volumes, axis=(1, 2, 3))
    labelled_frames = np.flatnonzero(voxel_counts).tolist()
    if frame is None or not labelled_frames:
        frame = int(np.argmax(voxel_counts))
    elif frame not in labelled_frames:
        raise InputError(
            f"{file_role} has no labels on frame {frame}. "
            f"Give a frame that has: {', '.join(map(str, labelled_frames))}."
        )
    note = codes.LABELLED_FRAMES_IGNORED.create(file=file_role, frame_count=len(labelled_frames), frame=int(frame))
    return frame, (note,) if len(labelled_frames) > 1 else ()


def _extract_regions(volume: Array, file_role: str) -> Iterator[tuple[Array, Array, float]]:
    """Yield each label's mask within its bounding box, the first index [k, j, i] of that box, and the label value."""
    background_value = 0 if (volume == 0).any() else np.median(volume[:, [0, -1]])
    is_labelled = volume != background_value
    label_values = np.unique(volume[is_labelled])
    if len(label_values) > MAX_SEGMENTS:
        raise InputError(
            f"{file_role} has {len(label_values):,} different values, and the limit is {MAX_SEGMENTS} labels. It looks "
            "like an image, a probability map or labels resampled with interpolation. Give the label map itself."
        )
    consecutive_labels = np.zeros(volume.shape, np.uint8)
    consecutive_labels[is_labelled] = np.searchsorted(label_values, volume[is_labelled]) + 1
    for index, box in enumerate(ndimage.find_objects(consecutive_labels)):
        yield consecutive_labels[box] == index + 1, np.array([span.start for span in box]), float(label_values[index])


def _resample_segments(segments: list[Segment], source_grid: Grid, target_grid: Grid) -> Iterator[Segment]:
    for segment in segments:
        mask_and_start = resample_mask(segment.mask, source_grid.crop_to_box(segment.get_box()), target_grid)
        if mask_and_start is not None and mask_and_start[0].any():
            yield Segment.from_mask(*mask_and_start, segment.label_value, segment.name)


def _subsample_points(points: Array) -> Array:
    return points[:: 1 + len(points) // _MAX_SAMPLE_POINTS]
