"""The partition of a cohort into groups and pairs, and the subjects excluded from each."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.errors import InputError
from ...core.geometry import Array
from ...io.tables import normalise_column_name
from ..repeats import find_repeats
from ..subject import get_cell
from .cohort_data import CohortData, Quantity, SubjectEntry
from .inference import (
    TESTS,
    Agreement,
    Contrast,
    DescriptiveStatistics,
    adjust_p_values,
    compute_agreement,
    compute_contrast,
    compute_descriptive_statistics,
    compute_overall_p,
)

DEFAULT_GROUP_COLUMN = "group"
MAX_GROUP_COUNT = 24
"""A column with more distinct values is continuous or an identifier, and would fit no table or figure."""
FAILED, REPEAT, WARNED, UNGROUPED = "failed", "repeat", "warnings", "no group"
"""The reasons for excluding a subject from the groups. Only the first that applies is counted."""
_MISSING_GROUP_VALUES = {"", "na", "n/a", "#n/a", "nan", "null"}
"""A subset of the missing-value markers of options: "none", "-" and "automatic" are valid group names."""
_CONTROL_GROUP_NAMES = ("control", "controls", "normal", "nor", "healthy", "volunteer", "volunteers", "reference")


@dataclass(frozen=True)
class GroupStatistics:
    """The comparison of one quantity among the groups."""

    quantity: Quantity
    numbers: dict[str, Array]
    descriptions: dict[str, DescriptiveStatistics]
    contrasts: dict[str, Contrast]
    """One per group except the reference."""
    adjusted_p: dict[str, float]
    """The contrasts' p-values, adjusted by Holm's method."""
    overall_p: float


@dataclass(frozen=True)
class PairStatistics:
    """The agreement of one quantity between repeated measurements."""

    quantity: Quantity
    subject_indices: Array
    """[n, 2]: the cohort indices of the pairs that have both values."""
    numbers: Array
    """[n, 2]: first, repeat."""
    agreement: Agreement

    @property
    def decimals(self) -> int:
        """The precision for differences, which are an order of magnitude smaller than the values."""
        return self.quantity.decimals + 1


@dataclass(frozen=True, eq=False)
class CohortComparison:
    """A cohort partitioned into groups and pairs."""

    cohort: CohortData
    groups: dict[str, Array]
    """The cohort indices of each group's subjects. The reference group is first."""
    exclusions: dict[int, str]
    """The exclusion reason for every other index."""
    pairs: dict[str, Array]
    """By kind of repeat, the cohort indices [n, 2] of the included pairs."""
    pair_exclusions: dict[str, Counter[str]]
    test: str

    def compare_groups(self, key: str) -> GroupStatistics:
        """Compute the descriptive statistics and tests of the cohort.csv column `key`."""
        values = self.cohort.values[key][:, 0]
        numbers = {name: values[indices][np.isfinite(values[indices])] for name, indices in self.groups.items()}
        contrasts = {
            name: compute_contrast(numbers[name], next(iter(numbers.values())), self.test) for name in [*numbers][1:]
        }
        return GroupStatistics(
            self.cohort.values.by_key[key],
            numbers,
            {name: compute_descriptive_statistics(group) for name, group in numbers.items()},
            contrasts,
            dict(zip(contrasts, adjust_p_values([contrast.p for contrast in contrasts.values()]), strict=True)),
            compute_overall_p([*numbers.values()], self.test) if len(numbers) > 2 else np.nan,
        )

    def compare_pairs(self, kind: str, key: str) -> PairStatistics:
        """Compute the agreement of the cohort.csv column `key` for repeats of the given `kind`."""
        numbers = self.cohort.values[key][:, 0][self.pairs[kind]]
        is_complete = np.isfinite(numbers).all(1)
        return PairStatistics(
            self.cohort.values.by_key[key],
            self.pairs[kind][is_complete],
            numbers[is_complete],
            compute_agreement(numbers[is_complete]),
        )


def build_comparison(
    cohort: CohortData,
    by: str | None = None,
    reference_group: str | None = None,
    test: str = TESTS[0],
    leave_out_warned: bool = False,
) -> CohortComparison:
    """Partition a cohort into groups and pairs. Repeats are in no group, so that each heart counts once.

    Args:
        cohort: The aggregated values.
        by: The manifest column of group names. None selects "group", and "" puts all subjects in one group.
        reference_group: None selects a group with a name such as "control", or else the manifest's first.
        test: One of `TESTS`.
        leave_out_warned: Whether to exclude subjects with warnings, and their pairs.

    Returns:
        The partition.

    Raises:
        InputError: `by`, `reference_group` or `test` is unknown, or there are more than `MAX_GROUP_COUNT` groups.
    """
    if test not in TESTS:
        raise InputError(f"`test` must be {' or '.join(TESTS)}; got {test!r}.", option="test")
    entries = cohort.entries
    repeats = find_repeats(entries)
    exclusion_reasons = [
        FAILED if entry.failure else WARNED if entry.warnings and leave_out_warned else "" for entry in entries
    ]
    repeat_indices = {repeat_index for pairs in repeats.values() for _, repeat_index in pairs}
    members: dict[str, list[int]] = {}
    exclusions = {}
    for index, (name, exclusion_reason) in enumerate(
        zip(_assign_group_names(entries, by), exclusion_reasons, strict=True)
    ):
        if reason := (
            REPEAT
            if index in repeat_indices and exclusion_reason != FAILED
            else exclusion_reason or ("" if name else UNGROUPED)
        ):
            exclusions[index] = reason
        # Keep a group whose subjects are all excluded, so that no other group silently becomes the reference.
        if name and index not in repeat_indices:
            members.setdefault(name, []).extend([] if reason else [index])
    if len(members) > MAX_GROUP_COUNT:
        raise InputError(
            f"The column '{by or DEFAULT_GROUP_COLUMN}' has {len(members):,} different values, and at most "
            f"{MAX_GROUP_COUNT} groups can be compared. Choose a column that names each subject's group.",
            option="by",
        )
    reference = _select_reference_group([*members], reference_group)
    groups = {name: np.array(members[name], int) for name in sorted(members, key=lambda name: name != reference)}

    pairs, pair_exclusions = {}, {}
    for kind, index_pairs in repeats.items():
        reasons = [
            FAILED
            if FAILED in (exclusion_reasons[a], exclusion_reasons[b])
            else exclusion_reasons[a] or exclusion_reasons[b]
            for a, b in index_pairs
        ]
        pairs[kind] = np.array(index_pairs, int)[[not reason for reason in reasons]]
        pair_exclusions[kind] = Counter(filter(None, reasons))
    return CohortComparison(cohort, groups, exclusions, pairs, pair_exclusions, test)


def _assign_group_names(entries: Sequence[SubjectEntry], by: str | None) -> list[str]:
    """Return each subject's group, or "" if it has none."""
    headings = list(dict.fromkeys(heading for entry in entries for heading in entry.columns))
    if by and normalise_column_name(by) not in map(normalise_column_name, headings):
        choices = f"Choose from: {', '.join(headings)}." if headings else "Add it, and run the batch again."
        raise InputError(f"The manifest has no grouping column '{by}'. {choices}", option="by")
    cells = [get_cell(entry.columns, DEFAULT_GROUP_COLUMN if by is None else by) for entry in entries]
    if not by and _MISSING_GROUP_VALUES.issuperset(map(normalise_group_name, cells)):
        return ["All"] * len(entries)
    spellings: dict[str, str] = {}
    return [
        "" if (key := normalise_group_name(cell)) in _MISSING_GROUP_VALUES else spellings.setdefault(key, cell)
        for cell in cells
    ]


def normalise_group_name(name: str) -> str:
    """Return `name` in a form that is equal for spellings such as "DCM", "dcm" and "DCM."."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")


def _select_reference_group(names: Sequence[str], requested_name: str | None) -> str | None:
    accepted_names = _CONTROL_GROUP_NAMES if requested_name is None else (normalise_group_name(requested_name),)
    reference = next((name for name in names if normalise_group_name(name) in accepted_names), None)
    if reference is None and requested_name is not None:
        raise InputError(
            f"There is no group '{requested_name}'. Choose from: {', '.join(names)}.", option="reference_group"
        )
    return reference
