"""Masks of the heart's structures, and annotations that say which view, frame and source they belong to."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from types import MappingProxyType
from typing import Self

import numpy as np

from .geometry import Array, Box, Grid

MYOCARDIUM, CAVITY = "myocardium", "cavity"
RIGHT_VENTRICLE, RIGHT_VENTRICLE_WALL = "right_ventricle", "right_ventricle_wall"
"""The names of the ventricles' structures. `Labels` accepts any other name too."""

HUMAN_RADIUS_RANGE_MM, ADULT_RADIUS_MM = (20, 55), 33
"""Epicardial radii: from a child's heart to a dilated one, and a typical adult's."""


class Labels:
    """Boolean masks [k, j, i] on one grid, by structure name. Instances are immutable and hashed by identity.

    Args:
        **masks: One mask for each structure. A structure whose mask is None is omitted.
    """

    def __init__(self, **masks: Array | None) -> None:
        self._masks = {structure: mask for structure, mask in masks.items() if mask is not None}

    @property
    def masks(self) -> Mapping[str, Array]:
        """The masks of the structures that are present."""
        return MappingProxyType(self._masks)

    @property
    def myocardium(self) -> Array:
        """The left ventricle's wall."""
        return self._masks[MYOCARDIUM]

    @property
    def cavity(self) -> Array:
        """The left ventricle's cavity, including the papillary muscles."""
        return self._masks[CAVITY]

    @property
    def left_ventricle(self) -> Array:
        """The union of the left ventricle's wall and cavity."""
        return self.myocardium | self.cavity

    @property
    def right_ventricle(self) -> Array | None:
        """The right ventricle's cavity."""
        return self._masks.get(RIGHT_VENTRICLE)

    @property
    def right_ventricle_wall(self) -> Array | None:
        """The right ventricle's free wall, which is rarely labelled."""
        return self._masks.get(RIGHT_VENTRICLE_WALL)

    @property
    def foreground(self) -> Array:
        """The union of all masks."""
        return np.logical_or.reduce(list(self._masks.values()))

    def replace_masks(self, **masks: Array | None) -> Self:
        """Return a copy in which the given masks are added, replaced or, if None, removed."""
        return type(self)(**(self._masks | masks))

    def map_masks(self, transform: Callable[[Array], Array]) -> Self:
        """Return a copy with `transform` applied to each mask."""
        return type(self)(**{structure: transform(mask) for structure, mask in self._masks.items()})


class AnnotationSource(StrEnum):
    """What produced an annotation's labels."""

    USER = "user"
    SEGMENTER = "segmenter"


@dataclass(frozen=True, eq=False)
class Annotation:
    """The labels of one frame of one view."""

    view: str
    """The `View.key` of the view on whose grid the masks lie."""
    frame: int
    """Counted from 0; `UNKNOWN_FRAME` in a `Study` whose user did not state it."""
    source: AnnotationSource
    labels: Labels
    slices: Array
    """Boolean [k]: the slices that the annotation covers. An empty mask means background on these slices only."""
    is_guide: bool = False
    """Whether the labels only steer the fit, rather than define the wall that is measured."""
    label_keys: Mapping[str, int | str] = field(default_factory=dict)
    """By structure, the label number or segment name in the user's file. Names are user text: never store them."""
    segmenter_structures: frozenset[str] = frozenset()
    """The structures that the user did not label, and that were copied from the segmenter's labels."""

    @classmethod
    def from_labels(
        cls, view: str, frame: int, source: AnnotationSource, labels: Labels, *, is_guide: bool = False
    ) -> Self:
        """Create an annotation that covers every slice or, if it is a guide, the slices that have a label.

        Args:
            view: The key of the annotated view.
            frame: The annotated frame.
            source: What produced the labels.
            labels: Masks [k, j, i] on the view's grid.
            is_guide: Whether the labels only steer the fit.
        """
        is_labelled = np.asarray(labels.foreground.any((1, 2)))
        return cls(view, frame, source, labels, is_labelled if is_guide else np.ones_like(is_labelled), is_guide)

    def is_from_segmenter(self, structure: str) -> bool:
        """Return whether the segmenter, rather than the user, labelled `structure`."""
        return self.source is AnnotationSource.SEGMENTER or structure in self.segmenter_structures

    def crop(self, box: Box) -> Self:
        """Return the annotation within `box` of its view's grid."""
        return replace(self, labels=self.labels.map_masks(lambda mask: mask[box].copy()), slices=self.slices[box[0]])


UNKNOWN_FRAME = -1
"""The frame of labels or landmarks that lie on the reference frame, before preprocessing has identified it."""


def compute_ventricle_radius(ventricle_mask: Array, grid: Grid) -> float:
    """Compute the epicardial radius on the widest slice, the unit of lengths that depend on the heart's size.

    Args:
        ventricle_mask: The left ventricle's wall and cavity, [k, j, i].
        grid: The mask's grid.

    Returns:
        The radius in mm of the circle with that slice's area; about 33 in an adult.
    """
    return float(np.sqrt(ventricle_mask.sum((1, 2)).max() * grid.spacing[:2].prod() / np.pi))


def compute_heart_scale(radius_mm: float) -> float:
    """Compute the factor by which lengths that were tuned on human hearts are multiplied.

    Args:
        radius_mm: The result of `compute_ventricle_radius`.

    Returns:
        1 within `HUMAN_RADIUS_RANGE_MM`, and the ratio to `ADULT_RADIUS_MM` far outside that range.
    """
    low, high = HUMAN_RADIUS_RANGE_MM
    human_radius_mm = np.interp(
        radius_mm, [low / 2, low, high, 2 * high], [ADULT_RADIUS_MM, low, high, ADULT_RADIUS_MM]
    )
    return float(radius_mm / human_radius_mm)
