"""The tutor on the paper's kind of model. All logs here are generated unless a test says so."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ednet_gym import EdNetError, load_dataset, load_mdp, policy_iteration, read_logs
from ednet_gym.core.suite import find_source
from ednet_gym.suites.paper.fit.encoding import Encoding, Measurements, to_states
from ednet_gym.suites.paper.fit.features import FEATURES, REPRESENTATIONS
from ednet_gym.suites.paper.fit.fitter import PaperFitter
from ednet_gym.tutor import Tutor
from tests.helpers import make_steps, random_steps

FIXTURES = Path(__file__).parents[2] / "fixtures"
BASE = "EdNet/Base-Original-v0"


def tutor_of(model):
    """It serves the optimum, which a user must ask for."""
    return Tutor(model, policy_iteration(load_mdp(model)).policy)


def test_without_a_policy_of_ones_own_it_refuses_to_teach(cli):
    with pytest.raises(EdNetError, match=r"avoids whatever a student cannot do.*course=True"):
        Tutor(BASE)
    assert cli("recommend", BASE, "--student", "a").refused("--course")


def student_frame(steps, student):
    rows = slice(*steps.offsets[student : student + 2])
    outcomes = steps.outcomes[rows]
    return pd.DataFrame(
        {
            "item_id": steps.catalog.item_ids[steps.items[rows]],
            "correct": pd.arrays.BooleanArray(outcomes == 1, outcomes == 2),
            **{
                name: getattr(steps, name)[rows]
                for name in ("elapsed_ms", "explanations", "changes")
            },
        }
    )


@pytest.mark.parametrize("first", range(0, len(FEATURES), 2))
def test_every_prefix_has_the_state_that_fitting_gave_it(first, tmp_path):
    steps, features = random_steps(1, students=25, length=40), list(FEATURES)[first : first + 2]
    PaperFitter(features=features, min_support=1).build(steps, tmp_path / "m", trajectories=True)
    tutor, logged = tutor_of(tmp_path / "m"), load_dataset("logged", model=tmp_path / "m")
    frames = [student_frame(steps, student) for student in range(6)]
    paths = [[tutor.state(frame[:done]) for done in range(len(frame))] for frame in frames]
    stored = [logged.states[logged.episodes == n].tolist() for n in range(logged.n_episodes)]
    assert all(path in stored for path in paths)
    assert len({state for path in paths for state in path}) > 3


def test_real_students_have_the_states_that_fitted_the_bundled_model(ednet_dir, sample_steps):
    features = REPRESENTATIONS["rich"]
    measurements = Measurements(sample_steps, features, 1000)
    episodes = Encoding(measurements).episodes(features)
    fitted = to_states(episodes.next_codes, episodes.bins)
    tutor, states = tutor_of("EdNet/Rich-Original-v0"), load_mdp("EdNet/Rich-Original-v0").states
    frame = read_logs(ednet_dir / "sample" / "KT3", ednet_dir / "contents")
    ids = sample_steps.student_ids[measurements.cohort.students].tolist()
    for student, rows in frame.groupby("student_id", observed=True):
        start = episodes.offsets[ids.index(student)]
        for done in range(1, len(rows), 9):
            assert np.array_equal(states[tutor.state(rows[:done])], fitted[start + done - 1])


def test_an_unseen_state_falls_back_to_the_closest_and_then_the_best_known(tmp_path):
    # With `ssl` and `prev_correct`: (8, wrong), (8, correct) and (1, correct), but no (1, wrong).
    logs = [[(0, 0), (1, 1), (1, 1), (1, 1), (1, 1)]] * 10
    features = ["ssl", "prev_correct"]
    PaperFitter(None, features, "counts").build(make_steps(logs, [1, 2]), tmp_path / "m")
    tutor, states = tutor_of(tmp_path / "m"), load_mdp(tmp_path / "m").states
    unseen = [("i1", True), ("i1", False)]
    assert states[tutor.state(unseen)].tolist() == [1, 2]
    assert "most similar" in tutor.next_question(unseen).reason
    assert "most similar" not in tutor.next_question([("i0", False)]).reason
    # Nobody was asked i0 in that state, so its prediction is its accuracy anywhere.
    assert (tutor.predict(unseen, "i0"), tutor.predict(unseen, "i1")) == (0, 1)


def test_a_history_without_times_takes_the_commonest_state_that_agrees_with_the_rest():
    tutor, mdp = tutor_of(BASE), load_mdp(BASE)
    quick, slow = (mdp.states[tutor.state([("q1", True, ms)])] for ms in (1, 10**6))
    assert (quick[2], slow[2]) == (1, 4)
    assert mdp.states[tutor.state([("q1", True, 10**6), ("q2", True), ("q3", True)])][2] == 4
    agreeing = np.flatnonzero((mdp.states[:, :2] == quick[:2]).all(axis=1))
    assert tutor.state([("q1", True)]) == agreeing[mdp.support[agreeing].sum(axis=1).argmax()]


@pytest.mark.parametrize("env_id", ["EdNet/Broad-Original-v0", "EdNet/Broad-Weak-v0"])
def test_it_serves_the_optimum_and_predicts_as_the_environment_answers(env_id):
    tutor, mdp, history = tutor_of(env_id), load_mdp(env_id), []
    levels, best = (
        find_source(env_id).folder.provenance["question_levels"],
        policy_iteration(mdp).policy,
    )
    for correct in [True, False, False, True, True, False] * 3:
        state, advice = tutor.state(history), tutor.next_question(history)
        action = best[state]
        assert (advice.part, advice.level) == (mdp.action_parts[action], mdp.action_levels[action])
        assert advice.question_id in levels[str(advice.level)]
        _, rewards, probabilities = mdp.outcomes(state, action)
        assert advice.p_correct == pytest.approx(probabilities[rewards > 0].sum())
        assert advice.p_correct == tutor.predict(history, advice.question_id)
        history.append((advice.question_id, correct))


def test_a_policy_of_ones_own_is_served_and_a_lecture_never_is(tmp_path):
    PaperFitter(features="prev_correct", min_support=1).build(random_steps(0), tmp_path / "m")
    mdp = load_mdp(tmp_path / "m")
    policy = np.zeros((mdp.n_states, mdp.n_actions))
    policy[:, [0, 2, 8]] = 0.5, 0.125, 0.375  # a lecture, part 1 at level 2, part 2 at level 3
    tutor = Tutor(tmp_path / "m", policy)
    served = [tutor.next_question([], seed=seed) for seed in range(30)]
    assert {(a.part, a.level, a.propensity) for a in served} == {(1, 2, 0.25), (2, 3, 0.75)}
    week = tutor.next_questions([], 24, seed=0)
    assert len({advice.question_id for advice in week}) == 24
    advice = Tutor(tmp_path / "m", np.zeros(mdp.n_states)).next_question([])
    assert advice.level > 0 and advice.propensity == pytest.approx(1 / 12)
    assert "at random" in advice.reason


def test_a_released_model_opens_and_the_tutor_says_to_rebuild_it():
    folder = FIXTURES / "v1" / "model"
    assert load_mdp(folder).n_states > 1
    with pytest.raises(EdNetError, match="Rebuild it"):
        tutor_of(folder)


def test_a_stored_model_keeps_its_questions_what_it_learned_and_its_propensities():
    """Generated: each student answered 007 at level 1 in about 2 s, and then 1e5 at level 3."""
    folder = FIXTURES / "v2" / "tutor-model"
    tutor, states = tutor_of(folder), load_mdp(folder).states
    assert [states[tutor.state([("007", True, ms)])][0] for ms in (1900, 2100)] == [1, 2]
    advice = tutor.next_question([])
    assert (advice.question_id, advice.part, advice.level) == ("007", "Fractions", 1)
    assert set(load_dataset("logged", model=folder).propensities) == {0.25, 0.5}
