"""Decomposition with a memory where rewards come during an episode, and A-learning where not.

Decomposition is the more accurate of the two when a reward covers a few steps. Over a whole episode
it is biased, probably because later observations reveal how able the student is and it credits that
to the actions. A-learning avoids that bias. This agent looks at when the dataset pays, and runs one
of the two.

An entry is a single file, so the code below is a copy of decomposition_memory.py and a_learning.py,
with their settings. Those files explain the two methods.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import cross_entropy, mse_loss

from ednet_gym import Dataset
from ednet_gym.networks import QuestionNetwork

TUNING_BUDGET = "that of its two methods, whose scores on seeds 100 and 101 suggested the rule"
CURVE_POINTS = 10
LATEST, FIRST = 0, 1  # the two rewards that are remembered for each question
ROWS_AT_ONCE = 600

Array = NDArray[Any]


def train(data: Dataset, seed: int) -> object:
    is_paid_early = data.rewards[~data.terminated].any()
    return decomposition_memory(data, seed) if is_paid_early else a_learning(data, seed)


def decomposition_memory(
    data: Dataset,
    seed: int,
    steps: int = 2000,
    hidden: tuple[int, ...] = (32, 16),
    learning_rate: float = 0.01,
    weight_decay: float = 0.03,
    batch_size: int = 360,
    bonus: float = 0.5,
) -> Iterator[tuple[int, object]]:
    torch.manual_seed(seed)
    # Payments are evenly spaced. Each row of `spans` lists the steps that one payment covers.
    length = int(np.gcd.reduce(data.steps[data.rewards != 0] + 1))
    paid = np.flatnonzero((data.steps + 1) % length == 0)
    spans, rewards = paid[:, None] - np.arange(length), data.rewards[paid]
    totals = torch.tensor((rewards - rewards.mean()) / rewards.std()).float()

    _, columns = data.batch([0], "questions").observations[0].shape
    network = QuestionNetwork(data.n_actions, hidden, columns=columns + 2)
    policy = Policy(network, length, int(data.steps.max()) + 1, rewards.std(), bonus)
    memories = np.zeros((len(spans), data.n_actions, 2), dtype=np.float32)  # before each span
    for step in range(2 * length - 1, policy.episode_length, length):
        earlier = np.flatnonzero(data.steps[paid] == step) - 1
        asked = data.actions[spans[earlier]]
        memories[earlier + 1] = policy.remember(memories[earlier], asked, rewards[earlier])

    optimizer = torch.optim.AdamW(
        network.parameters(), learning_rate, weight_decay=weight_decay, fused=True
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for step in range(1, steps + 1):
        drawn = torch.randint(len(spans), (max(1, batch_size // length),)).numpy()
        batch = data.batch(spans[drawn].ravel(), "questions")
        parts = batch.observations, memories[drawn.repeat(length)]
        seen = torch.cat([torch.from_numpy(part) for part in parts], dim=2)
        shares = network(seen, torch.from_numpy(batch.actions))
        optimizer.zero_grad()
        mse_loss(shares.view(-1, length).mean(dim=1), totals[drawn]).backward()
        optimizer.step()
        schedule.step()
        if step % max(1, steps // CURVE_POINTS) == 0 or step == steps:
            yield step, policy


class Policy:
    observation = "questions"

    def __init__(
        self, network: QuestionNetwork, length: int, episode_length: int, unit: float, bonus: float
    ) -> None:
        self.network, self.length, self.episode_length = network, length, episode_length
        self.unit, self.bonus = unit, bonus

    def remember(self, memory: Array, asked: Array, rewards: Array) -> Array:
        """Credit each student's reward to the questions in that student's row of `asked`."""
        students, earned = np.arange(len(asked))[:, None], rewards[:, None] / self.unit
        first = memory[students, asked, FIRST]
        memory[students, asked, FIRST] = np.where(first == 0, earned, first)
        memory[students, asked, LATEST] = earned
        return memory

    def reset(self, count: int) -> None:
        self.memory = np.zeros((count, self.network.shape[0], 2), dtype=np.float32)
        self.untried = np.ones(self.memory.shape[:2])
        self.asked: list[Array] = []

    def act(self, observations: Array, rewards: Array) -> Array:
        step = len(self.asked)
        if step and step % self.length == 0:
            covered = np.column_stack(self.asked[-self.length :])
            self.memory = self.remember(self.memory, covered, rewards)
        seen = torch.cat([torch.tensor(observations), torch.from_numpy(self.memory)], dim=2)
        with torch.no_grad():
            shares = torch.cat([self.network(part) for part in seen.split(100)]).numpy()
        bonus = self.bonus * (1 - step / self.episode_length) * self.untried
        self.asked.append((shares + bonus).argmax(axis=1))
        self.untried[np.arange(len(shares)), self.asked[-1]] = 0
        return self.asked[-1]


def a_learning(
    data: Dataset, seed: int, penalty: float = 0.003, caution: float = 2.0, steps: int = 600
) -> object:
    """`caution` is in standard errors, and `steps` counts the updates of the logger's network."""
    torch.manual_seed(seed)
    # Payments are evenly spaced. Each row of `spans` lists the steps that one payment covers.
    length = int(np.gcd.reduce(data.steps[data.rewards != 0] + 1))
    paid = np.flatnonzero((data.steps + 1) % length == 0)
    spans, rewards = paid[:, None] - np.arange(length)[::-1], data.rewards[paid]
    logger, (before, after) = fit_logger(data, steps), asked_rows(data)
    center, spread = before.mean(axis=0), before.std(axis=0) + 1e-6
    traits = np.zeros(data.n_actions, dtype=np.float32)

    def describe(rows: Array, questions: Array | slice = slice(None)) -> Array:
        inputs = np.ones((*rows.shape[:-1], rows.shape[-1] + 2), dtype=np.float32)
        # Bounded inputs keep the products from growing where the logger never went.
        inputs[..., 1:-1], inputs[..., -1] = np.tanh((rows - center) / spread), traits[questions]
        return inputs

    found = surprises(after, describe(before, data.actions))
    counts = np.bincount(data.actions, minlength=data.n_actions)
    means = np.bincount(data.actions, found, data.n_actions) / (counts + 10)
    traits[:] = means / means.std()
    asked = describe(before, data.actions)
    luck = (surprises(after, asked)[:, None] * asked)[spans].sum(axis=1)

    choices, students = [], []
    for part in np.array_split(spans, -(-spans.size // ROWS_AT_ONCE)):
        seen = data.batch(part.ravel(), "questions").observations
        every = describe(seen)
        choice = products(asked[part.ravel()]) - mean_products(every, logger(seen))
        choices.append(choice.reshape(*part.shape, -1).sum(axis=1))
        students.append(products(every[::length].mean(axis=1)))
    chosen = np.vstack(choices)
    # The first products are the plain inputs, which are trusted more than their interactions.
    is_plain = np.arange(chosen.shape[1]) < asked.shape[1]
    penalties = penalty * (chosen**2).sum(axis=0).mean() * np.where(is_plain, 1, 3)
    weights, error = ridge(chosen, np.hstack([luck, np.vstack(students)]), rewards, penalties)

    def best_lower_bounds(seen: Array) -> Array:
        every = describe(seen.reshape(len(seen), data.n_actions, len(center)))
        features = products(every) - mean_products(every, logger(seen))[:, None]
        errors = np.tensordot(features, error, axes=1)
        return (features @ weights - caution * np.sqrt(np.vecdot(errors, errors))).argmax(axis=1)

    def policy(observations: Array) -> Array:
        parts = np.array_split(observations, len(observations) // 50 + 1)  # to fit the cache
        return np.concatenate([best_lower_bounds(part) for part in parts])

    return policy


def ridge(chosen: Array, others: Array, rewards: Array, penalties: Array) -> tuple[Array, Array]:
    """The coefficients of `chosen`, and a square root of their covariance."""
    design, count = np.hstack([chosen, others], dtype=float), len(penalties)
    inverse = np.linalg.inv(design.T @ design + np.diag([*penalties, *np.ones(others.shape[1])]))
    centered = rewards - rewards.mean()
    weights = inverse @ (design.T @ centered)
    error = (centered - design @ weights).std() * np.linalg.cholesky(inverse[:count, :count])
    return weights[:count].astype(np.float32), error.astype(np.float32)


def asked_rows(data: Dataset) -> Array:
    """The row of each step's question before the step, and its row after it."""
    pairs = []
    for first in range(0, len(data), ROWS_AT_ONCE):
        batch = data.batch(slice(first, first + ROWS_AT_ONCE), "questions")
        cells = np.arange(len(batch.actions)), batch.actions
        pairs.append([batch.observations[cells], batch.next_observations[cells]])
    return np.concatenate(pairs, axis=1)


def fit_logger(data: Dataset, steps: int) -> Callable[[Array], Array]:
    """A function from observations to the logger's probability of asking each question."""
    uniform = np.float32(1 / data.n_actions)
    if data.propensities is not None and np.allclose(data.propensities, uniform):
        return lambda observations: np.full((len(observations), data.n_actions), uniform)
    network = QuestionNetwork(data.n_actions)
    optimizer = torch.optim.Adam(network.parameters(), 0.03, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for rows in torch.randint(len(data), (steps, 64)).numpy():
        seen, asked, *_ = map(torch.from_numpy, data.batch(rows))
        optimizer.zero_grad()
        cross_entropy(network(seen), asked).backward()
        optimizer.step()
        schedule.step()
    return network.softmax


def surprises(rows: Array, inputs: Array) -> Array:
    """How far each row lies from its prediction, along the direction that is hardest to predict."""
    features = products(inputs)
    gram = features.T @ features + np.eye(features.shape[1])
    residuals = rows - features @ np.linalg.solve(gram, features.T @ rows).astype(np.float32)
    return residuals @ np.linalg.eigh(residuals.T @ residuals).eigenvectors[:, -1]


def products(inputs: Array) -> Array:
    """The product of each pair of inputs. The first input is always 1."""
    size = inputs.shape[-1]
    return np.concatenate([inputs[..., [n]] * inputs[..., n:] for n in range(size)], axis=-1)


def mean_products(every: Array, probabilities: Array) -> Array:
    """The mean of `products` over the questions, computed without listing them."""
    first, second = np.triu_indices(every.shape[2])
    return ((every * probabilities[..., None]).mT @ every)[:, first, second]
