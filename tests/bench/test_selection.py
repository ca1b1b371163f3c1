"""Offline selection says what it leaves out, and takes a policy with a memory."""

import numpy as np

from ednet_gym import load_dataset
from ednet_gym.bench.runs import RunResult
from ednet_gym.bench.selection import left_out_of_selection, select_offline
from ednet_gym.scoring.scorecard import selection_estimates
from ednet_gym.scoring.scores import Score
from ednet_gym.user_policies import as_policy


def run(task, normalized, **estimates):
    scores = {"original": Score(0, normalized)}
    return RunResult("a", task, 100, 10, {"n": normalized}, scores=scores, estimates=estimates)


class InTurn:
    def __init__(self, questions):
        self.questions = questions

    def reset(self, n):
        self.step = -1

    def act(self, observations, rewards):
        self.step += 1
        return np.full(len(rewards), self.step % self.questions)


def test_each_task_and_policy_that_is_left_out_is_named():
    runs = [
        run("both", 10, model_based=1.0, wis=None),
        run("both", 30, model_based=2.0, wis=5.0),
        run("confounded", 10, model_based=2.0),
        run("confounded", 50, model_based=1.0),
        run("split", 10),
        run("split", 20),
        RunResult("a", "both", 100, 10, {"n": 0}, error="it crashed"),
    ]
    model_based, wis = select_offline("a", None, runs)
    assert [(pick.task, pick.regret) for pick in model_based.picks] == [
        ("both", 0),
        ("confounded", 40),
    ]
    assert model_based.left_out == left_out_of_selection("a", runs)
    failed, no_estimate = model_based.left_out
    assert "1 failed run" in failed and "leaves out split" in no_estimate

    assert [(pick.task, pick.regret) for pick in wis.picks] == [("both", 20)]
    assert "wis leaves out a on confounded" in wis.left_out[2]
    assert wis.left_out[3] == "wis gave no value to 1 of a's 2 policies."


def test_model_based_orders_policies_with_a_memory_on_review():
    data = load_dataset("review-random-v0", 100, episodes=100)
    few, all_forty = (selection_estimates(as_policy(InTurn(n), data), data) for n in (8, 40))
    assert list(few) == ["model_based"] and few["model_based"] < all_forty["model_based"]
