"""A synthetic heart's files round-trip, and replace only the files of a previous synthetic heart."""

import numpy as np
import pytest
from support.studies import load_study

from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.phantoms.heart import synthetic_heart


@pytest.fixture(scope="module")
def heart():
    return synthetic_heart(long_axis=True, frames=10, pixel_mm=2.5, reference_frame=2)


def test_written_files_round_trip_to_study(heart, tmp_path):
    original, loaded = heart.study, load_study(heart.write(tmp_path / "new" / "directory"))
    assert (loaded.reference_frame, loaded.whole_cycle, loaded.stack.patient_oriented) == (2, True, True)
    for part in ("myocardium", "cavity", "right_ventricle"):
        centres = [
            study.stack.grid.compute_voxel_centres(getattr(study.labels, part)).mean(0) for study in (original, loaded)
        ]
        # Reading removes small disconnected components of the right ventricle.
        np.testing.assert_allclose(*centres, atol=0.1 if part == "right_ventricle" else 1e-3)
    for original_cine, loaded_cine in zip(
        (original.stack, *original.long_axis), (loaded.stack, *loaded.long_axis), strict=True
    ):
        np.testing.assert_allclose(loaded_cine.times_ms, original_cine.times_ms, atol=1e-3)
        resampled_frame = original_cine.grid.interpolate_values(
            original_cine.frames[4], loaded_cine.grid.compute_voxel_centres()
        )
        assert np.corrcoef(resampled_frame, loaded_cine.frames[4].ravel())[0, 1] > 0.9999


def test_write_replaces_previous_heart_and_keeps_other_files(heart, tmp_path):
    heart.write(tmp_path)
    (tmp_path / "notes.txt").write_text("user data")
    inputs = synthetic_heart(frames=5, pixel_mm=2.5).write(tmp_path)
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {"cine.nii.gz", "segmentation.nii.gz", "synthetic_heart.json", "notes.txt"}
    assert load_study(inputs).frame_count == 5


@pytest.mark.parametrize("name", ["cine.nii.gz", "segmentation.nii.gz", "synthetic_heart.json"])
@pytest.mark.parametrize("is_edited", [False, True])
def test_write_refuses_to_overwrite_user_file(heart, tmp_path, name, is_edited):
    if is_edited:
        heart.write(tmp_path)
    (tmp_path / name).write_text("user data")
    original_files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match="would be overwritten"):
        heart.write(tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == original_files
