"""Frame times are read from headers and file names, and inferred times carry a caveat."""

import numpy as np
import pytest
from pydicom import uid
from support.dicom_files import build_converted_image, build_slice_images, build_stack_images
from support.volume_files import assert_same_cine, patch_bytes, save_volume

from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.io.cine import read_cine
from WarpPINNFibersLib.io.images.file_names import build_natural_sort_key


def test_read_cine_adds_caveat_to_inferred_times(small_cine, write_volume):
    path = write_volume(small_cine.frames, small_cine.grid, "a.nii")
    assert read_cine([path]).time_caveat is None
    patch_bytes(path, 92, 90, "<f4")
    assert "taken to be in milliseconds" in read_cine([path]).time_caveat
    patch_bytes(path, 148, list(b"TE=1.5;Time=101500"), "u1")
    assert "repetition time" in read_cine([path]).time_caveat
    patch_bytes(path, 123, 2 + 32, "u1")  # Hertz.
    assert read_cine([path]).times_ms is None


@pytest.mark.parametrize("heart_rate_bpm", [0, -60, 1.2, 1000, float("nan"), "fast"])
def test_load_study_rejects_invalid_heart_rate(load_study, heart_rate_bpm):
    with pytest.raises(InputError, match="heart rate must be") as error_info:
        load_study(heart_rate_bpm=heart_rate_bpm)
    assert error_info.value.option == "heart_rate_bpm"


@pytest.fixture
def trigger_time_files(small_cine, tmp_path):
    """One file per frame, with the names that dcm2niix writes."""
    names = ["sax_501.nii", *(f"sax_501_t{90 * t}.nii" for t in range(1, 10))]
    return [
        save_volume(tmp_path / name, frame, small_cine.grid)
        for name, frame in zip(names, small_cine.frames, strict=True)
    ]


def test_read_cine_parses_trigger_times_from_file_names(expected_small_cine, trigger_time_files, tmp_path):
    for path in trigger_time_files:
        path.with_name(path.name.replace("501", "501_ph")).write_bytes(trigger_time_files[0].read_bytes())
    for paths in ([tmp_path], sorted(trigger_time_files), sorted(trigger_time_files, key=build_natural_sort_key)):
        cine = read_cine(paths)
        assert_same_cine(cine, expected_small_cine)
        assert "trigger times" in cine.time_caveat


def test_read_cine_rejects_frame_files_with_gap_unrelated_file_or_second_series(
    small_cine, trigger_time_files, tmp_path
):
    with pytest.raises(InputError, match="between 270 and 450"):
        read_cine(trigger_time_files[:4] + trigger_time_files[5:])
    with pytest.raises(InputError, match="1 are named unlike"):
        read_cine(
            sorted([*trigger_time_files, save_volume(tmp_path / "mask.nii", small_cine.frames[0], small_cine.grid)])
        )
    for path in trigger_time_files:
        path.with_name(path.name.replace("501", "601")).write_bytes(path.read_bytes())
    with pytest.raises(InputError, match="more than one number"):
        read_cine([tmp_path])


@pytest.mark.parametrize("series_per_slice", [False, True])
def test_read_cine_preserves_times_of_converted_multi_frame_objects(
    small_cine, expected_small_cine, write_dicom, series_per_slice
):
    slices = [
        images[::-1]
        for images in build_stack_images(small_cine, series_per_slice=series_per_slice, NominalInterval=900)
    ]
    groups = slices if series_per_slice else [[image for images in slices for image in images]]
    cine = read_cine([write_dicom([build_converted_image(images) for images in groups])])
    assert_same_cine(cine, expected_small_cine)
    assert cine.beat_ms == 900


@pytest.mark.parametrize("timing", [{"FrameTime": 90}, {"FrameTimeVector": [0] + [90] * 9}], ids=str)
def test_read_cine_accepts_multi_frame_slices_without_functional_groups(
    small_cine, expected_small_cine, write_dicom, timing
):
    objects = []
    for images in build_stack_images(small_cine, TriggerTime=None, SOPClassUID=uid.SecondaryCaptureImageStorage):
        objects.append(images[0])
        images[0].update({"NumberOfFrames": 10, "PixelData": b"".join(image.PixelData for image in images), **timing})
    assert_same_cine(read_cine([write_dicom(objects)]), expected_small_cine)


@pytest.mark.parametrize("keyword", ["NominalCardiacTriggerDelayTime", "NominalPercentageOfCardiacPhase"])
def test_read_cine_accepts_alternative_trigger_time_attributes(small_cine, expected_small_cine, write_dicom, keyword):
    slices = build_stack_images(small_cine, TriggerTime="0", NominalInterval=900)
    for images in slices:
        for t, image in enumerate(images):
            setattr(image, keyword, t * (90.0 if "Time" in keyword else 10.0))
    assert_same_cine(read_cine([write_dicom(*slices)]), expected_small_cine)


@pytest.mark.parametrize("resolution_ms", [0.25, 2.5])
@pytest.mark.parametrize("declared_keyword", [None, "NominalInterval", "CardiacNumberOfImages"])
def test_read_cine_preserves_frame_times_under_prospective_gating(
    small_cine, write_dicom, declared_keyword, resolution_ms
):
    frame_counts, slices = (22, 23, 21, 22, 20, 22), []
    for k, frame_count in enumerate(frame_counts):
        attributes = (
            {
                declared_keyword: round(33.75 * (frame_count + 2))
                if declared_keyword == "NominalInterval"
                else frame_count
            }
            if declared_keyword
            else {}
        )
        slices.append(
            build_slice_images(
                small_cine, k, 5, np.arange(frame_count)[:, None, None] * np.ones((12, 16)), **attributes
            )
        )
        for t, image in enumerate(slices[-1]):
            image.TriggerTime = round(33.75 * t / resolution_ms) * resolution_ms
    cine = read_cine([write_dicom(*slices)])
    expected = np.minimum(np.arange(22)[:, None], np.array(frame_counts) - 1)
    assert cine.frames[:, :, 0, 0].tolist() in (expected.tolist(), expected[:, ::-1].tolist())
    np.testing.assert_allclose(cine.times_ms, 33.75 * np.arange(22), atol=1.3)


def test_read_cine_distinguishes_missing_last_phases_from_prospective_gating(small_cine, write_dicom):
    slices = build_stack_images(small_cine, NominalInterval=900)
    del slices[1][-1], slices[3][-1]
    with pytest.raises(InputError, match="missing a phase in slice 1"):
        read_cine([write_dicom(*slices)])


def test_read_cine_selects_complete_beat_if_trigger_times_restart(small_cine, expected_small_cine, write_dicom):
    slices = [build_slice_images(small_cine, k, 5, small_cine.frames[np.arange(18) % 10, k]) for k in range(6)]
    for images in slices:
        for t, image in enumerate(images):
            image.TriggerTime = 90 * (t % 10)
    assert_same_cine(read_cine([write_dicom(*slices)]), expected_small_cine)
