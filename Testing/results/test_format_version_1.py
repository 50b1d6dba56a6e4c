"""Saved results must open in every later release, so never regenerate these two zip files.

format_version_1.zip contains a synthetic heart's true motion between two frames. format_version_1_fit.zip contains a
fit with two repeats to four frames and three long-axis views. Both have coarse fields and few fibers, to save space.
"""

import io
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from WarpPINNFibersLib import load_result
from WarpPINNFibersLib.core.geometry import Grid
from WarpPINNFibersLib.report.export import export_result
from WarpPINNFibersLib.report.figures import FIGURES
from WarpPINNFibersLib.results.archive import deserialise_result, serialise_result
from WarpPINNFibersLib.results.layout import RESULT_MANIFEST
from WarpPINNFibersLib.results.write import write_result


def load_zipped_result(name, directory):
    shutil.unpack_archive(Path(__file__).with_name(name), directory)
    return load_result(directory)


@pytest.fixture(scope="module")
def saved_result(tmp_path_factory):
    return load_zipped_result("format_version_1.zip", tmp_path_factory.mktemp("saved"))


@pytest.fixture(scope="module")
def saved_fit(tmp_path_factory):
    return load_zipped_result("format_version_1_fit.zip", tmp_path_factory.mktemp("saved") / "first")


def test_measurements_are_read(saved_result):
    measurements = saved_result.measurements
    assert saved_result.summary["format_version"] == 1
    assert measurements.key_values["ejection_fraction"].text == "59.6"
    assert measurements.strain_curve("circumferential").values == pytest.approx([0, -18.2502])
    assert measurements.regional["quality"]["aha2"].value == pytest.approx(0.93957)
    assert measurements.curves["cavity_volume"].values == pytest.approx([134.66, 54.44], abs=0.01)
    assert measurements.key_values["systolic_fiber_rate"].missing


def test_fields_and_shapes_are_read(saved_result):
    start, end = saved_result.wall.points[:, 1000]
    assert end == pytest.approx([66.2628, -34.5649, 0.8275], abs=1e-3)
    assert saved_result.track(start, 1) == pytest.approx([66.3717, -34.1874, 0.3369], abs=1e-3)
    assert len(saved_result.fiber_lines.lines) == 12
    assert np.linalg.norm(saved_result.fiber_field().vectors, axis=-1).max() == pytest.approx(1)
    assert len(saved_result.contours(1, 5).endocardium) == len(saved_result.view_contours(1, 2).endocardium) == 1


def test_result_directory_is_replaceable(saved_result):
    assert RESULT_MANIFEST.validate_directory(saved_result.folder) == saved_result.folder


def test_every_value_of_fit_is_migrated(saved_fit):
    stored_record, measurements = (
        json.loads(saved_fit.files["measurements.json"])["measurements"],
        saved_fit.measurements,
    )
    assert {key: vars(value) for key, value in measurements.key_values.items()} == stored_record["key_values"]
    for key, regions in stored_record["regional"].items():
        assert {region: vars(value) for region, value in measurements.regional[key].items()} == regions
    assert measurements.strain_curve("radial", "aha9", "endo").values == pytest.approx([0, 39.1078, 46.008, 13.1312])
    assert measurements.strain_spread[2, 0, 0] == pytest.approx([0.0407, 1.3912, 0.5754, 0.1833])
    assert set(measurements.headline) <= measurements.key_values.keys()
    assert (saved_fit.subject, saved_fit.summary["warnings"], saved_fit.summary["right_ventricle"]) == (
        "first",
        [],
        None,
    )


def test_fit_geometry_and_fields_are_unchanged(saved_fit):
    geometry, image = saved_fit.geometry, sitk.ReadImage(saved_fit.folder / "displacement/frame_002.nrrd")
    assert saved_fit.displacement(2).grid.is_equivalent_to(Grid.from_image(image))
    assert saved_fit.track(geometry.centre, 2) == pytest.approx([46.203133, -36.354615, 3.897846])
    assert geometry.breath_holds.slice_offsets_lps[4] == pytest.approx([-0.68741067, -1.10542933, 0.48097913])
    assert geometry.grid.direction == pytest.approx(Grid.from_image(image).direction)
    assert saved_fit.was_computed_on(None) is None


def test_fit_is_exported(saved_fit):
    directory = export_result(saved_fit, formats=["svg", "paraview"])
    assert {path.stem for path in directory.glob("*.svg")} == FIGURES.keys()
    assert len(list(directory.glob("wall/*"))) == 4


def test_fit_round_trips_through_format_1_and_current_scene_archives(saved_fit, tmp_path):
    format_1_scene = io.BytesIO()
    with zipfile.ZipFile(format_1_scene, "w") as archive:
        for name in ("summary.json", *saved_fit.files):
            content = (saved_fit.folder / name).read_bytes()
            archive.writestr(name, content[: content.index(b"\n\n") + 2] if "displacement" in name else content)
    for archive_bytes in (format_1_scene.getvalue(), serialise_result(saved_fit)):
        restored_result = load_result(
            write_result(tmp_path, deserialise_result(archive_bytes, saved_fit.displacement)).folder
        )
        assert set(restored_result.files) == set(saved_fit.files)
        assert restored_result.measurements.key_values == saved_fit.measurements.key_values
        assert restored_result.track(restored_result.geometry.apex) == pytest.approx(
            saved_fit.track(saved_fit.geometry.apex)
        )
