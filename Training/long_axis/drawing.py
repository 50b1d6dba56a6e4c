"""Curves, and the raster canvas on which a synthetic long-axis view is drawn.

Points are (x, y) in mm. The origin is the center of the LV's base, y points to the apex, and x to the lateral wall in
the 4-chamber view, the inferolateral wall in the 3-chamber view, and the inferior wall in the 2-chamber view.
"""

from enum import IntEnum
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from WarpPINNFibersLib.core.geometry import Array
from WarpPINNFibersLib.segmentation.long_axis.labels import Label

CANVAS_SIZE = 256
"""Side length in pixels of every training image. A synthetic one has 1 mm pixels."""
SPLINE_SAMPLE_COUNT = 6
"""Samples per span between two control points."""
_SUPERSAMPLING = 2
_ORIGIN_MM = np.array([138, 108])


class Tissue(IntEnum):
    """A region that is rendered with one random intensity."""

    LUNG = 0
    MYOCARDIUM = 1
    MUSCLE = 2
    LIVER = 3
    VISCERA = 4
    FAT = 5
    EPICARDIAL_FAT = 6
    FLUID = 7
    LV_BLOOD = 8
    RV_BLOOD = 9
    LA_BLOOD = 10
    RA_BLOOD = 11
    AORTIC_BLOOD = 12
    VESSEL_BLOOD = 13
    VESSEL_WALL = 14
    SIGNAL_VOID = 15


class Canvas:
    """Three rasters: the tissue, the label, and the partial volume of muscle in blood. Later shapes cover earlier."""

    def __init__(self) -> None:
        self._images = [Image.new("L", (CANVAS_SIZE * _SUPERSAMPLING,) * 2) for _ in range(3)]
        self._tissues, self._labels, self._muscle = (ImageDraw.Draw(image) for image in self._images)

    def fill_polygon(self, points: Array, tissue: Tissue | None, label: Label | None = None) -> None:
        """Fill the polygon `points` [n, 2] with `tissue` and `label`. None leaves that raster unchanged."""
        for raster, value in ((self._tissues, tissue), (self._labels, label)):
            if value is not None:
                raster.polygon(_to_pixels(points), fill=int(value))

    def draw_line(self, points: Array, width_mm: float, tissue: Tissue) -> None:
        """Draw the polyline `points` [n, 2] in `tissue`, with round ends."""
        self._tissues.line(_to_pixels(points), int(tissue), max(round(width_mm * _SUPERSAMPLING), 1), "curve")
        if width_mm > 3:
            for end in points[[0, -1]]:
                self._tissues.ellipse(_to_pixels(end + np.outer([-0.5, 0.5], [width_mm] * 2)), int(tissue))

    def fill_muscle(self, points: Array, fraction: float) -> None:
        """Set the muscle's partial volume within the polygon `points` [n, 2] to `fraction`, from 0 to 1."""
        self._muscle.polygon(_to_pixels(points), fill=int(255 * min(fraction, 1)))

    def draw_muscle(self, points: Array, width_mm: float, fraction: float) -> None:
        """Set the muscle's partial volume along the polyline `points` [n, 2] to `fraction`, from 0 to 1."""
        self._muscle.line(_to_pixels(points), int(255 * min(fraction, 1)), max(round(width_mm * _SUPERSAMPLING), 1))

    def to_array(self) -> Array:
        """Return tissues, labels and muscle fractions (0 to 255) as uint8 [3, CANVAS_SIZE, CANVAS_SIZE]."""
        rasters = [image.resize((CANVAS_SIZE,) * 2, Image.Resampling.NEAREST) for image in self._images[:2]]
        return np.stack([*map(np.asarray, rasters), np.asarray(self._images[2].reduce(_SUPERSAMPLING))])


def interpolate_spline(control_points: ArrayLike, is_closed: bool = False) -> Array:
    """Return points [m, 2] on the Catmull-Rom spline through `control_points` [n, 2]."""
    points = np.asarray(control_points, float)
    return _build_spline_matrix(len(points), is_closed) @ points


def compute_normals(curve: Array) -> Array:
    """Return the unit normals [n, 2] of `curve` [n, 2]. They point outwards if it runs from -x through +y to +x."""
    tangents = np.gradient(curve, axis=0)
    return tangents[:, ::-1] * [-1, 1] / (np.linalg.norm(tangents, axis=1, keepdims=True) + 1e-9)


def build_blob(rng: np.random.Generator, center: ArrayLike, radii: ArrayLike, roughness: float = 0.1) -> Array:
    """Return the outline [n, 2] of a randomly rotated ellipse, whose radius varies by the fraction `roughness`."""
    angles = np.arange(8) * np.pi / 4
    points = np.stack([np.cos(angles), np.sin(angles)], 1) * radii * rng.normal(1, roughness, (8, 1))
    return interpolate_spline(rotate_points(points, rng.uniform(0, 180)) + center, is_closed=True)


def rotate_points(points: ArrayLike, angle_degrees: float) -> Array:
    """Return `points` [..., 2] rotated about the origin, from x towards y."""
    cosine, sine = np.cos(np.radians(angle_degrees)), np.sin(np.radians(angle_degrees))
    return np.asarray(points) @ np.array([[cosine, sine], [-sine, cosine]])


def _to_pixels(points: Array) -> list[float]:
    return ((points + _ORIGIN_MM) * _SUPERSAMPLING).ravel().tolist()  # type: ignore[no-any-return]


@cache
def _build_spline_matrix(point_count: int, is_closed: bool) -> Array:
    span_count = point_count - (not is_closed)
    spans, t = np.divmod(np.arange(span_count * SPLINE_SAMPLE_COUNT + 1) / SPLINE_SAMPLE_COUNT, 1)
    basis = np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]]) / 2
    indices = spans.astype(int)[:, None] + np.arange(-1, 3)
    indices = indices % point_count if is_closed else indices.clip(0, point_count - 1)
    matrix = np.zeros((len(t), point_count))
    np.add.at(matrix, (np.arange(len(t))[:, None], indices), t[:, None] ** np.arange(4) @ basis)
    return matrix
