"""The rules that find end-diastole and end-systole on a curve of cavity sizes."""

from dataclasses import astuple, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.known_motions import build_true_case

from WarpPINNFibersLib.core.prepared_study import CardiacPhases
from WarpPINNFibersLib.preprocessing.phases import END_SYSTOLE_TOLERANCE, find_end_systole, find_phases, resolve_phases

COSINE_VOLUMES = 100 + 40 * np.cos(2 * np.pi * np.arange(10) / 10)


@pytest.mark.parametrize("shift", range(10))
def test_find_phases_returns_extrema_of_shifted_cosine(shift):
    volumes, expected_minimum = np.roll(COSINE_VOLUMES, shift), (shift + 5) % 10
    phases = find_phases(volumes)
    assert (phases.end_diastole, phases.minimum_volume) == (shift, expected_minimum)
    assert find_end_systole(volumes, shift) == (expected_minimum, expected_minimum)


@pytest.mark.parametrize(
    ("sizes", "reference_frame", "expected"),
    [
        pytest.param([98, 40, 97, 100], 2, 2, id="reference within 6 % of the stroke"),
        pytest.param([98, 40, 96, 100], 2, 0, id="only the first frame within 6 % of the stroke"),
        pytest.param([96, 40, 96, 100], 2, 3, id="neither within 6 % of the stroke"),
        pytest.param([95, 90, 98.1, 100], 2, 2, id="small stroke, reference within 2 % of the size"),
        pytest.param([95, 90, 97.9, 100], 2, 3, id="small stroke, reference beyond 2 % of the size"),
        pytest.param([100, 40, 70, 90], 4, 4, id="reference repeats the first frame"),
    ],
)
def test_end_diastole_prefers_reference_then_first_frame_then_maximum(sizes, reference_frame, expected):
    assert find_phases(np.array(sizes, float), reference_frame).end_diastole == expected


@pytest.mark.parametrize(("size", "expected"), [(50.55, 2), (50.65, 3)])
def test_end_systole_is_first_frame_within_tolerance_of_minimum(size, expected):
    assert find_end_systole(np.array([100, 70, size, 50.3, 50, 80]), 0) == (expected, 4)


@pytest.mark.parametrize(("size", "expected"), [(89, True), (91, False)])
def test_reference_is_systolic_below_90_percent_of_end_diastolic_size(size, expected):
    assert find_phases(np.array([100.0, size, 40, 80]), reference_frame=1).is_reference_systolic is expected


def test_resolve_phases_prefers_study_phases_to_tracked_volumes():
    study, segmenter_phases = build_true_case().study, CardiacPhases(1, 4, False)
    assert resolve_phases(replace(study, phases=segmenter_phases), COSINE_VOLUMES) == segmenter_phases
    assert resolve_phases(replace(study, phases=None), COSINE_VOLUMES) == CardiacPhases(0, 5, False)


def test_resolve_phases_ignores_repeated_first_frame():
    study = replace(build_true_case().study, phases=None, repeats_first_frame=True)
    tracked_volumes = np.array([90.0, 70, 50, 40, 50, 60, 70, 80, 85, 100])
    assert resolve_phases(study, tracked_volumes) == CardiacPhases(0, 3, False)


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(sizes=st.lists(st.floats(1, 300), min_size=2, max_size=40), exponent=st.integers(-20, 20), data=st.data())
def test_find_phases_is_scale_invariant_and_orders_distinct_phases(sizes, exponent, data):
    sizes, frame_count = np.array(sizes), len(sizes)
    reference_frame = data.draw(st.integers(0, frame_count - 1))
    phases = find_phases(sizes, reference_frame)
    # A power of two scales without rounding, so sizes at a threshold stay on their side of it.
    assert find_phases(sizes * 2.0**exponent, reference_frame) == phases

    end_diastole, minimum_volume, is_reference_systolic = astuple(phases)
    end_systole, _ = find_end_systole(sizes, end_diastole)
    assert 0 < (end_systole - end_diastole) % frame_count <= (minimum_volume - end_diastole) % frame_count
    assert sizes[end_diastole] >= 0.94 * sizes.max()
    assert sizes[minimum_volume] == np.delete(sizes, end_diastole).min()
    assert sizes[end_systole] - sizes[minimum_volume] <= END_SYSTOLE_TOLERANCE * sizes[minimum_volume] + 1e-9
    assert not (is_reference_systolic and reference_frame == end_diastole)
