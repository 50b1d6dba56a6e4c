from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from support.known_motions import ScaledMotion, build_true_case
from support.studies import modify_study

from WarpPINNFibersLib.report.page import render_report


@pytest.fixture(scope="session")
def report_factory(tmp_path_factory):
    """A factory that writes the report of a synthetic heart with its true motion, so that expected values are known."""

    def write_report(case, **options):
        output_directory = tmp_path_factory.mktemp("case") / "result"
        result = case.save_result(output_directory, report=partial(render_report, study=case.study, **options))
        html = result.report_path.read_text(encoding="utf-8")
        return SimpleNamespace(heart=case.heart, study=case.study, result=result, html=html)

    return write_report


@pytest.fixture(scope="session")
def healthy_report(report_factory):
    return report_factory(build_true_case().add_right_ventricle())


@pytest.fixture(scope="session")
def dyskinetic_report(report_factory):
    """Segment 11 (mid inferolateral) is dyskinetic. There are breath-hold offsets, long-axis views and a warning."""
    case = build_true_case("dyskinetic", sick_segment=11, realistic=True, long_axis=True).add_right_ventricle()
    return report_factory(case.add_warning("A warning."), cohort_link="../index.html")


@pytest.fixture(scope="session")
def two_frame_report(report_factory):
    return report_factory(build_true_case().select_frames([0, 4], whole_cycle=False))


@pytest.fixture(scope="session")
def partly_failed_report(report_factory):
    """The lateral wall's motion is reversed, so that tracking fails there, and segment 2 is excluded."""
    case = build_true_case()

    def compute_gain(points):
        return np.where((points - case.anatomy.centre) @ case.anatomy.septum < -16, -1.0, 1.0)

    return report_factory(
        replace(
            case, motion=ScaledMotion(case.motion, compute_gain), study=modify_study(case.study, excluded_segments=(2,))
        )
    )
