"""The content of summary.json, which includes no input path and no patient details."""

import platform
import sys
from collections.abc import Mapping

import numpy as np

from ..anatomy.heart import LEFT_VENTRICLE, RIGHT_VENTRICLE, Heart
from ..core.atomic_write import PRODUCT_NAME
from ..core.diagnostics import Severity, format_messages
from ..core.geometry import Array
from ..core.prepared_study import PreparedStudy
from ..measure.values import Measurements, format_peak_key
from ..motion.motion import Motion
from ..settings import PATH_SETTING_KEYWORDS, Settings
from ..version import VERSION
from . import layout
from .diagnostics import build_diagnostic_record, collect_diagnostics
from .records import Record, to_json_list

_MAX_LOSS_BINS = 60


def build_summary(
    study: PreparedStudy, heart: Heart, motion: Motion, measurements: Mapping[str, Measurements], settings: Settings
) -> Record:
    """Build the summary of an analysis.

    Args:
        study: The images and labels.
        heart: The anatomical model.
        motion: The fitted or analytic motion.
        measurements: The measurements by chamber name.
        settings: The settings of the analysis.

    Returns:
        A record with the left ventricle's values at the top level, and each other chamber's under its name.
    """
    left_measurements = measurements[LEFT_VENTRICLE]
    other_summaries = {
        name: (_summarise_chamber if name in heart.chambers else _summarise_values)(chamber)
        for name, chamber in measurements.items()
        if name != LEFT_VENTRICLE
    }
    diagnostics = collect_diagnostics(study, heart, measurements)
    setting_values = settings.to_dict()
    return {
        "product": PRODUCT_NAME,
        "format_version": layout.FORMAT_VERSION,
        "subject": None,
        "warnings": list(format_messages(diagnostics, Severity.WARNING)),
        "frames": left_measurements.frame_count,
        "reference_frame": int(left_measurements.reference_frame),
        "strain_measure": left_measurements.strain_measure,
        "strain_axes": left_measurements.strain_axes,
        **_summarise_chamber(left_measurements),
        "chambers": list(heart.chambers),
        RIGHT_VENTRICLE: None,
        **other_summaries,
        "notes": list(format_messages(diagnostics, Severity.NOTE)),
        "diagnostics": [build_diagnostic_record(diagnostic, measurements) for diagnostic in diagnostics],
        "images": _summarise_images(study),
        "segmenter": _summarise_segmenter(study, heart, motion),
        "guides": {
            "segmentation_frames": sorted(map(int, study.guides)),
            "landmark_pairs": len(study.guide_landmarks.frames) if study.guide_landmarks else 0,
        },
        "fit": _summarise_fit(motion),
        # Any other value of these settings is a path, which may contain a patient's name.
        "settings": setting_values
        | {name: "file" for name, keywords in PATH_SETTING_KEYWORDS.items() if setting_values[name] not in keywords},
        "seed": settings.seed,
        "versions": _get_package_versions(),
        "device": getattr(motion, "device", "cpu"),
        "compact": False,
        "displacement": None,
    }


def _summarise_chamber(measurements: Measurements) -> Record:
    values, scores = measurements.key_values, measurements.regional["quality"]
    return {
        "end_diastole_frame": int(measurements.end_diastole_frame),
        "end_systole_frame": int(measurements.end_systole_frame),
        "global_peak_strain": {
            component: values[format_peak_key(component)].value for component in measurements.components
        },
        "ejection_fraction": values["ejection_fraction"].value,
        "quality": {
            "score": scores["global"].value,
            "segments": {segment: scores[segment].value for segment in measurements.segments},
            "failed_segments": list(measurements.failed_segments),
            "unimaged_segments": [
                segment
                for segment in measurements.segments
                if scores[segment].value is None and segment not in measurements.excluded_segments
            ],
        },
        "excluded_segments": list(measurements.excluded_segments),
        **_summarise_values(measurements),
    }


def _summarise_values(measurements: Measurements) -> Record:
    values = measurements.key_values
    return {
        "values": {key: value.value for key, value in values.items()},
        "missing": {key: value.missing for key, value in values.items() if value.missing},
        "caveats": {key: value.note for key, value in values.items() if value.note},
        "spread": {key: value.spread for key, value in values.items() if value.spread is not None},
    }


def _summarise_images(study: PreparedStudy) -> Record:
    """Return the image properties that the methods paragraph reports."""
    return {
        "spacing_mm": study.stack.grid.spacing.round(4).tolist(),
        "labelled_slices": int(study.labels.myocardium.any((1, 2)).sum()),
        "long_axis_views": len(study.long_axis),
    }


def _summarise_segmenter(study: PreparedStudy, heart: Heart, motion: Motion) -> Record:
    return {
        "labels": study.has_automatic_labels,
        "right_ventricle": RIGHT_VENTRICLE in heart.chambers
        and study.reference.is_from_segmenter(heart.chambers[RIGHT_VENTRICLE].cavity_label),
        "evidence": "segmenter" in getattr(motion, "terms", ()),
        "weights": study.automatic.weights if study.automatic else None,
    }


def _summarise_fit(motion: Motion) -> Record:
    """Return the loss terms and their means over bins of steps. A phantom's analytic motion has none."""
    losses: Mapping[str, Array] = getattr(motion, "losses", {})
    step_count = max(map(len, losses.values()), default=0)
    step_bins = np.array_split(np.arange(step_count), min(step_count, _MAX_LOSS_BINS)) if step_count else []
    return {
        "start_frame": getattr(motion, "start_frame", None),
        "terms": list(getattr(motion, "terms", ())),
        "steps": [int(step_bin[-1]) + 1 for step_bin in step_bins],
        "loss": {
            term: to_json_list(np.array([float(f"{loss[step_bin].mean():.4g}") for step_bin in step_bins]))
            for term, loss in losses.items()
        },
    }


def _get_package_versions() -> dict[str, str]:
    """Return the versions of the packages that the analysis imported."""
    loaded_names = (name for name in ("numpy", "scipy", "SimpleITK", "pydicom", "torch") if name in sys.modules)
    packages: dict[str, str] = {name: str(getattr(sys.modules[name], "__version__", "")) for name in loaded_names}
    return {"warppinn-fibers": VERSION, "python": platform.python_version(), **packages}
