"""Inversion of a displacement field, for a reference frame that is not the fit's start frame."""

from collections.abc import Callable

import torch
from scipy.spatial import KDTree
from torch import Tensor

from ..core.inversion import invert_displacement
from ..core.tensors import to_array, to_tensor
from ..core.threads import use_cpu_threads

LATTICE_HALF_WIDTH_MM, LATTICE_SPACING_MM = 90.0, 6.0
"""Of the lattice in heart space whose displaced points give the initial guess."""
MAX_ITERATIONS, TOLERANCE_MM = 12, 0.002


class DisplacementInverter:
    """Inverts a network's displacement, starting from the nearest displaced point of a lattice."""

    def __init__(
        self, compute_displacement: Callable[[Tensor], Tensor], compute_gradient: Callable[[Tensor], Tensor]
    ) -> None:
        """Evaluate the displacement on the lattice of initial guesses.

        Args:
            compute_displacement: Maps X [n, 3] to u [n, 3], in heart space.
            compute_gradient: Maps X [n, 3] to ∂u/∂X [n, 3, 3].
        """
        self.compute_displacement, self.compute_gradient = compute_displacement, compute_gradient
        coordinates = torch.arange(-LATTICE_HALF_WIDTH_MM, LATTICE_HALF_WIDTH_MM + 1, LATTICE_SPACING_MM)
        lattice = torch.cartesian_prod(coordinates, coordinates, coordinates)
        with torch.no_grad(), use_cpu_threads(1):
            self.lattice_displacements = to_array(compute_displacement(lattice))
        self.tree = KDTree(to_array(lattice) + self.lattice_displacements, balanced_tree=False)

    def __call__(self, x: Tensor) -> Tensor:
        """Return X [n, 3] for `x` [n, 3]. Where the motion folds, outside the walls, X has the best residual found."""
        targets = to_array(x)
        X, _ = invert_displacement(
            lambda X: to_array(self.compute_displacement(to_tensor(X))),
            lambda X: to_array(self.compute_gradient(to_tensor(X))),
            targets,
            targets - self.lattice_displacements[self.tree.query(targets)[1]],
            TOLERANCE_MM,
            MAX_ITERATIONS,
        )
        return to_tensor(X)
