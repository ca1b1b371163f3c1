"""Measure the figures in docs/estimators.md: python scripts/estimator_figures.py FIGURE...

The figure `review` needs trained policies. Make them first, with
`python scripts/tune.py --suite review --policies FOLDER > FOLDER/scores.csv`, and give that folder.
"""

import argparse
import pickle
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from ednet_gym import (
    Dataset,
    collect,
    load_dataset,
    load_mdp,
    monte_carlo,
    ope,
    policy_iteration,
    policy_value,
)
from ednet_gym.agents.loading import load_function
from ednet_gym.agents.registry import find_agent
from ednet_gym.core.policies import FunctionPolicy, Policy, UniformPolicy, random_policy
from ednet_gym.core.registry import find_suite, find_task
from ednet_gym.core.tables import Table, interval, number, percent
from ednet_gym.core.types import Array
from ednet_gym.scoring.scores import score_policy
from ednet_gym.scoring.statistics import mean_interval
from ednet_gym.user_policies import as_policy

ENVIRONMENT, EPISODES, SEEDS = "EdNet/Course-Original-v0", 10_000, range(100, 105)
ESTIMATORS, LEVELS = ("fqe", "sfqe", "mis", "gfqe", "hybrid"), (2, 4)
BASE_ID, REVIEW_ID = "EdNet/Base-Original-v0", "EdNet/Review-Original-v0"
BASE, COURSE, REVIEW = load_mdp(BASE_ID), load_mdp(ENVIRONMENT), load_mdp(REVIEW_ID, syllabus=100)
TRIAL_SEEDS = range(100, 300)
WEIGHTED = (ope.wis, ope.ois, ope.pdis, ope.wpdis)


def in_order(level: int) -> Array:
    """Return the policy that always asks the first part that is not passed."""
    return np.eye(28)[4 * COURSE.states[:, :7].argmin(axis=1) + level - 1]


def random_levels(seed: int) -> Dataset:
    logger = np.mean([in_order(level) for level in (1, 2, 3, 4)], axis=0)
    return collect(ENVIRONMENT, logger, EPISODES, seed)


def confounded(seed: int) -> Dataset:
    return load_dataset("course-confounded-v0", seed, episodes=EPISODES)


def bias() -> Table:
    """Measure the errors that the Course's hidden type causes in estimators that ignore it.

    The datasets are ten times the tasks' size, and both loggers take the parts in order as the
    estimated policies do, so that little of the error comes from a lack of data.
    """
    rows = []
    for logger in (random_levels, confounded):
        datasets = [logger(seed) for seed in SEEDS]
        for level in LEVELS:
            policy = in_order(level)
            exact = policy_value(COURSE, policy, horizon=200)
            row = [logger.__name__.replace("_", " "), str(level), f"{exact:.1f}"]
            for name in ESTIMATORS:
                values = [
                    ope.ESTIMATORS[name](d, policy, resamples=0, min_ess=0).value for d in datasets
                ]
                row.append(interval(mean_interval(np.array(values, float) - exact)._asdict()))
            rows.append(row)
    return Table("Estimate minus exact value", ["Logger", "Level", "Exact", *ESTIMATORS], rows)


def covered(intervals: list[tuple[float | None, float | None]], truth: float) -> list[bool]:
    """Return whether each interval that was given holds the truth."""
    return [low <= truth <= high for low, high in intervals if low is not None and high is not None]


def coverage_row(name: str, cases: list[list[bool]]) -> list[str]:
    """A case is one policy and one horizon. The worst is among those with 100 intervals or more."""
    every = np.concatenate(cases)
    worst = min((float(np.mean(case)) for case in cases if len(case) >= 100), default=None)
    return [name, f"{len(every):,}", percent(float(every.mean())), percent(worst)]


COVERAGE_COLUMNS = ["Case", "Intervals given", "Hold the truth", "Worst case"]


def nearly_random(share: float) -> Policy:
    """Return a policy for Review that asks the questions in turn with probability `share`."""

    def probabilities(observations: Array) -> Array:
        return share * np.eye(40)[observations[:, :, 0].argmin(axis=1)] + (1 - share) / 40

    return FunctionPolicy(probabilities, "questions", 40)


def mixture(mdp: Any, logger: Array, better: Array) -> Callable[[float], Policy]:
    return lambda share: mdp.array_policy(logger + share * (better - logger))


def weights_coverage() -> Table:
    """Each policy follows a better one with some probability, and otherwise follows the logger.

    A policy further from the logger than these gets no interval. The four estimators take turns.
    """
    best = BASE.array_policy(policy_iteration(BASE).policy).table
    tutor = 0.8 * in_order(2) + 0.2 / 28
    cases = {
        "Paper, random": (BASE_ID, BASE, mixture(BASE, random_policy(BASE.available), best)),
        "Paper, students": (BASE_ID, BASE, mixture(BASE, BASE.behavior, best)),
        "Course, a tutor": (ENVIRONMENT, COURSE, mixture(COURSE, tutor, in_order(4))),
        "Review, random": (REVIEW_ID, REVIEW, nearly_random),
    }
    rows, shares, horizons = [], (0.01, 0.03, 0.1), (1, 3, 10)
    for name, (environment, mdp, mixed) in cases.items():
        options: dict[str, Any] = {"syllabus": 100} if mdp is REVIEW else {}
        logger, found = mixed(0), []
        datasets = [collect(environment, logger, 300, s, steps=10, **options) for s in TRIAL_SEEDS]
        for policy, horizon in product(map(mixed, shares), horizons):
            if mdp is REVIEW:
                truth = monte_carlo(mdp, policy, rollouts=30_000, horizon=horizon).value
            else:
                truth = policy_value(mdp, policy, horizon=horizon)
            estimates = [
                WEIGHTED[i % 4](data, policy, horizon=horizon) for i, data in enumerate(datasets)
            ]
            found.append(covered([(one.low, one.high) for one in estimates], truth))
        rows.append(coverage_row(name, found))
    return Table("Importance sampling's 95% intervals", COVERAGE_COLUMNS, rows)


def rollouts_coverage() -> Table:
    """On the Course, a constant action has a few unusual episodes, and random ones seldom pay."""
    cases = {
        "Paper": (BASE, [BASE.behavior, policy_iteration(BASE).policy]),
        "Course": (COURSE, [in_order(3), [0] * COURSE.n_states, random_policy(COURSE.available)]),
        "Review": (REVIEW, [REVIEW.schedule("in_turn")]),
    }
    rows = []
    for name, (mdp, policies) in cases.items():
        found = []
        for policy in policies:
            if mdp is REVIEW:
                truth = monte_carlo(mdp, policy, rollouts=20_000).value
            else:
                truth, policy = policy_value(mdp, policy, horizon=60), mdp.array_policy(policy)
            run = partial(monte_carlo, mdp, policy, horizon=60)
            for rollouts in (10, 100):
                results = [run(rollouts=rollouts, seed=seed) for seed in TRIAL_SEEDS[:100]]
                found.append(covered([(one.low, one.high) for one in results], truth))
        rows.append(coverage_row(name, found))
    return Table("Monte Carlo's 95% intervals, of 10 and 100 rollouts", COVERAGE_COLUMNS, rows)


class WithMemory:
    """Follows a table, but has the form of a policy with a memory, so its score is simulated."""

    observation = "index"

    def __init__(self, table: Array) -> None:
        self.table = table

    def reset(self, n: int) -> None:
        pass

    def act(self, observations: Array, rewards: Array) -> Array:
        return self.table[observations]


def scores_coverage() -> Table:
    """Each trial has 250 other weak students. On Review the truth is the mean of all the trials."""
    cases = {
        "base-random-v0": policy_iteration(BASE).policy,
        "course-tutors-v0": in_order(3).argmax(axis=1),
        "review-tutors-v0": None,
    }
    rows = []
    for name, table in cases.items():
        task = find_task(name)
        run = partial(score_policy, task=task, seed=100, groups=["weak"])
        mdp = task.mdp(100)
        policy = REVIEW.schedule("in_turn") if table is None else as_policy(WithMemory(table), mdp)
        scores = [run(policy, students_seed=seed)["weak"] for seed in TRIAL_SEEDS[:100]]
        if table is None:
            truth = float(np.mean([one.normalized for one in scores]))
        else:
            truth = run(as_policy(table, mdp))["weak"].normalized
        rows.append(coverage_row(name, [covered([(one.low, one.high) for one in scores], truth)]))
    return Table("The 95% intervals of simulated scores", COVERAGE_COLUMNS, rows)


def tuned_policies(folder: Path) -> pd.DataFrame:
    """Return the runs of `scripts/tune.py`, each with its true score and its policy."""
    runs = pd.concat(map(pd.read_csv, sorted(folder.glob("*.csv"))), ignore_index=True)
    settings = runs.groupby(["agent", "task"]).cumcount().astype(str)
    runs["file"] = runs["agent"] + "_" + settings + "_" + runs["task"] + "_100.pkl"
    runs = runs[[(folder / file).exists() for file in runs["file"]]]
    policies: dict[str, Any] = {}
    for name, grid in runs.groupby("agent"):
        # A pickle refers to the functions in its agent's file, so that file is loaded first.
        agent = find_agent(name, find_suite("review"))
        load_function(agent.source, agent.path, "train", "data, seed")
        policies |= {file: pickle.loads((folder / file).read_bytes()) for file in grid["file"]}
    return runs.assign(policy=[policies[file] for file in runs["file"]])


@cache
def mean_return(seed: int, reward: str, informed: bool = False) -> float:
    """Return what the random policy earns on a syllabus, or what the informed tutor does."""
    mdp = load_mdp(REVIEW_ID, syllabus=seed, reward=reward)
    policy = mdp.schedule("informed") if informed else UniformPolicy(40)
    return monte_carlo(mdp, policy, rollouts=10_000).value


def estimated_scores(data: Dataset, policies: Any) -> Array:
    """Return `model_based`'s values on the scale of the scores, with NaN where it gives none."""
    seed, reward = data.model_options["syllabus"], data.model_options["reward"]
    point = (mean_return(seed, "gain", informed=True) - mean_return(seed, "gain")) / 100
    # Every reward but the exam mark adds up to the gain, on average.
    zero = mean_return(seed, "exam" if reward == "exam" else "gain")
    values = np.array([ope.model_based(data, policy).value for policy in policies], dtype=float)
    return (values - zero) / point


def regrets(runs: pd.DataFrame) -> Iterator[tuple[float, float]]:
    """Yield each agent's regret when `model_based` picks its setting, and when chance does."""
    for _, grid in runs.groupby("agent"):
        left_open = grid["estimate"].isna() | (grid["estimate"] == grid["estimate"].max())
        best = grid["normalized"].max()
        yield best - grid["normalized"][left_open].min(), best - grid["normalized"].mean()


def review(folder: Path) -> Table:
    """A task values the policies that were trained on it, or else 20 of those of the other tasks.

    All are of one syllabus. The flashcard schedulers are left out, since they are not trained.
    """
    runs, rows = tuned_policies(folder), []
    runs = runs[~runs["agent"].isin(["leitner", "sm2", "fsrs"])]
    for task in (task.name for task in find_suite("review").tasks):
        own = runs[runs["task"] == task]
        tried = runs.sample(20, random_state=0) if own.empty else own
        estimates = estimated_scores(load_dataset(task, 100), tried["policy"])
        rho = spearmanr(np.nan_to_num(estimates, nan=-np.inf), tried["normalized"]).statistic
        error = np.sqrt(np.nanmean((estimates - tried["normalized"]) ** 2))
        regret = ["–", "–"]
        if not own.empty:
            regret = [number(x) for x in np.mean(list(regrets(own.assign(estimate=estimates))), 0)]
        valued = f"{np.isfinite(estimates).sum()} of {len(tried)}"
        rows.append([task, valued, number(rho, 2), number(error, 0), *regret])
    columns = ["Task", "Policies valued", "Spearman", "RMS error", "Regret", "Of a random pick"]
    return Table(f"model_based on policies of {', '.join(runs['agent'].unique())}", columns, rows)


def scaling() -> Table:
    """Measure the first call, which fits the simulator, and a second call with the same policy."""
    cases = {"review-tutors-v0": REVIEW.schedule("in_turn"), "course-tutors-v0": in_order(3)}
    rows = []
    for (task, policy), episodes in product(cases.items(), (1000, 10_000)):
        data, seconds = load_dataset(task, 100, episodes=episodes), []
        for _ in range(2):
            start = time.process_time()
            ope.model_based(data, policy)
            seconds.append(time.process_time() - start)
        # Tracing memory slows Python down, so it has a run of its own.
        data = load_dataset(task, 100, episodes=episodes)
        tracemalloc.start()
        ope.model_based(data, policy)
        megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        rows.append([task, f"{episodes:,}", *(number(s, 2) for s in seconds), number(megabytes, 0)])
    columns = ["Task", "Episodes", "First call, s", "Second call, s", "Peak memory, MB"]
    return Table("The cost of model_based", columns, rows)


def main() -> None:
    figures: dict[str, Callable[[], Table]] = {
        "bias": bias,
        "weights-coverage": weights_coverage,
        "rollouts-coverage": rollouts_coverage,
        "scores-coverage": scores_coverage,
        "review": lambda: review(arguments.policies),
        "scaling": scaling,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", nargs="+", choices=figures)
    parser.add_argument("--policies", type=Path, default=Path(), help="tune.py's folder")
    arguments = parser.parse_args()
    for figure in arguments.figures:
        print(figures[figure]().text(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
