"""The Review suite: its environments, its tasks and its scale."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ednet_gym.core.errors import EdNetError, option
from ednet_gym.core.model_folder import ModelFolder
from ednet_gym.core.policies import Policy
from ednet_gym.core.relabelling import Shuffled
from ednet_gym.core.scorer import Scorer
from ednet_gym.core.suite import GROUPS, Environment, Suite, Task, Tour
from ednet_gym.suites.review.agents import AGENTS
from ednet_gym.suites.review.model import ABILITY_QUANTILES, Review
from ednet_gym.suites.review.schedules import INFORMED
from ednet_gym.suites.review.stored import BUNDLED, KIND, read_bank

if TYPE_CHECKING:
    from ednet_gym.datasets.dataset import Dataset

ORIGINAL_ID = "EdNet/Review-Original-v0"


class ReviewSuite(Suite):
    name = "review"
    title = "Review"
    kind = KIND
    environments = {  # noqa: RUF012
        f"EdNet/Review-{group.title()}-v0": Environment(BUNDLED, group) for group in GROUPS
    }
    options = ("syllabus", "reward", "questions", "days", "per_day", "exam_delay")
    scoring_options = {"reward": "gain"}  # noqa: RUF012
    hundred = "the informed tutor"
    line = "asking every question in turn"
    tour = Tour(
        task_kinds=("random",),
        agents=("random", "in-turn", "leitner", "hardest-in-turn", "planner"),
    )
    agents = AGENTS

    def make_model(self, folder: ModelFolder, students: str, **options: Any) -> Review:
        return Review(read_bank(folder), students, **options)

    @cached_property
    def tasks(self) -> tuple[Task, ...]:
        from ednet_gym.suites.review.loggers import REVIEW_LOGGERS

        return tuple(Task(f"review-{one.kind}-v0", ORIGINAL_ID, one) for one in REVIEW_LOGGERS)

    @property
    def dataset_type(self) -> type["Dataset"]:
        from ednet_gym.suites.review.dataset import ReviewDataset

        return ReviewDataset

    @cached_property
    def scorer(self) -> Scorer:
        from ednet_gym.scoring.replay import ReplayScorer

        return ReplayScorer(lambda model, students, random: model.schedule(INFORMED))

    def line_to_beat(self, model: Review) -> Policy:
        return model.schedule("in_turn")

    def shuffle(self, data: Any, blind: bool, random: np.random.Generator) -> Shuffled:
        from ednet_gym.suites.review.shuffles import shuffle

        return shuffle(data, blind, random)

    def fitter(self) -> Any:
        from ednet_gym.suites.review.fitter import ReviewFitter

        return ReviewFitter

    def guide(self, folder: ModelFolder, **options: Any) -> Any:
        from ednet_gym.suites.review.tutor import ReviewGuide

        students = options.pop("students", GROUPS[0])
        for name, value in options.items():
            if value is not None:
                raise EdNetError(f"{option(name)} means nothing to the tutor of a review model.")
        # EdNet's 13,169 questions are a bank to draw from. A user's own are what the exam is on.
        is_syllabus = not folder.path.samefile(BUNDLED)
        return ReviewGuide(read_bank(folder), ABILITY_QUANTILES[students], is_syllabus)
