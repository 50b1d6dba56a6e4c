"""A result without fields stores only its network, so every release must compute the same displacements from it."""

from pathlib import Path

import numpy as np
import pytest

from WarpPINNFibersLib.motion.serialization import deserialise_motion


@pytest.mark.parametrize("method", ["fast", "warppinn-fibers", "siren-qpsk"])
def test_format_2_network_reproduces_saved_displacements(method):
    with np.load(Path(__file__).parent / "fixtures" / f"format_2_{method}.npz") as arrays:
        actual, expected = (
            deserialise_motion(arrays).displacement_as_acquired(arrays["test_points"]),
            arrays["test_displacements"],
        )
    assert np.abs(expected).max() > 0.1
    np.testing.assert_allclose(actual, expected, atol=0.005)
