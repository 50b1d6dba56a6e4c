"""Assembly of the segmenter term."""

import numpy as np

from ...core.tensors import to_tensor
from ..problem import SegmenterTermData
from .context import AssemblyContext
from .sampling import compute_gaussian, sample_indices
from .volumes import assemble_pyramid, assemble_stack_sampler, average_thin_slices, compute_crop_box

POINT_COUNT = 320
BLUR_RANGE_MM = (6.0, 1.0)
"""The first σ gives a capture range of a centimetre or more."""
SLICE_SMOOTHING = 0.06
"""Less than for intensities, because probabilities have no noise that would bias tissue towards the slices."""
BORDER_SIGMA_MM = 4.0
"""Further from a border or a valve plane, a point's class does not constrain its motion."""
THROUGH_PLANE_GRADIENT_SCALE = 0.1
"""For the primary chamber. A basal slice is labelled entirely or not at all, which locates the base less precisely than
the images and the wall's volume do. A thin wall has no such better evidence."""
CLASSES_TO_REGIONS = np.array([[0, 1, 0, 0], [0, 0, 1, 1], [0, 0, 0, 1]], np.float32)
"""Maps the segmenter's classes to the RV's cavity, the interior of the LV's epicardium, and the LV's cavity."""
REGION_WEIGHTS = (5.0, 0.8, 1.0)
"""Intensities hardly show the RV's thin wall. They show the LV's well, whose cavity also shrinks as trabeculae
compact."""


def assemble_segmenter_term(context: AssemblyContext) -> SegmenterTermData | None:
    """Sample the segmenter term of `context`, or return None if its weight is 0 or the segmenter is not trusted."""
    study, space, neighbourhood = context.inputs.study, context.inputs.space, context.neighbourhood
    automatic, grid = study.automatic, study.stack.grid
    if not context.settings.segmenter_weight or automatic is None or not study.is_segmenter_trusted:
        return None
    other_frames = sorted(automatic.probabilities.keys() - {study.reference_frame})
    frames = [study.reference_frame, *other_frames]
    acquired_lps = study.breath_holds.to_acquired(space.to_lps(neighbourhood.points))
    box = compute_crop_box(grid, acquired_lps, space.scale)
    classes = np.stack([automatic.probabilities[frame][(slice(None), *box)] for frame in frames], 1)
    regions = average_thin_slices(np.tensordot(CLASSES_TO_REGIONS, classes, 1), study.stack, space.scale)
    pyramid, pyramid_grid = assemble_pyramid(regions, grid.crop_to_box(box), space.scale, BLUR_RANGE_MM)
    through_plane = context.inputs.heart.through_plane

    border_mm = np.minimum(np.abs(neighbourhood.endocardium_distance), np.abs(neighbourhood.epicardium_distance))
    border_weights = compute_gaussian(border_mm, BORDER_SIGMA_MM)
    border_weights *= compute_gaussian(np.maximum(neighbourhood.base_distance, 0), BORDER_SIGMA_MM)
    valve_weights = compute_gaussian(neighbourhood.base_distance, BORDER_SIGMA_MM)
    valve_weights *= neighbourhood.epicardium_distance < 0
    weights = np.maximum(border_weights, valve_weights) * grid.contains_points(acquired_lps)
    indices = sample_indices(weights, POINT_COUNT, context.rng)
    z_scales = np.where(neighbourhood.is_primary[indices], THROUGH_PLANE_GRADIENT_SCALE, 1)

    # End-systole determines most measurements. The other frames help the fit to converge to it.
    frame_weights = 1 + np.equal(other_frames, automatic.end_systole) * (len(other_frames) - 1) / 2
    frame_weights *= context.settings.segmenter_weight / frame_weights.sum()
    return SegmenterTermData(
        pyramid=pyramid,
        sampler=assemble_stack_sampler(pyramid_grid, len(frames), space, through_plane, SLICE_SMOOTHING),
        frames=to_tensor(frames, np.int64),
        points=to_tensor(neighbourhood.points[indices]),
        gradient_scales=to_tensor(np.stack(np.broadcast_arrays(1, 1, z_scales), 1)),
        weights=to_tensor(np.outer(REGION_WEIGHTS, frame_weights).ravel()),
    )
