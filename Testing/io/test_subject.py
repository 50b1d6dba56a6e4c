"""Validation of the options that describe the subject."""

import numpy as np
import pytest

from WarpPINNFibersLib import InputError


def test_subject_options_are_stored_in_study(load_study):
    options = load_study(height_cm=180, weight_kg=80, excluded_segments=[7, 1, 7], whole_ventricle=False).options
    assert (options.body_surface_m2, options.excluded_segments, options.whole_ventricle) == (2, (1, 7), False)


@pytest.mark.parametrize(
    ("overrides", "expected_option"),
    [
        ({"height_cm": 1.8, "weight_kg": 80}, "height_cm"),
        ({"height_cm": 180, "weight_kg": np.nan}, "weight_kg"),
        ({"height_cm": 180}, "weight_kg"),
        ({"excluded_segments": [17]}, "excluded_segments"),
        ({"excluded_segments": range(1, 17)}, "excluded_segments"),
    ],
)
def test_invalid_subject_options_raise_input_error(load_study, overrides, expected_option):
    with pytest.raises(InputError) as error_info:
        load_study(**overrides)
    assert error_info.value.option == expected_option
