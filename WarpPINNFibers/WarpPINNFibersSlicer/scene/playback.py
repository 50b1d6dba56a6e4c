"""Sequences, their browsers and proxies, and the current frame. A `cine` is a sequence, a proxy or a MultiVolume."""

import slicer
from slicer.i18n import tr as _

from WarpPINNFibersLib import InputError

from .nodes import Node, add_node

PLAYBACK_SECONDS = 1.5
"""The playback duration of one beat. It is slower than real time, so that a contour is easy to follow."""


def add_sequence(name: str, index_source: Node = None) -> Node:
    """Add an empty sequence.

    Args:
        name: The node's name, which is made unique.
        index_source: A sequence whose index name, unit and type are copied, because a browser synchronises only
            compatible sequences. None indexes by frame number.

    Returns:
        The sequence node.
    """
    sequence = add_node("vtkMRMLSequenceNode", name)
    sequence.SetIndexName(index_source.GetIndexName() if index_source else "frame")
    sequence.SetIndexUnit(index_source.GetIndexUnit() if index_source else "")
    if index_source:
        sequence.SetIndexType(index_source.GetIndexType())
    return sequence


def find_browser(cine: Node) -> Node:
    """Return the browser that plays `cine`, or None."""
    logic = slicer.modules.sequences.logic()
    if isinstance(cine, slicer.vtkMRMLSequenceNode):
        return logic.GetFirstBrowserNodeForSequenceNode(cine)
    return logic.GetFirstBrowserNodeForProxyNode(cine) if cine else None


def get_or_create_browser(sequence: Node) -> Node:
    """Return the browser that plays `sequence`, and create it if there is none."""
    if browser := find_browser(sequence):
        return browser
    browser = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode")
    browser.SetAndObserveMasterSequenceNodeID(sequence.GetID())
    browser.SetPlaybackRateFps(sequence.GetNumberOfDataNodes() / PLAYBACK_SECONDS)
    browser.SetIndexDisplayFormat("%.0f")
    name_browser_and_proxy(browser, sequence)
    return browser


def name_browser_and_proxy(browser: Node, sequence: Node) -> None:
    """Name `browser`, and its proxy node for `sequence`, after `sequence`."""
    browser.SetName(_("{name} browser").format(name=sequence.GetName()))
    browser.GetProxyNode(sequence).SetName(_("{name} image").format(name=sequence.GetName()))


def get_sequence(cine: Node) -> Node:
    """Return the sequence node of `cine`, or None for a MultiVolume."""
    if isinstance(cine, slicer.vtkMRMLSequenceNode):
        return cine
    browser = find_browser(cine)
    return browser.GetSequenceNode(cine) if browser else None


def get_proxy(cine: Node) -> Node:
    """Return the volume node that slice views show for `cine`, or None for a sequence without a browser."""
    if not isinstance(cine, slicer.vtkMRMLSequenceNode):
        return cine
    browser = find_browser(cine)
    return browser.GetProxyNode(cine) if browser else None


def get_current_frame(cine: Node, pause: bool = False) -> int:
    """Return the index of the displayed frame of `cine`. `pause` also stops the playback."""
    sequence = _require_sequence(cine)
    browser = get_or_create_browser(sequence)
    if pause:
        browser.SetPlaybackActive(False)
    index_value = browser.GetMasterSequenceNode().GetNthIndexValue(browser.GetSelectedItemNumber())
    return sequence.GetItemNumberFromIndexValue(index_value, False)


def go_to_frame(cine: Node, frame: int) -> None:
    """Stop the playback of `cine`, and display the frame with the index `frame`."""
    sequence = _require_sequence(cine)
    browser = get_or_create_browser(sequence)
    browser.SetPlaybackActive(False)
    browser.SetSelectedItemNumber(
        browser.GetMasterSequenceNode().GetItemNumberFromIndexValue(sequence.GetNthIndexValue(frame), False)
    )


def _require_sequence(cine: Node) -> Node:
    if sequence := get_sequence(cine):
        return sequence
    raise InputError(_("This needs the cine as a sequence. For a MultiVolume, press Apply first, which creates one."))
