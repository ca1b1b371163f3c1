"""Tutoring with a Course model: estimate each topic, and give the weakest ones the most work."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ednet_gym.core.actions import CORRECT, LECTURE, LEVELS
from ednet_gym.core.arrays import normalized
from ednet_gym.core.model_folder import ModelFolder
from ednet_gym.core.types import Array
from ednet_gym.suites.ability import Posterior
from ednet_gym.suites.course.fit.abilities import (
    ABILITIES,
    EDNET_ABILITY_SD,
    EDNET_PART_SD,
    GRID,
    Abilities,
    fit_abilities,
)
from ednet_gym.suites.course.fit.estimation import ranked_easiness
from ednet_gym.suites.course.model import Course
from ednet_gym.suites.course.parameters import Parameters
from ednet_gym.suites.course.standing import Standing
from ednet_gym.suites.course.stored import (
    choose_parts,
    environment_parameters,
    read_parameters,
)
from ednet_gym.suites.guide import History, Plan, Request
from ednet_gym.suites.question_bank import OWN_POLICY, QuestionBank, Worksheet
from ednet_gym.suites.topics import WITHIN_REACH, Topics
from ednet_gym.user_policies import policy_table

_NEW_TOPICS = 3  # how many topics without an answer are open at once, in the course's order
_PASSED = "This student has passed every topic, so your own policy has nothing left to ask."

Draw = tuple[int, float, str]  # a question, its propensity, and the reason for it


class CourseGuide:
    """Teaches the chosen parts. A student's answers in the other parts still inform it."""

    timed = False

    def __init__(
        self,
        folder: ModelFolder,
        policy: Any = None,
        parts: Sequence[str | int] | None = None,
        students: str = "original",
    ) -> None:
        self._folder, self._parts = folder, parts
        self._bank = bank = QuestionBank(folder)
        self.catalog = bank.catalog
        parameters = read_parameters(folder)
        group = parameters.of_group(students)
        self._abilities = _abilities(folder, parameters, bank.slots)
        if students != "original":
            self._abilities = _of_group(self._abilities, parameters, group)
        self._policy = None if policy is None else policy_table(policy, self._environment)

        names = parameters.part_names
        parts = folder.settings["parts"] if parts is None else parts
        taught = names if parts is None else choose_parts(parameters, parts).part_names
        self._taught = np.array([names.index(name) for name in taught])
        self._numbers = np.zeros(len(names), dtype=int)  # each taught part's number, from 1
        self._numbers[self._taught] = np.arange(1, len(taught) + 1)
        self._is_taught = (self._numbers > 0).repeat(LEVELS)
        self._topics = self._taught[bank.sizes[self._taught].any(axis=1)]  # those with questions

        # The mean chance of a correct answer, by topic, level and ability.
        by_slot = np.zeros((len(bank.items), len(GRID)))
        for slot in np.flatnonzero(bank.sizes):
            by_slot[slot] = self._abilities.p_correct(np.array(bank.items[slot])).mean(axis=0)
        self._level_chances = by_slot.reshape(-1, LEVELS, len(GRID))[self._topics]
        self._level_shares = normalized(bank.sizes[self._topics])

    def state(self, history: History) -> int:
        return int(self._environment.rules.index(self._standing(history).features))

    def p_correct(self, history: History, items: Array, now: float) -> Array:
        return self._p_correct(self._posterior(history), items)

    def plan(self, history: History, request: Request) -> Plan:
        posterior = self._posterior(history)
        by_level = np.einsum("tla,ta->tl", self._level_chances, posterior.in_topics(self._topics))
        chances = (by_level * self._level_shares).sum(axis=1)
        topics = Topics.with_record(
            self.catalog, self._topics, chances, history.items, history.outcomes
        )
        sheet = Worksheet(self._bank, history, request)
        if self._policy is None:
            draws = self._from_estimate(sheet, topics, by_level)
        else:
            draws = self._from_policy(sheet, self._policy, self._standing(history))
        questions = []
        for item, propensity, reason in islice(draws, request.count):
            p_correct = self._p_correct(posterior, np.array([item]))[0]
            questions.append(self._bank.advice(item, p_correct, propensity, reason))
        return Plan(topics, questions) if self._policy is None else Plan(topics, questions, _PASSED)

    def _from_estimate(self, sheet: Worksheet, topics: Topics, by_level: Array) -> Iterator[Draw]:
        """Share the questions among the unmastered topics, in proportion to their need.

        Every topic in which the student needs help gets one question before any gets a second.
        """
        given = np.zeros(len(self._numbers), dtype=int)  # questions so far, by part
        while True:
            available = sheet.available.reshape(-1, LEVELS)[topics.parts]
            is_open = available.any(axis=1) & ~topics.mastered
            is_new = is_open & (topics.answers == 0)
            is_open &= ~is_new | (is_new.cumsum() <= _NEW_TOPICS)
            if not is_open.any():
                return
            is_waiting = is_open & topics.needs_help & (given[topics.parts] == 0)
            candidates = is_waiting if is_waiting.any() else is_open
            topic = int((candidates * topics.needs / (1 + given[topics.parts])).argmax())

            levels = np.flatnonzero(available[topic])
            within_reach = levels[by_level[topic, levels] >= WITHIN_REACH]
            level = within_reach[-1] if len(within_reach) else levels[0]

            weights = np.zeros(len(sheet.available))
            weights[LEVELS * topics.parts[topic] + level] = 1
            drawn = sheet.draw(weights, sheet.available & self._is_taught, topics.reason(topic))
            given[self._bank.slots[drawn[0]] // LEVELS] += 1
            yield drawn

    def _from_policy(self, sheet: Worksheet, policy: Array, start: Standing) -> Iterator[Draw]:
        """Ask what the user's policy would ask if each answer before were correct."""
        standing = replace(start, passed=start.passed.copy())
        while not all(start.passed):
            weights = np.zeros((len(self._numbers), LEVELS))
            if not all(standing.passed):
                state = self._environment.rules.index(standing.features)
                weights[self._taught] = policy[state].reshape(-1, LEVELS)
            weights = sheet.onto_available(weights.ravel())
            if weights.any():
                drawn = sheet.draw(weights, sheet.available & self._is_taught, OWN_POLICY)
                part, level = divmod(int(self._bank.slots[drawn[0]]), LEVELS)
                standing.record(int(self._numbers[part]), level + 1, True)
                yield drawn
            elif standing.passed != start.passed:
                standing = Standing(start.passed.copy())  # try the unpassed parts once more
            else:
                return

    def _posterior(self, history: History) -> Posterior:
        answered = history.outcomes != LECTURE
        items, correct = history.items[answered], history.outcomes[answered] == CORRECT
        return self._abilities.posterior(items, self._bank.slots[items] // LEVELS, correct)

    def _p_correct(self, posterior: Posterior, items: Array) -> Array:
        abilities = posterior.in_topics(self._bank.slots[items] // LEVELS)
        return (abilities * self._abilities.p_correct(items)).sum(axis=1)

    def _standing(self, history: History) -> Standing:
        """Replay the history under the Course's rules, counting only the parts that are taught."""
        answered = history.outcomes != LECTURE
        parts, levels = np.divmod(self._bank.slots[history.items[answered]], LEVELS)
        standing = Standing([False] * len(self._taught))
        columns = self._numbers[parts], levels + 1, history.outcomes[answered] == CORRECT
        for part, level, correct in zip(*(column.tolist() for column in columns), strict=True):
            if part:
                standing.record(part, level, correct)
        return standing

    @cached_property
    def _environment(self) -> Course:
        """Only `state` and a user's policy need this, so a long course works without it."""
        return Course(environment_parameters(self._folder, self._parts))


def abilities_beside(parameters: Parameters) -> Path:
    """The file with the bundled Course's abilities. It lies outside the model's frozen folder."""
    return Path(__file__).with_name(f"abilities-{parameters.fingerprint[:16]}.npz")


def _abilities(folder: ModelFolder, parameters: Parameters, slots: Array) -> Abilities:
    if folder.has(ABILITIES):
        return Abilities.of_arrays(folder.arrays(ABILITIES))
    if (path := abilities_beside(parameters)).is_file():
        with np.load(path) as arrays:
            return Abilities.of_arrays(arrays)
    # Version 0.1 stored no abilities, and knew a question only by its part and level.
    if folder.has("trajectories"):
        stored, actions = folder.arrays("trajectories"), np.arange(parameters.easiness.size)
        fit = fit_abilities(stored["offsets"], stored["actions"], stored["outcomes"], actions, True)
        return replace(fit, easiness=fit.easiness[slots], variance=fit.variance[slots])
    easiness = _mean_ability(parameters) + ranked_easiness(parameters).take(slots)
    return Abilities.of_spreads(EDNET_ABILITY_SD, EDNET_PART_SD, easiness, np.zeros(len(slots)))


def _of_group(abilities: Abilities, everyone: Parameters, group: Parameters) -> Abilities:
    """Narrow the model to the strong or the weak students."""
    spread = float(np.sqrt(np.cov(group.ability, aweights=group.shares, ddof=0)))
    easiness = abilities.easiness + _mean_ability(group) - _mean_ability(everyone)
    return replace(abilities, ability_sd=max(spread, EDNET_PART_SD), easiness=easiness)


def _mean_ability(parameters: Parameters) -> float:
    return float(parameters.shares @ parameters.ability)
