"""The entry point: assemble a study's problem, solve it, and return the motions."""

from functools import partial

from ..anatomy.heart import Heart
from ..core.prepared_study import PreparedStudy
from ..core.progress import ProgressCallback, ignore_progress
from ..settings import Settings
from .assembly.assemble import assemble_motion, assemble_problem
from .assembly.context import FitInputs
from .fitted_motion import FittedMotion
from .initializers import Initializer, select_initializer
from .optimization import solve_repeats


def fit_motions(
    study: PreparedStudy,
    initial_heart: Heart,
    end_diastole_frame: int,
    settings: Settings,
    progress: ProgressCallback = ignore_progress,
    initializer: Initializer | None = None,
) -> list[FittedMotion]:
    """Fit the motion from the frame of `study.initial`.

    Args:
        study: The images, the segmenter's output and the guides.
        initial_heart: The anatomy of `study.initial`.
        end_diastole_frame: The frame relative to which the mechanics term measures stretches.
        settings: The method and its options.
        progress: Called after each step. An exception that it raises cancels the fit.
        initializer: Gives each network its starting parameters. None selects it by `settings.pretraining_steps`.

    Returns:
        One motion of the reference frame's points for each repeat, from consecutive seeds.

    Raises:
        InputError: If the requested device is absent, or if a fit diverges.
        ValueError: If `end_diastole_frame` is not a frame of the study.
    """
    inputs = FitInputs(study, initial_heart, end_diastole_frame)
    initializer = initializer or select_initializer(settings)
    solutions = solve_repeats(partial(assemble_problem, inputs, settings), settings, initializer, progress)
    return [assemble_motion(inputs, solution) for solution in solutions]
