"""The `--grid` option of `tune` and `phantom`."""

from argparse import ArgumentParser
from contextlib import suppress
from typing import Any

from ..core.errors import InputError


def add_grid_argument(parser: ArgumentParser, example: str) -> None:
    """Add `--grid` to `parser`, with `example` in its help text."""
    help_text = f"fit every combination of these values, such as --grid {example}; repeat it for each setting"
    parser.add_argument("--grid", nargs="+", action="append", default=[], metavar=("SETTING", "VALUE"), help=help_text)


def parse_setting_values(options: list[list[str]]) -> dict[str, list[Any]]:
    """Parse the occurrences of an option of the form SETTING VALUE...

    Args:
        options: The arguments of each occurrence.

    Returns:
        The values by setting name, converted to int, float or bool where possible.

    Raises:
        InputError: A setting occurs twice.
    """
    values_by_setting: dict[str, list[Any]] = {}
    for name, *values in options:
        if (setting := name.lower().replace("-", "_")) in values_by_setting:
            raise InputError(f"The setting {setting} is given twice. Put all of its values after one option.")
        values_by_setting[setting] = list(map(_parse_value, values))
    return values_by_setting


def _parse_value(text: str) -> Any:
    for number_type in (int, float):
        with suppress(ValueError):
            return number_type(text)
    return {"true": True, "false": False}.get(text.lower(), text)
