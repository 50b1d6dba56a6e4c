"""Fixtures that write a plain synthetic heart to files, and load it without the segmenter."""

from dataclasses import replace

import pytest
from support import studies
from support.dicom_files import write_dicom_files
from support.volume_files import save_volume

from WarpPINNFibersLib import InputError, Settings
from WarpPINNFibersLib.io.cine import read_cine
from WarpPINNFibersLib.phantoms.heart import synthetic_heart


@pytest.fixture(scope="session")
def heart():
    return synthetic_heart(frames=10, pixel_mm=2.5, long_axis=True)


@pytest.fixture(scope="session")
def cine(heart):
    return replace(heart.study.stack, frames=heart.study.stack.frames.astype("int16"))


@pytest.fixture(scope="session")
def labels(heart):
    return heart.study.labels


@pytest.fixture(scope="session")
def input_files(heart, tmp_path_factory):
    return heart.write(tmp_path_factory.mktemp("inputs"))


@pytest.fixture(scope="session")
def load_study(input_files):
    """A function that loads `input_files` without views or segmenter. Its keywords override fields of `Inputs`."""
    return lambda **overrides: studies.load_study(
        replace(input_files, **{"long_axis": None, **overrides}), Settings(segmenter="none")
    )


@pytest.fixture(scope="session")
def expected_study(load_study):
    return load_study()


@pytest.fixture(scope="session")
def assert_rejected(load_study):
    """Like `load_study`, but expects an `InputError` that matches a pattern, and returns its message."""

    def read_and_expect_error(pattern, **overrides):
        with pytest.raises(InputError, match=pattern) as error_info:
            load_study(**overrides)
        return str(error_info.value)

    return read_and_expect_error


@pytest.fixture
def write_volume(cine, tmp_path):
    """A function that writes an array as a volume file, by default on the grid of `cine`."""
    return lambda values, grid=cine.grid, name="saved.nrrd", **options: save_volume(
        tmp_path / name, values, grid, **options
    )


@pytest.fixture
def write_dicom(tmp_path):
    """A function that writes lists of DICOM images, and returns their directory."""

    def write_groups(*groups):
        write_dicom_files(tmp_path / "étude 1", *groups)
        return tmp_path / "étude 1"

    return write_groups


@pytest.fixture(scope="session")
def small_cine(cine):
    """Six slices of a few pixels, for tests of headers."""
    box = (slice(4, 10), slice(20, 32), slice(20, 36))
    return replace(cine, frames=cine.frames[:, *box], grid=cine.grid.crop_to_box(box))


@pytest.fixture(scope="session")
def expected_small_cine(small_cine, tmp_path_factory):
    return read_cine([save_volume(tmp_path_factory.mktemp("small") / "small.nii", small_cine.frames, small_cine.grid)])
