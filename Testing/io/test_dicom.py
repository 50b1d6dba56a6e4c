"""DICOM studies, as scanners and archives export them, yield the expected study or an `InputError`."""

import copy
import shutil
from dataclasses import replace

import numpy as np
import pytest
from pydicom import uid
from pydicom.fileset import FileSet
from scipy.spatial.transform import Rotation
from support.dicom_files import (
    PATIENT_IDENTIFIERS,
    build_enhanced_image,
    build_slice_images,
    build_stack_images,
    compress_pixels,
    save_image,
    write_dicom_files,
)
from support.volume_files import assert_same_cine, assert_same_study, build_label_map, reorder_axes, shift_grid

from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.io.cine import read_cine, read_cine_and_views
from WarpPINNFibersLib.io.dicom import files as dicom_files


@pytest.fixture(scope="module")
def distractor_cine(cine):
    """A cine with the same geometry and different pixel values."""
    return replace(cine, frames=cine.frames // 2)


@pytest.mark.parametrize("series_per_slice", [False, True])
def test_load_study_accepts_one_series_or_one_series_per_slice(
    load_study, expected_study, cine, write_dicom, series_per_slice
):
    study = load_study(cine=write_dicom(*build_stack_images(cine, series_per_slice=series_per_slice)))
    assert_same_study(study, expected_study)
    assert study.stack.slice_thickness_mm == 8 and study.notes[0].startswith("The cine was read from DICOM series 5")


def test_load_study_accepts_transposed_reversed_slices_with_gaps_in_shuffled_series(
    load_study, expected_study, cine, write_dicom
):
    frames, grid = reorder_axes(cine.frames, cine.grid, (0, 2, 1), (True, False, True))
    reordered_cine = replace(cine, frames=frames, grid=grid, slice_thickness_mm=5)
    series_numbers = np.random.default_rng(1).permutation(grid.shape[0]) + 1
    study = load_study(
        cine=write_dicom(
            *(build_slice_images(reordered_cine, k, int(number)) for k, number in enumerate(series_numbers))
        )
    )
    assert_same_study(study, expected_study)
    assert study.stack.slice_thickness_mm == 5


def test_read_cine_preserves_anisotropic_pixels(cine, write_volume, write_dicom):
    anisotropic_cine = replace(cine, grid=replace(cine.grid, spacing=np.array([2.0, 3.0, 8.0])))
    assert_same_cine(
        read_cine([write_dicom(*build_stack_images(anisotropic_cine))]),
        read_cine([write_volume(cine.frames, anisotropic_cine.grid)]),
    )


def test_load_study_ignores_unrelated_files_dicomdir_and_duplicates(load_study, expected_study, cine, write_dicom):
    stack = build_stack_images(cine)
    study_directory = write_dicom(*stack)
    indexed_image = copy.deepcopy(stack[0][0])
    indexed_image.update({"StudyDate": "20190311", "StudyTime": "10", "StudyID": "1"})
    save_image(indexed_image, study_directory / "indexed")
    file_set = FileSet()
    file_set.add(study_directory / "indexed")
    file_set.write(study_directory / "disc")
    shutil.copytree(study_directory / "a1", study_directory / "a1 (copy)")
    for name, content in {"README.txt": b"notes", ".DS_Store": b"\0" * 200, "empty.dcm": b"", "x": b"\2\0junk"}.items():
        (study_directory / name).write_bytes(content)
    study = load_study(cine=study_directory)
    assert_same_study(study, expected_study)
    assert study.warnings == expected_study.warnings
    shutil.copy(study_directory / "disc" / "DICOMDIR", study_directory)
    assert_same_study(load_study(cine=study_directory / "DICOMDIR"), expected_study)


def test_load_study_accepts_individual_files_without_preamble(load_study, expected_study, cine, tmp_path):
    paths = []
    for index, image in enumerate(image for images in build_stack_images(cine) for image in images):
        del image.file_meta
        paths.append(tmp_path / f"{index}.ima")
        save_image(image, paths[-1])
    assert_same_study(load_study(cine=paths), expected_study)


def test_load_study_selects_cine_and_views_among_other_series(
    load_study, expected_study, heart, cine, distractor_cine, input_files, write_dicom
):
    views = [build_slice_images(view, 0, 30 + index) for index, view in enumerate(heart.study.long_axis)]
    outflow_view = replace(heart.study.long_axis[0], grid=shift_grid(heart.study.long_axis[0].grid, (0, 0, 4)))
    axial_cine = replace(
        distractor_cine, grid=replace(cine.grid, direction=np.eye(3)), frames=distractor_cine.frames[:2]
    )
    static_cine, later_attributes = (
        replace(distractor_cine, frames=distractor_cine.frames[:1]),
        {"AcquisitionTime": "120000"},
    )
    study_directory = write_dicom(
        *build_stack_images(cine, series_per_slice=True),
        *views,
        build_slice_images(outflow_view, 0, 35),
        *build_stack_images(axial_cine, 1),
        *build_stack_images(static_cine, 40, ScanningSequence=["GR", "IR"], **later_attributes),
        *build_stack_images(static_cine, 41, **later_attributes),
        build_slice_images(distractor_cine, 5, 50, SeriesDescription="flow_tp_150", **later_attributes),
        build_slice_images(distractor_cine, 5, 51, ImageType=["ORIGINAL", "PRIMARY", "P"], **later_attributes),
        build_slice_images(distractor_cine, 6, 52, TriggerTime="400", **later_attributes),
        build_slice_images(distractor_cine, 7, 53, SequenceName="tfl2d1", **later_attributes),
    )
    study, study_from_files = load_study(cine=study_directory), load_study(long_axis=input_files.long_axis)
    assert_same_study(study, expected_study)
    for view, expected in zip(study.long_axis, study_from_files.long_axis, strict=True):
        assert_same_cine(view, expected)
    assert any("series 35 was left out" in note for note in study.notes)
    assert load_study(cine=study_directory, long_axis=[]).long_axis == ()
    assert not any(identifier in repr(study) for identifier in PATIENT_IDENTIFIERS)


def test_load_study_accepts_views_as_dicom_files_or_directories(
    load_study, assert_rejected, heart, cine, input_files, write_dicom, tmp_path
):
    views = heart.study.long_axis
    paths = write_dicom_files(
        tmp_path / "views", *(build_slice_images(view, 0, 30 + index) for index, view in enumerate(views))
    )
    expected = load_study(long_axis=input_files.long_axis).long_axis
    for long_axis in (paths, tmp_path / "views"):
        for view, expected_view in zip(load_study(long_axis=long_axis).long_axis, expected, strict=True):
            assert_same_cine(view, expected_view)
    assert_rejected("one frame of each slice", long_axis=paths[:1])
    assert_rejected("missing a phase", long_axis=paths[:3] + paths[4:])
    assert_rejected(
        "different patients", cine=write_dicom(*build_stack_images(cine, PatientID="other")), long_axis=paths
    )


def test_read_cine_and_views_returns_uncropped_images(heart, cine, input_files, write_dicom):
    stack, views = read_cine_and_views(
        [write_dicom(*build_stack_images(cine), build_slice_images(heart.study.long_axis[1], 0, 9))]
    )
    assert_same_cine(stack, read_cine([input_files.cine]))
    assert_same_cine(*views, read_cine([input_files.long_axis[1]]))


def test_load_study_accepts_trigger_times_that_differ_between_slices(load_study, expected_study, cine, write_dicom):
    slices = [
        build_slice_images(cine, k, 5, beat_ms=900 + 70 * (k % 3 - 1), InstanceNumber=1)
        for k in range(len(cine.frames[0]))
    ]
    assert_same_study(load_study(cine=write_dicom(*slices)), expected_study)


@pytest.mark.parametrize("trigger_time", [None, "", "0"])
def test_load_study_accepts_missing_trigger_times(load_study, expected_study, cine, write_dicom, trigger_time):
    assert_same_study(
        load_study(cine=write_dicom(*build_stack_images(cine, TriggerTime=trigger_time))),
        expected_study,
        has_times=False,
    )


@pytest.mark.parametrize("has_times", [True, False])
@pytest.mark.parametrize(("series_per_slice", "series_number"), [(False, 5), (False, 60), (True, 60)])
def test_load_study_selects_later_acquisition_of_repeated_slice(
    load_study, expected_study, cine, distractor_cine, write_dicom, series_per_slice, series_number, has_times
):
    trigger_attributes = {} if has_times else {"TriggerTime": None}
    slices = build_stack_images(cine, series_per_slice=series_per_slice, **trigger_attributes)
    slices[4] = build_slice_images(distractor_cine, 4, 5 + 4 * series_per_slice, beat_ms=870, **trigger_attributes)
    study = load_study(
        cine=write_dicom(
            *slices, build_slice_images(cine, 4, series_number, AcquisitionTime="113000", **trigger_attributes)
        )
    )
    assert_same_study(study, expected_study, has_times)
    assert any("acquired again" in note for note in study.notes)


@pytest.mark.parametrize("phase_count", [8, 15, 20])
def test_read_cine_resamples_slice_with_different_phase_count(cine, write_dicom, phase_count):
    def build_cosine_frames(sample_count):
        return (
            np.full((1, *cine.grid.shape[1:]), 1000.0)
            + 500 * np.cos(2 * np.pi * np.arange(sample_count) / sample_count)[:, None, None]
        )

    slices = [build_slice_images(cine, k, k + 1, build_cosine_frames(phase_count if k == 1 else 10)) for k in range(3)]
    frames = read_cine([write_dicom(*slices)]).frames[:, :, 0, 0]
    assert frames.shape == (10, 3)
    # Linear interpolation of a cosine has an error of at most its amplitude times step² / 8.
    np.testing.assert_allclose(frames[:, 1], frames[:, 0], atol=1 + 500 * (2 * np.pi / phase_count) ** 2 / 8)


def test_load_study_preserves_times_of_prospectively_gated_slice_with_extra_phases(
    load_study, expected_study, cine, write_dicom
):
    slices = build_stack_images(cine)
    slices[4] = build_slice_images(cine, 4, 5, cine.frames[[*range(10), 9, 9], 4], beat_ms=1080)
    assert_same_study(load_study(cine=write_dicom(*slices)), expected_study)


@pytest.mark.parametrize(("beat_ms", "is_whole_cycle"), [(900, True), (1200, False)])
def test_load_study_infers_cycle_coverage_from_rr_interval(load_study, cine, write_dicom, beat_ms, is_whole_cycle):
    assert (
        load_study(cine=write_dicom(*build_stack_images(cine, NominalInterval=beat_ms))).whole_cycle == is_whole_cycle
    )


@pytest.mark.parametrize("codec", [None, "RLE", "JPEG", "JPEG2000"])
def test_load_study_rescales_and_decompresses_pixels(load_study, expected_study, cine, write_dicom, tmp_path, codec):
    slices = build_stack_images(cine)
    slices[5] = build_slice_images(cine, 5, 5, (cine.frames[:, 5] + 30) * 4, RescaleSlope=0.25, RescaleIntercept=-30)
    for image in (*slices[5], *slices[6]) if codec else ():
        compress_pixels(image, codec, tmp_path)
    for image in slices[7]:
        image.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    assert_same_study(load_study(cine=write_dicom(*slices)), expected_study)


@pytest.mark.parametrize("series_per_slice", [False, True])
def test_load_study_accepts_enhanced_multi_frame_objects(
    load_study, expected_study, cine, write_dicom, tmp_path, series_per_slice
):
    slices = list(range(cine.grid.shape[0]))
    objects = [
        build_enhanced_image(cine, group, 5)
        for group in ([[k] for k in slices] if series_per_slice else [slices[::-1]])
    ]
    if series_per_slice:
        compress_pixels(objects[5], "RLE", tmp_path)
    assert_same_study(load_study(cine=write_dicom(objects)), expected_study)


@pytest.mark.parametrize("series_per_slice", [False, True])
def test_load_study_lists_ambiguous_stacks_and_selects_by_series(
    load_study, assert_rejected, expected_study, cine, distractor_cine, write_dicom, series_per_slice
):
    study_directory = write_dicom(
        *build_stack_images(cine, 5, series_per_slice),
        *build_stack_images(distractor_cine, 50, series_per_slice, AcquisitionTime="120000"),
    )
    slice_count, row_count, column_count = cine.grid.shape
    message = assert_rejected("2 equally likely.*Choose the series", cine=study_directory)
    assert (
        "stack1: series 5" in message
        and f"{slice_count} slice(s) of {column_count} x {row_count} pixels, 10 frame(s)" in message
    )
    assert_same_study(load_study(cine=study_directory, series="5"), expected_study)
    np.testing.assert_array_equal(
        load_study(cine=study_directory, series="stack2").stack.frames, expected_study.stack.frames // 2
    )
    assert_rejected("No cine has the series number '99'", cine=study_directory, series="99")


def test_load_study_selects_stack_whose_slices_match_segmentation(
    load_study, expected_study, cine, distractor_cine, write_dicom
):
    interleaved_cine = replace(distractor_cine, grid=shift_grid(cine.grid, (0, 0, 0.4)))
    assert_same_study(
        load_study(cine=write_dicom(*build_stack_images(cine), *build_stack_images(interleaved_cine, 6))),
        expected_study,
    )


def test_load_study_rejects_two_patients_without_identifying_them(
    load_study, assert_rejected, expected_study, cine, distractor_cine, write_dicom
):
    study_directory = write_dicom(
        *build_stack_images(cine), *build_stack_images(distractor_cine, PatientID="MRN77", AcquisitionTime="120000")
    )
    for message in (
        assert_rejected("2 patients", cine=study_directory),
        assert_rejected("Several cines", cine=study_directory, series="5"),
    ):
        assert "stack2" in message and not any(identifier in message for identifier in (*PATIENT_IDENTIFIERS, "MRN77"))
    assert_same_study(load_study(cine=study_directory, series="stack1"), expected_study)


@pytest.mark.parametrize("series_per_slice", [False, True])
@pytest.mark.parametrize("k", [1, 5, -2])
def test_load_study_rejects_missing_slice(assert_rejected, cine, write_dicom, series_per_slice, k):
    slices = build_stack_images(cine, series_per_slice=series_per_slice)
    del slices[k]
    assert_rejected("missing a slice.*16.0 mm apart", cine=write_dicom(*slices))


@pytest.mark.parametrize("trigger_attributes", [{}, {"TriggerTime": None}], ids=["timed", "untimed"])
@pytest.mark.parametrize("missing_phases", [slice(0, 1), slice(4, 5), slice(9, 10), slice(1, 10)], ids=str)
def test_read_cine_rejects_missing_phase(cine, write_dicom, trigger_attributes, missing_phases):
    slices = build_stack_images(cine, **trigger_attributes)[:3]
    del slices[1][missing_phases]
    with pytest.raises(InputError, match="missing a phase in slice 1"):
        read_cine([write_dicom(*slices)])


def test_read_cine_rejects_phase_missing_from_every_slice(cine, write_dicom):
    with pytest.raises(InputError, match="missing a phase"):
        read_cine([write_dicom(*(images[:4] + images[5:] for images in build_stack_images(cine)[:3]))])


@pytest.mark.parametrize("series_per_slice", [False, True])
@pytest.mark.parametrize("deviation", ["size", "pixels", "tilt", "shift"])
def test_load_study_rejects_inconsistent_slice_geometry(
    assert_rejected, cine, write_dicom, series_per_slice, deviation
):
    tilt = Rotation.from_rotvec(0.02 * cine.grid.direction[:, 0]).as_matrix()
    deviating_cine = {
        "size": replace(cine, frames=cine.frames[..., :-4]),
        "pixels": replace(cine, grid=replace(cine.grid, spacing=cine.grid.spacing * [1.1, 1.1, 1])),
        "tilt": replace(cine, grid=replace(cine.grid, direction=tilt @ cine.grid.direction)),
        "shift": replace(cine, grid=shift_grid(cine.grid, (3, 0, 0))),
    }[deviation]
    slices = build_stack_images(cine, series_per_slice=series_per_slice)
    slices[5] = build_slice_images(deviating_cine, 5, 5 + 5 * series_per_slice)
    assert_rejected("form no stack", cine=write_dicom(*slices))


@pytest.mark.parametrize(("truncation_index", "codec"), [(300, None), (-200, None), (-200, "JPEG2000"), (-200, "JPEG")])
def test_read_cine_rejects_truncated_file_without_console_output(cine, tmp_path, capfd, truncation_index, codec):
    slices = build_stack_images(cine)[:3]
    if codec:
        compress_pixels(slices[1][4], codec, tmp_path)
    path = write_dicom_files(tmp_path / "study", *slices)[14]
    path.write_bytes(path.read_bytes()[:truncation_index])
    with pytest.raises(InputError, match="truncated or damaged"):
        read_cine([tmp_path / "study"])
    assert capfd.readouterr().err == ""


def test_load_study_rejects_single_frame_or_non_cine_series(assert_rejected, cine, write_dicom, tmp_path):
    assert_rejected("one frame of each slice", cine=write_dicom(*(images[:1] for images in build_stack_images(cine))))
    write_dicom_files(tmp_path / "flow", build_slice_images(cine, 5, 8, SeriesDescription="Quixote flow"))
    assert "Quixote" not in assert_rejected("No DICOM series looks like a cine", cine=tmp_path / "flow")


def test_load_study_accepts_single_slice(load_study, cine, labels, write_volume, write_dicom):
    box = (slice(6, 7), slice(None), slice(None))
    study = load_study(
        cine=write_dicom(build_slice_images(cine, 6, 5)),
        segmentation=write_volume(build_label_map(labels)[box], cine.grid.crop_to_box(box)),
    )
    assert study.stack.grid.shape[0] == 1 and study.labels.cavity.sum() == labels.cavity[box].sum()


def test_load_study_enforces_image_size_and_file_count_limits(assert_rejected, cine, write_dicom, monkeypatch):
    study_directory = write_dicom(build_slice_images(cine, 0, 5, Rows=60_000, Columns=60_000))
    assert_rejected("The limits are", cine=study_directory)
    monkeypatch.setattr(dicom_files, "MAX_DICOM_FILES", 9)
    assert_rejected("over 9 files", cine=study_directory)
