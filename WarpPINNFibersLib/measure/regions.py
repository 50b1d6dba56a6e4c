"""The valid segments of a wall, and means over the regions that they form."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..anatomy.heart import Chamber
from ..core.geometry import Array
from .values import LAYERS, Value, join_notes

UNIMAGED_REASON = "It lies outside the images or the segmentation."
EXCLUDED_REASON = "It was left out on request."
MAX_FAILED_FRACTION = 0.25
"""A fraction of a region's imaged segments. If more fail, the mean of the others does not represent the region."""
_TRUNCATION_MARGIN = 0.1
"""A segment whose height comes this close to an end of the wall is truncated if the labels do not reach that end."""


@dataclass(frozen=True, eq=False)
class SegmentCoverage:
    """The segments of a chamber that have no values, by number. All others are valid."""

    chamber: Chamber
    unimaged_segments: frozenset[int] = frozenset()
    excluded_segments: frozenset[int] = frozenset()
    failure_reasons: dict[int, str] = field(default_factory=dict)
    """The reason for each segment in which tracking failed."""

    @property
    def rejected_segments(self) -> list[int]:
        """The segments that the user excluded, or in which tracking failed."""
        return sorted(self.excluded_segments | self.failure_reasons.keys())

    def get_valid_segments(self, region: str = "global") -> list[int]:
        """Return the numbers of the segments that have values in the region with the key `region`."""
        invalid_segments = self.unimaged_segments | self.excluded_segments | self.failure_reasons.keys()
        return [segment for segment in self.chamber.regions.by_key[region].numbers if segment not in invalid_segments]

    def get_missing_reason(self, region: str = "global") -> str | None:
        """Return why the region with the key `region` has no values, or None if it has values."""
        return self._missing_reasons[region]

    def get_note(self, region: str = "global") -> str | None:
        """Return what the values of the region with the key `region` omit, or None if they omit nothing."""
        return self._notes[region]

    @property
    def truncation_note(self) -> str | None:
        """The note that names the ends of the wall that the labels do not reach, if there are any."""
        return _format_truncation_note(list(self._truncated_segments))

    def compute_means(self, values: Array, segments: Array, weights: Array) -> Array:
        """Compute weighted means over the valid segments of each region.

        Args:
            values: Samples [n, ...].
            segments: The segment number [n] of each sample.
            weights: Weights [n].

        Returns:
            [region, ...]; NaN for a region that is missing or has zero weight.
        """
        region_weights = self._membership[:, np.clip(segments, 0, self._membership.shape[1] - 1)] * weights
        totals = region_weights.sum(1, keepdims=True)
        return np.tensordot(region_weights / np.where(totals > 0, totals, np.nan), values, 1)

    def compute_layer_means(self, values: Array, weights: Array, layers: tuple[str, ...]) -> Array:
        """Compute weighted means by region and layer. A layer is the whole wall or a third of its thickness.

        Args:
            values: Samples [point of the wall, ...].
            weights: Weights [point of the wall].
            layers: A subset of `LAYERS`.

        Returns:
            [region, layer, ...], as in `compute_means`.
        """
        wall = self.chamber.wall
        layer_indices = 1 + np.digitize(wall.depth, (1 / 3, 2 / 3))
        masks = (slice(None) if layer == "wall" else layer_indices == LAYERS.index(layer) for layer in layers)
        return np.stack([self.compute_means(values[mask], wall.segment[mask], weights[mask]) for mask in masks], 1)

    def build_values(
        self,
        label: str,
        unit: str,
        numbers: Array,
        missing_reason: str | None,
        note: str | None = None,
        decimals: int = 1,
    ) -> dict[str, Value]:
        """Create a `Value` for each region, with the region's own reason or note.

        Args:
            label: The display name.
            unit: The unit of `numbers`.
            numbers: [region].
            missing_reason: A reason that applies to all regions, and takes precedence over theirs.
            note: A note that applies to all regions, and follows theirs.
            decimals: The number of decimals to display.

        Returns:
            The values by region key.
        """
        return {
            region: Value.from_number(
                label, unit, number, missing_reason or region_reason, join_notes(self._notes[region], note), decimals
            )
            for (region, region_reason), number in zip(self._missing_reasons.items(), numbers, strict=True)
        }

    @cached_property
    def _membership(self) -> Array:
        """Boolean [region, segment number]. The first and the last column represent wall in no segment."""
        membership = np.zeros((len(self._missing_reasons), len(self.chamber.regions.numbers) + 2), bool)
        for row, (region, reason) in zip(membership, self._missing_reasons.items(), strict=True):
            row[self.get_valid_segments(region)] = not reason
        return membership

    @cached_property
    def _missing_reasons(self) -> dict[str, str | None]:
        return {region: self._explain_missing_region(region) for region in self.chamber.regions.by_key}

    @cached_property
    def _notes(self) -> dict[str, str | None]:
        return {region: self._describe_omissions(region) for region in self.chamber.regions.by_key}

    def _explain_missing_region(self, region: str) -> str | None:
        segments = set(self.chamber.regions.by_key[region].numbers)
        failed_segments = segments & self.failure_reasons.keys()
        imaged_count = len(failed_segments) + len(self.get_valid_segments(region))
        if not imaged_count:
            return EXCLUDED_REASON if segments & self.excluded_segments else UNIMAGED_REASON
        if len(segments) == 1 and failed_segments:
            return self.failure_reasons[failed_segments.pop()]
        if len(failed_segments) > MAX_FAILED_FRACTION * imaged_count:
            return f"Tracking failed in {len(failed_segments)} of its {imaged_count} imaged segments."
        return None

    def _describe_omissions(self, region: str) -> str | None:
        valid_segments, all_segments = self.get_valid_segments(region), self.chamber.regions.by_key[region].numbers
        omissions = ", ".join(str(segment) for segment in all_segments if segment not in valid_segments)
        truncated_ends = [end for end, segments in self._truncated_segments.items() if segments & set(valid_segments)]
        return join_notes(
            f"From {len(valid_segments)} of {len(all_segments)} segments, without {omissions}." if omissions else None,
            _format_truncation_note(truncated_ends),
        )

    @cached_property
    def _truncated_segments(self) -> dict[str, set[int]]:
        """For each end of the wall that the labels do not reach, the segments at that end."""
        chamber = self.chamber
        has_segment = np.isin(chamber.wall.segment, chamber.regions.numbers)
        segments, heights = chamber.wall.segment[has_segment], chamber.wall.height[has_segment]
        ends = (("base", chamber.reaches_base, heights.max()), ("apex", chamber.reaches_apex, heights.min()))
        return {
            end: set(segments[abs(heights - end_height) < _TRUNCATION_MARGIN].tolist())
            for end, is_reached, end_height in ends
            if not is_reached
        }


def _format_truncation_note(ends: list[str]) -> str | None:
    return f"The labelled slices stop short of the {' and the '.join(ends)}." if ends else None
