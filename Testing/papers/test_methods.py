"""The presets of the papers' methods."""

from dataclasses import replace

import numpy as np
import pytest
from support.fitting import compute_tracking_error, fit_subject
from support.studies import mark_artifacts

from WarpPINNFibersLib import InputError, Settings
from WarpPINNFibersLib.cli.main import build_parser
from WarpPINNFibersLib.cli.options import build_settings
from WarpPINNFibersLib.core.method_presets import PRESETS
from WarpPINNFibersLib.motion.duration import format_duration
from WarpPINNFibersLib.report.methods import describe_methods
from WarpPINNFibersLib.settings import METHODS
from WarpPINNFibersLib.tracking import track_heart

PAPER_METHODS = [method for method in METHODS if method != "fast"]
METHOD_INDEPENDENT_SETTINGS = {
    "segmenter",
    *("method", "device", "seed", "repeats", "threads", "strain_measure", "strain_axes", "guide_weight"),
    *("helix_endo_degrees", "helix_epi_degrees", "fibers", "correct_breath_holds"),
    *("modes", "harmonics"),  # Only the separable network uses these.
}


@pytest.mark.parametrize("method", PAPER_METHODS)
def test_preset_inherits_nothing_from_default_method(method):
    unused = set() if method.startswith("siren") else {"siren_omega"}
    assert set(Settings().to_dict()) - set(PRESETS[method]) - METHOD_INDEPENDENT_SETTINGS == unused


@pytest.mark.parametrize("method", PAPER_METHODS)
def test_each_method_tracks_frame_pair(pair, method):
    subject = mark_artifacts(pair.study), pair.anatomy
    # Convergence in 400 steps needs a lower bulk modulus and learning rate than the presets'.
    overrides = {"wall_bulk": 1e4, "learning_rate": 0.4 * PRESETS[method]["learning_rate"]}
    motion = fit_subject(subject, method=method, steps=400, pretraining_steps=60, **overrides)
    mean_displacement = np.linalg.norm(pair.motion.displacement(pair.ventricle.wall.points)[1], axis=1).mean()
    assert compute_tracking_error(pair.heart, subject, motion) < 0.4 * mean_displacement


@pytest.mark.parametrize("method", ["warppinn", "siren-qpsk"])
def test_pretraining_gives_identity_map(case, method):
    def compute_mean_displacement(**changes):
        motion = fit_subject(
            (mark_artifacts(case.study), case.anatomy), method=method, steps=1, learning_rate=0, **changes
        )
        return np.linalg.norm(motion.displacement(case.ventricle.wall.points[::20]), axis=-1).mean()

    assert compute_mean_displacement() < min(0.5, compute_mean_displacement(pretraining_steps=0) / 5)


def test_settings_reject_network_of_another_method():
    for create_settings in (
        lambda: Settings(method="warppinn", network="separable"),
        lambda: replace(Settings.named("siren-am"), method="siren-psk"),
    ):
        with pytest.raises(InputError, match="Leave the network as it is"):
            create_settings()


@pytest.mark.parametrize(
    ("changes", "expected_text"),
    [
        ({"method": "siren-am", "fourier_features": 0}, "Fourier"),
        ({"full_schedule": True}, "no full schedule"),
        ({"method": "warppinn", "full_schedule": "no"}, "true or false"),
        ({"method": "warppinn", "full_shedule": True}, "'full_schedule'"),
    ],
)
def test_settings_reject_invalid_combinations(changes, expected_text):
    with pytest.raises(InputError, match=expected_text):
        Settings.named(**changes)


def test_full_schedule_is_equal_in_python_cli_and_toml(tmp_path):
    full_settings = Settings.named("warppinn-ff", full_schedule=True)
    assert (full_settings.steps, full_settings.learning_rate, full_settings.schedule, full_settings.sampling) == (
        300_000,
        1e-3,
        "constant",
        "voxels",
    )
    command = ["run", "cine", "--segmentation", "labels", "--out", "out", "--method", "warppinn-ff"]
    assert build_settings(build_parser().parse_args([*command, "--full-schedule"])) == full_settings
    (tmp_path / "full.toml").write_text("full_schedule = true\nsteps = 7")
    from_file = build_settings(build_parser().parse_args([*command, "--settings", str(tmp_path / "full.toml")]))
    assert from_file == replace(full_settings, steps=7)


def test_long_fit_logs_estimated_duration(pair, caplog):
    stages = []

    def interrupt_at_first_step(stage, fraction):
        stages.append(stage)
        if stage.startswith("Tracking"):
            raise KeyboardInterrupt

    settings = Settings.named("warppinn", full_schedule=True, width=8, device="cpu")
    with pytest.raises(KeyboardInterrupt):
        track_heart(mark_artifacts(pair.study), pair.anatomy, settings, interrupt_at_first_step)
    duration = stages[-1].removeprefix("Tracking for about ")
    assert caplog.messages == [f"These 300,000 steps will take about {duration} on the cpu."]


def test_durations_are_formatted_in_largest_suitable_unit():
    assert list(map(format_duration, [0.1, 90, 150, 5400, 9000, 4e5])) == [
        *("2 seconds", "90 seconds", "2.5 minutes", "90 minutes", "2.5 hours", "4.6 days")
    ]


def test_methods_paragraph_distinguishes_methods(pair, tmp_path):
    result = pair.save_result(tmp_path / "result")

    def build_paragraph(method):
        settings = Settings.named(method).to_dict()
        return describe_methods(replace(result, summary=result.summary | {"settings": settings}))[0]

    for method, expected_text in {
        "warppinn": "μ = 5e-06, λ = 100000",
        "warppinn-ff": "8 Fourier features",
        "warppinn-fibers": "fiber lengthening (weight 10)",
        "siren-ffs": "8 Fourier features",
        "siren-am": "amplitude",
        "siren-psk": "phase",
        "siren-qpsk": "quadrature",
    }.items():
        assert expected_text in build_paragraph(method)
        assert ("fiber lengthening" in build_paragraph(method)) == (method == "warppinn-fibers")
        assert not any(
            fast_method_term in build_paragraph(method)
            for fast_method_term in ("separable", "shear", "folding", "saturating")
        )
    assert "Fourier" not in build_paragraph("warppinn")
