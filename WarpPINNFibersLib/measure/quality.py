"""The tracking quality of each segment. Arrays are [segment], and hold the value of the worst frame."""

from dataclasses import dataclass, replace

import numpy as np

from ..anatomy.heart import LEFT_VENTRICLE
from ..core import diagnostic_codes as codes
from ..core.diagnostics import Diagnostic
from ..core.geometry import Array
from .chamber_kinematics import ChamberKinematics
from .image_match import ImageMatch, TransmuralLines, match_lines
from .kinematics import compute_dot_product
from .label_match import compute_border_errors
from .regions import MAX_FAILED_FRACTION, SegmentCoverage
from .values import MIN_QUALITY_SCORE, Value

# Thresholds per segment: at each of them, the segment's score equals the minimum quality score.
MAX_VOLUME_CHANGE = 0.35
"""For a wall that is as incompressible as the left ventricle's."""
MAX_FOLDED_FRACTION = 0.05
MAX_CLOSURE_ERROR_MM = 3.0
MAX_ARTIFACT_FRACTION = 0.15
MAX_LAG_MM = 2.0
MAX_CORRELATION_DEFICIT = 0.2
"""The correlation for zero displacement, minus the correlation for the tracked displacement."""
MAX_BORDER_ERROR_MM = 2.5

# Thresholds for the whole wall on any one frame, which detect a global failure although segments match by chance.
MIN_MEAN_CORRELATION = 0.55
MAX_MEAN_LAG_MM = 0.8
MAX_UNEXPLAINED_FRACTION = 0.85
"""A fraction of the mismatch for zero displacement. It applies if that mismatch exceeds `MAX_NOISE_MISMATCH`."""
MAX_NOISE_MISMATCH = 0.1
MIN_CONFIRMING_LABEL_SCORE = 0.5
"""The thresholds for the whole wall do not apply if the median score of the border errors reaches this."""


@dataclass(frozen=True, eq=False)
class TrackingQuality:
    """The valid segments, the scores that determined them, and the warnings about failed ones."""

    coverage: SegmentCoverage
    regional: dict[str, dict[str, Value]]
    diagnostics: tuple[Diagnostic, ...]


def assess_tracking(kinematics: ChamberKinematics) -> TrackingQuality:
    """Score each segment by the images, by the labels of other frames, and by mechanical plausibility.

    Args:
        kinematics: The chamber's deformation.
    """
    study, heart, chamber = kinematics.study, kinematics.heart, kinematics.chamber
    lines = TransmuralLines.from_chamber(study, heart, chamber, kinematics.motion)
    match = match_lines(study, lines, heart.scale)
    correlation = np.fmin.reduce(match.correlation)
    coverage = _find_initial_coverage(kinematics, np.isfinite(correlation))
    volume_change = _compute_segment_means(kinematics, abs(kinematics.volume_ratio - 1)).max(0)
    closure_mm = _compute_closure_errors(kinematics)

    artifact_scores = {
        f"it lies on {artifact.kind}": _to_score(_compute_overlap(artifact.mask, kinematics) / MAX_ARTIFACT_FRACTION)
        for artifact in study.artifacts
    }
    # Intensity changes for reasons other than motion too, so agreement with the labels overrides a poor image score.
    label_scores = _to_score(compute_border_errors(kinematics, lines) / heart.scale / MAX_BORDER_ERROR_MM)
    image_scores = {cause: np.fmax(score, label_scores) for cause, score in _score_images(match, heart.scale).items()}
    scores_by_cause = artifact_scores | image_scores | _score_mechanics(kinematics, volume_change, closure_mm)
    scores = np.min(list(scores_by_cause.values()), 0)
    causes = np.array(list(scores_by_cause))[np.argmin(list(scores_by_cause.values()), 0)]
    assessed_segments = coverage.get_valid_segments()
    failure_reasons = {
        segment: f"Tracking failed here: {causes[segment - 1]}."
        for segment in assessed_segments
        if not scores[segment - 1] >= MIN_QUALITY_SCORE
    }

    is_assessed = np.isin(chamber.regions.numbers, assessed_segments)
    global_reason = _explain_global_failure(artifact_scores, is_assessed, len(failure_reasons))
    if is_assessed.any() and not np.median(label_scores[is_assessed]) >= MIN_CONFIRMING_LABEL_SCORE:
        global_reason = global_reason or _explain_global_mismatch(match, is_assessed, heart.scale)
    diagnostics = _build_diagnostics(kinematics, failure_reasons, global_reason)
    if global_reason:
        failure_reasons = dict.fromkeys(assessed_segments, global_reason) | failure_reasons
        scores = np.zeros(len(scores))

    volume_reason = None if heart.through_plane else chamber.unobservable_reasons.get("longitudinal")
    closure_reason = None if kinematics.cycle.is_whole else "The cine does not cover a whole cycle."
    length_decimals = kinematics.count_decimals(1)
    regional = {
        "quality": _aggregate_segments(coverage, "Tracking quality", "", scores, None, 2),
        "image_match": _aggregate_segments(coverage, "Image match", "", correlation, None, 2),
        "volume_change": _aggregate_segments(
            coverage, "Wall volume change", "%", 100 * volume_change, volume_reason, 1
        ),
        "closure_error": _aggregate_segments(
            coverage, "Closure error", "mm", closure_mm, closure_reason, length_decimals
        ),
    }
    return TrackingQuality(replace(coverage, failure_reasons=failure_reasons), regional, diagnostics)


def _find_initial_coverage(kinematics: ChamberKinematics, has_lines: Array) -> SegmentCoverage:
    """Find the coverage without tracking failures. A user can exclude only the left ventricle's AHA segments."""
    study, chamber = kinematics.study, kinematics.chamber
    is_in_stack = study.stack.grid.contains_points(study.breath_holds.to_acquired(kinematics.wall.points))
    is_imaged = (_compute_segment_means(kinematics, is_in_stack) > 0.5) & has_lines
    return SegmentCoverage(
        chamber,
        unimaged_segments=frozenset(segment for segment in chamber.regions.numbers if not is_imaged[segment - 1]),
        excluded_segments=frozenset(study.options.excluded_segments if chamber.name == LEFT_VENTRICLE else ()),
    )


def _score_images(match: ImageMatch, scale: float) -> dict[str, Array]:
    """Return the scores of the image checks, by the description of their failure."""
    lag_mm = np.fmax.reduce(abs(match.lag_mm)) / scale
    correlation_deficit = np.fmax.reduce(match.untracked_correlation - match.correlation)
    return {
        "the tracked wall does not match the images": np.clip(np.fmin.reduce(match.correlation), 0, 1),
        "the imaged wall has moved away from the tracked one": _to_score(lag_mm / MAX_LAG_MM),
        "standing still would match the images better": _to_score(correlation_deficit / MAX_CORRELATION_DEFICIT),
    }


def _score_mechanics(kinematics: ChamberKinematics, volume_change: Array, closure_mm: Array) -> dict[str, Array]:
    """Return the scores of the mechanical checks, by the description of their failure."""
    folded_fractions, heart = _compute_segment_means(kinematics, kinematics.jacobian <= 0).max(0), kinematics.heart
    scores = {
        "the motion folds the wall": _to_score(folded_fractions / MAX_FOLDED_FRACTION),
        "the motion does not return to its start": _to_score(closure_mm / heart.scale / MAX_CLOSURE_ERROR_MM),
    }
    if heart.through_plane:  # Within a single slice, the wall's area is not conserved.
        threshold_ratio = volume_change * kinematics.chamber.material.volume / MAX_VOLUME_CHANGE
        scores["the wall's volume changes more than muscle can"] = _to_score(threshold_ratio)
    return scores


def _explain_global_failure(artifact_scores: dict[str, Array], is_assessed: Array, failure_count: int) -> str | None:
    for cause, scores in artifact_scores.items():
        # The fit is one smooth field, so a large artifact also biases the segments that it does not overlap.
        if (scores[is_assessed] < MIN_QUALITY_SCORE).sum() > MAX_FAILED_FRACTION * is_assessed.sum():
            return f"No part of the wall can be trusted, because much of {cause}."
    if failure_count and failure_count >= is_assessed.sum() / 2:
        return "Tracking failed in at least half of the wall, so no part of it can be trusted."
    return None


def _explain_global_mismatch(match: ImageMatch, is_assessed: Array, scale: float) -> str | None:
    mismatch, untracked_mismatch, lag_mm = (
        np.nansum(errors[:, is_assessed], 1) / np.maximum(np.isfinite(errors[:, is_assessed]).sum(1), 1)
        for errors in (1 - match.correlation, 1 - match.untracked_correlation, abs(match.lag_mm))
    )
    if 1 - mismatch.max() < MIN_MEAN_CORRELATION:
        return f"Tracking failed: the wall as a whole does not match the images on frame {mismatch.argmax()}."
    if lag_mm.max() > MAX_MEAN_LAG_MM * scale:
        return f"Tracking failed: the imaged wall has moved away from the tracked one on frame {lag_mm.argmax()}."
    baseline_mismatch = untracked_mismatch.max()
    if baseline_mismatch > MAX_NOISE_MISMATCH and mismatch.max() > MAX_UNEXPLAINED_FRACTION * baseline_mismatch:
        return "Tracking failed: the motion explains the images no better than standing still."
    return None


def _build_diagnostics(
    kinematics: ChamberKinematics, failure_reasons: dict[int, str], global_reason: str | None
) -> tuple[Diagnostic, ...]:
    """Create one warning for a global failure, or else one for each distinct reason, which lists its segments."""
    title, regions, frame = kinematics.chamber.title, kinematics.chamber.regions, kinematics.cycle.end_systole
    if global_reason:
        return (codes.TRACKING_FAILED.create(chamber=title, reason=global_reason, frame=frame),)
    names_by_reason: dict[str, list[str]] = {}
    for segment, reason in failure_reasons.items():
        names_by_reason.setdefault(reason, []).append(regions.segments[segment - 1].label.lower())
    return tuple(
        codes.SEGMENTS_FAILED.create(chamber=title, segments=", ".join(names), reason=reason, frame=frame)
        for reason, names in names_by_reason.items()
    )


def _aggregate_segments(
    coverage: SegmentCoverage, label: str, unit: str, numbers: Array, missing_reason: str | None, decimals: int
) -> dict[str, Value]:
    """Return a `Value` for each region: the unweighted mean of `numbers` [segment] over its segments."""
    segments = np.array(coverage.chamber.regions.numbers)
    means = coverage.compute_means(np.nan_to_num(numbers), segments, np.ones(len(numbers)))
    return coverage.build_values(label, unit, means, missing_reason, decimals=decimals)


def _to_score(threshold_ratio: Array) -> Array:
    """Map error / threshold linearly to a score: 1 for no error, and the minimum quality score at the threshold."""
    return np.clip(1 - (1 - MIN_QUALITY_SCORE) * threshold_ratio, 0, 1)


def _compute_segment_means(kinematics: ChamberKinematics, values: Array) -> Array:
    """Average [..., point] to [..., segment], weighted by reference volumes, which a wrong motion cannot change."""
    wall = kinematics.wall
    weights = (wall.segment[:, None] == kinematics.chamber.regions.numbers) * wall.volumes[:, None]
    return values @ (weights / np.maximum(weights.sum(0), np.finfo(float).tiny))


def _compute_overlap(voxel_mask: Array, kinematics: ChamberKinematics) -> Array:
    """Return the fraction of each segment that passes through `voxel_mask`, which broadcasts to the stack."""
    grid = kinematics.study.stack.grid
    index = np.rint(grid.to_index(kinematics.study.breath_holds.to_acquired(kinematics.positions))).astype(int)
    i, j, k = np.moveaxis(np.clip(index, 0, np.array(grid.shape[::-1]) - 1), -1, 0)
    return _compute_segment_means(kinematics, np.broadcast_to(voxel_mask, grid.shape)[k, j, i].max(0))


def _compute_closure_errors(kinematics: ChamberKinematics) -> Array:
    """Return the step in mm from the last frame to the first, minus the largest other step if their phases differ."""
    if not kinematics.cycle.is_whole:
        return np.zeros(len(kinematics.chamber.regions.numbers))
    displacements = np.roll(kinematics.positions, -1, 0) - kinematics.positions
    steps_mm = _compute_segment_means(kinematics, np.sqrt(compute_dot_product(displacements, displacements)))
    return steps_mm[-1] if kinematics.study.repeats_first_frame else np.maximum(steps_mm[-1] - steps_mm[:-1].max(0), 0)
