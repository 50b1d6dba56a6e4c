import errno
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from support.cohorts import FAST_SETTINGS, FAST_SETTINGS_TOML, is_alive, list_workers, read_rows, wait_until

from WarpPINNFibersLib import InputError, Inputs, load_result
from WarpPINNFibersLib.cli.main import main
from WarpPINNFibersLib.cohort.batch import analyse_cohort
from WarpPINNFibersLib.cohort.run.record import ResultRecord
from WarpPINNFibersLib.cohort.run.task import SubjectTask, run_task
from WarpPINNFibersLib.cohort.subject import Subject
from WarpPINNFibersLib.core.atomic_write import DiskFullError
from WarpPINNFibersLib.phantoms.heart import synthetic_heart

NON_PORTABLE_ID = "../../<i>Zoë</i>"


def build_arguments(directory, output_directory):
    return [
        "batch",
        f"{directory}/manifest.csv",
        "--out",
        str(output_directory),
        "--settings",
        f"{directory}/quick.toml",
        "--jobs",
        "1",
    ]


def remove_failing_subjects(directory):
    lines = (directory / "manifest.csv").read_text(encoding="utf-8").splitlines()
    valid_lines = [line for line in lines if not line.startswith(("broken", "absent"))]
    (directory / "manifest.csv").write_text("\n".join(valid_lines), encoding="utf-8")
    return directory / "manifest.csv"


def build_task(directory, settings=FAST_SETTINGS):
    """Build the task of subject 007, for running in the test's process."""
    inputs = Inputs([directory / "Jane Doe/cine.nii.gz"], directory / "Jane Doe/segmentation.nii.gz", 0)
    return SubjectTask("007", "007", inputs, settings, str(directory / "out"))


def test_batch_reports_failures_and_completes_other_subjects(reference_batch, study_directory):
    assert list(reference_batch.results) == ["007", NON_PORTABLE_ID, "7"]
    assert list(reference_batch.failures) == ["broken", "absent"]
    assert reference_batch.failures["absent"] == "The cine was not found."
    assert all(directory.parent == study_directory / "out/subjects" for directory in reference_batch.results.values())


def test_workers_start_once_and_exit(reference_batch, worker_pids):
    assert len(worker_pids) == 2
    assert list_workers() == []


def test_killed_batch_resumes_with_identical_tables(reference_batch, study_directory, tmp_path, capsys):
    batch = subprocess.Popen([sys.executable, "-m", "WarpPINNFibersLib", *build_arguments(study_directory, tmp_path)])
    try:
        wait_until(lambda: (tmp_path / "batch-records/007.txt").exists())
        (worker,) = list_workers(batch.pid)
        worker.suspend()  # Pauses the batch midway, independently of the machine's speed.
        assert main(build_arguments(study_directory, tmp_path)) == 2
        assert "Another batch" in capsys.readouterr().err
    finally:
        batch.kill()
        batch.wait()
    worker.resume()
    wait_until(lambda: not is_alive(worker))
    assert not (tmp_path / "subjects/7").exists()

    assert main(build_arguments(study_directory, tmp_path)) == 1
    output = capsys.readouterr()
    assert "2 computed, 1 already up to date, 2 failed" in output.out
    assert "'absent' failed: The cine was not found." in output.err
    for path in (reference_batch.table, reference_batch.segments, reference_batch.index):
        assert (tmp_path / path.name).read_bytes() == path.read_bytes()


def test_killed_worker_fails_one_subject_and_is_replaced(study_copy):
    killed_workers = []

    def kill_first_worker(stage, fraction):
        if not killed_workers and (workers := list_workers()):
            killed_workers.append(workers[0])
            workers[0].kill()

    (study_copy / "out/batch-records/007.txt").unlink()
    cohort = analyse_cohort(
        remove_failing_subjects(study_copy), study_copy / "out", FAST_SETTINGS, jobs=1, progress=kill_first_worker
    )
    assert cohort.reused_ids == [NON_PORTABLE_ID, "7"]
    assert "The worker" in cohort.failures["007"]
    assert read_rows(cohort.table)[0]["reason"] == cohort.failures["007"]


def test_progress_exception_stops_workers_and_releases_lock(study_copy):
    def cancel_batch(stage, fraction):
        if list_workers():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        analyse_cohort(
            remove_failing_subjects(study_copy),
            study_copy / "out",
            replace(FAST_SETTINGS, steps=10**6),
            jobs=1,
            progress=cancel_batch,
        )
    assert list_workers() == []
    assert main(build_arguments(study_copy, study_copy / "out")) == 0


def test_script_without_main_guard_runs_once_in_embedded_python(study_copy):
    remove_failing_subjects(study_copy)
    (study_copy / "script.py").write_text(
        "import sys\n"
        "from WarpPINNFibersLib import Settings\n"
        "from WarpPINNFibersLib.cohort.batch import analyse_cohort\n"
        "python, sys.executable = sys.executable, 'SlicerApp-real'\n"
        "cohort = analyse_cohort('manifest.csv', 'out', Settings.from_toml('quick.toml'), python=python)\n"
        "print(len(cohort.reused_ids), 'torch' in sys.modules)\n"
    )
    (study_copy / "pickle.py").write_text("")
    process = subprocess.run(
        [sys.executable, "-P", "script.py"], cwd=study_copy, capture_output=True, text=True, check=True
    )
    assert process.stdout == "3 False\n"


def test_task_recomputes_after_settings_or_inputs_change(study_copy, reference_batch):
    task, record = build_task(study_copy), study_copy / "out/batch-records/007.txt"
    assert run_task(task).status == "reused"

    # Simulate a kill between writing another seed's result and writing its record.
    first_record = record.read_bytes()
    assert run_task(build_task(study_copy, replace(FAST_SETTINGS, seed=1))).status == "computed"
    record.write_bytes(first_record)
    assert run_task(task).status == "computed"
    assert load_result(study_copy / "out/subjects/007").summary["seed"] == 0

    for name in ("cine.nii.gz", "segmentation.nii.gz"):
        (study_copy / "dilated" / name).replace(study_copy / "Jane Doe" / name)
    assert run_task(task).status == "computed"
    assert (study_copy / "out/subjects/007/strain.csv").read_bytes() == (
        reference_batch.results[NON_PORTABLE_ID] / "strain.csv"
    ).read_bytes()


def test_damaged_results_are_quarantined_and_recomputed(study_copy, reference_batch, capsys):
    subjects, hashed_name = study_copy / "out/subjects", reference_batch.results[NON_PORTABLE_ID].name
    (subjects / "007/strain.csv").write_text("my own formulas")
    (subjects / hashed_name / "displacement/frame_002.nrrd").unlink()
    (subjects / "7/summary.json").unlink()
    remove_failing_subjects(study_copy)
    assert main(build_arguments(study_copy, study_copy / "out")) == 0
    output = capsys.readouterr()
    assert "3 computed" in output.out
    assert "Damaged or modified result directories: 2." in output.err
    assert (study_copy / "out/set-aside/007-1/strain.csv").read_text() == "my own formulas"
    for name in ("007", hashed_name, "7"):
        assert (subjects / name / "strain.csv").read_bytes() == (
            reference_batch.index.parent / "subjects" / name / "strain.csv"
        ).read_bytes()


def test_batch_applies_automatic_labels_and_per_subject_options(tmp_path):
    synthetic_heart(frames=2, realistic=True).write(tmp_path)
    (tmp_path / "m.csv").write_text("subject,cine,height,weight,excluded_segments\na,cine.nii.gz,180,80,3 4")
    (tmp_path / "quick.toml").write_text(FAST_SETTINGS_TOML.replace('"none"', '"built-in"'))
    arguments = ["batch", f"{tmp_path}/m.csv", "--out", f"{tmp_path}/out", "--settings", f"{tmp_path}/quick.toml"]
    assert main([*arguments, "--no-fields"]) == 0
    (row,) = read_rows(tmp_path / "out/cohort.csv")
    assert (row["segmentation"], row["excluded_segments"], row["height"]) == ("automatic", "3 4", "180")
    assert float(row["mass_index"]) == pytest.approx(float(row["mass"]) / 2, abs=0.01)
    assert not (tmp_path / "out/subjects/a/displacement").exists()


def test_command_prints_subject_warnings(study_copy, capsys):
    path = study_copy / "out/batch-records/007.txt"
    record = ResultRecord.read(path)
    replace(record, digest=record.digest | {"warnings": ["The labels are off."]}).write(path)
    remove_failing_subjects(study_copy)
    assert main(build_arguments(study_copy, study_copy / "out")) == 0
    assert "Warning for '007': The labels are off." in capsys.readouterr().err


def test_modified_record_triggers_recomputation(study_copy):
    record = study_copy / "out/batch-records/007.txt"
    record.write_bytes(record.read_bytes().replace(b'"frames":5', b'"frames":6'))
    assert run_task(build_task(study_copy)).status == "computed"


def test_no_fields_option_omits_but_never_deletes_fields(study_copy):
    task, fields = build_task(study_copy), study_copy / "out/subjects/007/displacement"
    assert run_task(replace(task, fields=False)).status == "reused"
    assert fields.is_dir()
    task = build_task(study_copy, replace(FAST_SETTINGS, seed=1))
    assert [run_task(replace(task, fields=False)).status for _ in range(2)] == ["computed", "reused"]
    assert not fields.exists()
    assert run_task(task).status == "computed"
    assert fields.is_dir()


def test_full_disk_stops_batch_at_first_subject(study_copy, monkeypatch):
    attempted_ids = []

    @contextmanager
    def start_in_process_workers(tasks, **_):
        yield (
            lambda: (
                attempted_ids.append(tasks[len(attempted_ids)].subject_id) or [run_task(tasks[len(attempted_ids) - 1])]
            )
        )

    def raise_disk_full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    table = (study_copy / "out/cohort.csv").read_bytes()
    monkeypatch.setattr("WarpPINNFibersLib.cohort.batch.start_local_workers", start_in_process_workers)
    for module_name in ("atomic_write", "output_manifest"):
        monkeypatch.setattr(f"WarpPINNFibersLib.core.{module_name}.create_staging_directory", raise_disk_full)
    with pytest.raises(DiskFullError, match="disk is full"):
        analyse_cohort(remove_failing_subjects(study_copy), study_copy / "out", replace(FAST_SETTINGS, seed=1))
    assert attempted_ids == ["007"]
    assert (study_copy / "out/cohort.csv").read_bytes() == table
    assert not (study_copy / "out/set-aside").exists()


def test_failure_reason_names_column_and_omits_series_listing(study_copy, monkeypatch):
    def raise_input_error(*_, **__):
        raise InputError("Two stacks could be the cine.\n  stack1: Smith rest", option="series")

    monkeypatch.setattr("WarpPINNFibersLib.pipeline.analyse", raise_input_error)
    reason = run_task(build_task(study_copy, replace(FAST_SETTINGS, seed=5))).reason
    assert reason.startswith("Two stacks could be the cine. (Manifest column: cine_series)")
    assert "Smith" not in reason


def test_failure_reason_omits_segment_names(study_copy):
    grid = sitk.ReadImage(study_copy / "Jane Doe/segmentation.nii.gz")
    wall = (sitk.GetArrayFromImage(grid) == 2).astype(np.uint8)
    image = sitk.GetImageFromArray(np.stack([wall, np.roll(wall, 28, -1)], -1), isVector=True)
    image.CopyInformation(grid)
    for n in range(2):
        for key, value in {"ID": f"S{n}", "Name": f"Smith_{n}", "LabelValue": "1", "Layer": str(n)}.items():
            image.SetMetaData(f"Segment{n}_{key}", value)
    sitk.WriteImage(image, study_copy / "two.seg.nrrd")
    task = build_task(study_copy)
    outcome = run_task(
        replace(task, inputs=replace(task.inputs, segmentation=study_copy / "two.seg.nrrd", labels={"myocardium": 9}))
    )
    assert outcome.status == "failed"
    assert "segmentation_labels" in outcome.reason
    assert "Smith" not in outcome.reason


@pytest.mark.parametrize("path", ["loop", "~no_such_user/x", "x" * 5000, "manifest.csv/x"])
def test_unresolvable_path_exits_2(study_copy, monkeypatch, path):
    monkeypatch.chdir(study_copy)
    (study_copy / "loop").symlink_to("loop")
    for arguments in (["batch", "manifest.csv", "--out", path], ["batch", path, "--out", "out"], ["export", path]):
        assert main(arguments) == 2


def test_failed_subject_has_no_values_but_keeps_earlier_result(study_copy):
    summary = (study_copy / "out/subjects/7/summary.json").read_bytes()
    (study_copy / "thick/cine.nii.gz").unlink()
    cohort = analyse_cohort(remove_failing_subjects(study_copy), study_copy / "out", FAST_SETTINGS, jobs=1)
    assert [row["quality"] != "" for row in read_rows(cohort.table)] == [True, True, False]
    assert (study_copy / "out/subjects/7/summary.json").read_bytes() == summary


def test_unexpected_error_is_recorded_without_paths(study_copy, monkeypatch):
    def raise_runtime_error(inputs, *_, **__):
        raise RuntimeError(f"Cannot read {inputs.cine[0]},\nnor '{study_copy / 'Jane Doe' / 'IM_Doe_1'}'")

    monkeypatch.setattr("WarpPINNFibersLib.pipeline.analyse", raise_runtime_error)
    outcome = run_task(build_task(study_copy, replace(FAST_SETTINGS, seed=5)))
    assert (outcome.status, outcome.reason) == ("failed", "RuntimeError: Cannot read <cine>, nor '<directory>'")


def test_modified_table_is_backed_up(study_copy):
    manifest, table = remove_failing_subjects(study_copy), study_copy / "out/cohort.csv"
    table.write_text("my own columns")
    for _ in range(2):
        analyse_cohort(manifest, study_copy / "out", FAST_SETTINGS, jobs=1)
    assert [path.read_text() for path in (study_copy / "out").glob("*edited*")] == ["my own columns"]
    assert len(read_rows(table)) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"jobs": 0}, "1 or more"),
        ({"jobs": 2, "scheduler": "unused"}, "either"),
        ({"python": "no-such-python"}, "'no-such-python' was not found"),
        ({"settings": replace(FAST_SETTINGS, fibers="fibers.nrrd")}, "one heart"),
        ({"settings": replace(FAST_SETTINGS, segmenter="lost.npz")}, "weights"),
        ({"subjects": []}, "no subjects"),
        ({"subjects": [Subject("a", Inputs("nowhere", "nothing"))]}, "No subject can be analysed"),
        ({"subjects": [Subject(name, Inputs("", "")) for name in "aA"]}, "duplicate"),
    ],
)
def test_invalid_batch_writes_no_files(study_directory, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        analyse_cohort(
            **{"subjects": study_directory / "manifest.csv", "out": tmp_path / "out", "settings": FAST_SETTINGS}
            | options
        )
    assert list(tmp_path.iterdir()) == []


def test_batch_never_overwrites_foreign_files(study_copy):
    (study_copy / "index.html").write_text("mine")
    with pytest.raises(InputError, match=r"index\.html"):
        analyse_cohort(study_copy / "manifest.csv", study_copy, FAST_SETTINGS)
    with pytest.raises(InputError, match="overwrite the manifest"):
        analyse_cohort((study_copy / "manifest.csv").rename(study_copy / "cohort.csv"), study_copy, FAST_SETTINGS)
    assert not (study_copy / "batch-records").exists()
