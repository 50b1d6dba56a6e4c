"""ASCII-only paths for the file readers and writers of SimpleITK and VTK.

SimpleITK passes a path to ITK as UTF-8 bytes, which Windows interprets in the ANSI code page, so a file with a
non-ASCII path can be neither read nor written there. On any platform, a path that is not valid UTF-8 terminates the
process in SimpleITK and raises in VTK. Every path for these libraries therefore comes from this module, which
substitutes a temporary copy where needed. It does so on all platforms, so that they share one tested code path.
"""

import errno
import locale
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..core.errors import InputError
from .limits import MAX_TEXT_BYTES

_HEADER_SUFFIXES = (".nrrd", ".nhdr", ".mha", ".mhd")
_DATA_FILE_FIELD = re.compile(rb"(data ?file: |\s*ElementDataFile\s*[=:])\s*(.*?)\s*", re.IGNORECASE)
_DATA_FILE_LIST = re.compile(rb"LIST(\s+\d.*)?")
_DATA_FILE_TEMPLATE = re.compile(rb"(.*?)(%\d*d)(.*?)((?:\s+-?\d+)*)")
"""Prefix, number format, suffix and index range of numbered data files, as in `slice%03d.raw 1 10 1`."""
_IMPLICIT_DATA_SUFFIXES = ("", ".gz", ".Z")
"""The MetaImage reader appends each of these to the name of a data file until one exists."""


@contextmanager
def create_ascii_directory() -> Iterator[Path]:
    """Create a temporary directory with an ASCII path that only the current user can read, and delete it on exit.

    Yields:
        A new directory in the default temporary directory or, if that path is not ASCII, in one of the system's.

    Raises:
        InputError: If no parent directory has an ASCII path and is writable.
    """
    for parent in filter(_is_ascii, _list_temporary_parents()):
        directory = parent.absolute() / f"warppinn-{uuid.uuid4().hex}"
        try:
            directory.mkdir(mode=0o700)  # On Windows, `mkdtemp` retries almost forever where access is denied.
        except OSError:
            continue
        try:
            yield directory
        finally:
            shutil.rmtree(directory, ignore_errors=True)
        return
    raise InputError(
        "No writable temporary directory has a path of ASCII characters only, which the image library requires. "
        "Set the environment variable TMPDIR to a directory with no accented or non-Latin letters in its path."
    )


@contextmanager
def stage_input_file(path: Path) -> Iterator[Path]:
    """Provide an ASCII path from which SimpleITK or VTK can read a file.

    Args:
        path: An existing file. A NRRD or MetaImage header is staged together with the data files that it names.

    Yields:
        `path` itself if it and the names of its data files are ASCII, otherwise a temporary copy.

    Raises:
        OSError: If the file or one of its data files cannot be read.
        InputError: If the temporary directory has no space for the copy.
    """
    header_lines, data_lines = _split_detached_header(path)
    if _is_ascii(path) and b"".join(data_lines).isascii():
        yield path
        return
    with create_ascii_directory() as directory:
        staged_path = directory / _get_ascii_name(path)
        try:
            if data_lines:
                data_lines = _copy_data_files(data_lines, path.parent, directory)
                staged_path.write_bytes(b"".join([*header_lines, *data_lines]))
            else:
                shutil.copyfile(path, staged_path)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise InputError(
                "A file with non-ASCII characters in its path is read from a copy, and the temporary directory is "
                "full. Free some disk space, or move the file to a path with no accented or non-Latin letters."
            ) from None
        yield staged_path


@contextmanager
def stage_output_file(path: Path) -> Iterator[Path]:
    """Provide an ASCII path to which SimpleITK or VTK can write a file.

    Args:
        path: The destination, in a single-file format.

    Yields:
        `path` itself if it is ASCII, otherwise a temporary path that is copied to `path` if the block succeeds.
    """
    if _is_ascii(path):
        yield path
        return
    with create_ascii_directory() as directory:
        staged_path = directory / _get_ascii_name(path)
        yield staged_path
        shutil.copyfile(staged_path, path)


def _is_ascii(path: Path) -> bool:
    return str(path.absolute()).isascii()


def _get_ascii_name(path: Path) -> str:
    """Return a fixed file name with the extension of `path`, from which the libraries infer the format."""
    suffixes = path.suffixes[-2:] if path.suffix.lower() == ".gz" else path.suffixes[-1:]
    return "".join(["staged", *filter(str.isascii, suffixes)])


def _list_temporary_parents() -> list[Path]:
    """List the default temporary directory, then the system's directories whose paths contain no user name."""
    if os.name == "nt":
        fallbacks = [os.environ[name] for name in ("PUBLIC", "PROGRAMDATA") if name in os.environ]
    else:
        fallbacks = ["/tmp", "/var/tmp"]
    return [Path(parent) for parent in (tempfile.gettempdir(), *fallbacks)]


def _split_detached_header(path: Path) -> tuple[list[bytes], list[bytes]]:
    """Split a header's lines before its data file field. Both lists are empty if the voxels are in `path` itself."""
    if path.suffix.lower() not in _HEADER_SUFFIXES:
        return [], []
    header_lines: list[bytes] = []
    with path.open("rb") as file:
        while file.tell() < MAX_TEXT_BYTES and (line := file.readline(MAX_TEXT_BYTES)):
            if match := _DATA_FILE_FIELD.fullmatch(line):
                if match[2].upper() == b"LOCAL":
                    break
                return header_lines, [line, *file.read(MAX_TEXT_BYTES).splitlines(keepends=True)]
            if not line.strip() and header_lines and header_lines[0].startswith(b"NRRD"):
                break
            header_lines.append(line)
    return [], []


def _copy_data_files(data_lines: list[bytes], source_directory: Path, target_directory: Path) -> list[bytes]:
    """Copy the data files under ASCII names, and return `data_lines` with those names substituted."""
    field_line, *remaining_lines = data_lines
    match = _DATA_FILE_FIELD.fullmatch(field_line)
    assert match is not None
    key, value = match.groups()

    def copy_data_file(name: bytes, index: int) -> bytes:
        for source in _decode_path(name, source_directory):
            for suffix in _IMPLICIT_DATA_SUFFIXES:
                if Path(f"{source}{suffix}").is_file():
                    shutil.copyfile(f"{source}{suffix}", target_directory / f"data{index}.raw{suffix}")
                    return b"data%d.raw\n" % index
        raise FileNotFoundError

    if _DATA_FILE_LIST.fullmatch(value):
        names = filter(None, map(bytes.strip, remaining_lines))
        return [field_line, *(copy_data_file(name, index) for index, name in enumerate(names))]
    if template := _DATA_FILE_TEMPLATE.fullmatch(value):
        prefix, number_format, suffix, index_range = template.groups()
        for source in _decode_path(prefix + b"\n" + suffix, source_directory):
            pattern = re.compile(r"(-?[0-9]+)".join(map(re.escape, source.name.split("\n"))))
            for file in source.parent.glob("*"):
                if (number := pattern.fullmatch(file.name)) and file.is_file():
                    shutil.copyfile(file, target_directory / f"data{number[1]}.raw")
        return [b"%s data%s.raw%s\n" % (key, number_format, index_range), *remaining_lines]
    return [key + b" " + copy_data_file(value, 0), *remaining_lines]


def _decode_path(name: bytes, directory: Path) -> Iterator[Path]:
    """Yield the paths that a name in a header may denote. Writers use UTF-8 or, on Windows, the ANSI code page."""
    with suppress(UnicodeDecodeError):
        yield directory / os.fsdecode(name)
    with suppress(UnicodeDecodeError):
        yield directory / name.decode(locale.getencoding())
