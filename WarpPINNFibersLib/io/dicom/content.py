"""Classifies an image by its header as a cine's magnitude image, or as another type that resembles a cine."""

import re
from dataclasses import dataclass

from .files import Attributes

_NON_MAGNITUDE_TYPE = "phase, real or imaginary parts"
_CODE_PATTERNS = {
    _NON_MAGNITUDE_TYPE: r"[PRI](_\w+)?|PHASE( MAP)?|REAL|IMAGINARY",
    "fat or opposed-phase images": r"F|FAT|OP|OPP_PHASE|OUT_OF_PHASE",
    "flow": r"VELOCITY|FLOW_ENCODED|M_PCA|MAG",
    "a scout": r"LOCALIZER",
    "perfusion": r"PERFUSION",
    "tagging": r"TAGGING",
    "a map": r"T[12](_STAR)?[ _]MAP",
}
"""Matched against ImageType from its third value on, ComplexImageComponent and AcquisitionContrast. Philips writes
`I_FFE`, and Siemens `P` and `MAG`."""

_DESCRIPTION_PATTERNS = {
    "flow": r"(?<!out)(?<!in)flow(?!.?comp)|venc",
    "tagging": r"spamm|(?<![a-z])(tag(ged|ging|s)?|grid|dense|f?senc)(?![a-z])",
    "a map": r"molli|look.?locker|(?<![a-z])ti.?scout|(?<![a-z])t[12].?map",
}
_STATIC_DESCRIPTION_PATTERNS = {
    "perfusion": r"perf",
    "late enhancement": r"psir|enhancement|(?<![a-z])(lge|mde)(?![a-z])",
    "a scout": r"scout|survey|locali[sz]er",
}
"""These types do not sample the phases of a beat, so trigger times that do override the description."""
_RELATIVE_TIME_PATTERN = re.compile(r"(?<![a-z])(pre|post|before|after)[\W_]*[a-z]+")
"""Matches "post flow" in "cine post flow"."""
_STRESS_PATTERN = re.compile(
    r"stress|dobu|adeno|regad|atropin|exerc|recover|mcg|(?<![a-z])(dob|dsmr|[uµμ]g|watts?)(?![a-z])"
)
_REST_PATTERN = re.compile(r"(?<![a-z])(rest|baseline)(?![a-z])")
_REPEAT_PATTERN = re.compile(r"(?<![a-z])(re(peat(ed)?|do|scan|p)?|rpt|again|wdh|bis|[a-z])(?![a-z])|[\W\d_]")
"""Matches the words that a radiographer adds for a repeated slice, and the numbering of a stack's slices."""
_SIEMENS_FLOW_PATTERN = re.compile(r"\d_(v?\d+(in|ap|rl|fh)|v\d+)$")
"""Matches the suffix of a phase-contrast sequence's name, as in `*fl2d1_v150in`."""


@dataclass(frozen=True)
class ImageContent:
    """The properties that all images of a stack share. Images that differ in them never replace each other."""

    sequence: tuple[str, str]
    non_cine_type: str | None
    """The image type as text for a message, such as "tagging"; None for a cine."""
    described_static_type: str | None
    """A static image type that only the series description indicates. The slice's timing can override it."""
    is_stress: bool
    is_derived: bool
    echo_number: int


def classify_content(attributes: Attributes) -> ImageContent:
    """Classify an image by its coded attributes, or by its series description if those are inconclusive.

    Args:
        attributes: The image's header.

    Returns:
        The classification.
    """
    description = attributes.get_text("SeriesDescription").lower()  # GE's ProtocolName describes the whole visit.
    sequence_name = attributes.get_text("SequenceName", "PulseSequenceName")
    stripped_description = _RELATIVE_TIME_PATTERN.sub(" ", description)
    search_text = stripped_description if "cine" in description else description
    return ImageContent(
        sequence=(" ".join(attributes.get_values("ScanningSequence")), re.sub(r"_?\d+$", "", sequence_name)),
        non_cine_type=_find_coded_type(attributes, sequence_name) or _match_type(_DESCRIPTION_PATTERNS, search_text),
        described_static_type=_match_type(_STATIC_DESCRIPTION_PATTERNS, search_text),
        is_stress=bool(_STRESS_PATTERN.search(stripped_description)) and not _REST_PATTERN.search(description),
        is_derived=attributes.get_values("FrameType", "ImageType")[:1] == ["DERIVED"],
        echo_number=max(int(attributes.get_number("EchoNumbers") or 1), 1),
    )


def normalise_description(attributes: Attributes) -> str:
    """Reduce a series description to the part that the slices of a stack and their repeats share.

    Args:
        attributes: The image's header.

    Returns:
        A key for grouping. It may identify the patient, and must not be displayed.
    """
    return _REPEAT_PATTERN.sub("", attributes.get_text("SeriesDescription").lower())


def _find_coded_type(attributes: Attributes, sequence_name: str) -> str | None:
    codes = attributes.get_values("FrameType", "ImageType")[2:]
    codes += attributes.get_values("ComplexImageComponent") + attributes.get_values("AcquisitionContrast")
    if _is_ge_non_magnitude(attributes):
        return _NON_MAGNITUDE_TYPE
    if attributes.get_text("PhaseContrast") == "YES" or _SIEMENS_FLOW_PATTERN.search(sequence_name):
        return "flow"
    if attributes.get_text("Tagging") in ("GRID", "LINE"):
        return "tagging"
    if "IR" in attributes.get_values("ScanningSequence") or attributes.get_text("InversionRecovery") == "YES":
        return "inversion recovery"
    for image_type, pattern in _CODE_PATTERNS.items():
        if any(re.fullmatch(pattern, code) for code in codes):
            return image_type
    return None


def _is_ge_non_magnitude(attributes: Attributes) -> bool:
    if attributes.get_text("GECreator") != "GEMS_PARM_01":
        return False
    value = attributes.get("GEComponent", 0)
    return any(value) if isinstance(value, bytes) else value in (1, 2, 3)


def _match_type(patterns: dict[str, str], description: str) -> str | None:
    return next((image_type for image_type, pattern in patterns.items() if re.search(pattern, description)), None)
