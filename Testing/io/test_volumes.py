"""Volume files in every supported format and layout yield the expected study."""

import gzip
import shutil
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support.studies import modify_study
from support.volume_files import (
    assert_same_cine,
    assert_same_labels,
    assert_same_study,
    build_label_map,
    compute_dice,
    patch_bytes,
    reorder_axes,
    save_nrrd,
    save_volume,
)

from WarpPINNFibersLib.core import diagnostic_codes as codes
from WarpPINNFibersLib.core.geometry import Grid
from WarpPINNFibersLib.io.cine import read_cine
from WarpPINNFibersLib.io.sequence_file import write_cine

ORDERS, FLIPS = st.permutations([0, 1, 2]), st.tuples(*[st.booleans()] * 3)


def test_load_study_preserves_voxel_values_and_positions(expected_study, cine, labels):
    grid = expected_study.stack.grid
    k, j, i = cine.grid.to_index(grid.compute_voxel_centres()).round().astype(int).T[::-1]
    np.testing.assert_allclose(cine.grid.to_lps(np.column_stack([i, j, k])), grid.compute_voxel_centres(), atol=1e-3)
    np.testing.assert_array_equal(expected_study.stack.frames.reshape(10, -1), cine.frames[:, k, j, i])
    assert (
        compute_dice(expected_study.labels.right_ventricle.ravel(), labels.right_ventricle[k, j, i]) > 0.99
    )  # Small islands are removed.
    for structure in ("myocardium", "cavity"):
        np.testing.assert_array_equal(
            getattr(expected_study.labels, structure).ravel(), getattr(labels, structure)[k, j, i]
        )
    assert expected_study.labels.myocardium.sum() == labels.myocardium.sum()
    np.testing.assert_allclose(expected_study.stack.times_ms, 90 * np.arange(10))
    assert (expected_study.whole_cycle, expected_study.repeats_first_frame, expected_study.stack.patient_oriented) == (
        True,
        False,
        True,
    )
    assert expected_study.reference.label_keys == {"right_ventricle": 1, "myocardium": 2, "cavity": 3}
    assert np.linalg.det(grid.direction) > 0 and grid.spacing[2] == pytest.approx(8)


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(
    angles_degrees=st.tuples(*[st.sampled_from([0, 30, 45, 90, 135, 180, 222])] * 3),
    layouts=st.tuples(ORDERS, FLIPS, ORDERS, FLIPS),
    label_values=st.lists(st.integers(-5, 600).filter(bool), min_size=3, max_size=3, unique=True),
    extensions=st.tuples(*[st.sampled_from(["nii", "nrrd", "mha"])] * 2),
)
def test_load_study_is_invariant_to_orientation_voxel_order_and_label_values(
    load_study, cine, labels, tmp_path_factory, angles_degrees, layouts, label_values, extensions
):
    directory = tmp_path_factory.mktemp("layout")
    grid = replace(cine.grid, direction=Rotation.from_euler("zyx", angles_degrees, degrees=True).as_matrix())
    baseline = load_study(
        cine=save_volume(directory / "a.nrrd", cine.frames, grid),
        segmentation=save_volume(directory / "b.nrrd", build_label_map(labels), grid),
    )
    study = load_study(
        cine=save_volume(directory / f"c.{extensions[0]}", *reorder_axes(cine.frames, grid, *layouts[:2])),
        segmentation=save_volume(
            directory / f"d.{extensions[1]}", *reorder_axes(build_label_map(labels, *label_values), grid, *layouts[2:])
        ),
    )
    assert_same_study(study, baseline)
    assert study.labels.myocardium.sum() == labels.myocardium.sum()


@pytest.mark.parametrize("extension", ["nii", "NII.GZ", "nrrd", "nhdr", "mha", "mhd"])
def test_load_study_accepts_paths_with_spaces_and_accents(load_study, expected_study, cine, tmp_path, extension):
    directory = tmp_path / "Müller études 心"
    directory.mkdir()
    path = save_volume(directory / f"ciné 1.{extension.lower()}", cine.frames, cine.grid, compress=True)
    assert_same_study(load_study(cine=path.rename(directory / f"ciné 1.{extension}")), expected_study)


@pytest.mark.parametrize(("dtype", "scale"), [("uint16", 8), ("int32", 2**12), ("float32", 2**-30), ("float64", -4)])
def test_load_study_accepts_any_voxel_type_and_intensity_scale(
    load_study, expected_study, cine, write_volume, dtype, scale
):
    study = load_study(
        cine=write_volume((cine.frames * float(scale)).astype(dtype), name="a.nii"), reference_frame=None
    )
    assert_same_study(
        study,
        modify_study(expected_study, stack=replace(expected_study.stack, frames=expected_study.stack.frames * scale)),
    )


@pytest.mark.parametrize("extra_axis_first", [True, False])
@pytest.mark.parametrize("kind", ["list", "time", "vector", "domain", None])
def test_load_study_accepts_nrrd_with_time_axis_first_or_last(
    load_study, expected_study, cine, tmp_path, kind, extra_axis_first
):
    path = save_nrrd(tmp_path / "a b.nrrd", cine.frames, cine.grid, kind, extra_axis_first)
    assert_same_study(load_study(cine=path), expected_study, has_times=False)


def test_load_study_accepts_4d_image_with_time_as_first_axis(load_study, expected_study, cine, write_volume, tmp_path):
    sitk.WriteImage(
        sitk.PermuteAxes(sitk.ReadImage(str(write_volume(cine.frames))), [3, 0, 1, 2]), str(tmp_path / "t.nrrd")
    )
    assert_same_study(load_study(cine=tmp_path / "t.nrrd"), expected_study)


@pytest.mark.parametrize(
    ("extra_lines", "has_times"),
    [
        (["axis 0 index values:=" + " ".join(str(20 + 90 * t) for t in range(10))], True),
        (['units: "s" "" "" ""', "axis 0 index values:=" + " ".join(str(0.09 * t) for t in range(10))], True),
        (["spacings: 90 NaN NaN NaN"], True),
        (
            [
                "MultiVolume.FrameIdentifyingDICOMTagName:=TriggerTime",
                "MultiVolume.FrameLabels:=" + ",".join(str(90.0 * t) for t in range(10)),
            ],
            True,
        ),
        (["axis 0 index values:=" + " ".join(map(str, range(10)))], False),
        (['units: "%" "" "" ""', "axis 0 index values:=" + " ".join(str(10 * t) for t in range(10))], False),
        (["axis 0 index values:=" + " ".join("abcdefghij")], False),
    ],
)
def test_load_study_parses_times_of_nrrd_sequences(load_study, expected_study, cine, tmp_path, extra_lines, has_times):
    assert_same_study(
        load_study(cine=save_nrrd(tmp_path / "a.seq.nrrd", cine.frames, cine.grid, extra_lines=extra_lines)),
        expected_study,
        has_times,
    )


@pytest.mark.parametrize(
    ("step", "unit_code", "has_times"),
    [
        (0.09, 8, True),
        (90, 16, True),
        (90, 8, True),
        (90_000, 24, True),
        (1, 8, False),
        (0, 0, False),
        (0.003, 8, False),
    ],
)
def test_load_study_accepts_nifti_time_in_any_unit_or_absent(
    load_study, expected_study, cine, write_volume, step, unit_code, has_times
):
    path = write_volume(cine.frames, name="a.nii")
    patch_bytes(path, 92, step, "<f4")
    patch_bytes(path, 123, 2 + unit_code, "u1")
    assert_same_study(load_study(cine=path), expected_study, has_times)


@pytest.mark.parametrize("qform_code", [0, 1])
def test_load_study_accepts_sform_with_unit_spacing_and_no_orientation(
    load_study, cine, labels, write_volume, qform_code, capfd
):
    grid = Grid(cine.grid.shape, np.zeros(3), cine.grid.spacing, np.eye(3))
    paths = {
        "cine": write_volume(cine.frames, grid, "a.nii"),
        "segmentation": write_volume(build_label_map(labels), grid, "b.nii"),
    }
    baseline = load_study(**paths)
    for path in paths.values():
        patch_bytes(path, 252, [qform_code, 2], "<i2")
        patch_bytes(path, 280, np.diag([-1, -1, 1, 0])[:3], "<f4")
    study = load_study(**paths)
    assert_same_study(study, baseline)
    np.testing.assert_allclose(study.stack.grid.axes, np.diag([2.5, 2.5, 8]))
    assert not study.stack.patient_oriented
    assert capfd.readouterr().err == ""


def test_load_study_applies_nifti_scaling_and_ignores_uncompressed_sibling(
    load_study, expected_study, cine, write_volume
):
    uncompressed_path = write_volume(cine.frames * 2 + 6, name="a.nii")
    patch_bytes(uncompressed_path, 112, [0.5, -3], "<f4")
    compressed_path = uncompressed_path.with_name("a.nii.gz")
    compressed_path.write_bytes(gzip.compress(uncompressed_path.read_bytes(), 1))
    write_volume(cine.frames[::-1], name="a.nii")
    assert_same_study(load_study(cine=compressed_path), expected_study)


@pytest.fixture(scope="module")
def frame_files(cine, tmp_path_factory):
    directory = tmp_path_factory.mktemp("frames")
    return [save_volume(directory / f"frame{t}.nii.gz", frame, cine.grid) for t, frame in enumerate(cine.frames, 1)]


@pytest.mark.parametrize(
    "order", [range(10), [0, 9, *range(1, 9)], [9, *range(9)], [4, 1, 8, 0, 9, 3, 2, 7, 5, 6]], ids=str
)
def test_load_study_sorts_unpadded_frame_numbers(load_study, expected_study, frame_files, order):
    assert_same_study(load_study(cine=[frame_files[t] for t in order]), expected_study, has_times=False)


def test_load_study_ignores_segmentation_in_frame_directory(
    load_study, expected_study, input_files, frame_files, tmp_path
):
    for path in (*frame_files, input_files.segmentation):
        shutil.copy(path, tmp_path)
    assert_same_study(load_study(cine=tmp_path), expected_study, has_times=False)


@pytest.mark.parametrize("order", [[4, 0], [3, 4, 5, 6, 7, 8, 9, 0, 1, 2]], ids=str)
def test_load_study_preserves_intentional_frame_order(load_study, expected_study, frame_files, order):
    study = load_study(cine=[frame_files[t] for t in order], reference_frame=None)
    np.testing.assert_array_equal(study.stack.frames, expected_study.stack.frames[order])
    assert (study.reference_frame, study.whole_cycle) == (order.index(0), len(order) > 2)


@pytest.mark.parametrize("has_metadata", [True, False])
def test_write_cine_round_trip_preserves_all_fields(expected_study, tmp_path, has_metadata):
    warnings = (codes.ATYPICAL_HEART_RATE.create(bpm=200.0), codes.STORED_WARNING.create(text="First: 1 µm := 2."))
    cine = replace(
        expected_study.stack,
        frames=expected_study.stack.frames.astype("int16" if has_metadata else "float32"),
        times_ms=np.arange(10) ** 1.25 * 30 if has_metadata else None,
        slice_thickness_mm=6.5 if has_metadata else None,
        patient_oriented=has_metadata,
        beat_ms=862.5 if has_metadata else None,
        time_caveat="Guessed." if has_metadata else None,
        warnings=warnings * has_metadata,
    )
    write_cine(cine, tmp_path / "a.seq.nrrd")
    loaded_cine = read_cine([tmp_path / "a.seq.nrrd"])
    assert_same_cine(loaded_cine, cine, has_times=has_metadata)
    for field in ("slice_thickness_mm", "beat_ms", "time_caveat", "warnings"):
        assert getattr(loaded_cine, field) == getattr(cine, field)


def test_write_cine_round_trip_preserves_grid_bit_for_bit(load_study, expected_study, input_files, tmp_path):
    write_cine(read_cine([input_files.cine]), tmp_path / "a.seq.nrrd")
    grid = load_study(cine=tmp_path / "a.seq.nrrd").stack.grid
    for name in ("origin", "spacing", "direction"):
        assert getattr(grid, name).tobytes() == getattr(expected_study.stack.grid, name).tobytes()


def test_load_study_crops_to_ventricle_with_40_mm_margin(load_study, cine, labels, write_volume):
    grid = replace(cine.grid, origin=cine.grid.to_lps(np.array([-60, -60, 0])))
    study = load_study(cine=write_volume(np.pad(cine.frames, [(0, 0), (0, 0), (60, 60), (60, 60)], "reflect"), grid))
    _, j, i = np.nonzero(study.labels.myocardium)
    slice_count, row_count, column_count = study.stack.grid.shape
    margins = np.array([j.min(), i.min(), row_count - 1 - j.max(), column_count - 1 - i.max()]) * 2.5
    assert slice_count == cine.grid.shape[0] and (margins > 35).all()
    assert (margins < 50).sum() == 3  # The right ventricle lies on the fourth side.


def test_load_study_is_invariant_to_rodent_scale(load_study, expected_study, cine, labels, write_volume):
    grid = replace(cine.grid, spacing=cine.grid.spacing * 0.08)
    study = load_study(
        cine=write_volume(cine.frames, grid, "a.nii", step=0.006),
        segmentation=write_volume(build_label_map(labels), grid),
    )
    np.testing.assert_array_equal(study.stack.frames, expected_study.stack.frames)
    assert_same_labels(study.labels, expected_study.labels)
    assert study.stack.times_ms[1] == pytest.approx(6)


@pytest.mark.parametrize("slices", [slice(6, 7), slice(3, 10, 3)])
@pytest.mark.parametrize("crop_labels", [True, False])
def test_load_study_accepts_single_slice_or_wide_slice_gaps(
    load_study, cine, labels, write_volume, slices, crop_labels
):
    box = (slices, slice(None), slice(None))
    grid = cine.grid.crop_to_box(box)
    overrides = {"segmentation": write_volume(build_label_map(labels)[box], grid, "b.nii")} if crop_labels else {}
    study = load_study(cine=write_volume(cine.frames[:, *box], grid, "a.nii"), **overrides)
    assert study.stack.grid.shape[0] == grid.shape[0]
    assert study.labels.myocardium.sum() == labels.myocardium[box].sum()
    assert study.labels.cavity.sum() == labels.cavity[box].sum()


def test_load_study_selects_slice_axis_by_rings_for_isotropic_voxels(load_study, cine, labels, write_volume):
    isotropic_grid = replace(cine.grid, spacing=np.full(3, 2.5))
    frames, values = np.repeat(cine.frames[::2], 5, 1), np.repeat(build_label_map(labels), 5, 0)
    isotropic_grid = replace(isotropic_grid, shape=values.shape)
    study = load_study(
        cine=write_volume(*reorder_axes(frames, isotropic_grid, (1, 0, 2)), "a.nii"),
        segmentation=write_volume(values, isotropic_grid),
    )
    assert abs(study.stack.grid.normal @ cine.grid.normal) == pytest.approx(1)
    assert study.labels.cavity.sum() == 5 * labels.cavity.sum()


def test_load_study_replaces_nan_outside_heart(load_study, expected_study, cine, write_volume):
    frames = cine.frames.astype("float32")
    frames[:, :, [0, -1]] = np.nan
    study = load_study(cine=write_volume(frames))
    assert np.isfinite(study.stack.frames).all()
    np.testing.assert_array_equal(
        study.stack.frames[:, expected_study.labels.cavity],
        expected_study.stack.frames[:, expected_study.labels.cavity],
    )
