"""Fit a continuous wall model to the labels, and sample it into a `Chamber`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...core import diagnostic_codes as codes
from ...core.diagnostics import Diagnostic
from ...core.geometry import normalise_vectors
from ...core.labels import CAVITY, MYOCARDIUM
from ...core.prepared_study import LabelledStudy
from ...settings import Settings
from ..coverage import NO_THROUGH_PLANE_REASON
from ..distance_maps import build_surrounding_grid
from ..heart import LEFT_VENTRICLE, Chamber, Heart, Material
from . import closed_surfaces
from .aha import AHA_16, MID_SEPTUM_FRACTION
from .distance_maps import SPACING_MM
from .fibers.rule_based import build_rule_based_fibers
from .labelled_ventricle import LabelledVentricle
from .long_axis import find_long_axis
from .rv_insertion import find_rv_insertion
from .surfaces import fit_surfaces
from .wall_mesh import build_wall_mesh
from .wall_model import WallModel
from .wall_points import build_wall_cells


def fit_wall_model(study: LabelledStudy, settings: Settings) -> WallModel:
    """Fit a smooth wall, with its axes and fibers, to the labels of the reference frame.

    Args:
        study: Study with labels and breath-hold offsets.
        settings: Gives the fiber source and the helix angles.

    Returns:
        The continuous model.

    Raises:
        InputError: If the labels form no ventricle, or the insertion point or the fiber source is invalid.
    """
    ventricle = LabelledVentricle.from_study(study)
    template = ventricle.select_template()
    contours, extent = ventricle.contours, ventricle.extent.copy_cap_from(template.extent)
    insertion = find_rv_insertion(ventricle, template)
    surfaces = fit_surfaces(contours, study.breath_holds.slice_offsets_lps[contours.slices], extent)
    mesh = build_wall_mesh(surfaces, extent, insertion)
    long_axis, axis_diagnostics = find_long_axis(mesh, contours.plane.normal, extent)
    rule_fibers = build_rule_based_fibers(mesh, settings.helix_endo_degrees, settings.helix_epi_degrees)
    diagnostics = [*contours.warnings, *axis_diagnostics, *insertion.diagnostics]
    if evidence := extent.coverage.truncation_message:
        truncation = codes.LABELS_TRUNCATED if extent.coverage.has_unlabelled_slices else codes.STACK_TRUNCATED
        diagnostics.append(truncation.create(evidence=evidence))
    if not extent.coverage.through_plane:
        diagnostics.append(codes.NO_THROUGH_PLANE_MOTION.create())
    model = WallModel(contours, surfaces, extent, insertion, mesh, long_axis, rule_fibers, tuple(diagnostics))
    return model if settings.fibers == "rule" else _replace_fibers(model, study, settings)


def sample_wall_model(model: WallModel, study: LabelledStudy) -> Heart:
    """Sample the points, surfaces and fields that later stages use.

    Args:
        model: Result of `fit_wall_model`.
        study: Study to which the model was fitted.

    Returns:
        A heart that has the left ventricle as its only chamber.
    """
    extent, coverage, mesh, scale = model.extent, model.extent.coverage, model.mesh, model.contours.scale
    wall = model.sample_anatomy(*build_wall_cells(mesh, model.normal, extent))
    wall_surface, vertex_coordinates = closed_surfaces.build_wall_surface(mesh, closed_apex=coverage.reaches_apex)
    grid = build_surrounding_grid(mesh.nodes[-1].reshape(-1, 3), study.stack.grid, SPACING_MM, scale)
    endocardium, epicardium, base, fiber_field = model.compute_grid_fields(grid)
    septum = model.contours.plane.compute_directions(model.insertion.to_angle(MID_SEPTUM_FRACTION))
    chamber = Chamber(
        name=LEFT_VENTRICLE,
        cavity_label=CAVITY,
        wall_label=MYOCARDIUM,
        regions=AHA_16,
        wall=wall,
        wall_surface=wall_surface,
        wall_surface_anatomy=model.sample_anatomy(vertex_coordinates, np.zeros(len(vertex_coordinates))),
        cavity_surface=closed_surfaces.build_cavity_surface(mesh),
        grid=grid,
        endocardium_distance=endocardium,
        epicardium_distance=epicardium,
        base_distance=base,
        fiber_field=fiber_field,
        material=Material(has_fixed_apex=coverage.reaches_apex),
        reaches_base=coverage.reaches_base,
        reaches_apex=coverage.reaches_apex,
        unobservable_reasons={}
        if coverage.through_plane
        else dict.fromkeys(("longitudinal", "fiber"), NO_THROUGH_PLANE_REASON),
        missing_volume_reason=coverage.missing_volume_reason,
        volume_caveat=coverage.volume_caveat,
    )
    return Heart(
        chambers={LEFT_VENTRICLE: chamber},
        centre=np.average(wall.points, 0, wall.volumes),
        apex=model.surfaces[1].interpolate_centres(np.array([extent.epicardial_apex]))[0],
        long_axis=model.long_axis,
        septum=normalise_vectors(septum - (septum @ model.long_axis) * model.long_axis),
        mirrored=model.insertion.handedness < 0,
        scale=scale,
        through_plane=coverage.through_plane,
        diagnostics=model.diagnostics,
    )


def _replace_fibers(model: WallModel, study: LabelledStudy, settings: Settings) -> WallModel:
    """Replace the rule-based fibers by those of `settings.fibers`. The imports are deferred because they are slow."""
    if settings.fibers == "ldrb":
        from .fibers.ldrb import build_ldrb_fibers

        fibers = build_ldrb_fibers(model.mesh, settings.helix_endo_degrees, settings.helix_epi_degrees)
        diagnostics: tuple[Diagnostic, ...] = (codes.FIBERS_FROM_LDRB.create(),)
    else:
        from .fibers.from_file import load_fibers

        path, scale = Path(settings.fibers), model.contours.scale
        fibers, diagnostics = load_fibers(path, model.mesh, model.fibers, study.breath_holds, scale)
    return replace(model, fibers=fibers, diagnostics=(*model.diagnostics, *diagnostics))
