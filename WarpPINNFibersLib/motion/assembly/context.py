"""The inputs of a fit, and the state that the assemblers of its terms share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...anatomy.heart import Heart
from ...core.geometry import normalise_vectors
from ...core.prepared_study import PreparedStudy
from ...settings import Settings
from ..space import HeartSpace
from .sampling import Neighbourhood


@dataclass(frozen=True, eq=False)
class FitInputs:
    """Everything that the repeats of a fit have in common, apart from the settings."""

    user_study: PreparedStudy
    """Its guides are relative to its reference labels, and the motion to its reference frame."""
    heart: Heart
    """The anatomy of its initial labels."""
    end_diastole_frame: int

    def __post_init__(self) -> None:
        if not 0 <= self.end_diastole_frame < self.study.frame_count:
            raise ValueError(
                f"end_diastole_frame must be from 0 to {self.study.frame_count - 1}; got {self.end_diastole_frame}."
            )

    @cached_property
    def study(self) -> PreparedStudy:
        """The study rebased on its initial labels, so that the fit starts on its reference frame."""
        return self.user_study.rebase(self.user_study.initial)

    @cached_property
    def space(self) -> HeartSpace:
        """The heart space of `heart`, with z along the stack's normal."""
        heart, normal = self.heart, self.study.stack.grid.normal
        z = normal * np.sign(normal @ heart.long_axis)
        x = normalise_vectors(heart.septum - (heart.septum @ z) * z)
        y = np.cross(z, x) * (-1 if heart.mirrored else 1)
        return HeartSpace(heart.centre, np.stack([x, y, z], 1), heart.scale)


@dataclass(frozen=True, eq=False)
class AssemblyContext:
    """The state of the assembly of one seed's problem."""

    inputs: FitInputs
    settings: Settings
    neighbourhood: Neighbourhood
    """The candidate points from which the terms sample."""
    rng: np.random.Generator
