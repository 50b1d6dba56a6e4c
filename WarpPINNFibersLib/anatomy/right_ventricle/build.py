"""Build the right ventricle's `Chamber`."""

from dataclasses import replace

import numpy as np

from ...core import diagnostic_codes as codes
from ...core import labels
from ...core.diagnostics import Diagnostic
from ...core.geometry import Array, Grid
from ...core.prepared_study import LabelledStudy
from ..area_profile import AreaProfile
from ..coverage import NO_THROUGH_PLANE_REASON, LabelCoverage
from ..distance_maps import build_surrounding_grid, compute_plane_distance
from ..heart import RIGHT_VENTRICLE, Chamber, Material
from ..left_ventricle.wall_model import WallModel
from ..slices import find_labelled_slices
from .distance_maps import SPACING_MM, compute_signed_distances
from .free_wall import DEFAULT_THICKNESS_MM, FREE_WALL_REGIONS, FreeWall
from .outlines import CavityOutlines, find_outlines

FREE_WALL_MATERIAL = Material(volume=0.25, shear=0.25, fibers=False, has_fixed_apex=False)
"""The free wall is at most one or two voxels thick, slides on the chest wall and liver, and has no fiber model."""
UNOBSERVABLE_REASONS = {
    "radial": "The right ventricle's wall is too thin for the images to show it thicken.",
    "fiber": "The right ventricle's fibers are not modelled.",
}
MIN_SLICE_AREA_MM2 = 20.0
"""A slice with a smaller label is ignored, because it has no usable shape."""
MIN_PEAK_AREA_MM2 = 100.0
"""Minimum area of the label's largest slice."""
FULL_SLICE_AREA_FRACTION = 0.75
"""Fraction of the largest slice's area. A smaller basal slice shows only the outflow tract or part of the inflow."""
MAX_UNLABELLED_FRACTION = 0.25
"""Fraction of the segmenter's cavity allowed beyond one end of the labels. Readers often differ by a basal slice."""
MIN_LENGTH_FRACTION = 0.5
"""Fraction of the left ventricle's length."""
MAX_CUT_AREA_RATIO = 0.25
"""Label area on the in-plane image boundary, divided by volume^(2/3). A sphere cut at this ratio loses 1 %."""
CUT_BY_IMAGE_REASON = "The right ventricle runs out of the side of the images."


def build_right_ventricle(study: LabelledStudy, left_model: WallModel) -> tuple[Chamber | None, tuple[Diagnostic, ...]]:
    """Model the right ventricle from its label.

    Args:
        study: Study with labels and breath-hold offsets.
        left_model: Wall model of the left ventricle.

    Returns:
        The chamber, or None if there is no usable label, and notes for the user.
    """
    cavity, scale = study.labels.right_ventricle, left_model.contours.scale
    if cavity is None:
        return None, (codes.RIGHT_VENTRICLE_UNLABELLED.create(),)
    areas = cavity.sum((1, 2)) * study.stack.grid.spacing[:2].prod() / scale**2
    if areas.max() < MIN_PEAK_AREA_MM2:
        return None, (codes.RIGHT_VENTRICLE_TOO_SMALL.create(),)
    slices = find_labelled_slices(cavity & (areas >= MIN_SLICE_AREA_MM2)[:, None, None])
    outlines = find_outlines(study, cavity, study.labels.right_ventricle_wall, slices, left_model)
    coverage = _assess_coverage(study, outlines, left_model)
    full_slice_count = np.flatnonzero(outlines.areas >= FULL_SLICE_AREA_FRACTION * outlines.areas.max())[-1] + 1
    wall = _build_free_wall(outlines[:full_slice_count], coverage, left_model)

    wall_surface, vertices = wall.build_wall_surface()
    grid = build_surrounding_grid(np.vstack([vertices.points, *wall.rings]), study.stack.grid, SPACING_MM, scale)
    endocardium, epicardium = compute_signed_distances(wall, grid)
    is_cut_by_image = _is_cut_by_image(cavity, study.stack.grid)
    chamber = Chamber(
        name=RIGHT_VENTRICLE,
        cavity_label=labels.RIGHT_VENTRICLE,
        wall_label=labels.RIGHT_VENTRICLE_WALL,
        wall=wall.build_wall_points(),
        wall_surface=wall_surface,
        wall_surface_anatomy=vertices,
        cavity_surface=wall.build_cavity_surface(outlines[full_slice_count:]),
        grid=grid,
        endocardium_distance=endocardium,
        epicardium_distance=epicardium,
        base_distance=compute_plane_distance(grid, left_model.normal, wall.top),
        regions=FREE_WALL_REGIONS,
        material=FREE_WALL_MATERIAL,
        reaches_base=coverage.reaches_base,
        reaches_apex=coverage.reaches_apex,
        unobservable_reasons=UNOBSERVABLE_REASONS
        | ({} if coverage.through_plane else {"longitudinal": NO_THROUGH_PLANE_REASON}),
        missing_volume_reason=CUT_BY_IMAGE_REASON if is_cut_by_image else coverage.missing_volume_reason,
        volume_caveat=None if is_cut_by_image else coverage.volume_caveat,
    )
    if outlines.wall_widths.any():
        return chamber, (codes.FREE_WALL_LABELLED.create(),)
    return chamber, (codes.FREE_WALL_ASSUMED.create(thickness_mm=DEFAULT_THICKNESS_MM * scale),)


def _assess_coverage(study: LabelledStudy, outlines: CavityOutlines, left_model: WallModel) -> LabelCoverage:
    """Extend the left ventricle's coverage with evidence that the right ventricle is only partly labelled."""
    extent, grid, plane = left_model.extent, study.stack.grid, left_model.contours.plane
    bottom, top = outlines.heights[0] - extent.slab_mm / 2, outlines.heights[-1] + extent.slab_mm / 2
    base_reason, apex_reason = extent.coverage.base_truncation_reason, extent.coverage.apex_truncation_reason
    if (automatic := study.segmenter_reference) and automatic.labels.right_ventricle is not None:
        profile = AreaProfile.from_mask(automatic.labels.right_ventricle, grid, plane)
        base_reason = base_reason or profile.describe_volume_beyond(top, "base", MAX_UNLABELLED_FRACTION)
        apex_reason = apex_reason or profile.describe_volume_beyond(bottom, "apex", MAX_UNLABELLED_FRACTION)
    elif top - bottom < MIN_LENGTH_FRACTION * (extent.top - extent.bottom):
        reason = "they are less than half as long as the left ventricle's"
        if extent.top - top > bottom - extent.bottom:
            base_reason = base_reason or reason
        else:
            apex_reason = apex_reason or reason
    # The RV apex is narrow and usually ends before the LV apex, so only the base can be outside the stack.
    at_base = "base" in extent.coverage.ends_at_stack_edge and top > extent.top - extent.slab_mm / 2
    return replace(
        extent.coverage,
        base_truncation_reason=base_reason,
        apex_truncation_reason=apex_reason,
        ends_at_stack_edge=("base",) * bool(at_base),
    )


def _is_cut_by_image(cavity: Array, grid: Grid) -> bool:
    spacing_i, spacing_j, thickness = grid.spacing
    cut_area = thickness * (spacing_i * cavity[:, [0, -1]].sum() + spacing_j * cavity[:, :, [0, -1]].sum())
    return bool(cut_area > MAX_CUT_AREA_RATIO * (cavity.sum() * grid.voxel_volume) ** (2 / 3))


def _build_free_wall(outlines: CavityOutlines, coverage: LabelCoverage, left_model: WallModel) -> FreeWall:
    extent = left_model.extent
    bottom, top = outlines.heights[0] - extent.slab_mm / 2, outlines.heights[-1] + extent.slab_mm / 2
    return FreeWall(
        outlines,
        extent.slab_mm,
        apex=bottom if coverage.reaches_apex else min(extent.endocardial_apex, bottom),
        base=top if coverage.reaches_base else max(extent.anatomical_base, top),
        closed_apex=coverage.reaches_apex,
        normal=left_model.normal,
        long_axis=left_model.long_axis,
        handedness=left_model.insertion.handedness,
        scale=left_model.contours.scale,
    )
