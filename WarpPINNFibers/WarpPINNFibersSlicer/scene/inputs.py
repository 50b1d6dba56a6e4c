"""The input nodes of one subject, and their conversion to files for the library."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import slicer
from slicer.i18n import tr as _

from WarpPINNFibersLib import InputError, Inputs
from WarpPINNFibersLib.core.geometry import Grid

from .cine import get_cine_grid, write_cine_node
from .coordinates import read_points_lps
from .corrections import Correction
from .nodes import Node
from .segmentation import get_segment_names, write_segmentation


@dataclass(frozen=True)
class NodeInputs:
    """One subject's nodes. Only `cine` is needed. None of them is ever changed."""

    cine: Node
    """A volume sequence, its proxy volume, or a MultiVolume."""
    segmentation: Node = None
    """None leaves the labels to the built-in segmenter."""
    reference_frame: int | None = None
    """The frame that the segmentation was drawn on, or the one to segment, from 0. None detects it."""
    segments: Mapping[str, str | None] = field(default_factory=dict)
    """A segment's ID or name, or None, for `myocardium`, `cavity` or `right_ventricle`, to override the detection."""
    long_axis: Sequence[Node] = ()
    insertion_point: Node = None
    """A point list with one point: the anterior RV insertion on the reference frame."""
    corrections: Sequence[Correction] = ()
    heart_rate_bpm: float | None = None
    height_cm: float | None = None
    weight_kg: float | None = None
    excluded_segments: Sequence[int] = ()
    whole_ventricle: bool | None = None
    """These five are as in the library's `Inputs`."""
    subject: str | None = None
    """The name on the report."""


PASS_THROUGH_FIELDS = (
    "reference_frame",
    "heart_rate_bpm",
    "height_cm",
    "weight_kg",
    "excluded_segments",
    "whole_ventricle",
)
"""The fields that are passed to `Inputs` unchanged."""


def write_inputs(nodes: NodeInputs, directory: Path) -> Inputs:
    """Write the input nodes to files, which are named by role because a node's name often contains the patient's.

    Args:
        nodes: The subject's nodes.
        directory: An existing directory for the files.

    Returns:
        The library's inputs, which refer to those files.

    Raises:
        InputError: If a node has the wrong type or is incomplete.
    """
    grid = get_cine_grid(nodes.cine)
    segmentation = None if nodes.segmentation is None else _get_reference_segmentation(nodes)
    return Inputs(
        **{name: getattr(nodes, name) for name in PASS_THROUGH_FIELDS},
        labels=_get_label_choices(nodes) if segmentation else {},
        insertion_point_lps=_read_insertion_point(nodes.insertion_point),
        guide_landmarks=_write_landmarks(nodes.corrections, directory / "landmarks.mrk.json"),
        guide_segmentations=_write_contours(nodes.corrections, grid, directory),
        segmentation=segmentation and write_segmentation(segmentation, grid, directory / "segmentation.seg.nrrd"),
        long_axis=[
            write_cine_node(view, directory / f"view_{number}.nrrd") for number, view in enumerate(nodes.long_axis, 1)
        ],
        cine=write_cine_node(nodes.cine, directory / "cine.nrrd"),
    )


def _get_reference_segmentation(nodes: NodeInputs) -> Node:
    """Return the segmentation node. The proxy of a segmentation sequence must be showing the reference frame."""
    node = nodes.segmentation
    if not isinstance(node, slicer.vtkMRMLSegmentationNode):
        message = _("`segmentation` is a {class_name}, not a segmentation node. Load it with Add Data as Segmentation.")
        raise InputError(message.format(class_name=type(node).__name__))
    browser = slicer.modules.sequences.logic().GetFirstBrowserNodeForProxyNode(node)
    if browser and nodes.reference_frame not in (None, browser.GetSelectedItemNumber()):
        message = _("{name} changes with the frame. Go to the reference frame, {frame}, before you press Apply.")
        raise InputError(message.format(name=node.GetName(), frame=nodes.reference_frame))
    return node


def _get_label_choices(nodes: NodeInputs) -> dict[str, str | None]:
    names = get_segment_names(nodes.segmentation)
    return {part: names.get(segment, segment) if segment else None for part, segment in nodes.segments.items()}


def _read_insertion_point(node: Node) -> tuple[float, float, float] | None:
    if node is None:
        return None
    points = read_points_lps(node)
    if len(points) != 1:
        message = _("{name} has {count} points. Place one, where the right ventricle meets the anterior wall.")
        raise InputError(message.format(name=node.GetName(), count=len(points)))
    left, posterior, superior = points[0].tolist()
    return left, posterior, superior


def _write_contours(corrections: Sequence[Correction], grid: Grid, directory: Path) -> dict[int, Path]:
    paths: dict[int, Path] = {}
    for guide in (correction for correction in corrections if correction.is_contour):
        if guide.frame in paths:
            raise InputError(_("Frame {frame} has two corrected segmentations. Keep one.").format(frame=guide.frame))
        paths[guide.frame] = write_segmentation(guide.node, grid, directory / f"frame_{guide.frame}.seg.nrrd")
    return paths


def _write_landmarks(corrections: Sequence[Correction], path: Path) -> Path | None:
    """Write a Slicer point list. A label without a frame means the reference frame, which may be undetected so far."""
    control_points = []
    for number, pair in enumerate((correction for correction in corrections if not correction.is_contour), 1):
        points = read_points_lps(pair.node).tolist()
        if len(points) != 2:
            raise InputError(_("Place both points of {name}, or remove it.").format(name=pair.node.GetName()))
        labels = (f"pair {number}", f"pair {number}@{pair.frame}")
        control_points += [{"label": label, "position": point} for label, point in zip(labels, points, strict=True)]
    if not control_points:
        return None
    path.write_text(json.dumps({"markups": [{"coordinateSystem": "LPS", "controlPoints": control_points}]}))
    return path
