import os
import signal
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

from WarpPINNFibersLib import Inputs, Settings, analyse, load_result
from WarpPINNFibersLib.cli.main import build_parser
from WarpPINNFibersLib.cli.options import build_inputs, find_flag
from WarpPINNFibersLib.phantoms.heart import synthetic_heart

COMMAND = [sys.executable, "-m", "WarpPINNFibersLib"]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return synthetic_heart(frames=10, pixel_mm=2.5).write(tmp_path_factory.mktemp("heart"))


def build_run_command(inputs, directory, steps, *options):
    (directory / "s.toml").write_text(f"steps = {steps}")
    files = [inputs.cine, "--segmentation", inputs.segmentation, "--settings", directory / "s.toml"]
    return [*COMMAND, "run", *files, "--reference-frame", "0", "--out", directory / "out", *options]


def test_command_matches_python_api(inputs, tmp_path):
    command = build_run_command(inputs, tmp_path, 60, "--seed", "3", "--no-fields", "--subject", "volunteer 7")
    process = subprocess.run(command, capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
    expected = analyse(inputs, tmp_path / "python", Settings(steps=60, seed=3)).measurements
    np.testing.assert_array_equal(load_result(tmp_path / "out").measurements.strain, expected.strain)
    assert expected.key_values["peak_circumferential_strain"].text in process.stdout
    assert all(word in process.stdout for word in ("GLS", "GCS", "GRS", "MAPSE", "Right ventricle"))
    assert "volunteer 7" in (tmp_path / "out/report.html").read_text("utf-8")
    assert not (tmp_path / "out/displacement").exists()


def test_invalid_input_exits_2_with_one_line(inputs, tmp_path):
    process = subprocess.run(
        build_run_command(inputs, tmp_path, 5, "--reference-frame", "99"), capture_output=True, text=True
    )
    assert process.returncode == 2
    assert len(process.stderr.splitlines()) == 1
    assert "99" in process.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_terminal_shows_progress_and_ctrl_c_leaves_no_files(inputs, tmp_path):
    controller_fd, terminal_fd = os.openpty()
    with subprocess.Popen(
        build_run_command(inputs, tmp_path, 100_000),
        stderr=terminal_fd,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A test run in the background ignores it.
    ) as process:
        os.close(terminal_fd)
        output = b""
        while b"% Tracking" not in output:
            output += os.read(controller_fd, 1000)
        process.send_signal(signal.SIGINT)
        while b"stopped." not in output:
            output += os.read(controller_fd, 1000)
        assert process.wait() == 130
    os.close(controller_fd)
    assert b"Traceback" not in output
    assert [path.name for path in tmp_path.iterdir()] == ["s.toml"]


@pytest.mark.parametrize(
    ("code", "module_name"),
    [
        ("from WarpPINNFibersLib.cli.main import build_parser; build_parser()", "numpy"),
        ("from WarpPINNFibersLib.cli.main import launch", "dataclasses"),
        ("from WarpPINNFibersLib.io.cine import read_cine", "SimpleITK"),
        ("from WarpPINNFibersLib import analyse, load_result", "torch"),
    ],
)
def test_heavy_modules_are_imported_lazily(code, module_name):
    subprocess.run([sys.executable, "-c", f"import sys; {code}; assert {module_name!r} not in sys.modules"], check=True)


def test_progress_is_monotonic_and_ends_at_one(inputs, tmp_path):
    fractions = []
    result = analyse(
        inputs, tmp_path / "out", Settings(steps=60, repeats=2), lambda stage, fraction: fractions.append(fraction)
    )
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (0, 1)
    assert result.measurements.key_values["peak_circumferential_strain"].spread > 0


def test_options_are_converted_to_inputs():
    command_line = "run a --out b --heart-rate 61.5 --height 170 --weight 65 --exclude-segments 1,2 7 --ventricle cut"
    assert build_inputs(build_parser().parse_args(command_line.split())) == Inputs(
        [Path("a")],
        heart_rate_bpm=61.5,
        height_cm=170,
        weight_kg=65,
        excluded_segments=(1, 2, 7),
        whole_ventricle=False,
    )


def test_every_input_field_has_flag():
    arguments = build_parser().parse_args(["run", "a", "--out", "b"])
    assert [field.name for field in fields(Inputs) if not find_flag(field.name, arguments)] == ["cine"]


def launch_with_stub(body, **streams):
    """Run the command in a subprocess, with the statement `body` as the implementation of `run`."""
    code = (
        "import os, signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from WarpPINNFibersLib.cli import main, run\n"
        f"def execute_command(_):\n {body}\n return 0\n"
        "run.execute_command = execute_command; main.launch()"
    )
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
    return subprocess.run([sys.executable, "-c", code, "run", "a", "--out", "b"], text=True, **streams)


@pytest.mark.skipif(os.name == "nt", reason="Windows reports a closed pipe as another error.")
@pytest.mark.parametrize("line_count", [1, 100_000])
def test_broken_pipe_exits_141_silently(line_count):
    read_fd, write_fd = os.pipe()
    os.close(read_fd)
    process = launch_with_stub(f"print('text\\n' * {line_count})", stdout=write_fd)
    os.close(write_fd)
    assert (process.returncode, process.stderr) == (141, "")


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ("try: signal.raise_signal(signal.SIGINT)\n except BaseException: raise ImportError", 130, "stopped."),
        ("open('Quixote' * 99)", 2, "cannot be read or written"),
        ("raise MemoryError", 2, "out of memory"),
    ],
)
def test_runtime_errors_print_one_line(body, status, message):
    process = launch_with_stub(body)
    assert (process.returncode, len(process.stderr.splitlines())) == (status, 1)
    assert message in process.stderr and "Quixote" not in process.stderr


def test_unencodable_output_is_escaped():
    process = launch_with_stub(r"print('m\xb2 \udcfc')", env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert (process.returncode, process.stdout) == (0, "m\\xb2 \\udcfc\n")
