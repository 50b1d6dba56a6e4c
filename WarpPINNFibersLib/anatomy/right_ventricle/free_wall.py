"""The right ventricle's smooth endocardium and thin free wall."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from ...core.geometry import Array, Surface, normalise_vectors
from ..directions import compute_wall_directions
from ..heart import Region, Regions, WallPoints
from ..splines import evaluate_smoothing_spline, interpolate_rows
from ..triangulation import build_capped_tube, triangulate_rings
from .outlines import FREE_WALL_POINT_COUNT, CavityOutlines

FREE_WALL_REGIONS = Regions(
    groups=(Region("global", "Free wall", (1, 2, 3)),),
    segments=tuple(
        Region(level, f"{level.capitalize()} free wall", (number,))
        for number, level in enumerate(("basal", "mid", "apical"), 1)
    ),
)
DEFAULT_THICKNESS_MM = 3.0
"""Thickness of a typical free wall, which cine images do not resolve."""
MIN_THICKNESS_MM = 1.5
"""Lower bound for a labelled wall, so that a gap in the label leaves no hole."""
SMOOTHING_MM = 3.0
"""Axial smoothing length. The label is noisier than the left ventricle's, and noise must not affect directions."""
ROW_COUNT, CAP_ROW_COUNT = 31, 5
INSERTION_POINT_COUNT = 2
"""Outline points excluded at each end of the free wall, where it merges with the left ventricle."""
APICAL_EXTENSION_SLABS = 0.1
CAP_LENGTH_SLABS = 1.5 * (0.5 - APICAL_EXTENSION_SLABS)
"""The wall's extension beyond the first slice and the cap together enclose the volume of half a slab."""
LAYER_DEPTHS = (0.25, 0.75)


@dataclass(frozen=True, eq=False)
class FreeWall:
    """Model of the free wall. Heights are in mm along the slice normal."""

    outlines: CavityOutlines
    """Outlines of the slices that show the complete free wall."""
    slab_mm: float
    """Length of ventricle that one slice represents."""
    apex: float
    base: float
    """`apex` and `base` are estimated if no slice reaches them. They only define the levels."""
    closed_apex: bool
    normal: Array
    long_axis: Array
    handedness: int
    scale: float

    @property
    def top(self) -> float:
        """The height at which the wall ends."""
        return float(self.outlines.heights[-1] + self.slab_mm / 2)

    @cached_property
    def heights(self) -> Array:
        """Heights [ROW_COUNT] of the wall's rows. The apical cap is excluded, because it has no strain directions."""
        return np.linspace(
            self.outlines.heights[0] - self.slab_mm * (APICAL_EXTENSION_SLABS if self.closed_apex else 0.5),
            self.top,
            ROW_COUNT,
        )

    @cached_property
    def rings(self) -> Array:
        """Endocardial outlines [ROW_COUNT, points, 3], extruded along the normal beyond the outermost slices."""
        outline_heights, points = self.outlines.heights, self.outlines.points
        clipped_heights = np.clip(self.heights, outline_heights[0], outline_heights[-1])
        rings = evaluate_smoothing_spline(
            outline_heights, points.reshape(len(outline_heights), -1), clipped_heights, SMOOTHING_MM * self.scale
        )
        return rings.reshape(ROW_COUNT, -1, 3) + np.multiply.outer(self.heights - clipped_heights, self.normal)[:, None]

    @cached_property
    def cap(self) -> Array:
        """Rings [n, points, 3] that close the apex as half an ellipsoid."""
        if not self.closed_apex:
            return self.rings[:0]
        first_ring, angles = self.rings[0], np.linspace(0.05, np.pi / 2, CAP_ROW_COUNT, endpoint=False)[:, None, None]
        tip = (first_ring.mean(0) + first_ring[FREE_WALL_POINT_COUNT:].mean(0)) / 2
        return (
            tip + np.sin(angles) * (first_ring - tip) - np.cos(angles) * CAP_LENGTH_SLABS * self.slab_mm * self.normal
        )

    @cached_property
    def _sheet(self) -> tuple[Array, Array, Array]:
        """The endocardium [..., 3], outward normals [..., 3] and thickness [...] on the wall's rows and columns."""
        free_columns = slice(INSERTION_POINT_COUNT, FREE_WALL_POINT_COUNT - INSERTION_POINT_COUNT)
        axial_tangents, ring_tangents = np.gradient(self.rings[:, :FREE_WALL_POINT_COUNT], axis=(0, 1))
        normals = self.handedness * normalise_vectors(np.cross(axial_tangents, ring_tangents))
        normals = normalise_vectors(ndimage.gaussian_filter(normals, (1, 1, 0), mode="nearest"))[:, free_columns]
        has_wall_label = self.outlines.wall_widths.any(1)
        if not has_wall_label.any():
            return self.rings[:, free_columns], normals, np.full(normals.shape[:2], DEFAULT_THICKNESS_MM * self.scale)
        widths = interpolate_rows(
            self.outlines.wall_widths[has_wall_label, free_columns], self.outlines.heights[has_wall_label], self.heights
        )
        thickness = widths * np.linalg.norm(np.cross(normals, self.normal), axis=-1)
        return self.rings[:, free_columns], normals, np.maximum(thickness, MIN_THICKNESS_MM * self.scale)

    @property
    def ring_thickness(self) -> Array:
        """The wall's thickness at each point of `rings`; 0 along the septum."""
        return np.pad(
            self._sheet[2],
            ((0, 0), (INSERTION_POINT_COUNT, self.rings.shape[1] - FREE_WALL_POINT_COUNT + INSERTION_POINT_COUNT)),
        )

    def build_wall_points(self) -> WallPoints:
        """Return two layers of wall points, at the centre of each cell between rows and columns."""
        endocardium, normals, thickness = self._sheet
        layers = endocardium + np.multiply.outer(LAYER_DEPTHS, thickness)[..., None] * normals
        diagonals = layers[:, 1:, 1:] - layers[:, :-1, :-1], layers[:, :-1, 1:] - layers[:, 1:, :-1]
        volumes = np.linalg.norm(np.cross(*diagonals), axis=-1) / 2 * _compute_cell_means(thickness) / len(LAYER_DEPTHS)
        sheet = (
            _compute_cell_means(endocardium),
            normalise_vectors(_compute_cell_means(normals)),
            _compute_cell_means(thickness),
        )
        return self._sample_anatomy(*sheet, volumes.ravel(), LAYER_DEPTHS)

    def build_wall_surface(self) -> tuple[Surface, WallPoints]:
        """Return the closed surface, and the anatomy at its vertices: endocardial first, then epicardial."""
        thickness = self._sheet[2]
        vertices = self._sample_anatomy(*self._sheet, np.zeros(2 * thickness.size), (0.0, 1.0))
        inner, outer = np.arange(2 * thickness.size).reshape(2, *thickness.shape)
        rings = np.hstack([outer, inner[:, ::-1]])
        # Close each end with a strip between the two layers: add a ring collapsed onto the inner layer.
        collapsed_rings = np.hstack([inner, inner[:, ::-1]])
        triangles = triangulate_rings(np.vstack([collapsed_rings[0], rings, collapsed_rings[-1]]), self.handedness)
        return Surface(vertices.points, triangles), vertices

    def build_cavity_surface(self, outflow: CavityOutlines) -> Surface:
        """Return the closed cavity surface, with each `outflow` outline above the wall added as a slab."""
        slabs = [points + side * self.slab_mm / 2 * self.normal for points in outflow.points for side in (-1, 1)]
        return build_capped_tube(np.array([*self.cap, *self.rings, *slabs]), self.handedness)

    def _sample_anatomy(
        self, endocardium: Array, normals: Array, thickness: Array, volumes: Array, depths: tuple[float, ...]
    ) -> WallPoints:
        def repeat_per_depth(values: Array) -> Array:
            return np.concatenate([values.reshape(thickness.size, *values.shape[2:])] * len(depths))

        depth, radial = np.repeat(depths, thickness.size), repeat_per_depth(normals)
        circumferential, longitudinal = compute_wall_directions(radial, self.long_axis, self.handedness)
        # Round, so that all rim vertices have exactly the same height.
        height = repeat_per_depth(
            np.clip((endocardium @ self.normal - self.apex) / (self.base - self.apex), 0, 1)
        ).round(9)
        return WallPoints(
            points=repeat_per_depth(endocardium) + (depth * repeat_per_depth(thickness))[:, None] * radial,
            volumes=volumes,
            depth=depth,
            height=height,
            radial=radial,
            circumferential=circumferential,
            longitudinal=longitudinal,
            fiber=circumferential,
            helix_degrees=np.zeros(len(depth)),
            segment=3 - np.digitize(height, (1 / 3, 2 / 3)),
            fiber_trusted=np.zeros(len(depth), bool),
        )


def _compute_cell_means(values: Array) -> Array:
    return (values[1:, 1:] + values[1:, :-1] + values[:-1, 1:] + values[:-1, :-1]) / 4
