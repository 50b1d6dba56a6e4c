"""SimpleITK's image readers and writers, for any path and without console output."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import SimpleITK as sitk

from ..ascii_paths import create_ascii_directory, stage_output_file


@contextmanager
def suppress_itk_warnings() -> Iterator[None]:
    """Suppress ITK's warnings within the block. They quote file names, which often identify the patient."""
    was_enabled = sitk.ProcessObject.GetGlobalWarningDisplay()
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        yield
    finally:
        sitk.ProcessObject.SetGlobalWarningDisplay(was_enabled)


def write_image(image: sitk.Image, path: Path, *, compress: bool = False) -> None:
    """Write an image to a file.

    Args:
        image: The image, with any metadata.
        path: The destination. Its extension selects a single-file format.
        compress: Whether to compress the voxels, in formats where the extension does not decide it.

    Raises:
        OSError: If the file cannot be written.
    """
    with stage_output_file(path) as ascii_path:
        try:
            sitk.WriteImage(image, str(ascii_path), useCompression=compress)
        except RuntimeError as error:
            raise OSError("the image could not be stored") from error


def encode_image(image: sitk.Image, extension: str) -> bytes:
    """Serialise an image with compression.

    Args:
        image: The image, with any metadata.
        extension: The extension of a single-file format, such as ".nii.gz".

    Returns:
        The content of the file.
    """
    with create_ascii_directory() as directory:
        path = directory / f"image{extension}"
        write_image(image, path, compress=True)
        return path.read_bytes()


def decode_image(content: bytes, extension: str, image_io: str = "") -> sitk.Image:
    """Parse the content of an image file.

    Args:
        content: The content of the file.
        extension: The extension of its format, such as ".nii.gz".
        image_io: The name of the ITK reader to use. By default ITK detects it.

    Returns:
        The image.

    Raises:
        RuntimeError: If ITK cannot parse `content`.
    """
    with create_ascii_directory() as directory, suppress_itk_warnings():
        path = directory / f"image{extension}"
        path.write_bytes(content)
        return sitk.ReadImage(str(path), imageIO=image_io)
