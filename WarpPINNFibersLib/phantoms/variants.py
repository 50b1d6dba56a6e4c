"""The shape and contraction parameters of synthetic hearts. This module imports only the standard library."""

from dataclasses import dataclass, replace
from typing import Literal

END_SYSTOLE_PHASE = 0.4
VISIBLE_COMPACTION = 0.42
"""The `compaction` at which the labels' border matches the blood's border in realistic images."""


@dataclass(frozen=True)
class Lesion:
    """A region of abnormal contraction, centred on an AHA segment, with a flat-topped and smooth profile."""

    kind: Literal["akinetic", "dyskinetic", "delayed"]
    segment: int
    half_angle_degrees: float = 50.0
    """For comparison, the half-angle of a basal or mid segment is 30."""
    half_length_mm: float = 23.0
    """For comparison, the half-length of a segment is about 14."""


@dataclass(frozen=True)
class RightHeart:
    """The right ventricle's size in mm, and its contraction in addition to the left ventricle's motion."""

    width: float = 35.0
    """The distance from the middle of the septum to the free wall, at the base."""
    wall: float = 2.5
    narrowing: float = 0.52
    """The fractional decrease of the cavity's width at end-systole."""
    sliding: float = 0.18
    """The fractional decrease of the free wall's height, in addition to the left ventricle's shortening."""


@dataclass(frozen=True)
class Variant:
    """A heart's parameters. At end-diastole both surfaces are truncated ellipsoids. Lengths are mm at human scale."""

    radius: float = 26.0
    apex_depth: float = 66.0
    """The distance from the centre to the apex of the cavity."""
    base_height: float = 20.0
    """The distance from the centre to the base."""
    wall: float = 8.0
    """The wall thickness at the equator."""
    apex_wall: float = 5.5

    narrowing: float = 0.3
    """The fractional decrease of the cavity's radius at end-systole."""
    shortening: float = 0.175
    """The fractional decrease of the cavity's length at end-systole."""
    twist_degrees: float = 10.0
    """The relative rotation between the centres of the apical and basal levels."""
    lesion: Lesion | None = None
    right: RightHeart = RightHeart()

    epicardial_offset: tuple[float, float] = (0.0, 0.0)
    """The lateral and inferior offset of the epicardium's centre, which makes the wall thickness non-uniform."""
    helix_degrees: tuple[float, float] = (60.0, -60.0)
    """The fibers' angle at the endocardium and the epicardium."""
    trabeculae_mm: float = 5.0
    """The maximum depth of the trabecular layer."""
    compaction: float = 0.0
    """The fraction of that depth that counts as wall at a healthy end-systole, in labels and cavity volume."""
    wall_volume: float = 1.0
    """The ratio of the myocardium's end-systolic to end-diastolic volume."""
    lateral_excess: float = 0.08
    """The fraction by which the lateral wall narrows more than the mean, and the septum less."""
    apical_excess: float = 0.0
    """The corresponding gradient of narrowing from the base to the apex."""
    shear: tuple[float, float] = (0.0, 0.0)
    """The displacement of the outer wall relative to the inner, per mm of depth: circumferential, and basal."""
    apex_fraction: float = 0.1
    """The fraction of the shortening due to the apex moving towards the base. The remainder is the base's descent."""
    swing_mm: tuple[float, float] = (-1.5, -1.0)
    """The whole heart's lateral and inferior translation at end-systole."""
    rocking_mm: tuple[float, float] = (0.0, 0.0)
    """The lateral and inferior translation of the apex relative to the base."""
    systole_fraction: float = END_SYSTOLE_PHASE
    """The fraction of the cycle from end-diastole to end-systole."""

    @property
    def cavity_length(self) -> float:
        """The distance in mm from the base to the apex of the cavity."""
        return self.apex_depth + self.base_height


NORMAL = Variant()
VARIANTS = {
    "normal": NORMAL,
    "dilated": Variant(
        radius=35,
        apex_depth=72,
        base_height=24,
        wall=7,
        narrowing=0.12,
        shortening=0.08,
        twist_degrees=4,
        right=RightHeart(30, narrowing=0.42, sliding=0.14),
    ),
    "hypertrophic": Variant(
        radius=22, apex_depth=63, wall=15, apex_wall=9, narrowing=0.37, shortening=0.115, twist_degrees=12
    ),
    "akinetic": replace(NORMAL, twist_degrees=8, lesion=Lesion("akinetic", 10)),
    "dyskinetic": replace(NORMAL, twist_degrees=7, lesion=Lesion("dyskinetic", 7)),
    "delayed": replace(NORMAL, twist_degrees=6, lesion=Lesion("delayed", 9, 65, 30)),
    "dilated_rv": Variant(
        radius=24,
        narrowing=0.27,
        shortening=0.13,
        twist_degrees=8,
        right=RightHeart(48, 4, narrowing=0.24, sliding=0.06),
    ),
}
