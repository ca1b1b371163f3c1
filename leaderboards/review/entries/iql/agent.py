"""Implicit Q-learning (Kostrikov et al., 2022), with networks that are shared across questions.

As in the paper, there are two critics, whose target copies follow them by Polyak averaging. V is an
upper expectile of the smaller target Q, and each Q regresses on r + γV(s′). The policy clones the
logged actions with the weights exp(inverse_temperature × (target Q − V)), capped at 100.

These things differ from the paper. Actions are discrete, so the policy is a softmax, and it asks
its likeliest question. The networks are small, and V sees only the mean of the questions' rows.
Rewards are standardized. Training is far shorter, so the learning rate and `polyak` are higher,
and the learning rates of the critics decay as well as the policy's.
"""

from collections.abc import Iterator
from copy import deepcopy

import torch
from torch import nn
from torch.nn.functional import cross_entropy, mse_loss

from ednet_gym import Dataset
from ednet_gym.networks import QuestionNetwork

TUNING_BUDGET = "8 settings, each on 3 tasks with dataset seed 100"
CURVE_POINTS = 10
MAX_WEIGHT = 100


def train(
    data: Dataset,
    seed: int,
    steps: int = 1500,
    hidden: tuple[int, ...] = (32, 16),
    learning_rate: float = 0.01,
    batch_size: int = 64,
    gamma: float = 1.0,
    polyak: float = 0.05,
    expectile: float = 0.7,
    inverse_temperature: float = 10.0,
) -> Iterator[tuple[int, object]]:
    torch.manual_seed(seed)
    rewards = torch.tensor((data.rewards - data.rewards.mean()) / data.rewards.std()).float()
    discounts = torch.tensor(gamma * ~data.terminated).float()
    _, columns = data.batch([0], "questions").observations[0].shape

    critics = nn.ModuleList(QuestionNetwork(data.n_actions, hidden) for _ in range(2))
    targets = deepcopy(critics).requires_grad_(False)
    v = nn.Sequential(nn.Linear(columns, hidden[0]), nn.ReLU(), nn.Linear(hidden[0], 1))
    policy = QuestionNetwork(data.n_actions, hidden)
    parameters = [*critics.parameters(), *v.parameters(), *policy.parameters()]
    optimizer = torch.optim.Adam(parameters, learning_rate, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)

    for step in range(1, steps + 1):
        rows = torch.randint(len(data), (batch_size,))
        seen, asked, _, following, _ = map(torch.from_numpy, data.batch(rows.numpy(), "questions"))
        with torch.no_grad():
            target_q = torch.minimum(*(target(seen, asked) for target in targets))
            backup = rewards[rows] + discounts[rows] * v(following.mean(dim=1))[:, 0]
        advantages = target_q - v(seen.mean(dim=1))[:, 0]
        v_loss = (torch.where(advantages > 0, expectile, 1 - expectile) * advantages**2).mean()
        q_loss = sum(mse_loss(critic(seen, asked), backup) for critic in critics)
        weights = (inverse_temperature * advantages.detach()).exp().clamp(max=MAX_WEIGHT)
        policy_loss = (weights * cross_entropy(policy(seen), asked, reduction="none")).mean()

        optimizer.zero_grad()
        (v_loss + q_loss + policy_loss).backward()
        optimizer.step()
        schedule.step()
        for target, online in zip(targets.parameters(), critics.parameters(), strict=True):
            target.lerp_(online.detach(), polyak)
        if step % max(1, steps // CURVE_POINTS) == 0 or step == steps:
            yield step, policy.greedy
