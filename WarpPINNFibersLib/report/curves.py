"""Curves through the cardiac cycle."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..anatomy.heart import LEFT_VENTRICLE, Region
from ..core.geometry import Array
from ..measure.values import Curve, Measurements
from ..results.result import Result
from . import colours, svg
from .axes import Axis, draw_x_axis, draw_y_axis

_WIDTH, _HEIGHT = 420, 272
_LEFT, _RIGHT, _TOP, _BOTTOM = 40, 406, 42, 204
_MAX_POINTS = 400
_MARK_HALF_WIDTH = 24
_BAND_COLOUR = "#c6dbef"
_STRAIN_RANGE = {"circumferential": (-30, 10), "radial": (-20, 80), "longitudinal": (-30, 10), "fiber": (-30, 10)}
_MIN_HUMAN_SCALE = 0.5
"""Below this scale, axes are fitted to the data. On the default range, a mouse's volume would be indistinguishable from
0.
"""


@dataclass(frozen=True)
class _LineStyle:
    """A line style. The dash pattern duplicates the colour's meaning, for greyscale print."""

    colour: str
    width: float
    dashes: str | None = None


@dataclass(frozen=True, eq=False)
class _Trace:
    """A curve with its style. A chart's first trace is its primary one, and is drawn on top."""

    name: str
    """The legend entry; empty for none."""
    curve: Curve
    style: _LineStyle
    region_id: str | None = None


_PRIMARY_STYLE = _LineStyle(svg.TEXT_COLOUR, 2.4)
_SECONDARY_STYLES = (
    _LineStyle(colours.BLUE, 1.6, "7 3"),
    _LineStyle(colours.GREEN, 1.6, "7 2 2 2"),
    _LineStyle(colours.ORANGE, 1.6, "2 2"),
    _LineStyle(colours.PINK, 1.6),
)
_WALL_COLOURS = {
    "anterior": colours.AMBER,
    "anteroseptal": colours.SKY,
    "inferoseptal": colours.BLUE,
    "inferior": colours.GREEN,
    "inferolateral": colours.PINK,
    "anterolateral": colours.ORANGE,
}
_APICAL_WALLS = {"septal": "inferoseptal", "lateral": "anterolateral"}
_LEVEL_DASHES = {"basal": None, "mid": "6 2", "apical": "1.5 2"}


def draw_strain_curves(result: Result, component: str, chamber: str = LEFT_VENTRICLE) -> str:
    """Draw a chamber's global strain and the strain of each level.

    Args:
        result: The result.
        component: One of the chamber's strain components.
        chamber: A key of `result.chambers`.

    Returns:
        An SVG document.
    """
    measurements = result.chambers[chamber].measurements
    global_region, *levels = measurements.regions.groups
    traces = [_build_strain_trace(measurements, component, global_region, _PRIMARY_STYLE)]
    for index, level in enumerate(levels or measurements.regions.segments):
        traces.append(
            _build_strain_trace(measurements, component, level, _SECONDARY_STYLES[index % len(_SECONDARY_STYLES)])
        )
    return _draw_chart(measurements, traces, _STRAIN_RANGE[component], _format_strain_measure(measurements))


def draw_segment_curves(result: Result, component: str) -> str:
    """Draw the strain of each AHA segment. The colour encodes the wall, and the dash pattern the level.

    Args:
        result: The result.
        component: One of the left ventricle's strain components.

    Returns:
        An SVG document.
    """
    measurements = result.measurements
    traces = []
    for segment in measurements.regions.segments:
        _, level, wall = segment.label.split()
        style = _LineStyle(_WALL_COLOURS[_APICAL_WALLS.get(wall, wall)], 1.2, _LEVEL_DASHES[level])
        traces.append(replace(_build_strain_trace(measurements, component, segment, style), name=""))
    legend = {wall.capitalize(): _LineStyle(colour, 3) for wall, colour in _WALL_COLOURS.items()}
    legend |= {level.capitalize(): _LineStyle(svg.MUTED_COLOUR, 1.2, dashes) for level, dashes in _LEVEL_DASHES.items()}
    title = f"{component.capitalize()} strain by segment (%)"
    return _draw_chart(
        measurements, traces, _STRAIN_RANGE[component], _format_strain_measure(measurements), title, legend
    )


def draw_strain_2d_curves(result: Result, component: str) -> str:
    """Draw the in-plane strain, as feature tracking measures it.

    Args:
        result: A result with 2D strain curves.
        component: "longitudinal", "circumferential" or "radial".

    Returns:
        An SVG document.
    """
    abbreviation = {"longitudinal": "gls", "circumferential": "gcs", "radial": "grs"}[component]
    names = {f"{abbreviation}_2d_wall": "Whole wall", f"{abbreviation}_2d_endo": "Endocardial"}
    names |= {f"{abbreviation}_2d_wall_{chamber_count}ch": f"{chamber_count}-chamber" for chamber_count in (2, 3, 4)}
    curves, styles = result.measurements.curves, (_PRIMARY_STYLE, _SECONDARY_STYLES[-1], *_SECONDARY_STYLES)
    traces = [
        _Trace(name, curves[key], style)
        for (key, name), style in zip(names.items(), styles, strict=False)
        if key in curves
    ]
    return _draw_chart(result.measurements, traces, _STRAIN_RANGE[component], title=f"{abbreviation.upper()} (2D; %)")


def draw_volume_curve(result: Result, chamber: str = LEFT_VENTRICLE) -> str:
    """Draw a chamber's cavity volume.

    Args:
        result: The result.
        chamber: A key of `result.chambers`.

    Returns:
        An SVG document.
    """
    return _draw_single_curve(result, chamber, "cavity_volume", 200)


def draw_excursion_curve(result: Result, key: str, chamber: str = LEFT_VENTRICLE) -> str:
    """Draw the excursion of a valve's annulus.

    Args:
        result: The result.
        key: "mitral_excursion" or "tricuspid_excursion".
        chamber: A key of `result.chambers`.

    Returns:
        An SVG document.
    """
    return _draw_single_curve(result, chamber, key, 25)


def draw_twist_curves(result: Result) -> str:
    """Draw the twist, and the basal and apical rotations.

    Args:
        result: The result.

    Returns:
        An SVG document.
    """
    curves = result.measurements.curves
    traces = [
        _Trace("Twist", curves["twist"], _PRIMARY_STYLE),
        _Trace("Basal rotation", curves["basal_rotation"], _SECONDARY_STYLES[0]),
        _Trace("Apical rotation", curves["apical_rotation"], _SECONDARY_STYLES[2]),
    ]
    return _draw_chart(result.measurements, traces, (-10, 15))


def draw_fiber_stretch_curve(result: Result) -> str:
    """Draw the mean fiber stretch in the wall, with its 5th to 95th percentile.

    Args:
        result: The result.

    Returns:
        An SVG document.
    """
    return _draw_curve_with_range(result.measurements, "fiber_stretch", (0.6, 1.2))


def draw_volume_ratio_curve(result: Result) -> str:
    """Draw the mean det F in the wall, with its 5th to 95th percentile.

    Args:
        result: The result.

    Returns:
        An SVG document.
    """
    return _draw_curve_with_range(result.measurements, "det_f", (0.7, 1.3))


def draw_loss_curves(result: Result) -> str:
    """Draw each loss term against the optimisation step.

    Args:
        result: A result whose summary has a loss history.

    Returns:
        An SVG document.
    """
    fit, title = result.summary["fit"], "Loss during the fit"
    steps, losses = np.array(fit["steps"]), {term: np.array(loss, float) for term, loss in fit["loss"].items()}
    log_losses = {term: np.log10(np.where(loss > 0, loss, np.nan)) for term, loss in losses.items()}
    x_axis = Axis(0, max(steps[-1], 1), _LEFT, _RIGHT, min_step=1)
    y_axis = Axis.from_values(np.concatenate(list(log_losses.values())), _BOTTOM, _TOP)
    styles = dict(
        zip(
            map(str.capitalize, log_losses),
            (_PRIMARY_STYLE, *_SECONDARY_STYLES, *[_LineStyle(svg.MUTED_COLOUR, 1)] * len(log_losses)),
            strict=False,
        )
    )
    parts = [
        svg.draw_heading(8, 14, f"{title} (log₁₀)", "start"),
        draw_y_axis(y_axis, _LEFT, _RIGHT),
        draw_x_axis(x_axis, _BOTTOM, "Step"),
    ]
    for log_loss, style in zip(log_losses.values(), styles.values(), strict=True):
        parts.append(
            svg.draw_line(_sample_points(x_axis(steps), y_axis(log_loss)), style.colour, style.width, style.dashes)
        )
    return svg.build_document(_WIDTH, _HEIGHT, title, [*parts, _draw_legend(styles)])


def _build_strain_trace(measurements: Measurements, component: str, region: Region, style: _LineStyle) -> _Trace:
    segment_id = svg.format_region_id(measurements.chamber, region.key) if region.key in measurements.segments else None
    return _Trace(region.label, measurements.strain_curve(component, region.key), style, segment_id)


def _format_strain_measure(measurements: Measurements) -> str:
    return f"{measurements.strain_measure.title()} strain"


def _draw_single_curve(result: Result, chamber: str, key: str, default_max: float) -> str:
    measurements = result.chambers[chamber].measurements
    default_range = (0, default_max) if result.geometry.scale > _MIN_HUMAN_SCALE else (0,)
    return _draw_chart(measurements, [_Trace("", measurements.curves[key], _PRIMARY_STYLE)], default_range)


def _draw_curve_with_range(measurements: Measurements, key: str, default_range: tuple[float, ...]) -> str:
    mean, low, high = (measurements.curves[key + suffix] for suffix in ("", "_low", "_high"))
    legend = {"5th to 95th percentile": _LineStyle(_BAND_COLOUR, 9)}
    return _draw_chart(
        measurements,
        [_Trace("Mean over the wall", mean, _PRIMARY_STYLE)],
        default_range,
        legend=legend,
        band=(low, high),
    )


def _draw_chart(
    measurements: Measurements,
    traces: Sequence[_Trace],
    default_range: tuple[float, ...],
    annotation: str = "",
    title: str = "",
    legend: Mapping[str, _LineStyle] | None = None,
    band: tuple[Curve, ...] = (),
) -> str:
    primary_trace = traces[0]
    title = title or svg.append_unit(primary_trace.curve.label, primary_trace.curve.unit)
    title = title if measurements.chamber == LEFT_VENTRICLE else f"{measurements.title}: {title}"
    parts = [svg.draw_heading(8, 14, title, "start", _WIDTH - 16)]
    finite_traces = [trace for trace in traces if np.isfinite(trace.curve.values).any()]
    if not finite_traces:
        placeholder = svg.draw_missing_placeholder(_WIDTH, 32, _HEIGHT - 42, primary_trace.curve.missing)
        return svg.build_document(_WIDTH, _HEIGHT, title, [*parts, placeholder])
    if primary_trace.name and primary_trace.curve.missing:
        annotation = f"{primary_trace.name}: not measured"

    y_axis = Axis.from_values(
        [curve.values for curve in (*(trace.curve for trace in finite_traces), *band)], _BOTTOM, _TOP, default_range
    )
    frame_x, time_axis = _draw_time_axis(measurements)
    parts += [
        draw_y_axis(y_axis, _LEFT, _RIGHT),
        svg.draw_text(_RIGHT, _BOTTOM + 28, annotation, 9, "end", svg.MUTED_COLOUR),
    ]
    if band:
        parts.append(_draw_band(frame_x, y_axis(band[0].values), y_axis(band[1].values)))
    parts.append(time_axis)
    for trace in reversed(finite_traces):
        path_data, style = _build_curve_path(frame_x, y_axis(trace.curve.values)), trace.style
        parts.append(svg.draw_path(path_data, style.colour, style.width, style.dashes, data_segment=trace.region_id))
    legend_entries = {trace.name: trace.style for trace in finite_traces if trace.name}
    return svg.build_document(_WIDTH, _HEIGHT, title, [*parts, _draw_legend({**legend_entries, **(legend or {})})])


def _draw_time_axis(measurements: Measurements) -> tuple[Array, str]:
    """Return each frame's x position, and the markup of the axis with end-diastole and end-systole marked."""
    is_in_frames = measurements.times_ms is None
    times = np.arange(measurements.frame_count) if measurements.times_ms is None else measurements.times_ms
    margin = (times[1] - times[0]) / 2 if len(times) == 2 else 0
    x_axis = Axis(float(times[0] - margin), float(times[-1] + margin), _LEFT, _RIGHT, min_step=1)
    frame_x, parts = x_axis(times), [draw_x_axis(x_axis, _BOTTOM, "Frame" if is_in_frames else "Time (ms)")]
    for name, frame in (("ED", measurements.end_diastole_frame), ("ES", measurements.end_systole_frame)):
        parts.append(svg.draw_line([(frame_x[frame], _TOP), (frame_x[frame], _BOTTOM)], svg.MUTED_COLOUR, 0.8, "3 3"))
        parts.append(svg.draw_text(frame_x[frame], _TOP - 8, name, 10, fill=svg.MUTED_COLOUR))
    return frame_x, "".join(parts)


def _build_curve_path(x: Array, y: Array) -> str:
    """Build a curve's path data. Two frames are drawn as separate marks, since no values exist between them."""
    if len(x) == 2:
        return "".join(
            svg.format_path_data([(mark_x - _MARK_HALF_WIDTH, mark_y), (mark_x + _MARK_HALF_WIDTH, mark_y)])
            for mark_x, mark_y in _sample_points(x, y)
        )
    return svg.format_path_data(_sample_points(x, y))


def _draw_band(x: Array, low: Array, high: Array) -> str:
    if len(x) == 2:
        return "".join(
            svg.draw_line([(x[n], low[n]), (x[n], high[n])], _BAND_COLOUR, 2 * _MARK_HALF_WIDTH) for n in range(2)
        )
    outline = np.concatenate([_sample_points(x, low), _sample_points(x, high)[::-1]])
    return svg.build_element("path", d=svg.format_path_data(outline) + "Z", fill=_BAND_COLOUR, fill_opacity=0.75)


def _sample_points(x: Array, y: Array) -> Array:
    """Return the finite points, subsampled to about one per pixel to bound the file size."""
    points = np.stack([x, y], -1)[np.isfinite(y)]
    return points[np.linspace(0, len(points) - 1, min(len(points), _MAX_POINTS)).round().astype(int)]


def _draw_legend(styles: Mapping[str, _LineStyle]) -> str:
    """Draw the legend in up to two lines."""
    parts, x, y = [], 8.0, _HEIGHT - 22
    for name, style in styles.items():
        width = 30 + svg.estimate_text_width(name, 9)
        if x + width > _WIDTH + 8:
            x, y = 8.0, y + 14
        parts.append(svg.draw_line([(x, y), (x + 16, y)], style.colour, style.width, style.dashes))
        parts.append(svg.draw_text(x + 20, y, name, 10, "start"))
        x += width
    return "".join(parts)
