"""Reader for a CSV manifest with one row per subject."""

from pathlib import Path

from ...core.errors import InputError
from ...core.inputs import Inputs
from ...io.images.file_names import build_name_pattern
from ...io.tables import Row, normalise_column_name, read_table
from ..subject import Subject, raise_on_errors, validate_ids
from .manifest_columns import COLUMNS, find_columns, read_options
from .path_patterns import WILDCARD, PathResolver

_BODY_SIZE_FIELDS = {"height_cm", "weight_kg"}


def read_manifest(path: Path) -> list[Subject]:
    """Read the subjects of a manifest.

    Args:
        path: The CSV file. Paths in it are relative to its directory.

    Returns:
        The subjects, in row order.

    Raises:
        InputError: The manifest is invalid. One message lists the offending lines.
    """
    rows = read_table(path, "The manifest", ("subject", "cine"))
    validate_ids([row["subject"] for row in rows], [f"line {row.line_number}" for row in rows])
    headings = find_columns(rows)
    option_headings = {heading for field, heading in headings.items() if not COLUMNS[field].is_copied}
    copied_headings = [
        name for name in rows[0].cells if name not in option_headings and normalise_column_name(name) != "subject"
    ]
    resolver, subjects, errors = PathResolver(path.parent), [], []
    for row in rows:
        try:
            subjects.append(_parse_subject(row, headings, copied_headings, resolver))
        except InputError as error:
            errors.append(str(error).removeprefix(f"{row.file_role}, ").rstrip("."))
    raise_on_errors(errors, "Nothing was analysed.")
    return subjects


def _parse_subject(row: Row, headings: dict[str, str], copied_headings: list[str], resolver: PathResolver) -> Subject:
    columns = {name: row.cells[name] for name in copied_headings}
    options = read_options(row, headings, resolver)
    if not options.keys() >= _BODY_SIZE_FIELDS:
        # Body surface area needs both. Ignore a single one, so that the subject's strain is still computed.
        options = {field: value for field, value in options.items() if field not in _BODY_SIZE_FIELDS}
    cine, segmentations = options.pop("cine", []), options.pop("segmentation", [])
    if len(cine) > 1 and WILDCARD.search(row["cine"]):
        # frame*.nii also matches the label files frame01_gt.nii and frame12_gt.nii.
        label_patterns = {
            build_name_pattern(path) for path in (*segmentations, *options.get("guide_segmentations", {}).values())
        }
        cine = [path for path in cine if build_name_pattern(path) not in label_patterns]
    if not cine or len(segmentations) > 1:
        description = f"{len(segmentations)} segmentations, not one" if cine else "no cine"
        return Subject(row["subject"], Inputs([]), columns, f"The manifest names {description}.")
    return Subject(row["subject"], Inputs(cine, *segmentations, **options), columns)
