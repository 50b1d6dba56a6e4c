import os
import socket
import sys
from contextlib import nullcontext
from unittest.mock import Mock

import dask
import psutil
import pytest
from distributed import Client, LocalCluster
from support.cohorts import FAST_SETTINGS, wait_until

from WarpPINNFibersLib import InputError, Inputs
from WarpPINNFibersLib.cohort.batch import analyse_cohort
from WarpPINNFibersLib.cohort.run import dask_workers
from WarpPINNFibersLib.cohort.run.task import Outcome, SubjectTask, run_task


def test_worker_loss_gives_identical_tables(reference_batch, study_directory, tmp_path):
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1, "memory_limit": 0}
    with (
        LocalCluster(n_workers=2, silence_logs=50, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        killed_pids = []

        def kill_busy_worker(stage, fraction):
            if not killed_pids:
                wait_until(lambda: list(tmp_path.glob("batch-records/*.lock")) and any(client.processing().values()))
                busy_address = max(client.processing().items(), key=lambda worker: len(worker[1]))[0]
                killed_pids.append(
                    next(nanny.pid for nanny in cluster.workers.values() if nanny.worker_address == busy_address)
                )
                psutil.Process(killed_pids[0]).kill()

        manifest = study_directory / "manifest.csv"
        cohort = analyse_cohort(
            manifest, tmp_path, FAST_SETTINGS, scheduler=cluster.scheduler_address, progress=kill_busy_worker
        )
    assert killed_pids
    assert cohort.failures == reference_batch.failures
    for path in (reference_batch.table, reference_batch.segments):
        assert (tmp_path / path.name).read_bytes() == path.read_bytes()


def test_task_reports_version_mismatch_and_missing_output_directory(tmp_path):
    assert (
        "version"
        in run_task(SubjectTask("a", "a", Inputs("c", "s"), FAST_SETTINGS, str(tmp_path), version="0.0")).reason
    )
    assert (
        "cannot access the output directory"
        in run_task(SubjectTask("a", "a", Inputs("c", "s"), FAST_SETTINGS, str(tmp_path / "missing"))).reason
    )
    assert list(tmp_path.iterdir()) == []


def test_missing_dask_error_gives_install_command(study_directory, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"dask\[distributed\]"):
        analyse_cohort(study_directory / "manifest.csv", tmp_path, FAST_SETTINGS, scheduler="unused")


def test_unreachable_scheduler_error_names_address(study_directory, tmp_path):
    with socket.socket() as bound_socket, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        bound_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{bound_socket.getsockname()[1]}"
        with pytest.raises(InputError, match=f"No Dask scheduler responds at '{address}'"):
            analyse_cohort(study_directory / "manifest.csv", tmp_path, FAST_SETTINGS, scheduler=address)


def test_scheduler_shutdown_fails_pending_subjects(study_directory, tmp_path):
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with dask.config.set({"distributed.comm.timeouts.connect": "1s"}), LocalCluster(n_workers=0, **options) as cluster:
        address = cluster.scheduler_address
        cohort = analyse_cohort(
            study_directory / "manifest.csv",
            tmp_path,
            FAST_SETTINGS,
            scheduler=address,
            progress=lambda *_: cluster.close(),
        )
    assert "the scheduler stopped" in cohort.failures["007"]


def build_tasks(*names):
    return [SubjectTask(name, name, Inputs("c", "s"), FAST_SETTINGS, "unused") for name in names]


def test_crashing_subject_does_not_fail_subject_queued_behind_it(monkeypatch):
    def run_stub_task(task):
        if task.subject_id == "crash":
            os._exit(1)
        return Outcome(task.directory_name, "computed")

    monkeypatch.setattr(dask_workers, "run_task_exclusively", run_stub_task)
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1, "memory_limit": 0}
    outcomes = []
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(n_workers=1, silence_logs=50, **options) as cluster,
        dask_workers.start_dask_workers(build_tasks("crash", "valid"), cluster.scheduler_address) as poll,
    ):
        wait_until(lambda: outcomes.extend(poll()) or len(outcomes) == 2)
    assert {outcome.directory_name: outcome.status for outcome in outcomes} == {"crash": "failed", "valid": "computed"}
    assert "out of memory" in next(outcome.reason for outcome in outcomes if outcome.status == "failed")


@pytest.mark.parametrize("status", ["lost", "finished"])
def test_lost_value_does_not_delay_other_outcomes(monkeypatch, status):
    """The client may or may not have been notified of the loss before it fetches the value."""

    def build_future(name):
        future = Mock(status="finished")
        future.cancelled.return_value = False
        future.done.side_effect = lambda: future.status == "finished"
        future.result.return_value = Outcome(name, "computed")
        future.add_done_callback.side_effect = lambda callback: callback(future)
        return future

    def raise_timeout(timeout=None):
        assert timeout is not None, "Dask blocks here until the task has been recomputed."
        raise TimeoutError

    futures = [build_future("a"), build_future("b")]
    futures[0].status, futures[0].result.side_effect = status, raise_timeout
    monkeypatch.setattr("distributed.Client", lambda *_, **__: nullcontext(Mock(map=Mock(return_value=futures))))
    with dask_workers.start_dask_workers(build_tasks("a", "b"), "unused") as poll:
        assert poll() == [Outcome("b", "computed")]
        futures[0].status, futures[0].result.side_effect = "finished", None
        assert poll() == [Outcome("a", "computed")]
    assert [future.release.call_count for future in futures] == [1, 1]
