"""The distribution of one measurement in a cohort: a box plot and a strip plot for each group."""

import textwrap
from collections.abc import Mapping

import numpy as np

from ..core.geometry import Array
from . import colours, svg
from .axes import Axis, draw_x_axis

_PLOT_WIDTH, _TOP, _ROW_HEIGHT = 200, 36, 28
_MAX_NAME_LENGTH = 20
_MAX_DOTS = 120
"""More dots would fill the box and only increase the page size."""
_GOLDEN_RATIO = 0.618034


def draw_distribution(title: str, groups: Mapping[str, Array]) -> str:
    """Draw the values of several groups along one axis.

    Args:
        title: The figure's title.
        groups: Values [n] by group name.

    Returns:
        An SVG document.
    """
    labels = [f"{elide_middle(name, _MAX_NAME_LENGTH)} ({len(values):,})" for name, values in groups.items()]
    left, bottom = (
        round(max(74, *(svg.estimate_text_width(label, 10) for label in labels))) + 12,
        _TOP + _ROW_HEIGHT * len(groups),
    )
    width = left + _PLOT_WIDTH + 14
    x_axis = Axis.from_values(np.concatenate([*groups.values()]), left, left + _PLOT_WIDTH)
    title_lines = textwrap.wrap(title, int(width / svg.estimate_text_width("N", 13)))
    parts = [
        svg.draw_text(6, _TOP - 12 - 13 * index, line, 12, "start", font_weight="bold")
        for index, line in enumerate(title_lines[::-1])
    ]
    if any(map(len, groups.values())):
        parts += [svg.draw_line([(x, _TOP), (x, bottom)], svg.GRID_COLOUR, 0.8) for _, x in x_axis.ticks]
        parts.append(draw_x_axis(x_axis, bottom, ""))
    for row, (label, values) in enumerate(zip(labels, groups.values(), strict=True)):
        y = _TOP + _ROW_HEIGHT * (row + 0.5)
        parts.append(svg.draw_text(left - 6, y, label, 10, "end"))
        if len(values):
            parts.append(_draw_box_and_dots(x_axis(np.sort(values)), y))
    return svg.build_document(width, bottom + 24, title, parts)


def elide_middle(name: str, max_length: int) -> str:
    """Elide the middle of a long name, since names with the same prefix often differ at the end.

    Args:
        name: The full name.
        max_length: The maximum number of characters.

    Returns:
        `name`, with an ellipsis in the middle if it is too long.
    """
    return name if len(name) <= max_length else f"{name[: max_length // 2]}…{name[1 - max_length // 2 :]}"


def _draw_box_and_dots(sorted_x: Array, y: float) -> str:
    """Draw one group. A large group is subsampled at evenly spaced ranks, which include its extremes."""
    first_quartile, median, third_quartile = np.percentile(sorted_x, [25, 50, 75]).tolist()
    dot_x = sorted_x[np.linspace(0, len(sorted_x) - 1, min(len(sorted_x), _MAX_DOTS)).round().astype(int)]
    dot_y = y + 12 * ((0.5 + np.arange(len(dot_x)) * _GOLDEN_RATIO) % 1 - 0.5)
    box = {"x": first_quartile, "y": y - 9, "width": third_quartile - first_quartile, "height": 18}
    return (
        svg.build_element("rect", "", **box, fill="#dcebf7")
        + draw_dots(np.c_[dot_x, dot_y], 4.4 if len(dot_x) < _MAX_DOTS / 2 else 2.4)
        + svg.build_element("rect", "", **box, fill="none", stroke=svg.MUTED_COLOUR)
        + svg.draw_line([(median, y - 9), (median, y + 9)], svg.TEXT_COLOUR, 2)
    )


def draw_dots(points: Array, diameter: float) -> str:
    """Draw points as dots in a single path, which limits the size of a page with thousands of them.

    Args:
        points: Positions [n, 2].
        diameter: The diameter of each dot.

    Returns:
        SVG markup.
    """
    path_data = "".join(f"M{x:.1f} {y:.1f}h.01" for x, y in points.tolist())
    return svg.draw_path(path_data, colours.BLUE, diameter, stroke_linecap="round")
