"""Bull's-eyes of the 16 AHA segments: seen from the apex, anterior on top, septum on the left, base outermost."""

import math
from collections import Counter
from collections.abc import Collection, Sequence

from ..anatomy.heart import LEFT_VENTRICLE
from ..anatomy.left_ventricle.aha import AHA_16
from ..measure.values import Value, format_peak_key
from ..results.result import Result
from . import colours, svg

BULLSEYE_SIZE = _WIDTH, _HEIGHT = 300, 356
_CENTRE_X, _CENTRE_Y = 150, 166
_RINGS = ((6, 86, 120), (6, 52, 86), (4, 15, 52))
"""Segment count, inner and outer radius: basal, mid and apical."""
_SECTORS = [
    (90 + 360 * n / count, 180 / count, inner_radius, outer_radius)
    for count, inner_radius, outer_radius in _RINGS
    for n in range(count)
]
"""For segments 1 to 16: the centre angle and half the span in degrees, and the inner and outer radius."""


def draw_strain_bullseye(result: Result, component: str) -> str:
    """Draw the bull's-eye of a peak strain.

    Args:
        result: The result, whose left ventricle is shown.
        component: "circumferential", "radial", "longitudinal" or "fiber".

    Returns:
        An SVG document.
    """
    caption = f"{result.measurements.strain_measure.title()} strain (%)"
    return draw_regional_bullseye(result, format_peak_key(component), colours.STRAIN[component], caption)


def draw_regional_bullseye(result: Result, key: str, scale: colours.ColourScale, caption: str | None = None) -> str:
    """Draw the bull's-eye of a regional measurement.

    Args:
        result: The result, whose left ventricle is shown.
        key: A key of `Measurements.regional`.
        scale: The colour scale.
        caption: The colour bar's label. None selects the measurement's unit.

    Returns:
        An SVG document.
    """
    measurements = result.measurements
    values = measurements.segment_values(key)
    excluded_numbers = [measurements.segments.index(segment) + 1 for segment in measurements.excluded_segments]
    return draw_bullseye(values, scale, caption or values[0].unit, excluded_numbers)


def draw_time_to_peak_bullseye(result: Result) -> str:
    """Draw the bull's-eye of the time to peak circumferential strain.

    Args:
        result: The result. Without frame times, the values are percentages of the cycle.

    Returns:
        An SVG document.
    """
    key, measurements = "time_to_peak_circumferential", result.measurements
    if measurements.times_ms is None and f"{key}_share" in measurements.regional:
        return draw_regional_bullseye(result, f"{key}_share", colours.CYCLE_PERCENT)
    return draw_regional_bullseye(result, key, colours.TIME_TO_PEAK)


def draw_bullseye(
    values: Sequence[Value], scale: colours.ColourScale, caption: str, excluded_numbers: Collection[int] = ()
) -> str:
    """Draw a bull's-eye.

    Args:
        values: The values of segments 1 to 16.
        scale: The colour scale.
        caption: The colour bar's label.
        excluded_numbers: The numbers of the segments to leave white.

    Returns:
        An SVG document of `BULLSEYE_SIZE`.
    """
    label = values[0].label
    parts = [svg.draw_heading(_CENTRE_X, 14, label, max_width=_WIDTH - 8)]
    if all(value.value is None for value in values):
        reason = Counter(value.missing for value in values).most_common(1)[0][0]
        return svg.build_document(
            _WIDTH, _HEIGHT, label, [*parts, svg.draw_missing_placeholder(_WIDTH, 32, _HEIGHT - 42, reason)]
        )
    # Percentages have no decimals, so that they fit the sectors.
    decimals = 0 if values[0].unit.startswith("%") else values[0].decimals
    parts += [_draw_wall_labels(), scale.draw_bar(40, 312, 220, caption)]
    for segment_number, (value, segment) in enumerate(zip(values, AHA_16.segments, strict=True), 1):
        fill, value_text = (
            scale.to_hex(value.value),
            "n/a" if value.value is None else svg.format_number(value.value, decimals),
        )
        if segment_number in excluded_numbers:
            fill, value_text = "#ffffff", "excl."
        centre_degrees, _, inner_radius, outer_radius = _SECTORS[segment_number - 1]
        (x, y), text_colour = (
            _from_polar(centre_degrees, (inner_radius + outer_radius) / 2),
            colours.select_text_colour(fill),
        )
        segment_id = svg.format_region_id(LEFT_VENTRICLE, segment.key)
        parts += [
            svg.build_element(
                "path",
                d=build_segment_path(segment_number),
                fill=fill,
                stroke=svg.TEXT_COLOUR,
                stroke_width=0.6,
                data_segment=segment_id,
            ),
            svg.draw_text(x, y - 8, str(segment_number), 9, fill=text_colour),
            svg.draw_text(
                x, y + 4, value_text, 13 if len(value_text) < 4 else 11, fill=text_colour, font_weight="bold"
            ),
        ]
    return svg.build_document(_WIDTH, _HEIGHT, label, parts)


def find_segment_at(x: float, y: float) -> int | None:
    """Find the AHA segment at a point of a bull's-eye.

    Args:
        x: The horizontal position in SVG units.
        y: The vertical position in SVG units.

    Returns:
        The segment number from 1 to 16, or None outside the sectors.
    """
    radius, degrees = math.hypot(x - _CENTRE_X, y - _CENTRE_Y), math.degrees(math.atan2(_CENTRE_Y - y, x - _CENTRE_X))
    for segment_number, (centre_degrees, half_span, inner_radius, outer_radius) in enumerate(_SECTORS, 1):
        if inner_radius <= radius <= outer_radius and abs((degrees - centre_degrees + 180) % 360 - 180) <= half_span:
            return segment_number
    return None


def build_segment_path(segment_number: int) -> str:
    """Build the outline of a sector.

    Args:
        segment_number: The AHA segment, from 1 to 16.

    Returns:
        SVG path data.
    """
    centre_degrees, half_span, inner_radius, outer_radius = _SECTORS[segment_number - 1]
    corners = (
        (centre_degrees - half_span, outer_radius),
        (centre_degrees + half_span, outer_radius),
        (centre_degrees + half_span, inner_radius),
        (centre_degrees - half_span, inner_radius),
    )
    a, b, c, d = ("{:.2f} {:.2f}".format(*_from_polar(*corner)) for corner in corners)
    return f"M{a}A{outer_radius} {outer_radius} 0 0 0 {b}L{c}A{inner_radius} {inner_radius} 0 0 1 {d}Z"


def _from_polar(degrees: float, radius: float) -> tuple[float, float]:
    """Convert polar coordinates, anticlockwise from the right, to an SVG position."""
    angle = math.radians(degrees)
    return _CENTRE_X + radius * math.cos(angle), _CENTRE_Y - radius * math.sin(angle)


def _draw_wall_labels() -> str:
    labels = []
    for name, degrees, rotation in (
        ("Anterior", 90, 0),
        ("Septal", 180, -90),
        ("Inferior", 270, 0),
        ("Lateral", 0, 90),
    ):
        x, y = _from_polar(degrees, _RINGS[0][2] + 10)
        labels.append(
            svg.draw_text(x, y, name, 12, fill=svg.MUTED_COLOUR, transform=f"rotate({rotation} {x:.1f} {y:.1f})")
        )
    return "".join(labels)
