"""Export of a cohort's statistics: tables and figures for a manuscript, and their unrounded values."""

import difflib
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..core.inputs import FilePath
from ..report.export import EXPORT_MANIFEST, render_png, require_png
from .digest import PHASES_PERCENT
from .directory import CohortDirectory
from .statistics import figures, formatted_tables
from .statistics.cohort_data import CohortData, load_cohort_data
from .statistics.comparison import CohortComparison, GroupStatistics, PairStatistics, build_comparison
from .statistics.csv_tables import write_rows
from .statistics.formatted_tables import FormattedTable
from .statistics.inference import TESTS, Contrast, compute_mean_and_sd

FORMATS = ("csv", "svg", "png")
_COMPANION_KEYS = {
    "peak_longitudinal_strain": "gls_2d_endo",
    "peak_circumferential_strain": "gcs_2d_endo",
    "peak_radial_strain": "grs_2d_wall",
}
"""The 2D strain exported after each 3D peak, because that is the value that other publications report."""
type _Rows = Iterator[Sequence[object]]


def is_cohort(directory: FilePath) -> bool:
    """Return whether `directory` is the output of a batch."""
    return CohortDirectory.from_path(directory).records_directory.is_dir()


def export_cohort(
    cohort: FilePath,
    out: FilePath | None = None,
    formats: Sequence[str] = FORMATS,
    *,
    by: str | None = None,
    reference_group: str | None = None,
    test: str = TESTS[0],
    leave_out_warned: bool = False,
    values: Sequence[str] | None = None,
) -> Path:
    """Write the statistics of a completed batch.

    An earlier export is replaced. Files that no export wrote, or that were edited afterwards, are never overwritten.

    Args:
        cohort: The batch's output directory.
        out: The export directory. The default is a sibling of `cohort` named NAME-export.
        formats: A subset of `FORMATS`.
        by: The manifest column of group names. The default is "group".
        reference_group: The default is a group with a name such as "control", or else the manifest's first.
        test: "welch" or "rank".
        leave_out_warned: Whether to exclude subjects with warnings, and their pairs.
        values: The cohort.csv columns to tabulate and plot. The default is the headline values.

    Returns:
        The export directory.

    Raises:
        InputError: An argument is invalid, the batch has not finished, or every subject is excluded.
    """
    formats = [formats] if isinstance(formats, str) else formats
    if not formats or not set(formats) <= set(FORMATS):
        raise InputError(
            f"A cohort's formats must be among {', '.join(FORMATS)}; got {list(formats)}.", option="format"
        )
    if "png" in formats:
        require_png()
    directory = CohortDirectory.from_path(cohort)
    if not is_cohort(directory.root):
        raise InputError(f"{directory.root.name} is not a cohort. Choose the output directory of a batch.")
    comparison = build_comparison(load_cohort_data(directory.data_path), by, reference_group, test, leave_out_warned)
    if not any(map(len, comparison.groups.values())):
        raise InputError(f"No subject is left to compare. {' '.join(formatted_tables.describe_inclusion(comparison))}")
    keys = _select_keys(comparison.cohort, values)
    destination = EXPORT_MANIFEST.validate_directory(f"{directory.root}-export" if out is None else out)
    if destination.is_relative_to(directory.subjects_directory) or destination.is_relative_to(
        directory.records_directory
    ):
        raise InputError("`out` is inside the batch's subjects or records directory. Choose another directory.")
    EXPORT_MANIFEST.write_files(destination, _generate_files(comparison, keys, formats))
    return destination


def _select_keys(cohort: CohortData, requested_keys: Sequence[str] | None) -> list[str]:
    """Return `requested_keys`, or by default the headline and companion values that any subject has."""
    quantities = cohort.values.by_key
    if requested_keys is None:
        keys = (
            key
            for headline_key in cohort.headline
            for key in (headline_key, _COMPANION_KEYS.get(headline_key), f"{headline_key}_index")
        )
        return [key for key in keys if key and key in quantities and np.isfinite(cohort.values[key]).any()]
    requested_keys = [requested_keys] if isinstance(requested_keys, str) else list(dict.fromkeys(requested_keys))
    for key in requested_keys or [""]:
        if key not in quantities:
            closest_key = difflib.get_close_matches(key.lower(), quantities, 1, 0)[0]
            raise InputError(
                f"There is no value '{key}'. Did you mean {closest_key}? See columns.csv.", option="values"
            )
    return requested_keys


def _generate_files(
    comparison: CohortComparison, keys: Sequence[str], formats: Sequence[str]
) -> Iterator[tuple[str, bytes]]:
    all_keys = comparison.cohort.values.by_key
    group_statistics = {key: comparison.compare_groups(key) for key in all_keys}
    pair_statistics = {
        kind: {key: comparison.compare_pairs(kind, key) for key in all_keys} for kind in comparison.pairs
    }

    selected_rows = [group_statistics[key] for key in keys]
    tables = {
        "group_table": formatted_tables.build_group_table(comparison, selected_rows),
        "group_medians": formatted_tables.build_group_table(comparison, selected_rows, medians=True),
    }
    if len(comparison.groups) > 1:
        tables["group_effects"] = formatted_tables.build_effect_table(comparison, selected_rows)
    svg_figures = [
        figures.draw_bullseyes(comparison),
        figures.draw_mean_curves(comparison),
        figures.draw_distributions(selected_rows),
    ]
    for (kind, rows), suffix in zip(pair_statistics.items(), _build_file_suffixes(pair_statistics), strict=True):
        tables[f"agreement_table{suffix}"] = formatted_tables.build_agreement_table(
            comparison, kind, [rows[key] for key in keys]
        )
        plots = figures.draw_bland_altman_plots([rows[key] for key in keys])
        svg_figures.append(iter([(name + suffix, svg_text) for name, svg_text in plots]))

    if "csv" in formats:
        csv_tables = {
            **{name: _iterate_table_rows(table) for name, table in tables.items()},
            "group_statistics": _iterate_group_statistics(comparison, group_statistics.values()),
            "group_segments": _iterate_group_segments(comparison),
            "subjects": _iterate_subjects(comparison),
        }
        if comparison.cohort.curves.quantities:
            csv_tables["group_curves"] = _iterate_group_curves(comparison)
        if pair_statistics:
            csv_tables["agreement_statistics"] = _iterate_agreement_statistics(pair_statistics)
            csv_tables["agreement_pairs"] = _iterate_agreement_pairs(comparison, pair_statistics, keys)
        yield from ((f"{name}.csv", _encode_csv(rows)) for name, rows in csv_tables.items())
    if {"svg", "png"} & set(formats):
        for name, svg_text in chain(
            ((name, figures.draw_table(table)) for name, table in tables.items()), *svg_figures
        ):
            if "svg" in formats:
                yield f"{name}.svg", svg_text.encode()
            if "png" in formats:
                yield f"{name}.png", render_png(svg_text)


def _build_file_suffixes(kinds: Iterable[str]) -> list[str]:
    """Build a unique file suffix per kind of repeat: its ASCII slug, or its number if slugs collide."""
    suffixes = [re.sub(r"[^a-z0-9]+", "_", f"_{kind.lower()}")[:32].rstrip("_") for kind in kinds]
    return suffixes if len(set(suffixes)) == len(suffixes) else [f"_{n}" for n in range(1, len(suffixes) + 1)]


def _encode_csv(rows: _Rows) -> bytes:
    text = io.StringIO(newline="")
    write_rows(text, rows)
    return text.getvalue().encode("utf-8-sig")


def _iterate_table_rows(table: FormattedTable) -> _Rows:
    padding = [""] * (len(table.header) - 1)
    yield from (table.header, *table.rows, *([note, *padding] for note in table.notes))


def _iterate_group_statistics(comparison: CohortComparison, rows: Iterable[GroupStatistics]) -> _Rows:
    yield (
        *("column", "label", "unit", "group", "n", "mean", "sd", "median", "first_quartile", "third_quartile"),
        *("reference_group", "difference", "difference_low", "difference_high"),
        *("hedges_g", "hedges_g_low", "hedges_g_high", "test", "p", "p_holm", "p_all_groups"),
    )
    for row in rows:
        for name, statistics in row.descriptions.items():
            contrast = row.contrasts.get(name, Contrast())
            yield (
                *(*row.quantity[:3], name, statistics.n, statistics.mean, statistics.sd),
                *(statistics.median, *statistics.quartiles),
                *(next(iter(comparison.groups)), contrast.difference, *contrast.difference_interval),
                *(
                    contrast.hedges_g,
                    *contrast.hedges_g_interval,
                    comparison.test,
                    contrast.p,
                    row.adjusted_p.get(name),
                    row.overall_p,
                ),
            )


def _iterate_group_segments(comparison: CohortComparison) -> _Rows:
    yield "chamber", "column", "label", "unit", "group", "segment", "segment_name", "n", "mean", "sd"
    for chamber, array in comparison.cohort.segments.items():
        segments = list(enumerate(comparison.cohort.segment_names[chamber], 1))
        for quantity in array.quantities:
            for group, indices in comparison.groups.items():
                for segment, statistics in zip(
                    segments, _summarise_positions(array[quantity.key][indices]), strict=True
                ):
                    yield chamber, *quantity[:3], group, *segment, *statistics


def _iterate_group_curves(comparison: CohortComparison) -> _Rows:
    yield "curve", "label", "unit", "group", "percent_of_cycle", "n", "mean", "sd"
    array = comparison.cohort.curves
    for quantity in array.quantities:
        for group, indices in comparison.groups.items():
            for phase, statistics in zip(
                PHASES_PERCENT.tolist(), _summarise_positions(array[quantity.key][indices]), strict=True
            ):
                yield *quantity[:3], group, phase, *statistics


def _summarise_positions(numbers: np.ndarray) -> _Rows:
    return zip(*(part.tolist() for part in compute_mean_and_sd(numbers)), strict=True)


def _iterate_subjects(comparison: CohortComparison) -> _Rows:
    yield "subject", "warnings", "group", "left_out"
    group_by_index = {index: name for name, indices in comparison.groups.items() for index in indices.tolist()}
    for index, entry in enumerate(comparison.cohort.entries):
        yield entry.id, " ".join(entry.warnings), group_by_index.get(index), comparison.exclusions.get(index)


def _iterate_agreement_statistics(pair_statistics: dict[str, dict[str, PairStatistics]]) -> _Rows:
    yield (
        *("repeat_kind", "column", "label", "unit", "n", "bias", "bias_low", "bias_high", "sd_of_differences"),
        *("lower_limit", "upper_limit", "icc", "icc_low", "icc_high", "within_subject_sd", "cov_percent"),
    )
    for kind, rows in pair_statistics.items():
        for row in rows.values():
            agreement = row.agreement
            yield (
                *(
                    kind,
                    *row.quantity[:3],
                    agreement.n,
                    agreement.bias,
                    *agreement.bias_interval,
                    agreement.sd_of_differences,
                    *agreement.limits,
                ),
                *(
                    agreement.icc,
                    *agreement.icc_interval,
                    agreement.within_subject_sd,
                    agreement.coefficient_of_variation,
                ),
            )


def _iterate_agreement_pairs(
    comparison: CohortComparison, pair_statistics: dict[str, dict[str, PairStatistics]], keys: Sequence[str]
) -> _Rows:
    yield "repeat_kind", "column", "first_subject", "repeat_subject", "first", "repeat"
    entries = comparison.cohort.entries
    for kind, rows in pair_statistics.items():
        for key in keys:
            for (first_index, repeat_index), numbers in zip(
                rows[key].subject_indices.tolist(), rows[key].numbers.tolist(), strict=True
            ):
                yield kind, key, entries[first_index].id, entries[repeat_index].id, *numbers
