"""Return decomposition with a memory of the rewards that each question has earned in the episode.

Rewards depend on what is hidden in a student, so earlier ones help to predict later ones. The
network sees each question's row, and also the latest and the first reward that covered the
question. Otherwise it is trained as in plain decomposition, so that its shares add up to the logged
rewards. The policy adds a bonus for questions that it has not yet asked, since asking one reveals
what it earns. The bonus fades over the episode.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import mse_loss

from ednet_gym import Dataset
from ednet_gym.networks import QuestionNetwork

TUNING_BUDGET = "8 settings, each on 3 tasks with dataset seed 100, after 1 trial of the design"
CURVE_POINTS = 10
LATEST, FIRST = 0, 1  # the two rewards that are remembered for each question

Array = NDArray[Any]


def train(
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
