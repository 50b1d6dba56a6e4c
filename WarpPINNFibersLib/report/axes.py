"""Chart axes: the mapping from values to positions, grid lines and labels."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..core.geometry import Array
from . import svg


@dataclass(frozen=True)
class Axis:
    """A linear mapping of the values `low` to `high` onto the SVG positions `start` to `end`."""

    low: float
    high: float
    start: float
    end: float
    min_step: float = 0

    @classmethod
    def from_values(cls, values: ArrayLike, start: float, end: float, default_range: tuple[float, ...] = ()) -> Self:
        """Build an axis that includes all values, with its limits rounded outwards to ticks.

        Args:
            values: Numbers of any shape. NaN is ignored.
            start: The position of the lower limit.
            end: The position of the upper limit.
            default_range: Values that are always included, so that subjects have the same axis where possible.

        Returns:
            The axis.
        """
        finite_values = np.append(values, default_range)
        finite_values = finite_values[np.isfinite(finite_values)]
        low, high = (finite_values.min(), finite_values.max()) if len(finite_values) else (0, 1)
        if high - low < 1e-6:
            low, high = low - 1, high + 1
        step = _compute_tick_step(high - low)
        return cls(math.floor(low / step + 1e-6) * step, math.ceil(high / step - 1e-6) * step, start, end)

    def __call__(self, values: ArrayLike) -> Array:
        """Map `values` to SVG positions of the same shape."""
        return self.start + (np.asarray(values) - self.low) * (self.end - self.start) / (self.high - self.low)

    @property
    def ticks(self) -> list[tuple[float, float]]:
        """The value and the position of each tick."""
        step = max(_compute_tick_step(self.high - self.low), self.min_step)
        multiples = range(math.ceil(self.low / step - 1e-6), math.floor(self.high / step + 1e-6) + 1)
        return [(round(multiple * step, 9), float(self(multiple * step))) for multiple in multiples]


def _compute_tick_step(span: float) -> float:
    """Return the tick step that gives at most eight intervals: 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(span / 8))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power * 8 >= span - 1e-9)


def draw_y_axis(y_axis: Axis, left: float, right: float) -> str:
    """Draw the grid lines and tick labels of a vertical axis.

    Args:
        y_axis: The axis.
        left: The x position at which the lines start.
        right: The x position at which they end.

    Returns:
        SVG markup.
    """
    parts = []
    for value, y in y_axis.ticks:
        parts.append(svg.draw_line([(left, y), (right, y)], svg.MUTED_COLOUR if value == 0 else svg.GRID_COLOUR, 0.8))
        parts.append(svg.draw_text(left - 6, y, svg.format_number(value), 10, "end", svg.MUTED_COLOUR))
    return "".join(parts)


def draw_x_axis(x_axis: Axis, y: float, label: str) -> str:
    """Draw the ticks, tick labels and title of a horizontal axis.

    Args:
        x_axis: The axis.
        y: Its vertical position.
        label: Its title.

    Returns:
        SVG markup.
    """
    parts = [svg.draw_text((x_axis.start + x_axis.end) / 2, y + 28, label, 10, fill=svg.MUTED_COLOUR)]
    for value, x in x_axis.ticks:
        parts.append(svg.draw_line([(x, y), (x, y + 4)], svg.MUTED_COLOUR, 0.8))
        parts.append(svg.draw_text(x, y + 13, svg.format_number(value), 10, fill=svg.MUTED_COLOUR))
    return "".join(parts)
