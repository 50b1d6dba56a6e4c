import shutil

import pytest
from support.cohorts import FAST_SETTINGS, FAST_SETTINGS_TOML, list_workers
from support.known_motions import build_true_case

from WarpPINNFibersLib.cohort.batch import analyse_cohort
from WarpPINNFibersLib.cohort.digest import build_digest
from WarpPINNFibersLib.phantoms.heart import synthetic_heart

MANIFEST = """\ufeffStrain study, saved from a spreadsheet;;;;;
Subject;CINE;Segmentation;Reference Frame;Group;Status
007;Jane Doe/cine.nii.gz;Jane Doe/segmentation.nii.gz;0;control;=1+1
;;;;;
broken;broken/cine.nii.gz;Jane Doe/segmentation.nii.gz;0;control;
../../<i>Zoë</i>;dilated\\cine.nii.gz;dilated\\segmentation.nii.gz;0,0;DCM;-3,5
absent;John Roe/cine.nii.gz;Jane Doe/segmentation.nii.gz;0;DCM;
7;thick/cine.nii.gz;thick/segmentation.nii.gz;0;control;a
"""


@pytest.fixture(scope="session")
def study_directory(tmp_path_factory):
    """Three small synthetic hearts, one truncated cine and one missing cine."""
    directory = tmp_path_factory.mktemp("cohort") / "my study"
    for name, variant in (("Jane Doe", "normal"), ("dilated", "dilated"), ("thick", "hypertrophic")):
        synthetic_heart(variant, frames=5, pixel_mm=2.5).write(directory / name)
    (directory / "broken").mkdir()
    (directory / "broken/cine.nii.gz").write_bytes((directory / "Jane Doe/cine.nii.gz").read_bytes()[:2000])
    (directory / "manifest.csv").write_text(MANIFEST, encoding="utf-8")
    (directory / "quick.toml").write_text(FAST_SETTINGS_TOML)
    return directory


@pytest.fixture(scope="session")
def worker_pids():
    """The PIDs of all workers that the reference batch started."""
    return set()


@pytest.fixture(scope="session")
def reference_batch(study_directory, worker_pids):
    """An uninterrupted batch with two workers."""

    def record_workers(stage, fraction):
        worker_pids.update(worker.pid for worker in list_workers())

    return analyse_cohort(
        study_directory / "manifest.csv", study_directory / "out", FAST_SETTINGS, jobs=2, progress=record_workers
    )


@pytest.fixture(scope="session")
def ground_truth_result(tmp_path_factory):
    """A result built from the true motion of both ventricles, without a fit."""
    return build_true_case().add_right_ventricle().save_result(tmp_path_factory.mktemp("true") / "result")


@pytest.fixture(scope="session")
def digest(ground_truth_result):
    return build_digest(ground_truth_result)


@pytest.fixture
def study_copy(reference_batch, study_directory, tmp_path):
    """A modifiable copy of the inputs and the completed batch."""
    return shutil.copytree(study_directory, tmp_path / "moved")
