"""Wall thickness: the distance from the endocardium to the epicardium along the deformed wall's normal."""

from dataclasses import replace

import numpy as np

from ..anatomy.heart import Chamber
from ..core.geometry import Array
from .chamber_kinematics import ChamberKinematics
from .kinematics import compute_dot_product, compute_positions, push_forward_normals
from .regions import SegmentCoverage
from .values import MeasurementSet


def compute_border_distances(chamber: Chamber, points: Array) -> tuple[Array, Array]:
    """Compute the distances from points in a wall to its two borders.

    Args:
        chamber: The chamber.
        points: [n, 3] on the reference frame.

    Returns:
        The distances [n] in mm inwards to the endocardium, and those outwards to the epicardium.
    """
    inward_mm = np.maximum(chamber.grid.interpolate_values(chamber.endocardium_distance, points), 0)
    return inward_mm, np.maximum(-chamber.grid.interpolate_values(chamber.epicardium_distance, points), 0)


def measure_thickness(kinematics: ChamberKinematics, coverage: SegmentCoverage) -> MeasurementSet:
    """Measure the wall's thickness and thickening.

    Args:
        kinematics: The chamber's deformation.
        coverage: Its valid segments.

    Returns:
        For each region, the end-diastolic and end-systolic thickness in mm, and the thickening in percent.
    """
    wall, cycle = kinematics.wall, kinematics.cycle
    indices = np.flatnonzero(abs(wall.depth - 0.5) < 1 / 6)
    points, normals, segments = wall.points[indices], wall.radial[indices], wall.segment[indices]
    inward_mm, outward_mm = compute_border_distances(kinematics.chamber, points)
    # Points are weighted by area, because weighting by volume would bias the mean towards thick wall.
    areas = wall.volumes[indices] / np.maximum(inward_mm + outward_mm, 1e-3 * kinematics.heart.scale)

    frames = [cycle.end_diastole, cycle.end_systole]
    endocardium = compute_positions(kinematics.motion, points - inward_mm[:, None] * normals)[frames]
    epicardium = compute_positions(kinematics.motion, points + outward_mm[:, None] * normals)[frames]
    thickness_mm = compute_dot_product(
        epicardium - endocardium, push_forward_normals(kinematics.gradient[frames][:, indices], normals)
    )
    diastolic_mm, systolic_mm = coverage.compute_means(thickness_mm.T, segments, areas).T
    thickening_percent = 100 * (systolic_mm / diastolic_mm - 1)
    # The thickness on the labelled frame does not depend on tracking, so failed segments keep it.
    diastolic_coverage = replace(coverage, failure_reasons={}) if kinematics.is_reference_end_diastole else coverage
    reported_diastolic_mm = diastolic_coverage.compute_means(thickness_mm[0], segments, areas)

    decimals, systole_reason = kinematics.count_decimals(1), cycle.missing_end_systole_reason
    regional = {
        "end_diastolic_thickness": diastolic_coverage.build_values(
            "End-diastolic wall thickness", "mm", reported_diastolic_mm, None, None, decimals
        ),
        "end_systolic_thickness": coverage.build_values(
            "End-systolic wall thickness", "mm", systolic_mm, systole_reason, cycle.note, decimals
        ),
        "thickening": coverage.build_values("Wall thickening", "%", thickening_percent, systole_reason, cycle.note),
    }
    return MeasurementSet(regional=regional)
