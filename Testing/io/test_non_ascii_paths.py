"""Files with non-ASCII paths are read and written even if SimpleITK rejects such paths, as it does on Windows."""

import os
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from support.dicom_files import build_stack_images, compress_pixels, write_dicom_files
from support.volume_files import assert_same_cine, save_nrrd, save_volume

from WarpPINNFibersLib import InputError, Settings, analyse, load_result
from WarpPINNFibersLib.io import ascii_paths
from WarpPINNFibersLib.io.annotations.label_file import decode_label_file
from WarpPINNFibersLib.io.annotations.mesh_file import read_mesh
from WarpPINNFibersLib.io.cine import read_cine
from WarpPINNFibersLib.io.sequence_file import write_cine
from WarpPINNFibersLib.pipeline import segment

NON_ASCII_NAME = "Müller 心"


@pytest.fixture
def non_ascii_directory(tmp_path):
    (directory := tmp_path / NON_ASCII_NAME).mkdir()
    return directory


@pytest.fixture
def itk_paths(non_ascii_directory, monkeypatch):
    """The paths that SimpleITK receives while it rejects non-ASCII ones and the temporary directory is non-ASCII."""
    paths = []

    def check_path(path):
        paths.append(path)
        if not path.isascii():
            raise RuntimeError(f'The file "{path}" does not exist.')
        if path.endswith((".nhdr", ".mhd")) and Path(path).is_file() and not Path(path).read_bytes().isascii():
            raise RuntimeError("The data file does not exist.")

    def patch_set_file_name(itk_class):
        original_method = itk_class.SetFileName

        def set_file_name(self, path):
            check_path(str(path))
            return original_method(self, path)

        monkeypatch.setattr(itk_class, "SetFileName", set_file_name)

    # `ReadImage` and `WriteImage` are Python wrappers of these classes.
    patch_set_file_name(sitk.ImageFileReader)
    patch_set_file_name(sitk.ImageFileWriter)
    (temporary_directory := non_ascii_directory / "Temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary_directory))
    return paths


def test_fixture_rejects_non_ascii_paths(itk_paths, non_ascii_directory, tmp_path):
    image, path = sitk.Image(2, 2, 2, sitk.sitkUInt8), non_ascii_directory / "a.nrrd"
    with pytest.raises(RuntimeError, match="does not exist"):
        sitk.WriteImage(image, str(path))
    sitk.WriteImage(image, str(tmp_path / "a.nrrd"))
    shutil.copy(tmp_path / "a.nrrd", path)
    with pytest.raises(RuntimeError, match="does not exist"):
        sitk.ReadImage(str(path))


def test_analyse_accepts_non_ascii_input_output_and_temporary_directories(heart, itk_paths, non_ascii_directory):
    inputs = replace(heart.write(non_ascii_directory / "données"), long_axis=None)
    cine_path, label_path = non_ascii_directory / "ciné.seq.nrrd", non_ascii_directory / "étiquettes.mha"
    write_cine(read_cine([inputs.cine]), cine_path)
    settings = Settings(segmenter="none", steps=20)
    for _ in range(2):  # The second call reads the existing file to verify that it is unedited.
        segment(inputs, label_path, settings)
    analyse(replace(inputs, cine=cine_path, segmentation=label_path), non_ascii_directory / "résultat", settings)
    labels, _ = decode_label_file(load_result(non_ascii_directory / "résultat").files["segmentation.nii.gz"])
    np.testing.assert_array_equal(labels.myocardium, heart.study.labels.myocardium)
    assert itk_paths and not any(map(os.path.exists, itk_paths))


@pytest.mark.parametrize("extension", ["nrrd", "nhdr", "mha", "mhd"])
def test_read_cine_accepts_non_ascii_directory(small_cine, expected_small_cine, tmp_path, itk_paths, extension):
    (source_directory := tmp_path / "source").mkdir()
    save_volume(source_directory / f"a.{extension}", small_cine.frames, small_cine.grid, compress=True)
    directory = source_directory.rename(tmp_path / "étude")
    assert_same_cine(read_cine([directory / f"a.{extension}"]), expected_small_cine)


@pytest.mark.parametrize(("extension", "field"), [("nhdr", "data file: "), ("mhd", "ElementDataFile = ")])
@pytest.mark.parametrize("layout", ["single", "list", "template"])
def test_read_cine_accepts_non_ascii_data_files(
    small_cine, expected_small_cine, tmp_path, itk_paths, extension, field, layout
):
    path = save_volume(tmp_path / f"a.{extension}", small_cine.frames, small_cine.grid)
    data_path = path.with_suffix(".raw").rename(tmp_path / "ciné.raw")
    names = [f"ciné{number:02}.raw" for number in range(1, 11)]
    for name, frame in zip(names, small_cine.frames, strict=True):
        (tmp_path / name).write_bytes(frame.tobytes())
    value = {"single": data_path.name, "list": "\n".join(["LIST 3", *names]), "template": "ciné%02d.raw 1 10 1"}[layout]
    path.write_bytes(path.read_bytes().replace(f"{field}a.raw".encode(), f"{field}{value}".encode()))
    assert_same_cine(read_cine([path]), expected_small_cine)


def test_read_cine_accepts_time_axis_in_non_ascii_directory(
    small_cine, expected_small_cine, itk_paths, non_ascii_directory
):
    path = save_nrrd(non_ascii_directory / "ciné.nrrd", small_cine.frames, small_cine.grid, "time")
    assert_same_cine(read_cine([path]), expected_small_cine, has_times=False)


def test_read_cine_decompresses_dicom_with_non_ascii_temporary_directory(
    small_cine, expected_small_cine, itk_paths, non_ascii_directory, tmp_path
):
    slices = build_stack_images(small_cine)
    compress_pixels(slices[2][3], "JPEG2000", tmp_path)
    write_dicom_files(non_ascii_directory / "étude", *slices)
    assert_same_cine(read_cine([non_ascii_directory / "étude"]), expected_small_cine)


def test_read_cine_reports_missing_data_file_in_non_ascii_directory(small_cine, non_ascii_directory, tmp_path):
    path = shutil.copy(save_volume(tmp_path / "a.nhdr", small_cine.frames, small_cine.grid), non_ascii_directory)
    with pytest.raises(InputError, match="data file is missing"):
        read_cine([path])


@pytest.mark.skipif(sys.platform != "linux", reason="Needs file names in any encoding.")
def test_readers_accept_paths_that_are_not_utf_8(small_cine, expected_small_cine, tmp_path):
    stem = os.fsdecode(b"M\xfcller")
    path = save_volume(tmp_path / "a.nrrd", small_cine.frames, small_cine.grid).rename(tmp_path / f"{stem}.nrrd")
    assert_same_cine(read_cine([path]), expected_small_cine)
    (mesh_path := tmp_path / f"{stem}.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    assert read_mesh(mesh_path, "The mesh").GetNumberOfPoints() == 3


def test_create_ascii_directory_names_remedy_if_no_parent_is_usable(non_ascii_directory, tmp_path, monkeypatch):
    monkeypatch.setattr(ascii_paths, "_list_temporary_parents", lambda: [non_ascii_directory, tmp_path / "missing"])
    with pytest.raises(InputError, match="TMPDIR"), ascii_paths.create_ascii_directory():
        pass
