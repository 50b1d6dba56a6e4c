"""The cine player, and the end-diastolic and end-systolic stills that replace it in print."""

import base64
import io
import json
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from PIL import Image

from ..anatomy.heart import LEFT_VENTRICLE
from ..core.geometry import Array
from ..core.prepared_study import PreparedStudy
from ..measure.values import Measurements
from ..results.result import Result
from . import colours, svg
from .cine_views import TILE_SIZE, CineView, TileContours, build_cine_views, select_frames
from .markup import Html, join_html, render_figure, render_tag

ENDOCARDIUM_COLOUR, EPICARDIUM_COLOUR, OTHER_CHAMBER_COLOUR = colours.YELLOW, colours.SKY, "#5ee6b0"
FAILED_COLOUR, EXCLUDED_COLOUR = "#ff6a3d", "#c8c8c8"

_LIMITS = {False: (48, 2_000_000), True: (24, 380_000)}
"""The maximum frame count and JPEG bytes, by whether the result is compact. The page stays under 5 MB, or near 1 MB."""
_MAX_STILL_BYTES = 7000
_JPEG_QUALITIES = (80, 55, 35, 20, 10)
_TILE_PITCH, _TOP, _LEGEND_HEIGHT = TILE_SIZE + 3, 22, 20


@dataclass(frozen=True)
class _ContourStyle:
    name: str
    colour: str
    is_dashed: bool = False


def render_player(result: Result, study: PreparedStudy) -> Html:
    """Render the cine player, which assets/player.js animates, and the figure of stills.

    Args:
        result: The result.
        study: The analysed study, which provides the images.

    Returns:
        HTML markup.
    """
    max_frames, max_bytes = _LIMITS[bool(result.summary["compact"])]
    frames, measurements = select_frames(result, max_frames), result.measurements
    views, styles = build_cine_views(result, study, frames), _build_styles(result)
    bytes_per_pixel = max_bytes / sum(view.tiles.size for view in views)
    data = {
        "labels": [_format_frame_label(frame, measurements) for frame in frames],
        "styles": {point_code: [style.colour, style.is_dashed] for point_code, style in styles.items()},
        "segments": {
            _encode_point_code(chamber_index, segment.numbers[0], 0): svg.format_region_id(
                chamber.measurements.chamber, segment.key
            )
            for chamber_index, chamber in enumerate(result.chambers.values())
            for segment in chamber.measurements.regions.segments
        },
        "views": [
            {
                "image": _encode_jpeg_url(np.concatenate(list(view.tiles)), view.tiles.size * bytes_per_pixel),
                "contours": _pack_contours(view.contours),
                "rows": np.searchsorted(view.contours.row, np.arange(len(frames) + 1)).tolist(),
            }
            for view in views
        ],
    }
    view_elements = [
        render_tag(
            "div",
            render_tag("canvas", role="img", aria_label=view.name),
            render_tag("span", view.name),
            class_=_get_css_classes(view),
        )
        for view in views
    ]
    script = render_tag("script", Html(json.dumps(data).replace("<", "\\u003c")), type="application/json")
    parts = [_render_controls(frames, measurements, views), render_tag("div", *view_elements, class_="views"), script]
    stills = svg.add_subject_footer(_draw_stills(views, frames, measurements, styles), result.subject)
    return join_html([render_tag("div", *parts, id="player"), render_figure("contours", stills)])


def _get_css_classes(view: CineView) -> str:
    return "view" + " featured" * view.is_featured + " long-axis" * (view.slice_index is None)


def _encode_point_code(
    chamber_index: int | Array, segment_number: int | Array, is_epicardial: int | Array
) -> int | Array:
    """Encode a contour point's chamber, segment and surface as an 11-bit code."""
    return (chamber_index << 8) | (segment_number << 1) | is_epicardial


def _encode_point_codes(contours: TileContours) -> Array:
    return np.asarray(_encode_point_code(contours.chamber, contours.segment.astype(int), contours.is_epicardial))


def _build_styles(result: Result) -> dict[int, _ContourStyle]:
    """Return the line style for each point code."""
    styles = {}
    for chamber_index, (name, chamber) in enumerate(result.chambers.items()):
        measurements = chamber.measurements
        default_styles = (
            [_ContourStyle("Endocardium", ENDOCARDIUM_COLOUR), _ContourStyle("Epicardium", EPICARDIUM_COLOUR)]
            if name == LEFT_VENTRICLE
            else [_ContourStyle(measurements.title, OTHER_CHAMBER_COLOUR)]
        )
        segment_keys = {segment.numbers[0]: segment.key for segment in measurements.regions.segments}
        for segment_number in np.unique(chamber.wall.segment).tolist():
            for is_epicardial, style in enumerate(default_styles):
                if segment_keys.get(segment_number) in measurements.failed_segments:
                    style = _ContourStyle("Tracking failed", FAILED_COLOUR, is_dashed=True)
                if segment_keys.get(segment_number) in measurements.excluded_segments:
                    style = _ContourStyle("Excluded", EXCLUDED_COLOUR, is_dashed=True)
                styles[int(_encode_point_code(chamber_index, segment_number, is_epicardial))] = style
    return styles


def _pack_contours(contours: TileContours) -> str:
    """Pack each point in 32 bits, from the lowest: x and y (10 bits each), the polyline start flag, and its code."""
    x, y = np.rint(contours.xy.T * 1023).astype(int)
    words = x | y << 10 | contours.is_start.astype(int) << 20 | _encode_point_codes(contours) << 21
    return base64.b64encode(words.astype("<u4").tobytes()).decode()


def _encode_jpeg_url(pixels: Array, max_bytes: float) -> str:
    for quality in _JPEG_QUALITIES:
        jpeg = io.BytesIO()
        Image.fromarray(pixels).save(jpeg, "JPEG", quality=quality)
        if jpeg.tell() <= max_bytes:
            break
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()


def _get_phase_frames(measurements: Measurements) -> dict[str, int]:
    return {"End-diastole": measurements.end_diastole_frame, "End-systole": measurements.end_systole_frame}


def _format_frame_label(frame: int, measurements: Measurements) -> str:
    time = None if measurements.times_ms is None else f"{measurements.times_ms[frame]:.0f} ms"
    phases = [name.lower() for name, phase_frame in _get_phase_frames(measurements).items() if phase_frame == frame]
    return " · ".join(filter(None, [f"Frame {frame}", time, *phases]))


def _render_controls(frames: list[int], measurements: Measurements, views: list[CineView]) -> Html:
    last_row = len(frames) - 1
    phase_buttons = [
        render_tag(
            "button",
            abbreviation,
            aria_label=name,
            data_row=(row := frames.index(frame)),
            style=f"--position:{row / last_row:.4f}",
        )
        for abbreviation, (name, frame) in zip(("ED", "ES"), _get_phase_frames(measurements).items(), strict=True)
    ]
    slider = Html(f'<input type="range" min="0" max="{last_row}" value="0" aria-label="Frame" autocomplete="off">')
    all_slices_checkbox = render_tag(
        "label", Html('<input type="checkbox" name="all-slices" autocomplete="off">'), " All slices"
    )
    return render_tag(
        "div",
        render_tag("button", "Play", name="play"),
        render_tag("button", "‹", aria_label="Step back", data_step=-1),
        render_tag("button", "›", aria_label="Step forward", data_step=1),
        render_tag("div", slider, *phase_buttons, class_="timeline"),
        render_tag("output", _format_frame_label(frames[0], measurements)),
        render_tag("label", Html('<input type="checkbox" name="contours" checked autocomplete="off">'), " Contours"),
        "" if all(view.is_featured for view in views) else all_slices_checkbox,
        class_="controls",
    )


def _draw_stills(
    views: list[CineView], frames: list[int], measurements: Measurements, styles: dict[int, _ContourStyle]
) -> str:
    """Draw the two frames side by side, each with its short-axis slices above its long-axis views."""
    featured_views = [view for view in views if view.is_featured]
    view_rows = [list(row_views) for _, row_views in groupby(featured_views, lambda view: view.slice_index is None)]
    block_width, parts = 3 * _TILE_PITCH + 12, []
    for phase_index, (name, frame) in enumerate(_get_phase_frames(measurements).items()):
        parts.append(svg.draw_heading(phase_index * block_width, 9, f"{name}, frame {frame}", "start"))
        for row_index, row_views in enumerate(view_rows):
            for column_index, view in enumerate(row_views):
                corner = np.array(
                    [phase_index * block_width + column_index * _TILE_PITCH, _TOP + row_index * (_TILE_PITCH + 16)],
                    float,
                )
                parts.append(_draw_still(view, frames.index(frame), corner, styles))
    x, y = 0.0, _TOP + len(view_rows) * (_TILE_PITCH + 16) + _LEGEND_HEIGHT / 2
    for style in dict.fromkeys(styles.values()):
        parts.append(svg.draw_line([(x, y), (x + 20, y)], svg.TEXT_COLOUR, 7))
        parts.append(svg.draw_line([(x, y), (x + 20, y)], style.colour, 2.5, "4 3" if style.is_dashed else None))
        parts.append(svg.draw_text(x + 25, y, style.name, 11, "start"))
        x += 40 + svg.estimate_text_width(style.name, 11)
    return svg.build_document(2 * block_width - 15, round(y + _LEGEND_HEIGHT / 2), "Tracked contours", parts)


def _draw_still(view: CineView, row: int, corner: Array, styles: dict[int, _ContourStyle]) -> str:
    x, y = corner.tolist()
    contours, point_codes = view.contours, _encode_point_codes(view.contours)
    # Each is the end of a line segment from the previous point.
    end_indices = np.flatnonzero((contours.row == row) & ~contours.is_start)
    paths: dict[_ContourStyle, str] = {}
    for (style, _), run in groupby(
        enumerate(end_indices.tolist()), lambda entry: (styles[point_codes[entry[1]]], entry[1] - entry[0])
    ):
        ends = [point for _, point in run]
        paths[style] = paths.get(style, "") + svg.format_path_data(
            corner + TILE_SIZE * contours.xy[[ends[0] - 1, *ends]]
        )
    return (
        svg.build_element(
            "image",
            href=_encode_jpeg_url(view.tiles[row], _MAX_STILL_BYTES),
            x=x,
            y=y,
            width=TILE_SIZE,
            height=TILE_SIZE,
        )
        + "".join(
            svg.draw_path(path_data, style.colour, 0.9, "2.5 1.5" if style.is_dashed else None)
            for style, path_data in paths.items()
        )
        + svg.draw_text(x + TILE_SIZE / 2, y + TILE_SIZE + 9, view.name, 11, fill=svg.MUTED_COLOUR)
    )
