"""Bayesian optimisation as a function from the previous trials to the next, so that resuming needs no other state."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec

from ..core.errors import InputError
from ..settings import Settings
from .trials import Trial

type Ranges = Mapping[str, tuple[float, float]]
"""The minimum and maximum of each setting, by name. The search is on a logarithmic scale."""

DEFAULT_SEARCH_SETTINGS = ("wall_bulk", "elastic_weight")
"""The paper's λ and μ."""
DEFAULT_RANGE_FACTOR = 30
"""The default range is from the setting's value divided by this to its value multiplied by this."""
STARTUP_TRIAL_COUNT = 5
"""The number of trials before the TPE sampler has enough data to replace random sampling."""
VOLUME_CHANGE_PENALTY = 10
"""Subtracted from the image match for each unit of volume change above the limit."""


def resolve_ranges(ranges: Ranges | None, settings: Settings) -> Ranges:
    """Validate the search ranges, or build the default ones.

    Args:
        ranges: The requested ranges. If empty, λ and μ within `DEFAULT_RANGE_FACTOR` of their values in `settings`.
        settings: The settings that the trials modify.

    Returns:
        The ranges to search.

    Raises:
        InputError: If Optuna is not installed, or a range is invalid.
    """
    if find_spec("optuna") is None:
        raise InputError("The search needs the package Optuna. Install it with: pip install optuna")
    values = settings.to_dict()
    ranges = ranges or {
        name: (values[name] / DEFAULT_RANGE_FACTOR, values[name] * DEFAULT_RANGE_FACTOR)
        for name in DEFAULT_SEARCH_SETTINGS
    }
    for name, (low, high) in ranges.items():
        if isinstance(values.get(name), int | str):
            raise InputError(f"The setting `{name}` is discrete, so it cannot have a range. Put it in a grid instead.")
        for bound in (low, high):
            Settings.named(**{**values, name: bound})
        if not 0 < low < high:
            raise InputError(f"The range of `{name}` must satisfy 0 < low < high; got {low:g} to {high:g}.")
    return ranges


def propose_values(
    previous_trials: Sequence[Trial], ranges: Ranges, settings: Settings, max_volume_change: float
) -> dict[str, float]:
    """Propose the next trial: first the values of `settings`, then random values, then those of Optuna's TPE sampler.

    Args:
        previous_trials: The completed trials.
        ranges: The ranges to search.
        settings: Provides the first trial's values and the seed.
        max_volume_change: The mean |J − 1| above which a trial is penalised.

    Returns:
        A value for each setting in `ranges`.
    """
    import optuna

    if not previous_trials:
        return {name: min(max(getattr(settings, name), low), high) for name, (low, high) in ranges.items()}
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=STARTUP_TRIAL_COUNT, seed=(settings.seed + len(previous_trials)) % 2**32
        )
        study = optuna.create_study(direction="maximize", sampler=sampler)
        distributions: dict[str, optuna.distributions.BaseDistribution] = {
            name: optuna.distributions.FloatDistribution(*bounds, log=True) for name, bounds in ranges.items()
        }
        for trial in previous_trials:
            study.add_trial(
                optuna.trial.create_trial(
                    params=trial.values, distributions=distributions, value=_compute_objective(trial, max_volume_change)
                )
            )
        return study.ask(distributions).params
    finally:
        optuna.logging.set_verbosity(verbosity)


def _compute_objective(trial: Trial, max_volume_change: float) -> float:
    if trial.image_match is None or trial.volume_change is None:
        return -1 - VOLUME_CHANGE_PENALTY
    return trial.image_match - VOLUME_CHANGE_PENALTY * max(trial.volume_change - max_volume_change, 0)
