"""Conservative Q-learning, from d3rlpy, with its usual dense network on the flat observation."""

from collections.abc import Iterator

from d3rlpy.algos import DiscreteCQLConfig
from d3rlpy.models import VectorEncoderFactory
from d3rlpy.optimizers import AdamFactory, CosineAnnealingLRFactory
from d3rlpy.preprocessing import StandardRewardScaler

from ednet_gym import Dataset, d3rlpy_checkpoints

TUNING_BUDGET = "8 settings, each on 3 tasks with dataset seed 100"


def train(
    data: Dataset,
    seed: int,
    steps: int = 1200,
    hidden: tuple[int, ...] = (256, 64),
    learning_rate: float = 0.003,
    batch_size: int = 64,
    gamma: float = 1.0,
    target_update_interval: int = 20,
    alpha: float = 3.0,
) -> Iterator[tuple[int, object]]:
    config = DiscreteCQLConfig(
        encoder_factory=VectorEncoderFactory(list(hidden)),
        optim_factory=AdamFactory(lr_scheduler_factory=CosineAnnealingLRFactory(steps)),
        learning_rate=learning_rate,
        batch_size=batch_size,
        gamma=gamma,
        target_update_interval=target_update_interval,
        reward_scaler=StandardRewardScaler(mean=data.rewards.mean(), std=data.rewards.std()),
        alpha=alpha,
    )
    yield from d3rlpy_checkpoints(config, data, seed, steps)
