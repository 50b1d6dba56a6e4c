"""Serialisation of diagnostics, for results and for the cines that a Slicer scene stores."""

import json
from typing import Any

from .diagnostic_codes import DIAGNOSTIC_TYPES, STORED_WARNING
from .diagnostics import Diagnostic


def to_record(diagnostic: Diagnostic) -> dict[str, Any]:
    """Return `diagnostic` as a JSON object that can be read without the table of codes."""
    return {
        "code": diagnostic.code,
        "severity": diagnostic.type.severity.value,
        "chamber": diagnostic.chamber,
        "affects": [group.value for group in diagnostic.type.affected_groups],
        "values": dict(diagnostic.values),
        "message": diagnostic.format_message(),
    }


def serialise_diagnostic(diagnostic: Diagnostic) -> str:
    """Return the code and the values of `diagnostic` as one line of ASCII JSON."""
    return json.dumps([diagnostic.code, diagnostic.values])


def parse_diagnostic(text: str) -> Diagnostic:
    """Invert `serialise_diagnostic`. Any other `text`, as in a scene of format 1 or 2, becomes a `STORED_WARNING`."""
    try:
        code, values = json.loads(text)
        diagnostic = DIAGNOSTIC_TYPES[code].create(**values)
        hash(diagnostic), diagnostic.format_message()  # Both fail on values that do not fit the type.
    except (ValueError, KeyError, TypeError):
        return STORED_WARNING.create(text=text)
    return diagnostic
