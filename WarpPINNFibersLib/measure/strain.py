"""Strain at points of the wall, relative to end-diastole for any reference frame."""

import numpy as np

from ..anatomy.heart import Heart, WallPoints
from ..core.geometry import Array, normalise_vectors
from ..settings import Settings
from .kinematics import (
    compute_cofactor,
    compute_determinant,
    compute_dot_product,
    orthonormalise_vectors,
    push_forward,
    push_forward_normals,
)
from .values import COMPONENTS


def compute_end_diastolic_axes(wall: WallPoints, end_diastolic_gradient: Array, settings: Settings) -> Array:
    """Compute the directions of the strain components at end-diastole.

    The wall's tangent plane and its circumferences are material. Its meridians are not, because it twists, so the
    longitudinal direction is reconstructed. So are rule-based fibers, whose helix angles describe end-diastole.

    Args:
        wall: n points with their directions on the reference frame.
        end_diastolic_gradient: F(ED), [n, 3, 3].
        settings: It determines whether the fibers are rule-based.

    Returns:
        Unit vectors [n, 3, `COMPONENTS`].
    """
    radial = push_forward_normals(end_diastolic_gradient, wall.radial)
    circumferential = orthonormalise_vectors(push_forward(end_diastolic_gradient, wall.circumferential), radial)
    handedness = np.sign(compute_dot_product(np.cross(wall.radial, wall.circumferential), wall.longitudinal))
    longitudinal = np.cross(radial, circumferential) * handedness[:, None]
    if not settings.has_fiber_file:
        pairs = ((wall.circumferential, circumferential), (wall.radial, radial), (wall.longitudinal, longitudinal))
        fiber = np.sum(
            [compute_dot_product(wall.fiber, reference_axis)[:, None] * axis for reference_axis, axis in pairs], 0
        )
    else:
        fiber = push_forward(end_diastolic_gradient, wall.fiber)
    return np.stack([circumferential, radial, longitudinal, normalise_vectors(fiber)], -1)


def _to_fixed_axes(axes: Array, long_axis: Array) -> Array:
    """Convert to the papers' axes: l is `long_axis`, r is the wall's normal orthogonalised to it, and c = l × r."""
    radial = orthonormalise_vectors(axes[..., 1], long_axis)
    return np.stack([np.cross(long_axis, radial), radial, np.broadcast_to(long_axis, radial.shape), axes[..., 3]], -1)


def pull_back_axes(axes: Array, end_diastolic_gradient: Array) -> Array:
    """Map end-diastolic directions to the reference frame.

    Args:
        axes: The directions d, [n, 3, component].
        end_diastolic_gradient: F(ED), [n, 3, 3].

    Returns:
        F(ED)⁻¹ d, [n, 3, component], not normalised.
    """
    J = compute_determinant(end_diastolic_gradient)
    adjugate = compute_cofactor(end_diastolic_gradient).swapaxes(1, 2)
    return adjugate @ axes / np.where(abs(J) < 1e-6, 1e-6, J)[:, None, None]


def compute_stretches(
    wall: WallPoints, gradient: Array, end_diastole: int, long_axis: Array, heart: Heart, settings: Settings
) -> Array:
    """Compute the stretch λ = |F(t) F(ED)⁻¹ d| along the end-diastolic direction d of each component.

    Args:
        wall: n points with their directions on the reference frame.
        gradient: F relative to the reference frame, [frame, n, 3, 3].
        end_diastole: The frame index of end-diastole.
        long_axis: The unit vector of the long axis at end-diastole.
        heart: If it has no through-plane motion, the axes are fixed to the slice normal.
        settings: Its `strain_axes` and the source of the fibers are used.

    Returns:
        [frame, n, `COMPONENTS`].
    """
    axes = compute_end_diastolic_axes(wall, gradient[end_diastole], settings)
    if not heart.through_plane:
        axes = _to_fixed_axes(axes, heart.left_ventricle.grid.normal)
    elif settings.strain_axes == "fixed":
        axes = _to_fixed_axes(axes, long_axis)
    material_axes = pull_back_axes(axes, gradient[end_diastole]).astype(gradient.dtype)
    frame_count, point_count = gradient.shape[:2]
    # One product per point for all frames is several times faster than one per point and frame.
    deformed_axes = gradient.swapaxes(0, 1).reshape(point_count, -1, 3) @ material_axes
    deformed_axes = deformed_axes.reshape(point_count, frame_count, 3, len(COMPONENTS))
    stretch = np.sqrt(np.einsum("ntac,ntac->tnc", deformed_axes, deformed_axes))
    # The divisor is 1 up to rounding. Dividing makes λ exactly 1 at end-diastole, and where a direction is undefined.
    return np.divide(stretch, stretch[end_diastole], out=np.ones_like(stretch), where=stretch[end_diastole] > 1e-6)


def to_percent_strain(stretch: Array, settings: Settings) -> Array:
    """Convert stretch to strain.

    Args:
        stretch: λ, of any shape.
        settings: Its `strain_measure` selects engineering strain λ − 1 or Green-Lagrange strain (λ² − 1) / 2.

    Returns:
        The strain in percent.
    """
    return 100 * (stretch - 1) if settings.strain_measure == "engineering" else 50 * (stretch**2 - 1)
