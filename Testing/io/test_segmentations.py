"""Segmentations, as users draw and save them, yield the expected labels."""

from dataclasses import replace

import numpy as np
import pytest
import vtk
from scipy import ndimage
from support.volume_files import (
    assert_same_labels,
    assert_same_study,
    build_label_map,
    compute_dice,
    save_segments,
    shift_grid,
)
from vtk.util.numpy_support import numpy_to_vtk

from WarpPINNFibersLib.core.geometry import Grid, compute_mask_box
from WarpPINNFibersLib.io.identify import identify_masks


@pytest.fixture(scope="module")
def polar_coordinates(labels):
    """Each voxel's distance in pixels, and angle, from the ventricle's axis. The RV is around ±π."""
    _, j, i = np.indices(labels.cavity.shape)
    dj, di = j - j[labels.cavity].mean(), i - i[labels.cavity].mean()
    return np.hypot(dj, di), np.arctan2(dj, di)


@pytest.fixture(scope="module")
def papillary_mask(labels, polar_coordinates):
    """Two cylinders: one inside the cavity, and one that touches the wall."""
    radius, angle = polar_coordinates
    x, y = radius * np.cos(angle), radius * np.sin(angle)
    cylinders = (np.hypot(x - 3, y - 3) < 1.8) | (np.hypot(x - 3, y + 7.5) < 2.2)
    return (
        cylinders & labels.cavity & (labels.cavity.sum((1, 2), keepdims=True) > 0.8 * labels.cavity.sum((1, 2)).max())
    )


@pytest.fixture(scope="module")
def left_ventricle_labels(load_study):
    """The expected labels without the right ventricle, which makes the crop smaller."""
    return load_study(labels={"right_ventricle": None}).labels


@pytest.mark.parametrize(
    "label_values", [(3, 2, 1, "uint8"), (600, 205, 500, "uint16"), (1, 2, 3, "float32"), (1 / 3, 2 / 3, 1, "float64")]
)
def test_load_study_accepts_any_label_values(load_study, expected_study, labels, write_volume, label_values):
    assert_same_study(load_study(segmentation=write_volume(build_label_map(labels, *label_values))), expected_study)


def test_load_study_accepts_float_labels_with_rounding_error_and_nan_background(
    load_study, expected_study, labels, write_volume
):
    values = build_label_map(labels, dtype="float32") + np.random.default_rng(0).normal(0, 1e-6, labels.cavity.shape)
    assert_same_study(load_study(segmentation=write_volume(np.where(values < 0.5, np.nan, values))), expected_study)


def test_load_study_accepts_nonzero_background(load_study, expected_study, labels, write_volume):
    assert_same_study(load_study(segmentation=write_volume(build_label_map(labels) + 1)), expected_study)


def test_load_study_infers_cavity_from_myocardium_alone(load_study, left_ventricle_labels, labels, write_volume):
    study = load_study(segmentation=write_volume(build_label_map(labels, 0, 7, 0)))
    assert_same_labels(study.labels, left_ventricle_labels)
    assert study.reference.label_keys == {"myocardium": 7}


@pytest.mark.parametrize("gap_degrees", [30, 90, 130])
def test_load_study_infers_cavity_of_open_basal_ring(
    load_study, left_ventricle_labels, labels, polar_coordinates, write_volume, gap_degrees
):
    values, base_slice = build_label_map(labels, 0, 1, 0), np.flatnonzero(labels.myocardium.any((1, 2)))[-1]
    values[base_slice][abs(polar_coordinates[1][base_slice] - 2) % (2 * np.pi) < np.radians(gap_degrees) / 2] = 0
    values[base_slice][2 * np.pi - abs(polar_coordinates[1][base_slice] - 2) < np.radians(gap_degrees) / 2] = 0
    study = load_study(segmentation=write_volume(values))
    assert study.labels.myocardium.sum() == values.sum() < labels.myocardium.sum()
    assert (
        min(
            compute_dice(mask, expected_mask)
            for mask, expected_mask in zip(study.labels.cavity, left_ventricle_labels.cavity, strict=True)
            if expected_mask.any()
        )
        > 0.95
    )


def test_load_study_preserves_off_centre_cavity_tip(load_study, labels, polar_coordinates, write_volume):
    tip_slice = np.flatnonzero(labels.cavity.any((1, 2)))[0] + 1
    hole = np.zeros_like(labels.cavity)
    hole[tip_slice] = labels.cavity[tip_slice] & (
        polar_coordinates[0][tip_slice] * np.cos(polar_coordinates[1][tip_slice]) > 2.5
    )
    wall = labels.myocardium.copy()
    wall[: tip_slice + 1] |= labels.cavity[: tip_slice + 1] & ~hole[: tip_slice + 1]
    assert (
        hole.any() and load_study(segmentation=write_volume(wall.astype("uint8"))).labels.myocardium.sum() == wall.sum()
    )


@pytest.mark.parametrize("cavity_value", [3, 0])
@pytest.mark.parametrize("label_value", [4, 0])
def test_load_study_assigns_papillary_muscles_to_cavity(
    load_study, expected_study, labels, papillary_mask, write_volume, cavity_value, label_value
):
    values = build_label_map(labels, cavity=cavity_value)
    values[papillary_mask] = label_value
    assert_same_study(load_study(segmentation=write_volume(values)), expected_study)


@pytest.mark.parametrize("cavity_value", [3, 0])
@pytest.mark.parametrize("scar_type", ["transmural", "subendocardial"])
def test_load_study_assigns_scar_to_myocardium(
    load_study, expected_study, labels, polar_coordinates, write_volume, cavity_value, scar_type
):
    region = labels.myocardium & (abs(polar_coordinates[1]) < 0.7) & labels.cavity.any((1, 2), keepdims=True)
    if scar_type == "subendocardial":
        region &= ndimage.binary_dilation(labels.cavity, np.ones((1, 3, 3)))
    values = build_label_map(labels, cavity=cavity_value)
    values[region] = 4
    assert_same_study(load_study(segmentation=write_volume(values)), expected_study)


def test_load_study_identifies_heart_in_whole_body_labels(
    load_study, expected_study, cine, labels, polar_coordinates, write_volume
):
    padding = [(4, 4), (50, 50), (50, 50)]
    values = np.pad(build_label_map(labels, 48, 44, 46), padding)
    k, j, i = np.indices(values.shape)
    _, centre_j, centre_i = ndimage.center_of_mass(values == 46)
    base_slice, radius = k[values == 44].max(), np.hypot(j - centre_j, i - centre_i)
    organs = {
        45: (radius < 9) & (k > base_slice) & (k < base_slice + 4),  # The left atrium.
        13: (i > centre_i + 6) & (radius < 55),  # A lung, along the free wall.
        5: (j > centre_j + 12) & (radius < 50) & (k < base_slice - 3),  # The liver.
        7: np.hypot(j - centre_j - 30, i - centre_i + 20) < 5,  # The aorta.
        20: abs(np.hypot(j - centre_j + 35, i - centre_i + 20) - 5) < 2,  # A vertebra around its canal.
        90: abs(radius - 60) < 3,  # The body wall.
    }
    for label_value, organ in reversed(organs.items()):
        values[organ & (values == 0)] = label_value
    study = load_study(segmentation=write_volume(values, shift_grid(cine.grid, (-50, -50, -4))))
    assert_same_study(study, expected_study)
    assert study.reference.label_keys == {"myocardium": 44, "cavity": 46, "right_ventricle": 48}


def test_load_study_retains_rings_and_drops_blobs_beyond_unlabelled_slices(load_study, labels, write_volume):
    values = build_label_map(labels)
    values[[5, 7, 10, 11]] = 0
    expected = (values == 2).sum(), (values == 3).sum()
    values[12][labels.cavity[8]] = 3
    study = load_study(segmentation=write_volume(values))
    assert (study.labels.myocardium.sum(), study.labels.cavity.sum()) == expected
    assert any("2 slice(s) within the ventricle have no labels" in note for note in study.notes)


def test_load_study_removes_islands_and_fills_holes(load_study, expected_study, labels, write_volume):
    values, middle_slice = build_label_map(labels), np.argmax(labels.cavity.sum((1, 2)))
    values[2, :3, :3], values[middle_slice, -3:, -3:], values[-1, 2:4, -4:], values[0, -2:, :2] = 2, 3, 2, 1
    values[middle_slice, *np.argwhere(ndimage.binary_erosion(labels.cavity[middle_slice], iterations=3))[0]] = 2
    values[middle_slice, *np.argwhere(ndimage.binary_erosion(labels.myocardium[middle_slice]))[0]] = 0
    assert_same_study(load_study(segmentation=write_volume(values)), expected_study)


@pytest.mark.parametrize("names", [("RV", "LV epi", "LV endo"), ("Segment_3", "Segment_1", "Segment_2")])
def test_load_study_accepts_filled_contours_in_cropped_layers(
    load_study, expected_study, cine, labels, tmp_path, names
):
    box = compute_mask_box(build_label_map(labels) > 0)
    masks = (labels.right_ventricle, labels.myocardium | labels.cavity, labels.cavity)
    layers = {name: mask[box] for name, mask in zip(names, masks, strict=True)}
    study = load_study(segmentation=save_segments(tmp_path / "a.seg.nrrd", layers, cine.grid.crop_to_box(box)))
    assert_same_study(study, expected_study)
    assert (
        tuple(study.reference.label_keys[structure] for structure in ("right_ventricle", "myocardium", "cavity"))
        == names
    )


def test_load_study_accepts_overlapping_named_layers(
    load_study, expected_study, cine, labels, polar_coordinates, papillary_mask, tmp_path
):
    layers = {
        "Scar": ndimage.binary_dilation(labels.myocardium, np.ones((1, 1, 2))) & (abs(polar_coordinates[1]) < 0.5),
        "Whole heart": ndimage.binary_dilation(build_label_map(labels) > 0, np.ones((1, 3, 3))),
        "Herzmuskel": labels.myocardium,
        "papillary muscles": papillary_mask,
        "Quixote's left ventricle": labels.cavity,
        "right ventricle": labels.right_ventricle | labels.myocardium & (abs(polar_coordinates[1]) > 3),
    }
    study = load_study(segmentation=save_segments(tmp_path / "a.seg.nrrd", layers, cine.grid))
    assert_same_study(study, expected_study)
    assert study.reference.label_keys["myocardium"] == "Herzmuskel" and "Quixote" not in str(study.notes)


def test_identify_masks_uses_shape_if_names_are_wrong(cine, labels):
    masks = {"Myocardium": labels.cavity, "LV": labels.myocardium, "liver": labels.right_ventricle}
    masks["empty"] = np.zeros_like(labels.cavity)
    assert identify_masks(masks, cine.grid) == {"myocardium": "LV", "cavity": "Myocardium"}


def test_load_study_label_options_override_detection(load_study, labels):
    study = load_study(labels={"myocardium": 2, "right_ventricle": None, "cavity": "3"})
    assert study.labels.right_ventricle is None and study.labels.cavity.sum() == labels.cavity.sum()


@pytest.mark.parametrize("factors", [(1, 2, 2), (4, 3, 3)])
def test_load_study_resamples_labels_from_finer_grid(load_study, expected_study, cine, labels, write_volume, factors):
    values, ijk = np.kron(build_label_map(labels), np.ones(factors, "int16")), np.array(factors[::-1])
    grid = replace(shift_grid(cine.grid, 0.5 / ijk - 0.5), spacing=cine.grid.spacing / ijk)
    assert_same_study(load_study(segmentation=write_volume(values, grid)), expected_study)


def test_load_study_resamples_labels_from_scanner_aligned_grid(load_study, cine, labels, write_volume):
    points = cine.grid.compute_voxel_centres(build_label_map(labels) > 0)
    shape = tuple(((np.ptp(points, axis=0) + 20) / 1.5).astype(int)[::-1])
    grid = Grid(shape, points.min(0) - 10, np.full(3, 1.5), np.eye(3))
    values = ndimage.map_coordinates(
        build_label_map(labels), cine.grid.to_index(grid.compute_voxel_centres()).T[::-1], order=0
    )
    study = load_study(segmentation=write_volume(values.reshape(shape), grid))
    for structure in ("myocardium", "cavity", "right_ventricle"):
        points_lps = study.stack.grid.compute_voxel_centres(getattr(study.labels, structure))
        assert len(points_lps) == pytest.approx(getattr(labels, structure).sum(), rel=0.02)
        assert cine.grid.interpolate_values(getattr(labels, structure).astype(float), points_lps).mean() > 0.98


def test_load_study_selects_frame_of_4d_label_map(load_study, expected_study, heart, labels, write_volume):
    values = np.zeros((10, *labels.cavity.shape), "int16")
    values[4] = build_label_map(heart.labels_at(4))
    systolic_study = load_study(segmentation=write_volume(values, name="a.nii"), reference_frame=None)
    assert_same_study(systolic_study, load_study(segmentation=write_volume(values[4]), reference_frame=4))
    values[0] = build_label_map(labels)
    assert_same_study(load_study(segmentation=write_volume(values), reference_frame=None), expected_study)
    assert_same_study(load_study(segmentation=write_volume(values), reference_frame=4), systolic_study)


@pytest.fixture(scope="module")
def wall_surface(cine, labels):
    """The 0.5 isosurface of the myocardium's mask, and its points in LPS."""
    padded_mask = np.pad(labels.myocardium, 1).astype("float32")
    image = vtk.vtkImageData()
    image.SetDimensions(padded_mask.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(padded_mask.ravel(), deep=True))
    contour = vtk.vtkMarchingCubes()
    contour.SetInputData(image)
    contour.SetValue(0, 0.5)
    contour.Update()
    surface = contour.GetOutput()
    points = cine.grid.to_lps(np.array(surface.GetPoints().GetData()) - 1)
    return surface, points


def save_mesh(path, surface, points, header=None):
    mesh = vtk.vtkPolyData()
    mesh.DeepCopy(surface)
    mesh.GetPoints().SetData(numpy_to_vtk(points.astype("float32"), deep=True))
    writer_type = {".vtp": "XMLPolyData", ".vtk": "PolyData", ".stl": "STL", ".obj": "OBJ"}[path.suffix]
    writer = getattr(vtk, f"vtk{writer_type}Writer")()
    writer.SetInputData(mesh)
    writer.SetFileName(str(path))
    if header:
        writer.SetHeader(header)
    writer.Write()
    return path


@pytest.mark.parametrize(
    ("extension", "is_ras", "header"),
    [("vtp", 0, None), ("obj", 0, None), ("stl", 1, "3D Slicer output. SPACE=RAS"), ("vtk", 1, None)],
)
def test_load_study_rasterises_closed_surface_mesh(
    load_study, left_ventricle_labels, wall_surface, tmp_path, extension, is_ras, header
):
    surface, points = wall_surface
    path = save_mesh(tmp_path / f"wall.{extension}", surface, points * ([-1, -1, 1] if is_ras else 1), header)
    assert_same_labels(load_study(segmentation=path).labels, left_ventricle_labels)


@pytest.mark.parametrize("extension", ["vtp", "vtk", "stl", "obj"])
def test_load_study_rejects_open_and_damaged_meshes(assert_rejected, wall_surface, tmp_path, capfd, extension):
    surface = vtk.vtkPolyData()
    surface.DeepCopy(wall_surface[0])
    surface.BuildCells()
    surface.DeleteCell(0)
    surface.RemoveDeletedCells()
    path = save_mesh(tmp_path / f"wall.{extension}", surface, wall_surface[1])
    assert_rejected("open surface", segmentation=path)
    content = save_mesh(path, *wall_surface).read_bytes()
    path.write_bytes(content[: len(content) * 3 // 4])
    assert_rejected("truncated or damaged|open surface", segmentation=path)
    assert capfd.readouterr().err == ""
