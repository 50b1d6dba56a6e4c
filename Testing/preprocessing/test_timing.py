"""A cine is reduced to one beat, and its frames have plausible times or none."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.dicom_files import build_stack_images
from support.volume_files import assert_same_study

from WarpPINNFibersLib.core.cine import Cine
from WarpPINNFibersLib.core.diagnostics import Severity, format_messages
from WarpPINNFibersLib.core.geometry import Grid
from WarpPINNFibersLib.preprocessing.timing import extract_first_beat


def build_beating_disc(phases, seed=0):
    """Build a cine and a mask of a disc that contracts in the first third of a beat and is static in the last 25 %."""
    contraction = np.sin(np.pi * np.interp(phases % 1, [0, 0.35, 0.75, 1], [0, 0.5, 1, 1])) ** 2
    radius = np.hypot(*(np.indices((32, 32)) - 15.5))
    frames = np.clip(12 - 5 * contraction[:, None, None] - radius, 0, 1)[:, None]
    frames = frames + np.random.default_rng(seed).normal(0, 0.05, frames.shape)
    return Cine(frames, Grid((1, 32, 32), np.zeros(3), np.array([2.0, 2, 8]), np.eye(3))), radius[None] < 15


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(period=st.integers(8, 50), start_phase=st.floats(0, 1), beat_count=st.floats(0.3, 1) | st.floats(1.8, 4))
def test_extract_first_beat_retains_at_most_first_beat(period, start_phase, beat_count):
    frame_count = max(round(period * beat_count), 2)
    cine, heart_mask = build_beating_disc(start_phase + np.arange(frame_count) / period)
    beat, diagnostics = extract_first_beat(cine, heart_mask)
    assert beat.frame_count == min(frame_count, period)
    assert len(format_messages(diagnostics, Severity.WARNING)) == (beat_count > 1)


def test_load_study_truncates_two_beats_to_first(load_study, assert_rejected, expected_study, cine, write_volume):
    noise = np.random.default_rng(0).normal(0, 8, cine.frames.shape)
    path = write_volume(np.concatenate([cine.frames, cine.frames + noise]), name="a.nii")
    study = load_study(cine=path)
    assert_same_study(study, expected_study)
    assert any("about 2 beats" in warning for warning in study.warnings)
    np.testing.assert_allclose(load_study(cine=path, heart_rate_bpm=60).stack.times_ms, 100 * np.arange(10))
    assert_rejected("only the first, frames 0 to 9", cine=path, reference_frame=10)


@pytest.mark.parametrize(
    ("step", "step_defect"), [(0.003, "short"), (0.0165, "short"), (0.025, "short"), (0.5, "long")]
)
def test_load_study_ignores_implausible_time_step(load_study, expected_study, cine, write_volume, step, step_defect):
    study = load_study(cine=write_volume(cine.frames, name="a.nii", step=step))
    assert_same_study(study, expected_study, has_times=False)
    assert any(f"too {step_defect} to be the time between frames" in note for note in study.notes)


def test_load_study_warns_of_unlikely_heart_rate(load_study, cine, write_volume):
    assert any(
        "heart rate of 200" in text
        for text in load_study(cine=write_volume(cine.frames, name="a.nii", step=0.03)).warnings
    )


@pytest.mark.parametrize("step", [1, 0.003, 0.05], ids=["no times", "repetition time", "wrong times"])
@pytest.mark.parametrize("frames", [range(10), [*range(10), 0]], ids=["whole", "first frame again"])
def test_heart_rate_sets_frame_times(load_study, cine, write_volume, step, frames):
    study = load_study(cine=write_volume(cine.frames[frames], step=step), heart_rate_bpm=75)
    np.testing.assert_allclose(study.stack.times_ms, 80 * np.arange(len(frames)))
    assert study.whole_cycle and study.stack.time_caveat is None


@pytest.mark.parametrize("frames", [[0, 4], range(5)], ids=str)
def test_heart_rate_does_not_set_times_of_partial_cycle(load_study, cine, write_volume, frames):
    study = load_study(cine=write_volume(cine.frames[frames], step=1), heart_rate_bpm=75)
    assert study.stack.times_ms is None and not study.whole_cycle
    assert any("cannot time its frames" in warning for warning in study.warnings)


def test_heart_rate_scales_trigger_times_and_preserves_partial_cycle():
    cine, heart_mask = build_beating_disc(np.arange(12) / 20)
    beat, diagnostics = extract_first_beat(
        replace(cine, times_ms=40.0 * np.arange(12), beat_ms=800), heart_mask, heart_rate_bpm=60
    )
    np.testing.assert_allclose(beat.times_ms, 50 * np.arange(12))
    assert beat.beat_ms == 1000 and "header's heart rate is 75" in format_messages(diagnostics, Severity.WARNING)[0]


def test_load_study_uses_rr_interval_without_trigger_times(load_study, expected_study, cine, write_dicom):
    study = load_study(cine=write_dicom(*build_stack_images(cine, TriggerTime=None, NominalInterval=900)))
    assert_same_study(study, expected_study)
    assert "spread evenly" in study.stack.time_caveat
