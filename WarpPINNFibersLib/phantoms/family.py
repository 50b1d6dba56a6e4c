"""Randomly sampled synthetic hearts, each of which violates the fit's priors differently."""

import math
from typing import Any, Literal

import numpy as np

from .heart import SyntheticHeart, synthetic_heart
from .scan import Scan
from .variants import VISIBLE_COMPACTION, Lesion, RightHeart, Variant

LESION_PROBABILITY = 0.4
RV_DYSFUNCTION_PROBABILITY = 0.2
LESION_KINDS: tuple[Literal["akinetic", "dyskinetic", "delayed"], ...] = ("akinetic", "dyskinetic", "delayed")


def random_heart(seed: int, **options: Any) -> SyntheticHeart:
    """Generate a random heart with a random, realistic scan protocol.

    Args:
        seed: A non-negative integer that determines the heart, the protocol and the noise.
        **options: Fields of `Scan`, which override the sampled values.

    Returns:
        The heart, with its images and ground truth.

    Raises:
        InputError: If `seed` or an option is out of range.
    """
    return synthetic_heart(sample_variant(seed), **{**sample_scan_options(seed), **options})


def sample_variant(seed: int) -> Variant:
    """Sample a heart's shape and contraction.

    Low contractility correlates with dilation, and hypertrophy with a small cavity. Other parameters are independent.

    Args:
        seed: A non-negative integer.

    Returns:
        The sampled parameters.
    """
    rng = _create_rng(seed, "heart")
    uniform = rng.uniform
    contractility = rng.beta(1.3, 0.9)
    hypertrophy_mm = uniform(2, 7) if rng.random() < 0.25 else 0.0
    radius = 34 - 11 * contractility - 0.4 * hypertrophy_mm + uniform(-2, 2)
    wall = uniform(6, 9.5) + hypertrophy_mm
    offset_azimuth, offset_fraction = math.radians(rng.normal(180, 60)), uniform(0, 0.3)
    lesion = Lesion(LESION_KINDS[rng.integers(3)], int(rng.integers(1, 17)), uniform(45, 65), uniform(21, 30))
    return Variant(
        radius=radius,
        apex_depth=uniform(56, 68) + 0.7 * (radius - 26),
        base_height=uniform(15, 26),
        wall=wall,
        apex_wall=wall * uniform(0.5, 0.75),
        epicardial_offset=(
            offset_fraction * wall * math.cos(offset_azimuth),
            -offset_fraction * wall * math.sin(offset_azimuth),
        ),
        helix_degrees=(uniform(35, 85), uniform(-85, -35)),
        trabeculae_mm=uniform(2, 7),
        compaction=VISIBLE_COMPACTION,
        narrowing=(0.08 + 0.26 * contractility) * uniform(0.88, 1.12) + 0.005 * hypertrophy_mm,
        shortening=(0.07 + 0.14 * contractility) * uniform(0.8, 1.2) * (1 - 0.05 * hypertrophy_mm),
        twist_degrees=uniform(-5, 15),
        wall_volume=uniform(0.9, 1),
        lateral_excess=uniform(-0.05, 0.25),
        apical_excess=uniform(-0.2, 0.4),
        shear=(uniform(-0.15, 0.15), uniform(-0.2, 0.2)),
        apex_fraction=uniform(0, 0.35),
        swing_mm=(uniform(-3, 1), uniform(-2.5, 2.5)),
        rocking_mm=(uniform(-3, 3), uniform(-3, 3)),
        systole_fraction=uniform(0.33, 0.46),
        right=_sample_right_heart(rng),
        lesion=lesion if rng.random() < LESION_PROBABILITY else None,
    )


def sample_scan_options(seed: int) -> dict[str, Any]:
    """Sample a scan protocol within the clinical range.

    Args:
        seed: A non-negative integer.

    Returns:
        Keyword arguments for `Scan`.
    """
    rng = _create_rng(seed, "scan")
    thickness, gap = ((6.0, 2.0), (8.0, 0.0), (8.0, 2.0), (10.0, 0.0))[rng.integers(4)]
    return {
        "realistic": True,
        "frames": int(rng.choice([20, 25, 30])),
        "cycle_ms": float(rng.integers(700, 1100)),
        "pixel_mm": round(rng.uniform(1.35, 1.8), 2),
        "thickness_mm": thickness,
        "gap_mm": gap,
        "noise": rng.uniform(0.02, 0.05),
        "breath_hold_mm": rng.uniform(0.3, 2),
        "turn_degrees": rng.uniform(-30, 30),
        "drawing_error_mm": rng.uniform(0.3, 0.9),
        "seed": seed,
    }


def _sample_right_heart(rng: np.random.Generator) -> RightHeart:
    uniform = rng.uniform
    if rng.random() < RV_DYSFUNCTION_PROBABILITY:
        return RightHeart(uniform(38, 48), uniform(3, 5), narrowing=uniform(0.12, 0.32), sliding=uniform(0.02, 0.1))
    return RightHeart(uniform(28, 39), uniform(2.2, 3.5), narrowing=uniform(0.4, 0.6), sliding=uniform(0.12, 0.22))


def _create_rng(seed: int, purpose: str) -> np.random.Generator:
    """Validate `seed`, and create a generator independent of those for other purposes and for the images."""
    return np.random.default_rng([Scan(seed=seed).seed, *purpose.encode()])
