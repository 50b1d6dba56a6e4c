"""Quantisation of the meshes and the fiber image in a result without fields, far below the tracking error."""

from pathlib import PurePosixPath

import numpy as np

from . import layout
from .array_files import from_npz, to_npz, to_packed_npz
from .vector_image import VectorImage

POSITION_STEP_MM, STRAIN_STEP_PERCENT, STRETCH_STEP = 0.03, 0.2, 0.002
_DIRECTION_STEP = 1 / 64
"""The quantisation step of a unit vector's components, which corresponds to less than one degree."""


def compact_file(name: str, content: bytes, scale: float) -> tuple[str, bytes]:
    """Convert a file to its form in a result without fields.

    Args:
        name: The path within the result.
        content: The file's content.
        scale: The heart's size relative to a human heart.

    Returns:
        The new name and content. Only meshes and fiber images change.
    """
    base_name = PurePosixPath(name).name
    if base_name in (layout.WALL_FILE, layout.FIBER_LINES_FILE):
        quantisation_steps = {
            "points": POSITION_STEP_MM * scale,
            "strain": STRAIN_STEP_PERCENT,
            "stretch": STRETCH_STEP,
        }
        return layout.get_compact_path(name), to_packed_npz(from_npz(content), quantisation_steps)
    if base_name == layout.FIBER_FIELD_FILE:
        image = VectorImage.from_nrrd(content)
        quantised_vectors = np.rint(image.vectors / _DIRECTION_STEP) * _DIRECTION_STEP + 0.0
        return name, VectorImage(image.grid, quantised_vectors).to_nrrd(compressed=True)
    return name, content


def expand_file(name: str, content: bytes) -> tuple[str, bytes]:
    """Convert a file to its form in a result with fields, which other programs can read.

    Args:
        name: The path within the result.
        content: The file's content.

    Returns:
        The new name and content. Only packed meshes change.
    """
    for base_name in (layout.WALL_FILE, layout.FIBER_LINES_FILE):
        if name.endswith(layout.get_compact_path(base_name)):
            return name.removesuffix(layout.get_compact_path(base_name)) + base_name, to_npz(from_npz(content))
    return name, content
