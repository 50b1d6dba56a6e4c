"""From the network's probabilities on one crop to one heart with a straight base, and its landmarks."""

import numpy as np
from scipy import ndimage

from ...core.geometry import Array
from ..connected_components import keep_large_components
from .labels import Label, find_apex, find_interface_ends

_BASE_BAND_PIXELS = 6
"""The distance from the line between the hinge points within which blood is assigned by its side of that line."""
_MAX_RECESS_PIXEL_COUNT = 60
"""Detached cavity within the wall becomes wall up to this area. A larger region is another organ."""
_BEYOND_BASE = [Label.LEFT_ATRIUM, Label.AORTA]


def remove_islands(probabilities: Array) -> None:
    """Keep one connected region of each chamber in `probabilities` [labels, rows, columns], in place.

    The probability of any other region goes to the background. The wall may have several parts, which touch the cavity.
    """
    labels = probabilities.argmax(0)
    blood_pool = _find_left_blood_pool(labels)
    cavity = keep_large_components(blood_pool & (labels == Label.CAVITY), min_fraction=1)
    components, _ = ndimage.label((labels == Label.CAVITY) | (labels == Label.MYOCARDIUM), np.ones((3, 3)))
    left_ventricle = components == components[cavity].max(initial=-1)
    for label in list(Label)[1:]:
        region = labels == label
        if label == Label.MYOCARDIUM:
            component = region & left_ventricle
        elif label in (Label.CAVITY, Label.AORTA):
            component = keep_large_components(region & blood_pool, min_fraction=1)
        else:  # Prefer the left atrium that touches the cavity. The right heart is never in this blood pool.
            is_in_pool = region & blood_pool
            component = keep_large_components(is_in_pool if is_in_pool.any() else region, min_fraction=1)
        if (islands := region & ~component).any():
            islands = ndimage.binary_dilation(islands) & ~component
            is_recess = label == Label.CAVITY and islands.sum() <= _MAX_RECESS_PIXEL_COUNT
            is_in_wall = is_recess and (islands & left_ventricle)
            probabilities[Label.MYOCARDIUM] += probabilities[label] * is_in_wall
            probabilities[Label.BACKGROUND] += probabilities[label] * (islands ^ is_in_wall)
            probabilities[label][islands] = 0


def fill_holes(probabilities: Array) -> None:
    """Give each chamber in `probabilities` [labels, rows, columns] all pixels that it encloses, in place."""
    labels = probabilities.argmax(0)
    for label in (Label.RIGHT_VENTRICLE, Label.CAVITY, Label.LEFT_ATRIUM, Label.RIGHT_ATRIUM):
        components, component_count = ndimage.label(np.pad(labels != label, 1, constant_values=True))
        if component_count > 1:
            holes = components[1:-1, 1:-1] > 1  # The first component is the exterior.
            probabilities[:, holes] = 0
            probabilities[label, holes] = 1


def find_landmarks(probabilities: Array) -> Array:
    """Find the landmarks in `probabilities` [labels, rows, columns] of a crop in which the apex points down.

    Returns:
        Points [5, 2] as (column, row): both ends of the LV's base and both tricuspid hinges, each pair from left to
        right, and the apex. A landmark is NaN if the chambers that define it are missing.
    """
    # Sharpening keeps a diffuse overlap of two chambers from counting as their interface, yet is continuous.
    probabilities = np.square(np.square(np.square(probabilities)))
    probabilities /= probabilities.sum(0)
    mitral = find_interface_ends(probabilities[Label.CAVITY], probabilities[_BEYOND_BASE].sum(0))
    tricuspid = find_interface_ends(probabilities[Label.RIGHT_VENTRICLE], probabilities[Label.RIGHT_ATRIUM])
    apex = find_apex(probabilities[Label.CAVITY], mitral.mean(0))
    return np.vstack([*(hinges[hinges[:, 0].argsort()] for hinges in (mitral, tricuspid)), apex])


def straighten_base(probabilities: Array, hinges: Array, apex: Array) -> None:
    """Make the LV cavity end on the line between the hinge points, in place.

    Args:
        probabilities: [labels, rows, columns].
        hinges: Points [2, 2] as (column, row).
        apex: A point on the cavity's side of the line. If it is NaN, nothing changes.
    """
    if np.isnan(apex).any():
        return
    center, half_length = hinges.mean(0), np.linalg.norm(hinges[1] - hinges[0]) / 2
    tangent = (hinges[1] - center) / half_length
    normal = np.array([-tangent[1], tangent[0]])
    normal *= np.sign(normal @ (apex - center))
    rows, columns = np.nonzero(probabilities[Label.CAVITY] + probabilities[_BEYOND_BASE].sum(0) > 0.05)
    offsets = np.stack([columns, rows], 1) - center
    distances = offsets @ normal
    is_in_band = (abs(distances) < _BASE_BAND_PIXELS) & (abs(offsets @ tangent) < half_length)
    rows, columns = rows[is_in_band], columns[is_in_band]
    band = probabilities[:, rows, columns]
    beyond_base = band[_BEYOND_BASE] + 1e-9
    blood = band[Label.CAVITY] + beyond_base.sum(0)
    band[Label.CAVITY] = blood * np.clip(0.5 + distances[is_in_band] / 2, 0, 1)
    band[_BEYOND_BASE] = (blood - band[Label.CAVITY]) * beyond_base / beyond_base.sum(0)
    probabilities[:, rows, columns] = band


def _find_left_blood_pool(labels: Array) -> Array:
    """Find the connected cavity and atrium or aorta. A stomach may resemble a larger cavity, but has no atrium."""
    cavity, beyond_base = labels == Label.CAVITY, np.isin(labels, _BEYOND_BASE)
    components, component_count = ndimage.label(cavity | beyond_base, np.ones((3, 3)))
    cavity_areas, other_areas = (
        np.bincount(components[mask], minlength=component_count + 1) for mask in (cavity, beyond_base)
    )
    return (components == (cavity_areas * (other_areas + 1)).argmax()) & (components > 0)  # type: ignore[no-any-return]
