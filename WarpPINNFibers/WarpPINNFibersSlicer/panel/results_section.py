"""The Results section: the displayed run, its display options, values and warnings, and export and import."""

from html import escape
from itertools import count
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from WarpPINNFibersLib import load_result
from WarpPINNFibersLib.anatomy.left_ventricle.aha import AHA_16

from ..logic import RESULT_DIRECTORY_NAME
from ..scene import display
from ..scene.cine import is_same_cine
from ..scene.inputs import NodeInputs
from ..scene.nodes import Node
from ..scene.run import Run
from ..views.show import show_bullseye
from .session import Session
from .widgets import ValueComboBox, block_signals, populate_selector, set_label_text, show_warnings


class ResultsSection:
    """Shows `Parameters.run`."""

    def __init__(self, ui: Any, session: Session) -> None:
        self._ui, self._session, self._logic = ui, session, session.logic
        self._displayed_run: Run | None = None
        self._run_combo = ValueComboBox(ui.runCombo, session.wrap_action(self.show_run))
        self._chamber_combo = ValueComboBox(
            ui.chamberCombo, session.wrap_action(lambda name: self._logic.show_chamber(self._run, name))
        )
        self._segment_combo = ValueComboBox(
            ui.segmentCombo, session.wrap_action(lambda number: self._logic.highlight_segment(self._run, number))
        )
        self._component_combo = ValueComboBox(ui.componentCombo, session.wrap_action(self._select_component))
        self._fiber_colouring_combo = ValueComboBox(
            ui.fiberColorCombo, session.wrap_action(self._select_fiber_colouring)
        )
        populate_selector(ui.followSelector)
        session.connect(ui.excludeCheckBox.clicked, self._toggle_excluded)
        session.connect(ui.showInputCheckBox.clicked, self._toggle_segmentation)
        session.connect(ui.followButton.clicked, self._add_moving_copy)
        session.connect(ui.exportButton.clicked, self._export_result)
        session.connect(ui.openReportButton.clicked, self._open_report)
        session.connect(ui.loadResultButton.clicked, self._load_result)

    def show_run(self, run: Run) -> None:
        """Show `run` with the component and fiber colouring of the previous run, so that the two can be compared."""
        if previous_run := self._logic.parameters.run:
            display.show_component(run, previous_run.get_parameter("Component"))
            display.set_fiber_colouring(run, previous_run.get_parameter("FiberColouring"))
        self._logic.show(run)
        if segmentation := self._segmentation:
            segmentation.SetDisplayVisibility(False)
        self._ui.inputsSection.collapsed = True

    def refresh(self, inputs: NodeInputs) -> None:
        """Show the run's display options, values, warnings and notes. `inputs` supplies the excluded segments."""
        ui, run, segmentation = self._ui, self._logic.parameters.run, self._segmentation
        self._run_combo.set_items([(_format_run_title(other), other) for other in Run.find_all()], run)
        self._show_strain(run)
        self._show_segment(run, inputs)
        self._fiber_colouring_combo.set_items(
            _to_combo_items(display.get_fiber_colouring_titles()), run and run.get_parameter("FiberColouring")
        )
        show_warnings(ui.warningsLabel, run.warnings if run else [])
        set_label_text(ui.headlineLabel, _format_headline(run.shown_chamber.get_parameter("Headline") if run else None))
        notes = run.summary["notes"] if run else []
        set_label_text(ui.notesLabel, "\n".join(notes))
        ui.notesSection.text = _("Notes ({count})").format(count=len(notes))
        ui.notesSection.setVisible(bool(notes))
        with block_signals(ui.showInputCheckBox):
            ui.showInputCheckBox.setChecked(bool(segmentation and segmentation.GetDisplayVisibility()))
        if run and run != self._displayed_run:
            ui.followFrameSpin.setMaximum(run.summary["frames"] - 1)
            ui.followFrameSpin.setValue(run.summary["reference_frame"])
        elif self._displayed_run and not run:
            show_bullseye(None)
        self._displayed_run = run
        display_widgets = (ui.chamberCombo, ui.componentCombo, ui.segmentCombo, ui.fiberColorCombo)
        follow_widgets = (ui.followSelector, ui.followFrameSpin, ui.followButton)
        for widget in (*display_widgets, ui.exportButton, ui.openReportButton, *follow_widgets):
            widget.setEnabled(bool(run))
        ui.showInputCheckBox.setEnabled(bool(segmentation))
        ui.loadResultButton.setEnabled(self._session.is_idle)

    def _show_strain(self, run: Run | None) -> None:
        if run is None:
            self._chamber_combo.set_items([], None)
            self._component_combo.set_items([], None)
            set_label_text(self._ui.peakLabel, "")
            return
        chamber, component, titles = run.shown_chamber, run.get_parameter("Component"), display.get_component_titles()
        self._chamber_combo.set_items([(other.title, name) for name, other in run.chambers.items()], chamber.name)
        self._component_combo.set_items([(titles[other], other) for other in chamber.components], component)
        set_label_text(
            self._ui.peakLabel,
            f"{chamber.get_parameter('Peaks')[component]}\n{chamber.get_parameter('StrainDefinition')}.",
        )

    def _show_segment(self, run: Run | None, inputs: NodeInputs) -> None:
        """Show the highlighted segment. It can be excluded only if the run belongs to the selected cine."""
        number, check_box = run and run.get_parameter("Segment"), self._ui.excludeCheckBox
        self._segment_combo.set_items(
            [(_("None"), None), *((segment.label, segment.numbers[0]) for segment in AHA_16.segments)], number
        )
        check_box.setEnabled(bool(run and number and run.source and is_same_cine(run.source, inputs.cine)))
        with block_signals(check_box):
            check_box.setChecked(check_box.enabled and number in inputs.excluded_segments)

    def _toggle_excluded(self) -> None:
        parameters = self._logic.parameters
        parameters.update_inputs(
            excluded_segments=sorted({*parameters.inputs.excluded_segments} ^ {self._run.get_parameter("Segment")})
        )
        self._session.show_message(_("Press Apply for a result with these segments excluded."))

    @property
    def _segmentation(self) -> Node:
        parameters = self._logic.parameters
        return parameters.inputs.segmentation or (parameters.run and parameters.run.segmentation)

    @property
    def _run(self) -> Run:
        run = self._logic.parameters.run
        assert run, "The widgets that need a run are disabled without one."
        return run

    def _select_component(self, component: str) -> None:
        self._logic.show_component(self._run, component)

    def _select_fiber_colouring(self, array_name: str) -> None:
        display.set_fiber_colouring(self._run, array_name)

    def _toggle_segmentation(self) -> None:
        self._segmentation.SetDisplayVisibility(self._ui.showInputCheckBox.checked)

    def _add_moving_copy(self) -> None:
        copy = self._logic.follow(self._run, self._ui.followSelector.currentNode(), self._ui.followFrameSpin.value)
        self._session.show_message(_("Added {name}, which moves with the heart.").format(name=copy.GetName()))

    def _export_result(self) -> None:
        """Export to a new subdirectory of the selected directory, so that no file is overwritten."""
        if parent_directory := qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), _("Export into")):
            candidates = (
                Path(parent_directory) / (RESULT_DIRECTORY_NAME if number == 1 else f"{RESULT_DIRECTORY_NAME}-{number}")
                for number in count(1)
            )
            with slicer.util.WaitCursor():
                result = self._logic.export(self._run, next(path for path in candidates if not path.exists()))
            self._session.show_message(_("Exported to {directory}").format(directory=result.folder))

    def _open_report(self) -> None:
        with slicer.util.WaitCursor():
            path = self._logic.write_report(self._run)
        qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))

    def _load_result(self) -> None:
        if directory := qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), _("Load a result directory")):
            inputs = self._logic.parameters.inputs
            if not load_result(directory).has_fields:
                self._session.install_torch()
            with self._session.show_busy(_("Loading the result…")), slicer.util.WaitCursor():
                run = self._logic.load(directory, inputs.cine, must_match=False, long_axis=inputs.long_axis)
            self.show_run(run)
            if not run.cine:
                self._session.show_message(_("To see this result on its images, choose its cine and load it again."))


def _format_headline(rows: list[list[str]] | None) -> str:
    """Format rows of label, value and note as an HTML table, with each distinct note as a numbered footnote."""
    if not rows:
        return ""
    notes = list(dict.fromkeys(note for _label, _value, note in rows if note))
    markers = {note: f"<sup>{number}</sup>" for number, note in enumerate(notes, 1)}
    cells = "".join(
        f'<tr><td>{escape(label)}{markers.get(note, "")}</td><td align="right"><b>{escape(value)}</b></td></tr>'
        for label, value, note in rows
    )
    footnotes = "".join(f"<div><small>{marker} {escape(note)}</small></div>" for note, marker in markers.items())
    return f'<table width="100%">{cells}</table>{footnotes}'


def _format_run_title(run: Run) -> str:
    return f"{run.name}: {run.cine.GetName()}" if run.cine else run.name


def _to_combo_items(titles: dict[str, str]) -> list[tuple[str, str]]:
    return [(title, key) for key, title in titles.items()]
