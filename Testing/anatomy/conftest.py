import pytest
from support import shapes

from WarpPINNFibersLib.anatomy.build import build_ventricle
from WarpPINNFibersLib.phantoms.heart import synthetic_heart
from WarpPINNFibersLib.settings import Settings


@pytest.fixture(scope="package")
def ellipsoid_study():
    return shapes.build_ellipsoid_study()


@pytest.fixture(scope="package")
def ellipsoid_heart(ellipsoid_study):
    return build_ventricle(ellipsoid_study, Settings())


@pytest.fixture(scope="package")
def ellipsoid(ellipsoid_heart):
    """The left ventricle's `Chamber`."""
    return ellipsoid_heart.left_ventricle


@pytest.fixture(scope="package")
def realistic_heart():
    """A synthetic heart with lung and liver, breath-hold shifts and long-axis views."""
    return synthetic_heart(realistic=True, long_axis=True, frames=4, breath_hold_mm=3, seed=1)
