"""The wall and fiber meshes as ParaView time series: a .pvd file that lists one .vtp mesh per frame."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

from ..anatomy.heart import LEFT_VENTRICLE
from ..results.result import ChamberResult, Result
from .polydata import build_fiber_polydata, build_wall_polydata


def generate_paraview_files(result: Result) -> Iterator[tuple[str, bytes]]:
    """Generate the ParaView files of every chamber. Time is in milliseconds, or in frames if the cine has no times.

    Args:
        result: The result.

    Yields:
        The relative path and the content of each file.
    """
    for name, chamber in result.chambers.items():
        prefix = "" if name == LEFT_VENTRICLE else f"{name}_"
        yield from _generate_series(result, f"{prefix}wall", partial(_build_wall_frame, chamber))
        if chamber.has_fibers:
            yield from _generate_series(result, f"{prefix}fibers", partial(_build_fiber_frame, chamber))


def _generate_series(result: Result, name: str, build_mesh: Callable[[int], Any]) -> Iterator[tuple[str, bytes]]:
    times = result.measurements.times_ms
    entries = []
    for frame in range(result.frame_count):
        file_name = f"{name}/frame_{frame:03d}.vtp"
        entries.append(f'<DataSet timestep="{frame if times is None else times[frame]:.8g}" file="{file_name}"/>')
        yield file_name, _to_vtp(build_mesh(frame))
    lines = ['<VTKFile type="Collection" version="0.1">', "<Collection>", *entries, "</Collection>", "</VTKFile>\n"]
    yield f"{name}.pvd", "\n".join(lines).encode()


def _build_wall_frame(chamber: ChamberResult, frame: int) -> Any:
    wall, measurements = chamber.wall, chamber.measurements
    extra_arrays = {"displacement_mm": wall.points[frame] - wall.points[measurements.end_diastole_frame]}
    return build_wall_polydata(
        wall, measurements.components, frame, wall.points[frame], "{}_strain_percent", extra_arrays
    )


def _build_fiber_frame(chamber: ChamberResult, frame: int) -> Any:
    return build_fiber_polydata(chamber.fiber_lines, frame, chamber.fiber_lines.points[frame])


def _to_vtp(mesh: Any) -> bytes:
    """Serialise in memory, since VTK only logs a failed file write and does not raise."""
    writer = vtkXMLPolyDataWriter()
    writer.SetInputData(mesh)
    writer.SetDataModeToBinary()
    writer.WriteToOutputStringOn()
    writer.Write()
    return writer.GetOutputString().encode()
