"""The format-independent header that each volume reader returns, so that all formats share one validation."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ...core.diagnostics import Diagnostic
from ...core.geometry import Array, Box, Grid


@dataclass(frozen=True, eq=False)
class VolumeHeader:
    """The volumes of a file as its header describes them, in LPS mm and not yet validated."""

    grid: Grid
    volume_count: int
    """The length of the fourth axis: frames, a segmentation's layers, or a vector's components."""
    read_voxels: Callable[[Box], Array]
    """Reads the values [volume, k, j, i] in a box of the grid."""
    fourth_axis_step: float | None = None
    """The spacing of the fourth axis, in the unit of the file."""
    time_unit_ms: float | None = None
    """The unit of the fourth axis, if the header declares a unit of time."""
    step_is_repetition_time: bool = False
    """Whether the program that wrote the file is known to store the sequence's repetition time as that spacing."""
    fields: dict[str, str] = field(default_factory=dict)
    """The raw keys and values of a NRRD or MetaImage header."""
    alternative_grid: Grid | None = None
    """The grid of a NIfTI header's second affine, if it differs from `grid`."""
    diagnostics: tuple[Diagnostic, ...] = ()
