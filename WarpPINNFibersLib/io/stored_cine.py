"""A cine whose voxels are read on demand, so that only the region around the heart needs to be loaded."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from ..core.cine import Cine
from ..core.diagnostics import HasDiagnostics, Severity
from ..core.geometry import Array, Box, Grid
from .images.voxel_order import VoxelLayout


@dataclass(frozen=True, eq=False)
class StoredCine(HasDiagnostics):
    """An uncropped stack or long-axis view, of which only the header has been read. It is a `CineSource`."""

    grid: Grid
    frame_count: int
    read: Callable[[Box], Array]
    """Reads the intensities [t, k, j, i] in a box of the grid, in any dtype."""
    times_ms: Array | None = None
    slice_thickness_mm: float | None = None
    patient_oriented: bool = True
    beat_ms: float | None = None
    time_caveat: str | None = None
    """The fields from `times_ms` to `time_caveat` are those of `Cine`."""
    name: str = ""
    """Its name in messages, without patient details."""
    patient_hash: int | None = None
    """Equal for the DICOM cines of one patient. Valid only for comparison within one process."""
    file_grid: Grid | None = None
    """The same voxels in the order of the user's file, if `grid` has been reordered."""

    def to_canonical(self, normal: Array | None = None) -> Self:
        """Reorder the voxel axes as `VoxelLayout` defines.

        Args:
            normal: The slice normal [3] in LPS. By default it is inferred from the grid.

        Returns:
            The same cine in canonical voxel order.
        """
        layout = VoxelLayout.from_grid(self.grid, normal)
        file_grid = self.file_grid or self.grid
        return replace(self, grid=layout.grid, read=layout.wrap_reader(self.read), file_grid=file_grid)

    def load(self, box: Box | None = None, dtype: DTypeLike | None = np.float32) -> Cine:
        """Read the voxels. Each call reads the files again.

        Args:
            box: The region of the grid to read, by default all of it.
            dtype: The data type of the result; None keeps the stored type.

        Returns:
            The cine cropped to `box`.

        Raises:
            InputError: If a file is truncated or damaged.
        """
        box = box or self.grid.full_box
        frames = self.read(box) if dtype is None else np.array(self.read(box), dtype, order="C")
        return Cine(
            frames,
            self.grid.crop_to_box(box),
            self.times_ms,
            self.slice_thickness_mm,
            self.patient_oriented,
            self.beat_ms,
            self.time_caveat,
            tuple(item for item in self.diagnostics if item.type.severity is Severity.WARNING),
        )


def has_patient_orientation(grid: Grid) -> bool:
    """Check whether a grid retains the orientation of the patient.

    No heart is exactly aligned with a scanner axis, so slices that are have lost their orientation in a conversion.

    Args:
        grid: The grid of a short-axis stack.

    Returns:
        False if the slice normal is a coordinate axis.
    """
    return bool(abs(grid.normal).max() < 1 - 1e-8)
