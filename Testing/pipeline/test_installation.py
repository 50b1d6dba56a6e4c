"""The package runs the demo when installed outside the repository, using only its packaged files."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY_ROOT = Path(__file__).parents[2]
PACKAGED_NAMES = {"pyproject.toml", "README.md", "LICENSE", "WarpPINNFibersLib"}
PIP_OFFLINE_OPTIONS = "--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir"


def run_command(*command, **options):
    """Run `command`, and return its standard output."""
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def list_unpackaged_names(directory, names):
    return set(names) - PACKAGED_NAMES if Path(directory) == REPOSITORY_ROOT else set()


def build_wheel(source_directory):
    run_command(sys.executable, "-m", "build", "--wheel", "--no-isolation", source_directory)
    return next(source_directory.glob("dist/*.whl"))


def create_git_repository(source_directory):
    """Commit the files of `source_directory`, and return the URL from which pip installs them."""
    git_command = "git", "-C", source_directory, "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Test"]):
        run_command(*git_command, *arguments)
    return f"git+{source_directory.as_uri()}"


@pytest.mark.parametrize("create_requirement", [build_wheel, create_git_repository])
def test_installed_package_runs_demo(tmp_path, create_requirement):
    source_directory, site_directory = tmp_path / "source", tmp_path / "site"
    shutil.copytree(REPOSITORY_ROOT, source_directory, ignore=list_unpackaged_names)
    requirement = create_requirement(source_directory)
    run_command(
        sys.executable, "-m", "pip", "install", "-q", *PIP_OFFLINE_OPTIONS, "--target", site_directory, requirement
    )

    process_options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site_directory)}}
    script = "import WarpPINNFibersLib; print(WarpPINNFibersLib.__file__)"
    assert str(site_directory) in run_command(sys.executable, "-c", script, **process_options)
    (tmp_path / "quick.toml").write_text("steps = 40")
    executable = site_directory / "bin" / "warppinn-fibers"
    assert "Measured" in run_command(executable, "demo", "--settings", "quick.toml", **process_options)
    assert "<svg" in (tmp_path / "warppinn-demo" / "report.html").read_text(encoding="utf-8")
