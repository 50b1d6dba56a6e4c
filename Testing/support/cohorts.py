"""Helpers of the cohort tests: fast settings, synthetic cohorts of any size, and inspection of worker processes."""

import csv
import time
import tomllib

import numpy as np
import psutil

from WarpPINNFibersLib import Inputs, Settings
from WarpPINNFibersLib.cohort.directory import CohortDirectory
from WarpPINNFibersLib.cohort.statistics.outputs import write_outputs
from WarpPINNFibersLib.cohort.subject import Subject

FAST_SETTINGS_TOML = (
    'steps = 30\nimage_points = 128\nwall_points = 32\nbackground_points = 16\ndevice = "cpu"\nsegmenter = "none"\n'
)
FAST_SETTINGS = Settings(**tomllib.loads(FAST_SETTINGS_TOML))


GROUP_FACTORS = {"DCM": 0.5, "HCM": 0.85, "MINF": 0.65, "control": 1.0, "RV": 0.95}
"""The scale factor of each synthetic group's values."""


def scale_digest(digest, factor, **changes):
    """Return `digest` with all values multiplied by `factor`, no warnings, and the entries in `changes`."""

    def scale_part(part):
        numbers = part and np.round(factor * np.array(part["numbers"], float), 4).tolist()
        return part and part | {"numbers": numbers}

    chambers = {
        name: chamber | {kind: scale_part(chamber[kind]) for kind in ("values", "segments", "curves")}
        for name, chamber in digest["chambers"].items()
    }
    return digest | {"chambers": chambers, "warnings": []} | changes


def generate_cohort(digest, count):
    """Yield `count` subjects with variations of `digest`: five groups, three sites, warnings, failures and rescans."""
    rng, groups, factor = np.random.default_rng(0), list(GROUP_FACTORS), 1.0
    for n in range(count):
        is_repeat = n % 6 == 5
        group = groups[(n - is_repeat) % 6]
        factor = factor * rng.normal(1.01, 0.03) if is_repeat else GROUP_FACTORS[group] * rng.normal(1, 0.1)
        columns = {"group": group, "site": "ABC"[n // 6 % 3], "repeat_of": f"s{n - 1}" * is_repeat}
        warnings = [f"The labels lie {n % 7 + 2} mm off the wall in the images. Check the reference frame."]
        subject_digest = scale_digest(digest, factor, warnings=warnings * (n % 13 == 7))
        yield Subject(f"s{n}", Inputs(""), columns), "The cine was not found." if n % 47 == 20 else subject_digest


def write_cohort(root, subject_digests):
    """Write the cohort-level outputs of (subject, digest) pairs to `root`, and return that directory."""
    directory = CohortDirectory(root)
    with directory.acquire_lock():
        write_outputs(*zip(*subject_digests, strict=True), directory)
    return directory


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def wait_until(condition, timeout_seconds=300):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def list_workers(pid=None):
    return [
        child for child in psutil.Process(pid).children() if is_alive(child) and "workers.serve" in str(child.cmdline())
    ]


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
