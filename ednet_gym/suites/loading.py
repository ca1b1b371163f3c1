"""`load_mdp` and `load_dataset`, with the class that each returns for every bundled id."""

from pathlib import Path
from typing import Any, Literal, TypeAlias, overload

from ednet_gym.core.errors import EdNetError
from ednet_gym.core.registry import task_or_file
from ednet_gym.core.suite import find_source
from ednet_gym.core.types import StrPath
from ednet_gym.datasets.dataset import Dataset
from ednet_gym.datasets.files import read_dataset
from ednet_gym.datasets.states import TabularDataset
from ednet_gym.suites.course.model import Course
from ednet_gym.suites.paper.model import MDP
from ednet_gym.suites.review.dataset import ReviewDataset
from ednet_gym.suites.review.model import Review

# Only type checkers read these lists. A test compares them with the registered ids.
PaperId: TypeAlias = Literal[
    "EdNet/Base-Original-v0",
    "EdNet/Base-Strong-v0",
    "EdNet/Base-Weak-v0",
    "EdNet/Rich-Original-v0",
    "EdNet/Rich-Strong-v0",
    "EdNet/Rich-Weak-v0",
    "EdNet/Broad-Original-v0",
    "EdNet/Broad-Strong-v0",
    "EdNet/Broad-Weak-v0",
]
CourseId: TypeAlias = Literal[
    "EdNet/Course-Original-v0", "EdNet/Course-Strong-v0", "EdNet/Course-Weak-v0"
]
ReviewId: TypeAlias = Literal[
    "EdNet/Review-Original-v0", "EdNet/Review-Strong-v0", "EdNet/Review-Weak-v0"
]
TabularTaskId: TypeAlias = Literal[
    "base-behavior-v0",
    "base-random-v0",
    "base-medium-v0",
    "rich-behavior-v0",
    "rich-random-v0",
    "rich-medium-v0",
    "broad-behavior-v0",
    "broad-random-v0",
    "broad-medium-v0",
    "course-students-v0",
    "course-random-v0",
    "course-tutors-v0",
    "course-narrow-v0",
    "course-confounded-v0",
    "course-split-v0",
    "course-delayed-v0",
]
ReviewTaskId: TypeAlias = Literal[
    "review-tutors-v0",
    "review-narrow-v0",
    "review-random-v0",
    "review-cram-v0",
    "review-confounded-v0",
    "review-final-v0",
    "review-trial-v0",
    "review-exam-v0",
]


@overload
def load_mdp(model: PaperId, *, students: str | None = None, **options: Any) -> MDP: ...
@overload
def load_mdp(model: CourseId, *, students: str | None = None, **options: Any) -> Course: ...
@overload
def load_mdp(model: ReviewId, *, students: str | None = None, **options: Any) -> Review: ...
# The class of a folder's model is known only once it is read. A union would make every caller
# check it, even one who knows, so this case is left to the caller's own annotation.
@overload
def load_mdp(model: StrPath, *, students: str | None = None, **options: Any) -> Any: ...
def load_mdp(
    model: StrPath, *, students: str | None = None, **options: Any
) -> MDP | Course | Review:
    """Load the model behind an environment, for example to solve it or to value a policy in it.

    Args:
        model: The id of an environment, or a folder written by `build`.
        students: The students to simulate, who are "original", "strong" or "weak". By default they
            are those that the id names, or the original ones for a folder.
        options: These are the same options as the environment takes. Examples are `parts` for a
            Course, `syllabus` for a Review, and `unavailable` for the paper's models.

    Returns:
        An `MDP`, a `Course` or a `Review`. A type checker knows which if the id is written out.
        Otherwise you can tell it, as in `course: Course = load_mdp(folder)`.

    Raises:
        EdNetError: There is no such model, it is damaged, or an option does not apply.

    Example:
        >>> import ednet_gym
        >>> ednet_gym.load_mdp("EdNet/Base-Weak-v0")
        MDP(65 states, 37 actions, weak)
        >>> ednet_gym.load_mdp("EdNet/Course-Original-v0", parts=[5, 6])
        Course(141 states, 8 actions, 5 types)
    """
    return find_source(model).model(students, **options)


@overload
def load_dataset(
    task: TabularTaskId, seed: int = 0, *, episodes: int | None = None, model: None = None
) -> TabularDataset: ...
@overload
def load_dataset(
    task: ReviewTaskId, seed: int = 0, *, episodes: int | None = None, model: None = None
) -> ReviewDataset: ...
@overload
def load_dataset(
    task: StrPath, seed: int = 0, *, episodes: int | None = None, model: StrPath | None = None
) -> Dataset: ...
def load_dataset(
    task: StrPath, seed: int = 0, *, episodes: int | None = None, model: StrPath | None = None
) -> Dataset:
    """Load a task's dataset, or a file written by `Dataset.save`.

    Args:
        task: The id of a task, such as "review-cram-v0", or the path of a saved dataset. With
            `model`, it is a kind of task, such as "random" or "logged". Only "logged" holds real
            students' steps, and the model must have been built with `trajectories=True` for it.
            All other tasks are simulated.
        seed: The same seed always gives the same dataset. The leaderboards score the seeds 0 to
            4, so tune your method on seeds from 100 up.
        episodes: The number of episodes, if you want another number than the task's own. A
            smaller dataset is a subset of a larger one.
        model: A folder written by `build`, to get a task on your own model.

    Returns:
        The `Dataset`. On the Course and the paper's suite, it is a `TabularDataset`.

    Raises:
        EdNetError: There is no such task or file, or the file is damaged.

    Example:
        >>> import ednet_gym
        >>> ednet_gym.load_dataset("base-random-v0", seed=100, episodes=10)
        Dataset('base-random-v0', 10 episodes, 2000 steps, exact propensities)
    """
    found = task_or_file(task, model)
    if not isinstance(found, Path):
        return found.dataset(seed, episodes)
    if (seed, episodes, model) != (0, None, None):
        raise EdNetError(
            "A saved dataset always opens whole, so leave out seed, episodes and model."
        )
    return read_dataset(found)
