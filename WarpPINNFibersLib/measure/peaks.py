"""The values that are derived from strain curves: peaks, times to peak, and strain rates."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..core.geometry import Array
from .cycle import Cycle
from .regions import SegmentCoverage
from .values import MODEL_ESTIMATE_SUFFIX, MeasurementSet, Value, format_peak_key, join_notes

_LAYER_LABELS = {"wall": "", "endo": "endocardial ", "midwall": "mid-wall ", "epi": "epicardial "}
_MIN_PEAK_PERCENT = 1.0
"""A curve with a smaller peak has no time to peak and no post-systolic index."""
_MIN_DISPERSION_SEGMENT_FRACTION = 0.75
_MIN_DISPERSION_SEGMENT_COUNT = 3
"""Dispersion requires a time to peak in this fraction of the wall's segments, and in this number."""
_LATE_DIASTOLE_FRACTION = 1 / 3


def find_signed_peak(curves: Array) -> Array:
    """Find the value of the largest magnitude, with its sign, so that a dyskinetic wall remains recognisable.

    Args:
        curves: Values [frame, ...].

    Returns:
        The peaks [...].
    """
    return np.take_along_axis(curves, np.nan_to_num(abs(curves)).argmax(0)[None], 0)[0]


def find_peak_strain(curves: Array, component: str, cycle: Cycle) -> Array:
    """Find the strain of the largest magnitude. In diastole, only contraction is considered.

    Args:
        curves: Strain [frame, ...].
        component: One of `COMPONENTS`, which determines the sign of contraction.
        cycle: It determines the systolic frames.

    Returns:
        The signed peaks [...].
    """
    candidates = np.where(_get_contraction_sign(component) * curves < 0, 0, curves)
    candidates[cycle.systolic_frames] = curves[cycle.systolic_frames]
    return find_signed_peak(candidates)


def _get_contraction_sign(component: str) -> int:
    return 1 if component == "radial" else -1


@dataclass(frozen=True, eq=False)
class StrainCurves:
    """The strain curves of one component."""

    component: str
    strain: Array
    """Percent, as [frame, region, layer]. The first layer is the whole wall."""
    layers: tuple[str, ...]
    cycle: Cycle
    coverage: SegmentCoverage
    unobservable_reason: str | None

    def extract_measurements(self, cavity_volumes: Array) -> MeasurementSet:
        """Derive every value from the curves.

        Args:
            cavity_volumes: [frame], in any unit. They separate early from late filling.

        Returns:
            The regional peaks, post-systolic indices, times to peak and rates, and the global dispersions.
        """
        times = self._measure_times_to_peak()
        dispersions = {
            key.replace("time_to_peak", "dispersion"): self._measure_dispersion(values) for key, values in times.items()
        }
        regional = self._measure_peaks() | self._measure_post_systolic_index() | times
        return MeasurementSet(dispersions, regional=regional | self._measure_rates(cavity_volumes))

    @property
    def _wall_strain(self) -> Array:
        return self.strain[..., 0]

    @cached_property
    def _peaks(self) -> Array:
        return find_peak_strain(self.strain, self.component, self.cycle)

    @property
    def _missing_peak_reason(self) -> str | None:
        return self.unobservable_reason or self.cycle.missing_end_systole_reason

    def _format_label(self, template: str, layer: str = "wall") -> str:
        is_estimate = self.component == "fiber" or layer != "wall"
        return template.format(_LAYER_LABELS[layer] + self.component) + (MODEL_ESTIMATE_SUFFIX if is_estimate else "")

    def _build_percentages(
        self, template: str, numbers: Array, missing_reason: str | None = None, layer: str = "wall"
    ) -> dict[str, Value]:
        label, missing_reason = self._format_label(template, layer), self._missing_peak_reason or missing_reason
        return self.coverage.build_values(label, "%", numbers, missing_reason, self.cycle.note)

    def _measure_peaks(self) -> dict[str, dict[str, Value]]:
        layer_peaks = {
            format_peak_key(self.component, layer): self._build_percentages("Peak {} strain", peaks, layer=layer)
            for layer, peaks in zip(self.layers, self._peaks.T, strict=True)
        }
        systolic_peaks = find_signed_peak(self._wall_strain[self.cycle.systolic_frames])
        end_systolic_strain, component = self._wall_strain[self.cycle.end_systole], self.component
        return layer_peaks | {
            f"peak_systolic_{component}_strain": self._build_percentages("Peak systolic {} strain", systolic_peaks),
            f"end_systolic_{component}_strain": self._build_percentages("End-systolic {} strain", end_systolic_strain),
        }

    def _measure_post_systolic_index(self) -> dict[str, dict[str, Value]]:
        """Measure (peak − end-systolic) / peak where the greatest contraction follows end-systole; elsewhere 0."""
        cycle = self.cycle
        contraction = _get_contraction_sign(self.component) * self._wall_strain
        peaks, systolic_peaks = contraction[cycle.frames].max(0), contraction[cycle.systolic_frames].max(0)
        indices = 100 * (peaks > systolic_peaks) * (1 - contraction[cycle.end_systole] / np.maximum(peaks, 1e-6))
        has_diastole = cycle.is_whole or len(cycle.frames) > len(cycle.systolic_frames) + 1
        diastole_reason = None if has_diastole else "The cine does not go on beyond end-systole."
        missing_reason = cycle.missing_time_course_reason or diastole_reason
        values = self._build_percentages("Post-systolic index of {} strain", indices, missing_reason)
        flat_reason = f"It contracts by less than {_MIN_PEAK_PERCENT:g} %."
        return {f"post_systolic_index_{self.component}": _mask_flat_curves(values, peaks, flat_reason)}

    def _measure_times_to_peak(self) -> dict[str, dict[str, Value]]:
        cycle, peaks, label = self.cycle, self._peaks[:, 0], self._format_label("Time to peak {} strain")
        curves = np.nan_to_num(np.sign(peaks) * self._wall_strain[cycle.frames])
        curves = np.where(curves > abs(peaks), 0, curves).T  # A greater stretch in diastole is not the peak.
        flat_reason = f"Its strain stays within {_MIN_PEAK_PERCENT:g} % of zero, so it has no peak to time."
        result = {}
        for suffix, unit, time_axis, axis_reason, note, decimals in (
            ("", "ms", cycle.elapsed_ms, cycle.missing_timing_reason, cycle.timing_note, 0),
            ("_share", "% of cycle", cycle.elapsed_percent, cycle.missing_percentage_reason, cycle.note, 1),
        ):
            missing_reason = self._missing_peak_reason or axis_reason
            times = np.array([np.nan if missing_reason else _find_peak_time(curve, time_axis) for curve in curves])
            values = self.coverage.build_values(label, unit, times, missing_reason, note, decimals)
            result[f"time_to_peak_{self.component}{suffix}"] = _mask_flat_curves(values, abs(peaks), flat_reason)
        return result

    def _measure_dispersion(self, times_to_peak: dict[str, Value]) -> Value:
        """Measure the standard deviation of the segments' times to peak."""
        segments, global_time = self.coverage.chamber.regions.segments, times_to_peak["global"]
        times = [time for segment in segments if (time := times_to_peak[segment.key].value) is not None]
        label, unit = self._format_label("Dispersion of time to peak {} strain"), global_time.unit
        min_count = max(int(np.ceil(_MIN_DISPERSION_SEGMENT_FRACTION * len(segments))), _MIN_DISPERSION_SEGMENT_COUNT)
        if len(times) < min_count:
            count_reason = f"Only {len(times)} segments have a time to peak; it needs {min_count}."
            return Value.from_number(
                label, unit, np.nan, global_time.missing or count_reason, decimals=global_time.decimals
            )
        count_note = f"From {len(times)} of {len(segments)} segments." if len(times) < len(segments) else None
        note = join_notes(count_note, self.cycle.time_caveat if unit == "ms" else None)
        return Value.from_number(label, unit, np.std(times, ddof=1), None, note, global_time.decimals)

    def _measure_rates(self, cavity_volumes: Array) -> dict[str, dict[str, Value]]:
        """Measure the peak strain rate towards the peak in systole, and away from it in each filling wave."""
        cycle, missing_reason = self.cycle, self._missing_peak_reason or self.cycle.missing_timing_reason
        rates_by_phase: dict[str, tuple[Array, str | None]] = dict.fromkeys(
            ("systolic", "early_diastolic", "late_diastolic"), (np.full(len(self._peaks), np.nan), missing_reason)
        )
        if not missing_reason:
            signs = np.sign(self._peaks[:, 0])
            rates_towards_peak = signs * cycle.compute_rate(self._wall_strain / 100)
            rates_by_phase["systolic"] = (signs * rates_towards_peak[: cycle.end_systole_index + 1].max(0), None)
            for phase, (indices, wave_reason) in _find_filling_waves(cavity_volumes, cycle).items():
                rates_by_phase[phase] = (signs * rates_towards_peak[indices].min(0, initial=np.inf), wave_reason)
        return {
            f"{phase}_{self.component}_rate": self.coverage.build_values(
                self._format_label(f"Peak {phase.replace('_', ' ')} {{}} strain rate"),
                "1/s",
                rates,
                phase_reason,
                cycle.timing_note,
                decimals=2,
            )
            for phase, (rates, phase_reason) in rates_by_phase.items()
        }


def _mask_flat_curves(values: dict[str, Value], peaks_percent: Array, reason: str) -> dict[str, Value]:
    """Mark the value of each region whose peak is below `_MIN_PEAK_PERCENT` as missing."""
    return {
        region: replace(value, value=None, missing=reason, note=None)
        if value.value is not None and peak < _MIN_PEAK_PERCENT
        else value
        for (region, value), peak in zip(values.items(), peaks_percent, strict=True)
    }


def _find_peak_time(curve: Array, times: Array) -> float:
    """Return the time of the vertex of the parabola through the maximum and its two neighbours."""
    peak_index = int(curve.argmax())
    if peak_index in (0, len(curve) - 1):
        return float(times[peak_index])
    window = slice(peak_index - 1, peak_index + 2)
    slopes, midpoints = np.diff(curve[window]) / np.diff(times[window]), (times[window][1:] + times[window][:-1]) / 2
    return float(np.interp(0, -slopes, midpoints))


def _find_filling_waves(cavity_volumes: Array, cycle: Cycle) -> dict[str, tuple[Array, str | None]]:
    """Return the indices into `cycle.frames` of early and of late filling, each with the reason if it has no wave."""
    diastolic_indices = np.arange(cycle.end_systole_index + 1, len(cycle.frames))
    rates = cycle.compute_rate(cavity_volumes)
    next_rates = np.roll(rates, -1) if cycle.is_whole else np.append(rates[1:], np.inf)
    is_local_maximum = (rates > 0) & (rates >= np.roll(rates, 1)) & (rates >= next_rates)

    def has_wave(indices: Array) -> bool:
        return len(indices) > 0 and bool(is_local_maximum[indices[rates[indices].argmax()]])

    if not cycle.is_whole:
        early_reason = None if has_wave(diastolic_indices) else "The cine does not cover early filling."
        return {
            "early_diastolic": (diastolic_indices, early_reason),
            "late_diastolic": (diastolic_indices, "The cine does not cover late filling."),
        }
    end_systole_ms = cycle.elapsed_ms[cycle.end_systole_index]
    fractions = (cycle.elapsed_ms[diastolic_indices] - end_systole_ms) / (cycle.period_ms - end_systole_ms)
    is_late = fractions >= 1 - _LATE_DIASTOLE_FRACTION
    early_indices, late_indices = diastolic_indices[~is_late], diastolic_indices[is_late]
    early_reason = None if has_wave(early_indices) else "Early and late filling are not separate waves in this beat."
    late_reason = None if has_wave(late_indices) else "The tracked cavity shows no separate wave of late filling."
    return {
        "early_diastolic": (early_indices, early_reason),
        "late_diastolic": (late_indices, early_reason or late_reason),
    }
