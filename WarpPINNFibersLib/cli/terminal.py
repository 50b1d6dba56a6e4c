"""Plain-text formatting of warnings and key values, shared by the subcommands."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..measure.values import Measurements
    from ..results.result import Result


def format_warnings(warnings: Sequence[str]) -> list[str]:
    """Return one line per item of `warnings` followed by a blank line, or no lines if it is empty."""
    return [*(f"Warning: {warning}" for warning in warnings), ""] if warnings else []


def format_result(result: "Result") -> str:
    """Format the warnings of `result` and each chamber's key values, with their remarks as footnotes."""
    footnotes: dict[str, int] = {}
    chambers = [chamber.measurements for chamber in result.chambers.values()]
    width = max(len(chamber.key_values[key].label) for chamber in chambers for key in chamber.headline)
    lines = [*format_warnings(result.summary["warnings"]), f"{result.measurements.strain_definition}."]
    for measurements in chambers:
        lines += ["", measurements.title, *_format_values(measurements, width, footnotes)]
    if footnotes:
        lines += ["", *(f"[{number}] {remark}" for remark, number in footnotes.items())]
    return "\n".join(lines)


def _format_values(measurements: "Measurements", width: int, footnotes: dict[str, int]) -> Iterator[str]:
    for value in (measurements.key_values[key] for key in measurements.headline):
        remark = value.missing or value.note
        value_text = f"{value.text:>6} {value.unit}".rstrip() if value.text else f"{'n/a':>6}"
        footnote_marker = f"  [{footnotes.setdefault(remark, len(footnotes) + 1)}]" if remark else ""
        yield f"  {value.label:{width}} {value_text}{footnote_marker}"
