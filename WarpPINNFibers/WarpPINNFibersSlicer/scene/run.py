"""`Run`: the nodes of one result, which are in one subject hierarchy folder and are saved with the scene."""

import json
from dataclasses import dataclass
from typing import Any, Self

import slicer
from slicer.i18n import tr as _

from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.anatomy.heart import LEFT_VENTRICLE

from .nodes import Node, add_node, get_referenced_nodes

_RUN_ATTRIBUTE = "WarpPINNFibers.Run"


def _make_node_property(role: str) -> Any:
    return property(lambda self: self.get_node(role))


@dataclass(frozen=True)
class _NodeStore:
    """Node references by role and values by key, in one scripted module node. A deleted node reads as None."""

    node: Node

    def get_node(self, role: str) -> Node:
        """Return the node that is referenced in `role`, or None."""
        return self.node.GetNodeReference(self._qualify_key(role))

    def set_reference(self, role: str, node: Node) -> None:
        """Reference `node`, or None, in `role`, without taking ownership of it."""
        self.node.SetNodeReferenceID(self._qualify_key(role), node.GetID() if node and node.GetScene() else None)

    def adopt_node(self, node: Node, role: str | None = None) -> Node:
        """Take ownership of a node: it moves to the run's subject hierarchy folder, and is removed with the run.

        Args:
            node: A node in the scene.
            role: The role to reference it in, if any.

        Returns:
            `node`.
        """
        node.HideFromEditorsOff()
        _move_to_folder(node, self.folder_item_id)
        self.node.AddNodeReferenceID("Part", node.GetID())
        if role:
            self.set_reference(role, node)
        return node

    def add_node(self, class_name: str, name: str, role: str | None = None) -> Node:
        """Add a node of the MRML class `class_name` called `name`, adopt it in `role`, and return it."""
        return self.adopt_node(add_node(class_name, name), role)

    def set_parameter(self, key: str, value: Any) -> None:
        """Store the JSON-serialisable `value` under `key`."""
        self.node.SetParameter(self._qualify_key(key), json.dumps(value))

    def get_parameter(self, key: str) -> Any:
        """Return the value stored under `key`, or None."""
        return json.loads(self.node.GetParameter(self._qualify_key(key)) or "null")

    @property
    def folder_item_id(self) -> int:
        """The ID of the run's subject hierarchy folder."""
        return _get_hierarchy().GetItemParent(_get_hierarchy().GetItemByDataNode(self.node))

    def _qualify_key(self, name: str) -> str:
        return name


@dataclass(frozen=True)
class ChamberNodes(_NodeStore):
    """A run's nodes and values for one chamber."""

    name: str

    wall = _make_node_property("Wall")
    chart = _make_node_property("Chart")
    overview = _make_node_property("Overview")
    """The key values as text, for the layout. Scenes of format 1 have none."""
    key_values = _make_node_property("KeyValues")
    regional_values = _make_node_property("RegionalValues")
    strain_curves = _make_node_property("StrainCurves")
    other_curves = _make_node_property("OtherCurves")

    @property
    def title(self) -> str:
        """The chamber's display name."""
        return self.name.replace("_", " ").capitalize()

    @property
    def components(self) -> list[str]:
        """The chamber's strain components."""
        return list(self.get_parameter("Peaks"))

    def format_node_name(self, base_name: str) -> str:
        """Return `base_name`, prefixed with the chamber's title unless this is the left ventricle."""
        return base_name if self.name == LEFT_VENTRICLE else f"{self.title}: {base_name}"

    def _qualify_key(self, name: str) -> str:
        return name if self.name == LEFT_VENTRICLE else f"{name}_{self.name}"


@dataclass(frozen=True)
class LongAxisNodes(_NodeStore):
    """A run's nodes and values for one long-axis view."""

    index: int

    image = _make_node_property("Image")
    """A volume that plays with the stack. None where the view's cine was not in the scene."""
    contours = _make_node_property("Contours")

    def _qualify_key(self, name: str) -> str:
        return f"{name}_view{self.index}"


@dataclass(frozen=True)
class Run(_NodeStore):
    """The nodes of one result. All state is in `node`, so two instances with the same node are equal.

    `wall`, `chart` and the tables are the left ventricle's. `chambers` has those of every chamber.
    """

    cine = _make_node_property("Cine")
    """The volume sequence that it is synchronised with, if any."""
    source = _make_node_property("Source")
    """The cine as it was given, which differs from `cine` for a proxy or a MultiVolume."""
    segmentation = _make_node_property("Segmentation")
    """The segmentation that was tracked: the user's node, or else the result's own labels."""
    browser = _make_node_property("Browser")
    motion = _make_node_property("Motion")
    """The transform from the reference frame to the displayed frame."""
    motion_frames = _make_node_property("MotionFrames")
    wall = _make_node_property("Wall")
    contours = _make_node_property("Contours")
    fibers = _make_node_property("Fibers")
    fiber_field = _make_node_property("FiberField")
    chart = _make_node_property("Chart")
    key_values = _make_node_property("KeyValues")
    regional_values = _make_node_property("RegionalValues")
    strain_curves = _make_node_property("StrainCurves")
    other_curves = _make_node_property("OtherCurves")
    archive = _make_node_property("Archive")

    @classmethod
    def create(cls, name: str) -> Self:
        """Add and return an empty run, in a new subject hierarchy folder called `name`."""
        node = add_node("vtkMRMLScriptedModuleNode", name)
        node.SetAttribute(_RUN_ATTRIBUTE, "true")
        node.HideFromEditorsOff()
        hierarchy = _get_hierarchy()
        _move_to_folder(node, hierarchy.CreateFolderItem(hierarchy.GetSceneItemID(), node.GetName()))
        return cls(node)

    @classmethod
    def find_all(cls) -> list[Self]:
        """Return every run in the scene."""
        nodes = slicer.util.getNodesByClass("vtkMRMLScriptedModuleNode")
        return [cls(node) for node in nodes if node.GetAttribute(_RUN_ATTRIBUTE)]

    @property
    def name(self) -> str:
        """The folder's name, which the user may change."""
        return _get_hierarchy().GetItemName(self.folder_item_id)

    @property
    def chambers(self) -> dict[str, ChamberNodes]:
        """The chambers by name, left ventricle first. Scenes of format 1 store no list, and have only that one."""
        return {name: ChamberNodes(self.node, name) for name in self.get_parameter("Chambers") or [LEFT_VENTRICLE]}

    @property
    def shown_chamber(self) -> ChamberNodes:
        """The chamber whose curves and values are displayed."""
        return self.chambers[self.get_parameter("Chamber") or LEFT_VENTRICLE]

    @property
    def long_axis(self) -> list[LongAxisNodes]:
        """The long-axis views that were fitted."""
        return [LongAxisNodes(self.node, index) for index in range(self.get_parameter("LongAxisViews") or 0)]

    @property
    def backdrop(self) -> Node:
        """The wall's second display node, which is drawn behind the fibers."""
        return self.wall and self.wall.GetNthDisplayNode(1)

    @property
    def summary(self) -> dict[str, Any]:
        """The content of the result's summary.json."""
        return self.get_parameter("Summary")

    @property
    def warnings(self) -> list[str]:
        """The result's warnings, followed by those from adding it to the scene."""
        return [*self.summary.get("warnings", []), *(self.get_parameter("Warnings") or [])]

    def motion_to(self, frame: int) -> Node:
        """Return the transform node from the reference frame to another frame.

        Args:
            frame: The index of that frame.

        Raises:
            InputError: If `frame` is out of range, or the motion has been deleted from the scene.
        """
        frame_count = self.summary["frames"]
        if not (self.motion and self.motion_frames and self.motion_frames.GetNumberOfDataNodes() == frame_count):
            raise InputError(_("This result's motion has been deleted from the scene. Run or load it again."))
        if frame not in range(frame_count):
            raise InputError(
                _("There is no frame {frame}. The last is {last}.").format(frame=frame, last=frame_count - 1)
            )
        return self.motion_frames.GetNthDataNode(frame)

    def remove(self) -> None:
        """Remove the nodes that the run owns, and its folder unless the user has moved other items into it."""
        hierarchy, folder_item_id = _get_hierarchy(), self.folder_item_id
        owned_nodes = get_referenced_nodes(self.node, "Part")
        # Slicer does not remove a display node that a legend references.
        displays = [display for owned_node in owned_nodes for display in get_referenced_nodes(owned_node, "display")]
        for node in [*owned_nodes, *displays, self.node]:
            if node.GetScene():  # A proxy may have been removed with its sequence.
                slicer.mrmlScene.RemoveNode(node)
        if folder_item_id != hierarchy.GetSceneItemID() and not hierarchy.GetNumberOfItemChildren(folder_item_id):
            hierarchy.RemoveItem(folder_item_id)


def _get_hierarchy() -> Node:
    return slicer.mrmlScene.GetSubjectHierarchyNode()


def _move_to_folder(node: Node, folder_item_id: int) -> None:
    """Move or create the node's item. The application creates items for most new nodes, but MRML alone does not."""
    hierarchy = _get_hierarchy()
    if item_id := hierarchy.GetItemByDataNode(node):
        hierarchy.SetItemParent(item_id, folder_item_id)
    else:
        hierarchy.CreateItem(folder_item_id, node)
