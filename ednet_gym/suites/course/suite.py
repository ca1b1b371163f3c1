"""The Course's suite: seven tasks on one model."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ednet_gym.core.model_folder import ModelFolder
from ednet_gym.core.relabelling import Shuffled
from ednet_gym.core.suite import GROUPS, EntryLimits, Environment, Logger, ModelSource, Task, Tour
from ednet_gym.core.types import Array
from ednet_gym.suites.course import stored
from ednet_gym.suites.course.agents import AGENTS
from ednet_gym.suites.course.model import Course
from ednet_gym.tabular.suite import TabularSuite

BUNDLED = Path(__file__).parent / "bundled"
ORIGINAL = "EdNet/Course-Original-v0"


class CourseSuite(TabularSuite):
    name = "course"
    title = "the Course"
    kind = stored.KIND
    environments = {  # noqa: RUF012
        f"EdNet/Course-{students.title()}-v0": Environment(BUNDLED, students) for students in GROUPS
    }
    options = ("parts",)
    hundred = "a tutor who is told each student's type"
    tour = Tour(
        task_kinds=("random", "tutors", "narrow"),
        agents=("random", "behavior-cloning", "policy-iteration", "pessimistic", "mastery-rule"),
    )
    agents = AGENTS
    # An entry has 35 tables of probabilities, which take 116 MB as 64-bit floats.
    entry_limits = EntryLimits(max_unpacked_bytes=120_000_000)

    def make_model(self, folder: ModelFolder, students: str, **options: Any) -> Course:
        return Course(
            stored.environment_parameters(folder, options.get("parts")).of_group(students)
        )

    def groups(self, folder: ModelFolder) -> tuple[str, ...]:
        return tuple(stored.read_parameters(folder).groups)

    def fitter(self) -> Any:
        from ednet_gym.suites.course.fit.fitter import CourseFitter

        return CourseFitter

    def guide(self, folder: ModelFolder, **options: Any) -> Any:
        from ednet_gym.suites.course.tutor import CourseGuide

        return CourseGuide(folder, **options)

    @cached_property
    def tasks(self) -> tuple[Task, ...]:
        from ednet_gym.suites.course.loggers import LOGGERS

        return tuple(Task(f"course-{logger.kind}-v0", ORIGINAL, logger) for logger in LOGGERS)

    @property
    def own_loggers(self) -> tuple[Logger, ...]:
        from ednet_gym.suites.course.loggers import OWN_LOGGERS

        return OWN_LOGGERS

    def shuffle(self, data: Any, blind: bool, random: np.random.Generator) -> Shuffled:
        from ednet_gym.tabular.shuffles import hide_meanings, rename_parts

        return (
            hide_meanings(data, random) if blind else rename_parts(data, random, _renamed_features)
        )

    def describe(self, source: ModelSource) -> dict[str, Any]:
        try:
            return self.reference_values(source.model())
        except stored.TooManyPartsError as error:
            return {"environment": str(error)}


def _renamed_features(data: Any, new_part: dict[int, int]) -> Array:
    """Rename the parts in the states too, since a Course's features refer to parts."""
    column = {name: number for number, name in enumerate(data.features)}
    renamed = data.state_bins.copy()
    for old, new in new_part.items():
        renamed[:, column[f"passed_{new}"]] = data.state_bins[:, column[f"passed_{old}"]]
        renamed[data.state_bins[:, column["run_part"]] == old, column["run_part"]] = new
    return renamed
