"""A comparison's figures as SVG: bull's-eyes, mean curves, distributions, Bland-Altman plots and printed tables."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import accumulate, cycle, pairwise

import numpy as np

from ...anatomy.heart import LEFT_VENTRICLE
from ...core.geometry import Array
from ...measure.values import Value, format_peak_key
from ...report import colours, svg
from ...report.axes import Axis, draw_x_axis, draw_y_axis
from ...report.bullseye import BULLSEYE_SIZE, draw_bullseye
from ...report.distribution import draw_distribution, draw_dots, elide_middle
from ..digest import PHASES_PERCENT, format_cohort_key
from .comparison import CohortComparison, GroupStatistics, PairStatistics
from .formatted_tables import FormattedTable, format_heading
from .inference import MIN_PAIR_COUNT, compute_mean_and_sd

_COMPONENTS = ("longitudinal", "circumferential", "radial")
_CURVE_KEYS = (*(f"{component}_strain" for component in _COMPONENTS), "cavity_volume")
_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM = 420, 66, 406, 34, 214
_LINE_HEIGHT = 16
_COLOURS = (svg.TEXT_COLOUR, colours.ORANGE, colours.BLUE, colours.GREEN, "#cc79a7", "#e69f00", colours.SKY)
_DASHES = (None, "7 3", "2 2", "7 2 2 2", "12 3")
"""Redundant with colour, for greyscale print. Seven colours and five dash patterns distinguish 35 groups."""
_MAX_BAND_COUNT = 3
"""The SD bands of more groups would occlude one another."""
_MAX_GRID_COLUMNS = 5
_MIN_PAIRS_FOR_SMALL_MARKERS = 200
_MAX_NAME_LENGTH = 24

type Figures = Iterator[tuple[str, str]]
"""The file stem and SVG text of each figure."""


def draw_bullseyes(comparison: CohortComparison) -> Figures:
    """Yield, per strain component, a figure of each group's mean left-ventricular peaks in `comparison`."""
    array = comparison.cohort.segments.get(LEFT_VENTRICLE)
    for component in _COMPONENTS if array else ():
        assert array
        quantity, maps = array.by_key[format_peak_key(component)], []
        for name, indices in comparison.groups.items():
            peaks = array[quantity.key][indices]
            label = _format_group_label(name, int(np.isfinite(peaks).any(1).sum()))
            missing_reason = "No subject of the group has this value."
            means = [
                Value.from_number(label, quantity.unit, mean, missing_reason if np.isnan(mean) else None)
                for mean in compute_mean_and_sd(peaks)[1]
            ]
            maps.append(draw_bullseye(means, colours.STRAIN[component], f"Mean {format_heading(quantity).lower()}"))
        if any(np.isfinite(array[quantity.key][indices]).any() for indices in comparison.groups.values()):
            yield f"bullseye_{component}", _arrange_in_grid(quantity.label, maps)


def draw_mean_curves(comparison: CohortComparison) -> Figures:
    """Yield the group means in `comparison` of each strain and volume curve that any subject has."""
    array = comparison.cohort.curves
    keys = (format_cohort_key(chamber, key) for chamber in comparison.cohort.segments for key in _CURVE_KEYS)
    for key in filter(array.by_key.__contains__, keys):
        curves = {name: compute_mean_and_sd(array[key][indices]) for name, indices in comparison.groups.items()}
        if any(count.any() for count, _, _ in curves.values()):
            yield f"curve_{key}", _draw_curve_chart(format_heading(array.by_key[key]), curves)


def draw_distributions(rows: Sequence[GroupStatistics]) -> Figures:
    """Yield, for each quantity in `rows`, a box plot with the subjects' values for each group."""
    for row in rows:
        yield f"distribution_{row.quantity.key}", draw_distribution(format_heading(row.quantity), row.numbers)


def draw_bland_altman_plots(rows: Sequence[PairStatistics]) -> Figures:
    """Yield a Bland-Altman plot for each quantity in `rows` that has at least `MIN_PAIR_COUNT` pairs."""
    for row in rows:
        if row.agreement.n >= MIN_PAIR_COUNT:
            yield f"bland_altman_{row.quantity.key}", _draw_bland_altman(row)


def draw_table(table: FormattedTable) -> str:
    """Return `table` as SVG in journal style: three horizontal rules, with the notes below."""
    font_size, margin, gap, row_height = 12, 10, 16, 20
    # Wrap a heading before its parenthesis, so that it is no wider than its column's values.
    header_lines = [cell.replace(" (", "\n(", 1).split("\n", 1) for cell in table.header]
    widths = [
        max(svg.estimate_text_width(cell, font_size) for cell in (*lines, *cells)) + gap
        for lines, *cells in zip(header_lines, *table.rows, strict=True)
    ]
    edges = list(accumulate(widths, initial=float(margin)))
    right = max(edges[-1], _WIDTH)
    anchors = [(edges[0], "start"), *(((a + b) / 2, "middle") for a, b in pairwise(edges[1:]))]
    body_top = 36 + _LINE_HEIGHT * max(map(len, header_lines)) + 4
    body_bottom = body_top + row_height * len(table.rows) + 4
    elements = [svg.draw_heading(margin, 16, table.title, "start")]
    elements += [
        svg.draw_line([(margin, y), (right, y)], svg.TEXT_COLOUR, width)
        for y, width in ((30, 1.2), (body_top, 0.6), (body_bottom, 1.2))
    ]
    for (x, anchor), lines, *cells in zip(anchors, header_lines, *table.rows, strict=True):
        elements += [
            svg.draw_text(x, 42 + _LINE_HEIGHT * n, line, font_size, anchor, font_weight="bold")
            for n, line in enumerate(lines)
        ]
        elements += [
            svg.draw_text(x, body_top + 2 + row_height * (n + 0.5), cell, font_size, anchor)
            for n, cell in enumerate(cells)
        ]
    notes = textwrap.wrap(" ".join(table.notes), int((right - margin) / svg.estimate_text_width("n", 10)))
    elements += [svg.draw_text(margin, body_bottom + 14 + 14 * n, line, 10, "start") for n, line in enumerate(notes)]
    return svg.build_document(round(right) + margin, body_bottom + 14 * len(notes) + 14, table.title, elements)


def _format_group_label(group: str, count: int) -> str:
    return f"{elide_middle(group, _MAX_NAME_LENGTH)} (n = {count:,})"


def _arrange_in_grid(title: str, maps: Sequence[str]) -> str:
    width, height = BULLSEYE_SIZE
    row_count = -(-len(maps) // _MAX_GRID_COLUMNS)
    column_count = -(-len(maps) // row_count)
    elements = [
        svg.build_element(
            "g", svg_text, transform=f"translate({n % column_count * width} {n // column_count * height})"
        )
        for n, svg_text in enumerate(maps)
    ]
    return svg.build_document(column_count * width, row_count * height, title, elements)


def _draw_curve_chart(title: str, curves: dict[str, tuple[Array, Array, Array]]) -> str:
    line_styles = dict(zip(curves, zip(cycle(_COLOURS), cycle(_DASHES)), strict=False))
    curves = {name: curve for name, curve in curves.items() if curve[0].any()}
    has_bands = len(curves) <= _MAX_BAND_COUNT
    half_widths = {name: np.nan_to_num(sd) * has_bands for name, (_, _, sd) in curves.items()}
    band_edges = [mean + sign * half_widths[name] for name, (_, mean, _) in curves.items() for sign in (-1, 1)]
    x, y = Axis(0, 100, _LEFT, _RIGHT), Axis.from_values(band_edges, _BOTTOM, _TOP, (0,))
    x_positions = x(PHASES_PERCENT)
    elements = [
        svg.draw_heading(8, 14, title, "start", _WIDTH - 16),
        draw_y_axis(y, _LEFT, _RIGHT),
        draw_x_axis(x, _BOTTOM, "Time since end-diastole (% of the cycle)"),
        _draw_y_label("Mean ± SD" if has_bands else "Mean"),
    ]
    for name, (_, mean, _) in curves.items() if has_bands else ():
        outline = np.r_[
            np.c_[x_positions, y(mean - half_widths[name])], np.c_[x_positions, y(mean + half_widths[name])][::-1]
        ]
        elements.append(
            svg.build_element(
                "path", d=svg.format_path_data(outline) + "Z", fill=line_styles[name][0], fill_opacity=0.13
            )
        )
    left, top = float(_LEFT), _BOTTOM + 48
    for name, (count, mean, _) in curves.items():
        colour, dashes = line_styles[name]
        label = _format_group_label(name, int(count.max()))
        if left + 30 + svg.estimate_text_width(label, 10) > _WIDTH:
            left, top = _LEFT, top + _LINE_HEIGHT
        elements += [
            svg.draw_line(np.c_[x_positions, y(mean)], colour, 2, dashes),
            svg.draw_line([(left, top), (left + 24, top)], colour, 2, dashes),
            svg.draw_text(left + 29, top, label, 10, "start"),
        ]
        left += 40 + svg.estimate_text_width(label, 10)
    return svg.build_document(_WIDTH, top + 14, title, elements)


def _draw_bland_altman(row: PairStatistics) -> str:
    agreement, title, right = row.agreement, format_heading(row.quantity), _RIGHT - 56
    means, differences = row.numbers.mean(1), row.numbers[:, 1] - row.numbers[:, 0]
    x = Axis.from_values(means, _LEFT + 8, right - 8)
    # The axis is symmetric about zero, so that a bias is visible as an offset.
    y_limit = 1.1 * np.abs([*differences, *agreement.limits]).max()
    y = Axis.from_values([-y_limit, y_limit], _BOTTOM, _TOP)
    elements = [
        svg.draw_heading(8, 14, title, "start", _WIDTH - 16),
        draw_y_axis(y, _LEFT, right),
        draw_x_axis(x, _BOTTOM, f"Mean of the two measurements ({agreement.n:,} pairs)"),
        _draw_y_label("Repeat − first"),
    ]
    bias_y = float(y(agreement.bias))
    lines = (("+1.96 SD", agreement.limits[1], -1), ("Bias", agreement.bias, 0), ("−1.96 SD", agreement.limits[0], 1))
    for name, value, side in lines:
        line_y = float(y(value))
        # Keep the labels two text lines apart, however close the limits are.
        label_y = bias_y + side * max(abs(line_y - bias_y), 25)
        elements += [
            svg.draw_line([(_LEFT, line_y), (right, line_y)], colours.ORANGE, 1.3, "6 3" if side else None),
            svg.draw_text(right + 6, label_y - 6, name, 10, "start", svg.MUTED_COLOUR),
            svg.draw_text(right + 6, label_y + 6, svg.format_number(value, row.decimals), 10, "start"),
        ]
    elements.append(draw_dots(np.c_[x(means), y(differences)], 6 if agreement.n < _MIN_PAIRS_FOR_SMALL_MARKERS else 3))
    return svg.build_document(_WIDTH, _BOTTOM + 40, title, elements)


def _draw_y_label(label: str) -> str:
    middle = (_TOP + _BOTTOM) / 2
    return svg.draw_text(12, middle, label, 10, fill=svg.MUTED_COLOUR, transform=f"rotate(-90 12 {middle})")
