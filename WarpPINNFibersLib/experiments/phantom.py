"""`run_phantom`: tracks the paper's cylinder with and without fibers, and scores the fits against its true motion."""

import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.geometry import Array
from ..core.inputs import FilePath
from ..core.output_manifest import OutputManifest
from ..core.progress import ProgressCallback, ignore_progress, scale_progress
from ..measure.kinematics import compute_determinant, push_forward
from ..motion.motion import Motion
from ..phantoms import cylinder
from ..preprocessing.prepare import prepare_study
from ..settings import Settings
from ..tracking import track_heart
from .grid import SettingsGrid, expand_grid, format_changes
from .phantom_figures import PROFILE_POINTS, plot_displacement_profiles, plot_stretch_distributions
from .phantom_settings import FIBER_SETTINGS, PAPER_WEIGHTS, TUNED_SETTINGS, build_phantom_settings

TRUTH_KEY = "truth"
SCORES_FILE_NAME, STRETCH_FILE_NAME, PROFILES_FILE_NAME = "phantom.json", "fiber_stretch.svg", "profiles.svg"
_OUTPUT_FILES = OutputManifest("run of the phantom", "phantom-files.json")
_FIXED_SETTINGS = {"helix_endo_degrees", "helix_epi_degrees", "fibers", "repeats"}
_MAX_PLOTTED_FITS = 3
_WALL_POINTS = cylinder.build_wall_points(16, 90, 21)
"""Means are over the cylinder's volume, and extremes include its surfaces."""


@dataclass(frozen=True, eq=False)
class PhantomFit:
    """The scores of one motion of the cylinder."""

    settings: Settings | None
    device: str | None
    """This and `settings` are None for the true motion."""
    mse: float
    """The mean of ‖u − û‖², in mm²."""
    mean_J: float
    fiber_stretch: Array
    """λf² [n] on a lattice that covers the wall."""
    profile: Array
    """u at `PROFILE_POINTS`."""

    @property
    def scores(self) -> dict[str, float]:
        """The values that phantom.json stores."""
        return {
            "mse": self.mse,
            "mean_fiber_stretch": float(np.average(self.fiber_stretch, weights=_WALL_POINTS.volumes)),
            "least_fiber_stretch": float(self.fiber_stretch.min()),
            "most_fiber_stretch": float(self.fiber_stretch.max()),
            "mean_J": self.mean_J,
        }


def run_phantom(
    out: FilePath | None = None,
    progress: ProgressCallback = ignore_progress,
    *,
    grid: SettingsGrid | None = None,
    paper_weights: bool = False,
    **changes: Any,
) -> dict[str, PhantomFit]:
    """Fit the cylinder without fibers, with fibers and with tuned settings, or once for each combination of `grid`.

    `paper_weights` and `changes` do not apply to the tuned fit, "our best", except for `device` and `seed`.

    Args:
        out: The output directory for the scores and figures. If None, nothing is written.
        progress: Receives the stage and the completed fraction.
        grid: The candidate values of each setting to vary.
        paper_weights: Whether to increase the stiffness gradually to the paper's, which takes minutes.
        **changes: Changes to the settings, as for `Settings.named`.

    Returns:
        The scores by the name of the fit, and those of the true motion under "truth".

    Raises:
        InputError: If the options are invalid, or a file in `out` would be overwritten.
    """
    if paper_weights and changes.get("full_schedule"):
        raise InputError(
            "`paper_weights` and `full_schedule` are both set, but the full schedule includes the paper's weights. "
            "Set only one of them."
        )
    settings_by_name = _build_fit_settings(grid or {}, (PAPER_WEIGHTS if paper_weights else {}) | changes)
    output_directory = (
        None
        if out is None
        else _OUTPUT_FILES.validate_directory(out, [SCORES_FILE_NAME, STRETCH_FILE_NAME, PROFILES_FILE_NAME])
    )
    study, heart = prepare_study(cylinder.build_study(), Settings(correct_breath_holds=False)), cylinder.build_anatomy()
    fits = {TRUTH_KEY: score_motion(cylinder.CylinderMotion())}
    for index, (name, settings) in enumerate(settings_by_name.items()):
        (motion,) = track_heart(
            study,
            heart,
            settings,
            scale_progress(progress, index / len(settings_by_name), (index + 1) / len(settings_by_name)),
        )
        fits[name] = replace(score_motion(motion), settings=settings, device=motion.device)
    if output_directory:
        _OUTPUT_FILES.write_files(
            output_directory, ((name, text.encode()) for name, text in _render_files(fits).items())
        )
    return fits


def score_motion(motion: Motion) -> PhantomFit:
    """Score a motion against the cylinder's true motion.

    Args:
        motion: A motion of the two frames of `cylinder.build_study`.

    Returns:
        The scores, with `settings` and `device` set to None.
    """
    errors = motion.displacement(_WALL_POINTS.points)[1] - cylinder.compute_displacement(_WALL_POINTS.points)
    F = motion.deformation_gradient(_WALL_POINTS.points)[1]
    mse, mean_J = np.average([(errors**2).sum(1), compute_determinant(F)], 1, _WALL_POINTS.volumes).tolist()
    profile = motion.displacement(PROFILE_POINTS.reshape(-1, 3))[1].reshape(PROFILE_POINTS.shape)
    return PhantomFit(None, None, mse, mean_J, (push_forward(F, _WALL_POINTS.fiber) ** 2).sum(1), profile)


def _build_fit_settings(grid: SettingsGrid, changes: dict[str, Any]) -> dict[str, Settings]:
    grid_points = expand_grid(grid)
    for name in sorted(_FIXED_SETTINGS & {*changes, *grid_points[0]}):
        raise InputError(f"`{name}` cannot be set: the phantom defines its own fibers and is fitted once. Remove it.")
    if grid:
        return {
            format_changes(grid_point): build_phantom_settings(FIBER_SETTINGS, changes | grid_point)
            for grid_point in grid_points
        }
    return {
        "without fibers": build_phantom_settings(FIBER_SETTINGS, changes | {"fiber_weight": 0}),
        "with fibers": build_phantom_settings(FIBER_SETTINGS, changes),
        "our best": build_phantom_settings(
            TUNED_SETTINGS, {name: changes[name] for name in ("device", "seed") if name in changes}
        ),
    }


def _render_files(fits: dict[str, PhantomFit]) -> dict[str, str]:
    record = {
        name: {**fit.scores, "device": fit.device, "settings": fit.settings and fit.settings.to_dict()}
        for name, fit in fits.items()
    }
    best_names = sorted(fits, key=lambda name: fits[name].mse)[: _MAX_PLOTTED_FITS + 1]
    plotted_fits = {name: fit for name, fit in fits.items() if name in best_names}
    return {
        SCORES_FILE_NAME: json.dumps(record, indent=1),
        STRETCH_FILE_NAME: plot_stretch_distributions(
            {name: fit.fiber_stretch for name, fit in plotted_fits.items()}, _WALL_POINTS.volumes
        ),
        PROFILES_FILE_NAME: plot_displacement_profiles({name: fit.profile for name, fit in plotted_fits.items()}),
    }
