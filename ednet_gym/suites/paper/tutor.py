"""Serving a user's policy on the paper's kind of model: measure the state, and look it up."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from ednet_gym.core.actions import CORRECT, LECTURE, LEVELS
from ednet_gym.core.arrays import row_numbers
from ednet_gym.core.errors import EdNetError, option
from ednet_gym.core.model_folder import ModelFolder
from ednet_gym.core.suite import find_source
from ednet_gym.core.types import Array
from ednet_gym.logs import LoggedSteps
from ednet_gym.suites.difficulty import bin_of
from ednet_gym.suites.guide import Advice, History, Plan, Request
from ednet_gym.suites.paper.fit.features import FEATURES, Cohort, can_supply
from ednet_gym.suites.question_bank import LEARNED, OWN_POLICY, QuestionBank, Worksheet
from ednet_gym.suites.topics import Topics
from ednet_gym.user_policies import policy_table

_NO_QUESTION = "This question was chosen at random, since your policy asks for none that exists."
_CLOSEST = "Your own policy chose this question for the most similar students that the model knows."


class PaperGuide:
    """Serves only a policy that the user gives, because this model's optimum does not teach."""

    timed = False

    def __init__(
        self,
        folder: ModelFolder,
        policy: Any = None,
        parts: Sequence[str | int] | None = None,
        students: str = "original",
    ) -> None:
        if policy is None:
            raise EdNetError(
                "The tutor does not teach with the paper's kind of model, whose best policy avoids "
                "whatever a student cannot do yet. Build the model with "
                f"{option('course=True', '--course')}, or give a policy of your own."
            )
        if parts is not None:
            raise EdNetError("Only a Course takes parts. This model is of the paper's kind.")
        self._bank = QuestionBank(folder)
        self.catalog = self._bank.catalog
        self._mdp = mdp = find_source(folder.path).model(students)
        self._edges = folder.provenance["bin_edges"]
        self._learned = folder.arrays(LEARNED) if folder.has(LEARNED) else {}
        self._logged_steps = mdp.support.sum(axis=1)
        self._actions = np.flatnonzero(mdp.action_levels > 0)  # one for each slot
        self._policy = mdp.executed(policy_table(policy, mdp))

    def state(self, history: History) -> int:
        return self._closest_state(history)[0]

    def p_correct(self, history: History, items: Array, now: float) -> Array:
        return self._p_correct(self.state(history))[self._bank.slots[items]]

    def plan(self, history: History, request: Request) -> Plan:
        p_correct, sizes = self._p_correct(self.state(history)), self._bank.sizes
        parts = np.flatnonzero(sizes.any(axis=1))
        chances = np.average(p_correct.reshape(-1, LEVELS)[parts], axis=1, weights=sizes[parts])
        topics = Topics.with_record(self.catalog, parts, chances, history.items, history.outcomes)

        # Each question is the one that would follow correct answers to those before it.
        sheet = Worksheet(self._bank, history, request)
        questions: list[Advice] = []
        while len(questions) < request.count and sheet.available.any():
            state, is_exact = self._closest_state(history)
            allowed = self._mdp.available[state, self._actions] & sheet.available
            if not allowed.any():  # the logs show only lectures in this state
                allowed = sheet.available
            weights = sheet.onto_available(self._policy[state, self._actions])
            reason = OWN_POLICY if is_exact else _CLOSEST
            if not weights.any():
                weights, reason = allowed, _NO_QUESTION
            item, propensity, reason = sheet.draw(weights, allowed, reason)
            chance = p_correct[self._bank.slots[item]]
            questions.append(self._bank.advice(item, chance, propensity, reason))
            history = _after_correct(history, item)
        return Plan(topics, questions)

    def _closest_state(self, history: History) -> tuple[int, bool]:
        """Find the model's closest state, and say whether it matches the history exactly.

        The distance is the sum of the differences between bins, over the features that the
        history shows. The state with the most logged steps wins a tie.
        """
        if not len(history.items):
            return 0, True
        steps = self._steps(history)
        student = Cohort.of(steps, np.ones(1, dtype=bool), max_steps=0)
        shown = [can_supply(steps, name)[0] for name in self._mdp.features]
        distances = np.zeros(self._mdp.n_states)
        distances[0] = np.inf  # the start is for students with no history
        for column in np.flatnonzero(shown):
            name = self._mdp.features[column]
            latest = FEATURES[name].values(student, self._learned.get(name))[-1:]
            distances += np.abs(self._mdp.states[:, column] - bin_of(latest, self._edges[name]))
        closest = np.flatnonzero(distances == distances.min())
        state = int(closest[self._logged_steps[closest].argmax()])
        return state, all(shown) and distances[state] == 0

    def _p_correct(self, state: int) -> Array:
        """The chance in each slot. An action that this state lacks gets its mean over states."""
        joint, n_actions = self._mdp.joint, self._mdp.n_actions
        offsets = joint.offsets[state * n_actions : (state + 1) * n_actions + 1]
        entries = slice(offsets[0], offsets[-1])
        correct = joint.probabilities[entries] * (joint.outcomes[entries] == CORRECT)
        probabilities = np.bincount(row_numbers(offsets), correct, n_actions)
        average = self._mdp.tables.action_accuracies
        return np.where(self._mdp.available[state], probabilities, average)[self._actions]

    def _steps(self, history: History) -> LoggedSteps:
        """Turn a history into logs. One timed answer is enough for the mean answer time."""
        is_timed = ~np.isnan(history.elapsed_ms[history.outcomes != LECTURE])
        return LoggedSteps(
            catalog=self.catalog,
            student_ids=np.array([""], dtype=object),
            offsets=np.array([0, len(history.items)]),
            has_times=np.array([is_timed.any() or not len(is_timed)]),
            has_changes=np.array([not np.isnan(history.changes).any()]),
            has_materials=np.array([not np.isnan(history.explanations).any()]),
            items=history.items.astype(np.int32),
            outcomes=history.outcomes.astype(np.int8),
            elapsed_ms=np.where(history.outcomes == LECTURE, np.nan, history.elapsed_ms),
            explanations=np.nan_to_num(history.explanations).astype(np.int32),
            changes=np.nan_to_num(history.changes).astype(np.int16),
            report={},
        )


def _after_correct(history: History, item: int) -> History:
    """Add a correct answer to this question, with no time or other detail."""
    step = {"items": item, "outcomes": CORRECT}
    names = [field.name for field in fields(history)]
    return History(*(np.append(getattr(history, name), step.get(name, np.nan)) for name in names))
