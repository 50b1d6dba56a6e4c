from dataclasses import replace

import pytest
from support import studies
from support.input_fixtures import *  # noqa: F403
from support.volume_files import save_volume

from WarpPINNFibersLib.phantoms.heart import synthetic_heart

END_DIASTOLE, END_SYSTOLE = 2, 5


@pytest.fixture(scope="session")
def realistic_heart():
    """A heart whose cine does not start at end-diastole. Its seed is not in the segmenter's training set."""
    return synthetic_heart(realistic=True, frames=8, pixel_mm=2, thickness_mm=10, end_diastole_frame=END_DIASTOLE)


@pytest.fixture(scope="session")
def realistic_files(realistic_heart, tmp_path_factory):
    return realistic_heart.write(tmp_path_factory.mktemp("heart"))


@pytest.fixture(scope="session")
def automatic_study(realistic_files):
    """The study of `realistic_heart` that the segmenter labelled."""
    return studies.load_study(replace(realistic_files, segmentation=None, reference_frame=None))


@pytest.fixture(scope="session")
def frame_pair(realistic_heart):
    """The end-diastolic and end-systolic frames only, which are fast to segment."""
    return realistic_heart.study.stack.frames[[END_DIASTOLE, END_SYSTOLE]]


@pytest.fixture
def write_array(realistic_heart, tmp_path):
    """A function that writes an array as a volume file, by default on the grid of `realistic_heart`."""
    default_grid = realistic_heart.study.stack.grid
    return lambda values, name="volume.nrrd", grid=default_grid: save_volume(tmp_path / name, values, grid)
