"""Marking the chosen answers against the catalog."""

import numpy as np

from ednet_gym._types import Array
from ednet_gym.errors import EdNetError
from ednet_gym.logs.bad_file import Location
from ednet_gym.logs.catalog import Contents
from ednet_gym.logs.chunk import Tally
from ednet_gym.logs.table import MISSING, Text


def is_blank(answers: Text, contents: Contents) -> Array:
    """NA and its like are blanks, unless they are the answer to some question."""
    is_choice = answers.spread(contents.choices.find(answers.values) >= 0)
    return np.asarray(answers.among(*MISSING) & ~is_choice)


def grade(
    questions: Array, answers: Text, contents: Contents, file: Location, tally: Tally
) -> tuple[Array, Array]:
    """Which answers can be judged and, of those, which are correct."""
    if not len(contents.choices):
        raise EdNetError(
            f"{file} gives the chosen answers, but {contents.questions_file} has no "
            "correct_answer to mark them against. Add that column."
        )
    keys = contents.question_keys[questions]
    choices = answers.spread(contents.choices.find(answers.values))
    has_key = keys >= 0
    tally.drop("question without a correct answer", ~has_key)
    tally.graded += len(choices)
    tally.recognized += int(np.count_nonzero(choices >= 0))
    return has_key, (choices == keys)[has_key]
