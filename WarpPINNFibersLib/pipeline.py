"""The one pipeline behind the command, Python, Slicer and batches."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

import numpy  # noqa: F401  Imported before two threads can race to import it.

from .core.inputs import FilePath, Inputs
from .core.progress import ProgressCallback, ignore_progress, scale_progress
from .settings import Settings

if TYPE_CHECKING:
    from .anatomy.heart import Heart
    from .core.prepared_study import LabelledStudy, PreparedStudy
    from .results.result import Result

DEFAULT_SETTINGS = Settings()
FIT_START_FRACTION, FIT_END_FRACTION, WRITE_START_FRACTION = 0.2, 0.85, 0.89
"""Fractions of a typical run's time, for the progress bar."""


def analyse(
    inputs: "Inputs | LabelledStudy | tuple[PreparedStudy, Heart]",
    out: FilePath,
    settings: Settings = DEFAULT_SETTINGS,
    progress: ProgressCallback = ignore_progress,
    *,
    fields: bool = True,
    subject: str | None = None,
    cohort_link: str | None = None,
) -> "Result":
    """Track one heart, measure it, and write its result directory.

    Args:
        inputs: The subject's files, or the output of an earlier stage: `label_study`, or `prepare` with the same
            `settings`.
        out: The result directory.
        settings: The method and its options.
        progress: Called with the stage and the fraction done. An exception that it raises cancels the analysis.
        fields: Whether to write the displacement fields. The result can recompute them.
        subject: The name on the report; by default the name of `out`.
        cohort_link: The address of a page that the report links back to.

    Raises:
        InputError: The inputs are unusable, or `out` cannot be written.
    """
    timings: dict[str, float] = {}
    with _record_duration(timings, "prepare"), ThreadPoolExecutor(1) as background:
        progress("Reading the images", 0)
        background.submit(import_module, "torch")  # It takes as long as everything before the fit.
        from .results.layout import RESULT_MANIFEST

        RESULT_MANIFEST.validate_directory(out)
        study, heart = inputs if isinstance(inputs, tuple) else prepare(inputs, settings)
    with _record_duration(timings, "fit"):
        from .tracking import track_heart

        motions = track_heart(study, heart, settings, scale_progress(progress, FIT_START_FRACTION, FIT_END_FRACTION))
    with _record_duration(timings, "measure"):
        from .measure.measurements import measure_heart

        progress("Measuring", FIT_END_FRACTION)
        measurements = measure_heart(study, heart, motions, settings)
    from .report.page import render_report
    from .results.assemble import assemble_result
    from .results.write import write_result

    result = assemble_result(study, heart, motions[0], measurements, settings, subject=subject, timings=timings)
    report = partial(render_report, study=study, cohort_link=cohort_link)
    return write_result(
        out, result, report=report, fields=fields, progress=scale_progress(progress, WRITE_START_FRACTION, 1)
    )


def segment(inputs: Inputs, out: FilePath, settings: Settings = DEFAULT_SETTINGS) -> "LabelledStudy":
    """Write only the labels, to inspect or to edit.

    Args:
        inputs: The subject's files.
        out: The label map to write.
        settings: Its `segmenter` is used.

    Returns:
        The labelled study, with the labels' frame and any warnings.
    """
    from .io.annotations.label_file import check_label_file, write_labels
    from .io.read_study import read_study
    from .preprocessing.labelling import label_study

    check_label_file(out)
    study = label_study(read_study(inputs), settings.segmenter)
    write_labels(study, out)
    return study


def prepare(inputs: "Inputs | LabelledStudy", settings: Settings = DEFAULT_SETTINGS) -> "tuple[PreparedStudy, Heart]":
    """Run every stage before the fit.

    Args:
        inputs: The subject's files, or the output of `label_study`.
        settings: The method and its options.

    Returns:
        The prepared study, and the anatomy of its reference labels.
    """
    from .anatomy.build import build_heart
    from .io.read_study import read_study
    from .preprocessing.prepare import prepare_study

    study = prepare_study(read_study(inputs) if isinstance(inputs, Inputs) else inputs, settings)
    return study, build_heart(study, settings)


@contextmanager
def _record_duration(timings: dict[str, float], stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    timings[stage] = time.perf_counter() - start
