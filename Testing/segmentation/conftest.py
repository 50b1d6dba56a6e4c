from dataclasses import replace

import pytest
from support.studies import load_study
from support.volume_files import save_volume

from WarpPINNFibersLib.phantoms.heart import synthetic_heart

END_DIASTOLE, END_SYSTOLE = 2, 5


@pytest.fixture(scope="session")
def heart():
    """A realistic heart whose cine does not start at end-diastole. Its seed is not in the training set."""
    return synthetic_heart(realistic=True, frames=8, pixel_mm=2, thickness_mm=10, end_diastole_frame=END_DIASTOLE)


@pytest.fixture(scope="session")
def input_files(heart, tmp_path_factory):
    return heart.write(tmp_path_factory.mktemp("heart"))


@pytest.fixture(scope="session")
def automatic_study(input_files):
    """The study that the segmenter labelled."""
    return load_study(replace(input_files, segmentation=None, reference_frame=None))


@pytest.fixture(scope="session")
def frame_pair(heart):
    """The end-diastolic and end-systolic frames only, which are fast to segment."""
    return heart.study.stack.frames[[END_DIASTOLE, END_SYSTOLE]]


@pytest.fixture
def write_array(heart, tmp_path):
    """A function that writes an array as a volume file, by default on the heart's grid."""
    return lambda values, name="saved.nrrd", grid=heart.study.stack.grid: save_volume(tmp_path / name, values, grid)
