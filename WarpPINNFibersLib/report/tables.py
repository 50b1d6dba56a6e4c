"""The report's key values, its tables and its list of missing values."""

from collections.abc import Iterable

from ..measure.values import Measurements, Value
from .markup import Html, join_html, render_table, render_tag
from .svg import append_unit, format_region_id

_REGIONAL_COLUMNS = {
    "peak_longitudinal_strain": "Peak long.",
    "peak_circumferential_strain": "Peak circ.",
    "peak_radial_strain": "Peak radial",
    "peak_fiber_strain": "Peak fiber",
    "peak_systolic_longitudinal_strain": "Peak systolic long.",
    "post_systolic_index_longitudinal": "Post-systolic index, long.",
    "time_to_peak_circumferential": "Time to peak, circ.",
    "time_to_peak_circumferential_share": "Time to peak, circ.",
    "end_diastolic_thickness": "ED thickness",
    "thickening": "Thickening",
    "quality": "Quality",
}
_STRAIN_ROWS = {
    "peak_{}_strain": "Peak strain, whole wall",
    "peak_{}_strain_endo": "Peak strain, endocardial (model estimate)",
    "peak_{}_strain_midwall": "Peak strain, mid-wall (model estimate)",
    "peak_{}_strain_epi": "Peak strain, epicardial (model estimate)",
    "peak_systolic_{}_strain": "Peak systolic strain",
    "end_systolic_{}_strain": "End-systolic strain",
    "post_systolic_index_{}": "Post-systolic index",
    "time_to_peak_{}": "Time to peak",
    "time_to_peak_{}_share": "Time to peak",
    "dispersion_{}": "Dispersion of time to peak",
    "dispersion_{}_share": "Dispersion of time to peak",
    "systolic_{}_rate": "Peak systolic strain rate",
    "early_diastolic_{}_rate": "Peak early diastolic strain rate",
    "late_diastolic_{}_rate": "Peak late diastolic strain rate",
}
_COLUMN_NAMES = {"fiber": "Fiber (model estimate)"}
_MAX_VISIBLE_LABELS = 6


def _format_value(value: Value) -> str:
    """Format `value` for display, without its unit."""
    return "n/a" if value.value is None else value.text.replace("-", "−")


class _Footnotes:
    """Assigns a letter to each distinct caveat or reason for a missing value, and lists them below the table."""

    def __init__(self) -> None:
        self._marks: dict[str, str] = {}

    def render_mark(self, value: Value) -> Html:
        """Render the footnote mark of `value`, in brackets so that it cannot be read as part of a unit."""
        if (note := value.missing or value.note) is None:
            return Html()
        count = len(self._marks)
        return render_tag("sup", f"[{self._marks.setdefault(note, chr(ord('a') + count % 26) * (1 + count // 26))}]")

    def render_cell(self, value: Value) -> Html:
        return render_tag(
            "td",
            _format_value(value),
            self.render_mark(value),
            class_=_get_css_class(value),
            title=value.missing or value.note,
        )

    def append_to(self, content: Html) -> Html:
        footnotes = [render_tag("li", f"[{mark}] {note}") for note, mark in self._marks.items()]
        return render_tag(
            "div", content, render_tag("ul", *footnotes, class_="footnotes") if footnotes else "", class_="whole"
        )


def _get_css_class(value: Value) -> str | None:
    return "missing" if value.value is None else None


def render_key_value_cards(measurements: Measurements) -> Html:
    """Render a card for each headline value.

    Args:
        measurements: One chamber's measurements.

    Returns:
        The cards with their footnotes.
    """
    footnotes, cards = _Footnotes(), []
    for value in (measurements.key_values[key] for key in measurements.headline):
        unit = render_tag("small", "" if value.value is None else f" {value.unit}")
        name, number = (
            render_tag("dt", value.label, footnotes.render_mark(value)),
            render_tag("dd", _format_value(value), unit),
        )
        cards.append(render_tag("div", name, number, class_=_get_css_class(value)))
    return footnotes.append_to(render_tag("dl", *cards, class_="cards"))


def render_strain_table(measurements: Measurements) -> Html:
    """Render the global strain values, with one column per component.

    Args:
        measurements: One chamber's measurements.

    Returns:
        The table with its footnotes.
    """
    footnotes, rows = _Footnotes(), []
    for label, keys in _list_strain_rows(measurements):
        values = [measurements.key_values[key] for key in keys]
        rows.append(
            [render_tag("th", append_unit(label, values[0].unit), scope="row"), *map(footnotes.render_cell, values)]
        )
    names = (_COLUMN_NAMES.get(component, component.capitalize()) for component in _sort_components(measurements))
    return footnotes.append_to(render_table(["Global 3D strain", *names], rows))


def render_other_values_table(measurements: Measurements) -> Html:
    """Render the key values that `render_strain_table` omits, in two columns on a wide screen.

    Args:
        measurements: One chamber's measurements.

    Returns:
        The table with its footnotes.
    """
    footnotes, strain_keys = _Footnotes(), {key for _, keys in _list_strain_rows(measurements) for key in keys}
    values = [value for key, value in measurements.key_values.items() if key not in strain_keys]
    rows = [
        [render_tag("th", append_unit(value.label, value.unit), scope="row"), footnotes.render_cell(value)]
        for value in values
    ]
    split_index = (len(rows) + 1) // 2
    halves = (render_table(["Measurement", "Value"], part) for part in (rows[:split_index], rows[split_index:]))
    return footnotes.append_to(render_tag("div", *halves, class_="two-columns"))


def render_regional_table(measurements: Measurements) -> Html:
    """Render the main regional values, with one row per region.

    Args:
        measurements: One chamber's measurements.

    Returns:
        The table with its footnotes.
    """
    footnotes, regional = _Footnotes(), measurements.regional
    omitted_key = "time_to_peak_circumferential" + "_share" * (measurements.times_ms is not None)
    columns = {key: label for key, label in _REGIONAL_COLUMNS.items() if key in regional and key != omitted_key}
    column_names = [append_unit(label, regional[key]["global"].unit) for key, label in columns.items()]
    rows = [
        render_tag(
            "tr",
            render_tag("th", region.label, scope="row"),
            *(footnotes.render_cell(regional[column][key]) for column in columns),
            data_segment=format_region_id(measurements.chamber, key) if key in measurements.segments else None,
        )
        for key, region in measurements.regions.by_key.items()
    ]
    return footnotes.append_to(render_table(["Region", *column_names], rows, class_="regional"))


def render_missing_value_items(measurements: Measurements) -> list[Html]:
    """Render the reasons for missing values.

    Args:
        measurements: One chamber's measurements.

    Returns:
        One list item per reason, with the values and segments that it affects.
    """
    labels_by_reason: dict[str, list[str]] = {}
    for value in measurements.key_values.values():
        if value.missing:
            labels_by_reason.setdefault(value.missing, []).append(value.label)
    items = [
        render_tag("li", render_tag("b", reason), _render_missing_labels(labels))
        for reason, labels in labels_by_reason.items()
    ]

    segments_by_reason: dict[str, tuple[list[str], list[str]]] = {}
    for segment in measurements.regions.segments:
        for regions in measurements.regional.values():
            value = regions[segment.key]
            if value.missing and value.missing != regions["global"].missing:
                segments, labels = segments_by_reason.setdefault(value.missing, ([], []))
                segments.append(segment.label)
                labels.append(value.label)
    for reason, (segments, labels) in segments_by_reason.items():
        items.append(
            render_tag(
                "li",
                render_tag("b", reason),
                f" In: {'; '.join(dict.fromkeys(segments))}.",
                _render_missing_labels(labels),
            )
        )
    return items


def _sort_components(measurements: Measurements) -> list[str]:
    """Return the strain components with the longitudinal one first, as clinicians expect."""
    return sorted(measurements.components, key=lambda component: component != "longitudinal")


def _list_strain_rows(measurements: Measurements) -> list[tuple[str, list[str]]]:
    rows = (
        (label, [pattern.format(c) for c in _sort_components(measurements)]) for pattern, label in _STRAIN_ROWS.items()
    )
    return [(label, keys) for label, keys in rows if all(key in measurements.key_values for key in keys)]


def _render_missing_labels(all_labels: Iterable[str]) -> Html:
    labels = list(dict.fromkeys(all_labels))
    visible_text, hidden_labels = f" Missing: {'; '.join(labels[:_MAX_VISIBLE_LABELS])}.", labels[_MAX_VISIBLE_LABELS:]
    details = (
        render_tag("details", render_tag("summary", f"And {len(hidden_labels)} more"), f"{'; '.join(hidden_labels)}.")
        if hidden_labels
        else ""
    )
    return join_html([visible_text, details])
