"""A cine in the scene: a volume sequence, the proxy volume of one, or a MultiVolume."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.core import diagnostic_codes as codes
from WarpPINNFibersLib.core.cine import Cine
from WarpPINNFibersLib.core.diagnostic_records import parse_diagnostic, serialise_diagnostic
from WarpPINNFibersLib.core.geometry import Array, Grid
from WarpPINNFibersLib.io.images.timing import has_false_time_labels
from WarpPINNFibersLib.io.sequence_file import write_cine
from WarpPINNFibersLib.io.stored_cine import has_patient_orientation

from .coordinates import fill_volume, get_volume_grid
from .dicom import add_dicom_metadata, has_dicom_source
from .nodes import Node
from .playback import add_sequence, get_or_create_browser, get_proxy, get_sequence

_HEADER_ATTRIBUTE = "WarpPINNFibers.Header"
"""Stores, as JSON, the fields of `Cine` that a sequence node cannot represent."""
_TIME_UNITS = ("ms", "s")
_PARALLEL_MIN_COSINE = 0.995


def find_stacks() -> list[Node]:
    """Return the scene's cines that have several slices, which excludes long-axis views."""
    return [node for node in _find_cines() if count_slices(node) > 1]


def find_dicom_slices() -> list[Node]:
    """Return the single-slice cines that Slicer's DICOM module loaded, long-axis views included."""
    return [node for node in _find_cines() if count_slices(node) == 1 and has_dicom_source(node)]


def has_split_stack() -> bool:
    """Return whether two of `find_dicom_slices` are parallel, as those of a stack with one series per slice are."""
    normals = [get_volume_grid(_get_volumes(node)[0], None).normal for node in find_dicom_slices()]
    return any(abs(first @ second) > _PARALLEL_MIN_COSINE for first, second in combinations(normals, 2))


def count_slices(node: Node) -> int:
    """Return the number of slices of `node`, or 0 if it is not a cine."""
    return _get_volumes(node)[0].GetImageData().GetDimensions()[2] if count_frames(node) else 0


def count_frames(node: Node) -> int:
    """Return the number of frames of `node`, or 0 if it is not a cine."""
    if _is_multivolume(node):
        return node.GetImageData().GetNumberOfScalarComponents()
    volumes = _get_volumes(node)
    return len(volumes) if all(_is_image(volume) for volume in volumes) else 0


def is_same_cine(first: Node, second: Node) -> bool:
    """Return whether the nodes `first` and `second` represent one cine, as a sequence and its proxy do."""
    return (get_sequence(first) or first) == (get_sequence(second) or second)


def get_cine_grid(node: Node) -> Grid:
    """Return a cine's grid in world coordinates (LPS).

    Args:
        node: A volume sequence, its proxy volume, or a MultiVolume.

    Raises:
        InputError: If `node` is None or not a cine, or its frames have different grids.
    """
    if node is None:
        raise InputError(_("Choose or load a cine, or press Sample to try the synthetic heart."))
    if not count_frames(node):
        message = _("{name} is not a cine. Choose a sequence of volumes, or load the cine with this module's buttons.")
        raise InputError(message.format(name=node.GetName()))
    proxy = get_proxy(node)
    first_grid, *other_grids = (get_volume_grid(volume, proxy) for volume in _get_volumes(node))
    if not all(map(first_grid.is_equivalent_to, other_grids)):
        # Slicer's DICOM module can put every image of a stack into one sequence of single slices.
        message = _("The frames of {name} differ in size or position. Load the cine with this module's buttons.")
        raise InputError(message.format(name=node.GetName()))
    return first_grid


def read_cine_node(node: Node) -> Cine:
    """Copy a cine out of the scene.

    Args:
        node: A volume sequence, its proxy volume, or a MultiVolume.

    Returns:
        Its frames [t, k, j, i] and metadata. That of a cine from Slicer's DICOM module is read from its files.
    """
    grid = get_cine_grid(node)
    cine_node = get_sequence(node) or node
    arrays = [slicer.util.arrayFromVolume(volume) for volume in _get_volumes(node)]
    frames = np.moveaxis(arrays[0].reshape(*grid.shape, -1), -1, 0) if _is_multivolume(node) else np.stack(arrays)
    header: dict[str, Any] = {"patient_oriented": has_patient_orientation(get_volume_grid(_get_volumes(node)[0], None))}
    header |= json.loads(cine_node.GetAttribute(_HEADER_ATTRIBUTE) or "{}")
    header["warnings"] = tuple(map(parse_diagnostic, header.get("warnings", ())))
    cine = Cine(frames, grid, _read_raw_times(cine_node, len(frames)), **header)
    if cine_node.GetAttribute(_HEADER_ATTRIBUTE):
        return cine
    if cine_with_metadata := add_dicom_metadata(cine, node):
        return cine_with_metadata
    if has_false_time_labels({name: cine_node.GetAttribute(name) for name in cine_node.GetAttributeNames()}):
        return replace(cine, times_ms=None, warnings=(codes.TRIGGER_TIMES_LOST.create(),))
    return cine


def write_cine_node(node: Node, path: Path) -> Path:
    """Write the cine `node` losslessly to the NRRD file `path`, and return `path`."""
    write_cine(read_cine_node(node), path)
    return path


def add_cine(cine: Cine, name: str) -> Node:
    """Add `cine` as a sequence called `name`, with its browser and proxy volume, and return the sequence."""
    sequence = add_cine_sequence(cine, name)
    get_or_create_browser(sequence)
    return sequence


def add_cine_sequence(cine: Cine, name: str) -> Node:
    """Add a sequence that is indexed by frame number, with its times in the attributes of Slicer's DICOM module.

    Args:
        cine: The frames and their metadata.
        name: The node's name, which is made unique.

    Returns:
        The sequence node, without a browser.
    """
    sequence = add_sequence(name)
    for frame, volume in enumerate(build_volume_frames(cine)):
        sequence.SetDataNodeAtValue(volume, str(frame))
    header = {name: value for name, value in vars(cine).items() if name not in ("frames", "grid", "times_ms")}
    header["warnings"] = [serialise_diagnostic(warning) for warning in cine.warnings]
    sequence.SetAttribute(_HEADER_ATTRIBUTE, json.dumps(header, default=lambda value: value.tolist()))
    if cine.times_ms is not None:
        sequence.SetAttribute("MultiVolume.FrameLabels", ",".join(map(str, cine.times_ms.tolist())))
        sequence.SetAttribute("MultiVolume.FrameIdentifyingDICOMTagName", "TriggerTime")
        sequence.SetAttribute("MultiVolume.FrameIdentifyingDICOMTagUnits", "ms")
    return sequence


def build_volume_frames(cine: Cine) -> Iterator[Node]:
    """Yield a volume node, outside the scene, for each frame of `cine`."""
    for values in cine.frames:
        volume = slicer.vtkMRMLScalarVolumeNode()
        fill_volume(volume, cine.grid, values)
        yield volume


def _read_raw_times(cine_node: Node, frame_count: int) -> Array | None:
    """Return the times unscaled: a new sequence has the unit "s" by default, so the library infers the unit."""
    labels = (cine_node.GetAttribute("MultiVolume.FrameLabels") or "").split(",")
    if (
        len(labels) != frame_count
        or cine_node.GetAttribute("MultiVolume.FrameIdentifyingDICOMTagUnits") not in _TIME_UNITS
    ):
        if _is_multivolume(cine_node) or cine_node.GetIndexUnit() not in _TIME_UNITS:
            return None
        labels = [cine_node.GetNthIndexValue(index) for index in range(frame_count)]
    try:
        return np.array(labels, float)
    except ValueError:
        return None


def _find_cines() -> list[Node]:
    nodes = slicer.util.getNodesByClass("vtkMRMLSequenceNode") + slicer.util.getNodesByClass("vtkMRMLMultiVolumeNode")
    return [node for node in nodes if count_frames(node) > 1]


def _get_volumes(node: Node) -> list[Node]:
    if _is_multivolume(node):
        return [node]
    sequence = get_sequence(node)
    return [sequence.GetNthDataNode(index) for index in range(sequence.GetNumberOfDataNodes())] if sequence else []


def _is_image(node: Node) -> bool:
    return bool(node and node.GetClassName() == "vtkMRMLScalarVolumeNode" and node.GetImageData())


def _is_multivolume(node: Node) -> bool:
    return bool(node and node.GetClassName() == "vtkMRMLMultiVolumeNode" and node.GetImageData())
