import fnmatch
import glob
import ntpath
import sys
import unicodedata
from dataclasses import fields
from pathlib import Path, PureWindowsPath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from WarpPINNFibersLib import InputError, Inputs
from WarpPINNFibersLib.cohort.repeats import find_repeats
from WarpPINNFibersLib.cohort.run import path_patterns
from WarpPINNFibersLib.cohort.run.acdc import read_acdc
from WarpPINNFibersLib.cohort.run.manifest import read_manifest
from WarpPINNFibersLib.cohort.run.manifest_columns import COLUMNS
from WarpPINNFibersLib.cohort.subject import Subject, find_failure_reason


@pytest.fixture
def parse_manifest(tmp_path):
    def write_and_read(text):
        (tmp_path / "manifest.csv").write_text(text, encoding="utf-8")
        return read_manifest(tmp_path / "manifest.csv")

    return write_and_read


def create_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()
    return [directory / name for name in names]


@pytest.mark.parametrize(
    "text",
    [
        "subject,cine,segmentation,reference_frame,Site\n007,a/c.nii,a/s.nii,3,01\n",
        "\ufeffTitle\r\n\r\nSUBJECT;Cine;Segmentation;Reference frame;Site;\r\n"
        ";;;;;\r\n007;a\\c.nii;./a/s.nii;3,0;01;\r\n",
        'Site\tsegmentation\tcine\tsubject\treference-frame\n01\ta/s.nii\t"""a/c.nii"""\t 007 \t3.0',
    ],
)
def test_manifest_parses_identically_across_csv_dialects(parse_manifest, tmp_path, text):
    assert parse_manifest(text) == [
        Subject("007", Inputs([tmp_path / "a/c.nii"], tmp_path / "a/s.nii", 3), {"Site": "01"})
    ]


@pytest.mark.parametrize("cell", ["[x]/f*.nii", "[x]/f1.nii; [x]/f2.nii; [x]/f10.nii", "[x]/f?.nii|[x]/f10.nii"])
def test_frame_files_are_in_natural_order(parse_manifest, tmp_path, cell):
    frames = create_files(tmp_path, "[x]/f1.nii", "[x]/f2.nii", "[x]/f10.nii")
    assert parse_manifest(f"subject,cine,segmentation\na,{cell},s.nii")[0].inputs.cine == frames


def test_cine_pattern_excludes_label_files(parse_manifest, tmp_path):
    files = create_files(tmp_path, "frame01.nii", "frame12.nii", "frame01_gt.nii", "frame12_gt.nii")
    assert parse_manifest("subject,cine,segmentation\na,frame*.nii,frame01_gt.nii")[0].inputs.cine == files[:2]


def test_existing_path_with_semicolon_is_not_split(parse_manifest, tmp_path):
    files = create_files(tmp_path, "a;b.nii")
    assert parse_manifest("subject,cine,segmentation\na,a;b.nii,s.nii")[0].inputs.cine == files


def test_optional_columns_set_inputs_or_keep_defaults(parse_manifest, tmp_path):
    first, second = parse_manifest(
        "subject,cine,segmentation,reference_frame,cine_series,long_axis_cine\na,c,s,NA,,\nb,c,s,0,8,l"
    )
    assert first.inputs == Inputs([tmp_path / "c"], tmp_path / "s")
    assert second.inputs == Inputs([tmp_path / "c"], tmp_path / "s", 0, series="8", long_axis=[tmp_path / "l"])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,c,s,0\nb,c,s,0\na,c,s,0", "line 4 has 'a', a duplicate of 'a' in line 2"),
        ("p1,c,s,0\nP1,c,s,0", "duplicate"),
        (f"Zoë,c,s,0\n{unicodedata.normalize('NFD', 'Zoë')},c,s,0", "duplicate"),
        (",c,s,0", "line 2 has no subject ID"),
        ("a,c,s,first\nb,c,s,0\nc,c,s,1.5\nd,c,s,-1", "line 2: .*line 4: .*line 5: "),
    ],
)
def test_errors_are_reported_together_with_line_numbers(parse_manifest, rows, message):
    with pytest.raises(InputError, match=message):
        parse_manifest(f"subject,cine,segmentation,reference_frame\n{rows}")


@pytest.mark.parametrize(
    ("heading", "cell", "expected_column"),
    [
        ("Ref. frame", "4", "reference_frame"),
        ("segmentaton", "s", "segmentation"),
        ("Mask", "s.nii.gz", "segmentation"),
        ("labels", "myocardium = 2", "segmentation_labels"),
        ("Excluded segment", "3", "excluded_segments"),
    ],
)
def test_misspelt_option_heading_is_rejected(parse_manifest, heading, cell, expected_column):
    with pytest.raises(InputError, match=f"Name it {expected_column},"):
        parse_manifest(f"subject,cine,{heading}\na,c,{cell}")


def test_custom_columns_are_copied_unparsed(parse_manifest):
    custom_columns = {"label": "DCM", "series": "pilot", "segmentation_by": "AB", "eight": "8", "height_m": "1.8"}
    (subject,) = parse_manifest(f"subject,cine,{','.join(custom_columns)}\na,c,{','.join(custom_columns.values())}")
    assert (subject.columns, subject.inputs.height_cm) == (custom_columns, None)


def test_segmentation_column_is_optional(parse_manifest, tmp_path):
    subjects = parse_manifest("subject,cine\na,c") + parse_manifest(
        "subject,cine,segmentation\na,c,\nb,c,NA\nc,c,Automatic"
    )
    assert [subject.inputs for subject in subjects] == 4 * [Inputs([tmp_path / "c"])]


def test_height_accepts_metres_and_requires_weight(parse_manifest):
    subjects = parse_manifest("subject,cine,height,weight\na,c,1.75,70\nb,c,175,NA\nc,c,,70")
    assert [(subject.inputs.height_cm, subject.inputs.weight_kg) for subject in subjects] == [
        (175, 70),
        (None, None),
        (None, None),
    ]


def test_every_input_field_has_documented_column():
    assert list(COLUMNS) == [field.name for field in fields(Inputs)]
    manual = (Path(__file__).parents[2] / "docs/cohorts.md").read_text(encoding="utf-8")
    assert all(f"`{column.names[0]}`" in manual for column in COLUMNS.values())


@pytest.mark.parametrize(
    "text",
    [
        "subject,cine,segmentation_labels,long_axis_cine,insertion_point,guides,landmarks,heart_rate,height,weight,"
        "excluded_segments,whole_ventricle\na,c,myocardium=2; right-ventricle=RV,none,1.5 -2 3,9=g|12=h,l,62,171.5,70,"
        "1 10,no",
        "Subject;Cine;Segmentation labels;Long-axis cine;Insertion point (LPS);Guides;Landmarks;Heart rate (bpm);"
        "Height [cm];Weight (kg);Exclude segments;Whole ventricle\na;c;Myocardium = 2, right ventricle = RV;None;"
        '(1,5, −2,0, 3);"9=g; 12=h";l;62,0;171,5;70 kg;1, 10;FALSE',
    ],
)
def test_options_parse_in_all_accepted_spellings(parse_manifest, tmp_path, text):
    (subject,) = parse_manifest(text)
    assert subject.inputs == Inputs(
        [tmp_path / "c"],
        labels={"myocardium": 2, "right_ventricle": "RV"},
        long_axis=[],
        insertion_point_lps=(1.5, -2, 3),
        guide_segmentations={9: tmp_path / "g", 12: tmp_path / "h"},
        guide_landmarks=tmp_path / "l",
        heart_rate_bpm=62,
        height_cm=171.5,
        weight_kg=70,
        excluded_segments=(1, 10),
        whole_ventricle=False,
    )
    assert len(subject.columns) == 3


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("height", "5 ft 9"),
        ("weight", "-999"),
        ("heart_rate", "fast"),
        ("insertion_point", "1,5,2,3"),
        ("guides", "es.nii"),
        ("guides", "9=a|9=b"),
        ("excluded_segments", "1,1"),
        ("excluded_segments", "01-Jun"),
        ("whole_ventricle", "maybe"),
    ],
)
def test_invalid_cell_error_names_line_and_column(parse_manifest, heading, cell):
    with pytest.raises(InputError, match=f"line 2: {heading}"):
        parse_manifest(f"subject;cine;{heading}\na;c;{cell}")


@pytest.mark.parametrize("pattern", ["s{}_f*.nii", "*_s{}_f?.nii", "scan*s{}_f*"])
def test_pattern_matching_is_linear_in_row_count(parse_manifest, tmp_path, monkeypatch, pattern):
    prefix = "scan_" * (pattern[1] != "{")
    create_files(tmp_path, *(f"{prefix}s{n}_f{frame}.nii" for n in range(200) for frame in range(3)))
    match_calls = []
    monkeypatch.setattr(
        path_patterns, "fnmatchcase", lambda *pair: match_calls.append(pair) or fnmatch.fnmatchcase(*pair)
    )
    subjects = parse_manifest("subject,cine\n" + "".join(f"{n},{pattern.format(n)}\n" for n in range(200)))
    assert [path.name for path in subjects[7].inputs.cine] == [f"{prefix}s7_f{frame}.nii" for frame in range(3)]
    assert len(match_calls) == 600


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tree")
    create_files(directory, "a/ab", "a/.a", "a/b/a", "aa/b", "b/ba/ab", "b/a.b", "ab", ".b/a")
    return directory


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.from_regex(r"\.?[ab*?]{1,3}", fullmatch=True), min_size=1, max_size=3).map("/".join))
def test_pattern_matches_equal_glob(tree, pattern):
    expected = sorted(tree / name for name in glob.glob(pattern, root_dir=tree)) or [tree / pattern]  # noqa: PTH207
    assert sorted(path_patterns.PathResolver(tree).resolve_paths(pattern)) == expected


def test_repeats_are_paired_by_kind(parse_manifest):
    subjects = parse_manifest(
        "subject,cine,Repeat of,Repeat kind\na2,c,A,Rescan\na,c,NA,\na3,c,a,observer\nb,c,,\nb2,c,b,rescan"
    )
    assert find_repeats(subjects) == {"Rescan": [(1, 0), (3, 4)], "observer": [(1, 2)]}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("007,c,\nb,c,7", "no other subject"),
        ("a,c,a", "no other subject"),
        ("a,c,b\nb,c,a", "two pairs"),
        ("a,c,\nb,c,a\nc,c,a", "two pairs"),
    ],
)
def test_invalid_or_dependent_pairs_are_rejected(parse_manifest, rows, message):
    with pytest.raises(InputError, match=message):
        find_repeats(parse_manifest(f"subject,cine,repeat_of\n{rows}"))


def test_missing_files_fail_only_their_subject(parse_manifest, tmp_path):
    create_files(tmp_path, "c", "s1", "s2")
    subjects = parse_manifest(f"subject,cine,segmentation\na,,s1\nb,c,\nc,c,s*\nd,c,{'x' * 5000}\ne,c,s1")
    assert [find_failure_reason(subject) for subject in subjects] == [
        "The manifest names no cine.",
        None,
        "The manifest names 2 segmentations, not one.",
        "The segmentation was not found.",
        None,
    ]


NON_PORTABLE_IDS = [
    "..",
    ".",
    "../x",
    "a/b",
    "a_b",
    "a-b",
    "a\\b",
    "C:\\x",
    "/x",
    "CON",
    "nul.txt",
    "x.",
    "x",
    "x ",
    "é" * 300,
]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.text(min_size=1)).map(lambda ids: {i.casefold(): i for i in ids + NON_PORTABLE_IDS}.values()))
def test_directory_names_are_unique_and_portable(ids):
    names = [Subject(subject_id, Inputs("", "")).directory_name for subject_id in ids]
    assert len({name.lower() for name in names}) == len(names)
    for name in names:
        assert name.isascii()
        assert PureWindowsPath(name).parts == Path(name).parts == (name,)
        assert not (ntpath.isreserved(name) if sys.version_info >= (3, 13) else PureWindowsPath(name).is_reserved())
        assert len(name) <= 48
        assert name == name.strip(". ")


def test_acdc_reader_converts_one_based_frames_and_falls_back_to_pair(tmp_path):
    cine, labels = create_files(
        tmp_path / "training/patient090", "patient090_4d.nii.gz", "patient090_frame04_gt.nii.gz"
    )
    *frames, uncompressed_labels = create_files(
        tmp_path / "testing/patient101", *(f"patient101_frame{n}.nii" for n in ("01", "12", "01_gt"))
    )
    (cine.parent / "Info.cfg").write_text("ED: 4\nES: 11\nGroup: RV\nHeight: 170.0\nNbFrame: 16\nWeight: 70.0\n")
    (uncompressed_labels.parent / "Info.cfg").write_bytes(b"ED: 1\r\nES: 12\r\n")
    create_files(tmp_path, "training/patient091/stray", "subjects/patient090/summary.json")

    pair_subject, cine_subject, invalid_subject = read_acdc(tmp_path)
    assert pair_subject == Subject("patient101", Inputs(frames, uncompressed_labels, 0))
    assert cine_subject == Subject(
        "patient090",
        Inputs(cine, labels, 3, height_cm=170, weight_kg=70),
        {"group": "RV", "height": "170.0", "weight": "70.0"},
    )
    assert "Info.cfg" in find_failure_reason(invalid_subject)


def test_acdc_reader_rejects_other_directory(tmp_path):
    with pytest.raises(InputError, match="CSV manifest"):
        read_acdc(tmp_path)
