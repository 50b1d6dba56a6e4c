from dataclasses import replace

import pytest
from support.known_motions import build_true_case
from support.studies import mark_artifacts

from WarpPINNFibersLib import Settings
from WarpPINNFibersLib.tracking import track_heart


@pytest.fixture(scope="session")
def shifted_case():
    return build_true_case(frames=5, breath_hold_mm=1.0, long_axis=True).add_right_ventricle()


@pytest.fixture(scope="session")
def result(shifted_case, tmp_path_factory):
    """A result with an analytic motion, shared by the session: tests must not modify it."""
    return shifted_case.save_result(tmp_path_factory.mktemp("results") / "heart", report=lambda result: "<p>Größe</p>")


@pytest.fixture(scope="session")
def fitted_case(shifted_case):
    """A short real fit, which provides a motion that is a network."""
    motions = track_heart(mark_artifacts(shifted_case.study), shifted_case.anatomy, Settings(steps=60))
    return replace(shifted_case, motion=motions[0])


@pytest.fixture(scope="session")
def fitted_result(fitted_case, tmp_path_factory):
    return fitted_case.save_result(tmp_path_factory.mktemp("results") / "fitted")


@pytest.fixture(scope="session")
def compact_result(fitted_case, tmp_path_factory):
    return fitted_case.save_result(tmp_path_factory.mktemp("results") / "compact", fields=False)
