"""What `build` and `validate` need from a suite, and how every fitted model is stored."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from ednet_gym._version import __version__
from ednet_gym.core.tables import Table
from ednet_gym.core.types import Array, Progress, no_progress
from ednet_gym.logs import LoggedSteps, shareable
from ednet_gym.suites.privacy import shuffled

Groups = Mapping[str, Mapping[str, Array]]


@dataclass(frozen=True, eq=False)
class FittedModel:
    """A fit that is not stored yet.

    Only `trajectories` may say anything about a single student. `suites/privacy.py` has the rule
    for everything else.

    Attributes:
        summary: What was fitted, ready for JSON. It is printed, and stored as provenance.
        save: Writes the model, given a folder, provenance, further groups of arrays and `force`.
        trajectories: Makes the arrays of the students' own steps, if the suite can replay them.
        groups: Further arrays to store, such as the questions.
        details: Provenance that is too long to print.
        unused: How many steps were read but not fitted, by reason.
        warnings: Sentences for the user.
    """

    summary: Mapping[str, Any]
    save: Callable[[Path, Mapping[str, Any], Groups, bool], None]
    trajectories: Callable[[], Mapping[str, Array]] | None = None
    groups: Groups = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)
    unused: Mapping[str, int] = field(default_factory=dict)
    warnings: Sequence[str] = ()


class HeldOutReport(NamedTuple):
    """What `validate` found, both as figures for JSON and as tables and paragraphs to print."""

    figures: Mapping[str, Any]
    blocks: Sequence[Table | str]


@dataclass(frozen=True)
class Fitter(ABC):
    """Fits one suite's kind of model.

    A subclass is a frozen dataclass. Its fields are the options of `build` that it takes, each
    with a default, and its `__post_init__` checks them before any log is read.
    """

    title: ClassVar[str]  # as in "... means nothing to a Course"
    needs_timestamps: ClassVar[bool] = False

    @abstractmethod
    def fit(self, steps: LoggedSteps, progress: Progress = no_progress) -> FittedModel:
        """Fit a model to all of the steps."""

    @abstractmethod
    def describe(self, summary: Mapping[str, Any]) -> list[str]:
        """The lines that `build` prints about a fit, after those about the logs."""

    @abstractmethod
    def validate(
        self, steps: LoggedSteps, seed: int = 0, progress: Progress = no_progress
    ) -> HeldOutReport:
        """Fit to some of the answers, and check the fit on the others."""

    def build(
        self,
        steps: LoggedSteps,
        out: Path,
        *,
        trajectories: bool = False,
        force: bool = False,
        progress: Progress = no_progress,
    ) -> dict[str, Any]:
        """Fit a model, write it to `out`, and return what was read and fitted."""
        fitted = self.fit(steps, progress)
        report = steps.report | {
            "dropped": steps.report["dropped"] | {why: n for why, n in fitted.unused.items() if n}
        }
        provenance = {
            **fitted.summary,
            **shareable(report),  # models get shared, and file names and cells can name students
            "built_with": f"ednet-gym {__version__}",
            **fitted.details,
        }
        groups = dict(fitted.groups)
        if trajectories and fitted.trajectories:
            groups["trajectories"] = shuffled(fitted.trajectories())
        fitted.save(out, provenance, groups, force)
        warnings = [*fitted.warnings, *_propensity_warnings(report["understood"])]
        stored = {"trajectories": "trajectories" in groups}
        return {**fitted.summary, **report, **stored, "warnings": warnings}


def _propensity_warnings(read: Mapping[str, Any]) -> list[str]:
    logged, steps = read["with_propensity"], read["steps"]
    if not 0 < logged < steps:
        return []
    return [
        f"Only {logged:,} of {steps:,} steps have a level and a propensity, so none were kept: "
        "off-policy estimates need them from each student's first step on."
    ]
