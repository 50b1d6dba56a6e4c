"""Group and paired-measurement statistics on plain arrays. A statistic that is undefined for the data is NaN.

Importing `scipy.stats` takes almost a second, so it is imported only by the tests that need it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan, sqrt

import numpy as np
from scipy import special

from ...core.geometry import Array

TESTS = ("welch", "rank")
"""Welch's tests of means, which allow unequal variances; or the rank tests of Mann-Whitney and Kruskal-Wallis."""
MIN_PAIR_COUNT = 3
"""With two pairs, the ICC's confidence interval is degenerate or unbounded."""
_UPPER_QUANTILE = 0.975
"""The quantile that bounds a two-sided 95 % interval."""
_Z_95 = 1.96
_NO_INTERVAL = (nan, nan)
type Interval = tuple[float, float]


@dataclass(frozen=True)
class DescriptiveStatistics:
    """The descriptive statistics of one group."""

    n: int
    mean: float = nan
    sd: float = nan
    """The sample standard deviation, with denominator n − 1."""
    median: float = nan
    quartiles: Interval = _NO_INTERVAL


def compute_descriptive_statistics(values: Array) -> DescriptiveStatistics:
    """Compute the count, mean, standard deviation and quartiles of `values` [n], which contain no NaN."""
    if not len(values):
        return DescriptiveStatistics(0)
    low, median, high = np.percentile(values, [25, 50, 75]).tolist()
    sd = float(values.std(ddof=1)) if len(values) > 1 else nan
    return DescriptiveStatistics(len(values), float(values.mean()), sd, median, (low, high))


def compute_mean_and_sd(values: Array) -> tuple[Array, Array, Array]:
    """Reduce the first axis, ignoring NaN.

    Args:
        values: [n, ...].

    Returns:
        The count, mean and sample standard deviation, each [...].
    """
    is_finite = np.isfinite(values)
    count = is_finite.sum(0)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = values.sum(0, where=is_finite) / count
        return count, mean, np.sqrt(np.square(values - mean).sum(0, where=is_finite) / np.maximum(count - 1, 0))


@dataclass(frozen=True)
class Contrast:
    """The comparison of one group with the reference group."""

    difference: float = nan
    """The group's mean minus the reference group's mean."""
    difference_interval: Interval = _NO_INTERVAL
    """Welch's 95 % confidence interval."""
    hedges_g: float = nan
    """The difference in pooled standard deviations, corrected for small samples."""
    hedges_g_interval: Interval = _NO_INTERVAL
    p: float = nan
    """Two-sided."""


def compute_contrast(group: Array, reference: Array, test: str) -> Contrast:
    """Compare two independent groups.

    Args:
        group: Values [n], without NaN.
        reference: The reference group's values [m], without NaN.
        test: One of `TESTS`.

    Returns:
        The difference, effect size and p-value.
    """
    n, m = len(group), len(reference)
    if min(n, m) < 2:
        return Contrast(float(group.mean() - reference.mean()) if n and m else nan)
    difference = float(group.mean() - reference.mean())
    if not np.ptp(group) and not np.ptp(reference):
        return Contrast(difference)
    from scipy import stats

    variances = np.array([group.var(ddof=1), reference.var(ddof=1)])
    squared_errors = variances / (n, m)
    degrees_of_freedom = squared_errors.sum() ** 2 / (squared_errors**2 / (n - 1, m - 1)).sum()
    margin = float(special.stdtrit(degrees_of_freedom, _UPPER_QUANTILE) * sqrt(squared_errors.sum()))
    if test == "rank":
        p = stats.mannwhitneyu(group, reference).pvalue
    else:
        sds = np.sqrt(variances)
        p = stats.ttest_ind_from_stats(group.mean(), sds[0], n, reference.mean(), sds[1], m, equal_var=False).pvalue
    pooled_sd = sqrt(variances @ (n - 1, m - 1) / (n + m - 2))
    g = (1 - 3 / (4 * (n + m) - 9)) * difference / pooled_sd
    g_margin = _Z_95 * sqrt((n + m) / (n * m) + g**2 / (2 * (n + m)))
    return Contrast(difference, (difference - margin, difference + margin), g, (g - g_margin, g + g_margin), float(p))


def compute_overall_p(groups: Sequence[Array], test: str) -> float:
    """Test for any difference among several groups.

    Args:
        groups: Each group's values [n]. Groups with fewer than two values are ignored.
        test: One of `TESTS`.

    Returns:
        The p-value.
    """
    groups = [group for group in groups if len(group) > 1]
    if len(groups) < 2 or not np.ptp(np.concatenate(groups)):
        return nan
    if test == "rank":
        from scipy import stats

        return float(stats.kruskal(*groups).pvalue)
    return _compute_welch_anova_p(groups) if all(map(np.ptp, groups)) else nan


def _compute_welch_anova_p(groups: Sequence[Array]) -> float:
    """Compute the p-value of `scipy.stats.f_oneway(equal_var=False)`, which the SciPy of Slicer 5.10 lacks."""
    k = len(groups)
    n, means, variances = np.transpose([(len(group), group.mean(), group.var(ddof=1)) for group in groups])
    weights = n / variances
    between_mean_square = weights @ (means - weights @ means / weights.sum()) ** 2 / (k - 1)
    correction = ((1 - weights / weights.sum()) ** 2 / (n - 1)).sum() / (k**2 - 1)
    return float(special.fdtrc(k - 1, 1 / (3 * correction), between_mean_square / (1 + 2 * (k - 2) * correction)))


def adjust_p_values(p_values: Sequence[float]) -> list[float]:
    """Return `p_values` adjusted for multiple comparisons by Holm's method. NaN values are kept and not counted."""
    p = np.array(p_values, float)
    order = np.argsort(p)[: np.isfinite(p).sum()]
    p[order] = np.minimum(1, np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)))
    return p.tolist()


@dataclass(frozen=True)
class Agreement:
    """The agreement of repeats with first measurements. Differences are repeat minus first."""

    n: int
    bias: float = nan
    bias_interval: Interval = _NO_INTERVAL
    sd_of_differences: float = nan
    limits: Interval = _NO_INTERVAL
    """The limits of agreement: the bias ± 1.96 standard deviations of the differences."""
    icc: float = nan
    icc_interval: Interval = _NO_INTERVAL
    within_subject_sd: float = nan
    coefficient_of_variation: float = nan
    """The within-subject standard deviation, in percent of the absolute mean."""


def compute_agreement(pairs: Array) -> Agreement:
    """Compute the Bland-Altman statistics and the ICC.

    Args:
        pairs: [n, 2], first measurement and repeat, without NaN.

    Returns:
        The statistics, which are NaN for fewer than `MIN_PAIR_COUNT` pairs.
    """
    n = len(pairs)
    if n < MIN_PAIR_COUNT:
        return Agreement(n)
    differences = pairs[:, 1] - pairs[:, 0]
    bias, sd = float(differences.mean()), float(differences.std(ddof=1))
    margin = float(special.stdtrit(n - 1, _UPPER_QUANTILE)) * sd / sqrt(n)
    within_subject_sd, mean_magnitude = sqrt(np.mean(differences**2) / 2), abs(float(pairs.mean()))
    # The coefficient is undefined for values that straddle zero, whose mean does not measure their magnitude.
    coefficient_of_variation = 100 * within_subject_sd / mean_magnitude if mean_magnitude > pairs.std() else nan
    limits = (bias - _Z_95 * sd, bias + _Z_95 * sd)
    return Agreement(
        n,
        bias,
        (bias - margin, bias + margin),
        sd,
        limits,
        *compute_icc(pairs),
        within_subject_sd,
        coefficient_of_variation,
    )


def compute_icc(ratings: Array) -> tuple[float, Interval]:
    """Compute Shrout and Fleiss's ICC(2,1): two-way random effects, absolute agreement, single measurements.

    Args:
        ratings: [subject, rater].

    Returns:
        The ICC and its 95 % confidence interval.
    """
    n, k = ratings.shape
    if not np.ptp(ratings, axis=1).any():
        return (1.0, (1.0, 1.0)) if np.ptp(ratings) else (nan, _NO_INTERVAL)
    subject_means, rater_means = ratings.mean(1, keepdims=True), ratings.mean(0)
    # The mean squares between subjects, between raters, and of the residuals.
    subject_mean_square, rater_mean_square = k * subject_means.var(ddof=1), n * rater_means.var(ddof=1)
    error_mean_square = np.square(ratings - subject_means - rater_means + ratings.mean()).sum() / ((n - 1) * (k - 1))
    value = (subject_mean_square - error_mean_square) / (
        subject_mean_square + (k - 1) * error_mean_square + k * (rater_mean_square - error_mean_square) / n
    )
    # Satterthwaite's degrees of freedom for the sum of two mean squares.
    a, b = k * value * rater_mean_square, (n * (1 + (k - 1) * value) - k * value) * error_mean_square
    with np.errstate(invalid="ignore", divide="ignore"):
        degrees_of_freedom = (a + b) ** 2 / (a**2 / (k - 1) + b**2 / ((n - 1) * (k - 1)))
        low_f, high_f = (
            special.fdtri(n - 1, degrees_of_freedom, _UPPER_QUANTILE),
            special.fdtri(degrees_of_freedom, n - 1, _UPPER_QUANTILE),
        )
        denominator_term = k * rater_mean_square + (k * n - k - n) * error_mean_square
        low = (
            n * (subject_mean_square - low_f * error_mean_square) / (low_f * denominator_term + n * subject_mean_square)
        )
        high = (
            n
            * (high_f * subject_mean_square - error_mean_square)
            / (denominator_term + n * high_f * subject_mean_square)
        )
    return float(value), (float(low), float(high))
