"""Writes a study's labels as a label map on the grid of the user's cine, so that any viewer can overlay it."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ...core.atomic_write import PRODUCT_NAME, compute_checksum, stage_output_file, validate_output_file
from ...core.errors import InputError
from ...core.geometry import Grid
from ...core.inputs import FilePath
from ...core.labels import Labels
from ...core.prepared_study import LabelledStudy
from ...core.study import STACK
from ...segmentation.postprocessing import from_label_map, to_label_map
from ..ascii_paths import stage_input_file
from ..images.itk_io import decode_image, encode_image, write_image

_EXTENSIONS = (".nii.gz", ".nii", ".nrrd", ".mha")
_SIGNATURE_KEY = "ITK_FileNotes"
"""The header field that all of these formats preserve. In NIfTI it is `descrip`."""


def encode_label_file(study: LabelledStudy) -> bytes:
    """Serialise a study's labels as 1 RV cavity, 2 LV myocardium and 3 LV cavity.

    Args:
        study: The labelled study.

    Returns:
        The content of a .nii.gz file on the grid of the uncropped cine.
    """
    return encode_image(_build_label_image(study), ".nii.gz")


def decode_label_file(content: bytes) -> tuple[Labels, Grid]:
    """Parse serialised labels.

    Args:
        content: The return value of `encode_label_file`.

    Returns:
        The labels and their grid.
    """
    image = decode_image(content, ".nii.gz")
    return from_label_map(sitk.GetArrayFromImage(image)), Grid.from_image(image)


def check_label_file(output_path: FilePath) -> None:
    """Check the destination of `write_labels` before a long computation.

    Args:
        output_path: The destination.

    Raises:
        InputError: If its extension is unsupported, it is not writable, or it exists and is not unedited labels.
    """
    if not str(output_path).endswith(_EXTENSIONS):
        raise InputError(
            f"The name of the file for the labels must end in {', '.join(_EXTENSIONS)}; "
            f"got the extension {Path(output_path).suffix!r}.",
            "out",
        )
    validate_output_file(output_path, _is_unedited)


def write_labels(study: LabelledStudy, output_path: FilePath) -> None:
    """Write a study's labels atomically, with the values and grid of `encode_label_file`.

    Args:
        study: The labelled study.
        output_path: The destination. An existing file is replaced only if it holds unedited labels from this function.

    Raises:
        InputError: If `check_label_file` rejects `output_path`, or writing fails.
    """
    check_label_file(output_path)
    with stage_output_file(output_path, _is_unedited) as staging_path:
        write_image(_build_label_image(study), staging_path, compress=True)


def _build_label_image(study: LabelledStudy) -> sitk.Image:
    grid, cropped_values = study.get_view(STACK).file_grid or study.stack.grid, to_label_map(study.labels)
    values = np.zeros(grid.shape, np.uint8)
    i, j, k = np.rint(grid.to_index(study.stack.grid.compute_voxel_centres(cropped_values > 0))).astype(int).T
    values[k, j, i] = cropped_values[cropped_values > 0]
    image = grid.to_image(values)
    image.SetMetaData(_SIGNATURE_KEY, _compute_signature(image))
    return image


def _compute_signature(image: sitk.Image) -> str:
    return f"{PRODUCT_NAME} labels {compute_checksum(sitk.GetArrayViewFromImage(image).tobytes())}"


def _is_unedited(path: Path) -> bool:
    reader = sitk.ImageFileReader()
    try:
        with stage_input_file(path) as ascii_path:
            reader.SetFileName(str(ascii_path))
            reader.ReadImageInformation()
            signature = reader.GetMetaData(_SIGNATURE_KEY)
            return bool(signature.startswith(PRODUCT_NAME) and signature == _compute_signature(reader.Execute()))
    except (RuntimeError, OSError):
        return False
