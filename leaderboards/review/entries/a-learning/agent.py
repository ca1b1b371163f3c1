"""A-learning (Murphy, 2003; Robins, 2004), the standard method for treatments given in sequence.

Take the features of the question that was asked, and subtract their mean under the logger. What is
left is chance, so it cannot be confused with how able the student is. Sum it over the steps that
one reward covers, and fit the reward to those sums by ridge regression. The coefficients give each
question's advantage over the logger. Other regressors only absorb noise: they describe the student
before those steps, and the surprises in what followed each question.

A question is described by its row and by its mean surprise in the data, which in effect says how
easy it is. Its features are all products of two of those numbers. The policy asks the question with
the best lower bound on its advantage. The agent is not told what any column means. Unless the
propensities show that the logger is uniform, a network estimates the logger.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import cross_entropy

from ednet_gym import Dataset
from ednet_gym.networks import QuestionNetwork

TUNING_BUDGET = "8 settings, each on 3 tasks with dataset seed 100, after 6 trials of the design"
ROWS_AT_ONCE = 600

Array = NDArray[Any]


def train(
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
