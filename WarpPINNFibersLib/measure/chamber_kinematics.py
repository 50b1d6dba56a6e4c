"""`ChamberKinematics`: one motion of one chamber, evaluated once and cached for all measurements."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..anatomy.heart import Chamber, Heart, WallPoints
from ..core.geometry import Array
from ..core.prepared_study import PreparedStudy
from ..motion.motion import Motion
from ..settings import Settings
from .cycle import Cycle
from .kinematics import compute_determinant, compute_positions, fit_rotations
from .strain import compute_stretches

_MIN_OPPOSITE_PHASE_FRACTION = 0.7
"""A fraction of the largest volume change. Labels of a frame with less change hardly constrain the amplitude."""

TRABECULAR_WEIGHT = 0.02
"""The weight of a point in the trabeculae: negligible, but non-zero so that no layer of a segment is empty."""


@dataclass(frozen=True, eq=False)
class ChamberKinematics:
    """The deformation of a chamber's wall. Arrays are [frame, point of `wall`, ...] unless stated otherwise."""

    study: PreparedStudy
    heart: Heart
    chamber: Chamber
    motion: Motion
    tracked_volumes_mm3: Array
    """[frame]: the volume within the tracked endocardium."""
    cycle: Cycle
    settings: Settings
    excludes_trabeculae: bool
    """As in `ChamberMeasurementSpec`."""

    @property
    def wall(self) -> WallPoints:
        """The quadrature points of the chamber's wall."""
        return self.chamber.wall

    @property
    def is_reference_end_diastole(self) -> bool:
        """Whether the labelled frame is end-diastole, so that end-diastolic sizes do not depend on tracking."""
        return self.cycle.end_diastole == self.study.reference_frame

    def count_decimals(self, dimension: int) -> int:
        """Return the number of decimals to display, which is larger for a small heart such as a mouse's.

        Args:
            dimension: 1 for a length, 3 for a volume.
        """
        return 1 + max(0, round(-dimension * np.log10(self.heart.scale)))

    @cached_property
    def opposite_phase_frames(self) -> list[int]:
        """The frames whose cavity volume differs most from the reference frame's, by descending difference."""
        changes = abs(self.tracked_volumes_mm3 - self.tracked_volumes_mm3[self.study.reference_frame])
        min_change = _MIN_OPPOSITE_PHASE_FRACTION * changes.max()
        return [int(frame) for frame in np.argsort(-changes) if changes[frame] >= min_change]

    @cached_property
    def positions(self) -> Array:
        """The points' positions in LPS mm, corrected for breath-holds."""
        return compute_positions(self.motion, self.wall.points)

    @cached_property
    def surface_positions(self) -> Array:
        """[frame, vertex, 3]: the positions of the wall surface's vertices."""
        return compute_positions(self.motion, self.chamber.wall_surface.points)

    @cached_property
    def gradient(self) -> Array:
        """The deformation gradient F relative to the reference frame."""
        return self.motion.deformation_gradient(self.wall.points)

    @cached_property
    def jacobian(self) -> Array:
        """det F relative to the reference frame."""
        return compute_determinant(self.gradient)

    @cached_property
    def point_volumes_mm3(self) -> Array:
        """[point]: the volume of muscle that each point represents at end-diastole."""
        end_diastolic_jacobian = np.maximum(self.jacobian[self.cycle.end_diastole], 0)
        return self.wall.volumes * end_diastolic_jacobian * self._compute_muscle_weights()

    def _compute_muscle_weights(self) -> Array | float:
        """Down-weight the compacted trabeculae of a wall labelled in systole: at end-diastole they are cavity."""
        study, annotation = self.study, self.study.segmenter_end_diastole
        if not (self.excludes_trabeculae and self.cycle.is_reference_systolic) or annotation is None:
            return 1.0
        cavity = self.chamber.get_cavity_mask(annotation.labels)
        if cavity is None:
            return 1.0
        acquired_lps = study.breath_holds.to_acquired(self.positions[annotation.frame])
        return np.where(
            study.stack.grid.interpolate_values(cavity.astype(np.float32), acquired_lps) > 0.5, TRABECULAR_WEIGHT, 1
        )

    @cached_property
    def volume_ratio(self) -> Array:
        """det F relative to end-diastole."""
        return self.jacobian / np.maximum(self.jacobian[self.cycle.end_diastole], 1e-6)

    @cached_property
    def rotations(self) -> Array:
        """[frame, 3, 3]: the rigid rotation of the whole wall relative to the reference frame."""
        return fit_rotations(self.wall.points, self.positions, self.wall.volumes)

    @cached_property
    def long_axes(self) -> Array:
        """[frame, 3]: the long axis, rotated with the wall."""
        return self.rotations @ self.heart.long_axis

    @cached_property
    def stretch(self) -> Array:
        """The stretch λ relative to end-diastole along each of `COMPONENTS`."""
        frame = self.cycle.end_diastole
        return compute_stretches(self.wall, self.gradient, frame, self.long_axes[frame], self.heart, self.settings)
