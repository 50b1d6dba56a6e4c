"""A wall's surface and fiber streamlines on every frame, with strain smoothed to the resolution of the fit."""

import itertools
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from ..anatomy.heart import Chamber, Heart
from ..core.geometry import Array, Grid, normalise_vectors
from ..motion.motion import Motion
from ..settings import Settings
from .kinematics import compute_dot_product, compute_positions, restrict_to_observable
from .shapes import FiberLines, MovingWall
from .strain import compute_end_diastolic_axes, compute_stretches, pull_back_axes, to_percent_strain
from .thickness import compute_border_distances
from .values import COMPONENTS, Measurements

SMOOTHING_SIGMA_MM = 7.0
"""Displayed strain is a Gaussian mean with this standard deviation along the wall, and through its whole thickness.

A cine shows two borders and little texture between them, so the fit's pointwise strain is mostly noise.
"""
_LINE_COUNT = 400
_STEPS_PER_DIRECTION = 6
_STEP_MM = 2.0
_FIBER_INDEX = COMPONENTS.index("fiber")


def build_moving_wall(
    heart: Heart, chamber: Chamber, motion: Motion, measurements: Measurements, settings: Settings
) -> MovingWall:
    """Deform the wall's surface to every frame, and compute the smoothed strain at each vertex.

    Args:
        heart: The anatomy on the reference frame.
        chamber: One of its chambers.
        motion: The motion.
        measurements: The chamber's measurements, which give end-diastole and the segments that have values.
        settings: The strain definition.
    """
    vertices = chamber.wall_surface_anatomy
    stretch = _smooth_stretch(heart, chamber, motion, measurements, settings, vertices.points, vertices.segment)
    return MovingWall(
        points=compute_positions(motion, vertices.points).astype(np.float32),
        triangles=chamber.wall_surface.triangles.astype(np.int32),
        strain=to_percent_strain(stretch, settings).astype(np.float32),
        segment=vertices.segment.astype(np.uint8),
        depth=vertices.depth.astype(np.float32),
    )


def compute_reference_fibers(
    heart: Heart, chamber: Chamber, motion: Motion, measurements: Measurements, settings: Settings
) -> Array:
    """Pull the end-diastolic fibers, along which strain is measured, back to the reference frame.

    Args:
        heart: The anatomy on the reference frame.
        chamber: One of its chambers.
        motion: The motion.
        measurements: The chamber's measurements, which give end-diastole.
        settings: The source of the fibers.

    Returns:
        Unit vectors [k, j, i, 3] on `chamber.grid`; zero outside the wall.

    Raises:
        ValueError: The chamber has no fiber field.
    """
    frame, wall, fibers = measurements.end_diastole_frame, chamber.wall, chamber.fiber_field
    if fibers is None:
        raise ValueError(f"`chamber` must have fibers, but the `fiber_field` of {chamber.name!r} is None.")
    if frame == measurements.reference_frame:
        return fibers
    wall_mask = np.asarray(fibers.any(-1))
    nearest_indices = wall.find_nearest(chamber.grid.compute_voxel_centres(wall_mask))
    gradient = restrict_to_observable(motion, heart).deformation_gradient(wall.points)[frame, nearest_indices]
    axes = compute_end_diastolic_axes(replace(wall[nearest_indices], fiber=fibers[wall_mask]), gradient, settings)
    field = np.zeros_like(fibers)
    field[wall_mask] = normalise_vectors(pull_back_axes(axes, gradient)[..., _FIBER_INDEX])
    return field


def build_fiber_lines(
    heart: Heart, chamber: Chamber, field: Array, motion: Motion, measurements: Measurements, settings: Settings
) -> FiberLines:
    """Trace short streamlines from random seeds in the wall. Each has the helix angle of its seed.

    Args:
        heart: The anatomy on the reference frame.
        chamber: One of its chambers.
        field: Fiber directions [k, j, i, 3] on `chamber.grid`; zero outside the wall.
        motion: The motion.
        measurements: The chamber's measurements, which give end-diastole and the segments that have values.
        settings: The strain definition.
    """
    wall, step_mm = chamber.wall, _STEP_MM * heart.scale
    seeds = np.random.default_rng(0).permutation(len(wall.points))[:_LINE_COUNT]
    heading = _interpolate_directions(chamber.grid, field, wall.points[seeds], wall.fiber[seeds])
    backward_paths, forward_paths = (
        _trace_streamlines(chamber.grid, field, wall.points[seeds], sign * heading, step_mm) for sign in (-1, 1)
    )
    paths = np.concatenate([backward_paths[:, :0:-1], forward_paths], 1)
    is_in_wall = np.isfinite(paths[..., 0])
    is_long_enough = is_in_wall.sum(1) >= 3
    paths, is_in_wall, seeds = paths[is_long_enough], is_in_wall[is_long_enough], seeds[is_long_enough]
    line_indices, points = np.nonzero(is_in_wall)[0], paths[is_in_wall]

    segments = wall.segment[wall.find_nearest(points)]
    stretch = _smooth_stretch(heart, chamber, motion, measurements, settings, points, segments)
    return FiberLines(
        points=compute_positions(motion, points).astype(np.float32),
        line=line_indices.astype(np.int32),
        helix_degrees=wall.helix_degrees[seeds][line_indices].astype(np.float32),
        stretch=stretch[..., measurements.components.index("fiber")].astype(np.float32),
    )


def _smooth_stretch(
    heart: Heart,
    chamber: Chamber,
    motion: Motion,
    measurements: Measurements,
    settings: Settings,
    points: Array,
    segments: Array,
) -> Array:
    """Return λ as [frame, point, chamber's component], averaged over the measured wall nearby; NaN where unknown."""
    has_strain = _find_measured_components(measurements)
    is_measured = np.isin(chamber.wall.segment, np.flatnonzero(has_strain[1:].any(1)) + 1)
    shape = (measurements.frame_count, len(points), len(measurements.components))
    if not is_measured.any():
        return np.full(shape, np.nan)
    wall, frame = chamber.wall[is_measured], measurements.end_diastole_frame
    gradient = restrict_to_observable(motion, heart).deformation_gradient(wall.points)
    long_axis = normalise_vectors(np.average(gradient[frame], 0, wall.volumes) @ heart.long_axis)
    stretch = compute_stretches(wall, gradient, frame, long_axis, heart, settings)
    stretch = stretch[..., [COMPONENTS.index(component) for component in measurements.components]].swapaxes(0, 1)

    # Bins as wide as the Gaussian give nearly the same mean from far fewer terms.
    sigma_mm = SMOOTHING_SIGMA_MM * heart.scale
    source_points = _project_to_mid_wall(chamber, wall.points, wall.radial)
    bin_coordinates = np.rint((source_points - heart.centre) @ chamber.grid.direction / sigma_mm)
    bin_indices = np.unique(bin_coordinates, axis=0, return_inverse=True)[1].ravel()
    binning_matrix = sparse.csr_array((wall.volumes, (bin_indices, np.arange(len(source_points)))))
    bin_volumes = binning_matrix.sum(1)
    bin_centroids = binning_matrix @ source_points / bin_volumes[:, None]
    bin_sums = binning_matrix @ stretch.reshape(len(source_points), -1)
    query_points = _project_to_mid_wall(chamber, points, chamber.wall.radial[chamber.wall.find_nearest(points)])
    squared_distances = cdist(query_points, bin_centroids, "sqeuclidean")
    weights = np.exp((squared_distances.min(1, keepdims=True) - squared_distances) / (2 * sigma_mm**2))
    means = (weights @ bin_sums / (weights @ bin_volumes)[:, None]).reshape(len(points), shape[0], -1).swapaxes(0, 1)
    means[frame] = 1
    return np.where(has_strain[np.where(segments < len(has_strain), segments, 0)], means, np.nan)


def _project_to_mid_wall(chamber: Chamber, points: Array, radial: Array) -> Array:
    inward_mm, outward_mm = compute_border_distances(chamber, points)
    return points + radial * (outward_mm - inward_mm)[:, None] / 2


def _find_measured_components(measurements: Measurements) -> Array:
    """Return a mask [segment number, component]. Row 0, for wall in no segment, is that of the global region."""
    rows = [list(measurements.regions.by_key).index(region) for region in ("global", *measurements.segments)]
    return np.isfinite(measurements.strain[0, rows, 0])


def _trace_streamlines(grid: Grid, field: Array, points: Array, heading: Array, step_mm: float) -> Array:
    """Integrate `field` by the midpoint rule. Return [line, 1 + steps, 3], NaN after a line has left the wall."""
    path, is_active = [points], np.full(len(points), True)
    for _ in range(_STEPS_PER_DIRECTION):
        midpoints = points + step_mm / 2 * _interpolate_directions(grid, field, points, heading)
        heading = _interpolate_directions(grid, field, midpoints, heading)
        points = points + step_mm * heading
        is_in_wall = field[_to_array_index(grid.shape, np.rint(grid.to_index(points)))].any(1)
        is_active = is_active & heading.any(1) & is_in_wall
        path.append(np.where(is_active[:, None], points, np.nan))
    return np.stack(path, 1)


def _interpolate_directions(grid: Grid, field: Array, points: Array, heading: Array) -> Array:
    """Interpolate `field` linearly. A fiber has no sign, so each voxel's is first flipped towards `heading`."""
    index = grid.to_index(points)
    corners = np.floor(index) + np.array(list(itertools.product((0, 1), repeat=3)))[:, None]
    fibers = field[_to_array_index(grid.shape, corners)]
    weights = (1 - abs(index - corners)).prod(-1) * np.sign(compute_dot_product(fibers, heading))
    return normalise_vectors((weights[..., None] * fibers).sum(0))


def _to_array_index(shape: tuple[int, int, int], index_ijk: Array) -> tuple[Array, ...]:
    """Convert integral indices [..., 3] to an index into an array [k, j, i] of `shape`, clipped to its bounds."""
    return tuple(np.moveaxis(np.clip(index_ijk[..., ::-1].astype(int), 0, np.array(shape) - 1), -1, 0))
