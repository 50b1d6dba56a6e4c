import io
import itertools
import os
import re
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from support.known_motions import build_true_case

from WarpPINNFibersLib.measure.values import Value
from WarpPINNFibersLib.report import colours
from WarpPINNFibersLib.report.axes import Axis
from WarpPINNFibersLib.report.bullseye import draw_bullseye, draw_strain_bullseye, find_segment_at
from WarpPINNFibersLib.report.export import render_png
from WarpPINNFibersLib.report.figures import FIGURES, figures_of
from WarpPINNFibersLib.report.svg import FONT_FAMILY, TEXT_COLOUR
from WarpPINNFibersLib.report.viewpoint import compute_apex_view_axes


def rasterise_svg(svg_text):
    image = Image.open(io.BytesIO(render_png(svg_text))).convert("RGB")
    return np.array(image.resize((image.width // 4, image.height // 4), Image.Resampling.NEAREST))


def find_elements(svg_text, tag):
    return list(ElementTree.fromstring(svg_text).iter(f"{{http://www.w3.org/2000/svg}}{tag}"))


def parse_polylines(path):
    return [np.array(re.findall(r"-?[\d.]+", part), float).reshape(-1, 2) for part in path.get("d").split("M")[1:]]


def test_bullseye_has_standard_segment_layout():
    scale = colours.ColourScale(0, 17, ("#000000", "#ff0000"), 17)
    image = rasterise_svg(draw_bullseye([Value("", "", segment_number) for segment_number in range(1, 17)], scale, ""))
    segments_by_radius = {115: {12: 1, 10: 2, 8: 3, 6: 4, 4: 5, 2: 6}, 81: {12: 7, 10: 8, 8: 9, 6: 10, 4: 11, 2: 12}}
    segments_by_radius[47] = {12: 13, 9: 14, 6: 15, 3: 16}
    for radius, segments in segments_by_radius.items():
        for hour, segment_number in segments.items():
            angle = np.radians(30 * hour + 22)  # Offset to avoid the label.
            assert (
                image[round(166 - radius * np.cos(angle)), round(150 + radius * np.sin(angle)), 0]
                == 15 * segment_number
            )
            assert find_segment_at(150 + radius * np.sin(angle), 166 - radius * np.cos(angle)) == segment_number
    assert find_segment_at(150, 166) is find_segment_at(150, 300) is None


def test_bullseye_colours_dyskinetic_segment_red_and_opposite_wall_blue(dyskinetic_report):
    image = rasterise_svg(draw_strain_bullseye(dyskinetic_report.result, "circumferential")).astype(int)
    redness = image[..., 0] - image[..., 2]
    assert redness[166 + 60, 150 + 50] > 20
    assert redness[166 - 60, 150 - 50] < -20


def test_bullseye_draws_missing_segment_grey_without_value():
    values = [Value("Strain", "%", None, "Unknown") if n == 3 else Value("Strain", "%", -20.2) for n in range(16)]
    svg_text = draw_bullseye(values, colours.STRAIN["fiber"], "")
    assert [path.get("fill") == colours.MISSING for path in find_elements(svg_text, "path")] == [
        n == 3 for n in range(16)
    ]
    assert [text.text for text in find_elements(svg_text, "text")][-32:][6:10] == ["4", "n/a", "5", "−20"]


def test_plotted_curve_matches_measured_strain(healthy_report):
    svg_text = FIGURES["strain_circumferential"](healthy_report.result)
    ticks = [
        text for text in find_elements(svg_text, "text") if text.get("text-anchor") == "end" and text.text[-1].isdigit()
    ]
    heights, values = np.array([(float(t.get("y")) - 3.5, float(t.text.replace("−", "-"))) for t in ticks]).T
    curve = parse_polylines(
        next(path for path in find_elements(svg_text, "path") if path.get("stroke") == TEXT_COLOUR)
    )[0]
    plotted_values = np.polyval(np.polyfit(heights, values, 1), curve[:, 1])
    np.testing.assert_allclose(
        plotted_values, healthy_report.result.measurements.strain_curve("circumferential").values, atol=0.05
    )
    assert (values.min(), values.max()) == (-30, 10)


def test_segment_curves_have_distinct_styles_and_dyskinetic_curve_is_highest(dyskinetic_report):
    paths = [
        p
        for p in find_elements(FIGURES["segments_circumferential"](dyskinetic_report.result), "path")
        if p.get("data-segment")
    ]
    assert len({(path.get("stroke"), path.get("stroke-dasharray")) for path in paths}) == 16
    assert (
        min(paths, key=lambda path: parse_polylines(path)[0][:, 1].min()).get("data-segment") == "left_ventricle/aha11"
    )


def test_bullseye_distinguishes_excluded_from_failed_segment(partly_failed_report):
    svg_text = draw_strain_bullseye(partly_failed_report.result, "circumferential")
    fills = {path.get("data-segment"): path.get("fill") for path in find_elements(svg_text, "path")}
    assert (fills["left_ventricle/aha2"], fills["left_ventricle/aha11"]) == ("#ffffff", colours.MISSING)
    assert svg_text.count(">excl.<") == 1


def test_time_to_peak_is_cycle_percentage_without_frame_times():
    svg_text = FIGURES["bullseye_time_to_peak"](build_true_case().replace_stack_fields(times_ms=None).build_result())
    assert "% of cycle" in svg_text
    assert "n/a" not in svg_text


def test_loss_curve_is_logarithmic(healthy_report):
    fit = {"steps": [10, 20, 30], "loss": {"image": [1.0, 0.1, 0.01], "apex": [0, 0, 0]}}
    result = replace(healthy_report.result, summary=healthy_report.result.summary | {"fit": fit})
    paths = find_elements(figures_of(result)["loss"](result), "path")
    heights = parse_polylines(next(path for path in paths if path.get("stroke") == TEXT_COLOUR))[0][:, 1]
    assert np.diff(heights) == pytest.approx([81, 81])


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.floats(-1e6, 1e6) | st.just(np.nan), max_size=5), st.sampled_from([(), (0,), (-30, 10)]))
def test_axis_covers_all_values_with_2_to_9_ticks(values, default_range):
    axis = Axis.from_values(values, 0, 100, default_range)
    assert all(-0.01 <= axis(value) <= 100.01 for value in [*values, *default_range] if not np.isnan(value))
    assert 2 <= len(axis.ticks) <= 9


def test_apex_view_has_anterior_insertion_at_upper_left(healthy_report):
    geometry = healthy_report.result.geometry
    right, up, _ = compute_apex_view_axes(geometry)
    insertion = healthy_report.heart.anterior_insertion - geometry.centre
    assert np.degrees(np.arctan2(insertion @ up, insertion @ right)) == pytest.approx(120, abs=12)


def test_inner_and_outer_fibers_have_opposite_slopes(healthy_report):
    lines = [
        p for path in find_elements(FIGURES["fibers"](healthy_report.result), "path") for p in parse_polylines(path)
    ]
    for panel, sign in ((0, 1), (2, -1)):
        central_lines = [line for line in lines if abs(line[:, 0] - (panel + 0.5) * 210).max() < 40]
        slope_signs = np.sign([-np.prod(line[-1] - line[0]) for line in central_lines])
        assert len(central_lines) > 10
        assert np.mean(slope_signs == sign) > 0.85


def test_fiber_figure_is_invariant_to_mirrored_header(healthy_report):
    result, flip = healthy_report.result, np.array([-1, 1, 1])
    geometry = result.geometry
    mirrored_geometry = replace(
        geometry, long_axis=geometry.long_axis * flip, septum=geometry.septum * flip, mirrored=True
    )
    mirrored_shapes = {
        name: replace(getattr(result, name), points=getattr(result, name).points * flip)
        for name in ("wall", "fiber_lines")
    }
    mirrored_result = SimpleNamespace(
        geometry=mirrored_geometry, measurements=result.measurements, subject=result.subject, **mirrored_shapes
    )
    assert (
        abs(
            rasterise_svg(FIGURES["fibers"](mirrored_result)).astype(int) - rasterise_svg(FIGURES["fibers"](result))
        ).mean()
        < 0.05
    )


# Machado, Oliveira and Fernandes' matrices for protanopia, deuteranopia and tritanopia, on linear RGB.
@pytest.mark.parametrize(
    "deficiency_matrix",
    [
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
        [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
    ],
)
def test_colour_scales_are_distinguishable_with_colour_vision_deficiency(deficiency_matrix):
    scales = [scale for scale in vars(colours).values() if isinstance(scale, colours.ColourScale)]
    for scale in [*scales, *colours.STRAIN.values()]:
        rgb = scale.to_rgb(np.linspace(scale.low, scale.high, 5))
        perceived = np.clip(rgb**2.2 @ np.transpose(deficiency_matrix), 0, 1) ** (1 / 2.2)
        assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(perceived, 2)) > 0.15


QT_RENDER_SCRIPT = """
import sys
from pathlib import Path
from PySide6 import QtGui, QtSvg
application = QtGui.QGuiApplication([])
print(QtGui.QFontInfo(application.font()).family())
for path in Path(sys.argv[1]).glob("*.svg"):
    renderer = QtSvg.QSvgRenderer(str(path))
    image = QtGui.QImage(renderer.defaultSize(), QtGui.QImage.Format.Format_RGB32)
    with QtGui.QPainter(image) as painter:
        renderer.render(painter)
    image.save(str(path.with_suffix(".png")))
"""


def test_qt_rendering_matches_png_export(dyskinetic_report, tmp_path):
    svg_texts = {name: draw(dyskinetic_report.result) for name, draw in figures_of(dyskinetic_report.result).items()}
    for name, svg_text in svg_texts.items():
        (tmp_path / f"{name}.svg").write_text(svg_text, encoding="utf-8")
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen"}
    qt_process = subprocess.run(
        [sys.executable, "-c", QT_RENDER_SCRIPT, tmp_path], env=environment, capture_output=True, check=True
    )
    assert b"svg" not in qt_process.stderr.lower()
    qt_font = qt_process.stdout.decode().strip()  # Given a list of fonts, Qt uses its default font.
    for name, svg_text in svg_texts.items():
        # Averaging 8-pixel blocks removes antialiasing differences, but not a misplaced shape or label.
        qt_image = Image.open(tmp_path / f"{name}.png").convert("RGB").reduce(8)
        exported_image = (
            Image.open(io.BytesIO(render_png(svg_text.replace(FONT_FAMILY, qt_font)))).convert("RGB").reduce(32)
        )
        assert abs(np.array(qt_image, int) - np.array(exported_image)).max() < 60, name
