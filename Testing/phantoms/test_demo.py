"""End-to-end tests of `warppinn-fibers demo`."""

import io
import re
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from dataclasses import replace

import pytest

from WarpPINNFibersLib import Settings, load_result, pipeline
from WarpPINNFibersLib.cli.main import main
from WarpPINNFibersLib.phantoms.heart import synthetic_heart
from WarpPINNFibersLib.phantoms.scoring import compare_key_values, find_worst_segment


@pytest.fixture(scope="module")
def dyskinetic_demo(tmp_path_factory):
    """The output directory and the stdout of a demo with default settings."""
    output_directory = tmp_path_factory.mktemp("demo") / "a new földer"
    with redirect_stdout(io.StringIO()) as stdout:
        assert main(["demo", "--variant", "Dyskinetic", "--out", str(output_directory), "--device", "cpu"]) == 0
    return output_directory, stdout.getvalue()


@pytest.fixture
def previous_output(dyskinetic_demo, tmp_path):
    return shutil.copytree(dyskinetic_demo[0], tmp_path / "warppinn-demo")


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def parse_row(stdout, label):
    return [
        float(number) for number in re.search(rf"^  {re.escape(label)}.* (\S+) +(\S+)$", stdout, re.MULTILINE).groups()
    ]


def test_demo_prints_measured_and_true_values_of_both_ventricles(dyskinetic_demo):
    output_directory, stdout = dyskinetic_demo
    result, truth = load_result(output_directory), synthetic_heart("dyskinetic", pixel_mm=5).truth
    left_table, right_table = stdout.split("Right ventricle", 1)
    for table, chamber, chamber_truth, tolerances in [
        (left_table, "left_ventricle", truth, {"circumferential": 2.5, "longitudinal": 3, "radial": 8, "fiber": 2.5}),
        (right_table, "right_ventricle", truth.right_ventricle, {"circumferential": 4}),
    ]:
        values = result.chambers[chamber].measurements.key_values
        for component, tolerance in tolerances.items():
            value = values[f"peak_{component}_strain"]
            measured, true = parse_row(table, value.label)
            assert (measured, true) == pytest.approx((value.value, chamber_truth.peak_strain(component)), abs=0.06)
            assert measured == pytest.approx(true, abs=tolerance)
        assert parse_row(table, values["ejection_fraction"].label) == pytest.approx(
            [chamber_truth.ejection_fraction] * 2, abs=6
        )
    assert str(output_directory / "report.html") in stdout
    assert (output_directory / "report.html").is_file()
    assert (output_directory / "input" / "cine.nii.gz").is_file()


def test_default_fiber_penalty_preserves_dyskinesis(dyskinetic_demo):
    output_directory, stdout = dyskinetic_demo
    assert find_worst_segment(load_result(output_directory).measurements) == 7
    assert min(parse_row(stdout, "Segment 7")) > 0


def test_compare_returns_truth_for_strain_settings_or_none(dyskinetic_demo):
    heart, measurements = synthetic_heart(pixel_mm=5), load_result(dyskinetic_demo[0]).measurements

    def get_true_strain(component, **changes):
        return compare_key_values(heart, measurements, replace(Settings(), **changes))[f"peak_{component}_strain"].true

    assert get_true_strain("radial", strain_measure="green-lagrange") > get_true_strain("radial") + 10
    assert get_true_strain("radial", strain_axes="fixed") is None
    assert get_true_strain("fiber", helix_endo_degrees=40.0) == get_true_strain("fiber"), (
        "The true fibers are independent of the settings."
    )


def test_demo_replaces_previous_output(previous_output, monkeypatch, capsys):
    monkeypatch.chdir(previous_output.parent)
    (previous_output.parent / "quick.toml").write_text("steps = 30")
    (previous_output / "input" / "notes.txt").write_text("user data")
    assert main(["demo", "--long-axis", "--settings", "quick.toml"]) == 0
    assert "Synthetic heart: normal" in capsys.readouterr().out
    assert (previous_output / "input" / "long_axis_4ch.nii.gz").is_file()
    assert (previous_output / "input" / "notes.txt").read_text() == "user data"
    assert load_result(previous_output).summary["settings"]["steps"] == 30


@pytest.mark.parametrize("name", ["notes.txt", "strain.csv", "input/segmentation.nii.gz"])
def test_demo_rejects_output_with_user_changes(previous_output, name, capsys):
    (previous_output / name).write_text("user data")
    original_files = read_files(previous_output)
    assert main(["demo", "--out", str(previous_output)]) == 2
    assert name.removeprefix("input/") in capsys.readouterr().err
    assert read_files(previous_output) == original_files


@pytest.mark.parametrize("name", ["out", "out/input", "out/input/cine.nii.gz"])
def test_demo_rejects_output_with_unrelated_files(tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("user data")
    assert main(["demo", "--out", str(tmp_path / "out")]) == 2
    assert read_files(tmp_path) == {tmp_path / name: b"user data"}


def test_demo_interrupt_preserves_previous_output(previous_output, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(pipeline, "prepare", raise_interrupt)
    original_files = read_files(previous_output)
    assert main(["demo", "--out", str(previous_output)]) == 130
    assert read_files(previous_output) == original_files


def test_imports_exclude_numpy_for_cli_and_torch_for_phantoms():
    script = (
        "import sys, WarpPINNFibersLib.cli.demo; assert 'numpy' not in sys.modules;"
        "from WarpPINNFibersLib.phantoms.heart import synthetic_heart;"
        "synthetic_heart(frames=2, pixel_mm=5).truth; assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
