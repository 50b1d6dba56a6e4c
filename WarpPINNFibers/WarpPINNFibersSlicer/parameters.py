"""The panel's inputs and settings, stored in the module's parameter node so that they are saved with the scene."""

import json
from dataclasses import dataclass, replace
from typing import Any

import slicer

from WarpPINNFibersLib import Settings

from .scene.cine import is_same_cine
from .scene.corrections import Correction
from .scene.inputs import PASS_THROUGH_FIELDS, NodeInputs
from .scene.nodes import Node, get_referenced_nodes
from .scene.run import Run

_REFERENCE_ROLES = {"cine": "Cine", "segmentation": "Segmentation", "insertion_point": "InsertionPoint"}
"""The node reference role, by field of `NodeInputs`."""
_PARAMETER_NAMES = {name: name.title().replace("_", "") for name in (*PASS_THROUGH_FIELDS, "subject")}
"""The parameter name, by field of `NodeInputs`."""


@dataclass(frozen=True)
class Parameters:
    """Reads and writes the parameter node. It holds no state of its own."""

    node: Node

    @property
    def inputs(self) -> NodeInputs:
        """The inputs of the next run. The cine is None until one is selected."""
        segmentation = self.node.GetNodeReference("Segmentation")
        valid_segment_ids = [None, *segmentation.GetSegmentation().GetSegmentIDs()] if segmentation else []
        values = {field: self._get_value(key, None) for field, key in _PARAMETER_NAMES.items()}
        values["excluded_segments"] = tuple(values["excluded_segments"] or ())
        return NodeInputs(
            **{field: self.node.GetNodeReference(role) for field, role in _REFERENCE_ROLES.items()},
            **values,
            segments={
                part: segment
                for part, segment in self._get_value("Segments", {}).items()
                if segment in valid_segment_ids
            },
            long_axis=tuple(get_referenced_nodes(self.node, "LongAxis")),
            corrections=tuple(
                Correction(frame, node)
                for frame in self._get_value("CorrectedFrames", [])
                for node in get_referenced_nodes(self.node, f"Correction{frame}")
            ),
        )

    def update_inputs(self, **changes: Any) -> None:
        """Change `inputs`. Selecting another cine or segmentation resets the fields that depend on it.

        Args:
            **changes: New values of fields of `NodeInputs`.
        """
        inputs = self.inputs
        cine, segmentation = changes.get("cine", inputs.cine), changes.get("segmentation", inputs.segmentation)
        if not is_same_cine(cine, inputs.cine):
            is_first_cine = not self._get_value("HadCine", False)
            inputs = NodeInputs(cine, inputs.segmentation if is_first_cine else None)
            self._set_value("ChoseSegmentation", False)
        elif segmentation != inputs.segmentation:
            inputs = replace(_remove_landmarks(inputs), segments={}, reference_frame=None)
        elif changes.get("reference_frame", inputs.reference_frame) != inputs.reference_frame:
            inputs = _remove_landmarks(inputs)
        if "segmentation" in changes:
            self._set_value("ChoseSegmentation", True)
        self._store_inputs(replace(inputs, **changes))

    @property
    def has_segmentation_choice(self) -> bool:
        """Whether a segmentation, or Automatic, was explicitly selected for this cine."""
        return self._get_value("ChoseSegmentation", False)

    @property
    def settings_file(self) -> str:
        """The path of the settings file, or an empty string."""
        return self._get_value("SettingsFile", "")

    @property
    def settings_overrides(self) -> dict[str, Any]:
        """The settings changed in the panel. They override the settings file, which overrides the method's defaults."""
        return self._get_value("Settings", {})

    def build_settings(self) -> Settings:
        """Return the settings of the next run.

        Raises:
            InputError: If the settings file or an override is invalid.
        """
        overrides = self.settings_overrides
        return (
            Settings.from_toml(self.settings_file, **overrides) if self.settings_file else Settings.named(**overrides)
        )

    def set_settings(self, path: str, overrides: dict[str, Any]) -> None:
        """Replace the settings file and all overrides.

        Args:
            path: The path of a TOML file, or an empty string.
            overrides: Values by field of `Settings`.
        """
        with slicer.util.NodeModify(self.node):
            self._set_value("SettingsFile", path)
            self._set_value("Settings", overrides)

    @property
    def run(self) -> Run | None:
        """The displayed result."""
        node = self.node.GetNodeReference("Run")
        return Run(node) if node else None

    def set_run(self, run: Run | None) -> None:
        """Record `run`, or None, as the displayed result."""
        self._set_references("Run", [run.node if run else None])

    def _store_inputs(self, inputs: NodeInputs) -> None:
        frames = {correction.frame for correction in inputs.corrections}
        with slicer.util.NodeModify(self.node):
            for field, role in _REFERENCE_ROLES.items():
                self._set_references(role, [getattr(inputs, field)])
            self._set_references("LongAxis", list(inputs.long_axis))
            for frame in frames | set(self._get_value("CorrectedFrames", [])):
                self._set_references(
                    f"Correction{frame}",
                    [correction.node for correction in inputs.corrections if correction.frame == frame],
                )
            self._set_value("CorrectedFrames", sorted(frames))
            for field, key in _PARAMETER_NAMES.items():
                self._set_value(key, getattr(inputs, field))
            self._set_value("Segments", dict(inputs.segments))
            if inputs.cine:
                self._set_value("HadCine", True)

    def _set_references(self, role: str, nodes: list[Node]) -> None:
        self.node.RemoveNodeReferenceIDs(role)
        for node in filter(None, nodes):
            self.node.AddNodeReferenceID(role, node.GetID())
        self.node.Modified()

    def _get_value(self, key: str, default: Any) -> Any:
        text = self.node.GetParameter(key)
        return json.loads(text) if text else default

    def _set_value(self, key: str, value: Any) -> None:
        self.node.SetParameter(key, json.dumps(value))


def _remove_landmarks(inputs: NodeInputs) -> NodeInputs:
    """Drop the landmark pairs, whose first points are valid only on the previous reference frame."""
    return replace(inputs, corrections=tuple(correction for correction in inputs.corrections if correction.is_contour))
