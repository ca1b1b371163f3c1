"""Critic regularized regression (Wang et al., 2020), with networks shared across questions.

The critic learns the value of the current policy. The policy clones the logged actions with the
weights exp(inverse_temperature × advantage), capped at 20. An action's advantage is its Q-value
less the mean Q-value under the policy.

These things differ from the paper. Actions are discrete, so the means over the policy's actions are
exact and not sampled. The critic predicts a mean and not a distribution. The networks are small,
rewards are standardized, and the policy asks its likeliest question.
"""

from collections.abc import Iterator
from copy import deepcopy

import torch
from torch.nn.functional import cross_entropy, mse_loss

from ednet_gym import Dataset
from ednet_gym.networks import QuestionNetwork

TUNING_BUDGET = "8 settings, each on 3 tasks with dataset seed 100"
CURVE_POINTS = 10
MAX_WEIGHT = 20


def train(
    data: Dataset,
    seed: int,
    steps: int = 1500,
    hidden: tuple[int, ...] = (32, 16),
    learning_rate: float = 0.01,
    batch_size: int = 64,
    gamma: float = 0.5,
    target_update_interval: int = 20,
    inverse_temperature: float = 10.0,
) -> Iterator[tuple[int, object]]:
    torch.manual_seed(seed)
    rewards = torch.tensor((data.rewards - data.rewards.mean()) / data.rewards.std()).float()
    discounts = torch.tensor(gamma * ~data.terminated).float()

    critic, policy = (QuestionNetwork(data.n_actions, hidden) for _ in range(2))
    target_critic, target_policy = deepcopy(critic), deepcopy(policy)
    parameters = [*critic.parameters(), *policy.parameters()]
    optimizer = torch.optim.Adam(parameters, learning_rate, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)

    for step in range(1, steps + 1):
        rows = torch.randint(len(data), (batch_size,))
        seen, asked, _, following, _ = map(torch.from_numpy, data.batch(rows.numpy()))
        logits, logged_q = policy(seen), critic(seen, asked)
        with torch.no_grad():
            ahead = (target_policy(following).softmax(dim=1) * target_critic(following)).sum(dim=1)
            advantages = logged_q - (logits.softmax(dim=1) * critic(seen)).sum(dim=1)
            weights = (inverse_temperature * advantages).exp().clamp(max=MAX_WEIGHT)
        critic_loss = mse_loss(logged_q, rewards[rows] + discounts[rows] * ahead)
        policy_loss = (weights * cross_entropy(logits, asked, reduction="none")).mean()

        optimizer.zero_grad()
        (critic_loss + policy_loss).backward()
        optimizer.step()
        schedule.step()
        if step % target_update_interval == 0:
            target_critic.load_state_dict(critic.state_dict())
            target_policy.load_state_dict(policy.state_dict())
        if step % max(1, steps // CURVE_POINTS) == 0 or step == steps:
            yield step, policy.greedy
