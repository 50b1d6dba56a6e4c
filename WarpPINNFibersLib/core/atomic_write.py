"""Atomic replacement of files through a staging directory."""

import errno
import os
import secrets
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import InputError
from .inputs import FilePath

PRODUCT_NAME = "WarpPINNFibers"
STAGING_PREFIX = ".warppinn-unfinished-"


class DiskFullError(InputError):
    """The disk or quota is full, so that subsequent writes would fail too."""


def compute_checksum(content: bytes | Path) -> str:
    """Compute a CRC-32, which detects that a file was truncated or edited.

    Args:
        content: The bytes, or the path of a file that contains them.

    Returns:
        Eight hexadecimal digits.
    """
    return f"{zlib.crc32(content.read_bytes() if isinstance(content, Path) else content):08x}"


def validate_output_file(output_path: FilePath, is_replaceable: Callable[[Path], bool] = lambda path: True) -> Path:
    """Validate an output file before a long computation, as `stage_output_file` does after it.

    Args:
        output_path: The file to be written.
        is_replaceable: Whether an existing file at that path may be replaced.

    Returns:
        The resolved path.

    Raises:
        InputError: The path is a directory, is not writable, or is a file that may not be replaced.
    """
    with translate_os_errors(Path(output_path).name):
        path = resolve_path(output_path)
        if path.is_dir():
            raise InputError(f"The output path {path.name} is a directory. Specify a file name.")
        if path.exists() and not (path.is_file() and is_replaceable(path)):
            raise InputError(
                f"The output file {path.name} exists, and is not unmodified {PRODUCT_NAME} output. "
                "Move it, or choose another name."
            )
        create_staging_directory(find_existing_directory(path.parent), get_staging_prefix(path)).rmdir()
    return path


@contextmanager
def stage_output_file(
    output_path: FilePath, is_replaceable: Callable[[Path], bool] = lambda path: True
) -> Iterator[Path]:
    """Stage a file, and move it to `output_path` atomically if the block exits without an exception.

    Args:
        output_path: The file to be written.
        is_replaceable: Whether an existing file at that path may be replaced.

    Yields:
        A temporary path with the same file name, to which the block writes.

    Raises:
        InputError: `validate_output_file` rejects the path, or writing fails.
    """
    path = validate_output_file(output_path, is_replaceable)
    with translate_os_errors(path.name):
        staging_directory = create_staging_directory(find_existing_directory(path.parent), get_staging_prefix(path))
        try:
            staged_path = staging_directory / path.name
            yield staged_path
            with staged_path.open("rb+") as file:
                os.fsync(file.fileno())
            path.parent.mkdir(parents=True, exist_ok=True)
            staged_path.replace(validate_output_file(path, is_replaceable))
        finally:
            shutil.rmtree(staging_directory, ignore_errors=True)
    remove_staging_directories(list(path.parent.glob(f"{get_staging_prefix(path)}*")))


def write_file(path: Path, content: bytes) -> None:
    """Write a file inside a staging directory.

    Args:
        path: The file. Missing parent directories are created.
        content: The file's content.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


@contextmanager
def translate_os_errors(target_description: str) -> Iterator[None]:
    """Translate an `OSError` raised in the block into an error for the user.

    Args:
        target_description: What the block writes, which completes "Cannot write ...".

    Raises:
        DiskFullError: The disk or quota is full.
        InputError: Any other `OSError` occurred.
    """
    try:
        yield
    except OSError as error:
        raise (DiskFullError if error.errno in (errno.ENOSPC, errno.EDQUOT) else InputError)(
            f"Cannot write {target_description}: {error.strerror or error}. "
            "Choose a writable directory with free space, and close any of its files that are open."
        ) from error


def resolve_path(path: FilePath) -> Path:
    """Resolve a path.

    Args:
        path: An absolute or relative path, which may start with `~`.

    Returns:
        The absolute path without symbolic links.

    Raises:
        OSError: The path has an unknown `~user`, a symbolic link loop or a null byte.
    """
    try:
        resolved_path = Path(path).expanduser().resolve()
    except (RuntimeError, ValueError) as error:
        raise OSError(errno.EINVAL, "its path cannot be resolved") from error
    # Since Python 3.13, `resolve` leaves a symbolic link loop in the path instead of raising.
    if any(ancestor.is_symlink() for ancestor in (resolved_path, *resolved_path.parents)):
        raise OSError(errno.ELOOP, "its path has a loop of symbolic links")
    return resolved_path


def find_existing_directory(directory: Path) -> Path:
    """Find the directory in which output for `directory` can be staged on the same file system.

    Args:
        directory: A resolved path, which need not exist.

    Returns:
        `directory` if it exists, and otherwise its nearest existing ancestor.

    Raises:
        InputError: That path is a file.
    """
    existing_path = next(path for path in (directory, *directory.parents) if path.exists())
    if not existing_path.is_dir():
        raise InputError(f"Cannot create the output directory: {existing_path.name} is a file. Choose another name.")
    return existing_path


def get_staging_prefix(destination: Path) -> str:
    """Return the name prefix of the staging directories that are created outside a destination.

    Args:
        destination: The resolved path of the output file or directory.

    Returns:
        A prefix that is specific to `destination`, so that writes to its siblings do not interfere.
    """
    return f"{STAGING_PREFIX}{compute_checksum(bytes(destination))}-"


def create_staging_directory(parent: Path, prefix: str) -> Path:
    """Create a uniquely named directory with the default permissions.

    `tempfile` is unsuitable: on Windows it gives its directories an owner-only ACL, which files inherit and retain when
    they are moved to their destination, so that other users of a shared drive could not open them.

    Args:
        parent: An existing directory.
        prefix: The start of the new directory's name.

    Returns:
        The new directory.
    """
    directory = parent / f"{prefix}{secrets.token_hex(6)}"
    directory.mkdir()
    return directory


def remove_staging_directories(directories: list[Path]) -> None:
    """Remove the staging directories of killed processes.

    Each is renamed first, so that a process that is still running fails instead of committing partial output.

    Args:
        directories: The staging directories. Any that cannot be removed are skipped.
    """
    for directory in directories:
        with suppress(OSError):
            shutil.rmtree(directory.rename(directory.with_name(f"{directory.name}x")))
