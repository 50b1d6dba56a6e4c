"""The 2D strain that feature tracking reports: the change of the wall's contours in fixed planes.

As in a cine, tissue passes through these planes, so the values differ from 3D strain, which follows the tissue.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from ..core.geometry import Array, normalise_vectors
from .annulus import WALL_END_TOLERANCE, find_annulus_vertices
from .chamber_kinematics import ChamberKinematics
from .peaks import find_peak_strain
from .plane_intersection import find_crossed_triangles, intersect_edges
from .planes import CHAMBER_PLANE_DEGREES, compute_plane_normal
from .regions import SegmentCoverage
from .strain import to_percent_strain
from .values import Curve, MeasurementSet, Value, join_notes

SHORT_AXIS_LEVELS = (0.25, 0.5, 0.75)
"""Fractions of the end-diastolic cavity's length, from the base."""
_LAYER_LABELS = {"endo": "endocardial", "wall": "whole wall"}
_MAX_INVALID_LENGTH_FRACTION = 0.05
"""The fraction of a section's contour that may lie in excluded or failed segments."""
_ENDOCARDIUM, _EPICARDIUM, _RIM = range(3)


@dataclass(frozen=True, eq=False)
class WallSection:
    """The intersection of one plane with the wall."""

    sizes_mm: dict[str, Array]
    """[frame] by key: the length of the `endo` border, the mean length of both (`wall`), and a ring's `thickness`."""
    is_ring: bool
    """Whether both borders are closed on every frame."""
    missing_reason: str | None


def measure_2d_strain(kinematics: ChamberKinematics, coverage: SegmentCoverage) -> MeasurementSet:
    """Measure GCS and GRS in three short-axis planes, and GLS in the 2-, 3- and 4-chamber planes.

    Args:
        kinematics: The left ventricle's deformation.
        coverage: Its valid segments.

    Returns:
        The peaks and the curves, in percent.
    """
    short_axis = _compute_short_axis_sections(kinematics, coverage)
    unobservable_reason = kinematics.chamber.unobservable_reasons.get("longitudinal")
    long_axis = {
        chamber_count: replace(section, missing_reason=unobservable_reason or section.missing_reason)
        for chamber_count, section in _compute_long_axis_sections(kinematics, coverage).items()
    }
    measure_strain, result = partial(_measure_mean_strain, kinematics, coverage), MeasurementSet()
    for layer, name in _LAYER_LABELS.items():
        result |= measure_strain(f"gls_2d_{layer}", f"GLS (2D, {name})", "longitudinal", [*long_axis.values()], layer)
    for layer, name in _LAYER_LABELS.items():
        result |= measure_strain(f"gcs_2d_{layer}", f"GCS (2D, {name})", "circumferential", short_axis, layer)
    result |= measure_strain("grs_2d_wall", "GRS (2D, whole wall)", "radial", short_axis, "thickness")
    for (layer, name), (chamber_count, section) in product(_LAYER_LABELS.items(), long_axis.items()):
        key, label = f"gls_2d_{layer}_{chamber_count}ch", f"GLS (2D, {name}, {chamber_count}-chamber)"
        result |= measure_strain(key, label, "longitudinal", [section], layer)
    return result


def _measure_mean_strain(
    kinematics: ChamberKinematics,
    coverage: SegmentCoverage,
    key: str,
    label: str,
    component: str,
    sections: list[WallSection],
    size_key: str,
) -> MeasurementSet:
    """Measure the peak and the curve of the sections' mean strain. All are required, because planes differ widely."""
    cycle, section_reasons = kinematics.cycle, (section.missing_reason for section in sections)
    missing_reason = coverage.get_missing_reason() or next(filter(None, section_reasons), None)
    curve = np.full(kinematics.study.frame_count, np.nan)
    if not missing_reason:
        sizes_mm = np.array([section.sizes_mm[size_key] for section in sections])
        curve = to_percent_strain(sizes_mm / sizes_mm[:, [cycle.end_diastole]], kinematics.settings).mean(0)
    peak, note = find_peak_strain(curve, component, cycle), join_notes(coverage.truncation_note, cycle.note)
    value = Value.from_number(label, "%", peak, missing_reason or cycle.missing_end_systole_reason, note)
    return MeasurementSet({key: value}, {key: Curve.from_values(label, "%", curve, missing_reason)})


def _compute_short_axis_sections(kinematics: ChamberKinematics, coverage: SegmentCoverage) -> list[WallSection]:
    """Intersect the wall with planes parallel to the slices, at `SHORT_AXIS_LEVELS`."""
    chamber, positions = kinematics.chamber, kinematics.surface_positions
    normal = chamber.grid.normal * np.sign(chamber.grid.normal @ kinematics.heart.long_axis)
    heights = positions[kinematics.cycle.end_diastole, chamber.wall_surface_anatomy.depth < 0.5] @ normal
    levels = heights.max() - np.ptp(heights) * np.array(SHORT_AXIS_LEVELS)
    # A base that descends by over a quarter of the length would cross the first plane, so that plane is lowered.
    min_annulus_height = (positions[:, find_annulus_vertices(kinematics)] @ normal).min()
    levels[0] = np.clip(min_annulus_height - WALL_END_TOLERANCE * np.ptp(heights), levels[1], levels[0])
    sections = (_compute_section(kinematics, coverage, normal, level) for level in levels)
    open_ring_reason = "The wall is not a whole ring in these planes throughout the beat."
    return [section if section.is_ring else replace(section, missing_reason=open_ring_reason) for section in sections]


def _compute_long_axis_sections(kinematics: ChamberKinematics, coverage: SegmentCoverage) -> dict[int, WallSection]:
    """Intersect the wall with planes through the end-diastolic apex and annulus centre, as an operator plans them."""
    heart, frame, anatomy = kinematics.heart, kinematics.cycle.end_diastole, kinematics.chamber.wall_surface_anatomy
    is_endocardial = anatomy.depth < 0.5
    points, height = kinematics.surface_positions[frame, is_endocardial], anatomy.height[is_endocardial]
    apex, base = (points[abs(height - end) < WALL_END_TOLERANCE].mean(0) for end in (height.min(), height.max()))
    axis = normalise_vectors(base - apex) if np.ptp(height) > WALL_END_TOLERANCE else kinematics.long_axes[frame]
    septum = kinematics.rotations[frame] @ heart.septum
    sections = {}
    for chamber_count, degrees in CHAMBER_PLANE_DEGREES.items():
        normal = compute_plane_normal(degrees, axis, septum, heart.mirrored)
        sections[chamber_count] = _compute_section(kinematics, coverage, normal, apex @ normal)
    return sections


def _compute_section(
    kinematics: ChamberKinematics, coverage: SegmentCoverage, normal: Array, plane_distance: float
) -> WallSection:
    """Intersect the wall's moving surface with the plane of the points x for which x · normal = plane_distance."""
    positions, anatomy = kinematics.surface_positions, kinematics.chamber.wall_surface_anatomy
    triangles = find_crossed_triangles(positions, kinematics.chamber.wall_surface.triangles, normal, plane_distance)
    start_points, _ = intersect_edges(positions, triangles.entry_edges, normal, plane_distance)
    end_points, _ = intersect_edges(positions, triangles.exit_edges, normal, plane_distance)
    frame_indices, frame_count = triangles.frame_indices, len(positions)

    epicardial_counts = (anatomy.depth[triangles.vertex_indices] > 0.5).sum(1)
    surface_indices = np.select([epicardial_counts == 0, epicardial_counts == 3], [_ENDOCARDIUM, _EPICARDIUM], _RIM)
    line_lengths = np.linalg.norm(end_points - start_points, axis=1)
    lengths = np.bincount(3 * frame_indices + surface_indices, line_lengths, 3 * frame_count).reshape(frame_count, 3).T
    areas = abs(np.bincount(frame_indices, np.cross(start_points, end_points) @ normal, frame_count)) / 2
    has_borders = bool(lengths[:_RIM].all())

    is_end_diastolic = frame_indices == kinematics.cycle.end_diastole
    is_rejected = np.isin(anatomy.segment[triangles.vertex_indices[is_end_diastolic, 0]], coverage.rejected_segments)
    end_diastolic_lengths = line_lengths[is_end_diastolic]
    missing_reason = None if has_borders else "The wall leaves the plane during the beat."
    if end_diastolic_lengths @ is_rejected > _MAX_INVALID_LENGTH_FRACTION * end_diastolic_lengths.sum():
        missing_reason = "A plane crosses a segment that has no values."
    mean_lengths = lengths[:_RIM].mean(0)
    thickness = areas / np.maximum(mean_lengths, 1e-9)
    sizes_mm = {"endo": lengths[_ENDOCARDIUM], "wall": mean_lengths, "thickness": thickness}
    return WallSection(sizes_mm, has_borders and not lengths[_RIM].any(), missing_reason)
