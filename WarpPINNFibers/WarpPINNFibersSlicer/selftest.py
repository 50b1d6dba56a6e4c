"""The self-test: an end-to-end run on the synthetic heart, compared with its known motion."""

from dataclasses import replace
from unittest import TestCase

import numpy as np

from WarpPINNFibersLib.core.geometry import convert_lps_to_ras
from WarpPINNFibersLib.phantoms.heart import synthetic_heart

from .logic import WarpPINNFibersLogic
from .worker.tasks import SAMPLE_OPTIONS

STRAIN_TOLERANCE_POINTS = 4.0
MAX_RELATIVE_MOTION_ERROR = 0.5
"""The tolerances are wide because this tests the installation. docs/validation.md reports the accuracy."""


def run_self_test(test: TestCase) -> None:
    """Segment and track the sample, and use `test` to assert that its strain and motion match the ground truth."""
    logic = WarpPINNFibersLogic()
    logic.install()
    run = logic.run(replace(logic.load_sample(), segmentation=None, reference_frame=0))
    logic.show(run)

    heart = synthetic_heart(**SAMPLE_OPTIONS)
    peak_strain = run.summary["global_peak_strain"]["circumferential"]
    test.assertAlmostEqual(peak_strain, heart.truth.peak_strain("circumferential"), delta=STRAIN_TOLERANCE_POINTS)

    frame = heart.truth.end_systole_frame
    points = heart.study.stack.grid.compute_voxel_centres(heart.study.labels.myocardium)[::50]
    expected_displacements = convert_lps_to_ras(heart.motion.displacement_as_acquired(points)[frame])
    run.browser.SetSelectedItemNumber(frame)
    tracked_points = [run.motion.GetTransformToParent().TransformPoint(point) for point in convert_lps_to_ras(points)]
    mean_error_mm = np.linalg.norm(tracked_points - convert_lps_to_ras(points) - expected_displacements, axis=1).mean()
    test.assertLess(mean_error_mm, MAX_RELATIVE_MOTION_ERROR * np.linalg.norm(expected_displacements, axis=1).mean())
