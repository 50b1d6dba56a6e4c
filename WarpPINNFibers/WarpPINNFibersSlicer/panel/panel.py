"""Creates the sections, synchronises them with the scene, and handles Apply and Cancel."""

from typing import Any

import qt
import slicer
import vtk
from slicer.i18n import tr as _

from ..logic import WarpPINNFibersLogic
from ..scene.inputs import NodeInputs
from ..scene.playback import find_browser
from .corrections_section import CorrectionsSection
from .inputs_section import InputsSection
from .results_section import ResultsSection
from .session import Session
from .settings_section import SettingsSection
from .subject_section import SubjectSection
from .widgets import ALERT_STYLE, set_label_text, show_warnings

_CONTENT_EVENTS = {
    "vtkMRMLTransformableNode": [slicer.vtkMRMLTransformableNode.TransformModifiedEvent],
    "vtkMRMLSegmentationNode": [
        getattr(slicer.vtkSegmentation, event)
        for event in ("SourceRepresentationModified", "SegmentAdded", "SegmentRemoved", "SegmentModified")
    ],
    "vtkMRMLMarkupsNode": [
        getattr(slicer.vtkMRMLMarkupsNode, f"Point{event}Event")
        for event in ("PositionDefined", "PositionUndefined", "EndInteraction")
    ],
}
"""The events that invalidate the check, by class of input node."""


class Panel:
    """The whole form. Slicer calls `enter`, `exit` and `close` through the module's widget."""

    def __init__(self, ui: Any, logic: WarpPINNFibersLogic) -> None:
        self._ui, self._logic = ui, logic
        self._is_active = False
        self._scene_observers, self._node_observers = (
            slicer.util.VTKObservationMixin(),
            slicer.util.VTKObservationMixin(),
        )
        # Deferring the refresh to the event loop coalesces changes, and lets Slicer's own widgets update first.
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._refresh)

        self.session = Session(logic, self._request_refresh, self._refresh_status)
        self._inputs = InputsSection(ui, self.session)
        self._subject = SubjectSection(ui, self.session)
        self._corrections = CorrectionsSection(ui, self.session)
        self._settings = SettingsSection(ui, self.session)
        self._results = ResultsSection(ui, self.session)
        self.session.connect(ui.applyButton.clicked, self._start_run)
        self.session.connect(ui.cancelButton.clicked, self._cancel_job)

        scene = slicer.mrmlScene
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent):
            self._scene_observers.addObserver(scene, event, self._request_refresh)
        self._scene_observers.addObserver(scene, scene.StartBatchProcessEvent, self._handle_batch_start)
        self._scene_observers.addObserver(scene, scene.EndCloseEvent, self._handle_scene_close)
        self._refresh()

    def enter(self) -> None:
        """Activate the panel, and check the inputs again."""
        self._is_active = True
        self._inputs.select_default_inputs()
        self._invalidate_check()

    def exit(self) -> None:
        """Deactivate the panel, which suspends the checks."""
        self._is_active = False

    def close(self) -> None:
        """Cancel all jobs, and remove all observers."""
        self.session.check.invalidate()
        self._logic.worker.close()
        self._scene_observers.removeObservers()
        self._node_observers.removeObservers()
        self._timer.stop()

    def _request_refresh(self, *_args: Any) -> None:
        self._timer.start(0)

    def _invalidate_check(self, *_args: Any) -> None:
        self.session.check.invalidate()
        self._request_refresh()

    def _handle_batch_start(self, *_args: Any) -> None:
        self._inputs.is_scene_changing = True

    def _handle_scene_close(self, *_args: Any) -> None:
        self._ui.inputsSection.collapsed = False
        self.session.show_message("")
        self.session.check.invalidate()

    def _refresh(self) -> None:
        if slicer.mrmlScene.IsBatchProcessing():
            return
        inputs = self._logic.parameters.inputs
        self._observe_nodes(inputs)
        self._settings.refresh(inputs)
        if self._is_active:  # Otherwise every stroke in Segment Editor would start a check.
            self.session.check.update(inputs, self._settings.settings)
        for section in (self._inputs, self._subject, self._corrections, self._results):
            section.refresh(inputs)
        run, check_result = self._logic.parameters.run, self.session.check.result
        for player in (self._ui.playWidget, self._ui.seekWidget):
            player.setMRMLSequenceBrowserNode(run.browser if run else find_browser(inputs.cine))
        run_warnings = run.warnings if run else []
        show_warnings(
            self._ui.inputWarningsLabel,
            (warning for warning in (check_result.warnings if check_result else ()) if warning not in run_warnings),
        )
        self._inputs.is_scene_changing = False
        self._refresh_status()

    def _observe_nodes(self, inputs: NodeInputs) -> None:
        self._node_observers.removeObservers()
        parameters, add_observer = self._logic.parameters, self._node_observers.addObserver
        for node in (parameters.node, *([parameters.run.node] if parameters.run else [])):
            add_observer(node, vtk.vtkCommand.ModifiedEvent, self._request_refresh)
        if browser := self._corrections.find_browser():
            add_observer(browser, vtk.vtkCommand.ModifiedEvent, self._corrections.update_contour_visibility)
        for node in filter(None, (inputs.segmentation, inputs.insertion_point, *(c.node for c in inputs.corrections))):
            for event in (
                event for class_name, events in _CONTENT_EVENTS.items() if node.IsA(class_name) for event in events
            ):
                add_observer(node, event, self._invalidate_check)

    def _refresh_status(self) -> None:
        ui, session, job = self._ui, self.session, self.session.job
        error_messages = "\n".join(
            filter(None, (session.check.error_message, self._corrections.error_message, self._settings.error_message))
        )
        status = _format_progress(job.stage, job.remaining_seconds) if job else session.busy_message or error_messages
        ui.applyButton.setEnabled(not status)
        ui.cancelButton.setEnabled(bool(job))
        ui.progressBar.setVisible(bool(job))
        ui.progressBar.setValue(round(100 * job.done) if job else 0)
        set_label_text(ui.statusLabel, status)
        set_label_text(ui.messageLabel, session.message)
        ui.messageLabel.setStyleSheet(ALERT_STYLE if session.is_error else "")

    def _start_run(self) -> None:
        parameters = self._logic.parameters
        settings = parameters.build_settings()
        self.session.install_torch()
        self.session.watch_job(self._logic.start_run(parameters.inputs, settings), self._results.show_run)
        self._refresh_status()

    def _cancel_job(self) -> None:
        if self.session.job:
            self.session.job.cancel()


def _format_progress(stage: str, seconds_left: float | None) -> str:
    if seconds_left is None:
        return f"{stage}…"
    if seconds_left < 90:
        return _("{stage}: about {seconds} s left").format(stage=stage, seconds=max(round(seconds_left), 1))
    return _("{stage}: about {minutes} min left").format(stage=stage, minutes=round(seconds_left / 60))
