"""The names of a result's files."""

from ..anatomy.heart import LEFT_VENTRICLE
from ..core.output_manifest import OutputManifest

FORMAT_VERSION = 2

SUMMARY_FILE = "summary.json"
MEASUREMENTS_FILE = "measurements.json"
REPORT_FILE = "report.html"
SEGMENTATION_FILE = "segmentation.nii.gz"
NETWORK_FILE = "network.npz"
PROBES_FILE = "probes.npz"

# These files exist once per chamber.
STRAIN_FILE = "strain.csv"
STRAIN_SPREAD_FILE = "strain_spread.csv"
REGIONS_FILE = "regions.csv"
CURVES_FILE = "curves.csv"
WALL_FILE = "wall.npz"
FIBER_LINES_FILE = "fiber_lines.npz"
FIBER_FIELD_FILE = "fibers.nrrd"

RESULT_MANIFEST = OutputManifest(
    "result", SUMMARY_FILE, allows_user_files=False, nested_manifests=("input/synthetic_heart.json",)
)
"""The demo stores its synthetic heart's images inside the result directory."""


def get_chamber_path(chamber_name: str, file_name: str) -> str:
    """Return the path of a chamber's file within the result.

    Args:
        chamber_name: Such as "right_ventricle".
        file_name: The base name.

    Returns:
        A top-level path for the left ventricle, and otherwise a path in the subdirectory `chamber_name`.
    """
    return file_name if chamber_name == LEFT_VENTRICLE else f"{chamber_name}/{file_name}"


def get_compact_path(file_name: str) -> str:
    """Return the name of a mesh file in a result without fields.

    Args:
        file_name: The .npz path in a result with fields.

    Returns:
        The path of the packed file.
    """
    return file_name.removesuffix(".npz") + ".compact.npz"


def get_displacement_path(frame: int) -> str:
    """Return the path of a displacement field within the result.

    Args:
        frame: The frame to which the field maps the reference frame.

    Returns:
        The path of the NRRD file.
    """
    return f"displacement/frame_{frame:03d}.nrrd"


def is_displacement(file_name: str) -> bool:
    """Check whether a file is a displacement field.

    Args:
        file_name: The path within the result.

    Returns:
        True for a displacement field.
    """
    return file_name.startswith("displacement/")


def is_optional(file_name: str) -> bool:
    """Check whether a result can be opened without a file.

    Args:
        file_name: The path within the result.

    Returns:
        True for the tables and the report, which users edit and move.
    """
    return file_name.endswith((".csv", ".html"))
