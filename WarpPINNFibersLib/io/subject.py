"""Validates the user's options that describe the subject."""

import math
import numbers

import numpy as np

from ..core.errors import InputError
from ..core.inputs import Inputs
from ..core.study import StudyOptions

HEIGHT_RANGE_CM = (25, 275)
_WEIGHT_RANGE_KG = (0.3, 650)
"""Both ranges span the smallest newborn to the largest adult, so that values in metres or grams are rejected."""
_HEART_RATE_RANGE_BPM = (15, 900)
"""From below any patient's to above a mouse's."""
_AHA_SEGMENTS = range(1, 17)


def parse_study_options(inputs: Inputs) -> StudyOptions:
    """Validate the fields of `inputs` that describe the subject.

    Raises:
        InputError: If a value is out of range.
    """
    point = inputs.insertion_point_lps
    return StudyOptions(
        heart_rate_bpm=_validate_heart_rate(inputs.heart_rate_bpm),
        body_surface_m2=compute_body_surface_m2(inputs),
        excluded_segments=validate_excluded_segments(inputs),
        whole_ventricle=inputs.whole_ventricle,
        insertion_point_lps=None if point is None else np.array(point, float),
    )


def _validate_heart_rate(bpm: float | None) -> float | None:
    low, high = _HEART_RATE_RANGE_BPM
    if bpm is not None and not (isinstance(bpm, numbers.Real) and low <= bpm <= high):
        raise InputError(f"The heart rate must be {low} to {high} beats a minute, not {bpm!r}.", "heart_rate_bpm")
    return bpm


def compute_body_surface_m2(inputs: Inputs) -> float | None:
    """Compute the body surface area by Mosteller's formula.

    Args:
        inputs: The source of `height_cm` and `weight_kg`.

    Returns:
        The area in m², or None if both are absent.

    Raises:
        InputError: If only one is present, or one is out of range.
    """
    height, weight = inputs.height_cm, inputs.weight_kg
    if height is None and weight is None:
        return None
    if height is None or weight is None:
        option = "height_cm" if height is None else "weight_kg"
        raise InputError("The body surface area needs both the height and the weight. Give both, or neither.", option)
    for option, value, (low, high) in (("height_cm", height, HEIGHT_RANGE_CM), ("weight_kg", weight, _WEIGHT_RANGE_KG)):
        if not (isinstance(value, numbers.Real) and low <= float(value) <= high):
            quantity, unit = option.split("_")
            raise InputError(f"The {quantity} must be a number from {low} to {high}, in {unit}; got {value}.", option)
    return math.sqrt(height * weight / 3600)


def validate_excluded_segments(inputs: Inputs) -> tuple[int, ...]:
    """Validate the AHA segments to exclude from the measurements.

    Args:
        inputs: The source of the segment numbers.

    Returns:
        The numbers, sorted and without duplicates.

    Raises:
        InputError: If a number is not from 1 to 16, or all segments are excluded.
    """
    segments = list(inputs.excluded_segments)
    if invalid_segments := [segment for segment in segments if segment not in _AHA_SEGMENTS]:
        raise InputError(
            "The segments to leave out must be AHA segment numbers from 1 to 16; "
            f"got {', '.join(map(str, invalid_segments))}.",
            "excluded_segments",
        )
    if set(segments) == set(_AHA_SEGMENTS):
        raise InputError("All 16 segments are left out, so nothing can be measured. Keep some.", "excluded_segments")
    return tuple(sorted({int(segment) for segment in segments}))
