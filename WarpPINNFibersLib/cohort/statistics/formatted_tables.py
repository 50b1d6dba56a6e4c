"""A comparison's tables formatted for a manuscript: rounded values, headings, and notes on the methods."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan

from ...report.methods import format_count
from ...report.svg import append_unit, format_number
from .cohort_data import Quantity
from .comparison import FAILED, REPEAT, UNGROUPED, WARNED, CohortComparison, GroupStatistics, PairStatistics
from .inference import MIN_PAIR_COUNT, DescriptiveStatistics, Interval

MISSING_TEXT = "n/a"
SIGNIFICANCE_LEVEL = 0.05
_MIN_PRINTED_P = 0.001
_TEST_NAMES = {
    "welch": ("Welch's t-test", "Welch's analysis of variance"),
    "rank": ("the Mann-Whitney U test", "the Kruskal-Wallis test"),
}
"""By test, the name for two groups and the name for more."""
_EXCLUSION_TEXTS = {
    FAILED: "whose analysis failed",
    WARNED: "with warnings",
    UNGROUPED: "in no group",
    REPEAT: "listed as the repeat of another",
}


@dataclass(frozen=True)
class FormattedTable:
    """A table of formatted text. The first cell of each row is its heading."""

    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]


def build_group_table(
    comparison: CohortComparison, rows: Sequence[GroupStatistics], medians: bool = False
) -> FormattedTable:
    """Tabulate each group's statistics, with the p-value of a difference between the groups.

    Args:
        comparison: The groups.
        rows: One per quantity.
        medians: Whether to give the median and quartiles instead of mean ± SD.

    Returns:
        The table.
    """
    groups = comparison.groups
    body = []
    for row in rows:
        cells = [format_heading(row.quantity)]
        for name, statistics in row.descriptions.items():
            count_suffix = f" (n = {statistics.n:,})" if 0 < statistics.n < len(groups[name]) else ""
            significance_mark = "*" if len(groups) > 2 and row.adjusted_p.get(name, 1) < SIGNIFICANCE_LEVEL else ""
            cells.append(
                _format_statistics(statistics, row.quantity.decimals, medians) + significance_mark + count_suffix
            )
        p_values = [row.overall_p] if len(groups) > 2 else [contrast.p for contrast in row.contrasts.values()]
        body.append([*cells, *map(format_p_value, p_values)])
    statistic_name = "median (first to third quartile)" if medians else "mean ± standard deviation"
    notes = [f"Values are {statistic_name}; n is given where some subjects of a group lack the value."]
    pairwise_test, overall_test = _TEST_NAMES[comparison.test]
    if len(groups) > 2:
        notes.append(
            f"p is from {overall_test}. * p < {SIGNIFICANCE_LEVEL} against {next(iter(groups))} "
            f"by {pairwise_test}, with Holm's adjustment for the number of groups."
        )
    elif len(groups) == 2:
        notes.append(f"p is from {pairwise_test}, two-sided.")
    if len(groups) > 1:
        notes.append("No adjustment is made for the number of rows.")
        if any(statistics.n < 2 for row in rows for statistics in row.descriptions.values()):
            notes.append("A group with fewer than two values takes no part in that row's tests.")
    header = ["Measurement", *(f"{name} (n = {len(members):,})" for name, members in groups.items())]
    title = "Medians by group" if medians else "Means by group"
    return FormattedTable(title, header + ["p"] * (len(groups) > 1), body, [*notes, *describe_inclusion(comparison)])


def build_effect_table(comparison: CohortComparison, rows: Sequence[GroupStatistics]) -> FormattedTable:
    """Tabulate each group's effect size and p-value against the reference group.

    Args:
        comparison: Two or more groups. For exactly two, the table also gives the difference of the means.
        rows: One per quantity.

    Returns:
        The table.
    """
    reference, *other_groups = comparison.groups
    has_two_groups = len(other_groups) == 1
    header = ["Measurement", *["Difference (95 % CI)"] * has_two_groups]
    header += [cell for name in other_groups for cell in (f"{name}: g (95 % CI)", f"{name}: p")]
    body = []
    for row in rows:
        body.append(cells := [format_heading(row.quantity)])
        for name, contrast in row.contrasts.items():
            cells += [
                _format_with_interval(contrast.difference, contrast.difference_interval, row.quantity.decimals)
            ] * has_two_groups
            cells += [
                _format_with_interval(contrast.hedges_g, contrast.hedges_g_interval, 2),
                format_p_value(row.adjusted_p[name]),
            ]
    adjustment_text = "" if has_two_groups else ", with Holm's adjustment for the number of groups"
    notes = [
        f"g is Hedges' effect size: a group's mean less that of {reference}, in pooled standard deviations. "
        "Shortening is negative, so a weaker longitudinal or circumferential strain has a positive g.",
        f"p is from {_TEST_NAMES[comparison.test][0]}, two-sided{adjustment_text}. "
        "Confidence intervals are not adjusted.",
    ]
    return FormattedTable(f"Differences from {reference}", header, body, [*notes, *describe_inclusion(comparison)])


def build_agreement_table(comparison: CohortComparison, kind: str, rows: Sequence[PairStatistics]) -> FormattedTable:
    """Tabulate the bias, limits of agreement, ICC and coefficient of variation.

    Args:
        comparison: The pairs.
        kind: The kind of repeat.
        rows: One per quantity.

    Returns:
        The table.
    """
    header = ["Measurement", "Pairs", "Bias (95 % CI)", "Limits of agreement", "ICC (95 % CI)", "CoV (%)"]
    body = [
        [
            format_heading(row.quantity),
            f"{agreement.n:,}",
            _format_with_interval(agreement.bias, agreement.bias_interval, decimals),
            _format_interval(agreement.limits, decimals),
            _format_with_interval(agreement.icc, agreement.icc_interval, 2),
            format_optional_number(agreement.coefficient_of_variation, 1),
        ]
        for row in rows
        for agreement, decimals in [(row.agreement, row.decimals)]
    ]
    warning_count = sum(any(comparison.cohort.entries[row].warnings for row in pair) for pair in comparison.pairs[kind])
    notes = [
        "The bias is the mean of the repeat less the first measurement, and the limits of agreement are the bias "
        "± 1.96 standard deviations of those differences.",
        "The intraclass correlation is ICC(2,1): two-way random effects, absolute agreement, single measurements.",
        "The coefficient of variation (CoV) is the within-subject standard deviation divided by the size of the mean.",
        *(
            [f"Each needs {MIN_PAIR_COUNT} pairs or more."]
            if any(row.agreement.n < MIN_PAIR_COUNT for row in rows)
            else []
        ),
        *_describe_exclusions(comparison.pair_exclusions[kind], warning_count, "pair"),
    ]
    return FormattedTable(f"Agreement: {kind}" if kind else "Agreement", header, body, notes)


def describe_inclusion(comparison: CohortComparison) -> list[str]:
    """Return sentences on the strain definitions, exclusions and included warnings of `comparison`."""
    included_entries = [comparison.cohort.entries[index] for indices in comparison.groups.values() for index in indices]
    definition_counts = Counter(entry.strain_definition for entry in included_entries)
    definitions = [
        f"{definition} ({format_count(count, 'subject')})." if len(definition_counts) > 1 else f"{definition}."
        for definition, count in definition_counts.items()
    ]
    warning_count = sum(bool(entry.warnings) for entry in included_entries)
    return [*definitions, *_describe_exclusions(Counter(comparison.exclusions.values()), warning_count, "subject")]


def format_heading(quantity: Quantity) -> str:
    """Return the label of `quantity` with its unit."""
    return append_unit(quantity.label, quantity.unit)


def format_optional_number(value: float, decimals: int) -> str:
    """Format `value` with `decimals` decimal places, or as "n/a" if it is NaN."""
    return MISSING_TEXT if isnan(value) else format_number(value, decimals)


def format_p_value(p: float) -> str:
    """Format `p` with three decimals, without rounding it across the significance level."""
    if isnan(p):
        return MISSING_TEXT
    return (
        f"<{_MIN_PRINTED_P}"
        if p < _MIN_PRINTED_P
        else f"{min(p, SIGNIFICANCE_LEVEL - _MIN_PRINTED_P) if p < SIGNIFICANCE_LEVEL else p:.3f}"
    )


def _describe_exclusions(reasons: Counter[str], warning_count: int, noun: str) -> list[str]:
    parts = [
        f"{format_count(reasons[reason], noun)} {text}" for reason, text in _EXCLUSION_TEXTS.items() if reasons[reason]
    ]
    sentences = [f"Left out: {'; '.join(parts)}."] if parts else [f"No {noun} is left out."]
    return sentences + [f"Included: {format_count(warning_count, noun)} with warnings."] * bool(warning_count)


def _format_statistics(statistics: DescriptiveStatistics, decimals: int, medians: bool) -> str:
    if statistics.n < 2:
        return format_optional_number(statistics.mean, decimals)
    if medians:
        return _format_with_interval(statistics.median, statistics.quartiles, decimals)
    return f"{format_number(statistics.mean, decimals)} ± {format_number(statistics.sd, decimals)}"


def _format_with_interval(value: float, interval: Interval, decimals: int) -> str:
    return format_optional_number(value, decimals) + (
        "" if any(map(isnan, interval)) else f" ({_format_interval(interval, decimals)})"
    )


def _format_interval(interval: Interval, decimals: int) -> str:
    return MISSING_TEXT if isnan(interval[0]) else " to ".join(format_number(bound, decimals) for bound in interval)
