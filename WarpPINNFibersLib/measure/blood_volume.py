"""The blood volume of a chamber, as an expert would contour it.

The blood's border is not a material surface: trabeculae compact in systole, and the base moves out of its slices. So
the labels give the curve's scale, tracking gives its shape, and labels of the opposite phase give its amplitude.
"""

from dataclasses import dataclass

import numpy as np

from ..core.geometry import Array, Grid, Surface
from ..motion.motion import Motion
from .chamber_kinematics import ChamberKinematics
from .kinematics import compute_dot_product, compute_positions

SEGMENTER_WEIGHT = 0.8
"""The segmenter's weight against tracking in the curve's amplitude. It agrees better with experts, but sometimes
includes an atrium."""
_MIN_TRACKED_EJECTION_FRACTION = 0.02
"""A tracked curve with a smaller amplitude has no reliable shape, and is not rescaled."""
_MIN_RESIDUAL_FRACTION = 0.02
"""A fraction of the full cavity, which keeps a rescaled curve positive."""


@dataclass(frozen=True)
class LabelledEjection:
    """The ejection between two labelled frames."""

    diastolic_frame: int
    systolic_frame: int
    diastolic_volume_mm3: float
    fraction: float
    """1 − systolic volume / diastolic volume."""
    is_from_user: bool
    """Whether the labels are the user's rather than the segmenter's."""

    def compute_tracked_fraction(self, tracked_volumes_mm3: Array) -> float:
        """Compute the equivalent of `fraction` for the tracked endocardium.

        Args:
            tracked_volumes_mm3: [frame]: the volume within the tracked endocardium.
        """
        return float(1 - tracked_volumes_mm3[self.systolic_frame] / tracked_volumes_mm3[self.diastolic_frame])


def compute_enclosed_volumes(surface: Surface, motion: Motion) -> Array:
    """Compute the volume inside a moving surface by the divergence theorem.

    Args:
        surface: A closed surface on the reference frame.
        motion: The motion of its vertices.

    Returns:
        [frame]: the volume in mm³.
    """
    positions = compute_positions(motion, surface.points) - surface.points.mean(0)
    volumes = []
    for vertices in positions:
        a, b, c = np.take(vertices, surface.triangles.T, 0)
        volumes.append(compute_dot_product(a, np.cross(b, c)).sum() / 6)
    return np.array(volumes)


def compute_mask_volume(mask: Array | None, grid: Grid) -> float | None:
    """Sum a mask's slices. The area of an unlabelled slice between labelled ones is interpolated.

    Args:
        mask: Boolean [k, j, i], or None.
        grid: The mask's grid.

    Returns:
        The volume in mm³, or None if the mask is None or empty.
    """
    if mask is None or not mask.any():
        return None
    areas = mask.sum((1, 2))
    labelled_slices = np.flatnonzero(areas)
    all_slices = np.arange(labelled_slices[0], labelled_slices[-1] + 1)
    return float(np.interp(all_slices, labelled_slices, areas[labelled_slices]).sum() * grid.voxel_volume)


def compute_blood_volumes(kinematics: ChamberKinematics, ejection: LabelledEjection | None) -> Array:
    """Compute the cavity's volume curve, which equals the labels' volume on the reference frame.

    Args:
        kinematics: The chamber's deformation.
        ejection: The result of `find_labelled_ejection`; with None, the tracked amplitude is kept.

    Returns:
        [frame]: the volume in mm³.
    """
    study, tracked_mm3 = kinematics.study, kinematics.tracked_volumes_mm3
    reference_frame, curve = study.reference_frame, tracked_mm3
    if ejection and (tracked_fraction := ejection.compute_tracked_fraction(curve)) > _MIN_TRACKED_EJECTION_FRACTION:
        weight = 1.0 if ejection.is_from_user else SEGMENTER_WEIGHT
        gain = 1 + weight * (max(ejection.fraction, 0) / tracked_fraction - 1)
        curve = np.maximum(1 - gain * (1 - curve / curve[ejection.diastolic_frame]), _MIN_RESIDUAL_FRACTION)
    cavity = kinematics.chamber.get_cavity_mask(study.labels)
    reference_mm3 = compute_mask_volume(cavity, study.stack.grid) or tracked_mm3[reference_frame]
    if ejection and kinematics.cycle.is_reference_systolic:
        # Scaling up a small end-systolic cavity would multiply its labelling error, so the change is added instead.
        change_mm3 = ejection.diastolic_volume_mm3 * (curve - curve[reference_frame]) / curve[ejection.diastolic_frame]
        return np.maximum(reference_mm3 + change_mm3, _MIN_RESIDUAL_FRACTION * ejection.diastolic_volume_mm3)
    return reference_mm3 * curve / curve[reference_frame]


def find_labelled_ejection(kinematics: ChamberKinematics) -> LabelledEjection | None:
    """Find the ejection from the user's labels if a guide covers the opposite phase's cavity, else the segmenter's.

    Args:
        kinematics: The chamber's deformation.

    Returns:
        None if neither has labelled the chamber in both phases.
    """
    study, chamber = kinematics.study, kinematics.chamber
    grid, guides, reference_frame = study.stack.grid, study.guides, study.reference_frame
    reference_mm3 = compute_mask_volume(chamber.get_cavity_mask(study.labels), grid)
    for frame in (frame for frame in kinematics.opposite_phase_frames if frame in guides):
        guide_mm3 = compute_mask_volume(chamber.get_cavity_mask(guides[frame].labels), grid)
        if reference_mm3 and guide_mm3 and _is_cavity_covered_by_guide(kinematics, frame):
            frames = (reference_frame, frame) if reference_mm3 > guide_mm3 else (frame, reference_frame)
            min_mm3, max_mm3 = sorted((reference_mm3, guide_mm3))
            return LabelledEjection(*frames, max_mm3, 1 - min_mm3 / max_mm3, is_from_user=True)
    if study.phases:
        frames, annotations = (study.phases.end_diastole, study.phases.minimum_volume), study.segmenter_annotations
        diastolic_mm3, systolic_mm3 = (
            compute_mask_volume(chamber.get_cavity_mask(annotations[frame].labels), grid) for frame in frames
        )
        if diastolic_mm3 and systolic_mm3:
            return LabelledEjection(*frames, diastolic_mm3, 1 - systolic_mm3 / diastolic_mm3, is_from_user=False)
    return None


def _is_cavity_covered_by_guide(kinematics: ChamberKinematics, frame: int) -> bool:
    """Return whether the guide labels every slice through the tracked cavity, except for one at each end."""
    study, chamber, grid = kinematics.study, kinematics.chamber, kinematics.study.stack.grid
    k = grid.to_index(kinematics.surface_positions[frame, chamber.wall_surface_anatomy.depth < 0.5])[:, 2]
    inner_slices = np.arange(max(np.ceil(k.min()), 0) + 1, min(np.floor(k.max()), grid.shape[0] - 1)).astype(int)
    cavity = chamber.get_cavity_mask(study.guides[frame].labels)
    return len(inner_slices) > 0 and cavity is not None and bool(cavity[inner_slices].any((1, 2)).all())
