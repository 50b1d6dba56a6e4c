"""Times the product through each interface, and general-purpose registration tools, in one run.

    python Testing/Benchmarks/speed.py [--studies NAME...] [--case DIRECTORY...] [--peers demons elastix] [--runs N]

The built-in studies are synthetic. A case is a directory whose case.json specifies `cine`, `segmentation` and
`reference_frame`. Times are median wall-clock seconds; memory is the peak of the largest process. Linux and macOS only.
"""

import csv
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median

TESTING_DIRECTORY = Path(__file__).resolve().parents[1]
PRODUCT_COMMAND = [sys.executable, "-m", "WarpPINNFibersLib"]
BATCH_SUBJECT_COUNT = 12
SCANS = {
    "pair": {"frames": 2},
    "usual": {"frames": 30},
    "dicom": {"frames": 25, "long_axis": True},
    "large": {"frames": 50, "thickness_mm": 5.0},
}
FIELD_OF_VIEW_MM = 320
SECOND_CALL_SCRIPT = """
import json, sys, time
from WarpPINNFibersLib import Inputs, analyse
for _ in range(2):
    start_time = time.perf_counter()
    analyse(Inputs(*json.loads(sys.argv[1])), sys.argv[2])
print(time.perf_counter() - start_time)
"""


@dataclass(frozen=True)
class Case:
    name: str
    cine: list[str]
    segmentation: str | None
    reference_frame: int | None

    @property
    def arguments(self):
        if self.segmentation is None:
            return self.cine
        return [*self.cine, "--segmentation", self.segmentation, "--reference-frame", str(self.reference_frame)]


@dataclass
class Timing:
    seconds: float
    megabytes: float
    stdout: str
    stages: dict[str, float] = field(default_factory=dict)


def read_case(directory):
    case = json.loads((directory / "case.json").read_text())
    cine = [str(directory.resolve() / name) for name in case["cine"]]
    return Case(directory.name, cine, str(directory.resolve() / case["segmentation"]), case["reference_frame"])


def write_case(name, directory):
    """Write a synthetic heart, padded by reflection to a scanner's field of view."""
    sys.path.insert(0, str(TESTING_DIRECTORY))
    import numpy as np
    from support import dicom_files, volume_files

    from WarpPINNFibersLib.phantoms.heart import synthetic_heart

    study = synthetic_heart(realistic=True, pixel_mm=1.25, **SCANS[name]).study
    grid, frames, labels = study.stack.grid, study.stack.frames, volume_files.build_label_map(study.labels)
    if name == "large":  # Splitting each pixel in four gives ten times the voxels of the "usual" study.
        frames, labels = (values.repeat(2, -1).repeat(2, -2) for values in (frames, labels))
        grid = replace(grid, shape=labels.shape, spacing=grid.spacing / [2, 2, 1])
    margins = [(0, 0), *((0, round(FIELD_OF_VIEW_MM / grid.spacing[0]) - size) for size in grid.shape[1:])]
    frames = np.pad(frames.astype(np.int16), [(0, 0), *margins], "symmetric")
    grid = replace(grid, shape=frames.shape[1:])
    directory.mkdir()
    labels = volume_files.save_volume(directory / "labels.nii.gz", np.pad(labels, margins), grid)
    if name == "dicom":
        views = [dicom_files.build_slice_images(view, 0, 50 + n) for n, view in enumerate(study.long_axis)]
        dicom_files.write_dicom_files(
            directory / "cine", *dicom_files.build_stack_images(replace(study.stack, frames=frames, grid=grid)), *views
        )
        return Case(name, [str(directory / "cine")], str(labels), 0)
    return Case(
        name, [str(volume_files.save_volume(directory / "cine.nii.gz", frames, grid, step=0.03))], str(labels), 0
    )


def time_process(*command_line):
    start_time = time.perf_counter()
    with subprocess.Popen(list(map(str, command_line)), stdout=subprocess.PIPE, text=True) as process:
        stdout = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {command_line}")
    return Timing(
        time.perf_counter() - start_time, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), stdout
    )


def read_stage_timings(result_directory):
    return json.loads((result_directory / "summary.json").read_text(encoding="utf-8"))["timings"]


def time_run(case, output_directory):
    timing = time_process(*PRODUCT_COMMAND, "run", *case.arguments, "--out", output_directory)
    timing.stages = read_stage_timings(output_directory)
    return timing


def time_inspect(case, output_directory):
    output_directory.mkdir()
    return time_process(*PRODUCT_COMMAND, "inspect", *case.arguments, "--picture", output_directory / "overlay.png")


def time_segment(case, output_directory):
    output_directory.mkdir()
    return time_process(*PRODUCT_COMMAND, "segment", *case.cine, "--out", output_directory / "labels.nii.gz")


def time_python_call(case, output_directory):
    timing = time_process(
        sys.executable,
        "-c",
        SECOND_CALL_SCRIPT,
        json.dumps([case.cine, case.segmentation, case.reference_frame]),
        output_directory,
    )
    timing.seconds, timing.stages = float(timing.stdout), read_stage_timings(output_directory)
    return timing


def time_panel(case, output_directory):
    timing = time_process(sys.executable, TESTING_DIRECTORY / "support" / "panel_timing.py", *case.arguments)
    timing.stages = json.loads(timing.stdout.splitlines()[-1])["seconds"]
    timing.seconds = timing.stages.pop("second_apply")
    return timing


def time_batch(case, output_directory, *options):
    output_directory.mkdir()
    with (output_directory / "manifest.csv").open("w", newline="", encoding="utf-8") as file:
        rows = [[n, "|".join(case.cine), case.segmentation, case.reference_frame] for n in range(BATCH_SUBJECT_COUNT)]
        csv.writer(file).writerows([["subject", "cine", "segmentation", "reference_frame"], *rows])
    timing = time_process(
        *PRODUCT_COMMAND, "batch", output_directory / "manifest.csv", "--out", output_directory / "cohort", *options
    )
    timing.seconds /= BATCH_SUBJECT_COUNT
    return timing


def remove_labels(time_interface, *options):
    """Wrap `time_interface` so that it runs without a segmentation or a reference frame."""
    return lambda case, output_directory: time_interface(
        replace(case, segmentation=None, reference_frame=None), output_directory, *options
    )


INTERFACES = {
    "command": ("`run` with labels, start to exit", time_run),
    "automatic": ("`run` with nothing drawn", remove_labels(time_run)),
    "segment": ("`segment`", time_segment),
    "inspect": ("`inspect` with nothing drawn", remove_labels(time_inspect)),
    "python": ("Python with nothing drawn, second call", remove_labels(time_python_call)),
    "panel": ("panel with labels, second Apply", time_panel),
    "batch": (f"batch with nothing drawn, a subject of {BATCH_SUBJECT_COUNT}", remove_labels(time_batch)),
    "compact": ("the same with `--no-fields`", remove_labels(time_batch, "--no-fields")),
}


def build_peer_benchmark(name, interpreter):
    script = TESTING_DIRECTORY / "Benchmarks" / "peer.py"
    return name, lambda case, output_directory: time_process(
        interpreter, script, name, *case.arguments, "--out", output_directory
    )


def print_row(case, title, time_interface, run_count, output_directory):
    timings = []
    for _ in range(run_count):
        timings.append(time_interface(case, output_directory))
        shutil.rmtree(output_directory, ignore_errors=True)
    stages = ", ".join(
        f"{stage} {median(timing.stages[stage] for timing in timings):.2f}" for stage in timings[0].stages
    )
    seconds, megabytes = median(timing.seconds for timing in timings), max(timing.megabytes for timing in timings)
    print(f"| {case.name} | {title} | {seconds:.2f} | {megabytes:.0f} | {stages} |", flush=True)


def main():
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", nargs="*", choices=SCANS, help="default: all, or none if --case is given")
    parser.add_argument("--case", nargs="+", type=Path, default=[], metavar="DIRECTORY")
    parser.add_argument("--interfaces", nargs="*", choices=INTERFACES, default=list(INTERFACES))
    parser.add_argument("--peers", nargs="*", choices=["demons", "elastix"], default=["demons"])
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has the peers installed")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    studies = arguments.studies or ([] if arguments.case else list(SCANS))

    print(f"--help: {median(time_process(*PRODUCT_COMMAND, '--help').seconds for _ in range(5)):.2f} s\n")
    print("| Study | Through | Seconds | MB | Stages, seconds |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary_directory:
        # Generate the studies in another process, because a child's peak memory includes its parent's.
        with ProcessPoolExecutor(1) as executor:
            synthetic_cases = list(
                executor.map(write_case, studies, [Path(temporary_directory, name) for name in studies])
            )
        for case in synthetic_cases + [read_case(directory) for directory in arguments.case]:
            benchmarks = [INTERFACES[name] for name in arguments.interfaces]
            if not Path(case.cine[0]).is_dir():
                benchmarks += [build_peer_benchmark(name, arguments.peer_python) for name in arguments.peers]
            for title, time_interface in benchmarks:
                print_row(case, title, time_interface, arguments.runs, Path(temporary_directory, "out"))


if __name__ == "__main__":
    main()
