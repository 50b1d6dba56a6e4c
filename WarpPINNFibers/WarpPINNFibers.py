"""The module file that Slicer loads. It defers its imports, so that Slicer's startup is not delayed."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

# An installed library is in this directory. In a clone it is in the parent directory, which must not stay on sys.path.
_REPOSITORY_ROOT = Path(__file__).resolve().parents[1]
if (_REPOSITORY_ROOT / "WarpPINNFibersLib").is_dir():
    sys.path.insert(0, str(_REPOSITORY_ROOT))
    import_module("WarpPINNFibersLib")
    sys.path.remove(str(_REPOSITORY_ROOT))

_MODULE_BY_EXPORT = {
    "WarpPINNFibersLogic": "WarpPINNFibersSlicer.logic",
    "NodeInputs": "WarpPINNFibersSlicer.scene.inputs",
    "Correction": "WarpPINNFibersSlicer.scene.corrections",
    "Settings": "WarpPINNFibersLib",
    "InputError": "WarpPINNFibersLib",
}


def __getattr__(name: str) -> Any:
    """Import and return the exported class `name` on first use."""
    if name not in _MODULE_BY_EXPORT:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULE_BY_EXPORT[name]), name)


def _register_extension() -> None:
    import_module("WarpPINNFibersSlicer.startup").register_extension()


class WarpPINNFibers(ScriptedLoadableModule):
    """The module's entry in Slicer's list."""

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("WarpPINNFibers")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Cardiac")]
        parent.dependencies = ["Sequences", "Segmentations", "Colors", "Cameras", "SampleData"]
        parent.contributors = ["The WarpPINNFibers contributors"]
        parent.helpText = _(
            "Finds both ventricles in a short-axis cine, tracks them, and gives their strain, volumes and motion. "
            "To try it, press Sample and then Apply. For research use only."
        )
        parent.acknowledgementText = _("Builds on the WarpPINN and WarpPINN-fibers papers. Each report cites them.")
        if slicer.app.layoutManager():  # The module was added after `startupCompleted` was emitted.
            _register_extension()
        else:
            slicer.app.startupCompleted.connect(_register_extension)


class WarpPINNFibersWidget(ScriptedLoadableModuleWidget):
    """Loads the .ui file, and delegates to `Panel`."""

    def __init__(self, parent: Any = None, logic: Any = None) -> None:
        self.logic = logic or __getattr__("WarpPINNFibersLogic")()
        super().__init__(parent)

    def setup(self) -> None:
        """Build the panel."""
        from WarpPINNFibersSlicer.panel.panel import Panel

        super().setup()
        form = slicer.util.loadUI(self.resourcePath("UI/WarpPINNFibers.ui"))
        self.layout.addWidget(form)
        self.ui = slicer.util.childWidgetVariables(form)
        self.panel = Panel(self.ui, self.logic)

    def enter(self) -> None:
        """Notify the panel that this module has been selected."""
        self.panel.enter()

    def exit(self) -> None:
        """Notify the panel that another module has been selected."""
        self.panel.exit()

    def cleanup(self) -> None:
        """Stop the panel before it is deleted."""
        self.panel.close()


class WarpPINNFibersTest(ScriptedLoadableModuleTest):
    """The test that "Reload and Test" runs."""

    def runTest(self) -> None:
        """Track the sample in an empty scene."""
        from WarpPINNFibersSlicer.selftest import run_self_test

        slicer.mrmlScene.Clear()
        run_self_test(self)
        self.delayDisplay(_("Test passed"))
