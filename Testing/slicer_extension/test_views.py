"""The content of the layout: the plot, the bull's-eye, the walls, and the contours in every view."""

from dataclasses import replace

import numpy as np
import pytest
import slicer
from support.slicer_app import rendering
from support.slicer_app.application import PIXEL_RATIO
from support.slicer_app.plot_view import get_plot_view
from support.slicer_app.scene import LPS_TO_RAS, add_heart, read_column, save_and_reopen_scene
from WarpPINNFibersSlicer.scene.cine import add_cine
from WarpPINNFibersSlicer.scene.run import Run
from WarpPINNFibersSlicer.views import layouts
from WarpPINNFibersSlicer.views.layouts import get_view_node

SYSTOLE_FRAME = 4
BASAL_INFERIOR = (150, 270)
"""Segment 4, in the bull's-eye's own units."""


@pytest.fixture
def inputs(case):
    return add_heart(case.study)


@pytest.fixture
def run(logic, result, inputs):
    logic.select_cine(inputs.cine)
    logic.show(run := logic.load(result.folder, inputs.cine, long_axis=inputs.long_axis))
    run.browser.SetSelectedItemNumber(SYSTOLE_FRAME)
    return run


def find_magenta_pixels(pixels):
    red, green, blue = np.moveaxis(pixels.astype(int), -1, 0)
    return (red > 180) & (green < 50) & (blue > 90)


def test_wall_and_bullseye_show_selected_component(logic, run):
    with rendering.open_3d_view(layouts.WALL_VIEW, (300, 300)) as render:
        without_legend = render()
        logic.show(run)
        assert (render()[:50] != without_legend[:50]).any()
        for component, sign in (("circumferential", -1), ("radial", 1)):  # Blue shortens and red lengthens.
            logic.show_component(run, component)
            for pixels in (render()[140:190, 140:170], rendering.render_bullseye()[110:330, 130:350]):
                red, _, blue = pixels.mean((0, 1))
                assert sign * (red - blue) > 30


def test_plot_axes_fit_each_component(logic, run):
    plot = get_plot_view()
    for component in ("circumferential", "radial", "longitudinal"):
        logic.show_component(run, component)
        low, high = plot.measure_curve_extent()
        assert 0 <= low < 0.2 and 0.8 < high <= 1
        assert run.chart.GetPlotSeriesNode().GetYColumnName() == f"{component} global wall"


@pytest.mark.parametrize("size", [(320, 240), (800, 240)])
def test_plot_legend_does_not_cover_curves(run, result, size):
    assert get_plot_view().is_legend_outside_axes(size)
    assert run.chart.GetXAxisRange() == pytest.approx((0, result.measurements.times_ms[-1]))


@pytest.mark.parametrize("size", [(200, 400), (500, 250)])
def test_bullseye_is_uncropped_and_circular_at_high_dpi(run, size):
    pixels = rendering.render_bullseye(size)
    assert pixels.shape[:2] == (size[1] * PIXEL_RATIO, size[0] * PIXEL_RATIO)
    is_foreground = pixels.min(-1) < 200
    assert not (is_foreground[[0, -1]].any() or is_foreground[:, [0, -1]].any())
    zoom = PIXEL_RATIO * min(size[0] / 300, size[1] / 356)
    is_coloured = np.ptp(pixels, axis=-1) > 30
    top = np.flatnonzero(is_coloured.any(1))[0]
    rows, columns = np.nonzero(is_coloured[top : top + round(250 * zoom)])
    assert (np.ptp(rows), np.ptp(columns)) == pytest.approx((240 * zoom, 240 * zoom), rel=0.03)


def test_bullseye_click_highlights_segment_in_all_views(user, run, result):
    plot = get_plot_view()
    rendering.get_bullseye_widget().resize(500, 250)
    user.click_bullseye(*BASAL_INFERIOR)
    assert user.get_selection("segmentCombo") == "4 basal inferior"
    save_and_reopen_scene()
    run = user.run

    assert find_magenta_pixels(plot.render()).sum() > 500
    assert run.chart.GetNthPlotSeriesNode(4).GetYColumnName() == "circumferential aha4 wall"
    rows, columns = np.nonzero(find_magenta_pixels(rendering.render_bullseye((300, 356))))
    assert np.array([columns.mean(), rows.mean()]) / PIXEL_RATIO == pytest.approx(BASAL_INFERIOR, abs=10)
    highlight_filter = run.get_node("Highlight").GetOutputMeshConnection().GetProducer()
    highlight_filter.Update()
    centre = np.reshape(highlight_filter.GetOutputDataObject(0).GetBounds(), (3, 2)).mean(1) * LPS_TO_RAS
    assert np.linalg.norm(centre - result.wall.points[SYSTOLE_FRAME, result.wall.segment == 4].mean(0)) < 4
    with rendering.open_3d_view(layouts.WALL_VIEW, (300, 300)) as render:
        assert find_magenta_pixels(render())[:170, 100:200].sum() > 300  # The camera faces the segment.
        user.click_bullseye(*BASAL_INFERIOR)
        assert not (
            find_magenta_pixels(render()).any()
            or find_magenta_pixels(plot.render()).any()
            or find_magenta_pixels(rendering.render_bullseye()).any()
        )
    assert user.get_selection("segmentCombo") == "None"


def test_contours_are_rendered_on_stack(run):
    with rendering.open_slice_view(size=(200, 200)) as render:
        pixels = render().astype(int)
    assert pixels[100, 100].min() > 150  # The blood pool.
    assert (np.ptp(pixels, axis=-1) > 80).sum() > 300  # Only the contours and the labels are coloured.


def test_long_axis_views_are_synchronised_with_contours(app, run, case, result):
    save_and_reopen_scene()
    (run,) = Run.find_all()
    assert app.layoutManager().layoutLogic().GetLayoutNode().GetViewArrangement() == layouts.FIRST_LAYOUT_ID + 3
    for tag, view, cine in zip(layouts.LONG_AXIS_VIEWS, run.long_axis, case.study.long_axis, strict=True):
        frame = case.study.find_nearest_view_frames(cine)[SYSTOLE_FRAME]
        np.testing.assert_array_equal(slicer.util.arrayFromVolume(view.image), cine.frames[frame])
        assert get_view_node(tag, "vtkMRMLSliceNode").GetLayoutLabel() == result.geometry.view_names[view.index]
        points = slicer.util.arrayFromModelPoints(view.contours).reshape(-1, 2, 3).mean(1) * LPS_TO_RAS
        endocardium = points[slicer.util.arrayFromModelPointData(view.contours, "layer")[::2] == 0]
        expected = np.concatenate(result.view_contours(SYSTOLE_FRAME, view.index).endocardium)
        np.testing.assert_allclose(endocardium, expected, atol=1e-3)
    with rendering.open_slice_view(tag, (200, 200)) as render:
        pixels = render().astype(int)
    assert pixels[100, 100].min() > 150
    red, green, blue = np.moveaxis(pixels, -1, 0)
    rows, columns = np.nonzero((red > 200) & (green > 200) & (blue < 120))
    assert len(rows) > 150
    assert np.ptp(columns[rows > rows.max() - 8]) < np.ptp(columns[rows < rows.min() + 20])  # The apex is down.


def test_unmatched_view_has_no_contours(app, logic, case, result, inputs):
    view = case.study.long_axis[0]
    shifted_view = add_cine(
        replace(view, grid=replace(view.grid, origin=view.grid.origin + 9 * view.grid.normal)), "View"
    )
    logic.show(run := logic.load(result.folder, inputs.cine, long_axis=[shifted_view, inputs.long_axis[2]]))
    assert [bool(view.image) for view in run.long_axis] == [False, False, True]
    assert [view.contours.GetDisplayNode().GetVisibility2D() for view in run.long_axis] == [False, False, True]
    assert app.layoutManager().layoutLogic().GetLayoutNode().GetViewArrangement() == layouts.FIRST_LAYOUT_ID + 1


def test_right_ventricle_has_wall_contours_curves_and_values(run, user, result):
    user.select_item("componentCombo", "Radial strain")
    user.select_item("chamberCombo", "Right ventricle")
    save_and_reopen_scene()
    user.process_events()
    nodes, expected = user.run.chambers["right_ventricle"], result.chambers["right_ventricle"]
    assert user.list_items("componentCombo") == ["Circumferential strain", "Longitudinal strain"]
    user.select_item("componentCombo", "Longitudinal strain")
    assert expected.measurements.key_values["peak_longitudinal_strain"].text in user.ui.peakLabel.text

    assert get_view_node(layouts.PLOT_VIEW, "vtkMRMLPlotViewNode").GetPlotChartNode() is nodes.chart
    curve = read_column(nodes.strain_curves, nodes.chart.GetPlotSeriesNode().GetYColumnName())
    np.testing.assert_allclose(curve, expected.measurements.strain_curve("longitudinal").values, atol=1e-3)
    table = get_view_node(layouts.TABLE_VIEW, "vtkMRMLTableViewNode").GetTableNode()
    tapse = expected.measurements.key_values["tricuspid_excursion"]
    assert read_column(table, "Value")[read_column(table, "Measurement").index(tapse.label)] == f"{tapse.text} mm"
    np.testing.assert_allclose(
        slicer.util.arrayFromModelPoints(nodes.wall) * LPS_TO_RAS, expected.wall.points[SYSTOLE_FRAME], atol=1e-3
    )
    assert nodes.wall.GetDisplayNode().GetActiveScalarName() == "longitudinal_strain"
    assert set(slicer.util.arrayFromModelPointData(user.run.contours, "layer")) == {0, 1, 2}

    user.logic.show_component(user.run, "fiber")
    user.process_events()
    assert (user.get_selection("chamberCombo"), nodes.wall.GetDisplayNode().GetScalarVisibility()) == (
        "Left ventricle",
        False,
    )
