"""The benchmarks' calculations, on a heart with known motion."""

import json
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from support import volume_files


@pytest.fixture
def script_importer(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "Benchmarks")
    return import_module


@pytest.fixture(scope="module")
def case_directory(pair, tmp_path_factory):
    """A case whose result is the true motion."""
    case_directory, heart = tmp_path_factory.mktemp("cases") / "synthetic" / "normal", pair.heart
    heart.write(case_directory)
    metadata = {"cine": ["cine.nii.gz"], "segmentation": "segmentation.nii.gz", "reference_frame": 0, "end_systole": 1}
    (case_directory / "case.json").write_text(json.dumps(metadata))
    (case_directory / "truth").mkdir()
    volume_files.save_volume(
        case_directory / "truth/end_systole.nii.gz",
        volume_files.build_label_map(heart.labels_at(1)),
        heart.study.stack.grid,
    )
    reference_points = heart.wall_points()[0][::100]
    trajectories = reference_points + heart.motion.displacement(reference_points)
    rows = [
        f"p{index},{frame},{x},{y},{z}"
        for frame, points in enumerate(trajectories)
        for index, (x, y, z) in enumerate(points)
    ]
    (case_directory / "truth/landmarks.csv").write_text("\n".join(["name,frame,l,p,s", *rows]))
    pair.add_right_ventricle().save_result(case_directory / "result")
    return case_directory


def test_accuracy_scores_true_motion_as_one_and_halved_motion_as_half(script_importer, case_directory):
    accuracy, (case,) = script_importer("accuracy"), script_importer("cases").find_cases([case_directory.parent])
    scores = accuracy.score_directory(case, case_directory / "result")
    assert (scores["descent"], scores["shortening"]) == pytest.approx((1, 1), abs=0.02)
    assert min(scores[f"dice_{name}"] for name in ("base", "mid", "apex", "cavity")) > 0.9
    assert (scores["folds"], scores["ef_given"], scores["rv_ef_given"]) == (0, 100, 100)
    assert scores["landmark_es_mm"] < 0.2
    assert scores["ef_error"] < 3

    fields = accuracy.read_fields(case_directory / "result")
    fields[1].vectors[...] /= 2
    halved_scores = accuracy.score_fields(case, fields)
    assert (halved_scores["descent"], halved_scores["shortening"]) == pytest.approx((0.5, 0.5), abs=0.02)
    assert halved_scores["dice_mid"] < 0.85


@pytest.mark.parametrize("offset_pixels", [1, 0.5, -0.5, -1])
def test_offset_mask_moves_border_by_requested_distance(script_importer, offset_pixels):
    disc = np.hypot(*np.mgrid[-30:31, -30:31] + 0.3)[None] < 18
    radii = [
        np.sqrt(mask.sum() / np.pi)
        for mask in (disc, script_importer("repeatability").offset_mask(disc, offset_pixels))
    ]
    assert radii[1] - radii[0] == pytest.approx(offset_pixels, abs=0.2)


def test_no_base_change_removes_wider_end(script_importer, case_directory, tmp_path):
    cases = script_importer("cases")
    (case,) = cases.find_cases([case_directory])
    modified_inputs = script_importer("repeatability").build_modified_inputs(case, "no-base", tmp_path)
    before, after = (
        cases.read_label_map(inputs.segmentation)[1].myocardium.any((1, 2)) for inputs in (case.inputs, modified_inputs)
    )
    assert np.flatnonzero(before != after).tolist() == [np.flatnonzero(before)[-1]]


def test_family_statistics_count_withheld_values(script_importer):
    runs = [{"pairs": {"peak_twist": [pair]}} for pair in ([5, 0], [6, 4], [7, 8], [None, 3])] + [{"pairs": {}}]
    assert script_importer("synthetic_family").compute_statistics("peak_twist", runs) == [
        "3 of 5",
        "4.0",
        "+2.0",
        "2.7",
        "5.0",
        "0.25",
    ]
