"""Scores a tracked motion against manual annotations: labels on other frames, and landmarks."""
