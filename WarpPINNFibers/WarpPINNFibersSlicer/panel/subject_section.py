"""The Subject section: data that the images do not contain."""

from functools import partial
from typing import Any

from slicer.i18n import tr as _

from ..scene.inputs import NodeInputs
from .session import Session
from .widgets import LineEditBinding, ValueComboBox, set_spin_value


class SubjectSection:
    """Name, heart rate, height, weight, and whether the slices cover the whole ventricle."""

    def __init__(self, ui: Any, session: Session) -> None:
        self._ui, self._logic = ui, session.logic
        self._spin_boxes = {"heart_rate_bpm": ui.heartRateSpin, "height_cm": ui.heightSpin, "weight_kg": ui.weightSpin}
        for field, spin in self._spin_boxes.items():
            session.connect(spin.valueChanged, partial(self._store_spin_value, field))
        self._name_edit = LineEditBinding(
            ui.subjectEdit, lambda text: self._logic.parameters.update_inputs(subject=text or None)
        )
        self._coverage_combo = ValueComboBox(
            ui.wholeVentricleCombo, lambda is_whole: self._logic.parameters.update_inputs(whole_ventricle=is_whole)
        )

    def refresh(self, inputs: NodeInputs) -> None:
        """Show the subject's fields of `inputs`. At 0, a spin box shows its special text for a missing value."""
        for field, spin in self._spin_boxes.items():
            set_spin_value(spin, getattr(inputs, field) or 0)
        self._name_edit.set_text(inputs.subject or "")
        coverage_items = [(_("Automatic"), None), (_("The slices cover it"), True), (_("The slices stop short"), False)]
        self._coverage_combo.set_items(coverage_items, inputs.whole_ventricle)
        for widget in (*self._spin_boxes.values(), self._ui.subjectEdit, self._ui.wholeVentricleCombo):
            widget.setEnabled(bool(inputs.cine))

    def _store_spin_value(self, field: str) -> None:
        self._logic.parameters.update_inputs(**{field: self._spin_boxes[field].value or None})
