"""A scene saved by version 0.1.0 opens completely.

fixtures/format_1.mrb holds a real fit of a five-frame synthetic heart by commit ad3eff4, with coarser fields and meshes
than its defaults, to keep the file small.
"""

from pathlib import Path

import numpy as np
import pytest
import slicer
from support.slicer_app import rendering
from support.slicer_app.plot_view import get_plot_view
from support.slicer_app.scene import LPS_TO_RAS, open_scene, read_column
from support.slicer_app.subject_hierarchy import list_visible_nodes
from WarpPINNFibersSlicer.scene.run import Run
from WarpPINNFibersSlicer.views.layouts import get_view_node

from WarpPINNFibersLib import InputError

EXPECTED_PEAKS = {"circumferential": -17.3451, "radial": 45.0609, "longitudinal": -16.6186, "fiber": -17.1502}


@pytest.fixture
def run():
    open_scene(Path(__file__).parent / "fixtures/format_1.mrb")
    (run,) = Run.find_all()
    return run


def test_panel_restores_inputs_and_result(user, run):
    user.wait_until_idle()
    selections = [user.get_selection(name) for name in ("cineSelector", "segmentationSelector", "referenceFrameCombo")]
    assert (selections, user.ui.helixEndoSpin.value, user.ui.applyButton.enabled) == (
        ["Cine", "Labels_1", "0"],
        70,
        True,
    )
    assert [node.GetName() for node in user.ui.longAxisSelector.checkedNodes()] == ["Long axis"]
    assert (user.run, user.get_selection("componentCombo"), "45.1 %" in user.ui.peakLabel.text) == (
        run,
        "Radial strain",
        True,
    )
    assert run.summary["global_peak_strain"] == EXPECTED_PEAKS
    assert all(text in user.ui.headlineLabel.text for text in ("45.1 %", "-17.3 %", "-16.6 %"))
    assert np.ptp(rendering.render_bullseye(), axis=-1).max() > 50

    user.select_item("componentCombo", "Longitudinal strain")
    user.click_bullseye(150, 60)
    plot = get_plot_view()
    low, high = plot.measure_curve_extent()
    assert (0 <= low < high <= 1, plot.labels[-1]) == (True, "1 basal anterior")
    assert get_view_node("TableView1", "vtkMRMLTableViewNode").GetTableNode() is run.key_values
    assert -17.35 in read_column(run.key_values, "Value")


def test_archive_is_hidden_in_the_data_module(run):
    assert (run.wall in list_visible_nodes(), run.archive in list_visible_nodes()) == (True, False)


def test_scene_plays_and_exports(logic, run, tmp_path):
    exported = logic.export(run, tmp_path / "out")
    assert exported.summary["global_peak_strain"] == EXPECTED_PEAKS
    assert "<svg" in exported.report_path.read_text(encoding="utf-8")
    run.browser.SetSelectedItemNumber(2)
    np.testing.assert_allclose(
        slicer.util.arrayFromModelPoints(run.wall) * LPS_TO_RAS, exported.wall.points[2], atol=1e-3
    )
    point = exported.wall.points[0, 0].astype(float)
    tracked_point = run.motion.GetTransformToParent().TransformPoint(point * LPS_TO_RAS)
    np.testing.assert_allclose(tracked_point * LPS_TO_RAS, exported.track(point, 2), atol=1e-3)

    reloaded = logic.load(exported.folder, run.cine)
    assert (reloaded.cine, "cannot confirm its images" in reloaded.warnings[-1]) == (run.cine, True)
    run.motion_frames.SetDataNodeAtValue(run.motion_to(1), "2")
    with pytest.raises(InputError, match="changed"):
        logic.export(run, tmp_path / "changed")
