"""The layout and locking of a batch's output directory."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TextIO

from filelock import FileLock, Timeout

from ..core.atomic_write import DiskFullError, resolve_path, stage_output_file, translate_os_errors
from ..core.errors import InputError
from ..core.inputs import FilePath
from ..results import layout
from .run.fingerprint import compute_file_hash


@dataclass(frozen=True)
class CohortDirectory:
    """The output directory of a batch."""

    root: Path

    @classmethod
    def from_path(cls, path: FilePath) -> Self:
        """Resolve a user-supplied path.

        Args:
            path: The output directory, which need not exist.

        Returns:
            The directory at its real path.

        Raises:
            InputError: `path` is empty or cannot be resolved.
        """
        if not str(path).strip():
            raise InputError(f"The output directory must be a non-empty path; got {str(path)!r}.")
        with translate_os_errors("the output directory"):
            return cls(resolve_path(path))

    @property
    def table_path(self) -> Path:
        """The table with one row per subject."""
        return self.root / "cohort.csv"

    @property
    def segments_path(self) -> Path:
        """The table with one row per subject and left-ventricular segment."""
        return self.root / "segments.csv"

    def get_segments_path(self, chamber: str) -> Path:
        """Return the path of the segment table of `chamber`, which is not the left ventricle."""
        return self.root / f"segments_{chamber}.csv"

    @property
    def index_path(self) -> Path:
        """The page that links to every report."""
        return self.root / "index.html"

    @property
    def columns_path(self) -> Path:
        """The table of each value's label and unit."""
        return self.root / "columns.csv"

    @property
    def output_paths(self) -> tuple[Path, ...]:
        """The files that every batch rewrites."""
        return (
            self.table_path,
            self.segments_path,
            self.columns_path,
            self.index_path,
            *self.root.glob(self.get_segments_path("*").name),
        )

    @property
    def subjects_directory(self) -> Path:
        """The parent of the subjects' result directories."""
        return self.root / "subjects"

    @property
    def quarantine_directory(self) -> Path:
        """The destination of damaged or modified result directories that had to be recomputed."""
        return self.root / "set-aside"

    @property
    def records_directory(self) -> Path:
        """The directory of the records and locks. Its presence identifies a cohort's output directory."""
        return self.root / "batch-records"

    def get_record_path(self, directory_name: str) -> Path:
        """Return the path of the `ResultRecord` of the subject with `directory_name`."""
        return self.records_directory / f"{directory_name}.txt"

    @property
    def data_path(self) -> Path:
        """The `CohortData` of the last completed batch, which the export reads."""
        return self.records_directory / "gathered.npz"

    def get_report_link(self, directory_name: str) -> str:
        """Return the URL, relative to the root, of the report of the subject with `directory_name`."""
        return f"{self.subjects_directory.name}/{directory_name}/{layout.REPORT_FILE}"

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Create the directory, and hold its exclusive lock.

        The operating system releases the lock when the process ends, so a killed batch leaves no stale lock.

        Raises:
            InputError: Another batch holds the lock, or the batch would overwrite files that no batch wrote.
        """
        lock = FileLock(self.records_directory / ".lock", blocking=False)
        with translate_os_errors("the output directory"):
            foreign_paths = (
                ()
                if self.records_directory.is_dir()
                else filter(Path.exists, (*self.output_paths, self.subjects_directory))
            )
            for path in foreign_paths:
                raise InputError(
                    f"The output directory contains '{path.name}', which no batch wrote. Choose another directory."
                )
            self.records_directory.mkdir(parents=True, exist_ok=True)
            self.subjects_directory.mkdir(exist_ok=True)
            try:
                lock.acquire()
            except Timeout:
                raise InputError(
                    "Another batch is writing to the output directory. Wait for it, or choose another directory."
                ) from None
        try:
            yield
        finally:
            lock.release()

    def quarantine_result(self, directory_name: str) -> None:
        """Move a subject's result to the quarantine directory unless it is safe to replace.

        Corruption is indistinguishable from a user's edits, so neither is overwritten.

        Args:
            directory_name: The subject's directory name.
        """
        result_directory = self.subjects_directory / directory_name
        try:
            layout.RESULT_MANIFEST.validate_directory(result_directory)
        except DiskFullError:
            raise
        except InputError:
            with translate_os_errors("the output directory"):
                self.quarantine_directory.mkdir(exist_ok=True)
                result_directory.rename(
                    _find_unused_path(lambda n: self.quarantine_directory / f"{directory_name}-{n}")
                )

    @contextmanager
    def open_output(self, path: Path, encoding: str = "utf-8") -> Iterator[TextIO]:
        """Open a temporary file that atomically replaces a table or page. The caller must hold the lock.

        Args:
            path: The file to replace. A modified one is first renamed.
            encoding: The text encoding.

        Yields:
            The open temporary file.
        """
        with stage_output_file(path) as temporary_path:
            with temporary_path.open("w", encoding=encoding, newline="") as file:
                yield file
            self._back_up_if_modified(path)
            with self._checksums_path.open("a", encoding="ascii") as checksums_file:
                checksums_file.write(f"{compute_file_hash(temporary_path)}\n")

    def remove_output(self, path: Path) -> None:
        """Delete the obsolete table at `path`, unless it was modified after a batch wrote it."""
        with translate_os_errors(path.name):
            if self._is_unmodified(path):
                path.unlink()

    @property
    def _checksums_path(self) -> Path:
        return self.records_directory / ".written"

    def _is_unmodified(self, path: Path) -> bool:
        return self._checksums_path.exists() and compute_file_hash(path).encode() in self._checksums_path.read_bytes()

    def _back_up_if_modified(self, path: Path) -> None:
        """Rename a file that differs from what a batch wrote, because users add columns to cohort.csv."""
        if path.exists() and not self._is_unmodified(path):
            path.rename(_find_unused_path(lambda n: path.with_stem(f"{path.stem}-edited-{n}")))


def _find_unused_path(build_path: Callable[[int], Path]) -> Path:
    return next(path for path in map(build_path, itertools.count(1)) if not path.exists())
