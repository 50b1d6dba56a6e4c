"""The analysis of one subject, identical in a local worker and on a cluster."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock

from ...core.atomic_write import DiskFullError, translate_os_errors
from ...core.errors import InputError
from ...core.inputs import Inputs
from ...core.progress import ProgressCallback, ignore_progress
from ...results import layout
from ...results.files import is_intact_result
from ...settings import Settings
from ...version import VERSION
from ..directory import CohortDirectory
from ..subject import list_input_paths
from .fingerprint import compute_file_hash, compute_fingerprint
from .manifest_columns import COLUMNS
from .record import ResultRecord


@dataclass(frozen=True)
class SubjectTask:
    """A worker's input for one subject. Paths are absolute, because its working directory may differ."""

    subject_id: str
    directory_name: str
    inputs: Inputs
    settings: Settings
    cohort_directory: str
    fields: bool = True
    """Whether the result must include the displacement fields."""
    version: str = VERSION


@dataclass(frozen=True)
class Outcome:
    """The final status of one `SubjectTask`."""

    directory_name: str
    status: Literal["computed", "reused", "failed", "disk full"]
    reason: str = ""


def run_task(task: SubjectTask, progress: ProgressCallback = ignore_progress) -> Outcome:
    """Compute a subject's result unless it is up to date.

    Args:
        task: The subject, settings and output directory.
        progress: Unused; required by the worker protocol.

    Returns:
        The outcome. Exceptions are returned as failures, and are not raised.
    """
    try:
        return Outcome(task.directory_name, _update_result(task))
    except DiskFullError:
        return Outcome(task.directory_name, "disk full")
    except Exception as error:
        return Outcome(task.directory_name, "failed", _format_reason(error, task))


def _update_result(task: SubjectTask) -> Literal["computed", "reused"]:
    directory = CohortDirectory(Path(task.cohort_directory))
    if task.version != VERSION:
        raise InputError(f"The worker has version {VERSION} and the batch {task.version}. Install the same on both.")
    if not directory.records_directory.is_dir():
        raise InputError(
            "The worker cannot access the output directory. Put it on a file system shared by all workers."
        )
    result_directory, record_path = (
        directory.subjects_directory / task.directory_name,
        directory.get_record_path(task.directory_name),
    )

    # A cluster's worker can outlive the batch that submitted this task, so the batch's lock is not sufficient.
    with translate_os_errors("the batch's records"):
        lock = FileLock(directory.records_directory / f"{task.directory_name}.lock").acquire()
    with lock:
        input_fingerprint = compute_fingerprint(task.inputs, task.settings, directory.root)
        if _is_up_to_date(ResultRecord.read(record_path), input_fingerprint, task, result_directory):
            return "reused"

        # Imported here so that reusing a result does not load torch.
        from ...pipeline import analyse
        from ..digest import build_digest

        directory.quarantine_result(task.directory_name)
        index_link = f"../../{directory.index_path.name}"
        result = analyse(
            task.inputs,
            result_directory,
            task.settings,
            fields=task.fields,
            subject=task.subject_id,
            cohort_link=index_link,
        )
        summary_hash = compute_file_hash(result_directory / layout.SUMMARY_FILE)
        ResultRecord(task.subject_id, input_fingerprint, summary_hash, task.fields, build_digest(result)).write(
            record_path
        )
    return "computed"


def _is_up_to_date(
    record: ResultRecord | None, input_fingerprint: str, task: SubjectTask, result_directory: Path
) -> bool:
    if record is None or (record.subject_id, record.input_fingerprint) != (task.subject_id, input_fingerprint):
        return False
    has_required_fields = record.has_fields or not task.fields
    return (
        has_required_fields
        and is_intact_result(result_directory)
        and record.summary_hash == compute_file_hash(result_directory / layout.SUMMARY_FILE)
    )


def _format_reason(error: Exception, task: SubjectTask) -> str:
    """Format an error for the tables. They are shared with others, so anything that may name a patient is removed."""
    if not isinstance(error, InputError):
        return _redact_paths(f"{type(error).__name__}: {error}", task)
    # Lines after the first list what the files hold, with free-text names that may identify the patient.
    first_line, _, details = str(error).partition("\n")
    column = COLUMNS.get(error.option or "")
    hints = [f"(Manifest column: {column.names[0]})"] if column else []
    hints += ["Run `inspect` on this subject for details."] if details.strip() else []
    return " ".join([_redact_paths(first_line, task), *hints])


def _redact_paths(reason: str, task: SubjectTask) -> str:
    roles = {task.cohort_directory: "cohort"}
    for role, path in list_input_paths(task.inputs):
        roles |= {str(path.parent): "directory", str(path): role} | ({path.name: role} if path.suffix else {})
    for name in sorted(roles.keys() - {".", "/"}, key=len, reverse=True):
        # The optional group also removes the name of a file inside a matched directory.
        reason = re.sub(rf"(?<![\w<-]){re.escape(name)}(?![\w-])([/\\][^\s'\"]*)?", f"<{roles[name]}>", reason)
    return " ".join(reason.split())
