"""`warppinn-fibers segment`: write only the automatic labels, for review or editing."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..core.inputs import Inputs
from ..settings import Settings

HELP = "Label the left and right ventricles on one frame of a cine, and write the labels to a file."


def add_arguments(parser: ArgumentParser) -> None:
    """Add the options of `segment` to `parser`."""
    add = parser.add_argument
    add("cine", nargs="+", type=Path, metavar="CINE", help="one 4D file, one 3D file per frame, or a DICOM directory")
    add("--out", type=Path, required=True, metavar="FILE", help="the label map to write: .nii.gz, .nii, .nrrd or .mha")
    add("--reference-frame", type=int, metavar="N", help="the frame to label, from 0 (default: end-diastole)")
    add("--series", help="which short-axis stack of a DICOM study, where there are several")
    add("--segmenter", default="built-in", metavar="built-in|FILE", help="the weights to use (default: built-in)")


def execute_command(arguments: Namespace) -> int:
    """Label the cine that `arguments` name, print the frame and any warnings, and return the exit status."""
    from ..pipeline import segment

    inputs = Inputs(arguments.cine, reference_frame=arguments.reference_frame, series=arguments.series, long_axis=[])
    study = segment(inputs, arguments.out, Settings(segmenter=arguments.segmenter))
    for warning in study.warnings:
        print(f"Warning: {warning}")
    print(f"Labels of frame {study.reference_frame}: {arguments.out}")
    print("1 is the RV cavity, 2 the LV myocardium and 3 the LV cavity.")
    return 0
