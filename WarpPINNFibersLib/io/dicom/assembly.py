"""Converts a valid stack to a cine: decodes and rescales its pixels, and resamples every slice to the same frames."""

import io
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.uid import ImplicitVRLittleEndian, MultiFrameGrayscaleWordSecondaryCaptureImageStorage

from ...core import diagnostic_codes as codes
from ...core.diagnostics import Diagnostic
from ...core.errors import InputError
from ...core.geometry import Array, Box
from ..images.voxel_size import validate_grid
from ..limits import check_image_size
from ..stored_cine import StoredCine, has_patient_orientation
from .files import suppress_pydicom_warnings
from .gating import has_stack_time_step
from .slices import CineSlice
from .stacks import Stack, is_different_heart_rate

_PIXEL_KEYWORDS = "Rows Columns NumberOfFrames SamplesPerPixel BitsAllocated BitsStored HighBit PixelRepresentation"


def build_cine(stack: Stack) -> StoredCine:
    """Build a cine whose pixels are read on demand.

    Args:
        stack: A stack in which `find_stack_error` finds no error.

    Returns:
        The cine in canonical voxel order, with diagnostics of its slices.

    Raises:
        InputError: If its size or geometry is invalid.
    """
    name, regular_slices = f"DICOM {stack.name}", stack.regular_slices
    check_image_size(name, max(cine_slice.phase_count for cine_slice in stack.slices), stack.grid.shape)
    trigger_times_ms = [cine_slice.trigger_times_ms for cine_slice in regular_slices]
    slice_times_ms = [times_ms - times_ms[0] for times_ms in trigger_times_ms if times_ms is not None]
    beats_ms = [beat_ms for cine_slice in regular_slices if (beat_ms := cine_slice.first_image.beat_ms)]
    return StoredCine(
        validate_grid(stack.grid, name),
        stack.frame_count,
        lambda box: _read_voxels(stack, box),
        times_ms=np.median(slice_times_ms, axis=0).round(3) if slice_times_ms else None,
        slice_thickness_mm=stack.first_image.thickness_mm,
        patient_oriented=has_patient_orientation(stack.grid),
        beat_ms=float(np.median(beats_ms)) if beats_ms else None,
        name=name,
        diagnostics=tuple(_generate_diagnostics(stack)),
        patient_hash=hash(stack.first_image.patient_key),
    ).to_canonical(stack.grid.normal)


def _generate_diagnostics(stack: Stack) -> Iterator[Diagnostic]:
    if repeat_count := stack.discarded_count - stack.ambiguous_count:
        yield codes.SLICES_REACQUIRED.create(series=stack.name, slice_count=repeat_count)
    if irregular_count := len(stack.slices) - len(stack.regular_slices):
        yield codes.SLICES_RESAMPLED_IN_TIME.create(
            series=stack.name, slice_count=irregular_count, frame_count=stack.frame_count
        )
    if stack.ambiguous_count:
        yield codes.AMBIGUOUS_IMAGE_SETS.create(series=stack.name, slice_count=stack.ambiguous_count)
    if outlier_count := sum(is_different_heart_rate(cine_slice.beat_ms, stack.beat_ms) for cine_slice in stack.slices):
        yield codes.SLICE_HEART_RATES_DIFFER.create(series=stack.name, slice_count=int(outlier_count))


def _read_voxels(stack: Stack, box: Box) -> Array:
    read_pixels = lru_cache(maxsize=1)(_read_stored_pixels)  # A multi-frame file is decoded once for all its images.
    slice_frames = []
    for cine_slice in stack.slices[box[0]]:
        phases = []
        for image in cine_slice.images:
            try:
                values = read_pixels(image.path).reshape(-1, *image.shape)[image.frame_index, *box[1:]]
            except InputError:
                raise
            except Exception:  # pydicom raises many exception types for a damaged file.
                raise InputError(
                    f"Image {image.instance_number} of DICOM series {image.series_key[0]} is truncated or damaged, or "
                    "is compressed in a way that cannot be decoded. Export the study again, uncompressed."
                ) from None
            slope, intercept = image.rescale
            phases.append((values.astype(float) * slope + intercept).astype(np.float32))
        slice_frames.append(_resample_phases(np.array(phases), cine_slice, stack))
    return np.stack(slice_frames, axis=1)


def _resample_phases(phases: Array, cine_slice: CineSlice, stack: Stack) -> Array:
    """Match the stack's frame count: truncate or repeat the last phase if the time step is equal, else interpolate."""
    frame_count, phase_count = stack.frame_count, cine_slice.phase_count
    if phase_count == frame_count:
        return phases
    if has_stack_time_step(cine_slice, stack):
        return phases[np.minimum(np.arange(frame_count), phase_count - 1)]
    lower_indices, remainders = np.divmod(np.arange(frame_count) * phase_count, frame_count)
    weights = (remainders / frame_count).astype(np.float32)[:, None, None]
    return (1 - weights) * phases[lower_indices] + weights * phases[(lower_indices + 1) % phase_count]


def _read_stored_pixels(path: Path) -> Array:
    """Read a file's pixel values before rescaling."""
    with suppress_pydicom_warnings():
        dataset = pydicom.dcmread(path, force=True)
        if "TransferSyntaxUID" not in dataset.file_meta:
            dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
        return _decompress_pixels(dataset) if dataset.file_meta.TransferSyntaxUID.is_compressed else dataset.pixel_array


def _decompress_pixels(dataset: Any) -> Array:
    """Decode with ITK's GDCM, since pydicom needs plugins that Slicer lacks.

    GDCM receives only the pixel attributes, so that it does not rescale the values and no patient detail is written to
    a temporary file.
    """
    import SimpleITK as sitk  # Slow to import.

    from ..images.itk_io import decode_image

    retained_keywords = {*_PIXEL_KEYWORDS.split(), "PixelData"}
    for tag in list(dataset.keys()):
        if pydicom.datadict.keyword_for_tag(tag) not in retained_keywords:
            del dataset[tag]
    dataset.PhotometricInterpretation = "MONOCHROME2"
    dataset.SOPClassUID = MultiFrameGrayscaleWordSecondaryCaptureImageStorage
    dataset.file_meta.MediaStorageSOPClassUID = dataset.SOPClassUID
    dataset.file_meta.MediaStorageSOPInstanceUID = "1.2.3"
    buffer = io.BytesIO()
    dataset.save_as(buffer)
    return sitk.GetArrayFromImage(decode_image(buffer.getvalue(), ".dcm", "GDCMImageIO"))
