"""The panel with the built-in segmenter."""

from dataclasses import replace

import numpy as np
import pytest
from support.slicer_app.scene import add_heart
from support.studies import load_study, modify_study
from WarpPINNFibersSlicer import installer
from WarpPINNFibersSlicer.scene.cine import add_cine
from WarpPINNFibersSlicer.scene.inputs import write_inputs
from WarpPINNFibersSlicer.scene.playback import get_or_create_browser, get_proxy
from WarpPINNFibersSlicer.scene.segmentation import paint_segment, sample_segment

from WarpPINNFibersLib import Settings


def compute_dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def select_cine(user, cine):
    node = add_cine(cine, "Cine")
    user.select_item("cineSelector", node.GetName())
    user.wait_until_idle()
    return node


def test_apply_without_segmentation_allows_contour_correction(app, user, heart, short_fit_settings, tmp_path):
    select_cine(user, heart.study.stack)
    assert (user.get_selection("segmentationSelector"), user.get_selection("referenceFrameCombo")) == (
        "Automatic",
        "2 (automatic)",
    )
    assert not user.ui.myocardiumCombo.visible
    user.click("correctContoursButton")
    assert "Press Apply first" in user.message
    user.ui.settingsFileEdit.setCurrentPath(str(short_fit_settings))
    run = user.click_apply()
    assert (run.summary["segmenter"]["labels"], list(run.chambers)) == (True, ["left_ventricle", "right_ventricle"])
    assert -25 < run.summary["global_peak_strain"]["circumferential"] < -8

    frame = heart.truth.end_systole_frame
    user.ui.seekWidget.setSelectedItemNumber(frame)
    user.click("correctContoursButton")
    user.widget.enter()  # On return from Segment Editor, the correction must not become the input segmentation.
    user.wait_until_idle()
    assert (user.get_selection("segmentationSelector"), user.ui.applyButton.enabled) == ("Automatic", True)
    study = load_study(write_inputs(user.logic.parameters.inputs, tmp_path))
    guide, expected, grid = study.guides[frame].labels, heart.labels_at(frame), heart.study.stack.grid
    assert guide.myocardium.any((1, 2)).sum() == 1
    for part in ("cavity", "right_ventricle"):
        assert (
            grid.interpolate_values(
                getattr(expected, part) * 1.0, study.stack.grid.compute_voxel_centres(getattr(guide, part))
            ).mean()
            > 0.7
        )


def test_segment_creates_editable_node(app, user, heart, tmp_path):
    cine, grid = select_cine(user, heart.study.stack), heart.study.stack.grid
    user.click("segmentButton")
    user.wait_until_idle()
    node = user.logic.parameters.inputs.segmentation
    assert [user.get_selection("segmentationSelector"), user.get_selection("referenceFrameCombo")] == [
        "Automatic segmentation",
        "2",
    ]
    wall_id = node.GetSegmentation().GetSegmentIdBySegmentName("LV myocardium")
    automatic_mask = sample_segment(node, wall_id, grid.compute_voxel_centres()).reshape(grid.shape)
    assert compute_dice(automatic_mask, heart.study.labels.myocardium) > 0.75

    get_or_create_browser(cine).SetSelectedItemNumber(5)
    user.click("editSegmentationButton")
    editor_state = (
        app.segment_editor.segmentation,
        app.segment_editor.volume,
        get_or_create_browser(cine).GetSelectedItemNumber(),
    )
    assert editor_state == (node, get_proxy(cine), 2)
    dilated_mask = automatic_mask | np.roll(automatic_mask & ~heart.study.labels.cavity, 1, 1)
    paint_segment(node, wall_id, dilated_mask, grid)
    study = load_study(write_inputs(user.logic.parameters.inputs, tmp_path), Settings(segmenter="none"))
    assert study.labels.myocardium.sum() == pytest.approx(dilated_mask.sum(), rel=0.03) != automatic_mask.sum()


def test_automatic_selection_persists_on_enter(user, heart):
    inputs = add_heart(modify_study(heart.study, long_axis=()))
    user.widget.enter()
    assert user.logic.parameters.inputs == inputs
    user.select_item("segmentationSelector", "Automatic")
    user.widget.enter()
    assert user.logic.parameters.inputs.segmentation is None


def test_check_requests_segmentation_without_heart_or_segmenter(user, heart):
    noise = np.random.default_rng(0).random(heart.study.stack.frames.shape, np.float32)
    select_cine(user, replace(heart.study.stack, frames=noise))
    assert (user.status.endswith("(In this panel: Inputs > Segmentation)"), user.ui.applyButton.enabled) == (
        True,
        False,
    )
    user.select_item("segmenterCombo", "none")
    user.wait_until_idle()
    assert "switched off" in user.status


def test_apply_is_enabled_before_torch_is_installed(user, heart, monkeypatch):
    monkeypatch.setattr(installer, "find_spec", lambda name: None)
    select_cine(user, heart.study.stack)
    assert (user.status, user.ui.applyButton.enabled, user.ui.segmentButton.enabled) == ("", True, True)
