"""Samples of a study that let a result recompute its fields and identify its cine."""

from dataclasses import dataclass

import numpy as np

from ..anatomy.heart import LEFT_VENTRICLE, Heart
from ..core.cine import Cine
from ..core.geometry import Array
from ..core.prepared_study import PreparedStudy
from ..core.study import STACK

LEFT_VENTRICLE_MARGIN_MM, OTHER_CHAMBERS_MARGIN_MM = 25.0, 15.0
"""The fields' margin around the left ventricle, and around any other chamber or label."""

_MAX_WALL_POINTS = 5000
_CINE_POINT_COUNT = 64
_MIN_CINE_CORRELATION = 0.999
"""The points are voxel centres, so another data type or voxel order changes the correlation only by rounding."""


@dataclass(frozen=True, eq=False)
class Probes:
    """Positions are LPS millimetres on the reference frame, as acquired."""

    field_box_mm: Array
    """[2, 3]: the minimum and maximum corner of the fields' extent, along the stack's axes from its origin."""
    wall_lps: Array
    """[n, 3]: points of every wall in random order, at which the fields are checked for errors and folding."""
    cine_lps: Array
    cine_intensities: Array
    """[frame, n]: the intensities at `cine_lps`, normalised to [0, 1]."""

    @property
    def frame_count(self) -> int:
        return len(self.cine_intensities)

    def matches_cine(self, cine: Cine) -> bool:
        """Compare a cine with the sampled intensities.

        Args:
            cine: The short-axis cine to compare.

        Returns:
            Whether it has the analysed images, in any voxel order, crop or intensity scale.
        """
        if len(cine.frames) < self.frame_count or not cine.grid.contains_points(self.cine_lps).all():
            return False
        intensities = np.ravel(
            [cine.grid.interpolate_values(frame, self.cine_lps) for frame in cine.frames[: self.frame_count]]
        )
        return bool(
            np.ptp(intensities) > 0
            and np.corrcoef(intensities, self.cine_intensities.ravel())[0, 1] > _MIN_CINE_CORRELATION
        )


def sample_probes(study: PreparedStudy, heart: Heart) -> Probes:
    """Sample a study deterministically.

    Args:
        study: The images and labels.
        heart: The anatomical model.

    Returns:
        The probes, which are identical on every run.
    """
    grid, labels, rng = study.stack.grid, study.labels, np.random.default_rng(0)
    model_points = np.concatenate([chamber.wall.points for chamber in heart.chambers.values()])
    # Label voxels are closer than the model's points to the cavity, where fields fold first.
    wall_points = np.concatenate(
        [study.breath_holds.to_acquired(model_points), grid.compute_voxel_centres(labels.myocardium)]
    )
    voxels = rng.permutation(np.argwhere(labels.left_ventricle))[:_CINE_POINT_COUNT]
    intensities = study.get_view(STACK).acquired.frames[:, *voxels.T].astype(float)
    return Probes(
        field_box_mm=_compute_field_box(study, heart),
        wall_lps=rng.permutation(wall_points)[:_MAX_WALL_POINTS].astype(np.float32),
        cine_lps=grid.to_lps(voxels[:, ::-1]),
        cine_intensities=((intensities - intensities.min()) / (np.ptp(intensities) or 1)).astype(np.float16),
    )


def _compute_field_box(study: PreparedStudy, heart: Heart) -> Array:
    grid, labels = study.stack.grid, study.labels
    masks = [
        (labels.left_ventricle, LEFT_VENTRICLE_MARGIN_MM),
        (labels.right_ventricle, OTHER_CHAMBERS_MARGIN_MM),
    ]
    regions = [(np.argwhere(mask)[:, ::-1], margin) for mask, margin in masks if mask is not None and mask.any()]
    for name, chamber in heart.chambers.items():
        surface = grid.to_index(study.breath_holds.to_acquired(chamber.wall_surface.points))
        regions.append((surface, LEFT_VENTRICLE_MARGIN_MM if name == LEFT_VENTRICLE else OTHER_CHAMBERS_MARGIN_MM))
    min_corners = [(index.min(0) - 0.5) * grid.spacing - margin * heart.scale for index, margin in regions]
    max_corners = [(index.max(0) + 0.5) * grid.spacing + margin * heart.scale for index, margin in regions]
    return np.array([np.min(min_corners, 0), np.max(max_corners, 0)])
