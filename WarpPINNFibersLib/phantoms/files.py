"""Writes a synthetic study as NIfTI input files, without overwriting any file of the user."""

from pathlib import Path

import numpy as np

from ..core.cine import Cine
from ..core.inputs import FilePath, Inputs
from ..core.output_manifest import OutputManifest
from ..core.prepared_study import LabelledStudy
from .planning import LONG_AXIS_VIEWS

_CINE_FILE_NAME, _SEGMENTATION_FILE_NAME = "cine.nii.gz", "segmentation.nii.gz"
_VIEW_FILE_NAMES = tuple(f"long_axis_{view}.nii.gz" for view in LONG_AXIS_VIEWS)
IMAGE_FILE_NAMES = (_CINE_FILE_NAME, _SEGMENTATION_FILE_NAME, *_VIEW_FILE_NAMES)
SYNTHETIC_HEART_FILES = OutputManifest("synthetic heart", "synthetic_heart.json")


def write_study(study: LabelledStudy, directory: FilePath) -> Inputs:
    """Write a study atomically, replacing an earlier synthetic heart.

    Args:
        study: A study with frame times and a right ventricle.
        directory: The destination, which is created if necessary.

    Returns:
        The inputs that refer to the written files.

    Raises:
        InputError: If `directory` is not writable, or a file of the user would be overwritten.
    """
    with SYNTHETIC_HEART_FILES.stage_files(directory) as staging_directory:
        write_images(study, staging_directory)
    return _build_inputs(study, Path(directory).expanduser())


def write_images(study: LabelledStudy, directory: Path) -> Inputs:
    """Write a study's cine, views and labels (1 right ventricle, 2 myocardium, 3 cavity).

    Args:
        study: A study with frame times and a right ventricle.
        directory: An existing, empty directory.

    Returns:
        The inputs that refer to the written files.
    """
    _write_labels(study, directory / _SEGMENTATION_FILE_NAME)
    for cine, name in zip((study.stack, *study.long_axis), (_CINE_FILE_NAME, *_VIEW_FILE_NAMES), strict=False):
        _write_cine(cine, directory / name)
    return _build_inputs(study, directory)


def _build_inputs(study: LabelledStudy, directory: Path) -> Inputs:
    long_axis = [directory / name for name in _VIEW_FILE_NAMES[: len(study.long_axis)]] or None
    cine_path, segmentation_path = directory / _CINE_FILE_NAME, directory / _SEGMENTATION_FILE_NAME
    return Inputs(cine_path, segmentation_path, study.reference_frame, long_axis=long_axis)


def _write_labels(study: LabelledStudy, path: Path) -> None:
    from ..io.images.itk_io import write_image  # SimpleITK is slow to import, and most phantoms are never written.

    labels = study.labels
    assert labels.right_ventricle is not None
    label_map = np.select([labels.right_ventricle, labels.myocardium, labels.cavity], [1, 2, 3]).astype(np.uint8)
    write_image(study.stack.grid.to_image(label_map), path)


def _write_cine(cine: Cine, path: Path) -> None:
    import SimpleITK as sitk

    from ..io.images.itk_io import write_image

    assert cine.times_ms is not None
    seconds_per_frame = float(cine.times_ms[1] - cine.times_ms[0]) / 1000  # ITK declares NIfTI's time in seconds.
    frames = [cine.grid.to_image(frame.astype(np.int16)) for frame in cine.frames]
    write_image(sitk.JoinSeries(frames, 0.0, seconds_per_frame), path)
