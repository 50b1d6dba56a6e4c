"""CSV files, as users and spreadsheets save them."""

import pytest

from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.io import tables


@pytest.fixture
def parse_rows(tmp_path):
    def write_and_read(content):
        (tmp_path / "a.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return tables.read_table(tmp_path / "a.csv", "The table", ("subject", "reference_frame"))

    return write_and_read


@pytest.mark.parametrize(
    "text",
    [
        "subject,reference_frame,x\n007,3,-1.5\n",
        "\ufeffSubject;Reference Frame;X\r\n007;3,0;-1,5\r\n;;\r\n",
        "sep=;\nOur cohort, 2 subjects\n\n SUBJECT ; reference-frame ;x;;\n\n 007 ; 3 ; −1,50 ;;",
        'x\t"subject"\treference_frame\r-15e-1\t"007"\t3.0\rx\tsubject\treference_frame\r',
        'subject, reference_frame, x, comment\n007, +3, "-1,5", "two\nlines, ""quoted"""\n',
    ],
)
def test_read_table_normalises_separators_names_and_numbers(parse_rows, text):
    (row,) = parse_rows(text)
    assert (row["subject"], row.parse_integer("reference_frame"), row.parse_number("x"), row["absent"]) == (
        "007",
        3,
        -1.5,
        "",
    )


def test_read_table_preserves_line_numbers_and_column_names(parse_rows):
    rows = parse_rows('Title\nSubject,reference_frame,Group A\n"a\nb",1,x\n\nc\n')
    assert [row.line_number for row in rows] == [3, 6]
    assert rows[1].cells == {"Subject": "c", "reference_frame": "", "Group A": ""}


@pytest.mark.parametrize(
    ("content", "message_pattern"),
    [
        ("", "no header line with the columns subject, reference_frame"),
        ("subject,frame\na,1", "no header line"),
        ("subject,reference_frame\n,\n", "no rows"),
        ("subject,reference_frame,Subject\na,1,b", "line 1: two columns are named subject"),
        ("subject,reference_frame\na,1\nb,1,5", "line 3: there are more cells than columns"),
        ("subject,reference_frame,\na,1,\nb,1,5", "line 3: there are more cells than columns"),
        ('subject,reference_frame\na,1\n"b,1\nc,2\n', "line 3: a quote is not closed"),
        ("subject,reference_frame\nMüller,1".encode("cp1252"), "CSV UTF-8"),
        ("subject,reference_frame\na,1.5", "line 2: reference_frame is '1.5'. Write a whole number"),
        ("subject,reference_frame\na,1_0", "Write a plain number"),
        ("subject,reference_frame\na,1e999", "Write a plain number"),
        ('subject,reference_frame\na,"1,000"', "decimals or thousands"),
    ],
)
def test_read_table_error_names_line_and_cause(parse_rows, content, message_pattern):
    with pytest.raises(InputError, match=message_pattern):
        [row.parse_integer("reference_frame") for row in parse_rows(content)]


def test_read_table_rejects_missing_or_oversized_file(parse_rows, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="cannot be opened"):
        tables.read_table(tmp_path / "none.csv", "The table", ("subject",))
    monkeypatch.setattr(tables, "MAX_TEXT_BYTES", 10)
    with pytest.raises(InputError, match="larger than the limit"):
        parse_rows("subject,reference_frame\na,1")
