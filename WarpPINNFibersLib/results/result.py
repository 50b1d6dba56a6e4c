"""A `Result`: one heart's measurements, shapes and fields, on disk or in memory. Loading one needs no torch."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..anatomy.heart import LEFT_VENTRICLE
from ..core.cine import Cine
from ..core.errors import InputError
from ..core.geometry import Array
from ..core.inputs import FilePath
from ..core.progress import ProgressCallback, ignore_progress
from ..measure.shapes import Contours, FiberLines, MovingWall
from ..measure.values import Measurements
from ..motion.motion import Motion
from . import layout
from .array_files import from_npz
from .contours import cut_wall
from .fields import FieldPlan, compute_displacement_fields
from .files import DAMAGED_RESULT_REMEDY, DirectoryFiles, open_result_directory
from .format_1 import migrate_measurements
from .probes import Probes
from .records import Geometry, geometry_from_record, measurements_from_record
from .shape_records import fiber_lines_from_arrays, probes_from_arrays, wall_from_arrays
from .tracking import map_from_reference, map_to_reference
from .vector_image import VectorImage


@dataclass(frozen=True, eq=False, repr=False)
class ChamberResult:
    """One chamber's measurements, and its shapes, which are read lazily."""

    measurements: Measurements
    geometry: Geometry
    files: Mapping[str, bytes]
    """The files of the whole result."""

    @property
    def has_fibers(self) -> bool:
        """Whether its fibers are modelled, so that it has `fiber_lines` and a `fiber_field`."""
        return self._get_file_path(layout.FIBER_FIELD_FILE) in self.files

    @cached_property
    def wall(self) -> MovingWall:
        """The wall's surface on every frame, corrected for breath-holds."""
        return wall_from_arrays(self._read_arrays(layout.WALL_FILE))

    @cached_property
    def fiber_lines(self) -> FiberLines:
        """Streamlines of the fibers on every frame, corrected for breath-holds."""
        self._require_fibers()
        return fiber_lines_from_arrays(self._read_arrays(layout.FIBER_LINES_FILE))

    def fiber_field(self) -> VectorImage:
        """Read the fiber image.

        Returns:
            Unit fiber directions on the reference frame as acquired, zero outside the wall.

        Raises:
            InputError: The chamber's fibers are not modelled.
        """
        self._require_fibers()
        return VectorImage.from_nrrd(self.files[self._get_file_path(layout.FIBER_FIELD_FILE)])

    def contours(self, frame: int, slice_index: int) -> Contours:
        """Compute the tracked contours on a short-axis slice.

        Args:
            frame: The frame index.
            slice_index: The index k in `geometry.grid`.

        Returns:
            Polylines [n, 3] in LPS millimetres, as acquired.

        Raises:
            InputError: `frame` is out of range.
        """
        frames = [_validate_frame(frame, self.measurements)]
        return cut_wall(self.wall, frames, self.geometry.get_slice_plane(slice_index)).to_contours()

    def view_contours(self, frame: int, view: int) -> Contours:
        """Compute the tracked contours in a long-axis view.

        Args:
            frame: The frame index in the short-axis stack.
            view: The index in `geometry.views`.

        Returns:
            Polylines [n, 3] in LPS millimetres, as acquired.

        Raises:
            InputError: `frame` is out of range.
        """
        frames = [_validate_frame(frame, self.measurements)]
        return cut_wall(self.wall, frames, self.geometry.get_view_plane(view)).to_contours()

    def _require_fibers(self) -> None:
        if not self.has_fibers:
            raise InputError(f"The fibers of the {self.measurements.title.lower()} are not modelled.")

    def _get_file_path(self, name: str) -> str:
        return layout.get_chamber_path(self.measurements.chamber, name)

    def _read_arrays(self, name: str) -> dict[str, Array]:
        name = self._get_file_path(name)
        return from_npz(self.files[name if name in self.files else layout.get_compact_path(name)])


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """One analysis. The measurements are in memory; meshes and fields are read lazily.

    `measurements`, `wall`, `contours` and similar members refer to the left ventricle. `chambers` provides them for
    each chamber.
    """

    summary: dict[str, Any]
    """The content of summary.json."""
    geometry: Geometry
    chambers: dict[str, ChamberResult]
    """By name: "left_ventricle", and "right_ventricle" where there is one."""
    files: Mapping[str, bytes]
    """The content of every file except summary.json, by relative path."""
    unsaved_motion: Motion | None = None
    """The in-memory motion, until the result is written."""
    border_chambers: Mapping[str, Measurements] = field(default_factory=dict)
    """The measurements of the chambers that have no wall, by name."""

    @classmethod
    def from_files(cls, summary: dict[str, Any], files: Mapping[str, bytes]) -> Self:
        """Build a result from stored files of any format version.

        Args:
            summary: The parsed summary.json.
            files: The content of the other files, by relative path.

        Returns:
            The result, which reads `files` lazily.
        """
        record = json.loads(files[layout.MEASUREMENTS_FILE])
        record = record if "chambers" in record else migrate_measurements(record)
        geometry = geometry_from_record(record["geometry"])
        chambers = {
            name: ChamberResult(measurements_from_record(name, chamber_record), geometry, files)
            for name, chamber_record in record["chambers"].items()
        }
        border_chambers = {
            name: measurements_from_record(name, item) for name, item in record.get("border_chambers", {}).items()
        }
        return cls(summary, geometry, chambers, files, border_chambers=border_chambers)

    @property
    def folder(self) -> Path:
        """The result directory. Raises `InputError` for a result that is only in memory."""
        if not isinstance(self.files, DirectoryFiles):
            raise InputError("This result is only in memory. Write it to a directory with write_result first.")
        return self.files.directory

    @property
    def report_path(self) -> Path:
        return self.folder / layout.REPORT_FILE

    @property
    def subject(self) -> str:
        """The name on the report and figures: the user's choice or the directory name, never from an image header."""
        name = self.summary.get("subject") or (self.folder.name if isinstance(self.files, DirectoryFiles) else "")
        return "".join(character if character.isprintable() else " " for character in str(name))

    @property
    def frame_count(self) -> int:
        return self.measurements.frame_count

    @property
    def measurements(self) -> Measurements:
        return self.chambers[LEFT_VENTRICLE].measurements

    @property
    def wall(self) -> MovingWall:
        return self.chambers[LEFT_VENTRICLE].wall

    @property
    def fiber_lines(self) -> FiberLines:
        return self.chambers[LEFT_VENTRICLE].fiber_lines

    def fiber_field(self) -> VectorImage:
        """Read the left ventricle's fiber image.

        Returns:
            Unit fiber directions on the reference frame as acquired, zero outside the wall.
        """
        return self.chambers[LEFT_VENTRICLE].fiber_field()

    def contours(self, frame: int, slice_index: int) -> Contours:
        """Compute the left ventricle's tracked contours on a short-axis slice.

        Args:
            frame: The frame index.
            slice_index: The index k in `geometry.grid`.

        Returns:
            Polylines [n, 3] in LPS millimetres, as acquired.
        """
        return self.chambers[LEFT_VENTRICLE].contours(frame, slice_index)

    def view_contours(self, frame: int, view: int) -> Contours:
        """Compute the left ventricle's tracked contours in a long-axis view.

        Args:
            frame: The frame index in the short-axis stack.
            view: The index in `geometry.views`.

        Returns:
            Polylines [n, 3] in LPS millimetres, as acquired.
        """
        return self.chambers[LEFT_VENTRICLE].view_contours(frame, view)

    def as_acquired(self, corrected_lps: Array) -> Array:
        """Add the breath-hold offsets to points, which aligns them with the short-axis images.

        Args:
            corrected_lps: Points [..., 3] in millimetres, such as those of `wall` or `fiber_lines`.

        Returns:
            Points [..., 3] as acquired.
        """
        return self.geometry.breath_holds.to_acquired(corrected_lps)

    @property
    def has_fields(self) -> bool:
        """Whether the displacement fields are stored. If not, the first request recomputes all of them, with torch."""
        return layout.get_displacement_path(0) in self.files

    def displacement(self, frame: int) -> VectorImage:
        """Read or recompute a displacement field.

        Args:
            frame: The frame to which the field maps the reference frame.

        Returns:
            The displacement in LPS millimetres, as acquired.

        Raises:
            InputError: `frame` is out of range, or the field's file is damaged.
        """
        frame = _validate_frame(frame, self.measurements)
        if self.has_fields:
            return VectorImage.from_nrrd(self.files[layout.get_displacement_path(frame)])
        plan, fields = self._recomputed_fields
        return VectorImage(plan.grid, fields[frame].copy())

    def track(
        self, points_lps: ArrayLike, to_frame: int | Sequence[int] | None = None, *, from_frame: int | None = None
    ) -> Array:
        """Track points between frames of the images as acquired.

        Args:
            points_lps: Points [..., 3] in millimetres on `from_frame`.
            to_frame: One target frame or several. None selects all frames.
            from_frame: The points' frame. None selects the reference frame.

        Returns:
            Points [..., 3] for one `to_frame`, and otherwise [frames, ..., 3]. Points outside the displacement fields
            are NaN.

        Raises:
            InputError: A frame is out of range, or the last axis of `points_lps` does not have length 3.
        """
        points = np.asarray(points_lps, float)
        if points.shape[-1:] != (3,):
            raise InputError(
                f"points_lps must have 3 coordinates per point (LPS millimetres); got the shape {points.shape}."
            )
        frames = np.arange(self.frame_count) if to_frame is None else np.asarray(to_frame)
        reference_lps = points.reshape(-1, 3)
        if from_frame is not None and from_frame != self.measurements.reference_frame:
            reference_lps = map_to_reference(self.displacement(from_frame), reference_lps)
        tracked_lps = [map_from_reference(self.displacement(frame), reference_lps) for frame in frames.ravel().tolist()]
        return np.reshape(tracked_lps, (*frames.shape, *points.shape))

    @cached_property
    def motion(self) -> Motion:
        """The fitted motion, which can be evaluated at any point. It needs torch."""
        if self.unsaved_motion is not None:
            return self.unsaved_motion
        if layout.NETWORK_FILE not in self.files:
            raise InputError(f"This result has no stored network ({layout.NETWORK_FILE}). Repeat the analysis.")
        from ..motion.serialization import deserialise_motion

        return deserialise_motion(from_npz(self.files[layout.NETWORK_FILE]))

    def compute_fields(self, progress: ProgressCallback = ignore_progress) -> tuple[FieldPlan, Array]:
        """Compute the displacement fields from the motion.

        Args:
            progress: The progress callback.

        Returns:
            The grid with its errors, and the displacements [frame, k, j, i, 3] in LPS millimetres.
        """
        end_systole_frame = self.measurements.end_systole_frame
        return compute_displacement_fields(self.motion, self.geometry, self._probes, end_systole_frame, progress)

    def was_computed_on(self, cine: Cine) -> bool | None:
        """Compare a cine with the images that were analysed.

        Args:
            cine: The short-axis cine to compare.

        Returns:
            Whether the images are the same, or None for format 1, which stores no intensity samples.
        """
        return self._probes.matches_cine(cine) if layout.PROBES_FILE in self.files else None

    def iter_stored_files(self, *, fields: bool = True) -> Iterator[tuple[str, bytes]]:
        """Iterate over the files to copy. A table or report that the user edited or moved is skipped.

        Args:
            fields: Whether to include the displacement fields.

        Yields:
            The relative path and the content of each file.

        Raises:
            InputError: Any other file is damaged.
        """
        for name in self.files:
            if fields or not layout.is_displacement(name):
                try:
                    yield name, self.files[name]
                except InputError:
                    if not layout.is_optional(name):
                        raise

    def __repr__(self) -> str:
        location = repr(str(self.folder)) if isinstance(self.files, DirectoryFiles) else "in memory"
        return f"Result({location}, {self.frame_count} frames)"

    @cached_property
    def _recomputed_fields(self) -> tuple[FieldPlan, Array]:
        return self.compute_fields()

    @cached_property
    def _probes(self) -> Probes:
        return probes_from_arrays(from_npz(self.files[layout.PROBES_FILE]))


def load_result(folder: FilePath) -> Result:
    """Open a result.

    Args:
        folder: The result directory, or its summary.json.

    Returns:
        The result, whose meshes and fields are read lazily.

    Raises:
        InputError: `folder` is not a result, is incomplete or damaged, or has a newer format version.
    """
    summary, files = open_result_directory(folder)
    for name in files:
        if not layout.is_optional(name) and not (files.directory / name).is_file():
            raise InputError(
                f"The result {files.directory.name} is incomplete: it lacks {name}. {DAMAGED_RESULT_REMEDY}"
            )
    result = Result.from_files(summary, files)
    required_names = [
        layout.get_displacement_path(frame) for frame in range(result.frame_count) if not summary.get("compact")
    ]
    wall_names = [layout.get_chamber_path(name, layout.WALL_FILE) for name in result.chambers]
    required_names += map(layout.get_compact_path, wall_names) if summary.get("compact") else wall_names
    if summary["frames"] != result.frame_count or not all(name in files for name in required_names):
        raise InputError(
            f"{layout.SUMMARY_FILE} in {files.directory.name} is damaged: it does not match the files. "
            f"{DAMAGED_RESULT_REMEDY}"
        )
    return result


def _validate_frame(frame: Any, measurements: Measurements) -> int:
    if frame not in range(measurements.frame_count):
        raise InputError(f"There is no frame {frame}: this result has frames 0 to {measurements.frame_count - 1}.")
    return int(frame)
