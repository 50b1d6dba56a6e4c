"""Validates the inputs in the worker whenever they change, with the stages that precede the fit in a run."""

from collections.abc import Callable
from dataclasses import replace

import qt
from slicer.i18n import tr as _

from WarpPINNFibersLib import InputError, Settings
from WarpPINNFibersLib.workers.jobs import Job

from ..logic import WarpPINNFibersLogic
from ..scene.inputs import NodeInputs
from ..worker.tasks import CheckResult
from .messages import format_input_error

DEBOUNCE_MS = 200
"""A check writes the whole cine to disk, so it starts only after the inputs have stopped changing."""


class InputCheck:
    """The state of the current check. `result` is None until the inputs have passed it."""

    def __init__(self, logic: WarpPINNFibersLogic, request_refresh: Callable[[], None]) -> None:
        self.result: CheckResult | None = None
        self.error_message = ""
        """The reason why Apply is disabled, or an empty string."""
        self._logic, self._request_refresh = logic, request_refresh
        self._arguments: tuple[NodeInputs, Settings] | None = None
        self._job: Job | None = None
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._start_job)

    def update(self, inputs: NodeInputs, settings: Settings) -> None:
        """Schedule a check if the arguments differ from those of the previous one.

        Args:
            inputs: The selected nodes. The subject's name is ignored.
            settings: The settings of the next run.
        """
        arguments = replace(inputs, subject=None), settings
        if arguments != self._arguments:
            self.invalidate()
            self._arguments = arguments
            self._timer.start(DEBOUNCE_MS if inputs.cine else 0)

    def invalidate(self) -> None:
        """Discard the result, so that the next `update` checks again. Call it when the content of a node changes."""
        self._timer.stop()
        job, self._job = self._job, None
        self._arguments, self.result, self.error_message = None, None, _("Checking the inputs…")
        if job:
            self._logic.worker.cancel_pending(job)

    def _start_job(self) -> None:
        assert self._arguments
        try:
            self._job = self._logic.start_check(*self._arguments)
        except Exception as error:
            self.error_message = _format_blocking_error(error)
            self._request_refresh()
        else:
            self._job.observers.append(self._handle_job_update)

    def _handle_job_update(self, job: Job) -> None:
        if job is not self._job or not job.has_ended:
            return
        self.result, self.error_message = job.value, _format_blocking_error(job.error)
        if self.result:
            self._logic.preload_worker()
        self._request_refresh()


def _format_blocking_error(error: Exception | None) -> str:
    """Format only an `InputError`: a cancellation, a crash or a missing PyTorch does not make the inputs invalid."""
    return format_input_error(error) if isinstance(error, InputError) else ""
