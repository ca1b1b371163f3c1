"""Greedy regression, which predicts each step's reward and asks the question that pays most."""

from collections.abc import Iterator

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
    weight_decay: float = 0.3,
    batch_size: int = 256,
) -> Iterator[tuple[int, object]]:
    torch.manual_seed(seed)
    rewards = torch.tensor((data.rewards - data.rewards.mean()) / data.rewards.std()).float()
    network = QuestionNetwork(data.n_actions, hidden)
    optimizer = torch.optim.AdamW(
        network.parameters(), learning_rate, weight_decay=weight_decay, fused=True
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for step in range(1, steps + 1):
        rows = torch.randint(len(data), (batch_size,))
        batch = data.batch(rows.numpy())
        seen, asked = torch.from_numpy(batch.observations), torch.from_numpy(batch.actions)
        optimizer.zero_grad()
        mse_loss(network(seen, asked), rewards[rows]).backward()
        optimizer.step()
        schedule.step()
        if step % max(1, steps // CURVE_POINTS) == 0 or step == steps:
            yield step, network.greedy
