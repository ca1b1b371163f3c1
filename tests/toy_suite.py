"""A suite with no table of states, as a stranger would write one. Use the `toy_suite` fixture.

A student has a hidden favorite among three actions, which is answered correctly nine times in ten,
and the others once in ten. The tutor sees each action's correct answers less its wrong ones.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import gymnasium
import numpy as np

from ednet_gym.core.model_folder import save_folder
from ednet_gym.core.policies import FunctionPolicy, Policy, UniformPolicy
from ednet_gym.core.relabelling import Shuffled
from ednet_gym.core.sampling import random_indices, uniforms
from ednet_gym.core.simulator import Simulator
from ednet_gym.core.spaces import Spaces
from ednet_gym.core.step import Step
from ednet_gym.core.suite import GROUPS, Environment, Suite, Task
from ednet_gym.datasets.collecting import SimulatedLogger
from ednet_gym.datasets.dataset import Dataset
from ednet_gym.scoring.replay import ReplayScorer

ENV, TASK, STEPS = "EdNet/Toy-Original-v0", "toy-random-v0", 5
AGENT = "def train(data, seed):\n    return lambda tallies: tallies.argmax(axis=1)\n"


class Pupils(NamedTuple):
    favorites: np.ndarray
    tallies: np.ndarray
    steps: np.ndarray


class ToySpaces(Spaces):
    observation_kinds = ("tallies",)
    flat_observation = "tallies"
    n_actions = 3

    def observation_space(self, kind):
        return gymnasium.spaces.Box(-STEPS, STEPS, (3,), np.float32)


class Toy(ToySpaces, Simulator):
    gamma, episode_length, fingerprint = 1.0, STEPS, "0" * 64

    def reset(self, count, random):
        tallies = np.zeros((count, 3), np.float32)
        return Pupils(random_indices(random, 3, (count,)), tallies, np.zeros(count, int))

    def step(self, students, actions, random):
        p_correct = np.where(actions == students.favorites, 0.9, 0.1)
        correct = (uniforms(random, len(actions)) < p_correct).astype(np.int64)
        students.tallies[np.arange(len(actions)), actions] += 2 * correct - 1
        students.steps[:] += 1
        return Step(actions, correct, 1.0 * correct, students.steps >= STEPS)

    def observe(self, students, kind):
        return students.tallies.copy()

    def render(self, students, member, last, mode):
        return str(students.tallies[member]) if mode == "ansi" else np.zeros((4, 4, 3), np.uint8)


class ToyDataset(ToySpaces, Dataset):
    _kind = "toy"

    @classmethod
    def _own_fields(cls, model, lengths, recorded):
        return {}

    def _observe(self, rows, kind, after=False):
        changes = np.eye(3)[self.actions] * (2 * self.outcomes - 1)[:, None]
        totals = np.vstack([np.zeros(3), changes.cumsum(axis=0)])
        return (totals[rows + after] - totals[self._offsets[self.episodes[rows]]]).astype("f4")


class Informed(Policy):
    def __init__(self, model, students, random):
        super().__init__(3, None)
        self.favorites = students.favorites

    def choose(self, observations, last):
        return self.favorites


@dataclass(frozen=True, kw_only=True)
class UniformLogger(SimulatedLogger):
    def behavior(self, task):
        return lambda *_: UniformPolicy(3)


class ToySuite(Suite):
    name, title, kind = "toy", "the toy suite", "toy"
    hundred, line = "a tutor who is told each favorite", "always the first action"
    dataset_type, scorer = ToyDataset, ReplayScorer(Informed)
    seeds = (0, 1)

    def __init__(self, folder):
        save_folder(folder, "toy", {}, {}, {"students": 0})
        self.environments = {f"EdNet/Toy-{g.title()}-v0": Environment(folder, g) for g in GROUPS}

    def make_model(self, folder, students):
        return Toy()

    @cached_property
    def tasks(self):
        logger = UniformLogger(kind="random", about="uniform", episodes=400, stream=99, steps=STEPS)
        return (Task(TASK, ENV, logger),)

    def line_to_beat(self, model):
        return FunctionPolicy(lambda tallies: np.zeros(len(tallies)), "tallies", 3)

    def shuffle(self, data, blind, random):
        return Shuffled(
            replace(data, task="", model="", model_fingerprint=""), lambda policy: policy
        )
