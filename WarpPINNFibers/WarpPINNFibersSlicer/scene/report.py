"""Temporary copies of a run's report, for a web browser."""

import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.results.layout import REPORT_FILE

from .archive import load_archive
from .run import Run

_temporary_directories: list[tempfile.TemporaryDirectory[str]] = []


def write_temporary_report(run: Run) -> Path:
    """Write a run's report to Slicer's temporary directory, until the scene is closed or Slicer exits.

    Args:
        run: The run whose archive holds the report.

    Returns:
        The path of the HTML file.

    Raises:
        InputError: If the result has no report, or a part of it has been deleted from the scene.
    """
    files = load_archive(run).files
    if REPORT_FILE not in files:
        message = _("{name} has no report: its {file} was missing or edited. Run the analysis again.")
        raise InputError(message.format(name=run.name, file=REPORT_FILE))
    _register_cleanup()
    directory = tempfile.TemporaryDirectory(
        prefix="WarpPINNFibers-", dir=slicer.app.temporaryPath, ignore_cleanup_errors=True
    )
    _temporary_directories.append(directory)
    path = Path(directory.name) / REPORT_FILE
    path.write_bytes(files[REPORT_FILE])
    return path


@cache
def _register_cleanup() -> None:
    slicer.mrmlScene.AddObserver(slicer.mrmlScene.StartCloseEvent, _remove_reports)
    slicer.app.aboutToQuit.connect(_remove_reports)


def _remove_reports(*_args: Any) -> None:
    while _temporary_directories:
        _temporary_directories.pop().cleanup()
