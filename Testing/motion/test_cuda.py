import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from support.fitting import compute_tracking_error, fit_subject

from WarpPINNFibersLib import Settings
from WarpPINNFibersLib.settings import METHODS
from WarpPINNFibersLib.tracking import track_heart

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

CAPTURE_FAILURE_SCRIPT = """
import json, pickle, sys
from unittest.mock import patch

import torch

from WarpPINNFibersLib import Settings
from WarpPINNFibersLib.tracking import track_heart
from WarpPINNFibersLib.motion.terms.apex import ApexTerm

study, anatomy = pickle.load(sys.stdin.buffer)
forward, stages, capture_states = ApexTerm.forward, [], []

def forward_with_readback(self, network, step):
    loss = forward(self, network, step)
    if loss.is_cuda:
        capture_states.append(torch.cuda.is_current_stream_capturing())
    loss.item()  # Valid in the warm-up steps, but it invalidates a capture.
    return loss

def fit_motion(device):
    settings = Settings(device=device, steps=8, repeats=2)
    motion = track_heart(study, anatomy, settings, lambda stage, fraction: stages.append(stage))[0]
    displacement = motion.displacement(anatomy.left_ventricle.wall.points[::200])
    return {"device": motion.device, "stage": stages[-1], "displacement": displacement.tolist()}

with patch.object(ApexTerm, "forward", forward_with_readback):
    fallback = fit_motion("cuda")
print(json.dumps([capture_states, fallback, fit_motion("cpu"), fit_motion("cuda")]))
"""


def fit_on_gpu(subject, device="cuda", **changes):
    """Fit a motion, and fail if it fell back to the CPU, which would pass every comparison with the CPU."""
    motion = fit_subject(subject, device=device, **changes)
    assert motion.device.startswith("cuda"), motion.device
    return motion


@pytest.mark.parametrize("method", METHODS)
def test_graph_replay_matches_cpu_steps(all_terms_subject, method):
    points = all_terms_subject[1].left_ventricle.wall.points[::10]
    expected = fit_subject(all_terms_subject, method=method, steps=8).displacement(points)
    actual = fit_on_gpu(all_terms_subject, method=method, steps=8).displacement(points)
    assert np.abs(actual - expected).mean() < 0.02 * np.abs(expected).mean()


def test_full_fit_matches_cpu_and_ground_truth(heart, subject):
    cpu_motion, gpu_motion = (
        fit_subject(subject, steps=Settings().steps),
        fit_on_gpu(subject, "auto", steps=Settings().steps),
    )
    points = subject[1].left_ventricle.wall.points
    assert np.linalg.norm(gpu_motion.displacement(points) - cpu_motion.displacement(points), axis=-1).mean() < 0.15
    assert compute_tracking_error(heart, subject, gpu_motion) < 1.5


def test_concurrent_repeats_equal_single_fits(all_terms_subject):
    points = all_terms_subject[1].left_ventricle.wall.points[::10]
    for seed, repeat in enumerate(track_heart(*all_terms_subject, Settings(device="cuda", steps=100, repeats=3))):
        assert repeat.device.startswith("cuda")
        expected = fit_on_gpu(all_terms_subject, steps=100, seed=seed)
        np.testing.assert_array_equal(repeat.displacement(points), expected.displacement(points))


def test_gpu_memory_does_not_grow_over_many_fits(subject):
    def measure_reserved_bytes(fit_count):
        for _ in range(fit_count):
            fit_on_gpu(subject, steps=5)
        return torch.cuda.memory_reserved()

    assert measure_reserved_bytes(3) + 2**25 > measure_reserved_bytes(40)


def test_gpu_is_usable_after_cancellation(subject):
    def cancel_after_capture(stage, fraction):
        if fraction > 0.5:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        track_heart(*subject, Settings(device="cuda", steps=20, repeats=2), cancel_after_capture)
    assert fit_subject(subject, device="cuda", steps=5).device.startswith("cuda")


def test_out_of_memory_falls_back_to_cpu(heart, subject):
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-6)
    try:
        motion = fit_subject(subject, device="cuda")
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert motion.device == "cpu (the GPU ran out of memory)"
    assert compute_tracking_error(heart, subject, motion) < 1.5


def test_capture_failure_falls_back_to_cpu(subject):
    # An invalidated capture can leave torch's allocator in capture mode, so it gets a process of its own.
    process = subprocess.run(
        [sys.executable, "-c", CAPTURE_FAILURE_SCRIPT],
        input=pickle.dumps(subject),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])},
        timeout=300,
    )
    log = process.stderr.decode(errors="replace")
    assert process.returncode == 0, log
    capture_states, fallback, cpu_fit, next_fit = json.loads(process.stdout.splitlines()[-1])
    assert (capture_states[0], capture_states[-1]) == (False, True)
    assert fallback["device"].startswith("cpu (the GPU failed with ")
    assert fallback["stage"] == "GPU failure: using the CPU"
    assert fallback["stage"] in log
    assert fallback["displacement"] == cpu_fit["displacement"]
    # The process can still fit, on whichever device.
    expected = np.array(cpu_fit["displacement"])
    assert np.abs(next_fit["displacement"] - expected).mean() < 0.02 * np.abs(expected).mean(), next_fit["device"]
