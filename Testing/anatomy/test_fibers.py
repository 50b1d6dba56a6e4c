"""Rule-based fibers compared with closed-form solutions, and with the LDRB package if it is installed."""

import sys

import numpy as np
import pytest
from support import shapes
from support.shapes import compute_angle_degrees

from WarpPINNFibersLib.anatomy.build import build_ventricle
from WarpPINNFibersLib.anatomy.left_ventricle.fibers.laplace import solve_wall_potentials
from WarpPINNFibersLib.anatomy.left_ventricle.wall_mesh import WallMesh
from WarpPINNFibersLib.core.errors import InputError
from WarpPINNFibersLib.settings import Settings


def compute_cylinder_fibers(points, endo_degrees, epi_degrees):
    """Return the exact fibers and helix angles.

    The potential between radii of 20 and 32 mm is logarithmic. A right-handed helix rotates about +z as z increases.
    """
    radius = np.linalg.norm(points[:, :2], axis=1, keepdims=True)
    angle = np.radians(endo_degrees + (epi_degrees - endo_degrees) * np.log(radius / 20) / np.log(32 / 20))
    return np.cos(angle) * np.cross([0, 0, 1], points) / radius + np.sin(angle) * [0, 0, 1], np.degrees(angle[:, 0])


def test_wall_potentials_match_hemispherical_shell():
    radius, polar, azimuth = np.meshgrid(
        np.linspace(20, 30, 5), np.linspace(0.3, np.pi / 2, 21), -np.arange(36) * np.pi / 18, indexing="ij"
    )
    directions = np.stack([np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), -np.cos(polar)], -1)
    transmural, apicobasal = solve_wall_potentials(WallMesh(radius[..., None] * directions, 1))
    assert transmural == pytest.approx((1 / 20 - 1 / radius) / (1 / 20 - 1 / 30), abs=0.01)
    assert apicobasal == pytest.approx(1 - np.log(np.tan(polar / 2)) / np.log(np.tan(0.15)), abs=0.01)


@pytest.mark.parametrize(("endo_degrees", "epi_degrees"), [(60, -60), (40, -50), (0, 0), (-80, 30)])
def test_rule_fibers_match_cylinder_solution(endo_degrees, epi_degrees):
    ventricle = shapes.build_left_chamber(
        shapes.build_cylinder_study(), helix_endo_degrees=endo_degrees, helix_epi_degrees=epi_degrees
    )
    fiber, helix = compute_cylinder_fibers(ventricle.wall.points, endo_degrees, epi_degrees)
    assert (np.percentile(compute_angle_degrees(ventricle.wall.fiber, fiber, signed=False), [50, 100]) < [1, 3]).all()
    assert ventricle.wall.helix_degrees == pytest.approx(helix, abs=3)

    voxels = ventricle.grid.compute_voxel_centres()
    radius, field = np.linalg.norm(voxels[:, :2], axis=1), ventricle.fiber_field.reshape(-1, 3)
    wall_mask = (abs(radius - 26) < 5.5) & (abs(voxels[:, 2] - 28) < 31)
    assert (
        compute_angle_degrees(
            field[wall_mask], compute_cylinder_fibers(voxels[wall_mask], endo_degrees, epi_degrees)[0], signed=False
        ).max()
        < 4
    )
    assert not field[(abs(radius - 26) > 6.5) | (abs(voxels[:, 2] - 28) > 33)].any()


def test_fiber_field_matches_point_fibers_on_curved_wall(ellipsoid):
    wall = ellipsoid.wall
    midwall_mask = wall.fiber_trusted & (abs(wall.depth - 0.5) < 0.2)
    sampled_fibers = ellipsoid.grid.interpolate_values(ellipsoid.fiber_field, wall.points[midwall_mask])
    assert np.percentile(compute_angle_degrees(sampled_fibers, wall.fiber[midwall_mask]), 95) < 3


def test_fibers_are_untrusted_at_base_and_apical_cap(ellipsoid):
    z, trusted_mask = ellipsoid.wall.points[:, 2], ellipsoid.wall.fiber_trusted
    assert not trusted_mask[(z > -6) | (z < -74)].any()
    assert trusted_mask[(z < -10) & (z > -70)].all()


def test_missing_ldrb_package_error_gives_install_command(ellipsoid_study, monkeypatch):
    monkeypatch.setitem(sys.modules, "ldrb.ldrb", None)
    with pytest.raises(InputError, match="pip install fenicsx-ldrb"):
        build_ventricle(ellipsoid_study, Settings(fibers="ldrb"))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("kind", ["whole", "mirrored", "without apex"])
def test_rule_fibers_match_ldrb_package(realistic_heart, kind):
    pytest.importorskip("ldrb", reason="needs fenics-dolfinx from conda-forge, and fenicsx-ldrb")
    study = {
        "whole": realistic_heart.study,
        "mirrored": shapes.remove_orientation(shapes.transform_study(realistic_heart.study, np.diag([-1.0, 1, 1]))),
        "without apex": shapes.build_ellipsoid_study(range(-44, 13, 8)),
    }[kind]
    rule_wall, ldrb_wall = (shapes.build_left_chamber(study, fibers=source).wall for source in ("rule", "ldrb"))
    assert np.median(compute_angle_degrees(rule_wall.fiber, ldrb_wall.fiber, signed=False)[rule_wall.fiber_trusted]) < 5
