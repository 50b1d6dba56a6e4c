"""Serialisation of a fitted motion as named arrays, from which a result recomputes its fields.

The names are part of the result format: see docs/result-folder.md before changing one.
"""

import json
from collections.abc import Mapping

import numpy as np

from ..core.breath_holds import BreathHolds
from ..core.geometry import Array, Grid
from ..core.tensors import to_array, to_tensor
from ..settings import Settings
from .fitted_motion import FittedMotion
from .networks.factory import build_network
from .networks.network import Timing
from .space import HeartSpace


def serialise_motion(motion: FittedMotion) -> dict[str, Array]:
    """Serialise `motion`, apart from its device and losses, as named arrays that need no pickle."""
    network, space, grid = motion.network, motion.space, motion.breath_holds.grid
    return {
        "architecture": np.array(json.dumps(network.architecture)),
        "phases": network.timing.phases,
        "whole_cycle": np.array(network.timing.whole_cycle),
        "start_frame": np.array(motion.start_frame),
        "reference_frame": np.array(motion.reference_frame),
        "through_plane": np.array(motion.through_plane),
        "centre_lps": space.centre,
        "axes_lps": space.axes,
        "scale": np.array(space.scale),
        "stack_shape": np.array(grid.shape),
        "stack_origin_lps": grid.origin,
        "stack_spacing": grid.spacing,
        "stack_direction": grid.direction,
        "slice_offsets_lps": motion.breath_holds.slice_offsets_lps,
        "refined_slice_offsets": motion.slice_offsets,
        **{f"network.{name}": to_array(values) for name, values in network.state_dict().items()},
    }


def deserialise_motion(arrays: Mapping[str, Array]) -> FittedMotion:
    """Deserialise the motion from `arrays`, which `serialise_motion` returned."""
    timing = Timing(arrays["phases"], int(arrays["start_frame"]), bool(arrays["whole_cycle"]))
    network = build_network(timing, Settings(**json.loads(str(arrays["architecture"]))), np.random.default_rng(0))
    network.load_state_dict({name: to_tensor(arrays[f"network.{name}"]) for name in network.state_dict()})
    slice_count, row_count, column_count = arrays["stack_shape"].tolist()
    grid = Grid(
        (slice_count, row_count, column_count),
        arrays["stack_origin_lps"],
        arrays["stack_spacing"],
        arrays["stack_direction"],
    )
    return FittedMotion(
        network,
        HeartSpace(arrays["centre_lps"], arrays["axes_lps"], float(arrays["scale"])),
        BreathHolds(grid, arrays["slice_offsets_lps"], np.zeros((0, 3))),
        arrays["refined_slice_offsets"],
        int(arrays["reference_frame"]),
        bool(arrays["through_plane"]),
    )
