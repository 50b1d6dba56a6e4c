"""The right ventricle against its ground truth, a chamber without a specification, and the deformed meshes."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from support.known_motions import build_true_case
from support.studies import add_segmenter_output, modify_study

from WarpPINNFibersLib import Settings
from WarpPINNFibersLib.anatomy.build import build_ventricle
from WarpPINNFibersLib.anatomy.heart import RIGHT_VENTRICLE, Region, Regions
from WarpPINNFibersLib.measure.deformed_meshes import build_fiber_lines, build_moving_wall


@pytest.mark.parametrize("variant", ["normal", "dilated_rv"])
def test_right_ventricle_matches_ground_truth(variant):
    case = build_true_case(variant, long_axis=True).add_right_ventricle()
    measurements, truth = case.measure_chamber(RIGHT_VENTRICLE), case.heart.truth.right_ventricle
    values = {key: value.value for key, value in measurements.key_values.items()}
    assert values["ejection_fraction"] == pytest.approx(truth.ejection_fraction, abs=1.5)
    assert measurements.curves["cavity_volume"].values == pytest.approx(truth.cavity_volume_ml, rel=0.05)
    assert values["tricuspid_excursion"] == pytest.approx(truth.tapse_mm, abs=1)
    for component in measurements.components:
        assert measurements.strain_curve(component).values == pytest.approx(truth.strain_curve(component), abs=1.5)
        for region in measurements.segments:
            peak = measurements.regional[f"peak_{component}_strain"][region].value
            assert peak == pytest.approx(truth.peak_strain(component, region), abs=2.5)
    assert values["systolic_longitudinal_rate"] < 0 < values["time_to_peak_longitudinal"]
    assert not {"mass", "peak_twist", "peak_radial_strain", "mitral_excursion"} & set(values)
    assert set(measurements.headline) <= set(values)


def test_right_ventricle_longitudinal_values_require_four_chamber_view():
    measurements = build_true_case().add_right_ventricle().measure_chamber(RIGHT_VENTRICLE)
    for key in ("peak_longitudinal_strain", "systolic_longitudinal_rate", "tricuspid_excursion"):
        assert "4-chamber view" in measurements.key_values[key].missing
    assert measurements.key_values["peak_circumferential_strain"].value < -15


def test_chamber_without_spec_is_measured_by_its_regions():
    case = build_true_case()
    halves = Regions(
        (Region("global", "Global", (1, 2)),), (Region("upper", "Upper", (1,)), Region("lower", "Lower", (2,)))
    )
    segment = np.select([case.ventricle.wall.segment <= 6, case.ventricle.wall.segment <= 12], [1, 2], 0)
    custom_chamber = replace(
        case.ventricle, name="toy", regions=halves, wall=replace(case.ventricle.wall, segment=segment)
    )
    anatomy = replace(case.anatomy, chambers=case.anatomy.chambers | {"toy": custom_chamber})
    measurements, left_ventricle = replace(case, anatomy=anatomy).measure_chamber("toy"), case.measure_chamber()
    assert (measurements.title, measurements.segments, measurements.strain.shape[1]) == ("Toy", ("upper", "lower"), 3)
    assert measurements.strain_curve("radial", "lower").values == pytest.approx(
        left_ventricle.strain_curve("radial", "mid").values
    )
    assert measurements.key_values["ejection_fraction"] == left_ventricle.key_values["ejection_fraction"]
    assert "peak_twist" not in measurements.key_values


class NoisyMotion:
    """A motion whose gradient has noise of a higher spatial frequency than a cine resolves, as fitted motions do."""

    def __init__(self, motion):
        self.displacement = motion.displacement
        self.displacement_as_acquired = motion.displacement_as_acquired
        self.compute_smooth_gradient = motion.deformation_gradient

    def deformation_gradient(self, points):
        displacement_gradient = self.compute_smooth_gradient(points) - np.eye(3)
        return np.eye(3) + displacement_gradient * (1 + 1.5 * np.sin(points @ [0.7, 0.6, 0.5]))[:, None, None]


def build_meshes(case, motion):
    measurements, heart, settings = case.measure_chamber(), case.anatomy, Settings()
    wall = build_moving_wall(heart, case.ventricle, motion, measurements, settings)
    fibers = build_fiber_lines(heart, case.ventricle, case.ventricle.fiber_field, motion, measurements, settings)
    return wall, fibers, measurements


def test_mesh_strain_smoothing_suppresses_gradient_noise():
    wall, fibers, measurements = build_meshes(build_true_case(), NoisyMotion(build_true_case().motion))
    assert wall.strain[measurements.end_systole_frame][:, [0, 2, 3]].max() < -5
    assert fibers.stretch[measurements.end_systole_frame].max() < 0.95
    assert not wall.strain[measurements.end_diastole_frame].any()


def test_mesh_strain_smoothing_preserves_dyskinetic_segment():
    case = build_true_case("dyskinetic")
    wall, _, measurements = build_meshes(case, case.motion)
    circumferential = wall.strain[measurements.end_systole_frame, :, 0]
    assert circumferential.max() > 0
    assert wall.segment[circumferential.argmax()] == case.heart.sick_segment


def test_mesh_strain_is_nan_in_excluded_segment():
    case = build_true_case().replace_study_fields(excluded_segments=(8,))
    wall, _, _ = build_meshes(case, case.motion)
    assert (np.isnan(wall.strain).any((0, 2)) == (wall.segment == 8)).all()


def test_strain_excludes_trabeculae_of_end_systolic_labels():
    case = build_true_case(reference_frame=4, pixel_mm=1.5)
    labels = {frame: case.heart.labels_at(frame) for frame in (0, 4)}
    cavity = ndimage.binary_erosion(labels[4].cavity, np.ones((1, 3, 3)))
    thick_labels = labels[4].replace_masks(cavity=cavity, myocardium=labels[4].left_ventricle & ~cavity)
    study = modify_study(case.study, labels=thick_labels)
    thick_case = replace(case, study=study, anatomy=build_ventricle(study, Settings()))
    segmented_case = replace(thick_case, study=add_segmenter_output(study, labels))
    expected = case.heart.truth.peak_strain("circumferential")
    error_without_segmenter, error_with_segmenter = (
        abs(variant.measure_chamber().key_values["peak_circumferential_strain"].value - expected)
        for variant in (thick_case, segmented_case)
    )
    assert error_with_segmenter < 0.5 * error_without_segmenter


def test_ejection_fraction_ignores_cavity_error_on_late_diastolic_reference():
    case = build_true_case(reference_frame=9, pixel_mm=1.5)
    labels = {frame: case.heart.labels_at(frame) for frame in (0, 4, 9)}
    eroded_labels = labels[9].replace_masks(cavity=ndimage.binary_erosion(labels[9].cavity, np.ones((1, 3, 3))))
    study = add_segmenter_output(modify_study(case.study, labels=eroded_labels), labels)
    measurements = replace(case, study=study).measure_chamber()
    assert measurements.end_diastole_frame == 0
    assert measurements.key_values["ejection_fraction"].value == pytest.approx(
        case.heart.truth.ejection_fraction, abs=3
    )
