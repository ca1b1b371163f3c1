"""Offline selection, which chooses among an agent's settings without using the simulator.

On each dataset, an estimator values every setting's policy and picks the highest. Its regret is the
best setting's normalized score minus that of its pick. If an estimator cannot tell some settings
apart, or gives some no value, we assume that it chose the worst of those it left open. Declining to
answer therefore never lowers its regret.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from ednet_gym.bench.runs import RunResult, Setting
from ednet_gym.core.tables import counted


@dataclass(frozen=True)
class Selected:
    """One estimator's choice on one dataset."""

    task: str
    seed: int
    params: Setting | None  # None unless the estimator valued every setting
    regret: float
    regret_at_random: float  # the mean regret over the settings


@dataclass(frozen=True)
class OfflineSelection:
    """One estimator's choices for one agent and one size of dataset."""

    agent: str
    episodes: int | None
    estimator: str
    picks: tuple[Selected, ...]
    left_out: tuple[str, ...] = ()  # sentences that say which tasks and policies took no part

    @property
    def regret(self) -> float:
        return fmean(pick.regret for pick in self.picks)

    @property
    def regret_at_random(self) -> float:
        return fmean(pick.regret_at_random for pick in self.picks)

    @property
    def answered(self) -> int:
        """The number of datasets on which the estimator valued every setting."""
        return sum(pick.params is not None for pick in self.picks)

    @property
    def favorite(self) -> tuple[Setting | None, int]:
        """The setting that was picked most often, and how often."""
        picked = [pick.params for pick in self.picks if pick.params is not None]
        times = Counter(map(repr, picked))
        favorite = max(picked, key=lambda params: times[repr(params)], default=None)
        return favorite, times[repr(favorite)]


def select_offline(
    agent: str, episodes: int | None, runs: Sequence[RunResult]
) -> list[OfflineSelection]:
    """Return each estimator's choices, given all of one agent's runs at one size of dataset."""
    by_dataset: dict[tuple[str, int], list[RunResult]] = {}
    for run in runs:
        if run.error is None:
            by_dataset.setdefault((run.task, run.seed), []).append(run)
    contests = [rivals for rivals in by_dataset.values() if len(rivals) > 1]

    names = [name for rivals in contests for run in rivals for name in _estimates(run)]
    selections = []
    for name in dict.fromkeys(names):
        entered = [rivals for rivals in contests if any(name in _estimates(run) for run in rivals)]
        picks = tuple(_select(name, rivals) for rivals in entered)
        selections.append(
            OfflineSelection(agent, episodes, name, picks, _left_out(agent, name, runs))
        )
    return selections


def left_out_of_selection(agent: str, runs: Sequence[RunResult]) -> tuple[str, ...]:
    """Say which of an agent's runs no estimator was asked about, in a sentence for each cause."""
    sentences = []
    if failed := sum(run.error is not None for run in runs):
        sentences.append(f"Selection leaves out {counted(failed, 'failed run')} of {agent}.")
    finished = [run for run in runs if run.error is None]
    estimated = {run.task for run in finished if run.estimates}
    for task in dict.fromkeys(run.task for run in finished if run.task not in estimated):
        sentences.append(f"Selection leaves out {task}, whose datasets allow no estimate.")
    return tuple(sentences)


def _left_out(agent: str, estimator: str, runs: Sequence[RunResult]) -> tuple[str, ...]:
    sentences = list(left_out_of_selection(agent, runs))
    asked = [run for run in runs if run.estimates]
    tasks = {run.task for run in asked if estimator in _estimates(run)}
    if others := sorted({run.task for run in asked} - tasks):
        sentences.append(
            f"{estimator} leaves out {agent} on {', '.join(others)}. It cannot value a policy with "
            "a memory, or use a dataset that lacks the propensities that it needs."
        )
    entered = [run for run in asked if run.task in tasks]
    if missing := sum(_estimates(run).get(estimator) is None for run in entered):
        sentences.append(
            f"{estimator} gave no value to {missing} of {agent}'s {len(entered)} policies."
        )
    return tuple(sentences)


def _estimates(run: RunResult) -> Mapping[str, float | None]:
    return run.estimates or {}


def _select(estimator: str, rivals: list[RunResult]) -> Selected:
    values = [_estimates(run).get(estimator) for run in rivals]
    highest = max((value for value in values if value is not None), default=None)
    left_open = (run for run, value in zip(rivals, values, strict=True) if value in (None, highest))
    run = min(left_open, key=lambda run: run.score.normalized)
    scores = [rival.score.normalized for rival in rivals]
    regrets = (max(scores) - score for score in (run.score.normalized, fmean(scores)))
    return Selected(run.task, run.seed, None if None in values else run.params, *regrets)
