"""SVG builders. They use only shapes and presentation attributes, which Qt and vector editors also support."""

import re
import textwrap
from collections.abc import Iterable
from html import escape

import numpy as np
from numpy.typing import ArrayLike

TEXT_COLOUR, MUTED_COLOUR, GRID_COLOUR = "#1c2430", "#5b6676", "#dfe3e9"
FONT_FAMILY = "Arial, Helvetica, Liberation Sans, DejaVu Sans, sans-serif"

_CHARACTER_WIDTH_RATIO = 0.6
"""The mean character width per unit of font size in DejaVu Sans, the widest of `FONT`. Bold is slightly wider."""
_FOOTER_HEIGHT, _FOOTER_FONT_SIZE = 16, 9


def build_element(tag: str, content: str = "", **attributes: object) -> str:
    """Build an element.

    Args:
        tag: The tag name.
        content: Child markup, which is not escaped.
        **attributes: `stroke_width=2` gives stroke-width="2". None is omitted.

    Returns:
        SVG markup.
    """
    attribute_text = "".join(_format_attribute(name, value) for name, value in attributes.items() if value is not None)
    return f"<{tag}{attribute_text}>{content}</{tag}>" if content else f"<{tag}{attribute_text}/>"


def _format_attribute(name: str, value: object) -> str:
    value_text = f"{value:.5g}" if isinstance(value, float) else escape(str(value))
    return f' {name.replace("_", "-")}="{value_text}"'


def build_document(width: int, height: int, title: str, parts: Iterable[str]) -> str:
    """Build a document with a white background.

    Args:
        width: The width in SVG units.
        height: The height in SVG units.
        title: The accessible title.
        parts: Markup, from back to front.

    Returns:
        The content of an SVG file.
    """
    return build_element(
        "svg",
        build_element("title", escape(title))
        + build_element("rect", width=width, height=height, fill="#fff")
        + "".join(parts),
        xmlns="http://www.w3.org/2000/svg",
        width=width,
        height=height,
        viewBox=f"0 0 {width} {height}",
        font_family=FONT_FAMILY,
        role="img",
    )


def draw_text(
    x: float, y: float, content: str, size: float = 11, anchor: str = "middle", fill: str = TEXT_COLOUR, **style: object
) -> str:
    """Draw one line of text.

    Args:
        x: The position of `anchor`.
        y: The vertical centre. The baseline is computed from it, since Qt does not support dominant-baseline.
        content: The text, which is escaped.
        size: The font size.
        anchor: "start", "middle" or "end".
        fill: The colour.
        **style: Further attributes.

    Returns:
        SVG markup.
    """
    return build_element(
        "text", escape(content), x=x, y=y + 0.35 * size, font_size=size, text_anchor=anchor, fill=fill, **style
    )


def add_subject_footer(svg_text: str, subject: str) -> str:
    """Add a footer with the subject's name.

    Args:
        svg_text: The output of `build_document`.
        subject: The name, whose middle is elided if it does not fit.

    Returns:
        The taller document.
    """
    width, height = map(int, re.findall(r'viewBox="0 0 (\d+) (\d+)"', svg_text)[0])
    new_height, max_length = height + _FOOTER_HEIGHT, int((width - 16) / estimate_text_width("x", _FOOTER_FONT_SIZE))
    name = (
        subject if len(subject) <= max_length else f"{subject[: max_length // 2 - 1]}…{subject[-max_length // 2 + 1 :]}"
    )
    svg_text = svg_text.replace(f'height="{height}"', f'height="{new_height}"', 2).replace(
        f' {height}"', f' {new_height}"', 1
    )
    label = draw_text(
        8, new_height - _FOOTER_HEIGHT / 2, name, _FOOTER_FONT_SIZE, "start", MUTED_COLOUR, data_signature=""
    )
    return f"{svg_text.removesuffix('</svg>')}{label}</svg>"


def estimate_text_width(content: str, size: float) -> float:
    """Estimate the width of a text in the widest supported font.

    Args:
        content: The text.
        size: The font size.

    Returns:
        The width in SVG units.
    """
    return _CHARACTER_WIDTH_RATIO * size * len(content)


def draw_heading(x: float, y: float, content: str, anchor: str = "middle", max_width: float = np.inf) -> str:
    """Draw a figure's title.

    Args:
        x: The position of `anchor`.
        y: The vertical centre.
        content: The title.
        anchor: "start", "middle" or "end".
        max_width: The available width. The font size is reduced to fit it.

    Returns:
        SVG markup.
    """
    size = int(min(13, max_width / estimate_text_width(content or " ", 1.05)))  # Qt renders only integer font sizes.
    return draw_text(x, y, content, size, anchor, font_weight="bold")


def format_region_id(chamber: str, region: str) -> str:
    """Return the `data-segment` value by which the report highlights a region in every figure and table.

    Args:
        chamber: The chamber's name.
        region: The region's key.

    Returns:
        An ID that is unique across chambers.
    """
    return f"{chamber}/{region}"


def draw_missing_placeholder(width: int, top: float, height: float, reason: str | None) -> str:
    """Draw the placeholder of a figure that has no values.

    Args:
        width: The document's width.
        top: The box's top edge.
        height: The box's height.
        reason: Why the values are missing.

    Returns:
        SVG markup.
    """
    lines = ["Not measured", *textwrap.wrap(reason or "", width // 7)]
    box = build_element("rect", x=8, y=top, width=width - 16, height=height, rx=6, fill="#f3f5f8")
    first_y = top + height / 2 - 8.5 * (len(lines) - 1)
    return box + "".join(
        draw_text(width / 2, first_y + 17 * index, content, 12, fill=MUTED_COLOUR)
        for index, content in enumerate(lines)
    )


def format_path_data(points: ArrayLike) -> str:
    """Format a polyline.

    Args:
        points: Positions [n, 2].

    Returns:
        SVG path data, which is empty if there are no points.
    """
    coordinates = np.ravel(points).tolist()
    return ("M%.1f %.1f" + "L%.1f %.1f" * (len(coordinates) // 2 - 1)) % tuple(coordinates) if coordinates else ""


def draw_line(points: ArrayLike, colour: str, width: float = 1.0, dashes: str | None = None) -> str:
    """Draw a polyline.

    Args:
        points: Positions [n, 2].
        colour: The stroke colour.
        width: The stroke width.
        dashes: The stroke-dasharray, or None for a solid line.

    Returns:
        SVG markup.
    """
    return draw_path(format_path_data(points), colour, width, dashes)


def draw_path(data: str, colour: str, width: float = 1.0, dashes: str | None = None, **attributes: object) -> str:
    """Draw a path without fill.

    Args:
        data: The path data.
        colour: The stroke colour.
        width: The stroke width.
        dashes: The stroke-dasharray, or None for a solid line.
        **attributes: Further attributes.

    Returns:
        SVG markup.
    """
    style = {"stroke": colour, "stroke_width": width, "stroke_dasharray": dashes, "stroke_linejoin": "round"}
    return build_element("path", "", d=data, fill="none", **style, **attributes)


def format_number(value: float, decimals: int | None = None) -> str:
    """Format a number with a typographic minus sign, and never as −0.

    Args:
        value: The number.
        decimals: The number of decimal places. None selects the general format.

    Returns:
        The text.
    """
    return (f"{value:zg}" if decimals is None else f"{value:z.{decimals}f}").replace("-", "−")


def append_unit(label: str, unit: str) -> str:
    """Append a unit to a label.

    Args:
        label: Such as "Mass" or "GLS (3D)".
        unit: The unit, or "" for none.

    Returns:
        Such as "Mass (g)" or "GLS (3D; %)".
    """
    if not unit:
        return label
    return f"{label[:-1]}; {unit})" if label.endswith(")") else f"{label} ({unit})"
