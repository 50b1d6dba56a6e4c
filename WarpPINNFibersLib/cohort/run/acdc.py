"""Reader for a directory in the layout of the ACDC challenge.

patient001/Info.cfg                        ED: 1, ES: 12, Group: DCM, ... with frames numbered from 1
patient001/patient001_4d.nii.gz            the cine; without it, the two frames below are a pair
patient001/patient001_frame01.nii.gz       and _frame12
patient001/patient001_frame01_gt.nii.gz    the labels; without them, the heart is labelled automatically
"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...core.errors import InputError
from ...core.inputs import Inputs
from ..subject import Subject

_PATIENT_PATTERN = "patient[0-9]*"


def read_acdc(root: Path) -> list[Subject]:
    """Read the patients of an ACDC data set.

    Args:
        root: The directory that contains the patients, or its parent, as with ACDC's training/ and testing/.

    Returns:
        The subjects, sorted by path.

    Raises:
        InputError: No patient has an Info.cfg.
    """
    directories = [
        path for path in (*root.glob(_PATIENT_PATTERN), *root.glob(f"*/{_PATIENT_PATTERN}")) if path.is_dir()
    ]
    patient_directories = sorted(
        path for path in directories if path.parent == root or not path.parent.match(_PATIENT_PATTERN)
    )
    dataset_directories = {directory.parent for directory in patient_directories if (directory / "Info.cfg").is_file()}
    if not dataset_directories:
        raise InputError(
            "The input directory is not in ACDC's layout: no patientNNN/Info.cfg exists. Give a CSV manifest instead."
        )
    # Skip a directory in which no patient has an Info.cfg, such as the results of an earlier batch.
    return [_read_patient(directory) for directory in patient_directories if directory.parent in dataset_directories]


def _read_patient(directory: Path) -> Subject:
    try:
        lines = (directory / "Info.cfg").read_text(encoding="utf-8-sig").splitlines()
        info = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines) if value}
        ed_frame, es_frame = int(info["ED"]), int(info["ES"])
    except (OSError, KeyError, ValueError):
        return Subject(
            directory.name, Inputs(directory), failure_reason="Info.cfg is missing or lacks the ED and ES frames."
        )

    cine, labels = _find_image(directory, "4d"), _find_image(directory, f"frame{ed_frame:02}_gt")
    pair = [_find_image(directory, f"frame{frame:02}") for frame in (ed_frame, es_frame)]
    segmentation = labels if labels.exists() else None
    inputs = Inputs(cine, segmentation, ed_frame - 1) if cine.exists() else Inputs(pair, segmentation, 0)
    with suppress(KeyError, ValueError):
        inputs = replace(inputs, height_cm=float(info["Height"]), weight_kg=float(info["Weight"]))
    columns = {key.lower(): info[key] for key in ("Group", "Height", "Weight") if key in info}
    return Subject(directory.name, inputs, columns)


def _find_image(directory: Path, suffix: str) -> Path:
    uncompressed_path = directory / f"{directory.name}_{suffix}.nii"
    return uncompressed_path if uncompressed_path.is_file() else uncompressed_path.with_suffix(".nii.gz")
