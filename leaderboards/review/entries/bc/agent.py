"""Behavior cloning, which learns the probability that the logger asks each question.

The policy draws from those probabilities. Always asking the likeliest question would be another
policy, and a poor one wherever the logger acts at random.
"""

from collections.abc import Iterator

import torch
from torch.nn.functional import cross_entropy

from ednet_gym import Dataset
from ednet_gym.networks import QuestionNetwork

TUNING_BUDGET = "8 settings, each on 3 tasks with dataset seed 100"
CURVE_POINTS = 10


def train(
    data: Dataset,
    seed: int,
    steps: int = 1200,
    hidden: tuple[int, ...] = (32, 16),
    learning_rate: float = 0.003,
    weight_decay: float = 0.01,
    batch_size: int = 64,
) -> Iterator[tuple[int, object]]:
    torch.manual_seed(seed)
    policy = QuestionNetwork(data.n_actions, hidden)
    optimizer = torch.optim.AdamW(
        policy.parameters(), learning_rate, weight_decay=weight_decay, fused=True
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for step in range(1, steps + 1):
        batch = data.batch(torch.randint(len(data), (batch_size,)).numpy())
        seen, asked = torch.from_numpy(batch.observations), torch.from_numpy(batch.actions)
        optimizer.zero_grad()
        cross_entropy(policy(seen), asked).backward()
        optimizer.step()
        schedule.step()
        if step % max(1, steps // CURVE_POINTS) == 0 or step == steps:
            yield step, policy.softmax
