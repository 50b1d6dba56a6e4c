import numpy as np
import pytest
from support.fitting import prepare_subject
from support.studies import add_segmenter_output, modify_study

from WarpPINNFibersLib.core.prepared_study import LandmarkPairs
from WarpPINNFibersLib.phantoms.heart import synthetic_heart


@pytest.fixture(scope="session")
def heart():
    return synthetic_heart(frames=10, pixel_mm=2.0)


@pytest.fixture(scope="session")
def subject(heart):
    return prepare_subject(heart.study)


@pytest.fixture(scope="session")
def all_terms_subject():
    """A study and its anatomy with long-axis views, guide labels, guide landmarks and segmenter output."""
    heart = synthetic_heart(frames=10, pixel_mm=2.0, long_axis=True, breath_hold_mm=1)
    study = add_segmenter_output(heart.study, {frame: heart.labels_at(frame) for frame in (0, 2, 4)})
    study, anatomy = prepare_subject(study)
    points = anatomy.left_ventricle.wall.points[::1000]
    landmarks = LandmarkPairs(
        points, points + heart.motion.displacement_as_acquired(points)[3], np.full(len(points), 3)
    )
    return modify_study(study, guide_labels={4: heart.labels_at(4)}, guide_landmarks=landmarks), anatomy
