"""A `Heart` and its `Chamber`s on the reference frame, in the space corrected for breath-holds."""

from dataclasses import dataclass, field

from scipy.spatial import KDTree

from ..core.diagnostics import HasDiagnostics
from ..core.geometry import Array, Grid, Surface
from ..core.labels import Labels

LEFT_VENTRICLE, RIGHT_VENTRICLE = "left_ventricle", "right_ventricle"


@dataclass(frozen=True, eq=False)
class WallPoints:
    """Points [n] of the wall with the anatomy at each. Directions are unit vectors [n, 3] in LPS."""

    points: Array
    volumes: Array
    """The mm³ of wall that each point stands for; zero for the vertices of a surface."""
    depth: Array
    """0 at the endocardium, 1 at the epicardium, linear in distance."""
    height: Array
    """0 at the apex, 1 at the base."""
    radial: Array
    """Across the wall, outwards."""
    circumferential: Array
    """Anticlockwise seen from the apex of the patient's heart, even where the header mirrors it."""
    longitudinal: Array
    """Along the wall, towards the base."""
    fiber: Array
    helix_degrees: Array
    segment: Array
    """The number of the point's segment in its chamber's `Regions`. Any other number means that it is in none."""
    fiber_trusted: Array
    """False at the base and the apex's tip, where rule-based fibers are left out of the penalty."""

    def __getitem__(self, index: Array | slice) -> "WallPoints":
        return WallPoints(**{name: values[index] for name, values in vars(self).items()})

    def find_nearest(self, points_lps: Array) -> Array:
        """Return the index [...] of the nearest wall point to each of `points_lps` [..., 3]."""
        return KDTree(self.points).query(points_lps)[1]


@dataclass(frozen=True)
class Region:
    """A part of a wall that gets values of its own: one segment, or a group of them."""

    key: str
    """Its name in tables and files, such as "aha7" or "basal"."""
    label: str
    """Its name for a reader."""
    numbers: tuple[int, ...]
    """The segments that make it up, as in `WallPoints.segment`."""


@dataclass(frozen=True)
class Regions:
    """How a wall is divided."""

    groups: tuple[Region, ...]
    """The first has the key "global" and holds every segment."""
    segments: tuple[Region, ...]
    """One number each, counting from 1."""

    @property
    def by_key(self) -> dict[str, Region]:
        """The groups and then the segments, in the order of tables."""
        return {region.key: region for region in (*self.groups, *self.segments)}

    @property
    def numbers(self) -> tuple[int, ...]:
        """The numbers of all segments."""
        return self.groups[0].numbers


@dataclass(frozen=True)
class Material:
    """What the fit may assume of a wall. The numbers are factors on the weights in `Settings`."""

    volume: float = 1.0
    """The factor on the incompressibility penalty."""
    shear: float = 1.0
    """The factor on the shear penalty."""
    fibers: bool = True
    """Whether its fibers are known well enough for the fiber prior."""
    has_fixed_apex: bool = True
    """Whether the apex is penalised for moving. False if the labels do not reach the apex."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Chamber:
    """A cavity and its own wall. The septum is the left ventricle's, so the right ventricle has its free wall alone."""

    name: str
    """Its key in `Heart.chambers` and in results."""
    cavity_label: str
    wall_label: str | None = None
    """The structure names of its cavity and its wall in `Labels`."""

    wall: WallPoints
    """A few thousand quadrature points that fill the wall uniformly."""
    wall_surface: Surface
    """Closed: endocardium, epicardium and the rim between them."""
    wall_surface_anatomy: WallPoints
    """The anatomy at the vertices of `wall_surface`. Those of the valve's ring have the greatest `height`."""
    cavity_surface: Surface
    """Closed, so that it has a volume."""

    grid: Grid
    """A near-isotropic lattice along the stack's axes, around the chamber."""
    endocardium_distance: Array
    """Signed mm on `grid`, negative in the cavity. Both surfaces are extruded through the base."""
    epicardium_distance: Array
    """Signed mm on `grid`, negative in the cavity and the wall."""
    base_distance: Array
    """Signed mm on `grid`, negative on the chamber's side of the base."""
    fiber_field: Array | None = None
    """[k, j, i, 3] on `grid`, zero outside the wall. None where the fibers are not modelled."""

    regions: Regions
    material: Material = Material()
    reaches_base: bool = True
    reaches_apex: bool = True
    """Whether the labelled slices include that end."""
    unobservable_reasons: dict[str, str] = field(default_factory=dict)
    """The strain components that the images cannot give here, each with the reason."""
    missing_volume_reason: str | None = None
    """Why the cavity's volume and the wall's mass are unknown, if they are."""
    volume_caveat: str | None = None
    """What a reader must know about volumes that are given."""

    @property
    def title(self) -> str:
        """Its name for a reader, such as "Left ventricle"."""
        return self.name.replace("_", " ").capitalize()

    def get_cavity_mask(self, labels: Labels) -> Array | None:
        """Return this chamber's cavity mask in `labels`, or None if they have none."""
        return labels.masks.get(self.cavity_label)

    def get_wall_mask(self, labels: Labels) -> Array | None:
        """Return this chamber's wall mask in `labels`, or None if they have none."""
        return labels.masks.get(self.wall_label) if self.wall_label else None


@dataclass(frozen=True, eq=False, kw_only=True)
class BorderChamber:
    """A chamber that has no modelled wall, and is known only as its border in one or more views."""

    name: str
    """Its key in `Heart.border_chambers` and in results."""
    borders: dict[str, Array]
    """By view key, a polyline [n, 3] in LPS mm."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Heart(HasDiagnostics):
    """The chambers, and the axes and size that the left ventricle defines for all of them."""

    chambers: dict[str, Chamber]
    """The chambers that have a wall, by name. The left ventricle is always present, and is the first."""
    border_chambers: dict[str, BorderChamber] = field(default_factory=dict)
    centre: Array
    apex: Array
    long_axis: Array
    """The unit vector from the apex to the base."""
    septum: Array
    """The unit vector from the long axis to the middle of the septum."""
    mirrored: bool
    """Whether the heart is the mirror image of a normal one in the header's space."""
    scale: float
    """The size relative to a human heart, by which lengths that were tuned on humans are multiplied."""
    through_plane: bool
    """Whether the slice count and spacing resolve motion along the long axis."""

    @property
    def left_ventricle(self) -> Chamber:
        """The one chamber that every heart has."""
        return self.chambers[LEFT_VENTRICLE]
