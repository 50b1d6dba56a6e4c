"""`tune`: searches for the settings that best match one study's images, under a limit on the wall's volume change."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..cohort.run.fingerprint import compute_file_hash, compute_fingerprint
from ..core.errors import InputError
from ..core.inputs import FilePath, Inputs
from ..core.prepared_study import LandmarkPairs
from ..core.progress import ProgressCallback, ignore_progress
from ..evaluation.landmarks import compute_landmark_errors
from ..io.landmarks import read_landmarks
from ..measure.image_match import match_images
from ..measure.kinematics import compute_determinant
from ..motion.devices import choose_device
from ..pipeline import DEFAULT_SETTINGS, prepare
from ..preprocessing.guides import build_landmark_pairs
from ..settings import Settings
from ..tracking import track_heart
from .grid import MAX_FITS, SettingsGrid, expand_grid
from .search import Ranges, propose_values, resolve_ranges
from .trials import SETTINGS_FILE_NAME, Trial, TuningDirectory

DEFAULT_TRIAL_COUNT = 20
DEFAULT_MAX_VOLUME_CHANGE = 0.1
_FIXED_SETTINGS = ("method", "device", "repeats", "full_schedule")


@dataclass(frozen=True)
class Tuning:
    """The result of `tune`."""

    trials: list[Trial]
    best: Trial | None
    """None, like `settings` and `settings_path`, if no trial satisfied the limit on volume change."""
    settings: Settings | None
    settings_path: Path | None


def tune(
    inputs: Inputs,
    out: FilePath,
    settings: Settings = DEFAULT_SETTINGS,
    progress: ProgressCallback = ignore_progress,
    *,
    trials: int | None = None,
    ranges: Ranges | None = None,
    grid: SettingsGrid | None = None,
    max_volume_change: float = DEFAULT_MAX_VOLUME_CHANGE,
    score_landmarks: FilePath | None = None,
) -> Tuning:
    """Search ranges of settings, or fit every combination of a grid. A repeated call resumes an interrupted one.

    Args:
        inputs: The study to fit.
        out: The output directory for the journal, trials.csv and settings.toml.
        settings: The settings that each trial modifies.
        progress: Receives the stage and the completed fraction.
        trials: The total number of fits, including those already in `out`. Defaults to 20.
        ranges: The minimum and maximum of each setting to search. Defaults to λ and μ.
        grid: The candidate values of each setting, instead of `ranges` and `trials`.
        max_volume_change: The limit on the wall's mean |J − 1|, on any frame, for the best trial.
        score_landmarks: A landmark file. Its error is only reported, and affects neither the fits nor the selection.

    Returns:
        All trials, and the best one with its settings.

    Raises:
        InputError: If an argument is invalid, or `out` is locked or contains a different tuning.
    """
    if not 0 < max_volume_change < np.inf:
        raise InputError(
            f"`max_volume_change` must be finite and above 0, such as 0.1 for 10 %; got {max_volume_change}."
        )
    if grid and (ranges or trials is not None):
        raise InputError(
            "`grid` fits every combination, so it cannot be used with `ranges` or `trials`. Remove one or the other."
        )
    search = (
        _GridSearch.from_options(grid, settings)
        if grid
        else _BayesianSearch.from_options(ranges, trials, settings, max_volume_change)
    )
    choose_device(settings.device)
    output_directory = TuningDirectory.from_path(out)
    study, _ = prepare(inputs, settings)
    landmark_pairs = (
        build_landmark_pairs(study, read_landmarks(Path(score_landmarks), study.reference_frame))
        if score_landmarks
        else None
    )

    request = compute_fingerprint(inputs, replace(settings, device="auto"), output_directory.root), search.identity
    journal_fingerprint = hashlib.sha256(
        repr((request, score_landmarks and compute_file_hash(Path(score_landmarks)))).encode()
    ).hexdigest()
    with output_directory.resume_trials(journal_fingerprint) as completed_trials:
        while (values := search.propose_values(completed_trials)) is not None:
            trial_progress = _scale_trial_progress(progress, len(completed_trials), search.trial_count)
            completed_trials.append(_fit_and_score(inputs, settings, values, landmark_pairs, trial_progress))
            output_directory.append_trial(journal_fingerprint, completed_trials[-1])
            _write_results(output_directory, completed_trials, settings, max_volume_change)
        return _write_results(output_directory, completed_trials, settings, max_volume_change)


@dataclass(frozen=True)
class _GridSearch:
    points: list[dict[str, Any]]

    @classmethod
    def from_options(cls, grid: SettingsGrid, settings: Settings) -> Self:
        for name in set(grid) & set(_FIXED_SETTINGS):
            raise InputError(f"A grid cannot vary `{name}`. Run one tuning for each value, in separate directories.")
        candidates = [(changes, Settings.named(**settings.to_dict() | changes)) for changes in expand_grid(grid)]
        return cls([{name: getattr(candidate, name) for name in changes} for changes, candidate in candidates])

    @property
    def trial_count(self) -> int:
        return len(self.points)

    @property
    def identity(self) -> list[str]:
        """The setting names without their values, so that a grid can be resumed with more values."""
        return sorted(self.points[0])

    def propose_values(self, completed_trials: list[Trial]) -> dict[str, Any] | None:
        completed_values = {frozenset(trial.values.items()) for trial in completed_trials}
        return next((values for values in self.points if frozenset(values.items()) not in completed_values), None)


@dataclass(frozen=True)
class _BayesianSearch:
    ranges: Ranges
    trial_count: int
    settings: Settings
    max_volume_change: float

    @classmethod
    def from_options(
        cls, ranges: Ranges | None, trials: int | None, settings: Settings, max_volume_change: float
    ) -> Self:
        trial_count = DEFAULT_TRIAL_COUNT if trials is None else trials
        if not isinstance(trial_count, Integral) or not 1 <= trial_count <= MAX_FITS:
            raise InputError(
                f"The number of trials, `trials`, must be an integer from 1 to {MAX_FITS:,}; got {trial_count}."
            )
        return cls(resolve_ranges(ranges, settings), trial_count, settings, max_volume_change)

    @property
    def identity(self) -> list[tuple[str, float, float]]:
        return sorted((name, float(low), float(high)) for name, (low, high) in self.ranges.items())

    def propose_values(self, completed_trials: list[Trial]) -> dict[str, Any] | None:
        return (
            propose_values(completed_trials, self.ranges, self.settings, self.max_volume_change)
            if len(completed_trials) < self.trial_count
            else None
        )


def _scale_trial_progress(
    progress: ProgressCallback, trial_index: int, trial_count: int
) -> Callable[[str, float], None]:
    trial_count = max(trial_count, trial_index + 1)
    return lambda stage, fraction: progress(
        f"Trial {trial_index + 1} of {trial_count}", (trial_index + fraction) / trial_count
    )


def _fit_and_score(
    inputs: Inputs,
    settings: Settings,
    values: dict[str, Any],
    landmark_pairs: LandmarkPairs | None,
    progress: ProgressCallback,
) -> Trial:
    settings = replace(settings, **values, repeats=1)
    study, heart = prepare(inputs, settings)  # The fibers depend on the settings.
    ventricle = heart.left_ventricle
    try:
        (motion,) = track_heart(study, heart, settings, progress)
    except InputError:
        return Trial(values)
    image_match = np.nanmean(
        np.delete(match_images(study, heart, ventricle, motion).correlation, study.reference_frame, 0)
    )
    volume_change = np.abs(compute_determinant(motion.deformation_gradient(ventricle.wall.points)) - 1)
    trial = Trial(values, float(image_match), float(np.average(volume_change, 1, ventricle.wall.volumes).max()))
    if landmark_pairs is None:
        return trial
    errors = compute_landmark_errors(
        landmark_pairs, lambda points, frame: points + motion.displacement_as_acquired(points)[frame]
    )
    return replace(trial, landmark_median_mm=float(np.median(errors)))


def _write_results(
    output_directory: TuningDirectory, trials: list[Trial], settings: Settings, max_volume_change: float
) -> Tuning:
    best = max(
        (trial for trial in trials if trial.is_within_limit(max_volume_change)),
        key=lambda trial: trial.image_match or 0,
        default=None,
    )
    best_settings = replace(settings, **best.values) if best else None
    output_directory.write_results(trials, max_volume_change, best_settings)
    return Tuning(trials, best, best_settings, output_directory.root / SETTINGS_FILE_NAME if best else None)
