"""Assembly of the mechanics and apex terms."""

import math

import numpy as np

from ...anatomy.heart import LEFT_VENTRICLE, Chamber
from ...core.geometry import Array
from ...core.tensors import to_tensor
from ..problem import COLUMN_DEPTH_COUNT, ApexTermData, MechanicsTermData
from .context import AssemblyContext
from .sampling import SECONDARY_CHAMBER_DENSITY, sample_column_pairs, sample_indices

COLUMN_PAIR_COUNT = 1000
FRAME_BATCH_COUNT = 251
BACKGROUND_DECAY_MM = 8.0
BASE_MARGIN_MM = 2.5
"""How far the labelled wall can extend beyond the smooth wall model."""
SUBENDOCARDIUM_MM, SUBENDOCARDIUM_WEIGHT = 4.0, 3.0
"""An emptying cavity folds next to the endocardium first, so that region is sampled more densely."""
TRABECULAE_MM = 8.0
"""Another observer may draw the wall this far into the cavity, and it must not fold there either."""
MIN_BACKGROUND_J, MIN_CAVITY_J = 0.5, 0.1
"""How far the background, and the cavity beyond its trabeculae, may shrink without penalty."""
VALVE_STIFFNESS, VALVE_WEIGHT = 30.0, 2.0
"""The fibrous valve ring and the atrium beyond the base are stiffer than other background, and sampled more densely."""
SWELLING_DISCOUNTS = (0.9, 0.55, 0.2)
"""By depth from the endocardium. The border of the blood is not a material surface: trabeculae compact against the
wall, whose inner layer then appears to grow."""
CIRCUMFERENTIAL_SMOOTHNESS = 0.3
"""Relative to the longitudinal: short-axis slices show this strain well, and it identifies a diseased segment."""
APICAL_FRACTION = 0.05
"""Of the ventricle's length. Only the tip is fixed: the wall above it moves towards the tip as it shortens."""
APEX_POINT_COUNT = 16


def assemble_mechanics_term(context: AssemblyContext) -> MechanicsTermData:
    """Sample the wall points, background points and frames of the mechanics term of `context`."""
    inputs, settings = context.inputs, context.settings
    chambers = list(inputs.heart.chambers.values())
    primary_pair_count = settings.wall_points // (2 * COLUMN_DEPTH_COUNT)
    secondary_pair_count = math.ceil(SECONDARY_CHAMBER_DENSITY * primary_pair_count)
    pair_counts = [
        primary_pair_count if name == LEFT_VENTRICLE else secondary_pair_count for name in inputs.heart.chambers
    ]
    batch_count = max(4 * COLUMN_PAIR_COUNT // primary_pair_count, 2)
    walls = [
        _sample_wall(context, chamber, pair_count, batch_count)
        for chamber, pair_count in zip(chambers, pair_counts, strict=True)
    ]
    # [s, (column, depth, pair), ...], with the chambers concatenated along the pairs.
    wall_points, directions, fiber_mask = (
        np.concatenate(arrays, 2).reshape(batch_count, -1, *arrays[0].shape[3:]) for arrays in zip(*walls, strict=True)
    )
    background_points, background_weights, min_J = _sample_background(context, batch_count)

    def expand_to_points(chamber_values: list[float]) -> Array:
        return np.tile(np.repeat(chamber_values, pair_counts), 2 * COLUMN_DEPTH_COUNT)

    # Secondary chambers add to the loss, and do not reduce the primary chamber's weights.
    point_weight = 1 / (2 * COLUMN_DEPTH_COUNT * primary_pair_count)
    volume_factors = expand_to_points([chamber.material.volume for chamber in chambers])
    shear_factors = expand_to_points([chamber.material.shear for chamber in chambers])
    wall_weights = np.full(wall_points.shape[:2], point_weight)
    bulk_moduli = np.append(settings.wall_bulk * volume_factors, np.full(min_J.shape[-1], settings.background_bulk))
    smoothness_weights = 2 * point_weight * settings.smoothness_weight * np.array([CIRCUMFERENTIAL_SMOOTHNESS, 1])
    return MechanicsTermData(
        points=to_tensor(np.concatenate([wall_points, background_points], 1)),
        directions=to_tensor(np.moveaxis(directions, 1, -1)),
        frames=to_tensor(_sample_frames(context), np.int64),
        elastic_weight=settings.elastic_weight,
        elastic_point_weights=to_tensor(np.concatenate([wall_weights, background_weights], 1)),
        bulk_moduli=to_tensor(bulk_moduli),
        stiffening=settings.stiffening,
        volume_weights=to_tensor(point_weight * settings.volume_weight * volume_factors),
        swelling_discounts=to_tensor(np.tile(np.repeat(SWELLING_DISCOUNTS, sum(pair_counts)), 2)),
        min_J=to_tensor(min_J),
        fold_weight=settings.fold_weight / settings.background_points,
        has_strain_priors=bool(settings.shear_weight or settings.smoothness_weight),
        shear_weights=to_tensor(point_weight * settings.shear_weight * shear_factors),
        smoothness_weights=to_tensor(smoothness_weights),
        fiber_point_weights=to_tensor(point_weight * fiber_mask),
        fiber_weight=settings.fiber_weight,
        fiber_start=settings.fiber_start,
        fiber_saturation=settings.fiber_saturation,
        fiber_evenness=settings.fiber_evenness,
    )


def assemble_apex_term(context: AssemblyContext) -> ApexTermData | None:
    """Sample the apex term of `context`, or return None if its weight is 0 or no chamber has a fixed apex."""
    inputs = context.inputs
    walls = [chamber.wall for chamber in inputs.heart.chambers.values() if chamber.material.has_fixed_apex]
    if not context.settings.apex_weight or not walls:
        return None
    apices = [wall.points[wall.height <= wall.height.min() + APICAL_FRACTION] for wall in walls]
    points_lps = np.concatenate([context.rng.choice(points, APEX_POINT_COUNT) for points in apices])
    return ApexTermData(
        points=to_tensor(inputs.space.from_lps(points_lps).reshape(-1, APEX_POINT_COUNT, 3)),
        frames=to_tensor(np.arange(inputs.study.frame_count), np.int64),
        weight=context.settings.apex_weight / (inputs.study.frame_count - 1),
    )


def _sample_wall(
    context: AssemblyContext, chamber: Chamber, pair_count: int, batch_count: int
) -> tuple[Array, Array, Array]:
    """Return a wall's points, its four directions and its fiber mask, each as [s, (column, depth), pair, ...]."""
    space, rng = context.inputs.space, context.rng
    pairs = sample_column_pairs(chamber, space.scale, COLUMN_PAIR_COUNT, rng)
    indices = pairs[sample_indices(np.ones(len(pairs)), pair_count, rng, pair_count * batch_count)]
    wall = chamber.wall[indices.transpose(0, 2, 3, 1).reshape(batch_count, -1, pair_count)]
    directions = np.stack([wall.radial, wall.circumferential, wall.longitudinal, wall.fiber], -2) @ space.axes
    return space.from_lps(wall.points), directions, wall.fiber_trusted & chamber.material.fibers


def _sample_background(context: AssemblyContext, batch_count: int) -> tuple[Array, Array, Array]:
    """Return points [s, b, 3] outside the walls, their weights [s, b] in the elastic energy, and their minimum J."""
    settings, neighbourhood = context.settings, context.neighbourhood
    is_near_valve = (neighbourhood.base_distance > -BASE_MARGIN_MM) & (settings.sampling == "weighted")
    weights = np.exp(-neighbourhood.wall_distance / BACKGROUND_DECAY_MM) * np.where(is_near_valve, VALVE_WEIGHT, 1)
    if settings.fold_weight:
        weights *= np.where(np.abs(neighbourhood.endocardium_distance) < SUBENDOCARDIUM_MM, SUBENDOCARDIUM_WEIGHT, 1)
    weights *= neighbourhood.densities * (neighbourhood.wall_distance > 0)
    point_count = round(settings.background_points * weights.sum() / weights[neighbourhood.is_primary].sum())
    indices = sample_indices(weights, point_count, context.rng, point_count * batch_count)
    stiffness = np.where(is_near_valve & (neighbourhood.base_distance > 0), VALVE_STIFFNESS, 1)
    cavity_depth_mm = -np.maximum(neighbourhood.endocardium_distance, neighbourhood.base_distance)
    min_J = np.interp(cavity_depth_mm, (0, TRABECULAE_MM), (MIN_BACKGROUND_J, MIN_CAVITY_J))
    return neighbourhood.points[indices], stiffness[indices] / settings.background_points, min_J[indices]


def _sample_frames(context: AssemblyContext) -> Array:
    """Return frame indices [s, f]: end-diastole, followed by a stratified sample of the other frames."""
    end_diastole_frame, frame_count = context.inputs.end_diastole_frame, context.inputs.study.frame_count - 1
    stratum_count = min(context.settings.physics_frames, frame_count)
    jitter = context.rng.random((FRAME_BATCH_COUNT, 1))
    indices = np.floor((np.arange(stratum_count) + jitter) * frame_count / stratum_count).astype(int)
    return np.insert(indices + (indices >= end_diastole_frame), 0, end_diastole_frame, 1)
