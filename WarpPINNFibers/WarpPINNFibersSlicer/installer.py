"""Installs torch, the only dependency of the library that Slicer does not bundle."""

import importlib
import re
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import slicer
from slicer.i18n import tr as _

from WarpPINNFibersLib.workers.protocol import WorkerError

TORCH_VERSION_REQUIREMENT = ">=2.2"


class RestartRequiredError(WorkerError):
    """The NumPy on disk is not the one that Slicer has loaded."""


def is_torch_installed() -> bool:
    """Return whether torch is installed, without the seconds and hundreds of megabytes that importing it costs."""
    importlib.invalidate_caches()
    return find_spec("torch") is not None


def require_torch() -> None:
    """Check that a task which needs torch can start.

    Raises:
        WorkerError: If torch is not installed, or its installation requires a restart of Slicer.
    """
    if not is_torch_installed():
        raise WorkerError(_("PyTorch is not installed. Press Apply in the panel, or call logic.install()."))
    require_unchanged_numpy(offer_restart=False)


def require_unchanged_numpy(offer_restart: bool) -> None:
    """Check that the NumPy on disk is the version that this process has loaded.

    On macOS the PyTorch extension replaces NumPy 2 by NumPy 1. Any NumPy submodule that the running Slicer imports
    afterwards comes from the wrong version.

    Args:
        offer_restart: Whether to ask the user to restart Slicer if the versions differ.

    Raises:
        RestartRequiredError: If the versions differ.
    """
    installed_version = _read_installed_numpy_version()
    if installed_version in (None, np.__version__):
        return
    message = _(
        "NumPy {installed} was installed while Slicer was running with NumPy {loaded}. Restart Slicer to continue."
    ).format(installed=installed_version, loaded=np.__version__)
    question = _("{message}\n\nRestart now? Unsaved data will be lost.").format(message=message)
    if offer_restart and slicer.util.confirmOkCancelDisplay(question):
        slicer.util.restart()
    raise RestartRequiredError(message)


def install_torch(ask: bool) -> None:
    """Install torch through the PyTorch extension, which selects the build for the machine's GPU.

    Args:
        ask: Whether to ask the user for confirmation first.

    Raises:
        WorkerError: If the extension is missing, the user declines, or the installation fails.
    """
    try:
        import PyTorchUtils
    except ImportError:
        raise WorkerError(
            _("PyTorch is missing. Install the PyTorch extension in the Extensions Manager, and restart Slicer.")
        ) from None
    question = _("WarpPINNFibers needs PyTorch, a download of up to a few gigabytes. Install it now?")
    if ask and not slicer.util.confirmOkCancelDisplay(question):
        raise WorkerError(_("Tracking requires PyTorch. Press Apply again to install it."))
    try:
        PyTorchUtils.PyTorchUtilsLogic().installTorch(
            askConfirmation=False, torchVersionRequirement=TORCH_VERSION_REQUIREMENT
        )
    except Exception as error:
        # The extension finally imports torch into Slicer, which may fail. Only the worker needs torch, and it reports
        # its own import errors.
        if is_torch_installed():
            return
        raise WorkerError(
            _(
                "PyTorch could not be installed. Check the internet connection, any proxy, and the write permission "
                "on Slicer's directory, and try again. The Python console shows the installer's output."
            )
        ) from error


def _read_installed_numpy_version() -> str | None:
    """Return the version that a new process would import, or None if it is unknown.

    Package metadata is not used: a leftover dist-info directory would demand a restart for ever.
    """
    importlib.invalidate_caches()
    spec = PathFinder.find_spec("numpy")
    if not (spec and spec.origin and (path := Path(spec.origin).with_name("version.py")).is_file()):
        return None
    match = re.search(r"""^version\b.*?= *["'](.+?)["']""", path.read_text(encoding="utf-8"), re.MULTILINE)
    return match[1] if match else None
