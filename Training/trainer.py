"""The optimization loop that both trainings use: Muon and Adam, a linear schedule, and weight averaging."""

import copy
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from WarpPINNFibersLib.segmentation.unet import UNet

MOMENTUM = 0.9
WEIGHT_DECAY = 0.04
WARMUP_STEP_COUNT = 60
AVERAGING_STEP_COUNT = 300
"""The time constant of the exponential moving average of the weights, which is what is saved."""
CHECKPOINT_INTERVAL = 500
"""In steps."""


@dataclass(frozen=True)
class Schedule:
    """The learning rate falls linearly to zero at `step_count`, or at `time_limit_s` if that comes first."""

    step_count: int
    learning_rate: float
    time_limit_s: float = float("inf")


@dataclass(frozen=True)
class Checkpoint:
    """The state of a training run."""

    step: int
    progress: float
    """The completed fraction of the schedule."""
    mean_loss: float
    """Since the previous checkpoint."""
    averaged_network: UNet


def train_network(
    network: UNet, compute_loss: Callable[[], Tensor], schedule: Schedule, use_bfloat16: bool = False
) -> Iterator[Checkpoint]:
    """Train `network` in place.

    Args:
        network: On the device to train on.
        compute_loss: Samples a batch and returns the loss of `network` on it.
        schedule: The duration and the learning rate.
        use_bfloat16: Whether Muon orthogonalizes its updates in bfloat16.

    Yields:
        A checkpoint every CHECKPOINT_INTERVAL steps, and after the last step.
    """
    network.to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    averaged_network = copy.deepcopy(network).eval()
    parameters = dict(network.named_parameters())
    kernels = [parameters.pop(name) for name in list(parameters) if name.endswith("convolution.weight")]
    adam = torch.optim.Adam(parameters.values(), foreach=True)
    velocities = [torch.zeros_like(kernel) for kernel in kernels]
    averaged_tensors, current_tensors = (
        [tensor for tensor in module.state_dict().values() if tensor.is_floating_point()]
        for module in (averaged_network, network)
    )
    losses, start_time = [], time.monotonic()
    for step in range(1, schedule.step_count + 1):
        progress = min(max(step / schedule.step_count, (time.monotonic() - start_time) / schedule.time_limit_s), 1)
        learning_rate = schedule.learning_rate * min(step / WARMUP_STEP_COUNT, 1.01 - progress)
        loss = compute_loss()
        network.zero_grad()
        loss.backward()
        adam.param_groups[0]["lr"] = learning_rate / 2
        adam.step()
        with torch.no_grad():
            for kernel, velocity in zip(kernels, velocities, strict=True):
                _apply_muon_step(kernel, velocity, learning_rate, torch.bfloat16 if use_bfloat16 else torch.float32)
            torch._foreach_lerp_(averaged_tensors, current_tensors, max(1 / AVERAGING_STEP_COUNT, min(1, 8 / step)))
        losses.append(loss.detach())
        if step % CHECKPOINT_INTERVAL == 0 or progress == 1:
            yield Checkpoint(step, progress, torch.stack(losses).mean().item(), averaged_network)
            losses.clear()
        if progress == 1:
            return


def _apply_muon_step(kernel: Tensor, velocity: Tensor, learning_rate: float, dtype: torch.dtype) -> None:
    """Apply Muon (Jordan et al., 2024): momentum, approximately orthogonalized by Newton-Schulz iterations."""
    assert kernel.grad is not None
    velocity.lerp_(kernel.grad, 1 - MOMENTUM)
    update = kernel.grad.lerp(velocity, MOMENTUM).permute(0, 2, 3, 1)
    matrix = update.flatten(1)
    matrix = (matrix / (matrix.norm() + 1e-12)).to(dtype)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    kernel.mul_(1 - learning_rate * WEIGHT_DECAY)
    kernel.sub_(matrix.view(update.shape).permute(0, 3, 1, 2), alpha=learning_rate)
