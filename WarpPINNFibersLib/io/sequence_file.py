"""Writes a `Cine` as a Slicer volume sequence (.seq.nrrd), from which every field can be read back."""

from pathlib import Path

import numpy as np

from ..core.cine import Cine
from ..core.diagnostic_records import serialise_diagnostic
from ..core.inputs import FilePath
from .images.nrrd_writer import write_nrrd

THICKNESS_KEY, ORIENTED_KEY, BEAT_KEY = "slice thickness mm", "patient oriented", "beat ms"
TIME_CAVEAT_KEY, WARNING_KEY = "time caveat", "reading warning"


def write_cine(cine: Cine, path: FilePath) -> None:
    """Write a cine uncompressed, preserving its voxel type.

    Args:
        cine: The cine. Fields that NRRD lacks are stored as `key:=value` pairs.
        path: The destination. An existing file is replaced.
    """
    has_times = cine.times_ms is not None
    index_values = np.arange(len(cine.frames)) if cine.times_ms is None else cine.times_ms
    extra_lines = [
        f'labels: "" "" "" "{"time" if has_times else "frame"}"',
        f'units: "" "" "" "{"ms" if has_times else ""}"',
        "axis 3 index type:=numeric",
        f"axis 3 index values:={' '.join(map(str, index_values.tolist()))}",
        f"{ORIENTED_KEY}:={'yes' if cine.patient_oriented else 'no'}",
        *([f"{THICKNESS_KEY}:={float(cine.slice_thickness_mm)}"] if cine.slice_thickness_mm else []),
        *([f"{BEAT_KEY}:={float(cine.beat_ms)}"] if cine.beat_ms else []),
        *([f"{TIME_CAVEAT_KEY}:={_collapse_whitespace(cine.time_caveat)}"] if cine.time_caveat else []),
        *(f"{WARNING_KEY} {index:03}:={serialise_diagnostic(warning)}" for index, warning in enumerate(cine.warnings)),
    ]
    with Path(path).open("wb") as file:
        write_nrrd(file, cine.frames, cine.grid, "list", extra_lines=extra_lines)


def _collapse_whitespace(text: str) -> str:
    return " ".join(text.split())
