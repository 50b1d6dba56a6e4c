"""Formats the library's errors for the panel."""

from slicer.i18n import tr as _

from WarpPINNFibersLib import InputError


def get_field_locations() -> dict[str, str]:
    """Return the section and label of the widget for each field of `Inputs` or `Settings`, by field name."""
    return {
        "cine": _("Inputs > Cine"),
        "segmentation": _("Inputs > Segmentation"),
        "labels": _("Inputs > Myocardium, Cavity, Right ventricle and RV wall"),
        "reference_frame": _("Inputs > Reference frame"),
        "insertion_point_lps": _("Inputs > RV insertion"),
        "long_axis": _("Inputs > Long-axis views"),
        "heart_rate_bpm": _("Subject > Heart rate"),
        "height_cm": _("Subject > Height"),
        "weight_kg": _("Subject > Weight"),
        "whole_ventricle": _("Subject > Base to apex"),
        "guide_segmentations": _("Corrections"),
        "guide_landmarks": _("Corrections"),
        "excluded_segments": _("Corrections > Excluded segments"),
        "series": _("Advanced > DICOM series"),
        "method": _("Advanced > Method"),
        "segmenter": _("Advanced > Segmenter"),
        "fibers": _("Advanced > Settings file"),
        "device": _("Advanced > Device"),
    }


def format_input_error(error: InputError) -> str:
    """Return the message of `error`, followed by the location of the widget for its `option`, if there is one."""
    location = get_field_locations().get(error.option or "")
    return (
        _("{message}\n(In this panel: {location})").format(message=error, location=location) if location else str(error)
    )
