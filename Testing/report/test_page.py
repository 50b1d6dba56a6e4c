import re
from dataclasses import replace
from html import escape

import numpy as np
import pytest
from support.known_motions import ScaledMotion, build_true_case
from support.studies import modify_study

from WarpPINNFibersLib import Settings
from WarpPINNFibersLib.report.cine_views import TILE_SIZE, build_cine_views
from WarpPINNFibersLib.report.methods import describe_methods
from WarpPINNFibersLib.report.page import render_report
from WarpPINNFibersLib.report.player import EXCLUDED_COLOUR, FAILED_COLOUR
from WarpPINNFibersLib.settings import METHODS


def build_views_by_name(case):
    return {view.name: view for view in build_cine_views(case.result, case.study, list(range(case.result.frame_count)))}


def get_contour_pixels(view, row, is_epicardial=False, chamber=0):
    lines = view.contours
    return (
        TILE_SIZE * lines.xy[(lines.row == row) & (lines.is_epicardial == is_epicardial) & (lines.chamber == chamber)]
    )


def replace_summary(result, **changes):
    return replace(result, summary=result.summary | changes)


def replace_settings(result, **changes):
    return replace_summary(result, settings=Settings.named(**changes).to_dict())


@pytest.mark.parametrize("fixture_name", ["healthy_report", "dyskinetic_report"])
def test_endocardial_contour_separates_blood_from_myocardium_on_every_frame(request, fixture_name):
    views = build_views_by_name(request.getfixturevalue(fixture_name))
    for view in (views[level] for level in ("Base", "Mid", "Apex")):
        for row, tile in enumerate(view.tiles.astype(int)):
            contour = get_contour_pixels(view, row)
            outwards = contour - contour.mean(0)
            outwards /= np.linalg.norm(outwards, axis=1, keepdims=True)
            inside, outside = ((contour + step * outwards).astype(int) for step in (-2.5, 2.5))
            contrast = tile[inside[:, 1], inside[:, 0]] - tile[outside[:, 1], outside[:, 0]]
            assert np.mean(contrast > 20) > 0.7, (view.name, row)


def test_views_include_every_slice_from_base_to_apex(healthy_report):
    views = build_views_by_name(healthy_report)
    assert sorted(view.slice_index for view in views.values()) == list(range(healthy_report.study.stack.grid.shape[0]))
    assert [name for name, view in views.items() if view.is_featured] == ["Base", "Mid", "Apex"]


def test_right_ventricle_contour_is_on_left(healthy_report):
    view = build_views_by_name(healthy_report)["Mid"]
    (x, y), right = get_contour_pixels(view, 0, is_epicardial=True).T, get_contour_pixels(view, 0, chamber=1)
    row = view.tiles[0, int(y.mean())].astype(int)
    assert row[int(x.min()) - 8] > row[int(x.max()) + 8] + 50
    assert 0 < right[:, 0].min() < x.min() - 10


def test_long_axis_views_are_named_with_base_up(dyskinetic_report):
    views = build_views_by_name(dyskinetic_report)
    assert list(views)[-3:] == ["2-chamber", "3-chamber", "4-chamber"]
    for view in list(views.values())[-3:]:
        x, y = get_contour_pixels(view, 0, is_epicardial=True).T
        assert np.ptp(x[y < y.min() + 10]) > 1.4 * np.ptp(x[y > y.max() - 10])
    assert len(get_contour_pixels(views["4-chamber"], 0, chamber=1)) > 10


@pytest.mark.parametrize(("compact", "max_bytes"), [(False, 5e6), (True, 1.6e6)])
def test_report_size_is_bounded_for_long_noisy_cine(compact, max_bytes):
    """Noise is the worst case for JPEG, and the frame count exceeds the player's limit."""
    case = build_true_case(frames=5, breath_hold_mm=1.0, long_axis=True).add_right_ventricle()
    case, rng = case.select_frames(list(range(5)) * 11), np.random.default_rng(0)

    def replace_with_noise(cine):
        noise = rng.integers(0, 2, cine.grid.shape).astype(np.float32)
        return replace(cine, frames=np.broadcast_to(noise, cine.frames.shape))

    study = modify_study(
        case.study,
        stack=replace_with_noise(case.study.stack),
        long_axis=tuple(map(replace_with_noise, case.study.long_axis)),
    )
    assert (
        max_bytes / 3
        < len(render_report(replace_summary(case.build_result(), compact=compact), study).encode())
        < max_bytes
    )


def test_cards_show_headline_values_with_clinical_labels(healthy_report):
    cards = re.findall(r"<dt>([^<]*).*?</dt><dd>([^<]*)", healthy_report.html)
    all_measurements = [chamber.measurements for chamber in healthy_report.result.chambers.values()]
    values = [measurements.key_values[key] for measurements in all_measurements for key in measurements.headline]
    assert cards == [(value.label, value.text.replace("-", "−") or "n/a") for value in values]
    assert {"GLS", "GCS", "GRS", "MAPSE", "TAPSE"} <= {label.split()[0] for label, _ in cards}


def test_every_footnote_mark_has_footnote(partly_failed_report):
    blocks = re.findall(r'class="whole">(.*?)<ul class="footnotes">(.*?)</ul>', partly_failed_report.html)
    assert len(blocks) == 4
    for table_html, notes in blocks:
        assert set(re.findall(r"<sup>(.*?)</sup>", table_html)) == set(re.findall(r"<li>(\[\w+\])", notes))
        assert not re.search("n/a(?!<sup>|<small>)", table_html)
    assert (
        escape(partly_failed_report.result.measurements.regional["thickening"]["aha11"].missing, quote=False)
        in blocks[-1][1]
    )


def test_stills_mark_failed_and_excluded_segments(partly_failed_report, healthy_report):
    for case, expects_marks in ((partly_failed_report, True), (healthy_report, False)):
        stills = re.search('data-name="contours".*?</figure>', case.html)[0]
        assert (stills.count(FAILED_COLOUR) > 2) == (stills.count(EXCLUDED_COLOUR) > 2) == expects_marks


def test_report_lists_every_missing_value_reason(two_frame_report):
    section = re.search(r'id="what-is-missing".*?</section>', two_frame_report.html)[0]
    reasons = set(two_frame_report.result.summary["missing"].values())
    assert reasons
    assert all(reason in section for reason in reasons)
    assert "strain_circumferential" not in two_frame_report.html


def test_failed_tracking_warns_first_and_draws_no_strain(report_factory, healthy_report):
    failed_report = report_factory(replace(build_true_case(), motion=ScaledMotion(build_true_case().motion, gain=-1.0)))
    assert re.search('<main><section id="warnings"[^/]*/h2><ul><li>[^<]*Tracking failed', failed_report.html)
    assert 'id="warnings"' not in healthy_report.html
    for name in ("bullseye_circumferential", "strain_radial", "fiber_stretch"):
        svg_text = re.search(f'data-name="{name}".*?</figure>', failed_report.html)[0]
        assert "Not measured" in svg_text
        assert "<path" not in svg_text


def test_report_contains_no_directory_name_or_diagnosis(dyskinetic_report):
    visible_text = re.sub(
        r"<script.*?</script>|<style>.*?</style>|<[^>]+>", " ", dyskinetic_report.html, flags=re.DOTALL
    )
    assert dyskinetic_report.result.folder.parent.name not in dyskinetic_report.html
    assert not re.search(r"\b(ab)?normal|healthy|impaired|\bnan\b|\bNone\b", visible_text, re.IGNORECASE)
    assert "research use only" in visible_text


def test_notes_warnings_and_subject_are_escaped(two_frame_report):
    markup_text = "'</style><script>a&b</script>\""
    html = render_report(
        replace_summary(two_frame_report.result, notes=[markup_text], warnings=[markup_text], subject=markup_text),
        two_frame_report.study,
    )
    assert html.count(escape(markup_text, quote=False)) >= 4
    assert "<script>a&b" not in html


def test_methods_describe_label_source_and_guides(dyskinetic_report):
    default_paragraph = describe_methods(dyskinetic_report.result)[0]
    assert "a segmentation that the user gave" in default_paragraph
    assert "frame 0 (end-diastole)" in default_paragraph
    assert not re.search("automatic|apex|excluded|landmark", default_paragraph)
    guided_result = replace_summary(
        dyskinetic_report.result,
        segmenter={"labels": False, "right_ventricle": True, "evidence": True, "weights": "built-in 12ab"},
        fit={"start_frame": 0, "terms": ["image", "mechanics", "segmenter", "apex", "guide labels"]},
        guides={"segmentation_frames": [3, 4], "landmark_pairs": 2},
    )
    for expected_text in (
        "started from an automatic segmentation by a convolutional network (weights built-in 12ab)",
        "right ventricle was segmented automatically",
        "automatic segmentations of other frames",
        "movement of the apex",
        "segmentation of frames 3 and 4",
        "2 landmark pairs",
    ):
        assert expected_text in describe_methods(guided_result)[0]
    no_evidence_paragraph = describe_methods(
        replace_summary(guided_result, segmenter=guided_result.summary["segmenter"] | {"evidence": False})
    )[0]
    assert "(weights built-in 12ab), but the fit" in no_evidence_paragraph
    automatic_paragraph = describe_methods(
        replace_summary(guided_result, segmenter=guided_result.summary["segmenter"] | {"labels": True})
    )[0]
    assert (
        "The heart was segmented automatically, by a convolutional network (weights built-in 12ab)"
        in automatic_paragraph
    )
    assert "segmentation that the user gave" not in automatic_paragraph


def test_methods_name_excluded_segments(partly_failed_report):
    assert "The user excluded segment 2." in describe_methods(partly_failed_report.result)[0]


def test_methods_state_settings(dyskinetic_report):
    result = replace_settings(
        dyskinetic_report.result, steps=1234, helix_endo_degrees=70, helix_epi_degrees=-45, seed=9, repeats=3
    )
    paragraph, references = describe_methods(result)
    for expected_text in (
        "1,234 steps",
        "70° at the endocardium to −45°",
        "seed 9",
        "of 3 fits",
        "3 long-axis views",
        "10 frames",
    ):
        assert expected_text in paragraph
    assert list(dict.fromkeys(re.findall(r"\[(\w+)\]", paragraph))) == [str(n + 1) for n in range(len(references))]


@pytest.mark.parametrize("method", METHODS)
def test_methods_cite_references_of_selected_method(healthy_report, method):
    paragraph, references = describe_methods(replace_settings(healthy_report.result, method=method))
    assert f"“{method}”" in paragraph
    assert ("identity map" in paragraph) == (Settings.named(method).pretraining_steps > 0)
    assert any("Spectral bias" in reference for reference in references) == method.startswith("siren")
    assert any("WarpPINN-fibers" in reference for reference in references) == (method in ("fast", "warppinn-fibers"))


def test_methods_omit_disabled_features(dyskinetic_report):
    disabled_settings = {"fiber_weight": 0, "shear_weight": 0, "long_axis_weight": 0, "correct_breath_holds": False}
    result = replace_settings(dyskinetic_report.result, fibers="file", **disabled_settings)
    paragraph, references = describe_methods(result)
    for expected_text in ("fiber lengthening", "fiber stretch", "shear", "long-axis view", "breath-hold", "helix"):
        assert expected_text in describe_methods(dyskinetic_report.result)[0]
        assert expected_text not in paragraph
    assert not any("Bayer" in reference for reference in references)
    assert "supplied by the user" in paragraph
