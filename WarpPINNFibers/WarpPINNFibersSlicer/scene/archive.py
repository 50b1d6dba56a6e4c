"""A result stored in a text node, so that Export works after the job's temporary directory has been removed.

The displacement fields are most of a result's size, and the scene already holds them as transforms. They are omitted.
"""

import base64
from contextlib import suppress

import slicer
from slicer.i18n import tr as _

from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.results.archive import deserialise_result, serialise_result
from WarpPINNFibersLib.results.result import Result

from .coordinates import read_displacement_field
from .nodes import Node
from .run import Run
from .tables import store_headlines


def store_archive(run: Run, result: Result) -> None:
    """Store `result` in a new text node of `run`."""
    node = run.add_node("vtkMRMLTextNode", _("Packed for Export"), "Archive")
    _exclude_from_tree_views(node)
    node.SetForceCreateStorageNode(slicer.vtkMRMLTextNode.CreateStorageNodeAlways)
    node.SetText(base64.b64encode(serialise_result(result)).decode())


def load_archive(run: Run) -> Result:
    """Reconstruct a run's result.

    Args:
        run: The run, with its archive node and its motion.

    Returns:
        The result, in memory.

    Raises:
        InputError: If the archive or the motion has been deleted or modified.
    """
    try:
        content = base64.b64decode((run.archive and run.archive.GetText()) or "")
    except ValueError:
        message = _("The text node {name}, which stores this result, has been changed. Run or load the result again.")
        raise InputError(message.format(name=run.archive.GetName())) from None
    return deserialise_result(content, lambda frame: read_displacement_field(run.motion_to(frame)))


def migrate_run(run: Run) -> None:
    """Add what `run` lacks if version 0.1 or 0.2 saved it: the exclusion of its archive, and its headline values."""
    if run.archive:
        _exclude_from_tree_views(run.archive)
    if run.shown_chamber.get_parameter("Headline") is None:
        with suppress(InputError):  # Export reports a damaged archive. The run can still be displayed.
            store_headlines(run, load_archive(run))


def _exclude_from_tree_views(node: Node) -> None:
    """Hide a text node in the Data module, where its tooltip, the whole text, would hang Slicer.

    `HideFromEditors` is unsuitable: the Save dialog skips hidden nodes, so a scene saved as .mrml would lose the text.
    With this attribute the node also keeps its subject hierarchy item, and is deleted with the run's folder.
    """
    attribute = slicer.vtkMRMLSubjectHierarchyConstants.GetSubjectHierarchyExcludeFromTreeAttributeName()
    node.SetAttribute(attribute, "1")
