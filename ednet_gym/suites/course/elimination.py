"""Computing the exact value of a policy that can reach most of a Course's states.

The states with the same passed parts and the same number of misses form a block. A block has one
state of rest, in which there is no run. Its other states are the runs of one and of two correct
answers, at each level of each unpassed part.

A student leaves a block only by a miss or a pass, and both lead to a state of rest. So we need only
the values of the states of rest. We find them backwards from the finished course, by solving one
small linear system for each block and type of student.

All probabilities here include the discount. The first axis of an array is the type of student, and
the second is the block or the state.
"""

import numpy as np

from ednet_gym.core.actions import CORRECT, GAMMA, LEVELS, WRONG
from ednet_gym.core.types import Array
from ednet_gym.suites.course.rules import MAX_MISSES, Probabilities, Rules

# Indexed by a run's level, the level of its next answer, and the run's level after that.
_LOWEST = np.eye(LEVELS)[np.minimum.outer(range(LEVELS), range(LEVELS))]


def start_values(rules: Rules, probabilities: Probabilities, policy: Array) -> Array:
    """Compute the value of the start state under a tabular policy, for each type of student."""
    answers = _Answers(rules, probabilities, policy)
    values = np.zeros((len(probabilities.leave), len(policy)))  # filled only for states of rest
    at_rest = np.flatnonzero(rules.states[:, rules.features.index("run_length")] == 0)
    n_passed = rules.states[at_rest, : rules.n_parts].sum(axis=1)
    for passed in reversed(range(rules.n_parts)):
        rest = at_rest[n_passed == passed]
        returns, misses, passes = _excursions(rules, answers, rest, values)
        # v = returns × v + misses × (v after a miss) + passes. Each set of passed parts has its
        # blocks in order of misses, and in the last of them a miss is one more way to return.
        by_misses = [np.s_[:, count :: MAX_MISSES + 1] for count in range(MAX_MISSES + 1)]
        last = by_misses[-1]
        value = passes[last] / (1 - returns[last] - misses[last])
        for blocks in reversed(by_misses):
            value = (misses[blocks] * value + passes[blocks]) / (1 - returns[blocks])
            values[:, rest[blocks[1]]] = value
    return values[:, 0]


class _Answers:
    """The probabilities of what the next answer does in each state."""

    def __init__(self, rules: Rules, probabilities: Probabilities, policy: Array) -> None:
        # An action's cases are runs of 0, 1 and 2 in its part, and that the part is passed.
        correct = probabilities.correct.reshape(len(probabilities.leave), policy.shape[1], -1)
        asks_passed = policy * rules.passed
        rests = correct[..., -1] @ asks_passed.T

        # If a state has a run, the four actions of that part can extend it.
        run_part = rules.states[:, rules.features.index("run_part"), None]
        first = np.arange(len(policy))[:, None] * policy.shape[1]
        pairs = first + np.maximum(run_part - 1, 0) * LEVELS + np.arange(LEVELS)
        asks_in_run = policy.take(pairs) * (run_part > 0)
        self.extends = probabilities.correct.take(probabilities.cases.take(pairs), axis=1)
        self.extends *= asks_in_run  # not discounted, since it may pay at once

        # All other actions may open a run.
        self.asks_afresh = np.subtract(policy, asks_passed, out=asks_passed)
        self.asks_afresh.put(pairs, self.asks_afresh.take(pairs) - asks_in_run)
        opens = correct[..., 0] @ self.asks_afresh.T

        going_on = GAMMA * (1 - probabilities.leave)
        self.after_correct = going_on[:, CORRECT, None]
        self.opens_if_asked = self.after_correct * correct[..., 0]
        self.rests = self.after_correct * rests
        wrong = 1 - opens - rests - self.extends @ np.ones(LEVELS)
        self.misses = going_on[:, WRONG, None] * wrong


def _excursions(
    rules: Rules, answers: _Answers, rest: Array, values: Array
) -> tuple[Array, Array, Array]:
    """Follow a student from each state of rest until they reach the next one.

    Returns the probability of coming back to the same state, the probability of a miss, and the
    expected worth of a pass, which is its reward plus the value of the state that it leads to.
    """
    n_types, n_actions = answers.opens_if_asked.shape
    openers = np.nonzero(~rules.passed[rest])[1].reshape(len(rest), -1)  # actions that open a run
    ones = rules.next_states[rest[:, None], openers, CORRECT]
    twos = rules.next_states[ones, openers, CORRECT]
    n_runs, by_part = ones.shape[1], (n_types, len(rest), -1, LEVELS, LEVELS)
    after_correct = answers.after_correct[..., None]

    def asks(states: Array) -> Array:
        """The probability that each of a block's states asks each of its openers."""
        pairs = states[:, :, None] * n_actions + openers[:, None, :]
        return answers.asks_afresh.take(pairs)

    # From a run of one to a run of two in the same part, level by level.
    extends = after_correct[..., None] * answers.extends.take(ones, axis=1)
    extends = extends.reshape(-1, LEVELS, LEVELS)
    lengthens = (extends.swapaxes(0, 1) @ _LOWEST).swapaxes(0, 1).reshape(by_part)

    # From a run of one to the next: at once, or by way of a run of two.
    moves = lengthens @ asks(twos).reshape(len(rest), -1, LEVELS, n_runs)
    moves = moves.reshape(n_types, len(rest), n_runs, n_runs)
    moves += asks(ones)
    opens = answers.opens_if_asked.take(openers, axis=1)[:, :, None, :]
    moves *= opens

    # Expected visits: in_ones = from_rest + in_ones @ moves.
    from_rest = asks(rest[:, None]) * opens
    system = np.subtract(np.eye(n_runs), moves, out=moves)
    in_ones = np.linalg.solve(system.mT, from_rest.mT)[..., 0]
    in_twos = in_ones.reshape(n_types, len(rest), -1, 1, LEVELS) @ lengthens
    in_twos = in_twos.reshape(in_ones.shape)

    def on_the_way(probability: Array) -> Array:
        in_runs = in_ones * probability.take(ones, axis=1)
        in_runs += in_twos * probability.take(twos, axis=1)
        return probability.take(rest, axis=1) + in_runs.sum(axis=2)

    payouts = rules.payouts.reshape(len(rules.payouts), -1, LEVELS)[twos, openers // LEVELS]
    ahead = after_correct * values.take(rules.next_states[twos, openers, CORRECT], axis=1)
    passing = answers.extends.take(twos, axis=1)
    passes = np.einsum("kbr,kbrl,kbrl->kb", in_twos, passing, payouts + ahead[..., None])
    return on_the_way(answers.rests), on_the_way(answers.misses), passes
