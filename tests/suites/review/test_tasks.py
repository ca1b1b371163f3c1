import json
from dataclasses import replace
from functools import cache

import gymnasium as gym
import numpy as np
import pytest

import ednet_gym
from ednet_gym import EdNetError
from ednet_gym.core.registry import find_suite, find_task
from ednet_gym.scoring.scores import logger_score, score_policy
from ednet_gym.user_policies import as_policy
from tests.suites.review.oracle import PlainStudent, day_of

ID = "EdNet/Review-Original-v0"
FINGERPRINTS = {
    "tutors": "63db2bb87ade06f0",
    "narrow": "609334dd8f0c24bc",
    "random": "70e2fd15dabdcdf2",
    "cram": "71b3ef2b4198301e",
    "confounded": "35d53a98f9de4474",
    "final": "a0b9254d8cbe0f7b",
    "trial": "553b2e4ee2ca6826",
    "exam": "61514e8135d41d66",
}


@cache
def dataset(kind, seed=0):
    return ednet_gym.load_dataset(f"review-{kind}-v0", seed)


def in_turn(flat):
    return flat[:, ::7].argmin(axis=1)


def histories(data, episodes):
    """For each step: its row, and the days and answers of each question before it."""
    for episode in episodes:
        student = PlainStudent(ednet_gym.load_mdp(ID).parameters, [0.5] * 40, 1.0)
        for step, row in enumerate(range(*data._offsets[episode : episode + 2])):
            yield row, step, student
            student.answer(data.actions[row], day_of(step), data.outcomes[row])


def plain_leitner(history, day, interval):
    ratios = {
        question: round((day - past[-1][0]) / interval / 2 ** sum(c for _, c in past), 12)
        for question, past in enumerate(history)
        if past
    }
    new = [question for question, past in enumerate(history) if not past]
    return new[0] if new and max(ratios.values(), default=0) < 1 else max(ratios, key=ratios.get)


def plain_cramming(history, day):
    unsolved = [q for q, past in enumerate(history) if not any(c for _, c in past)]
    return unsolved[0] if unsolved else min(range(len(history)), key=lambda q: history[q][-1][0])


@pytest.mark.parametrize("kind", FINGERPRINTS)
def test_bytes_never_change_and_a_file_is_small(kind, tmp_path):
    data = dataset(kind)
    assert data.fingerprint[:16] == FINGERPRINTS[kind]
    data.save(tmp_path / "data.npz")
    assert (tmp_path / "data.npz").stat().st_size < 2_000_000
    again = ednet_gym.load_dataset(tmp_path / "data.npz")
    assert (again.fingerprint, again._settings) == (data.fingerprint, data._settings)


def test_each_seed_has_its_own_syllabus_and_fewer_episodes_start_more():
    data = dataset("narrow", 7)
    assert data._source_model("").question_ids == ednet_gym.load_mdp(ID, syllabus=7).question_ids
    few = ednet_gym.load_dataset("review-narrow-v0", 7, episodes=3)
    assert np.array_equal(few.rewards, data.rewards[:180])
    with pytest.raises(EdNetError, match="different environments"):
        ednet_gym.concat([data, dataset("narrow")])


def test_exam_holds_the_episodes_of_tutors():
    tutors, exam = dataset("tutors"), dataset("exam")
    for name in ("actions", "outcomes", "propensities"):
        assert np.array_equal(getattr(tutors, name), getattr(exam, name))
    assert not exam.rewards[~exam.terminated].any()
    assert 20 < exam.rewards[exam.terminated].mean() < 30


def test_final_holds_the_episodes_of_random_and_pays_their_whole_gain():
    random, final = dataset("random"), dataset("final")
    for name in ("actions", "outcomes", "propensities"):
        assert np.array_equal(getattr(random, name), getattr(final, name))
    assert not final.rewards[~final.terminated].any()
    gains = np.bincount(random.episodes, random.rewards)
    assert np.allclose(final.rewards[final.terminated], gains)


def test_the_trial_is_large_and_its_reward_is_the_gain_with_noise():
    trial, final = dataset("trial"), dataset("final")
    marks, gains = trial.rewards[trial.terminated], final.rewards[final.terminated]
    assert len(marks) == 10_000 and np.allclose(trial.propensities, 1 / 40)
    assert np.array_equal(marks, marks.round())
    noise = marks[:1000] - gains  # the trial begins with the same 1,000 episodes
    assert abs(noise.mean()) < 3 * noise.std() / np.sqrt(1000) < 0.4
    assert marks.std() == pytest.approx(4, abs=0.3)


def test_observations_are_those_of_the_answers_before():
    data = dataset("cram")
    for row, step, student in histories(data, (0, 999)):
        assert np.allclose(data.batch([row], "questions").observations, student.observation(step))
    batch = data.batch(slice(6000))
    going_on = ~batch.terminated[:-1]
    assert np.array_equal(batch.next_observations[:-1][going_on], batch.observations[1:][going_on])


def test_a_dataset_shows_what_its_policy_saw_and_episodes_may_be_cut():
    seen = []

    def policy(flat):
        seen.append(flat[:4].copy())
        return np.full((len(flat), 5), 0.2)

    options = {"questions": 5, "days": 4, "syllabus": 2}
    whole = ednet_gym.collect(ID, policy, 4, **options)
    expected = np.stack(seen[::3], axis=1).reshape(48, 35)
    cut = ednet_gym.collect(ID, policy, 4, steps=5, **options)
    assert (cut.truncated.sum(), cut.terminated.sum(), whole.terminated.sum()) == (4, 0, 4)
    joined = ednet_gym.concat([cut, whole]).batch(slice(None)).observations
    assert np.array_equal(joined, np.vstack([expected[whole.steps < 5], expected]))
    assert [part.n_episodes for part in whole.split(0.75)] == [3, 1]


@pytest.mark.parametrize(
    ("kind", "epsilon", "rules"),
    [
        ("narrow", 0.1, [lambda *now: plain_leitner(*now, 8)]),
        ("tutors", 0.2, [lambda *now, n=n: plain_leitner(*now, n) for n in (1, 2, 4, 8)]),
        ("cram", 0.2, [plain_cramming]),
    ],
)
def test_propensities_are_those_of_the_rule(kind, epsilon, rules):
    data, used = dataset(kind), set()
    for episode in range(16):
        followed = [
            [rule(student.history, day_of(step)) == data.actions[row] for rule in rules]
            for row, step, student in histories(data, [episode])
        ]
        expected = (1 - epsilon) * np.array(followed).T + epsilon / 40
        (rule,) = np.flatnonzero(
            np.isclose(expected, data.propensities[data.episodes == episode]).all(1)
        )
        used.add(rule)
    assert len(used) == len(rules)
    assert (data.propensities < 0.5).mean() == pytest.approx(epsilon * 39 / 40, abs=0.01)


def test_importance_sampling_needs_only_propensities():
    data = dataset("random")

    def prefers_new(flat):
        weights = np.where(flat[:, ::7] == 0, 1.2, 1.0)
        return weights / weights.sum(axis=1, keepdims=True)

    truth = ednet_gym.monte_carlo(data._source_model(""), prefers_new, rollouts=4000).value
    estimate = ednet_gym.ope.wis(data, prefers_new)
    assert abs(estimate.value - truth) < 3 * estimate.stderr < 0.3
    with pytest.raises(EdNetError, match="table"):
        ednet_gym.ope.fqe(data, prefers_new)
    assert dataset("confounded").propensities is None
    unweighted = ednet_gym.ope.wis(dataset("confounded"), prefers_new)
    assert unweighted.value is None
    assert "no propensities" in unweighted.note


@pytest.mark.parametrize(
    ("name", "interval", "expected"),
    [("cramming", 8, -10), ("leitner", 8, 49), ("in_turn", 8, 50), ("least_likely", 8, 83)],
)
def test_schedules_score_as_in_an_independent_prototype(name, interval, expected):
    policy = ednet_gym.load_mdp(ID).schedule(name, interval)
    scores = [ednet_gym.normalized_score(policy, "review-narrow-v0", seed) for seed in range(5)]
    assert np.mean(scores) == pytest.approx(expected, abs=5)


def test_the_scale_has_its_ends_and_does_not_depend_on_the_reward():
    informed = ednet_gym.load_mdp(ID).schedule("informed")
    assert ednet_gym.normalized_score(informed, "review-exam-v0", 0) == pytest.approx(100)
    assert logger_score(find_task("review-random-v0"), 0) == pytest.approx(0, abs=2)
    card = ednet_gym.score(in_turn, "review-exam-v0", 0).to_dict()["original"]
    assert card["normalized"] == ednet_gym.normalized_score(in_turn, "review-tutors-v0", 0)
    assert card["low"] < card["normalized"] < card["high"] < card["low"] + 6


def test_a_policy_with_a_memory_sees_only_its_tasks_rewards():
    class Listener:
        def reset(self, count):
            self.heard = 0

        def act(self, observations, rewards):
            self.heard += rewards.any()
            return in_turn(observations)

    listener = Listener()
    for kind, paid in (("tutors", 59), ("cram", 19), ("exam", 0)):
        ednet_gym.normalized_score(listener, f"review-{kind}-v0", 0)
        assert listener.heard == paid


@pytest.mark.parametrize("blind", [False, True])
def test_a_shuffle_hides_the_syllabus_and_a_policy_learned_on_it_is_restored(blind):
    data, task = dataset("random"), find_task("review-random-v0")
    shuffled, restore = find_suite("review").shuffle(data, blind, np.random.default_rng(0))
    labels = json.dumps(shuffled._settings).lower()
    assert not any(word in labels for word in ("review", "syllabus", data.model_fingerprint))
    assert np.array_equal(shuffled.actions, data.actions) != blind
    seen = shuffled.batch(slice(60), "questions").observations
    assert np.array_equal(seen, data.batch(slice(60), "questions").observations) != blind
    assert all(one in shuffled.observation_space("questions") for one in seen)

    def score(logged, restored, probabilities):
        """Learns which column counts attempts, and asks the hardest questions in turn."""
        rows = logged.batch(slice(600), "questions").next_observations
        column = (
            np.isclose(np.expm1(rows).sum(axis=1), logged.steps[:600, None] + 1).all(0).argmax()
        )
        easiness = np.bincount(logged.actions, data.outcomes) / np.bincount(logged.actions)

        def hardest(flat):
            actions = (flat[:, column::7] + easiness / 10).argmin(axis=1)
            return np.eye(40)[actions] if probabilities else actions

        policy = restored(as_policy(hardest, logged))
        return score_policy(policy, task, 0, groups=["original"])["original"].normalized

    plain = score(data, lambda policy: policy, False)
    assert plain > 60
    assert score(shuffled, restore, False) == score(shuffled, restore, True) == plain
    with pytest.raises(EdNetError, match="observation"):
        restore(task.mdp().schedule("informed"))


def test_a_blind_dataset_has_the_same_steps_and_no_key_to_them():
    data = dataset("confounded")._subset(10, seed=0)
    blind = find_suite("review").shuffle(data, True, np.random.default_rng(0)).data
    told = {name for name, value in blind._settings.items() if value}
    assert told == {"gamma", "n_actions", "step_limit", "no_estimate"}
    assert "hidden" not in blind.no_estimate and not blind.outcomes.any()
    for ours, theirs in zip(blind.split(0.5), data.split(0.5), strict=True):
        for after in (False, True):
            seen = [one._observe(np.arange(300), "flat", after) for one in (ours, theirs)]
            assert np.array_equal(*np.sort(seen)) and not np.array_equal(*seen)


def test_a_score_needs_the_seed_whose_syllabus_was_learned():
    for score in (ednet_gym.normalized_score, ednet_gym.score):
        with pytest.raises(EdNetError, match="its own questions"):
            score(lambda flat: flat[:, ::7].argmin(axis=1), "review-narrow-v0")


def test_a_policy_that_draws_only_late_in_an_episode_gives_no_propensities():
    def policy(flat):
        attempts = flat[:, ::7]
        return attempts.argmin(axis=1) + attempts.all() * np.random.randint(30, size=len(flat))

    with pytest.raises(EdNetError, match="change from call to call"):
        ednet_gym.collect(ID, policy, 2)


def test_datasets_join_however_their_options_were_spelled():
    def own(**options):
        return ednet_gym.collect(ID, lambda flat: flat[:, ::7].argmin(axis=1), 2, **options)

    assert ednet_gym.concat([dataset("narrow"), own()]).n_episodes == 102
    with pytest.raises(EdNetError, match="different environments"):
        ednet_gym.concat([dataset("narrow"), own(syllabus=1)])


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"outcomes": np.full(6000, 2)}, "outcomes"),
        ({"n_actions": 39}, "actions"),
        ({"n_actions": 10**9}, "at most"),
        ({"days": 19}, "steps"),
        ({"days": 21}, "terminate"),
    ],
)
def test_an_unsound_dataset_is_refused(changes, words):
    with pytest.raises(EdNetError, match=words):
        replace(dataset("narrow"), **changes)


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        (np.zeros(40), "no table"),
        (lambda flat: np.zeros((len(flat), 39)), "shape"),
        (lambda flat: np.full((len(flat), 40), np.nan), "NaN"),
        (lambda flat: np.full(len(flat), 40), "from 0 to 39"),
    ],
)
def test_an_unsound_policy_is_refused(policy, words):
    with pytest.raises(EdNetError, match=words):
        ednet_gym.normalized_score(policy, "review-narrow-v0", 0)


def test_stable_baselines3():
    sb3 = pytest.importorskip("stable_baselines3")
    model = sb3.PPO("MlpPolicy", gym.make(ID), n_steps=64, n_epochs=1, seed=0).learn(64)
    assert -250 < ednet_gym.normalized_score(model, "review-narrow-v0", 0) < 50


def test_d3rlpy():
    d3rlpy = pytest.importorskip("d3rlpy")
    buffer = dataset("narrow").to_d3rlpy()
    assert buffer.transition_count == 6000
    model = d3rlpy.algos.DiscreteCQLConfig().create()
    quiet = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}
    model.fit(buffer, n_steps=2, n_steps_per_epoch=2, **quiet)
    assert -250 < ednet_gym.normalized_score(model, "review-narrow-v0", 0) < 50


def test_minari(tmp_path, monkeypatch):
    pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    data = ednet_gym.load_dataset("review-confounded-v0", 3, episodes=2)
    stored = data.to_minari()
    assert np.array_equal(stored[1].observations[1:], data.batch(slice(60, 120), "questions")[3])
    recovered = stored.recover_environment().unwrapped.mdp
    assert (recovered.syllabus, recovered.reward) == (3, "daily")


def test_a_dataset_stands_for_its_task_and_seed():
    data = dataset("cram", 101)
    assert ednet_gym.normalized_score(in_turn, data) == ednet_gym.normalized_score(
        in_turn, data.task, 101
    )
    with pytest.raises(EdNetError, match="without a seed"):
        ednet_gym.normalized_score(in_turn, data, 101)


def test_many_rollouts_go_in_groups(monkeypatch):
    model, sizes = ednet_gym.load_mdp(ID), set()
    whole = ednet_gym.monte_carlo(model, in_turn, rollouts=1000)

    def watched(flat):
        sizes.add(len(flat))
        return in_turn(flat)

    monkeypatch.setattr("ednet_gym.scoring.monte_carlo._CELLS_AT_ONCE", 40 * 300)
    grouped = ednet_gym.monte_carlo(model, watched, rollouts=1000)
    assert max(sizes) == 300
    assert grouped.value == pytest.approx(whole.value, abs=whole.high - whole.low)
    assert grouped.high - grouped.low == pytest.approx(whole.high - whole.low, rel=0.15)


def test_a_model_of_stacked_frames_gets_a_short_error():
    sb3 = pytest.importorskip("stable_baselines3")
    model = sb3.PPO("MlpPolicy", gym.wrappers.FrameStackObservation(gym.make(ID), 4))
    with pytest.raises(EdNetError, match=r"\(4, 40, 7\).*stacked frames") as refusal:
        ednet_gym.normalized_score(model, dataset("narrow"))
    assert len(str(refusal.value)) < 300
