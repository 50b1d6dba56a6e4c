"""The registry of the chambers that are built beside the left ventricle, whose wall defines the heart's axes."""

from collections.abc import Callable

from ..core.diagnostics import Diagnostic
from ..core.prepared_study import LabelledStudy
from .heart import RIGHT_VENTRICLE, BorderChamber, Chamber
from .left_ventricle.wall_model import WallModel
from .right_ventricle.build import build_right_ventricle

type ChamberBuilder = Callable[
    [LabelledStudy, WallModel], tuple[Chamber | BorderChamber | None, tuple[Diagnostic, ...]]
]
"""Maps a study and its left ventricle to a chamber, or to None if the study does not show it, and to diagnostics."""

CHAMBER_BUILDERS: dict[str, ChamberBuilder] = {RIGHT_VENTRICLE: build_right_ventricle}
"""By chamber name, in the order of the results."""
