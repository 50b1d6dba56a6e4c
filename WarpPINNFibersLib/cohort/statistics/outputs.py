"""The cohort-level files that a batch writes after its last subject."""

from collections.abc import Iterable, Sequence
from typing import Any

from ..directory import CohortDirectory
from ..subject import Subject
from .cohort_data import CohortData, aggregate_digests
from .csv_tables import write_tables
from .index_page import write_index


def write_outputs(
    subjects: Sequence[Subject], digests: Iterable[dict[str, Any] | str], directory: CohortDirectory
) -> CohortData:
    """Write the tables, the index page and the data that the export reads.

    Args:
        subjects: The cohort, in manifest order.
        digests: Each subject's digest, or the reason if it failed.
        directory: The output directory, whose lock the caller holds.

    Returns:
        The aggregated values.
    """
    cohort, remarks = aggregate_digests(subjects, digests)
    write_tables(cohort, remarks, directory)
    write_index(cohort, remarks, directory)
    cohort.save(directory.data_path)
    return cohort
