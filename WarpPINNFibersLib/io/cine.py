"""Opens the short-axis cine and the long-axis views at the user's paths, in any supported format."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.cine import Cine
from ..core.errors import InputError
from ..core.geometry import Grid
from ..core.inputs import FilePath, Inputs
from .annotations.segmentation import Segmentation
from .images.axis_order import check_axis_order
from .images.file_names import select_frame_files
from .images.volume_cine import open_volume_cine
from .images.volume_file import get_volume_format, is_directory
from .images.voxel_size import check_cine_voxel_size, check_same_voxel_size
from .stored_cine import StoredCine

if TYPE_CHECKING:
    from .dicom.headers import ScanResult


@dataclass(frozen=True, eq=False)
class SubjectImages:
    """A subject's images, uncropped and unlabelled. Only their headers have been read."""

    stack: StoredCine
    views: tuple[StoredCine, ...]
    """The user's views, or else the DICOM study's cines that intersect the stack. Some may not contain the heart."""


def open_images(inputs: Inputs, segmentation: Segmentation | None = None) -> SubjectImages:
    """Open a subject's cine and long-axis views.

    Args:
        inputs: The subject's paths and options.
        segmentation: Labels that help to select among the stacks of a DICOM study.

    Returns:
        The images, whose voxels are read on demand.

    Raises:
        InputError: If a file is missing, damaged or not a usable cine.
    """
    if inputs.segmentation is not None and Path(inputs.segmentation) in inputs.cine_paths[1:]:
        raise InputError("The segmentation is among the cine's files. Give only the frames as the cine.")
    stack, views = _open_cine(inputs.cine_paths, inputs.series, segmentation, find_views=inputs.long_axis is None)
    if inputs.long_axis is not None:
        views = _open_long_axis_views(inputs.long_axis_paths, stack)
    if inputs.heart_rate_bpm is not None:  # An explicit heart rate overrides the times in the headers.
        views = [replace(view, times_ms=None, beat_ms=None, time_caveat=None) for view in views]
    return SubjectImages(stack, tuple(views))


def read_cine(paths: Sequence[FilePath], series: str | None = None) -> Cine:
    """Read the short-axis cine.

    Args:
        paths: One 4D file, one 3D file per frame, or DICOM files and directories.
        series: A DICOM series number, or a name such as "stack2". By default the stack is selected automatically.

    Returns:
        The uncropped cine in canonical voxel order.

    Raises:
        InputError: If a file is missing, damaged or not a usable cine.
    """
    return _open_cine(paths, series)[0].load()


def read_cine_and_views(paths: Sequence[FilePath], series: str | None = None) -> tuple[Cine, tuple[Cine, ...]]:
    """Read the short-axis cine, and the cines of its DICOM study that intersect it.

    Args:
        paths: One 4D file, one 3D file per frame, or DICOM files and directories.
        series: A DICOM series number, or a name such as "stack2". By default the stack is selected automatically.

    Returns:
        The uncropped stack and views. No labels are consulted, so a view may not contain the ventricle.

    Raises:
        InputError: If a file is missing, damaged or not a usable cine.
    """
    stack, views = _open_cine(paths, series)
    return stack.load(), tuple(view.load() for view in views)


def _open_cine(
    paths: Sequence[FilePath],
    series: str | None = None,
    segmentation: Segmentation | None = None,
    find_views: bool = True,
) -> tuple[StoredCine, list[StoredCine]]:
    """Open the stack and the views that intersect it. `segmentation` helps to select among a study's stacks."""
    file_role, cine_paths = "The cine", [Path(path) for path in paths]
    label_grid = segmentation.grid if segmentation else None
    scan = _scan_dicom(cine_paths, file_role)
    if scan and scan.images:
        from .dicom.selection import open_study

        stack, views = open_study(scan, series, segmentation, find_views)
    else:
        stack, views = _open_volumes(cine_paths, scan, file_role, label_grid), []
        check_axis_order(stack, label_grid, file_role)
    stack = stack.add_diagnostics(*check_cine_voxel_size(stack.grid, file_role))
    if label_grid is not None:
        check_same_voxel_size(stack.grid, label_grid)
    return stack, views


def _open_long_axis_views(paths: Sequence[Path], stack: StoredCine) -> list[StoredCine]:
    """Open the user's views. Each path is a 4D file, a directory of frames, or a DICOM file or directory."""
    views, dicom_images = [], []
    for number, path in enumerate(paths, 1):
        file_role = f"Long-axis cine {number}"
        scan = _scan_dicom([path], file_role)
        if scan and scan.images:
            dicom_images += scan.images
        else:
            views.append(replace(_open_volumes([path], scan, file_role), name=file_role))
    if dicom_images:
        from .dicom.views import open_views

        views += open_views(dicom_images)
        if not views:
            raise InputError(
                f"The long-axis DICOM files hold one frame of each slice, in {len(dicom_images)} image(s). "
                "Give all their phases."
            )
    if len({cine.patient_hash for cine in (stack, *views)} - {None}) > 1:
        raise InputError("The long-axis views and the cine are of different patients. Give views of the same study.")
    return views


def _scan_dicom(paths: list[Path], file_role: str) -> "ScanResult | None":
    """Read the DICOM headers under `paths`. Return None if all of them are volume files."""
    if not paths:
        raise InputError(f"{file_role} does not exist. Check its path.")
    directories = [path for path in paths if is_directory(path, file_role)]
    if not directories and all(map(get_volume_format, paths)):
        return None
    from .dicom.headers import scan_headers  # pydicom is slow to import.

    return scan_headers(paths)


def _open_volumes(
    paths: list[Path], scan: "ScanResult | None", file_role: str, label_grid: Grid | None = None
) -> StoredCine:
    files = _list_frame_files(paths[0], file_role) if len(paths) == 1 and paths[0].is_dir() else paths
    if not files or not all(get_volume_format(path) and not path.is_dir() for path in files):
        if scan and scan.error_summary:
            raise InputError(f"{file_role} cannot be read. {scan.error_summary} Export or copy them again.")
        if scan and scan.no_geometry_count:
            raise InputError(
                f"{file_role}'s {scan.no_geometry_count} DICOM file(s) give no position, orientation or pixel size, "
                "like screenshots. Export the scanner's original images, and keep those attributes when anonymising."
            )
        raise InputError(
            f"{file_role} is not an image. Give an unzipped DICOM directory, or .nii.gz, .nrrd or .mha files."
        )
    cine = open_volume_cine(files, file_role, label_grid)
    if cine.frame_count < 2:
        raise InputError(
            f"{file_role} has one frame, and motion needs two or more. Give the 4D file, or all frames' files. "
            "A single slice needs its frames on the fourth axis too."
        )
    return cine


def _list_frame_files(directory: Path, file_role: str) -> list[Path]:
    try:
        paths = sorted(directory.iterdir())
    except OSError as error:
        raise InputError(
            f"{file_role}'s directory cannot be opened: {error.strerror}. Check its permissions."
        ) from None
    return select_frame_files([path for path in paths if get_volume_format(path) and not path.name.startswith(".")])
