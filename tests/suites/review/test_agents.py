import runpy
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import ednet_gym
from ednet_gym.core.registry import find_suite
from ednet_gym.core.rollouts import roll_out
from ednet_gym.suites.review.agents import AGENTS
from ednet_gym.user_policies import as_policy

TASK, SEED = "review-narrow-v0", 100
NEURAL = [name for name, agent in AGENTS.items() if agent.extra == "d3rlpy" and name != "by-delay"]


def names_in(agent):
    return runpy.run_path(str(AGENTS[agent].path))


def train(agent, data, seed=0, **settings):
    trained = names_in(agent)["train"](data, seed, **settings)
    return list(trained)[-1][1] if isinstance(trained, Iterator) else trained


@pytest.fixture(scope="module")
def data():
    return ednet_gym.load_dataset(TASK, SEED)


@pytest.fixture(scope="module")
def review(data):
    return ednet_gym.load_mdp(data.model, **data.model_options)


def play(policy, review, students=1):
    """The actions and the answers, each with a row a student."""
    luck, policy = np.random.PCG64(1), as_policy(policy, review)
    turns = roll_out(review, review.reset(students, luck), policy, 60, luck, luck)
    return np.transpose([(turn.step.actions, turn.step.outcomes) for turn in turns], (1, 2, 0))


def test_leitner_is_the_suites_own(data, review):
    seen = data.batch(slice(None), "questions").observations
    expected = review.schedule("leitner", 2).choose(seen, None)
    assert np.array_equal(train("leitner", data, interval=2)(seen.reshape(len(seen), -1)), expected)


def test_in_turn_counts_its_steps(data, review):
    assert play(train("in-turn", data), review)[0, 0].tolist() == [t % 40 for t in range(60)]


def test_the_hardest_are_asked_first_and_the_easiest_never(review):
    random = ednet_gym.load_dataset("review-random-v0", SEED)
    asked = play(train("hardest-in-turn", random, share=0.75), review)[0, 0]
    assert asked[:30].tolist() == asked[30:].tolist() and len(set(asked)) == 30
    assert np.corrcoef(review.easiness[asked[:30]], range(30))[0, 1] > 0.9
    assert review.easiness.argmax() not in asked


def test_sm2s_intervals_are_the_published_ones():
    policy, seen, intervals = names_in("sm2")["SM2"](1, 1.0), np.zeros((1, 1, 7)), []
    policy.reset(1)
    for answer in (0, 1, 1, 1, -1, 1, 1, 1):
        seen[..., 2] = answer
        policy.act(seen, np.zeros(1))
        intervals.append(policy.intervals.item())
    assert intervals[1:] == [
        1,
        6,
        15,
        1,
        1,
        6,
        15,
    ]  # 6 × 2.5 both times, since a lapse keeps the ease


def test_fsrs_asks_what_the_package_says_is_most_overdue(data, review):
    fsrs = pytest.importorskip("fsrs")
    policy, start = train("fsrs", data, desired_retention=0.7), datetime(2020, 1, 1, tzinfo=UTC)
    for actions, answers in zip(*play(policy, review, 8), strict=True):
        cards, asked_at = {}, {}
        for time, action, correct in zip(data.calendar.times, actions, answers, strict=False):
            overdue = {
                q: (time - asked_at[q]) / (card.due - card.last_review).days
                for q, card in cards.items()
            }
            if max(overdue.values(), default=0) > 1 - 1e-9 or len(cards) == 40:
                assert overdue[action] == pytest.approx(max(overdue.values()))
            else:
                assert action == len(cards)
            rating = fsrs.Rating.Good if correct else fsrs.Rating.Again
            card, today = cards.get(action, fsrs.Card(card_id=0)), start + timedelta(int(time))
            cards[action] = policy.scheduler.review_card(card, rating, today)[0]
            asked_at[action] = time


def test_the_planner_recovers_the_model_without_rewards_and_beats_the_line(review):
    data = ednet_gym.load_dataset("review-random-v0", SEED, episodes=400)
    planner = train("planner", replace(data, rewards=np.zeros(len(data)), model=""))
    fitted, true = planner.model, review.parameters
    assert np.corrcoef(fitted.easiness, review.easiness)[0, 1] > 0.97
    assert fitted.ceiling == pytest.approx(true.ceiling, abs=0.05)
    assert fitted.ability_sd == pytest.approx(true.scale * true.ability_sd, rel=0.2)
    for name in ("spread", "stability", "stability_sd", "growth"):
        assert getattr(fitted, name) == pytest.approx(getattr(true, name), rel=0.35), name
    assert ednet_gym.normalized_score(planner, TASK, SEED) > 65


def test_the_informed_tutor_scores_100(data):
    assert ednet_gym.normalized_score(train("informed", data), TASK, SEED) == pytest.approx(100)


@pytest.mark.parametrize("agent", NEURAL)
def test_each_network_is_seeded_quiet_and_tidy(agent, data, review, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    quick = {"online": {"rounds": 1, "episodes": 4}}.get(agent, {})
    small = data._subset(3, seed=0)
    first, again, other = (
        play(train(agent, small, seed, steps=2, **quick), review).tolist() for seed in (0, 0, 1)
    )
    assert first == again != other
    assert capfd.readouterr() == ("", "") and not list(tmp_path.iterdir())


@pytest.mark.parametrize("agent", ["myopic", "cql", "iql"])
@pytest.mark.slow
def test_a_learner_needs_no_order_of_questions_or_columns(agent, data):
    shuffled = find_suite("review").shuffle(data, True, np.random.default_rng(0))
    quick = {"steps": 150, "batch_size": 64}
    quick |= {"myopic": {"steps": 400}, "iql": {"steps": 250}}.get(agent, {})
    policy = shuffled.restore(as_policy(train(agent, shuffled.data, **quick), shuffled.data))
    assert ednet_gym.normalized_score(policy, TASK, SEED) > 20


def test_decomposition_credits_the_step_that_earned_a_days_reward():
    data = ednet_gym.load_dataset("review-random-v0", SEED, episodes=100)
    earned = (data.actions == 7) & (data.steps % 3 == 0)  # never on the step that is paid
    rewards = np.roll(earned, 2).astype(float)
    policy = train("decomposition", replace(data, rewards=rewards), steps=150, learning_rate=0.03)
    assert (policy(data.batch(data.steps % 3 == 0).observations) == 7).mean() > 0.9


def test_a_network_yields_ten_points_and_ends_at_its_last_step(data):
    for agent in ("cql", "myopic"):
        steps = [step for step, _ in names_in(agent)["train"](data, 0, steps=20)]
        assert steps == list(range(2, 21, 2))


def test_behavior_cloning_of_a_uniform_logger_is_about_uniform():
    data = ednet_gym.load_dataset("review-random-v0", SEED, episodes=100)
    assert abs(ednet_gym.normalized_score(train("bc", data, steps=100), data)) < 10


def test_a_learning_learns_from_one_reward_an_episode_without_labels():
    data = ednet_gym.load_dataset("review-final-v0", SEED)
    shuffled = find_suite("review").shuffle(data, True, np.random.default_rng(0))
    policy = shuffled.restore(as_policy(train("a-learning", shuffled.data), shuffled.data))
    assert ednet_gym.normalized_score(policy, data) > 40


def test_decomposition_with_a_memory_follows_what_only_past_rewards_show(data):
    """Each student has one favorite question, which pays. No observation shows which it is."""
    data = ednet_gym.load_dataset("review-random-v0", SEED, episodes=100)
    rewards = (data.actions == data.episodes % 40).astype(float)
    policy = train("decomposition-memory", replace(data, rewards=rewards), steps=150, bonus=2.0)
    policy.reset(40)
    seen, paid = np.zeros((40, 40, 7), dtype=np.float32), np.zeros(40)
    for _ in range(50):
        paid = (policy.act(seen, paid) == np.arange(40)).astype(float)
    assert paid.mean() > 0.9


def test_by_delay_chooses_from_when_the_dataset_pays():
    early, late = (
        ednet_gym.load_dataset(f"review-{k}-v0", SEED, episodes=50) for k in ("random", "final")
    )
    firsts = [next(names_in(n)["train"](early, 0))[1] for n in ("by-delay", "decomposition-memory")]
    assert all(map(np.array_equal, *(list(one.network.state_dict().values()) for one in firsts)))
    seen = late.batch(slice(60)).observations
    assert np.array_equal(train("by-delay", late)(seen), train("a-learning", late)(seen))
