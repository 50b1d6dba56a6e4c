"""Fitting a study held in memory, and scoring the fit against a synthetic heart."""

import numpy as np

from WarpPINNFibersLib import Settings
from WarpPINNFibersLib.motion.assembly.assemble import assemble_problem
from WarpPINNFibersLib.motion.assembly.context import FitInputs
from WarpPINNFibersLib.pipeline import prepare
from WarpPINNFibersLib.tracking import track_heart


def prepare_subject(study, **changes):
    """Preprocess the labelled `study`, and return the subject: the prepared study and its anatomy.

    `changes` override the settings. They select the labels that the fit starts on, so they must match the fit's.
    """
    return prepare(study, Settings.named(**changes))


def build_problem(subject, settings):
    """Assemble the problem of `subject` with `settings`, taking its reference frame as end-diastole."""
    study, anatomy = subject
    return assemble_problem(FitInputs(study, anatomy, study.reference_frame), settings, settings.seed)


def fit_subject(subject, **changes):
    """Fit one motion to `subject`, by default in 150 steps on the CPU. `changes` override the settings."""
    return track_heart(*subject, Settings.named(**{"device": "cpu", "steps": 150, **changes}))[0]


def compute_tracking_error(heart, subject, motion):
    """Return the largest per-frame mean distance in mm between `motion` and the synthetic `heart`'s true motion."""
    study, anatomy = subject
    points = study.breath_holds.to_acquired(anatomy.left_ventricle.wall.points[::5])
    difference = motion.displacement_as_acquired(points) - heart.motion.displacement_as_acquired(points)
    return np.linalg.norm(difference, axis=-1).mean(1).max()
