"""Tasks of the child process. Each takes a `ProgressCallback` as its last argument, and returns a picklable value."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import WarpPINNFibersLib
from WarpPINNFibersLib import Inputs, Settings, pipeline
from WarpPINNFibersLib.core.cine import Cine
from WarpPINNFibersLib.core.geometry import Grid
from WarpPINNFibersLib.core.labels import Labels
from WarpPINNFibersLib.core.prepared_study import LabelledStudy, PreparedStudy
from WarpPINNFibersLib.core.progress import ProgressCallback
from WarpPINNFibersLib.workers.protocol import WorkerError

if TYPE_CHECKING:
    from WarpPINNFibersLib.anatomy.heart import Heart
    from WarpPINNFibersLib.cohort.batch import Cohort

SAMPLE_OPTIONS: dict[str, Any] = {"realistic": True, "long_axis": True}
"""Arguments of `synthetic_heart` for the sample. The segmenter requires the surrounding chest of `realistic`."""
_PIPELINE_MODULES = ("anatomy.build", "tracking", "measure.measurements", "results.write", "report.page")
_labelled_cache: dict[str, LabelledStudy] = {}
_prepared_cache: "dict[tuple[LabelledStudy, Settings], tuple[PreparedStudy, Heart]]" = {}
"""The outputs of both stages for the most recent inputs, which Apply repeats after a check."""


@dataclass(frozen=True)
class CheckResult:
    """What the library detected in valid inputs."""

    reference_frame: int
    segments: dict[str, str]
    """The segment's name, by part of the heart."""
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    views: tuple[tuple[str, Grid], ...]
    """The name, such as "4-chamber", and the cropped grid of each long-axis view that a run would use."""


@dataclass(frozen=True)
class SegmentationResult:
    """The labels of one frame."""

    labels: Labels
    grid: Grid
    """The crop of the cine's grid that the labels are defined on."""
    reference_frame: int


def check_inputs(inputs: Inputs, settings: Settings, progress: ProgressCallback) -> CheckResult:
    """Run every stage that precedes the fit.

    Args:
        inputs: The subject's files. Without a segmentation, the segmenter labels the cine.
        settings: The settings of the intended run.
        progress: The progress callback.

    Returns:
        The detected reference frame, segments and views, with the notes and warnings.

    Raises:
        InputError: If a run would reject the inputs before the fit.
    """
    from WarpPINNFibersLib.measure.planes import identify_views

    if settings.segmenter != "none":
        _require_working_torch()
    study, heart = _prepare_cached(inputs, settings, progress)
    return CheckResult(
        study.reference_frame,
        {part: str(name) for part, name in study.reference.label_keys.items()},
        (*study.notes, *heart.notes),
        tuple(dict.fromkeys([*study.warnings, *heart.warnings])),
        tuple(zip(identify_views(study, heart), (view.grid for view in study.long_axis), strict=True)),
    )


def segment_cine(inputs: Inputs, settings: Settings, progress: ProgressCallback) -> SegmentationResult:
    """Label a cine. No heart model is built, so that the user can repair labels that a run would reject.

    Args:
        inputs: The cine, and optionally the frame to label.
        settings: Settings that name the segmenter.
        progress: The progress callback.

    Returns:
        The labels of the reference frame.
    """
    _require_working_torch()
    study = _label_cached(inputs, settings, progress)
    return SegmentationResult(study.labels, study.stack.grid, study.reference_frame)


def preload_modules(progress: ProgressCallback) -> None:
    """Import torch and the other modules that a run needs.

    Args:
        progress: The progress callback.
    """
    progress("Loading PyTorch", 0)
    _require_working_torch()
    for name in _PIPELINE_MODULES:
        import_module(f"WarpPINNFibersLib.{name}")


def analyse_subject(
    inputs: Inputs, output_directory: Path, settings: Settings, subject: str | None, progress: ProgressCallback
) -> Path:
    """Analyse one subject.

    Args:
        inputs: The subject's files.
        output_directory: The result directory to write.
        settings: The settings of the run.
        subject: The name on the report, or None for the directory's name.
        progress: The progress callback.

    Returns:
        The result directory.
    """
    preload_modules(progress)
    prepared = _prepare_cached(inputs, settings, progress)
    return WarpPINNFibersLib.analyse(prepared, output_directory, settings, progress, subject=subject).folder


def analyse_cohort(
    manifest: Path,
    output_directory: Path,
    settings: Settings,
    jobs: int | None,
    fields: bool,
    progress: ProgressCallback,
) -> "Cohort":
    """Analyse every subject of a manifest.

    Args:
        manifest: The manifest's path.
        output_directory: The cohort directory to write.
        settings: The settings of every run.
        jobs: The number of worker processes, or None for the default.
        fields: Whether to store the displacement fields.
        progress: The progress callback.

    Returns:
        The cohort's results and failures.
    """
    from WarpPINNFibersLib.cohort import batch

    _require_working_torch()
    return batch.analyse_cohort(manifest, output_directory, settings, jobs=jobs, fields=fields, progress=progress)


def recompute_fields(result_directory: Path, output_directory: Path, progress: ProgressCallback) -> Path:
    """Copy a result that has no displacement fields, and compute them from its network.

    Args:
        result_directory: The result to copy, which is not modified.
        output_directory: The directory of the copy.
        progress: The progress callback.

    Returns:
        The directory of the copy.
    """
    from WarpPINNFibersLib.results.write import write_result

    progress("Recomputing the displacement fields", 0)
    _require_working_torch()
    return write_result(output_directory, WarpPINNFibersLib.load_result(result_directory), progress=progress).folder


def read_cines(paths: Sequence[Path], series: str | None, progress: ProgressCallback) -> list[Cine]:
    """Read a study's images.

    Args:
        paths: One 4D file, one file per frame, or DICOM files and directories.
        series: The DICOM series of the stack, or None to detect it.
        progress: The progress callback.

    Returns:
        The short-axis stack, followed by any long-axis views.
    """
    from WarpPINNFibersLib.io.cine import read_cine_and_views

    progress("Reading the images", 0)
    stack, views = read_cine_and_views(paths, series)
    return [_downcast_frames(cine) for cine in (stack, *views)]


def generate_sample(progress: ProgressCallback) -> tuple[list[Cine], Labels]:
    """Generate the synthetic heart.

    Args:
        progress: The progress callback.

    Returns:
        The short-axis stack followed by three long-axis views, and the labels on the stack's grid.
    """
    from WarpPINNFibersLib.phantoms.heart import synthetic_heart

    progress("Generating the synthetic heart", 0)
    study = synthetic_heart(**SAMPLE_OPTIONS).study
    return [study.stack, *study.long_axis], study.labels


def _prepare_cached(inputs: Inputs, settings: Settings, progress: ProgressCallback) -> "tuple[PreparedStudy, Heart]":
    """Run `pipeline.prepare`, unless the study and the settings equal the previous ones."""
    key = _label_cached(inputs, settings, progress), settings
    if key not in _prepared_cache or settings.has_fiber_file:  # The fiber file may have changed.
        _prepared_cache.clear()
        _prepared_cache[key] = pipeline.prepare(*key)
    return _prepared_cache[key]


def _label_cached(inputs: Inputs, settings: Settings, progress: ProgressCallback) -> LabelledStudy:
    """Read and label the inputs, unless they and the segmenter equal the previous ones."""
    from WarpPINNFibersLib.io.read_study import read_study
    from WarpPINNFibersLib.preprocessing.labelling import label_study
    from WarpPINNFibersLib.segmentation.weights import compute_weights_id

    key = repr((_replace_paths_with_digests(vars(inputs)), compute_weights_id(settings.segmenter)))
    if key not in _labelled_cache:
        progress("Finding the ventricles", 0)
        _labelled_cache.clear()
        _labelled_cache[key] = label_study(read_study(inputs), settings.segmenter)
    return _labelled_cache[key]


def _replace_paths_with_digests(value: Any) -> Any:
    """Identify files by their content, because every job writes its inputs to a different directory."""
    if isinstance(value, Path):
        with value.open("rb") as file:
            return hashlib.file_digest(file, "sha1").hexdigest()
    if isinstance(value, dict):
        return {key: _replace_paths_with_digests(item) for key, item in value.items()}
    return [_replace_paths_with_digests(item) for item in value] if isinstance(value, list | tuple) else value


def _downcast_frames(cine: Cine) -> Cine:
    """Convert the frames to int16 if that is lossless, as it is for scanner data. It halves their memory."""
    with np.errstate(invalid="ignore"):
        integers = cine.frames.astype(np.int16)
    return replace(cine, frames=integers) if np.array_equal(integers, cine.frames) else cine


def _require_working_torch() -> None:
    """Raise `WorkerError` unless an array can be converted to a tensor and back."""
    try:
        from WarpPINNFibersLib.core.tensors import to_array, to_tensor

        to_array(to_tensor(np.zeros(1)))
    except (ImportError, OSError, RuntimeError) as error:
        raise WorkerError(
            f"PyTorch is installed but does not work ({error}). In the PyTorch Utils module, uninstall PyTorch, "
            "restart Slicer, and install it again."
        ) from None
