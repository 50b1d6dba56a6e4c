"""Groups parallel slices into stacks, whether a stack is one series or one series per slice."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...core.geometry import Array, Grid
from .headers import ImageHeader
from .slices import CineSlice, group_by

_ORIENTATION_TOLERANCE, _PIXEL_SIZE_RELATIVE_TOLERANCE = 5e-3, 2e-3
"""The error of rounding to three digits."""
_SAME_POSITION_DISTANCE, _OVERLAP_DISTANCE = 0.15, 0.75
"""Distances between slices, in units of the slice thickness."""
_MIN_COMPLETE_PHASE_FRACTION = 0.9
_MAX_BEAT_RATIO = 1.3
"""The ratio of R-R intervals that stress exceeds, and that breath-holds at rest do not."""


@dataclass(frozen=True, eq=False)
class Stack:
    """Slices that belong together, which `find_stack_error` has yet to validate."""

    slices: tuple[CineSlice, ...]
    """Sorted along the normal."""
    discarded_count: int = 0
    """The number of other acquisitions of these slices that were discarded."""
    ambiguous_count: int = 0
    """The number of discarded acquisitions whose headers are indistinguishable from that of the selected one."""

    @property
    def first_image(self) -> ImageHeader:
        """The image whose header represents the stack."""
        return self.slices[0].first_image

    @cached_property
    def slice_positions_mm(self) -> Array:
        """Each slice's position along the normal."""
        return np.array([cine_slice.first_image.position_lps for cine_slice in self.slices]) @ self.first_image.normal

    @cached_property
    def frame_count(self) -> int:
        """The most frequent number of phases; the larger one in a tie."""
        frequencies = Counter(cine_slice.phase_count for cine_slice in self.slices)
        return max(frequencies, key=lambda phase_count: (frequencies[phase_count], phase_count))

    @cached_property
    def regular_slices(self) -> list[CineSlice]:
        """The slices that have `frame_count` phases."""
        return [cine_slice for cine_slice in self.slices if cine_slice.phase_count == self.frame_count]

    @cached_property
    def beat_ms(self) -> float | None:
        """The median R-R interval of the slices."""
        return _compute_median_beat_ms(self.slices)

    @property
    def series_numbers(self) -> list[int]:
        """The series numbers of the slices, in ascending order."""
        return sorted({cine_slice.first_image.series_key[0] for cine_slice in self.slices})

    @cached_property
    def non_cine_type(self) -> str | None:
        """The image type as text for a message, if at least half of the slices are not cines."""
        image_types = [cine_slice.non_cine_type for cine_slice in self.slices if cine_slice.non_cine_type]
        return image_types[0] if 2 * len(image_types) >= len(self.slices) else None

    @cached_property
    def grid(self) -> Grid:
        """The grid of the pixels, assuming that the slices are evenly spaced."""
        image, slice_count = self.first_image, len(self.slices)
        if slice_count > 1:
            spacing_mm = np.ptp(self.slice_positions_mm) / (slice_count - 1)
        else:
            spacing_mm = image.thickness_mm or image.pixel_mm[0]
        direction = np.column_stack([*image.orientation, image.normal])
        return Grid((slice_count, *image.shape), image.position_lps, np.array([*image.pixel_mm, spacing_mm]), direction)

    @property
    def name(self) -> str:
        """The stack's name in messages. Series numbers contain no patient details."""
        numbers = self.series_numbers
        return f"series {numbers[0]}" + (f" to {numbers[-1]}" if len(numbers) > 1 else "")

    @property
    def description(self) -> str:
        """The stack's entry in a list from which the user selects."""
        (slice_count, row_count, column_count), content = self.grid.shape, self.first_image.content
        properties = [
            f"{self.name}, {slice_count} slice(s) of {column_count} x {row_count} pixels, {self.frame_count} frame(s)",
            self.beat_ms and not self.non_cine_type and f"{60_000 / self.beat_ms:.0f} beats a minute",
            content.is_stress and "described as stress",
            content.is_derived and "derived",
            content.echo_number > 1 and "a later echo",
            self.non_cine_type and f"taken for {self.non_cine_type}",
        ]
        return ", ".join(text for text in properties if isinstance(text, str))


def group_into_stacks(slices: list[CineSlice]) -> list[Stack]:
    """Group slices into stacks, and select one acquisition for each position.

    Args:
        slices: Every acquisition of every slice.

    Returns:
        The stacks in chronological order.
    """
    groups: list[list[CineSlice]] = []
    for cine_slice in sorted(slices, key=lambda cine_slice: cine_slice.chronological_key):
        group = next((group for group in groups if _is_compatible(group[0], cine_slice)), None)
        if group is None:
            groups.append([cine_slice])
        else:
            group.append(cine_slice)
    stacks = [stack for group in groups for stack in _split_into_stacks(group)]
    return sorted(stacks, key=lambda stack: min(cine_slice.chronological_key for cine_slice in stack.slices))


def is_different_heart_rate(beat_ms: float | None, other_beat_ms: float | None) -> bool:
    """Check whether two R-R intervals differ too much for one physiological state.

    Args:
        beat_ms: An R-R interval, or None if it is unknown.
        other_beat_ms: The other one.

    Returns:
        True if both are known and their ratio exceeds `_MAX_BEAT_RATIO`.
    """
    return bool(beat_ms and other_beat_ms and max(beat_ms / other_beat_ms, other_beat_ms / beat_ms) > _MAX_BEAT_RATIO)


def _is_compatible(cine_slice: CineSlice, other_slice: CineSlice) -> bool:
    """Check whether two slices can belong to one stack."""
    image, other = cine_slice.first_image, other_slice.first_image
    return (
        (image.patient_key, image.study_key, image.shape) == (other.patient_key, other.study_key, other.shape)
        and (image.series_key == other.series_key or cine_slice.non_cine_type == other_slice.non_cine_type)
        and replace(image.content, described_static_type=None) == replace(other.content, described_static_type=None)
        and abs(image.orientation - other.orientation).max() < _ORIENTATION_TOLERANCE
        and abs(image.pixel_mm / other.pixel_mm - 1).max() < _PIXEL_SIZE_RELATIVE_TOLERANCE
    )


def _split_into_stacks(slices: list[CineSlice]) -> list[Stack]:
    """Fill a stack series by series, and start another one with a series whose positions are occupied."""
    reference = slices[0].first_image
    normal, thickness_mm = reference.normal, reference.thickness_mm or reference.pixel_mm[0]
    positions = {
        cine_slice: float(cine_slice.first_image.position_lps @ normal) / thickness_mm for cine_slice in slices
    }

    def is_near_any(cine_slice: CineSlice, others: list[CineSlice], distance: float) -> bool:
        return any(abs(positions[cine_slice] - positions[other]) < distance for other in others)

    groups: list[list[CineSlice]] = []
    for series_slices in group_by(slices, lambda cine_slice: cine_slice.first_image.series_key):
        for group in groups:
            if not any(is_near_any(cine_slice, group, _OVERLAP_DISTANCE) for cine_slice in series_slices):
                group += series_slices
                break
        else:
            groups.append(series_slices)

    # A small group at the positions of the largest one repeats some of its slices. A large group is another stack.
    largest_group, *other_groups = sorted(groups, key=len, reverse=True)
    max_repeat_count = max(len(largest_group) // 2, 1)
    repeat_groups = [
        group
        for group in other_groups
        if len(group) <= max_repeat_count
        and all(is_near_any(cine_slice, largest_group, _SAME_POSITION_DISTANCE) for cine_slice in group)
    ]
    pending_groups = [
        [cine_slice for group in (largest_group, *repeat_groups) for cine_slice in group],
        *(group for group in other_groups if group not in repeat_groups),
    ]
    stacks = []
    while pending_groups:
        stack, deferred_slices = _select_one_per_position(pending_groups.pop(0), positions)
        stacks.append(stack)
        pending_groups += [deferred_slices] if deferred_slices else []
    return stacks


def _select_one_per_position(
    slices: list[CineSlice], positions: dict[CineSlice, float]
) -> tuple[Stack, list[CineSlice]]:
    """Return the stack of the latest valid acquisitions, and the slices with another heart rate or description."""
    groups: list[list[CineSlice]] = []
    for cine_slice in sorted(slices, key=positions.__getitem__):
        if not groups or positions[cine_slice] - positions[groups[-1][0]] >= _SAME_POSITION_DISTANCE:
            groups.append([])
        groups[-1].append(cine_slice)
    groups = [sorted(group, key=lambda cine_slice: cine_slice.chronological_key) for group in groups]
    # The slices that were acquired only once define the stack's heart rate and description.
    typical_slices = [group[0] for group in groups if len(group) == 1] or [group[0] for group in groups]
    beat_ms = _compute_median_beat_ms(typical_slices)
    max_phase_count = max(cine_slice.phase_count for cine_slice in slices)
    selected_slices, deferred_slices, ambiguous_count = [], [], 0
    for group in groups:
        complete_slices = [
            cine_slice
            for cine_slice in group
            if 2 * cine_slice.phase_count > max_phase_count and not _is_incomplete_run(cine_slice, group)
        ] or group
        candidates = [
            cine_slice for cine_slice in complete_slices if not is_different_heart_rate(cine_slice.beat_ms, beat_ms)
        ] or complete_slices
        reference = max(candidates, key=lambda item: any(_is_same_protocol(item, other) for other in typical_slices))
        repeats = [cine_slice for cine_slice in candidates if _is_same_protocol(cine_slice, reference)]
        latest_slices = [cine_slice for cine_slice in repeats if _is_same_breath_hold(cine_slice, repeats[-1])]
        selected_slices.append(latest_slices[0])  # Scanners write the magnitude images first.
        ambiguous_count += len(latest_slices) - 1
        deferred_slices += [cine_slice for cine_slice in complete_slices if cine_slice not in repeats]
    discarded_count = len(slices) - len(selected_slices) - len(deferred_slices)
    return Stack(tuple(selected_slices), discarded_count, ambiguous_count), deferred_slices


def _is_incomplete_run(cine_slice: CineSlice, group: list[CineSlice]) -> bool:
    """Check whether the same series has a longer run in `group`. Real-time cine restarts its times with each beat."""
    series_key = cine_slice.first_image.series_key
    max_phase_count = max(other.phase_count for other in group if other.first_image.series_key == series_key)
    return cine_slice.phase_count < _MIN_COMPLETE_PHASE_FRACTION * max_phase_count


def _is_same_protocol(cine_slice: CineSlice, other_slice: CineSlice) -> bool:
    image, other = cine_slice.first_image, other_slice.first_image
    is_same_type = (image.description_key, image.image_type) == (other.description_key, other.image_type)
    return is_same_type and not image.is_later_echo_of(other)


def _is_same_breath_hold(cine_slice: CineSlice, other_slice: CineSlice) -> bool:
    """Check whether two slices were acquired simultaneously, as magnitude and phase images are."""
    keys, other_keys = (
        [(image.series_key, image.acquisition_key, image.trigger_ms) for image in images]
        for images in (cine_slice.images, other_slice.images)
    )
    return keys == other_keys


def _compute_median_beat_ms(slices: Iterable[CineSlice]) -> float | None:
    beats_ms = [cine_slice.beat_ms for cine_slice in slices if cine_slice.beat_ms]
    return float(np.median(beats_ms)) if beats_ms else None
