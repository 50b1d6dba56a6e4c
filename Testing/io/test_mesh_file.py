"""A legacy ASCII mesh is read only if it is complete, since VTK leaves missing values uninitialised."""

import pytest
import vtk

from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.io.annotations.mesh_file import read_mesh


@pytest.mark.parametrize("file_version", [42, 51])
@pytest.mark.parametrize("dataset_type", ["PolyData", "UnstructuredGrid"])
def test_read_mesh_accepts_complete_and_rejects_truncated_ascii_file(tmp_path, dataset_type, file_version):
    source = vtk.vtkSphereSource()
    source.Update()
    mesh = source.GetOutput()
    if dataset_type == "UnstructuredGrid":
        append_filter = vtk.vtkAppendFilter()
        append_filter.SetInputData(mesh)
        append_filter.Update()
        mesh = append_filter.GetOutput()
    path, writer = tmp_path / "a.vtk", getattr(vtk, f"vtk{dataset_type}Writer")()
    writer.SetInputData(mesh)
    writer.SetFileVersion(file_version)
    writer.SetFileName(str(path))
    writer.Write()
    assert read_mesh(path, "The mesh").GetNumberOfCells() == mesh.GetNumberOfCells()
    content = path.read_bytes()
    for truncated_content in (content[: len(content) // 5], content.rsplit(maxsplit=3)[0]):
        path.write_bytes(truncated_content)
        with pytest.raises(InputError, match="truncated or damaged"):
            read_mesh(path, "The mesh")
