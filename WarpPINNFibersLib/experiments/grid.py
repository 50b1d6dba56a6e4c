"""Grids of settings, such as the paper's over helix angle and fiber weight."""

import itertools
import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from ..core.errors import InputError

type SettingsGrid = Mapping[str, Sequence[Any]]
"""The candidate values of each setting, by name."""
HELIX_KEY = "helix_degrees"
"""The paper's α, which expands to two settings: +α at the endocardium and −α at the epicardium."""
MAX_FITS = 10_000


def expand_grid(grid: SettingsGrid) -> list[dict[str, Any]]:
    """Expand a grid into the Cartesian product of its values, without duplicates.

    Args:
        grid: The candidate values of each setting.

    Returns:
        The changes to the settings for each combination.

    Raises:
        InputError: If a setting has no list of values, `HELIX_KEY` is misused, or there are over `MAX_FITS`
            combinations.
    """
    for name, values in grid.items():
        if isinstance(values, str) or not hasattr(values, "__len__") or not len(values):
            raise InputError(f"The grid needs a non-empty list of values for `{name}`; got {values!r}.")
    if (count := math.prod(map(len, grid.values()))) > MAX_FITS:
        raise InputError(f"The grid has {count:,} combinations, and the limit is {MAX_FITS:,}. Use fewer values.")
    grid_points = [
        dict(zip(grid, values, strict=True)) for values in itertools.product(*map(dict.fromkeys, grid.values()))
    ]
    for changes in grid_points if HELIX_KEY in grid else ():
        angle = changes.pop(HELIX_KEY)
        if not isinstance(angle, Real):
            raise InputError(f"`{HELIX_KEY}` in a grid must be a number; got {angle!r}.")
        if conflicts := sorted({"helix_endo_degrees", "helix_epi_degrees"} & set(grid)):
            raise InputError(f"`{HELIX_KEY}` sets both helix angles. Remove it or `{conflicts[0]}` from the grid.")
        changes.update(helix_endo_degrees=angle, helix_epi_degrees=-angle)
    return grid_points


def format_changes(changes: Mapping[str, Any]) -> str:
    """Format changes to the settings for display.

    Args:
        changes: Values by setting name.

    Returns:
        Text of the form "name = value, ...".
    """
    return ", ".join(
        f"{name} = {value:.4g}" if isinstance(value, float) else f"{name} = {value}" for name, value in changes.items()
    )
