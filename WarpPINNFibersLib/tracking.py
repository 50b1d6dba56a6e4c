"""Track a prepared study: obtain the anatomy that the fit starts on, and fit the motion."""

from dataclasses import replace

import numpy as np

from .anatomy.build import build_heart
from .anatomy.heart import LEFT_VENTRICLE, Heart
from .core.geometry import compute_mask_box, normalise_vectors
from .core.labels import Annotation, Labels
from .core.prepared_study import PreparedStudy
from .core.progress import ProgressCallback, ignore_progress, scale_progress
from .measure.blood_volume import compute_enclosed_volumes
from .motion.fit import fit_motions
from .motion.fitted_motion import FittedMotion
from .preprocessing.phases import estimate_end_diastole, resolve_phases
from .settings import Settings


def track_heart(
    study: PreparedStudy, heart: Heart, settings: Settings, progress: ProgressCallback = ignore_progress
) -> list[FittedMotion]:
    """Fit the motion of a study. The anatomy is built once for each further set of labels that this needs.

    The fit starts on `study.initial`. If those are the user's labels of a systolic frame, a preliminary fit first
    propagates them to end-diastole, unless `settings.start` is "reference".

    Args:
        study: The prepared study.
        heart: The anatomy of its reference labels.
        settings: The method and its options.
        progress: Called after each step. An exception that it raises cancels the fit.

    Returns:
        One motion of the reference frame's points for each repeat, from consecutive seeds.
    """
    end_diastole = estimate_end_diastole(study)
    is_systolic = study.phases.is_reference_systolic if study.phases else end_diastole != study.reference_frame
    if study.initial is not study.reference:
        heart = build_heart(study.rebase(study.initial), settings)
    elif is_systolic and settings.start == "end-diastole":
        (motion,) = fit_motions(
            study, heart, end_diastole, replace(settings, repeats=1), scale_progress(progress, 0, 0.5)
        )
        end_diastole = resolve_phases(
            study, compute_enclosed_volumes(heart.left_ventricle.cavity_surface, motion)
        ).end_diastole
        if end_diastole != study.reference_frame:
            study = replace(study, initial=_propagate_labels(study, motion, end_diastole))
            heart = _build_propagated_heart(study, heart, motion, settings)
        progress = scale_progress(progress, 0.5, 1)
    return fit_motions(study, heart, end_diastole, settings, progress)


def _propagate_labels(study: PreparedStudy, motion: FittedMotion, frame: int) -> Annotation:
    """Warp the reference labels to `frame`."""
    grid, masks, foreground = study.stack.grid, study.labels.masks, study.labels.foreground
    corners = grid.crop_to_box(compute_mask_box(foreground)).corners
    is_near = np.zeros(grid.shape, bool)
    is_near[grid.compute_bounding_box(corners, np.ptp(corners, axis=0).max() / 4)] = True
    points = grid.compute_voxel_centres(is_near)
    origins = points + replace(motion, reference_frame=frame).displacement_as_acquired(points)[study.reference_frame]
    probabilities = grid.interpolate_values(np.stack([~foreground, *masks.values()], -1).astype(np.float32), origins)
    classes = np.zeros(grid.shape, int)
    classes[is_near] = probabilities.argmax(1) * grid.contains_points(origins)
    labels = Labels(**{structure: classes == index for index, structure in enumerate(masks, 1)})
    return replace(study.reference, frame=frame, labels=labels)


def _build_propagated_heart(study: PreparedStudy, heart: Heart, motion: FittedMotion, settings: Settings) -> Heart:
    """Build the anatomy of `study.initial`. The user's own fibers are pushed forward from `heart` by `motion`."""
    initial_study, frame = study.rebase(study.initial), study.initial.frame
    if not settings.has_fiber_file:
        return build_heart(initial_study, settings)
    propagated = build_heart(initial_study, replace(settings, fibers="rule"))
    source, target = heart.left_ventricle.wall, propagated.left_ventricle.wall
    nearest = replace(source, points=source.points + motion.displacement(source.points)[frame]).find_nearest(
        target.points
    )
    fiber = normalise_vectors(np.einsum("nab,nb->na", motion.deformation_gradient(source.points)[frame], source.fiber))
    wall = replace(target, fiber=fiber[nearest], fiber_trusted=source.fiber_trusted[nearest])
    return replace(
        propagated, chambers=propagated.chambers | {LEFT_VENTRICLE: replace(propagated.left_ventricle, wall=wall)}
    )
