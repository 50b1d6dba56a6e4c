import sys
from pathlib import Path

import pytest
from support.known_motions import build_true_case
from support.slicer_app.application import start_application

APPLICATION = start_application()  # Before the test modules are imported, since they import the extension.


@pytest.fixture(autouse=True)
def app(monkeypatch):
    """Slicer with an empty scene. An entry in the error log, or an exception in a slot, fails the test."""
    import slicer

    monkeypatch.setenv("PATH", APPLICATION.search_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    slot_exceptions = []
    monkeypatch.setattr(sys, "excepthook", lambda error_type, error, traceback: slot_exceptions.append(error))
    APPLICATION.error_log.pop_entries()
    APPLICATION.layoutManager().plot_widgets.clear()
    yield APPLICATION
    slicer.mrmlScene.Clear()
    APPLICATION.processEvents()
    if slot_exceptions:
        raise slot_exceptions[0]
    log_entries = APPLICATION.error_log.pop_entries()
    assert not log_entries, "\n".join(dict.fromkeys(log_entries))


@pytest.fixture(scope="session")
def persistent_worker():
    """A worker that, unlike the shared one, outlives each test's scene, so that torch is imported only once."""
    from WarpPINNFibersSlicer.worker.slicer_worker import SlicerWorker

    worker = SlicerWorker()
    yield worker
    worker.close()


@pytest.fixture
def logic(persistent_worker):
    from WarpPINNFibers import WarpPINNFibersLogic

    return WarpPINNFibersLogic(persistent_worker)


@pytest.fixture
def user(logic, monkeypatch):
    from support.slicer_app.user import User

    user = User(logic)
    yield user
    user.wait_until_idle()
    monkeypatch.setattr(logic.worker, "close", lambda: None)  # Keep the process for the next test.
    user.close()


@pytest.fixture
def short_fit_settings(tmp_path):
    path = tmp_path / "short fit.toml"
    path.write_text("steps = 60\nfiber_weight = 0.5")
    return path


@pytest.fixture(scope="session")
def case():
    """An oblique heart with long-axis views, shifts between its breath-holds, and its true motion."""
    return build_true_case(pixel_mm=2.5, breath_hold_mm=3.0, long_axis=True).add_right_ventricle()


@pytest.fixture(scope="session")
def result(case, tmp_path_factory):
    return case.save_result(tmp_path_factory.mktemp("result"), report=lambda result: "<p>Report</p>")


@pytest.fixture(scope="session")
def heart():
    from WarpPINNFibersLib.phantoms.heart import synthetic_heart

    return synthetic_heart(frames=8, pixel_mm=2.5, realistic=True, long_axis=True, end_diastole_frame=2)


@pytest.fixture(scope="session")
def heart_files(heart, tmp_path_factory):
    return heart.write(tmp_path_factory.mktemp("heart"))
