from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy.stats import spearmanr, t

from ednet_gym.bench.aggregate import Aggregate
from ednet_gym.bench.standings import PUBLISHED, published_standings
from ednet_gym.leaderboard.agents import AgentBoard
from ednet_gym.leaderboard.retraining import Verdict
from ednet_gym.leaderboard.standings import ranked


@pytest.fixture(scope="module")
def row():
    board = AgentBoard(PUBLISHED, "course")
    return board.row(board.entry("model-based").entry)


def test_ties_share_a_rank_and_each_division_is_ranked_apart(row):
    def like(name, scores, blind="passed", first="passed"):
        summary = Aggregate.of({"original": {"task": scores}})
        entry = row.entry.model_copy(update={"name": name})
        verdicts = {"labelled": Verdict(first), "blind": Verdict(blind)}
        return replace(row, entry=entry, summary=summary, **verdicts)

    rows = [like("a", [60, 60]), like("b", [60.000001] * 2), like("c", [57, 59])]
    rows += [like("d", [9, 9]), like("rule", [70, 70], "failed"), like("new", [99, 99], "not run")]
    rows += [like("cheat", [100, 100], "not run", "flagged")]
    rows += [replace(like("old", [100, 100]), missing_tasks=["another"])]
    assert [(r.entry.name, r.rank, r.division_rank, *r.not_separated) for r in ranked(rows)] == [
        ("b", 3, 1, "a", "c"),
        ("a", 3, 1, "b", "c"),
        ("c", 5, 3, "rule", "b", "a"),
        ("d", 6, 4),
        ("rule", 2, 1, "c"),
        ("new", 1, None),
        ("old", None, None),
        ("cheat", None, None),
    ]


def test_the_hardest_task_counts(row):
    scores = row.summary.scores["original"]
    zeroed = Aggregate.of({"original": scores | {"course-delayed-v0": [0.0] * 5}})
    lost = np.mean(scores["course-delayed-v0"]) / 7
    assert lost > 1 and zeroed.score.value == pytest.approx(row.summary.score.value - lost)
    assert zeroed.worst_task == ("course-delayed-v0", 0)


def test_a_released_record_with_one_unlucky_run_keeps_its_verdict():
    board = AgentBoard(PUBLISHED, "paper")
    assert board.row(board.entry("pessimistic").entry).division == "general"


@pytest.mark.parametrize("suite", ["review", "course", "paper"])
def test_the_published_figures_match_scipy(suite):
    standings, general = published_standings(suite), []
    assert len(standings["entries"]) > 10
    for row in standings["entries"]:
        runs = np.array([run["original"]["normalized"] for run in row["runs"]]).reshape(-1, 5)
        by_seed = np.maximum(runs, 0).mean(axis=0)
        margin = t.ppf(0.975, 4) * by_seed.std(ddof=1) / 5**0.5
        assert row["score"]["value"] == pytest.approx(by_seed.mean(), abs=1e-5)
        assert row["score"]["low"] == pytest.approx(max(by_seed.mean() - margin, 0), abs=1e-3)
        assert row["worst_task"]["value"] == pytest.approx(runs.mean(axis=1).min(), abs=1e-4)
        if row["division"] == "general" and row["division_rank"]:
            general.append(runs.mean(axis=1).round(4))
    pairs = [spearmanr(a, b).statistic for a, b in combinations(np.array(general).T, 2)]
    expected = pytest.approx(np.mean(pairs), abs=1e-6) if pairs else None
    assert standings["task_agreement"] == expected
