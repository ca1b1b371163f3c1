"""The paper's suite: nine tasks on three representations of a student."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ednet_gym.core.model_folder import TABLES, ModelFolder
from ednet_gym.core.relabelling import Shuffled
from ednet_gym.core.suite import GROUPS, EntryLimits, Environment, Logger, ModelSource, Task, Tour
from ednet_gym.suites.paper.agents import AGENTS
from ednet_gym.suites.paper.model import MDP
from ednet_gym.suites.paper.students import Perturbation
from ednet_gym.suites.paper.tables import read_tables
from ednet_gym.tabular.suite import TabularSuite

BUNDLED = Path(__file__).parent / "bundled"
FAMILIES = ("base", "rich", "broad")


def environment_id(family: str, students: str = "original") -> str:
    return f"EdNet/{family.title()}-{students.title()}-v0"


class PaperSuite(TabularSuite):
    name = "paper"
    title = "the paper's suite"
    kind = TABLES
    environments = {  # noqa: RUF012
        environment_id(family, students): Environment(BUNDLED / family, students)
        for family in FAMILIES
        for students in GROUPS
    }
    options = ("unavailable", "c", "filters")
    hundred = "the optimal policy"
    tour = Tour(
        task_kinds=("random",),
        agents=("random", "behavior-cloning", "policy-iteration", "true-constant", "optimal"),
    )
    agents = AGENTS
    # Every episode has 1,000 steps, so a policy's actions would not fit in an entry.
    entry_limits = EntryLimits(takes_traces=False)

    def make_model(self, folder: ModelFolder, students: str, **options: Any) -> MDP:
        unavailable = options.pop("unavailable", "behavior")
        return MDP(read_tables(folder), Perturbation(students, **options), unavailable)

    def guide(self, folder: ModelFolder, **options: Any) -> Any:
        from ednet_gym.suites.paper.tutor import PaperGuide

        return PaperGuide(folder, **options)

    @cached_property
    def tasks(self) -> tuple[Task, ...]:
        from ednet_gym.suites.paper.loggers import LOGGERS

        return tuple(
            Task(f"{family}-{logger.kind}-v0", environment_id(family), logger)
            for family in FAMILIES
            for logger in LOGGERS
        )

    @property
    def own_loggers(self) -> tuple[Logger, ...]:
        from ednet_gym.suites.paper.loggers import OWN_LOGGERS

        return OWN_LOGGERS

    def shuffle(self, data: Any, blind: bool, random: np.random.Generator) -> Shuffled:
        from ednet_gym.tabular.shuffles import hide_meanings, rename_parts

        return hide_meanings(data, random) if blind else rename_parts(data, random)

    def fitter(self) -> Any:
        from ednet_gym.suites.paper.fit.fitter import PaperFitter

        return PaperFitter

    def describe(self, source: ModelSource) -> dict[str, Any]:
        from ednet_gym.tabular.values import policy_value

        mdp = source.model()
        return self.reference_values(mdp, behavior=policy_value(mdp, mdp.behavior))
