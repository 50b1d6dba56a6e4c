"""Conversions between shapes and the arrays of their .npz files, whose names are part of the result format."""

from collections.abc import Mapping

import numpy as np

from ..core.geometry import Array
from ..measure.shapes import FiberLines, MovingWall
from .probes import Probes


def wall_to_arrays(wall: MovingWall, components: tuple[str, ...]) -> dict[str, Array]:
    """Convert a wall mesh to arrays.

    Args:
        wall: The mesh on every frame.
        components: The names along the last axis of `wall.strain`.

    Returns:
        The arrays of wall.npz.
    """
    return {
        "points": wall.points,
        "triangles": wall.triangles,
        "strain": wall.strain,
        "components": np.array(components),
        "segment": wall.segment,
        "depth": wall.depth,
    }


def wall_from_arrays(arrays: Mapping[str, Array]) -> MovingWall:
    """Convert arrays to a wall mesh.

    Args:
        arrays: The arrays of wall.npz.

    Returns:
        The mesh on every frame.
    """
    return MovingWall(
        points=arrays["points"],
        triangles=arrays["triangles"],
        strain=arrays["strain"],
        segment=arrays["segment"],
        depth=arrays["depth"],
    )


def fiber_lines_to_arrays(lines: FiberLines) -> dict[str, Array]:
    """Convert fiber streamlines to arrays.

    Args:
        lines: The streamlines on every frame.

    Returns:
        The arrays of fiber_lines.npz.
    """
    return {"points": lines.points, "line": lines.line, "helix_degrees": lines.helix_degrees, "stretch": lines.stretch}


def fiber_lines_from_arrays(arrays: Mapping[str, Array]) -> FiberLines:
    """Convert arrays to fiber streamlines.

    Args:
        arrays: The arrays of fiber_lines.npz.

    Returns:
        The streamlines on every frame.
    """
    return FiberLines(
        points=arrays["points"], line=arrays["line"], helix_degrees=arrays["helix_degrees"], stretch=arrays["stretch"]
    )


def probes_to_arrays(probes: Probes) -> dict[str, Array]:
    """Convert probes to arrays.

    Args:
        probes: The samples of a study.

    Returns:
        The arrays of probes.npz.
    """
    return {
        "field_box_mm": probes.field_box_mm,
        "wall_lps": probes.wall_lps,
        "cine_lps": probes.cine_lps,
        "cine_brightness": probes.cine_intensities,
    }


def probes_from_arrays(arrays: Mapping[str, Array]) -> Probes:
    """Convert arrays to probes.

    Args:
        arrays: The arrays of probes.npz.

    Returns:
        The probes, in float64.
    """
    return Probes(
        field_box_mm=arrays["field_box_mm"],
        wall_lps=arrays["wall_lps"].astype(float),
        cine_lps=arrays["cine_lps"],
        cine_intensities=arrays["cine_brightness"].astype(float),
    )
