"""Assembly of the image term."""

from dataclasses import replace

import numpy as np

from ...core.cine import Cine
from ...core.geometry import Array
from ...core.prepared_study import AlignedView, PreparedStudy
from ...core.tensors import to_tensor
from ...settings import Settings
from ..problem import ImageTermData, ViewData
from .context import AssemblyContext
from .sampling import Neighbourhood, build_frame_schedule, compute_gaussian, sample_indices
from .volumes import assemble_cine_pyramid, assemble_plane_sampler, assemble_stack_sampler

TYPICAL_FRAME_COUNT = 30
"""The differences of consecutive frames add up over the cycle, so their weight must not depend on their number."""
LAG_FRACTION = 1 / 8
"""The distance between the frames of a lagged comparison, as a fraction of the cine."""
PLANE_POINT_FRACTION = 1 / 7
"""The number of points in each long-axis view, relative to that in the stack."""
SLICE_DISTANCE_SIGMA_MM = 4.0
"""The interpolated intensity is less reliable far from a slice."""


def assemble_image_term(context: AssemblyContext) -> ImageTermData:
    """Sample the image term of `context`, for the stack and each long-axis view that intersects the heart."""
    study, settings = context.inputs.study, context.settings
    stack, *planes = study.aligned_views
    stack_view = _assemble_stack_view(context, stack)
    plane_views: list[ViewData] = []
    if settings.long_axis_weight:
        plane_views += filter(None, [_assemble_plane_view(context, plane, len(stack_view.points)) for plane in planes])
    schedule = build_frame_schedule(study, settings.image_frames or study.frame_count)
    schedule = np.sort(np.insert(schedule, 0, study.reference_frame, 1))
    comparisons = np.array([build_comparison_matrix(frames, study, settings) for frames in schedule])
    return ImageTermData(
        views=(stack_view, *(replace(view, weight=view.weight / len(plane_views)) for view in plane_views)),
        frames=to_tensor(schedule, np.int64),
        comparisons=to_tensor(comparisons),
        typical_mismatch=float(settings.usual_mismatch * np.abs(comparisons[0]).sum() / 2),
    )


def build_comparison_matrix(frames: Array, study: PreparedStudy, settings: Settings) -> Array:
    """Build the matrix that turns the intensities along a trajectory into weighted differences.

    Comparisons with the reference frame prevent drift. Nearby frames stay similar even where blood flows in and
    trabeculae compact, so comparing them keeps the fit convergent under large motion.

    Args:
        frames: [f] frame indices in ascending order, including the reference frame.
        study: Gives the reference frame, and whether the last frame is followed by the first.
        settings: The weights of the three kinds of comparison.

    Returns:
        [comparison, f], without rows of zeros.
    """
    identity, is_reference = np.eye(len(frames)), frames == study.reference_frame

    def build_lagged_rows(lag: int) -> Array:
        differences = identity - np.roll(identity, lag, 0)
        return differences if study.whole_cycle else differences[lag:]

    reference_rows = identity[~is_reference] - identity[is_reference]
    lagged_rows = build_lagged_rows(max(round(LAG_FRACTION * len(frames)), 1))
    rows = np.vstack(
        [
            settings.reference_weight * reference_rows / len(reference_rows),
            settings.consecutive_weight * build_lagged_rows(1) / TYPICAL_FRAME_COUNT,
            settings.lagged_weight * lagged_rows / len(lagged_rows),
        ]
    )
    return rows[rows.any(1)]


def _assemble_stack_view(context: AssemblyContext, view: AlignedView) -> ViewData:
    """Sample points throughout the stack, including between its slices."""
    inputs, settings, neighbourhood = context.inputs, context.settings, context.neighbourhood
    study, space, grid = inputs.study, inputs.space, view.cine.grid
    acquired_lps = study.breath_holds.to_acquired(space.to_lps(neighbourhood.points))
    is_imaged = grid.contains_points(acquired_lps)
    pyramid, pyramid_grid = assemble_cine_pyramid(
        view.cine, acquired_lps[is_imaged], study.reference_frame, space.scale, settings
    )
    # An adjacent slice is less informative across a gap.
    smoothing = settings.slice_smoothing * min((view.cine.slice_thickness_mm or np.inf) / grid.spacing[2], 1)
    sampler = assemble_stack_sampler(pyramid_grid, study.frame_count, space, inputs.heart.through_plane, smoothing)
    if settings.sampling == "voxels":
        voxel_centres = space.from_lps(study.breath_holds.to_corrected(grid.compute_voxel_centres()))
        points = Neighbourhood.from_points(voxel_centres, inputs.heart, space).points
        # Two mini-batches, which is the minimum that `sample_indices` returns for the other views.
        return ViewData(pyramid=pyramid, sampler=sampler, points=to_tensor(np.stack([points] * 2)), weight=1)
    weights = is_imaged * neighbourhood.densities
    if settings.sampling == "weighted":
        k = grid.to_index(acquired_lps)[:, 2]
        slice_distance_mm = (k - k.round()) * grid.spacing[2] / space.scale
        weights = is_imaged * neighbourhood.image_weights * compute_gaussian(slice_distance_mm, SLICE_DISTANCE_SIGMA_MM)
    points = neighbourhood.points[sample_indices(weights, settings.image_points, context.rng)]
    # Secondary chambers add to the loss. They must not reduce the primary one's image weight relative to its mechanics.
    weight = float(weights.sum() / weights[neighbourhood.is_primary].sum())
    return ViewData(pyramid=pyramid, sampler=sampler, points=to_tensor(points), weight=weight)


def _assemble_plane_view(context: AssemblyContext, view: AlignedView, batch_count: int) -> ViewData | None:
    """Sample points in a long-axis view's plane, or return None if it does not intersect the heart."""
    inputs, settings, space = context.inputs, context.settings, context.inputs.space
    cine = _align_view(view)
    pixels = Neighbourhood.from_points(space.from_lps(cine.grid.compute_voxel_centres()), inputs.heart, space)
    if not len(pixels.points):
        return None
    pyramid, pyramid_grid = assemble_cine_pyramid(
        cine, space.to_lps(pixels.points), inputs.study.reference_frame, space.scale, settings
    )
    point_count = round(PLANE_POINT_FRACTION * settings.image_points)
    indices = sample_indices(pixels.image_weights, point_count, context.rng, point_count * batch_count)
    return ViewData(
        pyramid=pyramid,
        sampler=assemble_plane_sampler(pyramid_grid, len(cine.frames), space),
        points=to_tensor(pixels.points[indices]),
        weight=settings.long_axis_weight,
    )


def _align_view(view: AlignedView) -> Cine:
    """Remove a long-axis view's breath-hold offset, and interpolate it at the times of the stack's frames."""
    frames, grid = view.cine.frames, view.cine.grid
    indices, fractions = view.times.astype(int), (view.times % 1).astype(np.float32)[:, None, None, None]
    aligned_frames = (1 - fractions) * frames[indices % len(frames)] + fractions * frames[(indices + 1) % len(frames)]
    return Cine(aligned_frames, replace(grid, origin=grid.origin - view.offsets_lps[0]))
