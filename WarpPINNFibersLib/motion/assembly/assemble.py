"""From a study to a `Problem`, and from its `Solution` back to a motion."""

import numpy as np

from ...core.prepared_study import PreparedStudy
from ...core.tensors import to_tensor
from ...settings import Settings
from ..fitted_motion import FittedMotion
from ..networks.factory import build_network
from ..networks.network import Timing
from ..optimization import Solution
from ..problem import IdentityTermData, Problem, SliceOffsetData
from .context import AssemblyContext, FitInputs
from .guides import assemble_label_guides, assemble_landmark_guide
from .image import assemble_image_term
from .mechanics import assemble_apex_term, assemble_mechanics_term
from .sampling import Neighbourhood, build_frame_schedule, sample_indices
from .segmenter import assemble_segmenter_term

IDENTITY_POINT_COUNT, IDENTITY_FRAME_COUNT = 256, 4


def assemble_problem(inputs: FitInputs, settings: Settings, seed: int) -> Problem:
    """Sample the mini-batches and the network's random state, and convert all data to tensors.

    Args:
        inputs: The study and its anatomy.
        settings: The network, the sample sizes and the weights.
        seed: Determines every random draw. `settings.seed` is not used.

    Returns:
        The problem, with the terms that the study and the settings enable.
    """
    study, space, rng = inputs.study, inputs.space, np.random.default_rng(seed)
    context = AssemblyContext(inputs, settings, Neighbourhood.from_heart(inputs.heart, space, rng), rng)
    timing = get_timing(study)
    return Problem(
        timing=timing,
        random_network_state=build_network(timing, settings, rng).state_dict(),
        slice_offsets=SliceOffsetData(
            estimate=to_tensor(study.breath_holds.slice_offsets_lps @ space.axes / space.scale),
            is_trainable=settings.correct_breath_holds and settings.refine_breath_holds,
        ),
        image=assemble_image_term(context),
        mechanics=assemble_mechanics_term(context),
        segmenter=assemble_segmenter_term(context),
        apex=assemble_apex_term(context),
        label_guides=assemble_label_guides(context),
        landmark_guide=assemble_landmark_guide(context),
        identity=_assemble_identity_term(context),
    )


def assemble_motion(inputs: FitInputs, solution: Solution) -> FittedMotion:
    """Combine a solution with the geometry of its study.

    Args:
        inputs: Those of the problem.
        solution: The problem's solution.

    Returns:
        The motion of the points of the user's reference frame, in LPS.
    """
    return FittedMotion(
        solution.network,
        inputs.space,
        inputs.study.breath_holds,
        solution.slice_offsets,
        inputs.user_study.reference_frame,
        inputs.heart.through_plane,
        solution.device_name,
        solution.losses,
    )


def get_timing(study: PreparedStudy) -> Timing:
    """Return the timing of a network that starts on the reference frame of `study`."""
    return Timing(study.cycle_fractions, study.reference_frame, study.whole_cycle)


def _assemble_identity_term(context: AssemblyContext) -> IdentityTermData:
    points = context.neighbourhood.points
    return IdentityTermData(
        points=to_tensor(points[sample_indices(np.ones(len(points)), IDENTITY_POINT_COUNT, context.rng)]),
        frames=to_tensor(build_frame_schedule(context.inputs.study, IDENTITY_FRAME_COUNT), np.int64),
    )
