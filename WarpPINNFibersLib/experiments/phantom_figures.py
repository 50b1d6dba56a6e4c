"""The phantom's two figures, modelled on the paper's figure 3. The first series in each is the true motion."""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from ..core.geometry import Array
from ..phantoms.cylinder import R_ENDO, R_EPI, Z_TOP
from ..report import colours, svg
from ..report.axes import Axis, draw_x_axis, draw_y_axis

_HEIGHTS = (Z_TOP, 0.0, -Z_TOP)
_RADII = np.outer([-1, 1], np.linspace(R_ENDO, R_EPI, 31))
PROFILE_POINTS = np.array([np.stack([_RADII / 2**0.5, _RADII / 2**0.5, 0 * _RADII + z], -1) for z in _HEIGHTS])
"""Points [height, side, point, 3] where the diagonal x = y crosses the wall, on both caps and at z = 0."""

_COLOURS = (svg.TEXT_COLOUR, colours.ORANGE, colours.BLUE, colours.GREEN)
_PANEL_WIDTH, _PANEL_HEIGHT = 250, 190
_VIOLIN_WIDTH, _BIN_COUNT, _SMOOTHING_SIGMA = 150, 150, 0.012


def plot_displacement_profiles(displacements: Mapping[str, Array]) -> str:
    """Plot the displacement along the diagonal.

    Args:
        displacements: u in mm at `PROFILE_POINTS`, by series name. At most four series.

    Returns:
        An SVG document.
    """
    title = "Displacement along the diagonal x = y (mm)"
    elements = [svg.draw_heading(12, 16, title, "start")]
    for index, (name, colour) in enumerate(zip(displacements, _COLOURS, strict=False)):
        left, top = 12 + 370 * (index % 2), 38 + 16 * (index // 2)
        elements += [
            svg.draw_line([(left, top), (left + 20, top)], colour, 2),
            svg.draw_text(left + 26, top, name, 11, "start"),
        ]
    values = np.array(list(displacements.values()))
    for row, column in np.ndindex(3, 3):
        left, top = column * _PANEL_WIDTH + 42, row * _PANEL_HEIGHT + 92
        x = Axis(-30, 30, left, left + _PANEL_WIDTH - 56)
        y = Axis.from_values(values[..., column], top + _PANEL_HEIGHT - 62, top)
        elements.append(
            svg.draw_text(x(0).item(), top - 12, f"u{'xyz'[column]} at z = {svg.format_number(_HEIGHTS[row])}")
        )
        elements += [draw_y_axis(y, x.start, x.end), draw_x_axis(x, y.start, "x = y (mm)")]
        for index, fit_values in enumerate(values[:, row, ..., column]):
            for x_values, y_values in zip(PROFILE_POINTS[row, ..., 0], fit_values, strict=True):
                elements.append(
                    svg.draw_line(np.stack([x(x_values), y(y_values)], 1), _COLOURS[index], 1.3 if index else 3)
                )
    return svg.build_document(3 * _PANEL_WIDTH, 3 * _PANEL_HEIGHT + 72, title, elements)


def plot_stretch_distributions(stretches: Mapping[str, Array], volumes: Array) -> str:
    """Plot volume-weighted violins of the squared fiber stretch, each with its range and mean.

    Args:
        stretches: λf² [n] by series name. At most four series.
        volumes: The volume [n] that each point represents.

    Returns:
        An SVG document.
    """
    title, width = "Fiber stretch λf² over the cylinder", 60 + _VIOLIN_WIDTH * len(stretches)
    y = Axis.from_values(np.concatenate(list(stretches.values())), 300, 40, (0.6, 1.1))
    elements = [svg.draw_heading(12, 16, title, "start"), draw_y_axis(y, 44, width - 10)]
    elements.append(svg.draw_line([(44, y(1).item()), (width - 10, y(1).item())], svg.MUTED_COLOUR, 1, "4 3"))
    for index, ((name, values), colour) in enumerate(zip(stretches.items(), _COLOURS, strict=False)):
        centre_x = 50 + _VIOLIN_WIDTH * (index + 0.5)
        density, edges = np.histogram(values, _BIN_COUNT, weights=volumes)
        density, bin_y = (
            ndimage.gaussian_filter1d(density, _SMOOTHING_SIGMA / (edges[1] - edges[0])),
            y((edges[1:] + edges[:-1]) / 2),
        )
        half_width = 0.4 * _VIOLIN_WIDTH * density / density.max()
        outline = np.concatenate(
            [np.stack([centre_x + half_width, bin_y], 1), np.stack([centre_x - half_width, bin_y], 1)[::-1]]
        )
        elements.append(svg.build_element("path", d=svg.format_path_data(outline) + "Z", fill=colour, fill_opacity=0.3))
        elements.append(svg.draw_line([(centre_x, bin_y[0]), (centre_x, bin_y[-1])], colour, 1.5))
        elements.append(
            svg.build_element("circle", cx=centre_x, cy=y(np.average(values, weights=volumes)).item(), r=4, fill=colour)
        )
        elements += [
            svg.draw_text(centre_x, 316 + 13 * line_index, text) for line_index, text in enumerate(name.split(", "))
        ]
    return svg.build_document(width, 320 + 13 * max(name.count(", ") + 1 for name in stretches), title, elements)
