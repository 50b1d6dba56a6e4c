"""A synthetic heart with known motion and strain: its images, labels and ground truth."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core.breath_holds import BreathHolds
from ..core.errors import InputError
from ..core.geometry import Array
from ..core.inputs import FilePath, Inputs
from ..core.labels import Labels
from ..core.prepared_study import LabelledStudy
from .cycle import CycleState
from .files import write_study
from .heart_space import ANTERIOR_INSERTION_DEGREES, build_chest_placement, compute_radial_direction
from .kinematics import Deformation
from .labels import compute_true_labels, simulate_manual_labels
from .planning import (
    LONG_AXIS_VIEWS,
    build_long_axis_grid,
    build_short_axis_grid,
    sample_breath_holds,
    simulate_planning,
)
from .realistic_tissues import RealisticTissues
from .right_truth import build_free_wall_nodes
from .scan import Scan
from .scanner import Scanner
from .tissues import PlainTissues
from .true_motion import TrueMotion
from .truth import Truth, compute_truth
from .variants import END_SYSTOLE_PHASE, VARIANTS, Variant
from .wall_nodes import build_wall_nodes, compute_wall_points


@dataclass(frozen=True, eq=False)
class SyntheticHeart:
    """A scanned synthetic heart.

    Points and directions are in LPS, on the reference frame, and corrected for breath-hold offsets.
    """

    variant: Variant
    scan: Scan
    study: LabelledStudy
    """The study as it would be read from files, so with breath-hold offsets of zero."""
    motion: TrueMotion

    @cached_property
    def truth(self) -> Truth:
        """The true measurements on the frames of the stack."""
        return compute_truth(self.motion.deformations, self.scan.end_diastole_frame, self.scan.scale)

    @cached_property
    def continuous_truth(self) -> Truth:
        """The true measurements at 100 equally spaced phases from end-diastole, for rates and times."""
        return compute_truth(_build_deformations(self.variant, Scan(frames=100), 100), 0, self.scan.scale)

    @property
    def breath_holds(self) -> BreathHolds:
        """The true breath-hold offsets."""
        return self.motion.breath_holds

    @property
    def sick_segment(self) -> int | None:
        """The AHA segment at the centre of the lesion, or None without a lesion."""
        return None if self.variant.lesion is None else self.variant.lesion.segment

    @property
    def long_axis(self) -> Array:
        """The unit vector from the apex to the base."""
        return self.motion.placement.rotation[:, 2]

    @property
    def septum(self) -> Array:
        """The unit vector from the long axis to the middle of the septum, at end-diastole."""
        return self.motion.placement.rotation @ compute_radial_direction(180.0)

    @property
    def anterior_insertion(self) -> Array:
        """The anterior RV insertion point [3] on the epicardium, midway between the apex and the base."""
        mid_z = np.array(self.variant.base_height - self.variant.cavity_length / 2)
        return self._to_reference_lps(
            compute_wall_points(self.variant, 1, mid_z, compute_radial_direction(ANTERIOR_INSERTION_DEGREES))
        )

    def wall_points(self) -> tuple[Array, Array]:
        """Return quadrature points that cover AHA segments 1 to 16.

        Returns:
            The points [n, 3] in mm, and the segment number [n] of each.
        """
        nodes = build_wall_nodes(self.variant)
        return self._to_reference_lps(nodes.points), nodes.segment

    def free_wall_points(self) -> Array:
        """Return quadrature points that cover the mid-surface of the right ventricle's free wall.

        Returns:
            The points [n, 3] in mm.
        """
        return self._to_reference_lps(build_free_wall_nodes(self.variant)[0])

    def labels_at(self, frame: int) -> Labels:
        """Compute the true labels of one frame.

        Args:
            frame: The frame index.

        Returns:
            Labels on the acquired grid, without drawing error.
        """
        return compute_true_labels(self.motion, frame)

    def labelled_on(self, frame: int) -> "SyntheticHeart":
        """Copy the heart with another reference frame.

        Args:
            frame: The index of the new reference frame.

        Returns:
            A heart with the same images, labelled on `frame` with the scan's `drawing_error_mm`.
        """
        scan = replace(self.scan, reference_frame=frame)
        motion = replace(self.motion, reference_frame=frame)
        labels = simulate_manual_labels(motion, frame, scan.drawing_error_mm, scan.seed)
        reference = replace(self.study.reference, labels=labels, frame=frame)
        return SyntheticHeart(self.variant, scan, replace(self.study, reference=reference), motion)

    def write(self, folder: FilePath) -> Inputs:
        """Write the cine, the segmentation and any long-axis views as NIfTI.

        Args:
            folder: The output directory. Only the files of an earlier synthetic heart are replaced.

        Returns:
            The inputs that refer to the written files.

        Raises:
            InputError: If another file would be overwritten.
        """
        return write_study(self.study, folder)

    def _to_reference_lps(self, material: Array) -> Array:
        return self.motion.placement.to_lps(
            self.motion.deformations[self.motion.reference_frame].deform_points(material)
        )


def synthetic_heart(
    variant: str | Variant = "normal", *, sick_segment: int | None = None, **options: Any
) -> SyntheticHeart:
    """Generate a synthetic heart and simulate its scan.

    Args:
        variant: A key of `VARIANTS`, or a custom `Variant`.
        sick_segment: The AHA segment, from 1 to 16, to move the variant's lesion to.
        **options: Fields of `Scan`.

    Returns:
        The heart, with its images and ground truth.

    Raises:
        InputError: If an argument is invalid, or a cine would have too many voxels.
    """
    resolved_variant, scan = _resolve_variant(variant, sick_segment), Scan(**options)
    # Separate random streams, so that adding long-axis views does not change the short-axis stack.
    tissue_rng, plan_rng, shift_rng, noise_rng = np.random.default_rng(scan.seed).spawn(4)
    placement = build_chest_placement(scan.scale, scan.turn_degrees)
    planned_placement = simulate_planning(placement, scan, plan_rng)
    grid = build_short_axis_grid(resolved_variant, planned_placement, scan)
    view_grids = [
        build_long_axis_grid(resolved_variant, planned_placement, scan, azimuth)
        for azimuth in LONG_AXIS_VIEWS.values()
        if scan.long_axis
    ]
    breath_holds = sample_breath_holds(grid, len(view_grids), scan, shift_rng)
    motion = TrueMotion(
        _build_deformations(resolved_variant, scan, scan.frames), scan.labelled_frame, placement, breath_holds
    )

    tissues = (
        RealisticTissues(resolved_variant, scan.turn_degrees, tissue_rng)
        if scan.realistic
        else PlainTissues(tissue_rng)
    )
    scanner = Scanner(scan, placement, tissues)
    study = LabelledStudy.from_cines(
        stack=scanner.acquire_cine(grid, breath_holds.slice_offsets_lps, motion.deformations, noise_rng),
        labels=simulate_manual_labels(motion, scan.labelled_frame, scan.drawing_error_mm, scan.seed),
        reference_frame=scan.labelled_frame,
        whole_cycle=scan.whole_cycle,
        long_axis=tuple(
            scanner.acquire_cine(
                view_grid, offset[None], _build_deformations(resolved_variant, scan, scan.view_frame_count), noise_rng
            )
            for view_grid, offset in zip(view_grids, breath_holds.view_offsets_lps, strict=True)
        ),
    )
    return SyntheticHeart(resolved_variant, scan, study, motion)


def _resolve_variant(variant: str | Variant, sick_segment: int | None) -> Variant:
    if isinstance(variant, str):
        if variant not in VARIANTS:
            raise InputError(f"`variant` must be one of {', '.join(VARIANTS)}; got {variant!r}.")
        variant = VARIANTS[variant]
    if sick_segment is None:
        return variant
    if variant.lesion is None:
        raise InputError(f"`sick_segment`={sick_segment!r} requires a `variant` with a lesion, such as 'akinetic'.")
    if sick_segment not in range(1, 17):
        raise InputError(f"`sick_segment` must be an AHA segment from 1 to 16; got {sick_segment!r}.")
    return replace(variant, lesion=replace(variant.lesion, segment=sick_segment))


def _build_deformations(variant: Variant, scan: Scan, frame_count: int) -> tuple[Deformation, ...]:
    systole_fraction = variant.systole_fraction if scan.whole_cycle else END_SYSTOLE_PHASE
    return tuple(
        Deformation(variant, CycleState.from_phase(phase, variant.lesion, systole_fraction))
        for phase in scan.compute_phases(frame_count)
    )
