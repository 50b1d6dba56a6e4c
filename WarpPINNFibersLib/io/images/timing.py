"""Frame times from a volume file's header, where units are often missing or wrong."""

import re
from collections.abc import Mapping

import numpy as np

from ...core.geometry import Array
from .volume_header import VolumeHeader

_MAX_DURATION_MS = 20_000
_NON_TIME_AXIS_PATTERN = re.compile(r"%|frame|index|phase|instance|number|position", re.IGNORECASE)
_UNIT_NAMES = {1000.0: "seconds", 1.0: "milliseconds", 1e-3: "microseconds"}
_FRAME_TAG_KEY = "MultiVolume.FrameIdentifyingDICOMTagName"
_NON_CARDIAC_TIME_TAGS = (
    *("EchoTime", "RepetitionTime", "InversionTime"),  # Sequence parameters.
    *("AcquisitionTime", "SeriesTime", "ContentTime", "DeltaStartTime"),  # Clock times, which span many beats.
)


def read_frame_times_ms(header: VolumeHeader) -> tuple[Array | None, str | None]:
    """Read the frame times from a header.

    Args:
        header: The header of a 4D file.

    Returns:
        The times [t] in ms from the first frame, or None if the header has only a placeholder; and a caveat if the
        unit or the time step was inferred, else None.
    """
    values = _read_raw_times(header)
    if values is None or len(values) != header.volume_count or not is_time_axis(values):
        return None, None
    # The time step is always between 1 ms and 1 s, so its magnitude gives the unit more reliably than the header.
    step = np.diff(values).mean()
    unit_ms = 1000.0 if step < 1 else 1.0 if step < 1000 else 1e-3
    times_ms = ((values - values[0]) * unit_ms).round(3)
    if times_ms[-1] >= _MAX_DURATION_MS:
        return None, None
    if header.step_is_repetition_time:
        return times_ms, "The time between frames was taken to be the repetition time. Give the heart rate to be sure."
    if header.time_unit_ms != unit_ms:
        return times_ms, f"The header's time step of {step:.4g} was taken to be in {_UNIT_NAMES[unit_ms]}."
    return times_ms, None


def is_time_axis(values: Array) -> bool:
    """Return whether the frame labels `values` [t] are finite, strictly increasing, and not frame indices."""
    if len(values) < 2 or not np.isfinite(values).all():
        return False
    steps = np.diff(values)
    return bool((steps > 0).all()) and not np.allclose(steps, 1)


def has_false_time_labels(attributes: Mapping[str, str]) -> bool:
    """Detect frame labels of Slicer's DICOM importer that are in ms but are not times within the cardiac cycle.

    Where trigger times differ between slices, the importer sorts the frames by another tag, or labels frame f with
    RepetitionTime × f. It records such a fallback as `MultiVolume.ParseStrategy`.

    Args:
        attributes: The attributes of a MultiVolume or sequence node, or the header fields of its NRRD file.

    Returns:
        Whether the labels, and any index values or spacing derived from them, must not be used as times.
    """
    tag = attributes.get(_FRAME_TAG_KEY)
    return tag != "TriggerTime" and ("MultiVolume.ParseStrategy" in attributes or tag in _NON_CARDIAC_TIME_TAGS)


def _read_raw_times(header: VolumeHeader) -> Array | None:
    """Return the values [t] of the fourth axis in the header's own unit, or None if that axis is not time."""
    fields = header.fields
    if has_false_time_labels(fields):
        return None
    if header.fourth_axis_step is not None:
        return np.nan_to_num(header.fourth_axis_step, posinf=0, neginf=0) * np.arange(header.volume_count)
    if tag := fields.get(_FRAME_TAG_KEY):
        if tag == "TriggerTime":
            return _parse_numbers(fields.get("MultiVolume.FrameLabels", ""))
        if "time" not in tag.lower():
            return None
    if header.time_unit_ms is None and _NON_TIME_AXIS_PATTERN.search(
        fields.get("labels", "") + fields.get("units", "")
    ):
        return None
    if index_values := fields.get("axis 3 index values") or fields.get("axis 0 index values"):
        return _parse_numbers(index_values)
    spacings = _parse_numbers(fields.get("spacings", "").lower().replace("nan", ""))
    return spacings * np.arange(header.volume_count) if spacings is not None and len(spacings) == 1 else None


def _parse_numbers(text: str) -> Array | None:
    try:
        return np.array(text.replace(",", " ").split(), float)
    except ValueError:
        return None
