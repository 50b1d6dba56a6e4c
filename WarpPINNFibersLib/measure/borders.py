"""Measurements of a chamber without a wall: the length strain of its border in each view."""

import numpy as np

from ..anatomy.heart import BorderChamber, Region, Regions
from ..core.prepared_study import PreparedStudy
from ..motion.motion import Motion
from ..settings import Settings
from .cycle import Cycle
from .kinematics import compute_positions
from .peaks import find_signed_peak
from .strain import to_percent_strain
from .values import Measurements, Value, format_peak_key

COMPONENT = "longitudinal"


def measure_border_chamber(
    study: PreparedStudy, chamber: BorderChamber, motion: Motion, cycle: Cycle, settings: Settings
) -> Measurements:
    """Measure how the length of each border changes from end-diastole.

    Args:
        study: The study that was tracked.
        chamber: The borders on its reference frame.
        motion: The motion of the reference frame's points.
        cycle: The left ventricle's phases, which all chambers share.
        settings: Its `strain_measure` is used.

    Returns:
        One region for each view, and their mean as the global region.
    """
    lengths_mm = np.array(
        [
            np.linalg.norm(np.diff(compute_positions(motion, border), axis=1), axis=-1).sum(1)
            for border in chamber.borders.values()
        ]
    ).T
    view_strain = to_percent_strain(lengths_mm / lengths_mm[cycle.end_diastole], settings)
    strain = np.column_stack([view_strain.mean(1), view_strain]).round(4)
    segments = tuple(Region(key, key, (number,)) for number, key in enumerate(chamber.borders, 1))
    regions = Regions((Region("global", "Global", tuple(range(1, len(segments) + 1))),), segments)
    key = format_peak_key(COMPONENT)
    peaks = {
        region: Value.from_number("Peak border strain", "%", peak, cycle.missing_end_systole_reason, cycle.note)
        for region, peak in zip(regions.by_key, find_signed_peak(strain), strict=True)
    }
    return Measurements(
        reference_frame=study.reference_frame,
        end_diastole_frame=cycle.end_diastole,
        end_systole_frame=cycle.end_systole,
        times_ms=study.stack.times_ms,
        strain_measure=settings.strain_measure,
        strain_axes="wall",
        strain=strain[..., None, None],
        strain_spread=None,
        curves={},
        key_values={key: peaks["global"]},
        regional={key: peaks},
        chamber=chamber.name,
        regions=regions,
        layers=("wall",),
        components=(COMPONENT,),
        headline=(key,),
        cycle_percent=cycle.compute_frame_percentages(study.frame_count),
    )
