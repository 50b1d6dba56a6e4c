"""Compute measurements from a `Motion`: strain, volumes, timing and tracking quality."""
