"""Reads named points on several frames from a CSV file or a Slicer point list."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..core.geometry import Array
from ..core.prepared_study import LandmarkPairs
from .tables import read_table, read_text

type Landmarks = dict[int, dict[str, Array]]
"""Points in LPS mm, by frame and name."""
type _Record = tuple[str, str, int, Array]
"""A point's location in its file (for messages), its name, its frame, and its position in LPS mm."""

LPS_SIGNS = {"LPS": np.array([1.0, 1.0, 1.0]), "RAS": np.array([-1.0, -1.0, 1.0])}
"""The factors that convert each coordinate system to LPS."""
_FILE_ROLE = "The landmark file"


def read_landmarks(path: Path, reference_frame: int = 0) -> Landmarks:
    """Read a landmark file.

    Args:
        path: A CSV file with the columns name, frame and l, p, s or r, a, s; or a .mrk.json file with labels such as
            `apex@12`.
        reference_frame: The frame of a Slicer point whose label has no frame.

    Returns:
        Points [3] in LPS mm, by frame and name.

    Raises:
        InputError: If the file is malformed, or gives a landmark two positions on one frame.
    """
    path = Path(path)
    records = _read_slicer_points(path, reference_frame) if path.suffix.lower() == ".json" else _read_csv_points(path)
    landmarks: Landmarks = {}
    for location, name, frame, point in records:
        if not np.array_equal(landmarks.setdefault(frame, {}).setdefault(name, point), point):
            raise InputError(
                f"{_FILE_ROLE}, {location}: this landmark already has a position on frame {frame}. Remove one."
            )
    return landmarks


def pair_landmarks(landmarks: Landmarks, reference_frame: int) -> LandmarkPairs:
    """Pair each point on another frame with the point of the same name on the reference frame.

    Args:
        landmarks: Points by frame and name.
        reference_frame: The index of the reference frame.

    Returns:
        The pairs, sorted by frame and name.

    Raises:
        InputError: If there are no pairs, or a name is missing from the reference frame.
    """
    reference_points = landmarks.get(reference_frame, {})
    targets = sorted(
        (frame, name) for frame, points in landmarks.items() if frame != reference_frame for name in points
    )
    if not targets:
        raise InputError(
            f"{_FILE_ROLE} has points on the reference frame only (frame {reference_frame}). "
            "Mark the same landmarks on another frame."
        )
    for frame, name in targets:
        if name not in reference_points:
            raise InputError(
                f"{_FILE_ROLE} has {name!r} on frame {frame} but not on the reference frame, {reference_frame}. "
                "Mark it there too, under the same name."
            )
    return LandmarkPairs(
        np.array([reference_points[name] for _, name in targets]),
        np.array([landmarks[frame][name] for frame, name in targets]),
        np.array([frame for frame, _ in targets]),
    )


def _read_csv_points(path: Path) -> Iterator[_Record]:
    rows = read_table(path, _FILE_ROLE, ("name", "frame"))
    spaces = [space for space in LPS_SIGNS if all(map(rows[0].has_column, space.lower()))]
    if len(spaces) != 1:
        raise InputError(
            f"{_FILE_ROLE} must declare one coordinate system, and declares {len(spaces)}. "
            "Name its coordinate columns either l, p, s or r, a, s."
        )
    for row in rows:
        if not row["name"]:
            raise row.build_error("the landmark has no name. Give it the one it has on the other frames.")
        point = np.array([row.parse_number(axis) for axis in spaces[0].lower()]) * LPS_SIGNS[spaces[0]]
        yield f"line {row.line_number}", row["name"], row.parse_integer("frame"), point


def _read_slicer_points(path: Path, reference_frame: int) -> list[_Record]:
    text = read_text(path, _FILE_ROLE)
    records: list[_Record] = []
    try:
        for markup in json.loads(text)["markups"]:
            lps_signs = LPS_SIGNS[markup.get("coordinateSystem", "LPS")]
            for control_point in markup.get("controlPoints", []):
                if control_point.get("positionStatus", "defined") != "defined":
                    continue
                label = control_point["label"].strip()
                match = re.fullmatch(r"(.*?)\s*@\s*(\d+)", label)
                name, frame = (match[1], int(match[2])) if match else (label, reference_frame)
                point = np.asarray_chkfinite(control_point["position"], float).reshape(3) * lps_signs
                records.append((f"point {len(records) + 1}", name, frame, point))
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{_FILE_ROLE} is not a Slicer point list. Save it again from Slicer as .mrk.json.") from None
    return records
