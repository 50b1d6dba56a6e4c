"""Tests of the statistics against published worked examples, closed forms and SciPy."""

import inspect
from math import isnan, nan, sqrt

import numpy as np
import pytest
from scipy import stats

from WarpPINNFibersLib.cohort.statistics.formatted_tables import format_p_value
from WarpPINNFibersLib.cohort.statistics.inference import (
    adjust_p_values,
    compute_agreement,
    compute_contrast,
    compute_descriptive_statistics,
    compute_icc,
    compute_mean_and_sd,
    compute_overall_p,
)

# Bland and Altman, Lancet 1986: the peak expiratory flow of 17 people by two meters, in l/min.
WRIGHT = [494, 395, 516, 434, 476, 557, 413, 442, 650, 433, 417, 656, 267, 478, 178, 423, 427]
MINI_WRIGHT = [512, 430, 520, 428, 500, 600, 364, 380, 658, 445, 432, 626, 260, 477, 259, 350, 451]
# Shrout and Fleiss, Psychological Bulletin 1979: six targets, rated by four judges.
RATINGS = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]


def test_agreement_matches_bland_altman_example():
    result = compute_agreement(np.transpose([MINI_WRIGHT, WRIGHT]).astype(float))
    published = [-2.1, 38.8, -22.0, 17.8]
    assert [result.bias, result.sd_of_differences, *result.bias_interval] == pytest.approx(published, abs=0.05)
    assert result.limits == pytest.approx((-2.1 - 1.96 * 38.8, -2.1 + 1.96 * 38.8), abs=0.1)


def test_icc_matches_shrout_fleiss_example():
    value, interval = compute_icc(np.array(RATINGS, float))
    assert (value, *interval) == pytest.approx((0.2897638, 0.0187865, 0.7610844), abs=1e-6)


def test_agreement_recovers_known_measurement_error():
    rng = np.random.default_rng(0)
    result = compute_agreement(rng.normal(-20, 3, (20_000, 1)) + rng.normal(0, 1, (20_000, 2)))
    assert (result.within_subject_sd, result.coefficient_of_variation) == pytest.approx((1, 5), rel=0.02)
    assert result.icc_interval[0] < 9 / (9 + 1) < result.icc_interval[1]


def test_constant_bias_lowers_icc():
    first = np.arange(10.0)
    assert compute_agreement(np.c_[first, first]).icc == 1
    shifted_agreement = compute_agreement(np.c_[first, first + 3])
    assert shifted_agreement.icc == pytest.approx(first.var(ddof=1) / (first.var(ddof=1) + 4.5))
    assert shifted_agreement.limits == (3, 3)


@pytest.mark.filterwarnings("error")
def test_undefined_statistics_are_nan():
    single_value, constant = np.array([1.0]), np.ones(3)
    assert isnan(compute_agreement(np.ones((2, 2))).bias)
    assert isnan(compute_agreement(np.ones((5, 2))).icc)
    assert isnan(compute_agreement(np.array([[-1, -2], [0, 1], [2, 1.0]])).coefficient_of_variation)
    assert isnan(compute_agreement(np.array([[1, 2], [2, 1], [1, 2], [2, 1.0]])).icc_interval[0])
    assert isnan(compute_descriptive_statistics(single_value).sd)
    assert isnan(compute_descriptive_statistics(single_value[:0]).mean)
    for test in ("welch", "rank"):
        assert isnan(compute_contrast(single_value, constant, test).p)
        assert isnan(compute_contrast(constant, constant, test).p)
        assert isnan(compute_overall_p([constant, constant, single_value], test))
    np.testing.assert_equal(
        compute_mean_and_sd(np.array([[1, 1, nan], [3, nan, nan]])), [[2, 1, 0], [2, 1, nan], [sqrt(2), nan, nan]]
    )


@pytest.mark.parametrize("seed", range(5))
def test_group_tests_match_scipy(seed):
    rng = np.random.default_rng(seed)
    groups = [rng.normal(rng.normal(), rng.uniform(0.5, 3), rng.integers(2, 30)) for _ in range(4)]
    result, expected = compute_contrast(*groups[:2], "welch"), stats.ttest_ind(*groups[:2], equal_var=False)
    assert (result.p, *result.difference_interval) == pytest.approx((expected.pvalue, *expected.confidence_interval()))
    assert compute_overall_p(groups[:2], "welch") == pytest.approx(expected.pvalue)
    assert compute_contrast(*groups[:2], "rank").p == stats.mannwhitneyu(*groups[:2]).pvalue
    assert compute_overall_p(groups, "rank") == stats.kruskal(*groups).pvalue
    if "equal_var" in inspect.signature(stats.f_oneway).parameters:
        assert compute_overall_p(groups, "welch") == pytest.approx(stats.f_oneway(*groups, equal_var=False).pvalue)


def test_hedges_g_is_unbiased_with_nominal_coverage():
    rng = np.random.default_rng(0)
    contrasts = [compute_contrast(rng.normal(2, 2, 8), rng.normal(0, 2, 6), "welch") for _ in range(1500)]
    assert np.mean([contrast.hedges_g for contrast in contrasts]) == pytest.approx(1, abs=0.04)
    assert np.mean(
        [low < 1 < high for contrast in contrasts for low, high in [contrast.hedges_g_interval]]
    ) == pytest.approx(0.95, abs=0.02)


def test_holm_adjustment_preserves_order_and_skips_nan():
    assert adjust_p_values([0.04, nan, 0.01, 0.03, 0.9]) == pytest.approx([0.09, nan, 0.04, 0.09, 0.9], nan_ok=True)
    assert adjust_p_values([]) == []


def test_format_p_value_does_not_round_across_significance_level():
    assert [*map(format_p_value, (0.0004, 0.0498, 0.0502, nan))] == ["<0.001", "0.049", "0.050", "n/a"]
