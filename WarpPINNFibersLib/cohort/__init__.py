"""Analysis of many subjects, from a manifest to per-subject results, group statistics and figures.

The public modules are `batch` (`analyse_cohort`), `export` (`export_cohort`) and `subject` (`Subject`).

`run` reads the subjects and analyses each one in a worker process. `statistics` aggregates the results into tables,
figures and the index page. The other modules here are shared by both: the layout of the output directory, the digest
that a worker extracts from each result, and the pairing of repeated measurements.
"""
