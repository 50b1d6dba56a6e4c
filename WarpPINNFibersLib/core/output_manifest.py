"""Atomic replacement of a set of output files, which never overwrites a file that this product did not write."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from .atomic_write import (
    PRODUCT_NAME,
    STAGING_PREFIX,
    compute_checksum,
    create_staging_directory,
    find_existing_directory,
    get_staging_prefix,
    remove_staging_directories,
    resolve_path,
    translate_os_errors,
    write_file,
)
from .errors import InputError
from .inputs import FilePath

_FILE_MANAGER_METADATA_NAMES = {".DS_Store", "Thumbs.db", "desktop.ini"}


@dataclass(frozen=True)
class OutputManifest:
    """An output type: files in a directory, with a manifest `{"product": ..., "files": checksums}` that lists them."""

    description: str
    """The output's name in messages, such as "result"."""
    manifest_name: str
    allows_user_files: bool = True
    """Whether the directory may also contain the user's files. If not, any other file is an error."""
    nested_manifests: tuple[str, ...] = ()
    """Manifests of other outputs, as "subdirectory/manifest.json", whose subdirectories are always allowed."""

    def validate_directory(self, output_directory: FilePath, file_names: Iterable[str] = ()) -> Path:
        """Validate an output directory before a long computation, as `replacing` does after it. Changes nothing.

        Args:
            output_directory: The destination, which need not exist.
            file_names: The relative paths that will be written, if they are known.

        Returns:
            The resolved directory.

        Raises:
            InputError: The directory is not writable, or writing would overwrite or delete a user's file.
        """
        if not str(output_directory).strip():
            raise InputError(f"The output directory must be a non-empty path; got {str(output_directory)!r}.")
        with translate_os_errors(f"the output directory {Path(output_directory).name or output_directory}"):
            directory = resolve_path(output_directory)
            self._find_replaceable_files(directory, dict.fromkeys(file_names, ""))
            self._create_staging_directory(directory).rmdir()
        return directory

    @contextmanager
    def stage_files(self, output_directory: FilePath) -> Iterator[Path]:
        """Stage files, and replace all of the previous output with them if the block exits without an exception.

        The manifest is added unless the block wrote it. A new directory is staged as a sibling and renamed. An existing
        one may be a mount point or the working directory, so its files are moved individually: the previous manifest
        is moved out first, and the new one is moved in last.

        Args:
            output_directory: The destination, which need not exist.

        Yields:
            An empty directory, to which the block writes.

        Raises:
            InputError: `validate_directory` rejects the directory, or writing fails.
        """
        directory = self.validate_directory(output_directory)
        with translate_os_errors(f"the output directory {directory.name}"):
            staging_directory = self._create_staging_directory(directory)
            new_directory, backup_directory = staging_directory / "new", staging_directory / "old"
            try:
                new_directory.mkdir()
                yield new_directory
                self._commit_files(new_directory, directory, backup_directory)
            finally:
                # If the rollback failed, the backup is the only copy of the previous files.
                if (directory / self.manifest_name).exists() or not (backup_directory / self.manifest_name).exists():
                    shutil.rmtree(staging_directory, ignore_errors=True)
        sibling_directories = directory.parent.glob(f"{get_staging_prefix(directory)}*")
        remove_staging_directories([*directory.glob(f"{self._child_staging_prefix}*"), *sibling_directories])

    def write_files(self, output_directory: FilePath, files: Iterable[tuple[str, bytes]]) -> None:
        """Replace the previous output in a directory atomically.

        Args:
            output_directory: The destination, which need not exist.
            files: The relative path and the content of each file.

        Raises:
            InputError: `validate_directory` rejects the directory, or writing fails.
        """
        with self.stage_files(output_directory) as staging_directory:
            for name, content in files:
                write_file(staging_directory / name, content)

    @property
    def _child_staging_prefix(self) -> str:
        return f"{STAGING_PREFIX}here-{compute_checksum(self.manifest_name.encode())}-"

    def _create_staging_directory(self, directory: Path) -> Path:
        parent = find_existing_directory(directory)
        prefix = self._child_staging_prefix if parent == directory else get_staging_prefix(directory)
        return create_staging_directory(parent, prefix)

    def _commit_files(self, new_directory: Path, directory: Path, backup_directory: Path) -> None:
        manifest_path = new_directory / self.manifest_name
        if not manifest_path.exists():
            checksums = {name: compute_checksum(new_directory / name) for name in _list_files(new_directory)}
            manifest_path.write_bytes(json.dumps({"product": PRODUCT_NAME, "files": checksums}, indent=1).encode())
        if not directory.exists():
            directory.parent.mkdir(parents=True, exist_ok=True)
            new_directory.rename(directory)
            return
        new_checksums = _read_manifest(manifest_path) or {}
        replaceable_names = self._find_replaceable_files(directory, new_checksums)
        old_names = sorted(replaceable_names, key=lambda name: name != self.manifest_name)
        moves = [(directory / name, backup_directory / name) for name in old_names]
        moves += [(new_directory / name, directory / name) for name in (*new_checksums, self.manifest_name)]
        try:
            _move_files_with_rollback(moves)
        finally:
            subdirectories = {parent for name in (*old_names, *new_checksums) for parent in Path(name).parents[:-1]}
            for subdirectory in sorted(subdirectories, reverse=True):
                with suppress(OSError):  # `rmdir` removes only empty directories.
                    (directory / subdirectory).rmdir()

    def _find_replaceable_files(self, directory: Path, new_checksums: Mapping[str, str]) -> set[str]:
        """Return the names of the unmodified output files in `directory`, or raise if any other file conflicts."""
        if not directory.is_dir():
            return set()
        # A process that was killed during its commit left its manifests in its staging directory.
        staged_manifests = directory.glob(f"{self._child_staging_prefix}*/*/{self.manifest_name}")
        paths = [directory / self.manifest_name, *staged_manifests]
        manifests = {path: checksums for path in paths if (checksums := _read_manifest(path)) is not None}
        listed_names = {name for checksums in manifests.values() for name in checksums}
        replaceable_names = {
            name
            for name in {*listed_names, *new_checksums}
            if _matches_any_manifest(directory, name, [*manifests.values(), new_checksums])
        }
        if directory / self.manifest_name in manifests:
            replaceable_names.add(self.manifest_name)
        if self.allows_user_files:
            for name in sorted({*new_checksums, self.manifest_name} - replaceable_names):
                if os.path.lexists(directory / name):
                    raise InputError(
                        f"{name} in {directory.name} would be overwritten, and is not an unmodified file of a previous "
                        f"{self.description}. Move it, or choose another output directory."
                    )
            return replaceable_names
        nested_outputs = {
            name.partition("/")[0] for name in self.nested_manifests if _read_manifest(directory / name) is not None
        }
        foreign_name = _find_foreign_file(directory, directory, replaceable_names | nested_outputs, listed_names)
        if foreign_name and not manifests:
            raise InputError(
                f"The output directory {directory.name} contains other files. Choose a new or empty directory."
            )
        if foreign_name:
            reason = "was modified after it was written" if foreign_name in listed_names else "is not part of it"
            raise InputError(
                f"The previous {self.description} in {directory.name} was not replaced: {foreign_name} {reason} and "
                "would be lost. Move it elsewhere, or choose another output directory."
            )
        return replaceable_names


def _list_files(directory: Path) -> list[str]:
    return sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file())


def _read_manifest(path: Path) -> dict[str, str] | None:
    """Return the checksums by file name, or None if `path` is not a manifest of this product."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        record = json.loads(path.read_bytes())
        if record.get("product") == PRODUCT_NAME:
            return dict(record["files"])
    return None


def _matches_any_manifest(directory: Path, name: str, manifests: Iterable[Mapping[str, str]]) -> bool:
    """Return whether `name` is a regular file inside `directory` with the checksum that a manifest lists for it."""
    path = directory / name
    is_regular_file = path.is_file() and path.resolve() == path and path.is_relative_to(directory)
    return is_regular_file and compute_checksum(path) in (checksums.get(name) for checksums in manifests)


def _find_foreign_file(root: Path, directory: Path, allowed_names: set[str], listed_names: set[str]) -> str | None:
    """Return the first path under `directory`, relative to `root`, that is not allowed in an output directory."""
    for path in sorted(directory.iterdir()):
        name = path.relative_to(root).as_posix()
        is_ignored = path.name in _FILE_MANAGER_METADATA_NAMES or path.name.startswith((STAGING_PREFIX, "._"))
        if name in allowed_names or is_ignored:
            continue
        if path.is_symlink() or not path.is_dir() or not any(file.startswith(f"{name}/") for file in listed_names):
            return name
        if foreign_name := _find_foreign_file(root, path, allowed_names, listed_names):
            return foreign_name
    return None


def _move_files_with_rollback(moves: list[tuple[Path, Path]]) -> None:
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)
    except BaseException:
        for source, target in reversed(moves):
            if target.exists() and not source.exists():
                target.rename(source)
        raise
