"""Review's single and vector environments against CartPole's, and scoring against stepping."""

from collections.abc import Callable
from functools import partial

import gymnasium as gym
import numpy as np

import ednet_gym
from perf.stepping import BATCH, single_rate, vector_rate
from perf.timing import medians, report, seconds

REVIEW, PEER = "EdNet/Review-Original-v0", "CartPole-v1"


def in_turn(observations: np.ndarray) -> np.ndarray:
    return observations[:, ::7].argmin(axis=1)


def episode_time() -> Callable[[], float]:
    """Of 1,000 students in the vector environment, under the policy that is scored."""
    envs = gym.make_vec(REVIEW, 1000, observation="flat")

    def run() -> None:
        observations, _ = envs.reset()
        for _ in range(60):
            observations = envs.step(in_turn(observations))[0]

    return partial(seconds, run)


def batches() -> None:
    """`Dataset.batch` against indexing arrays that hold every observation."""
    data = ednet_gym.load_dataset("review-random-v0", seed=100)
    stored = data.batch(slice(None))
    draws = np.random.default_rng(0).integers(len(data), size=(200, 256))

    def compute() -> None:
        for rows in draws:
            data.batch(rows)

    def index() -> None:
        for rows in draws:
            _ = [column[rows] for column in stored]

    times = medians({"ours": partial(seconds, compute), "peer": partial(seconds, index)}, 21)
    ours, peer = (f"{times[name] / len(draws) * 1e6:.0f} µs" for name in ("ours", "peer"))
    ratio = times["peer"] / times["ours"]
    report("`data.batch` of 256 rows, `review`", ours, f"stored observations: {peer}", ratio)


def review() -> None:
    rates = medians({name: single_rate(name) for name in (REVIEW, PEER)}, repeats=9)
    shown = (f"{rates[REVIEW] / 1e3:.0f}k/s", f"CartPole: {rates[PEER] / 1e3:.0f}k/s")
    report("`step`, `review`", *shown, rates[REVIEW] / rates[PEER])

    rates = medians({name: vector_rate(name) for name in (REVIEW, PEER)}, repeats=9)
    shown = (f"{rates[REVIEW] / 1e6:.1f}M/s", f"CartPole: {rates[PEER] / 1e6:.1f}M/s")
    report(f"{BATCH:,} environments, `review`", *shown, rates[REVIEW] / rates[PEER])

    score = partial(ednet_gym.normalized_score, in_turn, "review-tutors-v0", seed=100)
    score()  # the scale's two ends are simulated once
    times = medians({"score": partial(seconds, score), "steps": episode_time()}, repeats=21)
    shown = (f"{times['score'] * 1e3:.0f} ms", f"stepping alone: {times['steps'] * 1e3:.0f} ms")
    report("`normalized_score`, `review`", *shown, times["steps"] / times["score"])

    batches()
