"""The septum and the handedness, from each source of evidence."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import shapes
from support.shapes import compute_angle_degrees
from support.studies import modify_study

from WarpPINNFibersLib.anatomy.breath_holds import estimate_breath_holds
from WarpPINNFibersLib.anatomy.build import build_ventricle
from WarpPINNFibersLib.core.errors import InputError
from WarpPINNFibersLib.settings import Settings

MIRROR = np.diag([1.0, -1.0, 1.0])


def compute_epicardial_point(degrees):
    return np.array([30 * np.cos(np.radians(degrees)), 30 * np.sin(np.radians(degrees)), -30])


@pytest.mark.parametrize(("has_rv_label", "tolerance", "source"), [(True, 6, "label"), (False, 12, "images")])
def test_septum_matches_synthetic_truth(realistic_heart, has_rv_label, tolerance, source):
    study = realistic_heart.study if has_rv_label else shapes.remove_right_ventricle(realistic_heart.study)
    heart = build_ventricle(estimate_breath_holds(study), Settings())
    assert compute_angle_degrees(heart.septum, realistic_heart.septum) < tolerance
    assert any(note.startswith("The septum") and source in note for note in heart.notes)


def test_insertion_point_overrides_label(ellipsoid_study):
    heart = build_ventricle(
        modify_study(ellipsoid_study, insertion_point_lps=compute_epicardial_point(260)), Settings()
    )
    assert compute_angle_degrees(heart.septum, compute_epicardial_point(200) * [1, 1, 0]) < 0.1


@pytest.mark.parametrize("has_rv_label", [True, False])
@pytest.mark.parametrize(("degrees", "mirrored"), [(240, False), (120, True)])
def test_insertion_point_determines_handedness(ellipsoid_study, has_rv_label, degrees, mirrored):
    study = shapes.remove_orientation(
        ellipsoid_study if has_rv_label else shapes.remove_right_ventricle(ellipsoid_study)
    )
    heart = build_ventricle(modify_study(study, insertion_point_lps=compute_epicardial_point(degrees)), Settings())
    assert heart.mirrored == mirrored
    assert compute_angle_degrees(heart.septum, np.array([-1, 0, 0])) < 0.1
    assert not heart.warnings


def test_symmetric_heart_warns_of_weak_handedness_evidence(ellipsoid_study):
    assert "evidence is weak" in " ".join(
        build_ventricle(shapes.remove_orientation(ellipsoid_study), Settings()).warnings
    )


@pytest.mark.parametrize(
    ("point", "message"),
    [
        (compute_epicardial_point(120), "inferior side"),
        (np.array([80.0, 90, -30]), "RAS"),
        (np.array([0, 0, -30.0]), "RAS"),
    ],
)
def test_misplaced_insertion_point_raises_input_error(ellipsoid_study, point, message):
    with pytest.raises(InputError, match=message):
        build_ventricle(modify_study(ellipsoid_study, insertion_point_lps=point), Settings())


def test_mirrored_anatomy_with_oriented_header_warns(realistic_heart):
    heart = build_ventricle(shapes.transform_study(realistic_heart.study, MIRROR), Settings())
    assert not heart.mirrored
    assert "mirror image of a usual heart" in " ".join(heart.warnings)


@pytest.mark.parametrize("source", ["label", "images", "point"])
def test_situs_inversus_preserves_segment_assignment(realistic_heart, source):
    study, left_right_flip = shapes.transform_study(realistic_heart.study, np.eye(3)), np.diag([-1.0, 1, 1])
    study = shapes.remove_right_ventricle(study) if source == "images" else study
    mirrored_study = shapes.transform_study(study, left_right_flip)
    if source == "point":
        study = modify_study(study, insertion_point_lps=realistic_heart.anterior_insertion)
        mirrored_study = modify_study(
            mirrored_study, insertion_point_lps=left_right_flip @ realistic_heart.anterior_insertion
        )
    actual, expected = (build_ventricle(case, Settings()) for case in (mirrored_study, study))
    assert actual.mirrored and "situs inversus" in " ".join(actual.warnings)
    assert not expected.mirrored and not expected.warnings
    assert np.array_equal(actual.left_ventricle.wall.segment, expected.left_ventricle.wall.segment)
    assert actual.left_ventricle.wall.points == pytest.approx(
        expected.left_ventricle.wall.points @ left_right_flip, abs=1e-3
    )


def test_heart_rotated_rightwards_is_not_mirrored(realistic_heart):
    rotation = Rotation.align_vectors([realistic_heart.long_axis * [-1, 1, 1]], [realistic_heart.long_axis])[
        0
    ].as_matrix()
    assert not build_ventricle(shapes.transform_study(realistic_heart.study, rotation), Settings()).mirrored


def test_automatic_right_ventricle_replaces_missing_label(realistic_heart):
    study = shapes.remove_orientation(shapes.transform_study(realistic_heart.study, MIRROR))
    actual = build_ventricle(shapes.remove_right_ventricle(shapes.add_automatic_labels(study)), Settings())
    assert actual.mirrored
    assert actual.septum == pytest.approx(build_ventricle(study, Settings()).septum)


def test_automatic_labels_define_segments(ellipsoid_study, ellipsoid, ellipsoid_heart):
    labels = ellipsoid_study.labels
    cavity, rv_mask = labels.cavity.copy(), labels.right_ventricle.copy()
    cavity[:3], rv_mask[:, :55] = False, False
    masks = {"myocardium": (labels.myocardium | labels.cavity) & ~cavity, "cavity": cavity, "right_ventricle": rv_mask}
    actual = build_ventricle(shapes.replace_labels(shapes.add_automatic_labels(ellipsoid_study), **masks), Settings())
    assert compute_angle_degrees(actual.septum, ellipsoid_heart.septum) < 0.1
    wall = actual.left_ventricle.wall
    for segment in (14, 8):
        assert wall.points[wall.segment == segment, 2].max() == pytest.approx(
            ellipsoid.wall.points[ellipsoid.wall.segment == segment, 2].max(), abs=1
        )


def test_invalid_automatic_labels_are_ignored(ellipsoid_study, ellipsoid):
    labels = ellipsoid_study.labels
    half_rings = labels.replace_masks(myocardium=labels.myocardium & (np.arange(140) < 70))
    actual = shapes.build_left_chamber(shapes.add_automatic_labels(ellipsoid_study, half_rings))
    assert np.array_equal(actual.wall.segment, ellipsoid.wall.segment)


def test_patient_orientation_locates_septum_without_right_ventricle(ellipsoid_study):
    labels = ellipsoid_study.labels
    study = shapes.build_study(ellipsoid_study.stack.grid, labels.myocardium, labels.cavity)
    heart = build_ventricle(study, Settings())
    assert compute_angle_degrees(heart.septum, np.array([-0.6, -0.8, 0])) < 0.1
    assert "arbitrarily" in " ".join(build_ventricle(shapes.remove_orientation(study), Settings()).warnings)
