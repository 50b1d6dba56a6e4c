"""Agreement of a motion with the images: a tracked line across the wall should keep its intensity profile."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from ..anatomy.heart import Chamber, Heart
from ..core.geometry import Array, Grid
from ..core.prepared_study import AlignedView, PreparedStudy
from ..motion.motion import Motion
from .thickness import compute_border_distances

MIN_LINE_COUNT = 4
"""A segment is assessed on the frames on which at least this many of its lines are visible."""
_LINE_COUNT = 640
_SAMPLES_PER_LINE = 9
_MARGIN_MM = 3.0
"""How far a line extends beyond each border of the wall."""
_MAX_SLICE_DISTANCE_MM = 5.0
"""Tissue within this distance of a slice's plane is fully visible."""


@dataclass(frozen=True, eq=False)
class ImageMatch:
    """Comparisons with the reference frame. Each is [frame, segment], and NaN where no view shows the segment."""

    correlation: Array
    untracked_correlation: Array
    """The correlation for zero displacement."""
    lag_mm: Array
    """The inward offset of the imaged wall from the tracked one. It saturates at a few millimetres."""


@dataclass(frozen=True, eq=False)
class TransmuralLines:
    """Lines across a wall, from the blood to beyond the epicardium."""

    points: Array
    """[line, sample, 3] on the reference frame, in the stack's acquired space."""
    tracked_points: Array
    """The same on every frame, [frame, line, sample, 3]."""
    membership: Array
    """[line, segment]: 1 if the line is in the segment, else 0."""

    @classmethod
    def from_chamber(cls, study: PreparedStudy, heart: Heart, chamber: Chamber, motion: Motion) -> Self:
        """Sample the same number of lines in each segment, through points of the mid-wall.

        Args:
            study: Its breath-hold offsets are used.
            heart: Its scale is used.
            chamber: The chamber whose wall is sampled.
            motion: The motion that moves the lines.
        """
        wall, rng, segments = chamber.wall, np.random.default_rng(0), chamber.regions.numbers
        is_mid_wall, lines_per_segment = abs(wall.depth - 0.5) < 0.3, _LINE_COUNT // max(len(segments), 6)
        candidates = (np.flatnonzero(is_mid_wall & (wall.segment == segment)) for segment in segments)
        wall = wall[np.concatenate([rng.permutation(indices)[:lines_per_segment] for indices in candidates])]
        inward_mm, outward_mm = np.add(compute_border_distances(chamber, wall.points), _MARGIN_MM * heart.scale)
        offsets_mm = np.linspace(-inward_mm, outward_mm, _SAMPLES_PER_LINE, axis=1)
        points = study.breath_holds.to_acquired(wall.points[:, None] + offsets_mm[..., None] * wall.radial[:, None])
        tracked_points = points + motion.displacement_as_acquired(points.reshape(-1, 3)).reshape(-1, *points.shape)
        return cls(points, tracked_points, (wall.segment[:, None] == segments).astype(float))


def match_images(study: PreparedStudy, heart: Heart, chamber: Chamber, motion: Motion) -> ImageMatch:
    """Compare the intensities along tracked lines across a wall with those on the reference frame.

    Args:
        study: The images.
        heart: Its scale is used.
        chamber: The chamber whose wall is sampled.
        motion: The motion to assess.
    """
    return match_lines(study, TransmuralLines.from_chamber(study, heart, chamber, motion), heart.scale)


def match_lines(study: PreparedStudy, lines: TransmuralLines, scale: float) -> ImageMatch:
    """Compare the intensities along given lines. Each view is weighted by the number of lines that it shows.

    Args:
        study: The images.
        lines: The tracked lines.
        scale: The heart's size relative to a human one.
    """
    stack, *long_axis_views = study.aligned_views
    view_matches = [_match_view(stack, lines, study.reference_frame, scale)]
    for view in long_axis_views:
        midpoints = study.breath_holds.to_corrected(lines.points[:, _SAMPLES_PER_LINE // 2])
        is_visible = compute_visibility(view.cine.grid, midpoints + view.offsets_lps[0], scale) > 0.5
        points = study.breath_holds.to_corrected(lines.tracked_points[:, is_visible]) + view.offsets_lps[0]
        visible_lines = TransmuralLines(points[study.reference_frame], points, lines.membership[is_visible])
        view_matches.append(_match_view(view, visible_lines, study.reference_frame, scale))
    scores, weights = (np.array(arrays) for arrays in zip(*view_matches, strict=True))
    line_counts = weights.sum(0)
    line_counts = np.where(line_counts >= MIN_LINE_COUNT, line_counts, np.nan)
    return ImageMatch(*(scores * weights[:, None]).sum(0) / line_counts)


def compute_visibility(grid: Grid, acquired_lps: Array, scale: float) -> Array:
    """Compute how well the slices of a view show points.

    Args:
        grid: The view's grid.
        acquired_lps: Points [..., 3] in the view's acquired space.
        scale: The heart's size relative to a human one.

    Returns:
        [...]: 1 near a slice, and decaying to 0 in a wide gap or beyond the last slice.
    """
    k = grid.to_index(acquired_lps)[..., 2]
    distance_mm = abs(k - np.clip(np.rint(k), 0, grid.shape[0] - 1)) * grid.spacing[2] / scale
    return 1 / (1 + np.maximum(distance_mm - _MAX_SLICE_DISTANCE_MM, 0) ** 2)


def _match_view(view: AlignedView, lines: TransmuralLines, reference_frame: int, scale: float) -> tuple[Array, Array]:
    """Return the fields of `ImageMatch` as [3, frame, segment], and the number of visible lines [frame, segment]."""
    weights = compute_visibility(view.cine.grid, lines.tracked_points[:, :, _SAMPLES_PER_LINE // 2], scale)
    weights = weights * weights[reference_frame]
    tracked_profiles, static_profiles = (
        _sample_profiles(view, points) * np.sqrt(weights)[..., None]
        for points in (lines.tracked_points, np.broadcast_to(lines.points, lines.tracked_points.shape))
    )
    relative_weights = weights / np.maximum(weights[reference_frame], 1e-12)
    reference_profiles = tracked_profiles[[reference_frame]] * np.sqrt(relative_weights)[..., None]

    def sum_products(a: Array, b: Array) -> Array:
        return (a * b).sum(-1) @ lines.membership

    def normalise_profiles(profiles: Array) -> Array:
        segment_norms = np.maximum(np.sqrt(sum_products(profiles, profiles)), 1e-150)
        return profiles / (segment_norms @ lines.membership.T)[..., None]

    tracked_profiles, static_profiles, reference_profiles = map(
        normalise_profiles, (tracked_profiles, static_profiles, reference_profiles)
    )
    # One Lucas-Kanade step: I(s) = R(s + lag) ≈ R(s) + lag R'(s).
    step_mm = np.linalg.norm(lines.points[:, 1] - lines.points[:, 0], axis=-1, keepdims=True)
    slope = np.gradient((tracked_profiles + reference_profiles) / 2, axis=-1) / step_mm
    lag_mm = sum_products(tracked_profiles - reference_profiles, slope) / np.maximum(sum_products(slope, slope), 1e-12)
    correlations = (sum_products(profiles, reference_profiles) for profiles in (tracked_profiles, static_profiles))
    return np.array([*correlations, lag_mm]), weights @ lines.membership


def _sample_profiles(view: AlignedView, acquired_lps: Array) -> Array:
    """Sample intensities at [frame, line, sample, 3]. Each line's mean is subtracted, so that shading cannot match."""
    frames = view.cine.frames
    index_kji = np.moveaxis(view.cine.grid.to_index(acquired_lps)[..., ::-1], -1, 1)
    profiles = np.array(
        [
            ndimage.map_coordinates(frames[round(time) % len(frames)], index, output=float, order=1, mode="nearest")
            for time, index in zip(view.times, index_kji, strict=True)
        ]
    )
    return profiles - profiles.mean(-1, keepdims=True)
