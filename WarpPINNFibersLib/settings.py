"""The settings of an analysis, as one frozen dataclass. docs/settings.md lists each setting."""

import difflib
import math
import tomllib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self

from .core.errors import InputError
from .core.inputs import FilePath
from .core.method_presets import FULL_SCHEDULES, PRESETS

METHODS = tuple(PRESETS)
PATH_SETTING_KEYWORDS = {"fibers": ("rule", "ldrb"), "segmenter": ("built-in", "none")}
"""Settings whose value is one of these case-insensitive keywords, or otherwise a file path."""


def _make_choice_field(default: str, *alternatives: str) -> Any:
    return field(default=default, metadata={"choices": (default, *alternatives)})


def _make_number_field(default: float, minimum: float = 0, maximum: float = math.inf) -> Any:
    return field(default=default, metadata={"bounds": (minimum, maximum)})


class _PresetMeta(type):
    """Fills omitted arguments from the method's preset, so that no method runs with another method's loss."""

    def __call__(cls, method: Any = "fast", *args: Any, **kwargs: Any) -> Any:
        return super().__call__(method, *args, **{**PRESETS.get(str(method), {}), **kwargs})


@dataclass(frozen=True)
class Settings(metaclass=_PresetMeta):
    """The settings of an analysis. The defaults below are those of `fast`; any other `method` overrides them.

    Lengths are for a human heart, and scale with the ventricle.
    """

    method: str = _make_choice_field(*METHODS)
    device: str = _make_choice_field("auto", "cpu", "cuda")
    seed: int = _make_number_field(0, 0, 2**32)
    repeats: int = _make_number_field(1, 1, 100)

    segmenter: str = "built-in"
    """ "built-in", "none", or the path of weights produced by Training/."""

    # Anatomy
    helix_endo_degrees: float = _make_number_field(60.0, -90, 90)
    helix_epi_degrees: float = _make_number_field(-60.0, -90, 90)
    fibers: str = "rule"
    """ "rule", "ldrb", or the path of a vector image or mesh."""
    correct_breath_holds: bool = True

    # Measurements
    strain_measure: str = _make_choice_field("engineering", "green-lagrange")
    strain_axes: str = _make_choice_field("wall", "fixed")

    # Network
    network: str = _make_choice_field("separable", "tanh", "siren-ffs", "siren-am", "siren-psk", "siren-qpsk")
    width: int = _make_number_field(64, 4, 1024)
    depth: int = _make_number_field(3, 1, 16)
    fourier_features: int = _make_number_field(32, 0, 1024)
    fourier_sigma: float = _make_number_field(2.4)
    modes: int = _make_number_field(6, 1, 64)
    harmonics: int = _make_number_field(5, 1, 32)
    """`modes` and `harmonics` apply only to the separable network; `unit_mm` and `siren_omega` only to the others."""
    unit_mm: float = _make_number_field(50.0, 1, 1000)
    """The unit of length of the network's input, and therefore of `fourier_sigma`."""
    siren_omega: float = _make_number_field(30.0, 0.1, 1000)
    """ω₀"""

    # Optimisation
    start: str = _make_choice_field("end-diastole", "reference")
    """ "reference" starts the fit on the user's frame and labels, as the papers do."""
    steps: int = _make_number_field(220, 1, 10**7)
    learning_rate: float = _make_number_field(0.012, 0, 1)
    schedule: str = _make_choice_field("one-cycle", "constant")
    square_momentum: float = _make_number_field(0.97, 0.5, 0.9999)
    """Adam's β₂."""
    pretraining_steps: int = _make_number_field(0, 0, 10**6)
    """Steps of pre-training towards the identity map."""
    threads: int = _make_number_field(1, 0, 1024)
    """0 uses every core. The last digits of a result depend on the number."""
    sampling: str = _make_choice_field("weighted", "uniform", "voxels")
    """Points mostly near the wall; uniformly around the ventricle; or every voxel there, ignoring `image_points`."""
    image_frames: int = _make_number_field(8, 0, 1000)
    """The number of frames that a step compares with the reference frame, in rotation. 0 means all."""
    image_points: int = _make_number_field(640, 16, 10**6)
    wall_points: int = _make_number_field(144, 6, 10**6)
    background_points: int = _make_number_field(80, 1, 10**6)
    physics_frames: int = _make_number_field(4, 1, 1000)

    # Image term
    reference_weight: float = _make_number_field(1.1)
    consecutive_weight: float = _make_number_field(1.4)
    lagged_weight: float = _make_number_field(0.9)
    long_axis_weight: float = _make_number_field(1.5)
    usual_mismatch: float = _make_number_field(0.06, 0, 1)
    """A view with a lower mismatch gets more weight, and one with a higher mismatch less. 0 gives equal weights."""
    segmenter_weight: float = _make_number_field(0.5)
    guide_weight: float = _make_number_field(0.05)
    first_blur_mm: float = _make_number_field(2.5, 0, 50)
    last_blur_mm: float = _make_number_field(0.8, 0, 50)
    slice_smoothing: float = _make_number_field(0.16, 0, 0.33)
    shading_removal: float = _make_number_field(0.4, 0, 1)
    refine_breath_holds: bool = True

    # Mechanics
    elastic_weight: float = _make_number_field(5e-4)
    """μ"""
    wall_bulk: float = _make_number_field(240.0)
    """λ in the wall"""
    background_bulk: float = _make_number_field(1.0)
    volume_weight: float = _make_number_field(0.066)
    fold_weight: float = _make_number_field(1.0)
    apex_weight: float = _make_number_field(0.001)
    shear_weight: float = _make_number_field(0.07)
    smoothness_weight: float = _make_number_field(0.1)
    fiber_weight: float = _make_number_field(0.7)
    """μ_f; 0 disables the fiber terms."""
    fiber_saturation: float = _make_number_field(0.1)
    """0 disables the saturation of the fiber penalty."""
    fiber_evenness: float = _make_number_field(3.0)
    fiber_start: float = _make_number_field(0.0, 0, 1)
    stiffening: float = _make_number_field(0.0, 0, 0.95)
    """The fraction of the training over which both λ rise to their final values; 0 applies them from the start."""

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = _validate_value(setting.name, getattr(self, setting.name), setting.type, **setting.metadata)
            object.__setattr__(self, setting.name, value)
        for name, keywords in PATH_SETTING_KEYWORDS.items():
            if getattr(self, name).lower() in keywords:
                object.__setattr__(self, name, getattr(self, name).lower())
        if self.network != PRESETS[self.method].get("network", self.network):
            raise InputError(
                f"The method {self.method} has the network {PRESETS[self.method]['network']!r}, not {self.network!r}. "
                "Leave the network as it is, or choose another method."
            )
        if self.network.startswith("siren") and not self.fourier_features:
            raise InputError(
                f"The network {self.network} requires Fourier features, but fourier_features is 0. Set it above 0."
            )

    @classmethod
    def named(cls, method: str = "fast", *, full_schedule: bool = False, **changes: Any) -> Self:
        """Build the settings of a named method.

        Args:
            method: One of `METHODS`.
            full_schedule: Whether to use the training schedule of the method's paper, which takes hours.
            **changes: Overrides of individual settings.

        Returns:
            The validated settings.

        Raises:
            InputError: If a name or a value is invalid.
        """
        _validate_choice("method", method, METHODS)
        for name in changes:
            _validate_choice("setting", name, [*(setting.name for setting in fields(cls)), "full_schedule"])
        if _validate_value("full_schedule", full_schedule, bool):
            if method not in FULL_SCHEDULES:
                raise InputError(
                    f"The method {method} has no full schedule. "
                    f"Omit full_schedule, or choose one of: {', '.join(FULL_SCHEDULES)}."
                )
            changes = {**FULL_SCHEDULES[method], **changes}
        return cls(method, **changes)

    @classmethod
    def from_toml(cls, path: FilePath, **changes: Any) -> Self:
        """Read settings from a file.

        Args:
            path: A TOML file of `name = value` lines.
            **changes: Overrides of the file's values.

        Returns:
            The validated settings.

        Raises:
            InputError: If the file is unreadable, or if a name or a value is invalid.
        """
        return cls.named(**{**read_setting_overrides(path), **changes})

    @property
    def has_fiber_file(self) -> bool:
        """Whether the fibers come from the user's file rather than from a rule."""
        return self.fibers not in PATH_SETTING_KEYWORDS["fibers"]

    def get_step_count(self, frame_count: int) -> int:
        """Return the number of training steps for a cine of `frame_count` frames.

        Without intermediate frames the separable network converges more slowly, so two frames get 50 % more steps.
        """
        return self.steps * 3 // 2 if frame_count == 2 and self.network == "separable" else self.steps

    def to_dict(self) -> dict[str, Any]:
        """Return every setting by name."""
        return asdict(self)


def read_setting_overrides(path: FilePath) -> dict[str, Any]:
    """Parse a settings file without validating its values.

    Args:
        path: A TOML file. Names are case-insensitive, and paths in it are relative to its directory.

    Returns:
        Keyword arguments for `Settings.named`.

    Raises:
        InputError: If the file is unreadable or defines a setting twice.
    """
    path = Path(path)
    try:
        raw_values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the settings file {path.name}: {error}") from None
    values: dict[str, Any] = {}
    for raw_name, value in raw_values.items():
        name = raw_name.lower().replace("-", "_")
        if name in values:
            raise InputError(
                f"The settings file {path.name} defines {name} twice, with different spellings. Remove one."
            )
        values[name] = value
    for name, keywords in PATH_SETTING_KEYWORDS.items():
        if isinstance(values.get(name), str) and values[name].lower() not in keywords:
            values[name] = str(path.parent / values[name])
    return values


def _validate_choice(category: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        suggestion = difflib.get_close_matches(str(value).lower(), choices, n=1, cutoff=0)[0]
        choice_list = f" The choices are: {', '.join(choices)}." if len(choices) <= 12 else ""
        raise InputError(f"Unknown {category} {value!r}. Did you mean {suggestion!r}?{choice_list}")


def _validate_value(
    name: str, value: Any, value_type: Any, choices: tuple[str, ...] = (), bounds: tuple[float, ...] = ()
) -> Any:
    """Validate `value` and convert it to the built-in `value_type`, so that NumPy numbers and paths are accepted."""
    accepted_type: Any
    accepted_type, description = {
        bool: (bool, "true or false"),
        int: (Integral, "a whole number"),
        float: (Real, "a number"),
        str: (str | Path, "text"),
    }[value_type]
    if not isinstance(value, accepted_type) or (isinstance(value, bool) and value_type is not bool):
        raise InputError(f"The setting {name} must be {description}, not {value!r}.")
    if choices:
        _validate_choice(name, value, choices)
    if bounds and not (math.isfinite(value) and bounds[0] <= value <= bounds[1]):
        valid_range = f"from {bounds[0]} to {bounds[1]}" if math.isfinite(bounds[1]) else f"{bounds[0]} or more"
        raise InputError(f"The setting {name} must be {valid_range}, not {value}.")
    return value_type(value)
