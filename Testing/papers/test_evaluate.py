"""Label overlap, landmark errors and `evaluate`."""

import json

import numpy as np
import pytest
from support import volume_files
from support.known_motions import build_affine_case

from WarpPINNFibersLib import InputError, evaluate
from WarpPINNFibersLib.cli.main import main
from WarpPINNFibersLib.core.geometry import Grid
from WarpPINNFibersLib.core.labels import Labels
from WarpPINNFibersLib.evaluation.overlap import compare_labels, compute_contour_distance, find_level_slices

GRID = Grid((9, 40, 40), np.zeros(3), np.array([1.0, 2.0, 8.0]), np.eye(3))


def build_square_ring(shift=0):
    outer, cavity = np.zeros((2, *GRID.shape), bool)
    outer[:, 10:30, 10 + shift : 30 + shift] = cavity[:, 14:26, 14 + shift : 26 + shift] = True
    return Labels(myocardium=outer & ~cavity, cavity=cavity)


def test_compare_labels_scores_under_tracked_ring():
    def score_translation(tracked_mm):
        track_points, compute_volume_ratio = lambda X: X + np.array([tracked_mm, 0, 0]), lambda X: 1 - X[:, 2] / 320
        return compare_labels(GRID, build_square_ring(), build_square_ring(3), track_points, compute_volume_ratio)

    exact, under_tracked = score_translation(3), score_translation(1).levels["mid"]
    assert [(level.dice, level.contour_mm) for level in exact.levels.values()] == [(1, 0)] * 3
    assert [level.volume_change for level in exact.levels.values()] == pytest.approx([0.05, 0.1, 0.15])
    assert (under_tracked.dice, under_tracked.cavity_dice) == pytest.approx((1 - 2 * (20 + 12) / 256, 10 / 12))
    for invalid_mm in (100, np.nan):
        assert (
            score_translation(invalid_mm).levels["mid"].dice,
            score_translation(invalid_mm).levels["mid"].contour_mm,
        ) == (0, None)


def test_contour_distance_is_in_millimetres():
    first, second = np.zeros((2, 20, 20), bool)
    first[5, 2:9] = second[8, 2:9] = True
    assert compute_contour_distance(first, second, np.array([2.0, 1.0])) == 6


def test_find_level_slices_takes_wider_end_as_base():
    cone = np.arange(12)[None, None] < np.array([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 0])[:, None, None]
    assert find_level_slices(cone) == {"base": 7, "mid": 5, "apex": 3}
    assert find_level_slices(cone[::-1]) == {"base": 4, "mid": 6, "apex": 8}


@pytest.fixture(scope="module")
def data_directory(case, tmp_path_factory):
    """A directory with the true motion as a result, and labels on frames 0 and 4."""
    directory, grid = tmp_path_factory.mktemp("evaluate"), case.study.stack.grid
    case.add_right_ventricle().save_result(directory / "result")
    for frame in (0, 4):
        volume_files.save_volume(
            directory / f"{frame}.nii.gz", volume_files.build_label_map(case.heart.labels_at(frame)), grid
        )
    volume_files.save_volume(
        directory / "shifted.nii.gz", np.roll(volume_files.build_label_map(case.study.labels), 6, 2), grid
    )
    return directory


def test_true_motion_matches_true_labels_only_on_their_frame(data_directory):
    labels = {4: data_directory / "4.nii.gz", 9: data_directory / "4.nii.gz"}
    comparisons = evaluate(data_directory / "result", segmentation=data_directory / "0.nii.gz", labels=labels).labels
    for matching_level, mismatched_level in zip(
        comparisons[4].levels.values(), comparisons[9].levels.values(), strict=True
    ):
        assert matching_level.dice > 0.9 > 0.8 > mismatched_level.dice
        assert matching_level.contour_mm < 0.7
        assert matching_level.volume_change < 0.04
    assert (
        comparisons[4].levels["base"].right_ventricle_dice > 0.88 > comparisons[9].levels["base"].right_ventricle_dice
    )


def test_volume_change_matches_affine_compression(data_directory, tmp_path):
    result = build_affine_case([np.eye(3), np.diag([0.9, 0.95, 1])]).save_result(tmp_path / "result")
    evaluation = evaluate(result, segmentation=data_directory / "0.nii.gz", labels={1: data_directory / "0.nii.gz"})
    assert evaluation.labels[1].volume_change == pytest.approx(1 - 0.9 * 0.95, abs=1e-3)


def test_evaluate_reads_landmarks_from_csv_and_markups(case, data_directory, tmp_path, capsys):
    reference_points = case.ventricle.wall.points[[100, 2000]]
    points = {
        0: reference_points,
        4: reference_points + case.motion.displacement(reference_points)[4] + [[3, 4, 0], [0, 0, 1]],
    }
    landmarks = [
        (name, frame, point) for frame in points for name, point in zip("ab", points[frame].tolist(), strict=True)
    ]
    rows = [f"{name},{frame},{-x},{-y},{z}" for name, frame, (x, y, z) in landmarks]
    (tmp_path / "landmarks.csv").write_text("\n".join(["name,frame,r,a,s", *rows[::-1]]))
    control_points = [{"label": f"{name}@{frame}", "position": point} for name, frame, point in landmarks]
    (tmp_path / "landmarks.mrk.json").write_text(json.dumps({"markups": [{"controlPoints": control_points}]}))
    for name in ("landmarks.csv", "landmarks.mrk.json"):
        assert main(["evaluate", str(data_directory / "result"), "--landmarks", str(tmp_path / name), "--json"]) == 0
        evaluation = json.loads(capsys.readouterr().out)
        assert evaluation["landmark_errors_mm"]["4"] == pytest.approx({"a": 5, "b": 1}, abs=0.15)
        assert evaluation["landmark_median_mm"] == pytest.approx(3, abs=0.15)


@pytest.mark.parametrize("has_segmentation", [True, False])
def test_command_prints_each_level_with_given_or_stored_labels(data_directory, has_segmentation, capsys):
    labels = ["--segmentation", str(data_directory / "0.nii.gz")] if has_segmentation else []
    assert (
        main(["evaluate", str(data_directory / "result"), *labels, "--against", "4", str(data_directory / "4.nii.gz")])
        == 0
    )
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[1:4]]
    assert [(name, float(dice) > 0.9) for name, dice, *_ in rows] == [("base", True), ("mid", True), ("apex", True)]


def test_evaluate_rejects_invalid_inputs(data_directory, tmp_path):
    reference, other_frame, distant_landmarks = (
        data_directory / "0.nii.gz",
        data_directory / "4.nii.gz",
        tmp_path / "far.csv",
    )
    distant_landmarks.write_text("name,frame,l,p,s\na,0,900,0,0\na,4,900,0,0")
    for options, message in [
        ({}, "nothing to compare"),
        ({"segmentation": reference, "labels": {0: other_frame}}, "is the reference frame"),
        ({"segmentation": reference, "labels": {10: other_frame}}, "no frame 10"),
        ({"segmentation": data_directory / "shifted.nii.gz", "labels": {4: other_frame}}, "not this result's wall"),
        ({"segmentation": other_frame, "labels": {4: reference}}, "not this result's wall"),
        ({"landmarks": distant_landmarks}, "far from the ventricle"),
    ]:
        with pytest.raises(InputError, match=message):
            evaluate(data_directory / "result", **options)
