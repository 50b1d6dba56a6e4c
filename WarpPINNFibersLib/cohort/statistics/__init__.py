"""Aggregation of the subjects' digests into CSV tables, group and agreement statistics, figures and the index page."""

from pathlib import Path

ASSETS_DIRECTORY = Path(__file__).with_name("assets")
"""The style sheet and script of the index page."""
