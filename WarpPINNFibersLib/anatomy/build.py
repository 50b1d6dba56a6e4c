"""Build a `Heart` from a study's reference labels."""

from collections.abc import Mapping
from dataclasses import replace

from ..core.prepared_study import LabelledStudy
from ..settings import Settings
from .heart import BorderChamber, Chamber, Heart
from .left_ventricle.build import fit_wall_model, sample_wall_model
from .registry import CHAMBER_BUILDERS, ChamberBuilder


def build_heart(
    study: LabelledStudy, settings: Settings, builders: Mapping[str, ChamberBuilder] = CHAMBER_BUILDERS
) -> Heart:
    """Model the left ventricle, and each further chamber that the study shows.

    Args:
        study: Its reference labels and breath-hold offsets are used.
        settings: The source of the fibers, and their helix angles.
        builders: The further chambers, by name.

    Raises:
        InputError: The labels form no left ventricle, or the insertion point or the fiber source is invalid.
    """
    model = fit_wall_model(study, settings)
    heart = sample_wall_model(model, study)
    for name, build_chamber in builders.items():
        chamber, diagnostics = build_chamber(study, model)
        heart = heart.add_diagnostics(*(diagnostic.restrict_to(name) for diagnostic in diagnostics))
        match chamber:
            case Chamber():
                heart = replace(heart, chambers=heart.chambers | {name: chamber})
            case BorderChamber():
                heart = replace(heart, border_chambers=heart.border_chambers | {name: chamber})
    return heart


def build_ventricle(study: LabelledStudy, settings: Settings) -> Heart:
    """Model a heart that has only its left ventricle. The arguments are those of `build_heart`."""
    return build_heart(study, settings, builders={})
