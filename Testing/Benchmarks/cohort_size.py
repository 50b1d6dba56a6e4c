"""Measures how the time for a cohort's manifest, tables, index and export scales with the number of subjects.

    python Testing/Benchmarks/cohort_size.py [--sizes 500 5000] [--result DIRECTORY] [--keep DIRECTORY]

The subjects are variations of one result, by default a synthetic heart's, in five groups with some rescans. The script
prints CPU seconds, and fails if their sum grows faster than linearly.
"""

import sys
import tempfile
import time
from argparse import ArgumentParser
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.cohorts import generate_cohort

from WarpPINNFibersLib import Settings, analyse, load_result
from WarpPINNFibersLib.cohort.digest import build_digest
from WarpPINNFibersLib.cohort.directory import CohortDirectory
from WarpPINNFibersLib.cohort.export import export_cohort
from WarpPINNFibersLib.cohort.run.manifest import read_manifest
from WarpPINNFibersLib.cohort.run.record import ResultRecord
from WarpPINNFibersLib.cohort.statistics.cohort_data import aggregate_digests
from WarpPINNFibersLib.cohort.statistics.csv_tables import write_tables
from WarpPINNFibersLib.cohort.statistics.index_page import write_index
from WarpPINNFibersLib.phantoms.heart import synthetic_heart

WARM_UP_SUBJECT_COUNT = 20
"""The size of an initial, unreported run, so that import time does not reduce the ratios."""


def write_cohort(digest, subject_count, directory):
    """Write a manifest with a glob pattern in each row, and the records that a batch's workers would write."""
    lines = ["subject,cine,group,site,repeat_of"]
    (directory.root / "images").mkdir()
    for subject, subject_digest in generate_cohort(digest, subject_count):
        for frame in range(3):
            (directory.root / f"images/{subject.id}_frame{frame}.nii").touch()
        lines.append(",".join([subject.id, f"images/{subject.id}_frame*.nii", *subject.columns.values()]))
        ResultRecord(subject.id, "", "", False, subject_digest).write(directory.get_record_path(subject.id))
    (directory.root / "manifest.csv").write_text("\n".join(lines), encoding="utf-8")


def time_stages(digest, subject_count, root):
    seconds, directory = Counter(), CohortDirectory(root / str(subject_count))

    @contextmanager
    def time_stage(stage):
        start = time.process_time()
        yield
        seconds[stage] = time.process_time() - start

    with directory.acquire_lock():
        write_cohort(digest, subject_count, directory)
        with time_stage("manifest"):
            subjects = read_manifest(directory.root / "manifest.csv")
        with time_stage("tables"):
            cohort, remarks = aggregate_digests(
                subjects, (ResultRecord.read(directory.get_record_path(subject.id)).digest for subject in subjects)
            )
            write_tables(cohort, remarks, directory)
            cohort.save(directory.data_path)
        with time_stage("index"):
            write_index(cohort, remarks, directory)
    with time_stage("export"):
        export_cohort(directory.root)
    return {**seconds, "all": seconds.total()}


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs=2, type=int, default=[500, 5000])
    parser.add_argument("--result", type=Path, help="a result directory from which to derive the subjects")
    parser.add_argument("--keep", type=Path, help="a new directory in which to keep the cohorts")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        if arguments.result:
            result = load_result(arguments.result)
        else:
            result = analyse(
                synthetic_heart().write(Path(temporary_directory, "heart")),
                Path(temporary_directory, "result"),
                Settings(),
            )
        digest, root = build_digest(result), (arguments.keep or Path(temporary_directory)).resolve()
        time_stages(digest, WARM_UP_SUBJECT_COUNT, Path(temporary_directory, "warm-up").resolve())
        small_seconds, large_seconds = (time_stages(digest, subject_count, root) for subject_count in arguments.sizes)
    print(f"{'Subjects':10}{arguments.sizes[0]:>8}{arguments.sizes[1]:>8}{'Ratio':>8}")
    for stage in small_seconds:
        ratio = large_seconds[stage] / small_seconds[stage]
        print(f"{stage:10}{small_seconds[stage]:8.2f}{large_seconds[stage]:8.2f}{ratio:8.1f}")
    return int(large_seconds["all"] / small_seconds["all"] > arguments.sizes[1] / arguments.sizes[0])


if __name__ == "__main__":
    sys.exit(main())
