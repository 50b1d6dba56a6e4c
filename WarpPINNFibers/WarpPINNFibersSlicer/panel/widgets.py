"""Helpers for the widgets that sections share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import slicer
from slicer.i18n import tr as _

Widget = Any
ALERT_STYLE = "color: #d9480f; font-weight: bold"
"""Readable on Slicer's light and dark themes."""


@contextmanager
def block_signals(widget: Widget) -> Iterator[None]:
    """Block the signals of `widget`, so that a programmatic change is not handled as user input."""
    was_blocked = widget.blockSignals(True)
    try:
        yield
    finally:
        widget.blockSignals(was_blocked)


class ValueComboBox:
    """A combo box whose items map to Python values. `on_select` receives the value that the user selects."""

    def __init__(self, combo: Widget, on_select: Callable[[Any], None]) -> None:
        self._combo = combo
        self._items: list[tuple[str, Any]] = []
        combo.activated.connect(lambda *_args: on_select(self._items[combo.currentIndex][1]))

    def set_items(self, items: Sequence[tuple[str, Any]], current_value: Any) -> None:
        """Populate the combo box.

        Args:
            items: Pairs of label and value.
            current_value: The value to select. If no item has it, the selection is cleared.
        """
        if list(items) != self._items:  # Repopulating would reset an open popup.
            self._items = list(items)
            self._combo.clear()
            self._combo.addItems([label for label, _value in items])
        index = next((item_index for item_index, (_label, value) in enumerate(items) if value == current_value), -1)
        self._combo.setCurrentIndex(index)


class LineEditBinding:
    """Passes each user edit of a line edit to `on_change`, and preserves the typed text during the next refresh."""

    def __init__(self, edit: Widget, on_change: Callable[[str], None]) -> None:
        self._edit, self._on_change = edit, on_change
        self._text, self._was_edited = "", False
        edit.textEdited.connect(self._handle_edit)

    def set_text(self, text: str) -> None:
        """Show `text`, unless it results from the user's last edit."""
        if text != self._text and not self._was_edited:
            self._edit.setText(text)
        self._text, self._was_edited = text, False

    def _handle_edit(self, *_args: Any) -> None:
        self._was_edited = True
        self._on_change(self._edit.text.strip())


def set_spin_value(spin: Widget, number: float) -> None:
    """Set the spin box `spin` to `number`, limited to its maximum, without emitting a signal."""
    if spin.value != number:
        with block_signals(spin):
            spin.setValue(min(number, spin.maximum))


def set_label_text(label: Widget, text: str) -> None:
    """Set `label` to `text`, and hide it if that is empty."""
    label.setText(text)
    label.setVisible(bool(text))


def show_warnings(label: Widget, warnings: Iterable[str]) -> None:
    """Show `warnings` in `label`, one per line, in the alert style."""
    label.setStyleSheet(ALERT_STYLE)
    set_label_text(label, "\n".join(_("Warning: {text}").format(text=text) for text in warnings))


def open_segment_editor(segmentation: Any, volume: Any) -> None:
    """Switch to Segment Editor, with the node `segmentation` and the source volume `volume` selected."""
    slicer.util.selectModule("SegmentEditor")
    editor = slicer.util.getModuleWidget("SegmentEditor").editor
    editor.setSegmentationNode(segmentation)
    editor.setSourceVolumeNode(volume)


def populate_selector(selector: Widget) -> None:
    """Connect the node selector `selector` to the scene, and restrict its sequences to those of scalar volumes."""
    selector.addAttribute("vtkMRMLSequenceNode", "DataNodeClassName", "vtkMRMLScalarVolumeNode")
    selector.setMRMLScene(slicer.mrmlScene)


def set_current_node(selector: Widget, node: Any) -> None:
    """Select `node`, or None, in `selector`, without the `nodeActivated` signal that Slicer would emit."""
    with block_signals(selector):
        selector.setCurrentNodeID(node.GetID() if node else "")


def start_placing(markups: Any) -> None:
    """Make the next clicks in a view place the points of `markups`."""
    application = slicer.app.applicationLogic()
    application.GetSelectionNode().SetReferenceActivePlaceNodeClassName(markups.GetClassName())
    application.GetSelectionNode().SetActivePlaceNodeID(markups.GetID())
    application.GetInteractionNode().SetPlaceModePersistence(0)
    application.GetInteractionNode().SetCurrentInteractionMode(slicer.vtkMRMLInteractionNode.Place)
