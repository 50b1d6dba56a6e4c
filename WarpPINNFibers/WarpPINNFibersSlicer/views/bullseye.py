"""A view that shows the report's bull's-eye and can be clicked."""

import re
from collections.abc import Callable
from typing import Any

import qt

OVERSAMPLING = 2
"""Pixmap pixels per logical pixel of the widget, which keeps the text sharp on a high-DPI screen."""

_SIZE_PATTERN = re.compile(r' width="(\d+)" height="(\d+)"')


class BullseyeView(qt.QWidget):
    """Scales an SVG drawing to fit. It paints in logical pixels, so the device pixel ratio cannot crop the drawing."""

    def __init__(self) -> None:
        qt.QWidget.__init__(self)
        self.svg = ""
        self._on_click: Callable[[float, float], None] | None = None
        self.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Ignored)

    def set_drawing(self, svg: str, on_click: Callable[[float, float], None] | None = None) -> None:
        """Show `svg`, or nothing if it is empty. `on_click` gets x and y in the drawing's units."""
        self.svg, self._on_click = svg, on_click
        self.update()

    def compute_placement(self) -> tuple[int, int, int, int, float]:
        """Return the drawing's left, top, width and height in logical pixels, and its scale factor."""
        size = _SIZE_PATTERN.search(self.svg)
        assert size, "The report's SVG must have width and height attributes."
        zoom = max(min(self.width / int(size[1]), self.height / int(size[2])), 0.01)
        width, height = round(zoom * int(size[1])), round(zoom * int(size[2]))
        return (self.width - width) // 2, (self.height - height) // 2, width, height, zoom

    def paintEvent(self, event: Any) -> None:
        """Rasterise the SVG at the current size."""
        painter = qt.QPainter(self)
        try:
            painter.fillRect(0, 0, self.width, self.height, qt.QColor("white"))
            if self.svg:
                left, top, width, height, _zoom = self.compute_placement()
                resized_svg = _SIZE_PATTERN.sub(
                    f' width="{OVERSAMPLING * width}" height="{OVERSAMPLING * height}"', self.svg, 1
                )
                pixmap = qt.QPixmap()
                pixmap.loadFromData(qt.QByteArray(resized_svg.encode("ascii", "xmlcharrefreplace")), "SVG")
                painter.setRenderHint(qt.QPainter.SmoothPixmapTransform)
                painter.drawPixmap(left, top, width, height, pixmap)
        finally:
            painter.end()

    def mousePressEvent(self, event: Any) -> None:
        """Call the click handler with the position of `event` in the drawing's units."""
        if self.svg and self._on_click:
            left, top, _width, _height, zoom = self.compute_placement()
            self._on_click((event.pos().x() - left) / zoom, (event.pos().y() - top) / zoom)
