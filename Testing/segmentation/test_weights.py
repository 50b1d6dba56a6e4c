"""Identification and validation of the segmenter's weights."""

import numpy as np
import pytest
from support.studies import load_study

from WarpPINNFibersLib import InputError, Settings
from WarpPINNFibersLib.segmentation.weights import BUILT_IN_WEIGHTS, compute_weights_id


def test_built_in_weights_are_smaller_than_5_mb():
    assert BUILT_IN_WEIGHTS.stat().st_size < 5e6


def test_weights_id_depends_on_file_content(tmp_path):
    arrays = dict(np.load(BUILT_IN_WEIGHTS, allow_pickle=False))
    np.savez(tmp_path / "custom.npz", **{**arrays, "full": arrays["full"] + 1})
    source, checksum = compute_weights_id(str(tmp_path / "custom.npz")).split()
    assert source == "custom" and checksum not in compute_weights_id("built-in")


@pytest.mark.parametrize("defect", ["missing", "truncated", "wrong shape", "pickled", "not finite"])
def test_invalid_weights_raise_input_error(input_files, tmp_path, defect):
    path, arrays = tmp_path / "custom.npz", dict(np.load(BUILT_IN_WEIGHTS))
    replacements = {"wrong shape": np.zeros(3), "pickled": np.array([{}] * 128), "not finite": arrays["full"] * np.nan}
    if defect == "truncated":
        path.write_bytes(BUILT_IN_WEIGHTS.read_bytes()[:100_000])
    elif defect in replacements:
        np.savez(path, **{**arrays, "full": replacements[defect]})
    with pytest.raises(InputError, match="segmenter's") as error_info:
        load_study(input_files, Settings(segmenter=str(path)))
    assert error_info.value.option == "segmenter"
