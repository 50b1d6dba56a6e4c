"""Saved results must open in every later release, so never regenerate format_version_2.zip.

It is the unmodified output of `analyse(..., Settings(repeats=2), fields=False)` in release 0.2.0, for a synthetic heart
with eight frames, three long-axis views, breath-hold offsets and a right ventricle. The literals are what that release
read from it.
"""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.known_motions import build_true_case
from support.studies import modify_study

from WarpPINNFibersLib import load_result
from WarpPINNFibersLib.report.export import export_result
from WarpPINNFibersLib.report.figures import FIGURES
from WarpPINNFibersLib.report.page import render_report
from WarpPINNFibersLib.results.archive import deserialise_result, serialise_result
from WarpPINNFibersLib.results.files import is_intact_result
from WarpPINNFibersLib.results.write import write_result

FRAME_COUNT, END_SYSTOLE_FRAME = 8, 3
WALL_POINT_LPS, TRACKED_POINT_LPS = [69.0, -24.0, 3.0], [64.6697, -33.7006, -1.1798]
EXPECTED_VALUES = {
    "left_ventricle": {
        "peak_longitudinal_strain": -16.8514,
        "peak_circumferential_strain": -18.1398,
        "peak_radial_strain": 51.6866,
        "ejection_fraction": 61.4391,
        "end_diastolic_volume": 131.168,
        "end_systolic_volume": 50.5796,
        "mass": 113.3664,
        "mitral_excursion": 13.3112,
        "dispersion_circumferential": None,
        "quality": 0.86742,
    },
    "right_ventricle": {
        "peak_longitudinal_strain": -21.0801,
        "peak_circumferential_strain": -17.7583,
        "ejection_fraction": 45.3703,
        "end_diastolic_volume": 131.456,
        "end_systolic_volume": 71.814,
        "tricuspid_excursion": 19.1515,
        "quality": 0.84227,
    },
}


@pytest.fixture(scope="module")
def saved_result(tmp_path_factory):
    directory = tmp_path_factory.mktemp("format_version_2") / "result"
    shutil.unpack_archive(Path(__file__).with_name("format_version_2.zip"), directory)
    return load_result(directory)


def compute_lengths_mm(polylines):
    return [np.linalg.norm(np.diff(polyline, axis=0), axis=1).sum() for polyline in polylines]


def test_summary_is_read(saved_result):
    summary = saved_result.summary
    assert is_intact_result(saved_result.folder)
    assert (summary["format_version"], summary["versions"]["warppinn-fibers"]) == (2, "0.2.0")
    assert (saved_result.subject, saved_result.frame_count) == ("Synthetic heart", FRAME_COUNT)
    assert list(saved_result.chambers) == ["left_ventricle", "right_ventricle"]
    assert (summary["ejection_fraction"], summary["right_ventricle"]["ejection_fraction"]) == (61.4391, 45.3703)
    assert summary["warnings"] == []
    assert "Breath-hold shifts of up to 1.8 mm between the slices were corrected." in summary["notes"]


@pytest.mark.parametrize("chamber_name", EXPECTED_VALUES)
def test_headline_values_are_read(saved_result, chamber_name):
    measurements = saved_result.chambers[chamber_name].measurements
    assert {key: measurements.key_values[key].value for key in measurements.headline} == EXPECTED_VALUES[chamber_name]
    assert (measurements.end_diastole_frame, measurements.end_systole_frame) == (0, END_SYSTOLE_FRAME)
    assert measurements.times_ms == pytest.approx(112.5 * np.arange(FRAME_COUNT))


@pytest.mark.parametrize("chamber_name", EXPECTED_VALUES)
def test_every_stored_value_and_curve_is_read(saved_result, chamber_name):
    record = json.loads(saved_result.files["measurements.json"])["chambers"][chamber_name]
    measurements = saved_result.chambers[chamber_name].measurements
    for key, expected in record["values"].items():
        assert {field: getattr(measurements.key_values[key], field) for field in expected} == expected
    for key, regional in record["regional"].items():
        for region, expected in regional["by_region"].items():
            assert {field: getattr(measurements.regional[key][region], field) for field in expected} == expected
    for key, curve in record["curves"].items():
        np.testing.assert_array_equal(measurements.curves[key].values, np.array(curve["by_frame"], float))


def test_regional_values_spreads_and_missing_reasons_are_read(saved_result):
    measurements = saved_result.measurements
    value = measurements.regional["peak_radial_strain"]["aha9"]
    assert (value.label, value.unit, value.value, value.spread) == ("Peak radial strain", "%", 44.1807, 0.4297)
    assert measurements.strain_spread[END_SYSTOLE_FRAME, 0, 0] == pytest.approx([0.0525, 0.4466, 0.1235, 0.0106])
    assert "too few frames" in measurements.key_values["late_diastolic_fiber_rate"].missing


def test_curves_are_read(saved_result):
    left, right = (chamber.measurements for chamber in saved_result.chambers.values())
    assert left.curves["cavity_volume"].values == pytest.approx(
        [131.168, 106.3917, 66.3061, 50.5796, 58.6852, 94.81, 108.5817, 113.4458]
    )
    assert left.strain_curve("radial", "aha9", "endo").values == pytest.approx(
        [0, 17.2221, 49.0766, 68.0899, 55.8246, 24.0606, 16.4616, 13.7493]
    )
    assert right.strain_curve("longitudinal").values == pytest.approx(
        [0, -4.3182, -16.0471, -21.0801, -18.178, -6.7994, -5.2084, -4.275]
    )


def test_geometry_is_read(saved_result):
    geometry = saved_result.geometry
    assert geometry.grid.shape == (13, 66, 75)
    assert geometry.view_names == ("2-chamber", "3-chamber", "4-chamber")
    assert geometry.view_frames[2].tolist() == [0, 1, 2, 4, 5, 6, 8, 9]
    assert geometry.apex == pytest.approx([84.9868, -66.3236, -23.9192], abs=1e-4)
    assert geometry.breath_holds.slice_offsets_lps[4] == pytest.approx([1.0715, 0.724, 0.7901], abs=1e-4)
    assert geometry.breath_holds.view_offsets_lps[1] == pytest.approx([2.9384, 0.3721, -0.4821], abs=1e-4)


def test_meshes_and_fibers_are_read(saved_result):
    left, right = (chamber.wall for chamber in saved_result.chambers.values())
    index = END_SYSTOLE_FRAME, 1000
    assert left.points[index] == pytest.approx([64.1483, -33.9905, -0.6823], abs=1e-3)
    assert left.strain[index] == pytest.approx([-22.4087, 64.2863, -18.7659, -21.8302], abs=1e-3)
    assert right.points[index] == pytest.approx([19.8928, -74.4671, 14.261], abs=1e-3)
    assert right.strain[index] == pytest.approx([-21.9943, -24.9031], abs=1e-3)
    assert len(saved_result.fiber_lines.lines) == 390
    assert saved_result.fiber_lines.stretch[END_SYSTOLE_FRAME].mean() == pytest.approx(0.81744, abs=1e-4)
    assert np.linalg.norm(saved_result.fiber_field().vectors, axis=-1).max() == pytest.approx(1, abs=0.015)


@pytest.mark.parametrize(
    ("chamber_name", "slice_lengths_mm", "view_lengths_mm"),
    [("left_ventricle", [99.54], [[142.32], [156.51], [149.53]]), ("right_ventricle", [88.0], [[], [58.34], [61.45]])],
)
def test_contours_have_expected_lengths(saved_result, chamber_name, slice_lengths_mm, view_lengths_mm):
    chamber = saved_result.chambers[chamber_name]
    slice_contours = chamber.contours(END_SYSTOLE_FRAME, 5).endocardium
    assert compute_lengths_mm(slice_contours) == pytest.approx(slice_lengths_mm, abs=0.01)
    for view_index, expected_mm in enumerate(view_lengths_mm):
        view_contours = chamber.view_contours(END_SYSTOLE_FRAME, view_index).endocardium
        assert compute_lengths_mm(view_contours) == pytest.approx(expected_mm, abs=0.01)


def test_motion_is_restored_from_network(saved_result):
    motion, points, index = saved_result.motion, np.array([WALL_POINT_LPS]), (END_SYSTOLE_FRAME, 0)
    assert motion.displacement(points)[index] == pytest.approx([-4.0055, -9.6521, -3.476], abs=1e-3)
    assert motion.displacement_as_acquired(points)[index] == pytest.approx([-4.3183, -9.7311, -4.1532], abs=1e-3)
    expected_gradient = [[1.4852, 0.4703, 0.1199], [0.1461, 0.8347, 0.1373], [0.1673, 0.1679, 0.6463]]
    np.testing.assert_allclose(motion.deformation_gradient(points)[index], expected_gradient, atol=1e-3)


def test_points_are_tracked_in_both_directions(saved_result):
    assert not saved_result.has_fields
    assert saved_result.track(WALL_POINT_LPS, END_SYSTOLE_FRAME) == pytest.approx(TRACKED_POINT_LPS, abs=0.01)
    reference_point = saved_result.track(TRACKED_POINT_LPS, 0, from_frame=END_SYSTOLE_FRAME)
    assert reference_point == pytest.approx(WALL_POINT_LPS, abs=0.02)


def test_rewrite_adds_fields_and_preserves_measurements(saved_result, tmp_path):
    write_result(tmp_path, saved_result)
    rewritten_result = load_result(tmp_path)
    assert is_intact_result(tmp_path)
    assert len(list(tmp_path.glob("displacement/*.nrrd"))) == FRAME_COUNT
    assert rewritten_result.track(WALL_POINT_LPS, END_SYSTOLE_FRAME) == pytest.approx(TRACKED_POINT_LPS, abs=0.01)
    for name, chamber in saved_result.chambers.items():
        assert rewritten_result.chambers[name].measurements.key_values == chamber.measurements.key_values
        np.testing.assert_array_equal(rewritten_result.chambers[name].wall.points, chamber.wall.points)
    for name in ("strain.csv", "right_ventricle/regions.csv", "report.html"):
        assert rewritten_result.files[name] == saved_result.files[name]


def test_scene_archive_round_trip_preserves_files(saved_result):
    restored_result = deserialise_result(serialise_result(saved_result), saved_result.displacement)
    assert dict(restored_result.files) == dict(saved_result.files)


def test_export_writes_figures_and_meshes_of_both_chambers(saved_result, tmp_path):
    export_result(saved_result, tmp_path, ["svg", "paraview"])
    figure_names = {path.stem for path in tmp_path.glob("*.svg")}
    assert figure_names > {*FIGURES, "strain_2d_longitudinal", "right_ventricle_tricuspid_excursion", "loss"}
    assert ">44</text>" in (tmp_path / "bullseye_radial.svg").read_text(encoding="utf-8")
    for series_name in ("wall", "fibers", "right_ventricle_wall"):
        assert len(list(tmp_path.glob(f"{series_name}/*.vtp"))) == FRAME_COUNT


def test_report_is_rendered_from_stored_values_and_settings(saved_result):
    # A result stores no images, so blank frames on its grid substitute for the short-axis cine.
    study, grid = build_true_case(frames=FRAME_COUNT, long_axis=True).study, saved_result.geometry.grid
    blank_cine = replace(study.stack, grid=grid, frames=np.zeros((FRAME_COUNT, *grid.shape), np.float32))
    html = render_report(saved_result, modify_study(study, stack=blank_cine))
    for expected in ("Synthetic heart: strain report", "<dd>61.4", "<dd>45.4", "3 long-axis views", "of 2 fits"):
        assert expected in html
