"""Return decomposition, which shares each reward among the steps that earned it and acts greedily.

A network predicts each step's share, and is trained so that the shares add up to the logged reward.
A reward covers one step, one day or the whole episode. The agent finds out which from the steps at
which the dataset ever pays.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch.nn.functional import mse_loss

from ednet_gym import Dataset
from ednet_gym.networks import QuestionNetwork

TUNING_BUDGET = "8 settings, each on 3 tasks with dataset seed 100"
CURVE_POINTS = 10


def train(
    data: Dataset,
    seed: int,
    steps: int = 2000,
    hidden: tuple[int, ...] = (32, 16),
    learning_rate: float = 0.01,
    weight_decay: float = 0.03,
    batch_size: int = 360,
) -> Iterator[tuple[int, object]]:
    torch.manual_seed(seed)
    # Payments are evenly spaced. Each row of `spans` lists the steps that one payment covers.
    length = int(np.gcd.reduce(data.steps[data.rewards != 0] + 1))
    paid = np.flatnonzero((data.steps + 1) % length == 0)
    spans, rewards = paid[:, None] - np.arange(length), data.rewards[paid]
    totals = torch.tensor((rewards - rewards.mean()) / rewards.std()).float()

    network = QuestionNetwork(data.n_actions, hidden)
    optimizer = torch.optim.AdamW(
        network.parameters(), learning_rate, weight_decay=weight_decay, fused=True
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for step in range(1, steps + 1):
        drawn = torch.randint(len(spans), (max(1, batch_size // length),)).numpy()
        batch = data.batch(spans[drawn].ravel())
        shares = network(torch.from_numpy(batch.observations), torch.from_numpy(batch.actions))
        optimizer.zero_grad()
        mse_loss(shares.view(-1, length).mean(dim=1), totals[drawn]).backward()
        optimizer.step()
        schedule.step()
        if step % max(1, steps // CURVE_POINTS) == 0 or step == steps:
            yield step, network.greedy
