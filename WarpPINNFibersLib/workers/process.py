"""Starting and stopping the child process."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)
"""The creation flag that keeps Windows from opening a console for a child."""
STOP_TIMEOUT_SECONDS = 1.0
"""A child that takes longer to exit is blocked in a compiled library, and is killed."""
LOG_TAIL_BYTES = 4000
"""Enough for a traceback."""

_LIBRARY_DIRECTORY = Path(__file__).parents[1]
# The child imports exactly these copies of the packages, installed or not, and nothing else from their parents.
_BOOTSTRAP_CODE = (
    "import os, sys; parents, names = zip(*map(os.path.split, sys.argv[1:])); sys.path[:0] = parents; "
    f"list(map(__import__, names)); del sys.path[:len(parents)]; "
    f"from {__package__}.serve import serve_jobs; serve_jobs()"
)


class WorkerProcess:
    """A child process that serves jobs."""

    def __init__(
        self, python: str, environment: Mapping[str, str] | None = None, packages: Sequence[Path] = ()
    ) -> None:
        """Start the process.

        Args:
            python: The interpreter.
            environment: Variables to add to this process's environment.
            packages: The directories of other packages that define tasks.
        """
        # Unlike a pipe, an anonymous file never blocks the writer, and it is deleted automatically.
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [python, "-c", _BOOTSTRAP_CODE, _LIBRARY_DIRECTORY, *packages],
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=self._log,
            # Idle OpenBLAS threads would busy-wait on the cores that a fit needs.
            env={"OPENBLAS_NUM_THREADS": "1", **os.environ, **(environment or {}), "PYTHONSAFEPATH": "1"},
            start_new_session=True,  # Only the parent receives Ctrl-C, and it then stops its children.
            creationflags=NO_WINDOW,
        )

    @property
    def is_alive(self) -> bool:
        """Whether the child is running."""
        return self._process.poll() is None

    @property
    def exit_description(self) -> str:
        """The exit status or signal of a child that has terminated, as text."""
        status = self._process.returncode
        return f"killed by signal {-status}" if status < 0 else f"exit status {status}"

    def send_job(self, job_directory: Path) -> None:
        """Tell the child to run the job in `job_directory`."""
        assert self._process.stdin
        with suppress(OSError):  # A child that has just died is detected by `is_alive`.
            self._process.stdin.write(json.dumps(str(job_directory)).encode() + b"\n")
            self._process.stdin.flush()

    def stop(self) -> str:
        """Terminate the child, and return the last `LOG_TAIL_BYTES` of its output."""
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()
        try:
            self._process.wait(STOP_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            self._kill_process_tree()
            self._process.wait()
        with self._log as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - LOG_TAIL_BYTES))
            return log.read().decode(errors="replace")

    def _kill_process_tree(self) -> None:
        """Kill the child and its descendants, because PythonSlicer is only a launcher."""
        if sys.platform == "win32":
            command = ["taskkill", "/T", "/F", "/PID", str(self._process.pid)]
            subprocess.run(command, capture_output=True, creationflags=NO_WINDOW)
        else:
            with suppress(ProcessLookupError, PermissionError):  # It exited after the timeout.
                os.killpg(self._process.pid, signal.SIGKILL)
