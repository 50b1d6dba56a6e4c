"""Invalid volume files and segmentations raise an `InputError` that names the cause."""

import gzip
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from support.dicom_files import build_slice_images, write_dicom_files
from support.volume_files import build_label_map, patch_bytes, shift_grid

from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.io.cine import read_cine

TRIAL_COUNT = 40


@pytest.mark.parametrize("retained_fraction", [0.02, 0.5, 0.99])
@pytest.mark.parametrize(
    ("extension", "compress"), [("nii", 0), ("nii.gz", 1), ("nrrd", 0), ("nrrd", 1), ("mha", 0), ("mha", 1)]
)
def test_load_study_rejects_truncated_file(
    assert_rejected, cine, labels, write_volume, extension, compress, retained_fraction
):
    for role, values in {"cine": cine.frames, "segmentation": build_label_map(labels)}.items():
        path = write_volume(values, name=f"Quixote.{extension}", compress=bool(compress))
        path.write_bytes(path.read_bytes()[: int(retained_fraction * path.stat().st_size)])
        assert "Quixote" not in assert_rejected(f"The {role} is truncated or damaged", **{role: path})


@pytest.mark.parametrize("damage", ["truncated", "corrupted"])
def test_load_study_rejects_damaged_compressed_nifti(assert_rejected, cine, write_volume, damage):
    path = write_volume(cine.frames, name="a.nii.gz")
    content = path.read_bytes()
    path.write_bytes(
        content[:-5000] if damage == "truncated" else content[:90_000] + content[90_000:90_100][::-1] + content[90_100:]
    )
    assert_rejected("truncated or damaged", cine=path)


@pytest.mark.parametrize("role", ["cine", "segmentation"])
@pytest.mark.parametrize(
    ("name", "content", "message_pattern"),
    [
        ("a.nii.gz", gzip.compress(b"text" * 200), "damaged"),
        ("a.nrrd", b"", "damaged"),
        ("a.mha", b"\0\1\2" * 99, "damaged"),
        ("a.pdf", b"%PDF-1.4", "not an image|not a kind of file"),
        ("a.nii", None, "does not exist"),
    ],
)
def test_load_study_rejects_missing_or_unsupported_file(
    assert_rejected, tmp_path, role, name, content, message_pattern
):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    assert_rejected(f"The {role}.*({message_pattern})", **{role: tmp_path / name})


def test_load_study_rejects_directory_without_images_or_as_segmentation(assert_rejected, tmp_path):
    assert_rejected("The cine is not an image", cine=tmp_path)
    assert_rejected("The segmentation is a directory", segmentation=tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="Needs symbolic links and named pipes.")
@pytest.mark.parametrize("role", ["cine", "segmentation"])
def test_load_study_rejects_invalid_paths(assert_rejected, input_files, tmp_path, role):
    (tmp_path / "loop.nii").symlink_to("loop.nii")
    os.mkfifo(tmp_path / "pipe.nii")
    message_patterns = {"loop.nii": "cannot be opened", "x" * 300: "cannot be opened", "a\0.nii": "does not exist"}
    for name, message_pattern in (message_patterns | {"pipe.nii": "is a pipe"}).items():
        assert_rejected(f"The {role}.*{message_pattern}", **{role: tmp_path / name})


def test_load_study_rejects_detached_header_without_data_file(assert_rejected, cine, write_volume):
    path = write_volume(cine.frames, name="a.nhdr")
    path.with_suffix(".raw").unlink()
    assert_rejected("data file is missing", cine=path)


def test_load_study_enforces_slice_limit_on_any_axis(assert_rejected, cine, write_volume):
    path = write_volume(cine.frames, name="a.nii")
    patch_bytes(path, 46, 1025, "<i2")
    assert_rejected("1,024 slices", cine=path)


def test_load_study_rejects_cine_as_segmentation(assert_rejected, input_files):
    assert_rejected("looks like an image", segmentation=input_files.cine)


def test_load_study_rejects_single_or_identical_frames(assert_rejected, cine, write_volume):
    assert_rejected("has one frame", cine=write_volume(cine.frames[0]))
    assert_rejected("has one frame", cine=write_volume(cine.frames[:1], name="a.nii"))
    assert_rejected("all the same image", cine=write_volume(cine.frames[[0, 0, 0]]))


def test_load_study_rejects_missing_slice_or_phase(assert_rejected, cine, write_volume):
    paths = [write_volume(frame, name=f"t{t}.nii") for t, frame in enumerate(cine.frames, 1) if t != 6]
    assert_rejected("no frame file is numbered between 5 and 7", cine=paths)
    assert_rejected("missing a slice", cine=write_volume(cine.frames[:, :-3]))
    frames = cine.frames.copy()
    frames[7, 5] = 0
    assert_rejected("blank on a labelled slice of frame 7", cine=write_volume(frames))


def test_load_study_rejects_inconsistent_frame_files(assert_rejected, cine, write_volume):
    first_frame_path = write_volume(cine.frames[0], name="ed.nii")
    assert_rejected("frame 1 differs from frame 0", cine=[first_frame_path, write_volume(cine.frames[4, :, 1:])])
    assert_rejected(
        "frame 1 differs from frame 0",
        cine=[first_frame_path, write_volume(cine.frames[4], shift_grid(cine.grid, (0, 0, 1)))],
    )
    assert_rejected("one holds many frames", cine=[first_frame_path, write_volume(cine.frames)])


@pytest.mark.parametrize("extension", ["nii", "nii.gz", "nrrd"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_load_study_rejects_non_finite_value_in_heart(assert_rejected, cine, labels, write_volume, extension, value):
    frames = cine.frames.astype("float32")
    frames[3, *np.argwhere(labels.myocardium)[500]] = value
    assert_rejected(
        "NaN or infinite values in the heart, first on frame 3", cine=write_volume(frames, name=f"a.{extension}")
    )


@pytest.mark.parametrize("frame", [-1, 10, 1.5])
def test_load_study_rejects_reference_frame_out_of_range(assert_rejected, frame):
    assert_rejected("count from 0 to 9", reference_frame=frame)


def test_load_study_rejects_empty_segmentation(assert_rejected, labels, write_volume):
    assert_rejected("is empty", segmentation=write_volume(build_label_map(labels, 0, 0, 0)))


@pytest.mark.parametrize("label_values", [(1, 0, 3), (0, 0, 3), (1, 0, 0), (1, 2, 2), (1, 1, 1)])
def test_load_study_rejects_segmentation_without_myocardium(assert_rejected, labels, write_volume, label_values):
    assert_rejected("has no myocardium", segmentation=write_volume(build_label_map(labels, *label_values)))


@pytest.mark.parametrize(
    ("offset_ijk", "message_pattern"),
    [
        ((400, 0, 0), "outside the image"),
        ((0, 0, 40), "outside the image"),
        ((14, 0, 0), "outside the image"),
        ((0, 30, 0), "outside the image"),
        ((0, 0, 3), "outside the image"),
        ((-14, 0, 0), "off the heart"),
        ((3, 3, 0), "off the heart"),
    ],
)
def test_load_study_rejects_misaligned_segmentation(
    assert_rejected, cine, labels, write_volume, offset_ijk, message_pattern
):
    assert_rejected(
        message_pattern, segmentation=write_volume(build_label_map(labels), shift_grid(cine.grid, offset_ijk))
    )


def test_load_study_rejects_segmentation_with_reversed_slices(assert_rejected, labels, write_volume):
    assert_rejected("reverse order", segmentation=write_volume(build_label_map(labels)[::-1]))


def test_load_study_rejects_segmentation_without_geometry(assert_rejected, cine, labels, write_volume):
    grid = replace(cine.grid, origin=np.full(3, 200.0), direction=np.eye(3))
    assert_rejected("Only one of the two headers", segmentation=write_volume(build_label_map(labels), grid))


def test_load_study_requires_label_option_for_two_rings(
    assert_rejected, load_study, expected_study, cine, labels, write_volume
):
    wall = labels.myocardium.astype("uint8")
    paths = {
        "cine": write_volume(np.tile(cine.frames, 2), name="a.nii"),
        "segmentation": write_volume(np.dstack([wall, 2 * wall])),
    }
    assert_rejected("could both be the myocardium.*values 1 and 2", **paths)
    assert load_study(**paths, labels={"myocardium": 2}).labels.cavity.sum() == expected_study.labels.cavity.sum()


@pytest.mark.parametrize(
    ("label_options", "message_pattern"),
    [
        ({"myocardium": 9}, "no single label.*from: 1, 2, 3"),
        ({"myocardium": 3}, "has no myocardium"),
        ({"cavity": 1}, "not inside the myocardium"),
        ({"cavity": 3, "right_ventricle": 3}, "chosen for two parts"),
        ({"atrium": 1}, "no part called 'atrium'"),
    ],
)
def test_load_study_rejects_invalid_label_options(assert_rejected, label_options, message_pattern):
    assert_rejected(message_pattern, labels=label_options)


def test_load_study_rejects_mismatched_4d_label_map(assert_rejected, labels, write_volume):
    values = build_label_map(labels) * (np.arange(10) == 0)[:, None, None, None].astype("int16")
    assert_rejected("no labels on frame 2", segmentation=write_volume(values), reference_frame=2)
    assert_rejected("has 4 frames or channels", segmentation=write_volume(values[:4]))


@pytest.mark.skipif(sys.platform != "linux", reason="Limits the address space.")
@pytest.mark.parametrize(
    ("size", "message_pattern"), [((30_000, 30_000, 500, 400), "The limits are"), ((2000, 2000, 20, 12), "truncated")]
)
def test_inspect_rejects_oversized_header_under_memory_limit(
    cine, input_files, write_volume, tmp_path, size, message_pattern
):
    path = write_volume(cine.frames.astype("float64"), name="a.nii")
    patch_bytes(path, 42, size, "<i2")
    limited_command = ["sh", "-c", 'ulimit -v 1500000; OPENBLAS_NUM_THREADS=1 exec "$@"', "sh", sys.executable]
    arguments = ["inspect", path, "--segmentation", input_files.segmentation, "--picture", tmp_path / "a.png"]
    process = subprocess.run([*limited_command, "-m", "WarpPINNFibersLib", *arguments], capture_output=True, text=True)
    assert process.returncode == 2 and message_pattern in process.stderr and len(process.stderr.splitlines()) == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("extension", ["nii", "nrrd", "mha", "dcm"])
def test_read_cine_raises_only_input_error_for_corrupted_header(small_cine, write_volume, tmp_path, extension):
    if extension == "dcm":
        path = write_dicom_files(
            tmp_path / "study", build_slice_images(small_cine, 0, 5, small_cine.frames[:3, 0], NominalInterval=900)
        )[1]
    else:
        path = write_volume(small_cine.frames, small_cine.grid, f"a.{extension}")
    valid_content, rng, rejected_count = path.read_bytes(), np.random.default_rng(0), 0
    header_bytes = len(valid_content) - (small_cine.frames[0, 0] if extension == "dcm" else small_cine.frames).nbytes
    for _ in range(TRIAL_COUNT):
        content = np.frombuffer(valid_content, np.uint8).copy()
        content[rng.integers(header_bytes, size=3)] = rng.choice([0, 127, 128, 255, *b"019-e"], 3)
        path.write_bytes(content.tobytes())
        try:
            assert read_cine([tmp_path / "study" if extension == "dcm" else path]).frames.ndim == 4
        except InputError:
            rejected_count += 1
    assert 0 < rejected_count < TRIAL_COUNT
