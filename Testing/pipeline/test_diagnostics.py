"""Diagnostics are data: they keep their code and values from the stage that creates them to the tables."""

import ast
import csv
import re
from dataclasses import replace
from pathlib import Path
from string import Formatter

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from WarpPINNFibersLib import Settings, load_result
from WarpPINNFibersLib.cohort.batch import analyse_cohort
from WarpPINNFibersLib.cohort.subject import Subject
from WarpPINNFibersLib.core import diagnostic_codes as codes
from WarpPINNFibersLib.core.diagnostic_records import parse_diagnostic, serialise_diagnostic
from WarpPINNFibersLib.phantoms.heart import synthetic_heart

ROOT = Path(__file__).parents[2]


def iterate_create_calls():
    """Yield the type and the keyword names of each `codes.NAME.create(...)` in the product."""
    for path in ROOT.glob("WarpPINNFibers*/**/*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Call) and (match := re.fullmatch(r"codes\.(\w+)\.create", ast.unparse(node.func))):
                yield getattr(codes, match[1]), {keyword.arg for keyword in node.keywords}


def test_every_call_gives_the_fields_of_its_template():
    calls = [(kind, names) for kind, names in iterate_create_calls() if None not in names]
    assert len(calls) > 50
    for kind, names in calls:
        assert {field for _, field, _, _ in Formatter().parse(kind.template) if field} <= names, kind.code


def test_codes_are_unique_and_documented():
    constants = {name: value.code for name, value in vars(codes).items() if isinstance(value, codes.DiagnosticType)}
    assert {name.lower(): name.lower() for name in constants} == {
        name.lower(): code for name, code in constants.items()
    }
    documented = re.findall(r"`([a-z]+(?:_[a-z]+)+)`", (ROOT / "docs/diagnostics.md").read_text(encoding="utf-8"))
    assert set(codes.DIAGNOSTIC_TYPES) <= set(documented)


@seed(0)
@given(st.text(), st.integers())
def test_serialisation_round_trips_as_one_ascii_line(series, slice_count):
    diagnostic = codes.AMBIGUOUS_IMAGE_SETS.create(series=series, slice_count=slice_count)
    text = serialise_diagnostic(diagnostic)
    assert (parse_diagnostic(text), text.isascii(), len(text.splitlines())) == (diagnostic, True, 1)


@pytest.mark.parametrize("text", ["A slice {0} is missing.", "3", '["no_such_code", {}]', '["multiple_beats", {}]'])
def test_other_stored_text_is_shown_verbatim(text):
    diagnostic = parse_diagnostic(text)
    assert (diagnostic.code, diagnostic.format_message()) == ("stored_warning", text)


def test_diagnostic_reaches_summary_and_tables_with_affected_measurements(tmp_path):
    inputs = replace(synthetic_heart(frames=10, pixel_mm=2.5).write(tmp_path / "heart"), heart_rate_bpm=75)

    cohort = analyse_cohort([Subject("a", inputs)], tmp_path / "cohort", Settings(steps=60), jobs=1, fields=False)

    summary = load_result(cohort.results["a"]).summary
    (record,) = (item for item in summary["diagnostics"] if item["code"] == "times_from_heart_rate")
    assert (record["severity"], record["values"], record["affects"]) == ("note", {"bpm": 75}, ["timing"])
    assert record["message"] in summary["notes"]
    affected_keys = set(record["measurements"]["left_ventricle"])
    assert {"time_to_peak_circumferential", "systolic_longitudinal_rate", "peak_ejection_rate"} <= affected_keys
    assert not {"ejection_fraction", "peak_longitudinal_strain", "mass"} & affected_keys
    with (cohort.results["a"] / "regions.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["region"] == "global"]
    assert {
        row["measurement"] for row in rows if "times_from_heart_rate" in row["diagnostics"].split()
    } == affected_keys
    with cohort.table.open(encoding="utf-8-sig") as file:
        assert "times_from_heart_rate" in next(csv.DictReader(file))["diagnostics"].split()
