"""A cine in memory, and the interface of one whose voxels are read on demand."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
from numpy.typing import DTypeLike

from .diagnostics import Diagnostic
from .geometry import Array, Box, Grid


@dataclass(frozen=True, eq=False)
class Cine:
    """A stack of slices through the cardiac cycle. A long-axis view is a stack of one slice."""

    frames: Array
    """Intensities [t, k, j, i] on any scale; float32 from preprocessing onwards."""
    grid: Grid
    times_ms: Array | None = None
    slice_thickness_mm: float | None = None
    patient_oriented: bool = True
    """False if the header gives no patient orientation, so that the heart may be mirrored."""
    beat_ms: float | None = None
    """The R-R interval, if the header gives it."""
    time_caveat: str | None = None
    """How the times were estimated, if they were not read. Every rate and time carries it as a note."""
    warnings: tuple[Diagnostic, ...] = ()
    """The warnings from reading the files. They are stored with the cine in a Slicer scene."""

    @property
    def frame_count(self) -> int:
        """The length of the time axis."""
        return len(self.frames)

    def load(self, box: Box | None = None, dtype: DTypeLike | None = np.float32) -> Self:
        """Return a copy of the voxels in `box`, as `CineSource.load` describes."""
        box = box or self.grid.full_box
        return replace(self, frames=np.array(self.frames[:, *box], dtype, order="C"), grid=self.grid.crop_to_box(box))

    def truncate(self, frame_count: int) -> Self:
        """Return the first `frame_count` frames with their times."""
        times_ms = None if self.times_ms is None else self.times_ms[:frame_count]
        return replace(self, frames=self.frames[:frame_count], times_ms=times_ms)


class CineSource(Protocol):
    """A cine whose geometry is known, and of which any part can be loaded."""

    @property
    def grid(self) -> Grid:
        """The grid of the whole image."""

    @property
    def frame_count(self) -> int:
        """The length of the time axis."""

    def load(self, box: Box | None = None, dtype: DTypeLike | None = np.float32) -> Cine:
        """Read voxels.

        Args:
            box: The part of `grid` to read; None reads all of it.
            dtype: The data type of the result; None keeps the stored type.
        """
