"""The optimiser takes a `Problem` and an `Initializer`, and depends on no anatomy."""

import subprocess
import sys
from dataclasses import fields, is_dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import torch
from support.fitting import build_problem, fit_subject

from WarpPINNFibersLib import Settings
from WarpPINNFibersLib.motion.assembly.assemble import assemble_problem
from WarpPINNFibersLib.motion.assembly.context import FitInputs
from WarpPINNFibersLib.motion.fit import fit_motions
from WarpPINNFibersLib.motion.initializers import RandomInitializer, WarmStartInitializer, select_initializer
from WarpPINNFibersLib.motion.optimization import solve_repeats


def iterate_leaves(value):
    """Yield the values in a tree of dataclasses, dictionaries and tuples."""
    if is_dataclass(value):
        value = tuple(getattr(value, field.name) for field in fields(value))
    if isinstance(value, dict | tuple):
        for child in value.values() if isinstance(value, dict) else value:
            yield from iterate_leaves(child)
    else:
        yield value


def fit_with_warm_start(subject, source_motion, **changes):
    study, anatomy = subject
    settings, initializer = Settings.named(device="cpu", **changes), WarmStartInitializer(source_motion.network)
    return fit_motions(study, anatomy, study.reference_frame, settings, initializer=initializer)[0]


def test_optimizer_imports_neither_study_nor_anatomy():
    script = "import sys, WarpPINNFibersLib.motion.optimization; print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[2], text=True)
    names = {part for module in output.split() if module.startswith("WarpPINNFibersLib.") for part in module.split(".")}
    assert {"problem", "terms", "networks", "initializers", "trainer"} <= names
    assert not {"study", "prepared_study", "anatomy", "assembly"} & names


def test_problem_contains_only_tensors_and_numbers(all_terms_subject):
    problem = build_problem(all_terms_subject, Settings())
    assert {type(leaf) for leaf in iterate_leaves(replace(problem, timing=()))} == {torch.Tensor, int, float, bool}


@pytest.mark.parametrize("end_diastole_frame", [0, 6, 9])
def test_mechanics_batches_begin_with_given_end_diastole(subject, end_diastole_frame):
    frames = assemble_problem(FitInputs(*subject, end_diastole_frame), Settings(), 0).mechanics.frames
    assert frames[:, 0].unique().tolist() == [end_diastole_frame]
    assert frames[:, 1:].unique().tolist() == [frame for frame in range(10) if frame != end_diastole_frame]


def test_solving_does_not_modify_problem(all_terms_subject):
    settings = Settings(device="cpu", steps=6, pretraining_steps=2, stiffening=0.5)
    problem = build_problem(all_terms_subject, settings)
    snapshots = [(leaf, leaf.clone()) for leaf in iterate_leaves(problem) if isinstance(leaf, torch.Tensor)]
    assert solve_repeats(lambda seed: problem, settings, select_initializer(settings))[0].network.head.any()
    assert all(torch.equal(tensor, snapshot) for tensor, snapshot in snapshots)


def test_random_initializer_uses_state_of_problem_seed(subject):
    settings = Settings.named("warppinn-ff", device="cpu", steps=1, learning_rate=0, repeats=2)
    problems = [build_problem(subject, replace(settings, seed=seed)) for seed in range(2)]
    solutions = solve_repeats(problems.__getitem__, settings, RandomInitializer())
    for problem, solution in zip(problems, solutions, strict=True):
        torch.testing.assert_close(solution.network.state_dict(), problem.random_network_state, rtol=0, atol=0)
    assert not torch.equal(*(solution.network.weights[0] for solution in solutions))


@pytest.mark.parametrize("method", ["fast", "warppinn-ff"])
def test_warm_start_begins_at_source_motion_and_leaves_it_unchanged(subject, method):
    points = subject[1].left_ventricle.wall.points[::50]
    source_motion = fit_subject(subject, method=method, steps=20, pretraining_steps=0)
    expected = source_motion.displacement(points)
    assert np.abs(expected).max() > 0.5

    # Another seed has other random weights and, in the papers' networks, other frequencies.
    frozen_motion = fit_with_warm_start(subject, source_motion, method=method, seed=1, steps=2, learning_rate=0)
    np.testing.assert_array_equal(frozen_motion.displacement(points), expected)
    trained_motion = fit_with_warm_start(subject, source_motion, method=method, steps=2)
    assert not np.array_equal(trained_motion.displacement(points), expected)
    np.testing.assert_array_equal(source_motion.displacement(points), expected)


def test_warm_start_rejects_other_architecture_or_timing(subject):
    study, anatomy = subject
    source_motion = fit_subject(subject, steps=1)
    with pytest.raises(ValueError, match="width=64, but this fit has width=32"):
        fit_with_warm_start(subject, source_motion, width=32)
    with pytest.raises(ValueError, match="start_frame=0, but this fit has start_frame=1"):
        fit_with_warm_start((replace(study, initial=replace(study.initial, frame=1)), anatomy), source_motion)
