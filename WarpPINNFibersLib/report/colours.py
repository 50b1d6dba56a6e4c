"""Colour scales that are identical for every subject, and legible with the common colour vision deficiencies."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from ..core.geometry import Array
from . import svg

# Cynthia Brewer's RdBu and YlGnBu, viridis, and the Okabe-Ito palette. None contrasts red with green.
_BLUE_RED = ("#053061", "#2166ac", "#4393c3", "#92c5de", "#f7f7f7", "#f4a582", "#d6604d", "#b2182b", "#67001f")
_LIGHT_DARK = ("#ffffd9", "#edf8b1", "#c7e9b4", "#7fcdbb", "#41b6c4", "#1d91c0", "#225ea8", "#253494", "#081d58")
_VIRIDIS = ("#440154", "#472d7b", "#3b528b", "#2c728e", "#21918c", "#28ae80", "#5ec962", "#addc30", "#fde725")
BLUE, ORANGE, GREEN, SKY, YELLOW = "#0072b2", "#d55e00", "#009e73", "#56b4e9", "#f0e442"
PINK, AMBER = "#cc79a7", "#e69f00"
MISSING = "#b4b4b4"


@dataclass(frozen=True)
class ColourScale:
    """A colour map whose `stops` are evenly spaced from `low` to `high`. Values outside that range are clamped."""

    low: float
    high: float
    stops: tuple[str, ...]
    tick_step: float

    def to_rgb(self, values: ArrayLike) -> Array:
        """Map values to colours.

        Args:
            values: Numbers of any shape.

        Returns:
            RGB [..., 3] from 0 to 1. NaN maps to the grey of a missing value.
        """
        numbers = np.asarray(values, float)
        positions = np.linspace(self.low, self.high, len(self.stops))
        channels = [np.interp(numbers, positions, channel) for channel in _parse_stops(self.stops)]
        return np.where(np.isnan(numbers)[..., None], _parse_hex(MISSING), np.stack(channels, -1))

    def to_hex(self, value: float | None) -> str:
        """Map one value to a colour.

        Args:
            value: A number, or None if it is missing.

        Returns:
            The colour as "#rrggbb".
        """
        return _format_hex(self.to_rgb(np.nan if value is None else value))

    def draw_bar(self, x: float, y: float, width: float, label: str) -> str:
        """Draw the colour bar, which is about 40 units high with its labels.

        Args:
            x: The left edge.
            y: The top edge.
            width: The bar's width.
            label: The title below the ticks.

        Returns:
            SVG markup.
        """
        last_index = len(self.stops) - 1
        stops = "".join(
            svg.build_element("stop", offset=index / last_index, stop_color=stop)
            for index, stop in enumerate(self.stops)
        )
        # Figures on one page have the same gradient ID only if they have the same stops.
        gradient_id = f"scale-{self.stops[0][1:]}"
        parts = [
            svg.build_element("defs", svg.build_element("linearGradient", stops, id=gradient_id)),
            svg.build_element("rect", x=x, y=y, width=width, height=9, fill=f"url(#{gradient_id})"),
        ]
        for value in np.arange(self.low, self.high + self.tick_step / 2, self.tick_step):
            tick_x = x + width * (value - self.low) / (self.high - self.low)
            parts.append(svg.draw_text(tick_x, y + 18, svg.format_number(round(value, 6)), 11, fill=svg.MUTED_COLOUR))
        return "".join(parts) + svg.draw_text(x + width / 2, y + 33, label, 12, fill=svg.MUTED_COLOUR)


STRAIN = {
    "circumferential": ColourScale(-30, 30, _BLUE_RED, 10),
    "radial": ColourScale(-100, 100, _BLUE_RED, 50),
    "longitudinal": ColourScale(-30, 30, _BLUE_RED, 10),
    "fiber": ColourScale(-30, 30, _BLUE_RED, 10),
}
"""By component, in percent. Blue is shortening and red is lengthening."""
FIBER_STRETCH = ColourScale(0.7, 1.3, _BLUE_RED, 0.1)
HELIX = ColourScale(-90, 90, _VIRIDIS, 30)
THICKNESS = ColourScale(0, 24, _LIGHT_DARK, 4)
THICKENING = ColourScale(-100, 100, _BLUE_RED, 50)
TIME_TO_PEAK = ColourScale(0, 800, _LIGHT_DARK, 200)
CYCLE_PERCENT = ColourScale(0, 80, _LIGHT_DARK, 20)
QUALITY = ColourScale(0, 1, _VIRIDIS, 0.25)


def select_text_colour(background: str) -> str:
    """Select a legible text colour.

    Args:
        background: The fill as "#rrggbb".

    Returns:
        Black or white, whichever has more contrast.
    """
    red, green, blue = (channel**2.2 for channel in _parse_hex(background))
    luminance = 0.2126 * red + 0.7152 * green + 0.0722 * blue
    return "#000" if luminance > 0.22 else "#fff"


@cache
def _parse_stops(stops: tuple[str, ...]) -> Array:
    return np.transpose([_parse_hex(stop) for stop in stops])


def _parse_hex(colour: str) -> list[float]:
    return [byte / 255 for byte in bytes.fromhex(colour[1:])]


def _format_hex(rgb: Array) -> str:
    return "#" + bytes(round(255 * channel) for channel in rgb.tolist()).hex()
