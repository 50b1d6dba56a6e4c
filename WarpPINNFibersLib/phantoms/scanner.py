"""Simulates the acquisition: averages thin planes into slices, then adds coil shading, gain drift and noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..core.cine import Cine
from ..core.errors import InputError
from ..core.geometry import Array, Grid
from .chambers import Chambers
from .heart_space import Placement
from .kinematics import Deformation
from .scan import Scan
from .tissues import Tissues

MAX_PLANE_SPACING_MM = 1.5
"""A slice is the mean of planes at most this far apart, or a pixel apart where pixels are larger."""
BLOOD_PIXEL_VALUE = 400
"""The stored pixel value of blood, as on a typical scanner."""
MAX_VOXELS = 50_000_000
"""A larger cine would need gigabytes of memory and minutes to render."""
MAX_FAT_DISTANCE_MM = 12
"""The maximum distance from the chambers of any tissue that moves with the heart."""


@dataclass(frozen=True, eq=False)
class Scanner:
    """Acquires the cines of one heart with one protocol."""

    scan: Scan
    placement: Placement
    tissues: Tissues

    def acquire_cine(
        self, grid: Grid, offsets_lps: Array, deformations: Sequence[Deformation], rng: np.random.Generator
    ) -> Cine:
        """Render one cine.

        Args:
            grid: The geometry of the slices.
            offsets_lps: The heart's breath-hold offset [k, 3] in each slice, in mm.
            deformations: The deformation of each frame.
            rng: The source of the noise and of the gain drift.

        Returns:
            The cine, with integer pixel values.

        Raises:
            InputError: If the cine would have more than `MAX_VOXELS` voxels.
        """
        scan = self.scan
        if (voxel_count := len(deformations) * math.prod(grid.shape)) > MAX_VOXELS:
            raise InputError(
                f"A synthetic cine can have at most {MAX_VOXELS:,} voxels; got {voxel_count:,}. "
                "Reduce `frames`, or increase `pixel_mm` or `thickness_mm`."
            )
        centres = grid.compute_voxel_centres().reshape(*grid.shape, 3)
        slices = [
            self._render_slice(slice_centres, grid.normal, offset, deformations)
            for slice_centres, offset in zip(centres, offsets_lps, strict=True)
        ]
        signal = np.stack(slices, axis=1)
        if scan.realistic:
            signal *= _compute_coil_shading((centres - self.placement.centre_lps) / scan.scale) * _sample_gain_drift(
                signal.shape, rng
            )
        real, imaginary = scan.noise_level * rng.standard_normal((2, *signal.shape), np.float32)
        frames = np.rint(BLOOD_PIXEL_VALUE * np.hypot(signal + real, imaginary))  # The magnitude's noise is Rician.
        interval = (
            1 / len(deformations)
            if scan.whole_cycle
            else (deformations[1].state.phase - deformations[0].state.phase) % 1
        )
        return Cine(
            frames, grid, np.arange(len(deformations)) * interval * scan.cycle_ms, scan.thickness_mm * scan.scale
        )

    def _render_slice(
        self, centres_lps: Array, normal: Array, offset_lps: Array, deformations: Sequence[Deformation]
    ) -> Array:
        """Render noiseless frames [t, j, i] at pixel centres [j, i, 3]. In-plane edges are one pixel wide."""
        scan, placement, edge_width_mm = self.scan, self.placement, float(self.scan.pixel_mm)
        plane_count = math.ceil(scan.thickness_mm / max(MAX_PLANE_SPACING_MM, edge_width_mm))
        depths = ((np.arange(plane_count) + 0.5) / plane_count - 0.5) * scan.thickness_mm * scan.scale
        acquired_lps = (centres_lps + depths[:, None, None, None] * normal).reshape(-1, 3)
        points, unshifted_points = (
            placement.to_heart(lps).astype(np.float32) for lps in (acquired_lps - offset_lps, acquired_lps)
        )
        image = self.tissues.render_background(points, unshifted_points, edge_width_mm)
        is_near = _is_near_heart(points, deformations, edge_width_mm)
        near_points, background = np.ascontiguousarray(points[:, is_near]), image[is_near]
        frames = []
        for deformation in deformations:
            image[is_near] = self.tissues.paint_heart(background, Chambers(deformation, near_points), edge_width_mm)
            frames.append(image.reshape(plane_count, *centres_lps.shape[:2]).mean(0))
        return np.stack(frames)


def _is_near_heart(points: Array, deformations: Sequence[Deformation], edge_width_mm: float) -> Array:
    """Return the mask of the points that the heart covers at any phase. Only these are painted on every frame."""
    sorted_deformations = sorted(deformations, key=lambda deformation: deformation.state.narrowing)
    diastolic_distance, systolic_distance = (
        Chambers(deformation, points).whole_heart for deformation in (sorted_deformations[0], sorted_deformations[-1])
    )
    return np.minimum(diastolic_distance, systolic_distance) < MAX_FAT_DISTANCE_MM + edge_width_mm


def _compute_coil_shading(relative_points_lps: Array) -> Array:
    """Compute a gain that increases towards the anterior coil, by a quarter across the left ventricle."""
    return np.exp(relative_points_lps @ np.array([0.001, -0.0035, 0.0]))


def _sample_gain_drift(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Sample a gain [t, k, 1, 1] that differs by slice, oscillates, and is higher before the steady state."""
    frame_count, slice_count = shape[:2]
    time = np.arange(frame_count)[:, None] / frame_count
    oscillation = 0.03 * np.sin(2 * np.pi * (time + rng.random(slice_count)))
    gain = 1 + rng.normal(0, 0.03, slice_count) + oscillation + 0.08 * np.exp(-time / 0.12)
    return gain[..., None, None]
