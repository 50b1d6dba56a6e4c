"""Synthetic hearts with analytic motion and ground-truth measurements."""
