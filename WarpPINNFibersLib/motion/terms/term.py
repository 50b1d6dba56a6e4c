"""The interface between the trainer and a term of the loss."""

from torch import Tensor, nn

from ..networks.network import Network


class Term(nn.Module):
    """One summand of the loss."""

    name: str
    """Its key in a fit's loss curves. The curves of terms with the same name are summed."""
    milestones: tuple[float, ...] = ()
    """The fractions of the training at which `apply_milestone` is called."""

    def apply_milestone(self, fraction: float) -> None:
        """Update, in place, the tensors that the following steps read.

        Args:
            fraction: One of `milestones`.
        """

    def forward(self, network: Network, step: Tensor) -> Tensor:
        """Evaluate the loss on one mini-batch.

        It is replayed as a CUDA graph, so it must use no host tensor, and no value may decide a branch or a shape.

        Args:
            network: The network being trained.
            step: [1], the index of the step, on the device.

        Returns:
            A scalar.
        """
        raise NotImplementedError
