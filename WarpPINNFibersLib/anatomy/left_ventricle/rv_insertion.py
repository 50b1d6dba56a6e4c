"""Orientation of the left ventricle: the anterior right-ventricular (RV) insertion, and the handedness."""

from dataclasses import dataclass, replace

import numpy as np

from ...core import diagnostic_codes as codes
from ...core.diagnostics import Diagnostic
from ...core.errors import InputError
from ...core.geometry import Array
from ...core.prepared_study import LabelledStudy
from ..slices import wrap_angles
from .aha import MID_SEPTUM_FRACTION
from .contours import RAY_ANGLES, TYPICAL_LONG_AXIS_LPS, PolarContours
from .labelled_ventricle import LabelledVentricle
from .septum import Septum, find_septum_from_labels
from .surrounding_tissue import MIN_MATCH_SCORE, SurroundingTissue

TYPICAL_SEPTUM_LPS = np.array([-0.6, -0.8, 0.0])
"""In most patients the septum faces anterior and to the right."""
LEFT_RIGHT_FLIP = np.array([-1, 1, 1])
MIRRORED_AXIS_COSINE = 0.8
"""Cosine between the long axis and the mirrored typical axis, whose apex points right. Normal hearts give 0.15."""

# Handedness evidence is positive for a normal heart and negative for its mirror image.
MIN_EVIDENCE = 1.0
STRONG_EVIDENCE = 2.0
"""Magnitude that is sufficient to question a header. Most hearts give 2 to 5."""
POINT_EVIDENCE = 3.0
"""Evidence from a user's insertion point at 90° from the mid-septum."""

ORIENTATION_WEIGHT = 0.4
"""Weight of the patient orientation in the choice between several right-ventricular candidates."""
MAX_INSERTION_DISTANCE_MM = 20.0
"""Distance from the epicardium. A more distant point is assumed to be in another coordinate system."""
_CANDIDATE_ANGLES = np.radians(np.arange(0, 360, 2.0))


@dataclass(frozen=True)
class RvInsertion:
    """The anterior RV insertion: the origin of the rotational coordinate, which increases through the septum."""

    anterior_angle: float
    """Angle in the slice plane, in radians."""
    handedness: int
    """−1 for a mirrored heart, otherwise 1."""
    diagnostics: tuple[Diagnostic, ...] = ()

    def to_angle(self, rotational: Array | float) -> Array:
        """Convert `rotational` coordinates, in fractions of a revolution, to in-plane angles in radians."""
        # Anticlockwise seen from the apex is clockwise about the normal, which points to the base.
        return self.anterior_angle - self.handedness * 2 * np.pi * np.asarray(rotational)

    def to_rotational(self, angle: Array) -> Array:
        """Convert an in-plane `angle` in radians to a rotational coordinate from 0 to 1."""
        return (self.handedness * (self.anterior_angle - angle) / (2 * np.pi)) % 1


def find_rv_insertion(ventricle: LabelledVentricle, template: LabelledVentricle) -> RvInsertion:
    """Locate the insertion: from the user's point, otherwise from the template's RV label, otherwise from the images.

    Args:
        ventricle: Ventricle of the reference frame.
        template: Result of `ventricle.select_template()`.

    Returns:
        The insertion and the handedness, with diagnostics of how they were determined.

    Raises:
        InputError: If the user's point is far from the epicardium, or on the inferior side of the septum.
    """
    study, contours = ventricle.study, ventricle.contours
    septum = find_septum_from_labels(template.study, template.contours, template.extent)
    tissue = SurroundingTissue.from_study(template.study, template.contours, template.extent)
    point = study.options.insertion_point_lps
    point_angle = None if point is None else _compute_point_angle(np.asarray(point), contours)
    evidence = _compute_handedness_evidence(point_angle, septum, tissue)
    source = "the anatomy" if point_angle is None else "the insertion point"

    if not study.stack.patient_oriented:
        handedness, diagnostics = _infer_unoriented_handedness(evidence, source)
    else:
        handedness, diagnostics = _infer_oriented_handedness(contours.plane.normal, evidence, point_angle is not None)

    if point_angle is not None:
        angle, placement = point_angle, codes.SEPTUM_FROM_POINT.create()
    elif septum is not None:
        label = "the right ventricle's label" if template is ventricle else "the segmenter's right ventricle"
        angle, placement = septum.compute_insertion_angle(handedness), codes.SEPTUM_DETECTED.create(source=label)
    else:
        angle, is_detected = _detect_insertion(study, contours, tissue, handedness)
        fallback = "placed from the patient's orientation" if study.stack.patient_oriented else "placed arbitrarily"
        placement = (
            codes.SEPTUM_DETECTED.create(source="the images")
            if is_detected
            else codes.SEPTUM_NOT_DETECTED.create(placement=fallback)
        )
    return RvInsertion(angle, handedness, (placement, *diagnostics))


def _compute_handedness_evidence(point_angle: float | None, septum: Septum | None, tissue: SurroundingTissue) -> float:
    if septum is None:
        angles = _CANDIDATE_ANGLES if point_angle is None else np.array([point_angle])
        return tissue.compute_handedness_evidence(angles, angles)
    if point_angle is not None:
        return float(POINT_EVIDENCE * np.sin(point_angle - septum.centre_angle))
    normal_angles, mirrored_angles = (np.array([septum.compute_insertion_angle(handedness)]) for handedness in (1, -1))
    # If the septum is known, the blood sector fits both handednesses equally and would only add noise.
    return septum.anterior_evidence + replace(tissue, blood=np.zeros_like(tissue.blood)).compute_handedness_evidence(
        normal_angles, mirrored_angles
    )


type _HandednessResult = tuple[int, tuple[Diagnostic, ...]]


def _infer_unoriented_handedness(evidence: float, source: str) -> _HandednessResult:
    conclusion = "mirrors the heart, which was allowed for" if evidence < 0 else "does not mirror the heart"
    note = codes.HANDEDNESS_INFERRED.create(source=source, conclusion=conclusion)
    warnings = (codes.HANDEDNESS_UNCERTAIN.create(evidence=float(evidence)),) if abs(evidence) < MIN_EVIDENCE else ()
    return -1 if evidence < 0 else 1, (note, *warnings)


def _infer_oriented_handedness(long_axis: Array, evidence: float, has_point: bool) -> _HandednessResult:
    """Follow the header unless the apex points right, as in situs inversus, and the anatomy does not contradict it."""
    if long_axis @ (LEFT_RIGHT_FLIP * TYPICAL_LONG_AXIS_LPS) > MIRRORED_AXIS_COSINE and evidence < MIN_EVIDENCE:
        return -1, (codes.SITUS_INVERSUS_ASSUMED.create(),)
    if evidence > -STRONG_EVIDENCE:
        return 1, ()
    if has_point:
        raise InputError(
            "The insertion point lies on the inferior side of the septum. "
            "Place it where the right ventricle joins the anterior wall.",
            option="insertion_point_lps",
        )
    return 1, (codes.HANDEDNESS_CONFLICT.create(evidence=float(evidence)),)


def _detect_insertion(
    study: LabelledStudy, contours: PolarContours, tissue: SurroundingTissue, handedness: int
) -> tuple[float, bool]:
    """Return the insertion angle and whether an RV was detected. This handles hearts on which the segmenter fails."""
    scores = tissue.compute_match_score(_CANDIDATE_ANGLES, handedness)
    is_detected = bool(scores.max() >= MIN_MATCH_SCORE)
    if study.stack.patient_oriented:
        typical_angle = (
            float(contours.plane.compute_angles(TYPICAL_SEPTUM_LPS * [handedness, 1, 1]))
            + handedness * 2 * np.pi * MID_SEPTUM_FRACTION
        )
        if not is_detected:
            return typical_angle, False
        # The orientation selects among competing peaks, such as a full stomach, without shifting them.
        peaks = (scores >= np.roll(scores, 1)) & (scores >= np.roll(scores, -1))
        scores = np.where(peaks, scores * (1 + ORIENTATION_WEIGHT * np.cos(_CANDIDATE_ANGLES - typical_angle)), 0)
    return float(_CANDIDATE_ANGLES[scores.argmax()]), is_detected


def _compute_point_angle(point_lps: Array, contours: PolarContours) -> float:
    contour_index = abs(contours.heights - point_lps @ contours.plane.normal).argmin()
    angle = float(contours.plane.compute_angles(point_lps - contours.centres[contour_index]))
    radius = contours.epicardium[contour_index, abs(wrap_angles(RAY_ANGLES - angle)).argmin()]
    distance = np.linalg.norm(
        contours.centres[contour_index] + radius * contours.plane.compute_directions(angle) - point_lps
    )
    if not distance <= MAX_INSERTION_DISTANCE_MM * contours.scale:
        raise InputError(
            f"The insertion point is {distance:.0f} mm from the epicardium; the limit is "
            f"{MAX_INSERTION_DISTANCE_MM * contours.scale:.0f} mm. Place it where the right ventricle joins "
            "the anterior wall, in LPS millimetres (from RAS, change the signs of the first two numbers).",
            option="insertion_point_lps",
        )
    return angle
