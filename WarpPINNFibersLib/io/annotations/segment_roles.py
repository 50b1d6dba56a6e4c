"""Assign segments to the parts of the heart by shape and name, independently of their label values."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ...core.errors import InputError
from ...core.geometry import Array, Grid
from ...segmentation.connected_components import IN_PLANE_STRUCTURE, keep_large_components, label_slice_components
from .ring_detection import find_ring
from .segments import Segment

PARTS = {
    "myocardium": "LV myocardium",
    "cavity": "LV cavity",
    "right_ventricle": "RV cavity",
    "right_ventricle_wall": "RV free wall",
}
"""Display names by field of `Labels`. The fields are also the keys of `Inputs.labels`."""
LabelChoices = Mapping[str, int | str | None]
"""A label value or segment name for some keys of `PARTS`. None declares that the part has no label."""

MAX_VENTRICLE_WIDTH_MM = 160
"""A wider ring is the body wall."""
MIN_COMPONENT_FRACTION = 0.1
"""Fraction of a label's largest connected component below which a component is an island."""
MIN_CLOSURE = 0.7
"""A wall reaches this closure on at least one slice. A crescent, such as the right ventricle, does not."""
MIN_INTERIOR_FRACTION = 0.01
"""Fraction of the wall's size. A smaller hole is not a cavity."""
AMBIGUOUS_SCORE_RATIO = 0.6
"""If a separate ring exceeds this fraction of the best score, the user must choose between them."""
MIN_NESTED_FRACTION = 0.8
"""Fraction of a label inside another for it to count as nested, like a filled endocardium in a filled epicardium."""
MIN_CAVITY_DICE = 0.5
MIN_CAVITY_INSIDE_FRACTION = 0.25
RV_SIZE_RATIO_RANGE = (0.05, 4)
"""Size relative to the left ventricle: from a hypoplastic right ventricle to the most dilated."""
MIN_RV_NEARBY_FRACTION = 0.6
"""Fraction of the right ventricle that lies near the left one. This excludes the lungs and the liver."""
MIN_SEPTAL_CONTACT = 0.04
"""Fraction of the epicardium in contact with the right ventricle."""
MAJORITY_FRACTION = 0.7
MAX_RV_WALL_DISTANCE_MM = 8
"""Maximum distance of the free wall from the right ventricle's cavity."""

# The first match applies. "LV" alone is ambiguous: it names the wall as often as the cavity.
_NAME_PATTERNS = {
    "papillary": r"pap+il|trabec|\bpm\b",
    "scar": r"scar|infarct|fibros|reflow|edema|\b(lge|mvo)\b",
    "other": r"atri|aort|arter|vein|vena|lung|liver|spleen|stomach|fat|pericard|\b(la|ra|rib)\b",
    "right_ventricle_wall": r"(?=.*(\brv|right))(?=.*(myo|wall|epi))",
    "right_ventricle": r"\brv|(?=.*right)(?=.*ventric)",
    "myocardium": r"myo|wall|epi",
}


@dataclass(frozen=True, eq=False)
class SegmentRoles:
    """The segment assigned to each of `PARTS`, and the unassigned segments."""

    myocardium: Segment
    """Excludes the cavity, even if the label was a filled epicardium."""
    interior: Segment
    """The region enclosed by the myocardium's rings."""
    cavity: Segment | None
    right_ventricle: Segment | None
    right_ventricle_wall: Segment | None
    others: tuple[Segment, ...]

    @property
    def segment_keys(self) -> dict[str, int | str]:
        """The `Segment.key` of each assigned part."""
        return {part: segment.key for part in PARTS if (segment := getattr(self, part))}


@dataclass(frozen=True, eq=False)
class _WallCandidate:
    segment: Segment
    interior: Segment
    score: float
    is_filled: bool = False


def find_roles(
    segments: list[Segment], grid: Grid, choices: LabelChoices, file_description: str = "The segmentation"
) -> SegmentRoles:
    """Assign a segment to each part of the heart: as the user specified, otherwise by detection.

    Args:
        segments: Segments on the cine's grid.
        grid: Grid of the cine.
        choices: The user's assignments.
        file_description: Subject of error messages, such as "The segmentation".

    Returns:
        The assignments.

    Raises:
        InputError: If there is no myocardium, the myocardium is ambiguous, or a choice is invalid.
    """
    assignments = _resolve_choices(segments, choices, file_description)
    unassigned = [segment for segment in segments if segment not in assignments.values()]
    selected_wall = assignments.get("myocardium")
    wall = _select_myocardium([selected_wall] if selected_wall else unassigned, segments, grid, file_description)
    unassigned = [segment for segment in unassigned if segment.key != wall.segment.key]

    cavity = assignments["cavity"] if "cavity" in assignments else _select_cavity(unassigned, wall)
    if cavity and cavity.count_overlap(wall.interior) < MIN_CAVITY_INSIDE_FRACTION * cavity.voxel_count:
        raise _build_choice_error(
            f"{file_description}'s label {cavity.label_value:g} is not inside the myocardium. "
            "Choose another label as the cavity.",
            segments,
        )
    unassigned = [segment for segment in unassigned if segment is not cavity]
    if "right_ventricle" in assignments:
        right_ventricle = assignments["right_ventricle"]
    else:
        right_ventricle = _select_right_ventricle(unassigned, wall)
    unassigned = [segment for segment in unassigned if segment is not right_ventricle]
    rv_wall = assignments.get(
        "right_ventricle_wall", right_ventricle and _select_right_ventricle_wall(unassigned, right_ventricle, grid)
    )
    others = tuple(segment for segment in unassigned if segment is not rv_wall)
    return SegmentRoles(wall.segment, wall.interior, cavity, right_ventricle, rv_wall, others)


def classify_segment_name(segment: Segment) -> str | None:
    """Return the category (a key of `_NAME_PATTERNS`) that the name of `segment` matches, or None."""
    normalised_name = re.sub(r"[\W_]+", " ", segment.name.casefold())
    return next((category for category, pattern in _NAME_PATTERNS.items() if re.search(pattern, normalised_name)), None)


def compute_ring_score(segments: list[Segment], grid: Grid) -> float:
    """Score how closely the best of the segments resembles a myocardium in short-axis slices.

    Args:
        segments: Segments on `grid`.
        grid: Grid whose slices are tested.

    Returns:
        A score that increases with the rings' size and closure; 0 if there is no ring.
    """
    return max((wall.score for wall in _find_wall_candidates(segments, segments, grid)), default=0)


def _build_choice_error(message: str, segments: list[Segment]) -> InputError:
    """Build the error. Segment names may identify a patient, so they go on a second line, which a batch omits."""
    names = ", ".join(f"{segment.name} ({segment.label_value:g})" for segment in segments if segment.name)
    return InputError(f"{message}\nThe segments are: {names}." if names else message, option="labels")


def _resolve_choices(
    segments: list[Segment], choices: LabelChoices, file_description: str
) -> dict[str, Segment | None]:
    assignments: dict[str, Segment | None] = {}
    for part, label in choices.items():
        if part not in PARTS:
            message = f"A label can be chosen for {', '.join(PARTS)}; there is no part called {part!r}."
            raise InputError(message, option="labels")
        if label is None or (str(label).casefold() == "none" and part != "myocardium"):
            assignments[part] = None
            continue
        matches = (
            [segment for segment in segments if str(segment.key) == str(label)]
            or [segment for segment in segments if segment.name.casefold() == str(label).strip().casefold()]
            or [segment for segment in segments if f"{segment.label_value:g}" == str(label)]
        )
        if len(matches) != 1:
            available_values = ", ".join(f"{segment.label_value:g}" for segment in segments)
            # A segment name may identify a patient, so only a numeric choice is repeated.
            value_clause = f" {label}" if isinstance(label, int) else ""
            message = (
                f"{file_description} has no single label within the cine that matches the choice{value_clause} "
                f"for {part}. Choose from: {available_values}."
            )
            raise _build_choice_error(message, segments)
        if matches[0] in assignments.values():
            message = f"Label {matches[0].label_value:g} was chosen for two parts. Choose another for {part}."
            raise _build_choice_error(message, segments)
        assignments[part] = matches[0]
    return assignments


def _select_myocardium(
    candidates: list[Segment], segments: list[Segment], grid: Grid, file_description: str
) -> _WallCandidate:
    walls = _find_wall_candidates(candidates, segments, grid)
    # If a label is a ring, a filled label around the same cavity is another structure, such as the whole heart.
    rings = [wall for wall in walls if not wall.is_filled]
    walls = [
        wall for wall in walls if wall in rings or not any(ring.interior.count_overlap(wall.interior) for ring in rings)
    ]
    walls = (
        [wall for wall in walls if classify_segment_name(wall.segment) == "myocardium"]
        or [wall for wall in walls if classify_segment_name(wall.segment) is None]
        or walls
    )
    if not walls:
        raise InputError(
            f"{file_description} has no myocardium: no label forms a ring around a cavity on the cine's slices. "
            "Draw the left ventricle's wall, or its filled epicardium and endocardium, on a short-axis stack."
        )
    best_wall = max(walls, key=lambda wall: wall.score)
    for other_wall in walls:
        has_similar_score = other_wall.score > AMBIGUOUS_SCORE_RATIO * best_wall.score
        if has_similar_score and not other_wall.interior.count_overlap(best_wall.interior):
            first, second = best_wall.segment, other_wall.segment
            values_clause = (
                f", with the values {first.label_value:g} and {second.label_value:g}"
                if first.label_value != second.label_value
                else ""
            )
            raise _build_choice_error(
                f"{file_description} has two labels that could both be the myocardium{values_clause}. Choose one.",
                [first, second],
            )
    return best_wall


def _find_wall_candidates(candidates: list[Segment], segments: list[Segment], grid: Grid) -> list[_WallCandidate]:
    """Find the candidates that form rings, either directly or after subtracting a nested label such as the cavity."""
    walls = []
    for candidate in candidates:
        wall = _evaluate_wall_candidate(candidate, grid)
        nested_segments = [
            segment
            for segment in segments
            if segment.voxel_count < candidate.voxel_count
            and segment.count_overlap(candidate) > MIN_NESTED_FRACTION * segment.voxel_count
        ]
        if nested_segments:
            inner_segment = max(nested_segments, key=lambda segment: segment.voxel_count)
            ring = _evaluate_wall_candidate(
                candidate.replace_mask(candidate.mask & ~inner_segment.extract_mask(candidate.get_box())), grid
            )
            if ring and (wall is None or ring.score > 2 * wall.score):
                wall = replace(ring, is_filled=True)
        if wall:
            walls.append(wall)
    return walls


def _evaluate_wall_candidate(segment: Segment, grid: Grid) -> _WallCandidate | None:
    main_mask = keep_large_components(segment.mask, MIN_COMPONENT_FRACTION)
    if 2 * np.count_nonzero(main_mask) <= segment.voxel_count:
        return None
    main_segment = Segment.from_mask(_keep_coaxial_components(main_mask), segment.start)
    pixel_mm = grid.spacing[1::-1]
    if max(main_segment.mask.shape[1:] * pixel_mm) > MAX_VENTRICLE_WIDTH_MM:
        return None
    rings = [find_ring(plane, pixel_mm) for plane in main_segment.mask]
    interior = np.array(
        [np.zeros(main_segment.mask.shape[1:], bool) if ring is None else ring.interior for ring in rings]
    )
    if (
        not any(ring and ring.closure > MIN_CLOSURE for ring in rings)
        or interior.sum() < MIN_INTERIOR_FRACTION * main_segment.voxel_count
    ):
        return None
    score = sum(ring.radius_mm**2 * ring.closure**4 for ring in rings if ring) * grid.spacing[2]
    return _WallCandidate(segment, main_segment.replace_mask(interior), score)


def _keep_coaxial_components(wall: Array) -> Array:
    """Keep the per-slice components near the wall's dominant axis. This removes a false ventricle on the stomach."""
    components = label_slice_components(wall)
    sizes = np.bincount(components.ravel())[1:]
    bounds = np.array(
        [[(axis_slice.start, axis_slice.stop) for axis_slice in box[1:]] for box in ndimage.find_objects(components)]
    )
    centres, widths = bounds.mean(-1), np.ptp(bounds, axis=-1).max(-1)
    largest_indices = np.argsort(-sizes)[: 2 * len(wall)]
    offsets = centres - centres[largest_indices, None]
    distances = np.linalg.norm(offsets, axis=-1)
    is_near = distances < MAJORITY_FRACTION * widths[largest_indices, None]
    return np.append(False, is_near[np.argmax(is_near @ sizes)])[components]


def _select_cavity(segments: list[Segment], wall: _WallCandidate) -> Segment | None:
    def compute_dice(segment: Segment) -> float:
        nearby_count = np.count_nonzero(
            segment.extract_mask(wall.interior.get_box(max(wall.interior.mask.shape[1:]) // 2))
        )
        return 2 * segment.count_overlap(wall.interior) / (nearby_count + wall.interior.voxel_count)

    candidates = [
        segment
        for segment in segments
        if classify_segment_name(segment) not in ("papillary", "scar") and compute_dice(segment) > MIN_CAVITY_DICE
    ]
    return max(candidates, key=compute_dice, default=None)


def _select_right_ventricle(segments: list[Segment], wall: _WallCandidate) -> Segment | None:
    """Select the segment by name, otherwise the one of plausible size with the most contact with the epicardium."""
    width = max(wall.interior.mask.shape[1:])
    box = wall.interior.get_box(3 * width // 2)
    ventricle = wall.segment.extract_mask(box) | wall.interior.extract_mask(box)
    rim = ndimage.binary_dilation(ventricle, IN_PLANE_STRUCTURE, max(2, width // 16)) & ~ventricle
    min_size, max_size = np.multiply(RV_SIZE_RATIO_RANGE, ventricle.sum())
    contacts = {}
    for segment in segments:
        if classify_segment_name(segment) not in (None, "right_ventricle"):
            continue
        mask = segment.extract_mask(box)
        nearby_count = np.count_nonzero(mask & ~ventricle)
        has_valid_size = max(MIN_RV_NEARBY_FRACTION * segment.voxel_count, min_size) < nearby_count < max_size
        is_thick = np.count_nonzero(mask & rim) < MAJORITY_FRACTION * nearby_count  # Excludes scar and fat layers.
        if classify_segment_name(segment) == "right_ventricle" or (has_valid_size and is_thick):
            contacts[segment] = np.count_nonzero(mask & rim) / rim.sum()
    ranking = sorted(
        contacts, key=lambda segment: (classify_segment_name(segment) is not None, contacts[segment]), reverse=True
    )
    if not ranking or classify_segment_name(ranking[0]):
        return ranking[0] if ranking else None
    best_contact, other_contacts = contacts[ranking[0]], [contacts[other] for other in ranking[1:]]
    is_unambiguous = max(other_contacts, default=0) < MAJORITY_FRACTION * best_contact
    return ranking[0] if best_contact > MIN_SEPTAL_CONTACT and is_unambiguous else None


def _select_right_ventricle_wall(segments: list[Segment], right_ventricle: Segment, grid: Grid) -> Segment | None:
    """Select the segment by name, otherwise an unclassified band along much of the right ventricle's cavity."""
    named_segments = [segment for segment in segments if classify_segment_name(segment) == "right_ventricle_wall"]
    unnamed_segments = [segment for segment in segments if classify_segment_name(segment) is None]
    if named_segments or not unnamed_segments:
        return max(named_segments, key=lambda segment: segment.voxel_count, default=None)
    margin_pixels = max(round(MAX_RV_WALL_DISTANCE_MM / grid.spacing[:2].mean()), 1)
    box = right_ventricle.get_box(margin_pixels)
    cavity = right_ventricle.extract_mask(box)
    neighbourhood, border = (
        ndimage.binary_dilation(cavity, IN_PLANE_STRUCTURE, steps) & ~cavity for steps in (margin_pixels, 1)
    )
    for segment in unnamed_segments:
        mask = segment.extract_mask(box)
        is_near = (mask & neighbourhood).sum() > MIN_NESTED_FRACTION * segment.voxel_count
        if is_near and mask[border].mean() > 1 - MAJORITY_FRACTION:
            return segment
    return None
