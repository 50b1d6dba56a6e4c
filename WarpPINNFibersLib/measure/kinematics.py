"""The algebra of deformation gradients F[..., a, b] = ∂x_a/∂X_b, and the observable part of a motion."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from ..anatomy.heart import Heart
from ..core.geometry import Array, normalise_vectors
from ..motion.motion import Motion


def compute_dot_product(a: Array, b: Array) -> Array:
    """Compute the scalar products [...] of the vectors `a` and `b` [..., 3], which are broadcast."""
    return np.einsum("...a,...a->...", a, b)


def push_forward(gradient: Array, vectors: Array) -> Array:
    """Map material vectors to the deformed configuration.

    Args:
        gradient: F, [..., 3, 3].
        vectors: v, [..., 3].

    Returns:
        F v, [..., 3].
    """
    return np.einsum("...ab,...b->...a", gradient, vectors)


def push_forward_normals(gradient: Array, normals: Array) -> Array:
    """Map the normals of a material surface to the deformed configuration, by Nanson's formula.

    Args:
        gradient: F, [..., 3, 3]. It may be singular.
        normals: n, [..., 3].

    Returns:
        The unit vectors [..., 3] along det(F) F⁻ᵀ n.
    """
    return normalise_vectors(push_forward(compute_cofactor(gradient), normals))


def compute_cofactor(gradient: Array) -> Array:
    """Compute det(F) F⁻ᵀ, [..., 3, 3], for `gradient` F [..., 3, 3]."""
    return np.cross(np.roll(gradient, -1, -2), np.roll(gradient, -2, -2))


def compute_determinant(gradient: Array) -> Array:
    """Compute J = det F, [...], for `gradient` F [..., 3, 3]. On many small matrices it is much faster than LAPACK."""
    (a, b, c), (d, e, f), (g, h, i) = np.moveaxis(gradient, (-2, -1), (0, 1))
    return a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)


def orthonormalise_vectors(vectors: Array, axis: Array) -> Array:
    """Remove the component along an axis from vectors, and normalise them.

    Args:
        vectors: [..., 3].
        axis: Unit vectors [..., 3].

    Returns:
        Unit vectors [..., 3] that are orthogonal to `axis`.
    """
    return normalise_vectors(vectors - compute_dot_product(vectors, axis)[..., None] * axis)


def fit_rotations(points: Array, positions: Array, weights: Array) -> Array:
    """Fit a rigid rotation to each frame of a motion by weighted least squares.

    Args:
        points: Reference positions [n, 3].
        positions: Deformed positions [frame, n, 3].
        weights: Non-negative weights [n].

    Returns:
        Proper rotation matrices [frame, 3, 3]. If the optimum is not unique, as for a collapsed wall, one optimum.
    """
    # The optimum depends only on the cross-covariance, so the basis is aligned with its rows instead of n points.
    centred_points = points - np.average(points, 0, weights)
    covariances = (centred_points * weights[:, None]).T @ positions
    with warnings.catch_warnings():
        # The quality checks reject a collapsed or inverted wall, and give the user the reason.
        warnings.filterwarnings("ignore", "Optimal rotation is not uniquely", UserWarning)
        return np.array([Rotation.align_vectors(covariance, np.eye(3))[0].as_matrix() for covariance in covariances])


def compute_positions(motion: Motion, corrected_lps: Array) -> Array:
    """Compute the deformed positions x(t, X).

    Args:
        motion: The motion.
        corrected_lps: X, [n, 3] on the reference frame, corrected for breath-holds.

    Returns:
        [frame, n, 3] in the same space.
    """
    return corrected_lps + motion.displacement(corrected_lps)


def restrict_to_observable(motion: Motion, heart: Heart) -> Motion:
    """Remove the through-plane motion if the slices do not resolve it, so that it cannot bias in-plane values.

    Args:
        motion: The motion.
        heart: Its `through_plane` and its slice normal are used.

    Returns:
        `motion` itself, or its projection onto the slice plane.
    """
    return motion if heart.through_plane else _InPlaneMotion(motion, heart.left_ventricle.grid.normal)


@dataclass(frozen=True, eq=False)
class _InPlaneMotion:
    """A `Motion` projected onto the plane with the unit `normal`."""

    motion: Motion
    normal: Array

    @property
    def _projection(self) -> Array:
        return np.eye(3) - np.outer(self.normal, self.normal)

    def displacement(self, corrected_lps: Array) -> Array:
        return self.motion.displacement(corrected_lps) @ self._projection

    def deformation_gradient(self, corrected_lps: Array) -> Array:
        in_plane_gradient = self._projection @ self.motion.deformation_gradient(corrected_lps) @ self._projection
        return in_plane_gradient + np.outer(self.normal, self.normal)

    def displacement_as_acquired(self, acquired_lps: Array) -> Array:
        return self.motion.displacement_as_acquired(acquired_lps) @ self._projection
