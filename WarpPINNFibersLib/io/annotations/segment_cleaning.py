"""Clean the user's labels: merge scar into the wall and papillary muscles into the cavity, and remove islands."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ...core import diagnostic_codes as codes
from ...core.diagnostics import Diagnostic
from ...core.geometry import Array, Box, Grid
from ...core.labels import Labels
from ...segmentation.connected_components import (
    IN_PLANE_STRUCTURE,
    dilate_in_plane,
    fill_holes,
    find_narrow_basal_slices,
    keep_large_components,
)
from .ring_detection import find_ring
from .segment_roles import MIN_COMPONENT_FRACTION, SegmentRoles, classify_segment_name
from .segments import Segment

MIN_FRAGMENT_FRACTION = 0.02
"""Fraction of the adjacent slice's area, or of the right ventricle, below which a region is a drawing error."""
MIN_RIM_FRACTION = 0.5
MIN_INSIDE_BOX_FRACTION = 0.9
PAPILLARY_BLOOD_CONTACT = 0.55
"""Minimum fraction of a papillary muscle's border that is in contact with blood."""
SCAR_BLOOD_CONTACT, SCAR_WALL_CONTACT = 0.1, 0.6
"""A scar has at least the first fraction of its border in contact with blood, or the second with wall."""
MAX_SCAR_DEPTH_RATIO = 1.2
"""Distance from the blood, in wall thicknesses, beyond which a label is outside the wall."""


@dataclass(frozen=True, eq=False)
class CleanedSegments:
    """The cleaned parts of the heart on the cine's grid, with diagnostics of what was changed."""

    myocardium: Segment
    cavity: Segment
    right_ventricle: Segment | None
    right_ventricle_wall: Segment | None
    diagnostics: tuple[Diagnostic, ...]

    def to_labels(self, box: Box) -> Labels:
        """Convert the segments to non-overlapping masks. In an overlap, the part that is declared first takes
        precedence.

        Args:
            box: Region of the cine's grid.

        Returns:
            Masks [k, j, i] with the shape of `box`.
        """
        myocardium, cavity = self.myocardium.extract_mask(box), self.cavity.extract_mask(box)
        assigned_mask, rv_masks = myocardium | cavity, []
        for segment in (self.right_ventricle, self.right_ventricle_wall):
            mask = segment.extract_mask(box) & ~assigned_mask if segment else np.zeros_like(assigned_mask)
            rv_masks.append(mask if mask.any() else None)
            assigned_mask |= mask
        return Labels(
            myocardium=myocardium, cavity=cavity, right_ventricle=rv_masks[0], right_ventricle_wall=rv_masks[1]
        )


def clean_segments(roles: SegmentRoles, grid: Grid) -> CleanedSegments:
    """Merge additional labels into their parts, fill holes and remove islands.

    Args:
        roles: Segments assigned to the parts of the heart.
        grid: Grid of the cine.

    Returns:
        The cleaned segments, with diagnostics of what was changed.
    """
    box = _compute_search_box(roles)
    wall = roles.myocardium.extract_mask(box)
    cavity = roles.cavity.extract_mask(box) if roles.cavity else np.zeros_like(wall)
    diagnostics = [] if roles.cavity else [codes.CAVITY_DERIVED.create()]
    blood_pool = (cavity if roles.cavity else roles.interior.extract_mask(box)) & ~wall
    assignments = [(segment, _classify_extra_segment(segment, box, wall, blood_pool, grid)) for segment in roles.others]
    for segment, part in assignments:
        if part is not None:
            (wall if part == "myocardium" else cavity)[segment.extract_mask(box)] = True
            diagnostics.append(codes.EXTRA_LABEL_MERGED.create(structure=part))

    keep_mask = _remove_islands(wall | cavity, wall, grid)
    wall, cavity = _fill_cavity(wall & keep_mask, cavity & keep_mask & ~wall, grid, derive_cavity=roles.cavity is None)
    removed_count = sum(_count_removed_voxels(segment, keep_mask, box) for segment in (roles.myocardium, roles.cavity))
    if removed_count:
        diagnostics.append(codes.STRAY_VOXELS_IGNORED.create(voxel_count=int(removed_count)))
    slice_indices = np.flatnonzero(keep_mask.any((1, 2)))
    if unlabelled_count := np.ptp(slice_indices) + 1 - len(slice_indices):
        diagnostics.append(codes.UNLABELLED_SLICES_INTERPOLATED.create(slice_count=int(unlabelled_count)))
    start = np.array([axis_slice.start for axis_slice in box])
    myocardium = Segment.from_mask(wall, start)
    right_ventricle = roles.right_ventricle and _clean_right_ventricle(roles.right_ventricle, myocardium)
    return CleanedSegments(
        myocardium, Segment(cavity, start), right_ventricle, roles.right_ventricle_wall, tuple(diagnostics)
    )


def _count_removed_voxels(segment: Segment | None, keep_mask: Array, box: Box) -> int:
    return segment.voxel_count - int(np.count_nonzero(segment.extract_mask(box) & keep_mask)) if segment else 0


def _compute_search_box(roles: SegmentRoles) -> Box:
    """Compute a box with a margin around the rings, over all labelled slices."""
    _, rows, columns = roles.interior.get_box(max(roles.interior.mask.shape[1:]) // 3 + 2)
    slice_ranges = [segment.get_box()[0] for segment in (roles.myocardium, roles.cavity, *roles.others) if segment]
    return slice(min(span.start for span in slice_ranges), max(span.stop for span in slice_ranges)), rows, columns


def _classify_extra_segment(segment: Segment, box: Box, wall: Array, blood_pool: Array, grid: Grid) -> str | None:
    """Return "cavity" for papillary muscle (mostly surrounded by blood), "myocardium" for scar, or None.

    Scar lies within the wall, or continues it at the same distance from the blood.
    """
    mask = segment.extract_mask(box)
    if mask.sum() < MIN_INSIDE_BOX_FRACTION * segment.voxel_count or (mask & wall).sum() > segment.voxel_count / 2:
        return None  # Another organ, or a layer drawn over the wall.
    if category := classify_segment_name(segment):
        return {"papillary": "cavity", "scar": "myocardium"}.get(category)
    blood = blood_pool & ~mask
    border = ndimage.binary_dilation(mask, IN_PLANE_STRUCTURE) & ~mask
    blood_contact, wall_contact = blood[border].mean(), wall[border].mean()
    if blood_contact > PAPILLARY_BLOOD_CONTACT:
        return "cavity"
    slices_with_blood = blood.any((1, 2), keepdims=True)
    is_detached = blood_contact < SCAR_BLOOD_CONTACT and wall_contact < SCAR_WALL_CONTACT
    if is_detached or (mask & slices_with_blood).sum() < segment.voxel_count / 2:
        return None
    depth = ndimage.distance_transform_edt(~blood, sampling=[1e6, *grid.spacing[1::-1]])
    wall_depth = np.percentile(depth[wall & slices_with_blood], 98)
    segment_depth = np.percentile(depth[mask & slices_with_blood], 90)
    return "myocardium" if segment_depth < MAX_SCAR_DEPTH_RATIO * wall_depth else None


def _remove_islands(mask: Array, wall: Array, grid: Grid) -> Array:
    """Keep the ventricle's largest component, and the components that continue it on other slices."""
    mask = np.array([keep_large_components(plane, MIN_COMPONENT_FRACTION) for plane in mask])
    components, _ = ndimage.label(mask, np.ones((3, 3, 3)))
    sizes, boxes = np.bincount(components.ravel())[1:], ndimage.find_objects(components)
    largest_index = int(np.argmax(sizes))
    keep_mask, (_, rows, columns) = components == largest_index + 1, boxes[largest_index]
    for n in sorted(
        range(len(boxes)), key=lambda n: (abs(boxes[n][0].start - boxes[largest_index][0].start), -sizes[n])
    ):
        k, j, i = boxes[n]
        is_aligned = (
            rows.start < (j.start + j.stop) / 2 < rows.stop and columns.start < (i.start + i.stop) / 2 < columns.stop
        )
        if not is_aligned or keep_mask[k].any():
            continue
        component = components == n + 1
        is_adjacent = keep_mask[max(k.start - 1, 0) : k.stop + 1].any()
        # Beyond an unlabelled slice, a ring belongs to the ventricle and any other shape is an island.
        if is_adjacent or any(find_ring(plane, grid.spacing[1::-1]) for plane in (component & wall)[k]):
            keep_mask |= component
    areas = np.pad(keep_mask.sum((1, 2)), 1)
    keep_mask[areas[1:-1] < MIN_FRAGMENT_FRACTION * np.maximum(areas[:-2], areas[2:])] = False
    if narrow_slices := find_narrow_basal_slices(keep_mask.sum((1, 2))):
        # An arc of wall that continues the ring below is the ventricle's oblique rim. Anything else is atrial.
        base_index = min(
            set(np.flatnonzero(keep_mask.any((1, 2)))) - set(narrow_slices), key=lambda k: abs(k - narrow_slices[0])
        )
        rim = wall & dilate_in_plane((wall & keep_mask)[None, base_index], 1)
        keep_mask[[k for k in narrow_slices if rim[k][keep_mask[k]].mean() < MIN_RIM_FRACTION]] = False
    return keep_mask


def _fill_cavity(wall: Array, cavity: Array, grid: Grid, derive_cavity: bool) -> tuple[Array, Array]:
    """Add a cavity to each ring, and assign each hole to the part that surrounds it. Return the wall and the cavity."""
    for k in np.flatnonzero(wall.any((1, 2))):
        if (derive_cavity or not cavity[k].any()) and (ring := find_ring(wall[k], grid.spacing[1::-1])):
            cavity[k] |= ring.interior
    ventricle_mask = fill_holes(wall | cavity)
    # If the cavity's tip is off centre, the adjacent slice identifies the hole as cavity.
    cavity_tips = (
        ndimage.binary_dilation(cavity, np.ones((3, 1, 1)))
        & ~cavity.any((1, 2), keepdims=True)
        & ventricle_mask
        & ~wall
    )
    cavity = fill_holes(ndimage.binary_propagation(cavity | cavity_tips, IN_PLANE_STRUCTURE, ventricle_mask & ~wall))
    cavity = np.array([keep_large_components(plane, MIN_COMPONENT_FRACTION) for plane in cavity])
    return ventricle_mask & ~cavity, cavity


def _clean_right_ventricle(right_ventricle: Segment, myocardium: Segment) -> Segment:
    """Fill holes, and remove small components and those that are distant from the left ventricle."""
    lv_footprint = myocardium.replace_mask(np.ones_like(myocardium.mask)).extract_mask(right_ventricle.get_box()).any(0)
    components, _ = ndimage.label(
        keep_large_components(right_ventricle.mask, MIN_FRAGMENT_FRACTION), np.ones((3, 3, 3))
    )
    sizes = np.bincount(components.ravel())[1:]
    keep_mask = np.isin(components, [np.argmax(sizes) + 1, *np.unique(components[:, lv_footprint])]) & (components > 0)
    return right_ventricle.replace_mask(fill_holes(keep_mask))
