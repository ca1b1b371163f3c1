import shutil
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

from ednet_gym import EdNetError, load_mdp, ope, policy_value
from ednet_gym.bench.standings import PUBLISHED
from ednet_gym.leaderboard import retraining
from ednet_gym.leaderboard.candidates import Candidates, Origin, candidate_files, published_folder
from ednet_gym.leaderboard.estimators import EstimatorBoard
from ednet_gym.leaderboard.measures import measure, rank_correlation, summed_up
from tests.leaderboard.conftest import FIXTURES, edit_json, forge, snapshot

# Four policies on course-narrow-v0, two dataset seeds, and the entries of `wis` and `first`.
FIXTURE = FIXTURES / "v2" / "estimator-board"
TASK = "course-narrow-v0"
TRUTHS = np.array([0.0, 4, 6, 10])
EXACT = '''"""Cheats, by asking the simulator."""
import ednet_gym
TUNING_BUDGET = "none"
def estimate(data, policy):
    print("noise")
    assert (data.model, data.task) == ("", "")
    course = ednet_gym.load_mdp("EdNet/Course-Original-v0")
    value = ednet_gym.policy_value(course, policy, horizon=200)
    return value, value - 0.1, value + 0.1
'''


@pytest.fixture
def root(cli, tmp_path):
    folder = shutil.copytree(FIXTURE, tmp_path / "leaderboards")
    assert cli("estimators", "update", folder).status == 0
    return folder


@pytest.fixture
def submit(cli, root, tmp_path):
    def run(source, name="mine", *options):
        (tmp_path / "mine.py").write_text(source)
        details = ("--name", name, "--author", "A", "--into", root)
        return cli("estimators", "submit", tmp_path / "mine.py", *details, *options)

    return run


def one_seed(values, margin=np.nan):
    values = np.array([values], dtype=float)
    return np.stack([values, values - margin, values + margin], axis=-1)


def measured(estimates, truths=TRUTHS, span=100):
    return summed_up(measure(estimates, truths, span))


def test_hand_worked_measures():
    found = measured(one_seed([1, 9, 5, 6], margin=2), span=50)
    assert found.rank_correlation.value == pytest.approx(spearmanr([1, 9, 5, 6], TRUTHS).statistic)
    assert (found.among_best.value, found.regret.value) == pytest.approx((1, 12))
    assert found.error.value == pytest.approx(2 * (43 / 4) ** 0.5)
    assert (found.covered, found.intervals, found.answered, found.regret.low) == (0.5, 1, 1, None)
    tied = measured(one_seed([3] * 4))
    assert (tied.rank_correlation.value, tied.regret.value, tied.covered) == (0, 5, 0)
    assert measured(one_seed([1e308, -1e308, 0, 1])).regret.value == 10


def test_two_right_answers_of_24_are_no_better_than_none():
    truths = np.arange(24.0)
    found = measured(one_seed([*[None] * 22, 22, 23], margin=1), truths)
    assert found.rank_correlation.value < -0.99 and found.error.value is None
    assert (found.regret.value, found.covered) == pytest.approx((23, 2 / 24))


@pytest.mark.parametrize("seed", range(5))
def test_missing_estimates_count_as_the_worst_order_that_they_allow(seed):
    truths, values = np.random.default_rng(seed).normal(size=(2, 5))
    orders = [
        p for p in permutations(range(5)) if (np.argsort(p[2:]) == values[2:].argsort()).all()
    ]
    values[:2] = np.nan
    worst = min(spearmanr(order, truths).statistic for order in orders)
    assert rank_correlation(values, truths) == pytest.approx(worst)


@given(st.lists(st.tuples(*[st.integers(0, 4)] * 3), min_size=2, max_size=9))
def test_abstaining_never_pays_in_any_measure(cases):
    truths, values, turns = np.array(cases, float).T
    by_turn = [one_seed(np.where(turns < turn, np.nan, values), margin=1) for turn in range(6)]
    figures = np.nan_to_num(measure(np.concatenate(by_turn), truths, 100), nan=1e9)
    more_is_better = np.array([1, 1, -1, -1, 1, 1, 1])[:, None]
    assert (np.diff(more_is_better * figures, axis=1) <= 1e-9).all()


def test_each_seed_may_have_its_own_truths_and_scale():
    estimates = np.concatenate([one_seed(TRUTHS)] * 2)
    figures = measure(estimates, np.array([TRUTHS, TRUTHS[::-1]]), np.array([100, 50]))
    assert figures[0].tolist() == pytest.approx([1, -1]) and figures[2].tolist() == [0, 20]


def test_intervals_are_over_seeds_and_stay_within_what_is_possible():
    found = measured(np.concatenate([one_seed(TRUTHS), one_seed(TRUTHS), one_seed([0, 4, 10, 6])]))
    assert (found.rank_correlation.high, found.regret.low) == (1, 0)
    assert found.regret.high == pytest.approx(4 / 3 + 4.303 * 4 / 3, abs=1e-3)


def test_the_built_in_intervals_on_the_board_hold_the_truth_nine_times_in_ten():
    """Under the present rule they give none there. A looser one must pass this."""
    board = EstimatorBoard(PUBLISHED, "estimators")
    for name in ope.ESTIMATORS:
        folder = board.entry(name)
        assert board.is_built_in(folder)
        for task, estimates in board.estimates(folder).items():
            truths, (_, lows, highs) = board.candidates.listed.tasks[task].values, estimates.T
            given = np.count_nonzero(~np.isnan(lows))
            held = np.count_nonzero((truths >= lows.T) & (truths <= highs.T))
            assert held >= 0.9 * given, (name, task)


def test_the_stored_board_opens_and_verifies(cli, root):
    verified = cli("estimators", "verify", root, "--rerun", "first", "--trust-code", "--json")
    assert verified.json == {"verified": ["first", "wis"], "rerun": ["first"]}
    candidates = EstimatorBoard(FIXTURE, "estimators").candidates
    course = load_mdp("EdNet/Course-Original-v0")
    values = [policy_value(course, policy, horizon=200) for policy in candidates.policies(TASK)]
    assert candidates.listed.tasks[TASK].values == pytest.approx(values)


def test_a_submission_is_ranked_and_its_text_stays_text(cli, root, submit):
    row = submit(EXACT, "mine", "--author", "<b>|x", "--json").json
    measures = row["tasks"][TASK]
    assert row["rank"] == 1 and row["rank_correlation"]["value"] == pytest.approx(1)
    assert measures["error"]["value"] < 1e-6 and measures["covered"] == 1
    page = (root / "estimators" / "README.md").read_text("utf-8")
    assert r"| mine | Cheats, by asking the simulator. | \<b\>\|x | none | These are the" in page
    assert "Interval holds" in page
    assert cli("estimators", "verify", root).status == 0
    assert submit(EXACT, "MINE").refused("taken")


@pytest.mark.parametrize(
    "source, name, words",
    [
        ("def estimate(data, policy): return 1 / 0", "mine", ["ZeroDivisionError", TASK]),
        ("def estimate(data, policy): return float('nan')", "mine", ["finite number"]),
        ("import helper_beside_it", "mine", ["alone", "helper_beside_it"]),
        ("def estimate(data, policy): return 1", "fqe", ["built-in"]),
        ("def estimate(data, policy): return 1", "../up", ["not allowed"]),
    ],
)
def test_a_bad_submission_changes_nothing(root, submit, source, name, words):
    before = snapshot(root)
    assert submit(source, name).refused(*words)
    assert snapshot(root) == before


def test_pasted_estimates_are_caught_by_running_the_estimator(cli, root):
    assert cli("estimators", "submit", "ois", "--name", "ois", "--author", "A", "--into", root).out
    truths = EstimatorBoard(root, "estimators").candidates.listed.tasks[TASK].values
    for name in ("ois", "first"):
        path = root / "estimators/entries" / name / "estimates.npz"
        forge(path, lambda _: {TASK: np.concatenate([one_seed(truths)] * 2)})
    assert cli("estimators", "verify", root).refused("stale")
    assert cli("estimators", "update", root).status == 0
    assert cli("estimators", "verify", root, "--recompute").refused("fresh run", "ois")
    rerun = cli("estimators", "verify", root, "--rerun", "first", "--trust-code")
    assert rerun.refused("fresh run", "first")


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_submitted_code_runs_only_on_request_and_in_the_sandbox(
    cli, root, submit, tmp_path, monkeypatch
):
    mark = tmp_path / "ran"
    source = f"try: open({str(mark)!r}, 'w')\nexcept OSError: pass\ndef estimate(d, p): return 1"
    assert submit(source).status == 0
    mark.unlink()
    assert cli("estimators", "verify", root, "--recompute", "--rerun", "mine").status == 0
    monkeypatch.setattr(retraining, "sandbox_problem", lambda: "There is none.")
    assert cli("estimators", "verify", root, "--rerun", "mine").refused("--trust-code")
    assert not mark.exists()


def test_damage_is_named(cli, root):
    folder, listed = root / "estimators" / "entries", root / "estimators/candidates/candidates.json"
    (folder / "wis" / "estimator.py").write_text("")
    assert cli("estimators", "verify", root).refused("estimator.py", "hash")
    shutil.rmtree(folder / "wis")
    for array, words in [
        (np.zeros((2, 3, 3)), "each candidate"),
        (np.full((2, 4, 3), np.inf), "finite"),
    ]:
        forge(folder / "first" / "estimates.npz", lambda _, array=array: {TASK: array})
        assert cli("estimators", "verify", root).refused(words)
    shutil.rmtree(folder / "first")
    edit_json(listed, lambda document: document["tasks"][TASK]["values"].reverse())
    assert cli("estimators", "verify", root).refused("values.0")
    assert cli("estimators", "verify", root / "absent").refused("clone")


def test_no_candidate_may_be_trained_on_a_scored_dataset():
    trained = [(Origin(agent="a", settings={}, seed=seed), np.zeros(14845)) for seed in (0, 5)]
    with pytest.raises(EdNetError, match="scored seed 5"):
        candidate_files({TASK: trained}, [5, 6])


def test_the_published_candidates_are_many_and_distinct():
    candidates = Candidates.open(published_folder("estimators"))
    assert len(candidates.listed.tasks) == 4
    for task in candidates.listed.tasks:
        assert len({policy.tobytes() for policy in candidates.policies(task)}) >= 24


def test_practice_keeps_off_the_scored_and_the_training_datasets(cli, tmp_path):
    (tmp_path / "size.py").write_text("def estimate(data, policy): return policy[:, 4].sum()")
    options = ("--task", "base-behavior-v0", "--seeds", 1)
    found = cli("estimators", "practice", tmp_path / "size.py", "gfqe", *options, "--json").json
    assert found["seeds"] == [101] and [row["name"] for row in found["rows"]] == ["gfqe", "size"]
    assert found["rows"][0]["rank_correlation"]["value"] > 0.9
    assert cli("estimators", "practice", "wis", "--task", "course-split-v0").refused("tutors")
