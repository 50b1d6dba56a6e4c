"""Pairing of repeated measurements: a second scan of one heart, or a second observer's labels."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from .subject import get_cell, has_value, normalise_id, raise_on_errors

REPEAT_OF, REPEAT_KIND = "repeat_of", "repeat_kind"
"""The manifest's columns: the ID of the first measurement, and a name such as "rescan" for the kind of repeat."""


class ManifestRow(Protocol):
    """A subject, before or after its analysis."""

    @property
    def id(self) -> str: ...
    @property
    def columns(self) -> Mapping[str, str]: ...


def find_repeats(subjects: Sequence[ManifestRow]) -> dict[str, list[tuple[int, int]]]:
    """Pair each repeat with its first measurement.

    Args:
        subjects: The cohort, in manifest order.

    Returns:
        For each kind of repeat, the indices in `subjects` of each first measurement and its repeat.

    Raises:
        InputError: A repeat names an unknown ID, or a subject is in two pairs of one kind. The statistics assume
            independent pairs.
    """
    index_by_id = {normalise_id(subject.id): index for index, subject in enumerate(subjects)}
    spellings: dict[str, str] = {}
    pairs: dict[str, list[tuple[int, int]]] = {}
    paired_indices: set[tuple[str, int]] = set()
    errors = []
    for repeat_index, subject in enumerate(subjects):
        original_id = get_cell(subject.columns, REPEAT_OF)
        if not has_value(original_id) and normalise_id(original_id) not in index_by_id:
            continue
        kind = get_cell(subject.columns, REPEAT_KIND)
        kind = spellings.setdefault(kind.casefold(), kind)
        original_index = index_by_id.get(normalise_id(original_id))
        if original_index is None or original_index == repeat_index:
            errors.append(f"'{subject.id}' is a repeat of '{original_id}', which is no other subject's ID")
        elif reused_indices := [index for index in (original_index, repeat_index) if (kind, index) in paired_indices]:
            errors.append(f"'{subjects[reused_indices[0]].id}' is in two pairs of one kind")
        else:
            paired_indices |= {(kind, original_index), (kind, repeat_index)}
            pairs.setdefault(kind, []).append((original_index, repeat_index))
    raise_on_errors(
        errors,
        f"Under {REPEAT_OF}, give the first measurement's ID on the repeat's row only. "
        f"Distinguish several repeats of one subject in a column {REPEAT_KIND}.",
    )
    return pairs
