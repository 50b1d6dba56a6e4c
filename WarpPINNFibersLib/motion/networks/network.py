"""The interface of a displacement network."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from ...core.geometry import Array
from ...settings import Settings

ARCHITECTURE_SETTINGS = (
    *("method", "network", "width", "depth", "fourier_features"),
    *("modes", "harmonics", "unit_mm", "siren_omega"),
)
"""The settings that determine how a network uses its parameters."""


@dataclass(frozen=True, eq=False)
class Timing:
    """The time axis of a network."""

    phases: Array
    """[t]: each frame's fraction of the cycle, or of the time covered."""
    start_frame: int
    """The frame on which the displacement is zero."""
    whole_cycle: bool
    """Whether the motion is periodic."""

    @property
    def frame_count(self) -> int:
        """The number of frames."""
        return len(self.phases)


class Network(nn.Module):
    """The displacement u(t, X) in heart space. It is zero on the start frame.

    Outputs have the points on their last axis, along which torch vectorises. The names of a subclass's tensor
    attributes are keys in the result format.
    """

    def __init__(self, timing: Timing, settings: Settings) -> None:
        super().__init__()
        self.timing, self.settings = timing, settings

    @property
    def architecture(self) -> dict[str, Any]:
        """The values of `ARCHITECTURE_SETTINGS`, by name."""
        return {name: getattr(self.settings, name) for name in ARCHITECTURE_SETTINGS}

    def forward(self, points: Tensor, frames: Tensor) -> Tensor:
        """Compute the displacement.

        Args:
            points: X as [n, 3], in heart space.
            frames: [f] frame indices.

        Returns:
            u as [f, 3, n], in heart space.
        """
        raise NotImplementedError

    def compute_gradient(self, points: Tensor, frames: Tensor) -> Tensor:
        """Compute the displacement gradient.

        Args:
            points: X as [n, 3], in heart space.
            frames: [f] frame indices.

        Returns:
            ∂u_a/∂X_b as [f, a, b, n].
        """
        raise NotImplementedError
