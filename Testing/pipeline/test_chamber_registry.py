"""Chambers that only a registered builder knows are tracked, measured, saved and loaded like the built-in ones."""

from dataclasses import replace

import numpy as np
import pytest
from support.fitting import fit_subject
from support.studies import modify_study

from WarpPINNFibersLib import Settings, analyse, load_result
from WarpPINNFibersLib.anatomy.heart import BorderChamber, Material, Region, Regions
from WarpPINNFibersLib.anatomy.registry import CHAMBER_BUILDERS
from WarpPINNFibersLib.anatomy.right_ventricle.build import build_right_ventricle
from WarpPINNFibersLib.phantoms.heart import synthetic_heart
from WarpPINNFibersLib.pipeline import prepare

SETTINGS = Settings(steps=150, device="cpu")
HALVES = Regions((Region("global", "All", (1, 2)),), (Region("low", "Low", (1,)), Region("high", "High", (2,))))


@pytest.fixture(scope="module")
def phantom():
    return synthetic_heart(frames=10, pixel_mm=2.0, long_axis=True)


def build_pouch(study, left_model):
    """Build a walled chamber from the structure "pouch", with its own regions and material."""
    labels = study.labels.replace_masks(right_ventricle=study.labels.masks["pouch"])
    chamber, _ = build_right_ventricle(modify_study(study, labels=labels), left_model)
    wall, vertices = (
        replace(points, segment=1 + (points.height > 0.5)) for points in (chamber.wall, chamber.wall_surface_anatomy)
    )
    material = Material(volume=0.3, shear=0.3, fibers=False, has_fixed_apex=False)
    changes = {"wall": wall, "wall_surface_anatomy": vertices, "regions": HALVES, "material": material}
    return replace(chamber, name="pouch", cavity_label="pouch", wall_label=None, **changes), ()


def test_walled_chamber_with_custom_structure_passes_every_stage(phantom, monkeypatch, tmp_path):
    labels = phantom.study.labels.replace_masks(pouch=phantom.study.labels.right_ventricle, right_ventricle=None)
    study = modify_study(phantom.study, labels=labels)
    motion_without_chamber = fit_subject(prepare(study))
    monkeypatch.setitem(CHAMBER_BUILDERS, "pouch", build_pouch)

    analyse(study, tmp_path, SETTINGS, fields=False)

    result, points = load_result(tmp_path), phantom.free_wall_points()
    error_with_chamber, error_without_chamber = (
        np.linalg.norm(motion.displacement(points) - phantom.motion.displacement(points), axis=-1).mean()
        for motion in (result.motion, motion_without_chamber)
    )
    assert error_with_chamber < 0.7 * error_without_chamber
    assert list(result.chambers) == ["left_ventricle", "pouch"]
    measurements, truth = result.chambers["pouch"].measurements, phantom.truth.right_ventricle
    assert measurements.segments == ("low", "high")
    expected_strain = truth.peak_strain("circumferential")
    assert measurements.key_values["peak_circumferential_strain"].value == pytest.approx(expected_strain, abs=5)
    expected_ml = labels.masks["pouch"].sum() * study.stack.grid.voxel_volume / 1000
    assert measurements.key_values["end_diastolic_volume"].value == pytest.approx(expected_ml, abs=0.01)


def test_border_chamber_without_wall_passes_every_stage(phantom, monkeypatch, tmp_path):
    borders = {}

    def build_meridian(study, left_model):
        """Use a mid-wall meridian of the left ventricle as the border, since its true motion is known."""
        nodes = left_model.mesh.nodes
        borders[study.views[1].key] = nodes[len(nodes) // 2, ::4, 0]
        return BorderChamber(name="meridian", borders=borders), ()

    monkeypatch.setitem(CHAMBER_BUILDERS, "meridian", build_meridian)

    analyse(phantom.study, tmp_path, SETTINGS, fields=False)

    result, border = load_result(tmp_path), borders["long_axis_1"]
    true_lengths = np.linalg.norm(np.diff(border + phantom.motion.displacement(border), axis=1), axis=-1).sum(1)
    expected_strain = 100 * (true_lengths / true_lengths[0] - 1)
    curve = result.border_chambers["meridian"].strain_curve("longitudinal", "long_axis_1")
    assert expected_strain.min() < -10
    np.testing.assert_allclose(curve.values, expected_strain, atol=3)
    assert result.summary["meridian"]["values"]["peak_longitudinal_strain"] == pytest.approx(curve.values.min())
    assert "meridian" not in result.chambers
