"""The files of a result directory, read as other programs would read them."""

import csv
import itertools
import json
import subprocess
import sys
from dataclasses import fields, replace

import numpy as np
import pytest
import SimpleITK as sitk
from support.known_motions import AffineMotion, ScaledMotion, build_affine_case, build_true_case
from support.studies import mark_artifacts, modify_study

from WarpPINNFibersLib import Settings, load_result
from WarpPINNFibersLib.anatomy.heart import Region, Regions
from WarpPINNFibersLib.anatomy.left_ventricle.aha import AHA_16
from WarpPINNFibersLib.core.geometry import Grid
from WarpPINNFibersLib.measure.measurements import measure_heart
from WarpPINNFibersLib.measure.values import COMPONENTS, LAYERS
from WarpPINNFibersLib.results.assemble import assemble_result
from WarpPINNFibersLib.results.fields import compute_max_node_count
from WarpPINNFibersLib.results.write import write_result


def read_csv_rows(path):
    with path.open(newline="", encoding="ascii") as file:
        return list(csv.DictReader(file))


def build_shrinking_case(scale_factor=0.9):
    return build_affine_case([np.eye(3), scale_factor * np.eye(3)])


def test_strain_csv_has_documented_columns_and_every_row(result):
    table = read_csv_rows(result.folder / "strain.csv")
    assert list(table[0]) == ["frame", "time_ms", "region", "layer", "component", "strain_percent"]
    keys = [(int(row["frame"]), row["region"], row["layer"], row["component"]) for row in table]
    assert keys == list(itertools.product(range(5), AHA_16.by_key, LAYERS, COMPONENTS))
    row = table[keys.index((2, "aha9", "endo", "radial"))]
    assert float(row["time_ms"]) == 360
    assert float(row["strain_percent"]) == pytest.approx(
        result.measurements.strain_curve("radial", "aha9", "endo").values[2]
    )


def test_summary_and_tables_match_ground_truth(result, shifted_case):
    summary, truth = json.loads((result.folder / "summary.json").read_text()), shifted_case.heart.truth
    assert summary == result.summary
    frames = [summary[f"{name}_frame"] for name in ("reference", "end_diastole", "end_systole")]
    assert (summary["format_version"], frames) == (2, [0, 0, 2])
    assert summary["global_peak_strain"] == pytest.approx({c: truth.peak_strain(c) for c in COMPONENTS}, abs=1)
    assert summary["ejection_fraction"] == pytest.approx(truth.ejection_fraction, abs=1)
    assert summary["quality"]["score"] > 0.8
    assert Settings(**summary["settings"]) == Settings()
    assert {"seed", "versions", "device", "timings"} <= summary.keys()
    regions = {(row["region"], row["measurement"]): row for row in read_csv_rows(result.folder / "regions.csv")}
    assert float(regions["global", "mass"]["value"]) == pytest.approx(truth.mass_g, rel=0.03)
    assert regions["aha4", "systolic_fiber_rate"]["missing"].startswith("The cine has too few frames")
    assert regions["aha4", "peak_radial_strain"]["strain_measure"] == "engineering"
    volumes = [float(row["cavity_volume_ml"]) for row in read_csv_rows(result.folder / "curves.csv")]
    assert volumes == pytest.approx(truth.cavity_volume_ml, rel=0.03)
    assert result.report_path.read_text(encoding="utf-8") == "<p>Größe</p>"


def test_missing_values_are_empty_null_or_nan(tmp_path):
    case = build_true_case(frames=2).replace_stack_fields(times_ms=None)
    result = replace(case, motion=ScaledMotion(case.motion, 0)).save_result(tmp_path / "out")
    assert {(row["time_ms"], row["strain_percent"]) for row in read_csv_rows(result.folder / "strain.csv")} == {
        ("", "")
    }
    assert result.summary["global_peak_strain"] == dict.fromkeys(COMPONENTS)
    assert result.summary["ejection_fraction"] is None
    assert "Tracking failed" in result.summary["missing"]["ejection_fraction"]
    assert len(result.summary["quality"]["failed_segments"]) == 16
    assert all("NaN" not in path.read_text() for path in result.folder.glob("*.json"))
    assert np.isnan(result.wall.strain).all()
    assert np.isnan(result.fiber_lines.stretch).all()


def test_repeated_fits_write_spread(tmp_path):
    case, settings = build_shrinking_case(), Settings(repeats=2)
    study = mark_artifacts(case.study)
    measurements = measure_heart(study, case.anatomy, [case.motion, build_shrinking_case(0.92).motion], settings)
    result = write_result(tmp_path, assemble_result(study, case.anatomy, case.motion, measurements, settings))
    assert float(read_csv_rows(tmp_path / "strain_spread.csv")[-1]["spread_percent"]) == pytest.approx(2**0.5, abs=1e-3)
    assert result.summary["spread"]["peak_fiber_strain"] == pytest.approx(2**0.5, abs=1e-3)


def test_files_contain_no_input_path(tmp_path):
    output_directory = tmp_path / "Müller Anna" / "result 1"
    result = build_shrinking_case().save_result(
        output_directory,
        Settings(fibers=str(output_directory.parent / "dti.nrrd"), segmenter=str(output_directory.parent / "w.npz")),
    )
    assert result.summary["settings"]["fibers"] == result.summary["settings"]["segmenter"] == "file"
    assert not any(b"ller Anna" in path.read_bytes() for path in output_directory.rglob("*.*"))


def test_fields_displace_points_as_acquired_in_simpleitk(result, shifted_case):
    points = shifted_case.study.breath_holds.to_acquired(shifted_case.ventricle.wall.points[::9])
    expected_points = points + shifted_case.motion.displacement_as_acquired(points)
    images = [sitk.ReadImage(result.folder / f"displacement/frame_{frame:03d}.nrrd") for frame in range(5)]
    assert len({(image.GetSize(), image.GetOrigin(), image.GetSpacing()) for image in images}) == 1
    assert not sitk.GetArrayFromImage(images[0]).round(4).any()
    for image, expected in zip(images, expected_points, strict=True):
        assert image.GetPixelID() == sitk.sitkVectorFloat32
        assert image.GetMetaData("displacement field type") == "modeling"
        transform = sitk.DisplacementFieldTransform(sitk.Cast(image, sitk.sitkVectorFloat64))
        errors = np.linalg.norm([transform.TransformPoint(point) for point in points.tolist()] - expected, axis=1)
        assert errors.mean() < 0.04
        assert np.percentile(errors, 95) < 0.12


def test_fields_cover_25_mm_margin_with_plane_on_each_slice(result, shifted_case):
    stack_grid, grid = shifted_case.study.stack.grid, result.displacement(0).grid
    wall = stack_grid.compute_voxel_centres(shifted_case.study.labels.myocardium)
    offsets_mm = 25 * np.concatenate([stack_grid.direction.T, -stack_grid.direction.T])
    assert np.isfinite(result.track(wall + offsets_mm[:, None], 2)).all()
    planes = grid.to_index(wall)[:, 2]
    assert planes == pytest.approx(planes.round(), abs=1e-6)


@pytest.mark.parametrize("scale", [1, 0.08])
def test_smooth_motion_is_interpolated_within_tolerance(scale, tmp_path):
    case = build_true_case(frames=2, scale=scale)
    shift = AffineMotion(np.array([np.eye(3)] * 2), scale * np.array([[0, 0, 0], [3, 2, 1]]), case.anatomy.centre)
    case = replace(case, motion=ScaledMotion(shift, lambda points: np.sin(points / (12 * scale)).prod(1)))
    result, points = case.save_result(tmp_path), case.ventricle.wall.points
    errors = np.linalg.norm(result.track(points) - points - case.motion.displacement_as_acquired(points), axis=-1)
    assert 0.03 * scale < np.percentile(errors[1], 99) < 0.1 * scale
    assert errors.max() < 0.12 * scale
    assert result.summary["displacement"]["mean_error_mm"] == pytest.approx(errors[1].mean(), rel=0.3)


def test_rough_motion_has_bounded_grid_and_note(tmp_path):
    case = build_true_case(frames=2)
    rough_case = replace(case, motion=ScaledMotion(case.motion, lambda points: 1 + 0.04 * np.sin(3 * points[:, 0])))
    result = rough_case.save_result(tmp_path)
    assert np.prod(result.displacement(0).grid.shape) <= compute_max_node_count(2)
    assert "differ from the motion" in result.summary["notes"][-1]


def test_folding_field_may_exceed_default_node_limit():
    case = build_true_case(frames=2)
    for roughness, exceeds_limit in ((0.02, False), (1, True)):
        motion = ScaledMotion(case.motion, lambda points, r=roughness: 1 + r * np.sin(points[:, 0] / 2))
        plan, _ = replace(case.build_result(), unsaved_motion=motion).compute_fields()
        assert (np.prod(plan.grid.shape) > compute_max_node_count(2)) == exceeds_limit


def test_fiber_image_aligns_with_labels_as_acquired(result, shifted_case):
    image = sitk.ReadImage(result.folder / "fibers.nrrd")
    grid, fibers, wall = Grid.from_image(image), sitk.GetArrayFromImage(image), shifted_case.ventricle.wall
    assert set(np.linalg.norm(fibers, axis=-1).round(3).ravel()) == {0, 1}
    is_midwall = (abs(wall.depth - 0.5) < 0.1) & (wall.height < 0.9)
    sampled_fibers = grid.interpolate_values(
        fibers, shifted_case.study.breath_holds.to_acquired(wall.points[is_midwall])
    )
    assert np.median(abs((sampled_fibers * wall.fiber[is_midwall]).sum(1))) > 0.93


def test_segmentation_file_matches_labels_on_cine_grid(result, shifted_case):
    image, study = sitk.ReadImage(result.folder / "segmentation.nii.gz"), shifted_case.study
    assert Grid.from_image(image).is_equivalent_to(study.stack.grid)
    for label_value, mask in enumerate((study.labels.right_ventricle, study.labels.myocardium, study.labels.cavity), 1):
        assert np.array_equal(sitk.GetArrayFromImage(image) == label_value, mask)


def test_load_result_imports_neither_torch_nor_vtk(result):
    script = "import sys, WarpPINNFibersLib as w; r = w.load_result(sys.argv[1]); r.track([0, 0, 0]); r.wall"
    subprocess.run(
        [sys.executable, "-c", f"{script}; assert not {{'torch', 'vtkmodules'}} & set(sys.modules)", result.folder],
        check=True,
    )


def assert_measurements_equal(expected, actual):
    for field in fields(expected):
        expected_value, actual_value = getattr(expected, field.name), getattr(actual, field.name)
        if field.name == "curves":
            expected_value, actual_value = (
                {key: vars(curve) for key, curve in curves.items()} for curves in (expected_value, actual_value)
            )
        np.testing.assert_equal(actual_value, expected_value, field.name)
    assert list(actual.key_values) == list(expected.key_values)


def test_load_result_round_trips_measurements_and_geometry(result):
    loaded_result = load_result(result.folder)
    assert list(loaded_result.chambers) == ["left_ventricle", "right_ventricle"]
    for name, chamber in result.chambers.items():
        assert_measurements_equal(chamber.measurements, loaded_result.chambers[name].measurements)
    assert loaded_result.geometry.grid.is_equivalent_to(result.geometry.grid)
    assert sorted(loaded_result.geometry.view_names) == ["2-chamber", "3-chamber", "4-chamber"]
    np.testing.assert_equal(loaded_result.geometry.view_frames, result.geometry.view_frames)


def test_strain_array_is_indexable_by_axis_names(result):
    strain = json.loads(result.files["measurements.json"])["chambers"]["right_ventricle"]["strain"]
    coordinates = {"frame": 2, "region": "mid", "layer": "wall", "component": "longitudinal"}
    index = [coordinates[axis] if axis == "frame" else strain[axis].index(coordinates[axis]) for axis in strain["axes"]]
    curve = result.chambers["right_ventricle"].measurements.strain_curve("longitudinal", "mid")
    assert np.array(strain["percent"])[tuple(index)] == curve.values[2] < -5


def test_right_ventricle_has_summary_tables_and_field_margin(result, shifted_case):
    summary, measurements = result.summary["right_ventricle"], result.chambers["right_ventricle"].measurements
    assert summary["ejection_fraction"] == measurements.key_values["ejection_fraction"].value
    assert summary["ejection_fraction"] != result.summary["ejection_fraction"]
    table = read_csv_rows(result.folder / "right_ventricle/strain.csv")
    assert {row["region"] for row in table} == {"global", "basal", "mid", "apical"}
    peak = min(
        float(row["strain_percent"]) for row in table if (row["region"], row["component"]) == ("global", "longitudinal")
    )
    assert peak == summary["global_peak_strain"]["longitudinal"]
    stack_grid = shifted_case.study.stack.grid
    offsets_mm = 15 * np.concatenate([stack_grid.direction.T, -stack_grid.direction.T])
    assert np.isfinite(
        result.track(
            stack_grid.compute_voxel_centres(shifted_case.study.labels.right_ventricle) + offsets_mm[:, None], 2
        )
    ).all()


def test_third_chamber_round_trips(tmp_path):
    case, segments = build_shrinking_case(), (Region("low", "Low", (1,)), Region("high", "High", (2,)))
    points = {name: getattr(case.ventricle, name) for name in ("wall", "wall_surface_anatomy")}
    points = {name: replace(anatomy, segment=1 + (anatomy.height > 0.5)) for name, anatomy in points.items()}
    toy_chamber = replace(
        case.ventricle, name="toy", regions=Regions((Region("global", "All", (1, 2)),), segments), **points
    )
    anatomy = replace(case.anatomy, chambers=case.anatomy.chambers | {"toy": toy_chamber})
    written_result = replace(case, anatomy=anatomy).save_result(tmp_path)
    loaded_result = load_result(tmp_path)
    assert_measurements_equal(written_result.chambers["toy"].measurements, loaded_result.chambers["toy"].measurements)
    assert loaded_result.summary["toy"]["global_peak_strain"]["circumferential"] == pytest.approx(-10)
    assert loaded_result.summary["right_ventricle"] is None
    assert set(loaded_result.chambers["toy"].wall.segment) == {1, 2}
    assert {row["region"] for row in read_csv_rows(tmp_path / "toy/regions.csv")} == {"global", "low", "high"}


def test_tables_are_ascii_without_replacement_characters(result):
    texts = [path.read_text(encoding="ascii") for path in result.folder.rglob("*.csv")]
    assert len(texts) == 6
    assert not any("?" in text for text in texts)
    assert {"ml/m2", "deg/cm"} <= {row["unit"] for row in read_csv_rows(result.folder / "regions.csv")}


def test_summary_records_warnings_exclusions_and_guides():
    case = build_shrinking_case()
    study = modify_study(case.study, excluded_segments=(3,), guide_labels={1: case.study.labels})
    summary = replace(case, study=study).add_warning("A warning.").build_result().summary
    assert summary["warnings"][0] == "A warning."
    assert (summary["excluded_segments"], summary["quality"]["unimaged_segments"]) == (["aha3"], [])
    assert summary["guides"] == {"segmentation_frames": [1], "landmark_pairs": 0}


def test_summary_records_loss_terms_and_history(fitted_result, fitted_case):
    fit = load_result(fitted_result.folder).summary["fit"]
    assert fit["terms"] == list(fit["loss"]) == list(fitted_case.motion.terms)
    assert (fit["start_frame"], fit["steps"][-1]) == (0, 60)
    assert np.mean(fit["loss"]["image"]) == pytest.approx(fitted_case.motion.losses["image"].mean(), rel=1e-3)
