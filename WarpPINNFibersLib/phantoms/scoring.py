"""Compares the measurements of a synthetic heart with its ground truth."""

from dataclasses import dataclass, replace

import numpy as np

from ..anatomy.heart import LEFT_VENTRICLE, RIGHT_VENTRICLE
from ..anatomy.left_ventricle.aha import AHA_16
from ..core.geometry import Array
from ..measure.peaks import find_signed_peak
from ..measure.values import COMPONENTS, LAYERS, Measurements, Value, format_peak_key
from ..settings import Settings
from .heart import SyntheticHeart
from .right_truth import RIGHT_COMPONENTS, RightTruth
from .truth import Truth

REGIONAL_KEY = "end_systolic_circumferential_strain"
"""A delayed segment can have a normal peak, so segments are compared at end-systole."""
LATE_FILLING_FRACTION = 1 / 3
"""The final fraction of diastole, in which the atrium contracts."""


@dataclass(frozen=True)
class Comparison:
    """A measured value and the corresponding true value."""

    measured: Value
    true: float | None
    """None if the heart has no true value under the settings' strain definition."""

    @property
    def error(self) -> float | None:
        """Measured minus true, or None if either is missing."""
        return None if self.measured.value is None or self.true is None else self.measured.value - self.true


def compare_key_values(
    heart: SyntheticHeart, measurements: Measurements, settings: Settings, chamber: str = LEFT_VENTRICLE
) -> dict[str, Comparison]:
    """Compare the key values of one chamber with the ground truth.

    Args:
        heart: The heart that was analysed.
        measurements: The chamber's measurements.
        settings: The settings of the analysis, which define the strain.
        chamber: `LEFT_VENTRICLE` or `RIGHT_VENTRICLE`.

    Returns:
        A comparison for each key that has a ground truth, and "sick_segment" if the left ventricle has a lesion.
    """
    truth = heart.truth.right_ventricle if chamber == RIGHT_VENTRICLE else heart.truth
    true_values = (
        _collect_volumes(truth)
        | _collect_peak_strains(truth, settings)
        | _collect_chamber_specific_values(truth, settings)
    )
    comparisons = _pair_with_truth(measurements, true_values)
    if chamber == LEFT_VENTRICLE and heart.sick_segment is not None:
        lesion_comparison = compare_segments(heart, measurements, settings)[heart.sick_segment - 1]
        label = f"Segment {AHA_16.segments[heart.sick_segment - 1].label}, circumferential at end-systole"
        comparisons["sick_segment"] = replace(
            lesion_comparison, measured=replace(lesion_comparison.measured, label=label)
        )
    return comparisons


def compare_segments(heart: SyntheticHeart, measurements: Measurements, settings: Settings) -> list[Comparison]:
    """Compare the end-systolic circumferential strain of each segment with the ground truth.

    Args:
        heart: The heart that was analysed.
        measurements: The left ventricle's measurements.
        settings: The settings of the analysis, which define the strain.

    Returns:
        The comparisons of AHA segments 1 to 16, in order.
    """
    # Use the measured end-systolic frame: the volume's minimum is flat, and a delayed wall still moves fast there.
    truth, frame = _select_strain_measure(heart.truth, settings), measurements.end_systole_frame
    return [
        Comparison(
            measurements.regional[REGIONAL_KEY][segment.key],
            float(truth.strain_curve("circumferential", segment.key)[frame])
            if settings.strain_axes == "wall"
            else None,
        )
        for segment in AHA_16.segments
    ]


def compare_timing(heart: SyntheticHeart, measurements: Measurements, settings: Settings) -> dict[str, Comparison]:
    """Compare global strain rates, times to peak and flow rates with `heart.continuous_truth`.

    Args:
        heart: The heart that was analysed.
        measurements: The left ventricle's measurements.
        settings: The settings of the analysis, which define the strain.

    Returns:
        The comparisons, by the keys of `Measurements.key_values`.
    """
    truth = _select_strain_measure(heart.continuous_truth, settings)
    step_s, end_systole = heart.scan.cycle_ms / 1000 / len(truth.strain), truth.end_systole_frame
    late_filling_start = round(len(truth.strain) - LATE_FILLING_FRACTION * (len(truth.strain) - end_systole))
    waves = {
        "systolic": slice(end_systole),
        "early_diastolic": slice(end_systole, late_filling_start),
        "late_diastolic": slice(late_filling_start, None),
    }

    def differentiate_curve(curve: Array) -> Array:
        return (np.roll(curve, -1) - curve) / step_s

    flow = differentiate_curve(truth.cavity_volume_ml)
    true_values: dict[str, float | None] = {"peak_ejection_rate": -flow.min(), "peak_filling_rate": flow.max()}
    for component in COMPONENTS if settings.strain_axes == "wall" else ():
        curve = truth.strain_curve(component)
        true_values[f"time_to_peak_{component}"] = 1000 * step_s * float(abs(curve).argmax())
        true_values |= {
            f"{name}_{component}_rate": _find_peak(differentiate_curve(curve / 100)[wave])
            for name, wave in waves.items()
        }
    return _pair_with_truth(measurements, true_values)


def find_worst_segment(measurements: Measurements) -> int | None:
    """Find the segment with the least circumferential shortening at end-systole.

    Args:
        measurements: The left ventricle's measurements.

    Returns:
        The AHA segment number, or None if no segment has a value.
    """
    values = np.array([value.value for value in measurements.segment_values(REGIONAL_KEY)], float)
    return None if np.isnan(values).all() else int(np.nanargmax(values)) + 1


def _find_peak(curve: Array) -> float:
    return float(find_signed_peak(curve))


def _pair_with_truth(measurements: Measurements, true_values: dict[str, float | None]) -> dict[str, Comparison]:
    return {
        key: Comparison(value, true_values[key]) for key, value in measurements.key_values.items() if key in true_values
    }


def _collect_volumes(truth: Truth | RightTruth) -> dict[str, float | None]:
    end_diastolic_ml, end_systolic_ml = (
        float(truth.cavity_volume_ml[truth.end_diastole_frame]),
        float(truth.cavity_volume_ml.min()),
    )
    return {
        "ejection_fraction": truth.ejection_fraction,
        "end_diastolic_volume": end_diastolic_ml,
        "end_systolic_volume": end_systolic_ml,
        "stroke_volume": end_diastolic_ml - end_systolic_ml,
    }


def _collect_peak_strains(truth: Truth | RightTruth, settings: Settings) -> dict[str, float | None]:
    """Collect the true peak strains. Fiber strain is along the heart's true fibers, not those assumed by the fit."""
    if isinstance(truth, RightTruth):
        peaks = {
            format_peak_key(component): _select_strain_measure(truth, settings).peak_strain(component)
            for component in RIGHT_COMPONENTS
        }
    else:
        truth = _select_strain_measure(truth, settings)
        peaks = {
            format_peak_key(component, layer): truth.peak_strain(component, layer=layer)
            for component in COMPONENTS
            for layer in LAYERS
        }
    return {key: peak if settings.strain_axes == "wall" or "fiber" in key else None for key, peak in peaks.items()}


def _collect_chamber_specific_values(truth: Truth | RightTruth, settings: Settings) -> dict[str, float | None]:
    """Collect the true values that only one of the ventricles has."""
    if isinstance(truth, RightTruth):
        return {"tricuspid_excursion": truth.tapse_mm}
    is_engineering = settings.strain_measure == "engineering"
    return {
        "mass": truth.mass_g,
        "peak_twist": _find_peak(truth.twist_degrees),
        "mitral_excursion": _find_peak(truth.mitral_excursion_mm),
        **{key: _find_peak(curve) if is_engineering else None for key, curve in truth.plane_strain.items()},
    }


def _select_strain_measure[T: (Truth, RightTruth)](truth: T, settings: Settings) -> T:
    return truth if settings.strain_measure == "engineering" else replace(truth, strain=truth.green_lagrange_strain)
