"""Activation curves of the cardiac cycle. Each is 0 at end-diastole (phase 0) and 1 at end-systole."""

import math
from dataclasses import dataclass
from typing import Self

from .variants import END_SYSTOLE_PHASE, Lesion

DYSKINESIS_FRACTION = 0.45
"""The outward displacement of a dyskinetic wall, as a fraction of a healthy wall's inward displacement."""


@dataclass(frozen=True)
class CycleState:
    """The value of each activation curve at one phase."""

    phase: float
    """Warped so that end-systole is at `END_SYSTOLE_PHASE` in every heart."""
    narrowing: float
    shortening: float
    twist: float
    lesion: float
    """The value that replaces `narrowing` at the centre of a lesion."""

    @classmethod
    def from_phase(cls, phase: float, lesion: Lesion | None, systole_fraction: float = END_SYSTOLE_PHASE) -> Self:
        """Evaluate the activation curves.

        Args:
            phase: Time since end-diastole, as a fraction of the cycle. It is taken modulo 1.
            lesion: The heart's lesion, if any.
            systole_fraction: The duration of systole, as a fraction of the cycle.

        Returns:
            The state at `phase`.
        """
        phase = float(phase) % 1
        warp_amplitude = (END_SYSTOLE_PHASE - systole_fraction) / math.sin(math.pi * systole_fraction) ** 2
        phase += warp_amplitude * math.sin(math.pi * phase) ** 2
        # Long-axis shortening starts first, and more of its recovery is due to atrial contraction.
        # Untwisting is mostly complete before filling begins.
        shortening = _compute_activation(phase, start=0.0, release=(0.42, 0.66), plateau=0.32)
        twist = _compute_activation(phase, start=0.04, release=(0.40, 0.58), plateau=0.12)
        return cls(phase, _compute_narrowing(phase), shortening, twist, _compute_lesion_narrowing(phase, lesion))


def _compute_cosine_ramp(phase: float, start: float, end: float) -> float:
    return (1 - math.cos(math.pi * min(max((phase - start) / (end - start), 0), 1))) / 2


def _compute_activation(
    phase: float, start: float, release: tuple[float, float], plateau: float, peak: float = END_SYSTOLE_PHASE
) -> float:
    """Evaluate a curve of systole, early filling down to `plateau`, diastasis and atrial contraction."""
    systole = _compute_cosine_ramp(phase, start, peak)
    systole *= 1.4 - 0.4 * systole  # The ejection rate peaks in early systole.
    late_filling = 0.2 * _compute_cosine_ramp(phase, 0.6, 0.9) + 0.8 * _compute_cosine_ramp(phase, 0.84, 1.0)
    return systole - (1 - plateau) * _compute_cosine_ramp(phase, *release) - plateau * late_filling


def _compute_narrowing(phase: float) -> float:
    return _compute_activation(phase, start=0.015, release=(0.43, 0.7), plateau=0.2)


def _compute_lesion_narrowing(phase: float, lesion: Lesion | None) -> float:
    if lesion is None:
        return _compute_narrowing(phase)
    if lesion.kind == "delayed":
        # Adjacent segments stretch it first. It then contracts weakly, and peaks well after aortic valve closure.
        prestretch = 0.2 * (_compute_cosine_ramp(phase, 0.0, 0.15) - _compute_cosine_ramp(phase, 0.15, 0.6))
        return 0.6 * _compute_activation(phase, start=0.32, peak=0.58, release=(0.58, 0.78), plateau=0.3) - prestretch
    return -DYSKINESIS_FRACTION * _compute_narrowing(phase) if lesion.kind == "dyskinetic" else 0.0
