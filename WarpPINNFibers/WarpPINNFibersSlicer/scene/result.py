"""Creates the nodes of a result, for both Apply and Load."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import slicer
from slicer.i18n import tr as _

from WarpPINNFibersLib.core.geometry import Array, Grid, convert_lps_to_ras
from WarpPINNFibersLib.io.annotations.label_file import decode_label_file
from WarpPINNFibersLib.measure.values import Measurements, format_peak_key
from WarpPINNFibersLib.report.bullseye import draw_strain_bullseye
from WarpPINNFibersLib.report.viewpoint import compute_apex_view_axes
from WarpPINNFibersLib.results.layout import SEGMENTATION_FILE
from WarpPINNFibersLib.results.records import Geometry
from WarpPINNFibersLib.results.result import Result

from . import shapes
from .archive import store_archive
from .chart import add_chart
from .cine import add_cine_sequence, build_volume_frames, read_cine_node
from .coordinates import fill_volume
from .display import add_displays, set_visible_run
from .matching import find_view_frames
from .nodes import Node
from .playback import add_sequence, get_or_create_browser, get_sequence
from .run import ChamberNodes, LongAxisNodes, Run
from .segmentation import add_labels
from .tables import add_tables, store_headlines


@dataclass(frozen=True)
class _SequenceSpec:
    """A sequence to add to a run, with one node for each frame."""

    owner: Run | ChamberNodes | LongAxisNodes
    role: str
    name: str
    frames: Iterable[Node]


def add_result(result: Result, cine: Node = None, long_axis: Sequence[Node] = (), segmentation: Node = None) -> Run:
    """Add a result to the scene. On failure, every node that was added is removed.

    Args:
        result: A result with displacement fields.
        cine: The cine to synchronise it with. None gives the result its own browser.
        long_axis: Candidates for the result's long-axis views.
        segmentation: The node that was tracked. None adds the result's own labels.

    Returns:
        The new run, which is the only visible one.
    """
    run = Run.create(_("WarpPINNFibers {method}").format(method=result.summary["settings"]["method"]))
    try:
        _store_metadata(run, result)
        _add_sequences(run, list(_build_sequence_specs(run, result, long_axis)), cine)
        _add_fiber_field(run, result)
        _add_segmentation(run, result, segmentation)
        for name, chamber in run.chambers.items():
            measurements = result.chambers[name].measurements
            _store_peaks(chamber, measurements)
            add_tables(chamber, measurements)
            add_chart(chamber, measurements)
        store_headlines(run, result)
        add_displays(run)
        store_archive(run, result)
    except BaseException:
        run.remove()
        raise
    set_visible_run(run)
    return run


def _store_metadata(run: Run, result: Result) -> None:
    """Store the values, other than nodes, that the panel and the views display."""
    geometry, grid = result.geometry, result.geometry.grid
    # The red view must show the middle of a slice.
    index = grid.to_index(geometry.centre)
    centre = grid.to_lps(np.array([*index[:2], np.clip(np.rint(index[2]), 0, grid.shape[0] - 1)]))
    lateral, anterior, base = compute_apex_view_axes(geometry, grid.normal)
    run.set_parameter("Summary", result.summary)
    run.set_parameter("Chambers", list(result.chambers))
    run.set_parameter("Viewpoint", _to_ras_lists(centre=centre, lateral=lateral, anterior=anterior, base=base))
    run.set_parameter("Size", 2 * float(np.linalg.norm(result.wall.points - geometry.centre, axis=-1).max()))
    run.set_parameter(
        "Bullseyes",
        {component: draw_strain_bullseye(result, component) for component in result.measurements.components},
    )
    run.set_parameter("LongAxisViews", len(geometry.views))
    for view, name, view_grid in zip(run.long_axis, geometry.view_names, geometry.views, strict=True):
        view.set_parameter("Name", name)
        view.set_parameter("Viewpoint", _compute_long_axis_viewpoint(geometry, view_grid))


def _compute_long_axis_viewpoint(geometry: Geometry, grid: Grid) -> dict[str, list[float]]:
    """Return in-plane axes with the apex down, as in the 3D views, and the septum on the left."""
    right = np.cross(geometry.long_axis, grid.normal)
    right /= np.linalg.norm(right)
    up = np.cross(grid.normal, right)
    centre = geometry.centre - ((geometry.centre - grid.origin) @ grid.normal) * grid.normal
    return _to_ras_lists(centre=centre, right=-np.copysign(1, right @ geometry.septum) * right, up=up)


def _to_ras_lists(**vectors_lps: Array) -> dict[str, list[float]]:
    return {name: convert_lps_to_ras(vector).tolist() for name, vector in vectors_lps.items()}


def _store_peaks(chamber: ChamberNodes, measurements: Measurements) -> None:
    peaks = {component: measurements.key_values[format_peak_key(component)] for component in measurements.components}
    texts = {
        component: f"{value.label}: {value.missing or f'{value.text} {value.unit}'}\n{value.note or ''}".strip()
        for component, value in peaks.items()
    }
    chamber.set_parameter("Peaks", texts)
    chamber.set_parameter("StrainDefinition", measurements.strain_definition)


def _build_sequence_specs(run: Run, result: Result, long_axis: Sequence[Node]) -> Iterator[_SequenceSpec]:
    geometry = result.geometry
    slices = [geometry.get_slice_plane(k) for k in range(geometry.grid.shape[0])]
    yield _SequenceSpec(run, "Motion", _("Motion"), shapes.build_motion_frames(result))
    for name, chamber in run.chambers.items():
        yield _SequenceSpec(
            chamber, "Wall", chamber.format_node_name(_("Wall")), shapes.build_wall_frames(result.chambers[name])
        )
    yield _SequenceSpec(run, "Fibers", _("Fibers"), shapes.build_fiber_frames(result))
    yield _SequenceSpec(
        run, "Contours", _("Contours"), shapes.build_contour_frames(result, slices, geometry.grid.axes[:, 2])
    )
    for view, name, grid in zip(run.long_axis, geometry.view_names, geometry.views, strict=True):
        contours = shapes.build_contour_frames(result, [geometry.get_view_plane(view.index)], grid.axes[:, 2])
        yield _SequenceSpec(view, "Contours", _("{view} contours").format(view=name), contours)
        # A view's frame count may differ from the stack's, so the run gets a resampled copy.
        if images := find_view_frames(result, view.index, long_axis):
            yield _SequenceSpec(view, "Image", name, build_volume_frames(images))


def _add_sequences(run: Run, specs: Sequence[_SequenceSpec], cine: Node) -> None:
    """Add sequences to the folder before their proxies: a proxy that is deleted before its sequence is recreated."""
    master = get_sequence(cine)
    if cine and not master:  # A MultiVolume cannot be synchronised, so the run gets a copy as a sequence.
        master = run.adopt_node(add_cine_sequence(read_cine_node(cine), _("Cine")))
    sequences = [_add_frame_sequence(spec, master) for spec in specs]
    browser = get_or_create_browser(master or sequences[0])
    if not get_sequence(cine):
        run.adopt_node(browser)
        if master:
            run.adopt_node(browser.GetProxyNode(master))
    for role, node in (("Browser", browser), ("Cine", master), ("Source", cine)):
        run.set_reference(role, node)
    for spec, sequence in zip(specs, sequences, strict=True):
        if not browser.IsSynchronizedSequenceNode(sequence, True):
            browser.AddSynchronizedSequenceNode(sequence)
        proxy = spec.owner.adopt_node(browser.GetProxyNode(sequence), spec.role)
        proxy.SetName(slicer.mrmlScene.GenerateUniqueName(spec.name))


def _add_frame_sequence(spec: _SequenceSpec, master: Node) -> Node:
    sequence = add_sequence(_("{name} frames").format(name=spec.name), index_source=master)
    spec.owner.adopt_node(sequence, f"{spec.role}Frames")
    for frame, node in enumerate(spec.frames):
        node.SetName(f"{spec.role}_{frame:03d}")
        sequence.SetDataNodeAtValue(node, master.GetNthIndexValue(frame) if master else str(frame))
    return sequence


def _add_fiber_field(run: Run, result: Result) -> None:
    field = result.fiber_field()
    volume = run.add_node("vtkMRMLVectorVolumeNode", _("Fiber directions"), "FiberField")
    fill_volume(volume, field.grid, convert_lps_to_ras(field.vectors))
    volume.SetVoxelVectorType(volume.VoxelVectorTypeSpatial)
    volume.CreateDefaultDisplayNodes()


def _add_segmentation(run: Run, result: Result, tracked_segmentation: Node) -> None:
    if tracked_segmentation:
        run.set_reference("Segmentation", tracked_segmentation)
    elif SEGMENTATION_FILE in result.files:
        node = add_labels(*decode_label_file(result.files[SEGMENTATION_FILE]), _("Tracked labels"))
        run.adopt_node(node, "Segmentation").SetDisplayVisibility(False)
