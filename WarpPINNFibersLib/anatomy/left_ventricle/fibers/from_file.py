"""Fibers from a file, for example from diffusion MRI.

No file format records the coordinate system of its vectors, and programs differ: Slicer saves a model's points in LPS
but its vectors in RAS, and FSL uses the image axes. Fibers are tangential to the wall, which identifies the coordinate
system.
"""

from pathlib import Path

import numpy as np

from ....core import diagnostic_codes as codes
from ....core.breath_holds import BreathHolds
from ....core.diagnostics import Diagnostic
from ....core.errors import InputError
from ....core.geometry import Array, normalise_vectors
from ....io.annotations.fiber_file import StoredVectors, read_fiber_file
from ..wall_mesh import WallMesh, sample_nodes
from .directions import FiberFunction, align_signs
from .point_cloud import FiberPointCloud

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0])
MAX_DISTANCE_MM = 5.0
"""Maximum distance from a stored vector at which its direction is used."""
MIN_COVERAGE_FRACTION = 0.2
MAX_RADIAL_COSINE = 0.38
"""Limit on the mean absolute cosine between fibers and wall normals. Random directions give 0.5."""
COSINE_TOLERANCE = 0.05
"""Coordinate systems whose mean cosines differ by less than this are treated as tied."""


def load_fibers(
    path: Path, mesh: WallMesh, rule_fibers: FiberFunction, breath_holds: BreathHolds, scale: float
) -> tuple[FiberFunction, tuple[Diagnostic, ...]]:
    """Read a fiber file and interpolate its directions in the wall.

    Args:
        path: Vector image or mesh.
        mesh: Wall mesh.
        rule_fibers: Fallback for positions that the file does not cover.
        breath_holds: Offsets that map the file's points to the corrected space.
        scale: Heart size relative to a human heart.

    Returns:
        The fiber function, and notes on the coordinate system and the coverage.

    Raises:
        InputError: If the file is unreadable, covers too little of the wall, or its vectors are not tangential to it.
    """
    stored_vectors, max_distance = read_fiber_file(path), MAX_DISTANCE_MM * scale
    lattice = np.meshgrid(np.linspace(0.1, 0.9, 4), np.linspace(0.2, 0.95, 16), np.arange(24) / 24)
    coordinates = np.stack(lattice, -1).reshape(-1, 3)
    probe_points = sample_nodes(mesh.nodes, coordinates)
    cloud = _build_point_cloud(stored_vectors, breath_holds, probe_points)
    covered_mask = cloud.compute_distances(probe_points) <= max_distance
    if covered_mask.mean() < MIN_COVERAGE_FRACTION:
        raise InputError(
            f"The fiber file covers {covered_mask.mean():.0%} of the wall; "
            f"at least {MIN_COVERAGE_FRACTION:.0%} is required. "
            "Register it to the cine's reference frame, in millimetres."
        )
    coordinates, probe_points = coordinates[covered_mask], probe_points[covered_mask]
    normals = normalise_vectors(sample_nodes(mesh.area_vectors[0], coordinates))
    axes_name, to_lps = _select_vector_axes(
        stored_vectors, cloud.interpolate_directions(probe_points), normals, rule_fibers(coordinates, probe_points)
    )

    def evaluate_fibers(coordinates: Array, points_lps: Array) -> Array:
        expected = rule_fibers(coordinates, points_lps)
        file_fibers = align_signs(normalise_vectors(cloud.interpolate_directions(points_lps) @ to_lps.T), expected)
        return np.where(cloud.compute_distances(points_lps)[:, None] <= max_distance, file_fibers, expected)

    diagnostics = [codes.FIBERS_FROM_FILE.create(axes=axes_name)]
    if not covered_mask.all():
        diagnostics.append(codes.FIBER_FILE_INCOMPLETE.create(coverage=float(covered_mask.mean())))
    return evaluate_fibers, tuple(diagnostics)


def _build_point_cloud(
    stored_vectors: StoredVectors, breath_holds: BreathHolds, probe_points: Array
) -> FiberPointCloud:
    """Locate the vectors. An image has a defined position; a mesh's points are LPS unless RAS fits the wall better."""
    candidate_points = (
        [stored_vectors.points]
        if stored_vectors.image_axes is not None
        else [stored_vectors.points, stored_vectors.points @ RAS_TO_LPS]
    )
    clouds = [FiberPointCloud(breath_holds.to_corrected(points), stored_vectors.vectors) for points in candidate_points]
    return min(clouds, key=lambda cloud: cloud.compute_distances(probe_points).mean())


def _select_vector_axes(
    stored_vectors: StoredVectors, vectors: Array, normals: Array, expected: Array
) -> tuple[str, Array]:
    """Select the coordinate system in which the vectors are tangential to the wall.

    If the long axis is z, as without patient orientation, LPS and RAS both qualify, with opposite helix angles. The one
    closer to the `expected` fibers is then selected.
    """
    candidate_axes = {"LPS axes": np.eye(3), "RAS axes": RAS_TO_LPS}
    if stored_vectors.image_axes is not None:
        candidate_axes["the image's axes"] = stored_vectors.image_axes
        candidate_axes["the image's axes with the first reversed"] = stored_vectors.image_axes * [-1, 1, 1]

    def compute_mean_cosine(axes_name: str, references: Array) -> float:
        return float(abs(np.sum(vectors @ candidate_axes[axes_name].T * references, 1)).mean())

    radial_cosines = {axes_name: compute_mean_cosine(axes_name, normals) for axes_name in candidate_axes}
    min_cosine = min(radial_cosines.values())
    if min_cosine > MAX_RADIAL_COSINE:
        raise InputError(
            "The fiber file's vectors do not run within the wall, whether read as LPS, as RAS or along the image's "
            f"axes (mean cosine to the wall's normal: {min_cosine:.2f}; maximum: {MAX_RADIAL_COSINE}). "
            "Check that they are the fiber directions, and were rotated with the file when it was registered."
        )
    tangential_names = [
        axes_name for axes_name in candidate_axes if radial_cosines[axes_name] < min_cosine + COSINE_TOLERANCE
    ]
    best_name = max(tangential_names, key=lambda axes_name: round(compute_mean_cosine(axes_name, expected), 6))
    return best_name, candidate_axes[best_name]
