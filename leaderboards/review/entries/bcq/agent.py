"""Batch-constrained Q-learning, from d3rlpy, with a network shared across questions."""

from collections.abc import Iterator

from d3rlpy.algos import DiscreteBCQConfig
from d3rlpy.optimizers import AdamFactory, CosineAnnealingLRFactory
from d3rlpy.preprocessing import StandardRewardScaler

from ednet_gym import Dataset, d3rlpy_checkpoints
from ednet_gym.networks import QuestionEncoderFactory

TUNING_BUDGET = "8 settings, each on 3 tasks with dataset seed 100"


def train(
    data: Dataset,
    seed: int,
    steps: int = 1500,
    hidden: tuple[int, ...] = (32, 16),
    learning_rate: float = 0.01,
    batch_size: int = 64,
    gamma: float = 0.5,
    target_update_interval: int = 20,
    action_flexibility: float = 0.01,
    beta: float = 0.01,
) -> Iterator[tuple[int, object]]:
    config = DiscreteBCQConfig(
        encoder_factory=QuestionEncoderFactory(list(hidden)),
        optim_factory=AdamFactory(lr_scheduler_factory=CosineAnnealingLRFactory(steps)),
        learning_rate=learning_rate,
        batch_size=batch_size,
        gamma=gamma,
        target_update_interval=target_update_interval,
        reward_scaler=StandardRewardScaler(mean=data.rewards.mean(), std=data.rewards.std()),
        action_flexibility=action_flexibility,
        beta=beta,
        share_encoder=False,
    )
    yield from d3rlpy_checkpoints(config, data, seed, steps)
