"""The Advanced section: the method and the most frequently changed settings. A settings file can set all others."""

from dataclasses import fields
from functools import partial
from typing import Any

from WarpPINNFibersLib import InputError, Settings
from WarpPINNFibersLib.settings import PATH_SETTING_KEYWORDS

from ..scene.inputs import NodeInputs
from .messages import format_input_error
from .session import Session
from .widgets import ValueComboBox, block_signals, set_spin_value

_METHOD_SPECIFIC_SETTINGS = ("fiber_weight", "elastic_weight", "wall_bulk")
"""Suitable values differ widely between methods, so a change of method discards these overrides."""


class SettingsSection:
    """Edits the settings of the next run. `error_message` is non-empty while they are invalid."""

    def __init__(self, ui: Any, session: Session) -> None:
        self._ui, self._logic = ui, session.logic
        self.settings, self.error_message = Settings(), ""
        combos = {
            "method": ui.methodCombo,
            "segmenter": ui.segmenterCombo,
            "device": ui.deviceCombo,
            "strain_measure": ui.strainMeasureCombo,
        }
        self._combos = {name: ValueComboBox(combo, partial(self._set_override, name)) for name, combo in combos.items()}
        self._spin_boxes = {
            "repeats": ui.repeatsSpin,
            "seed": ui.seedSpin,
            "helix_endo_degrees": ui.helixEndoSpin,
            "helix_epi_degrees": ui.helixEpiSpin,
            "fiber_weight": ui.fiberWeightSpin,
            "elastic_weight": ui.elasticWeightSpin,
            "wall_bulk": ui.wallBulkSpin,
        }
        for name, spin in self._spin_boxes.items():
            session.connect(spin.valueChanged, partial(self._store_spin_value, name))
        session.connect(ui.settingsFileEdit.currentPathChanged, self._store_settings_file)
        session.connect(ui.resetSettingsButton.clicked, lambda: self._logic.parameters.set_settings("", {}))

    def refresh(self, inputs: NodeInputs) -> None:
        """Show the settings of the next run. They do not depend on `inputs`."""
        parameters, path_edit = self._logic.parameters, self._ui.settingsFileEdit
        if path_edit.currentPath != parameters.settings_file:
            with block_signals(path_edit):
                path_edit.setCurrentPath(parameters.settings_file)
        try:
            settings, self.error_message = parameters.build_settings(), ""
        except InputError as error:
            settings, self.error_message = Settings(), format_input_error(error)
        self.settings = settings
        allowed_values = {field.name: field.metadata.get("choices", ()) for field in fields(Settings)}
        allowed_values["segmenter"] = dict.fromkeys(
            [*PATH_SETTING_KEYWORDS["segmenter"], settings.segmenter]
        )  # A file may name weights.
        for name, combo in self._combos.items():
            combo.set_items([(choice, choice) for choice in allowed_values[name]], getattr(settings, name))
        for name, spin in self._spin_boxes.items():
            set_spin_value(spin, getattr(settings, name))

    def _set_override(self, name: str, value: Any) -> None:
        parameters = self._logic.parameters
        overrides = parameters.settings_overrides
        if name == "method":
            overrides = {
                other_name: other_value
                for other_name, other_value in overrides.items()
                if other_name not in _METHOD_SPECIFIC_SETTINGS
            }
        parameters.set_settings(parameters.settings_file, {**overrides, name: value})

    def _store_spin_value(self, name: str) -> None:
        self._set_override(name, self._spin_boxes[name].value)

    def _store_settings_file(self) -> None:
        """Store the file's path, and discard the overrides, which would otherwise silently take precedence over it."""
        self._logic.parameters.set_settings(self._ui.settingsFileEdit.currentPath, {})
