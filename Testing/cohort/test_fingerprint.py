import os
import shutil
from dataclasses import replace

import pytest
import SimpleITK as sitk

from WarpPINNFibersLib import Inputs, Settings
from WarpPINNFibersLib.cohort.run.fingerprint import compute_fingerprint


def compute_study_fingerprint(directory, cine="dicom", settings=None, **options):
    return compute_fingerprint(
        Inputs(directory / cine, directory / "labels", **options), settings or Settings(), directory / "dicom/out"
    )


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "a/dicom/series").mkdir(parents=True)
    for name in ("dicom/series/1", "dicom/series/2", "labels"):
        (tmp_path / "a" / name).write_text(name)
    return tmp_path / "a"


def change_one_byte(path):
    """Change the last byte, preserving the file's size and timestamps."""
    original = path.stat()
    path.write_bytes(path.read_bytes()[:-1] + b"\x7f")
    os.utime(path, ns=(original.st_atime_ns, original.st_mtime_ns))


def test_fingerprint_ignores_location_hidden_files_and_output_directory(directory, tmp_path):
    copy = shutil.copytree(directory, tmp_path / "b", copy_function=shutil.copy)
    (copy / "dicom/.DS_Store").write_text("icons")
    (copy / "dicom/out").mkdir()
    (copy / "dicom/out/cohort.csv").write_text("results")
    assert compute_study_fingerprint(copy) == compute_study_fingerprint(directory)


def test_fingerprint_depends_on_content_options_settings_and_version(directory, monkeypatch):
    fingerprints = [
        compute_study_fingerprint(directory),
        compute_study_fingerprint(directory, reference_frame=0),
        compute_study_fingerprint(directory, long_axis=[]),
    ]
    fingerprints += [
        compute_study_fingerprint(directory, guide_segmentations={frame: directory / "labels"}) for frame in (1, 2)
    ]
    fingerprints.append(compute_study_fingerprint(directory, settings=replace(Settings(), seed=1)))
    for name in ("labels", "dicom/series/2"):
        change_one_byte(directory / name)
        fingerprints.append(compute_study_fingerprint(directory))
    monkeypatch.setattr(f"{compute_fingerprint.__module__}.VERSION", "99")
    assert len({*fingerprints, compute_study_fingerprint(directory)}) == len(fingerprints) + 1


def test_fingerprint_depends_on_weights_content_not_path(directory, monkeypatch):
    first_path, second_path = (directory / name for name in ("first.npz", "second.npz"))
    for path in (first_path, second_path):
        path.write_text("weights")
    fingerprints = [
        compute_study_fingerprint(directory),
        *(
            compute_study_fingerprint(directory, settings=Settings(segmenter=segmenter))
            for segmenter in ("none", first_path)
        ),
    ]
    assert compute_study_fingerprint(directory, settings=Settings(segmenter=second_path)) == fingerprints[-1]
    second_path.write_text("retrained")
    os.utime(second_path, (0, 0))
    monkeypatch.setattr("WarpPINNFibersLib.segmentation.weights.BUILT_IN_WEIGHTS", second_path)
    assert len({*fingerprints, compute_study_fingerprint(directory)}) == 4


@pytest.mark.parametrize(("header", "voxels"), [("c.mhd", "c.raw"), ("c.nhdr", "c.raw")])
def test_fingerprint_includes_voxel_file_of_detached_header(directory, header, voxels):
    sitk.WriteImage(sitk.Image(4, 4, 4, sitk.sitkUInt8), str(directory / header))
    original = compute_study_fingerprint(directory, header)
    change_one_byte(directory / voxels)
    assert compute_study_fingerprint(directory, header) != original
