"""Among all series of a DICOM study, the magnitude images of the rest cine are selected, with or without labels."""

from dataclasses import replace

import numpy as np
import pytest
from pydicom import uid
from support.dicom_files import (
    PATIENT_IDENTIFIERS,
    build_dataset,
    build_enhanced_image,
    build_slice_images,
    build_stack_images,
)
from support.volume_files import assert_same_cine, build_label_map, save_volume

from WarpPINNFibersLib import InputError, Inputs
from WarpPINNFibersLib.io.annotations.segmentation import read_segmentation
from WarpPINNFibersLib.io.cine import open_images, read_cine

LATER_ATTRIBUTES = {"AcquisitionTime": "120000"}


@pytest.fixture(scope="module")
def distractor_cine(small_cine):
    """A cine with the same geometry and different pixel values."""
    return replace(small_cine, frames=small_cine.frames // 2)


@pytest.fixture(scope="module")
def views(heart):
    box = (slice(0, 1), slice(0, 8), slice(0, 8))
    return [
        replace(view, frames=view.frames[:, *box], grid=view.grid.crop_to_box(box)) for view in heart.study.long_axis
    ]


def open_directory(study_directory, **options):
    return open_images(Inputs(study_directory, None, **options))


def get_view_names(images):
    return [view.name.removeprefix("DICOM series ") for view in images.views]


def offset_instance_numbers(slices):
    """Number the images as a scanner numbers a second set within one series."""
    for images in slices:
        for image in images:
            image.InstanceNumber += 1000
    return slices


@pytest.mark.parametrize("series_number", [5, 6], ids=["same series", "separate series"])
@pytest.mark.parametrize(
    "attributes",
    [
        {"ImageType": ["ORIGINAL", "PRIMARY", "I_FFE", "I", "FFE"]},
        {"ImageType": ["ORIGINAL", "PRIMARY", "R"]},
        {"ImageType": ["ORIGINAL", "PRIMARY", "F", "F", "DERIVED"]},
        {"ImageType": ["DERIVED", "SECONDARY", "M"]},
        {"ComplexImageComponent": "PHASE"},
        {"EchoNumbers": 2, "EchoTime": 3.1},
        {"SequenceName": "*fl2d1_v150in"},
        {"SOPClassUID": uid.SegmentationStorage},
        {"Modality": "RTDOSE"},
    ],
    ids=str,
)
def test_open_images_ignores_second_set_of_non_cine_images(
    small_cine, expected_small_cine, distractor_cine, write_dicom, series_number, attributes
):
    second_set = offset_instance_numbers(
        build_stack_images(distractor_cine, series_number, **LATER_ATTRIBUTES, **attributes)
    )
    stack = open_directory(write_dicom(*build_stack_images(small_cine, EchoTime=1.5), *second_set)).stack
    assert_same_cine(stack.load(), expected_small_cine)
    assert stack.warnings == ()


@pytest.mark.parametrize("series_number", [5, 6])
def test_read_cine_detects_second_echo_by_echo_time(
    small_cine, expected_small_cine, distractor_cine, write_dicom, series_number
):
    second_set = offset_instance_numbers(build_stack_images(distractor_cine, series_number, EchoTime=3.1))
    assert_same_cine(
        read_cine([write_dicom(*build_stack_images(small_cine, EchoTime=1.5), *second_set)]), expected_small_cine
    )


@pytest.mark.parametrize("transfer_syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_read_cine_uses_ge_private_component_attribute(
    small_cine, expected_small_cine, distractor_cine, write_dicom, transfer_syntax
):
    slices_by_component = {
        3: build_stack_images(distractor_cine),
        0: offset_instance_numbers(build_stack_images(small_cine)),
    }
    for component, slices in slices_by_component.items():
        for image in (image for images in slices for image in images):
            image.private_block(0x43, "GEMS_PARM_01", create=True).add_new(0x2F, "SS", component)
            image.file_meta.TransferSyntaxUID = transfer_syntax
    assert_same_cine(read_cine([write_dicom(*slices_by_component[0], *slices_by_component[3])]), expected_small_cine)


def test_open_images_selects_first_of_indistinguishable_sets_with_warning(
    small_cine, expected_small_cine, distractor_cine, write_dicom
):
    stack = open_directory(
        write_dicom(*build_stack_images(small_cine), *offset_instance_numbers(build_stack_images(distractor_cine)))
    ).stack
    assert_same_cine(stack.load(), expected_small_cine)
    assert "second set of images" in stack.warnings[0]


def test_read_cine_ignores_phase_frames_in_enhanced_object(
    small_cine, expected_small_cine, distractor_cine, write_dicom
):
    combined_image, phase_image = (
        build_enhanced_image(small_cine, range(6), 5),
        build_enhanced_image(distractor_cine, range(6), 5),
    )
    for frame in phase_image.PerFrameFunctionalGroupsSequence:
        frame.MRImageFrameTypeSequence = [build_dataset(ComplexImageComponent="PHASE")]
        combined_image.PerFrameFunctionalGroupsSequence.append(frame)
    combined_image.NumberOfFrames, combined_image.PixelData = (
        2 * combined_image.NumberOfFrames,
        combined_image.PixelData + phase_image.PixelData,
    )
    assert_same_cine(read_cine([write_dicom([combined_image])]), expected_small_cine)


@pytest.mark.parametrize("series_per_slice", [False, True])
@pytest.mark.parametrize(
    "stress_attributes",
    [{"beat_ms": 450}, {"SeriesDescription": "cine dobutamine 5"}, {"SeriesDescription": "cine stage two"}],
    ids=str,
)
def test_open_images_prefers_rest_slices_to_stress_slices(
    small_cine, expected_small_cine, distractor_cine, write_dicom, series_per_slice, stress_attributes
):
    stress_slices = [
        build_slice_images(distractor_cine, k, 30 + k * series_per_slice, **LATER_ATTRIBUTES, **stress_attributes)
        for k in (1, 2, 3)
    ]
    study_directory = write_dicom(
        *build_stack_images(small_cine, series_per_slice=series_per_slice, SeriesDescription="cine"), *stress_slices
    )
    stack = open_directory(study_directory).stack
    assert_same_cine(stack.load(), expected_small_cine)
    assert any("passed over: series 3" in note for note in stack.notes)
    assert open_directory(study_directory, series=str(30 + series_per_slice)).stack.grid.shape[0] == 3


@pytest.mark.parametrize(
    ("first_attributes", "repeat_attributes"),
    [({"beat_ms": 1800}, {}), ({"SeriesDescription": "cine_b4"}, {"SeriesDescription": "cine_b4 RPT"})],
    ids=["mistriggered", "described as a repeat"],
)
def test_read_cine_replaces_slice_with_its_repeat(
    small_cine, expected_small_cine, distractor_cine, write_dicom, first_attributes, repeat_attributes
):
    slices = build_stack_images(small_cine, series_per_slice=True)
    slices[3] = build_slice_images(distractor_cine, 3, 8, **first_attributes)
    assert_same_cine(
        read_cine(
            [write_dicom(*slices, build_slice_images(small_cine, 3, 40, **LATER_ATTRIBUTES, **repeat_attributes))]
        ),
        expected_small_cine,
    )


def test_open_images_requires_selection_between_rest_and_stress_stacks(small_cine, distractor_cine, write_dicom):
    study_directory = write_dicom(
        *build_stack_images(small_cine), *build_stack_images(distractor_cine, 9, beat_ms=500, **LATER_ATTRIBUTES)
    )
    with pytest.raises(InputError, match=r"(?s)equally likely.*67 beats a minute.*120 beats a minute") as error_info:
        open_directory(study_directory)
    assert error_info.value.option == "series"


def test_open_images_warns_of_slice_with_different_heart_rate(small_cine, write_dicom):
    slices = build_stack_images(small_cine)
    slices[2] = build_slice_images(small_cine, 2, 5, beat_ms=450)
    assert "another heart rate" in open_directory(write_dicom(*slices)).stack.warnings[0]


@pytest.mark.parametrize(
    "description", ["cine SAX post perfusion", "SA BTFE pre-LGE", "cine after flow", "sax outflow", "cine pre stress"]
)
def test_open_images_ignores_relative_time_in_description(
    small_cine, expected_small_cine, views, write_dicom, description
):
    images = open_directory(
        write_dicom(*build_stack_images(small_cine, SeriesDescription=description), build_slice_images(views[0], 0, 9))
    )
    assert_same_cine(images.stack.load(), expected_small_cine)
    assert get_view_names(images) == ["9"]


@pytest.mark.parametrize("has_labels", [False, True])
def test_open_images_does_not_substitute_view_for_non_cine_stack(
    heart, small_cine, labels, write_dicom, tmp_path, has_labels
):
    study_directory = write_dicom(
        *build_stack_images(small_cine, SeriesDescription="Quixote tagged"),
        build_slice_images(heart.study.long_axis[0], 0, 9),
    )
    segmentation_path = save_volume(
        tmp_path / "labels.nii", build_label_map(labels)[4:10, 20:32, 20:36], small_cine.grid
    )
    with pytest.raises(InputError, match=r"(?s)taken for tagging.*stack\d: series 5") as error_info:
        open_images(Inputs(study_directory, None), read_segmentation(segmentation_path) if has_labels else None)
    assert not any(identifier in str(error_info.value) for identifier in PATIENT_IDENTIFIERS)
    assert "tagging rather than a cine" in open_directory(study_directory, series="5").stack.warnings[0]


def test_read_cine_prefers_short_axis_stack_to_larger_axial_stack(small_cine, expected_small_cine, write_dicom):
    grid = replace(small_cine.grid, shape=(12, *small_cine.grid.shape[1:]), direction=np.eye(3))
    axial_cine = replace(small_cine, frames=np.tile(small_cine.frames, (1, 2, 1, 1)), grid=grid)
    assert_same_cine(
        read_cine([write_dicom(*build_stack_images(small_cine), *build_stack_images(axial_cine, 2))]),
        expected_small_cine,
    )


def test_open_images_rejects_long_axis_views_without_stack(views, write_dicom):
    with pytest.raises(InputError, match="no stack of short-axis slices"):
        open_directory(write_dicom(*(build_slice_images(view, 0, 9 + index) for index, view in enumerate(views))))


def test_open_images_excludes_tagged_stress_and_derived_views(small_cine, views, write_dicom):
    tagged_image = build_enhanced_image(views[0], [0], 20)
    tagged_image.SharedFunctionalGroupsSequence[0].MRImagingModifierSequence = [build_dataset(Tagging="GRID")]
    competing_series = (
        [tagged_image],
        build_slice_images(views[0], 0, 21, beat_ms=450, **LATER_ATTRIBUTES),
        build_slice_images(views[0], 0, 22, SeriesDescription="4ch stress", **LATER_ATTRIBUTES),
        build_slice_images(views[0], 0, 23, ImageType=["DERIVED", "SECONDARY", "M"], **LATER_ATTRIBUTES),
        build_slice_images(views[0], 0, 24, ImageType=["ORIGINAL", "PRIMARY", "P"], **LATER_ATTRIBUTES),
        build_slice_images(views[1], 0, 25, SliceThickness="150"),
    )
    assert get_view_names(
        open_directory(
            write_dicom(*build_stack_images(small_cine), build_slice_images(views[0], 0, 9), *competing_series)
        )
    ) == ["9"]


@pytest.mark.parametrize(
    ("regenerated_keywords", "regeneration_scope"),
    [
        (["SeriesInstanceUID"], "file"),
        (["SeriesInstanceUID", "StudyInstanceUID", "FrameOfReferenceUID"], "file"),
        (["SeriesInstanceUID", "SeriesNumber"], "phase"),
        (["StudyInstanceUID"], "series"),
        (["StudyInstanceUID", "FrameOfReferenceUID"], "series"),
    ],
    ids=str,
)
@pytest.mark.parametrize("series_per_slice", [False, True])
def test_open_images_tolerates_regenerated_uids(
    small_cine, expected_small_cine, views, write_dicom, regenerated_keywords, regeneration_scope, series_per_slice
):
    slices = [
        *build_stack_images(small_cine, series_per_slice=series_per_slice),
        *(build_slice_images(views[index], 0, 20 + index) for index in (0, 1)),
    ]
    for index, images in enumerate(slices):
        for t, image in enumerate(images):
            series_number = image.SeriesNumber
            number = {"file": 100 * index + t, "phase": 100 * series_number + t, "series": series_number}[
                regeneration_scope
            ] + 1
            image.update(
                {name: number if name == "SeriesNumber" else f"1.2.9.{number}" for name in regenerated_keywords}
            )
    images = open_directory(write_dicom(*slices))
    assert_same_cine(images.stack.load(), expected_small_cine)
    assert len(images.views) == 2


def test_open_images_excludes_views_of_another_visit(small_cine, views, write_dicom):
    other_visit_attributes = {"StudyInstanceUID": "1.2.7", "FrameOfReferenceUID": "1.2.8"}
    relocated_view = build_slice_images(views[0], 0, 22, FrameOfReferenceUID="1.2.9")
    images = open_directory(
        write_dicom(
            *build_stack_images(small_cine),
            relocated_view,
            *(build_slice_images(views[index], 0, 20 + index, **other_visit_attributes) for index in (0, 1)),
        )
    )
    assert images.views == () and "series 22 was left out" in images.stack.warnings[0]


def test_open_images_warns_of_damaged_file_but_not_of_screenshots(small_cine, write_dicom, tmp_path):
    screenshots = build_slice_images(
        small_cine, 0, 99, ImagePositionPatient=None, SOPClassUID=uid.SecondaryCaptureImageStorage
    )
    with pytest.raises(InputError, match="give no position"):
        open_directory(study_directory := write_dicom(screenshots))
    study_directory.rename(tmp_path / "screenshots")
    study_directory = write_dicom(*build_stack_images(small_cine))
    (tmp_path / "screenshots").rename(study_directory / "screenshots")
    assert open_directory(study_directory).stack.warnings == ()
    (study_directory / "truncated").write_bytes((study_directory / "a0/b0/IM0").read_bytes()[:400])
    assert "1 file(s) in the DICOM directory are truncated" in open_directory(study_directory).stack.warnings[0]


def test_read_cine_tolerates_text_in_numeric_attributes(small_cine, expected_small_cine, write_dicom):
    study_directory = write_dicom(
        *build_stack_images(small_cine, AcquisitionNumber="7654321", NominalInterval="7654321")
    )
    for path in study_directory.rglob("IM*"):
        path.write_bytes(path.read_bytes().replace(b"7654321", b"REMOVED"))
    assert_same_cine(read_cine([study_directory]), expected_small_cine)


def test_read_cine_inverts_monochrome1(small_cine, expected_small_cine, write_dicom):
    inverted_cine = replace(small_cine, frames=65535 - small_cine.frames.astype(int))
    assert_same_cine(
        read_cine([write_dicom(*build_stack_images(inverted_cine, PhotometricInterpretation="MONOCHROME1"))]),
        expected_small_cine,
    )
