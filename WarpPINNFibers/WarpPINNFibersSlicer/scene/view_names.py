"""Names of the long-axis cines that this module loads."""

from collections.abc import Iterable, Sequence

import slicer
from slicer.i18n import tr as _

from WarpPINNFibersLib.core.cine import Cine
from WarpPINNFibersLib.core.geometry import Grid

from .cine import add_cine
from .matching import contains_grid
from .nodes import Node
from .playback import find_browser, get_sequence, name_browser_and_proxy

_GENERATED_NAME_ATTRIBUTE = "WarpPINNFibers.GeneratedName"
"""The name that this module last gave a sequence. It differs from the node's name after the user has renamed it."""


def add_views(views: Iterable[Cine], stack: Node) -> tuple[Node, ...]:
    """Add long-axis cines, with numbers as names until `rename_views` is called.

    Args:
        views: The single-slice cines.
        stack: The short-axis sequence of the same study, whose name tells the views of two studies apart.

    Returns:
        A sequence node for each view.
    """
    sequences = tuple(
        add_cine(view, _format_name(_("Long axis {number}").format(number=number), stack))
        for number, view in enumerate(views, 1)
    )
    for sequence in sequences:
        sequence.SetAttribute(_GENERATED_NAME_ATTRIBUTE, sequence.GetName())
    return sequences


def rename_views(nodes: Sequence[Node], detected_views: Iterable[tuple[str, Grid]], stack: Node) -> None:
    """Name the nodes of `add_views` after their anatomical planes. A name that the user chose is kept.

    Args:
        nodes: The selected long-axis cines.
        detected_views: The name and the cropped grid of each view that the library accepted.
        stack: The short-axis cine.
    """
    for view_name, grid in detected_views:
        # Of two acquisitions of one plane, the library uses the later.
        sequence = get_sequence(next((node for node in reversed(nodes) if contains_grid(node, grid)), None))
        if not sequence or sequence.GetName() != sequence.GetAttribute(_GENERATED_NAME_ATTRIBUTE):
            continue
        name = _format_name(view_name, stack)
        if view_name.endswith("-chamber") and not sequence.GetName().startswith(name):
            sequence.SetName(slicer.mrmlScene.GenerateUniqueName(name))
            sequence.SetAttribute(_GENERATED_NAME_ATTRIBUTE, sequence.GetName())
            if browser := find_browser(sequence):
                name_browser_and_proxy(browser, sequence)


def _format_name(view_name: str, stack: Node) -> str:
    return f"{view_name} ({(get_sequence(stack) or stack).GetName()})"
