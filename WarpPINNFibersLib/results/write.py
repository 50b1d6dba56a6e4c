"""Writes the result directory that docs/result-folder.md describes."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from ..core import diagnostic_codes as codes
from ..core.atomic_write import compute_checksum, resolve_path, write_file
from ..core.diagnostic_records import to_record
from ..core.errors import InputError
from ..core.inputs import FilePath
from ..core.progress import ProgressCallback, ignore_progress, scale_progress
from . import layout
from .compact import compact_file, expand_file
from .fields import TOLERANCE_MM, FieldPlan
from .files import DirectoryFiles, serialise_summary
from .records import Record
from .result import Result
from .vector_image import VectorImage


def write_result(
    out: FilePath,
    result: Result,
    *,
    report: Callable[[Result], str] | None = None,
    fields: bool = True,
    progress: ProgressCallback = ignore_progress,
) -> Result:
    """Write a new or loaded result atomically.

    Args:
        out: The output directory.
        result: The result, on disk or in memory.
        report: Renders report.html, concurrently with the other writes. None retains any existing report.
        fields: Whether to store the displacement fields, which are computed from the motion if necessary. False omits
            them and packs the meshes.
        progress: The progress callback.

    Returns:
        The result, backed by the files in `out`.

    Raises:
        InputError: `out` cannot be written or contains other files, or `fields` is False and the result has no network.
    """
    start_time = time.perf_counter()
    if not fields and layout.NETWORK_FILE not in result.files:
        raise InputError(
            f"This result has no stored network ({layout.NETWORK_FILE}), so its displacement fields could not be "
            "recomputed and cannot be omitted. Write it with fields=True."
        )
    checksums = {}
    with layout.RESULT_MANIFEST.stage_files(out) as staging_directory, ThreadPoolExecutor(1) as executor:
        directory = resolve_path(out)
        summary: Record = result.summary | {"subject": result.subject or directory.name, "compact": not fields}

        def stage_file(name: str, content: bytes) -> None:
            write_file(staging_directory / name, content)
            checksums[name] = compute_checksum(content)

        report_future = executor.submit(report, replace(result, summary=summary)) if report else None
        for name, content in result.iter_stored_files(fields=fields):
            stage_file(*(expand_file(name, content) if fields else compact_file(name, content, result.geometry.scale)))
        if not fields:
            summary = summary | {"displacement": None}
        elif not result.has_fields:
            plan, vectors = result.compute_fields(scale_progress(progress, 0.2, 0.8))
            for frame, field in enumerate(vectors):
                stage_file(
                    layout.get_displacement_path(frame), VectorImage(plan.grid, field).to_nrrd(displacement=True)
                )
            summary = summary | _summarise_fields(plan, summary, result.geometry.scale)
        if report_future:
            stage_file(layout.REPORT_FILE, report_future.result().encode())
        progress("Writing the result", 1.0)
        timings = dict(summary["timings"])
        if "files" not in summary:  # A copy retains the timings of the original run.
            timings["write"] = round(timings.get("write", 0) + time.perf_counter() - start_time, 3)
        summary = summary | {"timings": timings, "files": dict(sorted(checksums.items()))}
        write_file(staging_directory / layout.SUMMARY_FILE, serialise_summary(summary))
    files = DirectoryFiles(directory, summary["files"])
    chambers = {name: replace(chamber, files=files) for name, chamber in result.chambers.items()}
    return Result(summary, result.geometry, chambers, files)


def _summarise_fields(plan: FieldPlan, summary: Record, scale: float) -> Record:
    displacement = {
        "spacing_mm": plan.grid.spacing.round(4).tolist(),
        "mean_error_mm": round(plan.mean_error_mm, 4),
        "largest_error_mm": round(plan.max_error_mm, 4),
    }
    note = to_record(codes.FIELDS_APPROXIMATE.create(error_mm=float(plan.mean_error_mm)))
    if plan.mean_error_mm <= TOLERANCE_MM * scale or note["message"] in summary["notes"]:
        return {"displacement": displacement}
    return {
        "displacement": displacement,
        "notes": [*summary["notes"], note["message"]],
        "diagnostics": [*summary.get("diagnostics", ()), note | {"measurements": {}}],
    }
