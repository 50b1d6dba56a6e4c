"""A scene saved by version 0.2.0 opens completely.

fixtures/format_2.mrb holds a real fit of a five-frame synthetic heart, with three long-axis views and a right
ventricle, by commit 3722dba. Its fields, meshes and report images are coarser than the defaults, to keep it small.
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
from WarpPINNFibersSlicer.views import layouts

from WarpPINNFibersLib import InputError

EXPECTED_PEAKS = {"circumferential": -16.9325, "radial": 46.5525, "longitudinal": -15.7887, "fiber": -16.5948}


@pytest.fixture
def run():
    open_scene(Path(__file__).parent / "fixtures/format_2.mrb")
    (run,) = Run.find_all()
    return run


def test_panel_restores_inputs_and_result(user, run):
    user.wait_until_idle()
    selections = [user.get_selection(name) for name in ("cineSelector", "segmentationSelector", "referenceFrameCombo")]
    assert (selections, user.ui.applyButton.enabled) == (["Cine", "Labels_1", "0"], True)
    assert (user.ui.helixEndoSpin.value, user.ui.heightSpin.value, user.ui.subjectEdit.text) == (70, 180, "Study 7")
    assert len(user.ui.longAxisSelector.checkedNodes()) == 3
    assert (user.run, run.summary["global_peak_strain"]) == (run, EXPECTED_PEAKS)
    selections = [user.get_selection(name) for name in ("componentCombo", "segmentCombo")]
    assert selections == ["Radial strain", "4 basal inferior"]
    assert all(text in user.ui.headlineLabel.text for text in ("46.6 %", "-16.9 %", "-15.8 %"))
    assert np.ptp(rendering.render_bullseye(), axis=-1).max() > 50
    plot = get_plot_view()
    low, high = plot.measure_curve_extent()
    assert (0 <= low < high <= 1, plot.labels[-1], plot.is_legend_outside_axes()) == (True, "4 basal inferior", True)

    user.select_item("chamberCombo", "Right ventricle")
    assert "-22.3 %" in user.ui.headlineLabel.text
    table = layouts.get_view_node(layouts.TABLE_VIEW, "vtkMRMLTableViewNode").GetTableNode()
    assert "-22.3 %" in read_column(table, "Value")


def test_archive_is_hidden_in_the_data_module(run):
    assert (run.wall in list_visible_nodes(), run.archive in list_visible_nodes()) == (True, False)


def test_scene_plays_and_exports(app, logic, run, tmp_path):
    exported = logic.export(run, tmp_path / "out")
    assert (exported.summary["global_peak_strain"], exported.subject) == (EXPECTED_PEAKS, "Study 7")
    assert "<svg" in exported.report_path.read_text(encoding="utf-8")
    run.browser.SetSelectedItemNumber(2)
    assert list(run.chambers) == ["left_ventricle", "right_ventricle"]
    for name, chamber in run.chambers.items():
        points_lps = slicer.util.arrayFromModelPoints(chamber.wall) * LPS_TO_RAS
        np.testing.assert_allclose(points_lps, exported.chambers[name].wall.points[2], atol=1e-3)
    point = exported.wall.points[0, 0].astype(float)
    tracked_point = run.motion.GetTransformToParent().TransformPoint(point * LPS_TO_RAS)
    np.testing.assert_allclose(tracked_point * LPS_TO_RAS, exported.track(point, 2), atol=1e-3)

    assert app.layoutManager().layoutLogic().GetLayoutNode().GetViewArrangement() == layouts.FIRST_LAYOUT_ID + 3
    assert [view.get_parameter("Name") for view in run.long_axis] == ["2-chamber", "3-chamber", "4-chamber"]
    for view in run.long_axis:
        frames = [slicer.util.arrayFromVolume(view.get_node("ImageFrames").GetNthDataNode(frame)) for frame in (0, 2)]
        assert [np.array_equal(slicer.util.arrayFromVolume(view.image), frame) for frame in frames] == [False, True]
        points_lps = slicer.util.arrayFromModelPoints(view.contours).reshape(-1, 2, 3).mean(1) * LPS_TO_RAS
        endocardium = points_lps[slicer.util.arrayFromModelPointData(view.contours, "layer")[::2] == 0]
        expected = np.concatenate(exported.view_contours(2, view.index).endocardium)
        np.testing.assert_allclose(endocardium, expected, atol=1e-3)

    reloaded = logic.load(exported.folder, run.cine, long_axis=logic.parameters.inputs.long_axis)
    assert (reloaded.cine, reloaded.warnings, all(view.image for view in reloaded.long_axis)) == (run.cine, [], True)
    run.motion_frames.SetDataNodeAtValue(run.motion_to(1), "2")
    with pytest.raises(InputError, match="changed"):
        logic.export(run, tmp_path / "changed")
