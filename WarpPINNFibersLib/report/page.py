"""report.html: one self-contained file, with no patient details other than the pixels around the heart."""

import json
from collections.abc import Iterable

from ..anatomy.heart import LEFT_VENTRICLE
from ..core.prepared_study import PreparedStudy
from ..measure.values import MIN_QUALITY_SCORE, Measurements
from ..results.result import Result
from ..version import VERSION
from . import tables
from .figures import figures_of
from .markup import Html, join_html, render_caption, render_figure, render_page, render_section, render_tag
from .methods import describe_methods, format_count
from .player import render_player
from .svg import format_region_id

_CLINICAL_COMPONENTS = ("longitudinal", "circumferential", "radial")
_MENU_SECTIONS = ("Tracking", "Segments", "Curves", "All values", "Methods")


def render_report(result: Result, study: PreparedStudy, cohort_link: str | None = None) -> str:
    """Render the report.

    Args:
        result: The result, which may be in memory.
        study: The analysed study, which provides the images.
        cohort_link: The URL of the cohort's index, to which the report links.

    Returns:
        The HTML document.
    """
    measurements = result.measurements
    subtitle = [
        f"WarpPINNFibers {VERSION}",
        f"method {result.summary['settings']['method']}",
        "automatic labels" if result.summary["segmenter"]["labels"] else "labels given",
        format_count(measurements.frame_count, "frame"),
        f"end-diastole at frame {measurements.end_diastole_frame}",
        f"end-systole at frame {measurements.end_systole_frame}",
    ]
    sections = [
        _render_warnings(result),
        _render_key_values(result),
        _render_tracking(result, study),
        _render_segments(result),
        _render_curves(result),
        *(_render_other_chamber(result, name) for name in result.chambers if name != LEFT_VENTRICLE),
        _render_model_estimates(result),
        _render_quality(result),
        _render_all_values(result),
        _render_missing_values(result),
        _render_notes(result),
        _render_methods(result),
    ]
    scripts, menu = ["player.js", "select_segment.js", "save.js"], _render_menu(result, cohort_link)
    return render_page("Strain report", " · ".join(subtitle), sections, scripts, result.subject, menu)


def _list_measurements(result: Result) -> list[Measurements]:
    return [chamber.measurements for chamber in result.chambers.values()]


def _join_by_chamber(result: Result, parts: Iterable[Html]) -> Html:
    """Join one part per chamber, each under a heading if there are several chambers."""
    needs_headings = len(result.chambers) > 1
    pairs = zip(_list_measurements(result), parts, strict=True)
    return join_html(
        join_html([render_tag("h3", chamber.title) if needs_headings else "", part]) for chamber, part in pairs if part
    )


def _render_figures(result: Result, names: Iterable[str], class_: str = "two") -> Html:
    """Render those of the named figures that the result has."""
    available_figures = figures_of(result)
    return render_tag(
        "div",
        *(render_figure(name, available_figures[name](result)) for name in names if name in available_figures),
        class_=f"figures {class_}",
    )


def _render_menu(result: Result, cohort_link: str | None) -> Html:
    groups = [
        render_tag(
            "optgroup",
            *(
                render_tag("option", segment.label, value=format_region_id(chamber.chamber, segment.key))
                for segment in chamber.regions.segments
            ),
            label=chamber.title,
        )
        for chamber in _list_measurements(result)
    ]
    return render_tag(
        "nav",
        render_tag("a", "← Cohort", href=cohort_link, class_="back") if cohort_link else "",
        *(render_tag("a", title, href=f"#{title.lower().replace(' ', '-')}") for title in _MENU_SECTIONS),
        render_tag("select", render_tag("option", "Choose a segment", value=""), *groups, aria_label="Segment"),
    )


def _render_warnings(result: Result) -> Html:
    items = [render_tag("li", warning) for warning in result.summary["warnings"]]
    return render_section("Warnings", render_tag("ul", *items), class_="alert") if items else Html()


def _render_key_values(result: Result) -> Html:
    spread_sentence = (
        " ± is the standard deviation over repeated fits." if result.measurements.strain_spread is not None else ""
    )
    text = (
        "GLS, GCS and GRS are the peaks of global longitudinal, circumferential and radial strain, and MAPSE and TAPSE "
        f"the descent of the mitral and tricuspid rings. {result.measurements.strain_definition}, as a mean through "
        f"the whole wall.{spread_sentence}"
    )
    return render_section(
        "Key values",
        _join_by_chamber(result, map(tables.render_key_value_cards, _list_measurements(result))),
        render_caption(text),
    )


def _render_tracking(result: Result, study: PreparedStudy) -> Html:
    right_ventricle_clause = ", and the right ventricle's free wall (green)," if len(result.chambers) > 1 else ""
    text = (
        f"The tracked endocardium (yellow) and epicardium (blue){right_ventricle_clause} should follow the wall. "
        "A dashed stretch has no values: orange where tracking failed, grey where it was excluded. "
        "Short-axis slices are seen from the apex, with the septum on the left and the anterior wall on top. "
        "Slices stay put while the base descends, so contours may open or leave the basal slice in systole."
    )
    return render_section("Tracking", render_player(result, study), render_caption(text))


def _render_segments(result: Result) -> Html:
    names = [
        f"bullseye_{name}"
        for name in (*_CLINICAL_COMPONENTS, "fiber", "time_to_peak", "thickness", "thickening", "quality")
    ]
    text = (
        "The 16 AHA segments seen from the apex, the base outermost. In strain, blue shortens and red lengthens. "
        "Colour scales are the same for every subject; grey is missing, for a reason given under “All values”."
    )
    hint = render_tag(
        "span", " Press a segment to find it in the curves, the tables and the cine.", class_="screen-only"
    )
    return render_section(
        "Segments", _render_figures(result, names, "bullseyes"), render_tag("p", text, hint, class_="caption")
    )


def _render_curves(result: Result) -> Html:
    if result.frame_count == 2:
        return render_section(
            "Curves", render_tag("p", "Two frames give the change from one to the other, and no curves.")
        )
    names = [f"{kind}_{component}" for component in _CLINICAL_COMPONENTS for kind in ("strain", "segments")]
    names += ["strain_2d_longitudinal", "strain_2d_circumferential", "cavity_volume", "mitral_excursion"]
    text = (
        "ED is end-diastole and ES end-systole. The apical septal and lateral segments have the colours of the "
        "inferoseptal and anterolateral walls. The 2D curves are measured as feature tracking measures, within the "
        "images' planes; all others are 3D."
    )
    return render_section("Curves", _render_figures(result, names), render_caption(text), class_="long")


def _render_other_chamber(result: Result, name: str) -> Html:
    if result.frame_count == 2:
        return Html()
    names = [figure_name for figure_name in figures_of(result) if figure_name.startswith(f"{name}_")]
    text = "Its own wall, without the septum, which counts as the left ventricle's."
    return render_section(
        result.chambers[name].measurements.title, _render_figures(result, names), render_caption(text)
    )


def _render_model_estimates(result: Result) -> Html:
    is_modelled = result.summary["settings"]["fibers"] != "file"
    origin = "come from a rule applied to this ventricle's shape, not from imaging" if is_modelled else "were supplied"
    text = (
        f"The fibers {origin}. The layers are seen from the front, base up and septum on the left. Cine images show "
        "little of the motion within the wall, so these values owe much to the model. Fiber stretch is length over "
        "end-diastolic length. Rotation is positive anticlockwise, seen from the apex."
    )
    curve_names = (
        ["strain_fiber", "segments_fiber", "fiber_stretch", "twist"] if result.frame_count > 2 else ["fiber_stretch"]
    )
    figures = (_render_figures(result, ["fibers"], "one"), _render_figures(result, curve_names))
    return render_section("Fibers and twist", *figures, render_caption(text), class_="long")


def _render_quality(result: Result) -> Html:
    text = (
        "det F is the wall's local volume over its end-diastolic volume; muscle keeps it near 1, and at 0 or below the "
        "motion would fold. The loss changes scale as the images are sharpened, and should be level by the end. "
        "Tracking quality, shown by segment above, runs from 0 to 1 and judges the fit, not the heart; "
        f"a segment below {MIN_QUALITY_SCORE:g} gets no strain."
    )
    return render_section(
        "Quality of the fit", _render_figures(result, ["wall_volume_ratio", "loss"]), render_caption(text)
    )


def _render_all_values(result: Result) -> Html:
    renderers = (tables.render_strain_table, tables.render_other_values_table, tables.render_regional_table)
    parts = (join_html(render(chamber) for render in renderers) for chamber in _list_measurements(result))
    text = f"{result.measurements.strain_definition}. regions.csv, beside this page, has every value of every region."
    return render_section("All values", _join_by_chamber(result, parts), render_caption(text), class_="long")


def _render_missing_values(result: Result) -> Html:
    items = [tables.render_missing_value_items(chamber) for chamber in _list_measurements(result)]
    lists = _join_by_chamber(
        result, (render_tag("ul", *chamber_items) if chamber_items else Html() for chamber_items in items)
    )
    return render_section("What is missing", lists or render_tag("p", "Nothing is missing."), class_="long")


def _render_notes(result: Result) -> Html:
    notes = result.summary["notes"]
    return (
        render_section("What was decided", render_tag("ul", *(render_tag("li", note) for note in notes)))
        if notes
        else Html()
    )


def _render_methods(result: Result) -> Html:
    paragraph, references = describe_methods(result)
    # One setting per line in TOML syntax, so that they can be copied into a settings file.
    settings = (render_tag("li", f"{name} = {json.dumps(value)}") for name, value in result.summary["settings"].items())
    return render_section(
        "Methods",
        render_tag("p", paragraph, id="methods-paragraph"),
        render_tag("ol", *(render_tag("li", reference) for reference in references), class_="references"),
        render_tag("h3", "Settings"),
        render_tag("ul", *settings, class_="settings"),
    )
