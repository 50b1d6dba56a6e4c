"""The extension as CMake installs it, and as Slicer loads it."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).parents[2]
LOAD_SCRIPT = """
import sys
from pathlib import Path
from support.slicer_app.application import start_application
module_directory, import_root = map(Path, sys.argv[1:])
sys.meta_path[:] = [finder for finder in sys.meta_path if "editable" not in repr(finder)]
before = set(sys.modules)
start_application(module_directory)
assert not {"torch", "scipy", "SimpleITK", "pydicom"} & (set(sys.modules) - before)
"""
SELF_TEST_SCRIPT = """
import WarpPINNFibers
from support.slicer_app.user import User
User().close()
WarpPINNFibers.WarpPINNFibersTest().runTest()
"""
ASSERT_IMPORT_ROOT_SCRIPT = """
files = [module.__file__ for name, module in sys.modules.items() if name.startswith("WarpPINNFibers")]
assert "WarpPINNFibersLib" in sys.modules and all(Path(file).is_relative_to(import_root) for file in files), files
"""


@pytest.fixture(scope="module")
def build_directory(tmp_path_factory):
    if not shutil.which("cmake"):
        pytest.skip("CMake is not installed.")
    directory = tmp_path_factory.mktemp("build")
    subprocess.run(
        ["cmake", "-S", ROOT, "-B", directory, f"-DSlicer_DIR={Path(__file__).parent / 'cmake'}"], check=True
    )
    subprocess.run(["cmake", "--install", directory, "--prefix", directory / "installed"], check=True)
    return directory


@pytest.fixture(scope="module")
def install_directory(build_directory):
    return build_directory / "installed/lib/qt-scripted-modules"


def list_files(directory):
    excluded_names = {"__pycache__", "CMakeLists.txt", "py.typed"}
    return {
        path.relative_to(directory)
        for path in directory.rglob("*")
        if path.is_file() and not excluded_names & set(path.parts)
    }


def run_slicer(script, module_directory, import_root):
    command = [sys.executable, "-c", script, module_directory, import_root]
    process = subprocess.run(command, cwd=module_directory.parent.parent, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stdout


def test_every_file_is_installed(install_directory):
    library = {"WarpPINNFibersLib" / path for path in list_files(ROOT / "WarpPINNFibersLib")}
    assert list_files(install_directory) == list_files(ROOT / "WarpPINNFibers") | library


def test_installed_tree_passes_self_test(install_directory):
    assert "Test passed" in run_slicer(
        LOAD_SCRIPT + SELF_TEST_SCRIPT + ASSERT_IMPORT_ROOT_SCRIPT, install_directory, install_directory
    )


def test_clone_imports_its_library_without_large_dependencies():
    run_slicer(
        LOAD_SCRIPT + ASSERT_IMPORT_ROOT_SCRIPT + "assert str(import_root) not in sys.path",
        ROOT / "WarpPINNFibers",
        ROOT,
    )


def test_catalog_entry_meets_extensions_index_rules():
    """The Index reads CMakeLists.txt as text, without expanding variables."""
    entry_text, cmake = (ROOT / "WarpPINNFibers.json").read_text(), (ROOT / "CMakeLists.txt").read_text()
    entry, variables = json.loads(entry_text), dict(re.findall(r'^set\(EXTENSION_(\w+) "(.*)"\)$', cmake, re.MULTILINE))
    assert entry_text == json.dumps(entry, indent=2, sort_keys=True) + "\n"
    assert cmake.lower().index("project") == cmake.index("project(WarpPINNFibers)")
    assert re.fullmatch(r"https://[\w./-]+/SlicerWarpPINNFibers", variables["HOMEPAGE"])
    assert (entry["scm_url"], entry["build_dependencies"]) == (
        variables["HOMEPAGE"] + ".git",
        variables["DEPENDS"].split(),
    )
    for url in (variables["ICONURL"], *variables["SCREENSHOTURLS"].split()):
        picture = ROOT / url.removeprefix(f"{variables['HOMEPAGE']}/raw/{entry['scm_revision']}/")
        assert picture.read_bytes().startswith(b"\x89PNG")
    assert (ROOT / "LICENSE").is_file()


def test_every_control_has_a_tooltip():
    form = ElementTree.parse(ROOT / "WarpPINNFibers/Resources/UI/WarpPINNFibers.ui")
    passive_classes = {"QLabel", "QProgressBar", "qMRMLWidget", "ctkCollapsibleButton"}
    controls = [widget for widget in form.iter("widget") if widget.get("class") not in passive_classes]
    assert controls
    assert [widget.get("name") for widget in controls if widget.find("property[@name='toolTip']") is None] == []
