import pytest
from support.known_motions import build_true_case


@pytest.fixture(scope="session")
def case():
    """The true motion of a synthetic heart over a whole cycle."""
    return build_true_case()


@pytest.fixture(scope="session")
def pair():
    """The true motion of a synthetic heart from end-diastole to end-systole."""
    return build_true_case(frames=2)
