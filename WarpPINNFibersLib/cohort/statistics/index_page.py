"""Writer of index.html: the cohort's overview, with warnings and the subjects that most need review first."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from math import isnan
from pathlib import Path

import numpy as np

from ...io.tables import normalise_column_name
from ...report.markup import (
    Html,
    join_html,
    render_caption,
    render_figure,
    render_page,
    render_section,
    render_table,
    render_tag,
)
from ...report.methods import format_count
from ...version import VERSION
from ..directory import CohortDirectory
from ..repeats import REPEAT_KIND, REPEAT_OF
from . import ASSETS_DIRECTORY, figures, formatted_tables
from .cohort_data import CohortData, SubjectEntry, SubjectRemarks
from .comparison import DEFAULT_GROUP_COLUMN, MAX_GROUP_COUNT, CohortComparison, build_comparison, normalise_group_name
from .formatted_tables import FormattedTable, format_heading, format_optional_number

_MAX_INFERRED_GROUP_COUNT, _MAX_GROUPING_COUNT = 8, 4
"""The most distinct values for which a column is treated as a grouping, and the most groupings on the page."""
_SUBJECT_PAGE_SIZE, _WARNING_PAGE_SIZE = 100, 10
"""The rows displayed initially. A browser takes seconds to lay out thousands."""
_MISSING_CHAMBER_TEXT = "This chamber was not analysed."


def write_index(cohort: CohortData, remarks: Sequence[SubjectRemarks], directory: CohortDirectory) -> None:
    """Write the page with the cohort's warnings and statistics, and links to each subject's report.

    Args:
        cohort: The aggregated values.
        remarks: One per subject.
        directory: The output directory, whose lock the caller holds.
    """
    entries = cohort.entries
    result_indices = _sort_by_review_priority(cohort)
    warning_entries = [entries[row] for row in result_indices if entries[row].warnings]
    failure_entries = [entry for entry in entries if entry.failure]
    sections = [_render_warnings(warning_entries, directory)] if warning_entries else []
    sections += [_render_failures(failure_entries)] if failure_entries else []
    if result_indices:
        grouping_columns = _find_grouping_columns(entries)
        comparisons = {column: build_comparison(cohort, column) for column in grouping_columns or [""]}
        keys = [key for key in cohort.headline if np.isfinite(cohort.values[key]).any()]
        sections += [
            _render_subjects(cohort, remarks, result_indices, grouping_columns, directory),
            _render_groups(comparisons, keys),
        ]
        sections += _render_agreement(next(iter(comparisons.values())), keys)
    counts = (
        f"{format_count(len(result_indices), 'subject')} analysed · {len(warning_entries):,} with warnings · "
        f"{len(failure_entries):,} failed"
    )
    assets: list[str | Path] = [ASSETS_DIRECTORY / "index.css", ASSETS_DIRECTORY / "listing.js", "save.js"]
    with directory.open_output(directory.index_path) as file:
        file.write(render_page("Cohort", f"WarpPINNFibers {VERSION} · {counts}", sections, assets))


def _sort_by_review_priority(cohort: CohortData) -> list[int]:
    """Return the indices of the subjects with a result, by warning count, failed segments and then quality."""
    entries = cohort.entries
    result_indices = [row for row, entry in enumerate(entries) if not entry.failure]
    quality = np.nan_to_num(cohort.values["quality"][:, 0], nan=-1).tolist() if result_indices else []
    return sorted(
        result_indices, key=lambda n: (-len(entries[n].warnings), -entries[n].metadata["failed_segments"], quality[n])
    )


def _find_grouping_columns(entries: Sequence[SubjectEntry]) -> list[str]:
    """Find the manifest columns with few distinct values. A column named "group" comes first."""
    names = dict.fromkeys(name for entry in entries for name in entry.columns)
    grouping_columns = []
    for name in sorted(names, key=lambda name: name.lower() != DEFAULT_GROUP_COLUMN):
        count = len({normalise_group_name(entry.columns.get(name, "")) for entry in entries} - {""})
        if name.lower() == DEFAULT_GROUP_COLUMN:
            min_count, max_count = 1, MAX_GROUP_COUNT
        else:
            min_count, max_count = 2, min(_MAX_INFERRED_GROUP_COUNT, len(entries) // 2)
        if min_count <= count <= max_count and normalise_column_name(name) not in (REPEAT_OF, REPEAT_KIND):
            grouping_columns.append(name)
    return grouping_columns[:_MAX_GROUPING_COUNT]


def _render_listing(
    name: str, headings: Sequence[str], rows: Iterable[tuple[Html, str | None]], page_size: int
) -> Html:
    """Render a table that listing.js sorts, filters and paginates. Each row is its cells and its CSS class."""
    body = [render_tag("tr", cells, class_=row_class) for cells, row_class in rows]
    table_header = render_tag("thead", render_tag("tr", *(render_tag("th", cell, scope="col") for cell in headings)))
    # The browser computes no styles or layout for the rows in a template.
    parts = table_header, render_tag("tbody", *body[:page_size]), render_tag("template", *body[page_size:])
    listing = render_tag("table", *parts, class_=f"listing {name}", data_name=name, data_page_size=page_size)
    return render_tag("div", listing, class_="scrolls", tabindex=0)


def _render_link(entry: SubjectEntry, directory: CohortDirectory) -> Html:
    return render_tag(
        "th", render_tag("a", entry.id, href=directory.get_report_link(entry.directory_name)), scope="row"
    )


def _render_warnings(entries: Sequence[SubjectEntry], directory: CohortDirectory) -> Html:
    rows = (
        (
            join_html(
                [_render_link(entry, directory), render_tag("td", *(render_tag("p", text) for text in entry.warnings))]
            ),
            None,
        )
        for entry in entries
    )
    text = f"Look at the report of {'this subject' if len(entries) == 1 else 'each of these'} before using its numbers."
    listing = _render_listing("warnings", ["Subject", "Warnings"], rows, _WARNING_PAGE_SIZE)
    return render_section("Warnings", render_tag("p", text, class_="alert"), listing, class_="long")


def _render_failures(entries: Sequence[SubjectEntry]) -> Html:
    rows = (
        (join_html([render_tag("th", entry.id, scope="row"), render_tag("td", entry.failure)]), None)
        for entry in entries
    )
    return render_section(
        "Failed", _render_listing("failures", ["Subject", "Reason"], rows, _WARNING_PAGE_SIZE), class_="long"
    )


class _RemarkFootnotes:
    """Numbers each distinct remark, so that it is printed once and is readable without a tooltip."""

    def __init__(self) -> None:
        self._markers: dict[str, Html] = {}

    def get_marker(self, remark: str | None) -> Html:
        if remark is None:
            return Html()
        if remark not in self._markers:
            self._markers[remark] = render_tag("sup", f"[{len(self._markers) + 1}]")
        return self._markers[remark]

    def render_list(self) -> Html:
        items = (render_tag("li", marker, " ", remark) for remark, marker in self._markers.items())
        return render_tag("ul", *items, class_="caption remarks")


def _render_subjects(
    cohort: CohortData,
    remarks: Sequence[SubjectRemarks],
    result_indices: Sequence[int],
    grouping_columns: Sequence[str],
    directory: CohortDirectory,
) -> Html:
    quantities = [cohort.values.by_key[key] for key in dict.fromkeys(["quality", *cohort.headline])]
    numbers = np.hstack([cohort.values[quantity.key] for quantity in quantities]).tolist()

    def get_remark(row: int, column: int) -> str | None:
        key, subject_remarks = quantities[column].key, remarks[row]
        return (
            subject_remarks.missing.get(key, _MISSING_CHAMBER_TEXT)
            if isnan(numbers[row][column])
            else subject_remarks.notes.get(key)
        )

    footnotes, column_remarks = _RemarkFootnotes(), []
    headings: list[str] = ["Subject", "Warnings", *grouping_columns, "Failed segments"]
    for column, quantity in enumerate(quantities):
        # A remark common to most of a column is marked once, on the heading, so that rarer remarks stand out.
        most_common_remark, count = Counter(get_remark(row, column) for row in result_indices).most_common(1)[0]
        column_remarks.append(most_common_remark if 2 * count > len(result_indices) else None)
        count_text = (
            "All subjects" if count == len(result_indices) else f"{count:,} of {len(result_indices):,} subjects"
        )
        marker = footnotes.get_marker(column_remarks[-1] and f"{count_text}: {most_common_remark}")
        headings.append(join_html([format_heading(quantity), marker]))

    def render_cells(row: int) -> Iterable[Html]:
        entry = cohort.entries[row]
        yield _render_link(entry, directory)
        texts = (len(entry.warnings), *(entry.columns.get(name, "") for name in grouping_columns))
        yield from (render_tag("td", str(text)) for text in (*texts, entry.metadata["failed_segments"]))
        for column, (quantity, value) in enumerate(zip(quantities, numbers[row], strict=True)):
            cell_remark = get_remark(row, column)
            yield render_tag(
                "td",
                format_optional_number(value, quantity.decimals),
                footnotes.get_marker(None if cell_remark == column_remarks[column] else cell_remark),
            )

    rows = (
        (join_html(render_cells(row)), "has-warnings" if cohort.entries[row].warnings else None)
        for row in result_indices
    )
    listing = _render_listing("subjects", headings, rows, _SUBJECT_PAGE_SIZE)
    links = [render_tag("a", path.name, href=path.name) for path in (directory.table_path, directory.segments_path)]
    text = "Subjects with warnings come first, and then the worst-tracked. Each subject links to its report. "
    introduction = render_tag("p", text, links[0], " and ", links[1], " have every value.", class_="caption")
    return render_section("Subjects", introduction, listing, footnotes.render_list(), class_="long")


def _render_groups(comparisons: dict[str, CohortComparison], keys: Sequence[str]) -> Html:
    panels: list[Html] = []
    for column, comparison in comparisons.items():
        if not comparison.groups:
            continue
        rows = [comparison.compare_groups(key) for key in keys]
        content = [
            render_tag("summary", f"By {column}" if column else "All subjects"),
            _render_table(formatted_tables.build_group_table(comparison, rows)),
            _render_figures(figures.draw_distributions(rows), "small"),
            render_caption(
                "Boxes span the quartiles, with the median. In brackets are the subjects that have a value."
            ),
            _render_figures(_prefix_svg_ids(figures.draw_bullseyes(comparison), len(panels)), "wide"),
            _render_figures(figures.draw_mean_curves(comparison), "medium"),
        ]
        panels.append(render_tag("details", *content, open=None if panels else ""))
    text = (
        "Exporting the cohort writes these as files, with medians and effect sizes, and can leave out warned subjects."
    )
    return render_section("Groups", render_caption(text), *panels, class_="long")


def _render_agreement(comparison: CohortComparison, keys: Sequence[str]) -> list[Html]:
    panels: list[Html] = []
    for kind in comparison.pairs:
        rows = [comparison.compare_pairs(kind, key) for key in keys]
        content = [
            render_tag("summary", kind or "Repeats"),
            _render_table(formatted_tables.build_agreement_table(comparison, kind, rows)),
            _render_figures(figures.draw_bland_altman_plots(rows), "medium"),
        ]
        panels.append(render_tag("details", *content, open=None if panels else ""))
    return [render_section("Agreement", *panels, class_="long")] if panels else []


def _render_table(formatted_table: FormattedTable) -> Html:
    rows = [
        [render_tag("th", name, scope="row"), *(render_tag("td", cell) for cell in cells)]
        for name, *cells in formatted_table.rows
    ]
    headings = [cell.replace("n = ", "n\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}") for cell in formatted_table.header]
    return render_tag(
        "div",
        render_table(headings, rows, class_="formatted"),
        render_caption(" ".join(formatted_table.notes)),
        class_="whole",
    )


def _prefix_svg_ids(svg_figures: figures.Figures, panel_index: int) -> figures.Figures:
    """Make SVG IDs unique per panel: a gradient that is first defined in a collapsed panel is not rendered."""
    return (
        (name, re.sub(r'( id="|"url\(#)', rf"\g<1>panel{panel_index}-", svg_text)) for name, svg_text in svg_figures
    )


def _render_figures(svg_figures: figures.Figures, size: str) -> Html:
    return render_tag(
        "div", *(render_figure(name, svg_text) for name, svg_text in svg_figures), class_=f"figures {size}"
    )
