"""The panel's .ui file, operated as a user would."""

import json
import re
import sys
import types
from dataclasses import fields, replace
from html import escape
from pathlib import Path

import numpy as np
import pytest
import slicer
from support import worker_tasks
from support.slicer_app import rendering
from support.slicer_app.pythonqt import DesktopServices
from support.slicer_app.scene import (
    LPS_TO_RAS,
    add_heart,
    get_node_ids,
    list_temporary_files,
    read_column,
    save_and_reopen_scene,
)
from support.studies import load_study, modify_study
from WarpPINNFibersSlicer import installer
from WarpPINNFibersSlicer.panel.messages import get_field_locations
from WarpPINNFibersSlicer.scene.inputs import NodeInputs, write_inputs
from WarpPINNFibersSlicer.scene.playback import get_or_create_browser, get_proxy
from WarpPINNFibersSlicer.scene.run import Run
from WarpPINNFibersSlicer.views import layouts
from WarpPINNFibersSlicer.views.show import get_slice_centre_ras
from WarpPINNFibersSlicer.worker import tasks

from WarpPINNFibersLib import InputError, Inputs, Settings, analyse, load_result
from WarpPINNFibersLib.settings import METHODS
from WarpPINNFibersLib.workers.protocol import WorkerError


def select_heart(user, study):
    inputs = add_heart(study)
    user.select_item("cineSelector", inputs.cine.GetName())
    user.select_item("segmentationSelector", inputs.segmentation.GetName())
    user.wait_until_idle()
    return inputs


def test_sample_run_persists_in_reopened_scene(user, short_fit_settings, tmp_path):
    assert (user.ui.applyButton.enabled, "press Sample" in user.status) == (False, True)
    user.click("loadSampleButton")
    user.wait_until_idle()
    detected_values = [user.get_selection(name) for name in ("myocardiumCombo", "cavityCombo", "referenceFrameCombo")]
    assert detected_values == ["LV myocardium (automatic)", "LV cavity (automatic)", "0 (automatic)"]
    user.ui.settingsFileEdit.setCurrentPath(str(short_fit_settings))
    user.set_value("helixEndoSpin", 70)
    user.select_item("referenceFrameCombo", "0")
    inputs = user.logic.parameters.inputs
    modification_times = inputs.segmentation.GetSegmentation().GetMTime(), inputs.cine.GetMTime()

    run = user.click_apply()
    peak = run.summary["global_peak_strain"]
    assert -25 < peak["circumferential"] < -8
    assert (run.summary["settings"]["steps"], run.summary["settings"]["helix_endo_degrees"]) == (60, 70)
    assert (inputs.segmentation.GetSegmentation().GetMTime(), inputs.cine.GetMTime()) == modification_times
    assert slicer.app.layoutManager().layoutLogic().GetLayoutNode().GetViewArrangement() == layouts.FIRST_LAYOUT_ID + 3
    assert layouts.get_view_node("PlotView1", "vtkMRMLPlotViewNode").GetPlotChartNode() is run.chart
    assert layouts.get_view_node("TableView1", "vtkMRMLTableViewNode").GetTableNode() is run.shown_chamber.overview
    assert (
        layouts.get_view_node("Red", "vtkMRMLSliceCompositeNode").GetBackgroundVolumeID()
        == get_proxy(inputs.cine).GetID()
    )

    reference_points = slicer.util.arrayFromModelPoints(run.wall).copy()
    for _ in range(8):
        user.ui.playWidget.onVcrNext()
    assert get_or_create_browser(inputs.cine).GetSelectedItemNumber() == 8
    assert np.linalg.norm(slicer.util.arrayFromModelPoints(run.wall) - reference_points, axis=1).mean() > 2
    user.select_item("componentCombo", "Radial strain")
    user.select_item("fiberColorCombo", "Fiber stretch")
    assert f"{peak['radial']:.1f} %" in user.ui.peakLabel.text
    user.select_item("followSelector", inputs.segmentation.GetName())
    user.click("followButton")
    assert slicer.util.getNode("*moving").GetParentTransformNode() is run.motion
    user.click("exportButton", dialog_answer=tmp_path)

    save_and_reopen_scene()
    user.wait_until_idle()
    assert (user.get_selection("cineSelector"), user.get_selection("referenceFrameCombo")) == ("Synthetic heart", "0")
    assert (user.ui.helixEndoSpin.value, user.get_selection("componentCombo")) == (70, "Radial strain")
    assert user.run.wall.GetDisplayNode().GetActiveScalarName() == "radial_strain"
    assert user.run.fibers.GetDisplayNode().GetActiveScalarName() == "stretch"
    user.click("exportButton", dialog_answer=tmp_path)
    user.click("openReportButton")
    first, second = (load_result(tmp_path / name) for name in ("warppinn-result", "warppinn-result-2"))
    assert first.summary == second.summary
    assert first.summary["global_peak_strain"] == peak
    assert Path(DesktopServices.opened_paths[-1]).read_bytes() == second.report_path.read_bytes()
    slicer.mrmlScene.Clear()
    user.wait_until(lambda: not list_temporary_files())


def test_run_with_views_and_repeats_matches_library(user, heart_files, short_fit_settings, tmp_path):
    views = [user.logic.load_cine(path).cine for path in heart_files.long_axis]
    user.click("loadFileButton", dialog_answer=[heart_files.cine])
    user.wait_until_idle()
    user.select_item("segmentationSelector", slicer.util.loadSegmentation(heart_files.segmentation).GetName())
    for view in views:
        user.ui.longAxisSelector.check(view)
    user.ui.settingsFileEdit.setCurrentPath(str(short_fit_settings))
    user.set_value("repeatsSpin", 2)
    run = user.click_apply()
    expected = analyse(heart_files, tmp_path / "out", Settings.from_toml(short_fit_settings, repeats=2))
    assert run.summary["reference_frame"] == 2
    assert run.summary["global_peak_strain"] == pytest.approx(expected.summary["global_peak_strain"], abs=0.01)
    assert read_column(run.key_values, "SD over repeats")[0] > 0


def test_apply_after_check_builds_reference_anatomy_once(user, heart, short_fit_settings):
    def run_in_worker(task):
        return user.logic.worker.submit(lambda directory: task).wait()

    user.ui.settingsFileEdit.setCurrentPath(str(short_fit_settings))
    run_in_worker(worker_tasks.start_recording_anatomy_builds)
    try:
        select_heart(user, heart.study)
        assert run_in_worker(worker_tasks.list_anatomy_build_sources).count("user") == 1
        assert user.click_apply()
        assert run_in_worker(worker_tasks.list_anatomy_build_sources).count("user") == 1
    finally:
        run_in_worker(worker_tasks.stop_recording_anatomy_builds)


def test_plain_text_warning_in_cine_header_is_displayed(user, heart):
    """Scenes of formats 1 and 2 store a warning's message instead of its code."""
    cine, attribute_name = add_heart(heart.study).cine, "WarpPINNFibers.Header"
    header = json.loads(cine.GetAttribute(attribute_name)) | {"warnings": ["The {times} were guessed."]}
    cine.SetAttribute(attribute_name, json.dumps(header))
    save_and_reopen_scene()
    user.select_item("cineSelector", "Doe^Jane cine")
    user.select_item("segmentationSelector", "Doe^Jane labels")
    user.wait_until_idle()
    assert user.ui.inputWarningsLabel.visible
    assert "Warning: The {times} were guessed." in user.ui.inputWarningsLabel.text.splitlines()


def test_apply_is_disabled_with_library_error(user, heart):
    inputs = add_heart(heart.study)
    user.select_item("cineSelector", get_proxy(inputs.cine).GetName())
    assert user.get_selection("segmentationSelector") == "Automatic"
    user.select_item("segmentationSelector", inputs.segmentation.GetName())
    assert (user.status, user.ui.applyButton.enabled) == ("Checking the inputs…", False)
    user.wait_until_idle()
    assert (user.ui.applyButton.enabled, user.get_selection("referenceFrameCombo")) == (True, "2 (automatic)")
    user.select_item("myocardiumCombo", "LV myocardium")
    user.select_item("cavityCombo", "LV myocardium")
    user.wait_until_idle()
    assert ("chosen for two parts" in user.status, user.ui.applyButton.enabled) == (True, False)
    user.select_item("cavityCombo", "Automatic")
    user.click("loadDicomButton", dialog_answer=slicer.app.bin_directory)
    user.wait_until_idle()
    assert ("is not an image" in user.message, user.ui.applyButton.enabled) == (True, True)
    inputs.segmentation.GetSegmentation().RemoveAllSegments()
    user.wait_until_idle()
    assert "has no segments" in user.status


def test_settings_precedence_is_panel_then_file_then_method(user, short_fit_settings):
    assert user.list_items("methodCombo") == list(METHODS)
    user.set_value("fiberWeightSpin", 3)
    user.select_item("methodCombo", METHODS[-1])
    assert user.logic.parameters.build_settings() == Settings.named(METHODS[-1])
    assert user.ui.elasticWeightSpin.value == pytest.approx(Settings.named(METHODS[-1]).elastic_weight)
    user.ui.settingsFileEdit.setCurrentPath(str(short_fit_settings))
    user.select_item("deviceCombo", "cpu")
    assert user.ui.fiberWeightSpin.value == 0.5
    assert user.logic.parameters.build_settings() == Settings(steps=60, fiber_weight=0.5, device="cpu")
    short_fit_settings.write_text("stepz = 60")
    user.set_value("seedSpin", 1)
    assert "Did you mean 'steps'" in user.status
    user.click("resetSettingsButton")
    assert (user.logic.parameters.build_settings(), user.ui.settingsFileEdit.currentPath) == (Settings(), "")


def test_selecting_another_cine_resets_inputs(user, heart):
    first, second = select_heart(user, heart.study), add_heart(heart.study)
    user.ui.longAxisSelector.check(first.long_axis[1])
    user.select_item("referenceFrameCombo", "2")
    user.click("placeInsertionButton")
    user.place_point(heart.anterior_insertion * LPS_TO_RAS)
    user.select_item("cineSelector", get_proxy(first.cine).GetName())  # The proxy represents the same cine.
    selected_inputs = user.logic.parameters.inputs
    assert (selected_inputs.long_axis, selected_inputs.reference_frame, bool(selected_inputs.insertion_point)) == (
        first.long_axis[1:2],
        2,
        True,
    )
    slicer.mrmlScene.RemoveNode(first.segmentation)
    user.process_events()
    assert user.get_selection("segmentationSelector") == "Automatic"
    user.select_item("cineSelector", second.cine.GetName())
    assert user.logic.parameters.inputs == replace(second, segmentation=None, long_axis=())
    assert user.ui.longAxisSelector.checkedNodes() == []


def test_corrections_are_added_on_current_frame(app, user, case, result, tmp_path):
    inputs, grid, frame = select_heart(user, case.study), case.study.stack.grid, 4
    user.click("loadResultButton", dialog_answer=result.folder)
    user.run.set_reference("Segmentation", inputs.segmentation)  # As after Apply.
    user.click("correctContoursButton")
    assert "This is the reference frame" in user.message
    user.ui.seekWidget.setSelectedItemNumber(frame)
    user.click("correctContoursButton")
    assert (app.selected_module, app.segment_editor.volume) == ("SegmentEditor", get_proxy(inputs.cine))

    start = grid.compute_voxel_centres(case.study.labels.myocardium)[500]
    user.wait_until_idle()
    user.click("addLandmarkButton")
    assert (user.run.browser.GetSelectedItemNumber(), app.segment_editor.segmentation.GetDisplayVisibility()) == (0, 0)
    user.place_point(start * LPS_TO_RAS)
    assert user.run.browser.GetSelectedItemNumber() == frame
    user.place_point(result.track(start, frame) * LPS_TO_RAS)
    user.wait_until_idle()
    assert (user.ui.correctionsList.count, user.ui.applyButton.enabled) == (2, True)

    study = load_study(write_inputs(user.logic.parameters.inputs, tmp_path))
    np.testing.assert_allclose(study.guide_landmarks.target_lps, [result.track(start, frame)])
    (k,) = np.flatnonzero(study.guides[frame].labels.myocardium.any((1, 2)))
    assert k == round(grid.to_index(get_slice_centre_ras() * LPS_TO_RAS)[2])
    assert study.guides[frame].labels.cavity.sum() == pytest.approx(
        case.heart.labels_at(frame).cavity[k].sum(), rel=0.2
    )
    user.ui.correctionsList.setCurrentRow(0)
    user.click("removeCorrectionButton")
    assert [correction.is_contour for correction in user.logic.parameters.inputs.corrections] == [False]


def test_switching_runs_keeps_component(user, result):
    user.click("loadResultButton", dialog_answer=result.folder)
    assert "choose its cine" in user.message
    user.click("loadResultButton", dialog_answer=result.folder)
    user.select_item("componentCombo", "Fiber strain")
    first, second = Run.find_all()
    user.select_item("runCombo", first.name)
    assert (first.wall.GetDisplayVisibility(), second.wall.GetDisplayVisibility()) == (True, False)
    assert first.wall.GetDisplayNode().GetActiveScalarName() == "fiber_strain"
    first.remove()
    user.process_events()
    assert (user.list_items("runCombo"), user.ui.exportButton.enabled) == ([second.name], False)


def test_loading_another_cine_hides_run(user, result, heart_files):
    user.click("loadResultButton", dialog_answer=result.folder)
    run = user.run
    user.click("loadFileButton", dialog_answer=[heart_files.cine])
    user.wait_until_idle()
    assert (user.run, run.contours.GetDisplayVisibility(), user.ui.peakLabel.text) == (None, False, "")
    assert layouts.get_view_node("TableView1", "vtkMRMLTableViewNode").GetTableNode() is None
    assert rendering.render_bullseye().min() == 255


def test_cancel_and_crash_leave_no_nodes_or_files(app, user, heart, monkeypatch):
    select_heart(user, heart.study)
    initial_node_ids = get_node_ids()
    user.click("applyButton")
    user.wait_until(lambda: " left" in user.status)
    assert (user.ui.applyButton.enabled, user.ui.progressBar.visible) == (False, True)
    user.click("cancelButton")
    assert (user.message, get_node_ids(), list_temporary_files()) == (
        "Cancelled. Nothing was kept.",
        initial_node_ids,
        [],
    )
    monkeypatch.setattr(tasks, "analyse_subject", worker_tasks.crash_process)
    user.click("applyButton")
    user.wait_until_idle()
    assert ("stopped unexpectedly" in user.message, get_node_ids(), list_temporary_files()) == (
        True,
        initial_node_ids,
        [],
    )
    assert (user.ui.applyButton.enabled, app.error_log.pop_entries()) == (True, [user.message])


def test_torch_installation_requires_confirmation(app, user, heart, monkeypatch):
    attempts = []

    def install_torch(askConfirmation, torchVersionRequirement):
        user.process_events()
        attempts.append(user.ui.applyButton.enabled)
        if len(attempts) == 1:
            raise RuntimeError("Could not reach the index")
        raise OSError("Installed, but its libraries clash with Qt's")

    monkeypatch.setattr(installer, "find_spec", lambda name: "found" if len(attempts) > 1 else None)
    select_heart(user, heart.study)
    user.click("applyButton")
    assert "Install the PyTorch extension" in user.message
    extension = types.SimpleNamespace(PyTorchUtilsLogic=lambda: types.SimpleNamespace(installTorch=install_torch))
    monkeypatch.setitem(sys.modules, "PyTorchUtils", extension)
    monkeypatch.setattr(app, "confirmation_answer", False)
    user.click("applyButton")
    assert ("Press Apply again" in user.message, attempts, "needs PyTorch" in app.questions[-1]) == (True, [], True)
    app.confirmation_answer = True
    user.click("applyButton")
    assert "Check the internet connection" in user.message
    user.click("applyButton")
    assert (user.message, user.ui.cancelButton.enabled, attempts) == ("", True, [False, False])
    assert len(app.error_log.pop_entries()) == 3
    user.click("cancelButton")


def test_cine_plays_before_first_apply(app, user, heart):
    cine = select_heart(user, heart.study).cine
    user.ui.playWidget.onVcrNext()
    np.testing.assert_array_equal(slicer.util.arrayFromVolume(get_proxy(cine)), heart.study.stack.frames[1])
    assert (user.ui.seekWidget.enabled, user.ui.seekWidget.visible, app.toolbar_browser) == (
        True,
        True,
        get_or_create_browser(cine),
    )
    assert layouts.get_view_node("Red", "vtkMRMLSliceCompositeNode").GetBackgroundVolumeID() == get_proxy(cine).GetID()


def test_message_persists_after_selector_refresh(user, heart):
    user.widget.panel.session.show_message("Read me.")
    user.logic.select_cine(add_heart(heart.study).cine)
    user.process_events()
    assert (user.get_selection("cineSelector"), user.message) == ("Doe^Jane cine", "Read me.")


def test_error_messages_name_panel_fields(user, heart):
    assert {field.name for field in fields(Inputs)} <= get_field_locations().keys()
    form_text = " ".join(str(getattr(getattr(user.ui, name), "text", "")) for name in dir(user.ui) if name[0] != "_")
    words = {word.strip() for location in get_field_locations().values() for word in re.split(r">|,| and ", location)}
    assert [word for word in words if word not in form_text] == []
    select_heart(user, heart.study)
    user.type_text("excludedEdit", "4, 17")
    user.wait_until_idle()
    assert user.status.endswith("(In this panel: Corrections > Excluded segments)")
    assert "--" not in user.status
    user.type_text("excludedEdit", "4-6")
    user.wait_until_idle()
    assert ("such as 4, 10" in user.status, user.ui.applyButton.enabled) == (True, False)


def test_subject_fields_are_applied_to_result(user, case, result, short_fit_settings):
    inputs = select_heart(user, modify_study(case.study, stack=replace(case.study.stack, times_ms=None, beat_ms=None)))
    user.click("loadResultButton", dialog_answer=result.folder)
    user.select_item("segmentCombo", "10 mid inferior")
    user.click("excludeCheckBox")
    assert user.ui.excludedEdit.text == "10"
    user.type_text("excludedEdit", "4, 10")
    user.type_text("subjectEdit", "Study 7")
    user.select_item("wholeVentricleCombo", "The slices cover it")
    for name, number in (("heartRateSpin", 75), ("heightSpin", 180), ("weightSpin", 80)):
        user.set_value(name, number)
    user.ui.settingsFileEdit.setCurrentPath(str(short_fit_settings))
    run = user.click_apply()

    values = run.summary["values"]
    assert read_column(run.strain_curves, "time_ms")[1] == pytest.approx(800 / case.study.frame_count)
    assert values["end_diastolic_volume"] / values["end_diastolic_volume_index"] == pytest.approx(2.0, abs=0.02)
    is_finite = [np.isfinite(read_column(run.strain_curves, f"radial aha{number} wall")).all() for number in (4, 9, 10)]
    assert (is_finite, run.summary["subject"]) == ([False, True, False], "Study 7")
    user.select_item("cineSelector", add_heart(case.study).cine.GetName())
    assert user.logic.parameters.inputs == NodeInputs(user.logic.parameters.inputs.cine)
    assert (user.ui.heartRateSpin.text, user.run, inputs.cine.GetScene()) == ("From the files", None, slicer.mrmlScene)


def test_result_warnings_are_displayed_first(user, case, tmp_path):
    case_with_warning = case.add_warning("The <b>times</b> were guessed.")
    user.click("loadResultButton", dialog_answer=case_with_warning.save_result(tmp_path / "result").folder)
    assert user.ui.warningsLabel.text.startswith("Warning: The <b>times</b> were guessed.")
    assert user.ui.warningsLabel.visible and user.ui.warningsLabel.y < user.ui.runCombo.y


def test_results_show_headline_values_above_collapsed_notes(user, result):
    user.click("loadResultButton", dialog_answer=result.folder)
    for name, title in (("left_ventricle", "Left ventricle"), ("right_ventricle", "Right ventricle")):
        user.select_item("chamberCombo", title)
        measurements, html = result.chambers[name].measurements, user.ui.headlineLabel.text
        rows = dict(re.findall(r"<tr><td>([^<]*).*?<b>(.*?)</b>", html))
        assert len(rows) == len(measurements.headline)
        for value in (measurements.key_values[key] for key in measurements.headline):
            expected_text = "Not measured" if value.missing else f"{value.text} {value.unit}".strip()
            assert rows[escape(value.label)] == expected_text
            assert escape(value.missing or value.note or "") in html
    assert user.ui.notesLabel.text.splitlines() == result.summary["notes"]
    assert user.ui.notesSection.collapsed and user.ui.headlineLabel.y < user.ui.notesSection.y


def test_open_report_needs_no_export_and_leaves_no_file(user, case, result, tmp_path):
    assert not user.ui.openReportButton.enabled
    user.click("loadResultButton", dialog_answer=result.folder)
    user.click("openReportButton")
    assert Path(DesktopServices.opened_paths[-1]).read_bytes() == result.report_path.read_bytes()
    user.click("loadResultButton", dialog_answer=case.save_result(tmp_path / "no report").folder)
    user.click("openReportButton")
    assert "has no report" in user.message
    slicer.mrmlScene.Clear()
    assert not list_temporary_files()


def test_check_names_views_unless_user_renamed_them(logic):
    inputs = logic.load_sample()
    assert [view.GetName() for view in inputs.long_axis] == [f"Long axis {n} (Synthetic heart)" for n in (1, 2, 3)]
    inputs.long_axis[1].SetName("LVOT")
    for _ in range(2):
        logic.check(inputs, Settings(segmenter="none"))
        names = [view.GetName() for view in inputs.long_axis]
        assert names == ["2-chamber (Synthetic heart)", "LVOT", "4-chamber (Synthetic heart)"]
    assert get_proxy(inputs.long_axis[0]).GetName() == "2-chamber (Synthetic heart) image"


def test_check_reports_errors_from_building_the_heart(user, heart, tmp_path):
    select_heart(user, heart.study)
    assert user.ui.applyButton.enabled
    (tmp_path / "fibers.nrrd").write_text("Not an image")
    (tmp_path / "settings.toml").write_text(f"fibers = '{tmp_path / 'fibers.nrrd'}'")
    user.ui.settingsFileEdit.setCurrentPath(str(tmp_path / "settings.toml"))
    user.wait_until_idle()
    with pytest.raises(InputError) as run_error:
        user.logic.run(user.logic.parameters.inputs, user.logic.parameters.build_settings())
    assert (user.status.startswith(str(run_error.value)), user.ui.applyButton.enabled) == (True, False)


def test_numpy_replacement_requires_restart(app, user, heart, monkeypatch, tmp_path):
    def install_torch(askConfirmation, torchVersionRequirement):
        """Install another NumPy, as the PyTorch extension does on macOS."""
        (tmp_path / "numpy").mkdir()
        (tmp_path / "numpy/__init__.py").touch()
        (tmp_path / "numpy/version.py").write_text('\nversion = "1.26.0"\n__version__ = version\n')
        monkeypatch.syspath_prepend(tmp_path)

    extension = types.SimpleNamespace(PyTorchUtilsLogic=lambda: types.SimpleNamespace(installTorch=install_torch))
    monkeypatch.setitem(sys.modules, "PyTorchUtils", extension)
    monkeypatch.setattr(installer, "find_spec", lambda name: (tmp_path / "numpy").exists() or None)
    monkeypatch.setattr(app, "restart_count", 0)
    inputs = select_heart(user, heart.study)
    user.click("applyButton")
    assert f"NumPy 1.26.0 was installed while Slicer was running with NumPy {np.__version__}" in user.message
    assert ("Restart now?" in app.questions[-1], app.restart_count, user.ui.cancelButton.enabled) == (True, 1, False)
    monkeypatch.setattr(app, "confirmation_answer", False)
    user.click("applyButton")
    for operation in (lambda: user.logic.install(ask=False), lambda: user.logic.run(inputs)):
        with pytest.raises(WorkerError, match="Restart Slicer"):
            operation()
    assert (app.restart_count, len(app.error_log.pop_entries())) == (1, 2)
