"""The American Heart Association (AHA) segment model."""

import numpy as np

from ...core.geometry import Array
from ..heart import Region, Regions

_WALL_NAMES = ("anterior", "anteroseptal", "inferoseptal", "inferior", "inferolateral", "anterolateral")
_SEGMENT_NAMES = (
    *(f"{level} {wall}" for level in ("basal", "mid") for wall in _WALL_NAMES),
    *(f"apical {wall}" for wall in ("anterior", "septal", "inferior", "lateral")),
)
_GROUPS = {"global": range(1, 17), "basal": range(1, 7), "mid": range(7, 13), "apical": range(13, 17)}

AHA_16 = Regions(
    groups=tuple(Region(key, key.capitalize(), tuple(numbers)) for key, numbers in _GROUPS.items()),
    segments=tuple(
        Region(f"aha{number}", f"{number} {name}", (number,)) for number, name in enumerate(_SEGMENT_NAMES, 1)
    ),
)
APICAL_CAP = 17
"""Segment number of the apical tip. Strain directions are undefined there, so it belongs to no region."""
MID_SEPTUM_FRACTION = 1 / 6
"""Rotational coordinate of the mid-septum, the boundary between segments 2 and 3."""

# Per level, from the cap to the base: the sector count, and the rotational coordinate at which the septal or
# anteroseptal sector starts.
SECTOR_COUNTS = np.array([1, 4, 6, 6])
SECTOR_STARTS = np.array([0, MID_SEPTUM_FRACTION - 1 / 8, 0, 0])
_FIRST_SEGMENTS = np.array([APICAL_CAP, 13, 7, 1])


def compute_segment_numbers(level: Array, rotational: Array) -> Array:
    """Compute AHA segment numbers.

    Args:
        level: Levels [n], from 0 (apical cap) to 3 (basal).
        rotational: Fractions [n] of a revolution from the anterior insertion.

    Returns:
        Segment numbers [n] from 1 to 17.
    """
    sector = np.floor((rotational - SECTOR_STARTS[level]) * SECTOR_COUNTS[level] + 1e-9).astype(int)
    return _FIRST_SEGMENTS[level] + (sector + 1) % SECTOR_COUNTS[level]
