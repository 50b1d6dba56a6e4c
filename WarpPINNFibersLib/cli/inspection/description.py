"""A short text description of a study and its heart."""

import numpy as np

from ...anatomy.heart import Heart
from ...core.cine import Cine
from ...core.geometry import Array
from ...core.prepared_study import PreparedStudy
from ...io.annotations.segment_roles import PARTS
from ..terminal import format_warnings


def describe_study(study: PreparedStudy, heart: Heart) -> str:
    """Describe how the inputs were interpreted.

    Args:
        study: The images and labels.
        heart: The anatomy derived from them.

    Returns:
        The warnings, a table of the geometry, timing and labels, and the routine notes.
    """
    grid, ventricle = study.stack.grid, heart.left_ventricle
    labelled_slices = np.flatnonzero(study.labels.left_ventricle.any((1, 2)))
    apex_slice, base_slice = labelled_slices[[0, -1]] if heart.long_axis @ grid.normal > 0 else labelled_slices[[-1, 0]]
    rows = [
        ("Stack", f"{_format_size(study.stack)} (cropped to the heart)"),
        ("Orientation", _format_orientation(study, heart)),
        ("Frames", f"{_format_timing(study.stack)}; {_format_cycle_coverage(study)}"),
        ("Reference frame", str(study.reference_frame)),
        *((part.replace("_", " ").capitalize(), text) for part in PARTS if (text := _format_label(study, part))),
        (
            "Apex",
            f"at {_format_point(heart.apex)} mm LPS, on the side of slice {apex_slice}; "
            f"{_format_label_extent(ventricle.reaches_apex)}",
        ),
        ("Base", f"on the side of slice {base_slice}; {_format_label_extent(ventricle.reaches_base)}"),
        *(
            (f"Long-axis view {n}", f"{_format_size(view)}; {_format_timing(view)}")
            for n, view in enumerate(study.long_axis, 1)
        ),
    ]
    if phases := study.phases:
        rows.append(
            ("Segmenter", f"end-diastole on frame {phases.end_diastole}, end-systole on {phases.minimum_volume}")
        )
    if study.guides:
        rows.append(("Guide labels", f"on frame(s) {', '.join(map(str, study.guides))}"))
    if study.guide_landmarks is not None:
        rows.append(("Guide landmarks", f"{len(study.guide_landmarks.frames)} pair(s)"))
    width = max(len(name) for name, _ in rows) + 2
    return "\n".join(
        [
            *format_warnings(list(dict.fromkeys((*study.warnings, *heart.warnings)))),
            *(f"{name:<{width}}{text}" for name, text in rows),
            "",
            *(f"- {note}" for note in (*study.notes, *heart.notes)),
        ]
    )


def _format_size(cine: Cine) -> str:
    (slices, rows, columns), (width, height, step) = cine.grid.shape, cine.grid.spacing
    text = f"{columns} x {rows} pixels of {width:.3g} x {height:.3g} mm"
    if slices > 1:
        text += f", {slices} slices {step:.3g} mm apart"
    return text + (f", {cine.slice_thickness_mm:.3g} mm thick" if cine.slice_thickness_mm else "")


def _format_orientation(study: PreparedStudy, heart: Heart) -> str:
    source = "from the header" if study.stack.patient_oriented else "no patient orientation in the header"
    return (
        f"slice normal {_format_point(study.stack.grid.normal, 2)} LPS, {source}" + "; heart mirrored" * heart.mirrored
    )


def _format_timing(cine: Cine) -> str:
    step = "no times, so no rates" if cine.times_ms is None else f"{np.diff(cine.times_ms).mean():.3g} ms apart"
    return f"{len(cine.frames)} frames, {step}"


def _format_cycle_coverage(study: PreparedStudy) -> str:
    if not study.whole_cycle:
        return "part of a cycle"
    return "a whole cycle" + ", and its first frame again" * study.repeats_first_frame


def _format_label(study: PreparedStudy, part: str) -> str | None:
    mask = study.labels.masks.get(part)
    if mask is None:
        return "no label" if part == "right_ventricle" else None
    if study.reference.is_from_segmenter(part):
        source = "from the segmenter"
    else:
        source = (
            f"label {study.reference.label_keys[part]}"
            if part in study.reference.label_keys
            else "derived from the other labels"
        )
    volume_ml = mask.sum() * study.stack.grid.voxel_volume / 1000
    return f"{source}, {volume_ml:.3g} ml on {mask.any((1, 2)).sum()} slice(s)"


def _format_label_extent(is_reached: bool) -> str:
    return "the labels reach it" if is_reached else "the labels stop short of it"


def _format_point(point: Array, decimals: int = 1) -> str:
    return f"({', '.join(f'{value:.{decimals}f}' for value in point.round(decimals) + 0.0)})"
