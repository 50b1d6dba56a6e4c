"""A batch's record of one result: its provenance, and the values that the tables need."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ...core.atomic_write import compute_checksum, translate_os_errors

_JSON_KEYS = ("subject", "computed_from", "summary", "fields", "digest")
"""The stored names of the record's fields, in order."""


@dataclass(frozen=True)
class ResultRecord:
    """Links an input fingerprint to the exact result, because the process can be killed between writing the two."""

    subject_id: str
    input_fingerprint: str
    """The fingerprint of the inputs and the settings."""
    summary_hash: str
    """The hash of the result's summary.json, which in turn lists the checksums of its other files."""
    has_fields: bool
    digest: dict[str, Any]

    def write(self, path: Path) -> None:
        """Write the record to `path`, preceded by a checksum that detects truncation and modification."""
        content = json.dumps(dict(zip(_JSON_KEYS, vars(self).values(), strict=True)), separators=(",", ":")).encode()
        with translate_os_errors("the batch's records"):
            path.write_bytes(compute_checksum(content).encode() + b"\n" + content)

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """Return the record stored at `path`, or None if it is missing or corrupt."""
        try:
            expected_checksum, _, content = path.read_bytes().partition(b"\n")
            values = json.loads(content)
            return (
                cls(*(values[key] for key in _JSON_KEYS))
                if compute_checksum(content).encode() == expected_checksum
                else None
            )
        except (OSError, ValueError, TypeError, KeyError):
            return None
