"""Batch execution: read the subjects, distribute them to local or Dask workers, and skip up-to-date results."""
