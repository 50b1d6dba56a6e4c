"""The logic without the panel."""

import gc
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import slicer
from support.slicer_app.scene import add_heart, get_node_ids
from WarpPINNFibersSlicer import installer

from WarpPINNFibersLib import load_result
from WarpPINNFibersLib.workers.protocol import WorkerError

MANUAL = Path(__file__).parents[2] / "docs" / "slicer.md"
NO_MAIN_WINDOW = "from support.slicer_app.application import start_application; start_application(main_window=False)"
FINAL_ASSERTIONS = """
import sys
from pathlib import Path
import numpy as np
from support.slicer_app.scene import list_temporary_files
from WarpPINNFibersSlicer.scene.coordinates import read_displacement_field
assert not list(Path("cohort").rglob("frame_*")) and np.abs(read_displacement_field(run.motion_to(5)).vectors).max() > 5
assert run.cine is inputs.cine and not cohort.failures and not list_temporary_files() and "torch" not in sys.modules
"""


def test_manual_examples_run_without_main_window(heart_files, tmp_path):
    for subject in ("007", "008"):
        shutil.copytree(heart_files.cine.parent, tmp_path / subject)
    (tmp_path / "settings.toml").write_text("steps = 40")
    (tmp_path / "manifest.csv").write_text("subject,cine,segmentation\n008,008/cine.nii.gz,008/segmentation.nii.gz")
    examples = re.findall(r"```python\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)
    script = "\n".join([NO_MAIN_WINDOW, *examples, FINAL_ASSERTIONS])
    process = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    (batch_summary,) = (tmp_path / "cohort").rglob("summary.json")
    loop_peaks, batch_peaks = (
        load_result(path).summary["global_peak_strain"] for path in (tmp_path / "results/008", batch_summary)
    )
    assert loop_peaks == pytest.approx(batch_peaks, abs=0.05)
    assert loop_peaks["circumferential"] < -5


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_memory_is_constant_over_twenty_subjects(logic, case, result):
    def measure_memory_mb(subject_count):
        for _ in range(subject_count):
            logic.show(logic.load(result.folder, add_heart(case.study).cine))
            slicer.mrmlScene.Clear()
        gc.collect()
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6

    result_size_mb = sum(path.stat().st_size for path in result.folder.rglob("*")) / 1e6
    baseline_mb, node_ids = measure_memory_mb(5), get_node_ids()
    assert measure_memory_mb(15) - baseline_mb < 3 * result_size_mb
    assert get_node_ids() == node_ids


def test_run_without_torch_names_install_method(logic, case, monkeypatch):
    monkeypatch.setattr(installer, "find_spec", lambda name: None)
    with pytest.raises(WorkerError, match=r"logic\.install"):
        logic.run(add_heart(case.study))


def test_sample_data_loads_synthetic_heart(app, logic):
    sample = app.samples["SyntheticHeart"]
    cine, segmentation = sample.load(sample)
    assert (cine.GetNumberOfDataNodes(), segmentation.GetSegmentation().GetNumberOfSegments()) == (20, 3)
    assert (logic.parameters.inputs.cine, logic.parameters.inputs.segmentation) == (cine, segmentation)
    assert sample.thumbnail.is_file()


def test_sample_is_registered_after_startup():
    script = (
        "from support.slicer_app.application import start_application\n"
        "print(*start_application(add_module_after_startup=True).samples)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split()[-1] == "SyntheticHeart"
