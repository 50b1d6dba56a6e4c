"""The paper's cylinder phantom and `run_phantom`."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
from support.fitting import build_problem
from support.studies import mark_artifacts

from WarpPINNFibersLib import InputError, run_phantom
from WarpPINNFibersLib.cli.main import main
from WarpPINNFibersLib.experiments.phantom import score_motion
from WarpPINNFibersLib.experiments.phantom_settings import FIBER_SETTINGS, INTENSITY_RANGE, build_phantom_settings
from WarpPINNFibersLib.phantoms import cylinder

SHORT_FIT_OPTIONS = {"steps": 2, "pretraining_steps": 2, "device": "cpu"}


def test_displacement_matches_equation_1_at_top_of_endocardium():
    s = np.sin(np.pi * 4 / 9) ** 2
    r, angle = 20 + s * (-16.95 + 15.2 - 3.6), np.radians(2.54 * s)
    expected = [r * np.cos(angle) - 20, r * np.sin(angle), -1.1 * s]
    np.testing.assert_allclose(cylinder.compute_displacement(np.array([[20.0, 0, 10]]))[0], expected)


def test_true_motion_nearly_conserves_volume():
    scores = score_motion(cylinder.CylinderMotion()).scores
    assert (scores["mse"], round(scores["mean_fiber_stretch"], 2), round(scores["mean_J"], 2)) == (0, 0.77, 0.99)


def test_printed_a2_contradicts_published_results(monkeypatch):
    """Verify the values that docs/how-it-works/methods.md quotes."""
    monkeypatch.setattr(cylinder, "A2", -0.01)
    scores = score_motion(cylinder.CylinderMotion()).scores
    assert (round(scores["mean_fiber_stretch"], 3), round(scores["mean_J"], 3)) == (0.736, 0.917)

    wall = cylinder.build_wall_points(41, 1, 41)
    J = np.linalg.det(cylinder.CylinderMotion().deformation_gradient(wall.points)[1])
    assert 0.01 * 1e4 * np.average((J - 1) ** 2, weights=wall.volumes) == pytest.approx(0.73, abs=0.01)
    assert abs(np.diff(cylinder.build_study().stack.frames, axis=0)).mean() < 0.21

    # To first order, an error e that restores the volume has div e = 1/J − 1. For any φ that is 0 on the wall's
    # surface, ∫ e·∇φ = −∫ φ div e, so the Cauchy–Schwarz inequality bounds ∫ |e|² from below.
    deformed_points = wall.points + cylinder.compute_displacement(wall.points)
    r, z, volumes = np.hypot(*deformed_points.T[:2]), deformed_points[:, 2], wall.volumes * J
    radial_wavenumber, axial_wavenumber = np.pi / np.ptp(r), np.pi / np.ptp(z)
    a, b = radial_wavenumber * (r - r.min()), axial_wavenumber * (z - z.min())
    phi, slope = (
        np.sin(a) * np.sin(b),
        np.hypot(radial_wavenumber * np.cos(a) * np.sin(b), axial_wavenumber * np.sin(a) * np.cos(b)),
    )
    min_mse = np.average(phi * (1 / J - 1), weights=volumes) ** 2 / np.average(slope**2, weights=volumes)
    assert 0.0647 < min_mse == pytest.approx(0.0675, abs=0.001)


def test_endocardial_helix_is_right_handed():
    wall = cylinder.build_wall_points(3, 4, 2)
    assert wall.points[0].tolist() == [20, 0, -10]
    np.testing.assert_allclose(wall.fiber[0], [0, np.cos(np.radians(37)), np.sin(np.radians(37))], atol=1e-12)
    assert np.unique(wall.helix_degrees).tolist() == [-45, -9, 37]


def test_template_is_deformed_reference():
    X = cylinder.build_wall_points(11, 30, 11).points
    x = X + cylinder.compute_displacement(X)
    np.testing.assert_allclose(cylinder.invert_motion(x), X, atol=1e-9)
    is_interior = (abs(np.hypot(*X.T[:2]) - 27.5) < 6) & (abs(X[:, 2]) < 8)
    reference, template = cylinder.build_study().stack.frames
    aligned, unaligned = (cylinder.GRID.interpolate_values(template, points[is_interior]) for points in (x, X))
    correlation = np.corrcoef([cylinder.GRID.interpolate_values(reference, X[is_interior]), aligned, unaligned])[0]
    assert correlation[1] > 0.88  # Below 1, because the slice spacing barely resolves the texture.
    # Without alignment, the correlation is determined by the closed forms of the motion and the texture.
    exact_values = [
        cylinder.compute_texture(points) for points in (X[is_interior], cylinder.invert_motion(X[is_interior]))
    ]
    assert correlation[2] == pytest.approx(np.corrcoef(exact_values)[0, 1], abs=0.005)
    assert correlation[2] < 0.53


def test_full_schedule_has_paper_weights_and_intensities():
    settings = build_phantom_settings(FIBER_SETTINGS, {"full_schedule": True})
    assert (settings.steps, settings.sampling, settings.wall_points + settings.background_points) == (
        1e4,
        "voxels",
        2e4,
    )
    assert (settings.elastic_weight, settings.wall_bulk, settings.background_bulk) == (1e-2, 1e4, 50)
    assert (settings.fiber_weight, settings.fourier_features, settings.fourier_sigma) == (100, 8, 1)
    study = cylinder.build_study()
    problem = build_problem((mark_artifacts(study), cylinder.build_anatomy()), settings)
    normalised_frames = problem.image.views[0].pyramid.frames[:, 0]
    assert INTENSITY_RANGE * np.ptp(normalised_frames.numpy()) == pytest.approx(np.ptp(study.stack.frames), rel=0.03)


def test_tuned_settings_improve_on_published_error(tmp_path, capsys):
    (tmp_path / "short.toml").write_text("steps = 2\npretraining_steps = 2")
    output_directory = tmp_path / "phantom"
    assert (
        main(["phantom", "--out", str(output_directory), "--device", "cpu", "--settings", str(tmp_path / "short.toml")])
        == 0
    )
    fits = json.loads((output_directory / "phantom.json").read_text())
    assert fits["our best"]["mse"] <= 0.06
    assert fits["our best"]["most_fiber_stretch"] <= 1.02
    assert [fits[name]["settings"]["fiber_weight"] for name in ("without fibers", "with fibers")] == [0, 100]
    assert f"{fits['our best']['mse']:.3f}" in capsys.readouterr().out
    for figure in ("profiles.svg", "fiber_stretch.svg"):
        assert set(fits) <= set(ElementTree.parse(output_directory / figure).getroot().itertext())


def test_run_phantom_fits_each_grid_combination(tmp_path):
    fits = run_phantom(tmp_path, grid={"fourier_features": [4, 8], "fourier_sigma": [1, 2]}, **SHORT_FIT_OPTIONS)
    fitted_values = [
        (fit.settings.fourier_features, fit.settings.fourier_sigma) for fit in fits.values() if fit.settings
    ]
    assert fitted_values == [(4, 1), (4, 2), (8, 1), (8, 2)]


def test_paper_weights_equal_full_schedule_weights():
    fit = run_phantom(grid={"seed": [0]}, paper_weights=True, **SHORT_FIT_OPTIONS)["seed = 0"]
    full_settings = build_phantom_settings(FIBER_SETTINGS, {"full_schedule": True})
    for name in ("reference_weight", "elastic_weight", "wall_bulk", "background_bulk", "fiber_weight"):
        assert getattr(fit.settings, name) == getattr(full_settings, name)
    assert fit.settings.stiffening > full_settings.stiffening == 0


def test_run_phantom_validates_options_before_fitting(tmp_path):
    (tmp_path / "profiles.svg").write_text("user data")
    for output_directory, options, message in [
        (tmp_path, {}, "overwritten"),
        (None, {"grid": {"helix_degrees": [50]}}, "own fibers"),
        (None, {"paper_weights": True, "full_schedule": True}, "only one"),
        (None, {"grid": {"fourier_sigma": [1, -1]}}, "fourier_sigma"),
    ]:
        with pytest.raises(InputError, match=message):
            run_phantom(output_directory, lambda stage, fraction: pytest.fail("A fit started."), **options)
    assert (tmp_path / "profiles.svg").read_text() == "user data"
