"""The length strain of a chamber without a wall, against the closed form for an affine stretch."""

from dataclasses import replace

import numpy as np
import pytest
from support.known_motions import build_affine_case

from WarpPINNFibersLib.anatomy.heart import BorderChamber

X_STRETCH, Y_STRETCH = np.array([1, 0.9, 0.8, 0.95]), np.array([1, 0.98, 0.95, 0.99])
BORDERS = {
    "straight": np.array([[0.0, 0, 0], [10, 0, 0], [25, 0, 0]]),
    "bent": np.array([[0.0, 0, 0], [0, 20, 0], [30, 60, 0]]),
}
EXPECTED_STRETCH = {"straight": X_STRETCH, "bent": (20 * Y_STRETCH + np.hypot(30 * X_STRETCH, 40 * Y_STRETCH)) / 70}


@pytest.mark.parametrize("reference_frame", [0, 2])
@pytest.mark.parametrize(
    ("strain_measure", "to_strain"),
    [("engineering", lambda stretch: 100 * (stretch - 1)), ("green-lagrange", lambda stretch: 50 * (stretch**2 - 1))],
)
def test_border_strain_matches_affine_stretch(strain_measure, to_strain, reference_frame):
    stretches = np.column_stack([X_STRETCH, Y_STRETCH, np.ones(4)])
    matrices = [np.diag(stretch / stretches[reference_frame]) for stretch in stretches]
    case = build_affine_case(matrices, reference_frame=reference_frame)
    borders = {key: points * stretches[reference_frame] for key, points in BORDERS.items()}
    anatomy = replace(case.anatomy, border_chambers={"atrium": BorderChamber(name="atrium", borders=borders)})
    measurements = replace(case, anatomy=anatomy).measure_chamber("atrium", strain_measure=strain_measure)

    expected = {key: to_strain(stretch) for key, stretch in EXPECTED_STRETCH.items()}
    expected["global"] = (expected["straight"] + expected["bent"]) / 2
    assert measurements.segments == ("straight", "bent")
    assert (measurements.end_diastole_frame, measurements.end_systole_frame) == (0, 2)
    for region, curve in expected.items():
        assert measurements.strain_curve("longitudinal", region).values == pytest.approx(curve, abs=1e-4)
        assert measurements.regional["peak_longitudinal_strain"][region].value == pytest.approx(curve[2], abs=1e-4)
    assert measurements.key_values["peak_longitudinal_strain"].value == pytest.approx(expected["global"][2], abs=1e-4)
