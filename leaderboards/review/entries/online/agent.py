"""A reference that trains online on the dataset's syllabus, and ignores the logged steps.

This is fitted policy iteration. Each round meets new students with the greedy policy, a little
softened, and regresses Q on their discounted gains. It is paid each step's gain on every task, and
sees nothing that is hidden in a student.
"""

from collections.abc import Iterator

import gymnasium
import numpy as np
import torch
from torch.nn.functional import mse_loss

from ednet_gym import Dataset
from ednet_gym.networks import QuestionNetwork

KNOWS_MODEL = True
TUNING_BUDGET = "8 settings, each on 3 tasks with dataset seed 100"


def train(
    data: Dataset,
    seed: int,
    rounds: int = 10,
    episodes: int = 250,
    steps: int = 80,
    hidden: tuple[int, ...] = (32, 16),
    learning_rate: float = 0.01,
    batch_size: int = 512,
    gamma: float = 0.5,
    epsilon: float = 0.3,
    reward_scale: float = 10.0,
) -> Iterator[tuple[int, object]]:
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    envs = gymnasium.make_vec(data.model, episodes, **{**data.model_options, "reward": "gain"})
    q = QuestionNetwork(data.n_actions, hidden)
    optimizer = torch.optim.Adam(q.parameters(), learning_rate, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, rounds * steps)

    for number in range(rounds):
        seen, _ = envs.reset(seed=int(random.integers(2**31)))
        played, ended = [], np.zeros(episodes, dtype=bool)
        while not ended.all():
            explores = random.random(episodes) < (epsilon if number else 1)
            asked = random.integers(data.n_actions, size=episodes)
            asked[~explores] = q.greedy(seen[~explores])
            following, paid, ended, _, _ = envs.step(asked)
            played.append((seen, asked, paid))
            seen = following
        observations, actions, rewards = (
            torch.from_numpy(np.stack(x)) for x in zip(*played, strict=True)
        )
        returns = reward_scale * (rewards - rewards.mean(dim=1, keepdim=True)).float()
        for step in reversed(range(len(returns) - 1)):
            returns[step] += gamma * returns[step + 1]

        observations, actions, returns = (x.flatten(0, 1) for x in (observations, actions, returns))
        for rows in torch.randint(len(actions), (steps, batch_size)):
            optimizer.zero_grad()
            mse_loss(q(observations[rows], actions[rows]), returns[rows]).backward()
            optimizer.step()
            schedule.step()
        yield (number + 1) * steps, q.greedy
