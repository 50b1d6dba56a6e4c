"""`warppinn-fibers inspect`."""

import re

import numpy as np
from PIL import Image
from support.dicom_files import PATIENT_IDENTIFIERS, build_slice_images, build_stack_images, write_dicom_files

from WarpPINNFibersLib.cli.main import main


def run_inspect(cine, input_files, picture_path):
    label_arguments = ["--segmentation", str(input_files.segmentation), "--segmenter", "none"]
    return main(["inspect", str(cine), *label_arguments, "--picture", str(picture_path)])


def test_inspect_reports_study_without_patient_details(heart, cine, input_files, tmp_path, capfd):
    write_dicom_files(
        tmp_path / "Quixote", *build_stack_images(cine), build_slice_images(heart.study.long_axis[0], 0, 9)
    )
    assert run_inspect(tmp_path / "Quixote", input_files, tmp_path / "new") == 0
    stdout, stderr = capfd.readouterr()
    for expected_pattern in (
        r"slices 8 mm apart",
        r"10 frames, 90 ms apart; a whole cycle",
        r"Reference frame +0",
        r"Myocardium +label 2",
        r"Long-axis view 1 .* 12 frames",
        r"DICOM series 5\.",
    ):
        assert re.search(expected_pattern, stdout), expected_pattern
    apex = np.array(re.search(r"Apex +at \((.*?)\)", stdout)[1].split(","), float)
    assert apex @ heart.long_axis < (heart.wall_points()[0] @ heart.long_axis).min()
    picture_path = tmp_path / "new" / "inspect.png"
    assert stderr == "" and not any(
        identifier in stdout or identifier.encode() in picture_path.read_bytes() for identifier in PATIENT_IDENTIFIERS
    )
    with Image.open(picture_path) as image:
        assert (np.array(image)[30:] == (0x2F, 0xD1, 0x8B)).all(-1).sum() > 2000  # The myocardium's outline.


def test_inspect_overwrites_only_generated_picture(input_files, tmp_path, capsys):
    generated_path, user_path = tmp_path / "generated.png", tmp_path / "user.png"
    assert (
        run_inspect(input_files.cine, input_files, generated_path)
        == run_inspect(input_files.cine, input_files, generated_path)
        == 0
    )
    Image.new("L", (2, 2)).save(user_path)
    original_content = user_path.read_bytes()
    assert (
        run_inspect(input_files.cine, input_files, user_path)
        == run_inspect(input_files.cine, input_files, user_path / "below.png")
        == 2
    )
    assert user_path.read_bytes() == original_content and "user.png exists" in capsys.readouterr().err


def test_inspect_runs_without_segmentation_and_prints_warnings_first(cine, write_volume, tmp_path, capsys):
    short_beat_path = write_volume(cine.frames, name="a.nii", step=0.03)
    assert main(["inspect", str(short_beat_path), "--picture", str(tmp_path)]) == 0
    stdout = capsys.readouterr().out
    assert stdout.startswith("Warning: ") and "heart rate of 200" in stdout.partition("\n\n")[0]
    assert re.search(r"Myocardium +from the segmenter", stdout)


def test_inspect_error_names_command_line_option(input_files, tmp_path, capsys):
    assert main(["inspect", str(input_files.cine), "--heart-rate", "1.2", "--picture", str(tmp_path)]) == 2
    assert capsys.readouterr().err.endswith("not 1.2. (Option: --heart-rate)\n")
