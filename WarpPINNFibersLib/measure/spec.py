"""`ChamberMeasurementSpec`: what is measured on one kind of chamber, beyond strain, volumes and quality."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ..anatomy.heart import Heart
from ..core.prepared_study import PreparedStudy
from .chamber_kinematics import ChamberKinematics
from .regions import SegmentCoverage
from .values import COMPONENTS, LAYERS, MeasurementSet


@dataclass(frozen=True)
class ChamberMeasurementSpec:
    """The measurements of one kind of chamber. The defaults apply to a chamber that has no specification."""

    layers: tuple[str, ...] = LAYERS
    components: tuple[str, ...] = COMPONENTS
    steps: tuple[Callable[[ChamberKinematics, SegmentCoverage], MeasurementSet], ...] = ()
    """The functions that compute the measurements that are specific to this kind of chamber."""
    headline: tuple[str, ...] = (
        *("peak_longitudinal_strain", "peak_circumferential_strain"),
        *("ejection_fraction", "end_diastolic_volume", "end_systolic_volume", "quality"),
    )
    """The keys of the global values to display first."""
    clinical_labels: dict[str, str] = field(default_factory=dict)
    """The clinical names of global values, by key."""
    find_unobservable_components: Callable[[PreparedStudy, Heart], dict[str, str]] = lambda study, heart: {}
    """Returns the reason for each component that the study's views do not show, in addition to the chamber's."""
    excludes_trabeculae: bool = False
    """Whether a wall that is labelled in systole is measured without its points in the end-diastolic cavity."""
