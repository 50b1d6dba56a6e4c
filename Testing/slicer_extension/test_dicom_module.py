"""Cines that Slicer's DICOM module loaded."""

from dataclasses import replace

import numpy as np
import pytest
import slicer
from support import dicom_files
from support.slicer_app.dicom_module import build_repetition_time_labels, build_trigger_time_labels, import_cine
from WarpPINNFibersSlicer.scene.cine import read_cine_node, write_cine_node
from WarpPINNFibersSlicer.scene.playback import get_proxy

from WarpPINNFibersLib.io.cine import read_cine
from WarpPINNFibersLib.io.sequence_file import write_cine

FRAME_COUNT, MEDIAN_BEAT_MS = 8, 800.0
EXPECTED_TIMES_MS = 100.0 * np.arange(FRAME_COUNT)
REPETITION_TIMES_MS = {"Siemens": 87.0, "GE": 3.4}
"""Siemens stores the acquired temporal resolution, and GE the time between two excitations."""


def quantise_cine(cine):
    return replace(cine, frames=np.rint(1000 * np.abs(cine.frames) / cine.frames.max()).astype(np.int16))


@pytest.fixture(scope="module")
def stack(heart):
    return quantise_cine(heart.study.stack)


def write_stack(directory, cine, series_per_slice=False):
    """Write DICOM files whose R-R interval differs between breath-holds, and return the paths of each slice."""
    slice_count = cine.grid.shape[0]
    beats_ms = MEDIAN_BEAT_MS + np.linspace(-16, 16, slice_count)
    return [
        dicom_files.write_dicom_files(
            directory / str(k),
            dicom_files.build_slice_images(cine, k, 5 + k * series_per_slice, beat_ms=beat_ms, NominalInterval=800),
        )
        for k, beat_ms in enumerate(beats_ms)
    ]


def import_stack(directory, cine, attributes, as_multivolume=False):
    paths = [path for slice_paths in write_stack(directory, cine) for path in slice_paths]
    return import_cine(cine, paths, attributes, as_multivolume), paths


def import_slices(directory, study):
    """Import each slice of the stack, and each long-axis view, as a cine of its own."""
    stack, nodes = quantise_cine(study.stack), []
    labels = build_trigger_time_labels(EXPECTED_TIMES_MS)
    for k, paths in enumerate(write_stack(directory, stack, series_per_slice=True)):
        box = (slice(k, k + 1), slice(None), slice(None))
        single_slice = replace(stack, frames=stack.frames[:, *box], grid=stack.grid.crop_to_box(box))
        nodes.append(import_cine(single_slice, paths, labels))
    for series, view in enumerate(map(quantise_cine, study.long_axis), 50):
        images = dicom_files.build_slice_images(view, 0, series, beat_ms=MEDIAN_BEAT_MS)
        import_cine(view, dicom_files.write_dicom_files(directory / str(series), images), labels)
    return nodes


@pytest.mark.parametrize("as_multivolume", [False, True])
@pytest.mark.parametrize("vendor", REPETITION_TIMES_MS)
def test_times_are_read_from_the_dicom_files(stack, tmp_path, vendor, as_multivolume):
    labels = build_repetition_time_labels(FRAME_COUNT, REPETITION_TIMES_MS[vendor])
    node, _ = import_stack(tmp_path, stack, labels, as_multivolume)
    cine = read_cine([write_cine_node(get_proxy(node), tmp_path / "cine.nrrd")])
    np.testing.assert_allclose(cine.times_ms, EXPECTED_TIMES_MS, atol=0.01)
    assert (cine.beat_ms, cine.time_caveat, cine.warnings) == (MEDIAN_BEAT_MS, None, ())


def test_paths_with_commas_are_resolved_through_the_database(stack, tmp_path):
    node, _ = import_stack(tmp_path / "Doe, Jane", stack, build_repetition_time_labels(FRAME_COUNT, 87.0))
    np.testing.assert_allclose(read_cine_node(node).times_ms, EXPECTED_TIMES_MS, atol=0.01)


@pytest.mark.parametrize("fault", ["missing file", "other images", "other frame order"])
def test_false_labels_give_no_times_without_matching_files(stack, tmp_path, fault):
    node, paths = import_stack(tmp_path, stack, build_repetition_time_labels(FRAME_COUNT, 87.0))
    assert read_cine_node(node).times_ms is not None
    if fault == "missing file":
        paths[3].unlink()
    else:
        write_stack(
            tmp_path, replace(stack, frames=stack.frames // 2 if fault == "other images" else stack.frames[::-1])
        )
    cine = read_cine_node(node)
    assert cine.times_ms is None
    assert "did not keep the cine's trigger times" in cine.warnings[0].format_message()


def test_trigger_time_labels_are_used_without_the_files(stack, tmp_path):
    cine = read_cine_node(import_cine(stack, [tmp_path / "missing"], build_trigger_time_labels(EXPECTED_TIMES_MS)))
    assert (cine.times_ms.tolist(), cine.warnings) == (EXPECTED_TIMES_MS.tolist(), ())


@pytest.mark.parametrize(
    "attributes",
    [build_repetition_time_labels(FRAME_COUNT, 87.0), {"MultiVolume.FrameIdentifyingDICOMTagName": "AcquisitionTime"}],
)
def test_sequence_file_with_false_labels_has_no_times(stack, tmp_path, attributes):
    path = tmp_path / "cine.seq.nrrd"
    write_cine(replace(stack, times_ms=87.0 * np.arange(FRAME_COUNT)), path)
    assert read_cine([path]).times_ms is not None
    header_lines = "".join(f"\n{name}:={value}" for name, value in attributes.items())
    path.write_bytes(path.read_bytes().replace(b"\n\n", f"{header_lines}\n\n".encode(), 1))
    assert read_cine([path]).times_ms is None


def test_join_slices_loads_the_stack_and_its_views(user, heart, stack, tmp_path):
    assert not user.ui.joinSlicesButton.visible
    slices = import_slices(tmp_path, heart.study)
    user.process_events()
    assert (user.ui.joinSlicesLabel.visible, user.ui.joinSlicesButton.visible) == (True, True)
    user.click("joinSlicesButton")
    user.wait_until_idle()
    inputs = user.logic.parameters.inputs
    cine = read_cine_node(inputs.cine)
    joined_intensities = cine.grid.interpolate_values(cine.frames[3].astype(float), stack.grid.compute_voxel_centres())
    np.testing.assert_allclose(joined_intensities, stack.frames[3].ravel(), atol=0.5)
    np.testing.assert_allclose(cine.times_ms, EXPECTED_TIMES_MS, atol=0.01)
    assert (len(inputs.long_axis), user.ui.applyButton.enabled, user.ui.joinSlicesButton.visible) == (3, True, False)

    for node in slices[1:]:
        slicer.mrmlScene.RemoveNode(node)
    user.logic.select_cine(None)
    user.process_events()
    assert not user.ui.joinSlicesButton.visible  # No two of the remaining cines are parallel.


def test_join_slices_rejects_a_slice_with_missing_files(user, heart, tmp_path):
    import_slices(tmp_path, heart.study)
    next((tmp_path / "0").rglob("IM*")).unlink()
    user.process_events()
    user.click("joinSlicesButton")
    assert "files of Imported were not found. Press DICOM" in user.message
