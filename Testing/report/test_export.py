import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersCore import vtkMassProperties
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.cli.main import main
from WarpPINNFibersLib.report.export import export_result
from WarpPINNFibersLib.report.figures import FIGURES, figures_of


@pytest.fixture(scope="module")
def export_directory(healthy_report):
    assert main(["export", str(healthy_report.result.folder)]) == 0
    return healthy_report.result.folder.with_name("result-export")


def read_time_series(path):
    for entry in ElementTree.parse(path).iter("DataSet"):
        reader = vtkXMLPolyDataReader()
        reader.SetFileName(str(path.parent / entry.get("file")))
        reader.Update()
        yield float(entry.get("timestep")), reader.GetOutput()


def test_exported_figures_match_report(export_directory, healthy_report):
    assert {*FIGURES, "right_ventricle_strain_longitudinal", "strain_2d_radial"} < figures_of(
        healthy_report.result
    ).keys()
    for name in figures_of(healthy_report.result):
        svg_text = (export_directory / f"{name}.svg").read_text(encoding="utf-8")
        assert svg_text in healthy_report.html or name == "strain_2d_radial"
        assert ">result</text>" in svg_text
        assert Image.open(export_directory / f"{name}.png").width == 4 * int(
            ElementTree.fromstring(svg_text).get("width")
        )


def test_wall_series_preserves_points_volume_and_strain(export_directory, healthy_report):
    measurements, wall = healthy_report.result.measurements, healthy_report.result.wall
    times, meshes = zip(*read_time_series(export_directory / "wall.pvd"), strict=True)
    np.testing.assert_allclose(times, measurements.times_ms)
    for frame, mesh in enumerate(meshes):
        np.testing.assert_array_equal(vtk_to_numpy(mesh.GetPoints().GetData()), wall.points[frame])
        mass_properties = vtkMassProperties()
        mass_properties.SetInputData(mesh)
        assert mass_properties.GetVolume() / 1000 * 1.05 == pytest.approx(
            measurements.key_values["mass"].value, rel=0.06
        )
    strain = vtk_to_numpy(
        meshes[measurements.end_systole_frame].GetPointData().GetArray("circumferential_strain_percent")
    )
    assert np.nanmean(strain) == pytest.approx(measurements.key_values["peak_circumferential_strain"].value, abs=4)


def test_right_ventricle_has_separate_wall_series(export_directory, healthy_report):
    wall = healthy_report.result.chambers["right_ventricle"].wall
    _, mesh = list(read_time_series(export_directory / "right_ventricle_wall.pvd"))[4]
    np.testing.assert_array_equal(vtk_to_numpy(mesh.GetPoints().GetData()), wall.points[4])
    assert vtk_to_numpy(mesh.GetPointData().GetArray("circumferential_strain_percent")).mean() < -10


def test_fiber_series_contains_polylines(export_directory, healthy_report):
    _, mesh = next(read_time_series(export_directory / "fibers.pvd"))
    lengths = np.diff(vtk_to_numpy(mesh.GetLines().GetOffsetsArray()))
    assert lengths.tolist() == [len(line) for line in healthy_report.result.fiber_lines.lines]


def test_export_replaces_previous_export_and_preserves_user_files(healthy_report, two_frame_report, tmp_path):
    (tmp_path / "draft.txt").write_text("user")
    export_result(healthy_report.result, tmp_path, ["svg", "paraview"])
    export_result(two_frame_report.result.folder, tmp_path, ["paraview"])
    assert len(list(tmp_path.glob("wall/*"))) == 2
    assert not list(tmp_path.glob("*.svg"))
    assert (tmp_path / "draft.txt").read_text() == "user"


def test_edited_figure_is_not_overwritten(healthy_report, dyskinetic_report, tmp_path):
    export_result(healthy_report.result, tmp_path, ["svg"])
    (tmp_path / "twist.svg").write_text("edited")
    snapshot = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match=r"twist\.svg"):
        export_result(dyskinetic_report.result, tmp_path, ["svg"])
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == snapshot


def test_missing_png_package_prints_install_command_and_exports_other_formats(
    two_frame_report, tmp_path, monkeypatch, capsys
):
    monkeypatch.setitem(sys.modules, "resvg_py", None)
    command = ["export", str(two_frame_report.result.folder), "--out", str(tmp_path)]
    for extra_arguments, expected_status in ((["--format", "PNG"], 2), ([], 0)):
        assert main(command + extra_arguments) == expected_status
        assert "pip install resvg-py" in capsys.readouterr().err
    assert {path.suffix for path in tmp_path.glob("*.*")} == {".svg", ".pvd", ".json"}


def test_export_rejects_invalid_arguments(two_frame_report, tmp_path):
    (tmp_path / "file").touch()
    for arguments, expected_message in [
        ((tmp_path, None), "not a result"),
        ((two_frame_report.result, two_frame_report.result.folder / "figures"), "outside"),
        ((two_frame_report.result, tmp_path / "file"), "is a file"),
        ((two_frame_report.result, tmp_path, ["pdf"]), "svg, png, paraview"),
    ]:
        with pytest.raises(InputError, match=expected_message):
            export_result(*arguments)
