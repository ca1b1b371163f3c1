import numpy as np
import pytest
from scipy.stats import bootstrap, mannwhitneyu, trim_mean

from ednet_gym.scoring import statistics

SCORES = np.random.default_rng(0).normal(10 * np.arange(9)[:, None], 8, (9, 5))


def test_the_interval_agrees_with_scipys_stratified_bootstrap():
    def iqm(*tasks, axis):
        return trim_mean(np.concatenate(tasks, axis=axis), 0.25, axis=axis)

    peer = bootstrap(tuple(SCORES), iqm, method="percentile", rng=0).confidence_interval
    found = statistics.iqm_interval(SCORES)
    assert found.value == pytest.approx(trim_mean(SCORES.ravel(), 0.25))
    assert (found.low, found.high) == pytest.approx(tuple(peer), abs=0.3)
    assert found == statistics.iqm_interval(SCORES) != statistics.iqm_interval(SCORES, seed=1)


def test_differences_between_tasks_do_not_widen_the_interval():
    found = statistics.iqm_interval(np.repeat([[0.0], [10], [20], [90]], 5, axis=1))
    assert found == (15, 15, 15)


def test_probability_of_improvement_is_the_mean_mann_whitney_share():
    other = SCORES[:, ::-1].round(-1) + 3
    expected = np.mean(mannwhitneyu(SCORES, other, axis=1).statistic / 25)
    assert statistics.probability_of_improvement(SCORES, other) == pytest.approx(expected)
    assert statistics.probability_of_improvement(SCORES, SCORES) == 0.5


def test_performance_profile():
    shares = statistics.performance_profile(np.array([[-60.0, 1], [50, 99]]))
    by_threshold = dict(zip(statistics.PROFILE_THRESHOLDS, shares, strict=True))
    assert [by_threshold[t] for t in (-50, 0, 2.5, 50, 100)] == [0.75, 0.75, 0.5, 0.25, 0]
