"""The fiber field at end-diastole, as lines coloured by helix angle."""

import numpy as np

from ..core.geometry import Array
from ..results.result import Result
from . import colours, svg
from .viewpoint import compute_apex_view_axes

_PANEL_SIZE, _HEIGHT = 210, 310
_MAX_POINTS = 16_000
_HELIX_STEP_DEGREES = 10
_LAYER_NAMES = ("Inner third", "Middle third", "Outer third")
_HULL_DIRECTIONS = np.exp(2j * np.pi * np.arange(90) / 90).view(float).reshape(-1, 2)


def draw_fiber_views(result: Result) -> str:
    """Draw the fibers in each transmural third from the front, and in the whole wall from the apex.

    Args:
        result: The result. The front views have its base up and its septum on the left.

    Returns:
        An SVG document.
    """
    frame, fibers = result.measurements.end_diastole_frame, result.fiber_lines
    axes = np.array(compute_apex_view_axes(result.geometry))
    wall, points = result.wall.points[frame] @ axes.T, fibers.points[frame] @ axes.T
    box_centre, size = (wall.max(0) + wall.min(0)) / 2, np.ptp(wall, axis=0).max()
    wall, points = ((shape - box_centre) * (_PANEL_SIZE - 16) / size for shape in (wall, points))
    lines = fibers.lines[:: 1 + len(points) // _MAX_POINTS]
    midpoint_indices = [line[len(line) // 2] for line in lines]
    layer_indices = _find_layer_indices(points[midpoint_indices], wall, result.wall.depth)
    helix = np.round(fibers.helix_degrees[midpoint_indices] / _HELIX_STEP_DEGREES) * _HELIX_STEP_DEGREES
    right, front, base = points[midpoint_indices].T

    # A side view omits the far wall, whose lines would cross the near ones and obscure their handedness.
    panels = [
        (name, 2, (layer_indices == layer_index) & (front > -0.3 * abs(right)))
        for layer_index, name in enumerate(_LAYER_NAMES)
    ]
    parts = [svg.draw_heading(8, 14, "Fibers at end-diastole", "start")]
    for panel_index, (name, vertical_axis, is_visible) in enumerate([*panels, ("From the apex", 1, base < 0)]):
        centre = np.array([(panel_index + 0.5) * _PANEL_SIZE, 48 + _PANEL_SIZE / 2])
        outline, projected_points = (centre + shape[:, [0, vertical_axis]] * [1, -1] for shape in (wall, points))
        parts += [svg.draw_text(centre[0], 40, name, 11, fill=svg.MUTED_COLOUR), _draw_convex_hull(outline)]
        for layer_index, angle in sorted({*zip(layer_indices[is_visible], helix[is_visible], strict=True)}):
            line_indices = np.flatnonzero(is_visible & (layer_indices == layer_index) & (helix == angle))
            path_data = "".join(svg.format_path_data(projected_points[lines[n]]) for n in line_indices)
            parts.append(svg.draw_path(path_data, colours.HELIX.to_hex(angle), 1.7))
    parts.append(
        colours.HELIX.draw_bar(2 * _PANEL_SIZE - 130, _HEIGHT - 42, 260, "Helix angle (°), positive is right-handed")
    )
    return svg.build_document(4 * _PANEL_SIZE, _HEIGHT, "Fibers at end-diastole", parts)


def _find_layer_indices(points: Array, wall: Array, depth: Array) -> Array:
    """Return the transmural third (0 to 2) of points [n, 3], from the nearest vertices of the two surfaces."""
    inner, outer = (
        surface[((surface**2).sum(1) - 2 * points @ surface.T).argmin(1)]
        for surface in (wall[depth < 0.1], wall[depth > 0.9])
    )
    depth_fraction = ((points - inner) * (outer - inner)).sum(1) / np.maximum(((outer - inner) ** 2).sum(1), 1e-12)
    return np.digitize(depth_fraction, [1 / 3, 2 / 3])


def _draw_convex_hull(points: Array) -> str:
    hull = points[(points @ _HULL_DIRECTIONS.T).argmax(0)]
    return svg.build_element("path", d=svg.format_path_data(hull) + "Z", fill="#f3f5f8", stroke=svg.GRID_COLOUR)
