"""Hyperparameter search and `tune`."""

import csv
from dataclasses import replace

import numpy as np
import pytest

from WarpPINNFibersLib import InputError, Settings, tune
from WarpPINNFibersLib.cli.main import main
from WarpPINNFibersLib.experiments import search
from WarpPINNFibersLib.experiments.trials import Trial
from WarpPINNFibersLib.phantoms.heart import synthetic_heart

SHORT_FIT_SETTINGS = Settings(
    steps=25, image_points=256, wall_points=48, background_points=16, device="cpu", segmenter="none"
)


@pytest.fixture(scope="module")
def heart():
    return synthetic_heart(frames=2, pixel_mm=2.5)


@pytest.fixture(scope="module")
def inputs(heart, tmp_path_factory):
    return heart.write(tmp_path_factory.mktemp("heart"))


def fail_on_progress(stage, fraction):
    pytest.fail("A fit started.")


def test_search_converges_to_volume_change_limit():
    """The image match increases as `wall_bulk` decreases, and the volume change reaches its limit at 100."""
    trials, ranges = [], {"wall_bulk": (1, 1e4)}
    for _ in range(25):
        values = search.propose_values(trials, ranges, replace(SHORT_FIT_SETTINGS, wall_bulk=5000), 0.1)
        trials.append(Trial(values, 1 - 0.1 * np.log10(values["wall_bulk"]), values["wall_bulk"] ** -0.5))
    assert trials[0].values == {"wall_bulk": 5000}
    assert min(trial.values["wall_bulk"] for trial in trials if trial.is_within_limit(0.1)) < 140
    assert 70 < np.median([trial.values["wall_bulk"] for trial in trials[15:]]) < 300


def test_resumed_search_equals_uninterrupted_search(inputs, tmp_path):
    def interrupt_second_trial(stage, fraction):
        if stage.startswith("Trial 2"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tune(inputs, tmp_path / "interrupted", SHORT_FIT_SETTINGS, interrupt_second_trial, trials=3)
    with (tmp_path / "interrupted" / "tuning-journal.jsonl").open("a") as journal:
        journal.write('\n{"of": "trunc')
    stages = set()
    resumed_tuning = tune(
        inputs, tmp_path / "interrupted", SHORT_FIT_SETTINGS, lambda stage, fraction: stages.add(stage), trials=3
    )
    assert stages == {"Trial 2 of 3", "Trial 3 of 3"}
    assert resumed_tuning.trials == tune(inputs, tmp_path / "uninterrupted", SHORT_FIT_SETTINGS, trials=3).trials
    assert len({trial.values["elastic_weight"] for trial in resumed_tuning.trials}) == 3
    with pytest.raises(InputError, match="other images, settings or ranges"):
        tune(inputs, tmp_path / "uninterrupted", replace(SHORT_FIT_SETTINGS, steps=26), fail_on_progress, trials=4)


def test_tune_writes_settings_of_best_trial_within_limit(inputs, tmp_path):
    settings, grid = replace(SHORT_FIT_SETTINGS, volume_weight=0, steps=60), {"wall_bulk": [0, 3e4]}
    soft_trial, stiff_trial = tune(inputs, tmp_path, settings, grid=grid).trials
    assert soft_trial.image_match > stiff_trial.image_match
    assert soft_trial.volume_change > 2 * stiff_trial.volume_change

    def tune_with_limit(limit):
        return tune(inputs, tmp_path, settings, fail_on_progress, grid=grid, max_volume_change=limit)

    for limit, bulk in ((soft_trial.volume_change, 0), (stiff_trial.volume_change, 3e4)):
        assert Settings.from_toml(tune_with_limit(limit).settings_path) == replace(
            settings, wall_bulk=bulk, device="auto"
        )
    assert tune_with_limit(1e-9).best is None
    assert not (tmp_path / "settings.toml").exists()

    tune_with_limit(1).settings_path.write_text("steps = 1  # edited")
    with pytest.raises(InputError, match=r"settings\.toml .* overwritten"):
        tune_with_limit(1)


def test_command_runs_helix_grid_with_landmarks(heart, inputs, tmp_path, capsys):
    reference_points = heart.wall_points()[0][:1]
    rows = [
        f"a,{frame},{x},{y},{z}"
        for frame, ((x, y, z),) in enumerate(reference_points + heart.motion.displacement(reference_points))
    ]
    (tmp_path / "landmarks.csv").write_text("\n".join(["name,frame,l,p,s", *rows]))
    command = ["tune", str(inputs.cine_paths[0]), "--segmentation", str(inputs.segmentation), "--out", str(tmp_path)]
    grid = ["--grid", "helix-degrees", "50", "70", "--grid", "fiber_weight", "1e1", "--grid", "steps", "30"]
    options = [
        "--score-landmarks",
        str(tmp_path / "landmarks.csv"),
        "--max-volume-change",
        "0.5",
        "--segmenter",
        "none",
    ]
    assert main([*command, *grid, *options]) == 0
    first_row, second_row = csv.DictReader((tmp_path / "trials.csv").read_text().splitlines())
    assert [(row["helix_endo_degrees"], row["helix_epi_degrees"]) for row in (first_row, second_row)] == [
        ("50.0", "-50.0"),
        ("70.0", "-70.0"),
    ]
    assert 0 < float(first_row["landmark_median_mm"]) != float(second_row["landmark_median_mm"]) < 20
    assert "settings.toml" in capsys.readouterr().out
    assert Settings.from_toml(tmp_path / "settings.toml").fiber_weight == 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grid": {"fiber_wieght": [1]}}, "fiber_weight"),
        ({"grid": {"fiber_weight": [1, -1]}}, "0 or more"),
        ({"grid": {"fiber_weight": []}}, "list of values"),
        ({"grid": {"method": ["fast"]}}, "cannot vary"),
        ({"grid": dict.fromkeys("abc", range(100))}, "limit is 10,000"),
        ({"grid": {"steps": [1]}, "trials": 3}, "every combination"),
        ({"ranges": {"wall_bulk": (10, 1)}}, "0 < low < high"),
        ({"ranges": {"wall_bulck": (1, 10)}}, "wall_bulk"),
        ({"ranges": {"steps": (1, 10)}}, "in a grid"),
        ({"trials": 0}, "number of trials"),
        ({"max_volume_change": float("nan")}, "above 0"),
    ],
)
def test_tune_validates_options_before_fitting(inputs, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        tune(inputs, tmp_path / "out", SHORT_FIT_SETTINGS, fail_on_progress, **options)
    assert not (tmp_path / "out").exists()


def test_missing_optuna_error_gives_install_command(inputs, tmp_path, monkeypatch):
    monkeypatch.setattr(search, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install optuna"):
        tune(inputs, tmp_path, SHORT_FIT_SETTINGS, fail_on_progress)
