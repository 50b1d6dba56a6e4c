"""Diagnostics: what the pipeline decided or doubts, as data. `diagnostic_codes` defines every code and its text."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

type DiagnosticValue = str | int | float


class Severity(StrEnum):
    """How much attention a diagnostic needs."""

    NOTE = "note"
    """A routine decision."""
    WARNING = "warning"
    """A doubt that the user must see before using the affected measurements."""


class MeasurementGroup(StrEnum):
    """The groups of measurements that a diagnostic can affect."""

    STRAIN = "strain"
    """Everything that is read from the tracked motion: strain, excursion, twist, thickness and quality."""
    VOLUMES = "volumes"
    """Volumes, mass, ejection fraction and flow rates."""
    TIMING = "timing"
    """Times and rates."""
    REGIONS = "regions"
    """The assignment of the wall to segments and levels, and so every regional value."""


@dataclass(frozen=True)
class DiagnosticType:
    """The definition of one kind of diagnostic."""

    code: str
    """Its key in results and tables."""
    severity: Severity
    template: str
    """A `str.format` template whose fields are the diagnostic's values."""
    affected_groups: tuple[MeasurementGroup, ...] = ()

    def create(self, **values: DiagnosticValue) -> "Diagnostic":
        """Create a diagnostic of this type, with one value for each field of `template`."""
        return Diagnostic(self, tuple(values.items()))


@dataclass(frozen=True)
class Diagnostic:
    """One occurrence of a `DiagnosticType`. Its values never contain patient details."""

    type: DiagnosticType
    items: tuple[tuple[str, DiagnosticValue], ...] = ()
    """The values as pairs of name and value, which keeps the diagnostic hashable."""
    chamber: str | None = None
    """The name of the only chamber that it affects; None if it affects all."""

    @property
    def code(self) -> str:
        """The code of its type."""
        return self.type.code

    @property
    def values(self) -> Mapping[str, DiagnosticValue]:
        """The values by name."""
        return dict(self.items)

    def restrict_to(self, chamber: str) -> Self:
        """Return a copy that affects only the chamber of this name."""
        return replace(self, chamber=chamber)

    def format_message(self) -> str:
        """Return the text for a reader."""
        return self.type.template.format_map(self.values)


def format_messages(diagnostics: Iterable[Diagnostic], severity: Severity) -> tuple[str, ...]:
    """Format the diagnostics of one severity.

    Args:
        diagnostics: Diagnostics of any severity.
        severity: The severity to select.

    Returns:
        Their messages in order, without duplicates.
    """
    return tuple(dict.fromkeys(item.format_message() for item in diagnostics if item.type.severity is severity))


@dataclass(frozen=True, eq=False, kw_only=True)
class HasDiagnostics:
    """The base of each stage's output: its diagnostics, and their messages for display."""

    diagnostics: tuple[Diagnostic, ...] = ()

    @property
    def warnings(self) -> tuple[str, ...]:
        """The messages of the warnings."""
        return format_messages(self.diagnostics, Severity.WARNING)

    @property
    def notes(self) -> tuple[str, ...]:
        """The messages of the notes."""
        return format_messages(self.diagnostics, Severity.NOTE)

    def add_diagnostics(self, *diagnostics: Diagnostic) -> Self:
        """Return a copy with `diagnostics` appended."""
        return replace(self, diagnostics=(*self.diagnostics, *diagnostics))
