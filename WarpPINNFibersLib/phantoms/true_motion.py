"""The true `Motion` of a synthetic heart."""

from dataclasses import dataclass

import numpy as np

from ..core.breath_holds import BreathHolds
from ..core.geometry import Array
from .heart_space import Placement
from .kinematics import DIFFERENCE_STEP_MM, Deformation


@dataclass(frozen=True, eq=False)
class TrueMotion:
    """The myocardium's motion in the wall, and a smooth extension of it elsewhere."""

    deformations: tuple[Deformation, ...]
    """The deformation from end-diastole to each frame."""
    reference_frame: int
    placement: Placement
    breath_holds: BreathHolds

    def displacement(self, corrected_lps: Array) -> Array:
        """Compute the displacement from the reference frame.

        Args:
            corrected_lps: Points [..., 3] on the reference frame, corrected for breath-holds, in mm.

        Returns:
            u [frame, ..., 3] in mm.
        """
        material = self.deformations[self.reference_frame].undeform_points(self.placement.to_heart(corrected_lps))
        return (
            np.stack([self.placement.to_lps(deformation.deform_points(material)) for deformation in self.deformations])
            - corrected_lps
        )

    def deformation_gradient(self, corrected_lps: Array) -> Array:
        """Compute the deformation gradient by central differences.

        Args:
            corrected_lps: Points [n, 3] on the reference frame, corrected for breath-holds, in mm.

        Returns:
            F [frame, n, 3, 3].
        """
        step = DIFFERENCE_STEP_MM * self.placement.scale
        positive_step, negative_step = (
            self.displacement(corrected_lps[:, None] + sign * step * np.eye(3)) for sign in (1, -1)
        )
        return np.eye(3) + np.swapaxes(positive_step - negative_step, -1, -2) / (2 * step)

    def displacement_as_acquired(self, acquired_lps: Array) -> Array:
        """Compute the displacement in the acquired images, including each slice's breath-hold offset.

        Args:
            acquired_lps: Points [n, 3] on the reference frame, as acquired, in mm.

        Returns:
            u [frame, n, 3] in mm.
        """
        corrected_lps = self.breath_holds.to_corrected(acquired_lps)
        return self.breath_holds.to_acquired(corrected_lps + self.displacement(corrected_lps)) - acquired_lps
