"""Builds DICOM from a cine: classic images, enhanced multi-frame objects and compressed pixels."""

import copy

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset

PATIENT_ATTRIBUTES = {"PatientName": "Quixote^Alonso", "PatientID": "MRN4471902", "PatientBirthDate": "19470929"}
STUDY_ATTRIBUTES = {
    "StudyInstanceUID": "1.2.3.998877",
    "FrameOfReferenceUID": "1.2.3.665544",
    "AcquisitionDate": "20190311",
}
PATIENT_IDENTIFIERS = ("Quixote", "MRN4471902", "19470929", "998877", "665544", "20190311")


def build_dataset(**attributes):
    """Build a data set from `attributes` by keyword, omitting those that are None."""
    dataset = Dataset()
    for keyword, value in attributes.items():
        if value is not None:
            setattr(dataset, keyword, value)
    return dataset


def _format_decimals(values):
    return [f"{value:.6f}" for value in np.ravel(values)]


def _build_image(pixels, sop_class, **attributes):
    dataset = build_dataset(
        **{
            **PATIENT_ATTRIBUTES,
            **STUDY_ATTRIBUTES,
            "SOPClassUID": sop_class,
            "SOPInstanceUID": uid.generate_uid(),
            "Modality": "MR",
            "ImageType": ["ORIGINAL", "PRIMARY", "M"],
            "Rows": pixels.shape[-2],
            "Columns": pixels.shape[-1],
            "SamplesPerPixel": 1,
            "PhotometricInterpretation": "MONOCHROME2",
            "BitsAllocated": 16,
            "BitsStored": 16,
            "HighBit": 15,
            "PixelRepresentation": 0,
            "PixelData": pixels.astype("<u2").tobytes(),
            **attributes,
        }
    )
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def build_slice_images(cine, k, series_number, frames=None, beat_ms=900.0, **attributes):
    """Build the classic MR images of one slice.

    Args:
        cine: The source of the pixels and the geometry.
        k: The slice index.
        series_number: The series number, from which the series UID is derived.
        frames: Pixels [t, j, i] to use instead of the slice's.
        beat_ms: The duration over which the trigger times are evenly distributed.
        **attributes: Overrides by keyword. None removes an attribute.

    Returns:
        The data sets in phase order.
    """
    frames, grid = cine.frames[:, k] if frames is None else frames, cine.grid
    shared_attributes = {
        "SeriesNumber": series_number,
        "SeriesInstanceUID": f"1.2.3.{series_number}",
        "ScanningSequence": "GR",
        "AcquisitionTime": f"10{k:02}00",
        "ImagePositionPatient": _format_decimals(grid.to_lps(np.array([0, 0, k]))),
        "ImageOrientationPatient": _format_decimals(grid.direction[:, :2].T),
        "PixelSpacing": _format_decimals(grid.spacing[1::-1]),
        "SliceThickness": f"{cine.slice_thickness_mm or grid.spacing[2]:g}",
    }
    return [
        _build_image(
            pixels,
            uid.MRImageStorage,
            **shared_attributes
            | {"InstanceNumber": k * 100 + t + 1, "TriggerTime": f"{t * beat_ms / len(frames):.3f}"}
            | attributes,
        )
        for t, pixels in enumerate(frames)
    ]


def build_stack_images(cine, series_number=5, series_per_slice=False, **attributes):
    """Build the classic MR images of all slices.

    Args:
        cine: The source of the pixels and the geometry.
        series_number: The number of the first series.
        series_per_slice: Whether each slice is a separate series.
        **attributes: Passed to `build_slice_images`.

    Returns:
        A list of data sets for each slice.
    """
    return [
        build_slice_images(cine, k, series_number + k * series_per_slice, **attributes)
        for k in range(cine.grid.shape[0])
    ]


def build_enhanced_image(cine, slices, series_number):
    """Build one Enhanced MR object from the slice indices `slices`, sorted by phase and rescaled per frame."""
    grid = cine.grid
    frame_indices = [(t, k) for t in range(len(cine.frames)) for k in slices]
    shared_groups = build_dataset(
        PlaneOrientationSequence=[build_dataset(ImageOrientationPatient=_format_decimals(grid.direction[:, :2].T))],
        PixelMeasuresSequence=[
            build_dataset(PixelSpacing=_format_decimals(grid.spacing[1::-1]), SliceThickness=grid.spacing[2])
        ],
    )
    per_frame_groups = [
        build_dataset(
            PlanePositionSequence=[
                build_dataset(ImagePositionPatient=_format_decimals(grid.to_lps(np.array([0, 0, k]))))
            ],
            CardiacSynchronizationSequence=[build_dataset(NominalCardiacTriggerDelayTime=float(cine.times_ms[t]))],
            PixelValueTransformationSequence=[build_dataset(RescaleSlope=0.5, RescaleIntercept=-t)],
        )
        for t, k in frame_indices
    ]
    return _build_image(
        np.array([2 * (cine.frames[t, k] + t) for t, k in frame_indices]),
        uid.EnhancedMRImageStorage,
        SeriesNumber=series_number,
        SeriesInstanceUID=f"1.2.3.{series_number}",
        InstanceNumber=slices[0] + 1,
        NumberOfFrames=len(frame_indices),
        SharedFunctionalGroupsSequence=[shared_groups],
        PerFrameFunctionalGroupsSequence=per_frame_groups,
    )


def build_converted_image(images):
    """Merge classic `images` into a Legacy Converted Enhanced MR object, which has no group for trigger times."""
    dataset = copy.deepcopy(images[0])
    dataset.SOPClassUID, dataset.NumberOfFrames = uid.LegacyConvertedEnhancedMRImageStorage, len(images)
    dataset.PixelData = b"".join(image.PixelData for image in images)

    def extract_group(source, *keywords):
        for keyword in keywords:
            dataset.pop(keyword, None)
        return [build_dataset(**{keyword: source.get(keyword) for keyword in keywords})]

    dataset.SharedFunctionalGroupsSequence = [
        build_dataset(
            PlaneOrientationSequence=extract_group(images[0], "ImageOrientationPatient"),
            PixelMeasuresSequence=extract_group(images[0], "PixelSpacing", "SliceThickness"),
            UnassignedSharedConvertedAttributesSequence=extract_group(images[0], "ScanningSequence", "NominalInterval"),
        )
    ]
    dataset.PerFrameFunctionalGroupsSequence = [
        build_dataset(
            PlanePositionSequence=extract_group(image, "ImagePositionPatient"),
            UnassignedPerFrameConvertedAttributesSequence=extract_group(image, "TriggerTime", "AcquisitionTime"),
        )
        for image in images
    ]
    return dataset


def compress_pixels(dataset, codec, temporary_directory):
    """Compress `dataset` losslessly in place. `codec` is "RLE" (by pydicom), "JPEG" or "JPEG2000" (by GDCM)."""
    if codec == "RLE":
        dataset.compress(uid.RLELossless)
        return
    path = temporary_directory / "encoded.dcm"
    sitk.WriteImage(sitk.GetImageFromArray(dataset.pixel_array), str(path), True, compressor=codec)
    encoded_dataset = pydicom.dcmread(path)
    dataset["PixelData"] = encoded_dataset["PixelData"]
    dataset.file_meta.TransferSyntaxUID = encoded_dataset.file_meta.TransferSyntaxUID
    assert dataset.file_meta.TransferSyntaxUID.is_compressed


def save_image(image, path):
    """Write `image` to `path`. Without file meta information, it is written in implicit VR and has no preamble."""
    has_file_meta = hasattr(image, "file_meta")
    is_implicit_vr = not has_file_meta or image.file_meta.TransferSyntaxUID == uid.ImplicitVRLittleEndian
    if pydicom.__version__.startswith("2."):
        image.is_implicit_VR, image.is_little_endian = is_implicit_vr, True
        image.save_as(path, write_like_original=not has_file_meta)
    else:
        pydicom.dcmwrite(path, image, implicit_vr=is_implicit_vr, little_endian=True, enforce_file_format=has_file_meta)


def write_dicom_files(directory, *groups):
    """Write lists of images below `directory`, under shuffled names without extensions, and return the paths."""
    images = [image for group in groups for image in group]
    paths = []
    for image, file_number in zip(images, np.random.default_rng(0).permutation(len(images)), strict=True):
        paths.append(directory / f"a{file_number % 3}" / f"b{file_number % 2}" / f"IM{file_number}")
        paths[-1].parent.mkdir(parents=True, exist_ok=True)
        save_image(image, paths[-1])
    return paths
