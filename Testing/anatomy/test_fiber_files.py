"""Fiber files round-trip in each supported coordinate convention."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation
from support import shapes
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import VTK_VERTEX, vtkPolyData, vtkUnstructuredGrid
from vtkmodules.vtkIOLegacy import vtkDataSetWriter
from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter, vtkXMLUnstructuredGridWriter

from WarpPINNFibersLib.anatomy.build import build_ventricle
from WarpPINNFibersLib.core.errors import InputError
from WarpPINNFibersLib.settings import Settings

LPS, RAS = np.array([1, 1, 1]), np.array([-1, -1, 1])
CUSTOM_HELIX_SETTINGS = Settings(helix_endo_degrees=30, helix_epi_degrees=-75)


@pytest.fixture(scope="module")
def study(ellipsoid_study):
    return shapes.transform_study(ellipsoid_study, Rotation.from_rotvec([0.7, -0.6, 0.4]).as_matrix(), (40, -25, 10))


@pytest.fixture(scope="module")
def source_ventricle(study):
    return build_ventricle(study, CUSTOM_HELIX_SETTINGS).left_ventricle


def build_with_fiber_file(study, path):
    return build_ventricle(study, Settings(fibers=path))


def compute_fiber_error_degrees(heart, expected_ventricle):
    fibers = heart.left_ventricle.wall.fiber
    return np.median(shapes.compute_angle_degrees(fibers, expected_ventricle.wall.fiber, signed=False))


def write_image(path, grid, vectors):
    sitk.WriteImage(grid.to_image(vectors.astype(np.float32)), str(path))
    return path


def write_mesh(path, points, arrays, on_cells=False):
    mesh, vertices = vtkPolyData() if path.suffix == ".vtp" else vtkUnstructuredGrid(), vtkPoints()
    vertices.SetData(numpy_to_vtk(points, deep=True))
    mesh.SetPoints(vertices)
    for n in range(len(points) * on_cells):
        mesh.InsertNextCell(VTK_VERTEX, 1, [n])
    for name, values in arrays.items():
        array = numpy_to_vtk(values, deep=True)
        array.SetName(name)
        (mesh.GetCellData() if on_cells else mesh.GetPointData()).AddArray(array)
    writers = {".vtp": vtkXMLPolyDataWriter, ".vtu": vtkXMLUnstructuredGridWriter, ".vtk": vtkDataSetWriter}
    writer = writers[path.suffix]()
    writer.SetFileName(str(path))
    writer.SetInputData(mesh)
    writer.Write()
    return path


@pytest.mark.parametrize(("name", "axes"), [("f.nrrd", "LPS"), ("é f.nii.gz", "RAS"), ("f.mha", "the image's")])
def test_vector_image_round_trips(study, source_ventricle, tmp_path, name, axes):
    signs = np.random.default_rng(0).choice([-3, 0.5], (*source_ventricle.grid.shape, 1))
    matrix = {"LPS": np.eye(3), "RAS": np.diag(RAS), "the image's": source_ventricle.grid.direction}[axes]
    actual = build_with_fiber_file(
        study, write_image(tmp_path / name, source_ventricle.grid, signs * source_ventricle.fiber_field @ matrix)
    )
    assert compute_fiber_error_degrees(actual, source_ventricle) < 3
    assert f"along {axes} axes." in actual.notes[-1]
    assert np.median(abs(actual.left_ventricle.wall.helix_degrees - source_ventricle.wall.helix_degrees)) < 3
    assert np.array_equal(actual.left_ventricle.fiber_field.any(-1), source_ventricle.fiber_field.any(-1))


def test_three_volume_diffusion_image_round_trips(study, source_ventricle, tmp_path):
    volumes = [
        source_ventricle.grid.to_image(np.ascontiguousarray(source_ventricle.fiber_field[..., c])) for c in range(3)
    ]
    sitk.WriteImage(sitk.JoinSeries(volumes), str(tmp_path / "V1.nii.gz"))
    assert compute_fiber_error_degrees(build_with_fiber_file(study, tmp_path / "V1.nii.gz"), source_ventricle) < 3


@pytest.mark.parametrize("axes", [LPS, RAS])
def test_helix_handedness_is_preserved_with_long_axis_along_z(ellipsoid_study, tmp_path, axes):
    source_ventricle = build_ventricle(ellipsoid_study, CUSTOM_HELIX_SETTINGS).left_ventricle
    path = write_image(tmp_path / "f.nrrd", source_ventricle.grid, source_ventricle.fiber_field * axes)
    assert compute_fiber_error_degrees(build_with_fiber_file(ellipsoid_study, path), source_ventricle) < 3


@pytest.mark.parametrize(
    ("name", "point_axes", "vector_axes", "on_cells"),
    [("f.vtp", LPS, LPS, False), ("f.vtk", LPS, RAS, False), ("f.vtu", RAS, RAS, True)],
)
def test_mesh_file_round_trips(study, source_ventricle, tmp_path, name, point_axes, vector_axes, on_cells):
    wall = source_ventricle.wall
    arrays = {"sheets": wall.radial * vector_axes, "Fibres": wall.fiber * vector_axes}
    assert (
        compute_fiber_error_degrees(
            build_with_fiber_file(study, write_mesh(tmp_path / name, wall.points * point_axes, arrays, on_cells)),
            source_ventricle,
        )
        < 0.1
    )


def test_rule_fills_regions_missing_from_file(study, source_ventricle, tmp_path):
    wall = source_ventricle.wall
    mid_mask = abs(wall.height - 0.5) < 0.17
    vectors = np.where(mid_mask[:, None], wall.fiber, np.nan)
    actual = build_with_fiber_file(study, write_mesh(tmp_path / "f.vtp", wall.points, {"v": vectors}))
    assert actual.left_ventricle.wall.helix_degrees[mid_mask] == pytest.approx(wall.helix_degrees[mid_mask], abs=0.1)
    rule_wall = shapes.build_left_chamber(study).wall
    assert actual.left_ventricle.wall.helix_degrees[wall.height > 0.8] == pytest.approx(
        rule_wall.helix_degrees[wall.height > 0.8]
    )
    assert "the rule gives the rest" in actual.notes[-1]


def test_invalid_fiber_files_raise_input_error(study, source_ventricle, tmp_path, capfd):
    wall = source_ventricle.wall
    (tmp_path / "text.vtu").write_text("not a mesh")
    (tmp_path / "text.vtk").write_text("not a mesh")
    (tmp_path / "text.nrrd").write_text("not an image")
    noise = np.random.default_rng(0).normal(size=wall.fiber.shape)
    for path, message in [
        (tmp_path / "missing.nrrd", "no such file"),
        (tmp_path / "text.vtu", "damaged"),
        (tmp_path / "text.vtk", "damaged"),
        (tmp_path / "text.nrrd", "damaged|not an image"),
        (write_image(tmp_path / "scalar.nrrd", source_ventricle.grid, source_ventricle.base_distance), "needs 3"),
        (
            write_image(tmp_path / "zero.nrrd", source_ventricle.grid, 0 * source_ventricle.fiber_field),
            "other than zero",
        ),
        (write_mesh(tmp_path / "bare.vtp", wall.points, {}), "no array"),
        (write_mesh(tmp_path / "two.vtp", wall.points, {"a": wall.fiber, "b": wall.radial}), "'a', 'b'"),
        (write_mesh(tmp_path / "metres.vtp", wall.points / 1000, {"f": wall.fiber}), "Register it"),
        (write_mesh(tmp_path / "noise.vtp", wall.points, {"f": noise}), "within the wall"),
        (write_mesh(tmp_path / "sheets.vtp", wall.points, {"f": wall.radial}), "within the wall"),
    ]:
        with pytest.raises(InputError, match=message) as exception_info:
            build_with_fiber_file(study, path)
        assert str(tmp_path) not in str(exception_info.value)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("name", ["f.vtk", "f.vtp", "f.vtu"])
@pytest.mark.parametrize("fraction", [0.3, 0.9])
def test_truncated_mesh_raises_input_error(study, source_ventricle, tmp_path, name, fraction):
    path = write_mesh(tmp_path / name, source_ventricle.wall.points, {"fibers": source_ventricle.wall.fiber})
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    with pytest.raises(InputError, match="damaged"):
        build_with_fiber_file(study, path)
