"""`Measurements`: every number of one chamber, each with its label and unit, or the reason why it is missing."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from ..anatomy.heart import LEFT_VENTRICLE, Regions
from ..anatomy.left_ventricle.aha import AHA_16
from ..core.diagnostics import Diagnostic
from ..core.geometry import Array

LAYERS = ("wall", "endo", "midwall", "epi")
COMPONENTS = ("circumferential", "radial", "longitudinal", "fiber")
"""All layers and components. Each `Measurements` lists the subset that its chamber has."""
LEFT_VENTRICLE_HEADLINE = (
    *("peak_longitudinal_strain", "peak_circumferential_strain", "peak_radial_strain"),
    *("ejection_fraction", "end_diastolic_volume", "end_systolic_volume", "mass"),
    *("mitral_excursion", "dispersion_circumferential", "quality"),
)
"""The keys of the global values to display first. None of them is a model estimate."""
MIN_QUALITY_SCORE = 0.4
"""A segment with a lower quality score has no values."""
MODEL_ESTIMATE_SUFFIX = " (model estimate)"
"""Appended to the label of a value that depends more on the mechanical model than on the images."""


@dataclass(frozen=True)
class Value:
    """One number, or None with the reason in `missing`."""

    label: str
    unit: str
    value: float | None
    missing: str | None = None
    note: str | None = None
    """A caveat on a value that is not missing, such as the segments that it omits."""
    spread: float | None = None
    """The standard deviation over repeats with other seeds."""
    decimals: int = 1

    @classmethod
    def from_number(
        cls, label: str, unit: str, number: Any, missing_reason: str | None, note: str | None = None, decimals: int = 1
    ) -> Self:
        """Create a value, which is missing if there is a reason or if the number is not finite.

        Args:
            label: The display name.
            unit: The unit of `number`.
            number: A real scalar. It is stored with three more decimals than are displayed.
            missing_reason: Why the number must not be reported, or None.
            note: A caveat, which is dropped if the value is missing.
            decimals: The number of decimals to display.
        """
        if missing_reason or not np.isfinite(number):
            return cls(label, unit, None, missing_reason or "The tracked motion does not define it.", decimals=decimals)
        return cls(label, unit, round(float(number), decimals + 3), None, note, decimals=decimals)

    @property
    def text(self) -> str:
        """The number as tables show it, without the unit; empty if missing."""
        if self.value is None:
            return ""
        spread = "" if self.spread is None else f" ± {self.spread:.{self.decimals}f}"
        return f"{self.value:z.{self.decimals}f}{spread}"


@dataclass(frozen=True, eq=False)
class Curve:
    """One number per frame; all NaN, with the reason in `missing`, if unknown."""

    label: str
    unit: str
    values: Array
    missing: str | None = None

    @classmethod
    def from_values(cls, label: str, unit: str, values: Array, missing_reason: str | None) -> Self:
        """Create a curve, which is all NaN if there is a reason for it to be missing.

        Args:
            label: The display name.
            unit: The unit of `values`.
            values: [frame].
            missing_reason: Why the values must not be reported, or None.
        """
        values = np.full(len(values), np.nan) if missing_reason else values.astype(float).round(6)
        return cls(label, unit, values, missing_reason)


@dataclass(frozen=True, eq=False)
class MeasurementSet:
    """The output of one measurement step: some of a chamber's measurements by key. `|` merges two sets."""

    values: dict[str, Value] = field(default_factory=dict)
    curves: dict[str, Curve] = field(default_factory=dict)
    regional: dict[str, dict[str, Value]] = field(default_factory=dict)
    diagnostics: tuple[Diagnostic, ...] = ()

    def __or__(self, other: "MeasurementSet") -> "MeasurementSet":
        return MeasurementSet(
            self.values | other.values,
            self.curves | other.curves,
            self.regional | other.regional,
            self.diagnostics + other.diagnostics,
        )


@dataclass(frozen=True, eq=False)
class Measurements:
    """One chamber's values and curves. All chambers have the same phases. The defaults are the left ventricle's."""

    reference_frame: int
    end_diastole_frame: int
    end_systole_frame: int
    times_ms: Array | None
    strain_measure: str
    strain_axes: str
    """The setting, or "in-plane" where the slices show no motion through their plane."""

    strain: Array
    """Percent, as [frame, `regions.by_key`, `layers`, `components`]; NaN where unknown."""
    strain_spread: Array | None
    """Its standard deviation over repeats."""
    curves: dict[str, Curve]
    """The global curves by key, such as cavity volume, twist and 2D strain."""
    key_values: dict[str, Value]
    """The global values by key, in display order."""
    regional: dict[str, dict[str, Value]]
    """By key and then by region: peaks, rates, thickness and quality. Every key has every region."""
    failed_segments: tuple[str, ...] = ()
    """The segments in which tracking failed. They keep their quality and the values that depend on labels only."""
    excluded_segments: tuple[str, ...] = ()
    """The segments that the user excluded. They have no values."""

    chamber: str = LEFT_VENTRICLE
    regions: Regions = AHA_16
    layers: tuple[str, ...] = LAYERS
    components: tuple[str, ...] = COMPONENTS
    headline: tuple[str, ...] = LEFT_VENTRICLE_HEADLINE
    """The keys of the global values to display first."""
    cycle_percent: Array | None = None
    """[frame]: the percentage of the cycle since end-diastole; NaN where the length of the cycle is unknown."""
    warnings: tuple[str, ...] = ()
    """The messages of the warnings in `diagnostics`."""
    diagnostics: tuple[Diagnostic, ...] = ()
    """Empty in a loaded result, whose summary lists them."""

    @property
    def title(self) -> str:
        """The chamber's display name, such as "Left ventricle"."""
        return self.chamber.replace("_", " ").capitalize()

    @property
    def segments(self) -> tuple[str, ...]:
        """The keys of the regions that are single segments."""
        return tuple(segment.key for segment in self.regions.segments)

    @property
    def frame_count(self) -> int:
        """The number of frames in the cine."""
        return len(self.strain)

    @property
    def strain_definition(self) -> str:
        """The caption of every strain table."""
        measure_name = {"engineering": "Engineering", "green-lagrange": "Green-Lagrange"}[self.strain_measure]
        axes = {
            "wall": "on axes that follow the wall",
            "fixed": "on axes about a fixed long axis",
            "in-plane": "within the plane of the slices",
        }[self.strain_axes]
        return f"{measure_name} strain from end-diastole, {axes}"

    def strain_curve(self, component: str, region: str = "global", layer: str = "wall") -> Curve:
        """Return one region's strain on every frame.

        Args:
            component: One of `components`.
            region: A key of `regions.by_key`.
            layer: One of `layers`.

        Returns:
            The strain in percent.
        """
        row = list(self.regions.by_key).index(region)
        values = self.strain[:, row, self.layers.index(layer), self.components.index(component)]
        reason = self.regional[format_peak_key(component, layer)][region].missing if np.isnan(values).all() else None
        return Curve(f"{component.capitalize()} strain", "%", values, reason)

    def segment_values(self, key: str) -> list[Value]:
        """Return a regional measurement for each segment, as a bull's-eye plot needs it.

        Args:
            key: A key of `regional`.

        Returns:
            The values in the order of `segments`.
        """
        return [self.regional[key][segment] for segment in self.segments]


def format_peak_key(component: str, layer: str = "wall") -> str:
    """Return the key of the peak strain of `component`, one of `COMPONENTS`, in `layer`, one of `LAYERS`."""
    return f"peak_{component}_strain" + ("" if layer == "wall" else f"_{layer}")


def join_notes(*notes: str | None) -> str | None:
    """Join the non-empty `notes` with spaces; return None if there are none."""
    return " ".join(filter(None, notes)) or None
