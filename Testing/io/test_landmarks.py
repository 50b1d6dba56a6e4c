"""Landmark files."""

import pytest

from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.io.landmarks import read_landmarks


@pytest.mark.parametrize("text", ["", "[]", '{"markups": [{"controlPoints": [{"label": "a", "position": [1]}]}]}'])
def test_read_landmarks_rejects_json_without_point_list(tmp_path, text):
    (tmp_path / "a.mrk.json").write_text(text)
    with pytest.raises(InputError, match="not a Slicer point list"):
        read_landmarks(tmp_path / "a.mrk.json")
