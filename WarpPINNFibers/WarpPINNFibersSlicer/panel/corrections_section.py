"""The Corrections section: contours and landmarks on frames where the tracking drifted, and excluded segments."""

import re
from typing import Any

from slicer.i18n import tr as _

from WarpPINNFibersLib import InputError

from ..scene.cine import get_cine_grid
from ..scene.corrections import Correction, add_contour_correction, get_slice_index, initialise_slice
from ..scene.inputs import NodeInputs
from ..scene.nodes import Node, add_node
from ..scene.playback import find_browser, get_current_frame, get_proxy, get_sequence, go_to_frame
from ..views.show import get_slice_centre_ras
from .inputs_section import get_reference_frame
from .messages import format_input_error
from .session import Session
from .widgets import LineEditBinding, open_segment_editor, populate_selector, start_placing


class CorrectionsSection:
    """Edits the corrections of the next run. `error_message` is non-empty while the typed segment list is invalid."""

    def __init__(self, ui: Any, session: Session) -> None:
        self._ui, self._session, self._logic = ui, session, session.logic
        self._rows: list[str] = []
        self.error_message = ""
        self._excluded_edit = LineEditBinding(ui.excludedEdit, session.wrap_action(self._set_excluded_segments))
        populate_selector(ui.guideSelector)
        session.connect(ui.correctContoursButton.clicked, self._edit_contours)
        session.connect(ui.addLandmarkButton.clicked, self._add_landmark)
        session.connect(ui.useGuideButton.clicked, self._use_segmentation)
        session.connect(ui.removeCorrectionButton.clicked, self._remove_correction)
        session.connect(ui.correctionsList.itemClicked, self._go_to_selected_correction)

    def refresh(self, inputs: NodeInputs) -> None:
        """List the corrections and the excluded segments of `inputs`."""
        ui = self._ui
        row_template = _("Frame {frame}: {name}")
        rows = [
            row_template.format(frame=correction.frame, name=correction.node.GetName())
            for correction in inputs.corrections
        ]
        if rows != self._rows:
            self._rows = rows
            ui.correctionsList.clear()
            ui.correctionsList.addItems(rows)
        self._excluded_edit.set_text(", ".join(map(str, inputs.excluded_segments)))
        message = _("{text!r} is not a list of segments. Type their numbers, such as 4, 10.")
        parse_error = InputError(message.format(text=ui.excludedEdit.text), option="excluded_segments")
        self.error_message = (
            "" if re.fullmatch(r"[0-9,;\s]*", ui.excludedEdit.text) else format_input_error(parse_error)
        )
        correction_count = len(rows) + len(inputs.excluded_segments)
        ui.correctionsSection.text = _("Corrections") + (f" ({correction_count})" if correction_count else "")
        for widget in (ui.correctContoursButton, ui.addLandmarkButton, ui.useGuideButton, ui.excludedEdit):
            widget.setEnabled(bool(inputs.cine))
        ui.removeCorrectionButton.setEnabled(bool(rows))

    def find_browser(self) -> Node:
        """Return the sequence browser whose frame determines which corrections are visible, or None."""
        return find_browser(self._get_playable_cine())

    def update_contour_visibility(self, *_args: Any) -> None:
        """Show only the current frame's contours, so that the user does not draw on the wrong image."""
        inputs = self._logic.parameters.inputs
        for correction in inputs.corrections:
            if correction.is_contour:
                correction.node.SetDisplayVisibility(correction.frame == get_current_frame(self._get_playable_cine()))

    def _get_playable_cine(self) -> Node:
        """Return the cine or, for a MultiVolume, the sequence that a run has created from it."""
        parameters = self._logic.parameters
        cine, run = parameters.inputs.cine, parameters.run
        return run.cine if run and run.cine and run.source == cine and not get_sequence(cine) else cine

    def _get_correction_frame(self) -> int:
        frame = get_current_frame(self._get_playable_cine(), pause=True)
        if frame == get_reference_frame(self._session):
            message = _("This is the reference frame, {frame}. Edit the segmentation itself, or go to another frame.")
            raise InputError(message.format(frame=frame))
        return frame

    def _edit_contours(self) -> None:
        inputs, run, cine = self._logic.parameters.inputs, self._logic.parameters.run, self._get_playable_cine()
        existing_corrections = [
            correction
            for correction in inputs.corrections
            if correction.is_contour and correction.frame == get_current_frame(cine, pause=True)
        ]
        grid = get_cine_grid(cine)
        slice_index = get_slice_index(grid, get_slice_centre_ras())
        tracked_segmentation = run.segmentation if run and run.cine == get_sequence(cine) else None
        segmentation = inputs.segmentation or tracked_segmentation
        if not segmentation:
            raise InputError(_("There are no contours to edit yet. Press Apply first."))
        contours = (
            existing_corrections[0]
            if existing_corrections
            else add_contour_correction(segmentation, grid, self._get_correction_frame())
        )
        if not existing_corrections:
            self._add_correction(contours)
        if run and tracked_segmentation == segmentation:
            initialise_slice(contours.node, segmentation, run.motion_to(contours.frame), grid, slice_index)
        open_segment_editor(contours.node, get_proxy(cine))

    def _set_excluded_segments(self, text: str) -> None:
        """Parse the numbers in `text`. The library's check validates their range."""
        self._logic.parameters.update_inputs(excluded_segments=sorted(set(map(int, re.findall("[0-9]+", text)))))

    def _use_segmentation(self) -> None:
        node, inputs = self._ui.guideSelector.currentNode(), self._logic.parameters.inputs
        if node in (None, inputs.segmentation, *(correction.node for correction in inputs.corrections)):
            raise InputError(
                _("Choose a segmentation that is not yet in use, and go to the frame that it was drawn on.")
            )
        self._add_correction(Correction(self._get_correction_frame(), node))

    def _add_landmark(self) -> None:
        """Start placing a line, with its first point on the reference frame and its second on the current frame."""
        cine, frame = self._get_playable_cine(), self._get_correction_frame()
        go_to_frame(cine, get_reference_frame(self._session))
        line = add_node("vtkMRMLMarkupsLineNode", _("Landmark"))

        def return_to_frame(*_args: Any) -> None:
            line.RemoveObserver(observer_tag)
            go_to_frame(cine, frame)

        observer_tag = line.AddObserver(line.PointPositionDefinedEvent, return_to_frame)
        self._add_correction(Correction(frame, line))
        start_placing(line)
        self._session.show_message(
            _("Click the landmark on the reference frame, and then on frame {frame}.").format(frame=frame)
        )

    def _add_correction(self, correction: Correction) -> None:
        parameters = self._logic.parameters
        parameters.update_inputs(corrections=(*parameters.inputs.corrections, correction))

    def _remove_correction(self) -> None:
        parameters, row = self._logic.parameters, self._ui.correctionsList.currentRow
        if row < 0:
            raise InputError(_("Select the correction to remove."))
        parameters.update_inputs(
            corrections=tuple(
                correction for index, correction in enumerate(parameters.inputs.corrections) if index != row
            )
        )

    def _go_to_selected_correction(self) -> None:
        correction = self._logic.parameters.inputs.corrections[self._ui.correctionsList.currentRow]
        go_to_frame(self._get_playable_cine(), correction.frame)
