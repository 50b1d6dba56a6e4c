"""Agreement of a motion with the labels of other frames: the tracked wall should stay between their borders."""

import numpy as np

from ..anatomy.heart import Chamber
from ..core.geometry import Array
from ..core.labels import Labels
from .chamber_kinematics import ChamberKinematics
from .image_match import MIN_LINE_COUNT, TransmuralLines, compute_visibility


def compute_border_errors(kinematics: ChamberKinematics, lines: TransmuralLines) -> Array:
    """Compute the distance between the tracked wall and the segmenter's or a guide's.

    The distance on the reference frame is a difference in contouring style, and is subtracted.

    Args:
        kinematics: The chamber's deformation.
        lines: Tracked lines across its wall.

    Returns:
        [segment]: the maximum over the labelled frames in mm; NaN where the opposite phase has no labels.
    """
    study, chamber = kinematics.study, kinematics.chamber
    segmenter_baseline = study.segmenter_reference or study.reference
    pairs = {frame: (segmenter_baseline, annotation) for frame, annotation in study.segmenter_annotations.items()}
    pairs |= {frame: (study.reference, guide) for frame, guide in study.guides.items()}

    segment_count = lines.membership.shape[1]
    max_errors_mm, has_opposite_phase = np.zeros(segment_count), np.zeros(segment_count, bool)
    for frame, (baseline, target) in pairs.items():
        baseline_map = _build_occupancy_map(chamber, baseline.labels, target.labels)
        target_map = _build_occupancy_map(chamber, target.labels, baseline.labels)
        if frame != study.reference_frame and baseline_map is not None and target_map is not None:
            # A guide may label one chamber of a slice and omit another.
            slice_mask = target.slices & target_map.any((1, 2)) if target.is_guide else target.slices
            errors_mm = _compute_frame_errors(frame, kinematics, lines, baseline_map, target_map, slice_mask)
            max_errors_mm = np.fmax(max_errors_mm, errors_mm)
            has_opposite_phase |= np.isfinite(errors_mm) & (frame in kinematics.opposite_phase_frames)
    return np.where(has_opposite_phase, max_errors_mm, np.nan)


def _build_occupancy_map(chamber: Chamber, labels: Labels, other_labels: Labels) -> Array | None:
    """Return [k, j, i]: 1 in the cavity, and 0.5 in the wall if both labels have one, so both borders weigh equally.

    The endocardium alone would penalise a thick wall, whose trabeculae compact by several millimetres.
    """
    cavity, wall, other_wall = (
        chamber.get_cavity_mask(labels),
        chamber.get_wall_mask(labels),
        chamber.get_wall_mask(other_labels),
    )
    if cavity is None:
        return None
    if wall is None or other_wall is None or not (wall.any() and other_wall.any()):
        return cavity.astype(np.float32)
    return np.where(cavity, np.float32(1), wall * np.float32(0.5))


def _compute_frame_errors(
    frame: int,
    kinematics: ChamberKinematics,
    lines: TransmuralLines,
    baseline_map: Array,
    target_map: Array,
    slice_mask: Array,
) -> Array:
    """Return [segment]: the median over its lines of the borders' shift along the line, in mm."""
    grid, tracked_points = kinematics.study.stack.grid, lines.tracked_points[frame]
    baseline_profiles, target_profiles = (
        grid.interpolate_values(occupancy, points.reshape(-1, 3)).reshape(points.shape[:2])
        for occupancy, points in ((baseline_map, lines.points), (target_map, tracked_points))
    )
    steps_mm = np.linalg.norm(np.gradient(tracked_points, axis=1), axis=-1)
    shifts_mm = abs(((target_profiles - baseline_profiles) * steps_mm).sum(1))
    midpoints = tracked_points[:, tracked_points.shape[1] // 2]
    is_visible = compute_visibility(grid, midpoints, kinematics.heart.scale) > 0.5
    is_visible &= np.interp(grid.to_index(midpoints)[:, 2], np.arange(len(slice_mask)), slice_mask) > 0.9
    line_masks = (lines.membership.T > 0) & is_visible
    return np.array([np.median(shifts_mm[mask]) if mask.sum() >= MIN_LINE_COUNT else np.nan for mask in line_masks])
