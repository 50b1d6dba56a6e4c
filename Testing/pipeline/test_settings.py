from pathlib import Path

import numpy as np
import pytest

from WarpPINNFibersLib import InputError, Settings
from WarpPINNFibersLib.cli.main import build_parser
from WarpPINNFibersLib.cli.options import build_inputs, build_settings


def parse_run_arguments(*options):
    return build_parser().parse_args(["run", "cine.nii", "--segmentation", "s.nii", "--out", "o", *map(str, options)])


def test_misspelt_setting_suggests_closest_name(tmp_path):
    (tmp_path / "s.toml").write_text("fibre_weight = 2")
    with pytest.raises(InputError, match="Did you mean 'fiber_weight'"):
        Settings.from_toml(tmp_path / "s.toml")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"method": "fsat"}, "Did you mean 'fast'"),
        ({"device": "gpu"}, "auto, cpu, cuda"),
        ({"steps": 0}, "steps must be from 1"),
        ({"steps": 1.5}, "whole number"),
        ({"steps": True}, "whole number"),
        ({"fiber_weight": float("nan")}, "0 or more"),
        ({"fiber_weight": "1,5"}, "must be a number"),
        ({"correct_breath_holds": "no"}, "true or false"),
    ],
)
def test_invalid_value_raises_input_error(changes, message):
    with pytest.raises(InputError, match=message):
        Settings.named(**changes)


def test_numpy_number_is_converted_to_builtin():
    assert type(Settings(seed=np.int64(3)).seed) is int


def test_file_with_bom_and_crlf_is_read_and_options_override_it(tmp_path):
    path = tmp_path / "s.toml"
    path.write_bytes(b'\xef\xbb\xbf# comment\r\nFiber-Weight = 2\r\n\r\nseed = 4\r\nfibers = "dti.nrrd"\r\n')
    settings = build_settings(parse_run_arguments("--settings", path, "--seed", 0, "--helix", 50, -70))
    assert settings == Settings(
        fiber_weight=2, helix_endo_degrees=50, helix_epi_degrees=-70, fibers=str(tmp_path / "dti.nrrd")
    )


@pytest.mark.parametrize(("text", "message"), [("steps = ", "Cannot read"), ("seed = 1\nSeed = 2", "seed twice")])
def test_malformed_file_error_states_cause(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        Settings.from_toml(tmp_path / "s.toml")


def test_options_are_converted_to_inputs():
    inputs = build_inputs(
        parse_run_arguments("--label", "Right-Ventricle=4", "--label", "cavity=LV", "--guide", 9, "g", "--long-axis")
    )
    assert inputs.labels == {"right_ventricle": 4, "cavity": "LV"}
    assert inputs.guide_segmentations == {9: Path("g")}
    assert inputs.long_axis == []
    assert build_inputs(parse_run_arguments()).long_axis is None


def test_manual_lists_every_setting_with_default():
    manual = (Path(__file__).parents[2] / "docs" / "settings.md").read_text(encoding="utf-8")
    for name, value in Settings().to_dict().items():
        expected_text = f"{value:g}" if isinstance(value, float) else str(value).lower()
        assert f"| `{name}` | {expected_text} |" in manual


def test_constructor_applies_method_preset():
    assert Settings(method="warppinn", network="tanh") == Settings.named("warppinn")
    assert Settings(method="warppinn").wall_bulk == 1e5


def test_keywords_are_case_insensitive():
    assert Settings(fibers="RULE", segmenter="None") == Settings(fibers="rule", segmenter="none")
