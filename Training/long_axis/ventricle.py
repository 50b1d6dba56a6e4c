"""A random left ventricle in a long-axis section, at a random cardiac phase. Coordinates are as in drawing.py."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from WarpPINNFibersLib.core.geometry import Array
from WarpPINNFibersLib.segmentation.long_axis.labels import Label

from .drawing import SPLINE_SAMPLE_COUNT, Canvas, Tissue, build_blob, compute_normals, interpolate_spline, rotate_points

_LEVELS = np.array([0, 0.08, 0.22, 0.42, 0.62, 0.8, 0.93, 1])
"""Of the control points of each side, from the base (0) to the apex (1)."""
_SIGNED_LEVELS = np.concatenate([_LEVELS - 1, 1 - _LEVELS[-2::-1]])
_CONTOUR_LEVELS = np.interp(np.arange(14 * SPLINE_SAMPLE_COUNT + 1) / SPLINE_SAMPLE_COUNT, range(15), _SIGNED_LEVELS)
"""Of the contours' points: -1 at the hinge on the -x side, 0 at the apex, and 1 at the hinge on the +x side."""


@dataclass(frozen=True, eq=False)
class Ventricle:
    """Both borders [n, 2], from the hinge on the -x side through the apex to the other hinge."""

    endocardium: Array
    epicardium: Array
    contraction: float
    """0 at end-diastole, and up to 1 at the end-systole of a strong heart."""
    is_valve_open: bool

    def get_point(self, side: int, level: float, depth: float = 0) -> Array:
        """Return a point of the wall.

        Args:
            side: The sign of x.
            level: 0 at the base and 1 at the apex.
            depth: 0 on the endocardium and 1 on the epicardium.
        """
        contour = self.endocardium + depth * (self.epicardium - self.endocardium)
        return np.array([np.interp(side * (1 - level), _CONTOUR_LEVELS, values) for values in contour.T])

    def get_cavity_point(self, side: int, level: float, inset: float) -> Array:
        """Return the point that lies the fraction `inset` of the cavity's width from `side`, at `level`."""
        return (1 - inset) * self.get_point(side, level) + inset * self.get_point(-side, level)


def build_ventricle(rng: np.random.Generator, view_name: str) -> Ventricle:
    """Return a normal, dilated or hypertrophic ventricle, as the view `view_name` sections it."""
    is_dilated, is_hypertrophic = rng.multinomial(1, [0.17, 0.3, 0.53])[:2]
    contraction = rng.choice([0, rng.random(), 1], p=[0.25, 0.45, 0.3]) * rng.uniform(0.7, 1) * (1 - 0.6 * is_dilated)
    length = rng.uniform(80, 104) * (1 - contraction * rng.uniform(0.12, 0.25))
    radius = rng.uniform(21, 29) + is_dilated * rng.uniform(3, 11) + 2 * (view_name == "2ch")
    annulus = rng.uniform(19, 29) if view_name == "3ch" else rng.uniform(13.5, 22) + 2 * is_dilated
    annulus *= 1 - 0.15 * contraction
    taper = rng.uniform(0.65, 1.5) * (1 - 0.25 * is_dilated) + 0.45 * contraction * rng.random()
    narrowing = 1 - contraction * rng.uniform(0.28, 0.5)
    wall_mm, apex_mm = rng.uniform(4.5, 9.5), rng.uniform(2, 5.5)
    thickening = 1 + contraction * rng.uniform(0.35, 0.95)
    hypertrophy = is_hypertrophic * _sample_hypertrophy(rng, has_septum=view_name != "2ch")
    half_widths, thicknesses = np.empty((2, 2, len(_LEVELS)))
    for index, is_septum in enumerate([view_name != "2ch", False]):
        profile = np.array([1, 0.92, 1, 0.98, 0.86, 0.65, 0.38, 0]) ** taper * rng.normal(1, 0.045, 8)
        half_width = radius * narrowing * profile * rng.normal(0.9 if is_septum else 1.06, 0.06)
        half_width[0] = annulus
        half_width[1] += (annulus - half_width[1]) * rng.uniform(0.4 if is_septum else 0.05, 0.9 if is_septum else 0.6)
        half_width[2] -= is_septum * (rng.random() < 0.35) * rng.uniform(0, 6)  # A sigmoid septum.
        thickness = wall_mm * rng.normal(1.1 if is_septum else 0.95, 0.1) * rng.normal(1, 0.08, 8)
        thickness *= [rng.uniform(0.3, 0.6 if is_septum else 0.9), rng.uniform(0.7, 1), 1.05, 1, 0.92, 0.8, 0.7, 1]
        thickness[-1], thickness[-2] = apex_mm, (apex_mm + thickness[-2]) / 2
        thickness *= 1 + (thickening - 1) * np.array([0.5, 0.8, 1, 1, 1, 1, 0.8, 0.6])
        if rng.random() < 0.08:  # An infarct: thin and akinetic.
            scar = np.exp(-(((_LEVELS - rng.uniform(0.3, 0.9)) / 0.25) ** 2)) * (_LEVELS > 0)
            half_width, thickness = half_width + 0.6 * scar * thickness, thickness * (1 - 0.65 * scar)
        half_widths[index] = np.maximum(half_width - 0.55 * hypertrophy[index] * (_LEVELS > 0), rng.uniform(1, 3.5))
        thicknesses[index] = np.maximum(thickness + hypertrophy[index], 2)
    half_widths[:, -1] = 0
    length -= 0.8 * hypertrophy[:, -1].mean()
    levels = 1 - abs(_SIGNED_LEVELS)
    x = np.concatenate([-half_widths[0], half_widths[1, -2::-1]])
    y = length * levels + x * (1 - levels) * rng.normal(0, 0.15)
    y[[1, -2]] -= rng.uniform(0, 0.5, 2) * np.clip(half_widths[:, 1] - annulus, 0, 8)  # The wall curves to the annulus.
    x += rng.normal(0, 4) * 4 * levels * (1 - levels) * 0.7 + rng.normal(0, 4) * levels
    endocardium = interpolate_spline(np.stack([x, y], 1))
    thickness = np.interp(_CONTOUR_LEVELS, _SIGNED_LEVELS, np.concatenate([thicknesses[0], thicknesses[1, -2::-1]]))
    normals = compute_normals(ndimage.gaussian_filter1d(endocardium, 3, 0, mode="nearest"))
    epicardium = ndimage.gaussian_filter1d(endocardium + thickness[:, None] * normals, 1.5, 0, mode="nearest")
    return Ventricle(endocardium, epicardium, contraction, rng.random() < 0.55 - 0.5 * contraction)


def draw_ventricle(canvas: Canvas, rng: np.random.Generator, ventricle: Ventricle, has_septum: bool) -> None:
    """Draw the wall, the cavity, and the trabeculae and papillary muscles, which are labelled as cavity."""
    wall = np.vstack([ventricle.endocardium[:1], ventricle.epicardium, ventricle.endocardium[-1:]])
    canvas.fill_muscle(wall, 0)
    canvas.fill_polygon(np.vstack([wall, ventricle.endocardium[::-1]]), Tissue.MYOCARDIUM, Label.MYOCARDIUM)
    canvas.fill_polygon(ventricle.endocardium, Tissue.LV_BLOOD, Label.CAVITY)
    for side in (-1, 1):
        is_septum = has_septum and side < 0
        density = rng.random() * (0.35 if is_septum else 1)
        fraction = rng.uniform(0.15, 0.6) + 0.45 * ventricle.contraction
        levels = np.linspace(rng.uniform(0.1, 0.5), 1, 9)
        insets = density * rng.uniform(0.08, 0.3, 9) * np.linspace(0, 1.5, 9) ** 0.6
        for scale in (1, 0.5):
            band = [ventricle.get_cavity_point(side, *pair) for pair in zip(levels, scale * insets, strict=True)]
            outer = [ventricle.get_point(side, level, 0.3) for level in levels[::-1]]
            canvas.fill_muscle(np.vstack([interpolate_spline(band), outer]), fraction * (1.3 - 0.8 * scale))
        for level in rng.uniform(0.3, 0.98, rng.poisson(14 * density)):
            root = ventricle.get_cavity_point(side, level, rng.uniform(-0.02, 0.12))
            tip = ventricle.get_cavity_point(side, level - rng.uniform(0.02, 0.2), rng.uniform(0.03, 0.28))
            canvas.draw_muscle(np.array([root, tip]), rng.uniform(0.8, 2.8), rng.uniform(0.3, 1))
        if rng.random() < (0.08 if is_septum else 0.55):
            _draw_papillary_muscle(canvas, rng, ventricle, side)
    if rng.random() < 0.25:
        center = ventricle.get_cavity_point(1, rng.uniform(0.3, 0.7), rng.uniform(0.15, 0.6))
        canvas.fill_muscle(build_blob(rng, center, rng.uniform(1.5, 5.5, 2), 0.25), rng.uniform(0.3, 1))


def draw_valve(canvas: Canvas, rng: np.random.Generator, hinges: Array, is_open: bool, flow_sign: int = 1) -> None:
    """Draw two leaflets from `hinges` [2, 2], ordered by x. They open towards +y, or -y if `flow_sign` is -1."""
    span, fraction = hinges[1] - hinges[0], rng.uniform(0.05, 0.7)
    downstream = flow_sign * rotate_points(span, 90)
    coaptation = hinges[0] + rng.uniform(0.35, 0.7) * span + rng.uniform(-0.03, 0.28) * downstream
    for hinge in hinges:
        tip = coaptation
        if is_open:
            tip = hinge + rng.uniform(0, 0.7) * (coaptation - hinge) + rng.uniform(0.25, 0.65) * downstream
        leaflet = interpolate_spline([hinge, (hinge + tip) / 2 + rng.normal(-0.03, 0.04) * downstream, tip])
        canvas.draw_muscle(leaflet, rng.uniform(0.8, 2.2), fraction * rng.uniform(0.6, 1.3))
    if rng.random() < 0.1:  # The signal void of a jet.
        jet = np.array([coaptation, coaptation + rng.uniform(-0.8, 0.8) * downstream + rng.normal(0, 4, 2)])
        canvas.draw_muscle(jet, rng.uniform(2, 6), rng.uniform(0.2, 0.7))


def _sample_hypertrophy(rng: np.random.Generator, has_septum: bool) -> Array:
    """Return the added wall thickness in mm [side, level] of concentric, asymmetric or apical hypertrophy."""
    concentric = np.array([[0.2, 0.7, 1, 1, 1, 0.8, 0.6, 0.4]] * 2)
    pattern = rng.choice(["concentric", "asymmetric", "apical"], p=[0.35, 0.5, 0.15])
    if pattern == "concentric":
        return concentric * rng.uniform(2, 8)
    if pattern == "apical":
        return np.array([[0, 0, 0.1, 0.35, 0.8, 1, 1, 1]] * 2) * rng.uniform(4, 12)
    thickness = concentric * rng.uniform(0, 3)
    bulge = np.exp(-(((_LEVELS - rng.uniform(0.15, 0.55)) / rng.uniform(0.18, 0.45)) ** 2))
    thickness[0 if has_septum or rng.random() < 0.7 else 1] += concentric[0] * bulge * rng.uniform(5, 17)
    return thickness


def _draw_papillary_muscle(canvas: Canvas, rng: np.random.Generator, ventricle: Ventricle, side: int) -> None:
    root = ventricle.get_cavity_point(side, rng.uniform(0.55, 0.8), rng.uniform(-0.03, 0.12))
    tip = ventricle.get_cavity_point(side, rng.uniform(0.22, 0.45), rng.uniform(0.1, 0.38))
    across = (
        rotate_points(tip - root, 90) / np.linalg.norm(tip - root) * rng.uniform(1.5, 4 + 2 * ventricle.contraction)
    )
    middle = (root + tip) / 2 + rng.normal(0, 1.5, 2)
    outline = [root - across, middle - across, tip - 0.3 * across, tip + 0.3 * across, middle + across, root + across]
    canvas.fill_muscle(interpolate_spline(outline + rng.normal(0, 0.7, (6, 2)), is_closed=True), rng.uniform(0.45, 1.2))
    chord = np.array([tip, ventricle.get_cavity_point(side, 0.1, rng.uniform(0.2, 0.5))])
    canvas.draw_muscle(chord, 1, rng.uniform(0, 0.4))
