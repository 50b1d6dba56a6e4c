"""The training loop, which is the same for every method and device."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import torch
from torch import Tensor, nn

from ..core.geometry import Array
from ..core.tensors import to_array
from ..core.threads import get_core_count
from .devices import Training, capture_graph
from .networks.network import Network
from .terms.term import Term

WARM_UP_FRACTION = 0.2
BETA_1, DEFAULT_BETA_2 = 0.9, 0.97
MAX_OFFLOADED_TERMS = 2
"""Only the first terms, image and mechanics, are large enough to differentiate in another thread."""
STEPS_BEFORE_CAPTURE = 2

type Schedule = Callable[[Tensor], Tensor]
"""Maps the completed fraction of the training to the factor on the learning rate."""


def compute_one_cycle_factor(fraction: Tensor) -> Tensor:
    """Return the learning-rate factor at `fraction` of the training: a linear warm-up, then a linear decay to 0."""
    return torch.minimum(0.04 + 0.96 * fraction / WARM_UP_FRACTION, (1 - fraction) / (1 - WARM_UP_FRACTION))


SCHEDULES: dict[str, Schedule] = {"one-cycle": compute_one_cycle_factor, "constant": torch.ones_like}


class Adam:
    """Adam on one flat buffer, of which the parameters become views.

    It replaces `torch.optim.Adam` for speed. With torch 2.16 on one CPU core and the default network, that class costs
    1.4 s on first use, when it imports `torch._dynamo`, and 0.5 ms per update (0.13 ms if fused) against 0.07 ms here.
    """

    def __init__(self, parameters: Sequence[Tensor], beta_2: float = DEFAULT_BETA_2) -> None:
        self.parameters, self.beta_2 = parameters, beta_2
        self.values = torch.cat([parameter.detach().flatten() for parameter in parameters])
        sizes = [parameter.numel() for parameter in parameters]
        for parameter, values in zip(parameters, self.values.split(sizes), strict=True):
            parameter.data = values.view_as(parameter)
        self.first_moment, self.second_moment = torch.zeros_like(self.values), torch.zeros_like(self.values)

    def compute_gradient(self, loss: Tensor) -> Tensor:
        """Return the flat gradient of the scalar `loss`. It sets no `.grad`, so threads may call it concurrently."""
        gradients = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        return torch.cat([gradient.flatten() for gradient in gradients])

    def update_parameters(self, gradient: Tensor, learning_rate: Tensor, step_count: Tensor) -> None:
        """Apply one update in place.

        Args:
            gradient: Flat, as from `compute_gradient`.
            learning_rate: [1], on the device.
            step_count: [1], on the device: the number of updates, including this one.
        """
        self.first_moment.lerp_(gradient, 1 - BETA_1)
        self.second_moment.lerp_(gradient * gradient, 1 - self.beta_2)
        # In torch 2.2, `number ** tensor` copies the number from the host, which a CUDA graph cannot capture.
        denominator = (self.second_moment / (1 - torch.pow(self.beta_2, step_count))).sqrt_().add_(1e-8)
        step_size = learning_rate / (1 - torch.pow(BETA_1, step_count))
        self.values.addcdiv_(self.first_moment * step_size, denominator, value=-1)


class Trainer:
    """Minimises the sum of the terms, and records each term's value on every step."""

    def __init__(self, network: Network, terms: Sequence[Term], step_count: int, device: torch.device) -> None:
        """Move `network` and `terms` to `device`, for a training of `step_count` steps."""
        self.network, self.terms, self.step_count, self.device = network, terms, step_count, device
        modules = nn.ModuleList([network, *terms]).to(device)
        self.parameters = [parameter for parameter in modules.parameters() if parameter.requires_grad]
        self.losses = torch.zeros(step_count, len(terms), device=device)

    def run_steps(
        self, learning_rate: float, schedule: Schedule = compute_one_cycle_factor, beta_2: float = DEFAULT_BETA_2
    ) -> Training:
        """Train one step per iteration, so that several fits can be interleaved.

        Args:
            learning_rate: The peak learning rate.
            schedule: The factor on it over the training.
            beta_2: Adam's β₂.

        Yields:
            The completed fraction of the training.
        """
        optimizer = Adam(self.parameters, beta_2)
        step = torch.zeros(1, dtype=torch.long, device=self.device)
        can_offload = self.device.type == "cpu" and get_core_count() > 1
        offload_count = min(len(self.terms) - 1, MAX_OFFLOADED_TERMS) if can_offload else 0

        def run_eager_step() -> None:
            # The operations are too small for intra-op parallelism. But a backward pass releases the GIL, so other
            # threads differentiate one term while this thread evaluates the next.
            losses: list[Tensor] = []
            futures: list[Future[Tensor]] = []
            for term in self.terms:
                losses.append(term(self.network, step))
                if len(futures) < offload_count:
                    futures.append(executor.submit(optimizer.compute_gradient, losses[-1]))
            local_gradients = [optimizer.compute_gradient(loss) for loss in losses[offload_count:]]
            gradient = torch.stack([future.result() for future in futures] + local_gradients).sum(0)
            self.losses.index_copy_(0, step, torch.stack(losses, -1).detach()[None])
            optimizer.update_parameters(gradient, learning_rate * schedule(step / self.step_count), step + 1)
            step.add_(1)

        run_step: Callable[[], None] = run_eager_step
        with ThreadPoolExecutor(max(get_core_count() - 1, 1)) as executor:
            for step_index in range(self.step_count):
                self._apply_milestones(step_index)
                if step_index == STEPS_BEFORE_CAPTURE and self.device.type == "cuda":
                    run_step = capture_graph(run_eager_step)
                run_step()
                yield (step_index + 1) / self.step_count

    def get_loss_curves(self) -> dict[str, Array]:
        """Return the losses [step] by term name."""
        curves: dict[str, Array] = {}
        for term, curve in zip(self.terms, to_array(self.losses).T, strict=True):
            curves[term.name] = curves.get(term.name, 0) + curve
        return curves

    def _apply_milestones(self, step_index: int) -> None:
        for term in self.terms:
            for milestone in sorted(term.milestones):
                if math.floor(milestone * self.step_count) == step_index:
                    with torch.no_grad():
                        term.apply_milestone(milestone)
