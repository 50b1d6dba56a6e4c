"""A vector-valued image, and its serialisation as a NRRD file."""

import gzip
import io
import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..core.geometry import Array, Grid
from ..io.images.nrrd_writer import write_nrrd
from ..measure.kinematics import compute_determinant

_MODELING_TRANSFORM_LINE = "displacement field type:=modeling"
"""Without this line Slicer loads a field as a resampling transform, and moves models in the opposite direction."""
_GEOMETRY_FORMAT = ".12g"
"""Fewer digits than a float has, so that reading an image and writing it again reproduces the file."""


@dataclass(frozen=True, eq=False)
class VectorImage:
    """A vector at each node of a grid: a displacement field, or fiber directions."""

    grid: Grid
    vectors: Array
    """[k, j, i, 3] in LPS."""

    def compute_volume_ratio(self, points_lps: Array) -> Array:
        """Compute det F of a displacement field by central differences.

        Args:
            points_lps: Reference positions [n, 3] in mm.

        Returns:
            The ratio [n] of deformed to reference volume.
        """
        index_gradient = np.stack([np.gradient(self.vectors, axis=axis) for axis in (2, 1, 0)], -1)
        return compute_determinant(
            np.eye(3) + self.grid.interpolate_values(index_gradient, points_lps) @ np.linalg.inv(self.grid.axes)
        )

    @property
    def voxel_bytes(self) -> bytes:
        """The vectors as little-endian float32, as in an uncompressed file."""
        return np.asarray(self.vectors, "<f4").tobytes()

    def to_nrrd(self, *, displacement: bool = False, compressed: bool = False) -> bytes:
        """Serialise the image as NRRD in float32.

        Args:
            displacement: Whether to mark the file as a modeling transform for Slicer.
            compressed: Whether to use gzip encoding.

        Returns:
            The content of the file.
        """
        buffer = io.BytesIO()
        write_nrrd(
            buffer,
            np.asarray(self.vectors, "<f4"),
            self.grid,
            "vector",
            extra_lines=[_MODELING_TRANSFORM_LINE] if displacement else [],
            number_format=_GEOMETRY_FORMAT,
            compress=compressed,
        )
        return buffer.getvalue()

    @classmethod
    def from_nrrd(cls, content: bytes) -> Self:
        """Parse a file that `to_nrrd` wrote. The readers in `io` handle the NRRD files of other programs.

        Args:
            content: The content of the file.

        Returns:
            The image, in float32.
        """
        header, _, voxels = content.partition(b"\n\n")
        fields = dict(re.findall(r"^([a-z ]+): (.*)$", header.decode(), re.MULTILINE))
        _, column_count, row_count, slice_count = map(int, fields["sizes"].split())
        axes, origin = _parse_vectors(fields["space directions"]).T, _parse_vectors(fields["space origin"])[0]
        spacing = np.linalg.norm(axes, axis=0)
        vectors = np.frombuffer(gzip.decompress(voxels) if fields["encoding"] == "gzip" else voxels, "<f4")
        grid = Grid((slice_count, row_count, column_count), origin, spacing, axes / spacing)
        return cls(grid, vectors.reshape(*grid.shape, 3).copy())


def _parse_vectors(text: str) -> Array:
    return np.array([vector.split(",") for vector in re.findall(r"\((.*?)\)", text)], float)
