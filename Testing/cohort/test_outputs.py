import codecs

import numpy as np
import pytest
from support.cohorts import read_rows, scale_digest, write_cohort
from support.known_motions import build_true_case

from WarpPINNFibersLib import Inputs, load_result
from WarpPINNFibersLib.cohort.digest import build_digest
from WarpPINNFibersLib.cohort.statistics.csv_tables import escape_formula
from WarpPINNFibersLib.cohort.subject import Subject


def parse_number(cell):
    return float(cell) if cell else None


def test_cohort_table_has_columns_and_values_per_subject(reference_batch):
    rows = read_rows(reference_batch.table)
    assert [(row["subject"], row["Group"], row["manifest_Status"], row["status"]) for row in rows] == [
        ("007", "control", "'=1+1", "ok"),
        ("broken", "control", "", "failed"),
        ("../../<i>Zoë</i>", "DCM", "-3,5", "ok"),
        ("absent", "DCM", "", "failed"),
        ("7", "control", "a", "ok"),
    ]
    units = {row["column"]: row["unit"] for row in read_rows(reference_batch.table.with_name("columns.csv"))}
    assert units["mass"] == "g"
    for row in rows:
        if row["status"] == "ok":
            summary = load_result(reference_batch.results[row["subject"]]).summary
            rv_values = {f"right_ventricle_{key}": value for key, value in summary["right_ventricle"]["values"].items()}
            assert {key: parse_number(row[key]) for key in units} == summary["values"] | rv_values
            assert (row["warnings"], row["segmentation"]) == (" ".join(summary["warnings"]), "given")
            assert (reference_batch.table.parent / row["report"]).is_file()
        else:
            assert not any(row[key] for key in units)


def test_segment_table_has_row_per_subject_and_segment(reference_batch):
    rows = read_rows(reference_batch.segments)
    assert [(row["subject"], int(row["segment"])) for row in rows] == [
        (subject_id, n) for subject_id in reference_batch.results for n in range(1, 17)
    ]
    match = load_result(reference_batch.results["7"]).measurements.segment_values("image_match")
    assert [parse_number(row["image_match"]) for row in rows[-16:]] == [value.value for value in match]
    assert rows[-3]["segment_name"] == "apical septal"


def test_outputs_contain_no_input_paths(reference_batch):
    for path in reference_batch.table.parent.rglob("*"):
        if path.suffix in (".csv", ".html", ".json", ".txt"):
            assert not any(name in path.read_bytes() for name in (b"Jane Doe", b"John Roe", b"my study")), path


@pytest.mark.parametrize("cell", ["=A1", "+A1", "-2+3", "@SUM(A1)", " =A1", '"=A1'])
def test_escape_formula_prefixes_formulas(cell):
    assert escape_formula(cell) == f"'{cell}"
    assert escape_formula(f"a;{cell}") == f"a;'{cell}"


@pytest.mark.parametrize("cell", ["007", "-3.5", "-3,5", "+2e-3", "-12%", "a=b; c", ""])
def test_escape_formula_preserves_other_cells(cell):
    assert escape_formula(cell) == cell


def test_tables_include_warnings_and_byte_order_mark(digest, tmp_path):
    warnings = ["The voxel size was guessed as 1 × 1 mm.", "The labels are a few pixels off."]
    directory = write_cohort(
        tmp_path, [(Subject("a", Inputs(""), {"warnings": "mine"}), scale_digest(digest, 1, warnings=warnings))]
    )
    for path in (directory.table_path, directory.segments_path, directory.get_segments_path("right_ventricle")):
        leading_cells = [*read_rows(path)[0].items()][:3]
        assert leading_cells == [("subject", "a"), ("warnings", " ".join(warnings)), ("manifest_warnings", "mine")]
        assert path.read_bytes().startswith(codecs.BOM_UTF8)


def test_column_exists_if_any_subject_has_value(digest, ground_truth_result, tmp_path):
    lv_only_digest = digest | {"chambers": {"left_ventricle": digest["chambers"]["left_ventricle"]}}
    subject_digests = [(Subject("a", Inputs("")), lv_only_digest), (Subject("b", Inputs("")), digest)]
    directory = write_cohort(tmp_path, subject_digests)
    rv_measurements = ground_truth_result.chambers["right_ventricle"].measurements
    ejection_fractions = [
        parse_number(row["right_ventricle_ejection_fraction"]) for row in read_rows(directory.table_path)
    ]
    assert ejection_fractions == [None, rv_measurements.key_values["ejection_fraction"].value]
    assert ejection_fractions[1] > 30
    rows, key = read_rows(directory.get_segments_path("right_ventricle")), "peak_circumferential_strain"
    assert [(row["subject"], parse_number(row[key])) for row in rows] == [
        ("b", value.value) for value in rv_measurements.segment_values(key)
    ]
    labels = {row["column"]: row["label"] for row in read_rows(directory.columns_path)}
    assert labels["right_ventricle_ejection_fraction"] == "RV ejection fraction"

    write_cohort(tmp_path, subject_digests[:1])
    assert not directory.get_segments_path("right_ventricle").exists()


def test_spreads_are_written_to_sd_columns(digest, tmp_path):
    lv_digest = digest["chambers"]["left_ventricle"]
    spreads = [[n] for n in range(len(lv_digest["values"]["numbers"]))]
    digest_with_spreads = digest | {
        "chambers": {"left_ventricle": lv_digest | {"values": lv_digest["values"] | {"spreads": spreads}}}
    }
    (row,) = read_rows(write_cohort(tmp_path, [(Subject("a", Inputs("")), digest_with_spreads)]).table_path)
    for (key, *_), (value,), (spread,) in zip(
        lv_digest["values"]["quantities"], lv_digest["values"]["numbers"], spreads, strict=True
    ):
        assert (parse_number(row[key]), parse_number(row[f"{key}_sd"])) == (value, spread)


def test_tables_are_written_if_all_subjects_fail(tmp_path):
    directory = write_cohort(tmp_path, [(Subject("a", Inputs("")), "Unreadable.")])
    assert [(row["status"], row["reason"]) for row in read_rows(directory.table_path)] == [("failed", "Unreadable.")]
    assert read_rows(directory.segments_path) == []
    assert "Unreadable." in directory.index_path.read_text(encoding="utf-8")


def test_curves_are_aligned_at_end_diastole(digest, tmp_path):
    shifted_result = build_true_case().select_frames(np.roll(np.arange(10), 3)).save_result(tmp_path / "late")
    curves = [
        subject_digest["chambers"]["left_ventricle"]["curves"]["numbers"][0]
        for subject_digest in (digest, build_digest(shifted_result))
    ]
    assert curves[1] == pytest.approx(curves[0], abs=0.01)
    assert curves[0][0] == curves[0][-1] == 0
    assert curves[0][15] == pytest.approx(
        shifted_result.measurements.strain_curve("circumferential").values[6], abs=0.01
    )
