"""Selects the short-axis cine among the stacks of a study."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...core import diagnostic_codes as codes
from ...core.errors import InputError
from ...core.geometry import normalise_vectors
from ..annotations.segmentation import Segmentation
from ..stored_cine import StoredCine
from .assembly import build_cine
from .headers import ScanResult
from .slices import group_into_slices
from .stacks import Stack, group_into_stacks
from .validation import MIXED_GEOMETRY_MESSAGE, find_stack_error
from .views import find_intersecting_views

_MAX_LISTED_STACKS = 20
_MIN_SLICE_COUNT = 3
"""Fewer parallel slices are as likely to be a long-axis view."""
_TYPICAL_LONG_AXIS_LPS = normalise_vectors(np.array([0.6, -0.6, -0.5]))
"""The apex points left, anterior and inferior."""
_MIN_LONG_AXIS_COSINE = 0.7
"""The cosine of 45°. The normals of axial, coronal, sagittal and long-axis stacks stay below it."""
_MIN_PARALLEL_COSINE = 0.995
_MAX_SLICE_DISTANCE_FRACTION, _MIN_ON_SLICE_FRACTION = 0.1, 0.6
"""Labels lie on a stack's slices if the second fraction of their points is within the first fraction of their slice
spacing from one of those slices."""


def open_study(
    scan: ScanResult, series: str | None, segmentation: Segmentation | None, find_views: bool
) -> tuple[StoredCine, list[StoredCine]]:
    """Open the short-axis cine of a DICOM study.

    Args:
        scan: The study's headers.
        series: A series number, or a name such as "stack2", that overrides the automatic selection.
        segmentation: Labels that guide the automatic selection.
        find_views: Whether to open the cines that intersect the stack.

    Returns:
        The stack and those cines.

    Raises:
        InputError: If there is no cine, the selection is ambiguous, or the selected stack is incomplete.
    """
    stacks = group_into_stacks(group_into_slices(scan.images))
    candidates = [stack for stack in stacks if stack.frame_count > 1]
    if not candidates:
        raise InputError(
            "The DICOM files hold one frame of each slice, or their series, patient IDs or missing trigger times "
            "prevent the frames from being grouped. Give the directory with all phases of the short-axis cine. "
            f"{scan.error_summary}".strip()
        )
    stack = _select_best_stack(candidates, segmentation) if series is None else _find_by_series(candidates, str(series))
    other_stacks = [other for other in stacks if other is not stack]
    if error_message := find_stack_error(stack, other_stacks):
        raise InputError(f"DICOM {stack.name} {error_message} {scan.error_summary}".strip())
    views, diagnostics = find_intersecting_views(stack, other_stacks if find_views else [])
    if scan.error_summary:
        diagnostics.append(codes.UNREADABLE_DICOM_FILES.create(summary=scan.error_summary))
    if stack.non_cine_type:
        diagnostics.append(codes.NON_CINE_SERIES.create(series=stack.name, image_type=stack.non_cine_type))
    parallel_stack_notes = [
        codes.PARALLEL_STACK_IGNORED.create(description=other.description)
        for other in candidates
        if other is not stack and abs(other.first_image.normal @ stack.first_image.normal) > _MIN_PARALLEL_COSINE
    ]
    return build_cine(stack).add_diagnostics(*parallel_stack_notes[:_MAX_LISTED_STACKS], *diagnostics), views


def _find_by_series(stacks: list[Stack], series: str) -> Stack:
    """Match one of a stack's series numbers or, since those need not be unique, its list position as in `stack2`."""
    query = series.strip().lower().replace(" ", "")
    matches = [
        stack for number, stack in enumerate(stacks, 1) if query in (f"stack{number}", *map(str, stack.series_numbers))
    ]
    if not matches:
        raise _build_selection_error(f"No cine has the series number {series!r}.", stacks, stacks)
    matches = _filter_by_max_score(matches, lambda stack: not stack.non_cine_type)
    if len({stack.first_image.patient_key for stack in matches}) == 1:
        matches = _filter_least_processed(matches)
        if len({stack.first_image.series_key for stack in matches}) == 1:
            return max(matches, key=lambda stack: len(stack.slices))
    if len(matches) > 1:
        raise _build_selection_error(f"Several cines have the series number {series!r}.", matches, stacks)
    return matches[0]


def _select_best_stack(stacks: list[Stack], segmentation: Segmentation | None) -> Stack:
    cines = [stack for stack in stacks if not stack.non_cine_type]
    if (patient_count := len({stack.first_image.patient_key for stack in stacks})) > 1:
        stacks_by_size = sorted(cines or stacks, key=lambda stack: -len(stack.slices))
        problem = f"The DICOM directory holds {patient_count} patients. Give the directory of one patient."
        raise _build_selection_error(problem, stacks_by_size, stacks)
    if not cines:
        problem = "No DICOM series looks like a cine, rather than flow, perfusion or the like."
        raise _build_selection_error(problem, stacks, stacks)
    # Non-cine stacks are scored too, so that a misclassified stack is reported and not replaced by a long-axis view.
    best_stacks = _filter_by_max_score(stacks, lambda stack: _score_suitability(stack, segmentation))
    if all(stack.non_cine_type for stack in best_stacks):
        qualifier = "that the labels lie on" if segmentation else "of short-axis slices"
        problem = f"The DICOM stack {qualifier} was taken for {best_stacks[0].non_cine_type}, and not for a cine."
        raise _build_selection_error(problem, best_stacks + cines, stacks)
    cines = _filter_by_max_score([stack for stack in best_stacks if not stack.non_cine_type], _is_short_axis)
    max_slice_count = max(len(stack.slices) for stack in cines)
    cines = _filter_least_processed([stack for stack in cines if 2 * len(stack.slices) > max_slice_count])
    if len(cines) == 1:
        return cines[0]
    for stack in cines:  # Halves of one stack that differ in size are not alternatives.
        if find_stack_error(stack, [other for other in cines if other is not stack]) == MIXED_GEOMETRY_MESSAGE:
            raise InputError(f"DICOM {stack.name} {MIXED_GEOMETRY_MESSAGE}")
    if max_slice_count == 1 and segmentation is None:
        problem = "The DICOM study has no stack of short-axis slices, only single cines."
    else:
        problem = f"The DICOM study has {len(cines)} equally likely short-axis stacks."
    raise _build_selection_error(problem, cines, stacks)


def _score_suitability(stack: Stack, segmentation: Segmentation | None) -> int:
    """Score 3 if the labels lie on the stack's slices, 2 if parallel to them, 1 if merely inside the stack, else 0.

    Without labels, score 1 if there are at least `_MIN_SLICE_COUNT` slices.
    """
    if segmentation is None:
        return int(len(stack.slices) >= _MIN_SLICE_COUNT)
    grid, label_grid = stack.grid, segmentation.grid
    if not grid.contains_points(segmentation.points_lps).any():
        return 0
    if label_grid is None or abs(grid.normal @ label_grid.normal) < _MIN_PARALLEL_COSINE:
        return 1
    point_positions_mm = segmentation.points_lps @ stack.first_image.normal
    distances_mm = abs(point_positions_mm[:, None] - stack.slice_positions_mm).min(1)
    is_on_slice = distances_mm < _MAX_SLICE_DISTANCE_FRACTION * label_grid.spacing[2]
    return 3 if is_on_slice.mean() > _MIN_ON_SLICE_FRACTION else 2


def _is_short_axis(stack: Stack) -> bool:
    cosine = float(abs(stack.first_image.normal @ _TYPICAL_LONG_AXIS_LPS))
    return len(stack.slices) >= _MIN_SLICE_COUNT and cosine > _MIN_LONG_AXIS_COSINE


def _filter_least_processed(stacks: list[Stack]) -> list[Stack]:
    return [
        stack for stack in stacks if not any(other.first_image.has_priority_over(stack.first_image) for other in stacks)
    ]


def _filter_by_max_score(stacks: list[Stack], compute_score: Callable[[Stack], Any]) -> list[Stack]:
    scores = list(map(compute_score, stacks))
    return [stack for stack, score in zip(stacks, scores, strict=True) if score == max(scores)]


def _build_selection_error(problem: str, listed_stacks: list[Stack], all_stacks: list[Stack]) -> InputError:
    listing = "".join(
        f"\n  stack{all_stacks.index(stack) + 1}: {stack.description}" for stack in listed_stacks[:_MAX_LISTED_STACKS]
    )
    return InputError(
        f"{problem} Choose the series by its number, or by a name from this list.{listing}", option="series"
    )
