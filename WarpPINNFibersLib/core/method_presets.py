"""The presets of the named methods, as overrides of the default settings. The manual cites their sources."""

from typing import Any

SettingOverrides = dict[str, Any]

_EXTENSIONS_DISABLED: SettingOverrides = {
    "start": "reference",
    "segmenter_weight": 0,
    "usual_mismatch": 0,
    "consecutive_weight": 0,
    "lagged_weight": 0,
    "long_axis_weight": 0,
    "slice_smoothing": 0,
    "shading_removal": 0,
    "refine_breath_holds": False,
    "volume_weight": 0,
    "fold_weight": 0,
    "apex_weight": 0,
    "shear_weight": 0,
    "smoothness_weight": 0,
    "fiber_saturation": 0,
    "fiber_evenness": 0,
    "stiffening": 0,
}

# Not from the papers: a short schedule on mini-batches, instead of their hours of training.
_SHORT_SCHEDULE: SettingOverrides = {
    "steps": 1500,
    "learning_rate": 5e-3,
    "schedule": "one-cycle",
    "square_momentum": 0.97,
    "sampling": "uniform",
    "image_frames": 4,
    "image_points": 640,
    "wall_points": 120,
    "background_points": 40,
    "physics_frames": 3,
    "first_blur_mm": 3,
    "last_blur_mm": 0,
}

_WARPPINN: SettingOverrides = {
    **_EXTENSIONS_DISABLED,
    **_SHORT_SCHEDULE,
    "network": "tanh",
    "width": 64,
    "depth": 5,
    "fourier_features": 0,
    "fourier_sigma": 1,
    "unit_mm": 8,
    "pretraining_steps": 150,
    "reference_weight": 1,
    "elastic_weight": 5e-6,
    "wall_bulk": 1e5,
    "background_bulk": 1,
    "fiber_weight": 0,
    "fiber_start": 0.7,
}
_WARPPINN_FOURIER: SettingOverrides = {**_WARPPINN, "fourier_features": 8, "unit_mm": 25}
_SIREN: SettingOverrides = {**_WARPPINN_FOURIER, "siren_omega": 10, "unit_mm": 50, "learning_rate": 1e-3}

PRESETS: dict[str, SettingOverrides] = {
    "fast": {},
    "warppinn": _WARPPINN,
    "warppinn-ff": _WARPPINN_FOURIER,
    "warppinn-fibers": {**_WARPPINN_FOURIER, "fourier_features": 32, "elastic_weight": 1e-5, "fiber_weight": 10},
    **{name: {**_SIREN, "network": name} for name in ("siren-ffs", "siren-am", "siren-psk", "siren-qpsk")},
}

_FULL_SCHEDULE: SettingOverrides = {
    "steps": 300_000,
    "learning_rate": 1e-3,
    "schedule": "constant",
    "square_momentum": 0.999,
    "sampling": "voxels",
    "image_frames": 1,
    "wall_points": 1002,  # The paper's 1,000, as a multiple of the six points of a column pair.
    "background_points": 1000,
    "physics_frames": 1,
    "first_blur_mm": 0,
    "last_blur_mm": 0,
}

FULL_SCHEDULES: dict[str, SettingOverrides] = {
    **{name: _FULL_SCHEDULE for name in PRESETS if name != "fast"},
    "warppinn-fibers": {**_FULL_SCHEDULE, "steps": 150_000},  # 5,000 epochs of 30 frames.
}
"""The overrides that `full_schedule` applies to each of the papers' methods."""
