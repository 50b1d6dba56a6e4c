"""Guide segmentations, landmark pairs and the insertion point."""

import json

import numpy as np
import pytest
from support.volume_files import (
    assert_same_labels,
    build_label_map,
    save_segments,
    shift_grid,
)


@pytest.mark.parametrize("slice_indices", [[6], [3, 8], list(range(12))], ids=str)
def test_load_study_accepts_partial_guide_with_different_label_values(load_study, heart, write_volume, slice_indices):
    values = build_label_map(heart.labels_at(4), 9, 1, 2)
    fully_labelled_study = load_study(segmentation=write_volume(values), reference_frame=4)
    values[np.setdiff1d(np.arange(len(values)), slice_indices)] = 0
    study = load_study(guide_segmentations={4: write_volume(values)})
    guide, grid = study.guides[4].labels, study.stack.grid
    assert (guide.myocardium.sum(), guide.cavity.sum()) == ((values == 1).sum(), (values == 2).sum())
    assert (
        fully_labelled_study.stack.grid.interpolate_values(
            fully_labelled_study.labels.myocardium, grid.compute_voxel_centres(guide.myocardium)
        ).min()
        > 0.99
    )


def test_load_study_accepts_guide_without_selected_segment(load_study, heart, cine, labels, tmp_path):
    reference_masks = {"wall": labels.myocardium, "blood": labels.cavity}
    guide_masks = {"wall": heart.labels_at(4).myocardium}
    overrides = {
        "segmentation": save_segments(tmp_path / "a.seg.nrrd", reference_masks, cine.grid),
        "guide_segmentations": {4: save_segments(tmp_path / "b.seg.nrrd", guide_masks, cine.grid)},
    }
    study = load_study(**overrides, labels={"myocardium": "wall", "cavity": "blood"})
    assert_same_labels(study.guides[4].labels, load_study(**overrides).guides[4].labels)
    assert study.guides[4].labels.cavity.sum() == heart.labels_at(4).cavity.sum()


def test_load_study_rejects_invalid_guides(assert_rejected, input_files, cine, labels, write_volume):
    assert_rejected("count from 0 to 9", guide_segmentations={10: input_files.segmentation})
    assert_rejected("the reference frame", guide_segmentations={0: input_files.segmentation})
    assert_rejected("frame 4 is empty", guide_segmentations={4: write_volume(build_label_map(labels, 0, 0, 0))})
    assert_rejected(
        "frame 4 has no myocardium", guide_segmentations={4: write_volume(build_label_map(labels, 0, 0, 1))}
    )
    assert_rejected(
        "frame 4 lies outside",
        guide_segmentations={4: write_volume(build_label_map(labels), shift_grid(cine.grid, (300, 0, 0)))},
    )


@pytest.fixture(scope="module")
def points(heart):
    """Two points of the wall on frame 0, and plausible positions for them on frame 4."""
    reference_points = heart.wall_points()[0][[10, 500]].round(2)
    return reference_points, reference_points + 3


def write_landmark_file(directory, rows, header="name,frame,l,p,s"):
    path = directory / "points.csv"
    path.write_text("\n".join([header, *(",".join(map(str, [name, frame, *xyz])) for name, frame, xyz in rows)]))
    return path


@pytest.mark.parametrize("space", ["LPS", "RAS"])
@pytest.mark.parametrize("file_format", ["csv", "json"])
def test_load_study_pairs_landmarks(load_study, points, tmp_path, file_format, space):
    reference_points, target_points = np.array(points) * ([-1, -1, 1] if space == "RAS" else 1)
    rows = [
        ("b", 4, target_points[1]),
        ("a", 0, reference_points[0]),
        ("b", 0, reference_points[1]),
        ("a", 4, target_points[0]),
        ("alone", 0, reference_points[0]),
    ]
    path = write_landmark_file(tmp_path, rows, "Name,Frame," + ",".join(space))
    if file_format == "json":
        control_points = [{"label": f"{name} @{t}" if t else name, "position": list(xyz)} for name, t, xyz in rows]
        control_points.append({"label": "c@4", "position": "", "positionStatus": "undefined"})
        path = tmp_path / "points.mrk.json"
        path.write_text(json.dumps({"markups": [{"coordinateSystem": space, "controlPoints": control_points}]}))
    pairs = load_study(guide_landmarks=path).guide_landmarks
    np.testing.assert_allclose([pairs.reference_lps, pairs.target_lps], points)
    assert pairs.frames.tolist() == [4, 4]


def test_load_study_rejects_invalid_landmarks(assert_rejected, points, tmp_path):
    (point_a, point_b), _ = points
    for rows, message_pattern in [
        ([("a", 0, point_a), ("b", 4, point_b)], "'b' on frame 4 but not on the reference frame"),
        ([("a", 0, point_a)], "reference frame only"),
        ([("a", 0, point_a), ("a", 10, point_b)], "count from 0 to 9"),
        ([("a", 0, point_a), ("a", 4, point_b + 200)], "far from the ventricle"),
        ([("a", 0, point_a), ("a", 0, point_b)], "line 3: this landmark already has a position"),
        ([("", 0, point_a)], "line 2: the landmark has no name"),
        ([("a", 0, [1, "nan", 2])], "line 2: p is 'nan'"),
    ]:
        assert_rejected(message_pattern, guide_landmarks=write_landmark_file(tmp_path, rows))
    assert_rejected(
        "l, p, s or r, a, s", guide_landmarks=write_landmark_file(tmp_path, [("a", 0, point_a)], "name,frame,x,y,z")
    )


def test_load_study_validates_insertion_point(load_study, assert_rejected, heart):
    point = heart.anterior_insertion
    np.testing.assert_array_equal(load_study(insertion_point_lps=tuple(point)).options.insertion_point_lps, point)
    assert_rejected("not on the left ventricle's wall", insertion_point_lps=tuple(point + 100))
    assert_rejected("not on the left ventricle's wall", insertion_point_lps=(np.nan, 0, 0))
