"""Random 2-, 3- and 4-chamber views as tissue and label maps. Coordinates are as in drawing.py."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from WarpPINNFibersLib.core.geometry import Array
from WarpPINNFibersLib.segmentation.long_axis.labels import Label

from .drawing import Canvas, Tissue, build_blob, compute_normals, interpolate_spline, rotate_points
from .ventricle import Ventricle, build_ventricle, draw_valve, draw_ventricle

_ORGANS = (Tissue.LIVER, Tissue.VISCERA, Tissue.VISCERA, Tissue.MUSCLE, Tissue.FLUID, Tissue.SIGNAL_VOID)


def draw_view(seed: int | tuple[int, ...], view_name: str) -> Array:
    """Draw a random heart and its surroundings.

    Args:
        seed: Determines the anatomy and the cardiac phase.
        view_name: "2ch", "3ch" or "4ch".

    Returns:
        The rasters of `Canvas.to_array`.
    """
    rng, canvas = np.random.default_rng(seed), Canvas()
    ventricle = build_ventricle(rng, view_name)
    {"2ch": _draw_two_chamber, "3ch": _draw_three_chamber, "4ch": _draw_four_chamber}[view_name](canvas, rng, ventricle)
    return canvas.to_array()


def _draw_two_chamber(canvas: Canvas, rng: np.random.Generator, ventricle: Ventricle) -> None:
    hinges = ventricle.endocardium[[0, -1]]
    height, width = _sample_atrium_size(rng, ventricle)
    atrium = _build_atrium(
        rng, ventricle.contraction, hinges, height, width * rng.uniform(0.85, 1.3), rng.normal(-0.1, 0.25)
    )
    silhouette = np.vstack([ventricle.epicardium, atrium[::-1]])
    _draw_lung_vessels(canvas, rng)
    if rng.random() < 0.9:
        _draw_abdomen(canvas, rng, ventricle.get_point(1, 0.5, 1), rng.normal(12, 12))
    _draw_chest_wall(canvas, rng, silhouette, rng.uniform(95, 160))
    if rng.random() < 0.5:
        _draw_descending_aorta(canvas, rng, hinges[1] + np.array([rng.uniform(15, 40), -rng.uniform(15, 45)]), True)
    _draw_pericardium(canvas, rng, silhouette)
    center = _get_arc_point(atrium, rng.uniform(0.25, 0.42))
    for _ in range(rng.integers(3)):  # The pulmonary artery and the aortic arch.
        center = center + rotate_points([-rng.uniform(20, 30), 0], rng.uniform(0, 60))
        canvas.fill_polygon(build_blob(rng, center, rng.uniform(12, 22, 2), 0.2), Tissue.FAT)
        _draw_vessel(canvas, build_blob(rng, center, rng.uniform(8, 16) * rng.uniform(1, 1.3, 2), 0.04))
    _draw_groove(canvas, rng, ventricle.get_point(-1, 0.02, 1) + np.array([-2, -4]), rng.uniform(1, 3))
    _draw_groove(canvas, rng, ventricle.get_point(1, 0, 1) + np.array([2, -7]), rng.uniform(2, 6))
    _draw_atrium(canvas, rng, atrium, Label.LEFT_ATRIUM, [(0.3, 0.48, 0.55), (0.5, 0.75, 0.3)])
    if rng.random() < 0.8:
        _draw_appendage(canvas, rng, _get_arc_point(atrium, rng.uniform(0.13, 0.24)), ventricle, -1)
    draw_ventricle(canvas, rng, ventricle, has_septum=False)
    draw_valve(canvas, rng, hinges, ventricle.is_valve_open)


def _draw_three_chamber(canvas: Canvas, rng: np.random.Generator, ventricle: Ventricle) -> None:
    septal_hinge, posterior_hinge = ventricle.endocardium[[0, -1]]
    junction = septal_hinge + rng.uniform(0.4, 0.52) * (posterior_hinge - septal_hinge)
    tilt_degrees = rng.uniform(8, 42)
    direction = rotate_points([0, -1], -tilt_degrees)
    aorta = _build_aorta(rng, np.array([septal_hinge, junction]), direction)
    height, width = _sample_atrium_size(rng, ventricle)
    mitral_hinges = np.array([junction + np.array([1, 0]), posterior_hinge])
    shear = -np.tan(np.radians(tilt_degrees)) * rng.uniform(0.2, 1) + 0.18
    atrium = _build_atrium(
        rng, ventricle.contraction, mitral_hinges, height * rng.uniform(1, 1.25), width * rng.uniform(0.6, 1.1), shear
    )
    outlet = septal_hinge + rng.uniform(0, 24) * direction
    depth = rng.uniform(13, 34) * (1 - 0.3 * ventricle.contraction)
    apex_level = rng.uniform(0.25, 0.85)
    septum = [ventricle.get_point(-1, level, 0.6) for level in apex_level * np.array([0.2, 0.6, 1])]
    free_wall = [
        ventricle.get_point(-1, 0.65 * apex_level, 1) - [depth * rng.uniform(0.35, 0.8), 0],
        ventricle.get_point(-1, 0.15 * apex_level, 1) - [depth, 0],
        outlet - [depth * rng.uniform(0.6, 1) + 3, 0],
    ]
    right_ventricle = interpolate_spline([*septum, *free_wall, outlet - [4, 2]], is_closed=True)
    silhouette = np.vstack([interpolate_spline(free_wall[::-1]), ventricle.epicardium[30:], atrium[::-1]])
    _draw_lung_vessels(canvas, rng)
    if rng.random() < 0.55:
        _draw_abdomen(
            canvas, rng, ventricle.get_point(1, 0.65, 1) + np.array([rng.uniform(0, 15), 0]), rng.normal(30, 12)
        )
    _draw_chest_wall(canvas, rng, silhouette, rng.uniform(135, 185))
    _draw_pericardium(canvas, rng, silhouette)
    _draw_descending_aorta(canvas, rng, _get_arc_point(atrium, rng.uniform(0.6, 0.85)) + np.array([16, -5]), False)
    if rng.random() < 0.7:  # The right pulmonary artery.
        center = _get_arc_point(atrium, 0.45) + rng.uniform(10, 18) * direction
        _draw_vessel(canvas, build_blob(rng, center, rng.uniform(7, 12, 2), 0.05))
    if rng.random() < 0.4:  # The right atrial appendage or the superior caval vein.
        center = outlet + rng.uniform(15, 30) * direction - [rng.uniform(8, 16), 0]
        _draw_vessel(canvas, build_blob(rng, center, rng.uniform(4, 12, 2), 0.2))
    _draw_groove(canvas, rng, ventricle.get_point(1, 0, 1) + np.array([2, -6]), rng.uniform(1.5, 5))
    _draw_right_ventricle(canvas, rng, right_ventricle, right_ventricle[12:31], ventricle.contraction, 0.4)
    _draw_atrium(canvas, rng, atrium, Label.LEFT_ATRIUM, [(0.45, 0.7, 0.5), (0.65, 0.8, 0.2)])
    canvas.draw_line(aorta, rng.uniform(3, 8), _choose_tissue(rng, [Tissue.VESSEL_WALL, Tissue.MYOCARDIUM]))
    canvas.fill_polygon(aorta, Tissue.AORTIC_BLOOD, Label.AORTA)
    canvas.fill_muscle(aorta, 0)
    draw_ventricle(canvas, rng, ventricle, has_septum=True)
    draw_valve(canvas, rng, mitral_hinges, ventricle.is_valve_open)
    aortic_hinges = np.array([septal_hinge + rng.uniform(0, 3) * direction, junction + rng.uniform(2, 9) * direction])
    draw_valve(canvas, rng, aortic_hinges, not ventricle.is_valve_open and rng.random() < 0.6, flow_sign=-1)


def _draw_four_chamber(canvas: Canvas, rng: np.random.Generator, ventricle: Ventricle) -> None:
    hinges, contraction = ventricle.endocardium[[0, -1]], ventricle.contraction
    height, width = _sample_atrium_size(rng, ventricle)
    left_atrium = _build_atrium(
        rng, ventricle.contraction, hinges, height, width * rng.uniform(0.8, 1.25), rng.normal(-0.08, 0.22)
    )
    dilatation = 1 + (rng.random() < 0.2) * rng.uniform(0, 0.5)
    septal_level = rng.uniform(0.02, 0.13)
    septal_hinge = ventricle.get_point(-1, septal_level, 1)
    annulus = rotate_points([-rng.uniform(26, 42) * dilatation, 0], rng.normal(2 - 14 * contraction, 10))
    tricuspid_hinges = np.array([septal_hinge + annulus, septal_hinge])
    apex_level = min(rng.uniform(0.72, 1) - 0.1 * contraction * rng.random(), 0.95)
    apex = ventricle.get_point(-1, apex_level, 1)
    fractions = np.array([0.16, 0.45, 0.75, 0.97])
    profile = np.array([1.15, 1.05, 0.75, 0.33]) ** rng.uniform(0.6, 1.5) * rng.normal(1, 0.08, 4)
    widths = -annulus[0] * profile * rng.uniform(0.8, 1.3) * (1 - contraction * np.array([0.15, 0.35, 0.45, 0.45]))
    points = np.array(
        [ventricle.get_point(-1, level, 1) for level in septal_level + fractions * (apex_level - septal_level)]
    )
    points += np.stack([-widths, annulus[1] * (1 - fractions)], 1)
    points[:, 0] = np.maximum(points[:, 0], tricuspid_hinges[0, 0] - rng.uniform(4, 14))
    free_wall = interpolate_spline([tricuspid_hinges[0], *points, apex])
    septum = [ventricle.get_point(-1, level, 0.6) for level in np.linspace(apex_level, septal_level, 10)]
    right_ventricle = np.vstack([free_wall, septum, septal_hinge])
    right_height = height * rng.uniform(0.7, 1.1) + 5
    right_width = max(width * rng.uniform(0.85, 1.15) * dilatation, 1.15 * np.linalg.norm(annulus))
    right_atrium = _build_atrium(
        rng, ventricle.contraction, tricuspid_hinges, right_height, right_width, rng.normal(-0.05, 0.14)
    )
    right_atrium[:, 0] -= rng.uniform(2, 11) * np.sin(np.linspace(0, np.pi, len(right_atrium))) ** 0.7
    # Extend the right atrium to the interatrial septum. The left atrium is drawn over it.
    crux = np.vstack([right_atrium[-22:], hinges[0], left_atrium[: rng.integers(12, 20)]])
    silhouette = np.vstack([right_atrium[24::-1], free_wall[:-4], ventricle.epicardium[40:], left_atrium[:18:-1]])
    _draw_lung_vessels(canvas, rng)
    if rng.random() < 0.35:  # The dome of the liver.
        center = _get_arc_point(right_atrium, 0.25) - [rng.uniform(15, 45), rng.normal(0, 15)]
        canvas.fill_polygon(build_blob(rng, center, rng.uniform(25, 50, 2)), Tissue.LIVER)
    _draw_chest_wall(canvas, rng, silhouette, rng.uniform(110, 160))
    _draw_pericardium(canvas, rng, silhouette)
    _draw_descending_aorta(canvas, rng, _get_arc_point(left_atrium, rng.uniform(0.6, 0.85)) + np.array([16, -7]), False)
    _draw_groove(canvas, rng, ventricle.get_point(1, 0, 1) + np.array([2, -5]), rng.uniform(1, 4.5))
    _draw_groove(canvas, rng, tricuspid_hinges[0] - [5, -1], rng.uniform(1, 2.5))
    _draw_right_ventricle(canvas, rng, right_ventricle, free_wall, contraction, 1)
    _draw_atrium(canvas, rng, right_atrium, Label.RIGHT_ATRIUM, [(0.4, 0.6, 0.12)])
    canvas.fill_polygon(crux, Tissue.RA_BLOOD, Label.RIGHT_ATRIUM)
    if rng.random() < 0.5:  # The crista terminalis.
        center = _get_arc_point(right_atrium, rng.uniform(0.2, 0.5))
        canvas.fill_muscle(build_blob(rng, center, rng.uniform(1.5, 5, 2), 0.2), rng.uniform(0.4, 1))
    septum_mm = rng.uniform(2.5, 8)
    offset_septum = left_atrium[:22] - septum_mm / 2 * compute_normals(left_atrium)[:22]
    canvas.fill_polygon(np.vstack([offset_septum, left_atrium[21::-1]]), Tissue.MYOCARDIUM, Label.BACKGROUND)
    _draw_atrium(canvas, rng, left_atrium, Label.LEFT_ATRIUM, [(0.36, 0.5, 0.7), (0.6, 0.78, 0.6)])
    if rng.random() < 0.4:  # Signal dropout at the oval fossa.
        canvas.draw_line(left_atrium[rng.integers(6, 10) : rng.integers(11, 16)] - [1, 0], 3, Tissue.LA_BLOOD)
    if rng.random() < 0.2:
        _draw_appendage(canvas, rng, _get_arc_point(left_atrium, rng.uniform(0.8, 0.88)), ventricle, 1)
    if rng.random() < 0.15:  # An anterior plane, which sections the aortic root.
        radii = rng.uniform(7, 13, 2)
        root = build_blob(rng, hinges[0] + np.array([rng.uniform(-6, 4), -0.8 * radii.mean()]), radii)
        canvas.draw_line(root, rng.uniform(1.5, 5), Tissue.VESSEL_WALL)
        canvas.fill_polygon(root, Tissue.AORTIC_BLOOD, Label.AORTA)
    draw_ventricle(canvas, rng, ventricle, has_septum=True)
    draw_valve(canvas, rng, hinges, ventricle.is_valve_open)
    draw_valve(canvas, rng, tricuspid_hinges, ventricle.is_valve_open)


def _sample_atrium_size(rng: np.random.Generator, ventricle: Ventricle) -> tuple[float, float]:
    """Return the height and the width in mm. An atrium fills while the ventricle contracts."""
    scale = rng.uniform(0.85, 1.15) + (rng.random() < 0.25) * rng.uniform(0, 0.45)
    height = rng.uniform(27, 46) + 18 * ventricle.contraction
    return scale * height, scale * (rng.uniform(32, 47) + 10 * ventricle.contraction)


def _build_atrium(
    rng: np.random.Generator, contraction: float, hinges: Array, height: float, width: float, shear: float
) -> Array:
    """Return the border [49, 2] from the first of `hinges` over the roof to the second."""
    span = hinges[1] - hinges[0]
    annulus = np.linalg.norm(span)
    roof_width = rng.uniform(0.65, 1.1)
    x = np.array([-1, -1, -roof_width * 0.85, 0, roof_width * 0.85, 1, 1]) * width / 2
    x[[0, -1]] = (x[[0, -1]] + np.array([-0.5, 0.5]) * annulus) / 2
    if rng.random() < 0.6 * (1 - contraction):
        # An emptied atrium narrows above the annulus, so the hinges are not the narrowest point of the blood pool.
        x[[0, -1]] = np.array([-0.5, 0.5]) * annulus * rng.uniform(0.6, 1.05, 2)
        x[[1, -2]] *= rng.uniform(0.7, 1, 2)
    y = -height * np.array([0.2, 0.52, 0.87, rng.uniform(0.9, 1.03), 0.87, 0.52, 0.2])
    points = np.stack([x - shear * y, y], 1) + rng.normal(0, rng.uniform(1, 3), (7, 2)) * [
        [0.5],
        [1],
        [1],
        [1],
        [1],
        [1],
        [0.5],
    ]
    points = rotate_points(points, 0.6 * np.degrees(np.arctan2(span[1], span[0]))) + hinges.mean(0)
    return interpolate_spline([hinges[0], *points, hinges[1]])


def _build_aorta(rng: np.random.Generator, hinges: Array, direction: Array) -> Array:
    """Return the outline of the aortic root and the ascending aorta, from the first of `hinges` to the second."""
    radius = np.linalg.norm(hinges[1] - hinges[0]) / 2
    length, curvature = rng.uniform(40, 85), rng.uniform(-0.001, 0.006)
    distances = np.array([13, 26, (26 + length) / 2, length, length + 8])
    radii = radius * rng.uniform(1, 1.3) * np.array([rng.uniform(1.1, 1.3), 1, 1.05, rng.uniform(0.7, 1.1), 0.3])
    across = rotate_points(direction, 90)
    centers = hinges.mean(0) + np.outer(distances, direction) + np.outer(curvature * distances**2, across)
    offsets = np.outer(radii, across)
    return interpolate_spline([hinges[0], *(centers - offsets), *(centers + offsets)[::-1], hinges[1]])


def _get_arc_point(curve: Array, fraction: float) -> Array:
    return curve[round(fraction * (len(curve) - 1))]  # type: ignore[no-any-return]


def _draw_atrium(
    canvas: Canvas, rng: np.random.Generator, border: Array, label: Label, veins: list[tuple[float, float, float]]
) -> None:
    """Draw an atrium with unlabelled `veins`, each given by its range of positions on `border` and its probability."""
    blood = Tissue.LA_BLOOD if label == Label.LEFT_ATRIUM else Tissue.RA_BLOOD
    canvas.draw_line(border, rng.uniform(2, 6), Tissue.VESSEL_WALL)
    for start, stop, probability in veins:
        if rng.random() < probability:
            ostium = _get_arc_point(border, rng.uniform(start, stop))
            step = ostium - border.mean(0)
            step = rotate_points(step / np.linalg.norm(step), rng.normal(0, 22)) * rng.uniform(4, 14)
            width_mm = rng.uniform(6, 14)
            path = np.array([ostium - step / np.linalg.norm(step) * 4, ostium + step])
            canvas.draw_line(path, width_mm + 2, Tissue.VESSEL_WALL)
            for _ in range(rng.integers(1, 4)):
                branch = path[1] + np.cumsum([[0, 0], *(rotate_points(step, rng.normal(0, 35)) for _ in range(2))], 0)
                canvas.draw_line(interpolate_spline(branch), width_mm * rng.uniform(0.2, 0.7), blood)
            canvas.draw_line(path, width_mm, blood)
    canvas.fill_polygon(border, blood, label)
    canvas.fill_muscle(border, 0)


def _draw_appendage(canvas: Canvas, rng: np.random.Generator, ostium: Array, ventricle: Ventricle, side: int) -> None:
    """Draw the unlabelled left atrial appendage, which curves over the base of the wall on `side`."""
    width_mm = rng.uniform(6, 13) + 4 * ventricle.contraction
    neck = ostium + np.array([side * rng.uniform(7, 16), rng.uniform(-6, 2)])
    tip = ventricle.get_point(side, rng.uniform(0.02, 0.22), 1) + np.array(
        [side * rng.uniform(7, 15), -rng.uniform(0, 9)]
    )
    path = interpolate_spline([ostium - [side * 3, 0], neck, tip])[: rng.integers(8, 14)]
    canvas.draw_line(path[5:], width_mm + 1, Tissue.VESSEL_WALL)
    canvas.draw_line(path[:7], width_mm, Tissue.LA_BLOOD)
    canvas.draw_line(path[6:], width_mm * rng.uniform(0.5, 0.9), Tissue.LA_BLOOD)
    for point in path[5:]:
        canvas.draw_muscle(point + rng.normal(0, 3, (2, 2)), rng.uniform(1, 2.5), rng.uniform(0, 0.8))


def _draw_right_ventricle(
    canvas: Canvas, rng: np.random.Generator, outline: Array, free_wall: Array, contraction: float, trabeculation: float
) -> None:
    canvas.draw_line(free_wall, 2 * rng.uniform(1.2, 3.6) * (1 + 0.6 * contraction), Tissue.MYOCARDIUM)
    canvas.fill_polygon(outline, Tissue.RV_BLOOD, Label.RIGHT_VENTRICLE)
    center, density = outline.mean(0), trabeculation * rng.uniform(0.2, 1)
    apex = outline[outline[:, 1].argmax()]
    fraction = density * rng.uniform(0.1, 0.5) + 0.25 * contraction * trabeculation
    distances = np.linalg.norm(outline - apex, axis=1)
    for radius_mm, scale in ((rng.uniform(25, 50), 0.5), (rng.uniform(12, 25), 1)):
        if (distances < radius_mm).sum() > 2:
            canvas.fill_muscle(outline[distances < radius_mm], scale * fraction)
    for root in free_wall[rng.integers(3, len(free_wall), rng.poisson(28 * density))]:
        root = root + rng.uniform(0, 0.3) * (center - root)
        tip = root + rotate_points(center - root, rng.normal(0, 45)) * rng.uniform(0.1, 0.4)
        canvas.draw_muscle(np.array([root, tip]), rng.uniform(0.8, 3), rng.uniform(0.25, 0.9))
    if rng.random() < 0.5 * trabeculation:  # The moderator band.
        root = _get_arc_point(free_wall, rng.uniform(0.45, 0.7))
        canvas.draw_muscle(
            np.array([root, root + np.array([25, rng.normal(-5, 8)])]), rng.uniform(2, 5), rng.uniform(0.4, 1)
        )


def _draw_vessel(canvas: Canvas, outline: Array) -> None:
    canvas.draw_line(outline, 3, Tissue.VESSEL_WALL)
    canvas.fill_polygon(outline, Tissue.VESSEL_BLOOD)


def _draw_descending_aorta(canvas: Canvas, rng: np.random.Generator, center: Array, is_in_plane: bool) -> None:
    radius = rng.uniform(8, 14)
    if rng.random() < 0.6:  # A vertebra.
        vertebra = build_blob(rng, center + rotate_points([0, -radius - 16], rng.normal(0, 30)), [15, 18])
        canvas.fill_polygon(vertebra, _choose_tissue(rng, [Tissue.MUSCLE, Tissue.LIVER]))
    if rng.random() < 0.5:
        canvas.fill_polygon(build_blob(rng, center, radius * rng.uniform(1.1, 1.8, 2), 0.2), Tissue.FAT)
    elongation = rng.uniform(1.5, 5) if is_in_plane else rng.uniform(1, 1.5)
    _draw_vessel(canvas, build_blob(rng, center, [radius, radius * elongation], 0.03))


def _draw_groove(canvas: Canvas, rng: np.random.Generator, center: Array, vessel_radius: float) -> None:
    """Draw the fat and the coronary vessel of the atrioventricular groove."""
    if rng.random() < 0.8:
        canvas.fill_polygon(build_blob(rng, center, rng.uniform(4, 11, 2), 0.2), Tissue.EPICARDIAL_FAT)
    _draw_vessel(canvas, build_blob(rng, center + rng.normal(0, 1.5, 2), [vessel_radius] * 2))


def _draw_pericardium(canvas: Canvas, rng: np.random.Generator, silhouette: Array) -> None:
    """Draw the paracardial fat, the pericardium with an occasional effusion, and the epicardial fat."""
    normals = compute_normals(ndimage.gaussian_filter1d(silhouette, 4, 0, mode="wrap"))
    noise = ndimage.gaussian_filter1d(rng.normal(0, 1, (3, len(silhouette))), rng.uniform(4, 9), mode="wrap")
    profiles = np.maximum(noise / noise.std(1, keepdims=True) + rng.uniform(-0.3, 1, (3, 1)), 0)
    fat_mm = rng.choice([0.4, 1.5, 3]) * rng.uniform(0.5, 1.3)
    layers = [
        (Tissue.EPICARDIAL_FAT, fat_mm * profiles[0]),
        (Tissue.FLUID, (rng.random() < 0.2) * rng.uniform(1, 6) * profiles[1]),
        (Tissue.VESSEL_WALL, np.full(len(silhouette), rng.uniform(0, 1.5))),
        (Tissue.FAT, fat_mm * rng.uniform(0, 2) * profiles[2]),
    ]
    offsets = np.cumsum([thickness for _, thickness in layers], 0)
    for (tissue, _), offset in zip(layers[::-1], offsets[::-1], strict=True):
        canvas.fill_polygon(silhouette + offset[:, None] * normals, tissue)
    canvas.fill_polygon(silhouette, _choose_tissue(rng, [Tissue.EPICARDIAL_FAT, Tissue.VESSEL_WALL]))


def _draw_chest_wall(canvas: Canvas, rng: np.random.Generator, silhouette: Array, angle_degrees: float) -> None:
    """Draw the chest wall, where it touches `silhouette` in the direction `angle_degrees` from x."""
    if rng.random() < 0.12:
        return
    outward = rotate_points([1, 0], angle_degrees)
    radius = rng.uniform(95, 220)
    center = silhouette[(silhouette @ outward).argmax()] - radius * outward
    radius = min(np.linalg.norm(silhouette - center, axis=1).max(), radius + 12) + rng.exponential(3) + 1
    angles = np.radians(angle_degrees + np.linspace(-110, 110, 15))
    directions = np.stack([np.cos(angles), np.sin(angles)], 1)
    for _ in range(rng.integers(4)):  # Mediastinal fat pads.
        position = center + (radius - 6) * rotate_points(outward, rng.normal(0, 16))
        canvas.fill_polygon(build_blob(rng, position, rng.uniform(8, 26, 2), 0.25), Tissue.FAT)
    layers = [(Tissue.FAT, 3), (Tissue.MUSCLE, 12), (Tissue.FAT, 4), (Tissue.MUSCLE, 16), (Tissue.FAT, 35)]
    inner_radii = np.full(15, radius)
    for tissue, max_thickness_mm in [*layers, (Tissue.SIGNAL_VOID, 200)]:
        outer_radii = inner_radii + max_thickness_mm * rng.uniform(0.15, 1) * rng.uniform(0.5, 1.3, 15)
        inner, outer = (
            interpolate_spline(center + radii[:, None] * directions) for radii in (inner_radii, outer_radii)
        )
        canvas.fill_polygon(np.vstack([inner, outer[::-1]]), tissue)
        inner_radii = outer_radii
    for rib_degrees in np.arange(-60, 60, rng.uniform(10, 20)):
        rib = build_blob(rng, center + (radius + 7) * rotate_points(outward, rib_degrees), rng.uniform(3, 7, 2))
        canvas.fill_polygon(rib, _choose_tissue(rng, [Tissue.SIGNAL_VOID, Tissue.LIVER, Tissue.FAT]))


def _draw_abdomen(canvas: Canvas, rng: np.random.Generator, contact: Array, angle_degrees: float) -> None:
    """Draw the diaphragm and the organs under it, from `contact` in the direction `angle_degrees` from x."""
    outward, radius = rotate_points([1, 0], angle_degrees), rng.uniform(70, 170)
    dome = build_blob(rng, contact + (radius + rng.uniform(-3, 7)) * outward, [radius] * 2, 0.02)
    canvas.fill_polygon(dome, _choose_tissue(rng, [Tissue.FAT, Tissue.LIVER]))
    for _ in range(rng.integers(2, 12)):
        size = rng.uniform(6, 34)
        center = contact + rotate_points([size + rng.exponential(20) + 3, rng.normal(0, 35)], angle_degrees)
        organ = build_blob(rng, center, size * rng.uniform(0.6, 1.2, 2), 0.15)
        canvas.draw_line(organ, rng.uniform(1, 10), _choose_tissue(rng, [Tissue.MUSCLE, Tissue.FAT, Tissue.LIVER]))
        canvas.fill_polygon(organ, _choose_tissue(rng, _ORGANS))
    canvas.draw_line(dome, rng.uniform(1, 4), Tissue.MUSCLE)


def _draw_lung_vessels(canvas: Canvas, rng: np.random.Generator) -> None:
    for start in rng.normal([0, -35], 50, (rng.integers(5, 50), 2)):
        path = start + np.cumsum(rng.normal(0, rng.uniform(1, 7), (3, 2)), 0)
        canvas.draw_line(path, rng.exponential(1.3) + 0.5, _choose_tissue(rng, [Tissue.VESSEL_BLOOD, Tissue.LIVER]))


def _choose_tissue(rng: np.random.Generator, tissues: Sequence[Tissue]) -> Tissue:
    return tissues[int(rng.choice(len(tissues)))]
