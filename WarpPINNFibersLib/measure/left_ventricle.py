"""The measurements that are specific to the left ventricle: twist, MAPSE, and fiber stretch and det F."""

import numpy as np

from ..core.geometry import Array
from .annulus import find_annulus_vertices, measure_annular_excursion
from .chamber_kinematics import ChamberKinematics
from .feature_tracking import measure_2d_strain
from .kinematics import orthonormalise_vectors
from .peaks import find_signed_peak
from .regions import SegmentCoverage
from .spec import ChamberMeasurementSpec
from .thickness import measure_thickness
from .values import COMPONENTS, LEFT_VENTRICLE_HEADLINE, MODEL_ESTIMATE_SUFFIX, Curve, MeasurementSet, Value, join_notes
from .volumes import measure_mass


def _measure_twist(kinematics: ChamberKinematics, coverage: SegmentCoverage) -> MeasurementSet:
    """Measure twist, the apical minus the basal rotation, and torsion, the twist per end-diastolic centimetre."""
    cycle, suffix = kinematics.cycle, MODEL_ESTIMATE_SUFFIX
    basal_reason, apical_reason = (_explain_incomplete_level(level, coverage) for level in ("basal", "apical"))
    basal_segments = [] if basal_reason else coverage.get_valid_segments("basal")
    apical_segments = [] if apical_reason else coverage.get_valid_segments("apical")
    basal_degrees, basal_centre = _compute_level_rotation(kinematics, basal_segments)
    apical_degrees, apical_centre = _compute_level_rotation(kinematics, apical_segments)
    twist = apical_degrees - basal_degrees
    torsion = twist / (abs((basal_centre - apical_centre) @ kinematics.long_axes[cycle.end_diastole]) / 10)
    curve_reason = basal_reason or apical_reason
    peak_reason = curve_reason or cycle.missing_end_systole_reason
    note = join_notes(coverage.get_note("basal"), coverage.get_note("apical"), cycle.note)
    values = {
        "peak_twist": Value.from_number(f"Peak twist{suffix}", "°", find_signed_peak(twist), peak_reason, note),
        "peak_torsion": Value.from_number(
            f"Peak torsion{suffix}", "°/cm", find_signed_peak(torsion), peak_reason, note, 2
        ),
    }
    curves = {
        "twist": Curve.from_values(f"Twist{suffix}", "°", twist, curve_reason),
        "torsion": Curve.from_values(f"Torsion{suffix}", "°/cm", torsion, curve_reason),
        "basal_rotation": Curve.from_values(f"Basal rotation{suffix}", "°", basal_degrees, basal_reason),
        "apical_rotation": Curve.from_values(f"Apical rotation{suffix}", "°", apical_degrees, apical_reason),
    }
    return MeasurementSet(values, curves)


def _measure_mitral_excursion(kinematics: ChamberKinematics, coverage: SegmentCoverage) -> MeasurementSet:
    """Measure MAPSE: the descent of the wall's basal rim, averaged over its circumference."""
    missing_reason, annulus_mask = _explain_incomplete_level("basal", coverage), find_annulus_vertices(kinematics)
    rejected_segments = [] if missing_reason else coverage.rejected_segments
    valid_mask = annulus_mask & ~np.isin(kinematics.chamber.wall_surface_anatomy.segment, rejected_segments)
    vertex_mask = valid_mask if valid_mask.any() else annulus_mask
    return measure_annular_excursion(kinematics, vertex_mask, "mitral_excursion", "MAPSE", missing_reason)


def _measure_distributions(kinematics: ChamberKinematics, coverage: SegmentCoverage) -> MeasurementSet:
    """Measure the mean and the 5th and 95th percentiles of fiber stretch and of det F over the wall."""
    missing_reason = kinematics.chamber.unobservable_reasons.get("fiber") or coverage.get_missing_reason()
    point_mask = np.isin(kinematics.wall.segment, coverage.get_valid_segments()) | bool(missing_reason)
    fiber_stretch = kinematics.stretch[:, point_mask, COMPONENTS.index("fiber")]
    weights, curves = kinematics.point_volumes_mm3[point_mask], {}
    for key, label, suffix, field in (
        ("fiber_stretch", "Fiber stretch", MODEL_ESTIMATE_SUFFIX, fiber_stretch),
        ("det_f", "det F", "", kinematics.volume_ratio[:, point_mask]),
    ):
        lower_bound, upper_bound = np.percentile(field, (5, 95), axis=1)
        mean = field @ weights / max(weights.sum(), 1e-12)
        curves[key] = Curve.from_values(label + suffix, "", mean, missing_reason)
        curves[f"{key}_low"] = Curve.from_values(f"{label}, 5th percentile{suffix}", "", lower_bound, missing_reason)
        curves[f"{key}_high"] = Curve.from_values(f"{label}, 95th percentile{suffix}", "", upper_bound, missing_reason)
    return MeasurementSet(curves=curves)


SPEC = ChamberMeasurementSpec(
    steps=(
        measure_mass,
        _measure_mitral_excursion,
        measure_2d_strain,
        measure_thickness,
        _measure_twist,
        _measure_distributions,
    ),
    headline=LEFT_VENTRICLE_HEADLINE,
    clinical_labels={
        "peak_longitudinal_strain": "GLS (3D)",
        "peak_circumferential_strain": "GCS (3D)",
        "peak_radial_strain": "GRS (3D)",
    },
    excludes_trabeculae=True,
)


def _explain_incomplete_level(level: str, coverage: SegmentCoverage) -> str | None:
    if reason := coverage.get_missing_reason(level):
        return f"The {level} level has no values. {reason}"
    invalid_count = len(coverage.chamber.regions.by_key[level].numbers) - len(coverage.get_valid_segments(level))
    return f"More than one segment of the {level} level has no values." if invalid_count > 1 else None


def _compute_level_rotation(kinematics: ChamberKinematics, segments: list[int]) -> tuple[Array, Array]:
    """Return the segments' mean rotation in degrees about their moving centroid, and the end-diastolic centroid."""
    heart, volumes, end_diastole = kinematics.heart, kinematics.point_volumes_mm3, kinematics.cycle.end_diastole
    point_mask = np.isin(kinematics.wall.segment, segments) & (volumes > 0)
    if not point_mask.any():
        return np.full(len(kinematics.positions), np.nan), np.full(3, np.nan)
    points, weights = kinematics.positions[:, point_mask], volumes[point_mask] / volumes[point_mask].sum()
    centroids = weights @ points
    # In this complex plane, a positive angle is anticlockwise seen from the apex of the patient's heart.
    real_axis = orthonormalise_vectors(heart.septum, kinematics.long_axes)
    imaginary_axis = np.cross(real_axis, kinematics.long_axes) * (-1 if heart.mirrored else 1)
    z = ((points - centroids[:, None]) @ (real_axis + 1j * imaginary_axis)[..., None])[..., 0]
    return np.angle(z * z[end_diastole].conj(), deg=True) @ weights, centroids[end_diastole]
