"""The valve annulus of a chamber, and its excursion along the long axis."""

import numpy as np

from ..core.geometry import Array
from .chamber_kinematics import ChamberKinematics
from .peaks import find_signed_peak
from .values import Curve, MeasurementSet, Value

WALL_END_TOLERANCE = 0.02
"""A fraction of the wall's length. Vertices within it of an end of the wall form its tip or its annulus."""


def find_annulus_vertices(kinematics: ChamberKinematics) -> Array:
    """Find the basal rim of the wall's surface.

    Args:
        kinematics: The chamber's deformation.

    Returns:
        A boolean mask [vertex].
    """
    height = kinematics.chamber.wall_surface_anatomy.height
    return height >= height.max() - WALL_END_TOLERANCE


def measure_annular_excursion(
    kinematics: ChamberKinematics, vertex_mask: Array, key: str, label: str, missing_reason: str | None
) -> MeasurementSet:
    """Measure the mean displacement of vertices towards the apex, along the end-diastolic long axis.

    Args:
        kinematics: The chamber's deformation.
        vertex_mask: Boolean [vertex]: the part of the annulus to average.
        key: The key of the value and of the curve.
        label: Their display name.
        missing_reason: Why the excursion cannot be measured, if the caller knows a reason.

    Returns:
        The peak and the curve, in mm.
    """
    chamber, cycle = kinematics.chamber, kinematics.cycle
    heights_mm = kinematics.surface_positions[:, vertex_mask].mean(1) @ kinematics.long_axes[cycle.end_diastole]
    excursion_mm: Array = np.subtract(heights_mm[cycle.end_diastole], heights_mm)
    base_reason = None if chamber.reaches_base else "The labelled slices stop short of the base."
    missing_reason = chamber.unobservable_reasons.get("longitudinal") or base_reason or missing_reason
    peak_reason = missing_reason or cycle.missing_end_systole_reason
    peak = Value.from_number(
        label, "mm", find_signed_peak(excursion_mm), peak_reason, cycle.note, kinematics.count_decimals(1)
    )
    return MeasurementSet({key: peak}, {key: Curve.from_values(label, "mm", excursion_mm, missing_reason)})
