"""The WarpPINN-fibers paper's phantom: a textured thick-walled cylinder that narrows, shortens and twists.

The paper's equation 1 is ambiguous. Here d_r is a displacement, d_τ an angle in degrees, and d_z the deformed position.
"""

import numpy as np

from ..anatomy.heart import LEFT_VENTRICLE, Chamber, Heart, WallPoints
from ..anatomy.left_ventricle.aha import AHA_16
from ..core.cine import Cine
from ..core.geometry import Array, Grid, Surface
from ..core.labels import CAVITY, MYOCARDIUM, Labels
from ..core.prepared_study import LabelledStudy

R_ENDO, R_EPI, Z_TOP = 20.0, 35.0, 10.0
A0, A1, A2, A3_DEGREES, A4 = -16.95, 0.76, -0.009, 2.54, -0.11
"""The paper prints a₂ as −0.01, which loses 8 % of the wall's volume. −0.009 rounds to that, and conserves volume."""
S = np.sin(np.pi * 4 / 9) ** 2
"""s(t) at the time of the template."""
HELIX_DEGREES = (37.0, -9.0, -45.0)
"""At endocardium, mid-wall and epicardium, and linear between them. Positive is right-handed."""
NOISE_SD = 1e-4
GRID = Grid((21, 65, 65), np.array([-40.0, -40.0, -Z_TOP]), np.array([1.25, 1.25, 1.0]), np.eye(3))
"""The paper specifies 21 slices but no pixel size. This pixel size is that of its patient data."""


def compute_displacement(points: Array) -> Array:
    """Compute the displacement u(X) from the reference image to the template.

    Args:
        points: Reference positions [n, 3] in the wall, in mm.

    Returns:
        Displacements [n, 3] in mm.
    """
    r, tau, z = _to_cylindrical(points)
    return _to_cartesian(r + S * (A0 + A1 * r + A2 * r**2), tau + _compute_twist(z), z + S * A4 * z) - points


class CylinderMotion:
    """The true `Motion` of the two frames of `build_study`."""

    def displacement(self, corrected_lps: Array) -> Array:
        """Compute the displacement from the reference frame.

        Args:
            corrected_lps: Reference positions [n, 3] in mm.

        Returns:
            u [frame, n, 3] in mm.
        """
        return np.stack([0 * corrected_lps, compute_displacement(corrected_lps)])

    def displacement_as_acquired(self, acquired_lps: Array) -> Array:
        """Compute the displacement in acquired coordinates. The cylinder has no breath-hold offsets.

        Args:
            acquired_lps: Reference positions [n, 3] in mm.

        Returns:
            u [frame, n, 3] in mm.
        """
        return self.displacement(acquired_lps)

    def deformation_gradient(self, corrected_lps: Array) -> Array:
        """Compute the deformation gradient by central differences of the smooth closed form.

        Args:
            corrected_lps: Reference positions [n, 3] in mm.

        Returns:
            F [frame, n, 3, 3].
        """
        steps = 1e-4 * np.eye(3)
        differences = [
            self.displacement(corrected_lps + step) - self.displacement(corrected_lps - step) for step in steps
        ]
        return np.eye(3) + np.stack(differences, -1) / 2e-4


def invert_motion(deformed_points: Array) -> Array:
    """Solve X + u(X) = x in closed form.

    Args:
        deformed_points: x [n, 3] in mm.

    Returns:
        X [n, 3] in mm.
    """
    r, tau, z = _to_cylindrical(deformed_points)
    a, b, z = S * A2, 1 + S * A1, z / (1 + S * A4)
    root = np.sqrt(np.maximum(b**2 - 4 * a * (S * A0 - r), 0))
    return _to_cartesian((root - b) / (2 * a), tau - _compute_twist(z), z)


def compute_texture(points: Array) -> Array:
    """Compute the intensity of the reference image.

    Args:
        points: Positions [n, 3] in mm.

    Returns:
        The paper's f(x, y, z) [n] in the wall, and 0 elsewhere.
    """
    x, y, z = points.T
    return np.sin(4 * np.pi * (x / 40 + z / 10)) * np.cos(4 * np.pi * (y / 40 + z / 10)) * _is_in_wall(points)


def build_wall_points(radius_count: int, angle_count: int, height_count: int) -> WallPoints:
    """Build a lattice in the wall that includes its four boundary surfaces.

    Args:
        radius_count: The number of points from endocardium to epicardium.
        angle_count: The number of points around the axis.
        height_count: The number of points along the axis.

    Returns:
        The points with their fiber directions, and volumes from the trapezoid rule.
    """
    lattice = (
        np.linspace(0, 1, radius_count),
        np.arange(angle_count) * 2 * np.pi / angle_count,
        np.linspace(0, 1, height_count),
    )
    depth, tau, height = (values.ravel() for values in np.meshgrid(*lattice, indexing="ij"))
    r, zeros = R_ENDO + depth * (R_EPI - R_ENDO), np.zeros_like(tau)
    weights = r * np.where(depth % 1 == 0, 0.5, 1) * np.where(height % 1 == 0, 0.5, 1)
    helix = np.interp(depth, [0, 0.5, 1], HELIX_DEGREES)
    tangential, axial = _to_cartesian(1, tau + np.pi / 2, zeros), _to_cartesian(0, tau, zeros + 1)
    return WallPoints(
        points=_to_cartesian(r, tau, Z_TOP * (2 * height - 1)),
        volumes=weights / weights.sum() * np.pi * (R_EPI**2 - R_ENDO**2) * 2 * Z_TOP,
        depth=depth,
        height=height,
        radial=_to_cartesian(1, tau, zeros),
        circumferential=-tangential,
        longitudinal=axial,
        fiber=np.cos(np.radians(helix))[:, None] * tangential + np.sin(np.radians(helix))[:, None] * axial,
        helix_degrees=helix,
        segment=zeros.astype(int),
        fiber_trusted=zeros == 0,
    )


def build_study(seed: int = 0) -> LabelledStudy:
    """Build the phantom's images and labels.

    Args:
        seed: Seeds the image noise.

    Returns:
        A study of two frames: the reference image and the template.
    """
    points = GRID.compute_voxel_centres()
    frames = np.stack([compute_texture(points), compute_texture(invert_motion(points))]).reshape(2, *GRID.shape)
    frames += np.random.default_rng(seed).normal(0, NOISE_SD, frames.shape)
    cavity = (_to_cylindrical(points)[0] < R_ENDO).reshape(GRID.shape)
    labels = Labels(myocardium=_is_in_wall(points).reshape(GRID.shape), cavity=cavity)
    stack = Cine(frames.astype(np.float32), GRID, slice_thickness_mm=float(GRID.spacing[2]))
    return LabelledStudy.from_cines(stack, labels, whole_cycle=False)


def build_anatomy() -> Heart:
    """Build the exact anatomy.

    Returns:
        A heart with only the fields that a fit reads: its surfaces and fiber image are empty.
    """
    r, _, z = (values.reshape(GRID.shape) for values in _to_cylindrical(GRID.compute_voxel_centres()))
    wall, empty_surface = build_wall_points(11, 120, 15), Surface(np.zeros((0, 3)), np.zeros((0, 3), int))
    chamber = Chamber(
        name=LEFT_VENTRICLE,
        cavity_label=CAVITY,
        wall_label=MYOCARDIUM,
        regions=AHA_16,
        wall=wall,
        grid=GRID,
        endocardium_distance=r - R_ENDO,
        epicardium_distance=r - R_EPI,
        base_distance=z - Z_TOP - 1e-3,
        fiber_field=np.zeros((*GRID.shape, 3)),
        cavity_surface=empty_surface,
        wall_surface=empty_surface,
        wall_surface_anatomy=wall,
        reaches_base=False,
        reaches_apex=False,
    )
    return Heart(
        chambers={LEFT_VENTRICLE: chamber},
        centre=np.zeros(3),
        apex=np.array([0, 0, -Z_TOP]),
        long_axis=np.array([0.0, 0, 1]),
        septum=np.array([1.0, 0, 0]),
        mirrored=False,
        scale=1.0,
        through_plane=True,
    )


def _compute_twist(z: Array) -> Array:
    return S * np.radians(A3_DEGREES) * (z + Z_TOP) / (2 * Z_TOP)


def _is_in_wall(points: Array) -> Array:
    r, _, z = _to_cylindrical(points)
    return (r >= R_ENDO) & (r <= R_EPI) & (np.abs(z) <= Z_TOP)


def _to_cylindrical(points: Array) -> tuple[Array, Array, Array]:
    x, y, z = points.T
    return np.hypot(x, y), np.arctan2(y, x), z


def _to_cartesian(r: Array | float, tau: Array, z: Array) -> Array:
    return np.stack([r * np.cos(tau), r * np.sin(tau), z], -1)
