"""The measurements of the right ventricle: it has TAPSE, and its wall is too thin for layers or radial strain."""

import numpy as np

from ..anatomy.heart import Heart
from ..core.prepared_study import PreparedStudy
from .annulus import find_annulus_vertices, measure_annular_excursion
from .chamber_kinematics import ChamberKinematics
from .planes import identify_views
from .regions import SegmentCoverage
from .spec import ChamberMeasurementSpec
from .values import MeasurementSet

_LATERAL_FRACTION = 1 / 3
"""TAPSE is measured at the lateral annulus: the fraction of the free wall's rim that is furthest from the septum."""


def _measure_tricuspid_excursion(kinematics: ChamberKinematics, coverage: SegmentCoverage) -> MeasurementSet:
    """Measure TAPSE: the descent of the lateral part of the free wall's basal rim."""
    annulus_mask = find_annulus_vertices(kinematics)
    lateral_mm = kinematics.chamber.wall_surface.points @ kinematics.heart.septum
    lateral_mask = annulus_mask & (lateral_mm >= np.quantile(lateral_mm[annulus_mask], 1 - _LATERAL_FRACTION))
    basal_reason = coverage.get_missing_reason("basal")
    missing_reason = basal_reason and f"The basal free wall has no values. {basal_reason}"
    return measure_annular_excursion(kinematics, lateral_mask, "tricuspid_excursion", "TAPSE", missing_reason)


def _find_unobservable_components(study: PreparedStudy, heart: Heart) -> dict[str, str]:
    """Require a 4-chamber view: unlike in the LV, incompressibility does not constrain the through-plane motion."""
    reason = "Without a 4-chamber view, the images do not show how the free wall moves along the long axis."
    return {} if "4-chamber" in identify_views(study, heart) else {"longitudinal": reason}


SPEC = ChamberMeasurementSpec(
    layers=("wall",),
    components=("circumferential", "longitudinal"),
    steps=(_measure_tricuspid_excursion,),
    find_unobservable_components=_find_unobservable_components,
    headline=(
        *("peak_longitudinal_strain", "peak_circumferential_strain"),
        *("ejection_fraction", "end_diastolic_volume", "end_systolic_volume", "tricuspid_excursion", "quality"),
    ),
    clinical_labels={
        "peak_longitudinal_strain": "Free-wall longitudinal strain",
        "peak_circumferential_strain": "Free-wall circumferential strain",
    },
)
