"""Assembles an in-memory `Result` from the outputs of the preceding stages."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..anatomy.heart import Chamber, Heart
from ..core.atomic_write import translate_os_errors
from ..core.breath_holds import BreathHolds
from ..core.geometry import Array, Grid
from ..core.prepared_study import PreparedStudy
from ..io.annotations.label_file import encode_label_file
from ..measure.deformed_meshes import build_fiber_lines, build_moving_wall, compute_reference_fibers
from ..measure.planes import identify_views
from ..measure.values import Measurements
from ..motion.motion import Motion
from ..settings import Settings
from . import layout
from .array_files import to_npz
from .diagnostics import collect_diagnostics
from .probes import sample_probes
from .records import Geometry, geometry_to_record, measurements_to_record
from .result import ChamberResult, Result
from .shape_records import fiber_lines_to_arrays, probes_to_arrays, wall_to_arrays
from .summary import build_summary
from .tables import build_csv_files
from .vector_image import VectorImage


def assemble_result(
    study: PreparedStudy,
    heart: Heart,
    motion: Motion,
    measurements: Mapping[str, Measurements],
    settings: Settings,
    *,
    subject: str | None = None,
    timings: Mapping[str, float] | None = None,
) -> Result:
    """Assemble a result without the displacement fields and the report, which `write_result` adds.

    Args:
        study: The images and labels.
        heart: The anatomical model.
        motion: The fitted or analytic motion.
        measurements: The measurements by chamber name.
        settings: The settings of the analysis.
        subject: The name on the report. None selects the output directory's name at writing.
        timings: Seconds by preceding stage.

    Returns:
        The result, in memory.
    """
    start_time, geometry = time.perf_counter(), _build_geometry(study, heart)
    diagnostics = collect_diagnostics(study, heart, measurements)
    wall_measurements = {name: measurements[name] for name in heart.chambers}
    border_measurements = {name: measurements[name] for name in heart.border_chambers}
    record = {
        "format_version": layout.FORMAT_VERSION,
        "geometry": geometry_to_record(geometry),
        "chambers": {name: measurements_to_record(item) for name, item in wall_measurements.items()},
        "border_chambers": {name: measurements_to_record(item) for name, item in border_measurements.items()},
    }
    with translate_os_errors("a temporary file"):
        label_file_content = encode_label_file(study)
    files = {
        layout.SEGMENTATION_FILE: label_file_content,
        layout.MEASUREMENTS_FILE: json.dumps(record, allow_nan=False, separators=(",", ":")).encode(),
        layout.PROBES_FILE: to_npz(probes_to_arrays(sample_probes(study, heart))),
        **_serialise_network(motion),
    }
    for name, chamber_measurements in measurements.items():
        chamber_files = build_csv_files(chamber_measurements, diagnostics)
        if chamber := heart.chambers.get(name):
            chamber_files |= _serialise_shapes(study, heart, chamber, motion, chamber_measurements, settings)
        files |= {layout.get_chamber_path(name, file_name): content for file_name, content in chamber_files.items()}

    stage_seconds = {**(timings or {}), "write": time.perf_counter() - start_time}
    summary = build_summary(study, heart, motion, measurements, settings)
    summary |= {"subject": subject, "timings": {stage: round(duration, 3) for stage, duration in stage_seconds.items()}}
    chambers = {name: ChamberResult(item, geometry, files) for name, item in wall_measurements.items()}
    return Result(summary, geometry, chambers, files, motion, border_measurements)


def _build_geometry(study: PreparedStudy, heart: Heart) -> Geometry:
    return Geometry(
        breath_holds=study.breath_holds,
        views=tuple(view.grid for view in study.long_axis),
        view_names=identify_views(study, heart),
        view_frames=tuple(study.find_nearest_view_frames(view) for view in study.long_axis),
        centre=heart.centre,
        apex=heart.apex,
        long_axis=heart.long_axis,
        septum=heart.septum,
        mirrored=bool(heart.mirrored),
        scale=float(heart.scale),
    )


def _serialise_network(motion: Any) -> dict[str, bytes]:
    if not hasattr(motion, "network"):  # A phantom's analytic motion has no network.
        return {}
    from ..motion.serialization import serialise_motion  # Imports torch, which the fit has already loaded.

    return {layout.NETWORK_FILE: to_npz(serialise_motion(motion))}


def _serialise_shapes(
    study: PreparedStudy, heart: Heart, chamber: Chamber, motion: Motion, measurements: Measurements, settings: Settings
) -> dict[str, bytes]:
    motion = _FieldAlignedMotion(motion, study.breath_holds)
    wall = build_moving_wall(heart, chamber, motion, measurements, settings)
    files = {layout.WALL_FILE: to_npz(wall_to_arrays(wall, measurements.components))}
    if chamber.fiber_field is not None:
        fibers = compute_reference_fibers(heart, chamber, motion, measurements, settings)
        streamlines = build_fiber_lines(heart, chamber, fibers, motion, measurements, settings)
        files[layout.FIBER_LINES_FILE] = to_npz(fiber_lines_to_arrays(streamlines))
        files[layout.FIBER_FIELD_FILE] = _shift_fibers_to_acquired(chamber.grid, fibers, study.breath_holds).to_nrrd()
    return files


@dataclass(frozen=True)
class _FieldAlignedMotion:
    """A motion whose points agree with the displacement fields once the study's breath-hold offsets are added.

    The fit refines those offsets, so its own corrected space differs from the study's.
    """

    motion: Motion
    breath_holds: BreathHolds

    def displacement(self, corrected_lps: Array) -> Array:
        acquired_lps = self.breath_holds.to_acquired(corrected_lps)
        return (
            self.breath_holds.to_corrected(acquired_lps + self.displacement_as_acquired(acquired_lps)) - corrected_lps
        )

    def deformation_gradient(self, corrected_lps: Array) -> Array:
        return self.motion.deformation_gradient(corrected_lps)

    def displacement_as_acquired(self, acquired_lps: Array) -> Array:
        return self.motion.displacement_as_acquired(acquired_lps)


def _shift_fibers_to_acquired(grid: Grid, fibers: Array, breath_holds: BreathHolds) -> VectorImage:
    """Crop the fibers to the wall, and shift each plane by its breath-hold offset, rounded to whole voxels."""
    wall_mask = np.asarray(fibers.any(-1))
    shifts_ijk = np.rint(
        breath_holds.interpolate_offsets(grid.compute_voxel_centres(wall_mask)) @ np.linalg.inv(grid.axes).T
    ).astype(int)
    index_kji = np.argwhere(wall_mask) + shifts_ijk[:, ::-1]
    origin_kji = index_kji.min(0) - 1
    plane_count, row_count, column_count = (index_kji.max(0) + 2 - origin_kji).tolist()
    shifted_fibers = np.zeros((plane_count, row_count, column_count, 3), np.float32)
    shifted_fibers[tuple((index_kji - origin_kji).T)] = fibers[wall_mask]
    return VectorImage(
        replace(grid, shape=(plane_count, row_count, column_count), origin=grid.to_lps(origin_kji[::-1])),
        shifted_fibers,
    )
