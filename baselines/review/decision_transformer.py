"""A decision transformer, from d3rlpy, that embeds states with a network shared across questions.

It aims at a quantile of the dataset's returns. Its context is short, since an observation already
sums up the student's record.
"""

from collections.abc import Iterator

import d3rlpy
import numpy as np
from d3rlpy.algos import DiscreteDecisionTransformerConfig, GreedyTransformerActionSampler
from d3rlpy.preprocessing import MultiplyRewardScaler

from ednet_gym import Dataset
from ednet_gym.networks import QuestionEncoderFactory

TUNING_BUDGET = "8 settings at each of two lengths of training, on 3 tasks with dataset seed 100"
CURVE_POINTS = 10


def train(
    data: Dataset,
    seed: int,
    steps: int = 4000,
    hidden: tuple[int, ...] = (16,),
    learning_rate: float = 0.01,
    batch_size: int = 64,
    context_size: int = 2,
    layers: int = 1,
    heads: int = 1,
    quantile: float = 0.9,
) -> Iterator[tuple[int, object]]:
    d3rlpy.seed(seed)
    returns = np.bincount(data.episodes, data.rewards)
    learner = DiscreteDecisionTransformerConfig(
        encoder_factory=QuestionEncoderFactory(list(hidden)),
        reward_scaler=MultiplyRewardScaler(1 / np.abs(returns).mean()),
        gamma=data.gamma,
        learning_rate=learning_rate,
        batch_size=batch_size,
        context_size=context_size,
        num_layers=layers,
        num_heads=heads,
        max_timestep=int(data.steps.max()) + 1,
        attn_dropout=0,
        resid_dropout=0,
        embed_dropout=0,
        embed_activation_type="none",
        warmup_tokens=10 * batch_size * context_size,
        final_tokens=steps * batch_size * context_size,
    ).create(device="cpu:0")
    buffer = data.to_d3rlpy()
    learner.build_with_dataset(buffer)
    target = float(np.quantile(returns, quantile))
    for step in range(1, steps + 1):
        learner.update(buffer.sample_trajectory_batch(batch_size, context_size))
        if step % max(1, steps // CURVE_POINTS) == 0 or step == steps:
            yield step, learner.as_stateful_wrapper(target, GreedyTransformerActionSampler())
