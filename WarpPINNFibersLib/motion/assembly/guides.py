"""Assembly of the terms for the user's corrections."""

import numpy as np
from scipy import ndimage

from ...core.geometry import Array
from ...core.labels import Labels
from ...core.tensors import to_tensor
from ..problem import LabelGuideData, LandmarkGuideData
from .context import AssemblyContext
from .sampling import sample_indices
from .volumes import assemble_stack_sampler

POINTS_PER_CHAMBER, POOL_SIZE = 256, 8000
MAX_BORDER_DISTANCE_MM = 1.5
"""Points within this distance of a border represent it."""
INTEROBSERVER_TOLERANCE_MM = 2.5
"""Two valid contours of one border differ by up to this. Where the segmenter gives evidence, a guide corrects only
larger errors, so that the strain does not depend on the observer."""
LANDMARK_WEIGHT = 0.1
"""The weight of one landmark relative to that of a labelled frame."""


def assemble_label_guides(context: AssemblyContext) -> tuple[LabelGuideData, ...]:
    """Sample one term for each guide segmentation of `context`, in the order of their frames."""
    guides = sorted((frame, guide.labels) for frame, guide in context.inputs.user_study.guides.items())
    return tuple(_assemble_label_guide(context, frame, labels) for frame, labels in guides)


def assemble_landmark_guide(context: AssemblyContext) -> LandmarkGuideData | None:
    """Convert the guide landmarks of `context` to heart space, or return None if there are none."""
    inputs, landmarks = context.inputs, context.inputs.user_study.guide_landmarks
    if landmarks is None:
        return None
    points, targets = (
        inputs.space.from_lps(inputs.study.breath_holds.to_corrected(points_lps))
        for points_lps in (landmarks.reference_lps, landmarks.target_lps)
    )
    target_frames = np.unique(landmarks.frames)
    return LandmarkGuideData(
        frames=to_tensor([inputs.user_study.reference_frame, *target_frames], np.int64),
        target_masks=to_tensor(landmarks.frames == target_frames[:, None, None]),
        points=to_tensor(points),
        displacements=to_tensor((targets - points).T),
        weight=context.settings.guide_weight * min(LANDMARK_WEIGHT * len(points), 1),
    )


def _assemble_label_guide(context: AssemblyContext, frame: int, guide_labels: Labels) -> LabelGuideData:
    inputs, neighbourhood = context.inputs, context.neighbourhood
    user_study, grid = inputs.user_study, inputs.user_study.stack.grid
    region_pairs, border_masks = [], []
    for name, chamber in inputs.heart.chambers.items():
        cavities = [
            mask for mask in map(chamber.get_cavity_mask, (user_study.labels, guide_labels)) if mask is not None
        ]
        walls = [mask for mask in map(chamber.get_wall_mask, (user_study.labels, guide_labels)) if mask is not None]
        if len(cavities) < 2:
            continue
        is_in_chamber = (neighbourhood.chamber_names == name) & (neighbourhood.base_distance < 0)
        region_pairs.append(cavities)
        border_masks.append(is_in_chamber & (np.abs(neighbourhood.endocardium_distance) < MAX_BORDER_DISTANCE_MM))
        if len(walls) == 2:
            masks = zip(cavities, walls, strict=True)
            region_pairs.append([(cavity | wall) & wall.any((1, 2), keepdims=True) for cavity, wall in masks])
            border_masks.append(is_in_chamber & (np.abs(neighbourhood.epicardium_distance) < MAX_BORDER_DISTANCE_MM))
    pixel_mm = grid.spacing[1::-1] / inputs.space.scale
    maps = np.array([[_compute_distance_maps(region, pixel_mm) for region in pair] for pair in region_pairs])

    is_on_border = np.array(border_masks)
    point_count = POINTS_PER_CHAMBER * len(inputs.heart.chambers)
    indices = sample_indices(is_on_border.any(0) * neighbourhood.densities, point_count, context.rng, POOL_SIZE)
    return LabelGuideData(
        distance_maps=to_tensor(np.moveaxis(maps, 2, 0).reshape(-1, 2, *grid.shape)),
        sampler=assemble_stack_sampler(grid, 2, inputs.space, inputs.heart.through_plane),
        frames=to_tensor([user_study.reference_frame, frame], np.int64),
        points=to_tensor(neighbourhood.points[indices]),
        border_masks=to_tensor(np.moveaxis(is_on_border[:, indices], 1, 0)),
        tolerance_mm=INTEROBSERVER_TOLERANCE_MM if inputs.study.is_segmenter_trusted else 0,
        weight=float(context.settings.guide_weight / neighbourhood.is_primary[indices].sum(1).mean()),
    )


def _compute_distance_maps(region: Array, pixel_mm: Array) -> Array:
    """Return [2, k, j, i]: the in-plane signed distance to a region's border, and 1 on the slices that contain it."""
    maps = np.zeros((2, *region.shape), np.float32)
    labelled_slices = np.flatnonzero(region.any((1, 2)))
    for k in labelled_slices:
        outside_mm, inside_mm = (ndimage.distance_transform_edt(mask, pixel_mm) for mask in (~region[k], region[k]))
        maps[0, k] = np.where(region[k], pixel_mm.mean() / 2 - inside_mm, outside_mm - pixel_mm.mean() / 2)
        maps[1, k] = 1
    if len(labelled_slices):
        maps[0] = maps[0, labelled_slices[np.abs(np.arange(len(region))[:, None] - labelled_slices).argmin(1)]]
    return maps
