"""A `Study`: one subject's views and annotations as they were read, before any image is analysed."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from .cine import CineSource
from .diagnostics import HasDiagnostics
from .geometry import Array, Grid
from .labels import Annotation

STACK = "stack"
"""The key of the short-axis stack. Every other view is a long-axis view."""

type Landmarks = Mapping[int, Mapping[str, Array]]
"""Points [3] in LPS mm, by frame and name."""


def format_view_key(index: int) -> str:
    """Return the key of the long-axis view with this index, counted from 0."""
    return f"long_axis_{index + 1}"


@dataclass(frozen=True, eq=False)
class View:
    """One uncropped cine of a study."""

    key: str
    """Unique within the study."""
    images: CineSource
    description: str
    """Its name in messages, without patient details."""
    file_grid: Grid | None = None
    """The same voxels in the order of the user's file, if `images.grid` has another order."""


@dataclass(frozen=True, eq=False)
class StudyOptions:
    """What the user states about the subject, validated. `Inputs` documents each field."""

    heart_rate_bpm: float | None = None
    body_surface_m2: float | None = None
    excluded_segments: tuple[int, ...] = ()
    whole_ventricle: bool | None = None
    insertion_point_lps: Array | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Study(HasDiagnostics):
    """Any number of views and annotations, in the physical space of the user's files."""

    views: tuple[View, ...]
    """At most one is the stack. Long-axis views may miss the heart; preprocessing selects among them."""
    annotations: tuple[Annotation, ...] = ()
    landmarks: Landmarks = field(default_factory=dict)
    reference_frame: int | None = None
    """The frame that the motion starts from, if the user stated it."""
    requires_long_axis: bool = False
    """Whether the user selected the long-axis views, so that it is an error if none of them is usable."""
    options: StudyOptions = field(default_factory=StudyOptions)

    @property
    def stack(self) -> View | None:
        """The short-axis stack, if the study has one."""
        return next((view for view in self.views if view.key == STACK), None)

    @property
    def long_axis(self) -> tuple[View, ...]:
        """The other views."""
        return tuple(view for view in self.views if view.key != STACK)
