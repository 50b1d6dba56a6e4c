"""Tests of the index page in a browser."""

from dataclasses import replace

import pytest
from support.browser import launch_chromium
from support.cohorts import generate_cohort, scale_digest, write_cohort

from WarpPINNFibersLib import Inputs
from WarpPINNFibersLib.cohort.export import export_cohort
from WarpPINNFibersLib.cohort.subject import Subject

A4_LANDSCAPE = {"width": 1016, "height": 690}
"""Within the margins, in CSS pixels."""
SUBJECT_SELECTOR = "table.subjects tbody th"
FIND_OVERFLOWING_TEXTS = """() => [...document.querySelectorAll("body > svg")].flatMap((svg) => {
  const frame = svg.getBoundingClientRect();
  const texts = [...svg.querySelectorAll("text")].filter((text) => text.textContent);
  const boxes = texts.map((text) => text.getBoundingClientRect());
  const isOutside = (a) => a.left < frame.left || a.right > frame.right || a.top < frame.top || a.bottom > frame.bottom;
  const isOverlapping = (a, b) => a !== b && a.left < b.right && b.left < a.right
    && a.top < b.bottom - 4 && b.top < a.bottom - 4;
  return texts.filter((_, n) => isOutside(boxes[n]) || boxes.some((other) => isOverlapping(boxes[n], other)))
    .map((text) => `${svg.querySelector("title").textContent}: ${text.textContent}`);
})"""


@pytest.fixture(scope="module")
def open_file():
    with launch_chromium() as opener:
        yield opener


@pytest.fixture(scope="module")
def large_index(digest, tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("large"), generate_cohort(digest, 300)).index_path


def build_digest_with_remarks(digest, factor, notes, missing=None, failed_segments=0, warnings=()):
    """Build a left-ventricle-only digest with the given remarks, and None for the values in `missing`."""
    subject_digest = scale_digest(
        digest, factor, warnings=warnings, about=digest["about"] | {"failed_segments": failed_segments}
    )
    lv_digest = subject_digest["chambers"]["left_ventricle"] | {"notes": notes, "missing": missing or {}}
    for (key, *_), row in zip(lv_digest["values"]["quantities"], lv_digest["values"]["numbers"], strict=True):
        row[0] = None if key in lv_digest["missing"] else row[0] or 0
    return subject_digest | {"chambers": {"left_ventricle": lv_digest}}


@pytest.fixture(scope="module")
def small_index(digest, tmp_path_factory):
    common_notes = {"ejection_fraction": "A routine caveat."}
    digests = {
        "a": build_digest_with_remarks(digest, 1.0, common_notes, failed_segments=1),
        "b": build_digest_with_remarks(digest, 0.5, common_notes, {"mass": "The base is cut."}),
        "c": build_digest_with_remarks(digest, 0.05, {"ejection_fraction": "A rare caveat."}),
        "d": build_digest_with_remarks(digest, 0.9, common_notes, warnings=["The labels are <b>off</b>."]),
    }
    subject_digests = [
        (Subject(name, Inputs(""), {"Age": name, "Group": "<b>"}), subject_digest)
        for name, subject_digest in digests.items()
    ]
    return write_cohort(tmp_path_factory.mktemp("small"), subject_digests).index_path


def get_subject_order(page):
    return "".join(page.locator(SUBJECT_SELECTOR).all_text_contents())


def sort_by(page, heading):
    page.locator("table.subjects").get_by_role("button", name=heading).first.click()


def test_report_shows_subject_and_back_navigation_restores_sort(reference_batch, open_file):
    page, non_portable_id = open_file(reference_batch.index, reduced_motion="reduce"), "../../<i>Zoë</i>"
    assert page.locator(".failures tbody th").all_text_contents() == ["broken", "absent"]
    for _ in range(2):
        sort_by(page, "Myocardial mass")
    original = get_subject_order(page)
    page.locator("table.subjects").get_by_role("link", name=non_portable_id).click()
    page.wait_for_url((reference_batch.results[non_portable_id] / "report.html").as_uri())
    assert non_portable_id in page.title()
    page.go_back()
    assert get_subject_order(page) == original
    assert page.locator("[aria-sort=descending]").inner_text().startswith("Myocardial mass")
    page.go_forward()
    page.locator("a[href$='index.html']").click()
    page.wait_for_url(reference_batch.index.as_uri())


def test_warnings_section_and_warned_subjects_come_first(small_index, open_file):
    page = open_file(small_index)
    assert page.locator("h2").all_text_contents() == ["Warnings", "Subjects", "Groups"]
    assert page.locator("table.warnings tbody :is(th, td)").all_text_contents() == ["d", "The labels are <b>off</b>."]
    orders = [get_subject_order(page)]
    for _ in range(2):
        sort_by(page, "Myocardial mass")
        orders.append(get_subject_order(page))
    assert orders == ["dacb", "cdab", "adcb"]
    assert page.locator("summary").all_text_contents() == ["By Group"]
    assert page.locator("[data-name=distribution_mass] [stroke-linecap]").get_attribute("d").count("M") == 3


@pytest.mark.parametrize("media", ["screen", "print"])
def test_remarks_are_footnotes_and_common_remark_marks_heading(small_index, open_file, media):
    page = open_file(small_index)
    page.emulate_media(media=media)
    footnotes = dict(line.split(" ", 1) for line in page.locator(".remarks").inner_text().splitlines())
    markers = page.locator("table.subjects thead sup").all_inner_texts()
    assert [footnotes[mark] for mark in markers] == ["3 of 4 subjects: A routine caveat."]
    markers = page.locator("table.subjects tbody sup").all_inner_texts()
    assert [footnotes[mark] for mark in markers] == ["A rare caveat.", "The base is cut."]


def test_large_index_paginates_and_sorts_and_searches_all_rows(large_index, open_file):
    page = open_file(large_index)
    subjects, controls = page.locator(SUBJECT_SELECTOR), page.locator("#subjects")
    assert (subjects.count(), controls.locator("output").inner_text()) == (100, "Showing 100 of 294.")
    assert page.locator("table.warnings tbody tr").count() == 10
    for _ in range(2):
        sort_by(page, "Subject")
    assert subjects.first.inner_text() == "s299"
    controls.get_by_role("button", name="Show more").click()
    assert subjects.count() == 200
    controls.get_by_role("searchbox").fill("s12")
    page.reload()
    assert subjects.all_text_contents() == [*(f"s{n}" for n in range(129, 119, -1)), "s12"]
    controls.get_by_role("searchbox").fill("")
    controls.get_by_role("button", name="Show all").click()
    assert subjects.count() == 294


def test_phone_layout_fits_viewport_with_sticky_subject_column(large_index, open_file):
    page = open_file(large_index, viewport={"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    original = page.locator(SUBJECT_SELECTOR).first.bounding_box()
    assert page.locator("#subjects .scrolls").evaluate("box => (box.scrollLeft = 400, box.scrollLeft)") == 400
    assert page.locator(SUBJECT_SELECTOR).first.bounding_box() == original


@pytest.mark.parametrize("font", ["inherit", "DejaVu Sans"])
def test_print_layout_fits_page_width(large_index, open_file, font):
    page = open_file(large_index, viewport=A4_LANDSCAPE)
    page.emulate_media(media="print")
    page.add_style_tag(content=f"table {{ font-family: {font} }}")
    assert page.evaluate("document.documentElement.scrollWidth") == A4_LANDSCAPE["width"]
    assert page.locator("#subjects output").is_visible()


@pytest.mark.parametrize("font", ["Arial", "DejaVu Sans"])
def test_figure_texts_do_not_overflow_or_overlap(digest, tmp_path, open_file, font):
    names = {"control": "Healthy volunteers from the second site", "DCM": "WMWM DCM"}
    subject_digests = [
        (
            replace(subject, columns=subject.columns | {"group": names.get(group := subject.columns["group"], group)}),
            subject_digest,
        )
        for subject, subject_digest in generate_cohort(digest, 40)
    ]
    output_directory = export_cohort(write_cohort(tmp_path / "cohort", subject_digests).root, formats="svg")
    svg_text = "".join(path.read_text(encoding="utf-8") for path in output_directory.glob("*.svg"))
    (tmp_path / "all.html").write_text(
        f"<meta charset=utf-8><style>text {{ font-family: {font} }}</style>{svg_text}", "utf-8"
    )
    assert open_file(tmp_path / "all.html").evaluate(FIND_OVERFLOWING_TEXTS) == []
