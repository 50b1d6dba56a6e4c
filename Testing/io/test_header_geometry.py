"""Headers yield the true voxel size and position, or an `InputError` that names their defect."""

import struct
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support.volume_files import (
    assert_same_cine,
    assert_same_study,
    build_label_map,
    patch_bytes,
    save_nrrd,
    save_volume,
    shift_grid,
)

from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.core.geometry import Grid, convert_lps_to_ras
from WarpPINNFibersLib.io.cine import read_cine
from WarpPINNFibersLib.io.images.volume_file import VolumeFile
from WarpPINNFibersLib.io.images.voxel_size import scale_grid

PIXDIM_OFFSET, UNITS_OFFSET, CODES_OFFSET, SFORM_OFFSET = 80, 123, 252, 280
"""Byte offsets in a NIfTI-1 header."""


def set_sform(path, grid, codes):
    patch_bytes(path, SFORM_OFFSET, convert_lps_to_ras(np.vstack([grid.axes.T, grid.origin])).T, "<f4")
    patch_bytes(path, CODES_OFFSET, codes, "<i2")


@pytest.fixture
def nifti_path(small_cine, write_volume):
    return write_volume(small_cine.frames, small_cine.grid, "a.nii")


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    angles_degrees=st.tuples(*[st.sampled_from([0, 17, 90, 180, 222])] * 3),
    handedness=st.sampled_from([1, -1]),
    codes=st.sampled_from([(0, 0), (1, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 4)]),
    shift=st.sampled_from([0, 3]),
)
def test_nifti_grid_equals_itk_grid(small_cine, tmp_path_factory, angles_degrees, handedness, codes, shift):
    direction = Rotation.from_euler("zyx", angles_degrees, degrees=True).as_matrix() * [1, 1, handedness]
    grid = replace(small_cine.grid, direction=direction, spacing=np.array([1.3, 1.7, 8]))
    path = save_volume(tmp_path_factory.mktemp("nifti") / "a.nii", small_cine.frames[0], grid)
    set_sform(path, shift_grid(grid, (shift, 0, 0)), codes)
    actual_grid, itk_grid = VolumeFile.open(path, "It").grid, Grid.from_image(sitk.ReadImage(str(path)))
    np.testing.assert_allclose(actual_grid.corners, itk_grid.corners, atol=1e-3)


@pytest.mark.parametrize("byte_order", ["<", ">"])
def test_read_cine_accepts_nifti_2_in_either_byte_order(small_cine, expected_small_cine, nifti_path, byte_order):
    nifti_1_content, header = nifti_path.read_bytes(), bytearray(544)
    struct.pack_into(
        f"{byte_order}i8s2h8q",
        header,
        0,
        540,
        b"n+2\0\r\n\x1a\n",
        4,
        16,
        *struct.unpack_from("<8h", nifti_1_content, 40),
    )
    struct.pack_into(f"{byte_order}8dq2d", header, 104, *struct.unpack_from("<8f", nifti_1_content, 76), 544, 1, 0)
    struct.pack_into(f"{byte_order}2i18d", header, 344, 1, 1, *struct.unpack_from("<18f", nifti_1_content, 256))
    nifti_path.write_bytes(header + small_cine.frames.astype(f"{byte_order}i2").tobytes())
    assert_same_cine(read_cine([nifti_path]), expected_small_cine)


def test_read_cine_accepts_frames_on_fifth_axis_only_without_fourth(expected_small_cine, nifti_path):
    patch_bytes(nifti_path, 40, [5, 16, 12, 6, 1, 10], "<i2")
    assert_same_cine(read_cine([nifti_path]), expected_small_cine, has_times=False)
    patch_bytes(nifti_path, 48, [5, 2], "<i2")
    with pytest.raises(InputError, match="fifth axis"):
        read_cine([nifti_path])


@pytest.mark.parametrize("extension", ["nrrd", "mha"])
def test_read_cine_accepts_file_converted_from_nifti_with_metadata(expected_small_cine, nifti_path, extension):
    sitk.WriteImage(sitk.ReadImage(str(nifti_path)), str(converted_path := nifti_path.with_suffix(f".{extension}")))
    assert_same_cine(read_cine([converted_path]), expected_small_cine)


@pytest.mark.parametrize("codes", [(0, 1), (1, 1), (1, 2)])
@pytest.mark.parametrize("pixdim", [(1, 1, 1), (2.5, 2.5, 1), (0, 0, 0), (-2.5, 2.5, 8)])
def test_read_cine_uses_sform_spacing_if_pixdim_is_placeholder(expected_small_cine, nifti_path, codes, pixdim):
    patch_bytes(nifti_path, PIXDIM_OFFSET, pixdim, "<f4")
    patch_bytes(nifti_path, CODES_OFFSET, codes, "<i2")
    assert_same_cine(read_cine([nifti_path]), expected_small_cine)


def test_read_cine_rejects_conflicting_voxel_sizes(nifti_path):
    patch_bytes(nifti_path, PIXDIM_OFFSET, (2, 2, 8), "<f4")
    with pytest.raises(InputError, match=r"two voxel sizes: 2.5 x 2.5 x 8 mm in its sform, and 2 x 2 x 8"):
        read_cine([nifti_path])


def test_load_study_selects_affine_that_matches_labels(load_study, expected_study, cine, write_volume):
    path = write_volume(cine.frames, shift_grid(cine.grid, (9, 0, 0)), "a.nii")
    set_sform(path, cine.grid, (1, 2))
    study = load_study(cine=path)
    assert_same_study(study, expected_study)
    assert any("qform and its sform" in warning for warning in study.warnings)


def test_read_cine_orthogonalises_rounded_sform_and_rejects_sheared_sform(small_cine, expected_small_cine, nifti_path):
    def set_shear(cosine):
        set_sform(
            nifti_path,
            replace(small_cine.grid, direction=small_cine.grid.direction @ [[1, 0, cosine], [0, 1, 0], [0, 0, 1]]),
            (0, 1),
        )

    set_shear(3e-4)
    cine = read_cine([nifti_path])
    assert_same_cine(cine, expected_small_cine)
    np.testing.assert_allclose(cine.grid.direction.T @ cine.grid.direction, np.eye(3), atol=1e-7)
    set_shear(0.1)
    with pytest.raises(InputError, match="sheared grid"):
        read_cine([nifti_path])


@pytest.mark.parametrize(
    ("unit", "unit_code", "units_per_mm"), [("m", 1, 1e-3), ("microns", 3, 1e3), ("cm", None, 0.1)]
)
def test_read_cine_converts_length_units(small_cine, expected_small_cine, tmp_path, unit, unit_code, units_per_mm):
    grid, units_line = scale_grid(small_cine.grid, units_per_mm), f'space units: "{unit}" "{unit}" "{unit}"'
    path = save_nrrd(tmp_path / "a.nrrd", small_cine.frames, grid, extra_lines=[units_line])
    assert_same_cine(read_cine([path]), expected_small_cine, has_times=False)
    if unit_code:
        patch_bytes(path := save_volume(tmp_path / "a.nii", small_cine.frames, grid), UNITS_OFFSET, unit_code + 8, "u1")
        assert_same_cine(read_cine([path]), expected_small_cine)


def test_read_cine_rejects_unknown_length_unit(small_cine, tmp_path):
    with pytest.raises(InputError, match="space units are unknown"):
        read_cine(
            [
                save_nrrd(
                    tmp_path / "a.nrrd", small_cine.frames, small_cine.grid, extra_lines=['space units: "in" "in" "in"']
                )
            ]
        )


@pytest.mark.parametrize(
    ("space", "signs"), [("right-anterior-superior-time", (-1, -1, 1)), ("LAST", (1, -1, 1)), ("LPST", (1, 1, 1))]
)
def test_read_cine_accepts_nrrd_spaces_with_time(small_cine, expected_small_cine, tmp_path, space, signs):
    *axes, origin = (
        "({},{},{},0)".format(*vector * signs) for vector in (*small_cine.grid.axes.T, small_cine.grid.origin)
    )
    header = (
        f"NRRD0005\ntype: short\ndimension: 4\nsizes: 16 12 6 10\nendian: little\nencoding: raw\nspace: {space}\n"
        f'space directions: {" ".join(axes)} (0,0,0,90)\nspace origin: {origin}\nspace units: "mm" "mm" "mm" "ms"\n\n'
    )
    (tmp_path / "a.nrrd").write_bytes(header.encode() + small_cine.frames.astype("<i2").tobytes())
    cine = read_cine([tmp_path / "a.nrrd"])
    assert_same_cine(cine, expected_small_cine)
    assert cine.time_caveat is None


@pytest.mark.parametrize(
    ("spacing", "message_pattern"),
    [
        ((1, 1, 1), "voxel size is exactly 1 x 1 x 1 mm"),
        ((0.0025, 0.0025, 0.008), "impossible voxel size, 0.0025 x 0.0025 x 0.008 mm"),
        ((2500, 2500, 8000), "impossible voxel size"),
        ((25, 25, 80), "voxel size is 25 x 25 x 80 mm, too coarse"),
        ((2.5, 2.5, 1), r"voxel size, 2.5 x 2.5 x 1 mm, the ventricle would be \d+ mm long"),
        ((0.25, 0.25, 8), "the ventricle would be"),
    ],
)
def test_load_study_rejects_implausible_voxel_size(
    assert_rejected, cine, labels, write_volume, spacing, message_pattern
):
    grid = replace(cine.grid, spacing=np.array(spacing, float))
    assert_rejected(
        message_pattern,
        cine=write_volume(cine.frames, grid, "a.nii"),
        segmentation=write_volume(build_label_map(labels), grid),
    )


@pytest.mark.parametrize(("step", "expects_warning"), [(0.09, True), (1, True), (0.012, False)])
def test_load_study_warns_of_rodent_size_unless_beat_is_short(
    load_study, cine, labels, write_volume, step, expects_warning
):
    grid = scale_grid(cine.grid, 0.1)
    study = load_study(
        cine=write_volume(cine.frames, grid, "a.nii", step=step),
        segmentation=write_volume(build_label_map(labels), grid),
    )
    assert any("centimetres" in warning for warning in study.warnings) == expects_warning


def test_load_study_rejects_swapped_slice_and_frame_axes(assert_rejected, cine, write_volume):
    slice_count, row_count, column_count = cine.grid.shape
    path = write_volume(cine.frames.swapaxes(0, 1), replace(cine.grid, shape=(10, row_count, column_count)))
    assert_rejected(f"10 slices and {slice_count} frames.*swapped. The labels have {slice_count} slices", cine=path)
    with pytest.raises(InputError, match="swapped"):
        read_cine(
            [write_volume(cine.frames[::2].swapaxes(0, 1)[:5], replace(cine.grid, shape=(5, row_count, column_count)))]
        )


def test_read_cine_rejects_reversed_axis_order(cine, write_volume):
    frames = np.tile(cine.frames[:, :6], 2).T
    with pytest.raises(InputError, match="axes reversed"):
        read_cine([write_volume(np.tile(frames, (1, 2, 1, 1)), replace(cine.grid, spacing=np.array([1.5, 1.5, 1.5])))])


def test_load_study_rejects_labels_with_placeholder_voxel_size(assert_rejected, cine, labels, write_volume):
    segmentation_path = write_volume(build_label_map(labels), replace(cine.grid, spacing=np.ones(3)))
    assert_rejected("voxel size of 1 x 1 x 1 mm for the cine's 2.5 x 2.5 x 8 mm", segmentation=segmentation_path)
