"""Output is written atomically, and replaces only previous output."""

import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.known_motions import build_affine_case

from WarpPINNFibersLib import InputError, load_result
from WarpPINNFibersLib.core.atomic_write import (
    PRODUCT_NAME,
    DiskFullError,
    compute_checksum,
    stage_output_file,
    validate_output_file,
)
from WarpPINNFibersLib.core.output_manifest import OutputManifest
from WarpPINNFibersLib.results import layout
from WarpPINNFibersLib.results.layout import RESULT_MANIFEST

posix_only = pytest.mark.skipif(os.name != "posix", reason="Needs POSIX links, limits or permissions.")


def write_minimal_result(directory, text, frame_count=2):
    """Write the minimal set of files that the manifest treats as a result."""
    (directory / "displacement").mkdir()
    names = ["strain.csv", *map(layout.get_displacement_path, range(frame_count))]
    for name in names:
        (directory / name).write_text(text)
    files = {name: compute_checksum(directory / name) for name in names}
    (directory / "summary.json").write_text(json.dumps({"product": PRODUCT_NAME, "files": files}))


def replace_result(output_directory, text, frame_count=2):
    with RESULT_MANIFEST.stage_files(output_directory) as staging_directory:
        write_minimal_result(staging_directory, text, frame_count)


def snapshot_directory(directory):
    return {
        path.relative_to(directory).as_posix(): path.is_file() and path.read_bytes() for path in directory.rglob("*")
    }


@pytest.fixture(scope="module")
def case():
    return build_affine_case([np.eye(3), 0.9 * np.eye(3)])


@pytest.fixture(params=["new", "empty", "previous"])
def output_directory(request, tmp_path):
    if request.param == "empty":
        (tmp_path / "out").mkdir()
    if request.param == "previous":
        replace_result(tmp_path / "out", "old", frame_count=3)
    return tmp_path / "out"


def assert_only_new_result_exists(output_directory):
    names = {"displacement", "strain.csv", "summary.json", *map(layout.get_displacement_path, range(2))}
    assert snapshot_directory(output_directory.parent).keys() == {"out", *(f"out/{name}" for name in names)}
    assert (output_directory / "strain.csv").read_text() == "new"


def test_replacement_leaves_only_new_result(output_directory):
    replace_result(output_directory, "new")
    assert_only_new_result_exists(output_directory)


def test_validation_changes_nothing(output_directory, tmp_path):
    snapshot = snapshot_directory(tmp_path)
    RESULT_MANIFEST.validate_directory(output_directory)
    RESULT_MANIFEST.validate_directory(tmp_path / "a" / "b")
    assert snapshot_directory(tmp_path) == snapshot


def test_working_directory_is_preserved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for text in ("old", "new"):
        replace_result(".", text)
        assert Path("strain.csv").read_text() == text


@posix_only
def test_symbolic_link_is_followed(output_directory, tmp_path_factory):
    link = tmp_path_factory.mktemp("links") / "link"
    link.symlink_to(output_directory)
    replace_result(link, "new")
    assert link.is_symlink()
    assert_only_new_result_exists(output_directory)


@posix_only
def test_new_directory_has_default_permissions(tmp_path):
    (tmp_path / "default").mkdir()
    replace_result(tmp_path / "out", "new")
    assert (tmp_path / "out").stat().st_mode == (tmp_path / "default").stat().st_mode


@pytest.fixture
def mkdir_modes(monkeypatch):
    """The mode of each `os.mkdir` call. On Windows, 0o700 sets an owner-only ACL that the staged files inherit."""
    modes, mkdir = [], os.mkdir

    def record_mode(path, mode=0o777, **options):
        modes.append(mode)
        mkdir(path, mode, **options)

    monkeypatch.setattr(os, "mkdir", record_mode)
    return modes


def test_result_is_not_staged_in_owner_only_directory(output_directory, mkdir_modes):
    replace_result(output_directory, "new")
    assert set(mkdir_modes) == {0o777}


def test_single_file_is_not_staged_in_owner_only_directory(tmp_path, mkdir_modes):
    with stage_output_file(tmp_path / "picture.png") as staged_path:
        staged_path.write_text("new")
    assert set(mkdir_modes) == {0o777}
    (tmp_path / "default.png").write_text("new")
    assert (tmp_path / "picture.png").stat().st_mode == (tmp_path / "default.png").stat().st_mode


@pytest.mark.parametrize(
    "name", ["notes.txt", ".git/config", "displacement/frame_099.nrrd", "input/cine.nii", "strain.csv"]
)
def test_user_file_or_edit_in_result_is_rejected(tmp_path, name):
    replace_result(tmp_path, "old")
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("user")
    snapshot = snapshot_directory(tmp_path)
    with pytest.raises(InputError, match=f"{name.split('/')[0]}.*would be lost"):
        replace_result(tmp_path, "new")
    assert snapshot_directory(tmp_path) == snapshot


@pytest.mark.parametrize("name", ["summary.json", "report.html", "cine.nii.gz"])
def test_directory_with_unrelated_files_is_rejected(tmp_path, name):
    (tmp_path / name).write_text('{"format_version": 1, "files": {}}')
    with pytest.raises(InputError, match="contains other files"):
        RESULT_MANIFEST.validate_directory(tmp_path)


def test_file_created_during_staging_is_preserved(output_directory):
    with pytest.raises(InputError), RESULT_MANIFEST.stage_files(output_directory) as directory:
        write_minimal_result(directory, "new")
        output_directory.mkdir(exist_ok=True)
        (output_directory / "notes.txt").write_text("user")
    assert (output_directory / "notes.txt").read_text() == "user"


def test_file_manager_metadata_is_ignored(tmp_path):
    replace_result(tmp_path, "old")
    (tmp_path / ".DS_Store").write_text("")
    replace_result(tmp_path, "new")
    assert (tmp_path / "strain.csv").read_text() == "new"


@pytest.mark.parametrize("name", ["file", "file/out"])
def test_file_in_directory_path_is_rejected(tmp_path, name):
    (tmp_path / "file").write_text("user")
    with pytest.raises(InputError, match="file is a file"):
        RESULT_MANIFEST.validate_directory(tmp_path / name)


def test_unwritable_directory_is_rejected_by_validation(output_directory, monkeypatch):
    def raise_permission_error(*_):
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(os, "mkdir", raise_permission_error)  # File permissions do not restrict root.
    with pytest.raises(InputError, match="Permission denied"):
        RESULT_MANIFEST.validate_directory(output_directory)


@pytest.mark.parametrize("exception_type", [KeyboardInterrupt, RuntimeError])
def test_interrupt_or_report_error_changes_nothing(case, output_directory, exception_type):
    def raise_exception(*_):
        raise exception_type

    snapshot = snapshot_directory(output_directory.parent)
    with pytest.raises(exception_type):
        case.save_result(
            output_directory, **{"progress" if exception_type is KeyboardInterrupt else "report": raise_exception}
        )
    assert snapshot_directory(output_directory.parent) == snapshot


@posix_only
@pytest.mark.parametrize("truncated_name", ["wall.npz", "fibers.nrrd"])
def test_full_disk_changes_nothing(case, output_directory, tmp_path_factory, truncated_name):
    import resource

    size = (case.save_result(tmp_path_factory.mktemp("complete")).folder / truncated_name).stat().st_size
    snapshot, limits = snapshot_directory(output_directory.parent), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size - 10, limits[1]))
    try:
        with pytest.raises(InputError, match="free space"):
            case.save_result(output_directory)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert snapshot_directory(output_directory.parent) == snapshot


@pytest.mark.parametrize("failing_move", range(8))
def test_locked_file_rolls_back_to_previous_result(tmp_path, monkeypatch, failing_move):
    replace_result(tmp_path, "old")
    snapshot, rename, moves = snapshot_directory(tmp_path), Path.rename, iter(range(99))

    def rename_unless_locked(source, target):
        if next(moves) == failing_move:
            raise PermissionError(errno.EACCES, "In use")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", rename_unless_locked)
    with pytest.raises(InputError, match="In use"):
        replace_result(tmp_path, "new")
    assert snapshot_directory(tmp_path) == snapshot


KILLED_WRITER_SCRIPT = """
import os, pathlib, shutil, sys
from WarpPINNFibersLib.results.layout import RESULT_FILES
output_directory, source_directory, last_move = sys.argv[1:]
rename, moves = pathlib.Path.rename, iter(range(99))
pathlib.Path.rename = lambda a, b: os._exit(9) if next(moves) == int(last_move) else rename(a, b)
with RESULT_FILES.replacing(output_directory) as staging_directory:
    shutil.copytree(source_directory, staging_directory, dirs_exist_ok=True)
"""


@pytest.mark.parametrize("last_move", [0, 1, 4, 7])
def test_killed_process_leaves_no_invalid_result_and_next_write_cleans_up(
    output_directory, tmp_path_factory, last_move
):
    source = tmp_path_factory.mktemp("source")
    write_minimal_result(source, "killed")
    subprocess.run([sys.executable, "-c", KILLED_WRITER_SCRIPT, output_directory, source, str(last_move)], check=False)
    if (output_directory / "summary.json").exists():
        files = json.loads((output_directory / "summary.json").read_text())["files"]
        assert {name: compute_checksum(output_directory / name) for name in files} == files
    replace_result(output_directory, "new")
    assert_only_new_result_exists(output_directory)


def test_real_result_replaces_previous_result(case, tmp_path):
    case.save_result(tmp_path, report=lambda result: "old")
    result = build_affine_case([np.eye(3), 0.95 * np.eye(3)]).save_result(tmp_path)
    assert load_result(tmp_path).summary["global_peak_strain"]["radial"] == pytest.approx(-5)
    assert not result.report_path.exists()


EXPORT_MANIFEST = OutputManifest("export", "manifest.json")


def test_shared_directory_removes_previous_output_and_preserves_user_files(tmp_path):
    EXPORT_MANIFEST.write_files(tmp_path, [("a.svg", b"1"), ("b.svg", b"1"), ("wall/0.vtp", b"1")])
    (tmp_path / "b.svg").write_text("edited")
    (tmp_path / "draft.txt").write_text("user")
    EXPORT_MANIFEST.write_files(tmp_path, [("a.svg", b"2")])
    assert snapshot_directory(tmp_path) | {"manifest.json": b""} == {
        "a.svg": b"2",
        "b.svg": b"edited",
        "draft.txt": b"user",
        "manifest.json": b"",
    }


@pytest.mark.parametrize("name", ["a.svg", "manifest.json"])
def test_conflicting_user_file_is_rejected_by_validation_and_write(tmp_path, name):
    (tmp_path / name).write_text("user")
    with pytest.raises(InputError, match=f"{name}.*overwritten"):
        EXPORT_MANIFEST.validate_directory(tmp_path, ["a.svg"])
    with pytest.raises(InputError, match=f"{name}.*overwritten"):
        EXPORT_MANIFEST.write_files(tmp_path, [("a.svg", b"1")])
    assert snapshot_directory(tmp_path) == {name: b"user"}


def test_manifest_entry_outside_directory_is_not_removed(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "user").write_text("user")
    to_json_list = dict.fromkeys(["../user", str(tmp_path / "user")], compute_checksum(b"user"))
    (tmp_path / "out/manifest.json").write_text(json.dumps({"product": PRODUCT_NAME, "files": to_json_list}))
    EXPORT_MANIFEST.write_files(tmp_path / "out", [("a.svg", b"1")])
    assert (tmp_path / "user").read_text() == "user"


def test_manifest_without_product_name_is_not_trusted(tmp_path):
    (tmp_path / "a.svg").write_text("old")
    (tmp_path / "manifest.json").write_text(json.dumps({"a.svg": compute_checksum(b"old")}))
    with pytest.raises(InputError, match="overwritten"):
        EXPORT_MANIFEST.write_files(tmp_path, [("a.svg", b"new")])
    assert (tmp_path / "a.svg").read_text() == "old"


def test_demo_images_are_preserved_on_replacement(tmp_path):
    OutputManifest("synthetic heart", "synthetic_heart.json").write_files(tmp_path / "input", [("cine.nii.gz", b"1")])
    for text in ("old", "new"):
        replace_result(tmp_path, text)
    assert (tmp_path / "input/cine.nii.gz").read_bytes() == b"1"


@posix_only
@pytest.mark.parametrize("check", [RESULT_MANIFEST.validate_directory, validate_output_file, load_result])
def test_unresolvable_path_raises_input_error(tmp_path, check):
    (tmp_path / "loop").symlink_to(tmp_path / "loop")
    for path in (tmp_path / "loop" / "out", "~no_such_user/out", "a\0b"):
        with pytest.raises(InputError):
            check(path)


def test_single_file_is_replaced_only_if_complete_and_replaceable(tmp_path):
    path = tmp_path / "new" / "picture.png"
    with stage_output_file(path) as staged_path:
        staged_path.write_text("first")
    with pytest.raises(DiskFullError, match=r"picture\.png"), stage_output_file(path) as staged_path:
        staged_path.write_text("partial")
        raise OSError(errno.ENOSPC, "No space left on device")
    with pytest.raises(InputError, match="Move it"), stage_output_file(path, is_replaceable=lambda path: False):
        pass
    assert snapshot_directory(path.parent) == {"picture.png": b"first"}
