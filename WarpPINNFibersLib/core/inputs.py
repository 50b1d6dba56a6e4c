"""The input files of an analysis, and the options for reading them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

FilePath = str | os.PathLike[str]


@dataclass(frozen=True)
class Inputs:
    """One subject's files. Only `cine` is required."""

    cine: FilePath | Sequence[FilePath]
    """One 4D file, one 3D file per frame, or a DICOM directory."""
    segmentation: FilePath | None = None
    """Labels of one frame. If None, the built-in segmenter computes them."""
    reference_frame: int | None = None
    """The zero-based index of the segmented frame. If None, it is detected from the images.

    Without a segmentation it is the frame to segment, and by default end-diastole.
    """
    labels: Mapping[str, int | str | None] = field(default_factory=dict)
    """Label number or segment name for `myocardium`, `cavity` or `right_ventricle`, to override the detection.

    A value of None means that the label is absent.
    """
    series: str | None = None
    """Which short-axis stack of a DICOM study to use, by series number or as listed (`stack2`)."""
    long_axis: Sequence[FilePath] | None = None
    """Long-axis cines. None uses those of the DICOM study; an empty list uses none."""
    insertion_point_lps: tuple[float, float, float] | None = None
    """The anterior RV insertion on the reference frame, in mm."""
    guide_segmentations: Mapping[int, FilePath] = field(default_factory=dict)
    """Segmentations of other frames, by frame index. Empty slices are ignored."""
    guide_landmarks: FilePath | None = None
    """Named points on the reference frame and on others."""
    heart_rate_bpm: float | None = None
    """Sets the frame times, for files in which they are missing or wrong."""
    height_cm: float | None = None
    weight_kg: float | None = None
    """With both, volumes and mass are also given per m² of body surface."""
    excluded_segments: Sequence[int] = ()
    """AHA segments, 1 to 16, to exclude from every mean."""
    whole_ventricle: bool | None = None
    """Whether the labels extend from base to apex, which volumes require. If None, it is detected from the images."""

    @property
    def cine_paths(self) -> list[Path]:
        """`cine` as a list."""
        return _to_path_list(self.cine)

    @property
    def long_axis_paths(self) -> list[Path]:
        """`long_axis` as a list, which is empty for None."""
        return _to_path_list(self.long_axis or [])


def _to_path_list(paths: FilePath | Sequence[FilePath]) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
