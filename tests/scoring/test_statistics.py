import json
from pathlib import Path

import numpy as np
import pytest
from scipy.special import ndtri
from scipy.stats import mannwhitneyu, trim_mean, ttest_1samp

from ednet_gym.scoring import statistics

SCORES = np.random.default_rng(0).normal(10 * np.arange(9)[:, None], 8, (9, 5))


def test_the_score_by_hand():
    scores = np.array([[60.0, 80, 70], [-100, 20, -10]])
    assert statistics.seed_scores(scores).tolist() == [30, 50, 35]
    assert statistics.overall_score(scores) == pytest.approx(115 / 3)
    assert statistics.task_scores(scores).tolist() == [70, -30]
    peer = ttest_1samp([30, 50, 35], 0).confidence_interval()
    assert statistics.score_interval(scores) == pytest.approx((115 / 3, *peer))


def width(scores):
    _, low, high = statistics.score_interval(scores)
    return high - low


def test_each_further_seed_narrows_the_interval_on_average():
    boards = np.random.default_rng(0).normal(60, 5, (300, 3, 8))
    widths = [np.mean([width(board[:, :seeds]) for board in boards]) for seeds in range(2, 9)]
    assert widths == sorted(widths, reverse=True)


def test_seeds_that_differ_give_an_interval_with_a_width():
    assert width(np.array([[90.0, 91.1, 91.1, 91.1, 92]] * 7)) > 1


def test_acting_at_random_on_a_task_never_beats_trying():
    for tried in np.random.default_rng(0).normal(-40, 60, (200, 4, 5)):
        gave_up = tried.copy()
        gave_up[0] = 0
        assert statistics.overall_score(tried) >= statistics.overall_score(gave_up)


def test_a_fall_on_the_good_tasks_is_not_hidden_by_a_rise_below_zero():
    before, after = np.array([[80.0], [-100]]), np.array([[20.0], [-5]])
    assert (statistics.overall_score(before), statistics.overall_score(after)) == (40, 10)


def bell(shares):
    return ndtri(shares)


def flat(shares):
    return 12**0.5 * (shares - 0.5)


def long_low_tail(shares):
    return np.log(-np.log(shares)) / 1.28


def coverage(boards):
    """The boards are many enough that the mean of all their runs stands for the truth."""
    truth = np.maximum(boards, 0).mean()
    intervals = map(statistics.score_interval, boards)
    return np.mean([low <= truth <= high for _, low, high in intervals])


@pytest.mark.parametrize("seeds", [3, 4, 5])
@pytest.mark.parametrize(
    "means, spreads, noise",
    [
        ([60], [8], bell),
        ([60], [8], flat),
        ([60], [8], long_low_tail),
        ([55, 40, 65, 70, 80, 60, 45], [6, 14, 3, 1, 2, 9, 12], bell),
        ([50, 52, 54, 56, 58, 60, 62], [8] * 7, long_low_tail),
        ([70, 65, 75, 60, 70, 20, 0, -60], [4, 4, 4, 4, 4, 20, 20, 40], bell),
        ([95, 94, 80, 90, 88, 70, 85, 83, 60], [1, 1, 4, 2, 3, 9, 2, 5, 12], flat),
    ],
)
def test_the_interval_covers_about_95_percent(means, spreads, noise, seeds):
    means, spreads = np.array(means)[:, None], np.array(spreads)[:, None]
    shares = np.random.default_rng(100).random((2000, len(means), seeds))
    assert 0.92 <= coverage(means + spreads * noise(shares)) <= 0.97


@pytest.mark.parametrize("shared", [0.3, 0.7, 1])
def test_it_covers_when_tasks_share_a_seeds_luck(shared):
    random = np.random.default_rng(0)
    boards = shared**0.5 * random.normal(size=(2000, 1, 5))
    boards = boards + (1 - shared) ** 0.5 * random.normal(size=(2000, 6, 5))
    assert 0.93 <= coverage(50 + boards) <= 0.97


def test_it_covers_on_the_published_entries_own_spreads():
    """Each task's five scores, blurred by half their deviation, stand for its endless seeds."""
    random, found = np.random.default_rng(0), []
    for path in sorted((Path(__file__).parents[2] / "leaderboards").glob("*/standings.json")):
        for row in json.loads(path.read_bytes()).get("entries", []):
            scores = np.array(list(row.get("scores", {}).get("original", {}).values()))
            is_ours = row["author"] == "The ednet-gym developers"  # a submission must not fail this
            if is_ours and scores.size and statistics.seed_scores(scores).std() > 1e-3:
                blur = scores.std(axis=1, ddof=1, keepdims=True) / 2
                seeds = np.tile(scores, 2000) + blur * random.normal(size=(len(scores), 10_000))
                boards = random.permuted(seeds, axis=1).reshape(len(scores), -1, 5).swapaxes(0, 1)
                found.append((row["score"]["value"], coverage(boards)))
    assert len(found) > 10 and 0.92 < np.mean([covered for _, covered in found]) < 0.97
    # Where nearly every run counts as 0, five seeds often show no spread at all.
    assert min(covered for score, covered in found if score > 5) > 0.87


def test_the_hardest_task_counts():
    failed = SCORES + 100
    failed[0] -= 45
    assert statistics.interquartile_mean(failed) == pytest.approx(
        trim_mean(SCORES.ravel() + 100, 0.25)
    )
    assert statistics.overall_score(failed) == pytest.approx(SCORES.mean() + 95)


def test_an_interval_stops_at_zero_and_at_the_ceiling():
    scores = np.array([[80.0, 90, 99, 100, 100]])
    uncut = statistics.score_interval(scores)
    assert uncut.high > 100 and statistics.score_interval(scores, 100) == (*uncut[:2], 100)
    assert statistics.score_interval(np.array([[-5.0, 0, 30]])).low == 0


def test_one_seed_gives_no_width():
    assert statistics.score_interval(np.array([[1.0], [3]])) == (2, 2, 2)


def test_the_interval_of_a_mean_agrees_with_scipys():
    peer = ttest_1samp(SCORES[0], 0).confidence_interval()
    assert statistics.mean_interval(SCORES[0]) == pytest.approx((SCORES[0].mean(), *peer))


def test_differences_between_tasks_do_not_widen_the_interval():
    found = statistics.score_interval(np.repeat([[0.0], [10], [20], [90]], 5, axis=1))
    assert found == (30, 30, 30)


def test_probability_of_improvement_is_the_mean_mann_whitney_share():
    other = SCORES[:, ::-1].round(-1) + 3
    expected = np.mean(mannwhitneyu(SCORES, other, axis=1).statistic / 25)
    assert statistics.probability_of_improvement(SCORES, other) == pytest.approx(expected)
    assert statistics.probability_of_improvement(SCORES, SCORES) == 0.5


def test_performance_profile():
    shares = statistics.performance_profile(np.array([[-60.0, 1], [50, 99]]))
    by_threshold = dict(zip(statistics.PROFILE_THRESHOLDS, shares, strict=True))
    assert [by_threshold[t] for t in (-50, 0, 2.5, 50, 100)] == [0.75, 0.75, 0.5, 0.25, 0]
