"""Resolution of the paths and wildcard patterns in a manifest's cells."""

import os
import re
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path

from ...io.images.file_names import build_natural_sort_key

WILDCARD = re.compile(r"[*?]")


class PathResolver:
    """Resolves paths relative to the manifest's directory. Each directory is listed at most once."""

    def __init__(self, base_directory: Path) -> None:
        self._base_directory = base_directory
        self._indexes: dict[Path, _DirectoryIndex] = {}

    def resolve_path(self, text: str) -> Path:
        """Return the path that `text` names, whether or not it exists. Wildcards are not expanded."""
        return self._base_directory / _parse_path(text)

    def resolve_paths(self, cell: str) -> list[Path]:
        """Resolve a cell that may name several files.

        Args:
            cell: One path, or paths and `*` or `?` patterns separated by `;`, `|` or line breaks.

        Returns:
            The paths, with each pattern's matches in natural order. A pattern without matches is returned unexpanded,
            so that it is later reported as missing.
        """
        # Path.exists raises on a name that is too long.
        if os.path.exists(literal_path := self.resolve_path(cell)):  # noqa: PTH110
            return [literal_path]
        patterns = filter(str.strip, re.split(r"[;|\n]", cell))
        return [path for pattern in patterns for path in self._expand_pattern(pattern) or [self.resolve_path(pattern)]]

    def _expand_pattern(self, pattern: str) -> list[Path]:
        matches = [self._base_directory]
        for component in _parse_path(pattern).parts:
            if WILDCARD.search(component):
                matches = [path / name for path in matches for name in self._get_index(path).find_matches(component)]
            else:
                matches = [path / component for path in matches]
        return sorted(filter(os.path.lexists, matches), key=build_natural_sort_key)

    def _get_index(self, directory: Path) -> "_DirectoryIndex":
        if directory not in self._indexes:
            self._indexes[directory] = _DirectoryIndex(directory)
        return self._indexes[directory]


class _DirectoryIndex:
    """A directory's file names, indexed by substring.

    With all subjects in one directory, matching every row's pattern against every name would take quadratic time.
    A prefix index is not enough, because the subject ID can be anywhere in a name.
    """

    def __init__(self, directory: Path) -> None:
        try:
            self._names = os.listdir(directory)  # noqa: PTH208
        except (OSError, ValueError):
            self._names = []
        self._names_by_substring: defaultdict[str, list[str]] = defaultdict(list)
        self._indexed_lengths: set[int] = set()

    def find_matches(self, pattern: str) -> list[str]:
        """Return the names that match `pattern`. Brackets are literal, and only a leading dot matches hidden files."""
        pattern = os.path.normcase(pattern)
        candidates = min(map(self._find_names_containing, WILDCARD.split(pattern)), key=len)
        return [
            name
            for name in candidates
            if fnmatchcase(os.path.normcase(name), pattern.replace("[", "[[]"))
            and (pattern.startswith(".") or not name.startswith("."))
        ]

    def _find_names_containing(self, text: str) -> list[str]:
        """Look up `text`. Each substring length is indexed on first use, and a manifest has few distinct lengths."""
        if (length := len(text)) not in self._indexed_lengths:
            self._indexed_lengths.add(length)
            for name in self._names:
                normalised_name = os.path.normcase(name)
                for substring in {normalised_name[i : i + length] for i in range(len(normalised_name) - length + 1)}:
                    self._names_by_substring[substring].append(name)
        return self._names_by_substring.get(text, [])


def _parse_path(text: str) -> Path:
    """Accept the quotes that Windows' "Copy as path" adds, and backslashes as separators."""
    return Path(os.path.expanduser(text.strip().strip('"').replace("\\", "/")))  # noqa: PTH111
