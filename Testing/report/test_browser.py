import io
import re
import tomllib

import numpy as np
import pytest
from PIL import Image
from support.browser import launch_chromium

from WarpPINNFibersLib.report.figures import figures_of


@pytest.fixture(scope="module")
def open_file():
    with launch_chromium() as opener:
        yield opener


@pytest.fixture(scope="module")
def page(open_file, dyskinetic_report):
    return open_file(dyskinetic_report.result.report_path, reduced_motion="reduce")


def decode_png(png):
    return np.array(Image.open(io.BytesIO(png)).convert("RGB"), int)


def count_yellow_pixels(image):
    return ((image[..., 0] - image[..., 2]) > 80).sum()


def test_player_autoplays_and_pauses(open_file, two_frame_report):
    page = open_file(two_frame_report.result.report_path)
    for label in ("end-systole", "end-diastole"):
        page.locator("output", has_text=label).wait_for()
    page.get_by_role("button", name="Pause").click()
    assert page.get_by_role("button", name="Play").is_visible()
    page.close()


def test_slider_changes_frame_and_checkbox_hides_contours(page, dyskinetic_report):
    canvas, end_systole_frame = (
        page.get_by_role("img", name="Mid", exact=True),
        dyskinetic_report.result.measurements.end_systole_frame,
    )
    diastolic_image = decode_png(canvas.screenshot())
    page.get_by_label("Frame", exact=True).fill(str(end_systole_frame))
    assert re.fullmatch(rf"Frame {end_systole_frame} .*end-systole", page.locator("output").text_content())
    assert 0.4 < count_yellow_pixels(decode_png(canvas.screenshot())) / count_yellow_pixels(diastolic_image) < 0.95
    page.get_by_label("Contours", exact=True).uncheck()
    image_without_contours = decode_png(canvas.screenshot())
    assert count_yellow_pixels(image_without_contours) == 0
    assert image_without_contours.std() > 30
    assert count_yellow_pixels(decode_png(page.locator("[data-name=contours]").screenshot())) > 1000


def test_page_has_every_figure_without_text_overflow(page, dyskinetic_report):
    names = page.eval_on_selector_all("figure", "figures => figures.map((figure) => figure.dataset.name)")
    assert sorted(names) == sorted({*figures_of(dyskinetic_report.result), "contours"} - {"strain_2d_radial"})
    overflow_script = """texts => texts.filter((text) => {
        const [box, frame] = [text, text.closest("figure")].map((element) => element.getBoundingClientRect());
        return box.width && (box.left < frame.left - 1 || box.right > frame.right + 1 || box.bottom > frame.bottom + 1);
    }).map((text) => text.textContent)"""
    assert page.eval_on_selector_all("figure text", overflow_script) == []


@pytest.mark.parametrize("name", ["bullseye_radial", "contours"])
def test_save_button_downloads_png(page, name):
    figure = page.locator(f"[data-name={name}]")
    with page.expect_download() as download:
        figure.get_by_role("button", name="PNG").click()
    image = decode_png(download.value.path().read_bytes())
    assert download.value.suggested_filename == f"result-{name}.png"
    assert image.shape[1] == 4 * int(figure.locator("svg").first.get_attribute("width"))
    assert (image.min(-1) < 200).mean() > 0.3


def test_print_layout_fits_a4_and_replaces_player_with_stills(open_file, dyskinetic_report):
    page = open_file(
        dyskinetic_report.result.report_path, viewport={"width": 688, "height": 1000}, reduced_motion="reduce"
    )
    assert 4 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 10
    page.emulate_media(media="print")
    assert not page.locator("#player").is_visible()
    assert page.locator("[data-name=contours]").is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 688
    assert page.eval_on_selector_all(".scrolls", "boxes => boxes.every((box) => box.scrollWidth <= box.clientWidth)")
    assert page.locator("[data-name=twist] [data-signature]").is_visible()


def test_phone_layout_fits_without_overlap_and_shows_save_buttons(open_file, dyskinetic_report):
    page = open_file(
        dyskinetic_report.result.report_path, viewport={"width": 360, "height": 800}, reduced_motion="reduce"
    )
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    image, name = (page.locator(f".long-axis {part}").first.bounding_box() for part in ("canvas", "span"))
    assert name["y"] >= image["y"] + image["height"]
    assert page.locator(".save").first.evaluate("(buttons) => getComputedStyle(buttons).opacity") == "1"


def find_pink_pixels(image):
    return np.argwhere((image[..., 0] > 200) & (image[..., 2] > 140) & (image[..., 1] < 120))


def test_selecting_segment_highlights_curve_row_and_contour(open_file, dyskinetic_report):
    page = open_file(dyskinetic_report.result.report_path, reduced_motion="reduce")
    mid, base = (page.get_by_role("img", name=name, exact=True) for name in ("Mid", "Base"))
    sector = page.locator('[data-name=bullseye_radial] [data-segment$="/aha11"]')
    sector.click()
    assert page.get_by_label("Segment", exact=True).input_value() == "left_ventricle/aha11"
    assert page.locator("tr.selected th").text_content() == "11 mid inferolateral"
    curves = page.locator("[data-name=segments_radial]")
    assert curves.locator(".outline").get_attribute("d") == curves.locator('[data-segment$="/aha11"]').get_attribute(
        "d"
    )
    image = decode_png(mid.screenshot())
    assert (find_pink_pixels(image).mean(0) > 0.55 * len(image)).all()  # Inferolateral is to the lower right.
    assert not len(find_pink_pixels(decode_png(base.screenshot())))
    page.get_by_label("Segment", exact=True).select_option("right_ventricle/apical")
    assert find_pink_pixels(decode_png(mid.screenshot()))[:, 1].mean() < 0.4 * len(image)
    page.locator("tr.selected").click()
    assert not len(find_pink_pixels(decode_png(mid.screenshot())))
    assert page.locator(".outline").count() == 0


def test_player_controls_step_jump_and_show_all_slices(open_file, dyskinetic_report):
    page, end_systole_frame = (
        open_file(dyskinetic_report.result.report_path),
        dyskinetic_report.result.measurements.end_systole_frame,
    )
    for button, frame in (
        ("End-systole", end_systole_frame),
        ("Step forward", end_systole_frame + 1),
        ("End-diastole", 0),
        ("Step back", 9),
    ):
        page.get_by_role("button", name=button).click()
        assert page.locator("output").text_content().startswith(f"Frame {frame} ")
    assert page.locator("canvas:visible").count() == 6
    page.get_by_label("All slices").check()
    assert page.locator("canvas:visible").count() == dyskinetic_report.study.stack.grid.shape[0] + 3
    assert decode_png(page.locator("canvas").first.screenshot()).std() > 10
    page.close()


def test_title_names_subject_and_checkbox_matches_canvas_after_back_navigation(open_file, dyskinetic_report):
    (dyskinetic_report.result.folder.parent / "index.html").write_text("<!DOCTYPE html><title>Cohort</title>")
    page = open_file(dyskinetic_report.result.report_path, reduced_motion="reduce")
    assert page.title() == page.locator("h1").text_content() == "result: strain report"
    page.get_by_label("Contours", exact=True).uncheck()
    page.get_by_role("link", name="Cohort").click()
    page.wait_for_url("**/index.html")
    page.go_back()
    has_contours = count_yellow_pixels(decode_png(page.get_by_role("img", name="Mid", exact=True).screenshot())) > 0
    assert has_contours == page.get_by_label("Contours", exact=True).is_checked()


def test_missing_values_list_expands_and_settings_parse_as_toml(open_file, two_frame_report):
    page = open_file(two_frame_report.result.report_path, reduced_motion="reduce")
    details = page.locator("#what-is-missing details").first
    details.locator("summary").click()
    assert details.inner_text().count(";") + 1 == int(details.locator("summary").text_content().split()[1])
    assert tomllib.loads(page.locator(".settings").inner_text()) == two_frame_report.result.summary["settings"]
