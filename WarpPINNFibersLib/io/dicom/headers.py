"""Scans DICOM files for the header fields that locate each image in space and time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ...core.geometry import Array, normalise_vectors
from ..images.voxel_size import MAX_SKEW_COSINE
from .content import ImageContent, classify_content, normalise_description
from .files import Attributes, list_files, read_image_attributes, suppress_pydicom_warnings

_BEAT_RANGE_MS = (50, 4000)
"""From below a mouse's R-R interval to above any patient's. Scanners write 0 or 1 for an unknown interval."""
_MIN_LATER_ECHO_RATIO = 1.3
"""Replanning a slice changes its echo time by less than this factor."""
_GEOMETRY_KEYWORDS = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")


@dataclass(frozen=True, eq=False, repr=False)
class ImageHeader:
    """The header of one 2D image. Fields that end in `_key` can identify the patient, and must not be displayed."""

    path: Path
    frame_index: int
    """Its index within a multi-frame file."""
    patient_key: tuple[str, str]
    study_key: str
    frame_of_reference_key: str
    series_key: tuple[int, str]
    """The series number, which may be displayed, and the series UID."""
    content: ImageContent
    image_type: tuple[str, ...]
    description_key: str
    echo_ms: float
    acquisition_key: tuple[str, float, int]
    """The date, the seconds since midnight, and the acquisition number."""
    instance_number: int
    temporal_position: int
    position_lps: Array
    orientation: Array
    """[2, 3]: the directions of i and j."""
    pixel_mm: Array
    """The spacing along i and j."""
    shape: tuple[int, int]
    thickness_mm: float | None
    trigger_ms: float | None
    beat_ms: float | None
    declared_phase_count: int
    rescale: tuple[float, float]
    """Slope and intercept."""

    @property
    def normal(self) -> Array:
        """The unit normal of the image plane."""
        return normalise_vectors(np.cross(*self.orientation))

    def is_later_echo_of(self, other: "ImageHeader") -> bool:
        """Compare echo times, since echo numbers are optional.

        Args:
            other: Another image.

        Returns:
            True if both have the same sequence, and this image has a distinctly longer echo time.
        """
        is_same_sequence = self.content.sequence == other.content.sequence
        return is_same_sequence and self.echo_ms > _MIN_LATER_ECHO_RATIO * other.echo_ms > 0

    def has_priority_over(self, other: "ImageHeader") -> bool:
        """Rank two images of one slice: original before derived, and then the earlier echo first.

        Args:
            other: The other image.

        Returns:
            True if this image should be read instead of `other`.
        """
        rank, other_rank = ((image.content.is_derived, image.content.echo_number) for image in (self, other))
        return rank < other_rank or (rank == other_rank and other.is_later_echo_of(self))


@dataclass
class ScanResult:
    """The usable images, and the numbers of DICOM files that are not usable."""

    images: list[ImageHeader] = field(default_factory=list)
    damaged_count: int = 0
    permission_denied_count: int = 0
    no_geometry_count: int = 0
    """Intact files without a position, orientation or pixel size: screenshots, or over-anonymised images."""

    @property
    def error_summary(self) -> str:
        """A message on the unreadable files, which may have been part of the cine; empty if there are none."""
        counts = {
            "are truncated or damaged": self.damaged_count,
            "may not be read by this user": self.permission_denied_count,
        }
        return " ".join(f"{count} file(s) in the DICOM directory {error}." for error, count in counts.items() if count)


def scan_headers(paths: Sequence[Path]) -> ScanResult:
    """Read the headers of DICOM files, and skip all other files.

    Args:
        paths: Files, and directories to search recursively.

    Returns:
        The images and the error counts.

    Raises:
        InputError: If there are more than `MAX_DICOM_FILES` files.
    """
    result = ScanResult()
    with suppress_pydicom_warnings():
        for path in list_files(paths):
            try:
                frames = read_image_attributes(path)
                if all(frame.get(keyword) is not None for frame in frames for keyword in _GEOMETRY_KEYWORDS):
                    result.images += [_parse_header(path, index, frame) for index, frame in enumerate(frames)]
                else:
                    result.no_geometry_count += 1
            except PermissionError:
                result.permission_denied_count += 1
            except Exception:  # pydicom raises many exception types for a damaged file.
                result.damaged_count += 1
    return result


def _parse_header(path: Path, frame_index: int, attributes: Attributes) -> ImageHeader:
    get_text, get_number = attributes.get_text, attributes.get_number
    position_lps, orientation, pixel_mm = (
        np.asarray_chkfinite(list(attributes[keyword]), float) for keyword in _GEOMETRY_KEYWORDS
    )
    orientation = normalise_vectors(orientation.reshape(2, 3))
    if not np.allclose(orientation @ orientation.T, np.eye(2), atol=MAX_SKEW_COSINE) or pixel_mm.min() <= 0:
        raise ValueError
    timestamp = get_text("FrameAcquisitionDateTime", "AcquisitionDateTime")
    trigger_ms, beat_ms = _parse_timing(attributes)
    return ImageHeader(
        path=path,
        frame_index=frame_index,
        patient_key=(get_text("PatientID"), get_text("PatientName")),
        study_key=get_text("StudyInstanceUID"),
        frame_of_reference_key=get_text("FrameOfReferenceUID"),
        series_key=(int(get_number("SeriesNumber") or 0), get_text("SeriesInstanceUID")),
        content=classify_content(attributes),
        image_type=tuple(attributes.get_values("FrameType", "ImageType")),
        description_key=normalise_description(attributes),
        echo_ms=get_number("EffectiveEchoTime", "EchoTime") or 0.0,
        acquisition_key=(
            get_text("AcquisitionDate") or timestamp[:8] or get_text("StudyDate"),
            _parse_seconds(get_text("AcquisitionTime") or timestamp[8:]),
            int(get_number("AcquisitionNumber") or 0),
        ),
        instance_number=int(get_number("InstanceNumber") or 0),
        temporal_position=int(get_number("TemporalPositionIndex", "TemporalPositionIdentifier") or 0),
        position_lps=position_lps.reshape(3),
        orientation=orientation,
        pixel_mm=pixel_mm.reshape(2)[::-1],
        shape=(attributes["Rows"], attributes["Columns"]),
        thickness_mm=max(get_number("SliceThickness") or 0, 0) or None,
        trigger_ms=trigger_ms,
        beat_ms=beat_ms,
        declared_phase_count=int(get_number("CardiacNumberOfImages") or 0),
        rescale=_parse_rescale(attributes),
    )


def _parse_timing(attributes: Attributes) -> tuple[float | None, float | None]:
    """Return the delay after the R wave and the R-R interval, in ms."""
    get_number = attributes.get_number
    # Converters write 0 to the attributes that they do not use.
    delays_ms = list(
        map(get_number, ("NominalCardiacTriggerDelayTime", "TriggerTime", "ActualCardiacTriggerDelayTime"))
    )
    trigger_ms = next(filter(None, delays_ms), 0.0 if 0 in delays_ms else None)
    intervals_ms = list(map(get_number, ("RRIntervalTimeNominal", "NominalInterval", "CardiacRRIntervalSpecified")))
    if trigger_ms is None and (heart_rate_bpm := get_number("HeartRate")):  # Often only the planned rate.
        intervals_ms.append(60_000 / heart_rate_bpm)
    beat_ms = next((value for value in intervals_ms if value and _BEAT_RANGE_MS[0] <= value <= _BEAT_RANGE_MS[1]), None)
    if not trigger_ms and beat_ms and (phase_percent := get_number("NominalPercentageOfCardiacPhase")) is not None:
        trigger_ms = beat_ms * phase_percent / 100
    return trigger_ms, beat_ms


def _parse_rescale(attributes: Attributes) -> tuple[float, float]:
    """Return the slope and intercept, inverted for MONOCHROME1 so that blood is bright."""
    slope, intercept = attributes.get_number("RescaleSlope") or 1.0, attributes.get_number("RescaleIntercept") or 0.0
    if attributes.get_text("PhotometricInterpretation") != "MONOCHROME1":
        return slope, intercept
    return -slope, intercept + slope * (2 ** (attributes.get_number("BitsStored") or 16) - 1)


def _parse_seconds(time_text: str) -> float:
    """Convert a DICOM time to seconds since midnight, or 0 if it is malformed."""
    match = re.match(r"(\d\d):?(\d\d)?:?(\d\d(?:\.\d+)?)?", time_text)
    if not match:
        return 0
    return sum(float(value) * seconds for value, seconds in zip(match.groups("0"), (3600, 60, 1), strict=True))
