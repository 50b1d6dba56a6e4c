"""Every figure of a result, by the base name of its exported file."""

from collections.abc import Callable
from functools import partial

from ..anatomy.heart import LEFT_VENTRICLE
from ..measure.values import COMPONENTS
from ..results.result import Result
from . import colours, curves, svg
from .bullseye import draw_regional_bullseye, draw_strain_bullseye, draw_time_to_peak_bullseye
from .fibers import draw_fiber_views

Figure = Callable[[Result], str]


def _add_subject_labels(figures: dict[str, Figure]) -> dict[str, Figure]:
    def draw_with_subject(result: Result, figure: Figure) -> str:
        return svg.add_subject_footer(figure(result), result.subject)

    return {name: partial(draw_with_subject, figure=figure) for name, figure in figures.items()}


FIGURES = _add_subject_labels(
    {
        **{f"bullseye_{component}": partial(draw_strain_bullseye, component=component) for component in COMPONENTS},
        "bullseye_time_to_peak": draw_time_to_peak_bullseye,
        "bullseye_thickness": partial(draw_regional_bullseye, key="end_diastolic_thickness", scale=colours.THICKNESS),
        "bullseye_thickening": partial(draw_regional_bullseye, key="thickening", scale=colours.THICKENING),
        "bullseye_quality": partial(draw_regional_bullseye, key="quality", scale=colours.QUALITY),
        **{f"strain_{component}": partial(curves.draw_strain_curves, component=component) for component in COMPONENTS},
        **{
            f"segments_{component}": partial(curves.draw_segment_curves, component=component)
            for component in COMPONENTS
        },
        "cavity_volume": curves.draw_volume_curve,
        "mitral_excursion": partial(curves.draw_excursion_curve, key="mitral_excursion"),
        "twist": curves.draw_twist_curves,
        "fiber_stretch": curves.draw_fiber_stretch_curve,
        "wall_volume_ratio": curves.draw_volume_ratio_curve,
        "fibers": draw_fiber_views,
    }
)
"""The figures that every result has. Each is labelled with its subject."""


def figures_of(result: Result) -> dict[str, Figure]:
    """Collect the figures that are available for a result.

    Args:
        result: The result.

    Returns:
        `FIGURES`, plus those of its 2D strain, its other chambers and its loss, by name.
    """
    optional_figures: dict[str, Figure] = {}
    for component in ("longitudinal", "circumferential", "radial"):
        if f"g{component[0]}s_2d_wall" in result.measurements.curves:
            optional_figures[f"strain_2d_{component}"] = partial(curves.draw_strain_2d_curves, component=component)
    for name in (name for name in result.chambers if name != LEFT_VENTRICLE):
        measurements = result.chambers[name].measurements
        for component in sorted(measurements.components, key=lambda component: component != "longitudinal"):
            optional_figures[f"{name}_strain_{component}"] = partial(
                curves.draw_strain_curves, component=component, chamber=name
            )
        optional_figures[f"{name}_cavity_volume"] = partial(curves.draw_volume_curve, chamber=name)
        for key in (key for key in measurements.curves if key.endswith("_excursion")):
            optional_figures[f"{name}_{key}"] = partial(curves.draw_excursion_curve, key=key, chamber=name)
    if (result.summary["fit"] or {}).get("loss"):
        optional_figures["loss"] = curves.draw_loss_curves
    return FIGURES | _add_subject_labels(optional_figures)
