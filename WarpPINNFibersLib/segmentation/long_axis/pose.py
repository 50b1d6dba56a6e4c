"""The position, direction and size of a heart in a view, which define the crop that the network sees."""

from dataclasses import dataclass

import numpy as np

from ...core.geometry import Array
from .labels import Label, find_apex, find_interface_ends

CROP_SIZE = 112
"""Side length of the network's input, in pixels."""
HEART_LENGTH_PIXELS = 80
"""The distance from the left atrium's roof to the apex in a crop. It hardly changes through the cycle."""


@dataclass(frozen=True, eq=False)
class HeartPose:
    """Points and vectors are (x, y) along columns and rows, in the unit of the label map's pixels or in mm."""

    center: Array
    axis: Array
    """From the left atrium's roof to the apex, parallel to the LV's long axis."""

    @property
    def crop_matrix(self) -> Array:
        """The matrix [2, 2] that maps an offset in crop pixels, as a row vector, to one in the view."""
        x, y = self.axis / HEART_LENGTH_PIXELS
        return np.array([[y, -x], [x, y]])


def estimate_pose(labels: Array) -> HeartPose | None:
    """Return the pose, in pixels, of the heart in `labels` [rows, columns]; None if its LV cavity has no base."""
    cavity = labels == Label.CAVITY
    base_center = find_interface_ends(cavity, np.isin(labels, (Label.LEFT_ATRIUM, Label.AORTA))).mean(0)
    direction = find_apex(cavity, base_center) - base_center
    if not np.linalg.norm(direction) > 0:
        return None
    x, y = direction / np.linalg.norm(direction)
    rotation = np.array([[y, -x], [x, y]])
    rows, columns = np.nonzero((labels != Label.BACKGROUND) & (labels != Label.AORTA))
    points = np.stack([columns, rows], 1) @ rotation.T
    is_left_heart = np.isin(labels[rows, columns], (Label.MYOCARDIUM, Label.CAVITY, Label.LEFT_ATRIUM))
    center = (points.min(0) + points.max(0)) / 2
    return HeartPose(center @ rotation, np.ptp(points[is_left_heart, 1]) * rotation[1])
