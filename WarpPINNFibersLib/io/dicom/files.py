"""Lists DICOM files, and reads the attributes of each 2D image in a classic or multi-frame file."""

import logging
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate, islice
from pathlib import Path
from typing import Any

import pydicom
from pydicom.datadict import DicomDictionary, tag_for_keyword
from pydicom.multival import MultiValue

from ...core.errors import InputError
from ..limits import MAX_DICOM_FILES

_KEYWORDS = """
    SOPClassUID Modality PatientID PatientName StudyInstanceUID StudyDate FrameOfReferenceUID
    SeriesInstanceUID SeriesNumber SeriesDescription
    ImageType FrameType ComplexImageComponent AcquisitionContrast PhaseContrast Tagging InversionRecovery
    ScanningSequence SequenceName PulseSequenceName EchoNumbers EchoTime EffectiveEchoTime
    AcquisitionDate AcquisitionTime AcquisitionDateTime FrameAcquisitionDateTime AcquisitionNumber InstanceNumber
    TemporalPositionIdentifier TemporalPositionIndex
    TriggerTime NominalCardiacTriggerDelayTime ActualCardiacTriggerDelayTime NominalPercentageOfCardiacPhase
    NominalInterval RRIntervalTimeNominal CardiacRRIntervalSpecified HeartRate CardiacNumberOfImages
    ImagePositionPatient ImageOrientationPatient PixelSpacing SliceThickness
    Rows Columns SamplesPerPixel PhotometricInterpretation BitsStored RescaleSlope RescaleIntercept
    NumberOfFrames FrameTime FrameTimeVector SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence
"""
# The functional groups in which a multi-frame object stores those attributes (PS3.3 C.7.6.16). An object converted from
# classic images stores all attributes that have no group, including the trigger time, in the first two.
_FUNCTIONAL_GROUPS = """
    UnassignedSharedConvertedAttributesSequence UnassignedPerFrameConvertedAttributesSequence
    PlanePositionSequence PlaneOrientationSequence PixelMeasuresSequence PixelValueTransformationSequence
    CardiacSynchronizationSequence FrameContentSequence MRImageFrameTypeSequence MRImagingModifierSequence
    MRModifierSequence MREchoSequence
"""
_GE_CREATOR_TAG, _GE_COMPONENT_TAG = 0x00430010, 0x0043102F
"""GE records only in a private attribute whether an image is magnitude (0), phase, real or imaginary."""
_KEYWORDS_BY_TAG = {tag: DicomDictionary[tag][4] for tag in map(tag_for_keyword, _KEYWORDS.split()) if tag}
_KEYWORDS_BY_TAG |= {_GE_CREATOR_TAG: "GECreator", _GE_COMPONENT_TAG: "GEComponent"}
_GROUP_TAGS = [tag for tag in map(tag_for_keyword, _FUNCTIONAL_GROUPS.split()) if tag]

_STORAGE_UID_PREFIX = "1.2.840.10008.5.1.4.1.1."
_MR_SOP_CLASSES = tuple(_STORAGE_UID_PREFIX + suffix for suffix in ("4", "4.1", "4.4"))
_NON_IMAGE_SOP_PREFIXES = tuple(_STORAGE_UID_PREFIX + suffix for suffix in ("4.2.", "30.", "66.", "481."))
"""Spectra, parametric maps, segmentations and radiotherapy objects have rows, frames and positions too."""
_NON_IMAGE_MODALITIES = ("SEG", "RTDOSE", "RTIMAGE", "SR", "PR", "KO", "REG")


class Attributes(dict[str, Any]):
    """One image's attributes by keyword."""

    def get_text(self, *keywords: str) -> str:
        """Look up a value as text.

        Args:
            *keywords: Alternatives in order of preference.

        Returns:
            The first value that is present, or "".
        """
        return next((str(self[keyword]).strip() for keyword in keywords if keyword in self), "")

    def get_values(self, *keywords: str) -> list[str]:
        """Look up a multi-valued attribute.

        Args:
            *keywords: Alternatives in order of preference.

        Returns:
            The values of the first attribute that is present, as upper-case text.
        """
        value: Any = next((self[keyword] for keyword in keywords if keyword in self), [])
        return [str(item).strip().upper() for item in (value if isinstance(value, MultiValue | list) else [value])]

    def get_number(self, *keywords: str) -> float | None:
        """Look up a number. Text that an anonymiser substituted for it counts as absent.

        Args:
            *keywords: Alternatives in order of preference.

        Returns:
            The first finite value, or None.
        """
        for keyword in keywords:
            with suppress(IndexError, ValueError):
                if abs(value := float(self.get_values(keyword)[0])) < float("inf"):
                    return value
        return None


def list_files(paths: Sequence[Path]) -> list[Path]:
    """List files recursively.

    Args:
        paths: Files and directories. A DICOMDIR file denotes its directory.

    Returns:
        The sorted files, without duplicates.

    Raises:
        InputError: If there are more than `MAX_DICOM_FILES`.
    """
    files = list(islice(_walk_paths(paths), MAX_DICOM_FILES + 1))
    if len(files) > MAX_DICOM_FILES:
        raise InputError(
            f"The DICOM directory holds over {MAX_DICOM_FILES:,} files, the limit. Give the directory of one study."
        )
    return sorted(set(files))


def read_image_attributes(path: Path) -> list[Attributes]:
    """Read the header of a file that may be DICOM.

    Args:
        path: The file.

    Returns:
        The attributes of each greyscale image in it. The list is empty for any other kind of file.

    Raises:
        Exception: Of any type, if the file is damaged.
    """
    if not path.is_file():
        return []
    with path.open("rb") as file:
        prefix = file.read(132)
        if prefix[128:] != b"DICM" and prefix[:2] not in (b"\x02\0", b"\x08\0"):  # Old files have no preamble.
            return []
        file.seek(0)
        dataset = pydicom.dcmread(file, stop_before_pixels=True, force=True, specific_tags=list(_KEYWORDS_BY_TAG))
    attributes = _extract_attributes(dataset)
    sop_class, row_count = attributes.get_text("SOPClassUID"), attributes.get_number("Rows")
    if not row_count and str(dataset.file_meta.get("MediaStorageSOPClassUID") or sop_class) in _MR_SOP_CLASSES:
        raise EOFError
    if f"{sop_class}.".startswith(_NON_IMAGE_SOP_PREFIXES) or attributes.get_text("Modality") in _NON_IMAGE_MODALITIES:
        return []
    return _split_frames(attributes) if row_count and attributes.get_number("SamplesPerPixel") in (1, None) else []


@contextmanager
def suppress_pydicom_warnings() -> Iterator[None]:
    """Suppress pydicom's warnings and log within the block. They quote header values."""
    logger = logging.getLogger("pydicom")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logger.disabled = was_disabled


def _walk_paths(paths: Sequence[Path]) -> Iterator[Path]:
    visited_directories = set()
    for input_path in paths:
        path = input_path.parent if input_path.name.upper() == "DICOMDIR" else input_path
        if not path.is_dir():
            yield path
        for directory, subdirectories, file_names in os.walk(path, followlinks=True):
            if (real_path := os.path.realpath(directory)) in visited_directories:
                subdirectories.clear()
            else:
                visited_directories.add(real_path)
                yield from (Path(directory, name) for name in file_names)


def _split_frames(attributes: Attributes) -> list[Attributes]:
    """Merge a file's top-level attributes with the shared and per-frame functional groups of each frame."""
    frame_count = int(attributes.get_number("NumberOfFrames") or 1)
    shared_items = attributes.get("SharedFunctionalGroupsSequence", [])
    shared_values = {keyword: value for item in shared_items for keyword, value in _flatten_groups(item)}
    frame_items = attributes.get("PerFrameFunctionalGroupsSequence", [])
    frames = [shared_values | dict(_flatten_groups(item)) for item in frame_items]
    if frame_count == 1 and "ImagePositionPatient" in attributes:
        # A classic file may retain functional groups from a conversion, which must not override its attributes.
        return [Attributes((frames[0] if len(frames) == 1 else shared_values) | attributes)]
    if frames:
        if len(frames) != frame_count:
            raise EOFError
        return [Attributes(attributes | frame) for frame in frames]
    return [Attributes(attributes | shared_values | timing) for timing in _parse_cine_module(attributes, frame_count)]


def _parse_cine_module(attributes: Attributes, frame_count: int) -> list[dict[str, Any]]:
    """Return each frame's time in a multi-frame object without functional groups (PS3.3 C.7.6.5): a single slice."""
    if frame_count == 1:
        return [{}]
    steps_ms = [float(step_ms) for step_ms in attributes.get_values("FrameTimeVector")]
    if (
        len(steps_ms) != frame_count
        and frame_count <= MAX_DICOM_FILES
        and (step_ms := attributes.get_number("FrameTime"))
    ):
        steps_ms = [0.0] + [step_ms] * (frame_count - 1)
    if len(steps_ms) != frame_count:  # No attribute indicates whether its frames are slices or phases.
        return [{"ImagePositionPatient": None}]
    return [{"TriggerTime": time_ms} for time_ms in accumulate(steps_ms)]


def _flatten_groups(groups: Any) -> Iterator[tuple[str, Any]]:
    for tag in _GROUP_TAGS:
        for item in (groups[tag].value or []) if tag in groups else []:
            yield from _extract_attributes(item).items()


def _extract_attributes(dataset: Any) -> Attributes:
    """Extract the attributes in `_KEYWORDS_BY_TAG` that are not empty."""
    attributes = Attributes()
    for tag in dataset.keys() & _KEYWORDS_BY_TAG.keys():
        with suppress(ValueError, TypeError, OverflowError):  # The value does not conform to its representation.
            if not (element := dataset[tag]).is_empty:
                attributes[_KEYWORDS_BY_TAG[tag]] = element.value
    return attributes
