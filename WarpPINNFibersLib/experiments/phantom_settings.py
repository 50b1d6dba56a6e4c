"""The settings of the phantom's fits. docs/how-it-works/methods.md says which are the paper's."""

from ..core.method_presets import PRESETS, SettingOverrides
from ..settings import Settings

INTENSITY_RANGE = 1.4
"""The image term divides intensities by their range near the wall. This weight cancels that normalisation."""

FIBER_SETTINGS: SettingOverrides = {
    "method": "warppinn-fibers",
    "fourier_features": 8,
    "unit_mm": 40,
    "reference_weight": INTENSITY_RANGE,
    "elastic_weight": 1e-2,
    "fiber_weight": 100,
}
_FULL_SCHEDULE: SettingOverrides = {
    "fiber_start": 0,
    "steps": 10_000,
    "wall_points": 8100,  # The cylinder's fraction of the paper's 20,000 points.
    "background_points": 11_900,
    "wall_bulk": 1e4,
    "background_bulk": 50,
}
# With the paper's stiffness, 1,000 steps are too few to recover the motion.
_SHORT_SCHEDULE: SettingOverrides = {
    "steps": 1000,
    "fiber_start": 0.3,
    "learning_rate": 1e-3,
    "image_points": 1024,
    "wall_bulk": 10,
    "background_bulk": 0,
    "first_blur_mm": 0,
    "last_blur_mm": 0,
}
PAPER_WEIGHTS: SettingOverrides = {
    "steps": _FULL_SCHEDULE["steps"],
    "wall_bulk": _FULL_SCHEDULE["wall_bulk"],
    "background_bulk": _FULL_SCHEDULE["background_bulk"],
    "stiffening": 0.75,
    "fiber_start": 0.1,
    "learning_rate": 2e-3,
    "square_momentum": 0.99,
    "pretraining_steps": 300,
    "wall_points": 300,
    "background_points": 300,
}
"""The paper's loss and step count, on sampled points. The stiffness increases gradually to the paper's."""

TUNED_SETTINGS: SettingOverrides = {
    **PRESETS["warppinn-fibers"],
    "method": "fast",
    "network": "separable",
    "depth": 3,
    "fourier_sigma": 2.1,
    "slice_smoothing": 0.12,
    "steps": 800,
    "pretraining_steps": 0,
    "learning_rate": 9e-3,
    "image_points": 768,
    "wall_points": 192,
    "background_points": 48,
    "first_blur_mm": 4,
    "last_blur_mm": 0.3,
    "reference_weight": 2.3,
    "elastic_weight": 5e-4,
    "wall_bulk": 50,
    "background_bulk": 0,
    "fiber_weight": 0.7,
    "fiber_start": 0.25,
    "shear_weight": 3,
    "smoothness_weight": 8,
}
"""Tuned against the true motion. Its strong priors, no transmural shear and uniform strain, are exact here."""


def build_phantom_settings(base: SettingOverrides, changes: SettingOverrides) -> Settings:
    """Build the settings of one fit, starting from the short or the full schedule.

    Args:
        base: Values that override the schedule's.
        changes: The user's values, which override `base`. Its `full_schedule` selects the schedule.

    Returns:
        The validated settings.

    Raises:
        InputError: If a name or a value is invalid.
    """
    schedule = _FULL_SCHEDULE if changes.get("full_schedule") else _SHORT_SCHEDULE
    return Settings.named(**{**schedule, **base, **changes})
