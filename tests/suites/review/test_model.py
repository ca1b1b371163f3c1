import copy
import pickle
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy import stats
from scipy.special import logit

import ednet_gym
from ednet_gym import EdNetError
from ednet_gym.core.model_folder import open_model
from ednet_gym.core.sampling import uniforms
from ednet_gym.suites.review.model import Review
from ednet_gym.suites.review.stored import BUNDLED, read_bank
from tests.suites.review.oracle import PlainStudent, day_of

ID = "EdNet/Review-Original-v0"
SMALL = {"questions": 5, "days": 6, "per_day": 4, "exam_delay": 3}
FLASHCARDS = {"decay": 0.2, "lapse": 0.4, "link": 1.3}


def review_with(terms, **options):
    bank = read_bank(open_model(BUNDLED))
    return Review(replace(bank, parameters=replace(bank.parameters, **terms)), **options)


def plain_students(model, students):
    pairs = zip(students.priors, students.stabilities, strict=True)
    return [PlainStudent(model.parameters, *pair) for pair in pairs]


@pytest.mark.parametrize(("options", "exam"), [({}, 33), (SMALL, 8)])
@pytest.mark.parametrize("terms", [{}, FLASHCARDS])
def test_a_batch_follows_the_equations(options, exam, terms):
    model, random = review_with(terms, **options), np.random.PCG64(0)
    days, per_day = model.calendar.days, model.calendar.per_day
    students = model.reset(6, random)
    plain, actions = plain_students(model, students), np.random.default_rng(0)
    for step in range(days * per_day):
        asked = actions.integers(min(model.n_actions, 12), size=6)
        luck, day = uniforms(copy.deepcopy(random), 6), day_of(step, per_day)
        result = model.step(students, asked, random)
        seen = model.observe(students, "questions")
        for row, student in enumerate(plain):
            correct = luck[row] < student.probability(asked[row], day)
            before = student.expected_mark(exam)
            student.answer(asked[row], day, correct)
            assert result.outcomes[row] == correct
            assert result.rewards[row] == pytest.approx(
                student.expected_mark(exam) - before, abs=1e-6
            )
            assert np.allclose(seen[row], student.observation(step + 1, days, per_day), atol=1e-6)
        assert result.terminated.all() == result.terminated.any() == (step == days * per_day - 1)
    with pytest.raises(EdNetError, match="reset"):
        model.step(students, asked, random)


@pytest.mark.parametrize(("options", "exam"), [({}, 33), (SMALL, 8)])
@pytest.mark.parametrize("terms", [{}, FLASHCARDS])
def test_a_single_student_follows_the_equations(options, exam, terms):
    model, random = review_with(terms, **options), np.random.default_rng(1)
    days, per_day = model.calendar.days, model.calendar.per_day
    single = model.new_student("questions", random)
    (student,) = plain_students(model, single.as_batch())
    assert np.allclose(single.observe()[0], student.observation(0, days, per_day))
    for step, action in enumerate(np.random.default_rng(2).integers(5, size=days * per_day)):
        day, before = day_of(step, per_day), student.expected_mark(exam)
        correct = copy.deepcopy(random).random() < student.probability(action, day)
        student.answer(action, day, correct)
        seen, _, _, outcome, reward, ended = single.step(int(action), random)
        assert (outcome, ended) == (correct, step == days * per_day - 1)
        assert reward == pytest.approx(student.expected_mark(exam) - before, abs=1e-6)
        assert np.allclose(seen, student.observation(step + 1, days, per_day), atol=1e-6)
        assert np.array_equal(seen, model.observe(single.as_batch(), "questions")[0])


def test_a_link_makes_hard_questions_fade_sooner():
    plain, linked = review_with({}), review_with({"link": 1.3})
    before, after = (model.reset(5, np.random.PCG64(0)) for model in (plain, linked))
    z = logit(after.priors) - linked.parameters.scale * linked.easiness
    # Differences between a student's questions cancel the student's ability.
    expected = 1.3 * np.diff(z) / linked.parameters.spread
    assert np.allclose(np.diff(np.log(after.stabilities / before.stabilities)), expected)


def test_a_long_run_of_lapses_leaves_the_rewards_finite():
    model = review_with({"lapse": 0.01, "ability_mean": -20}, days=100)
    random, generator = np.random.PCG64(0), np.random.default_rng(0)
    students, single = model.reset(1, random), model.new_student("flat", generator)
    for _ in range(300):
        assert np.isfinite(model.step(students, np.array([0]), random).rewards).all()
        assert np.isfinite(single.step(0, generator)[4])
    assert 0 < students.stabilities[0, 0] < 1e-90


def test_each_term_changes_the_fingerprint():
    models = [review_with({name: value}) for name, value in FLASHCARDS.items()]
    assert len({model.fingerprint for model in (review_with({}), *models)}) == 4


@pytest.mark.parametrize("terms", [{}, FLASHCARDS])
def test_expected_gains_average_over_both_answers(terms):
    model, random = review_with(terms), np.random.PCG64(3)
    students = model.reset(1, random)
    (student,) = plain_students(model, students)
    for step, action in enumerate([0, 1, 0, 2, 1, 0, 0]):
        outcome = model.step(students, np.array([action]), random).outcomes[0]
        student.answer(action, day_of(step), outcome)
    for question in range(5):
        p, marks = student.probability(question, day_of(7)), []
        for correct in (False, True):
            after = copy.deepcopy(student)
            after.answer(question, day_of(7), correct)
            marks.append(after.expected_mark(33) - student.expected_mark(33))
        expected = (1 - p) * marks[0] + p * marks[1]
        assert model.expected_gains(students)[0, question] == pytest.approx(expected)


@pytest.mark.parametrize("single", [False, True])
@pytest.mark.parametrize(
    ("group", "low", "high"), [("Original", 0, 1), ("Strong", 2 / 3, 1), ("Weak", 0, 1 / 3)]
)
def test_hidden_terms_have_their_distributions(group, low, high, single):
    model = ednet_gym.load_mdp(f"EdNet/Review-{group}-v0", questions=401)
    if single:
        random = np.random.default_rng(0)
        batches = [model.new_student("flat", random).as_batch() for _ in range(600)]
    else:
        batches = [model.reset(600, np.random.PCG64(0))]
    priors, stabilities = (np.vstack([batch[n] for batch in batches]) for n in (0, 1))
    parameters = model.parameters
    terms = logit(priors) - parameters.scale * model.easiness
    ability = terms.mean(axis=1) / parameters.scale
    z = terms - terms.mean(axis=1, keepdims=True)
    memory = np.log(stabilities[:, 0] / parameters.stability)
    bounds = stats.norm.ppf([low, high])
    abilities = stats.truncnorm(*bounds, parameters.ability_mean, parameters.ability_sd)
    assert stats.kstest(ability, abilities.cdf).statistic < 0.07
    assert stats.kstest(memory, stats.norm(0, parameters.stability_sd).cdf).statistic < 0.07
    assert stats.kstest(z.ravel(), stats.norm(0, parameters.spread).cdf).statistic < 0.005
    assert np.abs(np.corrcoef(z.T) - np.eye(401)).max() < 0.25


@pytest.mark.parametrize("vector", [False, True])
def test_the_rewards_pay_for_the_same_episodes_at_different_times(vector):
    def rewards(kind):
        env = gym.make_vec(ID, 3, reward=kind) if vector else gym.make(ID, reward=kind)
        env.reset(seed=0)
        actions = [np.full(3, step % 25) if vector else step % 25 for step in range(60)]
        return np.array([env.step(action)[1] for action in actions]).reshape(20, 3, -1)

    gain, daily, final, exam = map(rewards, ("gain", "daily", "final", "exam"))
    assert np.allclose(final[-1, -1], gain.sum(axis=(0, 1)))
    assert np.count_nonzero(final) == final.shape[2]
    assert (gain > 0).all()
    assert np.allclose(daily[:, 2], gain.sum(axis=1))
    assert not daily[:, :2].any()
    assert np.count_nonzero(exam) == exam.shape[2]
    assert np.isin(exam[-1, -1], range(1, 41)).all()


def test_the_exam_is_a_sample_of_the_expected_mark():
    model, random = ednet_gym.load_mdp(ID, reward="exam"), np.random.PCG64(0)
    students = model.reset(2000, random)
    for step in range(60):
        marks = model.step(students, np.full(2000, step % 40), random).rewards
    p = model.probabilities(students, 33)
    errors = (marks - p.sum(axis=1)) / np.sqrt((p * (1 - p)).sum(axis=1))
    assert abs(errors.mean()) < 0.07
    assert errors.std() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("vector", [False, True])
def test_a_pretest_leaves_every_episode_and_exam_as_it_is(vector):
    def play(kind):
        env = gym.make_vec(ID, 3, reward=kind) if vector else gym.make(ID, reward=kind)
        actions = [np.full(3, step % 25) if vector else step % 25 for step in range(60)]
        steps = []
        for seed in (0, None, None):
            env.reset(seed=seed)
            steps += [env.step(action)[:2] for action in actions]
        return [np.array(column) for column in zip(*steps, strict=True)]

    (seen, exam), (seen_too, pre_post) = play("exam"), play("pre-post")
    assert np.array_equal(seen, seen_too)
    assert np.isin((exam - pre_post)[59::60], range(1, 41)).all()
    assert not np.delete(pre_post, np.s_[59::60], axis=0).any()


def test_the_pretest_samples_the_priors_apart_from_the_exam():
    marks = {}
    for reward in ("exam", "pre-post"):
        model, random = ednet_gym.load_mdp(ID, reward=reward), np.random.PCG64(0)
        students = model.reset(2000, random)
        for step in range(60):
            marks[reward] = model.step(students, np.full(2000, step % 40), random).rewards
    p = students.priors
    errors = (marks["exam"] - marks["pre-post"] - p.sum(axis=1)) / np.sqrt((p - p**2).sum(axis=1))
    assert abs(errors.mean()) < 0.07
    assert errors.std() == pytest.approx(1, abs=0.05)
    exam_errors = marks["exam"] - model.probabilities(students, 33).sum(axis=1)
    assert abs(np.corrcoef(errors, exam_errors)[0, 1]) < 0.07


def test_every_policy_meets_the_same_luck():
    model, states = ednet_gym.load_mdp(ID), []
    for stride in (0, 7):
        random = np.random.PCG64(0)
        students = model.reset(4, random)
        for step in range(60):
            model.step(students, np.full(4, step * stride % 40), random)
        states.append(random.state)
    assert states[0] == states[1]


def test_repeating_a_question_at_once_earns_almost_nothing():
    envs = gym.make_vec(ID, 500)
    envs.reset(seed=0)
    first, second, third = (envs.step(np.zeros(500, int))[1].mean() for _ in range(3))
    assert 0 < second + third < first / 25


def test_a_syllabus_is_real_questions_drawn_by_its_number():
    first, second = (ednet_gym.load_mdp(ID, syllabus=number) for number in (0, 1))
    assert len(set(first.question_ids)) == len(first.easiness) == 40
    assert len(set(first.question_ids) & set(second.question_ids)) < 5
    assert ednet_gym.load_mdp("EdNet/Review-Weak-v0").question_ids == first.question_ids
    assert first.fingerprint != second.fingerprint
    with pytest.raises(ValueError, match="read-only"):
        first.easiness[0] = 0


@pytest.mark.parametrize("observation", ["questions", "flat"])
@pytest.mark.parametrize("group", ["Original", "Strong", "Weak"])
def test_check_env(group, observation):
    check_env(gym.make(f"EdNet/Review-{group}-v0", observation=observation).unwrapped)


@pytest.mark.parametrize("vector", [False, True])
def test_observations_stay_in_their_space_and_never_change_later(vector):
    env = gym.make_vec(ID, 2, observation="flat") if vector else gym.make(ID)
    seen = [env.reset(seed=0)[0]]
    copies = [seen[0].copy()]
    for step in range(60):
        action = 0 if step in (0, 59) else 1
        seen.append(env.step(np.full(2, action) if vector else action)[0])
        copies.append(seen[-1].copy())
    assert np.array_equal(seen, copies)
    assert all(one in env.observation_space for one in seen)


def test_a_vector_starts_new_students_after_the_exam():
    envs = gym.make_vec(ID, 3, **SMALL)
    start, _ = envs.reset(seed=0)
    steps = [envs.step(np.zeros(3, int)) for _ in range(26)]
    assert [n for n, step in enumerate(steps) if step[2].all()] == [23]
    assert np.array_equal(steps[24][0], start)
    assert (steps[25][1] != steps[0][1]).all()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_alike_and_apart(duplicate):
    env = gym.make(ID)
    env.reset(seed=0)
    env.step(3)
    other = duplicate(env)
    ours, theirs = ([one.step(step % 4) for step in range(20)] for one in (env, other))
    for first, second in zip(ours, theirs, strict=True):
        assert np.array_equal(first[0], second[0])
        assert first[1] == second[1]


def test_rendering_shows_the_record():
    text, picture = (gym.make(ID, render_mode=mode) for mode in ("ansi", "rgb_array"))
    for env in (text, picture):
        env.reset(seed=0)
    assert text.render() == "." * 40 + " 0 of 40 asked, 20 days of study left"
    blank = picture.render()
    outcome = text.step(2)[4]["outcome"]
    picture.step(2)
    assert f"({text.unwrapped.mdp.question_ids[2]})" in text.render()
    assert f"-> ..{'xo'[outcome]}." in text.render()
    changed = np.flatnonzero((picture.render() != blank).any(axis=(0, 2)))
    assert set((changed - 8) // 8) == {2}

    envs = gym.make_vec(ID, 2, render_mode="ansi")
    envs.reset(seed=0)
    envs.step(np.array([0, 39]))
    assert [line.split("-> ")[1].index(".") for line in envs.render()] == [1, 0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"syllabus": -1}, "syllabus must be a whole number"),
        ({"syllabus": 1.5}, "syllabus must be a whole number"),
        ({"reward": "marks"}, "gain, daily, final, pre-post, exam"),
        ({"observation": "index"}, "questions, flat"),
        ({"questions": 0}, "questions must be"),
        ({"questions": 10**9}, "limit"),
        ({"days": 10**9}, "limit"),
        ({"days": 1, "per_day": 289}, "limit is 288"),
        ({"exam_delay": 0}, "exam_delay must be"),
        ({"exam_delay": float("nan")}, "exam_delay must be"),
        ({"parts": [1]}, "Unknown option"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(EdNetError, match=words):
        gym.make(ID, **options)


@pytest.mark.parametrize("action", [40, -1, 1.5, float("nan")])
def test_bad_actions_are_refused(action):
    env, envs = gym.make(ID), gym.make_vec(ID, 2)
    for one, given in ((env, action), (envs, np.array([0, action]))):
        one.reset(seed=0)
        with pytest.raises(EdNetError, match="integers"):
            one.step(given)


def test_a_vector_resets_all_of_its_students_or_none():
    envs = gym.make_vec(ID, 2)
    start, _ = envs.reset(seed=0)
    before = envs.step(np.array([0, 1]))[1]
    with pytest.raises(EdNetError, match="together"):
        envs.reset(options={"reset_mask": np.array([True, False])})
    assert np.array_equal(envs.reset(options={"reset_mask": np.array([True, True])})[0], start)
    assert (envs.step(np.array([0, 1]))[1] != before).all()
