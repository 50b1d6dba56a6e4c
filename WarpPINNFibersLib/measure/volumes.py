"""The values that are derived from the cavity's volume curve (volumes, ejection fraction, flow rates), and mass."""

import numpy as np

from ..core import diagnostic_codes as codes
from ..core.diagnostics import Diagnostic
from ..core.geometry import Array
from .blood_volume import LabelledEjection, compute_blood_volumes, compute_mask_volume, find_labelled_ejection
from .chamber_kinematics import ChamberKinematics
from .regions import SegmentCoverage
from .values import Curve, MeasurementSet, Value, join_notes

MUSCLE_GRAMS_PER_ML = 1.05
MAX_EJECTION_FRACTION_DIFFERENCE = 20
"""In percentage points, between tracking and labels. Trabecular compaction and segmentation errors explain less."""
_MISSING_BODY_SURFACE_REASON = "Height and weight were not given."


def measure_volumes(
    kinematics: ChamberKinematics, coverage: SegmentCoverage, is_cycle_confirmed: bool
) -> MeasurementSet:
    """Measure the cavity's volumes.

    Args:
        kinematics: The chamber's deformation.
        coverage: Its valid segments.
        is_cycle_confirmed: Whether another chamber was tracked without failures, so that the images and the phases
            are valid. Labels of both phases then give this chamber's volumes even if its own tracking failed.

    Returns:
        The end-diastolic, end-systolic and stroke volumes in ml, the ejection fraction, the peak flow rates in ml/s,
        the volume curve, and a warning if tracking and labels disagree.
    """
    chamber, cycle, ejection = kinematics.chamber, kinematics.cycle, find_labelled_ejection(kinematics)
    labels_reason, tracking_reason = _explain_incomplete_labels(coverage), _explain_failed_tracking(coverage)
    curve_reason = extremes_reason = labels_reason or tracking_reason
    caveat = join_notes(chamber.volume_caveat, _format_failure_note(coverage))
    cavity_ml = compute_blood_volumes(kinematics, ejection) / 1000
    edv_ml, esv_ml = cavity_ml[cycle.end_diastole], cavity_ml[cycle.minimum_volume_frame]
    if tracking_reason and is_cycle_confirmed and ejection and kinematics.is_reference_end_diastole:
        extremes_reason, esv_ml = labels_reason, edv_ml * (1 - ejection.fraction)
        caveat = join_notes(chamber.volume_caveat, "Tracking failed, so this comes from the labels of both ends alone.")

    esv_reason, note = extremes_reason or cycle.missing_end_systole_reason, join_notes(caveat, cycle.note)
    edv_reason, edv_note, decimals = extremes_reason, note, kinematics.count_decimals(3)
    if kinematics.is_reference_end_diastole:
        edv_reason = labels_reason
        edv_note = join_notes(chamber.volume_caveat, None if is_cycle_confirmed else _format_phase_note(coverage))
    volumes = {
        "end_diastolic_volume": Value.from_number("End-diastolic volume", "ml", edv_ml, edv_reason, edv_note, decimals),
        "end_systolic_volume": Value.from_number("End-systolic volume", "ml", esv_ml, esv_reason, note, decimals),
        "stroke_volume": Value.from_number("Stroke volume", "ml", edv_ml - esv_ml, esv_reason, note, decimals),
    }
    values = {
        "ejection_fraction": Value.from_number("Ejection fraction", "%", 100 * (1 - esv_ml / edv_ml), esv_reason, note)
    }
    values |= _add_body_surface_indices(kinematics, volumes)
    values |= _measure_flow_rates(kinematics, cavity_ml, curve_reason or cycle.missing_end_systole_reason, caveat)
    curves = {"cavity_volume": Curve.from_values("Cavity volume", "ml", cavity_ml, curve_reason)}
    diagnostics = () if curve_reason or not ejection else _check_ejection_fraction(kinematics, ejection)
    return MeasurementSet(values, curves, diagnostics=diagnostics)


def measure_mass(kinematics: ChamberKinematics, coverage: SegmentCoverage) -> MeasurementSet:
    """Measure the wall's mass at end-diastole.

    Args:
        kinematics: The chamber's deformation.
        coverage: Its valid segments.

    Returns:
        The mass in g, and its index in g/m².
    """
    study, chamber = kinematics.study, kinematics.chamber
    wall_mm3 = (
        compute_mask_volume(chamber.get_wall_mask(study.labels), study.stack.grid) or kinematics.wall.volumes.sum()
    )
    missing_reason = _explain_incomplete_labels(coverage)
    note = join_notes(chamber.volume_caveat, _format_phase_note(coverage))
    if not kinematics.is_reference_end_diastole:
        wall_mm3 *= _compute_wall_volume_ratio(kinematics)
        missing_reason, note = missing_reason or _explain_failed_tracking(coverage), chamber.volume_caveat
    mass_g = wall_mm3 / 1000 * MUSCLE_GRAMS_PER_ML
    mass = Value.from_number("Myocardial mass", "g", mass_g, missing_reason, note, kinematics.count_decimals(3))
    return MeasurementSet(_add_body_surface_indices(kinematics, {"mass": mass}))


def _compute_wall_volume_ratio(kinematics: ChamberKinematics) -> float:
    """Return end-diastolic / reference wall volume. A wall labelled in systole includes the compacted trabeculae."""
    study, chamber = kinematics.study, kinematics.chamber
    end_diastolic_mm3, reference_mm3 = (
        compute_mask_volume(chamber.get_wall_mask(annotation.labels), study.stack.grid) if annotation else None
        for annotation in (study.segmenter_end_diastole, study.segmenter_reference)
    )
    if end_diastolic_mm3 and reference_mm3:
        return end_diastolic_mm3 / reference_mm3
    return float(kinematics.point_volumes_mm3.sum() / kinematics.wall.volumes.sum())


def _check_ejection_fraction(kinematics: ChamberKinematics, ejection: LabelledEjection) -> tuple[Diagnostic, ...]:
    """Return a warning if the tracked and the labelled ejection fraction disagree."""
    tracked_percent = 100 * ejection.compute_tracked_fraction(kinematics.tracked_volumes_mm3)
    labelled_percent = 100 * ejection.fraction
    if abs(tracked_percent - labelled_percent) <= MAX_EJECTION_FRACTION_DIFFERENCE:
        return ()
    warning = codes.EJECTION_FRACTION_CONFLICT.create(
        chamber=kinematics.chamber.title,
        tracked_percent=tracked_percent,
        source="the guide shows" if ejection.is_from_user else "the segmenter sees",
        labelled_percent=labelled_percent,
        frame=ejection.systolic_frame,
    )
    return (warning,)


def _add_body_surface_indices(kinematics: ChamberKinematics, sizes: dict[str, Value]) -> dict[str, Value]:
    """Return `sizes`, and each of them per m² of body surface area."""
    area_m2 = kinematics.study.options.body_surface_m2
    return sizes | {
        f"{key}_index": Value.from_number(
            f"{size.label} index",
            f"{size.unit}/m²",
            size.value / area_m2 if size.value is not None and area_m2 else np.nan,
            size.missing or (None if area_m2 else _MISSING_BODY_SURFACE_REASON),
            size.note,
        )
        for key, size in sizes.items()
    }


def _measure_flow_rates(
    kinematics: ChamberKinematics, cavity_ml: Array, missing_reason: str | None, caveat: str | None
) -> dict[str, Value]:
    cycle = kinematics.cycle
    missing_reason = filling_reason = missing_reason or cycle.missing_timing_reason
    ejection_rate = filling_rate = np.nan
    if not missing_reason:
        rates = cycle.compute_rate(cavity_ml)
        systolic_rates, diastolic_rates = rates[: cycle.end_systole_index + 1], rates[cycle.end_systole_index :]
        ejection_rate, filling_rate = -systolic_rates.min(), diastolic_rates.max()
        if not cycle.is_whole and diastolic_rates.argmax() == len(diastolic_rates) - 1:
            filling_reason = "The cine stops before filling is at its quickest."
    note, decimals = join_notes(caveat, cycle.timing_note), kinematics.count_decimals(3) - 1
    return {
        "peak_ejection_rate": Value.from_number(
            "Peak ejection rate", "ml/s", ejection_rate, missing_reason, note, decimals
        ),
        "peak_filling_rate": Value.from_number(
            "Peak filling rate", "ml/s", filling_rate, filling_reason, note, decimals
        ),
    }


def _explain_incomplete_labels(coverage: SegmentCoverage) -> str | None:
    unimaged_reason = "Part of the ventricle lies outside the images or the segmentation."
    return coverage.chamber.missing_volume_reason or (unimaged_reason if coverage.unimaged_segments else None)


def _explain_failed_tracking(coverage: SegmentCoverage) -> str | None:
    return coverage.get_missing_reason() if coverage.failure_reasons else None


def _format_failure_note(coverage: SegmentCoverage) -> str | None:
    if not (failure_count := len(coverage.failure_reasons)):
        return None
    return f"Tracking failed in {failure_count} of the segments around this cavity, which may bias its volume."


def _format_phase_note(coverage: SegmentCoverage) -> str | None:
    note = "Tracking failed, so the labelled frame is taken to be end-diastole."
    return note if _explain_failed_tracking(coverage) else None
