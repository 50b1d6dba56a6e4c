"""The `Motion` protocol, which both a fit and a phantom's ground truth implement."""

from typing import Protocol

from ..core.geometry import Array


class Motion(Protocol):
    """Maps points of the reference frame to every frame t of the cine, in LPS millimetres."""

    def displacement(self, corrected_lps: Array) -> Array:
        """Compute the displacement u(t, X) in the space corrected for breath-holds.

        Args:
            corrected_lps: X as [n, 3], on the reference frame.

        Returns:
            [t, n, 3] in mm.
        """

    def deformation_gradient(self, corrected_lps: Array) -> Array:
        """Compute F = I + ∂u/∂X in the space corrected for breath-holds.

        Args:
            corrected_lps: X as [n, 3], on the reference frame.

        Returns:
            [t, n, 3, 3], with F[t, n, a, b] = ∂x_a/∂X_b.
        """

    def displacement_as_acquired(self, acquired_lps: Array) -> Array:
        """Compute the displacement that aligns with the images as acquired, including their breath-hold offsets.

        Args:
            acquired_lps: [n, 3] on the reference frame's image.

        Returns:
            [t, n, 3] in mm.
        """
