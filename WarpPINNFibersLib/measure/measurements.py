"""Compute the `Measurements` of each chamber from motions. docs/measurements.md defines each value."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from ..anatomy.heart import LEFT_VENTRICLE, RIGHT_VENTRICLE, Heart
from ..core.diagnostics import Severity, format_messages
from ..core.errors import InputError
from ..core.prepared_study import PreparedStudy
from ..motion.motion import Motion
from ..settings import Settings
from . import left_ventricle, right_ventricle
from .blood_volume import compute_enclosed_volumes
from .borders import measure_border_chamber
from .chamber_kinematics import ChamberKinematics
from .cycle import find_cycle
from .kinematics import restrict_to_observable
from .peaks import StrainCurves
from .quality import TrackingQuality, assess_tracking
from .spec import ChamberMeasurementSpec
from .strain import to_percent_strain
from .values import COMPONENTS, Measurements, Value
from .volumes import measure_volumes

_SPECS = {LEFT_VENTRICLE: left_ventricle.SPEC, RIGHT_VENTRICLE: right_ventricle.SPEC}


def measure_heart(
    study: PreparedStudy, heart: Heart, motions: Sequence[Motion], settings: Settings
) -> dict[str, Measurements]:
    """Measure every chamber of a heart.

    Args:
        study: The study that was tracked.
        heart: Its anatomy on the reference frame.
        motions: The first gives every value; the others, fitted with other seeds, give the spread.
        settings: The strain definition and the source of the fibers.

    Returns:
        The measurements by chamber name.

    Raises:
        InputError: A motion is not finite.
    """
    motions = [restrict_to_observable(motion, heart) for motion in motions]
    tracked_volumes_mm3 = {
        name: np.stack([compute_enclosed_volumes(chamber.cavity_surface, motion) for motion in motions])
        for name, chamber in heart.chambers.items()
    }
    for name, volumes_mm3 in tracked_volumes_mm3.items():
        if not np.isfinite(volumes_mm3).all():
            raise InputError(
                f"The fit diverged: the tracked volume of the {heart.chambers[name].title.lower()} is not finite "
                f"(`learning_rate`={settings.learning_rate}). Reduce `learning_rate` or the loss weights."
            )
    cycle = find_cycle(study, tracked_volumes_mm3[LEFT_VENTRICLE][0])
    results: dict[str, Measurements] = {}
    for name, chamber in heart.chambers.items():
        spec = _SPECS.get(name, ChamberMeasurementSpec())
        chamber = replace(
            chamber, unobservable_reasons=spec.find_unobservable_components(study, heart) | chamber.unobservable_reasons
        )
        kinematics_by_seed = (
            ChamberKinematics(study, heart, chamber, motion, volumes_mm3, cycle, settings, spec.excludes_trabeculae)
            for motion, volumes_mm3 in zip(motions, tracked_volumes_mm3[name], strict=True)
        )
        first_kinematics = next(kinematics_by_seed)
        quality = assess_tracking(first_kinematics)
        is_cycle_confirmed = any(not result.failed_segments for result in results.values())
        # All seeds use the same frames and segments, so that the spread is that of one quantity.
        repeats = [
            _measure_chamber(kinematics, quality, spec, is_cycle_confirmed)
            for kinematics in chain([first_kinematics], kinematics_by_seed)
        ]
        results[name] = _combine_repeats(repeats, quality) if len(repeats) > 1 else repeats[0]
    for name, border_chamber in heart.border_chambers.items():
        results[name] = measure_border_chamber(study, border_chamber, motions[0], cycle, settings)
    return results


def _measure_chamber(
    kinematics: ChamberKinematics, quality: TrackingQuality, spec: ChamberMeasurementSpec, is_cycle_confirmed: bool
) -> Measurements:
    study, chamber, cycle, settings = kinematics.study, kinematics.chamber, kinematics.cycle, kinematics.settings
    coverage, layers, components = quality.coverage, spec.layers, spec.components
    component_indices = [COMPONENTS.index(component) for component in components]
    point_strain = to_percent_strain(kinematics.stretch[..., component_indices], settings).swapaxes(0, 1)
    layer_strain = coverage.compute_layer_means(point_strain, kinematics.point_volumes_mm3, layers)
    strain = np.moveaxis(layer_strain, 2, 0).round(4) + 0.0  # Adding 0.0 converts -0.0 to 0.0.

    result = measure_volumes(kinematics, coverage, is_cycle_confirmed)
    for index, component in enumerate(components):
        if unobservable_reason := chamber.unobservable_reasons.get(component):
            strain[..., index] = np.nan
        curves = StrainCurves(component, strain[..., index], layers, cycle, coverage, unobservable_reason)
        result |= curves.extract_measurements(kinematics.tracked_volumes_mm3)
    for run_step in spec.steps:
        result |= run_step(kinematics, coverage)

    regional = result.regional | quality.regional
    values = result.values | {key: regions["global"] for key, regions in regional.items()}
    values |= {key: replace(values[key], label=label) for key, label in spec.clinical_labels.items()}
    segments = chamber.regions.segments
    diagnostics = tuple(item.restrict_to(chamber.name) for item in (*quality.diagnostics, *result.diagnostics))
    return Measurements(
        reference_frame=study.reference_frame,
        end_diastole_frame=cycle.end_diastole,
        end_systole_frame=cycle.end_systole,
        times_ms=study.stack.times_ms,
        strain_measure=settings.strain_measure,
        strain_axes=settings.strain_axes if kinematics.heart.through_plane else "in-plane",
        strain=strain,
        strain_spread=None,
        curves=result.curves,
        key_values={key: values[key] for key in spec.headline} | values,
        regional=regional,
        failed_segments=tuple(region.key for region in segments if region.numbers[0] in coverage.failure_reasons),
        excluded_segments=tuple(region.key for region in segments if region.numbers[0] in coverage.excluded_segments),
        chamber=chamber.name,
        regions=chamber.regions,
        layers=layers,
        components=components,
        headline=spec.headline,
        cycle_percent=cycle.compute_frame_percentages(study.frame_count),
        warnings=format_messages(diagnostics, Severity.WARNING),
        diagnostics=diagnostics,
    )


def _combine_repeats(repeats: list[Measurements], quality: TrackingQuality) -> Measurements:
    """Add the spread over `repeats` to the first. Quality is assessed on the first only, so it has no spread."""
    first_repeat = repeats[0]
    regional = {key: _add_spread([repeat.regional[key] for repeat in repeats]) for key in first_repeat.regional}
    key_values = _add_spread([repeat.key_values for repeat in repeats])
    return replace(
        first_repeat,
        strain_spread=np.std([repeat.strain for repeat in repeats], 0, ddof=1).round(4),
        key_values=key_values | {key: first_repeat.key_values[key] for key in quality.regional},
        regional=regional | quality.regional,
    )


def _add_spread(repeats: list[dict[str, Value]]) -> dict[str, Value]:
    """Return the values of the first repeat, each with the standard deviation over all repeats that have it."""
    values = dict(repeats[0])
    for key, value in values.items():
        samples = [number for repeat in repeats if (number := repeat[key].value) is not None]
        if value.value is not None and len(samples) > 1:
            values[key] = replace(value, spread=round(float(np.std(samples, ddof=1)), value.decimals + 3))
    return values
