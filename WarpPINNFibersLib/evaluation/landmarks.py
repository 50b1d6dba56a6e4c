"""Scores a tracked motion against landmarks that were marked on the reference frame and on other frames."""

from collections.abc import Callable

import numpy as np

from ..core.geometry import Array
from ..core.prepared_study import LandmarkPairs

type Tracker = Callable[[Array, int], Array]
"""Maps points [n, 3] from the reference frame to the frame with the given index, in acquired coordinates."""


def compute_landmark_errors(pairs: LandmarkPairs, track_points: Tracker) -> Array:
    """Compute the distance from each tracked landmark to its marked position.

    Args:
        pairs: The landmarks on the reference frame and on their target frames.
        track_points: The motion to score.

    Returns:
        Distances [n] in mm, in the order of `pairs`.
    """
    errors = np.empty(len(pairs.frames))
    for frame in np.unique(pairs.frames).tolist():
        is_on_frame = pairs.frames == frame
        errors[is_on_frame] = np.linalg.norm(
            track_points(pairs.reference_lps[is_on_frame], frame) - pairs.target_lps[is_on_frame], axis=1
        )
    return errors
