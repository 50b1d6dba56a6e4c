from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats
from support.cohorts import generate_cohort, read_rows, scale_digest, write_cohort

from WarpPINNFibersLib import InputError, Inputs
from WarpPINNFibersLib.cli.main import main
from WarpPINNFibersLib.cohort.export import export_cohort
from WarpPINNFibersLib.cohort.statistics.inference import adjust_p_values
from WarpPINNFibersLib.cohort.subject import Subject

GCS = "peak_circumferential_strain"
SUBJECTS = [
    # ID, group, repeat of, the factor on its numbers or None if it failed, and whether it has a warning
    ("d1", "=DCM", "", 0.4, False),
    ("d2", "=dcm.", "", 0.5, False),
    ("d3", "=DCM", "", 0.6, False),
    ("d4", "=DCM", "", 0.1, True),
    ("d5", "=DCM", "", None, False),
    ("c1", "Control", "", 0.9, False),
    ("c2", "Control", "", 1.0, False),
    ("c3", "Control", "", 1.1, False),
    ("x", "NA", "", 3.0, False),
    ("d1b", "=DCM", "d1", 0.41, False),
    ("d4b", "=DCM", "d4", 0.5, False),
    ("d5b", "=DCM", "d5", 0.5, False),
    ("c1b", "Control", "c1", 0.92, False),
    ("c2b", "", "c2", 1.03, False),
]


@pytest.fixture(scope="module")
def cohort(digest, tmp_path_factory):
    subject_digests = [
        (
            Subject(name, Inputs(""), {"Group": group, "repeat_of": original_id, "age": str(n)}),
            scale_digest(digest, factor, warnings=["A warning."] * has_warning) if factor else "Unreadable.",
        )
        for n, (name, group, original_id, factor, has_warning) in enumerate(SUBJECTS)
    ]
    return write_cohort(tmp_path_factory.mktemp("export") / "cohort", subject_digests).root


@pytest.fixture(scope="module")
def export_directory(cohort):
    assert main(["export", str(cohort), "--leave-out-warned", "--format", "csv", "svg"]) == 0
    return cohort.with_name("cohort-export")


def find_rows(path, **expected):
    return [row for row in read_rows(path) if expected.items() <= row.items()]


def get_floats(row, *names):
    return [float(row[name]) for name in names]


def read_svg_texts(path):
    return [text.text for text in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]


def test_groups_exclude_repeats_and_use_control_reference(export_directory, ground_truth_result):
    gcs = ground_truth_result.summary["values"][GCS]
    control, dcm = find_rows(export_directory / "group_statistics.csv", column=GCS)
    assert (control["group"], dcm["group"], dcm["reference_group"]) == ("Control", "'=DCM", "Control")
    assert get_floats(dcm, "n", "mean", "sd", "median") == pytest.approx([3, gcs / 2, -gcs / 10, gcs / 2], abs=1e-3)
    p = stats.ttest_ind([4, 5, 6], [9, 10, 11], equal_var=False).pvalue
    assert get_floats(dcm, "difference", "hedges_g", "p") == pytest.approx([-gcs / 2, 5 * 0.8, p], rel=1e-3)
    assert (
        find_rows(export_directory / "group_statistics.csv", column="right_ventricle_ejection_fraction")[1]["n"] == "3"
    )


def test_group_table_notes_state_test_and_exclusions(export_directory, ground_truth_result):
    gcs = ground_truth_result.measurements.key_values[GCS]
    rows = read_rows(export_directory / "group_table.csv")
    (row,) = find_rows(export_directory / "group_table.csv", Measurement="GCS (3D; %)")
    assert row["Control (n = 3)"] == f"−{-gcs.value:.1f} ± {-gcs.value / 10:.1f}"
    assert row["p"] == "0.004"
    for text in (
        " ".join(row["Measurement"] for row in rows),
        " ".join(read_svg_texts(export_directory / "group_table.svg")),
    ):
        assert "Welch's t-test" in text
        assert "1 subject whose analysis failed; 1 subject with warnings; 1 subject in no group; 5 subjects" in text
    exclusions = {row["subject"]: row["left_out"] for row in read_rows(export_directory / "subjects.csv")}
    assert [exclusions[name] for name in ("d1", "d4", "d5", "x", "d1b")] == [
        "",
        "warnings",
        "failed",
        "no group",
        "repeat",
    ]


def test_warned_subjects_are_included_by_default_and_reported(cohort, tmp_path):
    export_cohort(cohort, tmp_path, "csv", reference_group="=dcm", test="rank")
    text = (tmp_path / "group_medians.csv").read_text(encoding="utf-8-sig")
    assert text.startswith("Measurement,'=DCM (n = 4),Control (n = 3),p")
    assert "Included: 1 subject with warnings." in text
    assert "Mann-Whitney" in text
    assert float(find_rows(tmp_path / "group_statistics.csv", column=GCS)[1]["p"]) == pytest.approx(2 / 35)


def test_bullseyes_and_curves_equal_group_means(export_directory, ground_truth_result):
    measurements = ground_truth_result.measurements
    peaks = np.array([value.value for value in measurements.segment_values(GCS)])
    rows = find_rows(export_directory / "group_segments.csv", chamber="left_ventricle", column=GCS, group="'=DCM")
    assert [float(row["mean"]) for row in rows] == pytest.approx(peaks / 2, abs=1e-3)
    svg_texts = read_svg_texts(export_directory / "bullseye_circumferential.svg")
    assert [text for text in svg_texts if "(n =" in text] == ["Control (n = 3)", "=DCM (n = 3)"]
    assert svg_texts[-32::2] == [str(n) for n in range(1, 17)]
    assert svg_texts[-31::2] == [f"−{-peak / 2:.0f}" for peak in peaks]

    rows = find_rows(export_directory / "group_curves.csv", curve="circumferential_strain", group="'=DCM")
    curve = measurements.strain_curve("circumferential").values
    assert [float(row["mean"]) for row in rows[:-1:5]] == pytest.approx(curve / 2, abs=1e-3)
    assert (export_directory / "curve_right_ventricle_circumferential_strain.svg").is_file()


def test_agreement_statistics_match_known_pairs(export_directory, ground_truth_result):
    gcs = ground_truth_result.summary["values"][GCS]
    (row,) = find_rows(export_directory / "agreement_statistics.csv", column=GCS)
    assert get_floats(row, "n", "bias", "sd_of_differences") == pytest.approx([3, 0.02 * gcs, -0.01 * gcs], abs=1e-3)
    assert [row["repeat_subject"] for row in find_rows(export_directory / "agreement_pairs.csv", column=GCS)] == [
        "d1b",
        "c1b",
        "c2b",
    ]
    assert "1 pair whose analysis failed; 1 pair with warnings" in " ".join(
        read_svg_texts(export_directory / "agreement_table.svg")
    )
    assert f"−{-0.02 * gcs:.2f}" in read_svg_texts(export_directory / f"bland_altman_{GCS}.svg")


def test_multiple_groups_get_overall_and_adjusted_tests(digest, tmp_path):
    directory = write_cohort(tmp_path / "cohort", generate_cohort(digest, 60))
    output_directory = export_cohort(directory.root, values=[GCS])
    rows = find_rows(output_directory / "group_statistics.csv", column=GCS)
    assert [row["group"] for row in rows] == ["control", "DCM", "HCM", "MINF", "RV"]
    assert [float(row["p_holm"]) for row in rows[1:]] == pytest.approx(
        adjust_p_values([float(row["p"]) for row in rows[1:]])
    )
    cells = [*read_rows(output_directory / "group_table.csv")[0].values()]
    assert ["*" in cell for cell in cells[2:6]] == [float(row["p_holm"]) < 0.05 for row in rows[1:]]
    assert cells[-1] == "<0.001"
    assert {path.stem for path in output_directory.glob("*.svg")} == {
        path.stem for path in output_directory.glob("*.png")
    }
    assert [path.stem for path in output_directory.glob("distribution*.png")] == [f"distribution_{GCS}"]
    with pytest.raises(InputError, match="50 different values"):
        export_cohort(write_cohort(tmp_path / "ages", add_unique_ages(generate_cohort(digest, 60))).root, by="age")


def add_unique_ages(subject_digests):
    return [
        (replace(subject, columns={**subject.columns, "age": subject.id}), subject_digest)
        for subject, subject_digest in subject_digests
    ]


def test_minus_and_none_are_valid_group_names(digest, tmp_path):
    subject_digests = [
        (Subject(f"s{n}", Inputs(""), {"LGE": name}), digest) for n, name in enumerate(["+", "-", "none", ""])
    ]
    output_directory = export_cohort(write_cohort(tmp_path / "cohort", subject_digests).root, formats="csv", by="lge")
    assert [row["group"] for row in read_rows(output_directory / "subjects.csv")] == ["'+", "'-", "none", ""]


def test_export_accepts_batch_output(reference_batch, tmp_path):
    export_cohort(reference_batch.index.parent, tmp_path, ["csv", "svg"])
    assert [*read_rows(tmp_path / "group_table.csv")[0]] == ["Measurement", "control (n = 2)", "DCM (n = 1)", "p"]
    assert "fewer than two values" in (tmp_path / "group_table.csv").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--by", "sex"], "Choose from: Group, repeat_of, age"),
        (["--reference-group", "HCM"], "no group 'HCM'"),
        (["--test", "anova"], "welch or rank"),
        (["--values", "ejection_fracton"], "Did you mean ejection_fraction"),
        (["--format", "paraview"], "csv, svg, png"),
    ],
)
def test_invalid_export_writes_no_files(cohort, tmp_path, capsys, options, message):
    assert main(["export", str(cohort), "--out", str(tmp_path / "out"), *options]) == 2
    assert message in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_export_rejects_unfinished_batch_and_cohort_options_for_result(digest, ground_truth_result, tmp_path, capsys):
    directory = write_cohort(tmp_path, generate_cohort(digest, 2))
    directory.data_path.write_bytes(directory.data_path.read_bytes()[:1000])
    with pytest.raises(InputError, match="Run the batch again"):
        export_cohort(tmp_path, formats="csv")
    assert main(["export", str(ground_truth_result.folder), "--by", "sex"]) == 2
    assert "for a cohort" in capsys.readouterr().err


def test_cohort_of_earlier_release_exports(digest, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("WarpPINNFibersLib.cohort.statistics.cohort_data.VERSION", "0.2.0")
        cohort = write_cohort(tmp_path / "cohort", list(generate_cohort(digest, 5))).root

    assert main(["export", str(cohort), "--format", "csv"]) == 0

    assert len(read_rows(tmp_path / "cohort-export" / "subjects.csv")) == 5
