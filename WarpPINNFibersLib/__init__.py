"""Ventricular motion, fibers and strain from cine MRI.

    files -> Study -> PreparedStudy -> Heart -> Motion -> Measurements -> Result -> report, scene, cohort

This module is the public API. Its names are imported lazily, so that importing the package needs no torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .core.errors import InputError
from .version import VERSION

if TYPE_CHECKING:
    from .core.inputs import Inputs
    from .evaluation.evaluate import evaluate
    from .experiments.phantom import run_phantom
    from .experiments.tuning import tune
    from .pipeline import analyse
    from .results.result import Result, load_result
    from .settings import Settings

__version__ = VERSION
__all__ = ["InputError", "Inputs", "Result", "Settings", "analyse", "evaluate", "load_result", "run_phantom", "tune"]

_MODULE_BY_EXPORT = {
    "Inputs": "core.inputs",
    "Settings": "settings",
    "analyse": "pipeline",
    "Result": "results.result",
    "load_result": "results.result",
    "evaluate": "evaluation.evaluate",
    "run_phantom": "experiments.phantom",
    "tune": "experiments.tuning",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_EXPORT:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULE_BY_EXPORT[name]}", __name__), name)
