"""One heart gives the same strain through the whole pipeline, however it is stored or scanned."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.volume_files import build_label_map, reorder_axes, save_volume

from WarpPINNFibersLib import Inputs, Settings, analyse
from WarpPINNFibersLib.phantoms.heart import synthetic_heart

SCAN_OPTIONS = {"frames": 10, "pixel_mm": 2.0}
COMPONENTS = ("circumferential", "longitudinal")


@pytest.fixture(scope="module")
def heart():
    return synthetic_heart(**SCAN_OPTIONS)


def measure_peak_strains(directory, frames, labels, grid, reference_frame=0):
    """Save the arrays in `directory`, analyse the files, and return the global peak strain of each of `COMPONENTS`."""
    paths = save_volume(directory / "cine.nrrd", frames, grid), save_volume(directory / "labels.nrrd", labels, grid)
    summary = analyse(Inputs(*paths, reference_frame), directory / "out", Settings(steps=200), fields=False).summary
    return [summary["global_peak_strain"][component] for component in COMPONENTS]


def get_arrays(study):
    return study.stack.frames, build_label_map(study.labels), study.stack.grid


@pytest.fixture(scope="module")
def baseline_strains(heart, tmp_path_factory):
    return measure_peak_strains(tmp_path_factory.mktemp("baseline"), *get_arrays(heart.study))


def test_baseline_strain_matches_truth(heart, baseline_strains):
    circumferential, longitudinal = (heart.truth.peak_strain(component) for component in COMPONENTS)
    assert baseline_strains[0] == pytest.approx(circumferential, abs=1)
    # Without long-axis views the fit overestimates shortening, by about 3 points in this heart.
    assert longitudinal - 3.5 < baseline_strains[1] < longitudinal + 1


def test_longitudinal_strain_with_long_axis_views_matches_truth(tmp_path):
    heart = synthetic_heart(**SCAN_OPTIONS, long_axis=True)
    summary = analyse(heart.write(tmp_path / "heart"), tmp_path / "out", Settings(steps=200), fields=False).summary
    assert summary["global_peak_strain"]["longitudinal"] == pytest.approx(
        heart.truth.peak_strain("longitudinal"), abs=2
    )


def test_strain_is_invariant_to_voxel_order(heart, baseline_strains, tmp_path):
    frames, labels, grid = get_arrays(heart.study)
    (frames, _), (labels, grid) = (
        reorder_axes(array, grid, (0, 2, 1), (True, True, False)) for array in (frames, labels)
    )
    assert measure_peak_strains(tmp_path, frames, labels, grid) == pytest.approx(baseline_strains, abs=0.2)


def test_strain_is_invariant_to_rotation_and_intensity_scale(heart, baseline_strains, tmp_path):
    frames, labels, grid = get_arrays(heart.study)
    rotation = Rotation.from_rotvec([0.3, -1.9, 0.8]).as_matrix()
    grid = replace(grid, origin=rotation @ grid.origin + 300, direction=rotation @ grid.direction)
    assert measure_peak_strains(tmp_path, frames * 1e-3 + 7, labels, grid) == pytest.approx(baseline_strains, abs=0.5)


def test_strain_is_invariant_to_first_phase(heart, baseline_strains, tmp_path):
    frames, labels, grid = get_arrays(heart.study)
    strains = measure_peak_strains(tmp_path, np.roll(frames, 6, 0), labels, grid, 6)
    assert strains == pytest.approx(baseline_strains, abs=1)


def test_strain_is_invariant_to_heart_size(baseline_strains, tmp_path):
    mouse_study = synthetic_heart(**SCAN_OPTIONS, scale=0.08).study
    assert measure_peak_strains(tmp_path, *get_arrays(mouse_study)) == pytest.approx(baseline_strains, abs=1)


def test_strain_is_invariant_to_labelled_frame(baseline_strains, tmp_path):
    study = synthetic_heart(**SCAN_OPTIONS, reference_frame=4).study
    assert measure_peak_strains(tmp_path, *get_arrays(study), None) == pytest.approx(baseline_strains, abs=2)


@pytest.mark.parametrize("slices", [slice(7, 8), slice(4, 11, 3)], ids=["one slice", "three far apart"])
def test_sparse_slices_give_only_in_plane_strain(heart, tmp_path, slices):
    frames, labels, grid = get_arrays(heart.study)
    circumferential, longitudinal = measure_peak_strains(
        tmp_path, frames[:, slices], labels[slices], grid.crop_to_box((slices, slice(None), slice(None)))
    )
    assert circumferential == pytest.approx(heart.truth.peak_strain("circumferential", "mid"), abs=4)
    assert longitudinal is None
