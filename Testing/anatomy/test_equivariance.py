"""The anatomy is invariant to storage order, and equivariant to rigid motion, reflection and scaling."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import shapes

from WarpPINNFibersLib.anatomy.breath_holds import estimate_breath_holds
from WarpPINNFibersLib.anatomy.build import build_ventricle
from WarpPINNFibersLib.settings import Settings

ALL, REVERSED = slice(None), slice(None, None, -1)


def build_anatomy(study):
    return build_ventricle(estimate_breath_holds(study), Settings())


@pytest.fixture(scope="module", params=["labelled", "unlabelled"])
def baseline(request, realistic_heart):
    study = shapes.slice_study(realistic_heart.study, (ALL, ALL, ALL))
    study = study if request.param == "labelled" else shapes.remove_right_ventricle(study)
    return study, build_anatomy(study)


def assert_same_anatomy(actual_heart, expected_heart, matrix=None, shift=(0, 0, 0)):
    actual, expected = actual_heart.left_ventricle, expected_heart.left_ventricle
    matrix = np.eye(3) if matrix is None else matrix
    scale = abs(np.linalg.det(matrix)) ** (1 / 3)
    assert np.array_equal(actual.wall.segment, expected.wall.segment)
    assert actual.wall.points == pytest.approx(expected.wall.points @ matrix.T + shift, abs=1e-3 * scale)
    assert actual.wall.volumes == pytest.approx(expected.wall.volumes * scale**3, rel=1e-3)
    assert actual.wall.helix_degrees == pytest.approx(expected.wall.helix_degrees, abs=0.01)
    for name in ("radial", "circumferential", "longitudinal", "fiber"):
        assert getattr(actual.wall, name) == pytest.approx(getattr(expected.wall, name) @ matrix.T / scale, abs=1e-3)
    for name in ("endocardium_distance", "epicardium_distance", "base_distance"):
        distances = [
            ventricle.grid.interpolate_values(getattr(ventricle, name), ventricle.wall.points)
            for ventricle in (actual, expected)
        ]
        # The distance transform breaks ties in storage order.
        assert (np.percentile(abs(distances[0] / scale - distances[1]), [99, 100]) < [0.15, 0.6]).all()
    volume = shapes.compute_enclosed_volume(expected.wall_surface) * scale**3
    assert shapes.compute_enclosed_volume(actual.wall_surface) == pytest.approx(volume, rel=1e-4)


@pytest.mark.parametrize("box", [(REVERSED, ALL, ALL), (ALL, REVERSED, ALL), (REVERSED, ALL, REVERSED)])
def test_anatomy_is_invariant_to_axis_flips(baseline, box):
    assert_same_anatomy(build_anatomy(shapes.slice_study(baseline[0], box)), baseline[1])


def test_anatomy_is_invariant_to_transposition(baseline):
    assert_same_anatomy(build_anatomy(shapes.transpose_study(baseline[0])), baseline[1])


@pytest.mark.parametrize("seed", range(3))
def test_anatomy_is_equivariant_to_rigid_motion(baseline, seed):
    rng = np.random.default_rng(seed)
    matrix, shift = Rotation.from_rotvec(rng.uniform(-2, 2, 3)).as_matrix(), rng.uniform(-300, 300, 3)
    assert_same_anatomy(build_anatomy(shapes.transform_study(baseline[0], matrix, shift)), baseline[1], matrix, shift)


@pytest.mark.parametrize("signs", [(1, 1, 1), (-1, 1, 1), (1, 1, -1), (-1, -1, 1)])
def test_mirroring_is_detected_without_patient_orientation(baseline, signs):
    matrix = np.diag(signs).astype(float)
    actual = build_anatomy(shapes.remove_orientation(shapes.transform_study(baseline[0], matrix)))
    assert actual.mirrored == (np.prod(signs) < 0)
    assert ("mirrors the heart" if actual.mirrored else "does not mirror") in " ".join(actual.notes)
    assert_same_anatomy(actual, baseline[1], matrix)


def test_anatomy_is_equivariant_to_mouse_scale(ellipsoid_study, ellipsoid):
    matrix = 0.09 * np.eye(3)
    mouse_heart = build_ventricle(shapes.transform_study(ellipsoid_study, matrix), Settings())
    mouse_ventricle = mouse_heart.left_ventricle
    assert mouse_heart.scale == pytest.approx(0.09, rel=0.01)
    assert mouse_ventricle.reaches_apex and mouse_ventricle.reaches_base and mouse_heart.through_plane
    assert np.array_equal(mouse_ventricle.wall.segment, ellipsoid.wall.segment)
    assert mouse_ventricle.wall.points == pytest.approx(0.09 * ellipsoid.wall.points, abs=0.01)


@pytest.mark.parametrize("scale", [0.62, 1.5])
def test_scale_is_one_for_human_sizes(ellipsoid_study, scale):
    assert build_ventricle(
        shapes.transform_study(ellipsoid_study, scale * np.eye(3)), Settings()
    ).scale == pytest.approx(1)
