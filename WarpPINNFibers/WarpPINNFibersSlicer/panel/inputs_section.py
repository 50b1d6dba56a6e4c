"""The Inputs section: the cine, the segmentation, and the options for reading them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.io.annotations.segment_roles import PARTS
from WarpPINNFibersLib.workers.jobs import Job

from ..scene.cine import count_frames, count_slices, find_stacks, has_split_stack
from ..scene.inputs import NodeInputs
from ..scene.nodes import add_node
from ..scene.playback import get_proxy, get_sequence, go_to_frame
from ..scene.run import Run
from ..scene.segmentation import get_segment_names
from .session import Session
from .widgets import (
    ValueComboBox,
    block_signals,
    open_segment_editor,
    populate_selector,
    set_current_node,
    start_placing,
)

_AUTOMATIC = object()
_FILE_PATTERNS = "*.nii *.nii.gz *.nrrd *.nhdr *.mha *.mhd *.dcm"


class InputsSection:
    """The Load buttons, the selectors, and the Segment button."""

    def __init__(self, ui: Any, session: Session) -> None:
        self._ui, self._session, self._logic = ui, session, session.logic
        self._selectors = {
            "cine": ui.cineSelector,
            "segmentation": ui.segmentationSelector,
            "insertion_point": ui.insertionSelector,
        }
        for field, selector in self._selectors.items():
            populate_selector(selector)
            # Only user selections: after a node is deleted, the selector moves to another, perhaps another patient's.
            session.connect(selector.nodeActivated, partial(self._select_node, field))
        populate_selector(ui.longAxisSelector)
        ui.longAxisSelector.checkedNodesChanged.connect(self._update_long_axis)
        self._part_combos = {
            part: ValueComboBox(self._get_part_widget(part), partial(self._select_segment, part)) for part in PARTS
        }
        self._frame_combo = ValueComboBox(
            ui.referenceFrameCombo, lambda frame: self._logic.parameters.update_inputs(reference_frame=frame)
        )
        self.is_scene_changing = False

        session.connect(ui.loadFileButton.clicked, self._load_files)
        session.connect(ui.loadDicomButton.clicked, self._load_dicom)
        session.connect(ui.joinSlicesButton.clicked, lambda: self._watch_loading(self._logic.start_join_slices))
        session.connect(ui.loadSampleButton.clicked, lambda: session.watch_job(self._logic.start_load_sample()))
        session.connect(ui.segmentButton.clicked, self._start_segmentation)
        session.connect(ui.editSegmentationButton.clicked, self._edit_segmentation)
        session.connect(ui.placeInsertionButton.clicked, self._place_insertion)

    def select_default_inputs(self) -> None:
        """Select the scene's only stack and its only segmentation, unless the user or a run has decided otherwise."""
        parameters, cines = self._logic.parameters, find_stacks()
        segmentations = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
        if len(cines) == 1:
            if not parameters.inputs.cine:
                self._logic.select_cine(cines[0])
            is_decided = (
                parameters.inputs.segmentation or parameters.has_segmentation_choice or parameters.inputs.corrections
            )
            if len(segmentations) == 1 and not (is_decided or Run.find_all()):
                parameters.update_inputs(segmentation=segmentations[0])

    def refresh(self, inputs: NodeInputs) -> None:
        """Show `inputs`, and the values that the check has detected."""
        ui = self._ui
        for field, selector in self._selectors.items():
            set_current_node(selector, getattr(inputs, field))
        with block_signals(ui.longAxisSelector):
            for node in map(ui.longAxisSelector.nodeFromIndex, range(ui.longAxisSelector.nodeCount())):
                ui.longAxisSelector.check(node) if node in inputs.long_axis else ui.longAxisSelector.uncheck(node)
        self._show_segments(inputs)
        self._show_frames(inputs)
        for part in self._part_combos:
            for widget in (self._get_part_widget(part), self._get_part_widget(part, "Label")):
                widget.setVisible(bool(inputs.segmentation))
        ui.segmentButton.setEnabled(bool(inputs.cine) and self._session.is_idle)
        ui.editSegmentationButton.setEnabled(bool(inputs.cine and inputs.segmentation))
        for widget in (ui.referenceFrameCombo, ui.insertionSelector, ui.placeInsertionButton, ui.longAxisSelector):
            widget.setEnabled(bool(inputs.cine))
        for widget in (ui.loadFileButton, ui.loadDicomButton, ui.loadSampleButton, ui.joinSlicesButton):
            widget.setEnabled(self._session.is_idle)
        can_join = count_slices(inputs.cine) <= 1 and has_split_stack()
        for widget in (ui.joinSlicesLabel, ui.joinSlicesButton):
            widget.setVisible(can_join)

    def _get_part_widget(self, part: str, suffix: str = "") -> Any:
        """Return the widget for a part of the heart, such as rightVentricleCombo."""
        first_word, *other_words = part.split("_")
        return getattr(self._ui, f"{first_word}{''.join(map(str.title, other_words))}Combo{suffix}")

    def _show_segments(self, inputs: NodeInputs) -> None:
        names = get_segment_names(inputs.segmentation) if inputs.segmentation else {}
        check_result = self._session.check.result
        for part, combo in self._part_combos.items():
            detected_value = (
                check_result.segments.get(part, _("None")) if check_result and part not in inputs.segments else None
            )
            items: list[tuple[str, Any]] = [(_format_automatic_label(detected_value), _AUTOMATIC)]
            items += [(name, segment_id) for segment_id, name in names.items()]
            items += [] if part == "myocardium" else [(_("None"), None)]
            combo.set_items(items, inputs.segments.get(part, _AUTOMATIC))

    def _show_frames(self, inputs: NodeInputs) -> None:
        check_result = self._session.check.result
        detected_value = str(check_result.reference_frame) if check_result and inputs.reference_frame is None else None
        frames = [(str(frame), frame) for frame in range(count_frames(inputs.cine))]
        self._frame_combo.set_items([(_format_automatic_label(detected_value), None), *frames], inputs.reference_frame)

    def _select_node(self, field: str) -> None:
        node = self._selectors[field].currentNode()
        self._logic.select_cine(node) if field == "cine" else self._logic.parameters.update_inputs(**{field: node})

    def _select_segment(self, part: str, segment: Any) -> None:
        segments = {**self._logic.parameters.inputs.segments, part: segment}
        self._logic.parameters.update_inputs(
            segments={part: segment_id for part, segment_id in segments.items() if segment_id is not _AUTOMATIC}
        )

    def _update_long_axis(self, *_args: Any) -> None:
        # The selector also emits this signal when it rebuilds its model, with every item unchecked.
        if not (self.is_scene_changing or slicer.mrmlScene.IsBatchProcessing()):
            self._logic.parameters.update_inputs(long_axis=tuple(self._ui.longAxisSelector.checkedNodes()))

    def _load_files(self) -> None:
        name_filters = f"{_('Images')} ({_FILE_PATTERNS});;{_('All files')} (*)"
        if paths := qt.QFileDialog.getOpenFileNames(slicer.util.mainWindow(), _("Load a cine"), "", name_filters):
            self._watch_loading(partial(self._logic.start_load_cine, list(paths)))

    def _load_dicom(self) -> None:
        if directory := qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), _("Load a DICOM directory")):
            self._watch_loading(partial(self._logic.start_load_cine, directory))

    def _watch_loading(self, start_job: Callable[[str | None], Job]) -> None:
        """Call `start_job` with the typed DICOM series, and clear that field once the cine is loaded."""
        job = start_job(self._ui.seriesEdit.text.strip() or None)
        self._session.watch_job(job, lambda inputs: self._ui.seriesEdit.clear())

    def _start_segmentation(self) -> None:
        parameters = self._logic.parameters
        settings = parameters.build_settings()
        self._session.install_torch()
        message = _("Check the labels on every slice, press Edit to repair any, and then press Apply.")
        self._session.watch_job(
            self._logic.start_segment(parameters.inputs, settings), lambda _inputs: self._session.show_message(message)
        )

    def _edit_segmentation(self) -> None:
        inputs = self._logic.parameters.inputs
        if inputs.reference_frame is not None or self._session.check.result:
            self._go_to_reference_frame()
        inputs.segmentation.SetDisplayVisibility(True)
        open_segment_editor(inputs.segmentation, get_proxy(inputs.cine))

    def _go_to_reference_frame(self) -> None:
        cine = self._logic.parameters.inputs.cine
        if get_sequence(cine):  # A MultiVolume is played in its own module.
            go_to_frame(cine, get_reference_frame(self._session))

    def _place_insertion(self) -> None:
        self._go_to_reference_frame()
        point = add_node("vtkMRMLMarkupsFiducialNode", _("RV insertion"))
        point.SetMaximumNumberOfControlPoints(1)
        self._logic.parameters.update_inputs(insertion_point=point)
        start_placing(point)


def get_reference_frame(session: Session) -> int:
    """Return the index of the reference frame.

    Args:
        session: The panel's session.

    Returns:
        The frame that the user selected, or else the one that the check detected.

    Raises:
        InputError: If none is selected and the check has not passed.
    """
    selected_frame, check_result = session.logic.parameters.inputs.reference_frame, session.check.result
    if selected_frame is not None:
        return selected_frame
    if check_result is None:
        raise InputError(_("The reference frame is not known yet. Choose it, or wait until the inputs are checked."))
    return check_result.reference_frame


def _format_automatic_label(detected_value: str | None) -> str:
    return _("Automatic") if detected_value is None else _("{value} (automatic)").format(value=detected_value)
