"""Studies of simple shapes with closed-form anatomy, and geometric transformations of studies.

The long axis is +z, from apex to base. The septum is at −x and the anterior wall at −y.
"""

from dataclasses import replace

import numpy as np
from support.studies import add_segmenter_output, modify_study

from WarpPINNFibersLib import Settings
from WarpPINNFibersLib.anatomy.build import build_ventricle
from WarpPINNFibersLib.core.breath_holds import BreathHolds
from WarpPINNFibersLib.core.cine import Cine
from WarpPINNFibersLib.core.geometry import Grid
from WarpPINNFibersLib.core.labels import Labels
from WarpPINNFibersLib.core.prepared_study import LabelledStudy

ENDOCARDIAL_SEMI_AXES, EPICARDIAL_SEMI_AXES = (24.0, 72.0), (33.0, 79.0)
"""Radius and length in mm of two half ellipsoids with their base at z = 0."""


def build_stack_grid(heights, pixel_mm=1.0):
    """Build a grid 140 mm wide with pixels of `pixel_mm`, and slices at the evenly spaced `heights` in mm."""
    pixel_count = round(140 / pixel_mm)
    spacing = np.array([pixel_mm, pixel_mm, heights[1] - heights[0] if len(heights) > 1 else 8.0])
    corner = -(pixel_count - 1) * pixel_mm / 2
    return Grid((len(heights), pixel_count, pixel_count), np.array([corner, corner, heights[0]]), spacing, np.eye(3))


def build_study(grid, myocardium, cavity, right_ventricle=None):
    """Build a study of two identical frames, with no breath-hold offsets, from masks [k, j, i] on `grid`."""
    image = (0.3 * myocardium + cavity + (0 if right_ventricle is None else right_ventricle)).astype(np.float32)
    labels = Labels(myocardium=myocardium, cavity=cavity, right_ventricle=right_ventricle)
    return LabelledStudy.from_cines(Cine(np.stack([image, image]), grid), labels)


def compute_rotational_degrees(points):
    """Return the angle of `points` [..., 3] from the anterior insertion, anticlockwise seen from the apex.

    The mid-septum, at −x, is at 60°.
    """
    return (240 - np.degrees(np.arctan2(points[..., 1], points[..., 0]))) % 360


def build_ellipsoid_study(heights=tuple(range(-84, 13, 8)), centres=None, pixel_mm=1.0):
    """Build a study of two half ellipsoids with a crescent-shaped right ventricle.

    Args:
        heights: Slice positions along z, in mm.
        centres: In-plane shift [slices, 2] of each slice's contents in mm, or None.
        pixel_mm: Pixel size.

    Returns:
        The study.
    """
    grid = build_stack_grid(heights, pixel_mm)
    points = grid.compute_voxel_centres().reshape(*grid.shape, 3)
    if centres is not None:
        points[..., :2] -= np.asarray(centres)[:, None, None]
    radius, z = np.linalg.norm(points[..., :2], axis=-1), points[..., 2]

    def build_half_ellipsoid_mask(width, length):
        return ((radius / width) ** 2 + (z / length) ** 2 < 1) & (z < 0)

    rv_mask = (
        build_half_ellipsoid_mask(EPICARDIAL_SEMI_AXES[0] + 14, EPICARDIAL_SEMI_AXES[1] - 8)
        & ~build_half_ellipsoid_mask(*EPICARDIAL_SEMI_AXES)
        & (compute_rotational_degrees(points) < 120)
    )
    return build_study(
        grid,
        build_half_ellipsoid_mask(*EPICARDIAL_SEMI_AXES) & ~build_half_ellipsoid_mask(*ENDOCARDIAL_SEMI_AXES),
        build_half_ellipsoid_mask(*ENDOCARDIAL_SEMI_AXES),
        rv_mask,
    )


def build_cylinder_study(inner_radius=20.0, outer_radius=32.0):
    """Build a study of a hollow cylinder from `inner_radius` to `outer_radius` in mm, with a right ventricle."""
    grid = build_stack_grid(range(0, 64, 8), pixel_mm=0.7)
    points = grid.compute_voxel_centres().reshape(*grid.shape, 3)
    radius = np.linalg.norm(points[..., :2], axis=-1)
    rv_mask = (radius >= outer_radius) & (radius < outer_radius + 12) & (compute_rotational_degrees(points) < 120)
    return build_study(grid, (radius >= inner_radius) & (radius < outer_radius), radius < inner_radius, rv_mask)


def build_left_chamber(study, **settings):
    """Build the left ventricle's `Chamber` from `study`, with `settings` as the fields of `Settings`."""
    return build_ventricle(study, Settings(**settings)).left_ventricle


def remove_right_ventricle(study):
    """Return a copy of `study` without the right ventricle's label."""
    return replace_labels(study, right_ventricle=None)


def replace_labels(study, **masks):
    """Return a copy of `study` with the given `masks` replaced."""
    return modify_study(study, labels=study.labels.replace_masks(**masks))


def keep_labels_on_slices(study, slices):
    """Return a copy of `study` with labels only on the slices that the index `slices` selects."""
    slice_mask = np.zeros((study.stack.grid.shape[0], 1, 1), bool)
    slice_mask[slices] = True
    return modify_study(study, labels=study.labels.map_masks(lambda mask: mask & slice_mask))


def add_automatic_labels(study, labels=None):
    """Return a copy of `study` with `labels` (default: its own) as the segmenter's result on the reference frame."""
    return add_segmenter_output(study, {study.reference_frame: labels or study.labels})


def remove_orientation(study):
    """Return a copy of `study` whose header has no patient orientation."""
    return modify_study(study, stack=replace(study.stack, patient_oriented=False))


def transform_study(study, matrix, shift=(0.0, 0.0, 0.0)):
    """Map the grid of `study` by `matrix` [3, 3], a scaled rotation or reflection, and then by `shift` in mm."""
    grid, scale = study.stack.grid, abs(np.linalg.det(matrix)) ** (1 / 3)
    grid = Grid(grid.shape, matrix @ grid.origin + shift, grid.spacing * scale, matrix @ grid.direction / scale)
    return _replace_grid(study, grid, lambda array: array)


def slice_study(study, box):
    """Crop, subsample or reverse `study` by the slices `box` along [k, j, i], preserving voxel positions."""
    return _replace_grid(study, study.stack.grid.crop_to_box(box), lambda array: array[(..., *box)])


def transpose_study(study):
    """Swap the in-plane axes of `study`, preserving voxel positions."""
    grid, order = study.stack.grid, [1, 0, 2]
    shape = (grid.shape[0], grid.shape[2], grid.shape[1])
    grid = Grid(shape, grid.origin, grid.spacing[order], grid.direction[:, order])
    return _replace_grid(study, grid, lambda array: np.swapaxes(array, -1, -2))


def _replace_grid(study, grid, transform_array):
    return modify_study(
        study,
        stack=replace(study.stack, frames=transform_array(study.stack.frames), grid=grid),
        labels=study.labels.map_masks(transform_array),
        breath_holds=BreathHolds.create_zero(grid),
        long_axis=(),
    )


def compute_enclosed_volume(surface):
    """Return the signed volume of the closed `surface` in mm³; it is positive if the triangles face outwards."""
    return np.linalg.det(surface.points[surface.triangles] - surface.points.mean(0)).sum() / 6


def is_closed(surface):
    """Return whether every edge of `surface` occurs exactly once in each direction."""
    edges = np.stack([surface.triangles, np.roll(surface.triangles, 1, 1)], -1).reshape(-1, 2).tolist()
    directed_edges = set(map(tuple, edges))
    return len(directed_edges) == len(edges) and directed_edges == {(end, start) for start, end in directed_edges}


def compute_angle_degrees(a, b, signed=True):
    """Return the angles in degrees between vectors `a` and `b` [..., 3]; if not `signed`, their signs are ignored."""
    cosine = np.sum(a * b, -1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)
    return np.degrees(np.arccos(np.clip(cosine if signed else abs(cosine), -1, 1)))
