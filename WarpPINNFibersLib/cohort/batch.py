"""Batch analysis of a cohort: validate it, distribute the subjects to workers, and write the tables."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ..core.atomic_write import DiskFullError
from ..core.errors import InputError
from ..core.inputs import FilePath
from ..core.progress import ProgressCallback, ignore_progress
from ..segmentation.weights import BUILT_IN_WEIGHTS, resolve_weights_path
from ..settings import Settings
from ..workers.jobs import POLL_INTERVAL_SECONDS
from .directory import CohortDirectory
from .repeats import find_repeats
from .run.acdc import read_acdc
from .run.dask_workers import start_dask_workers
from .run.hardware import build_worker_environments, find_python
from .run.local_workers import start_local_workers
from .run.manifest import read_manifest
from .run.record import ResultRecord
from .run.task import Outcome, SubjectTask
from .subject import Subject, find_failure_reason, make_paths_absolute, validate_ids

_DEFAULT_SETTINGS = Settings()
_PROGRESS_INTERVAL_SECONDS = 0.1
"""Short enough to keep an application's window responsive."""
type _WorkerFactory = Callable[[Sequence[SubjectTask]], AbstractContextManager[Callable[[], list[Outcome]]]]


@dataclass(frozen=True)
class Cohort:
    """The result of a batch. Subjects are listed by ID, in manifest order."""

    table: Path
    segments: Path
    index: Path
    results: dict[str, Path]
    """The result directory of each successful subject, for `load_result`."""
    reused_ids: list[str]
    """The subjects whose result was already up to date."""
    failures: dict[str, str]
    """The reason for each subject without a result."""
    warnings: dict[str, tuple[str, ...]]
    """The warnings of each result that has any."""
    quarantined_directories: list[Path]
    """The new paths of the damaged or modified result directories that this batch recomputed."""


def analyse_cohort(
    subjects: FilePath | Sequence[Subject],
    out: FilePath,
    settings: Settings = _DEFAULT_SETTINGS,
    *,
    fields: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    python: FilePath | None = None,
    progress: ProgressCallback = ignore_progress,
    on_failure: Callable[[str, str], None] = lambda subject, reason: None,
) -> Cohort:
    """Analyse every subject of a cohort. A repeated call resumes, and reuses up-to-date results.

    Args:
        subjects: A CSV manifest, a directory in ACDC's layout, or a sequence of subjects.
        out: The output directory.
        settings: The settings of every subject.
        fields: False omits the displacement fields and other large files, which are then regenerated on demand.
        jobs: The number of local workers. None selects one per GPU, or else one per core within the available memory.
        scheduler: The address of a Dask scheduler to use instead of local workers.
        python: The interpreter of the local workers.
        progress: Called several times per second, in the caller's thread.
        on_failure: Called with the ID and the reason when a subject fails, in the caller's thread.

    Returns:
        The output paths and each subject's outcome.

    Raises:
        InputError: Before any analysis if the cohort or an argument is invalid, and immediately if the disk fills.
    """
    directory = CohortDirectory.from_path(out)
    cohort = [make_paths_absolute(subject) for subject in _read_subjects(subjects, directory)]
    settings = _validate_cohort(cohort, settings)
    outcomes = {
        subject.directory_name: Outcome(subject.directory_name, "failed", reason)
        for subject in cohort
        if (reason := find_failure_reason(subject))
    }
    if len(outcomes) == len(cohort):
        raise InputError(
            f"No subject can be analysed. For '{cohort[0].id}': {find_failure_reason(cohort[0])} "
            "Paths in a manifest are relative to the manifest's directory."
        )
    start_workers = _select_workers(settings, jobs, scheduler, python)
    id_by_directory = {subject.directory_name: subject.id for subject in cohort}
    tasks = [
        SubjectTask(subject.id, subject.directory_name, subject.inputs, settings, str(directory.root), fields)
        for subject in cohort
    ]

    with directory.acquire_lock():
        earlier_quarantine = set(directory.quarantine_directory.glob("*"))
        for outcome in outcomes.values():
            on_failure(id_by_directory[outcome.directory_name], outcome.reason)
        with start_workers([task for task in tasks if task.directory_name not in outcomes]) as poll:
            for outcome in _wait_for_outcomes(poll, len(outcomes), len(cohort), progress):
                outcomes[outcome.directory_name] = outcome
                if outcome.status == "failed":
                    on_failure(id_by_directory[outcome.directory_name], outcome.reason)
        progress("Writing the tables", 1)
        return _finalise_batch(
            cohort, outcomes, directory, sorted(set(directory.quarantine_directory.glob("*")) - earlier_quarantine)
        )


def _read_subjects(subjects: FilePath | Sequence[Subject], directory: CohortDirectory) -> Sequence[Subject]:
    if not isinstance(subjects, str | os.PathLike):
        return subjects
    # Unlike Path's methods, these do not raise for an unknown user, a symlink loop or a name that is too long.
    path = os.path.expanduser(subjects)  # noqa: PTH111
    if os.path.realpath(path) in map(os.path.realpath, directory.output_paths):
        raise InputError(
            f"The batch's {Path(path).name} would overwrite the manifest. Rename it, or choose another directory."
        )
    return read_acdc(Path(path)) if os.path.isdir(path) else read_manifest(Path(path))  # noqa: PTH112


def _validate_cohort(cohort: Sequence[Subject], settings: Settings) -> Settings:
    """Reject an invalid cohort, and return the settings with an absolute path to any custom weights."""
    if not cohort:
        raise InputError("The cohort has no subjects.")
    validate_ids([subject.id for subject in cohort], [f"subject {n}" for n in range(1, len(cohort) + 1)])
    find_repeats(cohort)
    if settings.has_fiber_file:
        raise InputError("A batch cannot use a fiber file, which is specific to one heart. Omit it.", option="fibers")
    weights = resolve_weights_path(settings.segmenter)
    return replace(settings, segmenter=str(weights.absolute())) if weights and weights != BUILT_IN_WEIGHTS else settings


def _select_workers(
    settings: Settings, jobs: int | None, scheduler: str | None, python: FilePath | None
) -> _WorkerFactory:
    if jobs is not None and scheduler is not None:
        raise InputError(f"Give either `jobs` (got {jobs}) or `scheduler`: a cluster has its own workers.")
    if scheduler is not None:
        return partial(start_dask_workers, scheduler=scheduler)
    if jobs is not None and jobs < 1:
        raise InputError(f"`jobs` must be 1 or more; got {jobs}.")
    executable = find_python(python)
    return partial(
        start_local_workers,
        python=executable,
        environments=build_worker_environments(jobs, settings.device, executable),
    )


def _wait_for_outcomes(
    poll: Callable[[], list[Outcome]], completed_count: int, total_count: int, progress: ProgressCallback
) -> Iterator[Outcome]:
    """Yield the remaining outcomes as they arrive."""
    last_report_time = -_PROGRESS_INTERVAL_SECONDS
    while completed_count < total_count:
        outcomes = poll()
        if any(outcome.status == "disk full" for outcome in outcomes):
            raise DiskFullError(
                "The output directory's disk is full, so the batch has stopped. Free disk space or omit the "
                "displacement fields, and run the batch again; finished subjects are reused."
            )
        yield from outcomes
        completed_count += len(outcomes)
        if time.monotonic() - last_report_time > _PROGRESS_INTERVAL_SECONDS:
            last_report_time = time.monotonic()
            progress(f"{completed_count} of {total_count} subjects", completed_count / total_count)
        time.sleep(POLL_INTERVAL_SECONDS)


def _finalise_batch(
    subjects: Sequence[Subject],
    outcomes: dict[str, Outcome],
    directory: CohortDirectory,
    quarantined_directories: list[Path],
) -> Cohort:
    from .statistics.outputs import write_outputs  # Imported late, so that NumPy does not delay the workers.

    def read_digest(subject: Subject) -> dict[str, Any] | str:
        if (outcome := outcomes[subject.directory_name]).status == "failed":
            return outcome.reason
        record = ResultRecord.read(directory.get_record_path(subject.directory_name))
        return record.digest if record else "The subject's record was modified during the batch. Run the batch again."

    entries = write_outputs(subjects, map(read_digest, subjects), directory).entries
    successful_entries = [entry for entry in entries if not entry.failure]
    return Cohort(
        directory.table_path,
        directory.segments_path,
        directory.index_path,
        results={entry.id: directory.subjects_directory / entry.directory_name for entry in successful_entries},
        reused_ids=[entry.id for entry in successful_entries if outcomes[entry.directory_name].status == "reused"],
        failures={entry.id: entry.failure for entry in entries if entry.failure},
        warnings={entry.id: tuple(entry.warnings) for entry in successful_entries if entry.warnings},
        quarantined_directories=quarantined_directories,
    )
