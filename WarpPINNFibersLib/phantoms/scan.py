"""The acquisition protocol of a synthetic heart."""

import math
from dataclasses import dataclass
from numbers import Integral

from ..core.errors import InputError
from .variants import END_SYSTOLE_PHASE


@dataclass(frozen=True)
class Scan:
    """Acquisition options. Lengths are for a human heart; `scale` multiplies them and the heart's size."""

    realistic: bool = False
    """Whether to simulate the anatomy and artefacts that make real cine difficult to track."""
    long_axis: bool = False
    """Whether to add 2-, 3- and 4-chamber views."""
    frames: int = 20
    """Two frames are end-diastole and end-systole; more cover the cycle evenly."""
    long_axis_frames: int | None = None
    """Defaults to 1.25 times `frames`."""
    end_diastole_frame: int = 0
    reference_frame: int | None = None
    """The index of the labelled frame. Defaults to `end_diastole_frame`."""
    cycle_ms: float = 900.0

    pixel_mm: float = 1.5
    thickness_mm: float = 8.0
    gap_mm: float = 0.0
    scale: float = 1.0

    noise: float | None = None
    """The noise's standard deviation as a fraction of the blood's intensity. Defaults to 0.015; 0.035 if realistic."""
    breath_hold_mm: float | None = None
    """The standard deviation of the offsets along each axis. Defaults to 0; 1.5 if realistic."""
    turn_degrees: float = 0.0
    """The heart's rotation about its long axis within the thorax. The axis is also tilted by half of this angle."""
    drawing_error_mm: float = 0.0
    """The standard deviation of the error in each border of the study's labels."""
    seed: int = 0

    def __post_init__(self) -> None:
        limits = {
            "frames": (2, 100),
            "long_axis_frames": (2, 125),
            "end_diastole_frame": (0, self.frames - 1),
            "reference_frame": (0, self.frames - 1),
            "cycle_ms": (10, 10_000),
            "pixel_mm": (0.5, 5),
            "thickness_mm": (1, 20),
            "gap_mm": (0, 20),
            "scale": (0.01, 10),
            "noise": (0, 1),
            "breath_hold_mm": (0, 10),
            "turn_degrees": (-90, 90),
            "drawing_error_mm": (0, 3),
            "seed": (0, math.inf),
        }
        for name, (minimum, maximum) in limits.items():
            value = getattr(self, name)
            if value is not None and not minimum <= value <= maximum:
                raise InputError(f"A synthetic heart's `{name}` must be from {minimum} to {maximum}; got {value}.")
            if value is not None and name.endswith(("frame", "frames", "seed")) and not isinstance(value, Integral):
                raise InputError(f"A synthetic heart's `{name}` must be an integer; got {value}.")

    @property
    def whole_cycle(self) -> bool:
        """Whether the frames cover the cycle, rather than only end-diastole and end-systole."""
        return self.frames > 2

    @property
    def labelled_frame(self) -> int:
        """`reference_frame`, or its default."""
        return self.end_diastole_frame if self.reference_frame is None else self.reference_frame

    @property
    def view_frame_count(self) -> int:
        """The number of frames in each long-axis view."""
        return (self.long_axis_frames or self.frames + self.frames // 4) if self.whole_cycle else 2

    @property
    def noise_level(self) -> float:
        """`noise`, or its default."""
        return (0.035 if self.realistic else 0.015) if self.noise is None else self.noise

    @property
    def shift_sd_mm(self) -> float:
        """`breath_hold_mm`, or its default."""
        return (1.5 if self.realistic else 0.0) if self.breath_hold_mm is None else self.breath_hold_mm

    def compute_phases(self, frame_count: int) -> list[float]:
        """Compute the phases of a cine that starts at the same time as the stack.

        Args:
            frame_count: The number of frames in the cine. It is ignored unless `whole_cycle`.

        Returns:
            Each frame's time since end-diastole, as a fraction of the cycle.
        """
        if not self.whole_cycle:
            return [0.0 if frame == self.end_diastole_frame else END_SYSTOLE_PHASE for frame in range(2)]
        return [frame / frame_count - self.end_diastole_frame / self.frames for frame in range(frame_count)]
