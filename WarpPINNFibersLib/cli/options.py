"""The options shared by several subcommands, and their conversion to `Inputs` and `Settings`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.inputs import Inputs
from ..settings import METHODS, Settings, read_setting_overrides

SEGMENTER_HELP = "the weights that label the heart automatically (default: built-in)"
_FLAGS = {
    "labels": "--label",
    "insertion_point_lps": "--insertion-point",
    "guide_segmentations": "--guide",
    "guide_landmarks": "--landmarks",
    "heart_rate_bpm": "--heart-rate",
    "height_cm": "--height",
    "weight_kg": "--weight",
    "excluded_segments": "--exclude-segments",
    "whole_ventricle": "--ventricle",
    "helix_endo_degrees": "--helix",
    "helix_epi_degrees": "--helix",
}
"""The fields of `Inputs` and `Settings` whose flag differs from their name."""


def find_flag(option: str, arguments: Namespace) -> str | None:
    """Find the flag that sets an option.

    Args:
        option: A field of `Inputs` or `Settings`.
        arguments: The parsed arguments of a subcommand.

    Returns:
        The flag, or None if that subcommand has none for `option`.
    """
    flag = _FLAGS.get(option, f"--{option.replace('_', '-')}")
    return flag if option != "cine" and hasattr(arguments, flag[2:].replace("-", "_")) else None


def add_input_arguments(parser: ArgumentParser) -> None:
    """Add to `parser` the options that name one subject's files and control how they are read."""
    add = parser.add_argument_group("inputs").add_argument
    add("cine", nargs="+", type=Path, metavar="CINE", help="one 4D file, one 3D file per frame, or a DICOM directory")
    add("--segmentation", type=Path, metavar="FILE", help="the heart's labels on one frame (default: automatic)")
    add("--reference-frame", type=int, metavar="N", help="the segmentation's frame, from 0 (default: detected)")
    add("--label", action="append", default=[], metavar="PART=LABEL", help="such as myocardium=2 (default: detected)")
    add("--series", help="which short-axis stack of a DICOM study, where there are several")
    add(
        "--long-axis", nargs="*", type=Path, metavar="CINE", help="default: the DICOM study's; give no file to use none"
    )
    add("--insertion-point", nargs=3, type=float, metavar=("L", "P", "S"), help="the anterior RV insertion, in mm")
    add("--guide", nargs=2, action="append", default=[], metavar=("FRAME", "FILE"), help="labels on another frame")
    add("--landmarks", type=Path, metavar="FILE", help="points marked on the reference frame and on others")
    add("--heart-rate", type=float, metavar="BPM", help="sets the frame times, if the files' are missing or wrong")
    add("--height", type=float, metavar="CM", help="with --weight, for volumes and mass per m² of body surface")
    add("--weight", type=float, metavar="KG", help="see --height")
    add("--exclude-segments", nargs="+", default=[], metavar="N", help="AHA segments to exclude from every mean")
    add("--ventricle", choices=("whole", "cut"), help="whether the labels run from base to apex (default: detected)")


def build_inputs(arguments: Namespace) -> Inputs:
    """Build `Inputs` from `arguments`, which were parsed with the options of `add_input_arguments`."""
    return Inputs(
        cine=arguments.cine,
        segmentation=arguments.segmentation,
        reference_frame=arguments.reference_frame,
        labels=dict(map(parse_label_assignment, arguments.label)),
        series=arguments.series,
        long_axis=arguments.long_axis,
        insertion_point_lps=tuple(arguments.insertion_point) if arguments.insertion_point else None,
        guide_segmentations=parse_frame_files(arguments.guide, "--guide"),
        guide_landmarks=arguments.landmarks,
        heart_rate_bpm=arguments.heart_rate,
        height_cm=arguments.height,
        weight_kg=arguments.weight,
        excluded_segments=_parse_segment_numbers(arguments.exclude_segments),
        whole_ventricle=None if arguments.ventricle is None else arguments.ventricle == "whole",
    )


def _parse_segment_numbers(tokens: list[str]) -> tuple[int, ...]:
    """Parse `1 2` or `1,2`."""
    numbers = " ".join(tokens).replace(",", " ").split()
    if not all(number.isdecimal() for number in numbers):
        raise InputError(f"--exclude-segments takes AHA segment numbers, such as 1 2 7, not {' '.join(tokens)!r}.")
    return tuple(map(int, numbers))


def parse_label_assignment(text: str) -> tuple[str, int | str]:
    """Parse the value of `--label`.

    Args:
        text: PART=LABEL, such as `myocardium=2`.

    Returns:
        The part's name, and its label number or segment name.

    Raises:
        InputError: `text` has no label.
    """
    part, _, label = (token.strip() for token in text.partition("="))
    if not label:
        raise InputError(f"--label takes PART=LABEL, such as myocardium=2, not {text!r}.")
    return part.lower().replace("-", "_"), int(label) if label.isdecimal() else label


def parse_frame_files(pairs: list[list[str]], option: str) -> dict[int, Path]:
    """Parse the occurrences of an option of the form FRAME FILE.

    Args:
        pairs: The arguments of each occurrence.
        option: The flag, for error messages.

    Returns:
        The files by frame index.

    Raises:
        InputError: A frame is not a non-negative integer, or occurs twice.
    """
    files = {}
    for frame, path in pairs:
        if not frame.isdecimal():
            raise InputError(f"{option} takes a frame number from 0 and then a file, not {frame!r}.")
        if int(frame) in files:
            raise InputError(f"{option} names frame {frame} twice. Put that frame's labels into one file.")
        files[int(frame)] = Path(path)
    return files


def add_settings_arguments(parser: ArgumentParser) -> None:
    """Add to `parser` the options that change settings."""
    add = parser.add_argument_group("settings").add_argument
    add("--method", metavar="NAME", help=f"{', '.join(METHODS)} (default: fast)")
    add(
        "--full-schedule",
        action="store_true",
        default=None,
        help="use the training schedule of the method's paper; prints a time estimate first",
    )
    add("--settings", type=Path, metavar="TOML", help="a file that changes any setting; the options here override it")
    add("--segmenter", metavar="built-in|none|FILE", help=SEGMENTER_HELP)
    add("--device", metavar="auto|cpu|cuda", help="default: auto, which is CUDA if available")
    add("--seed", type=int, metavar="N", help="the same input and seed give the same result (default: 0)")
    add("--repeats", type=int, metavar="N", help="fit N seeds, and report their spread")
    add("--helix", nargs=2, type=float, metavar=("ENDO", "EPI"), help="helix angles in degrees (default: 60 -60)")
    add("--fibers", metavar="ldrb|FILE", help="fibers from the LDRB package, a vector image or a mesh")
    add("--fiber-weight", type=float, metavar="W", help="weight of the fiber penalty; 0 disables it")
    add("--strain-measure", metavar="engineering|green-lagrange", help="default: engineering")
    add("--strain-axes", metavar="wall|fixed", help="default: wall")


def build_settings(arguments: Namespace) -> Settings:
    """Build `Settings` from `arguments`, which were parsed with the options of `add_settings_arguments`."""
    return Settings.named(**collect_setting_changes(arguments))


def collect_setting_changes(arguments: Namespace) -> dict[str, Any]:
    """Return only the settings given in `arguments` or their settings file, by name. Options override the file."""
    names = [*Settings().to_dict(), "full_schedule"]
    changes = {name: value for name in names if (value := getattr(arguments, name, None)) is not None}
    if arguments.helix:
        changes["helix_endo_degrees"], changes["helix_epi_degrees"] = arguments.helix
    return {**read_setting_overrides(arguments.settings), **changes} if arguments.settings else changes
