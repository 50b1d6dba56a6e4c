"""State that the panel's sections share: the logic, the job that the user is waiting for, and the last message."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from slicer.i18n import tr as _

from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.workers.jobs import Job
from WarpPINNFibersLib.workers.protocol import JobCancelledError, WorkerError

from ..logic import WarpPINNFibersLogic
from .check import InputCheck
from .messages import format_input_error


class Session:
    """`request_refresh` schedules a refresh of the whole panel, and `refresh_progress` updates the progress bar."""

    def __init__(
        self, logic: WarpPINNFibersLogic, request_refresh: Callable[[], None], refresh_progress: Callable[[], None]
    ) -> None:
        self.logic = logic
        self.request_refresh = request_refresh
        self.check = InputCheck(logic, request_refresh)
        self.job: Job | None = None
        self.message, self.is_error = "", False
        self.busy_message = ""
        """The description of an operation in progress other than `job`, or an empty string."""
        self._refresh_progress = refresh_progress

    def wrap_action(self, function: Callable[..., None]) -> Callable[..., None]:
        """Return a wrapper of `function` that clears the message, and shows any exception in the panel."""

        def call_and_report(*args: Any) -> None:
            self.show_message("")
            try:
                function(*args)
            except Exception as error:
                self.report_error(error)

        return call_and_report

    def connect(self, signal: Any, function: Callable[[], None]) -> None:
        """Connect a Qt signal to an action.

        Args:
            signal: The signal. Its arguments are dropped, because PythonQt and PySide pass different ones.
            function: The action, which is wrapped with `wrap_action`.
        """
        signal.connect(self.wrap_action(lambda *_args: function()))

    def watch_job(self, job: Job, on_success: Callable[[Any], None] = lambda value: None) -> None:
        """Show a job's progress, and its error if it fails.

        Args:
            job: The job that the user waits for.
            on_success: Called with the job's value.
        """

        def handle_job_update(job: Job) -> None:
            if not job.has_ended:
                self._refresh_progress()
                return
            self.job = None
            if job.error:
                self.report_error(job.error)
            else:
                self.wrap_action(on_success)(job.value)

        self.job = job
        job.observers.append(handle_job_update)
        self.request_refresh()

    @property
    def is_idle(self) -> bool:
        """Whether a new job may start."""
        return not (self.job or self.busy_message)

    @contextmanager
    def show_busy(self, message: str) -> Iterator[None]:
        """Show `message` and disable the buttons, during a blocking operation that processes Qt events."""
        self.busy_message = message
        self.request_refresh()
        try:
            yield
        finally:
            self.busy_message = ""
            self.request_refresh()

    def install_torch(self) -> None:
        """Install PyTorch if it is missing."""
        with self.show_busy(_("Installing PyTorch…")):
            self.logic.install()
        if self.check.result is None:  # The check may have failed for lack of PyTorch.
            self.check.invalidate()

    def show_message(self, message: str, is_error: bool = False) -> None:
        """Show `message` below Apply, in the alert style if `is_error` is set."""
        self.message, self.is_error = message, is_error
        self.request_refresh()

    def report_error(self, error: Exception) -> None:
        """Show `error`. Unless it is an `InputError` or a cancellation, also log it with its traceback."""
        if isinstance(error, JobCancelledError):
            self.show_message(_("Cancelled. Nothing was kept."))
        elif isinstance(error, InputError):
            self.show_message(format_input_error(error), is_error=True)
        else:
            logging.getLogger("WarpPINNFibers").error("%s", error, exc_info=error)
            has_user_message = isinstance(error, WorkerError | OSError)
            fallback_message = _("Unexpected error: {error}. Slicer's error log has more.").format(error=repr(error))
            self.show_message(str(error) if has_user_message else fallback_message, is_error=True)
