"""Groups images into slices over time, each of which is one acquisition at one position."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, pairwise
from operator import attrgetter

import numpy as np

from ...core.geometry import Array
from .headers import ImageHeader

_POSITION_TOLERANCE_PIXELS, _GEOMETRY_RELATIVE_TOLERANCE = 0.1, 1e-3
"""The rounding error among the images of one slice: in position, and in orientation and pixel size."""
_MIN_PHASE_COUNT = 3
"""Fewer images at one position are repeated static images, and not an acquisition over time."""
_MIN_SINGLE_PHASE_SERIES_COUNT = 5
"""A static image is never repeated this often at one position with a different delay each time."""
_MIN_REGENERATED_UID_COUNT = 3
"""Two series with different UIDs may be from two visits. If more all differ, an anonymiser regenerated the UIDs."""
_MIN_CONCLUSIVE_PHASE_COUNT, _MAX_BEAT_MS = 8, 2500
_MIN_EQUAL_DELAY_RATIO = 0.9
_MAX_PHASE_STEP_MS = 300
"""Images that are further apart come from separate beats."""
_MIN_STEP_FRACTION = 0.4
"""Trigger times that are closer than this fraction of their mean step come from two interleaved acquisitions."""
_MIN_PAUSE_SECONDS = 5
"""The time that a patient needs to breathe between two acquisitions."""


@dataclass(frozen=True, eq=False)
class CineSlice:
    """One acquisition of one slice."""

    images: tuple[ImageHeader, ...]
    """Sorted by phase."""

    @property
    def first_image(self) -> ImageHeader:
        """The first phase, whose header represents the slice."""
        return self.images[0]

    @property
    def phase_count(self) -> int:
        """The number of images."""
        return len(self.images)

    @property
    def chronological_key(self) -> tuple[object, ...]:
        """A key that sorts slices by acquisition time."""
        image = self.first_image
        date, seconds, acquisition_number = image.acquisition_key
        return date, seconds, image.series_key[0], acquisition_number, image.instance_number, image.frame_index

    @cached_property
    def trigger_times_ms(self) -> Array | None:
        """The trigger times, or None if one is missing or all are equal."""
        return _get_trigger_times_ms(list(self.images))

    @property
    def step_ms(self) -> float | None:
        """The mean time step. Individual steps vary, since trigger times are often rounded to 2.5 ms."""
        return None if self.trigger_times_ms is None else float(np.ptp(self.trigger_times_ms)) / (self.phase_count - 1)

    @property
    def beat_ms(self) -> float | None:
        """The R-R interval, or else the duration that the phases cover."""
        return self.first_image.beat_ms or (self.step_ms and self.step_ms * self.phase_count)

    @cached_property
    def non_cine_type(self) -> str | None:
        """The image type as text for a message, if the header or the timing shows that the slice is not a cine."""
        content, step_ms = self.first_image.content, self.step_ms or 0
        delays_ms = [image.trigger_ms or 0 for image in self.images]
        has_constant_delay = self.phase_count > 1 and min(delays_ms) > _MIN_EQUAL_DELAY_RATIO * max(delays_ms) > 0
        is_timing_conclusive = self.phase_count >= _MIN_CONCLUSIVE_PHASE_COUNT
        if has_constant_delay or (is_timing_conclusive and step_ms > _MAX_PHASE_STEP_MS):
            return content.non_cine_type or "perfusion or mapping, with one image in each beat"
        samples_one_beat = is_timing_conclusive and 0 < step_ms * self.phase_count < _MAX_BEAT_MS
        return content.non_cine_type or (None if samples_one_beat else content.described_static_type)


def group_into_slices(images: list[ImageHeader]) -> list[CineSlice]:
    """Group images by plane, content and acquisition.

    Args:
        images: The images of one or more studies. Copies of a file count once.

    Returns:
        Every acquisition of every slice, except for series that contain only static images.
    """
    slices, static_images = [], []
    for series_images in group_by(images, lambda image: (image.patient_key, image.study_key, image.series_key)):
        series_slices = [
            CineSlice(_sort_by_phase(acquisition))
            for plane_images in _group_by_plane_and_content(series_images)
            for acquisition in _split_acquisitions(plane_images)
        ]
        if any(cine_slice.phase_count > 1 for cine_slice in series_slices):
            slices += series_slices
        else:
            static_images += [cine_slice.first_image for cine_slice in series_slices]
    slices += _join_across_series(static_images)
    for field_name in ("study_key", "frame_of_reference_key"):
        if _is_uid_regenerated(field_name, slices):  # Then only the date distinguishes visits.
            slices = [_replace_uid_with_date(field_name, cine_slice) for cine_slice in slices]
    return slices


def group_by[T](items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """Group items that have equal keys.

    Args:
        items: The items, in any order.
        key: Computes the key of an item.

    Returns:
        The groups, in the order in which their keys first occur.
    """
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _is_uid_regenerated(field_name: str, slices: list[CineSlice]) -> bool:
    """Check whether every series has another value of this UID, which then carries no information."""
    groups = group_by((cine_slice.first_image for cine_slice in slices), attrgetter(field_name))
    is_unique_per_series = all(len({image.series_key for image in group}) == 1 for group in groups)
    return len(groups) >= _MIN_REGENERATED_UID_COUNT and is_unique_per_series


def _replace_uid_with_date(field_name: str, cine_slice: CineSlice) -> CineSlice:
    if field_name == "study_key":
        images = [replace(image, study_key=image.acquisition_key[0]) for image in cine_slice.images]
    else:
        images = [replace(image, frame_of_reference_key=image.acquisition_key[0]) for image in cine_slice.images]
    return CineSlice(tuple(images))


def _join_across_series(static_images: list[ImageHeader]) -> list[CineSlice]:
    """Recover cines whose files each got new UIDs from an anonymiser, or that were exported as a series per phase."""
    slices = []
    for group in group_by(
        static_images, lambda image: (image.patient_key, image.acquisition_key[0], image.description_key)
    ):
        images_without_uid = [replace(image, series_key=(image.series_key[0], "")) for image in group]
        for plane_images in _group_by_plane_and_content(images_without_uid):
            series_groups = group_by(plane_images, lambda image: image.series_key)
            phases = {(image.trigger_ms, image.temporal_position) for image in plane_images}
            if max(map(len, series_groups)) >= _MIN_PHASE_COUNT:
                slices += [
                    CineSlice(_sort_by_phase(acquisition))
                    for series_images in series_groups
                    for acquisition in _split_acquisitions(series_images)
                ]
            elif len(phases) == len(plane_images) >= _MIN_SINGLE_PHASE_SERIES_COUNT:
                series_key = min(image.series_key for image in plane_images)
                joined_images = [replace(image, series_key=series_key) for image in plane_images]
                slices.append(CineSlice(_sort_by_phase(joined_images)))
    return slices


def _group_by_plane_and_content(images: list[ImageHeader]) -> Iterator[list[ImageHeader]]:
    for content_images in group_by(images, lambda image: (image.content, image.image_type, image.shape)):
        for plane_images in _group_by_plane(content_images):
            yield from map(_remove_duplicates, _group_by_echo(plane_images))


def _group_by_plane(images: list[ImageHeader]) -> list[list[ImageHeader]]:
    tolerances = [_POSITION_TOLERANCE_PIXELS * images[0].pixel_mm[0]] * 3 + [_GEOMETRY_RELATIVE_TOLERANCE] * 8
    geometries = [[*image.position_lps, *image.orientation.ravel(), *np.log(image.pixel_mm)] for image in images]
    features = np.array(geometries) / tolerances
    groups, remaining_indices = [], np.arange(len(images))
    while len(remaining_indices):
        is_same_plane = abs(features[remaining_indices] - features[remaining_indices[0]]).max(1) < 1
        groups.append([images[index] for index in remaining_indices[is_same_plane]])
        remaining_indices = remaining_indices[~is_same_plane]
    return groups


def _group_by_echo(images: list[ImageHeader]) -> list[list[ImageHeader]]:
    """Separate the later echoes by their echo time, for headers that have no echo number."""
    reference = min(images, key=lambda image: image.echo_ms)
    first_echoes = [image for image in images if not image.is_later_echo_of(reference)]
    later_echoes = [
        replace(image, content=replace(image.content, echo_number=2))
        for image in images
        if image.is_later_echo_of(reference)
    ]
    return [first_echoes, *group_by(later_echoes, lambda image: image.echo_ms)]


def _remove_duplicates(images: list[ImageHeader]) -> list[ImageHeader]:
    # Not by SOP Instance UID, which anonymisers may regenerate for each copy or make equal for all images.
    return list({(image.series_key[0], image.trigger_ms, *_get_order_key(image)): image for image in images}.values())


def _split_acquisitions(images: list[ImageHeader]) -> Iterator[list[ImageHeader]]:
    """Split the images of a slice that was acquired more than once within one series."""
    images = sorted(images, key=lambda image: (*image.acquisition_key, image.instance_number, image.frame_index))
    trigger_times_ms = _get_trigger_times_ms(images)
    if trigger_times_ms is not None:
        steps_ms = np.diff(np.sort(trigger_times_ms))
        is_single_acquisition = steps_ms.min() > _MIN_STEP_FRACTION * steps_ms.mean()
        start_indices = [] if is_single_acquisition else (np.flatnonzero(np.diff(trigger_times_ms) < 0) + 1).tolist()
    else:
        run_lengths = [len(list(run)) for _, run in groupby(image.acquisition_key[2] for image in images)]
        pause_indices = [
            index
            for index, (previous_image, image) in enumerate(pairwise(images), 1)
            if image.acquisition_key[1] - previous_image.acquisition_key[1] > _MIN_PAUSE_SECONDS
        ]
        start_indices = (
            np.cumsum(run_lengths)[:-1].tolist() if 1 < len(run_lengths) < len(images) / 2 else pause_indices
        )
    bounds = [0, *start_indices, len(images)]
    if np.diff(bounds).max() < _MIN_PHASE_COUNT:
        bounds = [0, len(images)]
    return (images[start:stop] for start, stop in pairwise(bounds))


def _sort_by_phase(images: list[ImageHeader]) -> tuple[ImageHeader, ...]:
    return tuple(sorted(images, key=lambda image: (image.trigger_ms or 0, *_get_order_key(image))))


def _get_order_key(image: ImageHeader) -> tuple[int, int, int, tuple[str, float, int]]:
    """Return the attributes that order the images of a slice whose trigger times are equal or missing."""
    return image.temporal_position, image.instance_number, image.frame_index, image.acquisition_key


def _get_trigger_times_ms(images: list[ImageHeader]) -> Array | None:
    times_ms = [image.trigger_ms for image in images]
    return None if None in times_ms or len(set(times_ms)) < 2 else np.array(times_ms)
