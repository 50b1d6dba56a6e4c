"""Training networks on `Problem`s: the loss, the initialiser, the repeats and the device."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched

import numpy as np
import torch

from ..core.errors import InputError
from ..core.geometry import Array
from ..core.progress import ProgressCallback, ignore_progress, scale_progress
from ..core.tensors import to_array
from ..core.threads import use_cpu_threads
from ..settings import Settings
from .devices import Training, choose_device, run_interleaved, run_with_cpu_fallback
from .duration import MIN_LONG_FIT_STEPS, TIMED_STEP_COUNT, announce_duration, measure_step_seconds
from .initializers import Initializer, RandomInitializer
from .networks.factory import build_network
from .networks.network import Network
from .problem import Problem
from .samplers import SliceOffsets
from .terms.apex import ApexTerm
from .terms.guides import LabelGuideTerm, LandmarkGuideTerm
from .terms.image import ImageTerm
from .terms.mechanics import MechanicsTerm
from .terms.segmenter import SegmenterTerm
from .terms.term import Term
from .trainer import SCHEDULES, Trainer

MAX_CONCURRENT_FITS = 8
"""The number of repeats on a GPU at one time. It bounds the memory."""


@dataclass(frozen=True, eq=False)
class Solution:
    """The result of one fit."""

    network: Network
    """On the CPU."""
    slice_offsets: Array
    """[k, 3] in heart space."""
    losses: dict[str, Array]
    """[step] by term name."""
    device_name: str


def solve_repeats(
    build_problem: Callable[[int], Problem],
    settings: Settings,
    initializer: Initializer,
    progress: ProgressCallback = ignore_progress,
) -> list[Solution]:
    """Train one network for each repeat on the device that the settings select, or on the CPU if CUDA fails.

    Args:
        build_problem: Returns the problem of a seed. It is called on demand, which bounds the memory.
        settings: The network, the schedule, the device, the first seed and the number of repeats.
        initializer: Gives each network its starting parameters.
        progress: Called after each step.

    Returns:
        The solutions of consecutive seeds.

    Raises:
        InputError: If the requested device is absent, or if a fit diverges.
    """
    task = partial(_solve_on_device, build_problem, settings, initializer)
    return run_with_cpu_fallback(task, choose_device(settings.device), progress)


def _solve_on_device(
    build_problem: Callable[[int], Problem],
    settings: Settings,
    initializer: Initializer,
    device: torch.device,
    device_name: str,
    progress: ProgressCallback,
) -> list[Solution]:
    solutions = []
    with use_cpu_threads(settings.threads), torch.enable_grad():
        if settings.steps >= MIN_LONG_FIT_STEPS:
            trial_settings = replace(settings, steps=TIMED_STEP_COUNT)
            trial = Fit(build_problem(settings.seed), trial_settings, RandomInitializer(), device)
            step_count = settings.get_step_count(trial.problem.timing.frame_count) * settings.repeats
            seconds = step_count * measure_step_seconds(trial.run_steps(), device, progress)
            progress = announce_duration(step_count, seconds, device_name, progress)
        for repeats in batched(range(settings.repeats), MAX_CONCURRENT_FITS if device.type == "cuda" else 1):
            fits = [Fit(build_problem(settings.seed + repeat), settings, initializer, device) for repeat in repeats]
            group_progress = scale_progress(
                progress, repeats[0] / settings.repeats, (repeats[-1] + 1) / settings.repeats
            )
            run_interleaved([fit.run_steps() for fit in fits], device, group_progress)
            solutions += [fit.get_solution(device_name) for fit in fits]
    return solutions


def build_terms(problem: Problem, offsets: SliceOffsets) -> list[Term]:
    """Build the terms of a problem's loss.

    Args:
        problem: The terms' data.
        offsets: The breath-hold offsets, which all terms that sample the stack share.

    Returns:
        The terms, with the largest first.
    """
    terms: list[Term] = [ImageTerm(problem.image, offsets), MechanicsTerm(problem.mechanics)]
    if problem.segmenter is not None:
        terms.append(SegmenterTerm(problem.segmenter, offsets))
    if problem.apex is not None:
        terms.append(ApexTerm(problem.apex))
    terms += [LabelGuideTerm(guide, offsets) for guide in problem.label_guides]
    if problem.landmark_guide is not None:
        terms.append(LandmarkGuideTerm(problem.landmark_guide))
    return terms


class Fit:
    """The training of one network on one problem."""

    def __init__(self, problem: Problem, settings: Settings, initializer: Initializer, device: torch.device) -> None:
        """Build the network and the terms on the host. `run_steps` uploads them to `device`, on its own CUDA stream."""
        self.problem, self.settings, self.initializer, self.device = problem, settings, initializer, device
        # The initialiser overwrites the parameters that this generator draws.
        self.network = build_network(problem.timing, settings, np.random.default_rng(0))
        self.offsets = SliceOffsets(problem.slice_offsets)
        self.terms = build_terms(problem, self.offsets)

    def run_steps(self) -> Training:
        """Initialise and train the network, and yield the completed fraction of the training after each step."""
        settings = self.settings
        for _ in self.initializer.initialize_network(self.network, self.problem, self.device):
            yield 0.0
        self.trainer = Trainer(
            self.network, self.terms, settings.get_step_count(self.problem.timing.frame_count), self.device
        )
        schedule = SCHEDULES[settings.schedule]
        yield from self.trainer.run_steps(settings.learning_rate, schedule, settings.square_momentum)

    def get_solution(self, device_name: str) -> Solution:
        """Download the result after `run_steps` has finished.

        Args:
            device_name: The name to record.

        Returns:
            The solution, on the host.

        Raises:
            InputError: If a parameter is not finite.
        """
        if not all(parameter.isfinite().all() for parameter in self.network.parameters()):
            raise InputError(
                f"The fit diverged: its parameters are not finite after {self.trainer.step_count} steps with "
                f"learning_rate={self.settings.learning_rate:g}. Reduce learning_rate, or use the method's defaults."
            )
        return Solution(self.network.cpu(), to_array(self.offsets()), self.trainer.get_loss_curves(), device_name)
