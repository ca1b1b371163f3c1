"""Check the bundled Course, and fit its tutor: python scripts/bundle_course.py LOGS CONTENTS

The `-v0` ids depend on every bit of the bundled folder, so this script never writes to it. It only
checks that a new fit comes close. Commit 7af86bd reproduces the folder exactly, from logs that
still held EdNet's false copies of some rows. The tutor's abilities do not affect the environment,
so they are fitted again and written beside the folder.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ednet_gym.core.files import write_files
from ednet_gym.core.formats import pack_arrays
from ednet_gym.core.model_folder import open_model
from ednet_gym.core.suite import find_source
from ednet_gym.core.types import Array
from ednet_gym.logs import LoggedSteps, read_steps
from ednet_gym.suites.course.fit.abilities import fit_abilities
from ednet_gym.suites.course.fit.fitter import CourseFitter
from ednet_gym.suites.course.parameters import Parameters
from ednet_gym.suites.course.stored import read_parameters
from ednet_gym.suites.course.tutor import abilities_beside
from ednet_gym.suites.question_bank import QuestionBank

BUNDLED = find_source("EdNet/Course-Original-v0").folder
TOLERANCE = 0.03


def bundle_course(logs: Path, contents: Path) -> None:
    steps, frozen = read_steps(logs, contents), read_parameters(BUNDLED)
    with TemporaryDirectory() as scratch:
        CourseFitter(onboarding=True).build(steps, Path(scratch) / "course")
        gap = largest_gap(read_parameters(open_model(Path(scratch) / "course")), frozen)
    print(f"course: a new fit's accuracies are within {gap:.4f} of the bundled ones")
    if gap > TOLERANCE:
        sys.exit("These are not the logs of the bundled Course. New dynamics need a new folder.")
    write_files({abilities_beside(frozen): pack_arrays(bundled_abilities(steps))})


def bundled_abilities(steps: LoggedSteps) -> dict[str, Array]:
    """Fit the tutor's model at the bundled levels. Half precision keeps the file small."""
    bank = QuestionBank(BUNDLED)
    if not np.array_equal(steps.catalog.item_ids, bank.catalog.item_ids):
        sys.exit("These are not the contents of the bundled Course.")
    abilities = fit_abilities(steps.offsets, steps.items, steps.outcomes, bank.slots, ranked=True)
    return {name: array.astype(np.float16) for name, array in abilities.arrays().items()}


def largest_gap(first: Parameters, second: Parameters) -> float:
    """Find the largest difference in the chance of a correct answer, over parts and levels."""
    if first.part_names != second.part_names:
        return 1.0
    actions, fresh = np.arange(first.easiness.size), np.array(0)
    one, other = (each.shares @ each.p_correct(actions, fresh, fresh) for each in (first, second))
    return float(np.abs(one - other).max())


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    bundle_course(*map(Path, sys.argv[1:]))
